/** Reads the schema that Kafka Connect's JsonConverter puts beside each payload. */
import { isObject } from "../../runtime/json.ts";
import type { DataType, RecordType } from "../data-type.ts";
import * as logical from "../logical-types.ts";
import { SchemaError } from "../schema.ts";

/** Its payload passes as it is. */
export const UNTYPED: DataType = { kind: "map", items: { kind: "null" } };

export function connectType(schema: unknown): DataType {
  if (!isObject(schema)) throw new SchemaError("a type is missing");
  const type = requiredType(schema);
  return schema.optional === true ? { kind: "union", branches: [{ kind: "null" }, type] } : type;
}

function requiredType(schema: Record<string, unknown>): DataType {
  const { type, name, parameters, fields, keys } = schema;
  switch (type) {
    case "boolean":
    case "float":
    case "double":
      return { kind: type };
    case "int8":
    case "int16":
    case "int32":
    case "int64":
      return {
        kind: type === "int64" ? "long" : "int",
        logical: logical.OVER_INTEGERS.get(name),
        bits: Number(type.slice(3)),
      };
    case "string":
      return { kind: "string", isJson: name === logical.JSON_COLUMN };
    case "bytes":
      return { kind: "bytes", logical: decimalOf(name, parameters) };
    case "array":
      return { kind: "array", items: connectType(schema.items) };
    case "map":
      // With other keys than strings, it is a list of pairs.
      return isObject(keys) && keys.type === "string"
        ? { kind: "map", items: connectType(schema.values) }
        : UNTYPED;
    case "struct":
      if (!Array.isArray(fields)) throw new SchemaError("a struct has no list of fields");
      return {
        kind: "record",
        isDecimal: name === logical.VARIABLE_DECIMAL,
        fields: fields.map(fieldOf),
      };
    default:
      throw new SchemaError(`Kafka Connect has no type ${JSON.stringify(type)}`);
  }
}

function fieldOf(schema: unknown): RecordType["fields"][number] {
  if (!isObject(schema) || typeof schema.field !== "string") throw new SchemaError("a field has no name");
  return { name: schema.field, type: connectType(schema), default: schema.default };
}

export const decimalOf = (name: unknown, parameters: unknown): logical.OverBytes | undefined =>
  name === logical.CONNECT_DECIMAL && isObject(parameters)
    ? logical.decimal(parameters.scale, parameters["connect.decimal.precision"])
    : undefined;
