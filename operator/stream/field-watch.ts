/** Finds the fields that a query reads and that no record has. In JSON a misspelt field is NULL, and no error. */
import { hintFor, spell } from "../plan/field-hints.ts";
import type { FieldRead } from "../plan/fields.ts";
import type { FieldsSeen } from "../protocol/checkpoint.ts";
import type { Span } from "../runtime/bytes.ts";
import { digest } from "../runtime/json.ts";
import { slice } from "../runtime/slice.ts";
import { JsonScanner, MISSING } from "../sql/json/scanner.ts";
import { skipByteOrderMark } from "../sql/json/tokens.ts";

/** After this many, it looks at one record in each slice, so that a field which turns up later still counts. */
const FIRST_RECORDS = 100;
/** Each is in every checkpoint. */
const MAX_MISSING = { fields: 16, nameLength: 200 };
const HINTS = { records: 10, maxRecordBytes: 64 * 1024 };

export class WatchedFields {
  readonly fields: (FieldRead & { name: string })[];
  readonly digest: string;

  constructor(fields: FieldRead[]) {
    this.fields = fields
      .map((field) => ({ ...field, name: spell(field.path) }))
      .filter(({ name }) => name.length <= MAX_MISSING.nameLength);
    this.digest = digest(this.fields.map(({ name }) => name)).slice(0, 8);
  }
}

type Missing = WatchedFields["fields"][number] & { records: number; hint?: string; slot?: number };

/** One task's watch. */
export class FieldWatch {
  isDone: boolean;
  readonly #digest: string;
  #missing: Missing[];
  #hasLooked: boolean;
  #lookedAt = -Infinity;
  /** Of its own, or a field that only a later stage reads would slow every scan of the topic for good. */
  #scanner: JsonScanner | undefined;

  constructor({ fields, digest }: WatchedFields, saved: FieldsSeen | undefined) {
    const known = new Map(saved?.missing?.map((it) => [it.name, it]));
    const isSameQuery = saved?.of === digest;
    const watched = fields.filter(({ name }) => !isSameQuery || known.has(name));
    this.#digest = digest;
    this.#missing = watched.map((field) => ({ ...field, records: 0, ...known.get(field.name) }));
    this.#hasLooked = isSameQuery || this.#missing.some(({ records }) => records > 0);
    this.isDone = this.#missing.length === 0;
  }

  get wantsEveryRecord(): boolean {
    return this.#missing.some(({ records }) => records < FIRST_RECORDS);
  }

  /** `whole` gives the value with the fields that the query has no use for. */
  look(value: Span, now: number, whole = (): Span => value): void {
    if (value.isNull || (now === this.#lookedAt && !this.wantsEveryRecord)) return;
    this.#lookedAt = now;
    const scanner = (this.#scanner ??= new JsonScanner());
    for (const field of this.#missing) field.slot ??= scanner.want(field.path);
    slice.spend(value.length);
    if (scanner.scan(value.bytes, value.start, value.end) !== undefined) return;

    this.#hasLooked = true;
    this.#missing = this.#missing
      .filter(({ slot = 0 }) => scanner.found[slot] === MISSING)
      .slice(0, MAX_MISSING.fields);
    let record: unknown;
    for (const field of this.#missing) {
      if (field.records < FIRST_RECORDS) field.records++;
      if (field.hint !== undefined || field.records > HINTS.records) continue;
      record ??= value.length > HINTS.maxRecordBytes ? {} : parse(whole());
      field.hint = hintFor(field, record);
    }
    this.isDone = this.#missing.length === 0;
    if (this.isDone) this.#scanner = undefined;
  }

  /** Nothing until it has seen a record, since an empty partition is no evidence either way. */
  save(): FieldsSeen | undefined {
    if (!this.#hasLooked) return undefined;
    const missing = this.#missing
      .toSorted((a, b) => b.records - a.records)
      .slice(0, MAX_MISSING.fields)
      .map(({ name, records, hint }) => ({ name, records, hint }));
    return { of: this.#digest, missing: this.isDone ? undefined : missing };
  }
}

const parse = ({ bytes, start, end }: Span): unknown =>
  JSON.parse(bytes.toString("utf8", skipByteOrderMark(bytes, start), end));
