import type { Projection } from "../../../plan/graph.ts";
import { ByteWriter, Span } from "../../../runtime/bytes.ts";
import { RecordContent } from "../../../runtime/record.ts";
import { resultOf, type Tally } from "../../../sql/aggregates.ts";
import { budget } from "../../../sql/budget.ts";
import { compileCondition } from "../../../sql/evaluate.ts";
import { canonicalJson } from "../../../sql/json/canonical.ts";
import { writeJson } from "../../../sql/json/encode.ts";
import { compileKey, compileProjection } from "../../../sql/output.ts";
import type { Aggregate, Grouping } from "../../../sql/query.ts";
import { Frame } from "../../../sql/row.ts";
import { Instant, type Value } from "../../../sql/value.ts";
import { refusalOf, type Fault } from "../../admission.ts";
import { asFault } from "../../collector.ts";
import { partitionForKey } from "../../murmur2.ts";
import type { Output } from "../../outputs.ts";
import { placeholder, type Task } from "../../task.ts";
import { keysOf, type Cell } from "./cell.ts";

const NULL = new Span();
const keyWriter = new ByteWriter();

/** Writes a window's cells to the derived topic. */
export class GroupRows {
  readonly #frame = Frame.blank(1);
  readonly #record = new RecordContent();
  readonly #aggregates: Aggregate[];
  readonly #output: Output;
  readonly #having: () => boolean | null;
  readonly #project: () => Span;
  readonly #key: (() => Span) | undefined;
  #lastStart = { ms: NaN, json: "" };

  constructor({ columns, key }: Projection, { aggregates, having }: Grouping, output: Output) {
    this.#aggregates = aggregates;
    this.#output = output;
    this.#having = having ? compileCondition(having, this.#frame) : () => true;
    this.#project = compileProjection(columns, this.#frame);
    this.#key = key && compileKey(key, this.#frame);
  }

  emit(task: Task, cell: Cell, start: number, end: number): void {
    budget.renew();
    const keys = keysOf(cell);
    const ownKey = (): Span => this.#ownKey(keys, start);
    let fault: Fault | undefined;
    try {
      this.#frame.cells = [];
      const results = this.#aggregates.map((aggregate, index) =>
        resultOf(aggregate, cell.tallies[index] as Tally),
      );
      this.#frame.cells = [new Instant(start), new Instant(end), ...keys, ...results];
      fault = this.#write(task, cell, this.#key ?? ownKey);
    } catch (error) {
      fault = asFault(error);
    }
    if (fault !== undefined) {
      // No one record is at fault, so the dead letter is the group itself, at the place of its last record.
      const content = budget.waived(() => ({ key: ownKey(), value: this.#cellsAsJson() }));
      const letter = Object.assign(placeholder(cell.partition, cell.offset), content);
      task.reject(fault, 0, letter);
    }
    cell.unsent = false;
  }

  #write(task: Task, cell: Cell, key: () => Span): Fault | undefined {
    const { partitions, limits, encode } = this.#output;
    let record = this.#record;
    const holds = this.#having() === true;
    if (!holds && !cell.shown) return undefined;
    record.value = holds ? this.#project() : NULL;
    record.key = key();
    // Kafka refuses a timestamp far ahead, and one record's would cost the whole group.
    record.timestamp = Math.min(cell.time, task.now);
    record = encode?.(record) ?? record;
    const refusal = refusalOf(record, limits, task.now);
    if (refusal !== undefined) return refusal;
    this.#output.write(
      record.key.isNull ? task.partition % partitions : partitionForKey(record.key, partitions),
      record,
    );
    task.wrote(1, record.timestamp);
    cell.shown = holds;
    return undefined;
  }

  /** Valid until the next call. */
  #ownKey(keys: Value[], start: number): Span {
    let text = "[";
    for (const key of keys) text += `${canonicalJson(key)},`;
    keyWriter.reset();
    keyWriter.text(`${text}${this.#startAsJson(start)}]`);
    return keyWriter.span();
  }

  /** A window's rows come together, and a time is slow to print. */
  #startAsJson(ms: number): string {
    if (ms !== this.#lastStart.ms) this.#lastStart = { ms, json: canonicalJson(new Instant(ms)) };
    return this.#lastStart.json;
  }

  #cellsAsJson(): Span {
    const out = new ByteWriter();
    out.text("[");
    this.#frame.cells.forEach((value, index) => {
      if (index > 0) out.text(",");
      writeJson(out, value);
    });
    out.text("]");
    return Span.of(out.view());
  }
}
