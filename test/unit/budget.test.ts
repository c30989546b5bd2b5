import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { budget, MAX_BYTES, MAX_WORK } from "../../operator/sql/budget.ts";
import { find, split } from "../../operator/sql/find.ts";
import { Row } from "../../operator/sql/row.ts";
import * as costly from "../support/costly.ts";
import { declare, drain, runOffline, runToEnd, taskFor } from "../support/offline.ts";

const { columns, LETTERS, times } = costly;
const [WORK, BYTES] = [`budget of ${MAX_WORK} units of work`, `budget of ${MAX_BYTES} bytes of memory`];

const run = ({ query, record }, spec = {}) => runToEnd({ query, ...spec }, [JSON.stringify(record)]);
const tooCostly = (limit: string) => [{ reason: "TooCostly", message: expect.stringContaining(limit) }];
const nested = (depth: number, wrap, core) => times(depth, () => 0).reduce(wrap, core);

/** Letters in no order, which a DFA cannot learn. */
const NOISE = (await fc.sample(fc.constantFrom("a", "b"), { seed: 1, numRuns: 20_000 })).join("");

function workOf(sql: string, record: object): number {
  const { rejected } = runOffline({ select: `(${sql}) IS NULL AS x` }, [JSON.stringify(record)]);
  expect(rejected).toEqual([]);
  return budget.work;
}

/** Leaves each record this much work, so that a test need not spend a second to reach the end. */
function withWorkLeft<Result>(left: number, work: () => Result): Result {
  const { renew } = budget;
  budget.renew = () => (renew.call(budget), budget.noteWork(MAX_WORK - left));
  try {
    return work();
  } finally {
    budget.renew = renew;
  }
}

describe("a record is too costly, and the next one is not, with", () => {
  test.each([
    ["300 columns of 4 MB", costly.WIDE_ROW, BYTES],
    [
      "such columns beside *",
      { ...costly.WIDE_ROW, query: costly.WIDE_ROW.query.replace(" ", " *, ") },
      BYTES,
    ],
    [
      "100 such arguments",
      { ...costly.WIDE_ROW, query: `SELECT greatest(${times(100, () => "repeat(s, n)")}) FROM t` },
      BYTES,
    ],
    [
      "columns that grow as they are escaped",
      { query: `SELECT ${columns(30, "repeat(s, n)")} FROM t`, record: { s: "\x01", n: 4e6 } },
      BYTES,
    ],
    ["a LIKE that tries 4,000 characters at each place", costly.LONG_LIKE, WORK],
    ["a regular expression that does the like", costly.LONG_REGEX, WORK],
    [
      "a search for a long part that nearly matches everywhere",
      {
        query: "SELECT strpos(s, repeat('a', n) || 'b' || repeat('a', n)) FROM t",
        record: { s: LETTERS, n: 5000 },
      },
      WORK,
    ],
    ["arrays whose product is tried and gives no row", costly.DEPENDENT_PRODUCT, WORK],
  ])("%s", (_, { query, record }, limit) => {
    const left = limit === WORK ? MAX_WORK / 50 : MAX_WORK;
    const { rejected, values } = withWorkLeft(left, () =>
      runToEnd({ query }, [JSON.stringify(record), "{}"]),
    );
    expect(rejected).toMatchObject(tooCostly(limit));
    expect(rejected[0].offset).toBe(0);
    expect(values).toEqual(runToEnd({ query }, ["{}"]).values);
  });
});

test("a row that is too large is refused before any of it is written", () => {
  const before = process.memoryUsage().arrayBuffers;
  expect(run(costly.WIDE_ROW).rejected).toMatchObject(tooCostly(BYTES));
  expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(4e6);
});

test("an empty array ends a product that it does not depend on", () => {
  expect(run(costly.EMPTY_PRODUCT)).toMatchObject({ values: [], rejected: [] });
  expect(budget.work).toBeLessThan(10_000);
});

test("an array that is empty for one item only still gives the other items' rows", () => {
  const query =
    "SELECT a.id, b, c FROM t, jsonb_array_elements(x) a, jsonb_array_elements(y) b, jsonb_array_elements(a.z) c";
  const record = {
    x: [
      { id: 1, z: [] },
      { id: 2, z: [7] },
    ],
    y: [3, 4],
  };
  expect(run({ query, record }).values).toEqual(['{"id":2,"b":3,"c":7}', '{"id":2,"b":4,"c":7}']);
});

describe("near the end of the budget", () => {
  test("a record gives all of its rows or none", () => {
    const spec = { query: "SELECT md5(s) FROM t, jsonb_array_elements(items) item" };
    const record = JSON.stringify({ s: "a", items: times(50, (at) => at) });
    const counts = times(200, (at) =>
      withWorkLeft(1000 * at, () => runOffline(spec, [record]).values.length),
    );
    expect(new Set(counts)).toEqual(new Set([0, 50]));
  });

  test("AND drops a record that another operand rules out, as a shared filter would", () => {
    const records = ["x", "y"].map((type) => JSON.stringify({ type, s: LETTERS }));
    const { rejected } = withWorkLeft(1000, () =>
      runOffline({ filter: "md5(s) = '' AND type = 'y'" }, records),
    );
    expect(rejected).toMatchObject([{ reason: "TooCostly", offset: 1 }]);
  });

  test.each([
    ["an aggregate's input", "SELECT count(DISTINCT md5(repeat(s, 999))) FROM t"],
    ["a term of GROUP BY", "SELECT count(*) FROM t GROUP BY md5(repeat(s, 999))"],
    ["a group's row", "SELECT md5(repeat(max(s), 999)) FROM t GROUP BY s"],
  ])("%s is a dead letter", (_, query) => {
    const record = { s: "a".repeat(1000) };
    const { rejected, values } = withWorkLeft(100_000, () =>
      run({ query, record }, { window: { size: "1m" } }),
    );
    expect(rejected).toMatchObject(tooCostly(WORK));
    expect(values).toEqual([]);
  });
});

describe("the charge follows the size of", () => {
  const text = (size: number) => ({ s: "ab ".repeat(size / 3) });
  const wide = (size: number) => ({ s: "Éж😀".repeat(size / 4) });
  const array = (size: number) => ({ j: times(size / 10, String) });
  const object = (size: number) => ({ j: Object.fromEntries(times(size / 10, (at) => [at, at])) });
  const number = (size: number) => ({ n: `1.${"3".repeat(size / 60)}${"0".repeat(size / 60)}` });
  const bounds = (size: number) => ({ j: times(size / 10, Number) });
  const template = (size: number) => ({ m: "9".repeat(size / 120) });
  const each = (record, ...sqls: string[]) => sqls.map((sql) => [sql, record]);

  test.each([
    ...each(text, "s = s", "upper(s)", "initcap(s)", "btrim(s, s)", "replace(s, 'a', 'b')", "reverse(s)"),
    ...each(text, "translate(s, 'a', 'b')", "split_part(s, ' ', 1)", "repeat(s, 99)", "s::varchar(1)"),
    ...each(text, "md5(s)", "sha256(s)", "to_jsonb(s)", "decode(s, 'hex')", "encode(s::bytea, 'base64')"),
    ...each(text, "s LIKE '%a_c%'", "'a' LIKE s", "s ~ '[cd]'", "regexp_count(s, 'a')"),
    ...each(text, "regexp_substr(s, '(.*)(.{20})$')", "regexp_replace(s, '(a)', '\\1', 'g')"),
    ...each(wide, "length(s)", "lower(s)", "right(s, 1)", "octet_length(s)"),
    ...each(array, "j = j", "j::text", "j -> -1", "jsonb_array_length(j)", "j @> j", "j || j", "j ?| j"),
    ...each(object, "j = j", "j - 'a'", "j ? 'a'", "jsonb_strip_nulls(j)", "jsonb_build_array(j)"),
    ...each(number, "n::numeric * 2", "n::numeric / 3", "sqrt(n::numeric)", "n::numeric ^ 0.5"),
    ...each(number, "trim_scale(n::numeric)", "n::numeric::text"),
    ...each(text, "string_to_array(s, ' ')", "string_to_array(s, NULL)", "regexp_match(s, '(.*)b')"),
    ...each(text, "format(s)", "format('%L', s)", "format('%I', s)", "pg_input_is_valid(s, 'float8')"),
    ...each(array, "'z' = ANY (j)", "'z' <> ALL (j)", "'z' LIKE ANY (j)", "jsonb_insert(j, '{0}', '1')"),
    ...each(array, "array_to_string(j, '')", "cardinality(j)", "array_length(j, 1)"),
    ...each(object, "jsonb_set(j, '{a}', '1')"),
    ...each(bounds, "width_bucket(1, j)"),
    ...each(number, "ln(n::numeric)", "log(n::numeric)", "log(2, n::numeric)", "exp(n::numeric)"),
    ...each(number, "width_bucket(n::numeric, 0, 2, 7)"),
    ...each(template, "to_char(1, m)", "to_number('1', m)"),
  ])("the operand in %s", (sql, record) => {
    const [name] = Object.keys(record(0));
    const reads = sql.match(new RegExp(`(?<!')\\b${name}\\b`, "g")).length;
    const read = name === "n" ? "n::numeric" : name;
    const own = (size: number) => workOf(sql, record(size)) - reads * workOf(read, record(size));
    expect(own(24_000) - own(2400)).toBeGreaterThan(2000);
  });

  test.each([
    ...each(object, "jsonb_each(j)", "jsonb_each_text(j)", "jsonb_object_keys(j)"),
    ...each(text, "regexp_matches(s, 'a', 'g')"),
  ])("the operand in %s, though no row is finished", (sql, record) => {
    const query = `SELECT 1 AS x FROM t, ${sql} a, unnest(missing) z`;
    const own = (size: number) => {
      const read = workOf(Object.keys(record(0))[0], record(size));
      expect(run({ query, record: record(size) })).toMatchObject({ values: [], rejected: [] });
      return budget.work - 2 * read;
    };
    expect(own(24_000) - own(2400)).toBeGreaterThan(100_000);
  });

  test.each([
    ["the NFA's threads", (count) => `regexp_count(s, 'a.{${count}}[cd]')`, "a".repeat(20_000)],
    ["the backtracker's steps", (count) => `regexp_count(s, '(?:a*){${count / 10}}[cd]')`, "a".repeat(1000)],
    ["the DFA's states", (count) => `s ~ 'a[ab]{${count}}[cd]' OR s ~ '[cd].{200}'`, NOISE],
  ])("%s", (_, sql, s) => {
    expect(workOf(sql(200), { s })).toBeGreaterThan(5 * workOf(sql(10), { s }));
  });
});

test.each([
  ...["chr(n)", "ascii(u)", "get_byte('abcd', n)", "make_date(n, 1, 1)", "make_timestamp(n, 1, 1, 0, 0, 0)"],
  ...["make_timestamptz(n, 1, 1, 0, 0, 0)", "n & 1", "n | 1", "n # 1", "n << 1", "n >> 1", "~n"],
  ...["n::float8", "u::uuid"],
])("%s is too costly with work left only to read its field", (sql) => {
  const record = { n: 2, u: "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11" };
  const rejectedWith = (left: number) =>
    withWorkLeft(
      left,
      () => runOffline({ select: `(${sql}) IS NULL AS x` }, [JSON.stringify(record)]).rejected,
    );
  const field = /\bu\b/.test(sql) ? "u" : "n";
  expect(rejectedWith(workOf(sql, record))).toEqual([]);
  expect(rejectedWith(workOf(field, record))).toMatchObject(tooCostly(WORK));
});

test.each(["ln(f)", "log(f)", "exp(f)", "f ^ 0.5", "f ^ 60"])(
  "%s of a float pays for its long arithmetic",
  (sql) => {
    const workWith = (it: string) => workOf(it.replace("f", "n::float8"), { n: 1.2345 });
    expect(workWith(sql)).toBeGreaterThan(workWith("f * 2") + 10_000);
  },
);

test.each([
  ["a pattern from a field", "s ~ p"],
  ["flags from a field", "regexp_like(s, 'a+c', f)"],
  ["a pattern whose DFA is large", "s ~ 'a[ab]{12}[cd].{200}'"],
  ["a pattern whose DFA is small", "s ~ 'a[ab]{6}[cd]'"],
  ["a template and a zone from fields", "to_char(_time AT TIME ZONE z, m)"],
])("a replay costs the same with %s, though caches are warm", (_, sql) => {
  const row = new Row();
  const task = taskFor({ select: `${sql} AS x` }, row);
  const record = JSON.stringify({ s: NOISE, p: "\\w{9}c", f: "i", z: "Asia/Tokyo", m: "YYYY" });
  const costs = times(3, () => {
    task.position = 0;
    drain([record], row, [task]);
    return budget.work;
  });
  expect(task.written).toHaveLength(3);
  expect(new Set(costs).size).toBe(1);
});

describe("the budget lets through", () => {
  const items = times(300, (at) => at);
  test.each([
    [
      "a gigabyte of values that are not kept",
      `SELECT ${columns(250, "length(repeat(s, n))")} FROM t`,
      costly.WIDE_ROW.record,
      1,
    ],
    [
      "90,000 rows",
      "SELECT a, b FROM t, jsonb_array_elements(items) a, jsonb_array_elements(items) b",
      { items },
      90_000,
    ],
    [
      "a large value read for each row",
      "SELECT length(s) FROM t, jsonb_array_elements(items) a",
      { items, s: LETTERS },
      300,
    ],
    [
      "a long regular expression that the DFA learns",
      `SELECT s ~ '${"a.".repeat(490)}[cd]' AS x FROM t`,
      { s: LETTERS },
      1,
    ],
    [
      "a long LIKE that fails early",
      costly.LONG_LIKE.query.replace("LIKE", "NOT LIKE"),
      { s: "abc".repeat(330_000) },
      1,
    ],
    [
      "a query of a million terms",
      `SELECT ${columns(
        20,
        nested(14, (it) => `nullif(${it}, 0)`, "n"),
      )} FROM t`,
      { n: 1 },
      1,
    ],
  ])("%s", (_, query, record, rows) => {
    const { rejected, values } = run({ query, record });
    expect(rejected).toEqual([]);
    expect(values).toHaveLength(rows);
  });

  test("300 counts of a large value", () => {
    const counts = times(300, (at) => `count(s) FILTER (WHERE n < ${at}) AS c${at}`);
    const query = `SELECT ${counts} FROM t`;
    const { rejected, values } = run({ query, record: { s: LETTERS, n: -1 } }, { window: { size: "1m" } });
    expect(rejected).toEqual([]);
    expect(Object.values(JSON.parse(values[0]))).toEqual(times(300, () => 1));
  });
});

test("constants that cost more than a record are refused with their place, and written out they are not", () => {
  const refused = declare({ select: columns(1000, "(2 + 1e-990) ^ 0.5") });
  expect(refused.reason).toBe("InvalidQuery");
  expect(refused.message).toMatch(
    new RegExp(`^spec.select, line 1, column \\d+: .* constants .*${WORK}; write the values out`),
  );
  expect(declare({ select: columns(1000, "1.4142135623730950488") })).toHaveProperty("graph");
});

test("a search in counted steps finds what a quick one does", async () => {
  const letters = (maxLength) => fc.string({ unit: fc.constantFrom("a", "a", "b", "😀"), maxLength });
  const padding = fc.constantFrom("", "a".repeat(7), "a".repeat(260));
  await fc.assert(
    fc.property(letters(9), letters(3), padding, letters(9), fc.nat(12), (start, core, pad, end, from) => {
      const [text, part] = [start + pad + end + pad, `${core}${pad}a`];
      budget.renew();
      budget.noteRisk(Infinity);
      expect(find(text, part, from)).toBe(text.indexOf(part, from));
      expect(split(text, part)).toEqual(text.split(part));
    }),
    { seed: 1, numRuns: 2000 },
  );
});
