import { describe, expect, test } from "vitest";
import { OfflineRun } from "../../operator/cli/offline/run.ts";
import { noCounts } from "../../operator/protocol/checkpoint.ts";
import { figuresOf } from "../../operator/protocol/figures.ts";
import { warningsOf } from "../../operator/protocol/warnings.ts";
import { Span } from "../../operator/runtime/bytes.ts";
import { Row } from "../../operator/sql/row.ts";
import { FieldWatch, WatchedFields } from "../../operator/stream/field-watch.ts";
import { cursorOver, declareOrThrow, drain, NOW, runOffline, runToEnd, taskFor } from "../support/offline.ts";

const json = (values) => values.map((it) => JSON.stringify(it));

/** What each stage's one task would store, once these records have run to their end. */
function checkpoints(spec, ...sources) {
  const declared = declareOrThrow(spec);
  const run = new OfflineRun("test", declared, { write() {}, reject() {} }, () => NOW);
  Array.from(run.run(sources.map((values) => cursorOver(json(values)))));
  return { ...declared, tasks: run.saved };
}

function warnings(spec, ...sources) {
  const evidence = checkpoints(spec, ...sources);
  return warningsOf({ ...evidence, output: { name: "out" } }).map(({ message }) => message);
}

describe("a field that no record has", () => {
  test.each([
    ["SELECT totl FROM t", { total: 1 }, "did you mean total?", "SELECT total FROM t"],
    ["SELECT orderid FROM t", { orderId: 1 }, "did you mean orderId?", "SELECT orderId FROM t"],
    ["SELECT order_id FROM t", { "order-id": 1 }, 'did you mean "order-id"?', 'SELECT "order-id" FROM t'],
    [
      "SELECT custmer.nmae FROM t",
      { customer: { name: 1 } },
      "did you mean customer.name?",
      "SELECT customer.name FROM t",
    ],
    ["SELECT grams FROM t", { data: { grams: 1 } }, "did you mean data.grams?", "SELECT data.grams FROM t"],
    [
      "SELECT after->id AS id FROM t",
      { after: { id: 1 } },
      "write after->'id'.",
      "SELECT after->'id' AS id FROM t",
    ],
    ["SELECT ROWTIME AS at FROM t", { n: 1 }, "write _time.", "SELECT _time AS at FROM t"],
    ['SELECT s FROM t WHERE s = "paid"', { s: "paid" }, "write 'paid'.", "SELECT s FROM t WHERE s = 'paid'"],
  ])("%s over %j gives a hint that works", (query, record, hint, mended) => {
    expect(warnings({ query }, [record])).toEqual([expect.stringContaining(hint)]);
    expect(warnings({ query: mended }, [record])).toEqual([]);
    const [value] = runOffline({ query: mended }, json([record])).values;
    expect(Object.values(JSON.parse(value))).toEqual([expect.anything()]);
  });

  test("is found wherever the spec reads it, and on its own side of a join", () => {
    const spec = {
      query:
        "SELECT a.g1, sum(b.v1) FILTER (WHERE a.f1) FROM a JOIN b ON a.k = b.k1 WHERE a.w1 IS NULL GROUP BY 1",
      ...{ join: { after: "1s" }, window: { size: "1m" }, deduplicate: { by: ["a.d1"], within: "1s" } },
      eventTime: { b: "t1" },
    };
    const found = warnings(spec, [{ k: 1, k1: 1 }], [{ g1: 1 }]).map((it) =>
      /of shop\.(\w) has the field (\w+)/.exec(it).slice(1).join("."),
    );
    expect(found.sort()).toEqual(["a.d1", "a.f1", "a.g1", "a.w1", "b.k1", "b.t1", "b.v1"]);
  });

  test("is no warning if one record has it, if only as null, or if there is no record", () => {
    const spec = { query: "SELECT ROWTIME, note, items[3].sku FROM t" };
    expect(warnings(spec, [{ ROWTIME: 1, items: [] }, { note: null }])).toEqual([]);
    expect(warnings(spec, [])).toEqual([]);
  });

  test("is no warning if another partition has it, while an empty partition says nothing", () => {
    const spec = { query: "SELECT note FROM t" };
    const of = (...partitions) => {
      const tasks = [partitions.map((values) => checkpoints(spec, values).tasks[0][0])];
      return warningsOf({ ...declareOrThrow(spec), output: { name: "out" }, tasks }).length;
    };
    expect([of([{}], [{ note: 1 }]), of([{}], []), of([{}], [{}])]).toEqual([0, 1, 1]);
  });

  test("is found in filters that share an index", () => {
    const row = new Row();
    const tasks = [1, 2, 3].map((n) => taskFor({ filter: `stor = ${n}` }, row));
    drain(json([{ store: 1 }]), row, tasks);
    expect(tasks.map((task) => task.save().fields.missing[0].hint)).toEqual(
      Array(3).fill("did you mean store?"),
    );
  });

  test("is remembered through a restart and an edit, and forgotten once a record has it, however late", () => {
    const reading = (...names) => new WatchedFields(names.map((name) => ({ path: [name] })));
    const missing = (watch) => watch.save().missing?.map(({ name, records }) => `${name} ${records}`);
    const look = (watch, text, now = NOW) => watch.look(Span.of(Buffer.from(text)), now);
    const first = new FieldWatch(reading("a", "b"), undefined);
    for (const text of ['{"a":1}', "not JSON", ...Array(500).fill("{}")]) look(first, text);
    expect(missing(first)).toEqual(["b 100"]);
    expect(missing(new FieldWatch(reading("b", "c"), first.save()))).toEqual(["b 100", "c 0"]);

    const restarted = new FieldWatch(reading("a", "b"), first.save());
    look(restarted, '{"b":1}', NOW + 1);
    expect(missing(restarted)).toBeUndefined();
    expect(new FieldWatch(reading("a", "b"), restarted.save()).isDone).toBe(true);
  });
});

describe("an event time in the wrong form", () => {
  const spec = (t) => ({ query: "SELECT window_start FROM t", window: { size: "1s" }, eventTime: { t } });
  const remedyIn = (message) => /spec.eventTime.t to (.*) and raise spec.rebuild/.exec(message)[1];
  const RIGHT = ['{"window_start":"2026-01-01T00:00:00.000Z"}'];

  test.each([
    ["at", 1767225600],
    ["at", 1767225600.25],
    ["at - 5", 1767225605],
  ])("%s of %d seconds is a warning, whose expression works", (expression, at) => {
    const [message] = warnings(spec(expression), [{ at }]);
    expect(runToEnd(spec(remedyIn(message)), json([{ at }])).values).toEqual(RIGHT);
    expect(warnings(spec(remedyIn(message)), [{ at }])).toEqual([]);
  });

  test.each([
    ["1767225600000001", "microseconds"],
    ["1767225600000000001", "nanoseconds"],
    ['"1767225600000"', "is text"],
  ])("%s is a dead letter, whose expression works", (at, named) => {
    const [{ reason, message }] = runToEnd(spec("at"), [`{"at":${at}}`]).rejected;
    expect([reason, message]).toEqual(["InvalidEventTime", expect.stringContaining(named)]);
    expect(runToEnd(spec(remedyIn(message)), [`{"at":${at}}`]).values).toEqual(RIGHT);
  });

  test("a spelling that names one instant needs no cast", () => {
    for (const at of [
      "2026-01-01 00:00:00 UTC",
      "2026-01-01 01:00:00 Europe/Berlin",
      "Thu, 01 Jan 2026 00:00:00 +0000",
    ])
      expect(runToEnd(spec("at"), json([{ at }])).values, at).toEqual(RIGHT);
  });

  test("one whose day and month could be swapped is a dead letter, whose template works", () => {
    const records = json([{ created: "01/01/2026 00:00" }]);
    const [{ message }] = runToEnd(spec("created"), records).rejected;
    expect(runToEnd(spec(/as in (.*\)),/.exec(message)[1]), records).values).toEqual(RIGHT);
  });
});

test.each([
  ["JOIN", "All", { out: 3, filtered: 0, unmatched: 4 }],
  ["JOIN", "First", { out: 2, filtered: 0, unmatched: 4 }],
  ["LEFT JOIN", "All", { out: 6, filtered: 0, unmatched: 4 }],
])("a %s with %s counts each record without a partner once", (kind, match, expected) => {
  const lefts = [{ k: 1, n: 1 }, { k: 2, n: 1 }, { k: 3, n: 1 }, { k: 4, n: 1 }, { k: null }];
  const rights = [
    { k: 1, n: 2 },
    { k: 1, n: 3 },
    { k: 2, n: 2 },
    { k: 3, n: 0 },
    { k: 9, n: 2 },
    { k: null },
  ];
  const spec = (from) => ({
    query: `SELECT l.k FROM ${from} ON l.k = r.k AND r.n > l.n`,
    join: { after: "1s", match },
  });
  const { graph, tasks } = checkpoints(spec(`l ${kind} r`), lefts, rights);
  const { records } = figuresOf(
    graph.stages.map((stage, at) => ({ ...stage, topic: "", lag: 0, tasks: tasks[at] })),
  );
  expect(records).toEqual({ in: 11, late: 0, ...expected });
});

test("figures tell nothing of time before there is any, and no lag with a partition out of reach", () => {
  const state = { changes: 0, watermarks: [null] };
  const { lag, watermark } = figuresOf([
    { kind: "source", inputs: [], topic: "t", lag: NaN, tasks: [] },
    { kind: "window", inputs: [0], topic: "s", lag: 0, tasks: [{ counters: noCounts(), state }] },
  ]);
  expect([lag, watermark]).toEqual([undefined, undefined]);
});

describe("the text that a group keeps", () => {
  const spec = (list) => ({
    query: `SELECT ${list} FROM t GROUP BY g`,
    window: { size: "1m", emit: "Final" },
  });

  test("is shared by its terms and aggregates, not split among them", () => {
    const { values, rejected } = runToEnd(
      spec("length(max(p)) AS size, count(*) AS n"),
      json([
        { g: 1, p: "x".repeat(500_000) },
        { g: 1, p: "a" },
      ]),
    );
    expect([values, rejected]).toEqual([['{"size":500000,"n":2}'], []]);
  });

  test("counts what earlier records left in it, and the remedy works", () => {
    const records = json([
      { g: "g".repeat(400_000), p: "x".repeat(600_000) },
      { g: "g".repeat(400_000), q: "y".repeat(700_000) },
    ]);
    const list = (q) => `length(max(p)) AS p, length(max(${q})) AS q`;
    const { values, rejected } = runToEnd(spec(list("q")), records);
    expect(values).toEqual(['{"p":600000,"q":null}']);
    expect(rejected).toMatchObject([
      {
        offset: 1,
        message: expect.stringMatching(/^max\(q\): .* 1398101 characters .* make 1700000; .* left\(\)/),
      },
    ]);
    expect(runToEnd(spec(list("left(q, 10)")), records).values).toEqual(['{"p":600000,"q":10}']);
  });
});

test("a record too large for a step blames the step, and the remedy works", () => {
  const spec = { query: "SELECT id FROM t", deduplicate: { by: ["id"], within: "1m" } };
  const records = json([{ id: 1, pad: "x".repeat(9_000_000) }]);
  const [{ reason, message }] = runToEnd(spec, records).rejected;
  expect([reason, message]).toEqual([
    "RecordTooLarge",
    expect.stringContaining("a stateful step takes 8388608 at most"),
  ]);
  expect(message).not.toContain("max.message.bytes");
  expect(runToEnd(spec, runOffline({ select: "id" }, records).values).values).toEqual(['{"id":1}']);
});
