/** What a running installation stored, in each version of the formats. These files never change. */
import { inflateRawSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { buildCatalog } from "../../operator/catalog/build.ts";
import { decodeCatalog } from "../../operator/catalog/shards.ts";
import { decodeChange } from "../../operator/ledger/changes.ts";
import { LedgerState } from "../../operator/ledger/state.ts";
import { assignments, claims } from "../../operator/stream/assignment.ts";
import { CheckpointTable } from "../../operator/stream/checkpoint.ts";
import fleet from "./formats/v1-fleet.json" with { type: "json" };
import stateful from "./formats/v1-stateful.json" with { type: "json" };
import stateless from "./formats/v1.json" with { type: "json" };

const withVersion = (value) => ({ version: 1, ...value });

describe.each([
  ["stateless", stateless, 3],
  ["stateful", stateful, 2],
])("with %s pipelines", (_, v1, pipelines) => {
  test("version 1 of the ledger opens whole, and gives the catalog that was published from it", () => {
    const published = decodeCatalog(() => v1.catalog);
    const ledger = new LedgerState(published.ledgerId, published.checkpointsId);
    for (const [key, text] of Object.entries(v1.ledger)) {
      const change = decodeChange(key, text);
      expect(withVersion(change.value)).toEqual(JSON.parse(text));
      ledger.apply(change);
    }
    expect(published.pipelines).toHaveLength(pipelines);
    expect(buildCatalog("default", ledger, published.ledgerOffset)).toEqual(published);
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

describe("with two workers, a halt, a suspension and a wild timestamp", () => {
  test.each([
    ["claims", claims],
    ["assignments", assignments],
  ])("version 1 of the %s opens whole", (name, format) => {
    expect(fleet[name]).toHaveLength(2);
    for (const bytes of fleet[name].map((it) => Buffer.from(it, "base64")))
      expect(withVersion(format.decode(bytes))).toMatchObject(JSON.parse(inflateRawSync(bytes).toString()));
  });

  test("version 1 of the checkpoints opens whole, but for the timestamp that no integer holds", () => {
    const wild = ',"ahead":1700000000000000000';
    const tasks = Object.entries(fleet.checkpoints).filter(([key]) => key.includes("/"));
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
