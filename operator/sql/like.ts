import { budget } from "./budget.ts";
import { EvaluationError } from "./errors.ts";
import { find } from "./find.ts";
import { nextCharacter } from "./letters.ts";

/** The part of a pattern between two `%`: literal text, and `null` for each `_`. */
type Parts = (string | null)[];

interface Segment {
  head: string | null | undefined;
  /** UTF-16 units, and `ANY` for each `_`. */
  units: number[];
  /** By how many of them match, what the attempt costs. */
  costs: number[];
}

const ANY = -1;
const FIRST_SURROGATE = 0xd800;
/** Units of work. */
const COST = { compiled: 40, place: 8, part: 4, character: 1.5 };
const COMPILED_BYTES = 48;

/**
 * Compiles a LIKE pattern. Each segment takes its leftmost match and is never tried again, so no pattern
 * can make the search backtrack.
 */
export function compileLike(pattern: string, escape: string): (text: string) => boolean {
  budget.spendWork(pattern.length * COST.compiled);
  budget.requireBytes(pattern.length * COMPILED_BYTES);
  const [first, ...middle] = splitPattern(pattern, escape).map(compileSegment) as [Segment, ...Segment[]];
  const last = middle.pop();
  if (last === undefined) return (text) => matchAt(text, 0, first) === text.length;
  return (text) => {
    let at = matchAt(text, 0, first);
    for (const segment of middle) if (at >= 0) at = search(text, at, segment, false);
    return at >= 0 && search(text, at, last, true) >= 0;
  };
}

function splitPattern(pattern: string, escape: string): Parts[] {
  let segment: Parts = [];
  const segments = [segment];
  let escaped = false;
  for (const character of pattern) {
    const previous = segment.at(-1);
    if (!escaped && character === escape) {
      escaped = true;
      continue;
    }
    if (!escaped && character === "%") segments.push((segment = []));
    else if (!escaped && character === "_") segment.push(null);
    else if (typeof previous === "string") segment[segment.length - 1] = previous + character;
    else segment.push(character);
    escaped = false;
  }
  if (escaped) throw new EvaluationError("a LIKE pattern must not end with its escape character");
  return segments;
}

/** A failed match is mostly short steps, so the search runs on code units rather than on strings. */
function compileSegment(parts: Parts): Segment {
  const units: number[] = [];
  const costs = [COST.place];
  for (const part of parts) {
    for (let at = 0; at < (part?.length ?? 1); at++) {
      units.push(part?.charCodeAt(at) ?? ANY);
      costs.push((costs.at(-1) ?? 0) + (at === 0 ? COST.part : COST.character));
    }
  }
  return { head: parts[0], units, costs };
}

/** Where the segment ends if it matches at `at`, or -1. */
function matchAt(text: string, at: number, { units, costs }: Segment): number {
  let matched = 0;
  for (; matched < units.length && at < text.length; matched++) {
    const unit = text.charCodeAt(at);
    if (unit === units[matched]) at++;
    else if (units[matched] !== ANY) break;
    else at = unit < FIRST_SURROGATE ? at + 1 : nextCharacter(text, at);
  }
  budget.spendWork(costs[matched] ?? 0);
  return matched === units.length ? at : -1;
}

function search(text: string, from: number, segment: Segment, toEnd: boolean): number {
  const { head } = segment;
  budget.spendWork(COST.part);
  if (head === undefined) return toEnd ? text.length : from;
  for (let at = from; at < text.length; at = nextCharacter(text, at)) {
    if (head !== null && (at = find(text, head, at)) < 0) return -1;
    const end = matchAt(text, at, segment);
    if (toEnd ? end === text.length : end >= 0) return end;
  }
  return -1;
}
