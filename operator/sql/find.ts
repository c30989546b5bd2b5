/** Searches text for text. `indexOf` takes from a thirtieth of a unit for each character to thousands, and does not tell. */
import { budget } from "./budget.ts";

/** V8 skips ahead by a table for parts of these lengths, and is linear with them. */
const [LEAST_SKIPPING, MOST_SKIPPING] = [7, 250];
/** So few characters are quicker to look at than to call `indexOf` for. */
const NEAR = 4;
const MOST_SPLIT_AT_ONCE = 1024 * 1024;
/** For each character passed, and for each place where the part may start. */
const COST = { passed: 0.03, skipped: 0.3, place: 10, compared: 2.5, part: 18 };

/** As `text.indexOf(part, from)`. */
export function find(text: string, part: string, from = 0): number {
  if (from > text.length) return part === "" ? text.length : -1;
  const worstCost = part.length > MOST_SKIPPING ? part.length : COST.place;
  if (part !== "" && !budget.allowsRisk((text.length - from) * worstCost))
    return (part.length < LEAST_SKIPPING ? findShort : findLong)(text, part, from);
  const at = text.indexOf(part, from);
  const passed = (at < 0 ? text.length : at + 1) - from;
  budget.noteRisk(passed * worstCost);
  budget.spendWork(COST.place + passed * COST.passed);
  return at;
}

/** Finds the part's last characters, with which V8 is linear, and compares the rest backwards, as it would. */
function findLong(text: string, part: string, from: number): number {
  const offset = Math.max(0, part.length - MOST_SKIPPING);
  const tail = part.slice(offset);
  for (let next = from + offset; ;) {
    if (next > text.length) return -1;
    const found = text.indexOf(tail, next);
    budget.spendWork(COST.place + tail.length + ((found < 0 ? text.length : found) - next) * COST.skipped);
    if (found < 0) return -1;
    let left = offset;
    while (left > 0 && text.charCodeAt(found - offset + left - 1) === part.charCodeAt(left - 1)) left--;
    budget.spendWork((offset - left) * COST.compared);
    if (left === 0) return found - offset;
    next = found + 1;
  }
}

/** Tries each place of the part's first character, as V8 would. */
function findShort(text: string, part: string, from: number): number {
  const first = part.charCodeAt(0);
  for (let at = from; ; at++) {
    const start = at;
    const near = Math.min(text.length, at + NEAR);
    while (at < near && text.charCodeAt(at) !== first) at++;
    if (at >= near) at = text.indexOf(part.charAt(0), at);
    const passed = (at < 0 ? text.length : at) - start;
    budget.spendWork(COST.place + Math.min(passed, NEAR) * COST.compared + passed * COST.passed);
    if (at < 0) return -1;
    let same = 1;
    while (same < part.length && text.charCodeAt(at + same) === part.charCodeAt(same)) same++;
    if (same === part.length) return at;
  }
}

/** As `text.split(delimiter)`, for a delimiter that is not empty. */
export function split(text: string, delimiter: string): string[] {
  if (
    text.length <= MOST_SPLIT_AT_ONCE &&
    delimiter.length <= MOST_SKIPPING &&
    budget.allowsRisk(text.length * COST.place)
  ) {
    const parts = text.split(delimiter);
    budget.noteRisk(text.length * COST.place);
    budget.spendWork(parts.length * COST.part + text.length * COST.passed);
    return parts;
  }
  const parts: string[] = [];
  let start = 0;
  for (let end; (end = find(text, delimiter, start)) >= 0; start = end + delimiter.length) {
    budget.spendWork(COST.part);
    budget.requireBytes(parts.push(text.slice(start, end)) * 16);
  }
  parts.push(text.slice(start));
  return parts;
}
