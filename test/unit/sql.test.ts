import { describe, expect, test } from "vitest";
import { declare, runOffline } from "../support/offline.ts";

const LONG = "f".repeat(70);

describe("a projection writes", () => {
  test.each([
    [
      "copied numbers in their exact text",
      "id, p",
      '{"id":228930314431312345,"p":10.0}',
      '{"id":228930314431312345,"p":10.0}',
    ],
    ["names in the case typed", "userId", '{"userId":1,"userid":2}', '{"userId":1}'],
    [
      "names that are keywords, in the case typed",
      "Name, Value AS Type, a.End, x Data",
      '{"Name":1,"Value":2,"a":{"End":3},"x":4}',
      '{"Name":1,"Type":2,"End":3,"Data":4}',
    ],
    [
      "names longer than 63 bytes",
      `${LONG}a, x AS ${LONG}b`,
      `{"${LONG}a":1,"${LONG}b":2,"x":3}`,
      `{"${LONG}a":1,"${LONG}b":3}`,
    ],
    [
      "quoted names",
      '"user", "order", "a b", "q""x", é',
      '{"user":1,"order":2,"a b":3,"q\\"x":4,"é":5}',
      '{"user":1,"order":2,"a b":3,"q\\"x":4,"é":5}',
    ],
    ["null for a missing field", "a, b.c, d[3]", '{"b":7,"d":[]}', '{"a":null,"c":null,"d":null}'],
    [
      "nested fields",
      "a.b.c, a->'b'->>'c' AS t, items[0], items[1].Sku",
      '{"a":{"b":{"c":5}},"items":[1,{"Sku":"x"}]}',
      '{"c":5,"t":"5","items":1,"Sku":"x"}',
    ],
    [
      "members after an inner member",
      "(a).B[(i).N].C AS x",
      '{"a":{"B":[0,{"C":9}]},"i":{"N":1}}',
      '{"x":9}',
    ],
    ["an item from the end", "items -> -1 AS last", '{"items":[1,2,3]}', '{"last":3}'],
    [
      "objects without their white space",
      "a",
      '{\n "a" : { "b" : [ 1.50 , "x y" ] }\n}',
      '{"a":{"b":[1.50,"x y"]}}',
    ],
    [
      "the last of a repeated key, and nothing of the first",
      "a.b, a.c",
      '{"a":{"b":1},"a":{"c":2}}',
      '{"b":null,"c":2}',
    ],
    ["fields whose names are escaped", "é", '{"\\u00e9":1}', '{"é":1}'],
    [
      "* beside other columns, which replace its members",
      "*, a + 1 AS a, 2 AS z",
      '{"a":1,"b":1.0,"b":2.0}',
      '{"a":2,"b":2.0,"z":2}',
    ],
    ["the members of a nested object", "id, c.*", '{"id":1,"c":{"x":1e2}}', '{"id":1,"x":1e2}'],
    ["a lone * unread", "*", "not json", "not json"],
    [
      "exact sums",
      "a + b AS s, big + 1 AS n",
      '{"a":0.1,"b":0.2,"big":9007199254740992}',
      '{"s":0.3,"n":9007199254740993}',
    ],
    [
      "a field's quotient as a decimal, and an integer's whole",
      "a / 2 AS d, a::int / 2 AS i",
      '{"a":7}',
      '{"d":3.5000000000000000,"i":3}',
    ],
    [
      "casts under the field's name",
      "a::numeric, b::text, t::timestamptz",
      '{"a":" 1.50","b":true,"t":"2026-01-01T01:00:00+01:00"}',
      '{"a":1.50,"b":"true","t":"2026-01-01T00:00:00.000Z"}',
    ],
    ["JSON that was held as text", "p::jsonb->'a' AS a", '{"p":"{\\"a\\": [1]}"}', '{"a":[1]}'],
    ["a value that is not JSON, as text", "_value::text AS line", 'say "hi"', '{"line":"say \\"hi\\""}'],
    ["a field that shares a record column's name", "_value._key AS k", '{"_key":5}', '{"k":5}'],
    ["a query with comments and a semicolon", "a /* first */ AS Bee -- second\n;", '{"a":1}', '{"Bee":1}'],
  ])("%s", (_, select, input, output) => {
    expect(runOffline({ select }, [input]).values).toEqual([output]);
  });

  test("the record's own columns", () => {
    const select =
      "_key, _key.id, _time, _partition, _offset, header('h') AS h, header('none') AS none, _value";
    const record = {
      key: '{"id":7}',
      value: "[1]",
      time: 1500,
      headers: [
        ["h", "1"],
        ["h", "2"],
      ],
    };
    expect(JSON.parse(runOffline({ select }, [record], { partition: 3 }).values[0])).toEqual({
      ...{ _key: '{"id":7}', id: 7, _time: "1970-01-01T00:00:01.500Z", _partition: 3, _offset: 0 },
      ...{ h: "2", none: null, _value: [1] },
    });
  });
});

test.each([
  ["SELECT o.id FROM orders o", '{"id":1}'],
  ["select O.id as Id from orders as o;", '{"Id":1}'],
  ["SELECT orders.id, shop.orders.o.id AS inner FROM shop.orders", '{"id":1,"inner":2}'],
  ["SELECT o.id FROM orders", '{"id":2}'],
  ["SELECT o.* FROM orders o", '{"id":1,"o":{"id":2}}'],
])("%s resolves its names", (query, output) => {
  expect(runOffline({ query }, ['{"id":1,"o":{"id":2}}']).values).toEqual([output]);
});

test.each([
  ["SELECT * FROM Orders", { namespace: "shop", name: "Orders" }],
  ['SELECT * FROM "globex-eu".events', { namespace: "globex-eu", name: "events" }],
  ['SELECT * FROM "default"."a.b"', { namespace: "default", name: "a.b" }],
])("%s names its source", (query, source) => {
  expect(declare({ query }).sources[0]).toEqual(source);
});

describe("a condition", () => {
  test.each([
    ["n = 100", '{"n":1e2}', true],
    ["n = 100", '\uFEFF{"n":100.00}', true],
    ["s = 'é'", '{"s":"\\u00e9"}', true],
    ["n = 9007199254740992", '{"n":9007199254740993}', false],
    ["n > 0.1", '{"n":0.10000000000000000001}', true],
    ["100 < n", '{"n":100.5}', true],
    ["s > '\uFFFD'", '{"s":"😀"}', true],
    ["n <> 1", "{}", false],
    ["NOT (n = 1)", '{"n":null}', false],
    ["n NOT IN (1, NULL)", '{"n":2}', false],
    ["n IN (1, 2, 3, 4, 5.0)", '{"n":5}', true],
    ["s IN ('a', 'b', 'c', 'd', 'e')", '{"s":"f"}', false],
    ["a = b", '{"a":{"x":1.0,"y":[2]},"b":{"y":[2],"x":1}}', true],
    ["s > 1 OR n = 1", '{"s":"x","n":1}', true],
    ["s > 1 AND n = 2", '{"s":"x","n":1}', false],
    ["_time >= '2026-01-01'", "{}", true],
    ["_offset = 0 OR n = 1", "not json", true],
    ["s LIKE '%a%a%a%a%a%a%a%a%a%a%a%a%b'", JSON.stringify({ s: "a".repeat(20_000) }), false],
  ])("%s, case %#", (filter, input, passes) => {
    const { written, rejected } = runOffline({ filter }, [input]);
    expect({ passes: written.length === 1, rejected }).toEqual({ passes, rejected: [] });
  });

  test.each([
    [
      "total > 100",
      '{"total":"150"}',
      "total > 100: cannot compare text and a number; cast the text with ::numeric",
    ],
    [
      "total + 1 > 0",
      '{"total":"150"}',
      "total + 1: cannot calculate with text and a number; cast the text with ::numeric",
    ],
    ["n IN (1, 2, 3, 4, 5)", '{"n":"1"}', "::numeric"],
    ["s > 1 AND n = 1", '{"s":"x","n":1}', "s > 1: cannot compare"],
    ["1 / n > 0", '{"n":0}', "1 / n: division by zero"],
    ["n > 0", '{"n":1e999999999}', "n: a number has more than the limit of 1000 digits"],
    ["n", '{"n":1}', "n: a number is not a condition"],
    ["n::int > 0", '{"n":3000000000}', "n::int4: the number does not fit integer"],
    ["t::timestamptz > _time", '{"t":"2026-02-30T00:00:00Z"}', "not a valid timestamptz"],
    ["n > 0", '{"n":3,}', "the value is not JSON: it goes wrong at byte 8"],
    ["n > 0", "", "the value is not JSON: it is empty"],
    ["n > 0", "[".repeat(100_000), "deeper than the limit of 256"],
  ])("%s rejects a record, naming the cause, case %#", (filter, input, message) => {
    expect(runOffline({ filter }, [input]).rejected).toMatchObject([
      { message: expect.stringContaining(message) },
    ]);
  });
});

describe("a query is refused with its place and a remedy", () => {
  test.each([
    [
      { query: "SELECT é,\n  user FROM t" },
      'spec.query, line 2, column 3: user is a reserved word; to read a field of that name, write "user".',
    ],
    [{ query: "SELECT é, order FROM t" }, 'order is a reserved word, so as a name it is quoted: "order"'],
    [
      { filter: "é = 1 AND end > 1" },
      'spec.filter, line 1, column 11: syntax error at or near "end"; end is a reserved word',
    ],
    [{ select: "id, from" }, 'quoted: "from"'],
    [{ query: "SELECT * FROM globex-eu.events" }, 'a name with a hyphen is quoted: "globex-eu"'],
    [{ query: "SELECT * FROM default.events" }, 'quoted: "default"'],
    [{ query: "SELECT * FROM user" }, "in double quotes"],
    [{ query: "SELECT a FROM t ORDER BY a" }, "column 17: a topic has no end to sort at"],
    [{ query: "SELECT a FROM t EXCEPT SELECT a FROM u" }, "column 17: EXCEPT is not supported"],
    [{ query: "SELECT a FROM t; SELECT 1" }, "one statement only"],
    [{ query: "DELETE FROM t" }, "write a SELECT"],
    [{ query: "-- nothing" }, "write a SELECT"],
    [{ select: "now() AS t" }, "another result when a record is replayed"],
    [{ select: "a + 1" }, "give a + 1 a name with AS"],
    [{ select: "a.id, b.id" }, "column 7: two columns are called id"],
    [{ select: "a::real AS f" }, "the only float is float8"],
    [{ filter: "a == 1" }, "column 3: the operator == is not supported; write ="],
    [{ filter: "a + 1" }, "where boolean is needed"],
    [{ filter: "_key > 5" }, "::numeric"],
    [{ filter: "_time > 'soon'" }, "not a valid timestamptz"],
    [{ filter: "a > 1 / 0" }, "division by zero"],
    [{ filter: "a IN (SELECT 1)" }, "column 3: a subquery stands only in spec.query"],
    [{ filter: "true FROM secrets" }, "write one condition here"],
    [{ filter: "true UNION SELECT true" }, "write one condition here"],
    [{ select: "* FROM other.secrets" }, "write only the list of fields here"],
    [{ key: "a, b" }, "spec.key, line 1, column 4: write one expression here"],
    [{ filter: "a = 1\0 OR true" }, "zero byte"],
    [{ filter: "country = ‘DE’" }, "column 11: this has a curly quote"],
    [{ filter: "country\u00a0= 'D’E'" }, "column 1: this has a curly quote or an invisible character"],
    [{ filter: `${"1 + ".repeat(300)}a > 0` }, "limit of 200"],
    [{ filter: `${"(".repeat(30_000)}a${")".repeat(30_000)}` }, "limit of 200"],
    [{ filter: `${"a+".repeat(30_000)}a > 0` }, "limit of 200"],
    [{ filter: `${"(".repeat(40)}a${" BETWEEN b AND c)".repeat(40)}` }, "limit of 100000 terms"],
    [{ filter: `a${".b".repeat(5000)} = 1` }, "limit of 200"],
  ])("%#", (spec, message) => {
    expect(declare(spec)).toMatchObject({ reason: "InvalidQuery" });
    expect(declare(spec).message).toMatch(message);
    expect(declare({ filter: "a = 1" }).sources[0]).toEqual({ namespace: "shop", name: "t" });
  });
});
