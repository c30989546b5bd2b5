/** Queries that the released build has begun, and tables beside its workers. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../stack/tools.ts";
import { Tenant } from "../support/bad-neighbours.ts";
import { RELEASED_ROOT, releasedProgram } from "../support/released.ts";
import { edited } from "../support/resources.ts";
import { tableOf } from "../support/tables.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld([], { flags: { "default-namespace": "false" } });
const installCrds = (root) => world.kubernetes.kubectl(["apply", "--server-side", "-f", join(root, "crds")]);

async function replace(role, program?: string) {
  await world.processes.get(role)?.stop();
  await (await world.launch(role, role, {}, [], program)).untilReady();
}

test("a roll-up that adds up revisions goes on with a warning, and a rebuild mends it once the workers are new", async () => {
  const released = await releasedProgram();
  await installCrds(RELEASED_ROOT);
  for (const role of ["operator", "worker"]) await replace(role, released);
  const tenant = await new Tenant(world, "meter").declare(["t"]);
  await tenant
    .query("SELECT sum(v) AS v FROM t", { window: { size: "1m" }, idleAfter: "Never" })
    .query("SELECT sum(v) FROM meter0", { window: { size: "1h" }, idleAfter: "Never" })
    .query("SELECT v FROM meter0")
    .start();
  const [, hours, copy] = tenant.pipelines;
  const timestamp = String(Date.now());
  const sumAfter = async (revisions) => {
    await world.kafka.produce(tenant.topic("t"), { value: '{"v":10}', timestamp });
    await world.kafka.received(tenant.output(0), revisions);
    await world.drain(tenant.output(1));
    return [...tableOf(await world.kafka.consume(tenant.output(1))).values()];
  };
  expect([await sumAfter(1), await sumAfter(2)]).toEqual([['{"sum":10}'], ['{"sum":30}']]);

  await installCrds(ROOT);
  await replace("operator");
  const warnings = async (manifest) => (await world.kube.get(manifest)).status.warnings;
  await expect
    .poll(() => warnings(hours))
    .toEqual([{ reason: "RevisionsAsRows", message: expect.stringContaining("raise spec.rebuild") }]);
  await world.kube.until(hours);
  expect(await sumAfter(3)).toEqual(['{"sum":60}']);

  await world.kube.applyUntil(edited(hours, { rebuild: 1 }), "WorkerTooOld");
  await world.untilWitnessDelivers();
  await replace("worker");
  await world.kube.until(hours);
  expect(await sumAfter(4)).toEqual(['{"sum":40}']);
  expect(await world.kafka.values(tenant.output(2), 4)).toEqual([10, 20, 30, 40].map((v) => `{"v":${v}}`));
  expect([await warnings(hours), await warnings(copy)]).toEqual([undefined, undefined]);
});
