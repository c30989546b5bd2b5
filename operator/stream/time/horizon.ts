/** Workers' clocks may differ by this much, and by the grace besides. */
const SKEW_MS = 1000;
/** Longer than any transaction lasts. */
const NEAR_MS = 60_000;

/**
 * What a source's task can know of the watermark of the step that it feeds. That stays behind the task's newest time,
 * with two exceptions: while the task is idle, and when the clock passes a time that was in the future. Neither takes
 * it past the horizon.
 */
export class Horizon {
  time: number;
  #mayHaveIdled: boolean;

  constructor(saved: number | undefined) {
    this.time = saved ?? 0;
    this.#mayHaveIdled = saved === undefined;
  }

  /** Call before each record. `ahead` is the earliest time that was in the future. */
  observe(now: number, ahead: number): void {
    if (this.#mayHaveIdled) this.time = Math.max(this.time, now + SKEW_MS);
    if (ahead <= now + NEAR_MS) this.time = Math.max(this.time, ahead);
    this.#mayHaveIdled = false;
  }

  /** Only a checkpoint at the end of its partition can be taken for idle. */
  save(mayBeAtEnd: boolean): number | undefined {
    this.#mayHaveIdled ||= mayBeAtEnd;
    return this.#mayHaveIdled ? undefined : this.time;
  }
}
