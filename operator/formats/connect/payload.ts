/** Between a payload of Kafka Connect's JSON and the JSON that a query sees. They differ only in their logical types. */
import type { ByteWriter } from "../../runtime/bytes.ts";
import { budget } from "../../sql/budget.ts";
import { itemsOf, membersOf } from "../../sql/json/text.ts";
import { foldDecimal, jsonIn, unfoldDecimal, type DataType } from "../data-type.ts";
import { damaged, type Decoding } from "../decoding.ts";
import * as json from "../encoding.ts";
import { kindOf, Misfit, within } from "../encoding.ts";
import { integerIn } from "../logical-types.ts";
import type { Selection } from "../schema.ts";
import { UNTYPED } from "./types.ts";

const WORK_PER_VALUE = 300;

const required = (type: DataType): DataType => (type.kind === "union" ? (type.branches[1] ?? UNTYPED) : type);

function writeList<Item>(
  out: ByteWriter,
  brackets: string,
  items: Iterable<Item>,
  write: (item: Item) => void,
): void {
  let separator = "";
  out.text(brackets.charAt(0));
  for (const item of items) {
    out.text(separator);
    write(item);
    separator = ",";
  }
  out.text(brackets.charAt(1));
}

/** A value that is not spelt as its type says passes as it is, as does a decimal under `decimal.format=NUMERIC`. */
export function decodePayload(io: Decoding, value: Buffer, declared: DataType, selection: Selection): void {
  const [{ out }, type, kind] = [io, required(declared), kindOf(value)];
  const start = out.length;
  io.count(1);
  budget.spendWork(WORK_PER_VALUE);
  if (type === UNTYPED) return out.copy(value);
  if (type.kind === "array" && kind === "an array")
    return writeList(out, "[]", itemsOf(value), (item) => decodePayload(io, item, type.items, undefined));
  if ((type.kind === "record" || type.kind === "map") && kind === "an object") {
    const isDecimal = type.kind === "record" && type.isDecimal;
    const members = [...membersOf(value)].filter(([name]) => isDecimal || selection?.has(name) !== false);
    writeList(out, "{}", members, ([name, member]) => {
      out.text(`${JSON.stringify(name)}:`);
      decodePayload(io, member, typeIn(type, name) ?? UNTYPED, selection?.get(name));
    });
    return isDecimal ? foldDecimal(io, start) : undefined;
  }
  try {
    if ((type.kind === "int" || type.kind === "long") && type.logical && kind === "a number")
      return io.ascii(type.logical.toJson(json.withinBits(json.unitsIn(value, 0), 64)));
    if (type.kind === "bytes" && type.logical && kind === "text") {
      const bytes = json.bytesIn(value);
      return io.ascii(type.logical.toJson(bytes, 0, bytes.length));
    }
    const isColumn = type.kind === "string" && type.isJson && kind === "text";
    out.copy((isColumn ? jsonIn(json.utf8In(value)) : undefined) ?? value);
  } catch (error) {
    throw error instanceof Misfit ? damaged(`a value is not of its logical type: ${error.message}`) : error;
  }
}

const fieldsByName = new WeakMap<DataType, Map<string, DataType>>();

function typeIn(type: DataType, name: string): DataType | undefined {
  if (type.kind !== "record") return "items" in type ? type.items : undefined;
  const fields = fieldsByName.get(type) ?? new Map(type.fields.map((it) => [it.name, it.type]));
  fieldsByName.set(type, fields);
  return fields.get(name);
}

export function encodePayload(value: Buffer, out: ByteWriter, declared: DataType): void {
  const type = required(declared);
  const write = (text: string): void => {
    json.requireRoom(out, text.length);
    out.text(text);
  };
  const member = ([name, item]: [string, Buffer], label = name): void => {
    write(`${JSON.stringify(name)}:`);
    within(label, () => encodePayload(item, out, typeIn(type, name) ?? UNTYPED));
  };
  if (type === UNTYPED || (type !== declared && kindOf(value) === "null")) return out.copy(value);
  switch (type.kind) {
    case "int":
    case "long":
      return out.text(String(json.withinBits(integerIn(value, type.logical), type.bits ?? 64)));
    case "bytes":
      return out.text(`"${(type.logical?.fromJson(value) ?? json.bytesIn(value)).toString("base64")}"`);
    case "string":
      return type.isJson
        ? out.text(JSON.stringify(value.toString()))
        : out.copy(json.expectKind(value, "text"));
    case "array":
      return writeList(out, "[]", json.itemsIn(value).entries(), ([at, item]) =>
        within(String(at), () => encodePayload(item, out, type.items)),
      );
    case "map":
      return writeList(out, "{}", json.membersIn(value), (entry) => member(entry, "*"));
    case "record": {
      const members = json.membersIn(type.isDecimal ? unfoldDecimal(value) : value);
      for (const name of members.keys())
        if (!typeIn(type, name)) json.refuseMember(name, "it has no such field");
      return writeList(out, "{}", type.fields, ({ name, default: given }) =>
        members.has(name) || given === undefined
          ? member([name, members.get(name) ?? json.NULL])
          : write(`${JSON.stringify(name)}:${JSON.stringify(given)}`),
      );
    }
    case "float":
    case "double":
      json.floatIn(value, type.kind === "float" ? 32 : 64);
      return out.copy(value);
    default:
      return out.copy(json.expectKind(value, "a boolean"));
  }
}
