import { describe, expect, test } from "vitest";
import { compileSchema } from "../../operator/formats/compile.ts";
import { avro, faultOf, hex, misfitOf, namesAt, read, record, write } from "./codecs/codec.ts";

const over = (type: string, logicalType: string, more = {}) => ({ type, logicalType, ...more });
const named = (type: string, name: string, more = {}) => ({ type, "connect.name": name, ...more });
const fixed = (size: number, more = {}) => ({ type: "fixed", name: "F", size, ...more });
const array = (items: unknown) => ({ type: "array", items });
const map = (values: unknown) => ({ type: "map", values });
const MONEY = over("bytes", "decimal", { precision: 6, scale: 2 });
const SUIT = { type: "enum", name: "Suit", symbols: ["CLUBS", "HEARTS"] };
const VARIABLE = record("io.debezium.data.VariableScaleDecimal", { scale: "int", value: "bytes" });

test("a record keeps every digit and sign, and its unions are unwrapped", () => {
  const schema = avro(
    record("Node", {
      id: "long",
      price: MONEY,
      at: over("long", "timestamp-micros"),
      note: ["null", "string"],
      tags: map("int"),
      next: ["null", "Node"],
    }),
  );
  const bytes = "8180808080808020 02ff 02 02 046869 02 0261 01 00 02" + "00 0200 01 00 00 00";
  const json =
    '{"id":-9007199254740993,"price":-0.01,"at":"1970-01-01T00:00:00.000001Z","note":"hi","tags":{"a":-1},"next":' +
    '{"id":0,"price":0.00,"at":"1969-12-31T23:59:59.999999Z","note":null,"tags":{},"next":null}}';
  expect(read(schema, bytes)).toBe(json);
  expect(write(schema, json)).toEqual(hex(bytes));
});

test.each<[unknown, string, string]>([
  ["null", "", "null"],
  ["boolean", "01", "true"],
  ["int", "ffffffff0f", "-2147483648"],
  ["long", "feffffffffffffffff01", "9223372036854775807"],
  ["long", "ffffffffffffffffff01", "-9223372036854775808"],
  ["long", "ffffffffffffff0f", "-4503599627370496"],
  ["float", "cdcccc3d", "0.1"],
  ["float", "0000c07f", '"NaN"'],
  ["double", "000000000000f0ff", '"-Infinity"'],
  ["double", "9a9999999999a93f", "0.05"],
  ["double", "343333333333d33f", "0.30000000000000004"],
  ["double", "0100000000000000", "5e-324"],
  ["bytes", "04 00ff", '"AP8="'],
  ["string", "0e 22 0a 00 f09f9880", '"\\"\\n\\u0000😀"'],
  [SUIT, "02", '"HEARTS"'],
  [fixed(2), "00ff", '"AP8="'],
  [over("int", "date"), "01", '"1969-12-31"'],
  [over("int", "date"), "feffffff0f", "2147483647"],
  [over("int", "time-millis"), "d20f", '"00:00:01.001"'],
  [over("long", "time-micros"), "02", '"00:00:00.000001"'],
  [over("long", "timestamp-millis"), "d20f", '"1970-01-01T00:00:01.001Z"'],
  [over("long", "timestamp-millis"), "feffffffffffffffff01", "9223372036854775807"],
  [over("long", "timestamp-nanos"), "feffffffffffffffff01", '"2262-04-11T23:47:16.854775807Z"'],
  [over("long", "local-timestamp-millis"), "01", '"1969-12-31T23:59:59.999"'],
  [over("long", "local-timestamp-micros"), "02", '"1970-01-01T00:00:00.000001"'],
  [over("long", "local-timestamp-nanos"), "02", '"1970-01-01T00:00:00.000000001"'],
  [over("long", "unheard-of"), "02", "1"],
  [MONEY, "06 01e23a", "1234.50"],
  [MONEY, "04 0080", "1.28"],
  [fixed(8, { logicalType: "decimal", precision: 18, scale: 3 }), "ffffffffffffff80", "-0.128"],
  [over("bytes", "big-decimal"), "06 02f1 02", "-1.5"],
  [
    fixed(16, { logicalType: "uuid" }),
    "00112233445566778899aabbccddeeff",
    '"00112233-4455-6677-8899-aabbccddeeff"',
  ],
  [fixed(12, { logicalType: "duration" }), "01000000 02000000 ac0d0000", '"P1M2DT3.5S"'],
  [named("long", "io.debezium.time.MicroDuration"), "01", '"PT-0.000001S"'],
  [named("string", "io.debezium.data.Json"), "06 5b315d", "[1]"],
  [
    named("bytes", "org.apache.kafka.connect.data.Decimal", { "connect.parameters": { scale: "1" } }),
    "02 0f",
    "1.5",
  ],
  [VARIABLE, "04 06 01e23a", "1234.50"],
  [["null", over("int", "date"), "long"], "04 0a", "5"],
  [["double", "long"], "02 0a", "5"],
  [["long", "double"], "02 000000000000f83f", "1.5"],
  [["double", VARIABLE], "02 02 020f", "1.5"],
  [["string", SUIT], "02 00", '"CLUBS"'],
  [[record("A", { a: "int" }), record("B", { b: "int" })], "02 02", '{"b":1}'],
  [record("R", { ["__proto__"]: "int", constructor: "int" }), "02 04", '{"__proto__":1,"constructor":2}'],
])("%j has %s for %s", (type, bytes, json) => {
  expect(read(avro(type), bytes)).toBe(json);
  expect(write(avro(type), json)).toEqual(hex(bytes));
});

describe("reading", () => {
  test("an array may come in blocks, with or without their sizes", () => {
    const schema = avro(record("R", { a: array("int"), b: "int" }));
    expect(read(schema, "03 04 02 04  02 06  00 08")).toBe('{"a":[1,2,3],"b":4}');
    expect(read(schema, "03 04 02 04  02 06  00 08", "b")).toBe('{"b":4}');
  });

  test("only the wanted fields are decoded", () => {
    const inner = record("In", { x: "int", y: "string" });
    const schema = avro(
      record("R", { bad: "string", in: ["null", inner], all: array("In"), m: map("double"), z: "float" }),
    );
    const bytes = "02ff  02 02 0261  02 04 0262 00  02 0261 0000000000000000 00  00000000";
    expect(read(schema, bytes, "in.y", "z", "absent")).toBe('{"in":{"y":"a"},"z":0}');
    expect(read(schema, bytes, "all.0.x")).toBe('{"all":[{"x":2,"y":"b"}]}');
    expect(faultOf(() => read(schema, bytes))).toBe("InvalidFormat: a string is not UTF-8");
  });

  test("a name is found in its namespace, or in a reference", () => {
    const schema = avro(
      { ...record("R", { a: "Suit", b: "other.Id" }), namespace: "shop" },
      { ...SUIT, namespace: "shop" },
      record("other.Id", { n: "int" }),
    );
    expect(read(schema, "00 02")).toBe('{"a":"CLUBS","b":{"n":1}}');
  });

  test("a JSON column that holds no JSON is text", () => {
    expect(read(avro(named("string", "io.debezium.data.Json")), "04 5f5f")).toBe('"__"');
  });

  test.each<[unknown, string, string]>([
    ["int", "", "it ends too early"],
    ["int", "00 00", "there are bytes after its end"],
    ["long", "ffffffffffffffffff02", "a number has more than 64 bits"],
    ["string", "01", "it ends too early"],
    [record("R", { a: "string", b: "int" }), "02 c3 a9 00", "a string is not UTF-8"],
    ["boolean", "02", "a boolean has none of its values"],
    [SUIT, "01", "an enum has none of its values"],
    [["null", "int"], "04", "a union has none of its values"],
    [VARIABLE, "feffffff0f 02 01", "a decimal has more than the limit of 1000 digits"],
    [
      record(VARIABLE.name, { scale: "float", value: "bytes" }),
      "0000003f 02 01",
      "a decimal's scale is no whole number",
    ],
    [record(VARIABLE.name, { scale: "int", value: "string" }), "00 02 21", "a decimal's value is not base64"],
  ])("%j refuses %s", (type, bytes, fact) => {
    expect(faultOf(() => read(avro(type), bytes))).toBe(`InvalidFormat: ${fact}`);
  });

  test("an array that claims 2^40 items of no bytes is refused, whether it is wanted or not", () => {
    const schema = avro(record("R", { a: array("null"), b: "int" }));
    for (const wanted of ["a", "b"])
      expect(faultOf(() => read(schema, "808080808040 00 00", wanted))).toBe(
        "TooCostly: it decodes to more than the limit of 4000000 values",
      );
  });

  test("a record may nest 200 levels and no more", () => {
    const schema = avro(record("R", { r: ["null", "R"] }));
    expect(read(schema, `${"02".repeat(199)}00`)).toBe(`${'{"r":'.repeat(200)}null${"}".repeat(200)}`);
    expect(faultOf(() => read(schema, `${"02".repeat(200)}00`))).toMatch(/^TooCostly: .* 200 levels/);
  });
});

describe("schemas", () => {
  test("one of 10,000 levels is refused", () => {
    const text = `${'{"type":"array","items":'.repeat(10_000)}"int"${"}".repeat(10_000)}`;
    expect(faultOf(() => compileSchema({ type: "AVRO", text }))).toBe(
      "SchemaError: it cannot be read as JSON: it nests deeper than the limit of 256 levels",
    );
  });

  test.each<[unknown, string]>([
    ["Nope", "there is no type Nope"],
    [{ type: "array" }, "a type is missing"],
    [[["int"]], "a union holds a union"],
    [{ type: "record", name: "R" }, "the record R has no list of fields"],
    [fixed(-1), "a fixed type has no size up to 16 MiB"],
    [
      over("bytes", "decimal", { scale: { valueOf: 1, toString: 1 } }),
      "a decimal's scale is no whole number up to 1000",
    ],
    [record("R".repeat(1001), {}), "a type's full name is longer than 1000 characters"],
  ])("one that is wrong says why: %#", (schema, fact) => {
    expect(faultOf(() => avro(schema))).toBe(`SchemaError: ${fact}`);
  });

  test("the shape of a union has the fields of all its records", () => {
    const schema = avro(record("R", { u: [record("A", { a: "int" }), record("B", { b: map("int") })] }));
    expect([namesAt(schema, "u"), namesAt(schema, "u", "a"), namesAt(schema, "u", "b")]).toEqual([
      ["a", "b"],
      [],
      undefined,
    ]);
  });
});

describe("writing", () => {
  test("a column that is absent gets its default, or else null", () => {
    const text = `{"type":"record","name":"R","fields":[
      {"name":"a","type":"long","default":9007199254740993},
      {"name":"b","type":["string","null"],"default":null},
      {"name":"c","type":${JSON.stringify(MONEY)},"default":"\\u00ff"},
      {"name":"d","type":{"type":"map","values":{"type":"array","items":"bytes"}},"default":{"k":["a"]}},
      {"name":"e","type":{"type":"record","name":"E","fields":[{"name":"x","type":"int"},{"name":"y","type":"int","default":2}]},"default":{"x":1}},
      {"name":"f","type":["null","int"]}]}`;
    const schema = compileSchema({ type: "AVRO", text });
    expect(read(schema, write(schema, "{}"))).toBe(
      '{"a":9007199254740993,"b":null,"c":-0.01,"d":{"k":["YQ=="]},"e":{"x":1,"y":2},"f":null}',
    );
  });

  test.each<[unknown, string, string]>([
    ["long", "1.00e2", "100"],
    [MONEY, "1.500", "1.50"],
    ["float", "16777217", "16777216"],
    ["bytes", '"\\\\x00ff"', '"AP8="'],
    [over("long", "timestamp-millis"), '"2026-03-15 12:00:00.5+02:00"', '"2026-03-15T10:00:00.500Z"'],
  ])("%j takes %s as %s", (type, json, back) => {
    expect(read(avro(type), write(avro(type), json))).toBe(back);
  });

  test.each<[unknown, string, string]>([
    ["int", "2147483648", "f: it is out of the range of a signed 32-bit integer"],
    ["int", "1.5", "f: it is no whole number; round it with round(…)"],
    ["int", '"secret"', "f: it is text, where a number is needed"],
    ["int", "null", "f: it is null, where a number is needed"],
    ["long", "1e9999", "f: it has too many digits"],
    ["float", "1e39", "f: it is out of the range of a 32-bit float"],
    ["string", '"\\ud800"', "f: it has a lone surrogate, which UTF-8 cannot hold"],
    [map("int"), '{"\\ud800":1}', "f: it has a lone surrogate, which UTF-8 cannot hold"],
    ["bytes", '"secret!"', "f: it is not base64"],
    [fixed(2), '"AA=="', "f: it is not 2 bytes long"],
    [SUIT, '"secret"', "f: it is none of the enum's symbols"],
    [MONEY, "0.001", "f: it has more than 2 decimal places; round it with round(…, 2)"],
    [MONEY, "10000", "f: it has more than 6 digits"],
    [
      over("long", "timestamp-millis"),
      '"2026-03-15T10:00:00.0001Z"',
      "f: it has more than 3 decimal places of a second",
    ],
    [
      over("int", "date"),
      '"2026-03-15T10:00:00Z"',
      "f: it is not a date such as 2026-03-15; cast it with ::date",
    ],
    [["null", "bytes"], "1", "f: it is a number, and its union has no such type"],
    [map(array("int")), '{"secret":[1,true]}', "f.*.1: it is a boolean, where a number is needed"],
    [["null", record("In", {})], '{"extra":"secret"}', "f.extra: it has no such field"],
  ])("%j has no room for %s", (type, json, misfit) => {
    expect(misfitOf(avro(record("R", { f: type })), `{"f":${json}}`)).toBe(misfit);
  });

  test("a default that holds itself is a misfit", () => {
    const schema = avro({ type: "record", name: "R", fields: [{ name: "r", type: "R", default: {} }] });
    expect(misfitOf(schema, "{}")).toBe("r: it is absent, and its default has no end");
  });
});
