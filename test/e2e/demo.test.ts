import { existsSync, globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { Daemon } from "../stack/daemon.ts";
import { run } from "../stack/tools.ts";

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

test("make demo runs the examples, make up restarts what has died, and make down leaves nothing", async () => {
  const shown = await make("demo");
  expect(shown).toContain('c-17  {"id":228930314431312345,"total":100.01,"customer":"c-17"}');
  expect(shown).toContain('c-42  {"orderId":1005,"customer":"c-42","gross":1428.12,"review":"manual"}');
  expect(shown).toContain("cast the text with ::numeric");
  expect(shown.match(/ True +Ready /g), shown).toHaveLength(5);
  const suggested = /^ {2}(millrace preview .*)$/m.exec(shown)[1];
  expect((await shell(suggested)).trim().split("\n")).toHaveLength(3);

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
  expect(pids.filter(isAlive)).toHaveLength(5);
  await make("down");
  expect([pids.filter(isAlive), existsSync(stack)]).toEqual([[], false]);
});
