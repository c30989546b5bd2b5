import type { TopicLimits } from "../protocol/topics.ts";
import { RecordContent, sizeOf } from "../runtime/record.ts";
import { budget } from "../sql/budget.ts";
import { EvaluationError } from "../sql/errors.ts";
import { refusalOf, type Fault } from "./admission.ts";
import type { Task } from "./task.ts";

/** What the items of one record's arrays may come to. */
export const MAX_UNNESTED = { rows: 100_000, bytes: 32 * 1024 * 1024 };

/** Said of a row that its task has taken, to send it as part of a partial. No row of an array is. */
export const COMBINED = null;

type Built = RecordContent | Fault | typeof COMBINED | undefined;

/** Where a stage's rows go: the next stage's shuffle, or the derived topic. */
export interface Destination {
  limits: TopicLimits;
  /** What to say of a record past `limits`, where those are no topic's. */
  tooLarge?: (bytes: number) => string;
  /** The record for the frame's row, valid until the next call, or nothing to drop it. May throw `EvaluationError`. */
  build(task: Task): Built;
  write(task: Task, record: RecordContent): void;
}

/** Calls `visit` for each row that the frame's arrays give, until it returns false. */
export type Expansion = (visit: () => boolean) => boolean;

/** Takes the row in a stage's frame to its destination. A row that fails writes nothing. */
export class Collector {
  readonly #destination: Destination;
  readonly #expand: Expansion | undefined;

  constructor(destination: Destination, expand?: Expansion) {
    this.#destination = destination;
    this.#expand = expand;
  }

  /** Returns the fault that keeps the row back, if any. */
  collect(task: Task): Fault | undefined {
    return this.#expand === undefined ? this.#collectOne(task) : this.#collectAll(task, this.#expand);
  }

  #collectAll(task: Task, expand: Expansion): Fault | undefined {
    const fault = this.check(task);
    if (fault !== undefined) return fault;
    let rows = 0;
    // The check has paid for this. A refusal now would leave some of the record's rows behind.
    budget.waived(() => expand(() => ++rows > 0 && this.#collectOne(task) === undefined));
    if (rows === 0) task.counters.dropped++;
    return undefined;
  }

  /** What `collect` would return. It writes nothing. */
  check(task: Task): Fault | undefined {
    let fault: Fault | undefined;
    let [rows, bytes] = [0, 0];
    const checkOne = (): boolean => {
      const built = this.#build(task);
      if (built instanceof RecordContent) bytes += sizeOf(built);
      else if (built !== COMBINED) fault = built;
      if (++rows > MAX_UNNESTED.rows || bytes > MAX_UNNESTED.bytes) {
        const message = `its items come to more than the limit of ${MAX_UNNESTED.rows} rows or ${MAX_UNNESTED.bytes} bytes`;
        fault ??= { reason: "RecordTooLarge", message };
      }
      return fault === undefined;
    };
    try {
      const expand = this.#expand;
      if (expand === undefined) checkOne();
      else budget.halved(() => expand(checkOne));
      return fault;
    } catch (error) {
      return asFault(error);
    }
  }

  #collectOne(task: Task): Fault | undefined {
    const built = this.#build(task);
    if (built === undefined) task.counters.dropped++;
    else if (built instanceof RecordContent) this.#destination.write(task, built);
    else if (built !== COMBINED) return built;
    return undefined;
  }

  #build(task: Task): Built {
    try {
      const built = this.#destination.build(task);
      if (!(built instanceof RecordContent)) return built;
      const { limits, tooLarge } = this.#destination;
      return refusalOf(built, limits, task.now, tooLarge) ?? built;
    } catch (error) {
      return asFault(error);
    }
  }
}

/** A record's own failure. Any other is thrown again. */
export function asFault(error: unknown): Fault {
  if (error instanceof EvaluationError) return error;
  throw error;
}
