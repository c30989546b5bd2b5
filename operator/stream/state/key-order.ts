import { Span } from "../../runtime/bytes.ts";
import type { Journal } from "./journal.ts";

const DIGIT_BYTES = 4;
/** So few entries, or those that share so many bytes, lie close enough in any order. */
const CLOSE = { entries: 8, bytes: 32 };

/**
 * Puts entries roughly in the order of their keys. A B-tree copies each page that a transaction changes, so writes at
 * random cost a page each.
 */
export function inKeyOrder(journal: Journal, entries: number[]): Uint32Array {
  // Each item is an entry's number under a digit of its key, so that the engine's own sort can compare them.
  const items = new BigUint64Array(entries.length);
  const halves = new Uint32Array(items.buffer);
  const key = new Span();
  entries.forEach((entry, at) => (halves[2 * at] = entry));
  const sort = (from: number, to: number, depth: number): void => {
    if (to - from <= CLOSE.entries || depth >= CLOSE.bytes) return;
    for (let at = from; at < to; at++)
      halves[2 * at + 1] = digitOf(journal.key(halves[2 * at] ?? 0, key), depth);
    items.subarray(from, to).sort();
    for (let start = from, end = from; start < to; start = end) {
      while (end < to && halves[2 * end + 1] === halves[2 * start + 1]) end++;
      sort(start, end, depth + DIGIT_BYTES);
    }
  };
  sort(0, entries.length, 0);
  for (let at = 0; at < entries.length; at++) halves[at] = halves[2 * at] ?? 0;
  return halves.subarray(0, entries.length);
}

function digitOf({ bytes, start, end }: Span, depth: number): number {
  let digit = 0;
  for (let at = start + depth; at < start + depth + DIGIT_BYTES; at++)
    digit = (digit << 8) | (at < end ? (bytes[at] ?? 0) : 0);
  return digit;
}
