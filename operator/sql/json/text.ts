/** Operations on JSON text that the scanner has already found valid. */
import type { ByteWriter } from "../../runtime/bytes.ts";
import { budget } from "../budget.ts";
import {
  BACKSLASH,
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COMMA,
  isSpace,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  skipSpace,
} from "./tokens.ts";

/** Units of work. */
const COST = { container: 50, byte: 1.2, copiedByte: 2, item: 50, view: 40, member: 340, survivor: 120 };
/** What a view of one item takes of the heap, at least. */
const PART_BYTES = 64;
/** More than these outlive a collection of the heap, which has to move them. */
const MANY_PARTS = 30_000;

/** It charges no budget, since the gateway calls it too. */
export function decodeString(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString("utf8", start + 1, end - 1);
  return text.includes("\\") ? (JSON.parse(bytes.toString("utf8", start, end)) as string) : text;
}

/** An object's members. Of a repeated name, the last value stands in the first one's place. */
export function membersOf(object: Buffer): Map<string, Buffer> {
  budget.spendWork(COST.container + object.length * COST.byte);
  const members = new Map<string, Buffer>();
  for (let at = skipSpace(object, 1); object[at] === QUOTE;) {
    budget.spendWork(COST.member + (members.size < MANY_PARTS ? 0 : 6 * COST.survivor));
    budget.requireBytes(members.size * 2 * PART_BYTES);
    const nameEnd = endOfString(object, at);
    const start = skipSpace(object, skipSpace(object, nameEnd) + 1);
    const end = endOfValue(object, start);
    members.set(decodeString(object, at, nameEnd), object.subarray(start, end));
    at = afterSeparator(object, end);
  }
  return members;
}

export function itemsOf(array: Buffer): Buffer[] {
  const items: Buffer[] = [];
  everyItem(array, (start, end) => {
    budget.spendWork(COST.view + (items.length < MANY_PARTS ? 0 : COST.survivor));
    budget.requireBytes(items.push(array.subarray(start, end)) * PART_BYTES);
    return true;
  });
  return items;
}

export function countItems(array: Buffer): number {
  let count = 0;
  everyItem(array, () => ++count > 0);
  return count;
}

/** Calls `visit` with the place of each item, until it returns false. */
export function everyItem(array: Buffer, visit: (start: number, end: number) => boolean): boolean {
  for (let at = skipSpace(array, 1); at < array.length - 1;) {
    const end = endOfValue(array, at);
    const next = afterSeparator(array, end);
    budget.spendWork(COST.item + (next - at) * COST.byte);
    if (!visit(at, end)) return false;
    at = next;
  }
  return true;
}

/** Copies a value without the white space between its tokens. The tokens keep their exact text. */
export function copyCompact(out: ByteWriter, bytes: Buffer, start = 0, end = bytes.length): void {
  budget.spendWork((end - start) * COST.copiedByte);
  let from = start;
  for (let at = start; at < end;) {
    const byte = bytes[at] ?? 0;
    if (isSpace(byte)) {
      out.copy(bytes, from, at);
      from = at + 1;
    }
    at = byte === QUOTE ? endOfString(bytes, at) : at + 1;
  }
  out.copy(bytes, from, end);
}

/** How many levels of objects and arrays a value has. */
export function depthOf(bytes: Buffer): number {
  budget.spendWork(bytes.length * COST.copiedByte);
  let deepest = 0;
  for (let at = 0, depth = 0; at < bytes.length;) {
    const byte = bytes[at];
    if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) deepest = Math.max(deepest, ++depth);
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) depth--;
    at = byte === QUOTE ? endOfString(bytes, at) : at + 1;
  }
  return deepest;
}

function afterSeparator(bytes: Buffer, at: number): number {
  return skipSpace(bytes, skipSpace(bytes, at) + 1);
}

function endOfString(bytes: Buffer, start: number): number {
  let at = start + 1;
  while (bytes[at] !== QUOTE) at += bytes[at] === BACKSLASH ? 2 : 1;
  return at + 1;
}

/** The end of a value inside an object or array. */
function endOfValue(bytes: Buffer, start: number): number {
  for (let at = start, depth = 0; ;) {
    const byte = bytes[at] ?? 0;
    const closes = byte === CLOSE_OBJECT || byte === CLOSE_ARRAY;
    if (depth === 0 && (closes || byte === COMMA || isSpace(byte))) return at;
    if (closes) depth--;
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++;
    at = byte === QUOTE ? endOfString(bytes, at) : at + 1;
  }
}
