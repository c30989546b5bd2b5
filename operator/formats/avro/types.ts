/** Reads an Avro schema. The libraries that do so go on to generate code from it. */
import { isObject } from "../../runtime/json.ts";
import type { DataType, RecordType } from "../data-type.ts";
import * as logical from "../logical-types.ts";
import { parseSchemaJson, qualified, SchemaError } from "../schema.ts";

type Attributes = Record<string, unknown>;

const PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"] as const;

/** `references` define names that it uses. */
export function parseAvro(text: string, references: readonly string[] = []): DataType {
  const names = new Names();
  for (const reference of references) names.parse(parseSchemaJson(reference), "");
  return names.parse(parseSchemaJson(text), "");
}

class Names {
  readonly #defined = new Map<string, DataType>();

  parse(schema: unknown, space: string): DataType {
    if (Array.isArray(schema)) {
      const branches = schema.map((it) => this.parse(it, space));
      if (branches.some(({ kind }) => kind === "union")) throw new SchemaError("a union holds a union");
      return { kind: "union", branches };
    }
    const attributes = isObject(schema) ? schema : { type: schema };
    const { type } = attributes;
    if (isObject(type)) return this.parse(type, space);
    switch (type) {
      case "record":
      case "error":
        return this.#record(attributes, space);
      case "enum":
        return this.#define(attributes, space, { kind: "enum", symbols: symbolsOf(attributes) })[0];
      case "fixed":
        return this.#define(attributes, space, fixedOf(attributes))[0];
      case "array":
      case "map":
        return { kind: type, items: this.parse(attributes[type === "map" ? "values" : "items"], space) };
      default:
        return primitiveOf(attributes) ?? this.#named(type, space);
    }
  }

  #record(attributes: Attributes, outer: string): DataType {
    const record: RecordType = { kind: "record", fields: [] };
    const [, name] = this.#define(attributes, outer, record);
    const space = name.slice(0, Math.max(0, name.lastIndexOf(".")));
    if (!Array.isArray(attributes.fields)) throw new SchemaError(`the record ${name} has no list of fields`);
    record.fields = attributes.fields.map((field: unknown) => {
      if (!isObject(field) || typeof field.name !== "string")
        throw new SchemaError(`a field of ${name} has no name`);
      return { name: field.name, type: this.parse(field.type, space), default: field.default };
    });
    if (new Set(record.fields.map((it) => it.name)).size < record.fields.length)
      throw new SchemaError(`two fields of ${name} have one name`);
    record.isDecimal = name === logical.VARIABLE_DECIMAL;
    return record;
  }

  #define({ type, name, namespace }: Attributes, outer: string, defined: DataType): [DataType, string] {
    if (typeof name !== "string") throw new SchemaError(`a ${String(type)} has no name`);
    const fullName = fullNameOf(name, typeof namespace === "string" ? namespace : outer);
    this.#defined.set(fullName, defined);
    return [defined, fullName];
  }

  #named(name: unknown, space: string): DataType {
    if (typeof name !== "string") throw new SchemaError("a type is missing");
    const found = this.#defined.get(fullNameOf(name, space)) ?? this.#defined.get(name);
    if (found === undefined) throw new SchemaError(`there is no type ${name}`);
    return found;
  }
}

const fullNameOf = (name: string, space: string): string => qualified(name.includes(".") ? "" : space, name);

function symbolsOf({ symbols }: Attributes): string[] {
  if (Array.isArray(symbols) && symbols.every((it) => typeof it === "string")) return symbols;
  throw new SchemaError("an enum has no list of symbols");
}

/** A logical type that is unknown, or does not go with its type, is passed over, as Avro's specification says. */
function primitiveOf(attributes: Attributes): DataType | undefined {
  const kind = PRIMITIVES.find((it) => it === attributes.type);
  const { logicalType, "connect.name": connectName } = attributes;
  switch (kind) {
    case "int":
    case "long":
      return {
        kind,
        logical: logical.OVER_INTEGERS.get(logicalType) ?? logical.OVER_INTEGERS.get(connectName),
      };
    case "bytes":
      return { kind, logical: logicalType === "big-decimal" ? logical.BIG_DECIMAL : decimalOf(attributes) };
    case "string":
      return { kind, isJson: connectName === logical.JSON_COLUMN };
    default:
      return kind && { kind };
  }
}

function fixedOf(attributes: Attributes): DataType {
  const { size, logicalType } = attributes;
  if (typeof size !== "number" || !Number.isSafeInteger(size) || size < 0 || size > 2 ** 24)
    throw new SchemaError("a fixed type has no size up to 16 MiB");
  if (logicalType === "uuid" && size === 16) return { kind: "bytes", size, logical: logical.UUID };
  if (logicalType === "duration" && size === 12)
    return { kind: "bytes", size, logical: logical.CALENDAR_DURATION };
  return { kind: "bytes", size, logical: decimalOf(attributes, size) };
}

function decimalOf(attributes: Attributes, size?: number): logical.OverBytes | undefined {
  const {
    logicalType,
    scale,
    precision,
    "connect.name": name,
    "connect.parameters": parameters,
  } = attributes;
  if (logicalType === "decimal") return logical.decimal(scale, precision, size);
  return name === logical.CONNECT_DECIMAL && isObject(parameters)
    ? logical.decimal(parameters.scale, undefined, size)
    : undefined;
}
