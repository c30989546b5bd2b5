import { Span } from "../../operator/runtime/bytes.ts";
import { textOf } from "../../operator/stream/state/keys.ts";

/** What the simulation needs of a `LocalStore`, without the cost of its files. */
export class MemoryDisk {
  mark = { changes: 0, offset: 0, savedAt: 0 };
  readonly #entries = new Map<string, Buffer>();
  #sorted: string[] | undefined;

  get(key: Span): Span | undefined {
    const value = this.#entries.get(textOf(key));
    return value && Span.of(value);
  }

  range(from: Span, to: Span) {
    const [first, end] = [textOf(from), textOf(to)];
    return (this.#sorted ??= [...this.#entries.keys()].sort())
      .filter((key) => key >= first && key < end)
      .map((key) => ({ key: Span.of(Buffer.from(key, "latin1")), value: Span.of(this.#entries.get(key)) }))
      .values();
  }

  write(changes, mark): void {
    this.writeUpTo((write) => (changes(write), mark));
  }

  writeUpTo(changes): void {
    this.#sorted = undefined;
    this.mark = changes((key, value) => {
      if (value.isNull) this.#entries.delete(textOf(key));
      else this.#entries.set(textOf(key), Buffer.from(value.view()));
    });
  }

  shrinkIfSparse(): void {}

  close(): void {}
}
