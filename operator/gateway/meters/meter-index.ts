/**
 * A meter's windows by subject and then by time, so that one subject's cost the same however many others there are.
 * An entry's key is `m`, the subject, the window's start and the row's id. Its value is the row's key, and its `value`.
 */
import { hash } from "node:crypto";
import type { RootDatabase, Transaction } from "lmdb";
import { jsonIn } from "../../formats/data-type.ts";
import { SUBJECT_COLUMN, VALUE_COLUMN, type Meter } from "../../plan/meter.ts";
import { parseInstant } from "../../runtime/time.ts";
import { budget } from "../../sql/budget.ts";
import { decodeValue } from "../../sql/json/decode.ts";
import { toText } from "../../sql/json/encode.ts";
import { itemsOf, membersOf } from "../../sql/json/text.ts";
import { OPEN_ARRAY, OPEN_OBJECT } from "../../sql/json/tokens.ts";
import { isNumeric, type Numeric } from "../../sql/value.ts";
import { rangeOf, type StoredRow } from "../rows/copy-store.ts";

const [WINDOWS, UNFIT] = [Buffer.from("m"), Buffer.from("u")];
const SUBJECT_BYTES = 12;
const SEPARATOR = Buffer.from("\n");
/** Times before 1970 sort too. */
const TIME_BIAS = 2 ** 44;
const NO_VALUE = Buffer.from("null");

type Database = RootDatabase<Buffer, Buffer>;

export interface StoredWindow {
  start: number;
  /** The GROUP BY terms, as text. */
  terms: (string | null)[];
  value: Numeric;
}

const prefixOf = (subject: string | null): Buffer =>
  Buffer.concat([WINDOWS, hash("sha256", JSON.stringify(subject), "buffer").subarray(0, SUBJECT_BYTES)]);

function timeKey(ms: number): Buffer {
  const bytes = Buffer.allocUnsafe(6);
  bytes.writeUIntBE(Math.min(Math.max(0, ms + TIME_BIAS), 2 ** 48 - 1), 0, 6);
  return bytes;
}

function textOf(json: Buffer | undefined): string | null {
  const value = json === undefined ? null : decodeValue(json);
  return value === null ? null : toText(value);
}

/** Call in the transaction that stores or deletes the row. */
export function indexRow(db: Database, { terms }: Meter, id: Buffer, { key, value, error }: StoredRow): void {
  budget.waived(() => {
    const items = key[0] === OPEN_ARRAY && jsonIn(key)?.length === key.length ? itemsOf(key) : [];
    const start = items.length === terms.length + 1 ? parseInstant(textOf(items.at(-1)) ?? "") : undefined;
    const amount = value?.[0] === OPEN_OBJECT ? membersOf(value).get(VALUE_COLUMN) : undefined;
    const counts = amount !== undefined && isNumeric(decodeValue(amount));
    const isGone = value === null && error === undefined;
    const unfit = Buffer.concat([UNFIT, id]);
    if (isGone || (start !== undefined && (counts || amount?.equals(NO_VALUE)))) db.removeSync(unfit);
    else db.putSync(unfit, NO_VALUE);
    if (start === undefined) return;

    const entry = Buffer.concat([prefixOf(textOf(items[terms.indexOf(SUBJECT_COLUMN)])), timeKey(start), id]);
    if (counts) db.putSync(entry, Buffer.concat([key, SEPARATOR, amount]));
    else db.removeSync(entry);
  });
}

/** Whether any row lacks a numeric `value`, or has a key of another form. */
export function hasUnfitRows(db: Database, transaction: Transaction): boolean {
  return db.getKeysCount({ ...rangeOf(UNFIT), limit: 1, transaction }) > 0;
}

/** Those that start from `from` and before `to`, of these subjects or of all. A subject without any gives `undefined`. */
export function* windowsIn(
  db: Database,
  transaction: Transaction,
  { subjects, from, to }: { subjects: string[] | undefined; from: number; to: number },
): Generator<StoredWindow | undefined> {
  for (const prefix of subjects?.map(prefixOf) ?? allPrefixes(db, transaction)) {
    const [start, end] = [from, to].map((time) => Buffer.concat([prefix, timeKey(time)]));
    for (const { key, value } of db.getRange({ start, end, transaction })) {
      const split = value.lastIndexOf(SEPARATOR);
      yield budget.waived(() => ({
        start: key.readUIntBE(prefix.length, 6) - TIME_BIAS,
        terms: itemsOf(value.subarray(0, split)).slice(0, -1).map(textOf),
        value: decodeValue(value, split + 1) as Numeric,
      }));
    }
    yield undefined;
  }
}

function* allPrefixes(db: Database, transaction: Transaction): Generator<Buffer> {
  const { end } = rangeOf(WINDOWS);
  for (let start: Buffer = WINDOWS; ;) {
    const [key] = db.getKeys({ start, end, limit: 1, transaction });
    if (key === undefined) return;
    const prefix = key.subarray(0, WINDOWS.length + SUBJECT_BYTES);
    yield prefix;
    start = rangeOf(prefix).end;
  }
}
