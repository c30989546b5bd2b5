import { sleep } from "./time.ts";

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
