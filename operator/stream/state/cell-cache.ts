import { ByteWriter, Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import { budget } from "../../sql/budget.ts";
import type { StepTask } from "../step-task.ts";
import type { Attempt } from "../steps/step.ts";
import { Key, textOf } from "./keys.ts";
import { TimerQueue } from "./timer-queue.ts";

/** What a decoded cell takes besides its values, and what storing one costs. */
const EACH_CELL = { bytes: 600, work: 4000 };

export interface CellType<Cell> {
  decode(stored: Span): Cell;
  /** Writes nothing for a cell that is no longer needed. */
  encode(out: ByteWriter, cell: Cell): void;
  /** Passes on what has changed, or a slice of it. Returns whether that was all. Doing it twice must do no harm. */
  emit?(key: Span, cell: Cell): boolean;
}

/** The cells that have changed since the last commit, decoded. A busy one is emitted and stored once a commit. */
export class CellCache<Cell> {
  /** Roughly their memory. */
  bytes = 0;
  /** The cells whose rows a halt has kept back. */
  readonly unsent: TimerQueue;
  readonly #task: StepTask;
  readonly #type: CellType<Cell>;
  readonly #cells = new Map<string, { cell: Cell; isStored: boolean }>();
  readonly #key = new Key();
  readonly #out = new ByteWriter();

  constructor(task: StepTask, type: CellType<Cell>) {
    this.#task = task;
    this.#type = type;
    this.unsent = new TimerQueue(task.store, "S");
  }

  hasChanged(key: Span): boolean {
    return this.#cells.has(textOf(key));
  }

  /** The cell counts as changed from now on. */
  find(key: Span): Cell | undefined {
    const name = textOf(key);
    const held = this.#cells.get(name);
    const stored = held ? undefined : this.#task.store.get(key);
    return stored ? this.#hold(name, this.#type.decode(stored), true, stored.length) : held?.cell;
  }

  /** For a key that `find` has not found. */
  add(key: Span, cell: Cell, bytes = 0): Cell {
    return this.#hold(textOf(key), cell, false, bytes);
  }

  /** For a key that `find` has found. */
  delete(key: Span): void {
    const name = textOf(key);
    if (this.#cells.get(name)?.isStored) this.#task.store.delete(key);
    this.#cells.delete(name);
  }

  /** Takes up a slice of what a halt has kept back. Returns whether there was any. */
  resume(): boolean {
    return this.unsent.fire(Infinity, (key) => void this.find(key));
  }

  /** As `Step.seal`. */
  seal(attempt: Attempt): boolean {
    const [task, type, out, key] = [this.#task, this.#type, this.#out, this.#key];
    for (const [name, { cell, isStored }] of this.#cells) {
      key.end = 0;
      key.text(name);
      const isSent = !type.emit || (task.context.halt ? undefined : attempt(() => type.emit?.(key, cell)));
      if (isSent === false) return false;
      // Any time will do that is new at each seal.
      if (isSent === undefined) this.unsent.add(task.changes, key);
      out.reset();
      type.encode(out, cell);
      task.store.put(key, out.length > 0 ? out.span() : null, isStored);
      this.#cells.delete(name);
      if (slice.spend(EACH_CELL.work + out.length + budget.work) && this.#cells.size > 0) return false;
    }
    this.bytes = 0;
    return true;
  }

  #hold(name: string, cell: Cell, isStored: boolean, bytes: number): Cell {
    this.#cells.set(name, { cell, isStored });
    this.bytes += EACH_CELL.bytes + bytes;
    return cell;
  }
}
