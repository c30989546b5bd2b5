import { describe, expect, test } from "vitest";
import type { Encoding, Format } from "../../operator/api/formats.ts";
import { PartDecoder, SchemaPending } from "../../operator/formats/part-decoder.ts";
import { compileRecordEncoder, faultInEncoding } from "../../operator/formats/record-encoder.ts";
import { Span } from "../../operator/runtime/bytes.ts";
import { decodeHeaders, encodeHeaders, RecordContent } from "../../operator/runtime/record.ts";
import { budget } from "../../operator/sql/budget.ts";
import { avro, faultOf, hex, proto3, record } from "./codecs/codec.ts";

const GUID = "00112233-4455-6677-8899-aabbccddeeff";
const SCHEMAS = new Map<unknown, unknown>([
  [1, avro(["null", "int"])],
  [2, proto3("message A { int32 a = 1; } message B { int32 b = 1; }")],
  [3, Promise.resolve()],
]);
SCHEMAS.set(GUID, SCHEMAS.get(2));

const decoderOf = (format: Format) =>
  new PartDecoder("key", format, undefined, { find: (id) => (SCHEMAS.get(id) as string) ?? "is not known" });

function decode(decoder: PartDecoder, bytes: Buffer, header?: string): string | undefined {
  const headers = header ? encodeHeaders([[Buffer.from("__key_schema_id"), hex(header)]]) : new Span();
  budget.renew();
  // A record has others on both sides of it.
  const among = Buffer.concat([hex("31"), bytes, hex("31")]);
  return decoder
    .decode(new Span().set(among, 1, among.length - 1), headers, () => 0)
    .view()
    ?.toString();
}

function encode(
  encoding: Encoding,
  key: string | Buffer | null,
  value: string | null = null,
  headers = encodeHeaders([]),
) {
  const given = Object.assign(new RecordContent(), {
    key: Span.of(key === null ? null : Buffer.from(key)),
    value: Span.of(value === null ? null : Buffer.from(value)),
    headers,
  });
  budget.renew();
  return compileRecordEncoder(encoding, { key: 1, value: 258 })(given);
}

test.each<[Format, string, string, string]>([
  ["Int32", "fffffffe", "-2", "-2"],
  ["Int64", "ffdfffffffffffff", "-9007199254740993", "-9007199254740993"],
  ["Int64", "0000000000000007", "7", "7"],
  ["Bytes", "d76df8", '"1234"', "1234"],
  ["Bytes", "", '""', ""],
  ["Json", "226122", '"a"', "a"],
  ["Json", "7b7d", "{}", "{}"],
])("a key of %s has %s for %s", (keyFormat, bytes, json, key) => {
  expect(decode(decoderOf(keyFormat), hex(bytes))).toBe(json);
  expect(encode({ keyFormat }, key).key.view()).toEqual(hex(bytes));
});

describe("reading", () => {
  test("each record is read by the schema that its prefix or its header names", () => {
    const decoder = decoderOf("Avro");
    expect([
      decode(decoder, hex("00 00000001 02 0e")),
      decode(decoder, hex("00 00000002 00")),
      decode(decoder, hex("00 00000001 00")),
      decode(decoder, hex("02 0e"), "00 00000001"),
      decode(decoder, hex("0807"), `01 ${GUID.replaceAll("-", "")} 02 02`),
      decode(decoder, hex(""), `01 ${GUID.replaceAll("-", "")} 00`),
    ]).toEqual(["7", '{"a":0}', undefined, "7", '{"b":7}', '{"a":0}']);
  });

  test("a schema that is on its way is waited for", () => {
    expect(() => decode(decoderOf("Avro"), hex("00 00000003"))).toThrow(SchemaPending);
  });

  test.each<[Format, string, string]>([
    [
      "Int32",
      "0000000000000007",
      "InvalidFormat: the key is not Int32: it has 8 bytes, and not 4; set keyFormat: Int64",
    ],
    ["Int64", "07", "InvalidFormat: the key is not Int64: it has 1 bytes, and not 8"],
    ["Json", "61", "InvalidJson: the key is not JSON: remove keyFormat if it is text"],
    ["Avro", "00 00000009", "UnknownSchema: the key's schema, id 9, is not known"],
    [
      "Avro",
      "00 00000001 02",
      "InvalidFormat: the key is not what its schema, id 1, says: it ends too early",
    ],
    [
      "Avro",
      "7b7d",
      "InvalidFormat: the key has no schema id, as keyFormat: Avro needs; it is plain JSON, so set keyFormat: Json or Connect on the topic",
    ],
  ])("%s refuses %s", (format, bytes, fault) => {
    expect(faultOf(() => decode(decoderOf(format), hex(bytes)))).toBe(fault);
  });
});

describe("writing", () => {
  const AVRO: Encoding = {
    format: "Avro",
    schema: JSON.stringify(record("R", { n: "int" })),
    keyFormat: "Avro",
    keySchema: '"string"',
  };

  test("each part has its id before it, and none in a header", () => {
    const headers = encodeHeaders(
      ["__value_schema_id", "trace", "__key_schema_id"].map((it) => [Buffer.from(it), hex("01")]),
    );
    const written = encode(AVRO, "7", '{"n":1}', headers);
    expect([written.key.view(), written.value.view()]).toEqual([
      hex("00 00000001 0237"),
      hex("00 00000102 02"),
    ]);
    expect(decodeHeaders(written.headers).map(([name]) => String(name))).toEqual(["trace"]);
  });

  test("a tombstone and a missing key stay null", () => {
    const { key, value } = encode(AVRO, null, null);
    expect([key.view(), value.view()]).toEqual([null, null]);
  });

  test.each<[Encoding, string | Buffer, string, string]>([
    [AVRO, "k", '{"n":"secret"}', "n does not fit spec.topic.schema: it is text, where a number is needed"],
    [
      AVRO,
      hex("ff"),
      '{"n":1}',
      "the key does not fit spec.topic.keySchema: it is not UTF-8; give its source a keyFormat",
    ],
    [
      { keyFormat: "Int32" },
      "2147483648",
      "1",
      "the key does not fit spec.topic.keyFormat: it is out of the range of a signed 32-bit integer",
    ],
    [
      { keyFormat: "Int64" },
      "secret",
      "1",
      "the key does not fit spec.topic.keyFormat: it is text, where a number is needed",
    ],
  ])("a misfit names its field: %#", (encoding, key, value, message) => {
    expect(faultOf(() => encode(encoding, key, value))).toBe(`SchemaMismatch: ${message}`);
  });

  test.each<[Encoding, string | undefined]>([
    [AVRO, undefined],
    [{ format: "Avro" }, "topic.format is Avro, which needs schema; millrace schema proposes one."],
    [
      { keySchema: "{}" },
      "topic.keySchema is given; set keyFormat to Avro, Protobuf, JsonSchema or Connect.",
    ],
    [{ format: "Avro", schema: '"nope"' }, "topic.schema cannot be used as Avro: there is no type nope."],
  ])("the fault in %j is %s", (encoding, fault) => {
    expect(faultInEncoding(encoding, "topic", true)).toBe(fault);
  });
});
