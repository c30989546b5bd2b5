/** From JSON to Avro's binary encoding. */
import { Span, type ByteWriter } from "../../runtime/bytes.ts";
import { isObject } from "../../runtime/json.ts";
import { budget } from "../../sql/budget.ts";
import { unfoldDecimal, type DataType, type RecordType } from "../data-type.ts";
import * as json from "../encoding.ts";
import { kindOf, Misfit, within, type JsonKind } from "../encoding.ts";
import { integerIn } from "../logical-types.ts";
import { lazily, type Encode } from "../schema.ts";

/** Of the branches that could take a value, one that loses nothing of it comes first. */
const PREFERENCE = ["null", "boolean", "enum", "string", "int", "long", "bytes", "double", "float"];

export function compileAvroEncoder(root: DataType): Encode {
  const named = lazily((type: DataType): Encode =>
    type.kind === "enum" ? enumeration(type.symbols) : record(type as RecordType, compile),
  );
  const compile = (type: DataType): Encode => {
    switch (type.kind) {
      case "null":
        return (value) => void json.expectKind(value, "null");
      case "boolean":
        return (value, out) => out.byte(Number(json.booleanIn(value)));
      case "int":
      case "long": {
        const bits = type.kind === "int" ? 32 : 64;
        return (value, out) => json.writeZigzag(out, json.withinBits(integerIn(value, type.logical), bits));
      }
      case "float":
      case "double": {
        const bits = type.kind === "float" ? 32 : 64;
        return (value, out) => json.writeFloat(out, json.floatIn(value, bits), bits);
      }
      case "bytes":
        return (value, out) =>
          writeBytes(out, type.logical?.fromJson(value) ?? json.bytesIn(value), type.size);
      case "string":
        return (value, out) => writeBytes(out, type.isJson ? value : json.utf8In(value));
      case "array":
      case "map":
        return collection(type.kind, compile(type.items));
      case "union":
        return union(type.branches, compile);
      case "enum":
      case "record":
        return named(type);
    }
  };
  return compile(root);
}

function writeBytes(out: ByteWriter, bytes: Buffer, size?: number): void {
  if (size !== undefined && bytes.length !== size) throw new Misfit(`it is not ${size} bytes long`);
  budget.spendWork(bytes.length);
  budget.requireBytes(out.length + bytes.length);
  if (size === undefined) out.sized(Span.of(bytes));
  else out.copy(bytes);
}

function enumeration(symbols: string[]): Encode {
  const indexes = new Map(symbols.map((symbol, index) => [symbol, index]));
  return (value, out) => {
    const index = indexes.get(json.textIn(value));
    if (index === undefined) throw new Misfit("it is none of the enum's symbols");
    out.varint(index);
  };
}

function collection(kind: "array" | "map", encode: Encode): Encode {
  return (value, out) => {
    const items = kind === "map" ? [...json.membersIn(value)] : [...json.itemsIn(value).entries()];
    if (items.length > 0) out.varint(items.length);
    for (const [key, item] of items) {
      if (typeof key === "string") writeBytes(out, Buffer.from(key));
      within(typeof key === "string" ? "*" : String(key), () => encode(item, out));
    }
    out.varint(0);
  };
}

/** A member that is absent gets its default, or else null. One that the record lacks is never dropped in silence. */
function record({ fields, isDecimal }: RecordType, compile: (type: DataType) => Encode): Encode {
  const names = new Set(fields.map(({ name }) => name));
  const steps = fields.map(({ name, type, default: given }) => ({
    name,
    encode: compile(type),
    fallback: given === undefined ? undefined : (out: ByteWriter) => writeDefault(out, type, given, compile),
  }));
  return (value, out) => {
    const members = json.membersIn(isDecimal ? unfoldDecimal(value) : value);
    for (const name of members.keys()) if (!names.has(name)) json.refuseMember(name, "it has no such field");
    for (const { name, encode, fallback } of steps) {
      const member = members.get(name);
      within(name, () =>
        member === undefined && fallback ? fallback(out) : encode(member ?? json.NULL, out),
      );
    }
  };
}

/** A default is spelt as its underlying type, with a character for each byte. That of a union is of its first branch. */
function writeDefault(
  out: ByteWriter,
  type: DataType,
  given: unknown,
  compile: (type: DataType) => Encode,
): void {
  if (type.kind === "union" && type.branches[0] && given !== null) {
    out.varint(0);
    return writeDefault(out, type.branches[0], given, compile);
  }
  if (type.kind === "bytes") return writeBytes(out, Buffer.from(String(given), "latin1"), type.size);
  const isInexact = type.kind === "long" && !Number.isSafeInteger(given);
  if (isInexact || (isObject(given) && Object.keys(given).length > 0))
    throw new Misfit("it is absent, and Millrace writes no default of this kind; select it");
  if (type.kind === "record") throw new Misfit("it is absent; select it");
  compile(type.kind === "string" ? { kind: "string" } : type)(Buffer.from(JSON.stringify(given)), out);
}

function union(branches: DataType[], compile: (type: DataType) => Encode): Encode {
  const rankOf = ({ kind }: DataType): number => PREFERENCE.indexOf(kind) + 1 || Infinity;
  const ranked = branches
    .map((type, index) => ({ type, index, encode: compile(type) }))
    .sort((a, b) => rankOf(a.type) - rankOf(b.type) || 0);
  return (value, out) => {
    const [start, kind] = [out.length, kindOf(value)];
    let misfit: Misfit | undefined;
    budget.spendWork(20 * ranked.length);
    for (const { type, index, encode } of ranked) {
      if (!mayTake(type, kind)) continue;
      try {
        out.varint(index);
        return encode(value, out);
      } catch (error) {
        if (!(error instanceof Misfit)) throw error;
        misfit ??= error;
        out.length = start;
      }
    }
    throw misfit ?? new Misfit(`it is ${kind}, and its union has no such type`);
  };
}

function mayTake(type: DataType, kind: JsonKind): boolean {
  switch (type.kind) {
    case "null":
      return kind === "null";
    case "boolean":
      return kind === "a boolean";
    case "array":
      return kind === "an array";
    case "record":
    case "map":
      return kind === ("isDecimal" in type && type.isDecimal ? "a number" : "an object");
    case "string":
    case "enum":
      return kind === "text" || ("isJson" in type && type.isJson === true);
    default:
      return kind === "a number" || kind === "text";
  }
}
