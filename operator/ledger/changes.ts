import { jsonRecord, type RecordContent } from "../runtime/record.ts";
import { FORMATS, topicKey, type Entries, type Table } from "./entries.ts";
import type { NamespaceEntry, PipelineEntry, TopicEntry } from "./entries.ts";

/** Sets one entry, or with null removes it. */
export type Change<Name extends Table = Table> = {
  [Each in Name]: { table: Each; key: string; value: Entries[Each] | null };
}[Name];

export const putNamespace = (value: NamespaceEntry): Change => ({
  table: "namespace",
  key: value.name,
  value,
});
export const putTopic = (value: TopicEntry): Change => ({ table: "topic", key: topicKey(value), value });
export const putPipeline = (value: PipelineEntry): Change => ({
  table: "pipeline",
  key: topicKey(value),
  value,
});
export const remove = (table: Table, key: string): Change => ({ table, key, value: null });

export function encodeChange<Name extends Table>(
  { table, key, value }: Change<Name>,
  now: number,
): RecordContent {
  return jsonRecord(`${table}/${key}`, value && FORMATS[table].stamp(value), now);
}

export function decodeChange(recordKey: string, text: string | null): Change {
  const [, table = "", key = ""] = /^([^/]*)\/(.*)$/s.exec(recordKey) ?? [];
  if (!Object.hasOwn(FORMATS, table)) {
    throw new Error(
      `The ledger has an entry, ${recordKey}, of a kind that this release does not know; upgrade Millrace.`,
    );
  }
  return { table, key, value: text === null ? null : FORMATS[table as Table].parse(text) } as Change;
}
