/**
 * From JSON to Protobuf's binary encoding. As in Protobuf's own libraries, fields go in the order of their numbers and
 * defaults are left out, since a key in other bytes would be another key.
 */
import type { ByteWriter } from "../../runtime/bytes.ts";
import { budget } from "../../sql/budget.ts";
import { MAX_DECODED } from "../decoding.ts";
import * as json from "../encoding.ts";
import { kindOf, Misfit, within, writeVarint } from "../encoding.ts";
import { lazily, type Encode } from "../schema.ts";
import {
  isMap,
  isMessage,
  WIRE,
  wireTypeOf,
  type Enum,
  type Field,
  type Message,
  type Scalar,
} from "./types.ts";
import { FOLDINGS } from "./well-known.ts";

/** The one message that can stand for null. */
const ANY_VALUE = "google.protobuf.Value";
const WORK_PER_MESSAGE = 2000;

export function compileMessageEncoder(root: Message): Encode {
  const enums = lazily(enumeration);
  const messages = lazily((type: Message): Encode => message(type, valueOf));
  let depth = 0;
  const valueOf = (type: Field["type"]): Encode => {
    if (typeof type === "string") return scalar(type);
    if (!isMessage(type)) return enums(type as Enum);
    const encode = messages(type);
    return (value, out) => {
      if (++depth >= MAX_DECODED.depth)
        throw new Misfit(`it nests deeper than ${MAX_DECODED.depth} messages`);
      sized(out, () => encode(value, out));
      depth--;
    };
  };
  return (value, out) => {
    depth = 0;
    messages(root)(value, out);
  };
}

/** Puts the length of what is written before it. */
function sized(out: ByteWriter, write: () => void): void {
  const start = out.length;
  budget.spendWork(WORK_PER_MESSAGE);
  write();
  const body = Buffer.from(out.bytes.subarray(start, out.length));
  out.length = start;
  writeBytes(out, body);
}

function writeBytes(out: ByteWriter, bytes: Buffer): void {
  json.requireRoom(out, bytes.length);
  writeVarint(out, bytes.length);
  out.copy(bytes);
}

function message({ name, fields }: Message, valueOf: (type: Field["type"]) => Encode): Encode {
  const steps = new Map(fields.map((field) => [field.name, { field, encode: member(field, valueOf) }]));
  const [required, folding] = [fields.filter(({ isRequired }) => isRequired), FOLDINGS.get(name)];
  const membersIn = (value: Buffer): Map<string, Buffer> => {
    if (folding === undefined) return json.membersIn(value);
    const parts = Object.entries(folding.unfold(value));
    return new Map(parts.map(([part, it]) => [part, Buffer.isBuffer(it) ? it : Buffer.from(String(it))]));
  };
  return (value, out) => {
    const [members, chosen] = [membersIn(value), new Set<string>()];
    for (const { name } of required)
      if (!members.has(name)) json.refuseMember(name, "it is required, and absent");
    const numberOf = (name: string): number => steps.get(name)?.field.number ?? 0;
    for (const [name, given] of [...members].sort(([a], [b]) => numberOf(a) - numberOf(b))) {
      within(name, () => {
        const { field, encode } = steps.get(name) ?? {};
        if (!field || !encode) throw new Misfit("it has no such field");
        if (kindOf(given) === "null" && !isNullable(field)) {
          const remedy = field.isRepeated ? "use COALESCE" : "make it optional, or use COALESCE";
          throw new Misfit(`it is null, which the field cannot hold; ${remedy}`);
        }
        if (kindOf(given) === "null") return;
        if (field.oneof !== undefined && chosen.size === chosen.add(field.oneof).size)
          throw new Misfit("another member of its oneof has a value too");
        encode(given, out);
      });
    }
  };
}

const isNullable = ({ type, isRepeated, isRequired, hasPresence }: Field): boolean =>
  !isRepeated && !isRequired && (hasPresence || isMessage(type));

function tagged({ number }: Field, wire: number, encode: Encode): Encode {
  const tag = BigInt(number) * 8n + BigInt(wire);
  return (value, out) => {
    writeVarint(out, tag);
    encode(value, out);
  };
}

/** Each default, and a list with no items, is written as nothing but zeros. */
function unlessDefault(field: Field, wire: number, encode: Encode): Encode {
  const tag = BigInt(field.number) * 8n + BigInt(wire);
  return (value, out) => {
    const start = out.length;
    writeVarint(out, tag);
    let at = out.length;
    encode(value, out);
    while (at < out.length && out.bytes[at] === 0) at++;
    if (at === out.length) out.length = start;
  };
}

function member(field: Field, valueOf: (type: Field["type"]) => Encode): Encode {
  const { type, isRepeated, hasPresence } = field;
  if (isMap(field)) return map(field, valueOf);
  const [wire, encode] = [wireTypeOf(type), valueOf(type)];
  if (!isRepeated) return (hasPresence || isMessage(type) ? tagged : unlessDefault)(field, wire, encode);
  const each =
    (item: Encode): Encode =>
    (value, out) =>
      json.itemsIn(value).forEach((it, at) => within(String(at), () => item(it, out)));
  if (wire === WIRE.sized) return each(tagged(field, wire, encode));
  return unlessDefault(field, WIRE.sized, (value, out) => sized(out, () => each(encode)(value, out)));
}

function map(field: Field, valueOf: (type: Field["type"]) => Encode): Encode {
  const [key, value] = (field.type as Message).fields as [Field, Field];
  const part = (it: Field): Encode => tagged(it, wireTypeOf(it.type), valueOf(it.type));
  const [writeKey, writeValue] = [part(key), part(value)];
  const takesNull = isMessage(value.type) && value.type.name === ANY_VALUE;
  const keyIn = (name: string): Buffer =>
    Buffer.from(
      key.type !== "string" && /^(0|-?[1-9]\d*|true|false)$/.test(name) ? name : JSON.stringify(name),
    );
  return (given, out) => {
    for (const [name, item] of json.membersIn(given)) {
      const entry: Encode = () =>
        sized(out, () => {
          writeKey(keyIn(name), out);
          writeValue(item, out);
        });
      if (kindOf(item) === "null" && !takesNull)
        json.refuseMember("*", "it is null, which a map cannot hold");
      within("*", () => tagged(field, WIRE.sized, entry)(item, out));
    }
  };
}

function enumeration({ values }: Enum): Encode {
  const numbers = new Map(values);
  return (value, out) => {
    const number = kindOf(value) === "a number" ? json.unitsIn(value, 0) : numbers.get(json.textIn(value));
    if (number === undefined) throw new Misfit("it is none of the enum's names");
    writeVarint(out, BigInt.asUintN(64, json.withinBits(BigInt(number), 32)));
  };
}

function scalar(type: Scalar): Encode {
  const bits = type === "float" || type.endsWith("32") ? 32 : 64;
  const isSigned = !/^(uint|fixed)/.test(type);
  const whole = (value: Buffer): bigint => json.withinBits(json.unitsIn(value, 0), bits, isSigned);
  if (type === "string") return (value, out) => writeBytes(out, json.utf8In(value));
  if (type === "bytes") return (value, out) => writeBytes(out, json.bytesIn(value));
  if (type === "bool") return (value, out) => out.byte(Number(json.booleanIn(value)));
  if (type === "float" || type === "double")
    return (value, out) => json.writeFloat(out, json.floatIn(value, bits), bits);
  if (type.startsWith("sint")) return (value, out) => json.writeZigzag(out, whole(value));
  if (!type.includes("fixed")) return (value, out) => writeVarint(out, BigInt.asUintN(64, whole(value)));
  return (value, out) => {
    out.reserve(8);
    out.bytes.writeBigUInt64LE(BigInt.asUintN(64, whole(value)), out.length);
    out.length += bits / 8;
  };
}
