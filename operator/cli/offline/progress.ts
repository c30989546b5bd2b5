const REDRAW_MS = 100;
const ERASE_LINE = "\r\x1b[K";

/** One line on standard error that is drawn over. Only on a terminal, since a file or a pipe there takes dead letters. */
export class Progress {
  readonly #wanted = process.stderr.isTTY && process.env.TERM !== "dumb";
  #shown = false;
  #drawnAt = -Infinity;

  show(describe: () => string): void {
    if (!this.#wanted || performance.now() - this.#drawnAt < REDRAW_MS) return;
    // A line that wraps cannot be erased.
    process.stderr.write(ERASE_LINE + describe().slice(0, (process.stderr.columns || 80) - 1));
    this.#shown = true;
    this.#drawnAt = performance.now();
  }

  /** Comes before anything else is written to the terminal. */
  erase(): void {
    if (this.#shown) process.stderr.write(ERASE_LINE);
    this.#shown = false;
  }
}
