import { Backoff } from "../runtime/backoff.ts";

/** What a handler asks for next: nothing, another go after a delay, or another go with backoff. */
export type Requeue = undefined | { afterMs: number } | "backoff";

/**
 * A queue of keys. A key waits at most once however often it is added, and is never handled twice at a time.
 * Routine work waits behind the rest, so that a resync of thousands delays no edit.
 */
export class WorkQueue {
  readonly #concurrency: number;
  readonly #handle: (key: string) => Promise<Requeue>;
  readonly #urgent = new Set<string>();
  readonly #routine = new Set<string>();
  readonly #active = new Map<string, Promise<void>>();
  /** Added while they were being handled. */
  readonly #again = new Set<string>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #backoffs = new Map<string, Backoff>();
  #running = false;

  /** `handle` must not reject. */
  constructor(concurrency: number, handle: (key: string) => Promise<Requeue>) {
    this.#concurrency = concurrency;
    this.#handle = handle;
  }

  get depth(): number {
    return this.#urgent.size + this.#routine.size;
  }

  add(key: string, priority: "urgent" | "routine" = "urgent"): void {
    if (this.#active.has(key)) {
      this.#again.add(key);
    } else if (priority === "urgent") {
      this.#routine.delete(key);
      this.#urgent.add(key);
    } else if (!this.#urgent.has(key)) {
      this.#routine.add(key);
    }
    // Not at once: the caller may be halfway through the change that it announces.
    queueMicrotask(() => this.#fill());
  }

  start(): void {
    this.#running = true;
    this.#fill();
  }

  /** Resolves when the handlers that have started have ended. */
  async stop(): Promise<void> {
    this.#running = false;
    await Promise.all(this.#active.values());
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #fill(): void {
    while (this.#running && this.#active.size < this.#concurrency) {
      const from = this.#urgent.size > 0 ? this.#urgent : this.#routine;
      const [key] = from;
      if (key === undefined) return;
      from.delete(key);
      clearTimeout(this.#timers.get(key));
      this.#timers.delete(key);
      const handling = Promise.resolve(key).then(this.#handle);
      this.#active.set(
        key,
        handling.then((requeue) => this.#finish(key, requeue)),
      );
    }
  }

  #finish(key: string, requeue: Requeue): void {
    this.#active.delete(key);
    const backoff = this.#backoffs.get(key) ?? new Backoff(100, 10_000);
    if (requeue === "backoff") this.#backoffs.set(key, backoff);
    else this.#backoffs.delete(key);

    if (this.#again.delete(key)) this.#urgent.add(key);
    else if (requeue !== undefined) {
      const delayMs = requeue === "backoff" ? backoff.nextMs() : requeue.afterMs;
      this.#timers.set(
        key,
        setTimeout(() => this.add(key), delayMs),
      );
    }
    this.#fill();
  }
}
