/**
 * What one record may cost. It is counted and not timed, so a replay gives the same dead letter. A worker evaluates one
 * record at a time, so there is one budget.
 */
import { EvaluationError } from "./errors.ts";

/** A unit of work is about a nanosecond's worth. */
export const MAX_WORK = 2_000_000_000;
/** Of the values that are built along the way, whether or not they are kept. */
export const MAX_BYTES = 512 * 1024 * 1024;

class Budget {
  /** Since the last `renew`. */
  work = 0;
  bytes = 0;

  /** Call before each record, each pair of a join and each row of a group. */
  renew(): void {
    this.work = this.bytes = 0;
  }

  spendWork(units: number): void {
    if ((this.work += units) > MAX_WORK) throw tooCostly(`${MAX_WORK} units of work`);
  }

  spendBytes(count: number): void {
    if ((this.bytes += count) > MAX_BYTES) throw tooCostly(`${MAX_BYTES} bytes`);
    this.spendWork(count);
  }
}

const tooCostly = (limit: string): EvaluationError =>
  new EvaluationError(`it takes more than a record's budget of ${limit}`, "TooCostly");

export const budget = new Budget();
