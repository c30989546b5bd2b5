/** Debezium's change events, once they are JSON. */
import { hash } from "node:crypto";
import { EvaluationError } from "../sql/errors.ts";
import { membersOf } from "../sql/json/text.ts";
import { OPEN_OBJECT } from "../sql/json/tokens.ts";
import { damaged } from "./decoding.ts";
import { NULL } from "./encoding.ts";
import { DATE, UUID } from "./logical-types.ts";
import type { Selection } from "./schema.ts";

const NO_FIELDS = Buffer.from("{}");
const UNAVAILABLE = Buffer.from("__debezium_unavailable_value");

/** What stands for a large column that an update left alone: in text, bytes, arrays of those, an hstore, integers, dates and UUIDs. */
const PLACEHOLDERS = [
  ...[String(UNAVAILABLE), UNAVAILABLE.toString("base64")].flatMap((it) => [it, [it]]),
  { [String(UNAVAILABLE)]: String(UNAVAILABLE) },
  [...UNAVAILABLE],
  Array.from(UNAVAILABLE, (days) => DATE.toJson(days).slice(1, -1)),
  [nameUuid(UNAVAILABLE)],
].map((it) => Buffer.from(JSON.stringify(it)));

/** As Java's `UUID.nameUUIDFromBytes`. */
function nameUuid(name: Buffer): string {
  const bytes = hash("md5", name, "buffer");
  bytes[6] = ((bytes[6] ?? 0) & 0x0f) | 0x30;
  bytes[8] = ((bytes[8] ?? 0) & 0x3f) | 0x80;
  return UUID.toJson(bytes, 0, bytes.length).slice(1, -1);
}

export interface ChangeEvent {
  /** Debezium's letter. */
  op: string;
  /** After the change or, of a deletion, before it. */
  row: Buffer;
  /** What `_op`, `_before` and `_source` read. */
  envelope: () => Buffer;
}

/** What to decode of an event, given what is wanted of its row. */
export function eventSelection(wanted: Selection, readsEnvelope: boolean, isTable: boolean): Selection {
  // A placeholder stands for a whole column, and a part of one could not be told from a value.
  const row: Selection = wanted && new Map(wanted.keys().map((column) => [column, undefined]));
  const selection = new Map([["op", undefined as Selection]]).set("after", row);
  if (readsEnvelope) return selection.set("before", undefined).set("source", undefined);
  return isTable ? selection : selection.set("before", row);
}

export function changeEventIn(json: Buffer): ChangeEvent {
  const members = json[0] === OPEN_OBJECT ? membersOf(json) : new Map<string, Buffer>();
  const op = /^"([crudtm])"$/.exec(members.get("op")?.toString() ?? "")?.[1];
  const row = members.get(op === "d" ? "before" : "after");
  const hasRow = row?.[0] === OPEN_OBJECT;
  if (op === undefined || (!hasRow && "cru".includes(op)))
    throw damaged(
      "the value is no change event, with op and after; remove envelope from the topic, or the connector's transform that flattens it",
    );
  const part = (name: string): string => `"${name}":${String(members.get(name) ?? NULL)}`;
  return {
    op,
    row: hasRow ? row : NO_FIELDS,
    envelope: () => Buffer.from(`{${["op", "before", "source"].map(part).join(",")}}`),
  };
}

const hasPlaceholder = (row: Buffer): boolean => PLACEHOLDERS.some((it) => row.includes(it));
const isPlaceholder = (json: Buffer): boolean => PLACEHOLDERS.some((it) => it.equals(json));

/** Gives each placeholder the earlier row's value, if that has one. */
export function withEarlierValues(row: Buffer, earlier: Buffer | null): Buffer {
  if (earlier === null || !hasPlaceholder(row)) return row;
  const known = membersOf(earlier);
  const parts = Array.from(membersOf(row), ([name, given]) => {
    const value = isPlaceholder(given) ? (known.get(name) ?? given) : given;
    return `${JSON.stringify(name)}:${value.toString()}`;
  });
  return Buffer.from(`{${parts.join(",")}}`);
}

/** Throws if one of the columns has a placeholder. Without `read`, all count. */
export function requireValues(row: Buffer, read: readonly string[] | undefined): void {
  if (!hasPlaceholder(row)) return;
  for (const [name, value] of membersOf(row)) {
    if (isPlaceholder(value) && (read?.includes(name) ?? true))
      throw new EvaluationError(
        `Debezium left out the unchanged column ${name.slice(0, 100).toWellFormed()}, and no earlier value is known; give the table REPLICA IDENTITY FULL, and update the row`,
      );
  }
}
