/** A join, a deduplication and a window go on from what version 1 stored in the middle of a window. */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { planDefinition } from "../../operator/plan/planner.ts";
import { topicReadBy } from "../../operator/protocol/catalog.ts";
import { CheckpointTable, noCounts } from "../../operator/protocol/checkpoint.ts";
import { decodeCatalog } from "../../operator/protocol/shards.ts";
import { stagesOf } from "../../operator/protocol/stages.ts";
import { Span } from "../../operator/runtime/bytes.ts";
import { Row } from "../../operator/sql/row.ts";
import { Pipeline } from "../../operator/stream/pipeline.ts";
import { Store } from "../../operator/stream/state/store.ts";
import { replay } from "../../operator/worker/state/changelog.ts";
import { LocalStore } from "../../operator/worker/state/local-store.ts";
import { drain, NOW } from "../support/offline.ts";
import released from "./formats/v1-released.json" with { type: "json" };
import stateful from "./formats/v1-stateful.json" with { type: "json" };

const spanOf = (text) => Span.of(text === null ? null : Buffer.from(text, "base64"));
const FRESH = { position: 0, counters: noCounts() };

const SAMPLES = { stateful, released };
const CASES = Object.keys(SAMPLES).flatMap((sample) =>
  ["local files", "changelogs", "first shuffle"].map((origin) => [sample, origin]),
);

test.each(CASES)("the %s sample, from its %s", (sample, origin) => {
  const v1 = SAMPLES[sample];
  const { run, plan } = decodeCatalog(() => v1.catalog).pipelines.find(({ id }) => id.endsWith("_shop_out"));
  const checkpoints = new CheckpointTable();
  for (const [key, text] of Object.entries(v1.checkpoints)) checkpoints.apply(key, text);
  const recordsOf = ({ kafkaName }) =>
    v1.topics[kafkaName].map(([key, value]) => ({ key: spanOf(key), value: spanOf(value) }));
  const folder = mkdtempSync(join(tmpdir(), "millrace-formats-"));
  for (const [name, packed] of origin === "local files" ? Object.entries(v1.files) : []) {
    mkdirSync(dirname(join(folder, name)));
    writeFileSync(join(folder, name), gunzipSync(Buffer.from(packed, "base64")));
  }
  const disks = plan.steps.map((_, step) => new LocalStore(join(folder, `${2 + step}-0`)));
  onTestFinished(() =>
    Promise.all(disks.map((it) => it.close())).then(() => rmSync(folder, { recursive: true })),
  );

  const [rows, written] = [Array.from({ length: 5 }, () => new Row()), []];
  const shuffle = (stage, _, { key, value }) => {
    Object.assign(rows[stage].record, { key, value });
    steps[stage - 2].process(0, NOW);
  };
  const pipeline = new Pipeline(
    { graph: planDefinition(plan.definition), topics: stagesOf(plan).map(topicReadBy), output: plan.output },
    (stage) => rows[stage],
    {
      shuffle,
      write: (_, { value }) => written.push(String(value.view())),
      reject: ({ message }) => written.push(message),
    },
  );
  const steps = plan.steps.map(({ changelog }, step) => {
    const saved = origin === "first shuffle" ? FRESH : checkpoints.of(run, 2 + step).get(0);
    const mark = { changes: saved.state?.changes ?? 0, offset: 0, savedAt: NOW };
    if (origin === "changelogs")
      disks[step].write((write) => recordsOf(changelog).forEach((it) => replay(it, write)), mark);
    expect(disks[step].mark.changes).toBe(mark.changes);
    return pipeline.stepTask(2 + step, 0, saved, new Store(disks[step]));
  });
  if (origin === "first shuffle")
    for (const record of recordsOf(plan.steps[0].shuffle)) shuffle(2, 0, record);

  // Stored: lefts with k 1 and a long k; their rights p1 (0.1) and p2 (0.2); and p3 (4), which has no left yet.
  const t = "2026-01-01T00:00:00.500Z";
  const lefts = [{ k: 3, g: "x" }];
  const rights = [
    { k: 1, id: "p1", n: 99, t },
    { k: "é".repeat(99), id: "p4", n: 0.2, t },
  ];
  [lefts, rights].forEach((values, source) =>
    drain(
      values.map((it) => JSON.stringify(it)),
      rows[source],
      [pipeline.sourceTask(source, 0, FRESH)],
    ),
  );
  for (const task of steps) {
    for (const watermark of task.watermarks) watermark.raise(Infinity);
    while (task.advance(NOW));
  }
  expect(written).toEqual(['{"g":"x","pairs":4,"kinds":3,"sum":4.5,"last":"2026-01-01T00:00:01.000Z"}']);
});
