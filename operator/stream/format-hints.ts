/** Where a record's fault most likely comes from how its topic is declared or written. A hint follows the fault's message. */
import { hasPrefix, idInHeaders } from "../formats/framing.ts";
import type { SourceDecoding } from "../plan/formats.ts";
import type { SourceRecord } from "../runtime/record.ts";
import type { Fault } from "./admission.ts";

/** As Kafka Connect writes it. A table may have a column of either name. */
const WITH_SCHEMA = /^\s*\{\s*"(schema|payload)"/;

export function hintFor(
  { reason, message }: Fault,
  record: SourceRecord,
  decoding: SourceDecoding | undefined,
): string {
  const original = record.hasOriginal ? record.original : record;
  if (reason === "InvalidJson") {
    const [part, field] = message.startsWith("the key")
      ? (["key", "keyFormat"] as const)
      : (["value", "format"] as const);
    const isFramed = hasPrefix(original[part]) || idInHeaders(original.headers, part) !== undefined;
    return isFramed
      ? `; it seems to name a schema in a registry, so set ${field}: Avro, Protobuf or JsonSchema on the topic`
      : "";
  }
  const lacksSchema =
    decoding?.envelope &&
    (decoding.format ?? "Connect") === "Connect" &&
    !WITH_SCHEMA.test(original.value.view()?.toString("latin1", 0, 64) ?? "");
  return lacksSchema && reason === "EvaluationFailed" && /numeric|number|add up/.test(message)
    ? "; without schemas Debezium's decimals cannot be read, so give the connector decimal.handling.mode=string or value.converter.schemas.enable=true"
    : "";
}
