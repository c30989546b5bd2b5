import type { TopicLimits } from "../ledger/entries.ts";
import { RecordContent } from "../runtime/record.ts";
import { budget } from "../sql/budget.ts";
import { EvaluationError } from "../sql/errors.ts";
import { refusalOf, type Fault } from "./admission.ts";
import type { Task } from "./task.ts";

/** What the items of one record's arrays may come to. */
const MAX_UNNESTED = { rows: 100_000, bytes: 32 * 1024 * 1024 };

/** The way out of a stage: to the next shuffle, or to the derived topic. */
export interface Exit {
  limits: TopicLimits;
  /** The record for the frame's row, valid until the next call, or nothing to drop it. May throw `EvaluationError`. */
  build(task: Task): RecordContent | Fault | undefined;
  write(task: Task, record: RecordContent): void;
}

/** Calls `visit` for each row that the frame's arrays give, until it returns false. */
export type Expansion = (visit: () => boolean) => boolean;

/** Takes the row in a stage's frame to its exit. A row that fails writes nothing. */
export class Relay {
  readonly #exit: Exit;
  readonly #expand: Expansion | undefined;

  constructor(exit: Exit, expand?: Expansion) {
    this.#exit = exit;
    this.#expand = expand;
  }

  /** Returns the fault that keeps the row back, if any. */
  pass(task: Task): Fault | undefined {
    return this.#expand === undefined ? this.#passOne(task) : this.#passAll(task, this.#expand);
  }

  #passAll(task: Task, expand: Expansion): Fault | undefined {
    const fault = this.check(task);
    if (fault !== undefined) return fault;
    let rows = 0;
    // The check has paid for this. A refusal now would leave some of the record's rows behind.
    budget.waived(() => expand(() => ++rows > 0 && this.#passOne(task) === undefined));
    if (rows === 0) task.counters.dropped++;
    return undefined;
  }

  /** What `pass` would return. It writes nothing. */
  check(task: Task): Fault | undefined {
    let fault: Fault | undefined;
    let [rows, bytes] = [0, 0];
    const checkOne = (): boolean => {
      const built = this.#build(task);
      if (built instanceof RecordContent)
        bytes += built.key.length + built.value.length + built.headers.length;
      else fault = built;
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

  #passOne(task: Task): Fault | undefined {
    const built = this.#build(task);
    if (built === undefined) task.counters.dropped++;
    else if (built instanceof RecordContent) this.#exit.write(task, built);
    else return built;
    return undefined;
  }

  #build(task: Task): RecordContent | Fault | undefined {
    try {
      const built = this.#exit.build(task);
      return built instanceof RecordContent
        ? (refusalOf(built, this.#exit.limits, task.now) ?? built)
        : built;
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
