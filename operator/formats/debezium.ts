/** Debezium's change events, once they are JSON. */
import { hash } from "node:crypto";
import { EvaluationError } from "../sql/errors.ts";
import { membersOf } from "../sql/json/text.ts";
import { OPEN_OBJECT } from "../sql/json/tokens.ts";
import { damaged } from "./decoding.ts";
import { NULL } from "./encoding.ts";
import { UUID } from "./logical-types.ts";
import type { Selection } from "./schema.ts";

const NO_FIELDS = Buffer.from("{}");
const UNAVAILABLE = Buffer.from("__debezium_unavailable_value");

/** What stands for a large column that an update left alone: in text, bytes, arrays of those, an hstore, integers and UUIDs. */
const PLACEHOLDERS = [
  ...[String(UNAVAILABLE), UNAVAILABLE.toString("base64")].flatMap((it) => [it, [it]]),
  { [String(UNAVAILABLE)]: String(UNAVAILABLE) },
  [...UNAVAILABLE],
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
export function eventSelection(row: Selection, readsEnvelope: boolean, isTable: boolean): Selection {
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

/** Gives each placeholder the earlier row's value. `read` has the columns that may not do without one, unless all. */
export function withoutPlaceholders(
  row: Buffer,
  earlier: Buffer | null,
  read: readonly string[] | undefined,
): Buffer {
  if (!PLACEHOLDERS.some((it) => row.includes(it))) return row;
  const [members, known] = [membersOf(row), membersOf(earlier ?? NO_FIELDS)];
  const isPlaceholder = (json: Buffer): boolean => PLACEHOLDERS.some((it) => it.equals(json));
  const parts = Array.from(members, ([name, given]) => {
    const value = isPlaceholder(given) ? (known.get(name) ?? given) : given;
    if (isPlaceholder(value) && (read?.includes(name) ?? true))
      throw new EvaluationError(
        `Debezium left out the unchanged column ${name.slice(0, 100).toWellFormed()}, and no earlier value is known; give the table REPLICA IDENTITY FULL`,
      );
    return `${JSON.stringify(name)}:${value.toString()}`;
  });
  return Buffer.from(`{${parts.join(",")}}`);
}
