/** What a running installation stored, in each version of the formats. These files never change. */
import { inflateRawSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { KINDS } from "../../operator/api/kinds.ts";
import { buildCatalog } from "../../operator/catalog/build.ts";
import { decodeChange } from "../../operator/ledger/changes.ts";
import { LedgerState } from "../../operator/ledger/state.ts";
import { declarePipeline } from "../../operator/plan/declare-pipeline.ts";
import { planDifference } from "../../operator/plan/difference.ts";
import { assignments, claims } from "../../operator/protocol/assignment.ts";
import { CheckpointTable } from "../../operator/protocol/checkpoint.ts";
import { decodeCatalog } from "../../operator/protocol/shards.ts";
import { limitsOf } from "../../operator/protocol/topics.ts";
import { Span } from "../../operator/runtime/bytes.ts";
import { loadParser } from "../../operator/sql/parse.ts";
import { Row } from "../../operator/sql/row.ts";
import { Pipeline } from "../../operator/stream/pipeline.ts";
import { Store } from "../../operator/stream/state/store.ts";
import { replay } from "../../operator/worker/state/changelog.ts";
import { MemoryDisk } from "../support/memory-disk.ts";
import { NOW } from "../support/offline.ts";
import twoWorkers from "./formats/v1-fleet.json" with { type: "json" };
import released from "./formats/v1-released.json" with { type: "json" };
import replacing from "./formats/v1-replace.json" with { type: "json" };
import stateful from "./formats/v1-stateful.json" with { type: "json" };
import stateless from "./formats/v1.json" with { type: "json" };

const withVersion = (value) => ({ version: 1, ...value });

describe.each([
  ["stateless", stateless, 3],
  ["stateful", stateful, 2],
  ["the released build's", released, 3],
  ["replayed, served and half-replaced", replacing, 4],
])("with %s pipelines", (_, v1, pipelines) => {
  test("version 1 of the ledger opens whole, and gives the catalog that was published from it", () => {
    const published = decodeCatalog(() => v1.catalog);
    const ledger = new LedgerState(published.ledgerId, published.checkpointsId);
    for (const [key, text] of Object.entries(v1.ledger)) {
      if (text === null) continue;
      const change = decodeChange(key, text);
      expect(withVersion(change.value)).toEqual(JSON.parse(text));
      ledger.apply(change);
    }
    expect(published.pipelines).toHaveLength(pipelines);
    expect(buildCatalog(published.installation, ledger, published.ledgerOffset)).toEqual(published);
  });

  test("version 1 of the checkpoints opens whole", () => {
    const table = new CheckpointTable();
    for (const [key, text] of Object.entries(v1.checkpoints)) table.apply(key, text);
    for (const [key, text] of Object.entries(v1.checkpoints)) {
      const [id, run, stage, partition] = key.split("/");
      if (run === undefined) expect(table.isCurrent({ id, run: JSON.parse(text).run })).toBe(true);
      else expect(withVersion(table.of(run, Number(stage)).get(Number(partition)))).toEqual(JSON.parse(text));
    }
  });
});

test("version 1 of a difference's state gives the records that it owed", () => {
  const disk = new MemoryDisk();
  const spanOf = (text) => Span.of(text === null ? null : Buffer.from(text, "base64"));
  const log = replacing.differenceChangelog.map(([key, value]) => ({
    key: spanOf(key),
    value: spanOf(value),
  }));
  disk.write((write) => log.forEach((record) => replay(record, write)), disk.mark);
  const [graph, written] = [planDifference({ writes: true }), []];
  const pipeline = new Pipeline(
    {
      graph,
      topics: graph.stages.map(() => ({ partitions: 1 })),
      output: { partitions: 1, limits: limitsOf({}) },
    },
    () => new Row(),
    { write: (_, { key, value }) => written.push([String(key.view()), value.view()?.toString()]) },
  );
  const task = pipeline.stepTask(2, 0, { position: 0 }, new Store(disk));
  while (task.advance(NOW));
  expect(written).toEqual([
    ['["DE"]', '{"country":"DE","total":200}'],
    ['["IT"]', undefined],
  ]);
});

describe("with two workers, a halt, a suspension and a wild timestamp", () => {
  test.each([
    ["claims", claims],
    ["assignments", assignments],
  ])("version 1 of the %s opens whole", (name, format) => {
    expect(twoWorkers[name]).toHaveLength(2);
    for (const bytes of twoWorkers[name].map((it) => Buffer.from(it, "base64")))
      expect(withVersion(format.decode(bytes))).toMatchObject(JSON.parse(inflateRawSync(bytes).toString()));
  });

  test("version 1 of the checkpoints opens whole, but for the timestamp that no integer holds", () => {
    const wild = ',"ahead":1700000000000000000';
    const tasks = Object.entries(twoWorkers.checkpoints).filter(([key]) => key.includes("/"));
    expect(tasks.filter(([, text]) => text.includes(wild))).toHaveLength(1);
    const table = new CheckpointTable();
    for (const [key, text] of tasks) {
      table.apply(key, text);
      const [, run, stage, partition] = key.split("/");
      expect(withVersion(table.of(run, Number(stage)).get(Number(partition)))).toEqual(
        JSON.parse(text.replace(wild, "")),
      );
    }
  });
});

test.each(released.resources)(
  "the released build's $kind opens whole, and means the same",
  async (stored) => {
    const kind = KINDS.find((it) => it.kind === stored.kind);
    const spec = kind.spec.parse(stored.spec);
    expect(spec).toMatchObject(stored.spec);
    expect(kind.status.parse(stored.status)).toEqual(stored.status);
    if (stored.kind === "Namespace") return;
    await loadParser();
    const { name } = stored.metadata;
    const { definition } = JSON.parse(released.ledger[`pipeline/shop/${name}`]);
    expect(declarePipeline(name, spec).definition).toEqual(definition);
  },
);
