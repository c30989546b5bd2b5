/**
 * The stretch of time for which one piece of work has the thread. Work that can stop early says what it spends, and
 * stops once the slice is over. Where a slice ends never changes a result. Outside a slice, time never runs out.
 */

/** Reading the clock costs as much as a small record does. A unit of work is about a nanosecond's worth. */
const WORK_PER_LOOK = 100_000;

class Slice {
  /** By `performance.now()`. */
  deadline = Infinity;
  isOver = false;
  /** All the work so far. Only differences mean anything. */
  spent = 0;
  #lookAt = 0;

  run<Result>(ms: number, work: () => Result): Result {
    this.deadline = performance.now() + ms;
    this.spent = this.#lookAt = 0;
    try {
      return work();
    } finally {
      this.deadline = Infinity;
      this.isOver = false;
    }
  }

  /** Returns whether the slice is over. */
  spend(work: number): boolean {
    return (this.spent += work) >= this.#lookAt ? this.look() : this.isOver;
  }

  /** Reads the clock now. Returns whether the slice is over. */
  look(): boolean {
    this.#lookAt = this.spent + WORK_PER_LOOK;
    return (this.isOver = performance.now() >= this.deadline);
  }
}

export const slice = new Slice();
