/** Queries over streams in Avro give what they give over JSON. table-oracle.test.ts has those over tables. */
import { expect, test } from "vitest";
import { OfflineRun } from "../../operator/cli/offline/run.ts";
import { conflictWithState } from "../../operator/controllers/pipelines/edits.ts";
import { ByteWriter, Span } from "../../operator/runtime/bytes.ts";
import { Row } from "../../operator/sql/row.ts";
import { loadRow, writeRows } from "../../operator/stream/message.ts";
import { encodedAs, SCHEMAS } from "../support/encoded.ts";
import { cursorOver, declare, declareOrThrow, NOW, runToEnd } from "../support/offline.ts";

const record = (name, types) => ({
  type: "record",
  name,
  fields: Object.entries(types).map(([name, type]) => ({ name, type })),
});
const SCHEMA = JSON.stringify(
  record("Row", {
    id: "int",
    n: "int",
    at: "long",
    who: record("Who", { name: "string", tier: "string" }),
    tags: { type: "array", items: "string" },
  }),
);
const { formats, encode } = encodedAs({
  format: "Avro",
  schema: SCHEMA,
  keyFormat: "Avro",
  keySchema: '"string"',
});
const RECORDS = [1, 2, 2, 3, 0].map((id, at) => ({
  key: `k${id}`,
  time: 1000 * at,
  value: JSON.stringify({
    id,
    n: at,
    at: 9000 - at,
    who: { name: `w${id % 2}`, tier: "gold" },
    tags: ["a", "b"].slice(id % 3),
  }),
}));
const declared = (spec, own = formats) =>
  declareOrThrow(
    spec,
    () => "stream",
    () => own,
  );

function overAvro(spec, records = RECORDS.map(encode)) {
  const [pipeline, written, rejected] = [declared(spec), [], []];
  const bytesOf = ({ key, value }) => [key, value].map((it) => it.view() && Buffer.from(it.view()));
  const sink = {
    write: (_, it) => written.push(bytesOf(it)),
    reject: ({ reason, record }) => rejected.push([reason, ...bytesOf(record)]),
  };
  const run = new OfflineRun("test", pipeline, sink, () => NOW, [], SCHEMAS);
  Array.from(run.run(pipeline.sources.map(() => cursorOver(records))));
  return { written, rejected };
}

const JOIN = { join: { before: "1m", after: "1m" } };

test.each([
  ["SELECT id, who.name FROM t WHERE n > 0"],
  ["SELECT who.*, tags[0] AS tag FROM t"],
  ["SELECT *, n + 1 AS m FROM t"],
  ["SELECT _value::text AS raw, _value -> ('i' || 'd') AS id, _key FROM t"],
  ["SELECT who -> (CASE WHEN n > 1 THEN 'name' ELSE 'tier' END) AS part FROM t"],
  ["SELECT id, tag FROM t, jsonb_array_elements_text(tags) tag"],
  ["SELECT id FROM t", { key: "who.name", deleteWhen: "n = 3", tombstones: "Drop" }],
  ["SELECT * FROM t WHERE _key <> 'k1'"],
  ["SELECT * FROM t", { deduplicate: { by: ["id"], within: "1h" } }],
  ["SELECT a.n, b.who.name FROM t a JOIN u b ON a._key = b._key", JOIN],
  ["SELECT * FROM t a JOIN u b USING (id)", JOIN],
  ["SELECT who.name, sum(n) FROM t GROUP BY 1", { window: { size: "2s" }, eventTime: { t: "at" } }],
  ["SELECT q.who.tier FROM (SELECT * FROM t) q WHERE q.n > 1"],
  ["SELECT id FROM t UNION ALL SELECT n FROM u"],
  ["SELECT lag(n) OVER (PARTITION BY who.name ORDER BY _time) AS before FROM t"],
  ["SELECT count(*) FROM t"],
  ["SELECT * FROM t ORDER BY n DESC LIMIT 2"],
])("%s %j", (query, more = {}) => {
  const { written, rejected } = overAvro({ query, ...more, topic: { format: "Json", keyFormat: "Json" } });
  const expected = runToEnd({ query, ...more }, RECORDS, ...(/\bu\b/.test(query) ? [RECORDS] : [])).written;
  expect(expected).not.toEqual([]);
  expect([written.map((pair) => pair.map((it) => it && String(it))), rejected]).toEqual([
    expected.map(({ key, value }) => [key, value]),
    [],
  ]);
});

test.each([
  ["SELECT 1 / id AS n FROM t"],
  ["SELECT 1 / a.id AS n FROM t a JOIN u b USING (id)", JOIN],
  ["SELECT 1 / id AS n FROM t", { deduplicate: { by: ["n"], within: "1h" } }],
  ["SELECT 1 / id AS n FROM t", { read: { t: "Table" } }],
])("a dead letter of %s %j has the record's own bytes", (query, more = {}) => {
  const { key, value } = encode(RECORDS.at(-1));
  expect(overAvro({ query, ...more }).rejected).toEqual([["EvaluationFailed", key, value]]);
});

test.each([
  "who.name = 'é3'",
  "who.name IN ('é3', 'w1', 'w2')",
  "who.name = 'w1' AND n > 900",
  "id = 7",
  "_key = 'k7'",
])("a record is dropped at a glance only if %s is false, and damage is still told", (filter) => {
  const records = Array.from({ length: 3000 }, (_, n) => ({
    key: `k${n % 40}`,
    value: JSON.stringify({
      id: n % 40,
      n,
      at: 0,
      who: { name: `${n % 7 ? "w" : "é"}${n % 5}`, tier: "" },
      tags: [],
    }),
  }));
  const spec = { query: `SELECT n, id FROM t WHERE ${filter}` };
  const encoded = records.map(encode);
  const cut = { ...encoded[0], value: encoded[0].value.subarray(0, -1) };
  const { written, rejected } = overAvro(spec, [...encoded, cut]);
  const expected = runToEnd(spec, records).written.map(({ value }) => value);
  expect(expected.length).toBeGreaterThan(70);
  expect([written.map(([, value]) => String(value)), rejected]).toEqual([
    expected,
    [["InvalidFormat", cut.key, cut.value]],
  ]);
});

test("a query that reads nothing of a record needs no schema, and passes damage on", () => {
  const records = [{ key: Buffer.of(1), value: Buffer.of(0, 9, 9, 9, 9) }];
  expect(overAvro({ query: "SELECT * FROM t WHERE _offset = 0" }, records)).toEqual({
    written: [[records[0].key, records[0].value]],
    rejected: [],
  });
});

test("a key that cannot be read takes no row away", () => {
  const records = [encode(RECORDS[0]), { key: Buffer.from("k1"), value: null }];
  const { written, rejected } = overAvro({ query: "SELECT id FROM t", read: { t: "Table" } }, records);
  expect([written.map(String), rejected.map(([reason]) => reason)]).toEqual([
    ['k1,{"id":1}'],
    ["InvalidFormat"],
  ]);
});

test("an edit needs a rebuild if it changes how the topic's records are read, and not for a new schema", () => {
  const conflict = (before, after, own?) =>
    conflictWithState({ ...declared(before), run: {} }, declared(after, own));
  const [copy, ids] = ["*", "id"].map((list) => ({ query: `SELECT ${list} FROM t` }));
  const writing = (schema) => ({ ...ids, topic: { format: "Avro", schema } });
  expect(conflict(copy, ids)).toBe("the formats that it writes");
  expect(conflict(ids, { ...ids, key: "id" })).toBe("the formats that it writes");
  expect(conflict(ids, ids, { format: "Connect" })).toBe("its sources' formats");
  expect(conflict(writing(SCHEMA), writing(SCHEMA.replace("Row", "Line")))).toBeUndefined();
});

test("_key is text without a keyFormat, and may be anything while its topic is unknown", () => {
  const spec = { query: "SELECT * FROM t WHERE _key = 7" };
  expect(["stream", undefined].map((kind) => declare(spec, () => kind).reason)).toEqual([
    "InvalidQuery",
    undefined,
  ]);
});

test("a decoded record travels as version 1 of the shuffles has it", () => {
  const body = Buffer.from("0e170a0231047b7d0200026102620200045b5d", "hex");
  const [row, out] = [new Row(), new ByteWriter()];
  loadRow(row, Span.of(body));
  const { offset, partition, key, value, original, envelope } = row.record;
  expect([
    offset,
    partition,
    ...[key, value, original.key, original.value, envelope].map((it) => String(it.view())),
  ]).toEqual([7, 2, "1", "{}", "a", "b", "[]"]);
  writeRows(out, [row]);
  expect(out.view()).toEqual(body);
});
