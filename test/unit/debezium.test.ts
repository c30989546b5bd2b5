/** Debezium's change events, without a broker. test/faults/debezium.test.ts has the real connector. */
import { describe, expect, test } from "vitest";
import { materializedTopicSpec } from "../../operator/api/derived.ts";
import { Problem } from "../../operator/api/reasons.ts";
import { OfflineRun } from "../../operator/cli/offline/run.ts";
import { declarePipeline } from "../../operator/plan/declare-pipeline.ts";
import { noCounts } from "../../operator/protocol/checkpoint.ts";
import { limitsOf } from "../../operator/protocol/topics.ts";
import { rowFor } from "../../operator/stream/decoded-row.ts";
import { Pipeline } from "../../operator/stream/pipeline.ts";
import { cursorOver, drain, NOW } from "../support/offline.ts";
import { tableOf } from "../support/tables.ts";

const STREAM = { read: { t: "Stream" } };
const UNAVAILABLE = "__debezium_unavailable_value";
const BASE64 = btoa(UNAVAILABLE);
const CODES = [...Buffer.from(UNAVAILABLE)];

function declare(query, more = {}) {
  const declared = declarePipeline(
    "out",
    materializedTopicSpec.parse({ namespace: "shop", query, ...more }),
    {
      kindOf: () => "table",
      formatsOf: () => ({ format: "Connect", keyFormat: "Connect", envelope: "Debezium" }),
    },
  );
  if (declared instanceof Problem) throw new Error(declared.message);
  return declared;
}

function recorder() {
  const [written, letters, originals, shuffled] = [[], [], [], []];
  const textOf = (span) => span.view()?.toString() ?? null;
  const sink = {
    write: (_, { key, value }) => written.push({ key: textOf(key), value: textOf(value) }),
    shuffle: (_stage, _partition, { key, value }) =>
      shuffled.push([key, value].map((it) => it.view()?.toString("hex"))),
    reject({ reason, message, record }) {
      letters.push(`${reason}: ${message}`);
      originals.push(textOf((record.hasOriginal ? record.original : record).value));
    },
  };
  return { sink, written, letters, originals, shuffled };
}

function run(query, records, more?) {
  const { sink, written, letters, originals } = recorder();
  const offline = new OfflineRun("test", declare(query, more), sink, () => NOW);
  Array.from(offline.run([cursorOver(records)]));
  return {
    rows: written.map(({ value }) => JSON.parse(value)),
    table: Array.from(tableOf(written).values(), (it) => JSON.parse(it)),
    ...{ written, letters, originals, halt: offline.pipeline.halt },
  };
}

const keyOf = (id) => JSON.stringify({ id });
const record = (id, value) => ({ key: keyOf(id), value: value && JSON.stringify(value) });
const event = (op, after, before = null) => ({ before, after, source: { table: "t" }, op });
const change = (op, row) => record(row.id, op === "d" ? event(op, null, row) : event(op, row));
const TRUNCATION = { key: null, value: JSON.stringify(event("t", null)) };

/** The same change with its schema, where the column `v` has this type. */
function typed(type, op, row) {
  const fields = [{ field: "after", type: "struct", fields: [{ field: "v", ...type }] }];
  return record(row.id, { schema: { type: "struct", fields }, payload: event(op, row) });
}

const lacking = (column) =>
  expect.stringMatching(`^EvaluationFailed: .* unchanged column ${column}, .* REPLICA IDENTITY FULL`);

const [TEXT, BYTES] = [{ type: "string" }, { type: "bytes" }];
const JSON_COLUMN = { ...TEXT, name: "io.debezium.data.Json" };
const arrayOf = (items) => ({ type: "array", items });

describe.for([
  ["text", TEXT, UNAVAILABLE, "a", "a"],
  ["bytea", BYTES, BASE64, "AP8=", "AP8="],
  ["jsonb", JSON_COLUMN, UNAVAILABLE, '{"a":1}', { a: 1 }],
  ["text[]", arrayOf(TEXT), [UNAVAILABLE], ["a"], ["a"]],
  ["bytea[]", arrayOf(BYTES), [BASE64], ["AP8="], ["AP8="]],
  ["int[]", arrayOf({ type: "int32" }), CODES, [1], [1]],
  ["date[]", arrayOf({ type: "int32", name: "io.debezium.time.Date" }), CODES, [1], ["1970-01-02"]],
  ["uuid[]", arrayOf(TEXT), ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"], ["a"], ["a"]],
  ["hstore", JSON_COLUMN, JSON.stringify({ [UNAVAILABLE]: UNAVAILABLE }), '{"a":"b"}', { a: "b" }],
  [
    "hstore as a map",
    { type: "map", keys: TEXT, values: TEXT },
    { [UNAVAILABLE]: UNAVAILABLE },
    { a: "b" },
    { a: "b" },
  ],
] as const)("the placeholder of %s", ([, type, placeholder, given, seen]) => {
  const first = typed(type, "c", { id: 1, n: 0, v: given });
  const updates = [1, 2].map((n) => typed(type, "u", { id: 1, n, v: placeholder }));

  test("keeps the earlier value, through any number of updates", () => {
    for (const query of ["SELECT id, n, v FROM t", "SELECT * FROM t"])
      expect(run(query, [first, ...updates])).toMatchObject({
        table: [{ id: 1, n: 2, v: seen }],
        letters: [],
      });
    expect(run("SELECT n, v.a FROM t", [first, ...updates]).table).toEqual([{ n: 2, a: seen["a"] ?? null }]);
  });

  test("is a dead letter without one: at first, after a deletion, and in a stream", () => {
    for (const query of [
      "SELECT v FROM t",
      "SELECT v.a FROM t",
      "SELECT * FROM t",
      "SELECT n FROM t WHERE v IS NOT NULL",
    ]) {
      const letters = [lacking("v"), lacking("v")];
      expect(run(query, updates)).toMatchObject({
        table: [],
        letters,
        originals: updates.map((it) => it.value),
      });
      expect(run(query, [first, change("d", { id: 1 }), ...updates])).toMatchObject({ table: [], letters });
      expect(run(query, [first, ...updates], STREAM)).toMatchObject({ rows: [{}], letters });
    }
  });

  test("does no harm in a column that the query does not read", () => {
    expect(run("SELECT n FROM t", updates)).toMatchObject({ table: [{ n: 2 }], letters: [] });
    expect(run("SELECT n FROM t", updates, STREAM)).toMatchObject({
      rows: [{ n: 1 }, { n: 2 }],
      letters: [],
    });
  });
});

test("a row that lacks one column keeps its others until that one comes", () => {
  const rows = [
    [UNAVAILABLE, "b"],
    [UNAVAILABLE, UNAVAILABLE],
    ["a", UNAVAILABLE],
  ];
  const { table, letters } = run(
    "SELECT a, b FROM t",
    rows.map(([a, b]) => change("u", { id: 1, a, b })),
  );
  expect([table, letters]).toEqual([[{ a: "a", b: "b" }], [lacking("a"), lacking("a")]]);
});

test("an earlier NULL is a value, and so is one that only contains the placeholder", () => {
  const row = { id: 1, a: `${UNAVAILABLE}!`, b: { c: UNAVAILABLE }, v: null };
  const { table, letters } = run("SELECT * FROM t", [
    change("c", row),
    change("u", { ...row, v: UNAVAILABLE }),
  ]);
  expect([table, letters]).toEqual([[row], []]);
});

describe("each kind of event", () => {
  const CHANGES = [
    change("r", { id: 1, n: 1 }),
    change("c", { id: 2, n: 2 }),
    record(1, event("u", { id: 1, n: 3 }, { id: 1, n: 1 })),
    { key: '{"prefix":"p"}', value: '{"op":"m","message":{}}' },
    change("d", { id: 2 }),
    record(2, null),
  ];

  test("a table has the last row of each key, and its envelope", () => {
    const { table, letters } = run("SELECT n, _op, _before.n AS was, _source.table FROM t", CHANGES);
    expect([table, letters]).toEqual([[{ n: 3, _op: "u", was: 1, table: "t" }], []]);
  });

  test("a deletion or a tombstone alone takes a row away", () => {
    for (const last of [change("d", { id: 1 }), record(1, null)])
      expect(run("SELECT n FROM t", [...CHANGES, last])).toMatchObject({ table: [], letters: [] });
  });

  test("a stream has a row for each change, and none for a tombstone or a message", () => {
    const records = [...CHANGES, TRUNCATION];
    const { rows, letters } = run("SELECT _op, id, n - _before.n AS more FROM t", records, STREAM);
    expect([letters, ...rows.map(Object.values)]).toEqual([
      [],
      ["r", 1, null],
      ["c", 2, null],
      ["u", 1, 2],
      ["d", 2, null],
      ["t", null, null],
    ]);
    expect(run("SELECT * FROM t", records, STREAM).rows.slice(2)).toEqual([{ id: 1, n: 3 }, { id: 2 }, {}]);
    expect(run("SELECT _op, count(*) FROM t WHERE id > 1 GROUP BY 1", records, STREAM).table).toEqual([
      { _op: "c", count: 1 },
      { _op: "d", count: 1 },
    ]);
  });

  test.for(["DeadLetter", "Halt"])("a truncation stops a table's reader under onError: %s", (onError) => {
    const { halt, letters } = run("SELECT n FROM t WHERE n = 3", [...CHANGES, TRUNCATION], { onError });
    expect([halt, letters]).toMatchObject([{ reason: "SourceTruncated", offset: CHANGES.length }, []]);
  });
});

const UNREADABLE = [
  ['{"id":1,"n":5}', "InvalidFormat: the value is no change event"],
  ['{"op":"u","after":null}', "InvalidFormat: the value is no change event"],
  ['{"op":"x","after":{"id":1}}', "InvalidFormat: the value is no change event"],
  ["[1]", "InvalidFormat: the value is no change event"],
  ['{"op":"u","after":{', "InvalidJson: the value is not JSON"],
];

test.for(UNREADABLE)(
  "%s is a dead letter, and takes its key's row away until the next change",
  ([value, letter]) => {
    const records = [change("c", { id: 1, n: 1 }), change("c", { id: 2, n: 2 }), { key: keyOf(1), value }];
    const rejected = { letters: [expect.stringContaining(letter)], originals: [value] };
    expect(run("SELECT sum(n) FROM t", records)).toMatchObject({ table: [{ sum: 2 }], ...rejected });
    expect(run("SELECT sum(n) FROM t", [...records, change("u", { id: 1, n: 7 })]).table).toEqual([
      { sum: 9 },
    ]);
    expect(run("SELECT n FROM t WHERE n = 2", records, STREAM)).toMatchObject({
      rows: [{ n: 2 }],
      ...rejected,
    });
    expect(run("SELECT n FROM t", records, { onError: "Halt" }).halt).toMatchObject({
      reason: "Halted",
      offset: 2,
    });
  },
);

test("an event whose key is missing or unreadable is a dead letter, and takes no row away", () => {
  const good = change("c", { id: 1 });
  const { table, letters } = run("SELECT id FROM t", [
    good,
    { ...good, key: null },
    { ...good, key: '{"id":1' },
  ]);
  expect([table, letters.map((it) => it.split(":")[0])]).toEqual([[{ id: 1 }], ["NullKey", "InvalidJson"]]);
});

test("the hint about decimals is for records without schemas, whatever their columns are called", () => {
  const row = { id: 1, v: "AeI6", payload: "x" };
  const { letters } = run("SELECT v * 2 AS twice FROM t", [change("c", row), typed(TEXT, "c", row)]);
  expect(letters.map((it) => it.includes("decimal.handling.mode=string"))).toEqual([true, false]);
});

test.for([
  ["tables", {}],
  ["streams", STREAM],
] as const)("two %s that share a decoded row each do what they would alone", ([, more]) => {
  const declared = ["n = 1", "n = 2"].map((it) => declare(`SELECT n, v FROM t WHERE ${it}`, more));
  const [first, second] = declared.map(({ graph }) => graph.stages[0]);
  expect(first["decoding"]).toEqual(second["decoding"]);
  const records = [
    ...[1, 2].map((n) => change("c", { id: n, n, v: "a" })),
    ...UNREADABLE.map(([value]) => ({ key: keyOf(1), value })),
    { key: "{", value: "{" },
    change("u", { id: 2, n: 2, v: UNAVAILABLE }),
    change("d", { id: 2 }),
    record(2, null),
    ...[1, 2].map((n) => change("c", { id: n, n, v: "b" })),
  ];
  const together = (pipelines: typeof declared) => {
    const row = rowFor(first, () => ({ find: () => "is not at hand" }));
    const seen = pipelines.map(recorder);
    const tasks = pipelines.map(({ graph, config }, at) => {
      const topics = graph.stages.map(({ kind }) => ({ kafkaName: kind, partitions: 1, derived: false }));
      const spec = { resource: "test", graph, topics, output: { partitions: 1, limits: limitsOf(config) } };
      const rows = graph.stages.map((stage, number) => (number === 0 ? row : rowFor(stage, undefined)));
      return new Pipeline(spec, (stage) => rows[stage], seen[at].sink).sourceTask(0, 0, {
        position: 0,
        counters: noCounts(),
      });
    });
    drain(records, row, tasks);
    return seen.map(({ written, shuffled, letters, originals }) => ({
      sent: [...written, ...shuffled],
      letters,
      originals,
    }));
  };
  const alone = declared.flatMap((it) => together([it]));
  const isStream = more === STREAM;
  expect(alone.map(({ sent, letters }) => [sent.length, letters.length])).toEqual(
    Array(2).fill(isStream ? [2, 7] : [12, 6]),
  );
  expect(together(declared)).toEqual(alone);
});
