/** Reads a .proto file. Only the library's parser is used: resolving its types would generate code from their names. */
import protobuf from "protobufjs";
import { MAX_DECODED } from "../decoding.ts";
import { SchemaError } from "../schema.ts";
import { qualified, typeNamed, type Field, type File, type Message } from "./types.ts";

interface Outline {
  syntax: string;
  /** By a message's name, those of its nested messages and its maps, in the order of the text. The library keeps none. */
  order: Map<string, string[]>;
}

export function parseProtoText(text: string): File {
  try {
    const outline = outlineOf(text);
    const { root, package: name = "" } = protobuf.parse(text, { keepCase: true });
    const home = name === "" ? root : root.define(name);
    return partsOf(home, name, { ...outline, prefix: name, isImplicit: outline.syntax === "proto3" });
  } catch (error) {
    throw error instanceof SchemaError ? error : new SchemaError((error as Error).message.slice(0, 200));
  }
}

function outlineOf(text: string): Outline {
  const [tokens, order] = [protobuf.tokenize(text, false), new Map<string, string[]>()];
  const [scopes, last] = [[""], ["", "", ""]];
  let syntax = "proto2";
  for (let token; (token = tokens.next()) !== null; last.shift(), last.push(token)) {
    const [scope = "", [first, second, third = ""]] = [scopes.at(-1), last];
    if ((first === "syntax" || first === "edition") && second === "=" && scopes.length === 1) syntax = token;
    const isMessage = token === "{" && second === "message";
    if (isMessage || (token === "=" && second === ">")) {
      const names = order.get(scope) ?? [];
      order.set(scope, names);
      names.push(third);
    }
    if (token === "{") scopes.push(isMessage ? qualified(scope, third) : scope);
    else if (token === "}") scopes.pop();
    if (scopes.length > MAX_DECODED.depth)
      throw new SchemaError(`it nests deeper than ${MAX_DECODED.depth} levels`);
  }
  return { syntax, order };
}

type Context = Outline & { prefix: string; isImplicit: boolean };

/** An edition says it in an option, which the types within inherit. */
function isImplicitIn({ options }: protobuf.ReflectionObject, outer: boolean): boolean {
  const presence: unknown = options?.["features.field_presence"];
  return presence === undefined ? outer : presence === "IMPLICIT";
}

function partsOf(parent: protobuf.NamespaceBase, name: string, outer: Context): File {
  const context = { ...outer, isImplicit: isImplicitIn(parent, outer.isImplicit) };
  return {
    nested: parent.nestedArray.flatMap((it) =>
      it instanceof protobuf.Type ? messageOf(it, name, context) : [],
    ),
    enums: parent.nestedArray.flatMap((it) =>
      it instanceof protobuf.Enum
        ? { name: qualified(name, it.name), values: Object.entries(it.values) }
        : [],
    ),
  };
}

function messageOf(type: protobuf.Type, scope: string, context: Context): Message {
  const name = qualified(scope, type.name);
  const { nested, enums } = partsOf(type, name, context);
  const parts = new Map(nested.map((it) => [it.name.slice(name.length + 1), it]));
  const fields = type.fieldsArray.map((given) => {
    const field = fieldOf(given, context);
    const inner = type.get(given.type);
    if (inner !== null && "group" in inner && inner.group === true)
      throw new SchemaError(`${name}.${given.name} is a group, which Millrace does not read`);
    if (!(given instanceof protobuf.MapField)) return field;
    const part = { ...field, isRepeated: false, hasPresence: false };
    const entry: Message = {
      ...{ name: `${name}.${given.name} entry`, nested: [], enums: [], isMapEntry: true },
      fields: [
        { ...part, name: "key", number: 1, type: typeNamed(given.keyType) },
        { ...part, name: "value", number: 2 },
      ],
    };
    parts.set(given.name, entry);
    return { ...field, type: entry, isRepeated: true };
  });
  const order = context.order.get(name.slice(context.prefix === "" ? 0 : context.prefix.length + 1)) ?? [];
  const ordered = new Set([...order.flatMap((it) => parts.get(it) ?? []), ...parts.values()]);
  return { name, fields, nested: [...ordered], enums, isMapEntry: type.options?.map_entry === true };
}

function fieldOf(field: protobuf.Field, { isImplicit }: Context): Field {
  const { name, id: number, repeated: isRepeated, partOf } = field;
  return {
    ...{ name, number, isRepeated, type: typeNamed(field.type), oneof: partOf?.name },
    isRequired: (field as { rule?: string }).rule === "required",
    hasPresence: partOf !== null || !isImplicitIn(field, isImplicit),
  };
}
