import { expect, test } from "vitest";
import { noCounts } from "../../operator/protocol/checkpoint.ts";
import { Tracker } from "../../operator/stream/time/tracker.ts";
import { Lineages, topicsIn } from "../../operator/worker/time/lineage.ts";

const topic = (kafkaName) => ({ kafkaName, partitions: 1 });
const selfJoin = (id, source, revision = id) => ({
  id,
  run: id,
  revision,
  plan: {
    definition: { timing: { graceMs: 0, idleAfterMs: null, join: {} } },
    sources: [topic(source), topic(source)],
    steps: [{ shuffle: topic(`${id}-shuffle`) }],
  },
});
const catalogOf = (pipelines) => ({
  pipelines,
  topics: pipelines.map(({ id }) => ({ ...topic(id), materialized: true })),
});
const chain = (length) => Array.from({ length }, (_, link) => selfJoin(`j${link}`, `j${link - 1}`));

test("a cut through thirty self-joins looks at each a few times, and finds the first topic's time", () => {
  const pipelines = chain(30);
  const lineage = new Lineages(catalogOf(pipelines)).of(pipelines.at(-1));
  expect(topicsIn(lineage)).toHaveLength(90);

  let looks = 0;
  const snapshot = {
    now: 9000,
    checkpoint: () => {
      if (++looks > 1000) throw new Error("The cut follows every path.");
      return { position: 1, counters: noCounts(), timestamps: { newest: 5000 } };
    },
    end: () => ({ offset: 1, silentMs: 0 }),
  };
  expect(new Tracker(snapshot, lineage, 2).poll().watermarks).toEqual([5000, 5000]);
});

test("an edit renews the lineages downstream of it, and no other", () => {
  const pipelines = chain(3);
  const before = new Lineages(catalogOf(pipelines));
  const edited = pipelines.with(1, selfJoin("j1", "j0", "edited"));
  const [old, after] = [pipelines.map((it) => before.of(it)), new Lineages(catalogOf(edited), before)];
  expect(edited.map((it, index) => after.of(it) === old[index])).toEqual([true, false, false]);
});

test("a cycle in the catalog holds time still", () => {
  const pipelines = [selfJoin("a", "b"), selfJoin("b", "a")];
  expect(new Lineages(catalogOf(pipelines)).of(pipelines[0]).stages[0].producer.stages[0].producer).toBe(
    "stopped",
  );
});
