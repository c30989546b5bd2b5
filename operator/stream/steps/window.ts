/**
 * Aggregates each group over tumbling or hopping windows, which start at multiples of `advanceMs` since 1970.
 *
 * State: a cell for each window and group; the values that each DISTINCT aggregate has counted; and their timers.
 * A record, or a partial of many: it changes the cell of each of its open windows.
 * With `Updates`, changed cells are emitted at each commit.
 * Time: a window closes once the watermark reaches its end. Its unsent cells are emitted, and all its state is deleted.
 */
import type { PlannedWindow } from "../../plan/steps.ts";
import { MAX_SHUFFLED_BYTES } from "../../protocol/topics.ts";
import { Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import { including, type Tally } from "../../sql/aggregates.ts";
import { budget } from "../../sql/budget.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { identityOf } from "../../sql/json/canonical.ts";
import { toStored } from "../../sql/json/stored.ts";
import type { Frame } from "../../sql/row.ts";
import { lengthOf } from "../../sql/size.ts";
import type { Value } from "../../sql/value.ts";
import type { Fault } from "../admission.ts";
import { asFault } from "../collector.ts";
import { compileGroupId, idOf } from "../ids.ts";
import { loadRows, type Message } from "../message.ts";
import { Key, textOf } from "../state/keys.ts";
import { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import { placeholder } from "../task.ts";
import { late, type Step, type StepType } from "./step.ts";
import { addTo, decodeCell, keysOf, newCell, type Cell } from "./window/cell.ts";
import { CELLS, Cells, type HeldCell } from "./window/cells.ts";
import { compileCombiner } from "./window/combiner.ts";
import { GroupRows } from "./window/group-rows.ts";
import { compileTerms, firstStartAround, type Terms } from "./window/terms.ts";

const COUNTED = "d";
const NO_GROUP = Span.of(Buffer.alloc(0));
const PRESENT = Span.of(Buffer.of(1));
const WORK_PER_CELL = 1500;
/** A cell is one record of the changelog, and six bytes is the most that JSON takes for a character. */
const MAX_CELL_LENGTH = Math.floor(MAX_SHUFFLED_BYTES / 6);

export const window: StepType<PlannedWindow> = {
  holdsRows: true,
  stampsEventTime: true,
  compresses: true,
  route: ({ grouping }, _side, frame) => ({ rows: frame.rows, id: compileGroupId(grouping.keys, frame) }),
  combiner: compileCombiner,
  compile(plan, { frame, projection, output }) {
    const rows = new GroupRows(projection, plan.grouping, output);
    const compiled = { ...plan, ...compileTerms(plan.grouping, frame), frame, rows };
    return (task) => new Window(compiled, task);
  },
};

type WindowPlan = PlannedWindow & Terms & { frame: Frame; rows: GroupRows };

const NO_KEYS: Value[] = [];
const tallyOf = (value: Value): Tally => ({ count: value === null ? 0 : 1, value });
const plusLength = (sum: number, value: Value | undefined): number => sum + lengthOf(value ?? null);

/** What one record would make of one cell. Nothing is changed until all are known, so a record that fails changes nothing. */
interface Change {
  start: number;
  /** The cell as it is, or else a new one. */
  target: HeldCell | Cell;
  /** For each aggregate, its tally's next value, or nothing if it leaves the record out. */
  values: (Value | undefined)[];
  counted: Span[] | undefined;
  /** The length of the keys and values that the cell would be given. */
  length: number;
}

class Window implements Step {
  readonly timers: [open: TimerQueue, unsent: TimerQueue];
  readonly #plan: WindowPlan;
  readonly #task: StepTask;
  readonly #cells: Cells;
  readonly #key = new Key();

  constructor(plan: WindowPlan, task: StepTask) {
    this.#plan = plan;
    this.#task = task;
    this.#cells = new Cells(task.store);
    this.timers = [new TimerQueue(task.store, "C", true), new TimerQueue(task.store, "S")];
  }

  get held(): number {
    return this.timers[0].earliest;
  }

  get unsealedBytes(): number {
    return this.#cells.unsealedBytes;
  }

  accept(message: Message): void {
    const { time, body } = message;
    const id = message.id ?? NO_GROUP;
    const { frame, sizeMs, advanceMs, inputs } = this.#plan;
    const task = this.#task;
    const watermark = task.watermark(0);
    const partial = message.combined > 0 ? decodeCell(body) : undefined;
    if (partial === undefined) loadRows(frame.rows, body);
    const { record } = frame.row(0);

    const changes: Change[] = [];
    let missed = 0;
    let tallies: Tally[];
    try {
      tallies = partial?.tallies ?? inputs.map((input) => tallyOf(input()));
      for (let start = firstStartAround(time, this.#plan); start <= time; start += advanceMs) {
        if (start + sizeMs <= watermark) missed++;
        else changes.push(this.#change(start, id, tallies, partial));
      }
    } catch (error) {
      if (partial === undefined) task.rejectWhole(asFault(error), 0, record);
      else this.#rejectPartial(asFault(error), message, partial);
      return;
    }
    if (missed > 0) {
      const consequence =
        changes.length === 0
          ? "its window has closed"
          : `it counts in only ${changes.length} of its ${changes.length + missed} windows`;
      const fault = late(watermark - time, consequence);
      if (partial === undefined) task.reject(fault, 0, record);
      else this.#rejectPartial(fault, message, partial);
    }

    slice.spend(WORK_PER_CELL * changes.length);
    for (const { start, target, values, counted, length } of changes) {
      const held = "cell" in target ? target : this.#cells.add(start, id, target);
      if (held !== target) this.timers[0].add(start, this.#cells.keyOf(held));
      this.#cells.markChanged(held, length);
      addTo(held.cell, values, time, partial ?? record, tallies);
      for (const value of counted ?? []) {
        task.store.insert(this.#countedKey(start, value), PRESENT);
        this.timers[0].add(start, this.#key);
      }
    }
  }

  /** A combiner leaves only this to go wrong: a sum that is at the limit already, or clocks that are far apart. */
  #rejectPartial({ reason, message }: Fault, { body, combined }: Message, { partition, offset }: Cell): void {
    const fault = {
      reason,
      message: `it is the sum of ${combined} of a group's records, up to this one, and ${message}`,
    };
    this.#task.reject(fault, 0, Object.assign(placeholder(partition, offset), { value: body }));
  }

  #change(start: number, id: Span, tallies: Tally[], partial: Cell | undefined): Change {
    const found = this.#cells.find(start, id);
    let counted: Span[] | undefined;
    const values = this.#plan.aggregates.map((aggregate, index) => {
      const { count, value } = tallies[index] as Tally;
      if (value === null) return count === 0 ? undefined : null;
      if (aggregate.distinct) {
        const valueId = idOf(
          Span.of(Buffer.from(`${id.length} ${textOf(id)} ${index} ${identityOf(value)}`)),
        );
        if (this.#task.store.get(this.#countedKey(start, valueId)) !== undefined) return undefined;
        (counted ??= []).push(valueId);
      }
      return including(aggregate, found?.cell.tallies[index]?.value ?? null, value);
    });
    const keys = found ? NO_KEYS : partial ? keysOf(partial) : this.#plan.keys.map((it) => it());
    // Each of a record's windows keeps a copy of its own.
    const length = keys.reduce(plusLength, values.reduce(plusLength, 0));
    if (length > 0) this.#checkRoom(found ? keysOf(found.cell) : keys, values, found?.cell);
    budget.holdBytes(length);
    const target = found ?? newCell(partial?.keys ?? keys.map(toStored), this.#plan.aggregates);
    return { start, target, values, counted, length };
  }

  #checkRoom(keys: Value[], values: Change["values"], cell: Cell | undefined): void {
    const kept = [...keys, ...values.map((value, index) => value ?? cell?.tallies[index]?.value ?? null)];
    const length = kept.reduce(plusLength, 0);
    if (length <= MAX_CELL_LENGTH) return;
    const lengths = kept.map(lengthOf);
    const terms = [...this.#plan.grouping.keys, ...this.#plan.aggregates];
    throw new EvaluationError(
      `${terms[lengths.indexOf(Math.max(...lengths))]?.label ?? ""}: a group can keep ${MAX_CELL_LENGTH} characters ` +
        `in all its terms and aggregates, and this would make ${length}; shorten the text with left()`,
    );
  }

  #countedKey(start: number, valueId: Span): Span {
    return this.#key.group(COUNTED).number(start).append(valueId).endGroup();
  }

  advance(): boolean {
    const [open, unsent] = this.timers;
    const resent = unsent.fire(Infinity, (key) => {
      const held = this.#cells.findByKey(key);
      if (held !== undefined) this.#cells.markChanged(held);
    });
    return open.fire(this.#task.watermark(0) - this.#plan.sizeMs + 1, this.#close) || resent;
  }

  readonly #close = (key: Span): void => {
    const held = key.bytes[key.start] === CELLS.charCodeAt(0) ? this.#cells.findByKey(key) : undefined;
    if (held?.cell.unsent) this.#emit(held);
    if (held === undefined) this.#task.store.delete(key);
    else this.#cells.delete(held);
  };

  seal(attempt: (emit: () => true) => true | undefined): boolean {
    return this.#cells.seal((held) => {
      if (this.#plan.emit === "Final" || !held.cell.unsent) return;
      const sent = this.#task.context.halt === undefined && attempt(() => this.#emit(held));
      // The pipeline has halted. The row is owed once it goes on. Any time will do that is new at each seal.
      if (!sent) this.timers[1].add(this.#task.changes, this.#cells.keyOf(held));
    });
  }

  #emit({ cell, start }: HeldCell): true {
    this.#plan.rows.emit(this.#task, cell, start, start + this.#plan.sizeMs);
    return true;
  }
}
