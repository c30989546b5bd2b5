/** Avro's types. Kafka Connect's are among them. */
import { JsonScanner } from "../sql/json/scanner.ts";
import { damaged, type Decoding } from "./decoding.ts";
import { bytesIn, decimalIn, kindOf, membersIn } from "./encoding.ts";
import { decimalJson, twosComplement, type OverBytes, type OverInteger } from "./logical-types.ts";
import { ANY_SHAPE, NO_MEMBERS, type Shape } from "./schema.ts";

export interface RecordType {
  kind: "record";
  fields: { name: string; type: DataType; default?: unknown }[];
  /** It has a `scale` and a `value`, and stands for one number. */
  isDecimal?: boolean;
}

export type DataType =
  | { kind: "null" | "boolean" | "float" | "double" }
  | { kind: "int" | "long"; logical?: OverInteger }
  /** One with a `size` is Avro's `fixed`. */
  | { kind: "bytes"; size?: number; logical?: OverBytes }
  | { kind: "string"; isJson?: boolean }
  | { kind: "enum"; symbols: string[] }
  | { kind: "array" | "map"; items: DataType }
  | { kind: "union"; branches: DataType[] }
  | RecordType;

export function shapeOf(type: DataType): Shape {
  if (type.kind === "record" && !type.isDecimal)
    return () => new Map(type.fields.map(({ name, type }) => [name, shapeOf(type)]));
  if (type.kind === "map" || (type.kind === "string" && type.isJson)) return ANY_SHAPE;
  return type.kind === "union" ? eitherShape(type.branches.map(shapeOf)) : NO_MEMBERS;
}

export function eitherShape(shapes: Shape[]): Shape {
  return () => {
    const each = shapes.map((shape) => shape());
    if (each.includes(undefined)) return undefined;
    const byName = Map.groupBy(
      each.flatMap((members) => [...(members ?? [])]),
      ([name]) => name,
    );
    return new Map(byName.entries().map(([name, all]) => [name, eitherShape(all.map(([, it]) => it))]));
  };
}

const scanner = new JsonScanner();

/** The JSON in a column's text, or nothing if it has none, as with Debezium's placeholder. */
export function jsonIn(text: Buffer): Buffer | undefined {
  if (scanner.scan(text, 0, text.length) !== undefined) return undefined;
  return text.subarray(scanner.starts[0], scanner.ends[0]);
}

/** Replaces the object that has been written from `start` on by the number that it stands for. */
export function foldDecimal(io: Decoding, start: number): void {
  const members = membersIn(io.out.bytes.subarray(start, io.out.length));
  const [scale, value] = [members.get("scale"), members.get("value")];
  if (!scale || !value || kindOf(value) !== "text") throw damaged("a decimal lacks its scale or its value");
  const bytes = bytesIn(value);
  const json = decimalJson(bytes, 0, bytes.length, Number(scale.toString()));
  io.out.length = start;
  io.ascii(json);
}

export function unfoldDecimal(json: Buffer): Buffer {
  const { units, scale } = decimalIn(json);
  return Buffer.from(JSON.stringify({ scale, value: twosComplement(units).toString("base64") }));
}
