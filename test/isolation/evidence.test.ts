/** Statuses and probes say what is really getting done. */
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import { Tenant } from "../support/bad-neighbours.ts";
import { Bystander } from "../support/bystander.ts";
import { condition, edited } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator"], { flags: { "progress-deadline": "3s" } });
const launch = async (flags = {}, nodeArgs = []) =>
  (await world.launch("worker", "worker", flags, nodeArgs)).untilReady();
const isReady = (worker) => worker.get("/readyz").then(Boolean, () => false);
const messageOf = async (manifest, reason) => condition(await world.kube.until(manifest, reason)).message;

afterEach(() => world.processes.get("worker").stop());

test("a worker that can run nothing is not ready, until it can", async () => {
  const blocked = join(world.folder, "not-a-folder");
  writeFileSync(blocked, "");
  const worker = await launch({ "state-dir": blocked });
  const tenant = await new Tenant(world, "diskless").declare(["in"]);
  tenant.query('SELECT n FROM "in"', { deduplicate: { by: ["n"], within: "1h" } });
  expect(await world.kube.applyUntil(tenant.pipelines[0], "StateUnavailable")).toContain(blocked);
  await expect.poll(() => isReady(worker)).toBe(false);
  expect(await worker.metric("millrace_worker_ready")).toBe(0);

  rmSync(blocked);
  await world.kube.until(tenant.pipelines[0]);
  await expect.poll(() => worker.metric("millrace_worker_ready")).toBe(1);
  await tenant.leave();
});

test("with input waiting and no commit, a pipeline is not Ready, and nor is its reader", async () => {
  const worker = await launch({ "session-timeout": "5m" });
  const tenant = await new Tenant(world, "stuck").declare(["in"]);
  const [writer, reader] = (await tenant.query('SELECT n FROM "in"').query("SELECT n FROM stuck0").start())
    .pipelines;
  worker.signal("SIGSTOP");
  try {
    await tenant.send("in", 1, (n) => ({ n }));
    expect(await messageOf(writer, "NoProgress")).toContain(
      `partition 0 of ${tenant.topic("in")} for over 3 s`,
    );
    expect(await messageOf(reader, "SourceStalled")).toContain("stuck0");
  } finally {
    worker.signal("SIGCONT");
  }
  for (const pipeline of tenant.pipelines) await world.kube.until(pipeline);
  expect(await world.kafka.values(tenant.output(1), 1)).toEqual(['{"n":0}']);
});

test("a checkpoint that cannot be read stops its own run alone, until a rebuild", async () => {
  const worker = await launch();
  const bystander = new Bystander(world, "reader");
  await bystander.start();
  const tenant = await new Tenant(world, "garbled").declare(["in"]);
  await (await tenant.send("in", 2, (n) => ({ n }))).query('SELECT n FROM "in"').start();
  await world.kafka.received(tenant.output(), 2);
  await worker.stop();
  const { run } = (await world.kube.catalog()).pipelines.find(({ id }) => id === tenant.output());
  const garbled = {
    partition: 0,
    key: `${tenant.output()}/${run}/0/0`,
    value: '{"version":1,"position":"far"}',
  };
  await world.kafka.produce(world.internal("checkpoints"), garbled);

  await launch();
  expect(await messageOf(tenant.pipelines[0], "RebuildRequired")).toMatch(
    /cannot be read.*raise spec.rebuild/,
  );
  await bystander.expectFlow();
  expect(await world.kafka.values(tenant.output())).toHaveLength(2);
  await world.kube.applyReady(edited(tenant.pipelines[0], { rebuild: 1 }));
  await tenant.send("in", 1, () => ({ n: 2 }));
  await expect.poll(() => world.kafka.values(tenant.output(), 3)).toEqual(['{"n":0}', '{"n":1}', '{"n":2}']);
});

test("a pipeline that kills or hangs workers is quarantined until it is edited, and its sibling is not", async () => {
  const poisoned = (how: string) => [
    `--import=${new URL(`../support/poison.ts?${how}`, import.meta.url).href}`,
  ];
  let worker = await launch({}, poisoned("kill"));
  const bystander = new Bystander(world);
  await bystander.start();
  const tenant = await new Tenant(world, "deadly").declare(["in"]);
  await tenant.query('SELECT upper(word) AS word FROM "in"').query('SELECT word FROM "in"').start();
  await tenant.send("in", 3, (n) => ({ word: ["before", "poison", "after"][n] }));

  // The first death falls among both pipelines, and makes suspects of them.
  for (const how of ["kill", "hang", "kill"]) {
    await worker.exited;
    worker = await world.launch("worker", "worker", {}, poisoned(how));
  }
  expect(await messageOf(tenant.pipelines[0], "Quarantined")).toContain(
    `of ${tenant.topic("in")}, partition 0`,
  );
  expect(worker.log).toContain("A pipeline has hung the worker");
  await bystander.expectFlow();
  expect(await world.kafka.values(tenant.output(1), 3)).toHaveLength(3);
  await world.kube.until(tenant.pipelines[1]);

  await world.kube.applyReady(edited(tenant.pipelines[0], { query: 'SELECT word FROM "in"' }));
  const words = (await world.kafka.values(tenant.output(), 3)).map((value) =>
    JSON.parse(value).word.toLowerCase(),
  );
  expect(words).toEqual(["before", "poison", "after"]);
});

test("a worker of another installation is not ready, until it is given the name in its log", async () => {
  const stray = await world.launch("worker", "worker", { installation: `${world.installation}x` });
  const advice = /belongs to the installation (\w+), .* set --installation/;
  await expect.poll(() => stray.log).toMatch(advice);
  expect(await isReady(stray)).toBe(false);
  await stray.stop();
  await launch({ installation: advice.exec(stray.log)[1] });
  const { input, output } = await world.pipeline("renamed");
  await world.kafka.produce(input, "1");
  expect(await world.kafka.values(output, 1)).toEqual(["1"]);
});

test("a worker that refuses the catalog is not ready", async () => {
  const worker = await launch();
  await world.processes.get("operator").stop();
  const [{ metadata, data }] = await world.kube.catalogMaps();
  const publish = (text: string) =>
    world.kube.call(
      "PATCH",
      `/api/v1/namespaces/${metadata.namespace}/configmaps/${metadata.name}`,
      { data: { "catalog.json": text } },
      "application/merge-patch+json",
    );
  await publish('{"version":99}');
  await expect.poll(() => isReady(worker)).toBe(false);
  await publish(data["catalog.json"]);
  await expect.poll(() => isReady(worker)).toBe(true);
});
