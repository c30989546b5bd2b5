/** PostgreSQL's `format`. */
import { budget } from "./budget.ts";
import { castTo } from "./casts.ts";
import { EvaluationError } from "./errors.ts";
import { split } from "./find.ts";
import { toOutputText } from "./json/encode.ts";
import { countCharacters, replaceInSteps } from "./letters.ts";
import { joinWithinLimit, makeRoom, requireRoom } from "./size.ts";
import { isKeyword } from "./source.ts";
import type { Value } from "./value.ts";

const SPECIFIER = /%(?:%|(?:(\d{1,10})\$)?(-*)(?:(\d{1,10})|(\*)(?:(\d{1,10})\$)?)?([sIL]))?/g;
const LONGEST_KEYWORD = 20;

/** Units of work. */
const COST = { character: 1, specifier: 300, keyword: 20_000 };

export function formatText(template: string, values: Value[]): string {
  let next = 0;
  let length = template.length;
  const take = (place: string | undefined): Value => {
    next = place === undefined ? next + 1 : Number(place);
    const value = values[next - 1];
    if (value === undefined) throw new EvaluationError("the template asks for a value that is not given");
    return value;
  };
  const replace = (...match: (string | undefined)[]): string => {
    const [whole, place, minus, digits, star, widthPlace, kind] = match;
    if (whole === "%%") return "%";
    if (kind === undefined)
      throw new EvaluationError("a template takes %s, %I and %L; write %% for a percent sign");
    const width = star === undefined ? Number(digits ?? 0) : widthOf(take(widthPlace));
    const text = written(take(place), kind);
    const missing = width === 0 ? 0 : Math.max(0, Math.abs(width) - countCharacters(text));
    requireRoom((length += text.length + missing));
    return minus !== "" || width < 0 ? text + " ".repeat(missing) : " ".repeat(missing) + text;
  };
  const result = replaceInSteps(template, SPECIFIER, replace, COST.character, COST.specifier);
  makeRoom(result.length);
  return result;
}

const widthOf = (value: Value): number =>
  value === null ? 0 : (castTo("int4", []).apply(toOutputText(value)) as number);

function written(value: Value, kind: string): string {
  if (value === null) {
    if (kind === "I") throw new EvaluationError("NULL is not a name; use COALESCE");
    return kind === "L" ? "NULL" : "";
  }
  const text = toOutputText(value);
  if (kind === "s") return text;
  budget.spendWork(text.length);
  if (kind === "I") return isPlainName(text) ? text : `"${doubled(text, '"')}"`;
  return `${text.includes("\\") ? "E" : ""}'${doubled(doubled(text, "'"), "\\")}'`;
}

const doubled = (text: string, character: string): string =>
  joinWithinLimit(split(text, character), character + character);

function isPlainName(text: string): boolean {
  if (!/^[a-z_][a-z\d_]*$/.test(text)) return false;
  if (text.length > LONGEST_KEYWORD) return true;
  budget.spendWork(COST.keyword);
  return !isKeyword(text);
}
