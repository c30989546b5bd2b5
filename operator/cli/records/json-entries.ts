/** Splits a file of sample records. Values are never parsed and printed again, so they stay exact. */
import { ByteWriter } from "../../runtime/bytes.ts";
import { budget } from "../../sql/budget.ts";
import { JsonScanner } from "../../sql/json/scanner.ts";
import { copyCompact, itemsOf } from "../../sql/json/text.ts";
import { CLOSE_ARRAY, CLOSE_OBJECT, OPEN_ARRAY } from "../../sql/json/tokens.ts";

const NEWLINE = 0x0a;
const RETURN = 0x0d;

export interface Entry {
  line: number;
  text: Buffer;
}

const scanner = new JsonScanner();

/** The JSON text without the space around it, or nothing if it is not JSON. */
export function validJson(bytes: Buffer): Buffer | undefined {
  return scanner.scan(bytes, 0, bytes.length) === undefined
    ? bytes.subarray(scanner.starts[0], scanner.ends[0])
    : undefined;
}

export function compactJson(bytes: Buffer): string | undefined {
  const json = validJson(bytes);
  if (json === undefined) return undefined;
  const out = new ByteWriter(json.length);
  budget.waived(() => copyCompact(out, json));
  return out.view().toString();
}

/** The records of JSON Lines, of one JSON document or array, or of indented documents as jq prints them. */
export function entriesOf(path: string, file: Buffer): Iterator<Entry> {
  const whole = validJson(file);
  if (whole !== undefined)
    return numbered(file, whole[0] === OPEN_ARRAY ? budget.waived(() => itemsOf(whole)) : [whole]);
  // Read by the line, a broken array would lose all but its last item, and not say why.
  const first = linesOf(file).find(({ text }) => /^\s*[[{]/.test(text.toString("latin1", 0, 80)));
  const isSpread = /^\s*(\{\s*|\[\s*|\[\s*\{\s*|\[\s*\{.*\}\s*,\s*(\]\s*)?)$/.test(
    first?.text.toString() ?? "",
  );
  return isSpread ? documentsOf(path, file) : linesOf(file);
}

function* linesOf(file: Buffer): Generator<Entry> {
  for (let start = 0, line = 1; start < file.length; line++) {
    const newline = file.indexOf(NEWLINE, start);
    const end = newline < 0 ? file.length : newline;
    const text = file.subarray(start, file[end - 1] === RETURN ? end - 1 : end);
    if (text.some((byte) => byte > 0x20)) yield { line, text };
    start = end + 1;
  }
}

/** Each of `parts` lies within `file`, after the one before. */
function* numbered(file: Buffer, parts: Buffer[]): Generator<Entry> {
  let [line, at] = [1, 0];
  for (const text of parts) {
    for (const start = text.byteOffset - file.byteOffset; at < start; at++) if (file[at] === NEWLINE) line++;
    yield { line, text };
  }
}

/** An indented document ends at a bracket in the first column. */
function* documentsOf(path: string, file: Buffer): Generator<Entry> {
  const offsetOf = (text: Buffer): number => text.byteOffset - file.byteOffset;
  const between = ({ line, text }: Entry, end: number): Entry => {
    const document = file.subarray(offsetOf(text), end);
    const fault = scanner.scan(document, 0, document.length);
    if (fault === undefined) return { line, text: document };
    const byte = Number(/ at byte (\d+)/.exec(fault)?.[1] ?? document.length);
    const at = line + document.subarray(0, byte - 1).filter((it) => it === NEWLINE).length;
    throw new Error(
      `${path}, line ${at}: this is not valid JSON; look for a stray comma, a comment or a missing bracket.`,
    );
  };
  let first: Entry | undefined;
  for (const entry of linesOf(file)) {
    first ??= entry;
    const isWhole = first === entry && validJson(entry.text) !== undefined;
    if (!isWhole && entry.text[0] !== CLOSE_OBJECT && entry.text[0] !== CLOSE_ARRAY) continue;
    yield between(first, offsetOf(entry.text) + entry.text.length);
    first = undefined;
  }
  if (first !== undefined) yield between(first, file.length);
}
