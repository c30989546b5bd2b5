/** Avro's types. Kafka Connect's are among them. */
import { JsonScanner } from "../sql/json/scanner.ts";
import { damaged, type Decoding } from "./decoding.ts";
import { bytesIn, decimalIn, kindOf, membersIn, Misfit } from "./encoding.ts";
import { decimalJson, twosComplement, type OverBytes, type OverInteger } from "./logical-types.ts";
import type { Shape } from "./schema.ts";

export interface RecordType {
  kind: "record";
  fields: { name: string; type: DataType; default?: unknown }[];
  /** It has a `scale` and a `value`, and stands for one number. */
  isDecimal?: boolean;
}

export type DataType =
  | { kind: "null" | "boolean" | "float" | "double" }
  /** Only Kafka Connect has integers of fewer than 32 `bits`. */
  | { kind: "int" | "long"; logical?: OverInteger; bits?: number }
  /** One with a `size` is Avro's `fixed`. */
  | { kind: "bytes"; size?: number; logical?: OverBytes }
  | { kind: "string"; isJson?: boolean }
  | { kind: "enum"; symbols: string[] }
  | { kind: "array" | "map"; items: DataType }
  | { kind: "union"; branches: DataType[] }
  | RecordType;

export const shapeOf = (type: DataType): Shape => shapeOfAny([type]);

/** Each type counts once, or unions of records would double the work at each step of a path. */
const shapeOfAny =
  (types: DataType[]): Shape =>
  () => {
    const each = [...new Set(types.flatMap((it) => (it.kind === "union" ? it.branches : it)))];
    if (each.some((it) => it.kind === "map" || (it.kind === "string" && it.isJson))) return undefined;
    const fields = each.flatMap((it) => (it.kind === "record" && !it.isDecimal ? it.fields : []));
    const byName = Map.groupBy(fields, ({ name }) => name);
    return new Map(byName.entries().map(([name, all]) => [name, shapeOfAny(all.map(({ type }) => type))]));
  };

const scanner = new JsonScanner();

/** The JSON in a column's text, or nothing if it has none, as with Debezium's placeholder. */
export function jsonIn(text: Buffer): Buffer | undefined {
  if (scanner.scan(text, 0, text.length) !== undefined) return undefined;
  return text.subarray(scanner.starts[0], scanner.ends[0]);
}

export function decimalOfMembers(members: Map<string, Buffer>): string {
  const [scale, value] = [members.get("scale"), members.get("value")];
  if (!scale || !value || kindOf(value) !== "text") throw damaged("a decimal lacks its scale or its value");
  try {
    const bytes = bytesIn(value);
    return decimalJson(bytes, 0, bytes.length, Number(scale.toString()));
  } catch (error) {
    throw error instanceof Misfit ? damaged("a decimal's value is not base64") : error;
  }
}

/** Replaces the object that has been written from `start` on by the number that it stands for. */
export function foldDecimal(io: Decoding, start: number): void {
  const json = decimalOfMembers(membersIn(io.out.bytes.subarray(start, io.out.length)));
  io.out.length = start;
  io.ascii(json);
}

export function unfoldDecimal(json: Buffer): Buffer {
  const { units, scale } = decimalIn(json);
  return Buffer.from(JSON.stringify({ scale, value: twosComplement(units).toString("base64") }));
}
