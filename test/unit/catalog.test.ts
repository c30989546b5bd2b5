import { expect, test } from "vitest";
import { decodeChange, putNamespace } from "../../operator/ledger/changes.ts";
import { CheckpointTable } from "../../operator/protocol/checkpoint.ts";
import { decodeCatalog, encodeCatalog, shardName } from "../../operator/protocol/shards.ts";

const catalogAt = (ledgerOffset) => ({
  ...{
    installation: "default",
    ledgerId: "l",
    ledgerOffset,
    checkpointsId: "c",
    topics: [],
    pipelines: [],
    invalid: [],
  },
  namespaces: Array.from({ length: 5000 }, (_, index) => ({
    name: `n${index}`,
    prefix: "é".repeat(200),
    kubernetesNamespace: "k",
  })),
});

const decode = (shards) => decodeCatalog((name) => shards.find((_, index) => shardName(index) === name));

test("a large catalog is cut into shards that each fit a ConfigMap, and reads back whole", () => {
  const shards = encodeCatalog(catalogAt(1));
  expect(shards.length).toBe(3);
  for (const shard of shards) expect(Buffer.byteLength(shard["catalog.json"])).toBeLessThan(1_000_000);
  expect(decode(shards)).toEqual(catalogAt(1));
});

test("a set that is half written, incomplete or edited is not read", () => {
  const [old, next] = [1, 2].map((offset) => encodeCatalog(catalogAt(offset)));
  const edited = {
    ...old[0],
    "catalog.json": old[0]["catalog.json"].replace('"ledgerOffset":1', '"ledgerOffset":9'),
  };
  for (const shards of [
    old.with(2, next[2]),
    old.with(0, next[0]),
    old.slice(0, 2),
    old.with(0, edited),
    [],
  ]) {
    expect(decode(shards)).toBeUndefined();
  }
});

test("an entry that could not be read again is refused before it joins a transaction", () => {
  const entry = {
    name: "shop",
    prefix: "",
    kubernetesNamespace: "shop",
    allowFrom: [],
    state: "active" as const,
  };
  expect(() => putNamespace({ ...entry, access: [{ principal: "no type", role: "Read" }] })).toThrow(
    "access.0.principal",
  );
});

test("a newer format is refused, not misread", () => {
  const newer = '{"version":2}';
  expect(() => decode([{ "catalog.json": newer }])).toThrow("upgrade Millrace");
  expect(() => decodeChange("topic/shop/orders", newer)).toThrow("upgrade Millrace");
  expect(() => decodeChange("quota/shop", '{"version":1}')).toThrow("upgrade Millrace");
  // A checkpoint stops its own pipeline alone.
  const checkpoints = new CheckpointTable();
  checkpoints.apply("p/run/0/0", newer);
  expect(checkpoints.of("run").get(0).unreadable).toContain("upgrade Millrace");
});
