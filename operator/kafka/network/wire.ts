/**
 * The protocol's primitive types, in their classic and their flexible encoding. Unlike the library's
 * reader, this one is for bytes that anyone may have sent: no length in them is trusted.
 */
import { ByteWriter } from "../../runtime/bytes.ts";

const UUID_BYTES = 16;

/** Bytes that are not what the protocol says they must be. */
export class MalformedFrame extends Error {}

export class WireReader {
  position = 0;
  flexible = false;
  readonly #bytes: Buffer;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  boolean(): boolean {
    return this.#bytes[this.skip(1)] !== 0;
  }

  int16(): number {
    return this.#bytes.readInt16BE(this.skip(2));
  }

  int32(): number {
    return this.#bytes.readInt32BE(this.skip(4));
  }

  topicId(): string {
    return this.#bytes.toString("base64url", this.skip(UUID_BYTES), this.position);
  }

  /** Read as Latin-1, so that any bytes are written back as they came. */
  string(): string | null {
    const length = this.flexible ? this.varint() - 1 : this.int16();
    return length === -1 ? null : this.#bytes.toString("latin1", this.skip(length), this.position);
  }

  array<Item>(item: () => Item, maxLength = Infinity): Item[] | null {
    const length = this.flexible ? this.varint() - 1 : this.int32();
    if (length === -1) return null;
    if (length < 0 || length > this.#bytes.length - this.position)
      throw new MalformedFrame("An array is longer than its frame.");
    if (length > maxLength) throw new MalformedFrame(`An array has more than ${maxLength} items.`);
    return Array.from({ length }, item);
  }

  /** The bytes that `read` passes over. */
  span(read: () => unknown): Buffer {
    const start = this.position;
    read();
    return this.#bytes.subarray(start, this.position);
  }

  rest(): Buffer {
    return this.#bytes.subarray(this.position);
  }

  /** Ends a structure: skips its tagged fields, and returns it. */
  tagged<Value>(value: Value): Value {
    for (let left = this.flexible ? this.varint() : 0; left > 0; left--) {
      this.varint();
      this.skip(this.varint());
    }
    return value;
  }

  skipBytes(): void {
    const length = this.flexible ? this.varint() - 1 : this.int32();
    if (length !== -1) this.skip(length);
  }

  /** Returns where the skipped bytes start. */
  skip(count: number): number {
    if (count < 0 || count > this.#bytes.length - this.position)
      throw new MalformedFrame("The frame ends too early.");
    return (this.position += count) - count;
  }

  varint(): number {
    for (let value = 0, weight = 1; weight <= 2 ** 28; weight *= 128) {
      const byte = this.#bytes.readUInt8(this.skip(1));
      value += (byte & 127) * weight;
      if (byte < 128) return value;
    }
    throw new MalformedFrame("A varint is too long.");
  }
}

export class WireWriter {
  flexible: boolean;
  readonly #out = new ByteWriter();

  constructor(flexible = false) {
    this.flexible = flexible;
  }

  boolean(value: boolean): this {
    this.#out.byte(Number(value));
    return this;
  }

  int16(value: number): this {
    this.#out.reserve(2);
    this.#out.length = this.#out.bytes.writeInt16BE(value, this.#out.length);
    return this;
  }

  int32(value: number): this {
    this.#out.reserve(4);
    this.#out.length = this.#out.bytes.writeInt32BE(value, this.#out.length);
    return this;
  }

  copy(bytes: Buffer): this {
    this.#out.copy(bytes);
    return this;
  }

  topicId(id: string): this {
    return this.copy(Buffer.from(id, "base64url"));
  }

  string(value: string | null): this {
    const length = value?.length ?? -1;
    if (this.flexible) this.varint(length + 1);
    else this.int16(length);
    return this.copy(Buffer.from(value ?? "", "latin1"));
  }

  array<Item>(items: readonly Item[] | null, write: (item: Item) => unknown): this {
    const length = items?.length ?? -1;
    if (this.flexible) this.varint(length + 1);
    else this.int32(length);
    items?.forEach((item) => write(item));
    return this;
  }

  /** Ends a structure, with no tagged fields. */
  tagged(): this {
    if (this.flexible) this.#out.byte(0);
    return this;
  }

  view(): Buffer {
    return this.#out.view();
  }

  varint(value: number): this {
    for (; value > 127; value >>>= 7) this.#out.byte(value | 128);
    this.#out.byte(value);
    return this;
  }
}
