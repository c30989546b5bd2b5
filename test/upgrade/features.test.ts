/** A plan that requires a feature, beside released workers and today's. */
import { expect, onTestFinished, test } from "vitest";
import { addresses } from "../../operator/cli/flag-values.ts";
import { WorkerGroup } from "../../operator/controllers/progress/worker-group.ts";
import { Cluster } from "../../operator/kafka/cluster.ts";
import { FEATURES } from "../../operator/protocol/features.ts";
import { InternalNames } from "../../operator/protocol/internal-names.ts";
import { decodeCatalog, encodeCatalog } from "../../operator/protocol/shards.ts";
import { createLog } from "../../operator/runtime/log.ts";
import { releasedProgram } from "../support/released.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator"], { flags: { "default-namespace": "false" } });

test("a newer plan waits with WorkerTooOld while a released worker is in the group, and the rest go on", async () => {
  const old = await (await world.launch("worker", "old", {}, [], await releasedProgram())).untilReady();
  const pairs = {
    plain: await world.pipeline("plain"),
    newer: await world.pipeline("newer"),
    garbled: await world.pipeline("garbled"),
  };
  await world.processes.get("operator").stop();

  const [{ metadata, data }] = await world.kube.catalogMaps();
  const catalog = decodeCatalog(() => data);
  const listed = (name) => catalog.pipelines.find(({ id }) => id === pairs[name].output);
  Object.assign(listed("newer"), {
    revision: "newer",
    plan: { ...listed("newer").plan, requires: FEATURES },
  });
  Object.assign(listed("garbled"), { revision: "garbled", plan: { requires: ["teleports"], stages: [] } });
  const path = `/api/v1/namespaces/${metadata.namespace}/configmaps/${metadata.name}`;
  await world.kube.call("PATCH", path, { data: encodeCatalog(catalog)[0] }, "application/merge-patch+json");
  await expect.poll(() => old.log.trim().split("\n").at(-1)).toContain('"pipelines":1,');

  const [cluster, stop] = [
    new Cluster({ bootstrap: addresses(world.kafka.bootstrap), clientId: "test" }),
    new AbortController(),
  ];
  const workers = new WorkerGroup({
    cluster,
    names: new InternalNames(world.installation),
    ledger: { open: () => ({ state: catalog }) },
    log: createLog("error"),
    wake: () => undefined,
    signal: stop.signal,
    progressDeadlineMs: 60_000,
  });
  void workers.run(stop.signal);
  onTestFinished(() => (stop.abort(), cluster.connections.close()));
  const reason = async () => (await workers.progressOf(listed("newer"), listed("newer").plan)).reason;

  await (await world.launch("worker", "new")).untilReady();
  for (const { input } of Object.values(pairs)) await world.kafka.produce(input, "1");
  expect(await world.kafka.values(pairs.plain.output, 1)).toEqual(["1"]);
  await expect.poll(reason).toBe("WorkerTooOld");
  expect((await workers.troubleOf(listed("newer"))).message).toContain("upgrade all the workers");
  expect(await world.kafka.values(pairs.newer.output)).toEqual([]);

  await old.stop();
  expect(await world.kafka.values(pairs.newer.output, 1)).toEqual(["1"]);
  await expect.poll(reason).toBe("Ready");
  expect(await world.kafka.values(pairs.garbled.output)).toEqual([]);
});
