import { sleep } from "./time.ts";

/** Calls `attempt` again while it fails in a way that `passes`, for up to `patienceMs`. */
export async function retry<Result>(
  patienceMs: number,
  passes: (error: unknown) => boolean,
  attempt: () => Promise<Result>,
): Promise<Result> {
  const deadline = performance.now() + patienceMs;
  const backoff = new Backoff(1, 200);
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!passes(error) || performance.now() > deadline) throw error;
    }
    await backoff.wait();
  }
}

/** Delays that double up to a limit, with jitter so that many failures do not retry in step. */
export class Backoff {
  readonly #firstMs: number;
  readonly #limitMs: number;
  #failures = 0;

  constructor(firstMs: number, limitMs: number) {
    this.#firstMs = firstMs;
    this.#limitMs = limitMs;
  }

  nextMs(): number {
    return Math.min(this.#limitMs, this.#firstMs * 2 ** this.#failures++) * (1 - Math.random() / 4);
  }

  reset(): void {
    this.#failures = 0;
  }

  wait(signal?: AbortSignal): Promise<void> {
    return sleep(this.nextMs(), signal);
  }
}
