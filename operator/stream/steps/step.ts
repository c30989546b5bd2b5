import type { Fault } from "../admission.ts";
import type { Message } from "../message.ts";
import type { TimerQueue } from "../state/timer-queue.ts";

/** A join, a deduplication or a window, on one task's state. */
export interface Step {
  readonly timers: readonly TimerQueue[];
  /** The earliest event time of any row that its state may still give, or Infinity. */
  readonly held: number;
  readonly unsealedBytes?: number;
  accept(message: Message): void;
  /** Does a slice of the work that the watermarks have made due. Returns whether there was any. */
  advance(): boolean;
  /**
   * Stores a slice of what it keeps in memory, and returns whether that was all. It must happen even if the pipeline
   * halts, so it emits through `attempt`.
   */
  seal?(attempt: (emit: () => true) => true | undefined): boolean;
}

export function late(behindMs: number, consequence: string): Fault {
  return {
    reason: "Late",
    message: `its event time is ${behindMs} ms behind the watermark, so ${consequence}; a longer spec.grace would wait for it`,
  };
}
