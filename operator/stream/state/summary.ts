import { Span } from "../../runtime/bytes.ts";
import { Key } from "./keys.ts";
import type { Store } from "./store.ts";

const KEY = new Key().group("#");

/** The few figures that a step keeps about its task as a whole, as JSON. While they are `initial`, nothing is stored. */
export class Summary<Value extends object> {
  readonly value: Value;
  readonly #store: Store;
  readonly #initial: string;
  #saved: string;

  constructor(store: Store, initial: Value) {
    this.#store = store;
    this.#initial = JSON.stringify(initial);
    this.#saved = store.get(KEY)?.view()?.toString() ?? this.#initial;
    this.value = JSON.parse(this.#saved) as Value;
  }

  /** Call at each seal. */
  save(): void {
    const text = JSON.stringify(this.value);
    if (text === this.#saved) return;
    this.#store.put(
      KEY,
      text === this.#initial ? null : Span.of(Buffer.from(text)),
      this.#saved !== this.#initial,
    );
    this.#saved = text;
  }
}
