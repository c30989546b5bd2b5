import { expect, test } from "vitest";
import { Tenant } from "../support/bad-neighbours.ts";
import { setQuotas } from "../support/quotas.ts";
import { useWorld } from "../support/use-world.ts";

// The broker is shared, so the quota is on a login that no other file uses.
const world = useWorld(["operator"], { flags: { "worker-principal": "User:throttled" } });

test("a backlog that takes a quota several transaction timeouts comes through, each record once", async () => {
  await (await world.launch("worker", "worker", world.login("throttled"))).untilReady();
  const tenant = await new Tenant(world, "limited").declare(["in"], 4);
  await tenant.send("in", 14_000, (n) => ({ n, pad: "x".repeat(500) }));
  await setQuotas(world.kafka.bootstrap, { user: "throttled" }, { producer_byte_rate: 200_000 });
  await tenant.query('SELECT n, pad FROM "in"').start();

  const metric = (name, matching) => world.processes.get("worker").metric(`millrace_${name}_total`, matching);
  await expect.poll(() => metric("pipeline_records_out", tenant.output()), { timeout: 200_000 }).toBe(14_000);
  const numbers = (await world.kafka.values(tenant.output(), 14_000)).map((value) => JSON.parse(value).n);
  expect(numbers.sort((a, b) => a - b)).toEqual([...Array(14_000).keys()]);
  // The first transaction knows nothing of the quota, and the second may still pay for the first.
  expect(await metric("worker_transactions", "failed")).toBeLessThanOrEqual(2);
});
