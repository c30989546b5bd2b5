/** Answers that would be wrong without a word, and what a single expression cannot show of the functions. */
import { describe, expect, test } from "vitest";
import { parseTime } from "../../operator/sql/time/spellings.ts";
import { declare, runOffline, runToEnd } from "../support/offline.ts";

function answer(sql: string, record: object | string = {}): string {
  const value = typeof record === "string" ? record : JSON.stringify(record);
  const { values, rejected } = runOffline({ select: `${sql} AS r` }, [value]);
  return rejected[0]?.message ?? values[0].slice('{"r":'.length, -1);
}

function aggregated(select: string, values: string[]) {
  const records = values.map((it) => `{"v":${it}}`);
  const { values: rows, rejected } = runToEnd(
    { query: `SELECT ${select} FROM t`, window: { size: "1m" } },
    records,
  );
  return { rows, rejected };
}

const ordersOf = (items: string[]): string[][] =>
  items.length < 2
    ? [items]
    : items.flatMap((it, at) => ordersOf(items.toSpliced(at, 1)).map((rest) => [it, ...rest]));

describe("a subscript", () => {
  const record = '{"items":["a","b","c"],"o":{"1":"x"},"n":2,"one":1.0,"text":"1"}';
  test.each([
    ...["n/2", "1.0", "'1'", "one", "text", "1e0", "n::float8 / 2", "-2", "'-2'"].map((it) => [
      `items[${it}]`,
      '"b"',
    ]),
    ["items -> (n/2)", '"b"'],
    ["items ->> 1.0", '"b"'],
    ["items -> '1'", "null"],
    ["items['x']", "null"],
    ["items[1e30]", "null"],
    ["o['1']", '"x"'],
    ["o[n/2]", '"x"'],
    ["items[n/4]", expect.stringContaining("the index is not a whole number")],
  ])("%s is %s", (sql, result) => expect(answer(sql, record)).toEqual(result));
});

test.each([
  [['"9"', "10", "11"], '{"min":"9","max":11}'],
  [['"z"', "-1", "false", "null"], '{"min":"z","max":false}'],
  [["10", "10.0", "1e1"], '{"min":10.0,"max":10.0}'],
])("min and max of %s are %s, in any order of arrival", (values, row) => {
  for (const order of ordersOf(values))
    expect(aggregated("min(v), max(v)", order), String(order)).toEqual({ rows: [row], rejected: [] });
});

test("a sum of floats does not depend on their order of arrival", () => {
  for (const order of ordersOf(["1e16", "1", "-1e16", "0.5"]))
    expect(aggregated("sum(v::float8), avg(v::float8)", order).rows).toEqual(['{"sum":1.5,"avg":0.375}']);
});

test.each([
  [`'"b"'::jsonb || '"a"'::jsonb`, '["b","a"]'],
  [`'1'::jsonb || '2'`, "[1,2]"],
  ["to_jsonb(b) || to_jsonb(a)", '["b","a"]'],
  [`'{"k":1}'::jsonb || to_jsonb(a)`, '[{"k":1},"a"]'],
  ["b || a", '"ba"'],
])("%s is %s", (sql, result) => expect(answer(sql, { a: "a", b: "b" })).toBe(result));

describe("a constant that fails", () => {
  test.each([
    "CASE WHEN n > 0 THEN n ELSE 1/0 END",
    "CASE WHEN n <= 0 THEN 1/0 ELSE n END",
    "CASE n WHEN 1 THEN n ELSE CASE WHEN n > 5 THEN 1/0 ELSE 2/0 END END",
    "COALESCE(NULLIF(n, 0), 1/0)",
  ])("in %s fails only the records that reach it", (sql) => {
    expect(answer(sql, { n: 1 })).toBe("1");
    expect(answer(sql, { n: 0 })).toContain("division by zero");
  });

  test.each([
    "CASE WHEN n > 0 THEN 1/0 ELSE 2/0 END",
    "CASE WHEN true THEN 1/0 ELSE n END",
    "CASE WHEN 1/0 > n THEN 1 END",
    "COALESCE(NULL, 1/0, n)",
  ])("in %s, which no record could pass, refuses the query", (sql) => {
    expect(declare({ select: `${sql} AS r` }).message).toContain("division by zero");
  });
});

test.each([
  "2026-03-15T10:00:00Z",
  "2026-03-15 10:00:00 UTC",
  "2026-03-15 11:00:00 Europe/Berlin",
  "Sun, 15 Mar 2026 10:00:00 +0000",
  "Sun Mar 15 10:00:00 UTC 2026",
  "March 15, 2026 5:00 AM EST",
  "20260315T100000Z",
])("%s is one instant, wherever a time is read", (at) => {
  expect(parseTime(at, "timestamptz").ms).toBe(Date.UTC(2026, 2, 15, 10));
  for (const sql of ["at::timestamptz", `timestamptz '${at}'`, "date_trunc('hour', at)", "at + interval '0'"])
    expect(answer(sql, { at }), sql).toBe('"2026-03-15T10:00:00.000Z"');
  expect(answer("at > _time", { at })).toBe("true");
});

test.each([
  [
    "SELECT id, e.key, e.value FROM t, jsonb_each(o) e",
    ['{"id":1,"key":"b","value":[1]}', '{"id":1,"key":"aa","value":1.0}'],
  ],
  [
    "SELECT key, value FROM t, jsonb_each_text(o)",
    ['{"key":"b","value":"[1]"}', '{"key":"aa","value":"1.0"}'],
  ],
  ["SELECT k, n FROM t, jsonb_each(o) WITH ORDINALITY e(k, v, n) WHERE k > 'aa'", ['{"k":"b","n":1}']],
  ["SELECT id, e.key FROM t LEFT JOIN jsonb_each(missing) e ON true", ['{"id":1,"key":null}']],
  ["SELECT jsonb_object_keys(o) AS k FROM t", ['{"k":"b"}', '{"k":"aa"}']],
  [
    "SELECT m[1] AS k, m[2]::int AS v FROM t, regexp_matches(s, '(\\w)=(\\d)', 'g') m",
    ['{"k":"x","v":1}', '{"k":"y","v":2}'],
  ],
  ["SELECT part FROM t, unnest(string_to_array(s, ';')) part", ['{"part":"x=1"}', '{"part":"y=2"}']],
])("%s gives its rows", (query, values) => {
  const record = '{"id":1,"o":{"aa":1.0,"b":[1]},"s":"x=1;y=2"}';
  expect(runOffline({ query }, [record])).toMatchObject({ values, rejected: [] });
});

test.each([
  ["to_char(1.4, 'FM9.9,9S')", '"1.4,+"'],
  ["to_number('$1,234.50', 'FML9G999G990')", "12345"],
  ["make_timestamp(0, 12, 31, 24, 0, n)", expect.stringContaining("outside the years 1 to 9999")],
])("%s, which few random expressions reach, is %s", (sql, result) =>
  expect(answer(sql, { n: 0 })).toEqual(result),
);

test("the syntax of other dialects is still free for names", () => {
  const query = "SELECT emit changes, qualify, asof.within FROM t asof";
  expect(runOffline({ query }, ['{"emit":1,"qualify":2,"within":3}']).values).toEqual([
    '{"changes":1,"qualify":2,"within":3}',
  ]);
});
