import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseDuration } from "../../operator/api/duration.ts";
import { sameConfigValue, toTopicConfig } from "../../operator/api/topic-config.ts";
import { planReplicas } from "../../operator/controllers/topics/replicas.ts";
import { WorkQueue } from "../../operator/reconcile/queue.ts";
import { assign, unitName } from "../../operator/worker/group/assignor.ts";

describe("the assignor", () => {
  const pipeline = (id, source, partitions) => ({
    id,
    run: "r",
    revision: id,
    plan: { sources: [{ id: source, partitions }] },
  });
  const heldBy = (pipelines, share) =>
    share.pipelines.flatMap(({ id, partitions }) =>
      partitions[0].map((it) => unitName(pipelines.find((p) => p.id === id).plan.sources[0].id, it)),
    );
  const fresh = (count) => new Map(Array.from({ length: count }, (_, index) => [`m${index}`, []]));

  test("gives each task to one member, and the readers of a partition to the same one", async () => {
    const property = fc.property(
      fc.array(fc.nat(5), { maxLength: 20 }),
      fc.integer({ min: 1, max: 5 }),
      (sources, members) => {
        const pipelines = sources.map((source, index) => pipeline(`p${index}`, `s${source}`, source + 1));
        const shares = [...assign(pipelines, fresh(members)).values()];
        for (const { id, plan } of pipelines) {
          const given = shares.flatMap(
            (share) => share.pipelines.find((it) => it.id === id)?.partitions[0] ?? [],
          );
          expect(given.sort()).toEqual([...Array(plan.sources[0].partitions).keys()]);
        }
        const units = shares.flatMap((share) => [...new Set(heldBy(pipelines, share))]);
        expect(new Set(units).size).toBe(units.length);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("moves only what a new member needs", () => {
    const pipelines = [pipeline("a", "s", 12), pipeline("b", "s", 12)];
    const before = new Map(
      assign(pipelines, fresh(2))
        .entries()
        .map(([id, share]) => [id, heldBy(pipelines, share)]),
    );
    const after = assign(pipelines, new Map([...before, ["new", []]]));
    expect([...after.values()].map((share) => share.pipelines[0].partitions[0].length)).toEqual([4, 4, 4]);
    for (const [id, held] of before)
      expect(held).toEqual(expect.arrayContaining(heldBy(pipelines, after.get(id))));
  });
});

test("new replicas go to another rack, and the preferred leader stays", () => {
  const brokers = ["a", "a", "b"].map((rack, nodeId) => ({ nodeId, rack }));
  expect([...planReplicas([[0], [2], [1, 2]], 2, brokers)]).toEqual([
    [0, [0, 2]],
    [1, [2, 0]],
  ]);
  expect([...planReplicas([[2, 0, 1]], 1, brokers)]).toEqual([[0, [2]]]);
  expect(planReplicas([[0]], 4, brokers)).toBeUndefined();
});

describe("a config value", () => {
  test.each([
    [604800000, "604800000"],
    ["6.048e+08", "604800000"],
    [true, "true"],
    [["compact", "delete"], "compact,delete"],
    ["9223372036854775807", "9223372036854775807"],
    [9.223372036854776e18, "9223372036854775807"],
    [1e-7, "0.0000001"],
    [-1, "-1"],
  ])("%j reaches Kafka as %s", (given, text) => {
    expect(toTopicConfig({ name: given }, "config")).toEqual({ name: text });
  });

  test.each([[2 ** 60], [null], [{ a: 1 }]])("%j is refused", (given) => {
    expect(toTopicConfig({ name: given }, "config")).toMatchObject({ reason: "InvalidConfig" });
  });

  test.each([
    ["0.50", "0.5", true],
    ["compact, delete", "compact,delete", true],
    ["TRUE", "true", true],
    ["9223372036854775806", "9223372036854775807", false],
  ])("%s against Kafka's %s is the same: %s", (wanted, reported, same) => {
    expect(sameConfigValue(wanted, reported)).toBe(same);
  });
});

test.each([
  ["500ms", 500],
  ["1h30m", 5_400_000],
  ["32d", 2_764_800_000],
  ["10", undefined],
  ["1.5s", undefined],
  ["", undefined],
])("the duration %j is %s ms", (text, ms) => expect(parseDuration(text)).toBe(ms));

test("the queue merges repeats, serves edits before resyncs, and handles again a key that changed meanwhile", async () => {
  const handled = [];
  const done = Promise.withResolvers();
  const queue = new WorkQueue(1, async (key) => {
    handled.push(key);
    if (handled.length === 1) queue.add(key);
    if (handled.length === 4) done.resolve();
    return key === "resync" && handled.length === 3 ? "backoff" : undefined;
  });
  queue.add("resync", "routine");
  queue.add("edit");
  queue.add("edit");
  queue.start();
  await done.promise;
  await queue.stop();
  expect(handled).toEqual(["edit", "edit", "resync", "resync"]);
});
