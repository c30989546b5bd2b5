import { ZodError } from "zod";
import { topicKey } from "../plan/definition.ts";
import { NewerFormatError } from "../runtime/format.ts";
import { jsonRecord, type RecordContent } from "../runtime/record.ts";
import {
  FORMATS,
  type Entries,
  type NamespaceEntry,
  type PipelineEntry,
  type Table,
  type TopicEntry,
  type UserEntry,
} from "./entries.ts";

/** Sets one entry, or with null removes it. */
export type Change<Name extends Table = Table> = {
  [Each in Name]: {
    table: Each;
    key: string;
    value: Entries[Each] | null;
    /** Only from `decodeChange`: why the stored entry has no value. */ unreadable?: string;
  };
}[Name];

/** Throws for an entry that cannot be stored. Later it would fail a transaction that other resources share. */
function put<Name extends Table>(table: Name, key: string, value: Entries[Name]): Change {
  FORMATS[table].stamp(value);
  return { table, key, value } as Change;
}

export const putNamespace = (value: NamespaceEntry): Change => put("namespace", value.name, value);
export const putTopic = (value: TopicEntry): Change => put("topic", topicKey(value), value);
export const putPipeline = (value: PipelineEntry): Change => put("pipeline", topicKey(value), value);
export const putUser = (value: UserEntry): Change => put("user", topicKey(value), value);
export const putRelease = (kafkaName: string, id: string): Change => put("release", kafkaName, { id });
export const remove = (table: Table, key: string): Change => ({ table, key, value: null });

export function encodeChange<Name extends Table>(
  { table, key, value }: Change<Name>,
  now: number,
): RecordContent {
  return jsonRecord(`${table}/${key}`, value && FORMATS[table].stamp(value), now);
}

/** Throws only for what a later release wrote, whose other entries may mean something else too. */
export function decodeChange(recordKey: string, text: string | null): Change {
  const [, table = "", key = ""] = /^([^/]*)\/(.*)$/s.exec(recordKey) ?? [];
  if (!Object.hasOwn(FORMATS, table)) {
    if (text?.startsWith('{"version":')) {
      throw new Error(
        `The ledger has an entry, ${recordKey}, of a kind that this release does not know; upgrade Millrace.`,
      );
    }
    // A stray record. No resource has such a key, so among the refusals it concerns none.
    const unreadable = text === null ? undefined : "Millrace did not write it";
    return { table: "refusal", key: `stray ${recordKey}`, value: null, unreadable };
  }
  try {
    return { table, key, value: text === null ? null : FORMATS[table as Table].parse(text) } as Change;
  } catch (error) {
    if (error instanceof NewerFormatError) throw error;
    // The parser's own message would quote the entry.
    const unreadable =
      error instanceof ZodError
        ? `its field ${error.issues[0]?.path.join(".") ?? ""} is invalid`
        : "it is not JSON with a version";
    return { table: table as Table, key, value: null, unreadable };
  }
}
