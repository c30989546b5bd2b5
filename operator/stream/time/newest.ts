import type { Seen } from "../../protocol/checkpoint.ts";

/**
 * The newest time among one partition's records. A time in the future counts only once the clock has passed it,
 * or one wild record would make all the others late.
 */
export class Newest {
  time: number;
  /** The earliest of the times that were in the future, so that a producer with a fast clock still moves time on. */
  ahead: number;

  constructor({ newest = -Infinity, ahead = Infinity }: Seen = {}) {
    this.time = newest;
    this.ahead = ahead;
  }

  observe(time: number, now: number): void {
    // Kafka takes any 64-bit timestamp, and a checkpoint holds only exact integers.
    if (!Number.isSafeInteger(time)) return;
    if (time <= now) {
      if (time > this.time && time >= 0) this.time = time;
    } else if (this.ahead <= now) {
      this.time = Math.max(this.time, this.ahead);
      this.ahead = time;
    } else if (time < this.ahead) {
      this.ahead = time;
    }
  }

  save(): Seen {
    return { newest: finite(this.time), ahead: finite(this.ahead) };
  }
}

export function newestOf({ newest = -Infinity, ahead = Infinity }: Seen = {}, now: number): number {
  return ahead <= now ? Math.max(newest, ahead) : newest;
}

/** JSON has no infinities. */
export const finite = (time: number): number | undefined => (Number.isFinite(time) ? time : undefined);
