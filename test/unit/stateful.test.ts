import { describe, expect, test } from "vitest";
import { conflictWithState } from "../../operator/controllers/pipelines/edits.ts";
import { declare, declareOrThrow, NOW, runOffline, runToEnd } from "../support/offline.ts";

const at = (seconds, value, key?) => ({
  time: seconds * 1000,
  key,
  value: typeof value === "string" || value === null ? value : JSON.stringify(value),
});
const reasonsOf = ({ rejected }) => rejected.map(({ reason, offset }) => `${reason} ${offset}`);

const joining = (join, kind = "JOIN", rest = "") => ({
  query: `SELECT l.n AS l, r.n AS r FROM a l ${kind} b r ON l.k = r.k ${rest}`,
  join,
});
const rowsAt = (...seconds) => seconds.map((n) => at(n, { k: 1, n }));

describe("a join", () => {
  test.each([
    [
      "All",
      [
        [0, 1],
        [0, 3],
        [2, 1],
        [2, 3],
      ],
    ],
    [
      "First",
      [
        [0, 1],
        [2, 1],
      ],
    ],
  ])("of lefts at 0 and 2 with rights at 3 and 1 gives, with %s, %j", (match, pairs) => {
    const { values } = runToEnd(joining({ before: "10s", after: "10s", match }), rowsAt(0, 2), rowsAt(3, 1));
    expect(values.sort()).toEqual(pairs.map(([l, r]) => JSON.stringify({ l, r })));
  });

  test.each(["All", "First"])("with %s gives a null row only to a left record without a partner", (match) => {
    const { values } = runToEnd(
      joining({ after: "3s", match }, "LEFT JOIN"),
      [...rowsAt(0, 4), at(5, { n: 5 })],
      rowsAt(2, 7.001),
    );
    expect(values.sort()).toEqual(['{"l":0,"r":2}', '{"l":4,"r":null}', '{"l":5,"r":null}']);
  });

  test("with First applies WHERE after it has chosen the partner, and ON before", () => {
    const first = (rest) =>
      runToEnd(joining({ after: "9s", match: "First" }, "JOIN", rest), rowsAt(0), rowsAt(1, 2)).values;
    expect([first("WHERE r.n > 1"), first("AND r.n > 1")]).toEqual([[], ['{"l":0,"r":2}']]);
  });

  test("tells large keys apart, copies numbers exactly, and takes equal values for equal", () => {
    const lefts = ["9007199254740992", "1e2", '{"a":1,"b":2}', `"${"long".repeat(999)}"`].map((k) =>
      at(0, `{"k":${k},"n":228930314431312345}`),
    );
    const rights = ["9007199254740993", "100.0", '{"b":2.0,"a":1}', `"${"long".repeat(999)}"`].map((k, n) =>
      at(0, `{"k":${k},"n":${n}.0}`),
    );
    expect(runToEnd(joining({ after: "1s" }), lefts, rights).values).toEqual(
      [1, 2, 3].map((n) => `{"l":228930314431312345,"r":${n}.0}`),
    );
  });

  test.each([
    ["l.k::date = r.k::timestamptz", "2026-01-01", "2026-01-01T01:00:00+01:00"],
    ["l.k = r.k::timestamptz", "2026-01-01T01:00:00+01:00", "2026-01-01T00:00:00Z"],
    ["l.k::interval = r.k::interval", "1 day", "24 hours"],
  ])("on %s takes %s and %s for equal", (on, left, right) => {
    const spec = { query: `SELECT r.k FROM a l JOIN b r ON ${on}`, join: { after: "1s" } };
    const { values, rejected } = runToEnd(spec, [at(0, { k: left })], [at(0, { k: right })]);
    expect({ values, rejected }).toEqual({ values: [JSON.stringify({ k: right })], rejected: [] });
  });

  test("of text with a number is a dead letter that suggests the cast", () => {
    const { rejected } = runToEnd(joining({ after: "1s" }), [at(0, { k: 7 })], [at(0, { k: "7" })]);
    expect(rejected).toMatchObject([
      { topic: "shop.a", message: expect.stringMatching(/l.k = r.k.*::numeric.*offset 0 of shop.b/) },
    ]);
  });

  test("gives the row the left record's key and timestamp, and skips tombstones", () => {
    const spec = {
      query: "SELECT *, b._key AS k2, b._offset FROM a JOIN b USING (id)",
      join: { after: "9s" },
    };
    const { written } = runToEnd(
      spec,
      [at(1, { id: 1, x: 2 }, "left"), at(1, null, "gone")],
      [at(1, null), at(3, { id: 1, y: 3 }, "right")],
    );
    expect(written).toEqual([
      { partition: 0, key: "left", time: 1000, value: '{"id":1,"x":2,"y":3,"k2":"right","_offset":1}' },
    ]);
  });

  test("makes a dead letter of a record beyond the grace, on either side", () => {
    const { rejected } = runToEnd(joining({ after: "1s" }), rowsAt(100, 90, 89.999), rowsAt(50, 1));
    expect(rejected.map(({ reason, topic, offset }) => [reason, topic, offset])).toEqual([
      ["Late", "shop.a", 2],
      ["Late", "shop.b", 1],
    ]);
  });

  test("that halts leaves none of the record's rows behind", () => {
    const spec = { ...joining({ after: "9s" }, "JOIN", "WHERE r.n / l.n > 0"), onError: "Halt" };
    const { values, halt } = runToEnd(spec, [at(0, { k: 1, n: 1 }), at(1, { k: 1, n: 0 })], rowsAt(2));
    expect({ values, message: halt.message }).toEqual({
      values: [],
      message: expect.stringContaining("division by zero"),
    });
  });
});

describe("a window", () => {
  const summing = (more = {}) => ({
    query: "SELECT g, sum(n) AS total FROM a GROUP BY g",
    window: { size: "10s", emit: "Final" },
    ...more,
  });

  test("sums exactly, and keys a row by its group and its start", () => {
    const spec = summing({
      query: "SELECT upper.g, window_start, window_end, sum(n), avg(n) FROM a upper GROUP BY 1, window_start",
    });
    expect(runToEnd(spec, [at(11, { g: "x", n: 0.1 }), at(19.999, { g: "x", n: 0.2 })]).written).toEqual([
      {
        partition: 0,
        key: '["x","1970-01-01T00:00:10.000Z"]',
        value:
          '{"g":"x","window_start":"1970-01-01T00:00:10.000Z","window_end":"1970-01-01T00:00:20.000Z","sum":0.3,"avg":0.15000000000000000000}',
        time: 19_999,
      },
    ]);
  });

  test("groups by an alias or an expression, and takes its key from the group", () => {
    const spec = summing({
      query: "SELECT items[0].Id % 2 AS odd, (items[0].Id % 2) + count(*) AS n FROM a GROUP BY odd",
      key: "items[0].Id % 2",
    });
    const { written } = runToEnd(
      spec,
      [3, 5].map((Id) => at(0, { items: [{ Id, id: 0 }] })),
    );
    expect(written).toMatchObject([{ key: "1", value: '{"odd":1,"n":3}' }]);
  });

  test("takes a record beyond the grace while its window is open, and not after", () => {
    const result = runToEnd(
      summing(),
      [19.999, 1, 20, 2].map((seconds) => at(seconds, { n: seconds })),
    );
    expect([result.values[0], reasonsOf(result)]).toEqual(['{"g":null,"total":1}', ["Late 3"]]);
  });

  test("that hops counts a late record where it still can, and says so", () => {
    const spec = summing({ window: { size: "20s", advance: "10s", emit: "Final" }, grace: "0s" });
    const { values, rejected } = runToEnd(spec, [at(25, { n: 1 }), at(15, { n: 10 })]);
    expect(values).toEqual(['{"g":null,"total":11}', '{"g":null,"total":1}']);
    expect(rejected).toMatchObject([
      { reason: "Late", message: expect.stringContaining("only 1 of its 2 windows") },
    ]);
  });

  test("is not closed by a record from the future", () => {
    const { values, rejected } = runToEnd(summing(), [
      at(1, { n: 1 }),
      at(NOW / 1000 + 3e7, { n: 5 }),
      at(2, { n: 1 }),
    ]);
    expect([values, rejected]).toEqual([['{"g":null,"total":2}', '{"g":null,"total":5}'], []]);
  });

  test.each([
    [{ t: "1970-01-01T01:00:05+01:00" }, undefined],
    [{ t: 5000.5 }, undefined],
    [{}, "t: the event time is missing"],
    [{ t: "yesterday" }, "t: the event time is text that is neither"],
    [{ t: -1 }, "t: the event time is outside the years"],
    ['{"t":1e999999999}', "t: a number has more than the limit"],
    [{ t: 0, n: "7" }, "sum(n): cannot add up text; cast it with ::numeric"],
    ['{"t":0,"n":1e999999999}', "n: a number has more than the limit"],
    ["{oops", "the value is not JSON"],
  ])("given %j reports %j, and counts the others", (value, message) => {
    const spec = summing({ query: "SELECT count(*), sum(n) FROM a", eventTime: { a: "t" } });
    const { values, rejected } = runToEnd(spec, [at(99, value), at(99, { t: 1, n: 1 })]);
    expect(values).toEqual([`{"count":${message ? 1 : 2},"sum":1}`]);
    expect(rejected).toMatchObject(message ? [{ offset: 0, message: expect.stringContaining(message) }] : []);
  });

  test("needs no event time of a record that WHERE drops", () => {
    const spec = summing({ query: "SELECT count(*) FROM a WHERE kind = 'x'", eventTime: { a: "t" } });
    expect(runToEnd(spec, [at(0, { kind: "y" }), at(0, null)])).toMatchObject({ values: [], rejected: [] });
  });

  test("whose row cannot be computed is a dead letter with the group's values", () => {
    const { rejected } = runToEnd(summing({ query: "SELECT 1 / sum(n) AS r FROM a GROUP BY g" }), [
      at(0, { g: "x", n: 0 }),
    ]);
    const value = '["1970-01-01T00:00:00.000Z","1970-01-01T00:00:10.000Z","x",0]';
    expect(rejected).toMatchObject([{ value, message: "1 / sum(n): division by zero" }]);
  });
});

describe("deduplicate", () => {
  const spec = { query: "SELECT n FROM a WHERE n > 0", deduplicate: { by: ["id"], within: "10s" } };
  const kept = (records, more = {}) =>
    runToEnd({ ...spec, ...more }, records).values.map((it) => it && JSON.parse(it).n);

  test("keeps the first that passes WHERE, and drops repeats within the span on either side of it", () => {
    expect(
      kept(
        [
          [50, 0],
          [50, 1],
          [60, 2],
          [40, 3],
          [60.001, 4],
          [39, 5],
          [45, 6],
        ].map(([seconds, n]) => at(seconds, { id: "a", n })),
      ),
    ).toEqual([1, 4, 5]);
  });

  test("keeps records that have no identity at all", () => {
    expect(kept([at(0, { n: 1 }), at(0, { n: 2 })])).toEqual([1, 2]);
  });

  test("does not let a record that failed shut out its repeat", () => {
    expect(
      kept([at(0, { id: 1, n: 0 }), at(0, { id: 1, n: 2 })], { query: "SELECT n, 1 / n AS r FROM a" }),
    ).toEqual([2]);
  });

  test("by key passes tombstones, and never as repeats", () => {
    const byKey = { query: "SELECT * FROM a", deduplicate: { by: ["_key"], within: "1s" } };
    expect(kept([at(0, { n: 1 }, "k"), at(0, null, "k"), at(0, { n: 2 }, "k")], byKey)).toEqual([1, null]);
  });
});

describe("jsonb_array_elements", () => {
  const orders = [
    '{"id":1,"items":[{"sku":"a","n":1.0},{"sku":"b","n":2}]}',
    '{"id":2,"items":[]}',
    '{"id":3}',
  ];

  test.each([
    ["SELECT id, item.n FROM t, jsonb_array_elements(items) AS item", ['{"id":1,"n":1.0}', '{"id":1,"n":2}']],
    [
      "SELECT i.value->>'sku' FROM t CROSS JOIN LATERAL jsonb_array_elements(t.items) i WHERE i.n > 1",
      ['{"sku":"b"}'],
    ],
    [
      "SELECT x.*, at FROM t, jsonb_array_elements(items) WITH ORDINALITY e(x, at) WHERE at = 2",
      ['{"sku":"b","n":2,"at":2}'],
    ],
    [
      "SELECT id, i.sku FROM t LEFT JOIN jsonb_array_elements(items) i ON true WHERE id > 1",
      ['{"id":2,"sku":null}', '{"id":3,"sku":null}'],
    ],
    ["SELECT jsonb_array_elements(items)->'sku' AS sku FROM t", ['{"sku":"a"}', '{"sku":"b"}']],
    [
      `SELECT value FROM t, jsonb_array_elements_text('["p",7]'::jsonb) WHERE id = 3`,
      ['{"value":"p"}', '{"value":"7"}'],
    ],
  ])("%s", (query, values) => expect(runOffline({ query }, orders)).toMatchObject({ values, rejected: [] }));

  test("writes all of a record's rows or none, and leaves alone what WHERE drops", () => {
    const query = "SELECT 1 / n AS r FROM t, jsonb_array_elements(list) n WHERE ok";
    const result = runOffline({ query }, [
      '{"ok":true,"list":[1,0]}',
      '{"ok":true,"list":5}',
      '{"ok":false,"list":5}',
    ]);
    expect([result.values, reasonsOf(result)]).toEqual([[], ["EvaluationFailed 0", "EvaluationFailed 1"]]);
  });

  test("refuses a record whose arrays multiply past the limit", () => {
    const query = "SELECT x, y FROM t, jsonb_array_elements(list) x, jsonb_array_elements(list) y";
    expect(reasonsOf(runOffline({ query }, [JSON.stringify({ list: Array(9999).fill(0) })]))).toEqual([
      "RecordTooLarge 0",
    ]);
  });

  test("feeds a window", () => {
    const query = "SELECT item.sku, sum(item.n) FROM a, jsonb_array_elements(items) item GROUP BY item.sku";
    const { values } = runToEnd({ query, window: { size: "1m" } }, [...orders, orders[0]]);
    expect(values).toEqual(['{"sku":"a","sum":2.0}', '{"sku":"b","sum":4}']);
  });
});

const JOIN = { query: "SELECT a.x FROM a JOIN b ON a.k = b.k", join: { after: "1s" } };
const WINDOW = { query: "SELECT g, sum(n) FROM a GROUP BY g", window: { size: "1m" } };
const DEDUPLICATE = { query: "SELECT * FROM a", deduplicate: { by: ["id"], within: "1h" } };

test.each([
  [{ ...JOIN, join: undefined }, "add spec.join"],
  [{ ...JOIN, query: "SELECT x FROM a" }, "has no JOIN"],
  [
    { ...JOIN, query: "SELECT x FROM a JOIN b ON a.k = b.k" },
    "column 8: either topic may have the field x; write a.x or b.x",
  ],
  [{ ...JOIN, query: "SELECT a.x FROM a JOIN b ON a.k < b.k" }, "ON needs an equality"],
  [{ ...JOIN, query: "SELECT a.x FROM a, b" }, "JOIN payments p ON"],
  [{ ...JOIN, query: "SELECT a.x FROM a JOIN a ON a.k = a.k" }, "an alias of its own"],
  [{ ...JOIN, query: "SELECT a.x FROM a RIGHT JOIN b ON a.k = b.k" }, "swap the topics"],
  [{ ...JOIN, query: `${JOIN.query} JOIN c ON a.k < c.k` }, "column 44: ON needs an equality"],
  [{ ...JOIN, eventTime: { c: "t" } }, "write a or b"],
  [{ ...JOIN, tombstones: "Forward" }, "skip tombstones"],
  [{ ...JOIN, grace: "99999999d" }, "spec.grace is longer than the limit"],
  [{ query: "SELECT window_end, sum(n) FROM a" }, "add spec.window"],
  [
    { ...WINDOW, query: "SELECT g, n FROM a GROUP BY g" },
    "column 11: with spec.window, n must stand in GROUP BY",
  ],
  [{ ...WINDOW, query: "SELECT * FROM a" }, "* must stand in GROUP BY"],
  [{ ...WINDOW, query: "SELECT g FROM a GROUP BY 2" }, "from 1 to 1"],
  [{ ...WINDOW, query: "SELECT sum(count(*)) FROM a" }, "aggregate"],
  [{ ...WINDOW, window: { size: "0s" } }, "1ms or more"],
  [{ ...WINDOW, window: { size: "1s", advance: "2s" } }, "in no window"],
  [{ ...WINDOW, window: { size: "32d", advance: "1ms" } }, "the limit is 1440"],
  [{ ...WINDOW, deleteWhen: "gone" }, "for stateless queries"],
  [{ ...DEDUPLICATE, deduplicate: { by: ["id", "a b c"], within: "1s" } }, "spec.deduplicate.by[1], line 1"],
  [{ ...DEDUPLICATE, topic: { config: { "cleanup.policy": "compact" } } }, "set tombstones"],
  [{ query: "SELECT * FROM a", eventTime: { a: "t" } }, "add one, or remove it"],
])("%j is refused with %j", (spec, message) => expect(declare(spec).message).toContain(message));

test.each([
  [
    JOIN,
    { query: "select A.y from a A join b on (A.k = b.k) where b.z -- why", grace: "1h", key: "b.k" },
    undefined,
  ],
  [JOIN, { query: "SELECT a.x FROM a LEFT JOIN b ON a.k = b.k" }, "JOIN"],
  [JOIN, { query: "SELECT a.x FROM a JOIN b ON a.k = b.K" }, "JOIN"],
  [JOIN, { join: { after: "1s", match: "First" } }, "spec.join"],
  [JOIN, { eventTime: { b: "t" } }, "eventTime"],
  [
    WINDOW,
    { query: "SELECT SUM(a.n) * 2 AS twice, g FROM a GROUP BY 2 HAVING sum(n) > 1", window: { size: "60s" } },
    undefined,
  ],
  [WINDOW, { query: "SELECT g, sum(m) FROM a GROUP BY g" }, "aggregates"],
  [WINDOW, { query: "SELECT g, sum(n) FROM a GROUP BY g, h" }, "GROUP BY"],
  [WINDOW, { window: { size: "2m" } }, "spec.window"],
  [DEDUPLICATE, { deduplicate: { by: ["ID"], within: "1h" } }, "deduplicate"],
  [DEDUPLICATE, { deduplicate: undefined }, "spec.deduplicate"],
])("the state of %j, edited with %j, conflicts in %s", (spec, edit, part) => {
  const [{ definition, graph }, edited] = [declareOrThrow(spec), declareOrThrow({ ...spec, ...edit })];
  // The first release stored no stages, and a later one may store digests that this one cannot compare.
  const foreign = graph.stages.map((stage) => ({ ...stage, fingerprint: { version: 0, parts: {} } }));
  for (const stages of [graph.stages, undefined, foreign])
    expect(conflictWithState({ definition, run: { stages } }, edited)).toBe(part);
});
