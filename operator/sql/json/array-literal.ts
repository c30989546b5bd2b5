import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { replaceInSteps } from "../letters.ts";
import { joinWithinLimit } from "../size.ts";
import { Composite } from "../value.ts";
import { decodeValue } from "./decode.ts";
import { arrayFrom, jsonOf } from "./edit.ts";
import { toText } from "./encode.ts";
import { itemsOf } from "./text.ts";

export const MAX_TEXT_ARRAY_LENGTH = 65_536;

const ITEM = /\s*(?:"((?:[^"\\]|\\.)*)"\s*|([^\s{}",\\][^{}",\\]*))(,|$)/sy;

/** Reads PostgreSQL's `{a,b,"c d"}` as a JSON array of text. */
export function parseTextArray(text: string): Composite {
  if (text.length > MAX_TEXT_ARRAY_LENGTH) {
    throw new EvaluationError(`the text[] is longer than the limit of ${MAX_TEXT_ARRAY_LENGTH} characters`);
  }
  budget.spendWork(300 + text.length * 2);
  const invalid = (): EvaluationError =>
    new EvaluationError("the text is not a valid text[]; write '{a,b}' or ARRAY['a', 'b']");
  const trimmed = text.trim();
  if (!trimmed.startsWith("{") || !trimmed.endsWith("}")) throw invalid();
  const inside = trimmed.slice(1, -1).trim();
  const items: (string | null)[] = [];
  ITEM.lastIndex = 0;
  for (let more = inside !== ""; more;) {
    budget.spendWork(130);
    const match = ITEM.exec(inside);
    if (match === null) throw invalid();
    const [, quoted, bare = "", separator] = match;
    if (quoted !== undefined) items.push(quoted.replace(/\\(.)/gs, "$1"));
    else items.push(bare.trim().toLowerCase() === "null" ? null : bare.trim());
    more = separator === ",";
  }
  return new Composite(Buffer.from(JSON.stringify(items)));
}

export function textArray(items: readonly (string | null)[]): Composite {
  return arrayFrom(items.values().map(jsonOf));
}

export function textsOf({ json }: Composite): (string | null)[] {
  const items = itemsOf(json).map((item) => decodeValue(item));
  return items.map((item) => (item === null ? null : toText(item)));
}

export function printTextArray(array: Composite): string {
  const items = textsOf(array).map((item) => {
    if (item === null) return "NULL";
    const escaped = replaceInSteps(item, /["\\]/g, (it = "") => `\\${it}`, 2, 60);
    return /^$|^null$|[{}",\\ \t-\r]/i.test(item) ? `"${escaped}"` : item;
  });
  return `{${joinWithinLimit(items, ",")}}`;
}
