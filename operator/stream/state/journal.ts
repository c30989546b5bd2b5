import { copyBytes, Span } from "../../runtime/bytes.ts";
import { compareKey, memberAt } from "./keys.ts";

const CHUNK_BYTES = { least: 4096, most: 1024 * 1024 };

/** An entry's fields. Its value follows its key, and has the length -1 if it is a deletion. */
const [CHUNK, KEY_AT, VALUE_AT, VALUE_LENGTH, NOTES] = [0, 1, 2, 3, 4];
/** These are the index's. Beside the others they share a line of the processor's cache. */
export const [LEFT, RIGHT, RANK] = [5, 6, 7];
const FIELDS = 8;

/** Keys and values in the order of their writing, numbered from 0. They lie outside the heap, and cost the collector nothing. */
export class Journal {
  length = 0;
  readonly #chunks: Buffer[] = [];
  #chunk: Buffer = Buffer.alloc(0);
  #used = 0;
  #entries = new Int32Array(16 * FIELDS);

  append(key: Span, value: Span, notes: number): number {
    const size = key.length + value.length;
    if (this.#used + size > this.#chunk.length) {
      const usual = Math.min(CHUNK_BYTES.most, Math.max(CHUNK_BYTES.least, 2 * this.#chunk.length));
      this.#chunks.push((this.#chunk = Buffer.allocUnsafeSlow(Math.max(usual, size))));
      this.#used = 0;
    }
    const at = this.length * FIELDS;
    if (at === this.#entries.length) this.#grow();
    const entries = this.#entries;
    entries[at + CHUNK] = this.#chunks.length - 1;
    entries[at + KEY_AT] = this.#used;
    entries[at + VALUE_AT] = this.#used + key.length;
    entries[at + VALUE_LENGTH] = value.isNull ? -1 : value.length;
    entries[at + NOTES] = notes;
    copyBytes(key.bytes, key.start, key.end, this.#chunk, this.#used);
    copyBytes(value.bytes, value.start, value.end, this.#chunk, this.#used + key.length);
    this.#used += size;
    return this.length++;
  }

  /** The bytes never change, so a span of them stays valid. */
  key(entry: number, span = new Span()): Span {
    return span.set(this.#chunkOf(entry), this.#field(entry, KEY_AT), this.#field(entry, VALUE_AT));
  }

  value(entry: number, span = new Span()): Span {
    const start = this.#field(entry, VALUE_AT);
    if (this.isDeletion(entry)) return span.wrap(null);
    return span.set(this.#chunkOf(entry), start, start + this.#field(entry, VALUE_LENGTH));
  }

  isDeletion(entry: number): boolean {
    return this.#field(entry, VALUE_LENGTH) < 0;
  }

  sizeOf(entry: number): number {
    return this.#field(entry, VALUE_AT) - this.#field(entry, KEY_AT) + this.#field(entry, VALUE_LENGTH);
  }

  /** Negative if the entry's key comes before `key`, which is of the same group. */
  compare(entry: number, key: Span): number {
    const start = this.#field(entry, KEY_AT);
    return compareKey(
      this.#chunkOf(entry),
      start,
      this.#field(entry, VALUE_AT),
      key,
      memberAt(key) - key.start,
    );
  }

  /** Whether the entry's key starts with the bytes from `start` to `end`. */
  startsWith(entry: number, bytes: Buffer, start: number, end: number): boolean {
    const chunk = this.#chunkOf(entry);
    for (let at = this.#field(entry, KEY_AT); start < end;) if (chunk[at++] !== bytes[start++]) return false;
    return true;
  }

  /** Flags that are the owner's to use. */
  notes(entry: number): number {
    return this.#field(entry, NOTES);
  }

  note(entry: number, notes: number): void {
    this.#entries[entry * FIELDS + NOTES] = notes;
  }

  link(entry: number, field: number): number {
    return this.#field(entry, field);
  }

  /** Returns the entry. */
  setLink(entry: number, field: number, value: number): number {
    this.#entries[entry * FIELDS + field] = value;
    return entry;
  }

  #grow(): void {
    const larger = new Int32Array(2 * this.#entries.length);
    larger.set(this.#entries);
    this.#entries = larger;
  }

  #chunkOf(entry: number): Buffer {
    return this.#chunks[this.#field(entry, CHUNK)] as Buffer;
  }

  #field(entry: number, field: number): number {
    return this.#entries[entry * FIELDS + field] ?? 0;
  }
}
