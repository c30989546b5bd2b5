/** A row on its way to a group, as JSON: `[keys, inputs]`, and with a window its time. */
import { ByteReader, Span, type ByteWriter } from "../../runtime/bytes.ts";
import { compileExpression } from "../../sql/evaluate.ts";
import { JsonScanner, MISSING } from "../../sql/json/scanner.ts";
import { decodeStored, toStored } from "../../sql/json/stored.ts";
import type { AggregateOperator } from "../../sql/relational/relation.ts";
import type { Frame } from "../../sql/row.ts";
import type { Value } from "../../sql/value.ts";
import type { Fault } from "../admission.ts";
import { writeJson } from "../flow/json.ts";
import { compileInput, type Input } from "./inputs.ts";

export function compileGroupRow(
  { grouping, window }: AggregateOperator,
  frame: Frame,
): (out: ByteWriter, time: number) => Fault | undefined {
  const keys = grouping.keys.map((key) => compileExpression(key, frame));
  const inputs = grouping.aggregates.map((aggregate) => compileInput(aggregate, frame));
  return (out, time) => {
    const row: unknown[] = [keys.map((key) => toStored(key())), inputs.map((input) => input())];
    if (window) row.push(time);
    return writeJson(out, row);
  };
}

/** Decodes only what is asked for. Most rows find their group, and so need no keys. */
export class GroupRow {
  /** Null if there is no row. */
  body = new Span();
  readonly #json = new Span();
  readonly #scanner = new JsonScanner();
  readonly #keys = this.#scanner.want([0]);
  readonly #time = this.#scanner.want([2]);
  readonly #inputs: number[];
  readonly #values: number[];

  constructor({ grouping: { aggregates } }: AggregateOperator) {
    this.#inputs = aggregates.map((_, index) => this.#scanner.want([1, index]));
    this.#values = aggregates.map((_, index) => this.#scanner.want([1, index, 0]));
  }

  load(body: Span): this {
    this.body = body;
    if (body.isNull) return this;
    const { bytes, start, end } = new ByteReader(body.bytes, body.start).sized(this.#json);
    const fault = this.#scanner.scan(bytes, start, end);
    if (fault !== undefined) throw new TypeError(`A group's row is not JSON: ${fault}.`);
    return this;
  }

  /** As `toStored` gives them. */
  get keys(): unknown[] {
    return this.#parse(this.#keys) as unknown[];
  }

  /** Of a row with a window. */
  get time(): number {
    return this.#decode(this.#time) as number;
  }

  /** Whether the aggregate takes the row. */
  has(index: number): boolean {
    return this.#scanner.found[this.#values[index] ?? 0] !== MISSING;
  }

  /** These two are for an aggregate that `has` it. */
  input(index: number): Input {
    return this.#parse(this.#inputs[index] ?? 0) as Input;
  }

  value(index: number): Value {
    return this.#decode(this.#values[index] ?? 0);
  }

  #parse(slot: number): unknown {
    return JSON.parse(
      this.#json.bytes.toString("utf8", this.#scanner.starts[slot], this.#scanner.ends[slot]),
    );
  }

  #decode(slot: number): Value {
    return decodeStored(this.#json.bytes, this.#scanner.starts[slot] ?? 0, this.#scanner.ends[slot] ?? 0);
  }
}
