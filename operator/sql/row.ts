import { isUtf8 } from "node:buffer";
import type { Span } from "../runtime/bytes.ts";
import { SourceRecord } from "../runtime/record.ts";
import { budget } from "./budget.ts";
import { EvaluationError } from "./errors.ts";
import type { Part } from "./expression.ts";
import { decodeValue } from "./json/decode.ts";
import { JsonScanner, MISSING } from "./json/scanner.ts";
import type { Value } from "./value.ts";

/** A record's key or value as JSON. It is scanned when a query first reads it, and once for all queries. */
export class Document {
  readonly scanner = new JsonScanner();
  readonly span: Span;
  readonly #part: Part;
  #scanned = false;
  #fault: EvaluationError | undefined = undefined;

  constructor(part: Part, span: Span) {
    this.#part = part;
    this.span = span;
  }

  reset(): void {
    this.#scanned = false;
  }

  get isScanned(): boolean {
    return this.#scanned;
  }

  /** What the scanner found in a slot. Throws if the text is not JSON. */
  find(slot: number): number {
    if (this.span.isNull) return MISSING;
    if (!this.#scanned) this.#scan();
    if (this.#fault !== undefined) throw this.#fault;
    return this.scanner.found[slot] ?? MISSING;
  }

  read(slot: number): Value {
    if (this.find(slot) === MISSING) return null;
    return decodeValue(this.span.bytes, this.scanner.starts[slot], this.scanner.ends[slot]);
  }

  #scan(): void {
    const fault = this.scanner.scan(this.span.bytes, this.span.start, this.span.end);
    this.#scanned = true;
    this.#fault =
      fault === undefined
        ? undefined
        : new EvaluationError(`the ${this.#part} is not JSON: ${fault}`, "InvalidJson");
  }
}

/** The record under evaluation. Queries are compiled against a row, and read whatever it holds when called. */
export class Row {
  readonly record = new SourceRecord();
  readonly key = new Document("key", this.record.key);
  readonly value = new Document("value", this.record.value);
  /** Whether the record as it was read travels with it, for a dead letter or a copy. */
  keepsOriginal = true;
  #envelope: Document | undefined;

  get envelope(): Document {
    return (this.#envelope ??= new Document("envelope", this.record.envelope));
  }

  /** Call after each move of `record`. */
  reset(): void {
    this.key.reset();
    this.value.reset();
    this.#envelope?.reset();
  }
}

/** What a query's expressions read: a row for each name in FROM, and in a grouped query the group's values. */
export class Frame {
  readonly rows: readonly Row[];
  cells: readonly Value[] = [];

  constructor(rows: readonly Row[]) {
    this.rows = rows;
  }

  /** A frame with `width` rows of its own. */
  static blank(width: number): Frame {
    return new Frame(Array.from({ length: width }, () => new Row()));
  }

  row(input: number): Row {
    const row = this.rows[input];
    if (row === undefined) throw new RangeError(`The frame has no row ${input}.`);
    return row;
  }
}

export function decodeText(bytes: Buffer | null): string | null {
  if (bytes === null) return null;
  budget.spendWork(100 + bytes.length / 8);
  if (!isUtf8(bytes)) throw new EvaluationError("the bytes are not UTF-8 text");
  const text = bytes.toString();
  if (text.length < bytes.length) budget.spendWork(bytes.length);
  return text;
}
