import { describe, expect, test } from "vitest";
import { PROPOSALS } from "../../operator/cli/offline/proposals.ts";
import { Sample } from "../../operator/cli/offline/sample.ts";
import { declaredSchema } from "../../operator/formats/compile.ts";
import type { Schema } from "../../operator/formats/schema.ts";
import { Decimal } from "../../operator/runtime/decimal.ts";
import { budget } from "../../operator/sql/budget.ts";
import { pick, seededRandom, type Random } from "../support/random.ts";
import { read, readConnect, write } from "./codecs/codec.ts";

const FORMATS = { avro: "Avro", protobuf: "Protobuf", "json-schema": "JsonSchema", connect: "Connect" };
type Output = keyof typeof FORMATS;

function propose(output: Output, rows: string[]): string {
  const sample = new Sample();
  budget.renew();
  for (const row of rows) sample.add(Buffer.from(row));
  return PROPOSALS[output](sample, "order-totals");
}

function roundTrip(output: Output, rows: string[]): string[] {
  const schema = declaredSchema(FORMATS[output], propose(output, rows));
  return rows
    .map((row) => write(schema, row))
    .map((it) => (output === "connect" ? readConnect(it) : read(schema as Schema, it)));
}

/** Without the zeros that a type may add to a number or a time. */
const meaningOf = (json: string): unknown =>
  JSON.parse(json, (_, value, { source }) => {
    if (typeof value === "number") return `number ${(Decimal.parse(source) as Decimal).trimmed()}`;
    return typeof value === "string" ? value.replace(/(\.\d*?)0*Z$/, "$1Z").replace(/\.Z$/, "Z") : value;
  });

const SCALARS = [
  ["true", "false"],
  ["0", "-7", "9007199254740993"],
  ["1.5", "-0.001", "3", "1e-7", "12345678901234567890.12"],
  ['"a"', '""', '"1234"', '"2026-03-15"'],
  ['"2026-03-15"', '"0001-01-01"', '"0000-01-01"'],
  [
    '"2026-03-15T10:00:00Z"',
    '"2026-03-15T10:00:00.5Z"',
    '"1969-12-31T23:59:59.123456789Z"',
    '"9999-12-31T23:59:59Z"',
    '"2016-12-31T23:59:60Z"',
  ],
];

/** Gives a maker of values of one type. */
function randomType(random: Random, depth: number, isRoot = false): () => string {
  const roll = isRoot ? 0 : depth > 0 ? random(5) : 2;
  const inner = () => {
    const [make, isNullable] = [randomType(random, depth - 1), random(3) === 0];
    return () => (isNullable && random(3) === 0 ? "null" : make());
  };
  if (roll === 0) {
    const fields = ["id", "Id2", "in", "__proto__"].slice(random(4)).map((name) => [name, inner()] as const);
    return () => `{${fields.map(([name, make]) => `"${name}":${make()}`)}}`;
  }
  if (roll === 1) {
    const item = inner();
    return () => `[${Array.from({ length: random(3) }, item)}]`;
  }
  // Protobuf has lists of lists and null items only in a Value, whose numbers are doubles.
  const values = pick(random, SCALARS).filter((it) => depth === 2 || !/^\d{16}/.test(it));
  return () => pick(random, values);
}

describe.each(Object.keys(FORMATS) as Output[])("%s", (output) => {
  test("a proposal takes the rows that it came from, and gives them back", () => {
    const random = seededRandom(1);
    for (let left = 150; left > 0; left--) {
      const rows = Array.from({ length: 1 + random(4) }, randomType(random, 3, true));
      expect(roundTrip(output, rows).map(meaningOf), propose(output, rows)).toEqual(rows.map(meaningOf));
    }
  });
});

describe.each<Output>(["avro", "protobuf", "json-schema"])("%s", (output) => {
  test("a column may have values of several kinds", () => {
    const rows = ["5", '"2026-03-15"', "true", "[1]", '{"b":1}', "null"].map((it) => `{"a":${it}}`);
    expect(roundTrip(output, rows)).toEqual(rows);
  });
});

test("a Protobuf proposal is a file that a person would write", () => {
  expect(propose("protobuf", ['{"id":1,"at":"2026-03-15T10:00:00Z","items":[{"price":1.5}]}']))
    .toBe(`syntax = "proto3";

import "google/protobuf/timestamp.proto";

message OrderTotals {
  optional int64 id = 1;
  google.protobuf.Timestamp at = 2;
  repeated Items items = 3;
}

message Items {
  optional double price = 1;
}`);
});

test.each<[Output, string[], string]>([
  ["avro", ['{"a b":1}'], 'Avro has no field such as "a b"'],
  ["protobuf", ["1"], "the rows are no objects"],
  ["connect", ['{"a":1}', '{"a":"x"}'], "no type for the mixed values of a"],
])("%s has no schema for %j", (output, rows, message) => {
  expect(() => propose(output, rows)).toThrow(message);
});
