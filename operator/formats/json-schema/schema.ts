/** A JSON Schema. A record that is read is taken as its writer left it, but for Kafka Connect's logical types. */
import { isObject } from "../../runtime/json.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { JsonScanner } from "../../sql/json/scanner.ts";
import { decodePayload } from "../connect/payload.ts";
import { decimalOf, UNTYPED } from "../connect/types.ts";
import type { DataType } from "../data-type.ts";
import { JSON_COLUMN, OVER_INTEGERS, VARIABLE_DECIMAL } from "../logical-types.ts";
import { ANY_SHAPE, hasMembers, parseSchemaJson, SchemaError, type Schema, type Shape } from "../schema.ts";
import { compileValidator } from "./validator.ts";

const scanner = new JsonScanner();

export function jsonSchema(text: string): Schema {
  const root = parseSchemaJson(text);
  if (typeof root !== "boolean" && !hasMembers(root)) throw new SchemaError("it is no object");
  const type = logicalTypesIn(root);
  return {
    shape: shapeOf(root),
    decoder: (selection) => (io) => {
      const fault = scanner.scan(io.bytes, io.at, io.end);
      if (fault !== undefined) throw new EvaluationError(fault, "InvalidJson");
      decodePayload(io, io.bytes.subarray(scanner.starts[0], scanner.ends[0]), type, selection);
    },
    encoder() {
      if (type !== UNTYPED)
        throw new SchemaError("it has Kafka Connect's logical types; use format: Connect");
      const validate = compileValidator(root);
      return (json, out) => {
        validate(json);
        out.copy(json);
      };
    },
  };
}

/** Connect's converter puts a logical type's name in `title`, and an optional value in a `oneOf` with null. */
function logicalTypesIn(schema: unknown): DataType {
  if (!isObject(schema)) return UNTYPED;
  const { title, oneOf, properties, items } = schema;
  const [integer, decimal] = [OVER_INTEGERS.get(title), decimalOf(title, schema["connect.parameters"])];
  if (integer && String(title).includes(".")) return { kind: "long", logical: integer };
  if (decimal) return { kind: "bytes", logical: decimal };
  if (title === JSON_COLUMN) return { kind: "string", isJson: true };
  if (Array.isArray(oneOf) && oneOf.length === 2)
    return oneOf.map(logicalTypesIn).find((it) => it !== UNTYPED) ?? UNTYPED;
  const item = logicalTypesIn(items);
  if (item !== UNTYPED) return { kind: "array", items: item };
  const fields = Object.entries(isObject(properties) ? properties : {})
    .map(([name, it]) => ({ name, type: logicalTypesIn(it) }))
    .filter(({ type }) => type !== UNTYPED);
  const isDecimal = title === VARIABLE_DECIMAL;
  return fields.length > 0 || isDecimal ? { kind: "record", fields, isDecimal } : UNTYPED;
}

/** A field that `properties` does not list is taken for a slip, though the schema may allow it. */
function shapeOf(schema: unknown): Shape {
  if (!isObject(schema) || !isObject(schema.properties)) return ANY_SHAPE;
  const { properties, additionalProperties } = schema;
  const isOpen = ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"].some((it) => it in schema);
  if (isOpen || additionalProperties) return ANY_SHAPE;
  return () => new Map(Object.entries(properties).map(([name, it]) => [name, shapeOf(it)]));
}
