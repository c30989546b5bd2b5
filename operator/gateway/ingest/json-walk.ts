/** Checks JSON and steps over it. The SQL engine's scanner finds given fields of one text; this finds where texts end. */
import { MAX_JSON_DEPTH } from "../../sql/json/scanner.ts";
import {
  BACKSLASH,
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  FAILED,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  skipEscape,
  skipMultibyte,
  skipNumber,
  skipPlain,
  skipSpace,
  skipWord,
} from "../../sql/json/tokens.ts";

/** Its message goes on from the name of what was being read. */
export class JsonFault extends Error {}

export function malformed(bytes: Buffer, at: number): JsonFault {
  const where = at >= bytes.length ? "it ends too early" : `it goes wrong at byte ${at + 1} of the body`;
  return new JsonFault(`is not JSON in UTF-8: ${where}`);
}

/** Returns the position after the value that starts at `at`, inside `depth` objects and arrays. */
export function skipValue(bytes: Buffer, at: number, depth: number): number {
  const first = bytes[at];
  if (first === QUOTE) return skipString(bytes, at);
  if (first === OPEN_OBJECT || first === OPEN_ARRAY) return skipContainer(bytes, at, depth + 1);
  const word = first === 0x74 ? "true" : first === 0x66 ? "false" : first === 0x6e ? "null" : undefined;
  const end = word === undefined ? skipNumber(bytes, at) : skipWord(bytes, at, word);
  if (end === FAILED) throw malformed(bytes, at);
  return end;
}

export function skipString(bytes: Buffer, start: number): number {
  if (bytes[start] !== QUOTE) throw malformed(bytes, start);
  let at = skipPlain(bytes, start + 1);
  while (bytes[at] !== QUOTE) {
    const next = bytes[at] === BACKSLASH ? skipEscape(bytes, at) : skipMultibyte(bytes, at);
    if (next === FAILED) throw malformed(bytes, at);
    at = skipPlain(bytes, next);
  }
  return at + 1;
}

/** Steps over one punctuation mark and the white space around it. */
export function skipMark(bytes: Buffer, start: number, mark: number): number {
  const at = bytes[start] === mark ? start : skipSpace(bytes, start);
  if (bytes[at] !== mark) throw malformed(bytes, at);
  return (bytes[at + 1] ?? 0) > 0x20 ? at + 1 : skipSpace(bytes, at + 1);
}

/** Throws unless only white space is left. */
export function expectEnd(bytes: Buffer, start: number): void {
  const at = start === bytes.length ? start : skipSpace(bytes, start);
  if (at !== bytes.length) throw malformed(bytes, at);
}

function skipContainer(bytes: Buffer, start: number, depth: number): number {
  // The workers' limit, so that whatever is taken can be read.
  if (depth > MAX_JSON_DEPTH) throw new JsonFault(`nests deeper than ${MAX_JSON_DEPTH} levels; flatten it`);
  const isObject = bytes[start] === OPEN_OBJECT;
  const close = isObject ? CLOSE_OBJECT : CLOSE_ARRAY;
  let at = skipSpace(bytes, start + 1);
  if (bytes[at] === close) return at + 1;
  for (;;) {
    if (isObject) at = skipMark(bytes, skipString(bytes, at), COLON);
    at = skipSpace(bytes, skipValue(bytes, at, depth));
    if (bytes[at] === close) return at + 1;
    at = skipMark(bytes, at, COMMA);
  }
}
