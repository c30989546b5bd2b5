import { describe, expect, test } from "vitest";
import { faultOf, jsonSchema, misfitOf, namesAt, read, write } from "./codecs/codec.ts";

describe("writing", () => {
  test.each<[unknown, string[], string[]]>([
    [true, ["1"], []],
    [false, [], ["1"]],
    [{ type: "integer" }, ["1", "1.0", "1e2", "9007199254740993"], ["1.5", '"1"', "null"]],
    [{ type: ["string", "null"] }, ['""', "null"], ["0", "[]", "{}", "false"]],
    [{ enum: [1, "a", { b: [2] }] }, ["1.0", '"\\u0061"', '{"b":[2.0]}'], ["2", '"1"', '{"b":[]}']],
    [{ const: null }, ["null"], ["0"]],
    ['{"const":9007199254740993}', ["9007199254740993"], ["9007199254740992"]],
    ['{"maximum":9223372036854775807}', ["9223372036854775807"], ["9223372036854775808"]],
    [{ minimum: 0.1 }, ["0.1", '"a"'], ["0.09999999999999999999"]],
    [{ exclusiveMinimum: 0, exclusiveMaximum: 1 }, ["0.5"], ["0", "1.0"]],
    [{ minimum: 0, exclusiveMinimum: true, maximum: 1, exclusiveMaximum: false }, ["1"], ["0"]],
    [{ multipleOf: 0.01 }, ["19.99", "0", "-3"], ["0.001"]],
    [{ minLength: 2, maxLength: 2 }, ['"😀é"', '"\\n\\n"', "1"], ['"😀"', '"abc"']],
    [{ minItems: 1, maxItems: 2 }, ["[1]", "[1,[2,3]]", "{}"], ["[]", "[1,2,3]"]],
    [{ minProperties: 1, maxProperties: 1 }, ['{"a":1}', "[]"], ["{}", '{"a":1,"b":2}']],
    [{ uniqueItems: true }, ['[1,"1"]'], ["[1,1.0]", '[{"a":1,"b":2},{"b":2,"a":1}]']],
    [{ uniqueItems: false }, ["[1,1]"], []],
    [{ pattern: "^\\d+\\b" }, ['"12 a"', "1"], ['"12a"', '"a1"']],
    [{ pattern: "^a.\\B[.]?" }, ['"abc"'], ['"a\\n "', '"ab "']],
    [{ pattern: "^(a+)+$" }, ['"aa"'], [`"${"a".repeat(100)}!"`]],
    [{ items: { type: "number" } }, ["[]", "[1]", '"a"'], ['[1,"a"]']],
    [{ properties: { a: { type: "number" } } }, ["{}", '{"a":1,"b":""}', "1"], ['{"a":""}']],
    [
      { properties: { a: true }, additionalProperties: false },
      ['{"a":1}'],
      ['{"constructor":1}', '{"__proto__":1}'],
    ],
    [{ additionalProperties: { type: "number" } }, ['{"a":1}'], ['{"a":""}']],
    [{ required: ["a", "toString"] }, ['{"a":null,"toString":1}', "[]"], ['{"a":1}']],
    [{ allOf: [{ minimum: 1 }, { maximum: 2 }] }, ["1"], ["0", "3"]],
    [{ anyOf: [{ minimum: 2 }, { multipleOf: 2 }] }, ["0", "3", "4"], ["1"]],
    [{ oneOf: [{ minimum: 2 }, { multipleOf: 2 }] }, ["0", "3"], ["1", "4"]],
    [{ not: { type: "null" } }, ["0"], ["null"]],
    [{ type: "array", items: { $ref: "#" } }, ["[[],[[]]]"], ["[[1]]"]],
    [{ $ref: "#/$defs/a~1b%20c", $defs: { "a/b c": { type: "null" } } }, ["null"], ["1"]],
    [{ format: "email", title: "date", MINIMUM: 5, minitems: 5 }, ['"a"', "1"], []],
  ])("%j takes %j and not %j", (given, good, bad) => {
    const schema = jsonSchema(given);
    expect([...good, ...bad].filter((json) => misfitOf(schema, json) === undefined)).toEqual(good);
    expect(good.map((json) => String(write(schema, json)))).toEqual(good);
  });

  test("a misfit names the field, and quotes no value", () => {
    const schema = jsonSchema({
      properties: { a: { items: { required: ["b"], properties: { b: { enum: [1] } } } } },
    });
    expect(misfitOf(schema, '{"a":[{"b":1},{"b":"secret"}]}')).toBe("a.1.b: it breaks enum");
    expect(misfitOf(schema, '{"a":[{}]}')).toBe("a.0.b: it is required, and absent");
  });

  test("a schema that is only itself is too costly, and spoils no later row", () => {
    const schema = jsonSchema({ properties: { a: { $ref: "#/properties/a" } } });
    expect(faultOf(() => write(schema, '{"a":1}'))).toBe("TooCostly: its schema nests too deep");
    expect(String(write(schema, "{}"))).toBe("{}");
  });

  const UNCHECKED =
    "if contains prefixItems propertyNames patternProperties dependencies dependentRequired unevaluatedItems $dynamicRef";

  test.each<[unknown, string]>([
    ...UNCHECKED.split(" ").map((it): [unknown, string] => [
      { not: { [it]: {} } },
      `Millrace does not check the keyword ${it}; remove it`,
    ]),
    [
      { $ref: "other.json" },
      "a $ref leads out of the schema, and none is fetched; put its target under $defs",
    ],
    [{ $ref: "#/__proto__" }, "a part of it is no schema"],
    [{ $ref: "#/%" }, "a $ref has a % that is no escape"],
    [{ type: "text" }, "there is no type text"],
    [{ required: [{ toString: 1 }] }, "required has something other than names"],
    [{ minimum: "1" }, "minimum is no number of up to 1000 digits"],
    [{ pattern: {} }, "a pattern is not text"],
  ])("%j can be read by, and not written by", (given, fact) => {
    expect(read(jsonSchema(given), Buffer.from("1"))).toBe("1");
    expect(faultOf(() => jsonSchema(given).encoder())).toBe(`SchemaError: ${fact}`);
  });
});

describe("reading", () => {
  test("Kafka Connect's logical types count", () => {
    const money = {
      type: "number",
      title: "org.apache.kafka.connect.data.Decimal",
      "connect.parameters": { scale: "2" },
    };
    const day = { oneOf: [{ type: "null" }, { type: "integer", title: "io.debezium.time.Date" }] };
    const schema = jsonSchema({ properties: { money, days: { items: day } } });
    const bytes = Buffer.from('{"money":"AeI6","days":[20527,null],"n":9007199254740993}');
    expect(read(schema, bytes)).toBe('{"money":1234.50,"days":["2026-03-15",null],"n":9007199254740993}');
    expect(read(schema, bytes, "n")).toBe('{"n":9007199254740993}');
  });

  test("a record must be JSON", () => {
    expect(faultOf(() => read(jsonSchema({}), Buffer.from("{")))).toBe("InvalidJson: it ends too early");
  });

  test("the shape has the listed properties, unless the schema provides for more", () => {
    const schema = jsonSchema({
      properties: { a: { properties: { b: {} } }, open: { properties: {}, additionalProperties: true } },
    });
    expect([namesAt(schema), namesAt(schema, "a"), namesAt(schema, "open")]).toEqual([
      ["a", "open"],
      ["b"],
      undefined,
    ]);
  });
});
