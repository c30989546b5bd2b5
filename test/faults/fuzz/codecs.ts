/** Each format's schemas, records and rows, to be damaged. A decoder may only give JSON, or throw `EvaluationError`. */
import assert from "node:assert/strict";
import { isUtf8 } from "node:buffer";
import { declaredSchema } from "../../../operator/formats/compile.ts";
import { jsonIn } from "../../../operator/formats/data-type.ts";
import { Decoding } from "../../../operator/formats/decoding.ts";
import { Misfit } from "../../../operator/formats/encoding.ts";
import { SchemaError, selectionOf, type Schema } from "../../../operator/formats/schema.ts";
import { budget } from "../../../operator/sql/budget.ts";
import { EvaluationError } from "../../../operator/sql/errors.ts";
import { pick, seededRandom } from "../../support/random.ts";
import { proto, readConnect, record, write } from "../../unit/codecs/codec.ts";

const DATA = "org.apache.kafka.connect.data.";
const VARIABLE = "io.debezium.data.VariableScaleDecimal";
const ROW =
  '{"id":-9007199254740993,"price":-0.01,"at":"2026-03-15T10:00:00.001Z","day":"2026-03-15","size":1.5,"suit":"A",' +
  '"__proto__":{"polluted":[1,2]},"doc":{"a":[null,"é"]},"ratio":0.5,"next":{"id":1,"__proto__":{}}}';

const optional = (fields: Record<string, unknown>) =>
  Object.fromEntries(Object.entries(fields).map(([name, it]) => [name, ["null", it]]));
const AVRO = record("a.R", {
  id: "long",
  ["__proto__"]: { type: "map", values: { type: "array", items: "int" } },
  ...optional({
    price: { type: "fixed", name: "F", size: 3, logicalType: "decimal", precision: 6, scale: 2 },
    at: { type: "long", logicalType: "timestamp-micros" },
    day: { type: "int", logicalType: "date" },
    size: record(VARIABLE, { scale: "int", value: "bytes" }),
    suit: { type: "enum", name: "E", symbols: ["A", "constructor"] },
    doc: { type: "string", "connect.name": "io.debezium.data.Json" },
    ratio: "float",
    next: "R",
  }),
});
AVRO.fields.push({
  name: "big",
  type: { type: "bytes", logicalType: "big-decimal" },
  default: "\u0002\u0001\u0000",
});

const PROTOBUF = `syntax = "proto3"; package a; import "b.proto"; option (__proto__).polluted = { __proto__ { a: 1 } };
  message R { // A comment.
    sint64 id = 1; confluent.type.Decimal price = 2; google.protobuf.Timestamp at = 3; google.type.Date day = 4;
    oneof o { google.protobuf.DoubleValue size = 5; bytes other = 15; } E suit = 6 [deprecated = true];
    map<string, google.protobuf.ListValue> __proto__ = 7; google.protobuf.Struct doc = 8; optional float ratio = 900; R next = 10;
    repeated fixed32 list = 11; enum E { constructor = 0; A = 1; } message Inner { reserved 1 to 3; }
  }`;

/** Of `message M { int64 id = 1; map<int32, M> m = 2; oneof o { E e = 3; string s = 4; } repeated sint32 r = 5; … }`. */
const DESCRIPTOR = Buffer.from(
  "CgdhLnByb3RvEgFwIpUBCgFNEgoKAmlkGAEgASgDEhYKAW0YAiADKAsyCy5wLk0uTUVudHJ5EhMKAWUYAyABKA4yBi5wLk0uRUgAEgsKAXMYBCABKAlIABIJCgFyGAUgAygRGi4KBk1FbnRyeRILCgNrZXkYASABKAUSEwoFdmFsdWUYAiABKAsyBC5wLk06AjgBIgoKAUUSBQoBQRAAQgMKAW9iBnByb3RvMw==",
  "base64",
);

const JSON_SCHEMA = {
  type: "object",
  required: ["id"],
  additionalProperties: {
    anyOf: [{ type: "string", pattern: "^[0-9A].*", maxLength: 30 }, { not: { type: "string" } }],
  },
  properties: {
    id: { type: ["integer", "null"], maximum: 9 },
    price: { multipleOf: 0.01, exclusiveMinimum: -1 },
    suit: { oneOf: [{ enum: ["A"] }, { const: 1 }] },
    ["__proto__"]: { additionalProperties: { items: { allOf: [true] }, uniqueItems: true } },
    next: { $ref: "#" },
  },
};

const CONNECT = {
  type: "struct",
  fields: Object.entries({
    id: { type: "int64" },
    price: { type: "bytes", name: `${DATA}Decimal`, parameters: { scale: "2" } },
    at: { type: "int64", name: `${DATA}Timestamp` },
    day: { type: "int32", name: `${DATA}Date` },
    size: {
      type: "struct",
      name: VARIABLE,
      fields: [
        { field: "scale", type: "int32" },
        { field: "value", type: "bytes" },
      ],
    },
    suit: { type: "string", default: "A" },
    ["__proto__"]: {
      type: "map",
      keys: { type: "string" },
      values: { type: "array", items: { type: "int8" } },
    },
    doc: { type: "string", name: "io.debezium.data.Json" },
    ratio: { type: "float" },
    next: { type: "map" },
  }).map(([field, it]) => ({ field, ...it, optional: true })),
};

const SELECTIONS = [undefined, selectionOf([["next", "id"], ["ratio"]])];

function decode(format: string, schema: Schema, bytes: Buffer): true {
  if (format === "Connect") return (JSON.parse(readConnect(bytes)), true);
  // The selection comes first, since it takes more.
  for (const selection of SELECTIONS.toReversed()) {
    const io = new Decoding().open(Buffer.concat([bytes, Buffer.from("after")]), 0, bytes.length);
    budget.renew();
    schema.decoder(selection)(io);
    assert(isUtf8(io.out.view()));
    JSON.parse(io.out.view().toString());
  }
  return true;
}

function unless<Result>(
  refusals: (new (...args: never[]) => Error)[],
  work: () => Result,
): Result | undefined {
  try {
    return work();
  } catch (error) {
    if (refusals.some((it) => error instanceof it)) return undefined;
    throw error;
  }
}

/** Whatever is written can be read. */
function rewrite(format: string, schema: Schema, row: Buffer): boolean {
  const json = jsonIn(row);
  const written = json && unless([Misfit, EvaluationError], () => write(schema, String(json)));
  return written !== undefined && decode(format, schema, written);
}

const random = seededRandom(1);
const ODD_VALUES = [
  null,
  true,
  -1,
  0.5,
  1e300,
  "",
  "__proto__",
  "null",
  "a.R",
  "#",
  [],
  [[]],
  {},
  { toString: 1, valueOf: 1 },
];

/** Damaged JSON is seldom JSON. This is, with a few of its values swapped for others, of any kind. */
function reshuffled(text: string): string {
  const seen: unknown[] = [];
  const count = text.split(",").length;
  const swap = (_: string, value: unknown) => (
    seen.push(value),
    random(count) > 0 ? value : pick(random, random(2) ? seen : ODD_VALUES)
  );
  return JSON.stringify(JSON.parse(text, swap));
}

function targetsOf(format: string, text: string) {
  const schema = declaredSchema(format, text) as Schema;
  const bytes = Buffer.from(write(schema, ROW));
  const orReshuffled = (given: Buffer, sample: string): Buffer =>
    sample.startsWith("{") && jsonIn(given) === undefined && random(2)
      ? Buffer.from(reshuffled(sample))
      : given;
  return {
    [`${format} schemas`]: {
      samples: [Buffer.from(text)],
      refusal: SchemaError,
      run: (given: Buffer) =>
        use(format, declaredSchema(format, String(orReshuffled(given, text))) as Schema, bytes, ROW),
    },
    [`${format} records`]: {
      samples: [bytes],
      refusal: EvaluationError,
      run: (given: Buffer) => decode(format, schema, orReshuffled(given, String(bytes))),
    },
    [`${format} rows`]: {
      samples: [Buffer.from(ROW)],
      run: (given: Buffer) => rewrite(format, schema, orReshuffled(given, ROW)),
    },
  };
}

function use(format: string, schema: Schema, bytes: Buffer, row: string): true {
  for (const shape of schema.shape()?.values() ?? []) shape();
  unless([EvaluationError], () => decode(format, schema, bytes));
  schema.encoder();
  unless([EvaluationError], () => rewrite(format, schema, Buffer.from(row)));
  return true;
}

const SMALL_ROW = '{"id":1,"m":{"2":{"s":"a"}},"e":"A","r":[-1]}';
const SMALL_RECORD = Buffer.from(write(proto(DESCRIPTOR.toString("base64")), SMALL_ROW));

export const TARGETS = {
  ...targetsOf("Avro", JSON.stringify(AVRO)),
  ...targetsOf("Protobuf", PROTOBUF),
  ...targetsOf("JsonSchema", JSON.stringify(JSON_SCHEMA)),
  ...targetsOf("Connect", JSON.stringify(CONNECT)),
  "Protobuf descriptors": {
    samples: [DESCRIPTOR],
    refusal: SchemaError,
    run: (given: Buffer) => use("Protobuf", proto(given.toString("base64")), SMALL_RECORD, SMALL_ROW),
  },
};
