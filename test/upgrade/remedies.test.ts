/** Messages that say to upgrade, beside the released build, and what explain makes of a run that began under it. */
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { ROOT } from "../stack/tools.ts";
import { hotKey, Tenant } from "../support/bad-neighbours.ts";
import { millrace } from "../support/command-line.ts";
import { CommitGate } from "../support/commit-gate.ts";
import { condition, edited } from "../support/resources.ts";
import { RELEASED_ROOT, releasedProgram } from "../support/released.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld([], { flags: { "default-namespace": "false", "resync-interval": "1s" } });
const installCrds = (root) => world.kubernetes.kubectl(["apply", "--server-side", "-f", join(root, "crds")]);
let released: string;

async function replace(role, program?: string, nodeArgs = []) {
  await world.processes.get(role)?.stop();
  return (await world.launch(role, role, {}, nodeArgs, program)).untilReady();
}

beforeAll(async () => {
  released = await releasedProgram();
  await installCrds(RELEASED_ROOT);
  await replace("operator", released);
});

test("a released worker waits where a newer one stopped among a record's rows, and a newer one goes on", async () => {
  const gate = new CommitGate(world, "worker");
  const worker = await replace("worker", undefined, gate.nodeArgs);
  const tenant = await hotKey(world, "split", 0, 200);
  const [join] = tenant.pipelines;
  // Rows so costly that they take many commits.
  join.spec.query = join.spec.query.replace(" FROM", ", md5(repeat('abcd', 999000 + r.n)) AS h FROM");
  await tenant.start();
  await world.drain(tenant.output());
  const left = () => tenant.send("lefts", 1, (n) => ({ k: 1, n }));
  await gate.crashInTransaction(tenant.output(), left, () => worker.stop("SIGKILL"), 1);

  await replace("worker", released);
  expect(condition(await world.kube.until(join, "InternalError")).message).toContain("upgrade all");
  await world.untilWitnessDelivers();
  expect((await world.kafka.values(tenant.output())).length).toBeLessThan(200);

  await replace("worker");
  const rights = (await world.kafka.values(tenant.output(), 200)).map((value) => JSON.parse(value).r);
  expect(rights.sort((a, b) => a - b)).toEqual([...Array(200).keys()]);
  await world.kube.until(join);
});

test("explain asks for an upgrade, and then counts what came before it", async () => {
  const explain = async ({ metadata }) =>
    (await millrace(["explain", metadata.name, "--kubeconfig", world.kubernetes.kubeconfig()])).stdout;
  await replace("worker", released);
  const tenant = await new Tenant(world, "old").declare(["a", "b"]);
  for (const topic of ["a", "b"]) await tenant.send(topic, 5, (n) => ({ n }));
  const timing = { join: { before: "1h", after: "1h" }, grace: "1h" };
  await tenant
    .query("SELECT count(*) FROM a WHERE n > 0 HAVING count(*) > 99", { window: { size: "1h" } })
    .query("SELECT a.n FROM a LEFT JOIN b ON a.n = b.n", timing)
    .start();
  const [having, paired] = tenant.pipelines;
  await world.drain(tenant.output(0));
  await world.kafka.received(tenant.output(1), 5);
  expect(await explain(having)).toContain("upgrade the operator and the CRDs");

  await installCrds(ROOT);
  await replace("operator");
  await replace("worker");
  await tenant.send("b", 1, () => ({ n: null }));
  const stages = async (resource) =>
    (await world.kube.get(resource)).status.stages?.map(({ records }) => records);
  await expect
    .poll(() => stages(paired))
    .toMatchObject([
      { in: 5, out: 5 },
      { in: 6, out: 5, unmatched: 1 },
      { in: 10, out: 5 },
    ]);
  expect(await explain(paired)).toMatch(/^(It has written 5 records|The join's next rows wait)/);
  await expect
    .poll(() => stages(having))
    .toMatchObject([
      { in: 5, out: 4 },
      { in: 4, out: 0 },
    ]);

  await expect.poll(() => explain(having)).toContain("before an upgrade; raise spec.rebuild, and ask again");
  await world.kube.applyReady(edited(having, { rebuild: 1 }));
  await expect.poll(() => explain(having)).toContain("No group has passed HAVING");
});
