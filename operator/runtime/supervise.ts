import { Backoff } from "./backoff.ts";
import { describeError, type Log } from "./log.ts";

/** Runs `step` again and again until `signal` aborts. A failure is logged, and retried with backoff. */
export async function supervise(
  what: string,
  log: Log,
  signal: AbortSignal,
  step: () => Promise<void>,
): Promise<void> {
  const backoff = new Backoff(100, 5000);
  const stopped = (): boolean => signal.aborted;
  while (!stopped()) {
    try {
      await step();
      backoff.reset();
    } catch (error) {
      if (stopped()) return;
      log.warn({ error: describeError(error) }, `${what} failed; trying again`);
      await backoff.wait(signal);
    }
  }
}

/** Runs the jobs side by side. The first to end stops the others, and its failure is thrown once all have ended. */
export async function together(
  signal: AbortSignal,
  jobs: readonly ((signal: AbortSignal) => Promise<unknown>)[],
): Promise<void> {
  const ended = new AbortController();
  const either = AbortSignal.any([signal, ended.signal]);
  const running = jobs.map((job) => job(either));
  try {
    await Promise.race(running);
  } finally {
    ended.abort();
    await Promise.allSettled(running);
  }
}
