/** Tables, case by case. table-oracle.test.ts has the random ones. */
import { expect, test } from "vitest";
import { Simulation } from "../support/simulation.ts";
import { declare, NOW, runToEnd } from "../support/offline.ts";
import { Outcome, outcomesOf, recordOf, tablesOf, type Given } from "./tables/scenario.ts";

const [MINUTE, HOUR] = [60_000, 3_600_000];
const reasonsIn = ({ simulation }: Outcome) => simulation.deadLetters.map((it) => it.split(":")[0]);
const range = (count) => Array.from({ length: count }, (_, index) => index);

/** Settles after each list of records, and gives the outcome so far. */
function inSteps(spec, kinds: Record<string, string>, seed = 1) {
  const simulation = new Simulation(seed);
  for (const [topic, kind] of Object.entries(kinds)) simulation.addTopic(topic, [[]], true, kind);
  simulation.addPipeline("out", spec);
  return (records: Record<string, Given[]> = {}) => {
    for (const [topic, given] of Object.entries(records))
      simulation.append(topic, [given.map(recordOf)], true);
    simulation.settle();
    return new Outcome(simulation);
  };
}

test("a row leaves its group, an extreme falls back, and an emptied group is deleted", () => {
  const query = "SELECT country, sum(total), count(*), max(total) FROM orders GROUP BY country";
  const first = { orders: [[["1", { country: "DE", total: 10 }]], [["2", { country: "DE", total: 30 }]]] };
  const orders = [[["1", null]], [["2", { country: "FR", total: 30 }]]];
  for (const outcome of tablesOf({ query }, { orders }, { first })) {
    expect(outcome.table).toEqual({ '["FR"]': { country: "FR", sum: 30, count: 1, max: 30 } });
    expect(outcome.historyOf('["DE"]').at(-1)).toBeNull();
  }
});

test("a row that stops passing is deleted, and a repeat writes nothing", () => {
  const t = [[30, 10, 40, 40].map((total, at) => ["1", { total }, at])];
  for (const outcome of tablesOf({ query: "SELECT total FROM t WHERE total > 20" }, { t }))
    expect(outcome.historyOf("1")).toEqual([{ total: 30 }, null, { total: 40 }]);
});

const CUSTOMERS = [["a", "b"].map((id) => [id, { id, name: id.toUpperCase() }])];
const joined = (kind) => ({
  query: `SELECT o.id, c.name FROM orders o ${kind} customers c ON c.id = o.customer`,
  key: "o.id",
});
const orderOf = (customer) => ["1", { id: 1, customer }];

test.each(["JOIN", "LEFT JOIN"])(
  "an order that changes its customer has one row or none, in a %s",
  (kind) => {
    const first = { orders: [[orderOf("a")]], customers: CUSTOMERS };
    const [path, names] = [
      ["b", null, "z", "a"],
      ["A", "B", kind === "JOIN" ? undefined : null, "A"],
    ];
    for (const outcome of tablesOf(joined(kind), { orders: [path.map(orderOf)] }, { first })) {
      expect(outcome.table).toEqual({ 1: { id: 1, name: "A" } });
      // What it shows comes in the order of the changes, so a tombstone only where no row stood.
      const left = names.values();
      const shown = outcome.historyOf("1").map((row) => row?.name);
      const settled = shown.slice(shown.indexOf("A"));
      expect(
        settled.filter((name) => !left.some((it) => it === name)),
        String(shown),
      ).toEqual([]);
    }
    for (const outcome of tablesOf(joined(kind), { orders: [["b", "a", "b"].map(orderOf)] }, { first }))
      expect(outcome.historyOf("1")).not.toContain(null);
  },
);

test("the row of an order's old customer never comes after that of its new one", () => {
  const first = { orders: [[orderOf("a")]], customers: CUSTOMERS };
  const records = {
    orders: [[orderOf("b")]],
    customers: [["Z", "ZZ"].map((name) => ["a", { id: "a", name }])],
  };
  for (const outcome of tablesOf(joined("JOIN"), records, { first })) {
    const names = outcome.historyOf("1").map(({ name }) => name);
    expect(names.indexOf("B")).toBe(names.length - 1);
    expect(
      outcome.simulation
        .checkpointsOf("out")
        .flat()
        .map(({ state }) => state?.notes?.hasDuplicateKeys),
    ).not.toContain(1);
  }
});

test("an order that is deleted and made again with the same value is back", () => {
  const first = { orders: [[orderOf("a")]], customers: CUSTOMERS };
  for (const outcome of tablesOf(joined("JOIN"), { orders: [[["1", null], orderOf("a")]] }, { first }))
    expect(outcome.table).toEqual({ 1: { id: 1, name: "A" } });
});

test("a customer with many orders is renamed twice and deleted, in slices and across crashes", () => {
  const after = inSteps(joined("LEFT JOIN"), { orders: "table", customers: "table" });
  const renamed = (name) => ["a", { id: "a", name }];
  const names = (outcome) => Object.values(outcome.table).map(({ name }) => name);
  after({ customers: [renamed("A")], orders: range(300).map((id) => [String(id), { id, customer: "a" }]) });
  expect(names(after({ customers: [renamed("B"), renamed("C")] }))).toEqual(Array(300).fill("C"));
  expect(names(after({ customers: [["a", null]] }))).toEqual(Array(300).fill(null));
});

test("a lookup loads its table first, and then does not wait for it", () => {
  const spec = {
    query: "SELECT o.n, c.name FROM orders o JOIN customers c ON c.id = o.customer",
    idleAfter: "Never",
  };
  for (let seed = 1; seed <= 20; seed++) {
    const after = inSteps(spec, { orders: "stream", customers: "table" }, seed);
    const orders = (from) => range(20).map((n) => [null, { n: from + n, customer: n }, (from + n) * HOUR]);
    const customers = range(20).map((id) => [String(id), { id, name: `c${id}` }, 1000 * HOUR]);
    expect(after({ orders: orders(0), customers: customers.toReversed() }).rows).toHaveLength(20);
    const { rows } = after({ orders: orders(20) });
    expect(rows.sort((a, b) => a.n - b.n)).toEqual(range(40).map((n) => ({ n, name: `c${n % 20}` })));
  }
});

test("a row waits for its partner as long as the grace, and is then counted as unmatched", () => {
  const spec = {
    query: "SELECT o.id, c.name FROM orders o LEFT JOIN customers c ON c.id = o.customer",
    grace: "1m",
  };
  const records = {
    orders: [
      [
        ["1", { id: 1, customer: "a" }],
        ["2", { id: 2, customer: "z" }],
      ],
    ],
    customers: [[CUSTOMERS[0][0]]],
  };
  for (const { rows, simulation } of outcomesOf({ specs: { out: spec }, streams: ["orders"], records })) {
    expect(rows.sort((a, b) => a.id - b.id)).toEqual([
      { id: 1, name: "A" },
      { id: 2, name: null },
    ]);
    expect(
      simulation
        .checkpointsOf("out")
        .flat()
        .flatMap(({ counters }) => counters.unmatched ?? []),
    ).toEqual([1]);
  }
});

test.each([
  ["AsOf", [1.1, 1.1, 1.2, null]],
  ["Latest", [1.2, 1.2, 1.2, 1.2]],
])("a replay with %s meets the rates %j", (table, rates) => {
  const spec = {
    query: "SELECT o.n, r.rate FROM orders o LEFT JOIN rates r ON r.currency = o.currency",
    join: { table },
  };
  const ended = table === "AsOf" ? [["USD", null, 12 * HOUR]] : [];
  const first = {
    rates: [
      [...[1.1, 1.2].map((rate, at) => ["USD", { currency: "USD", rate }, (10 + at) * HOUR]), ...ended],
    ],
    orders: [
      [9 * HOUR, 11 * HOUR - MINUTE, 11 * HOUR, 12 * HOUR].map((time, n) => [
        null,
        { n, currency: "USD" },
        time,
      ]),
    ],
  };
  for (let seed = 1; seed <= 30; seed++) {
    const { rows } = inSteps(
      spec,
      { orders: "stream", rates: "table" },
      seed,
    )({ rates: first.rates[0], orders: first.orders[0] });
    expect(rows.sort((a, b) => a.n - b.n).map(({ rate }) => rate)).toEqual(rates);
  }
});

test("the fourth row moves up, and a tie always falls the same way", () => {
  const score = (name, score) => [name, { name, score }];
  const players = [
    [score("a", 9), score("y", 5), ["a", null]],
    [score("x", 5), score("b", 7), score("z", 5)],
  ];
  for (const { table } of tablesOf(
    { query: "SELECT name FROM players ORDER BY score DESC LIMIT 3" },
    { players },
  ))
    expect(table).toEqual({ "[1]": { name: "b" }, "[2]": { name: "x" }, "[3]": { name: "y" } });
});

test("ties and extremes are told apart by all their bytes, however many they share", () => {
  const long = (end) => `${"x".repeat(1000)}${end}`;
  const rows = range(80).map((n) => [String(n), { s: long(String((n * 37) % 80).padStart(2, "0")) }]);
  const deleted = rows.filter(([, { s }]) => s < long("40")).map(([key]) => [key, null]);
  const ends = (query) => {
    const after = inSteps({ query }, { t: "table" });
    return [after({ t: rows }), after({ t: deleted })].map(({ table }) =>
      Object.values(table)
        .map(({ s }) => s.slice(1000))
        .sort(),
    );
  };
  expect(ends("SELECT min(s) AS s FROM t")).toEqual([["00"], ["40"]]);
  expect(ends("SELECT s FROM t ORDER BY length(s) LIMIT 2 OFFSET 34")).toEqual([
    ["34", "35"],
    ["74", "75"],
  ]);
});

test("a row that bridges two sessions makes them one", () => {
  const query = "SELECT count(*), (extract(epoch FROM window_end) / 60)::int AS until FROM clicks";
  const spec = { query, window: { gap: "30m" }, grace: "30m" };
  const clicks = [[0, 50, 25].map((minute) => [null, {}, minute * MINUTE])];
  const second = '["1970-01-01T00:50:00.000Z"]';
  const histories = new Set();
  for (const outcome of tablesOf(spec, { clicks }, { streams: ["clicks"] })) {
    expect(outcome.table).toEqual({ '["1970-01-01T00:00:00.000Z"]': { count: 3, until: 80 } });
    histories.add(JSON.stringify(outcome.historyOf(second)));
  }
  const after = runToEnd(
    { ...spec, window: { gap: "30m", emit: "Final" } },
    [0, 30, 61].map((it) => ({ value: "{}", time: it * MINUTE })),
  );
  expect(after.values).toEqual(['{"count":2,"until":60}', '{"count":1,"until":91}']);
  expect(histories).toContain('[{"count":1,"until":80},null]');
});

test.each([
  ["Day", "2026-03-29T12:00:00Z", "2026-03-28T23:00:00.000Z", 23],
  ["Day", "2026-10-25T12:00:00Z", "2026-10-24T22:00:00.000Z", 25],
  ["Week", "2026-03-29T21:59:59Z", "2026-03-22T23:00:00.000Z", 167],
  ["Month", "2026-01-31T23:00:00Z", "2026-01-31T23:00:00.000Z", 28 * 24],
  ["Quarter", "2026-12-31T22:59:59Z", "2026-09-30T22:00:00.000Z", 92 * 24 + 1],
  ["Year", "2024-06-01T00:00:00Z", "2023-12-31T23:00:00.000Z", 366 * 24],
])("the %s in Berlin that holds %s starts at %s and has %i hours", (calendar, at, start, hours) => {
  const query = "SELECT window_start, window_end FROM t";
  const spec = { query, window: { calendar, timeZone: "Europe/Berlin" }, eventTime: { t: "at" } };
  const [row] = runToEnd(spec, [JSON.stringify({ at })]).values.map((it) => JSON.parse(it));
  expect([row.window_start, (Date.parse(row.window_end) - Date.parse(start)) / HOUR]).toEqual([start, hours]);
});

test("NOT IN is refused, and the NOT EXISTS that it names follows a NULL as PostgreSQL does", () => {
  const read = { a: "Table", t: "Table" };
  expect(declare({ query: "SELECT x FROM a WHERE x NOT IN (SELECT y FROM t)", read }).message).toContain(
    "NOT EXISTS",
  );
  const query = "SELECT x FROM a WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.y = a.x)";
  const records = {
    a: [
      [
        ["1", { x: 1 }],
        ["2", { x: 2 }],
      ],
    ],
    t: [
      [
        ["k", { y: 2 }],
        ["k", { y: null }],
        ["k", { y: 1 }],
      ],
    ],
  };
  for (const { table } of tablesOf({ query }, records)) expect(table).toEqual({ 2: { x: 2 } });
});

test("a key that has moved to another partition has its newer row, or none", () => {
  const before = [
    ["1", { v: "old" }, 10],
    ["2", { v: "old" }, 11],
    ["1", { v: "older by its stamp" }, 5],
  ];
  const t = [
    before,
    [
      ["1", { v: "new" }, 20],
      ["2", null, 21],
    ],
  ];
  for (let seed = 1; seed <= 100; seed++) {
    const simulation = new Simulation(seed);
    simulation.addTopic(
      "t",
      t.map((given) => given.map(recordOf)),
      true,
      "table",
    );
    simulation.addPipeline("out", { query: "SELECT v FROM t" });
    simulation.settle();
    expect(new Outcome(simulation).table).toEqual({ 1: { v: "new" } });
  }
  const updated = [before, [["1", { v: "new" }, 20]]];
  for (const { table } of tablesOf({ query: "SELECT v FROM t" }, { t: updated }))
    expect(table).toEqual({ 1: { v: "new" }, 2: { v: "old" } });
});

test("an aggregate alone has its one row before any other, and after the last", () => {
  for (let seed = 1; seed <= 20; seed++) {
    const after = inSteps({ query: "SELECT count(*), sum(v) FROM t" }, { t: "table" }, seed);
    expect(after().table).toEqual({ "[]": { count: 0, sum: null } });
    expect(after({ t: [["1", { v: 2 }]] }).table).toEqual({ "[]": { count: 1, sum: 2 } });
    expect(after({ t: [["1", null]] }).rows).toEqual([
      { count: 0, sum: null },
      { count: 1, sum: 2 },
      { count: 0, sum: null },
    ]);
  }
});

test("a roll-up of revised rows counts each once", () => {
  const specs = {
    minutes: { query: "SELECT sum(v) AS v FROM t", window: { size: "1m" } },
    out: { query: "SELECT sum(v) AS v FROM minutes", window: { size: "1h" } },
  };
  const t = [range(3).map((at) => [null, { v: 10 }, at])];
  const revisions = new Set();
  for (const { table, simulation } of outcomesOf({ specs, streams: ["t"], records: { t } })) {
    expect(Object.values(table)).toEqual([{ v: 30 }]);
    revisions.add(simulation.recordsOf("minutes").length);
  }
  expect(Math.max(...revisions)).toBeGreaterThan(1);
});

test("a sum has the scale of the values that are left", () => {
  const after = inSteps({ query: "SELECT sum(v)::text AS v, avg(v)::text AS a FROM t" }, { t: "table" });
  after({
    t: [
      ["1", '{"v":10.500}'],
      ["2", '{"v":5}'],
      ["3", '{"v":0.5}'],
    ],
  });
  expect(after({ t: [["1", null]] }).table["[]"]).toEqual({ v: "5.5", a: "2.7500000000000000" });
  expect(after({ t: [["3", null]] }).table["[]"].v).toBe("5");
});

test.each([
  ["a join", "SELECT a.v FROM a JOIN b ON a.v = b.v", ['["1","2"]']],
  ["a full join", "SELECT a.v FROM a FULL JOIN b ON a.v + 1 = b.v", ['["1",null]', '[null,"2"]']],
  ["a join on a key", "SELECT a.v FROM a LEFT JOIN b ON b._key = a.v::text", ["1"]],
  ["EXISTS", "SELECT v FROM a WHERE EXISTS (SELECT FROM b WHERE b.v = a.v)", ["1"]],
  ["a join with groups", "SELECT a.v FROM a JOIN (SELECT v FROM b GROUP BY v) g ON g.v = a.v", ['["1",[7]]']],
  ["UNION ALL", "SELECT v FROM a UNION ALL SELECT v FROM b GROUP BY v", ['["1",1]', "[7,2]"]],
  [
    "an array",
    "SELECT i FROM a, jsonb_array_elements(l) i, b WHERE a.v = b.v",
    ['["1",1,"2"]', '["1",2,"2"]'],
  ],
  ["DISTINCT", "SELECT DISTINCT a.v, a.l FROM a JOIN b ON a.v = b.v", ["[7,[0,0]]"]],
  ["DISTINCT ON", "SELECT DISTINCT ON (v) l FROM (SELECT * FROM a UNION ALL SELECT * FROM b) u", ["[7]"]],
  [
    "a rank",
    "SELECT n FROM (SELECT rank() OVER (PARTITION BY a.v) AS n FROM a JOIN b USING (v)) r WHERE n = 1",
    ["[7,1]"],
  ],
])("the default keys of %s", (_, query, keys) => {
  const after = inSteps({ query }, { a: "table", b: "table" });
  expect(Object.keys(after({ a: [["1", { v: 7, l: [0, 0] }]], b: [["2", { v: 7 }]] }).table).sort()).toEqual(
    keys,
  );
});

test("keys that are no text stay apart in a join's key", () => {
  const spec = { query: "SELECT a.v FROM a JOIN b ON a.v = b.v", read: { a: "Table", b: "Table" } };
  const [a, b] = [
    [0xfe, 0xff].map((byte) => ({ key: Buffer.of(byte), value: '{"v":1}' })),
    [{ key: "k", value: '{"v":1}' }],
  ];
  expect(
    runToEnd(spec, a, b)
      .written.map(({ key }) => key)
      .sort(),
  ).toEqual(['[{"base64":"/g=="},"k"]', '[{"base64":"/w=="},"k"]']);
});

test("of two rows with one key the greater stands, and the other returns when it goes", () => {
  const after = inSteps({ query: "SELECT name FROM t", key: "team" }, { t: "table" });
  const isNoted = ({ simulation }) =>
    simulation
      .checkpointsOf("out")
      .flat()
      .some(({ state }) => state?.notes?.hasDuplicateKeys);
  const both = after({
    t: [
      ["1", { team: "x", name: "b" }],
      ["2", { team: "x", name: "a" }],
    ],
  });
  expect([both.table, isNoted(both)]).toEqual([{ x: { name: "b" } }, true]);
  const one = after({ t: [["1", null]] });
  expect([one.historyOf("x").slice(-2), isNoted(one)]).toEqual([[{ name: "b" }, { name: "a" }], false]);
});

test("a record has the latest event time behind it, and never less than its key's last", () => {
  const after = inSteps(
    { query: "SELECT a.v, b.w FROM a JOIN b ON a._key = b._key" },
    { a: "table", b: "table" },
  );
  after({ a: [["k", { v: 1 }, 50]], b: [["k", { w: 1 }, 70]] });
  after({ b: [["k", { w: 2 }, 20]] });
  expect(after({ a: [["k", { v: 2 }, NOW + HOUR]] }).records.map(({ time }) => time)).toEqual([70, 70, NOW]);
});

test("a window over a table follows its rows until it is forgotten", () => {
  const spec = {
    query: "SELECT sum(v) FROM t",
    window: { size: "1h", retain: "1d" },
    eventTime: { t: "at" },
  };
  const [recent, old] = [NOW - 2 * HOUR, NOW - 50 * HOUR];
  const simulation = new Simulation(1);
  const send = (...given) => simulation.append("t", [given.map(recordOf)], true);
  simulation.addTopic("t", [[]], true, "table");
  simulation.addPipeline("out", spec);
  send(["new", { at: recent, v: 1 }], ["old", { at: old, v: 10 }]);
  const forgotten = () =>
    simulation
      .checkpointsOf("out")
      .at(-1)
      .some(({ state }) => state.watermarks[0] > recent);
  while (!forgotten()) simulation.proceed();
  send(["old", { at: recent, v: 20 }]);
  while (Object.values(new Outcome(simulation).table).every(({ sum }) => sum !== 21)) simulation.proceed();
  const outcome = new Outcome(simulation);
  expect([
    Object.values(outcome.table)
      .map(({ sum }) => sum)
      .sort(),
    reasonsIn(outcome),
  ]).toEqual([[10, 21], ["Late"]]);
});

const BAD_ROWS: [reason: string, bad: Given[1], spec?: object][] = [
  ["InvalidJson", "{"],
  ["EvaluationFailed", { g: 1, v: "text", d: 1 }],
  ["EvaluationFailed", { g: 1, v: 1, d: 0 }],
  ["RecordTooLarge", { g: "x".repeat(3e6), v: 1, d: 1 }],
  ["RecordTooLarge", { g: 1, v: 1, d: 1, more: "x".repeat(9e6) }],
  ["InvalidEventTime", { g: 1, v: 1, d: 1 }, { eventTime: { t: "at" } }],
];

test.each(BAD_ROWS)("a row that fails with %s counts as absent, until it is mended", (reason, bad, spec) => {
  const after = inSteps(
    { query: "SELECT sum(v) FROM t WHERE 1 / d > 0 GROUP BY g", ...spec },
    { t: "table" },
  );
  const good = (v) => ({ g: 1, v, d: 1, at: 0 });
  after({
    t: [
      ["1", good(1)],
      ["2", good(10)],
    ],
  });
  expect(after({ t: [["2", bad]] }).table).toEqual({ "[1]": { sum: 1 } });
  const outcome = after({ t: [["2", good(100)]] });
  expect([outcome.table, reasonsIn(outcome)]).toEqual([{ "[1]": { sum: 101 } }, [reason]]);
});

test.each([
  ["a group", "SELECT 10 / sum(v) AS n FROM t GROUP BY g"],
  ["a pair", "SELECT 10 / t.v AS n FROM t JOIN u ON t.g = u.g"],
  ["ON", "SELECT 10 AS n FROM t JOIN u ON t.g = u.g AND u.g / t.v > 0"],
  ["a top row", "SELECT 10 / v AS n FROM (SELECT v FROM t ORDER BY v LIMIT 1) q"],
  ["a union's row", "SELECT 10 / v AS n FROM (SELECT v FROM t UNION ALL SELECT v FROM u WHERE false) q"],
])("when %s fails, its row is taken back", (_, query) => {
  const after = inSteps({ query }, { t: "table", u: "table" });
  const rowsAfter = (v) =>
    Object.values(after({ t: [["1", { g: 1, v }]], u: v === 0 ? [] : [["1", { g: 1 }]] }).table);
  expect([rowsAfter(1), rowsAfter(0), rowsAfter(1)].flat().map(({ n }) => n)).toEqual([10, 10]);
  expect(reasonsIn(after())).toContain("EvaluationFailed");
});

test("a null key is a dead letter, in a table and in its result", () => {
  const after = inSteps({ query: "SELECT v FROM t", key: "id" }, { t: "table" });
  const outcome = after({
    t: [
      [null, { id: 1 }],
      ["a", { id: 2, v: 1 }],
      ["a", { v: 2 }],
    ],
  });
  expect([outcome.table, reasonsIn(outcome)]).toEqual([{}, ["NullKey", "NullKey"]]);
});
