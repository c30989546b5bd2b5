/** What PostgreSQL cannot judge: fields without a schema, refusals and limits. */
import { hash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { Decimal } from "../../operator/runtime/decimal.ts";
import { decodeValue } from "../../operator/sql/json/decode.ts";
import { fromStored, toStored } from "../../operator/sql/json/stored.ts";
import { Interval } from "../../operator/sql/time/interval.ts";
import { Bytes, Composite, Instant } from "../../operator/sql/value.ts";
import { declare, runOffline } from "../support/offline.ts";

const DIGEST = `"${hash("sha256", "é@example.com")}"`;
const EMAIL = '{"email":"é@example.com"}';
const TIMES = '{"at":"2025-12-31T23:30:00+01:00","paid":"2026-01-01T00:00:00Z"}';
const deep = (levels) => `{"a":${"[".repeat(levels)}${"]".repeat(levels)}}`;

test.each([
  [
    "after - 'email' - 'phone'",
    '{"after":{"z":1e2,"email":"a","id":10.0,"phone":1,"big":1e99999}}',
    '{"z":1e2,"id":10.0,"big":1e99999}',
  ],
  ["_value - 'email'", '{ "b" : [ 1.50 ], "\\u0065mail": 1, "a": -0 }', '{"b":[1.50],"a":-0}'],
  ["_value - hidden", '{"hidden":["a","hidden"],"a":1,"b":2}', '{"b":2}'],
  ["a - b", '{"a":[1,2],"b":0}', "[2]"],
  ["a - b", '{"a":3,"b":0.5}', "2.5"],
  ["a || b", '{"a":{"z":1e2,"y":1},"b":{"x":1.0,"y":2}}', '{"z":1e2,"y":2,"x":1.0}'],
  ["a || '[1]'", '{"a":"x"}', '"x[1]"'],
  ["a || '[1]'", '{"a":[0]}', "[0,1]"],
  [
    "jsonb_build_object('n', n, 'z', z, 'q\"', s)",
    '{"n":1E2,"z":-0.0,"s":"\\n"}',
    '{"n":1E2,"z":-0.0,"q\\"":"\\n"}',
  ],
  ["jsonb_build_array(a) IS NULL", deep(255), "false"],
  ["a #> '{b,c}'", '{"a":{"b":{"c":1e2}}}', "1e2"],
  ["_value #>> '{}'", '"a"', '"a"'],
  ["concat(jsonb_typeof(a), '/', jsonb_typeof(b))", '{"a":null}', '"null/"'],
  ["_key ? 'id'", { key: '{"id":1}', value: "{}" }, "true"],
  ["sha256(email)", EMAIL, DIGEST],
  ["encode(sha256(email), 'hex')", EMAIL, DIGEST],
  ["encode(sha256('é@example.com'), 'hex')", EMAIL, DIGEST],
  ["encode(sha256(email::bytea), 'hex')", EMAIL, DIGEST],
  ["encode(sha256(convert_to(email, 'UTF8')), 'hex')", EMAIL, DIGEST],
  ["sha256(missing)", EMAIL, "null"],
  ["date_trunc('hour', at)", TIMES, '"2025-12-31T22:00:00.000Z"'],
  ["paid - at", TIMES, '"01:30:00"'],
  ["paid - at > interval '1 hour'", TIMES, "true"],
  ["at + '1 day'", TIMES, '"2026-01-01T22:30:00.000Z"'],
  ["at < _time AND at > _time - '2 hours'", TIMES, "true"],
  ["at > date '2025-12-31'", TIMES, "true"],
  ["COALESCE(missing, at, _time)", TIMES, '"2025-12-31T22:30:00.000Z"'],
  ["to_timestamp(ms / 1000)", '{"ms":1767225600123}', '"2026-01-01T00:00:00.123Z"'],
  ["date_trunc(unit, _time, zone)", '{"unit":"DAY","zone":"asia/tokyo"}', '"2025-12-31T15:00:00.000Z"'],
  ["substring(s FROM n)", '{"s":"abc","n":2.0}', '"bc"'],
  ["substring(s FROM n)", '{"s":"abc","n":"b"}', '"b"'],
  ["initcap(s)", '{"s":"İZMIR ΟΔΟΣ"}', '"İzmir Οδοσ"'],
  ["2 ^ 10 + sqrt(4)", "{}", "1026"],
  ["power(n, 1e900) = 0", '{"n":0.5}', "true"],
  ["round(n, -2000000000)", '{"n":5}', "0"],
  ["regexp_replace(s, '<.*?>', '', 'g')", '{"s":"<b>a</b>"}', '"a"'],
  ["s ~ '^(a+)+$'", JSON.stringify({ s: `${"a".repeat(50_000)}b` }), "false"],
  ["regexp_count(s, '\\s+')", JSON.stringify({ s: "a ".repeat(20_000) }), "20000"],
])("%s, case %#", (sql, record, result) => {
  const { values, rejected } = runOffline({ select: `${sql} AS r` }, [record]);
  expect({ values, rejected }).toEqual({ values: [`{"r":${result}}`], rejected: [] });
});

describe("a dead letter names the field and does not quote it", () => {
  const record = JSON.stringify({
    s: "secret",
    bad: "secret(",
    slash: "secret\\z",
    n: 7,
    big: 2e9,
    o: { secret: 1 },
    long: "a".repeat(100_000),
    many: Array.from({ length: 3000 }, (_, at) => [at]),
    deep: JSON.parse(deep(255)).a,
  });
  test.each([
    ["lower(n)", "lower(n): a number is not text; cast it with ::text"],
    ["abs(s)", "abs(s): text is not a number; cast it with ::numeric"],
    ["left(s, n / 2)", "left(s, n / 2): the number is not whole"],
    ["s - 'x'", "s - 'x': text is not an object or array"],
    ["s - '1 day'", "from a time subtract interval"],
    ["long::text[]", "limit of 65536 characters"],
    ["s - s", "s - s: cannot calculate with text and text"],
    ["o || s", "o || s: cannot join an object and text"],
    ["GREATEST(s, n)", "greatest(s, n): cannot compare"],
    ["jsonb_array_length(o)", "jsonb_array_length(o): an object is not an array"],
    ["jsonb_build_object(missing, 1)", "a key cannot be null"],
    ["date_trunc('day', s)", "date_trunc('day', s): the text is not a valid timestamptz"],
    ["date_trunc('day', n)", "read seconds since 1970 with to_timestamp()"],
    ["date_trunc(s, _time)", "the unit is unknown"],
    ["_time AT TIME ZONE s", "the time zone is unknown"],
    ["s::interval", "s::interval: the text is not a valid interval"],
    ["to_timestamp(s, 'YYYY')", "does not fit the template"],
    ["to_date('2026-02-3' || n, 'YYYY-MM-DD')", "out of range"],
    ["to_timestamp(big * 1000)", "outside the years 1 to 9999"],
    ["_time + big * interval '1 month'", "outside the years 1 to 9999"],
    ["big * interval '1 year'", "the interval is out of range"],
    ["s ~ bad", "s ~ bad: the regular expression is not valid"],
    ["s ~ long", "limit of 1000 characters"],
    ["slash::bytea", "use convert_to"],
    ["decode(s, 'hex')", "not valid hex"],
    ["sqrt(-n)", "no square root"],
    ["n ^ big", "limit of 1000 digits"],
    ["n ^ (big + 0.5)", "limit of 1000 digits"],
    ["round(n, big)", "limit of 1000 digits"],
    ["repeat(s, big)", "repeat(s, big): the result is longer than the limit"],
    ["lpad(s, big)", "longer than the limit"],
    ["replace(long, 'a', long)", "longer than the limit"],
    ["regexp_replace(long, '', long, 'g')", "longer than the limit"],
    ["concat(repeat(long, 40), repeat(long, 40))", "longer than the limit"],
    ["repeat(long, 40) || repeat(long, 40)", "longer than the limit"],
    ["jsonb_build_array(repeat(long, 40), repeat(long, 40))", "longer than the limit"],
    ["jsonb_build_array(jsonb_build_object('a', deep))", "limit of 256 levels"],
    ["regexp_count(long, 'a.*b|a')", "too long for this many matches"],
    ["many @> many", "too large to search"],
  ])("%s", (sql, message) => {
    const { rejected } = runOffline({ select: `${sql} AS r` }, [record]);
    expect(rejected).toMatchObject([
      { reason: "EvaluationFailed", message: expect.stringContaining(message) },
    ]);
    expect(rejected[0].message).not.toContain("secret");
  });
});

test.each([
  ...[
    "now()",
    "random()",
    "clock_timestamp()",
    "gen_random_uuid()",
    "age(t)",
    "current_date",
    "'now'::timestamptz",
    "date 'today'",
    "_time > 'yesterday'",
    "_time - 'now'",
  ].map((sql) => [sql, "another result when a record is replayed"]),
  ["lenght(s)", "the nearest is length()"],
  ["ifnull(a, b)", "use COALESCE"],
  ["constructor(a)", "docs/functions.md lists"],
  ["left(s)", "left does not take 1 argument; write left(text, count)"],
  ["lower(_offset)", "_offset is integer, where text is needed"],
  ["lower(DISTINCT s)", "lower() is not an aggregate"],
  ["lower(s => s)", "without names"],
  ["make_interval(day => 1)", "takes each of years"],
  ["jsonb_build_object('a')", "a key has no value"],
  [`concat(${"a, ".repeat(100)}a)`, "at most 100 arguments"],
  ["encode(s, 'hex')", "where bytea is needed"],
  ["_time + 1", "where an interval is needed"],
  ["sum(n)", "stands only in the select list or HAVING, and not inside another"],
  ["sum(n) OVER ()", "OVER stands only in the select list"],
  ["string_agg(s, ',' ORDER BY s)", "string_agg() stands only in the select list or HAVING"],
  ["corr(n, n)", "corr() is not supported; docs/sql.md lists the aggregates that are"],
  ["jsonb_array_elements(a)", "stands only in FROM or in the select list of a query without GROUP BY"],
  ["s ~ '(a)\\1'", "back-reference cannot run in linear time"],
  ["s ~ 'a(?=b)'", "look-ahead and look-behind"],
  ["regexp_replace(s, '(?<!a)b', '', 'g')", "look-ahead and look-behind"],
  ["substring(s FROM '(')", "not valid"],
  ["s ~ '[a'", "not valid"],
  ["s ~ 'a{900}b{900}c{900}'", "limit of 2000 steps"],
  ["regexp_like(s, 'a', 'g')", "a flag is unknown"],
  ["date_trunc('fortnight', t)", "the unit is unknown; write one of"],
  ["t AT TIME ZONE 'CET'", "such as Europe/Berlin"],
  ["date_bin('1 month', t, '2026-01-01')", "use date_trunc"],
  ["to_timestamp(s, 'IYYY IW')", "can be read"],
  ["to_char(t, 'RM')", "a template cannot have"],
  ["interval '1 day 1 day'", "not a valid interval"],
  ["a @> '{'", "not JSON"],
  ["a #> 'b'", "write '{a,b}'"],
  ["repeat('a', 2000000000)", "longer than the limit"],
])("%s is refused with the query", (sql, message) => {
  expect(declare({ filter: `(${sql}) IS NULL` })).toMatchObject({
    reason: "InvalidQuery",
    message: expect.stringContaining(message),
  });
});

test.each([
  [null, null],
  [true, true],
  [-7, -7],
  ["", "s"],
  ["d1\uD800", "sd1\uD800"],
  [new Decimal(-50n, 3), "d-0.050"],
  [new Decimal(10n ** 20n), "d100000000000000000000"],
  [new Instant(-1), "t-1"],
  [new Instant(1500, "timestamp"), "l1500"],
  [new Instant(0, "date"), "c0"],
  [new Interval(1, -2, 3), "i1,-2,3"],
  [new Bytes(Buffer.from([0, 255])), "bAP8="],
  [new Composite(Buffer.from('{"é": 1e2}')), 'j{"é": 1e2}'],
])("a value is stored in a fixed format, case %#", (value, stored) => {
  expect(toStored(value)).toBe(stored);
  expect(fromStored(JSON.parse(JSON.stringify(stored)))).toStrictEqual(value);
});

test.each([
  "0",
  "-12",
  "123.45",
  "-0.050",
  "999999999999999",
  "9999999999999999",
  "0.0000000000001",
  "-99999999999999.99",
])("the number %s is decoded exactly", (text) => {
  expect(String(decodeValue(Buffer.from(`[${text}]`), 1, text.length + 1))).toBe(text);
});
