/** Text by code point, as PostgreSQL counts it. JavaScript counts UTF-16 units. */
import { budget } from "./budget.ts";

const SURROGATE = /[\uD800-\uDFFF]/;
const BEYOND_ASCII = /[\u0080-\uFFFF]/;
/** V8 keeps any other text at a byte for each character, and answers a test for wide characters for it without a look. */
const BEYOND_LATIN = /[\u0100-\uFFFF]/;
/** Units of work. */
const COST = { tested: 0.5, stepped: 2, mapped: 0.8, examined: 5, replaced: 160, listed: 10 };
const LISTED_BYTES = 24;

function hasSurrogates(text: string): boolean {
  if (!BEYOND_LATIN.test(text)) return false;
  const at = text.search(SURROGATE);
  budget.spendWork((at < 0 ? text.length : at) * COST.tested);
  return at >= 0;
}

/** Call before making a list of the text's characters, with the units that each costs beyond that. */
export function spendOnCharacters(text: string, units = 0): void {
  budget.spendWork(text.length * (COST.listed + units));
  budget.requireBytes(text.length * LISTED_BYTES);
}

/** Call before the text is turned into UTF-8, with the units that each character costs beyond that. */
export function spendOnEncoding(text: string, units: number): void {
  budget.spendWork(text.length * (units + (BEYOND_LATIN.test(text) ? 3 : 0.2)));
}

export function countCharacters(text: string): number {
  if (!hasSurrogates(text)) return text.length;
  budget.spendWork(text.length * COST.stepped);
  let count = 0;
  for (let at = 0; at < text.length; at = nextCharacter(text, at)) count++;
  return count;
}

export function nextCharacter(text: string, at: number): number {
  return at + ((text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1);
}

/** Where the text's first `count` characters end. */
export function indexAfter(text: string, count: number): number {
  if (!hasSurrogates(text)) return Math.max(0, Math.min(count, text.length));
  budget.spendWork(Math.max(0, Math.min(count, text.length)) * COST.stepped);
  let at = 0;
  for (let seen = 0; seen < count && at < text.length; seen++) at = nextCharacter(text, at);
  return at;
}

/** The characters from `start` up to `end`, counted from 0. Places outside the text are its ends. */
export function sliceCharacters(text: string, start: number, end = Infinity): string {
  return text.slice(indexAfter(text, start), indexAfter(text, end));
}

/** One character for one, whatever stands around it. JavaScript's own mapping turns ß into SS. */
export function upper(text: string): string {
  if (isAscii(text)) return text.toUpperCase();
  return mapLetters(text, /\p{Changes_When_Uppercased}/gu, (letter) => {
    const capital = letter.toUpperCase();
    return capital.length === letter.length ? capital : letter;
  });
}

export function lower(text: string): string {
  if (isAscii(text)) return text.toLowerCase();
  return mapLetters(text, /\p{Changes_When_Lowercased}/gu, (letter) =>
    letter.toLowerCase().slice(0, letter.length),
  );
}

function isAscii(text: string): boolean {
  budget.spendWork(text.length * COST.mapped);
  return !BEYOND_ASCII.test(text);
}

function mapLetters(text: string, letters: RegExp, map: (letter: string) => string): string {
  return replaceInSteps(text, letters, map, COST.examined, COST.replaced);
}

/** As `text.replace` with a global pattern, which would find every match before it could be stopped. */
export function replaceInSteps(
  text: string,
  pattern: RegExp,
  replace: (...match: string[]) => string,
  perCharacter: number,
  perMatch: number,
): string {
  budget.spendWork(text.length * perCharacter);
  let [result, copied, count] = ["", 0, 0];
  pattern.lastIndex = 0;
  for (let match; (match = pattern.exec(text)) !== null; copied = pattern.lastIndex) {
    budget.spendWork(perMatch);
    budget.requireBytes(++count * LISTED_BYTES);
    result += text.slice(copied, match.index) + replace(...match);
  }
  return result + text.slice(copied);
}

export function trim(text: string): string {
  const trimmed = text.trim();
  budget.spendWork(text.length - trimmed.length);
  return trimmed;
}
