/** The local stack as a newcomer meets it. The tests share one, and run in order. */
import { existsSync, globSync, mkdtempSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { Daemon } from "../stack/daemon.ts";
import { run } from "../stack/tools.ts";
import { follow, stepsIn } from "../support/transcript.ts";

const stack = join(inject("shared").folder, "local");
// Rebuilding dist/ would pull it from under the other tests.
const make = (target) => run("make", ["--old-file=dist/main.js", target], { env: { LOCAL_STACK: stack } });
const shell = (command) => run("sh", ["-c", `. "$STACK/env" && ${command}`], { env: { STACK: stack } });

function isAlive(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8") !== "";
  } catch {
    return false;
  }
}

/** For each command that reads this topic, the lines that the demo printed after it, sorted. */
function readingsShown(shown: string, topic: string): string[][] {
  const reading = new RegExp(`-C -e -q -t ${topic} .*\\n(?:  awk .*\\n)?((?:[^$\\n].*\\n)*)`, "g");
  return Array.from(shown.matchAll(reading), ([, rows]) => rows.trimEnd().split("\n").sort());
}

const rowsShown = (shown: string, topic: string): string[] => readingsShown(shown, topic)[0];

test("make demo runs the examples", async () => {
  const shown = await make("demo");
  expect(shown).toContain('c-17  {"id":228930314431312345,"total":100.01,"customer":"c-17"}');
  expect(shown).toContain('c-42  {"orderId":1005,"customer":"c-42","gross":1428.12,"review":"manual"}');
  expect(shown).toContain("cast the text with ::numeric");
  expect(shown.match(/ True +Ready /g), shown).toHaveLength(15);
  expect(rowsShown(shown, "om_checkout_paid_orders").map((row) => /p-\d/.exec(row)[0])).toEqual([
    "p-1",
    "p-4",
    "p-6",
  ]);
  expect(rowsShown(shown, "om_checkout_unpaid_orders").map((row) => row[0])).toEqual(["3", "4"]);
  expect(readingsShown(shown, "om_crm_customers")).toEqual([
    ['{"id":17,"country":"DE","plan":"free"}', '{"id":23,"country":"FR","plan":"free"}'],
    ['{"id":17,"country":"DE","plan":"pro"}'],
  ]);
  for (const meter of ["om_asd_meter_m1", "om_meter_m1"]) {
    const rows = rowsShown(shown, meter).map((row) => JSON.parse(row));
    expect(rows.map((it) => [it.subject, it.model, it.window_start.slice(11, 16), it.tokens])).toEqual([
      ["c-17", "large", "00:00", 350],
      ["c-17", "large", "00:01", 75],
      ["c-17", "small", "00:00", 30],
      ["c-23", "large", "00:00", 400],
    ]);
  }
  const france = '{"country":"FR","orders":1,"revenue":80.75,"largest":80.75}';
  expect(readingsShown(shown, "om_sales_revenue")).toEqual([
    ['{"country":"DE","orders":3,"revenue":342.86,"largest":310.49}', france],
    ['{"country":"DE","orders":3,"revenue":153.36,"largest":120.99}', france],
    ['{"country":"DE","orders":2,"revenue":32.37,"largest":25.25}', france],
  ]);
  const written = await shell("kcat -b $KAFKA_BOOTSTRAP -C -e -q -Z -t om_sales_revenue -f '%k %s\\n'");
  const germany = written.split("\n").filter((record) => record.startsWith('["DE"] '));
  // Each change is one record, with no tombstone or partial sum before it.
  expect(germany.slice(-3).map((record) => /"revenue":([\d.]+)/.exec(record)?.[1])).toEqual([
    "342.86",
    "153.36",
    "32.37",
  ]);
  const suggested = /^ {2}(millrace preview .*)$/m.exec(shown)[1];
  expect((await shell(suggested)).trim().split("\n")).toHaveLength(3);
});

test.each(["docs/tutorial.md", "docs/gateway.md"])("the commands of %s print what it shows", async (page) => {
  if (!existsSync(join(stack, "env"))) await make("up");
  const checkout = mkdtempSync(join(inject("shared").folder, "reader-"));
  symlinkSync(stack, join(checkout, ".local"));
  const markdown = readFileSync(page, "utf8");
  const steps = stepsIn(markdown);
  expect(steps).toHaveLength(markdown.match(/^\$ /gm).length);
  await follow(steps, checkout);
});

test("make demo-cdc shows a topic that follows PostgreSQL", async () => {
  const revenue = (country, orders, sum) => `{"country":"${country}","orders":${orders},"revenue":${sum}}`;
  const shown = await make("demo-cdc");
  expect(readingsShown(shown, "om_store_revenue")).toEqual([
    [revenue("DE", 2, "335.74"), revenue("FR", 1, "80.75")],
    [revenue("DE", 2, "335.74"), revenue("FR", 2, "100.74")],
    [revenue("DE", 1, "25.25"), revenue("FR", 3, "411.23")],
    [revenue("FR", 3, "411.23")],
  ]);
  expect(await shell(/^ {2}(psql .*)$/m.exec(shown)[1])).toBe("UPDATE 3\n");
});

test("make up restarts what has died, and make down leaves nothing", async () => {
  const kafka = new Daemon(stack, "kafka-0").pid;
  await new Daemon(stack, "millrace").stop();
  await make("up");
  expect(new Daemon(stack, "kafka-0").pid).toBe(kafka);
  await shell("kcat -b $KAFKA_BOOTSTRAP -P -t om_shop_orders -l examples/data/orders.jsonl");
  await expect
    .poll(async () =>
      (await shell("kcat -b $KAFKA_BOOTSTRAP -C -e -q -t om_billing_invoices")).trim().split("\n"),
    )
    .toHaveLength(6);

  const pids = globSync(join(stack, "*.pid")).map((file) => Number(readFileSync(file, "utf8")));
  expect(pids.filter(isAlive)).toHaveLength(7);
  const database = realpathSync(join(stack, "postgres"));
  await make("down");
  expect([pids.filter(isAlive), existsSync(stack), existsSync(database)]).toEqual([[], false, false]);
});
