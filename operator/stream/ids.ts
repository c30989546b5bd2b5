/** The bytes under which rows meet. Equal values give the same id, however they were spelt. Stored keys depend on them. */
import { hash } from "node:crypto";
import { ByteWriter, Span } from "../runtime/bytes.ts";
import { budget } from "../sql/budget.ts";
import { compileExpression } from "../sql/evaluate.ts";
import type { Expression } from "../sql/expression.ts";
import { identityOf } from "../sql/json/canonical.ts";
import { CLEAN } from "../sql/json/scanner.ts";
import { COMMA, isPlain, QUOTE, ZERO } from "../sql/json/tokens.ts";
import type { Frame } from "../sql/row.ts";

/** Longer ids are hashed. A key must fit 255 bytes with a time and a record's coordinates. */
export const MAX_ID_BYTES = 128;
/** No UTF-8 text starts with it. */
const HASHED = Buffer.of(0xff);
const MAX_COPIED_DIGITS = 40;

/** An id is valid until the next is made. */
export type FindId<Nothing = never> = () => Span | Nothing;

/** NULL is a value like any other. */
export function compileGroupId(terms: Expression[], frame: Frame): FindId {
  const write = compileTerms(terms, frame, true);
  return () => (write(), finished());
}

/** Records whose terms are all NULL have no identity, and none of them is another's repeat. */
export function compileIdentity(terms: Expression[], frame: Frame): FindId<null> {
  const write = compileTerms(terms, frame, true);
  return () => (write() === terms.length ? null : finished());
}

/** NULL meets nothing. The text "1" meets the number 1, so that ON reports the mismatch rather than missing it. */
export function compileJoinId(terms: Expression[], frame: Frame): FindId<null> {
  const write = compileTerms(terms, frame, false);
  return () => (write() > 0 ? null : finished());
}

/** A short one is the span itself. */
export function idOf(bytes: Span): Span {
  if (bytes.length <= MAX_ID_BYTES) return bytes;
  return Span.of(Buffer.concat([HASHED, hash("sha256", bytes.view() as Buffer, "buffer")]));
}

let out = new ByteWriter();
const id = new Span();

function finished(): Span {
  if (out.length <= MAX_ID_BYTES) return out.span(id);
  const long = out.span();
  out = new ByteWriter();
  return idOf(long);
}

/** The result writes each term and a comma, and returns how many are NULL. */
function compileTerms(terms: Expression[], frame: Frame, quotesText: boolean): () => number {
  const parts = terms.map((term) => ({
    copy: compileCopy(term, frame, quotesText),
    evaluate: compileExpression(term, frame),
  }));
  return () => {
    let nulls = 0;
    out.reset();
    for (const { copy, evaluate } of parts) {
      const start = out.length;
      const held = budget.bytes;
      if (!copy()) {
        const value = evaluate();
        if (value === null) nulls++;
        out.text(
          typeof value === "string" && !quotesText ? identityOf(value).slice(1, -1) : identityOf(value),
        );
      }
      out.byte(COMMA);
      budget.bytes = held;
      if (out.length <= MAX_ID_BYTES) continue;
      // A long id is hashed, and its buffer grows by doubling.
      budget.spendWork(out.length - start);
      budget.requireBytes(2 * out.length);
    }
    return nulls;
  };
}

/** The result writes a term that its record already spells as `identityOf` would, and returns whether it could. */
function compileCopy(term: Expression, frame: Frame, quotesText: boolean): () => boolean {
  const copyText = (bytes: Buffer, start: number, end: number): true => {
    if (quotesText) out.byte(QUOTE);
    out.copy(bytes, start, end);
    if (quotesText) out.byte(QUOTE);
    return true;
  };
  if (term.kind === "text") {
    const text = frame.row(term.input).record[term.part];
    return () => !text.isNull && isPlain(text) && copyText(text.bytes, text.start, text.end);
  }
  if (term.kind !== "field") return () => false;
  const document = frame.row(term.input)[term.part];
  const { scanner, span } = document;
  const slot = scanner.want(term.path);
  return () => {
    if (document.find(slot) !== CLEAN) return false;
    const { bytes } = span;
    const start = scanner.starts[slot] ?? 0;
    const end = scanner.ends[slot] ?? 0;
    if (bytes[start] === QUOTE) return copyText(bytes, start + 1, end - 1);
    if (end - start > MAX_COPIED_DIGITS) return false;
    for (let at = start; at < end; at++) if (((bytes[at] ?? 0) - ZERO) >>> 0 > 9) return false;
    out.copy(bytes, start, end);
    return true;
  };
}
