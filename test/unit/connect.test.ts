import { describe, expect, test } from "vitest";
import { connect, faultOf, misfitOf, readConnect, write } from "./codecs/codec.ts";

const DATA = "org.apache.kafka.connect.data.";
const struct = (fields: Record<string, object>, more = {}) => ({
  type: "struct",
  fields: Object.entries(fields).map(([field, it]) => ({ field, ...it })),
  ...more,
});
const debezium = (type: string, name: string) => ({ type, name: `io.debezium.${name}` });
const MONEY = {
  type: "bytes",
  name: `${DATA}Decimal`,
  parameters: { scale: "2", "connect.decimal.precision": "10" },
};
const VARIABLE = struct(
  { scale: { type: "int32" }, value: { type: "bytes" } },
  { name: "io.debezium.data.VariableScaleDecimal" },
);
const wrapped = (schema: unknown, payload: string) =>
  `{"schema":${JSON.stringify(schema)},"payload":${payload}}`;

test.each<[object, string, string]>([
  [{ type: "int64" }, "-9007199254740993", "-9007199254740993"],
  [{ type: "double" }, '"NaN"', '"NaN"'],
  [{ type: "bytes" }, '"AP8="', '"AP8="'],
  [MONEY, '"AeI6"', "1234.50"],
  [{ ...MONEY, optional: true }, "null", "null"],
  [VARIABLE, '{"scale":2,"value":"/w=="}', "-0.01"],
  [{ type: "int32", name: `${DATA}Date` }, "20527", '"2026-03-15"'],
  [{ type: "int32", name: `${DATA}Time` }, "36000001", '"10:00:00.001"'],
  [{ type: "int64", name: `${DATA}Timestamp` }, "1773568800001", '"2026-03-15T10:00:00.001Z"'],
  [debezium("int32", "time.Date"), "-719162", '"0001-01-01"'],
  [debezium("int32", "time.Time"), "0", '"00:00:00.000"'],
  [debezium("int64", "time.MicroTime"), "-3020399000000", '"-838:59:59.000000"'],
  [debezium("int64", "time.NanoTime"), "86399999999999", '"23:59:59.999999999"'],
  [debezium("int64", "time.Timestamp"), "-1", '"1969-12-31T23:59:59.999Z"'],
  [debezium("int64", "time.MicroTimestamp"), "1773568800000001", '"2026-03-15T10:00:00.000001Z"'],
  [debezium("int64", "time.MicroTimestamp"), "9223372036825200000", '"infinity"'],
  [debezium("int64", "time.MicroTimestamp"), "-9223372036832400000", '"-infinity"'],
  [debezium("int64", "time.NanoTimestamp"), "1773568800000000001", '"2026-03-15T10:00:00.000000001Z"'],
  [debezium("int64", "time.MicroDuration"), "1500000", '"PT1.500000S"'],
  [debezium("int64", "time.NanoDuration"), "1", '"PT0.000000001S"'],
  [debezium("string", "data.Json"), '"{\\"a\\":[1.0]}"', '{"a":[1.0]}'],
  [{ type: "array", items: MONEY }, '["AQ==","AA=="]', "[0.01,0.00]"],
  [{ type: "map", keys: { type: "string" }, values: MONEY }, '{"__proto__":"AQ=="}', '{"__proto__":0.01}'],
  [{ type: "map", keys: { type: "int32" }, values: { type: "string" } }, '[[1,"a"]]', '[[1,"a"]]'],
])("%j has %s for %s", (type, payload, json) => {
  const schema = struct({ f: type });
  expect(readConnect(wrapped(schema, `{"f":${payload}}`))).toBe(`{"f":${json}}`);
  expect(String(write(connect(schema), `{"f":${json}}`))).toBe(wrapped(schema, `{"f":${payload}}`));
});

describe("reading", () => {
  test.each([
    '{"a":"AeI6"}',
    "7",
    '{"schema":"public","payload":1}',
    '{"schema":{},"payload":1,"id":2}',
    '{"payload":{"a":1}}',
  ])("%s has no schema, and passes as it is", (json) => {
    expect(readConnect(json)).toBe(json);
  });

  test("a schema may be null, come last or have white space around it", () => {
    expect(readConnect('{"schema":null,"payload":{"a":1}}')).toBe('{"a":1}');
    expect(readConnect(` { "payload" : "AQ==" , "schema" : ${JSON.stringify(MONEY)} } `)).toBe("0.01");
  });

  test("a decimal may be a number already", () => {
    expect(readConnect(wrapped(MONEY, "1234.50"))).toBe("1234.50");
  });

  test("only the wanted fields are decoded", () => {
    const text = wrapped(
      struct({ bad: MONEY, in: struct({ a: MONEY, b: VARIABLE }) }),
      '{"bad":"!","in":{"a":"AQ==","b":{"scale":0,"value":"AQ=="}}}',
    );
    expect(readConnect(text, "in.b.x")).toBe('{"in":{"b":1}}');
    expect(faultOf(() => readConnect(text))).toBe(
      "InvalidFormat: the value is not Connect: a value is not of its logical type: it is not base64",
    );
  });

  test.each<[unknown, string, string]>([
    [{ type: "varchar" }, "1", 'its schema cannot be used: Kafka Connect has no type "varchar"'],
    [{ type: { toString: 1 } }, "1", 'its schema cannot be used: Kafka Connect has no type {"toString":1}'],
    [{ type: "struct", fields: [{ type: "int8" }] }, "1", "its schema cannot be used: a field has no name"],
    [VARIABLE, '{"scale":0.5,"value":"AQ=="}', "a decimal's scale is no whole number"],
    [VARIABLE, '{"scale":1}', "a decimal lacks its scale or its value"],
  ])("%j refuses %s", (schema, payload, fact) => {
    expect(faultOf(() => readConnect(wrapped(schema, payload)))).toBe(
      `InvalidFormat: the value is not Connect: ${fact}`,
    );
  });
});

describe("writing", () => {
  test("a column that is absent gets its default, or else null", () => {
    const schema = struct({ a: { ...MONEY, default: "AQ==" }, b: { type: "string", optional: true } });
    expect(readConnect(write(connect(schema), "{}"))).toBe('{"a":0.01,"b":null}');
  });

  test.each<[object, string, string]>([
    [{ type: "int8" }, "128", "f: it is out of the range of a signed 8-bit integer"],
    [{ type: "int16" }, "-32769", "f: it is out of the range of a signed 16-bit integer"],
    [{ type: "float" }, "1e39", "f: it is out of the range of a 32-bit float"],
    [{ type: "boolean" }, '"secret"', "f: it is text, where a boolean is needed"],
    [{ type: "string" }, "null", "f: it is null, where text is needed"],
    [MONEY, "100000000", "f: it has more than 10 digits"],
    [
      { type: "map", keys: { type: "string" }, values: MONEY },
      '{"secret":[]}',
      "f.*: it is an array, where a number is needed",
    ],
    [struct({}), '{"extra":"secret"}', "f.extra: it has no such field"],
  ])("%j has no room for %s", (type, json, misfit) => {
    expect(misfitOf(connect(struct({ f: type })), `{"f":${json}}`)).toBe(misfit);
  });
});
