/** From JSON to Avro's binary encoding. */
import { Span, type ByteWriter } from "../../runtime/bytes.ts";
import { budget } from "../../sql/budget.ts";
import { unfoldDecimal, type DataType, type RecordType } from "../data-type.ts";
import * as json from "../encoding.ts";
import { kindOf, Misfit, within, type JsonKind } from "../encoding.ts";
import { MAX_DECODED } from "../decoding.ts";
import { integerIn } from "../logical-types.ts";
import { hasMembers, lazily, type Encode } from "../schema.ts";

/** Of the branches that could take a value, one that gives it back as it was comes first. */
const PREFERENCE = ["null", "boolean", "enum", "string", "int", "long", "bytes", "double", "float"];
const WORK_PER_DEFAULT = 500;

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
  json.requireRoom(out, bytes.length);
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
      if (typeof key === "string") writeBytes(out, json.utf8Of(key));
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
    fallback:
      given === undefined ? undefined : (out: ByteWriter) => writeDefault(out, type, given, compile, 0),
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

/** A default is spelt as its underlying type, with a character for each byte. That of a union is of the first branch that takes it. */
function writeDefault(
  out: ByteWriter,
  type: DataType,
  given: unknown,
  compile: (type: DataType) => Encode,
  depth: number,
): void {
  budget.spendWork(WORK_PER_DEFAULT);
  // The default of a record's field may hold that record again.
  if (depth > MAX_DECODED.depth) throw new Misfit("it is absent, and its default has no end");
  const write = (inner: DataType, value: unknown): void =>
    writeDefault(out, inner, value, compile, depth + 1);
  if (type.kind === "union")
    return writeFirst(out, type.branches.entries(), (branch) => write(branch, given));
  if (type.kind === "bytes" && typeof given === "string")
    return writeBytes(out, Buffer.from(given, "latin1"), type.size);
  if (type.kind === "record" && hasMembers(given)) {
    for (const field of type.fields)
      write(field.type, Object.hasOwn(given, field.name) ? given[field.name] : field.default);
  } else if ((type.kind === "array" && Array.isArray(given)) || (type.kind === "map" && hasMembers(given))) {
    const items = Object.entries(given);
    if (items.length > 0) out.varint(items.length);
    for (const [key, item] of items) {
      if (type.kind === "map") writeBytes(out, Buffer.from(key));
      write(type.items, item);
    }
    out.varint(0);
  } else if (
    given === undefined ||
    Array.isArray(given) ||
    hasMembers(given) ||
    "items" in type ||
    "fields" in type
  )
    throw new Misfit("it is absent, and its default is not of its type");
  else {
    const value = Buffer.from(JSON.stringify(given));
    budget.spendWork(value.length);
    compile(type.kind === "string" ? { kind: "string" } : type)(value, out);
  }
}

/** Writes the index and the value of the first branch that has no `Misfit`, or throws that of the first. */
function writeFirst<Branch>(
  out: ByteWriter,
  branches: Iterable<[index: number, branch: Branch]>,
  write: (branch: Branch) => void,
): void {
  const start = out.length;
  let misfit: Misfit | undefined;
  for (const [index, branch] of branches) {
    try {
      out.varint(index);
      return write(branch);
    } catch (error) {
      json.noteRethrow();
      if (!(error instanceof Misfit)) throw error;
      misfit ??= error;
      out.length = start;
    }
  }
  throw misfit ?? new Misfit("its union has no types");
}

/** A time takes a number too, but would give it back as text. */
function rankOf(type: DataType, kind: JsonKind): number {
  if (type.kind === "record" && type.isDecimal) return PREFERENCE.indexOf("bytes");
  const isTime = (type.kind === "int" || type.kind === "long") && type.logical !== undefined;
  const rank = isTime && kind === "a number" ? -1 : PREFERENCE.indexOf(type.kind);
  return rank < 0 ? PREFERENCE.length : rank;
}

function union(branches: DataType[], compile: (type: DataType) => Encode): Encode {
  const all = branches.map((type, index) => ({ type, index, encode: compile(type) }));
  const byKind = new Map<JsonKind, [number, Encode][]>();
  const takersOf = (kind: JsonKind): [number, Encode][] =>
    all
      .filter(({ type }) => mayTake(type, kind))
      .sort((a, b) => rankOf(a.type, kind) - rankOf(b.type, kind))
      .map(({ index, encode }) => [index, encode]);
  return (value, out) => {
    const kind = kindOf(value);
    const takers = byKind.get(kind) ?? takersOf(kind);
    byKind.set(kind, takers);
    if (takers.length === 0) throw new Misfit(`it is ${kind}, and its union has no such type`);
    writeFirst(out, takers, (encode) => encode(value, out));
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
    case "bytes":
      return kind === "text" || (kind === "a number" && type.logical !== undefined);
    default:
      return kind === "a number" || kind === "text";
  }
}
