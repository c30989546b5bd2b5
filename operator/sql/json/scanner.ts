import { Field, type Path } from "./fields.ts";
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
  skipByteOrderMark,
  skipEscape,
  skipMultibyte,
  skipNumber,
  skipPlain,
  skipSpace,
  skipWord,
} from "./tokens.ts";

export const MAX_JSON_DEPTH = 256;

/** What the scanner found at a field. */
export const MISSING = 0;
/** A value whose bytes can be compared or copied as they are. */
export const CLEAN = 1;
/** A string with escapes, or an object or array with white space. */
export const ROUGH = 2;

/**
 * Checks a whole JSON text in one pass, and notes where the wanted fields are. It allocates nothing.
 * Every query on a topic registers its fields with one scanner, so they share the pass.
 */
export class JsonScanner {
  /** By slot: MISSING, CLEAN or ROUGH, and the value's place in the text. */
  found = new Uint8Array(1);
  starts = new Int32Array(1);
  ends = new Int32Array(1);

  readonly #root = new Field(0, "");
  #escapes = 0;
  #spaces = 0;
  #failedAt = 0;
  #tooDeep = false;

  /** Asks for a field, and returns its slot. The empty path is the whole text. */
  want(path: Path): number {
    let field = this.#root;
    for (const step of path) field = field.children.get(step) ?? field.add(step, this.#addSlot());
    return field.slot;
  }

  /** Scans the text, and returns what is wrong with it, if anything. */
  scan(bytes: Buffer, start: number, end: number): string | undefined {
    const { found } = this;
    for (let slot = 0; slot < found.length; slot++) found[slot] = MISSING;
    this.#escapes = this.#spaces = 0;
    this.#tooDeep = false;

    // The next record follows in the same buffer. A zero in its place ends every token, and saves a
    // comparison per byte.
    const following = bytes[end] ?? 0;
    bytes[end] = 0;
    let at = this.#value(bytes, skipSpace(bytes, skipByteOrderMark(bytes, start)), this.#root, 0);
    if (at !== FAILED) this.#failedAt = at = skipSpace(bytes, at);
    bytes[end] = following;

    return at === end ? undefined : this.#describeFailure(start, end);
  }

  #describeFailure(start: number, end: number): string {
    if (this.#tooDeep) return `it nests deeper than the limit of ${MAX_JSON_DEPTH} levels`;
    if (start === end) return "it is empty";
    return this.#failedAt >= end
      ? "it ends too early"
      : `it goes wrong at byte ${this.#failedAt - start + 1}`;
  }

  #addSlot(): number {
    const slot = this.found.length;
    this.found = new Uint8Array(slot + 1);
    this.starts = new Int32Array(slot + 1);
    this.ends = new Int32Array(slot + 1);
    return slot;
  }

  #value(bytes: Buffer, start: number, field: Field | undefined, depth: number): number {
    const first = bytes[start] ?? 0;
    // Of a repeated key the last wins, and nothing inside the earlier one may show through.
    if (field !== undefined && this.found[field.slot] !== MISSING) this.#forget(field);
    let end: number;
    let rough: boolean;
    if (first === QUOTE) {
      const escapes = this.#escapes;
      end = this.#string(bytes, start);
      rough = this.#escapes !== escapes;
    } else {
      const spaces = this.#spaces;
      if (first === OPEN_OBJECT) end = this.#object(bytes, start, field, depth + 1);
      else if (first === OPEN_ARRAY) end = this.#array(bytes, start, field, depth + 1);
      else if ((end = skipScalar(bytes, start, first)) === FAILED) return this.#fail(start);
      rough = this.#spaces !== spaces;
    }
    if (field !== undefined) this.#note(field, rough ? ROUGH : CLEAN, start, end);
    return end;
  }

  #object(bytes: Buffer, start: number, field: Field | undefined, depth: number): number {
    if (depth > MAX_JSON_DEPTH) return this.#failTooDeep();
    let at = this.#space(bytes, start + 1);
    if (bytes[at] === CLOSE_OBJECT) return at + 1;
    for (;;) {
      if (bytes[at] !== QUOTE) return this.#fail(at);
      const plainEnd = skipPlain(bytes, at + 1);
      const isPlain = bytes[plainEnd] === QUOTE;
      const nameEnd = isPlain ? plainEnd + 1 : this.#restOfString(bytes, plainEnd);
      if (nameEnd === FAILED) return FAILED;
      const child = isPlain
        ? field?.named(bytes, at + 1, plainEnd)
        : field?.children.get(JSON.parse(bytes.toString("utf8", at, nameEnd)) as string);
      at = this.#space(bytes, nameEnd);
      if (bytes[at] !== COLON) return this.#fail(at);
      at = this.#member(bytes, this.#space(bytes, at + 1), child, depth);
      if (at === FAILED) return FAILED;
      at = this.#space(bytes, at);
      if (bytes[at] !== COMMA) return bytes[at] === CLOSE_OBJECT ? at + 1 : this.#fail(at);
      at = this.#space(bytes, at + 1);
    }
  }

  /** As `#value`, and small enough to be inlined for the usual member: a plain string or a number. */
  #member(bytes: Buffer, start: number, field: Field | undefined, depth: number): number {
    const end = bytes[start] === QUOTE ? skipPlainString(bytes, start) : skipNumber(bytes, start);
    if (end === FAILED || (field !== undefined && this.found[field.slot] !== MISSING))
      return this.#value(bytes, start, field, depth);
    if (field !== undefined) this.#note(field, CLEAN, start, end);
    return end;
  }

  #note({ slot }: Field, found: number, start: number, end: number): void {
    this.found[slot] = found;
    this.starts[slot] = start;
    this.ends[slot] = end;
  }

  #array(bytes: Buffer, start: number, field: Field | undefined, depth: number): number {
    if (depth > MAX_JSON_DEPTH) return this.#failTooDeep();
    let at = this.#space(bytes, start + 1);
    if (bytes[at] === CLOSE_ARRAY) return at + 1;
    for (let index = 0; ; index++) {
      at = this.#value(bytes, at, field?.children.get(index), depth);
      if (at === FAILED) return FAILED;
      at = this.#space(bytes, at);
      if (bytes[at] !== COMMA) return bytes[at] === CLOSE_ARRAY ? at + 1 : this.#fail(at);
      at = this.#space(bytes, at + 1);
    }
  }

  #string(bytes: Buffer, start: number): number {
    const at = skipPlain(bytes, start + 1);
    return bytes[at] === QUOTE ? at + 1 : this.#restOfString(bytes, at);
  }

  #restOfString(bytes: Buffer, at: number): number {
    while (bytes[at] !== QUOTE) {
      const escaped = bytes[at] === BACKSLASH;
      if (escaped) this.#escapes++;
      const next = escaped ? skipEscape(bytes, at) : skipMultibyte(bytes, at);
      if (next === FAILED) return this.#fail(at);
      at = skipPlain(bytes, next);
    }
    return at + 1;
  }

  #space(bytes: Buffer, at: number): number {
    if ((bytes[at] ?? 0) > 0x20) return at;
    this.#spaces++;
    return skipSpace(bytes, at);
  }

  #forget(field: Field): void {
    this.found[field.slot] = MISSING;
    for (const child of field.children.values()) this.#forget(child);
  }

  #fail(at: number): number {
    this.#failedAt = at;
    return FAILED;
  }

  #failTooDeep(): number {
    this.#tooDeep = true;
    return FAILED;
  }
}

function skipPlainString(bytes: Buffer, start: number): number {
  const at = skipPlain(bytes, start + 1);
  return bytes[at] === QUOTE ? at + 1 : FAILED;
}

function skipScalar(bytes: Buffer, at: number, first: number): number {
  if (first === 0x74) return skipWord(bytes, at, "true");
  if (first === 0x66) return skipWord(bytes, at, "false");
  if (first === 0x6e) return skipWord(bytes, at, "null");
  return skipNumber(bytes, at);
}
