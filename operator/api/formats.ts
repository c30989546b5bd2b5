/** How a topic's keys and values are encoded. */
import * as z from "zod";
import { MAX_SCHEMA_LENGTH } from "./limits.ts";

const format = z.enum(["Json", "Connect", "Avro", "Protobuf", "JsonSchema"]);
const keyFormat = z.enum([...format.options, "Int32", "Int64", "Bytes"]);
const envelope = z.enum(["Debezium"]);
const schema = z.string().min(1).max(MAX_SCHEMA_LENGTH);

export const encodingFields = {
  format: format.optional().describe("How values are encoded. Defaults to Json."),
  keyFormat: keyFormat.optional().describe("How keys are encoded. Without it, a key is text."),
  schema: schema.optional().describe("The text of the values' schema, which the operator registers."),
  keySchema: schema.optional().describe("The same for the keys."),
};

export const envelopeField = envelope
  .optional()
  .describe("Each record is a change event of a database's table, so the topic is a table.");

export const encoding = z.object(encodingFields);

/** What a topic's readers need to know. */
export const topicFormats = z.object({
  format: format.optional(),
  keyFormat: keyFormat.optional(),
  envelope: envelope.optional(),
  /** By Kafka name, the topics under whose subjects its schemas may be: itself, and any whose bytes it has passed on. */
  origins: z.array(z.string()).optional(),
});

export type Format = z.infer<typeof keyFormat>;
export type Encoding = z.infer<typeof encoding>;
export type TopicFormats = z.infer<typeof topicFormats>;

export const PARTS = ["value", "key"] as const;
export type Part = (typeof PARTS)[number];

/** The names of each part's fields. */
export const FIELDS_OF = {
  value: { format: "format", schema: "schema" },
  key: { format: "keyFormat", schema: "keySchema" },
} as const;

/** Whether each record names its schema in a registry. To read, any of these takes all three. */
export const isFramed = (format: Format | undefined): boolean =>
  format === "Avro" || format === "Protobuf" || format === "JsonSchema";

/** Nothing for a topic of plain JSON with text keys. */
export function formatsIn({ format, keyFormat, envelope, origins }: TopicFormats): TopicFormats | undefined {
  const own = format === "Json" ? undefined : format;
  if ((own ?? keyFormat ?? envelope) === undefined) return undefined;
  return { format: own, keyFormat, envelope, origins };
}
