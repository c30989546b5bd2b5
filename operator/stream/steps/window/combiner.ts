/**
 * Adds up a source task's records before the shuffle. Those of one group that fall in the same windows travel as one
 * partial, which has a cell's format. A partial cannot give each of its records a dead letter, so any record that the
 * window might refuse travels whole.
 */
import type { PlannedWindow } from "../../../plan/steps.ts";
import { ByteWriter, isSame, Span } from "../../../runtime/bytes.ts";
import { Decimal } from "../../../runtime/decimal.ts";
import { sizeOf, type SourceRecord } from "../../../runtime/record.ts";
import { slice } from "../../../runtime/slice.ts";
import { including } from "../../../sql/aggregates.ts";
import { budget } from "../../../sql/budget.ts";
import { toStored } from "../../../sql/json/stored.ts";
import { isOrdinary } from "../../../sql/numbers.ts";
import type { Aggregate } from "../../../sql/query.ts";
import type { Frame } from "../../../sql/row.ts";
import { lengthOf } from "../../../sql/size.ts";
import { Instant, type Value } from "../../../sql/value.ts";
import { asFault } from "../../collector.ts";
import { MessageWriter } from "../../message.ts";
import { partitionForKey } from "../../murmur2.ts";
import type { Outlet } from "../../outputs.ts";
import { hashOf } from "../../state/hash.ts";
import type { Task } from "../../task.ts";
import type { Combiner } from "../step.ts";
import { addTo, encodeCell, newCell, type Cell } from "./cell.ts";
import { compileTerms, firstStartAround, type Terms } from "./terms.ts";

/** A shuffle's limit holds whether or not a record could be added up, so no record or partial may come near it. */
const [MAX_RECORD_BYTES, LEAST_ROW_LIMIT] = [64 * 1024, 512 * 1024];
const MAX_KEYS_LENGTH = 256;
const MAX_SCALE = 20;
/** Work that fails here is done again in the window, so a costly record goes there at once. */
const MAX_WORK = 1_000_000;
/** What a partial takes besides its keys, and what sending it costs. */
const EACH_PARTIAL = { bytes: 400, work: 2000 };

interface Partial {
  /** Where its group's id lies in the combiner's buffer. */
  idStart: number;
  idEnd: number;
  /** When the first of its windows ends. */
  end: number;
  records: number;
  cell: Cell;
}

type CombinerPlan = PlannedWindow & Terms & { frame: Frame; shuffle: Outlet };

export function compileCombiner(
  plan: PlannedWindow,
  frame: Frame,
  shuffle: Outlet,
): ((task: Task) => Combiner) | undefined {
  if (plan.grouping.aggregates.some(({ distinct }) => distinct)) return undefined;
  if ((shuffle.maxRowBytes ?? Infinity) < LEAST_ROW_LIMIT) return undefined;
  const compiled = { ...plan, ...compileTerms(plan.grouping, frame), frame, shuffle };
  return (task) => new WindowCombiner(compiled, task);
}

/** Whether a cell can take any number of such values. */
function isHarmless(value: Value): boolean {
  if (value instanceof Decimal) return isOrdinary(value) && value.scale <= MAX_SCALE;
  return (
    value === null || typeof value === "number" || typeof value === "boolean" || value instanceof Instant
  );
}

const isSmall = (record: SourceRecord): boolean =>
  sizeOf(record) + record.envelope.length + (record.hasOriginal ? sizeOf(record.original) : 0) <=
  MAX_RECORD_BYTES;

const writer = new MessageWriter();
const heldId = new Span();

class WindowCombiner implements Combiner {
  bytes = 0;
  readonly #plan: CombinerPlan;
  readonly #task: Task;
  readonly #values: (Value | undefined)[] = [];
  readonly #ids = new ByteWriter();
  /** In the order of their windows. Those before `#sent` have gone. */
  #partials: Partial[] = [];
  #sent = 0;
  /** Records share all their windows if the first and the last start alike. The sum of the two names such a pane. */
  #pane = -Infinity;
  /** That pane's partials, by the hash of their ids. Groups that share one only send more partials. */
  readonly #latest = new Map<number, Partial>();

  constructor(plan: CombinerPlan, task: Task) {
    this.#plan = plan;
    this.#task = task;
  }

  get needsUntil(): number {
    return this.#partials[this.#sent]?.end ?? Infinity;
  }

  take(id: Span, time: number, watermarkAtMost: number): boolean {
    const plan = this.#plan;
    const first = firstStartAround(time, plan);
    const pane = first + Math.floor(time / plan.advanceMs) * plan.advanceMs;
    if (first + plan.sizeMs <= watermarkAtMost || pane < this.#pane) return false;
    if (time < 0 || time > this.#task.now || !isSmall(plan.frame.row(0).record)) return false;
    if (pane > this.#pane) this.#latest.clear();
    this.#pane = pane;
    try {
      return budget.atMost(MAX_WORK, () => this.#add(id, time, first + plan.sizeMs));
    } catch (error) {
      asFault(error);
      return false;
    }
  }

  /** It changes nothing unless it returns true. */
  #add(id: Span, time: number, end: number): boolean {
    const { aggregates, inputs, frame } = this.#plan;
    const values = this.#values;
    // Thirty bits, which V8 keeps without an object.
    const hash = hashOf(id.bytes, id.start, id.end) >> 2;
    const likely = this.#latest.get(hash);
    const found = likely !== undefined && isSame(this.#idOf(likely), id) ? likely : undefined;
    for (let index = 0; index < aggregates.length; index++) {
      const input = inputs[index]?.() ?? null;
      const kept = found?.cell.tallies[index]?.value ?? null;
      values[index] = input === null ? undefined : including(aggregates[index] as Aggregate, kept, input);
      if (!isHarmless(values[index] ?? null)) return false;
    }
    const partial = found ?? this.#begin(id, hash, end);
    if (partial === undefined) return false;
    partial.records++;
    addTo(partial.cell, values, time, frame.row(0).record);
    return true;
  }

  #begin(id: Span, hash: number, end: number): Partial | undefined {
    const keys = this.#plan.keys.map((key) => key());
    const length = keys.reduce<number>((sum, key) => sum + lengthOf(key), 0);
    if (length > MAX_KEYS_LENGTH || !keys.every((key) => typeof key === "string" || isHarmless(key)))
      return undefined;
    const idStart = this.#ids.length;
    this.#ids.copy(id.bytes, id.start, id.end);
    const cell = newCell(keys.map(toStored), this.#plan.aggregates);
    const partial = { idStart, idEnd: this.#ids.length, end, records: 0, cell };
    this.#latest.set(hash, partial);
    this.#partials.push(partial);
    this.bytes += EACH_PARTIAL.bytes + length;
    return partial;
  }

  send(watermark: number): boolean {
    for (let partial; (partial = this.#partials[this.#sent]) !== undefined;) {
      if (partial.end > watermark) return true;
      this.#write(partial);
      this.#sent++;
      if (slice.spend(EACH_PARTIAL.work) && this.#sent < this.#partials.length) return false;
    }
    this.#partials = [];
    this.#latest.clear();
    this.#ids.reset();
    this.#pane = -Infinity;
    this.#sent = this.bytes = 0;
    return true;
  }

  #write(partial: Partial): void {
    const { shuffle } = this.#plan;
    const { partition, outputWatermark, now } = this.#task;
    const { cell, records } = partial;
    const id = this.#idOf(partial);
    const { bytes, start, end } = encodeCell(cell);
    const envelope = { side: 0, sender: partition, time: cell.time, watermark: outputWatermark };
    writer.begin(envelope, records).copy(bytes, start, end);
    shuffle.write(partitionForKey(id, shuffle.partitions), writer.finish(id, now), true);
  }

  /** Valid until the next call. */
  #idOf({ idStart, idEnd }: Partial): Span {
    return heldId.set(this.#ids.bytes, idStart, idEnd);
  }
}
