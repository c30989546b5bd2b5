/**
 * `lag`, and aggregates over the rows that come before, along a stream.
 *
 * State: the rows that wait, by partition and time, with a timer each. For each partition, a cell with its tallies, and
 * what the functions take of its rows, numbered in order, for as long as a frame can reach them.
 * A row: it waits.
 * Time: once the watermark has passed a row, it and the others of its time are numbered. Then for each of them every frame
 * slides on, and it is emitted. Each of those steps is noted in the cell, so that the work can stop after any.
 */
import { ByteReader, ByteWriter, Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import { isList } from "../../sql/aggregate-call.ts";
import { budget } from "../../sql/budget.ts";
import { compileExpression } from "../../sql/evaluate.ts";
import { fromStored, toStored } from "../../sql/json/stored.ts";
import type { OverFunction, OverOperator } from "../../sql/relational/relation.ts";
import type { Frame } from "../../sql/row.ts";
import type { Value } from "../../sql/value.ts";
import type { Fault } from "../admission.ts";
import { compileInput, type Input } from "../aggregates/inputs.ts";
import { decodeTally, encodeTally, Tallies, type Tallied } from "../aggregates/tallies.ts";
import { asFault, type Collector } from "../collector.ts";
import { NONE } from "../flow/change.ts";
import { readJson, writeJson } from "../flow/json.ts";
import { compileGroupId } from "../ids.ts";
import type { Message } from "../message.ts";
import { CellCache } from "../state/cell-cache.ts";
import { idIn, Key, textOf } from "../state/keys.ts";
import { members } from "../state/members.ts";
import { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import { PAUSE } from "../task.ts";
import { Side } from "./join/side.ts";
import { late, type Attempt, type Step, type StepType } from "./step.ts";

const [WAITING, CELLS, HISTORY] = ["w", "c", "h"];
const WORK_PER_STEP = 3000;

export const over: StepType<OverOperator> = {
  holdsRows: true,
  stampsEventTime: true,
  route(plan, _side, frame) {
    const inputs = plan.functions.map((it): (() => Input) => {
      if ("aggregate" in it) return compileInput(it.aggregate, frame);
      const evaluate = compileExpression(it.lag, frame);
      return () => [toStored(evaluate())];
    });
    return {
      rows: new Side(plan, frame).rows,
      id: compileGroupId(plan.partition, frame),
      write: (out, time) => writeJson(out, [time, inputs.map((input) => input())] satisfies Past),
    };
  },
  compile(plan, { frame, collector }) {
    const compiled = {
      functions: plan.functions,
      frame,
      side: new Side(plan, frame),
      collector: collector(),
    };
    return (task) => new Over(compiled, task);
  },
};

interface OverPlan {
  functions: OverFunction[];
  frame: Frame;
  side: Side;
  collector: Collector;
}

/** A row in the history. */
type Past = [time: number, inputs: Input[]];

interface Cell extends Tallied {
  /** The history has the rows from `oldest` up to `numbered`, of which those before `emitted` have been passed on. */
  oldest: number;
  emitted: number;
  numbered: number;
  /** The key under which the last row that was numbered waits. */
  last: string;
  /** By aggregate, the rows that its tally has. */
  frames: [tail: number, head: number][];
}

class Over implements Step {
  readonly timers: [waiting: TimerQueue];
  readonly #plan: OverPlan;
  readonly #task: StepTask;
  readonly #aggregates: Extract<OverFunction, { aggregate: unknown }>[];
  readonly #tallies: Tallies;
  readonly #cells: CellCache<Cell>;
  readonly #key = new Key();

  constructor(plan: OverPlan, task: StepTask) {
    this.#plan = plan;
    this.#task = task;
    this.#aggregates = plan.functions.filter((it) => "aggregate" in it);
    this.#tallies = new Tallies(
      this.#aggregates.map(({ aggregate }) => aggregate),
      task.store,
    );
    this.#cells = new CellCache(task, { decode, encode });
    this.timers = [new TimerQueue(task.store, "W", true)];
  }

  get held(): number {
    return this.timers[0].earliest;
  }

  get unsealedBytes(): number {
    return this.#cells.bytes;
  }

  accept({ id, time, body }: Message): void {
    const [task, { side }] = [this.#task, this.#plan];
    this.#load(body);
    if (time < task.watermark(0)) {
      task.reject(
        late(task.watermark(0) - time, "later rows have been written without it"),
        side.source,
        side.record,
      );
      return;
    }
    const cellKey = this.#key.group(CELLS, id ?? NONE);
    if (!this.#cells.hasChanged(cellKey) && task.store.get(cellKey) === undefined) {
      const frames = this.#aggregates.map((): [number, number] => [0, 0]);
      this.#cells.add(cellKey, {
        ...this.#tallies.begin([task.position, 0]),
        oldest: 0,
        emitted: 0,
        numbered: 0,
        last: "",
        frames,
      });
    }
    const key = this.#key
      .group(WAITING, id ?? NONE)
      .number(time)
      .number(side.record.partition)
      .number(side.record.offset)
      .number(task.position);
    task.store.insert(key, body);
    this.timers[0].add(time, key);
  }

  advance(): boolean {
    return this.timers[0].fire(this.#task.watermark(0), (key, time) => {
      if (this.#task.store.get(key) !== undefined) this.#emitPeers(idIn(key), time);
    });
  }

  /** The timers come in order, so the partition has no earlier rows left. */
  #emitPeers(id: Span, time: number): void {
    const { store } = this.#task;
    const cell = this.#cells.find(this.#key.group(CELLS, id)) as Cell;
    const peers = new Key().group(WAITING, id).number(time);
    const next = cell.last > textOf(peers) ? new Key().text(cell.last).byte(0) : peers;
    for (const [key, body] of members(store, peers, next)) {
      store.insert(
        this.#pastKey(id, cell.numbered++),
        new Span().set(body.bytes, body.start, endOfJson(body)),
      );
      cell.last = textOf(key);
      pauseIfOver();
    }
    for (const [key, body] of members(store, peers)) {
      this.#slide(id, cell, time);
      this.#emit(id, cell, time, body);
      store.delete(key);
      cell.emitted++;
      this.#forget(id, cell);
      pauseIfOver();
    }
  }

  #slide(id: Span, cell: Cell, time: number): void {
    this.#aggregates.forEach((own, index) => {
      const { aggregate, preceding } = own;
      const frame = cell.frames[index] as [number, number];
      const change = (row: number, weight: number): void => {
        const input = this.#past(id, row)[1][this.#plan.functions.indexOf(own)] ?? null;
        // A list has its rows in their order.
        const placed = input && isList(aggregate.name) ? [...input, row] : input;
        this.#tallies.change(cell, index, placed, weight, isUnbounded(own));
        pauseIfOver();
      };
      const isOut = (row: number): boolean =>
        "rows" in preceding
          ? row < cell.emitted - preceding.rows
          : this.#past(id, row)[0] < time - preceding.ms;
      const head = "rows" in preceding ? cell.emitted + 1 : cell.numbered;
      while (frame[1] < head) change(frame[1]++, 1);
      while (!isUnbounded(own) && isOut(frame[0])) change(frame[0]++, -1);
    });
  }

  #emit(id: Span, cell: Cell, time: number, body: Span): void {
    const [{ functions, frame, side, collector }, task] = [this.#plan, this.#task];
    const valueOf = (own: OverFunction, index: number): Value => {
      if ("aggregate" in own) return this.#tallies.result(cell, this.#aggregates.indexOf(own));
      return own.offset > cell.emitted
        ? null
        : fromStored(this.#past(id, cell.emitted - own.offset)[1][index]?.[0]);
    };
    budget.renew();
    this.#load(body);
    task.time = time;
    let fault: Fault | undefined;
    try {
      frame.cells = functions.map(valueOf);
      fault = collector.collect(task);
    } catch (error) {
      fault = asFault(error);
    }
    if (fault !== undefined) task.reject(fault, side.source, side.record);
    slice.spend(budget.work);
  }

  /** Deletes the history that no function can reach any more. */
  #forget(id: Span, cell: Cell): void {
    const reach = this.#plan.functions.map((own) => {
      if ("lag" in own) return cell.emitted - own.offset;
      return cell.frames[this.#aggregates.indexOf(own)]?.[isUnbounded(own) ? 1 : 0] ?? 0;
    });
    for (const needed = Math.min(...reach); cell.oldest < needed && !slice.spend(WORK_PER_STEP);)
      this.#task.store.delete(this.#pastKey(id, cell.oldest++));
  }

  seal(attempt: Attempt): boolean {
    return this.#cells.seal(attempt);
  }

  #load(body: Span): void {
    this.#plan.side.load(body, endOfJson(body));
  }

  #past(id: Span, row: number): Past {
    const { bytes, start } = this.#task.store.get(this.#pastKey(id, row)) as Span;
    return readJson(new ByteReader(bytes, start)) as Past;
  }

  #pastKey(id: Span, row: number): Span {
    return this.#key.group(HISTORY, id).number(row);
  }
}

const endOfJson = ({ bytes, start }: Span): number => new ByteReader(bytes, start).sized(new Span()).end;

const isUnbounded = ({ preceding }: Extract<OverFunction, { aggregate: unknown }>): boolean =>
  ("rows" in preceding ? preceding.rows : preceding.ms) === Infinity;

function pauseIfOver(): void {
  if (slice.spend(WORK_PER_STEP)) throw PAUSE;
}

function encode(out: ByteWriter, cell: Cell): void {
  writeJson(out, { ...cell, tallies: cell.tallies.map(encodeTally) });
}

function decode({ bytes, start }: Span): Cell {
  const stored = readJson(new ByteReader(bytes, start)) as Omit<Cell, "tallies"> & { tallies: unknown[][] };
  return { ...stored, tallies: stored.tallies.map(decodeTally) };
}
