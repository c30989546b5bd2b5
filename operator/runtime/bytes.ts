const EMPTY = Buffer.alloc(0);

/** Below this many bytes a loop beats the call into `Buffer.copy`. */
const SHORT_COPY = 40;
/** And below this many, one into `Buffer.compare` or `Buffer.write`. */
const SHORT_TEXT = 64;
/** The most that a varint takes. */
const VARINT_BYTES = 10;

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

export function isSame(a: Span, b: Span): boolean {
  const { length } = a;
  if (a.isNull !== b.isNull || length !== b.length) return false;
  if (length > SHORT_TEXT) return a.bytes.compare(b.bytes, b.start, b.end, a.start, a.end) === 0;
  for (let at = length - 1; at >= 0; at--) if (a.bytes[a.start + at] !== b.bytes[b.start + at]) return false;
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

/** Writes a zigzag varint where there is room for it, and returns where it ends. Exact below 2^52. */
export function putVarint(bytes: Buffer, at: number, value: number): number {
  if (value >= 2 ** 30 || value < -(2 ** 30)) return putLongVarint(bytes, at, value);
  let rest = (value << 1) ^ (value >> 31);
  for (; rest > 127; rest >>= 7) bytes[at++] = rest | 128;
  bytes[at] = rest;
  return at + 1;
}

/** Shifts work on 32 bits only, so the lowest 28 go first. */
function putLongVarint(bytes: Buffer, at: number, value: number): number {
  const zigzag = value < 0 ? -2 * value - 1 : 2 * value;
  let high = Math.floor(zigzag / 2 ** 28);
  const low = (zigzag - high * 2 ** 28) | 0;
  for (let shift = 0; shift < 28; shift += 7) bytes[at++] = (low >> shift) | 128;
  for (; high > 127; high = Math.floor(high / 128)) bytes[at++] = (high & 127) | 128;
  bytes[at] = high;
  return at + 1;
}

/** The same for a varint length, -1 for null, and then the bytes. */
export function putSized(bytes: Buffer, at: number, { bytes: source, start, end }: Span): number {
  at = putVarint(bytes, at, start < 0 ? -1 : end - start);
  copyBytes(source, start, end, bytes, at);
  return at + end - start;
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
    if (this.length + count > this.bytes.length) this.#grow(count);
  }

  #grow(count: number): void {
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
    const count = value.length;
    this.reserve(count * 3);
    const { bytes, length } = this;
    let ascii = 0;
    if (count <= SHORT_TEXT)
      for (let code; ascii < count && (code = value.charCodeAt(ascii)) < 128; ascii++)
        bytes[length + ascii] = code;
    this.length += ascii === count ? count : bytes.write(value, length);
  }

  varint(value: number): void {
    this.reserve(VARINT_BYTES);
    this.length = putVarint(this.bytes, this.length, value);
  }

  sized(span: Span): void {
    this.reserve(VARINT_BYTES + span.length);
    this.length = putSized(this.bytes, this.length, span);
  }

  view(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /** What has been written, until more is. */
  span(span = new Span()): Span {
    return span.set(this.bytes, 0, this.length);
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
    const byte = this.bytes[this.position++] ?? 0;
    return byte > 127 ? this.#restOfVarint(byte) : (byte >> 1) ^ -(byte & 1);
  }

  #restOfVarint(byte: number): number {
    const { bytes } = this;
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
