import { describe, expect, test } from "vitest";
import { faultOf, hex, misfitOf, namesAt, proto, proto3, read, write } from "./codecs/codec.ts";

const single = (type: string) =>
  proto3(
    `message M { ${type} f = 1; } enum E { A = 0; B = 1; N = -1; } message In { int32 x = 1; int32 y = 2; }`,
  );
const G = "google.protobuf.";

test.each([
  ["uint64", "08 ffffffffffffffffff01", "18446744073709551615"],
  ["int64", "08 ffffffffffffffefff01", "-9007199254740993"],
  ["int32", "08 ffffffffffffffffff01", "-1"],
  ["uint32", "08 ffffffff0f", "4294967295"],
  ["sint32", "08 03", "-2"],
  ["sint64", "08 ffffffffffffffffff01", "-9223372036854775808"],
  ["fixed32", "0d ffffffff", "4294967295"],
  ["sfixed32", "0d ffffffff", "-1"],
  ["fixed64", "09 ffffffffffffffff", "18446744073709551615"],
  ["sfixed64", "09 feffffffffffffff", "-2"],
  ["float", "0d cdcccc3d", "0.1"],
  ["double", "09 000000000000f07f", '"Infinity"'],
  ["bool", "08 01", "true"],
  ["string", "0a 03 c3a90a", '"é\\n"'],
  ["bytes", "0a 01 00", '"AA=="'],
  ["E", "08 ffffffffffffffffff01", '"N"'],
  ["E", "08 07", "7"],
  ["E", "", '"A"'],
  ["int32", "", "0"],
  ["optional int32", "", "null"],
  ["optional int32", "08 00", "0"],
  ["In", "", "null"],
  ["In", "0a 00", '{"x":0,"y":0}'],
  ["repeated int32", "", "[]"],
  ["repeated int32", "0a 02 00 00", "[0,0]"],
  ["repeated string", "0a 00 0a 01 61", '["","a"]'],
  ["map<string, In>", "0a 07 0a0161 12020801", '{"a":{"x":1,"y":0}}'],
  ["map<sint64, bool>", "0a 04 0801 1000", '{"-1":false}'],
  ["map<bool, E>", "0a 04 0801 1001", '{"true":"B"}'],
  [`${G}Timestamp`, "0a 00", '"1970-01-01T00:00:00.000Z"'],
  [`${G}Timestamp`, "0a 05 0801 10e807", '"1970-01-01T00:00:01.000001Z"'],
  [`${G}Timestamp`, "0a 0d 08ffffffffffffffffff01 1001", '"1969-12-31T23:59:59.000000001Z"'],
  [`${G}Duration`, "0a 08 0801 1080cab5ee01", '"PT1.500S"'],
  [`${G}Duration`, "0a 0b 10ffffffffffffffffff01", '"PT-0.000000001S"'],
  [`${G}Int64Value`, "", "null"],
  [`${G}Int64Value`, "0a 00", "0"],
  [`${G}UInt32Value`, "0a 02 0807", "7"],
  [`${G}StringValue`, "0a 03 0a0161", '"a"'],
  [`${G}BoolValue`, "0a 00", "false"],
  [`${G}Struct`, "0a 09 0a07 0a0161 12020800", '{"a":null}'],
  [`${G}Value`, "0a 0a 3208 0a022000 0a021a00", '[false,""]'],
  [`${G}Any`, "0a 06 0a0161 120101", '{"type_url":"a","value":"AQ=="}'],
  [`${G}FieldMask`, "0a 03 0a0161", '{"paths":["a"]}'],
  [`${G}Empty`, "0a 00", "{}"],
  ["google.type.Date", "0a 07 08ea0f 1003 180f", '"2026-03-15"'],
  ["google.type.Date", "0a 04 1002 181d", '"0000-02-29"'],
  ["google.type.TimeOfDay", "0a 04 0809 101e", '"09:30:00.000"'],
  ["google.type.Money", "0a 02 1005", '{"currency_code":"","units":5,"nanos":0}'],
  ["confluent.type.Decimal", "0a 05 0a01ff 1802", "-0.01"],
])("%s has %s for %s", (type, bytes, json) => {
  expect(read(single(type), `00 ${bytes}`)).toBe(`{"f":${json}}`);
  expect(write(single(type), `{"f":${json}}`)).toEqual(hex(`00 ${bytes}`));
});

describe("reading", () => {
  test.each([
    ["the last of a scalar", "int32", "0801 0802", "2"],
    ["a message in parts", "In", "0a020801 1000 0a021002", '{"x":1,"y":2}'],
    ["items packed and not", "repeated int32", "0801 1000 0a020203 0804", "[1,2,3,4]"],
    ["an entry with no key or value", "map<int32, In>", "0a00", '{"0":{"x":0,"y":0}}'],
    ["a Timestamp past the year 9999", `${G}Timestamp`, "0a07 08808080808020", "1099511627776.000"],
    ["fields that the schema lacks", "int32", "1001 190000000000000000 220100 2d00000000 0805", "5"],
  ])("%s", (_, type, bytes, json) => {
    expect(read(single(type), `00 ${bytes}`)).toBe(`{"f":${json}}`);
  });

  test("a message of all defaults is a row", () => {
    const schema = proto3(
      "message M { int64 a = 1; string b_c = 2; bool d = 3; bytes e = 4; map<string, M> f = 5; }",
    );
    expect(read(schema, "00")).toBe('{"a":0,"b_c":"","d":false,"e":"","f":{}}');
  });

  test("of a oneof only the last member counts, even if it is not wanted", () => {
    const schema = proto3("message M { oneof o { int32 a = 1; string b = 2; } }");
    expect(read(schema, "00 0801 1200")).toBe('{"a":null,"b":""}');
    expect(read(schema, "00 0801 1200", "a")).toBe('{"a":null}');
    expect(read(schema, "00 1200 0800")).toBe('{"a":0,"b":null}');
  });

  test("only the wanted fields are decoded", () => {
    const schema = proto3(`message M { string bad = 1; M in = 2; int32 x = 3; ${G}Struct s = 400; }`);
    const bytes = "00 0a01ff 1205 0a01ff 1807 8219 00";
    expect(read(schema, bytes, "in.x", "s.a", "absent")).toBe('{"in":{"x":7},"s":{}}');
    expect(faultOf(() => read(schema, bytes))).toBe("InvalidFormat: a string is not UTF-8");
  });

  test.each([
    ["00 08", "it ends too early"],
    ["00 0000", "a field has no valid number"],
    ["00 13", "a field has no valid type"],
    ["00 0a00", "the field 1 is not of its type"],
    ["01", "it does not say which message it is"],
    ["02 04", "its schema has no such message"],
  ])("%s is damaged", (bytes, fact) => {
    expect(faultOf(() => read(single("int32"), bytes))).toBe(`InvalidFormat: ${fact}`);
  });

  test("the shape has the fields of every message", () => {
    const schema = proto3(
      "message A { B b = 1; map<string, B> m = 2; repeated B r = 3; } message B { int32 x = 1; }",
    );
    expect([[], ["b"], ["m"], ["r"]].map((path) => namesAt(schema, ...path))).toEqual([
      ["b", "m", "r", "x"],
      ["x"],
      undefined,
      [],
    ]);
  });
});

describe("message indexes", () => {
  const schema = proto3(`
    message First { int32 first = 1; }
    enum Between { ZERO = 0; }
    message Second { message Inner { int32 inner = 1; } int32 second = 1; }
    message OneMap { map<string, int32> m = 1; message After { int32 after = 1; } }
    message TwoReadings { map<string, int32> m = 1; message A { int32 a = 1; } message B { int32 b = 1; } }`);

  test.each([
    ["00", "first"],
    ["02 00", "first"],
    ["02 02", "second"],
    ["04 02 00", "inner"],
    // Java's counting, and then Python's.
    ["04 04 00", "after"],
    ["04 04 02", "after"],
    ["04 06 00", "a"],
    ["04 06 04", "b"],
  ])("%s is the message with %s", (indexes, field) => {
    expect(read(schema, `${indexes} 0807`)).toBe(`{"${field}":7}`);
  });

  test("one with two readings is refused", () => {
    expect(faultOf(() => read(schema, "04 06 02 0807"))).toContain(
      "it is TwoReadings.A if Python wrote it, and TwoReadings.B if Java did",
    );
  });
});

describe("schemas", () => {
  test("a name is looked for from the inside out, and in the references", () => {
    const schema = proto3(
      `import public "a.proto"; message M { message T { int32 own = 1; } T a = 1; .T b = 2; common.T c = 3; } package acme.shop;`,
      'syntax = "proto3"; message T { int32 top = 1; }',
      "package acme.common; message T { optional int32 shared = 1; }",
    );
    expect(read(schema, "00 0a00 1200 1a00")).toBe('{"a":{"own":0},"b":{"top":0},"c":{"shared":null}}');
  });

  test("a reference that redefines a well-known type changes it for no other schema", () => {
    const own = proto3(
      `message M { ${G}Empty f = 1; }`,
      "package google.protobuf; message Empty { optional int32 x = 1; }",
    );
    expect([own, single(`${G}Empty`)].map((it) => read(it, "00 0a00"))).toEqual([
      '{"f":{"x":null}}',
      '{"f":{}}',
    ]);
  });

  test("comments, options, services and extensions are passed over", () => {
    const schema = proto(`// message Not {}
      syntax = 'proto2'; /* } */ option java_package = "a;}" '\\'b';
      option (my.opt).x = { a: [1, 2] b { c: "}" } };
      service S { rpc Get(M) returns (stream M) { option (http) = { get: "/{id}" }; } }
      extend M { optional int32 more = 100; };
      message M {
        option deprecated = true; reserved 5 to 9, 11; reserved "gone"; extensions 100 to max [(a) = 1];
        optional double message = 0x1 [default = -1.5e-3, (confluent.field_meta) = { tags: ["PII"] }];
        required E __proto__ = 010;
        enum E { option allow_alias = true; reserved -2; X = 1 [deprecated = true]; Y = 1; }
      }`);
    expect(read(schema, "00 4001")).toBe('{"message":null,"__proto__":"X"}');
    expect(misfitOf(schema, "{}")).toBe("__proto__: it is required, and absent");
  });

  test("a map may be spelt out as its entry", () => {
    const schema = proto(`message M { repeated FEntry f = 1;
      message FEntry { option map_entry = true; optional int32 value = 2; optional string key = 1; } }`);
    expect(read(schema, "00 0a00")).toBe('{"f":{"":0}}');
  });

  test("an edition's fields have presence unless they or their file say otherwise", () => {
    const fields = `message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT];
      int32 c = 3 [features = { field_presence: EXPLICIT }]; }`;
    expect(read(proto(`edition = "2024"; export ${fields}`), "00")).toBe('{"a":null,"b":0,"c":null}');
    expect(read(proto(`edition = "2023"; ${fields} option features.field_presence = IMPLICIT;`), "00")).toBe(
      '{"a":0,"b":0,"c":null}',
    );
    const required = proto(
      'edition = "2023"; message M { int32 a = 1 [features.field_presence = LEGACY_REQUIRED]; }',
    );
    expect(misfitOf(required, "{}")).toBe("a: it is required, and absent");
  });

  test.each([
    ["enum E { A = 0; }", "it has no message"],
    ["message M {\n int32 a = 1\n}", "line 3 needs ;, and has }"],
    ["message M { option a = b\n int32 a = 1; }", "line 2 needs ;, and has int32"],
    ["message M {} /* ", "line 1 needs a closing */, and has the end of the file"],
    ["message M { Nope a = 1; }", "there is no type Nope"],
    ["message M { int32 a = 0; }", "M.a has no number from 1 to 536870911"],
    ["message M { int32 a = 1; int32 b = 1; }", "two fields of M have one number"],
    ["message M { int32 a = 1; int32 a = 2; }", "two fields of M have one name"],
    ["message M { optional group G = 1 {} }", "M.G is a group, which Millrace does not read"],
    [
      'edition = "2023"; message M { M g = 1 [features.message_encoding = DELIMITED]; }',
      "M.g is a group, which Millrace does not read",
    ],
    [
      "message M { map<M, int32> m = 1; }",
      "M.m entry needs one key, which is an integer, a bool or a string, and one value",
    ],
    ["message M { E e = 1; message E { option map_entry = true; } }", "M.e is a map's entry, outside a map"],
    ["message M {".repeat(10_000), "it nests deeper than 200 levels"],
    ["AAAA", "it is no descriptor: a field has no valid number"],
  ])("one that is wrong says why: %#", (text, fact) => {
    expect(faultOf(() => proto(text))).toBe(`SchemaError: ${fact}`);
  });
});

describe("writing", () => {
  test("equal rows have equal bytes, whatever the order of their columns", () => {
    const schema = proto3("message M { int32 b = 2; string a = 1; int32 c = 3; }");
    expect(write(schema, '{"c":0,"b":1,"a":"x"}')).toEqual(hex("00 0a0178 1001"));
  });

  test("a number is a Timestamp's seconds", () => {
    const schema = single(`${G}Timestamp`);
    expect(read(schema, write(schema, '{"f":1.5}'))).toBe('{"f":"1970-01-01T00:00:01.500Z"}');
  });

  test.each([
    ["int32", "null", "f: it is null, which the field cannot hold; make it optional, or use COALESCE"],
    ["repeated int32", "null", "f: it is null, which the field cannot hold; use COALESCE"],
    ["repeated In", "[null]", "f.0: it is null, where an object is needed"],
    ["map<string, In>", '{"secret":null}', "f.*: it is null, which a map cannot hold"],
    ["map<int32, int32>", '{"007":1}', "f.*: it is text, where a number is needed"],
    ["uint64", "-1", "f: it is out of the range of an unsigned 64-bit integer"],
    ["sfixed32", "2147483648", "f: it is out of the range of a signed 32-bit integer"],
    ["E", '"secret"', "f: it is none of the enum's names"],
    ["In", '{"z":"secret"}', "f.z: it has no such field"],
    [`${G}Timestamp`, '"secret"', "f: it is not an RFC 3339 time"],
    [`${G}Timestamp`, "1773568800001", "f: it is outside the years 1 to 9999; a number counts seconds"],
    ["google.type.Date", '"2026-02-30"', "f: it is not a date such as 2026-03-15; cast it with ::date"],
    ["google.type.TimeOfDay", '"25:00:00"', "f: it is not a time of day such as 09:30:00"],
  ])("%s has no room for %s", (type, json, misfit) => {
    expect(misfitOf(single(type), `{"f":${json}}`)).toBe(misfit);
  });

  test("a oneof takes one value, and any number of nulls", () => {
    const schema = proto3("message M { oneof o { int32 a = 1; int32 b = 2; } }");
    expect(write(schema, '{"a":null,"b":0}')).toEqual(hex("00 1000"));
    expect(misfitOf(schema, '{"a":1,"b":0}')).toBe("b: another member of its oneof has a value too");
  });

  test("a wrapper that holds itself is a misfit", () => {
    const schema = proto3("package google.protobuf; message Int32Value { Int32Value value = 1; }");
    expect(misfitOf(schema, "1")).toMatch(/: it nests deeper than 200 messages$/);
  });
});
