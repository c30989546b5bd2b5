import type { Encoding } from "../api/formats.ts";
import { budget } from "../sql/budget.ts";
import { compileAvroDecoder } from "./avro/decoder.ts";
import { compileAvroEncoder } from "./avro/encoder.ts";
import { parseAvro } from "./avro/types.ts";
import { connectSchema } from "./connect/envelope.ts";
import { shapeOf } from "./data-type.ts";
import { jsonSchema } from "./json-schema/schema.ts";
import { protobufSchema } from "./protobuf/schema.ts";
import { MAX_SCHEMA_BYTES, SchemaError, type Schema, type SchemaText, type Shape } from "./schema.ts";

/** As a registry names the formats that it keeps. */
export const SCHEMA_TYPES: Partial<Record<string, SchemaText["type"]>> = {
  Avro: "AVRO",
  Protobuf: "PROTOBUF",
  JsonSchema: "JSON",
};

/** Throws `SchemaError`. */
export function compileSchema({ type, text, references = [] }: SchemaText): Schema {
  if (references.reduce((sum, it) => sum + it.length, text.length) > MAX_SCHEMA_BYTES)
    throw new SchemaError(`with its references it is larger than the limit of ${MAX_SCHEMA_BYTES} bytes`);
  if (type === "PROTOBUF") return protobufSchema(text, references);
  if (type === "JSON") return jsonSchema(text);
  const root = parseAvro(text, references);
  return {
    shape: shapeOf(root),
    decoder: (selection) => compileAvroDecoder(root, selection),
    encoder: () => compileAvroEncoder(root),
  };
}

/** One that a spec gives. Throws `SchemaError`. */
export function declaredSchema(format: string, text: string): Omit<Schema, "decoder"> {
  const type = SCHEMA_TYPES[format];
  budget.renew();
  return type === undefined ? connectSchema(text) : compileSchema({ type, text });
}

/** That of a topic's values, if it gives a schema that can be read. */
export function declaredShape({ format, schema }: Encoding): Shape | undefined {
  try {
    return format && schema !== undefined ? declaredSchema(format, schema).shape : undefined;
  } catch (error) {
    if (error instanceof SchemaError) return undefined;
    throw error;
  }
}
