/**
 * Keeps the first rows of each partition.
 *
 * State: by partition, a cell; its rows in a sorted set, of a stream only the first; and a receipt for each place.
 * A change: it goes into the set. If it is not behind the last row that is kept, the places are gone through at the
 * next commit.
 */
import { ByteReader, isSame, Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import { budget } from "../../sql/budget.ts";
import { compileExpression } from "../../sql/evaluate.ts";
import { canonicalJson } from "../../sql/json/canonical.ts";
import type { TopOperator } from "../../sql/relational/relation.ts";
import { MAX_TOP_ROWS } from "../../sql/relational/top.ts";
import type { Frame } from "../../sql/row.ts";
import { bytesKey, numberKey, sortKeyOf } from "../../sql/sort-key.ts";
import type { Fault } from "../admission.ts";
import { Change, NONE } from "../flow/change.ts";
import { MAX_ROW_BYTES, ROW_TOO_LARGE, type Emitter } from "../flow/emitter.ts";
import { arrayKey } from "../flow/row-key.ts";
import { readJson, writeJson } from "../flow/json.ts";
import { compileGroupId } from "../ids.ts";
import { clearRow, type Message } from "../message.ts";
import type { Route } from "../outputs.ts";
import { CellCache } from "../state/cell-cache.ts";
import { idIn, Key, textOf } from "../state/keys.ts";
import { headOf, SortedSet, type Item } from "../state/sorted-set.ts";
import type { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import type { Attempt, Step, StepType } from "./step.ts";

const [CELLS, ROWS, PLACES] = ["c", "m", "p"];
const WORK_PER_ROW = 3000;
const MAX_TOP_BYTES = 32 * 1024 * 1024;
/** Top rows that take more are read a second time rather than held. */
const FEW_BYTES = 64 * 1024;
const TOO_MANY: Fault = {
  reason: "RecordTooLarge",
  message: `with their ties, the top rows are more than ${MAX_TOP_ROWS} or ${MAX_TOP_BYTES} bytes; keep fewer, or order by more`,
};

export const top: StepType<TopOperator> = {
  holdsRows: false,
  stampsEventTime: true,
  route,
  compile(plan, { frame, emitter }) {
    const compiled = { ...plan, frame, emitter: emitter() };
    return (task) => new Top(compiled, task);
  },
};

/** A row travels as its partition's values, its sort key, its time, its value and its key. */
function route({ partition, order, ranked, keepsKey }: TopOperator, _side: number, frame: Frame): Route {
  const { record } = frame.row(ranked);
  const terms = partition.map((it) => compileExpression(it, frame));
  const keys = order.map((term) => {
    const evaluate = compileExpression(term.expression, frame);
    return () => sortKeyOf(evaluate(), term);
  });
  return {
    rows: [],
    retractsByValue: true,
    id: compileGroupId(partition, frame),
    write(out, time) {
      writeJson(
        out,
        terms.map((term) => canonicalJson(term())),
      );
      out.sized(Span.of(Buffer.from(keys.map((key) => key()).join(""), "latin1")));
      out.varint(time);
      out.sized(record.value);
      out.sized(keepsKey ? record.key : NONE);
      return out.length > MAX_ROW_BYTES ? ROW_TOO_LARGE : undefined;
    },
  };
}

function rowIn({ bytes, start }: Span): { order: string; time: number; value: Span; key: Span } {
  const reader = new ByteReader(bytes, start);
  const span = (): Span => reader.sized(new Span());
  return { order: textOf(span()), time: reader.varint(), value: span(), key: span() };
}

type TopPlan = TopOperator & { frame: Frame; emitter: Emitter };

interface Leader {
  item: Item;
  rank: number;
}

interface Cell {
  terms: string[];
  rows: number;
  /** The number of places that may have a receipt. */
  places: number;
  /** If every place is taken, the head of a sort key past which no row can take one. */
  bound: string | null;
  isStale: boolean;
  /** The time of its latest change. */
  time: number;
}

function newCell({ bytes, start }: Span): Cell {
  const terms = readJson(new ByteReader(bytes, start)) as string[];
  return { terms, rows: 0, places: 0, bound: null, isStale: false, time: 0 };
}

class Top implements Step {
  readonly held = Infinity;
  readonly timers: [unsent: TimerQueue];
  readonly #plan: TopPlan;
  readonly #task: StepTask;
  readonly #cells: CellCache<Cell>;
  readonly #change = new Change();
  readonly #key = new Key();
  readonly #rowsKey = new Key();
  /** The cell that a slice has ended in. No row comes until the seal is over. */
  #ranking: Generator<undefined> | undefined;

  constructor(plan: TopPlan, task: StepTask) {
    this.#plan = plan;
    this.#task = task;
    this.#cells = new CellCache<Cell>(task, {
      decode: ({ bytes, start }) => readJson(new ByteReader(bytes, start)) as Cell,
      encode: (out, cell) => {
        if (cell.rows + cell.places > 0) writeJson(out, cell);
      },
      emit: (key, cell) => this.#emit(key, cell),
    });
    this.timers = [this.#cells.unsent];
  }

  get unsealedBytes(): number {
    return this.#cells.bytes;
  }

  accept(message: Message): void {
    const { overTable } = this.#plan;
    const { before, after } = this.#change.read(message, overTable);
    const id = message.id ?? NONE;
    const rows = this.#rowsOf(id);
    this.#ranking = undefined;
    for (const body of [after, before]) {
      if (body.isNull) continue;
      const reader = new ByteReader(body.bytes, body.start);
      const key = this.#key.group(CELLS, id);
      const cell = this.#cells.find(key) ?? this.#cells.add(key, newCell(body), body.length);
      const payload = new Span().set(body.bytes, reader.sized(new Span()).end, body.end);
      // The whole sort key has all the row's bytes, and most of a stream's rows are ruled out by its start.
      if (!overTable && cell.bound !== null && headOf(rowIn(payload).order) > cell.bound) return;
      const sort = sortOf(payload);
      const mayPlace = cell.bound === null || headOf(sort) <= cell.bound;
      if (!mayPlace && !overTable) return;
      const weight = body === after ? 1 : -1;
      rows.change(sort, weight, payload);
      cell.rows += weight;
      // Each of its places may get another receipt.
      if (mayPlace && !cell.isStale) this.#cells.bytes += cell.places * body.length;
      cell.isStale ||= mayPlace;
      cell.time = Math.max(cell.time, message.time);
      slice.spend(WORK_PER_ROW + body.length);
    }
  }

  #emit(key: Span, cell: Cell): boolean {
    if (!cell.isStale) return true;
    const ranking = this.#ranking ?? this.#rank(Span.of(Buffer.from(idIn(key).view() as Buffer)), cell);
    // A halt ends it, and it must then start again.
    this.#ranking = undefined;
    while (!ranking.next().done) {
      if (!slice.spend(WORK_PER_ROW)) continue;
      this.#ranking = ranking;
      return false;
    }
    return true;
  }

  /** Yields after each row. */
  *#rank(id: Span, cell: Cell): Generator<undefined> {
    const { limit, offset, sharesRanks, overTable } = this.#plan;
    const rows = this.#rowsOf(id);
    let [count, last]: [number, Item | undefined] = [0, undefined];
    let [bytes, isTooMany] = [0, false];
    const few: Leader[] = [];
    for (const leader of this.#leaders(rows)) {
      last = leader.item;
      isTooMany = ++count > MAX_TOP_ROWS || (bytes += last.payload.length) > MAX_TOP_BYTES;
      if (isTooMany) break;
      if (bytes <= FEW_BYTES) few.push(leader);
      yield;
    }
    if (isTooMany && last) {
      this.#load(cell, last, 0, 0);
      this.#plan.emitter.reject(this.#task, TOO_MANY);
    }

    let place = 0;
    for (const { item, rank } of isTooMany ? [] : few.length === count ? few : this.#leaders(rows)) {
      cell.places = Math.max(cell.places, ++place);
      if (place > offset) this.#place(id, place, this.#load(cell, item, place, rank), true);
      yield;
    }
    for (; cell.places > place; yield) this.#place(id, cell.places--, cell.time, false);

    const edge = last && (sharesRanks ? `${rowIn(last.payload).order}\xff` : last.sort);
    cell.bound = count >= limit && !isTooMany ? headOf(edge ?? "") : null;
    for (const item of overTable || cell.bound === null || cell.rows === count
      ? []
      : rows.items(cell.bound)) {
      if (item.sort <= (edge ?? "")) continue;
      rows.remove(item);
      cell.rows -= item.count;
      yield;
    }
    cell.isStale = false;
  }

  /** The rows that are within the limit, each as often as it is there. */
  *#leaders(rows: SortedSet): Generator<Leader> {
    const { limit, sharesRanks } = this.#plan;
    let [place, rank, last]: [number, number, string | undefined] = [0, 0, undefined];
    for (const item of rows.items()) {
      const order = sharesRanks ? rowIn(item.payload).order : undefined;
      for (let copy = 0; copy < item.count; copy++) {
        place++;
        if (!sharesRanks || order !== last) [rank, last] = [place, order];
        if (rank > limit) return;
        yield { item, rank };
      }
      if (!sharesRanks && place >= limit) return;
    }
  }

  /** Puts a row in the frame, and returns its time. */
  #load({ terms }: Cell, { payload }: Item, place: number, rank: number): number {
    const { frame, ranked, input, isNumbered, offset } = this.#plan;
    const [row, own, { time, value, key }] = [frame.row(ranked), frame.row(input), rowIn(payload)];
    clearRow(row);
    clearRow(own);
    own.record.key.point(arrayKey(isNumbered ? [...terms, String(place - offset)] : terms));
    row.record.key.point(key.isNull && !this.#plan.keepsKey ? own.record.key : key);
    row.record.value.point(value);
    row.record.partition = this.#task.partition;
    row.record.timestamp = time;
    frame.cells = [rank];
    return time;
  }

  #place(id: Span, place: number, time: number, isTaken: boolean): void {
    const [{ store }, key] = [this.#task, this.#key.group(PLACES, id).number(place)];
    const stored = store.get(key);
    budget.renew();
    const receipt = this.#plan.emitter.update(this.#task, key, stored ?? NONE, time, isTaken);
    if (!isSame(receipt, stored ?? NONE))
      store.put(key, receipt.isNull ? null : receipt, stored !== undefined);
  }

  advance(): boolean {
    return this.#cells.resume();
  }

  seal(attempt: Attempt): boolean {
    return this.#cells.seal(attempt);
  }

  /** Valid until the next call. */
  #rowsOf(id: Span): SortedSet {
    return new SortedSet(this.#task.store, this.#rowsKey.group(ROWS, id));
  }
}

/** Ties go by the row's bytes. */
function sortOf(payload: Span): string {
  const { order, time, value, key } = rowIn(payload);
  const own = key.isNull ? "\x00" : `\x01${bytesKey(key.view() as Buffer)}`;
  return budget.waived(() => `${order}\x01${bytesKey(value.view() as Buffer)}${numberKey(time)}${own}`);
}
