/** The row of a source that is not plain JSON. Each record is decoded as it is read, so that SQL sees only JSON. */
import { jsonIn } from "../formats/data-type.ts";
import { changeEventIn, eventSelection, requireValues } from "../formats/debezium.ts";
import { withoutIdOf } from "../formats/framing.ts";
import { PartDecoder, type SchemaSource } from "../formats/part-decoder.ts";
import { selectionOf, type Selection } from "../formats/schema.ts";
import type { SourceDecoding } from "../plan/formats.ts";
import type { Stage } from "../plan/graph.ts";
import { Span } from "../runtime/bytes.ts";
import type { RecordCursor } from "../runtime/record.ts";
import { slice } from "../runtime/slice.ts";
import { budget } from "../sql/budget.ts";
import { EvaluationError } from "../sql/errors.ts";
import { Row } from "../sql/row.ts";
import type { Fault } from "./admission.ts";
import { asFault } from "./collector.ts";

/** It is no JSON, so no guard rules out a record that has it. */
const UNREADABLE = Buffer.alloc(0);
const WORK_PER_VALUE = 20;

export function rowFor(stage: Stage, schemasOf: (decoding: SourceDecoding) => SchemaSource): Row {
  const decoding = stage.kind === "source" ? stage.decoding : undefined;
  return decoding ? new DecodedRow(decoding, schemasOf(decoding)) : new Row();
}

export class DecodedRow extends Row {
  /** What keeps the record from being a row: a fault in it, or that it is no change or a table's truncation. */
  obstacle: (Fault & { hasKey: boolean }) | "no change" | "truncation" | undefined;
  readonly #decoding: SourceDecoding;
  readonly #schemas: SchemaSource;
  readonly #keys: PartDecoder | undefined;
  readonly #values: PartDecoder | undefined;
  #wholeValues: PartDecoder | undefined;
  #glance: { member: string; decoder: PartDecoder } | undefined;
  /** By partition, when the records before an offset were known to be there. */
  readonly #horizons = new Map<number, { offset: number; since: number }>();
  #records: RecordCursor | undefined;

  constructor(decoding: SourceDecoding, schemas: SchemaSource) {
    super();
    const { keyFormat, key, value, paths } = decoding;
    this.#decoding = decoding;
    this.#schemas = schemas;
    this.#keys =
      keyFormat && key !== "ignored" ? new PartDecoder("key", keyFormat, undefined, schemas) : undefined;
    this.#values = value === "ignored" ? undefined : this.#valueDecoder(selectionOf(paths));
    this.record.hasOriginal = true;
  }

  /** Call once `records` has moved the record, and its partition is set. May throw `SchemaPending`. */
  decode(records: RecordCursor): void {
    const { record } = this;
    const { original } = record;
    original.key.point(record.key);
    original.value.point(record.value);
    original.headers.point(record.headers);
    this.obstacle = undefined;
    this.#records = records;
    budget.renew();
    let key: Span | undefined;
    try {
      if (this.#keys && !record.key.isNull) this.#decodePart("key", this.#keys, records.isDecoded?.key);
      key = record.key;
      if (this.#values && !record.value.isNull)
        this.#decodePart("value", this.#values, records.isDecoded?.value);
      if (this.#decoding.envelope) this.#unwrap();
    } catch (error) {
      const { reason, message } = asFault(error);
      this.obstacle = { reason, message, hasKey: key?.isNull === false };
    }
    if (this.obstacle !== undefined) record.value.wrap(UNREADABLE);
    if (this.obstacle !== undefined && !(this.#decoding.isTable && key)) record.key.wrap(UNREADABLE);
    slice.spend(budget.work + original.value.length + WORK_PER_VALUE * (this.#values?.count ?? 0));
  }

  /** Whether `test` holds when only one member of the value is decoded. The record is left as it was, and any fault to `decode`. */
  holdsAtGlance(records: RecordCursor, member: string, test: () => boolean): boolean {
    const { value, headers, original } = this.record;
    if (!this.#values || this.#decoding.envelope || value.isNull || records.isDecoded?.value) return false;
    if (this.#glance?.member !== member)
      this.#glance = { member, decoder: this.#valueDecoder(selectionOf([[member]])) };
    const { decoder } = this.#glance;
    original.value.point(value);
    this.#records = records;
    budget.renew();
    try {
      value.point(decoder.decode(original.value, headers, this.#since));
      this.reset();
      return test();
    } catch {
      return false;
    } finally {
      value.point(original.value);
      slice.spend(budget.work + value.length + WORK_PER_VALUE * decoder.count);
    }
  }

  /** The value with all its fields, if it can be had. */
  wholeValue(): Span {
    const { value, original } = this.record;
    if (this.#decoding.paths === undefined || this.#records?.isDecoded?.value) return value;
    try {
      this.#wholeValues ??= this.#valueDecoder(undefined);
      const json = this.#wholeValues.decode(original.value, original.headers, this.#since);
      return this.#decoding.envelope ? Span.of(changeEventIn(json.view() as Buffer).row) : json;
    } catch {
      return value;
    }
  }

  #valueDecoder(row: Selection): PartDecoder {
    const { format = "Connect", envelope, readsEnvelope, isTable } = this.#decoding;
    return new PartDecoder(
      "value",
      format,
      envelope ? eventSelection(row, readsEnvelope, isTable) : row,
      this.#schemas,
    );
  }

  #decodePart(part: "key" | "value", decoder: PartDecoder, isDecoded = false): void {
    const { record } = this;
    if (isDecoded && part === "key") record.key.wrap(asJson(record.key.view() as Buffer));
    if (isDecoded) return;
    record[part].point(decoder.decode(record.original[part], record.original.headers, this.#since));
    if (decoder.usedHeader && this.#decoding[part] === "decoded")
      record.headers.point(withoutIdOf(record.headers, part));
  }

  #unwrap(): void {
    const [{ record }, { isTable, columns, readsEnvelope }] = [this, this.#decoding];
    record.envelope.wrap(null);
    if (record.value.isNull) {
      if (!isTable) this.obstacle = "no change";
      return;
    }
    if (this.#records?.isDecoded?.value && !jsonIn(record.value.view() as Buffer))
      throw new EvaluationError("the value is not JSON", "InvalidJson");
    const { op, row, envelope } = changeEventIn(record.value.view() as Buffer);
    if (op === "m" || (op === "t" && isTable)) this.obstacle = op === "m" ? "no change" : "truncation";
    if (readsEnvelope) record.envelope.wrap(envelope());
    if (!isTable) requireValues(row, columns);
    record.value.wrap(isTable && op === "d" ? null : row);
  }

  readonly #since = (): number => {
    const { partition, offset } = this.record;
    const known = this.#horizons.get(partition);
    if (known !== undefined && offset < known.offset) return known.since;
    const since = performance.now();
    this.#horizons.set(partition, { offset: this.#records?.nextOffset ?? Infinity, since });
    return since;
  };
}

/** A key that is a string has no quotes. */
const asJson = (key: Buffer): Buffer => jsonIn(key) ?? Buffer.from(JSON.stringify(key.toString()));
