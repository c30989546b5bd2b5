/** Turns a table's records into rows of JSON, whatever their format. */
import { isUtf8 } from "node:buffer";
import type { TopicFormats } from "../../api/formats.ts";
import { jsonIn } from "../../formats/data-type.ts";
import { requireValues, withEarlierValues } from "../../formats/debezium.ts";
import type { SchemaSource } from "../../formats/part-decoder.ts";
import { SourceRecord, type RecordCursor } from "../../runtime/record.ts";
import { MAX_INSTANT_MS } from "../../runtime/time.ts";
import { budget } from "../../sql/budget.ts";
import { decodeString } from "../../sql/json/text.ts";
import { QUOTE } from "../../sql/json/tokens.ts";
import { asFault } from "../../stream/collector.ts";
import { DecodedRow } from "../../stream/decoded-row.ts";
import type { StoredRow } from "./copy-store.ts";

/** The copy can go no further. */
export class Truncation extends Error {}

export class RowReader {
  /** What the records are read into. */
  readonly record: SourceRecord;
  readonly #decoded: DecodedRow | undefined;
  readonly #formats: TopicFormats;

  constructor(formats: TopicFormats | undefined, schemas: SchemaSource) {
    const { format, keyFormat, envelope } = (this.#formats = formats ?? {});
    const use = (isFormatted: unknown): "decoded" | "ignored" => (isFormatted ? "decoded" : "ignored");
    const whole = { isTable: true, paths: undefined, columns: undefined, readsEnvelope: false };
    this.#decoded =
      formats &&
      new DecodedRow({ ...formats, ...whole, key: use(keyFormat), value: use(format ?? envelope) }, schemas);
    this.record = this.#decoded?.record ?? new SourceRecord();
  }

  /** Of the record that `records` has just given. Nothing if it names no row. May throw `SchemaPending`. */
  read(records: RecordCursor): StoredRow | undefined {
    const { record } = this;
    budget.renew();
    this.#decoded?.decode(records);
    const obstacle = this.#decoded?.obstacle;
    if (obstacle === "truncation")
      throw new Truncation("its table was truncated in the database, and Kafka still has the old rows");
    if (obstacle === "no change" || record.key.isNull || obstacle?.hasKey === false) return undefined;

    const bytes = obstacle ? null : record.value.view();
    const value = (bytes && isUtf8(bytes) && jsonIn(bytes)) || null;
    const error = obstacle?.message ?? (bytes && !value ? "the value is not JSON" : undefined);
    const timestamp = Math.max(-1, Math.min(record.timestamp, MAX_INSTANT_MS));
    return {
      partition: record.partition,
      timestamp,
      key: this.#keyOf(record.key.view() as Buffer),
      value,
      error,
    };
  }

  /** A change event may leave out a large column that is as it was. */
  completed(row: StoredRow, last: StoredRow | undefined): StoredRow {
    if (!this.#formats.envelope || row.value === null) return row;
    try {
      const value = withEarlierValues(row.value, last?.value ?? null);
      requireValues(value, undefined);
      return { ...row, value };
    } catch (error) {
      return { ...row, value: null, error: asFault(error).message };
    }
  }

  /** A decoded string has no quotes, as in any other key. */
  #keyOf(key: Buffer): Buffer {
    return this.#formats.keyFormat && key[0] === QUOTE ? Buffer.from(decodeString(key, 0, key.length)) : key;
  }
}
