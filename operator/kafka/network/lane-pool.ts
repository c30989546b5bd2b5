import type { Lane } from "./connections.ts";

/** The `produce` lanes to one broker, lent one at a time. A connection is opened only when the others are busy. */
export class LanePool {
  /** The one to lend next is last. */
  readonly #free: Lane[];
  readonly #waiting: ((lane: Lane) => void)[] = [];

  constructor(size: number) {
    this.#free = Array.from({ length: size }, (_, index): Lane => `produce/${size - index}`);
  }

  take(): Lane | Promise<Lane> {
    return this.#free.pop() ?? new Promise((resolve) => this.#waiting.push(resolve));
  }

  giveBack(lane: Lane): void {
    const next = this.#waiting.shift();
    if (next === undefined) this.#free.push(lane);
    else next(lane);
  }
}
