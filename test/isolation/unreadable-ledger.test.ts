import { expect, test } from "vitest";
import { condition, edited, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"]);

async function restartWith(entries: Record<string, string | null>) {
  await world.processes.get("all").stop();
  const lines = Object.entries(entries).map(([key, value]) => `${key}=${value ?? ""}\n`);
  await world.kafka.kcat(["-P", "-t", world.internal("ledger"), "-K=", "-Z"], lines.join(""));
  return world.launch("all");
}

async function lastValues(): Promise<Record<string, string | null>> {
  const records = await world.kafka.consume(world.internal("ledger"));
  return Object.fromEntries(records.map(({ key, value }) => [key, value]));
}

test("an entry that cannot be read stops its own resource alone, and stays until a person mends it", async () => {
  const principal = `User:${world.installation}`;
  const [healthy, pipeline, topic, tenant] = await Promise.all(
    ["healthy", "pipeline", "topic", "tenant"].map((name) =>
      world.pipeline(name, { deletionPolicy: "Delete" }),
    ),
  );
  await world.kube.applyReady(edited(healthy.ns, { access: [{ principal, role: "Read" }] }));
  for (const { input, output } of [healthy, pipeline, topic, tenant]) {
    await world.kafka.produce(input, "1");
    await world.kafka.received(output, 1);
  }
  const reader = subscription("reader", { namespace: "pipeline", source: { topic: "out" } });
  await world.kube.applyReady(reader);
  const good = await lastValues();
  const damaged = {
    "pipeline/pipeline/out": '{"version":1,"run":7}',
    "topic/topic/out": "not JSON",
    "namespace/tenant": "{}",
    "somebody's test message": "hello",
  };
  const acl = `acl/${principal} Read on Topic ${healthy.input} from *`;
  expect(good[acl]).toBeDefined();
  const millrace = await restartWith({ ...damaged, [acl]: "[]" });

  const stopped = [
    [pipeline.sub, "pipeline/pipeline/out"],
    [topic.sub, "topic/topic/out"],
    [tenant.ns, "namespace/tenant"],
    [tenant.sub, "namespace/tenant"],
  ] as const;
  for (const [manifest, key] of stopped)
    expect(condition(await world.kube.until(manifest, "LedgerUnreadable")).message).toContain(key);
  await world.kube.until(reader, "SourceStalled");
  for (const key of [...Object.keys(damaged), acl]) expect(millrace.log).toContain(key);
  await world.kube.applyReady(healthy.ns, edited(healthy.sub, { filter: "true" }));
  expect(await world.kafka.acls(principal)).toEqual([]);
  await world.kafka.produce(healthy.input, '{"a":2}');
  expect(await world.kafka.values(healthy.output, 2)).toEqual(["1", '{"a":2}']);

  // Nobody may take what the entry held, and a deletion must not pass for done.
  const reaching = namespace("reaching", { topics: [{ name: "t", external: topic.output }] });
  await world.kube.applyUntil(reaching, "LedgerUnreadable");
  await world.kube.delete(reaching);
  await world.kube.startDeleting(topic.sub);
  await expect
    .poll(async () => condition(await world.kube.get(topic.sub)).message)
    .toContain("deletion is waiting");
  expect(await lastValues()).toMatchObject(damaged);

  await restartWith({
    "pipeline/pipeline/out": null,
    "topic/topic/out": good["topic/topic/out"],
    "namespace/tenant": good["namespace/tenant"],
  });
  await world.kube.untilGone(topic.sub);
  expect(await world.kafka.topics()).not.toContain(topic.output);
  await world.kube.until(pipeline.sub, "RebuildRequired");
  await world.kube.applyReady(edited(pipeline.sub, { rebuild: 1 }), tenant.sub);
  for (const { input, output } of [pipeline, tenant]) {
    await world.kafka.produce(input, "2");
    expect(await world.kafka.values(output, 2)).toEqual(["1", "2"]);
  }
});
