import type { Checkpoint } from "../../protocol/checkpoint.ts";

/** One task may rightly wait while its pipeline's others work: for its turn, or for them to catch up in event time. */
const TASK_PATIENCE = 5;

/** A task, as one measure finds it. */
export interface TaskProgress {
  /** Its topic and partition, as a message would name them. */
  name: string;
  /** The offsets that wait for it, or NaN if that is not known. */
  lag: number;
  checkpoint: Checkpoint | undefined;
}

interface Wait {
  place: string;
  since: number;
}

/** Finds out whether a run has had input waiting, and committed nothing, for too long. */
export class Stall {
  /** The task that has waited longest, once that is too long. */
  task: string | undefined;
  readonly #deadlineMs: number;
  /** By task, since when it has stood in one place with input waiting. */
  #waits = new Map<string, Wait>();
  #all: Wait | undefined;

  constructor(deadlineMs: number) {
    this.#deadlineMs = deadlineMs;
  }

  observe(tasks: TaskProgress[], now: number): void {
    const waitAt = (place: string, last: Wait | undefined): Wait =>
      last?.place === place ? last : { place, since: now };
    const waiting = tasks.filter(({ lag }) => lag > 0);
    this.#waits = new Map(waiting.map((it) => [it.name, waitAt(placeOf(it), this.#waits.get(it.name))]));
    this.#all = waiting.length > 0 ? waitAt(tasks.map(placeOf).join(), this.#all) : undefined;
    const [name, longest] = [...this.#waits].sort(([, a], [, b]) => a.since - b.since)[0] ?? [];
    const isOver = (wait: Wait | undefined, ms: number): boolean =>
      wait !== undefined && now - wait.since >= ms;
    this.task =
      isOver(this.#all, this.#deadlineMs) || isOver(longest, TASK_PATIENCE * this.#deadlineMs)
        ? name
        : undefined;
  }
}

/** A task can commit work without moving past a record. */
function placeOf({ checkpoint }: TaskProgress): string {
  return [
    checkpoint?.position,
    checkpoint?.state?.changes,
    checkpoint?.counters.out,
    checkpoint?.state?.resumeAfter,
  ].join(" ");
}
