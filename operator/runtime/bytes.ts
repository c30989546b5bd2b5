const EMPTY = Buffer.alloc(0);

/** Below this many bytes a loop beats the call into `Buffer.copy`. */
const SHORT_COPY = 40;

/** A scratch buffer that one large record has stretched past this is let go. */
const KEPT_SCRATCH_BYTES = 64 * 1024;
const FIRST_CAPACITY = 256;

/** A window on a buffer, or null. Spans are moved rather than allocated, so a record costs no garbage. */
export class Span {
  bytes: Buffer = EMPTY;
  start = -1;
  end = -1;

  static of(bytes: Buffer | null): Span {
    return new Span().wrap(bytes);
  }

  get isNull(): boolean {
    return this.start < 0;
  }

  get length(): number {
    return this.end - this.start;
  }

  set(bytes: Buffer, start: number, end: number): this {
    this.bytes = bytes;
    this.start = start;
    this.end = end;
    return this;
  }

  point({ bytes, start, end }: Span): this {
    return this.set(bytes, start, end);
  }

  wrap(bytes: Buffer | null): this {
    return bytes === null ? this.set(EMPTY, -1, -1) : this.set(bytes, 0, bytes.length);
  }

  /** The bytes themselves, not a copy. */
  view(): Buffer | null {
    return this.isNull ? null : this.bytes.subarray(this.start, this.end);
  }
}

export function sameBytes(bytes: Buffer, start: number, end: number, expected: Buffer): boolean {
  if (end - start !== expected.length) return false;
  for (let i = 0; i < expected.length; i++) if (bytes[start + i] !== expected[i]) return false;
  return true;
}

export function copyBytes(source: Buffer, start: number, end: number, target: Buffer, at: number): void {
  if (end - start > SHORT_COPY) source.copy(target, at, start, end);
  else while (start < end) target[at++] = source[start++] ?? 0;
}

/** The size of a zigzag varint, as Kafka's records use. */
export function varintSize(value: number): number {
  if (value < 8192 && value >= -8192) return value < 64 && value >= -64 ? 1 : 2;
  let size = 1;
  for (let limit = 64; value >= limit || value < -limit; limit *= 128) size++;
  return size;
}

/** A buffer that grows as it is written. */
export class ByteWriter {
  bytes: Buffer;
  length = 0;

  constructor(capacity = FIRST_CAPACITY) {
    this.bytes = Buffer.allocUnsafe(capacity);
  }

  /** Empties a writer that is used again and again. */
  reset(): void {
    if (this.bytes.length > KEPT_SCRATCH_BYTES) this.bytes = Buffer.allocUnsafe(FIRST_CAPACITY);
    this.length = 0;
  }

  reserve(count: number): void {
    if (this.length + count <= this.bytes.length) return;
    const larger = Buffer.allocUnsafe(Math.max(this.bytes.length * 2, this.length + count));
    this.bytes.copy(larger, 0, 0, this.length);
    this.bytes = larger;
  }

  byte(value: number): void {
    this.reserve(1);
    this.bytes[this.length++] = value;
  }

  copy(source: Buffer, start = 0, end = source.length): void {
    const count = end - start;
    this.reserve(count);
    copyBytes(source, start, end, this.bytes, this.length);
    this.length += count;
  }

  text(value: string): void {
    this.reserve(value.length * 3);
    this.length += this.bytes.write(value, this.length);
  }

  /** Writes a zigzag varint. Exact below 2^52. */
  varint(value: number): void {
    this.reserve(10);
    const { bytes } = this;
    let at = this.length;
    let rest = value < 0 ? -2 * value - 1 : 2 * value;
    // Shifts work on 32 bits only, so a larger number goes 28 bits at a time.
    while (rest > 0x7fffffff) {
      const high = Math.floor(rest / 2 ** 28);
      const low = (rest - high * 2 ** 28) | 0;
      for (let shift = 0; shift < 28; shift += 7) bytes[at++] = (low >>> shift) | 128;
      rest = high;
    }
    let low = rest | 0;
    for (; low > 127; low >>>= 7) bytes[at++] = low | 128;
    bytes[at++] = low;
    this.length = at;
  }

  /** Writes a varint length, -1 for null, and then the bytes. */
  sized(span: Span): void {
    this.varint(span.isNull ? -1 : span.length);
    this.copy(span.bytes, span.start, span.end);
  }

  view(): Buffer {
    return this.bytes.subarray(0, this.length);
  }
}

/** Reads what `ByteWriter` writes. Past the end it reads zeros, so callers check `position` afterwards. */
export class ByteReader {
  bytes: Buffer;
  position: number;

  constructor(bytes: Buffer = EMPTY, position = 0) {
    this.bytes = bytes;
    this.position = position;
  }

  /** Reads a zigzag varint. Exact below 2^52. */
  varint(): number {
    const { bytes } = this;
    let byte = bytes[this.position++] ?? 0;
    let value = byte & 127;
    for (let shift = 7; byte > 127 && shift < 28; shift += 7) {
      byte = bytes[this.position++] ?? 0;
      value |= (byte & 127) << shift;
    }
    return byte > 127 ? this.#longVarint(value) : (value >>> 1) ^ -(value & 1);
  }

  #longVarint(low: number): number {
    let half = low >>> 1;
    for (let byte = 128, weight = 2 ** 27; byte > 127 && weight < 2 ** 64; weight *= 128) {
      byte = this.bytes[this.position++] ?? 0;
      half += (byte & 127) * weight;
    }
    return low & 1 ? -half - 1 : half;
  }

  /** Reads a varint length, -1 for null, and points `span` at the bytes that follow. */
  sized(span: Span): Span {
    const length = this.varint();
    if (length < 0) return span.set(this.bytes, -1, -1);
    return span.set(this.bytes, this.position, (this.position += length));
  }
}
