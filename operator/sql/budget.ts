/**
 * What one record may cost. It is counted and not timed, so a replay gives the same dead letter. A worker evaluates one
 * record at a time, so there is one budget.
 *
 * No charge may depend on what came before the record, such as a warm cache, or on which other pipelines read it.
 */
import { EvaluationError } from "./errors.ts";

/** A unit of work is about a nanosecond's worth. A charge errs low, so that a second's work always fits. */
export const MAX_WORK = 1_200_000_000;
/** Of the values that are held at one time. */
export const MAX_BYTES = 256 * 1024 * 1024;
/** What a record's quick, uncounted searches could take if each met its worst case. */
const MAX_RISK = 200_000_000;

class Budget {
  /** Since the last `renew`. */
  work = 0;
  /** Whoever lets values go sets this back to what it was before they were made. */
  bytes = 0;
  /** Another number for each record. */
  record = 0;
  #risk = 0;
  #maxWork = MAX_WORK;
  #maxBytes = MAX_BYTES;

  /** Call before each record, each pair of a join and each row of a group. */
  renew(): void {
    this.work = this.bytes = this.#risk = 0;
    this.record = (this.record + 1) | 0;
  }

  /** Call before the work, or between its steps. */
  spendWork(units: number): void {
    if ((this.work += Math.ceil(units)) > this.#maxWork) throw tooCostly(`${MAX_WORK} units of work`);
  }

  /** For whole units of work that must not fail. The next `spendWork` answers for them. */
  noteWork(units: number): void {
    this.work += units;
  }

  holdBytes(count: number): void {
    this.requireBytes(count);
    this.bytes += count;
  }

  /** For memory that one function takes and gives back. */
  requireBytes(count: number): void {
    if (this.bytes + count > this.#maxBytes) throw tooCostly(`${MAX_BYTES} bytes of memory`);
  }

  /** Whether the record can afford a quick way whose steps cannot be counted. If not, take a way that counts them. */
  allowsRisk(worstCase: number): boolean {
    return this.#risk + worstCase <= MAX_RISK;
  }

  noteRisk(worstCase: number): void {
    this.#risk += worstCase;
  }

  /** Runs work that will be done a second time, under `waived`, and so gets half of what is left. */
  halved<Result>(run: () => Result): Result {
    return this.#within((this.#maxWork + this.work) >>> 1, this.#maxBytes, run);
  }

  /** Runs work that is worth only so many more units. */
  atMost<Result>(units: number, run: () => Result): Result {
    return this.#within(Math.min(this.#maxWork, this.work + units), this.#maxBytes, run);
  }

  /** Runs work that must not be refused: it is paid for, or it is no record's. */
  waived<Result>(run: () => Result): Result {
    return this.#within(Infinity, Infinity, run);
  }

  #within<Result>(maxWork: number, maxBytes: number, run: () => Result): Result {
    const [outerWork, outerBytes] = [this.#maxWork, this.#maxBytes];
    this.#maxWork = maxWork;
    this.#maxBytes = maxBytes;
    try {
      return run();
    } finally {
      this.#maxWork = outerWork;
      this.#maxBytes = outerBytes;
    }
  }
}

const tooCostly = (limit: string): EvaluationError =>
  new EvaluationError(`it takes more than the budget of ${limit}`, "TooCostly");

export const budget = new Budget();

/** Keeps the last result. Each record pays for it once, whether it was there already or not. */
export function rememberLast<Result>(compute: (key: string) => Result): (key: string) => Result {
  let last: { key: string; result: Result; cost: number; paidBy: number } | undefined;
  return (key) => {
    if (last?.key !== key) {
      const before = budget.work;
      const result = compute(key);
      last = { key, result, cost: budget.work - before, paidBy: budget.record };
    } else if (last.paidBy !== budget.record) {
      budget.spendWork(last.cost);
      last.paidBy = budget.record;
    }
    return last.result;
  };
}
