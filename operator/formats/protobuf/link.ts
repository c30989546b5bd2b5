/** Resolves the names of types, and refuses the messages that protoc would and that could not be decoded. */
import { SchemaError } from "../schema.ts";
import {
  isMessage,
  messagesIn,
  refuseGroup,
  type Enum,
  type Field,
  type File,
  type Message,
} from "./types.ts";

const MAX_FIELD_NUMBER = 2 ** 29 - 1;
/** Each name is looked for in each of them. It is protoc's limit too. */
const MAX_PACKAGE_LEVELS = 101;

/** A package, a message or an enum. */
interface Scope {
  outer: Scope | undefined;
  inner: Map<string, Scope>;
  type?: Enum | Message;
}

function enter(outer: Scope, name: string): Scope {
  const scope = outer.inner.get(name) ?? { outer, inner: new Map() };
  outer.inner.set(name, scope);
  return scope;
}

/** Resolves all that the last file's messages can reach. A later file's type takes the place of an earlier one's. */
export function link(files: File[]): void {
  const root: Scope = { outer: undefined, inner: new Map() };
  const scopes = new Map<File | Enum, Scope>();
  for (const file of files) {
    const levels = file.name === "" ? [] : file.name.split(".");
    if (levels.length > MAX_PACKAGE_LEVELS)
      throw new SchemaError(`its package has more than ${MAX_PACKAGE_LEVELS} levels`);
    scopes.set(file, levels.reduce(enter, root));
    for (const part of [file, ...messagesIn(file)])
      for (const type of [...part.enums, ...part.nested]) {
        const scope = enter(scopes.get(part) ?? root, type.name.slice(type.name.lastIndexOf(".") + 1));
        scope.type = type;
        scopes.set(type, scope);
      }
  }
  const reached = new Set(files.slice(-1).flatMap(messagesIn));
  for (const message of reached) {
    for (const field of message.fields) {
      if (typeof field.type === "object" && "unresolved" in field.type)
        field.type = resolve(root, scopes.get(message) ?? root, field.type.unresolved);
      if (isMessage(field.type)) reached.add(field.type);
      checkField(message, field);
    }
    for (const part of ["name", "number"] as const)
      if (new Set(message.fields.map((it) => it[part])).size < message.fields.length)
        throw new SchemaError(`two fields of ${message.name} have one ${part}`);
    if (message.isMapEntry) settleEntry(message);
  }
}

function resolve(root: Scope, from: Scope, name: string): Enum | Message {
  const [start, steps] = name.startsWith(".") ? [root, name.slice(1).split(".")] : [from, name.split(".")];
  for (let outer: Scope | undefined = start; outer !== undefined; outer = outer.outer) {
    let found: Scope | undefined = outer;
    for (const step of steps) if ((found = found.inner.get(step)) === undefined) break;
    if (found?.type !== undefined) return found.type;
  }
  throw new SchemaError(`there is no type ${name}`);
}

function checkField(message: Message, { name, number, type, isRepeated, isDelimited }: Field): void {
  if (!(number >= 1 && number <= MAX_FIELD_NUMBER))
    throw new SchemaError(`${message.name}.${name} has no number from 1 to ${MAX_FIELD_NUMBER}`);
  if (!isMessage(type)) return;
  if (type.isMapEntry && !isRepeated)
    throw new SchemaError(`${message.name}.${name} is a map's entry, outside a map`);
  if (isDelimited && !type.isMapEntry && !message.isMapEntry) throw refuseGroup(message, name);
}

/** An entry may be spelt out as a message, with its fields in any order and with any label. */
function settleEntry({ name, fields }: Message): void {
  const [key, value, other] = fields.sort((a, b) => a.number - b.number);
  const isKey = typeof key?.type === "string" && !["float", "double", "bytes"].includes(key.type);
  if (!isKey || key.isRepeated || value?.number !== 2 || value.isRepeated || other !== undefined)
    throw new SchemaError(`${name} needs one key, which is an integer, a bool or a string, and one value`);
  for (const field of fields)
    Object.assign(field, { hasPresence: false, isRequired: false, oneof: undefined });
}
