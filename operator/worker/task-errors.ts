import { KafkaError } from "../kafka/errors.ts";
import type { TaskError } from "../protocol/checkpoint.ts";
import { RegistryError } from "../registry/client.ts";
import { Backoff } from "../runtime/backoff.ts";
import { describeError } from "../runtime/log.ts";
import { DiskError } from "./state/local-store.ts";

/** A shorter failure is an ordinary change of leader, and not worth a change of status. */
export const REPORT_AFTER_MS = 3000;
/** A pipeline that has run this long without failing starts with a clean record. */
const FORGIVE_AFTER_MS = 30_000;

/** A failure that has its reason and its message already. */
export class Refusal extends Error {
  readonly taskError: TaskError;

  constructor(taskError: TaskError) {
    super(taskError.message);
    this.taskError = taskError;
  }
}

export function taskErrorOf(what: string, error: unknown): TaskError {
  if (error instanceof Refusal) return error.taskError;
  const message = `${what}: ${describeError(error)}`;
  if (error instanceof DiskError)
    return {
      reason: "StateUnavailable",
      message: `${message}. Nothing is lost; give that folder room, and the pipeline goes on.`,
    };
  if (error instanceof RegistryError)
    return { reason: "KafkaUnavailable", shownAs: "RegistryUnavailable", message: `${message}.` };
  if (!(error instanceof KafkaError)) return { reason: "InternalError", message };
  return { reason: error.isDenial ? "KafkaDenied" : "KafkaUnavailable", message };
}

/** One revision's failures in a row. Times are by `performance.now()`. */
export class FailureHistory {
  since = 0;
  retryAt = -Infinity;
  readonly #backoff = new Backoff(150, 5000);

  isRecent(now: number): boolean {
    return now <= this.retryAt + FORGIVE_AFTER_MS;
  }

  add(now: number): void {
    if (!this.isRecent(now)) {
      this.#backoff.reset();
      this.since = now;
    }
    this.retryAt = now + this.#backoff.nextMs();
  }
}
