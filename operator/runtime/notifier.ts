/** Wakes one waiting loop. A notification with nobody waiting is kept for the next wait, so none is missed. */
export class Notifier {
  #isNotified = false;
  #wake: (() => void) | undefined;

  readonly notify = (): void => {
    this.#isNotified = true;
    this.#wake?.();
  };

  /** Resolves on a notification, on abort, or after `timeoutMs`. */
  async wait(signal: AbortSignal, timeoutMs = Infinity): Promise<void> {
    if (!this.#isNotified && !signal.aborted) {
      const { promise, resolve } = Promise.withResolvers<undefined>();
      const wake = (): void => resolve(undefined);
      const timer = timeoutMs === Infinity ? undefined : setTimeout(wake, Math.max(0, timeoutMs));
      signal.addEventListener("abort", wake);
      this.#wake = wake;
      await promise;
      this.#wake = undefined;
      signal.removeEventListener("abort", wake);
      clearTimeout(timer);
    }
    this.#isNotified = false;
  }
}
