/** One value on its way from a binary format to JSON. */
import { ByteWriter } from "../runtime/bytes.ts";
import { budget } from "../sql/budget.ts";
import { EvaluationError } from "../sql/errors.ts";
import { FAILED, MINUS, POINT, QUOTE, skipMultibyte, ZERO } from "../sql/json/tokens.ts";

/** A value may take no bytes at all, so `values` bounds the time where the record's size does not. */
export const MAX_DECODED = { bytes: 32 * 1024 * 1024, values: 4_000_000, depth: 200 };

const FLOAT_DIGITS = 9;
const POWERS = Array.from({ length: 11 }, (_, it) => 10 ** it);
/** Units of work. */
const COST = { bigint: 400, floatDigit: 300 };
const ESCAPES = Array.from({ length: 128 }, (_, code) => {
  const json = JSON.stringify(String.fromCharCode(code));
  return json.length > 3 ? Buffer.from(json.slice(1, -1)) : undefined;
});

export type Integer = number | bigint;

export const damaged = (fact: string): EvaluationError => new EvaluationError(fact, "InvalidFormat");

const tooLarge = (limit: string): EvaluationError =>
  new EvaluationError(`it decodes to more than the limit of ${limit}`, "TooCostly");

export class Decoding {
  readonly out = new ByteWriter();
  bytes: Buffer = Buffer.alloc(0);
  at = 0;
  end = 0;
  values = 0;
  #depth = 0;

  open(bytes: Buffer, start: number, end: number): this {
    this.out.reset();
    this.bytes = bytes;
    this.at = start;
    this.end = end;
    this.values = this.#depth = 0;
    return this;
  }

  /** Call before an object or an array, with the number of its values as far as that is known. */
  enter(values: number): void {
    if (++this.#depth > MAX_DECODED.depth) throw tooLarge(`${MAX_DECODED.depth} levels`);
    this.count(values + 1);
  }

  leave(): void {
    this.#depth--;
  }

  count(values: number): void {
    if ((this.values += values) > MAX_DECODED.values) throw tooLarge(`${MAX_DECODED.values} values`);
    if (this.out.length > MAX_DECODED.bytes) throw tooLarge(`${MAX_DECODED.bytes} bytes`);
  }

  /** Passes so many bytes, and returns where they start. */
  take(count: Integer): number {
    const { at } = this;
    if (typeof count !== "number" || count < 0 || count > this.end - at) throw damaged("it ends too early");
    this.at = at + count;
    return at;
  }

  /** An unsigned varint of up to 64 bits. It is a bigint only if it takes more than 53. */
  varint(): Integer {
    const first = this.bytes[this.at] ?? 0;
    if (first > 127 || this.at >= this.end) return this.#varint();
    this.at++;
    return first;
  }

  #varint(): Integer {
    const { bytes, end } = this;
    let { at } = this;
    let low = 0;
    for (let shift = 0; shift < 28 && at < end; shift += 7) {
      const byte = bytes[at++] ?? 0;
      low |= (byte & 127) << shift;
      if (byte < 128) {
        this.at = at;
        return low;
      }
    }
    this.at = at;
    return this.#longVarint(low);
  }

  /** `low` is its first 28 bits. */
  #longVarint(low: number): Integer {
    for (let high = 0, weight = 1; weight <= 2 ** 35; weight *= 128) {
      const byte = this.bytes[this.take(1)] ?? 0;
      high += (byte & 127) * weight;
      if (byte > 127) continue;
      if (high < 2 ** 25) return high * 2 ** 28 + low;
      budget.spendWork(COST.bigint);
      if (high >= 2 ** 36) break;
      return (BigInt(high) << 28n) | BigInt(low);
    }
    throw damaged("a number has more than 64 bits");
  }

  skipVarint(): void {
    const { bytes, end } = this;
    let { at } = this;
    while (at < end && (bytes[at] ?? 0) > 127) at++;
    if (at - this.at > 9) throw damaged("a number has more than 64 bits");
    this.take(at - this.at + 1);
  }

  zigzag(): Integer {
    const value = this.varint();
    if (typeof value !== "number") return (value >> 1n) ^ -(value & 1n);
    return value < 2 ** 31 ? (value >>> 1) ^ -(value & 1) : value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }

  /** Text of one byte to a character. */
  ascii(text: string): void {
    const { out } = this;
    if (text.length > 32) return out.text(text);
    out.reserve(text.length);
    const { bytes, length } = out;
    for (let at = 0; at < text.length; at++) bytes[length + at] = text.charCodeAt(at);
    out.length = length + text.length;
  }

  integer(value: Integer): void {
    if (typeof value !== "number" || Math.abs(value) >= 2 ** 31) return this.ascii(String(value));
    const { out } = this;
    out.reserve(11);
    if (value < 0) out.bytes[out.length++] = MINUS;
    let rest = Math.abs(value) | 0;
    for (let left = rest; left > 9; left = (left / 10) | 0) out.length++;
    let at = out.length++;
    do out.bytes[at--] = ZERO + (rest % 10);
    while ((rest = (rest / 10) | 0) > 0);
  }

  /** JSON has no number for NaN and the infinities, so those are text. */
  double(value: number): void {
    // Most are prices and the like, which are quicker to write as two integers.
    const cents = Math.round(value * 100);
    if (cents / 100 === value && cents >= 0 && cents < 2 ** 31) return this.#cents(cents | 0);
    this.ascii(Number.isFinite(value) ? String(value) : `"${value}"`);
  }

  #cents(cents: number): void {
    this.integer((cents / 100) | 0);
    if (cents % 100 === 0) return;
    this.out.byte(POINT);
    this.out.byte(ZERO + (((cents % 100) / 10) | 0));
    if (cents % 10 > 0) this.out.byte(ZERO + (cents % 10));
  }

  /** So many bytes of two's complement, if they are few enough to be written without a string. */
  smallDecimal(length: Integer, scale: number): boolean {
    if (typeof length !== "number" || length < 1 || length > 4 || scale < 1 || scale > 9) return false;
    const { bytes, out } = this;
    let at = this.take(length);
    let units = ((bytes[at] ?? 0) << 24) >> 24;
    while (++at < this.at) units = (units << 8) | (bytes[at] ?? 0);
    if (units < 0) out.byte(MINUS);
    let rest = Math.abs(units);
    let size = scale + 2;
    for (let limit = POWERS[scale + 1] ?? Infinity; rest >= limit; limit *= 10) size++;
    out.reserve(size);
    const target = out.bytes;
    for (let place = 0, to = (out.length += size) - 1; place < size; place++, to--) {
      target[to] = place === scale ? POINT : ZERO + (rest % 10);
      if (place !== scale) rest = (rest / 10) | 0;
    }
    return true;
  }

  /** With the fewest digits that give the same float. */
  float(value: number): void {
    let digits = Number.isFinite(value) ? 1 : FLOAT_DIGITS;
    while (digits < FLOAT_DIGITS && Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
    budget.spendWork(COST.floatDigit * digits);
    this.double(Number(value.toPrecision(digits)));
  }

  /** Takes so many bytes of UTF-8, and writes them as a string. */
  string(length: Integer): void {
    const { bytes, out } = this;
    const start = this.take(length);
    const end = this.at;
    out.reserve(end - start + 2);
    let target = out.bytes;
    let to = out.length;
    target[to++] = QUOTE;
    for (let at = start; at < end;) {
      const byte = bytes[at] ?? 0;
      const escape = ESCAPES[byte & 127];
      if (byte > 127) {
        const next = skipMultibyte(bytes, at);
        if (next === FAILED || next > end) throw damaged("a string is not UTF-8");
        while (at < next) target[to++] = bytes[at++] ?? 0;
      } else if (escape === undefined) {
        target[to++] = byte;
        at++;
      } else {
        out.length = to;
        out.copy(escape);
        out.reserve(end - at++);
        this.count(0);
        target = out.bytes;
        to = out.length;
      }
    }
    target[to++] = QUOTE;
    out.length = to;
  }

  /** Writes JSON that comes from the schema, of which a byte of the record can ask for any amount. */
  constant(json: Buffer): void {
    this.out.copy(json);
    this.count(0);
  }

  base64(length: Integer): void {
    this.ascii(`"${this.bytes.toString("base64", this.take(length), this.at)}"`);
  }
}
