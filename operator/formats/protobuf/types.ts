/** Protobuf's messages, as they are declared and once their names are resolved. */
import { SchemaError } from "../schema.ts";

/** In the order of their numbers in a descriptor, from 1. */
// prettier-ignore
export const SCALARS = [
  "double", "float", "int64", "uint64", "int32", "fixed64", "fixed32", "bool", "string", "group", "message", "bytes", "uint32",
  "enum", "sfixed32", "sfixed64", "sint32", "sint64",
] as const;

export type Scalar = Exclude<(typeof SCALARS)[number], "group" | "message" | "enum">;

export const WIRE = { varint: 0, fixed64: 1, sized: 2, fixed32: 5 };

export interface Enum {
  /** In full, as a message's is. */
  name: string;
  values: [name: string, number: number][];
}

export interface Field {
  name: string;
  number: number;
  /** A name, until `link` has resolved it. */
  type: Scalar | Enum | Message | { unresolved: string };
  isRepeated: boolean;
  isRequired: boolean;
  /** Whether a scalar that is absent differs from its default. */
  hasPresence: boolean;
  oneof: string | undefined;
  /** An edition's way to say that a message is a group. */
  isDelimited: boolean;
}

export interface Message {
  name: string;
  fields: Field[];
  /** With the entries of its maps, where protoc puts them. */
  nested: Message[];
  enums: Enum[];
  isMapEntry: boolean;
}

/** Its name is its package. */
export type File = Pick<Message, "name" | "nested" | "enums">;

export const isMessage = (type: Field["type"]): type is Message =>
  typeof type === "object" && "fields" in type;

export const isMap = ({ type, isRepeated }: Field): boolean =>
  isRepeated && isMessage(type) && type.isMapEntry;

export function wireTypeOf(type: Field["type"]): number {
  if (typeof type !== "string") return isMessage(type) ? WIRE.sized : WIRE.varint;
  if (type === "string" || type === "bytes") return WIRE.sized;
  if (type === "double" || type.endsWith("fixed64")) return WIRE.fixed64;
  return type === "float" || type.endsWith("fixed32") ? WIRE.fixed32 : WIRE.varint;
}

export function typeNamed(name: string): Field["type"] {
  const isScalar = SCALARS.some((it) => it === name) && !["group", "message", "enum"].includes(name);
  return isScalar ? (name as Scalar) : { unresolved: name };
}

export const refuseGroup = (message: { name: string }, field: string): SchemaError =>
  new SchemaError(`${message.name}.${field} is a group, which Millrace does not read`);

export function messagesIn({ nested }: File): Message[] {
  const all = [...nested];
  for (const message of all) for (const inner of message.nested) all.push(inner);
  return all;
}
