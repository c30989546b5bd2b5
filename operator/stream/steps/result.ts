/**
 * Writes a table's net changes to the derived topic.
 *
 * State: by key, the record that the topic has. A key with any other number of live rows than one also has those rows, in
 * a sorted set, and a timer.
 * A change: if it replaces a key's only row, it is written at once. Otherwise the key is unsettled, since a retraction and
 * the insertion that goes with it may come by different ways.
 * Time: once all that belongs to a key's changes has come, it is written as it then stands, unless it is still in flux.
 */
import { ByteReader, ByteWriter, isSame, Span } from "../../runtime/bytes.ts";
import type { ResultOperator } from "../../sql/relational/relation.ts";
import { bytesKey, reversed } from "../../sql/sort-key.ts";
import { Change, NONE } from "../flow/change.ts";
import { recordIn, recordRoute, writeRow } from "../flow/table-outputs.ts";
import type { Message } from "../message.ts";
import type { Output } from "../outputs.ts";
import { idIn, Key } from "../state/keys.ts";
import { SortedSet } from "../state/sorted-set.ts";
import { Summary } from "../state/summary.ts";
import { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import type { Step, StepType } from "./step.ts";

const [KEYS, LIVE_ROWS] = ["k", "m"];
/** One row, which is the one shown; a timer is set; several rows, of which the greatest is shown. */
const [SINGLE, UNSETTLED, DUPLICATE] = [0, 1, 2];

export const result: StepType<ResultOperator> = {
  holdsRows: true,
  stampsEventTime: true,
  route: ({ input }, _side, frame, output) => recordRoute(frame.row(input), output),
  compile:
    (_plan, { output }) =>
    (task) =>
      new Result(output, task),
};

interface Cell {
  state: number;
  time: number;
  /** The number of live rows, and the least and the most that there have been since the timer was set. */
  count: number;
  least: number;
  most: number;
  key: Span;
  /** The topic's value, or null. */
  shown: Span;
}

class Result implements Step {
  readonly held = Infinity;
  readonly timers: [unsettled: TimerQueue];
  readonly #output: Output;
  readonly #task: StepTask;
  readonly #counts: Summary<{ unsettled: number; duplicates: number }>;
  readonly #change = new Change();
  readonly #key = new Key();
  readonly #setKey = new Key();
  readonly #out = new ByteWriter();

  constructor(output: Output, task: StepTask) {
    this.#output = output;
    this.#task = task;
    this.#counts = new Summary(task.store, { unsettled: 0, duplicates: 0 });
    this.timers = [new TimerQueue(task.store, "U")];
  }

  get owed(): number {
    return this.#counts.value.unsettled;
  }

  accept(message: Message): void {
    const { before, after } = this.#change.read(message, true);
    const key = this.#key.group(KEYS, message.id ?? undefined);
    const record = recordIn(after.isNull ? before : after);
    const stored = this.#read(key);
    const cell = stored ?? {
      state: SINGLE,
      time: 0,
      count: 0,
      least: 0,
      most: 0,
      key: record.key,
      shown: NONE,
    };
    cell.time = Math.max(cell.time, message.time);
    cell.count += Number(!after.isNull) - Number(!before.isNull);
    if (cell.state === SINGLE && cell.count === 1) {
      this.#show(cell, record.value);
    } else {
      const rows = this.#rowsOf(key);
      if (cell.state === SINGLE && stored) rows.change(sortOf(cell.shown), 1, cell.shown);
      if (!after.isNull) rows.change(sortOf(record.value), 1, record.value);
      if (!before.isNull) rows.change(sortOf(recordIn(before).value), -1, NONE);
      cell.least = Math.min(cell.least, cell.count);
      cell.most = Math.max(cell.most, cell.count);
      if (cell.state === DUPLICATE && cell.count > 1) this.#show(cell, greatestOf(rows));
      else if (cell.state !== UNSETTLED) this.#unsettle(key, cell, this.#task.position);
    }
    this.#write(key, cell, stored !== undefined);
  }

  advance(): boolean {
    return this.timers[0].fire(this.#task.settledBefore, (key) => {
      const cell = this.#read(key) as Cell;
      const { count, least, most } = cell;
      if (count === 1 || most === 0 || least > 1) {
        const rows = this.#rowsOf(key);
        this.#show(cell, greatestOf(rows));
        if (count === 1) rows.remove({ sort: sortOf(cell.shown) });
        this.#enter(cell, count > 1 ? DUPLICATE : SINGLE);
      } else {
        this.#unsettle(key, cell, this.#task.position - 1);
      }
      this.#write(key, cell, true);
    });
  }

  seal(): boolean {
    this.#counts.save();
    return true;
  }

  #unsettle(key: Span, cell: Cell, offset: number): void {
    this.#enter(cell, UNSETTLED);
    cell.least = cell.most = cell.count;
    this.timers[0].add(offset, key);
  }

  #enter(cell: Cell, state: number): void {
    const counts = this.#counts.value;
    counts.unsettled += Number(state === UNSETTLED) - Number(cell.state === UNSETTLED);
    counts.duplicates += Number(state === DUPLICATE) - Number(cell.state === DUPLICATE);
    if (counts.duplicates > 0) this.#task.notes.hasDuplicateKeys = 1;
    else delete this.#task.notes.hasDuplicateKeys;
    cell.state = state;
  }

  #show(cell: Cell, value: Span): void {
    if (!isSame(cell.shown, value)) writeRow(this.#task, this.#output, cell.key, value, cell.time);
    cell.shown = value;
  }

  #rowsOf(key: Span): SortedSet {
    return new SortedSet(this.#task.store, this.#setKey.group(LIVE_ROWS, idIn(key)));
  }

  #read(id: Span): Cell | undefined {
    const stored = this.#task.store.get(id);
    if (stored === undefined) return undefined;
    const reader = new ByteReader(stored.bytes, stored.start);
    const next = (): number => reader.varint();
    const numbers = { state: next(), time: next(), count: next(), least: next(), most: next() };
    return { ...numbers, key: reader.sized(new Span()), shown: reader.sized(new Span()) };
  }

  #write(id: Span, { state, time, count, least, most, key, shown }: Cell, isPresent: boolean): void {
    const out = this.#out;
    out.reset();
    for (const number of [state, time, count, least, most]) out.varint(number);
    out.sized(key);
    out.sized(shown);
    const isGone = state === SINGLE && count === 0;
    this.#task.store.put(id, isGone ? null : out.span(), isPresent);
  }
}

const sortOf = (value: Span): string => reversed(bytesKey(value.view() as Buffer));
const greatestOf = (rows: SortedSet): Span => rows.items().next().value?.payload ?? NONE;
