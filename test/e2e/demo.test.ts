/** The local stack as a newcomer meets it. The tests share one, and run in order. */
import { existsSync, globSync, mkdtempSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { Daemon } from "../stack/daemon.ts";
import { run } from "../stack/tools.ts";
import { expectDemoResults, readingsShown } from "../support/demo.ts";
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

test("make demo runs the examples", async () => {
  const shown = await make("demo");
  expectDemoResults(shown);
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

test.each(["docs/tutorial.md", "docs/gateway.md", "docs/serving.md"])(
  "the commands of %s print what it shows",
  async (page) => {
    if (!existsSync(join(stack, "env"))) await make("up");
    const checkout = mkdtempSync(join(inject("shared").folder, "reader-"));
    symlinkSync(stack, join(checkout, ".local"));
    const markdown = readFileSync(page, "utf8");
    const steps = stepsIn(markdown);
    expect(steps).toHaveLength(markdown.match(/^\$ /gm).length);
    await follow(steps, checkout);
  },
);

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
