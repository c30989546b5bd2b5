/**
 * The keys of stored state, which sort as their bytes do. A key is a group, which is a table's letter, a length and an
 * id, and then a member of that group.
 */
import { Span } from "../../runtime/bytes.ts";

/** A timer queue's page has the longest: a group, a time, and another key. */
const MAX_KEY_BYTES = 288;
const BIAS = 2 ** 52;
const LOW = 2 ** 32;
/** Up to this length a loop beats the call into `Buffer.write`. */
const SHORT_TEXT = 24;
const NO_ID = new Span();

export const NUMBER_BYTES = 7;

/** A key that is built in place, again and again. */
export class Key extends Span {
  constructor(capacity = MAX_KEY_BYTES) {
    super();
    this.set(Buffer.alloc(capacity), 0, 0);
  }

  /** Starts anew, as the group of `id` in a table. */
  group(table: string, id = NO_ID): this {
    this.end = 0;
    return this.byte(table.charCodeAt(0)).byte(0).append(id).endGroup();
  }

  /** Makes all that has been added part of the id. */
  endGroup(): this {
    this.bytes[1] = this.end - 2;
    return this;
  }

  byte(value: number): this {
    this.bytes[this.end++] = value;
    return this;
  }

  /** Adds a whole number in a form that sorts. Beyond 2^52 either way, all are the same. */
  number(value: number): this {
    const biased = Math.max(-BIAS, Math.min(BIAS - 1, value)) + BIAS;
    const high = Math.floor(biased / LOW);
    const low = biased - high * LOW;
    const { bytes, end } = this;
    for (let at = 0; at < 3; at++) bytes[end + at] = high >>> (16 - 8 * at);
    for (let at = 0; at < 4; at++) bytes[end + 3 + at] = low >>> (24 - 8 * at);
    this.end = end + NUMBER_BYTES;
    return this;
  }

  /** Starts anew, as a copy. */
  from(key: Span): this {
    this.end = 0;
    return this.append(key);
  }

  /** Adds a text of one byte to a character. */
  text(value: string): this {
    if (value.length > SHORT_TEXT) this.end += this.bytes.write(value, this.end, "latin1");
    else for (let at = 0; at < value.length; at++) this.byte(value.charCodeAt(at));
    return this;
  }

  append({ bytes, start, end }: Span): this {
    const own = this.bytes;
    let at = this.end;
    for (let from = start; from < end; from++) own[at++] = bytes[from] ?? 0;
    this.end = at;
    return this;
  }
}

/** Where a key's group ends and its member begins. */
export const memberAt = ({ bytes, start }: Span): number => start + 2 + (bytes[start + 1] ?? 0);

export const idIn = (key: Span): Span => new Span().set(key.bytes, key.start + 2, memberAt(key));

export const memberOf = (key: Span): Span => new Span().set(key.bytes, memberAt(key), key.end);

/** Bytes as a text with one character to a byte. */
export const textOf = ({ bytes, start, end }: Span): string => bytes.toString("latin1", start, end);

export function numberAt(bytes: Buffer, at: number): number {
  let biased = 0;
  for (let index = at; index < at + NUMBER_BYTES; index++) biased = biased * 256 + (bytes[index] ?? 0);
  return biased - BIAS;
}

/** The time that a key's member starts with. */
export const timeIn = (key: Span): number => numberAt(key.bytes, memberAt(key));

/** Negative if the bytes from `start` to `end` come before `key`. Both begin with the same `shared` bytes. */
export function compareKey(bytes: Buffer, start: number, end: number, key: Span, shared: number): number {
  const other = key.bytes;
  let at = key.start + shared;
  start += shared;
  for (; start < end && at < key.end; start++, at++) {
    const difference = (bytes[start] ?? 0) - (other[at] ?? 0);
    if (difference !== 0) return difference;
  }
  return end - start - (key.end - at);
}
