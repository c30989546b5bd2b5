import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { find, split } from "../find.ts";
import { toOutputText } from "../json/encode.ts";
import {
  countCharacters,
  lower,
  replaceInSteps,
  sliceCharacters,
  spendOnCharacters,
  spendOnEncoding,
  upper,
} from "../letters.ts";
import { asPrinted, asText, total } from "../operators.ts";
import { joinWithinLimit, makeRoom } from "../size.ts";
import type { Value } from "../value.ts";
import { define, type Family } from "./definition.ts";
import { ANY, INTEGER, many, optional, TEXT } from "./parameters.ts";

const WORD = /([\p{L}\p{Nd}])([\p{L}\p{Nd}]*)/gu;

export const text: Family = {
  title: "Text",
  notes: `Text is counted by code point, from 1. Case is mapped one character for one, in no particular language, so \`upper\` leaves ß as it is.`,
  definitions: [
    define({
      names: ["length", "char_length", "character_length"],
      usage: "length(text)",
      means: "The number of characters.",
      example: ["length('café')", "4"],
      takes: [TEXT],
      returns: "integer",
      apply: countCharacters,
    }),
    define({
      names: ["octet_length"],
      usage: "octet_length(text)",
      means: "The number of bytes in UTF-8.",
      example: ["octet_length('café')", "5"],
      takes: [TEXT],
      returns: "integer",
      apply: (text) => (spendOnEncoding(text, 0), Buffer.byteLength(text)),
    }),
    define({
      names: ["lower"],
      usage: "lower(text)",
      means: "In lower case.",
      example: ["lower('CAFÉ')", '"café"'],
      takes: [TEXT],
      returns: "text",
      apply: lower,
    }),
    define({
      names: ["upper"],
      usage: "upper(text)",
      means: "In upper case.",
      example: ["upper('café')", '"CAFÉ"'],
      takes: [TEXT],
      returns: "text",
      apply: upper,
    }),
    define({
      names: ["initcap"],
      usage: "initcap(text)",
      means: "Each word with a capital, and the rest in lower case.",
      example: ["initcap('jean-LUC')", '"Jean-Luc"'],
      takes: [TEXT],
      returns: "text",
      apply: (text) =>
        replaceInSteps(text, WORD, (_, first = "", rest = "") => upper(first) + lower(rest), 1.5, 250),
    }),
    define({
      names: ["btrim"],
      usage: "btrim(text [, characters])",
      means:
        "Without these characters, or spaces, at either end. Also `trim([BOTH] [characters FROM] text)`.",
      example: ["trim('  a b ')", '"a b"'],
      takes: [TEXT, optional(TEXT)],
      returns: "text",
      apply: (text, characters) => trimEnd(trimStart(text, characters), characters),
    }),
    define({
      names: ["ltrim"],
      usage: "ltrim(text [, characters])",
      means: "The same at the start. Also `trim(LEADING …)`.",
      example: ["trim(LEADING '0' FROM '0070')", '"70"'],
      takes: [TEXT, optional(TEXT)],
      returns: "text",
      apply: trimStart,
    }),
    define({
      names: ["rtrim"],
      usage: "rtrim(text [, characters])",
      means: "The same at the end. Also `trim(TRAILING …)`.",
      example: ["rtrim('a/./', './')", '"a"'],
      takes: [TEXT, optional(TEXT)],
      returns: "text",
      apply: trimEnd,
    }),
    define({
      names: ["substring", "substr"],
      usage: "substring(text, start [, count])",
      means: "The characters from `start` on. Also `substring(text FROM start FOR count)`.",
      example: ["substring('millrace' FROM 5 FOR 3)", '"rac"'],
      takes: [TEXT, INTEGER, optional(INTEGER)],
      returns: "text",
      apply: (text, start, count = Infinity) => {
        if (count < 0) throw new EvaluationError("the count of characters is negative");
        return sliceCharacters(text, start - 1, start - 1 + count);
      },
    }),
    define({
      names: ["left"],
      usage: "left(text, count)",
      means: "The first characters, or for a negative count all but the last.",
      example: ["left('millrace', 4)", '"mill"'],
      takes: [TEXT, INTEGER],
      returns: "text",
      apply: (text, count) => sliceCharacters(text, 0, count < 0 ? countCharacters(text) + count : count),
    }),
    define({
      names: ["right"],
      usage: "right(text, count)",
      means: "The last characters, or for a negative count all but the first.",
      example: ["right('millrace', 4)", '"race"'],
      takes: [TEXT, INTEGER],
      returns: "text",
      apply: (text, count) => sliceCharacters(text, count < 0 ? -count : countCharacters(text) - count),
    }),
    define({
      names: ["strpos", "position"],
      usage: "strpos(text, part)",
      means: "Where the part first stands, or 0. The other name is written `position(part IN text)`.",
      example: ["position('@' IN 'ab@c')", "3"],
      takes: [TEXT, TEXT],
      returns: "integer",
      apply: (text, part) => {
        const at = find(text, part);
        return at < 0 ? 0 : countCharacters(text.slice(0, at)) + 1;
      },
    }),
    define({
      names: ["starts_with"],
      usage: "starts_with(text, prefix)",
      means: "Whether the text starts so.",
      example: ["starts_with('millrace', 'mill')", "true"],
      takes: [TEXT, TEXT],
      returns: "boolean",
      apply: (text, prefix) => (
        budget.spendWork(Math.min(text.length, prefix.length) / 4),
        text.startsWith(prefix)
      ),
    }),
    define({
      names: ["replace"],
      usage: "replace(text, from, to)",
      means: "With every `from` replaced.",
      example: ["replace('a-b-c', '-', '+')", '"a+b+c"'],
      takes: [TEXT, TEXT, TEXT],
      returns: "text",
      apply: (text, from, to) => (from === "" ? text : joinWithinLimit(split(text, from), to)),
    }),
    define({
      names: ["translate"],
      usage: "translate(text, from, to)",
      means: "With each character of `from` replaced by the one at its place in `to`, or dropped.",
      example: ["translate('1,234.5', '.,', ',')", '"1234,5"'],
      takes: [TEXT, TEXT, TEXT],
      returns: "text",
      apply: translate,
    }),
    define({
      names: ["split_part"],
      usage: "split_part(text, delimiter, n)",
      means: "The nth part, or empty text. A negative `n` counts from the end.",
      example: ["split_part('a@example.com', '@', 2)", '"example.com"'],
      takes: [TEXT, TEXT, INTEGER],
      returns: "text",
      apply: (text, delimiter, place) => {
        if (place === 0) throw new EvaluationError("parts count from 1, or from -1 at the end");
        return (delimiter === "" ? [text] : split(text, delimiter)).at(place > 0 ? place - 1 : place) ?? "";
      },
    }),
    define({
      names: ["concat"],
      usage: "concat(value, …)",
      means: "The values as one text. NULL is skipped.",
      example: ["concat('a', NULL, 1)", '"a1"'],
      takes: [many(ANY)],
      build: (operands, label) =>
        total("text", label, operands.map(asPrinted), (...values) => joinPresent(values, "")),
    }),
    define({
      names: ["concat_ws"],
      usage: "concat_ws(separator, value, …)",
      means: "The same, with a separator.",
      example: ["concat_ws(', ', 'a', NULL, 'b')", '"a, b"'],
      takes: [TEXT, many(ANY)],
      build: (operands, label) =>
        total("text", label, operands.map(asPrinted), (separator, ...values) =>
          separator === null ? null : joinPresent(values, asText(separator)),
        ),
    }),
    define({
      names: ["lpad"],
      usage: "lpad(text, length [, fill])",
      means: "Filled on the left to this length, or cut to it.",
      example: ["lpad('7', 3, '0')", '"007"'],
      takes: [TEXT, INTEGER, optional(TEXT)],
      returns: "text",
      apply: (text, length, fill) => padding(text, length, fill) + sliceCharacters(text, 0, length),
    }),
    define({
      names: ["rpad"],
      usage: "rpad(text, length [, fill])",
      means: "Filled on the right to this length, or cut to it.",
      example: ["rpad('ab', 5, '*')", '"ab***"'],
      takes: [TEXT, INTEGER, optional(TEXT)],
      returns: "text",
      apply: (text, length, fill) => sliceCharacters(text, 0, length) + padding(text, length, fill),
    }),
    define({
      names: ["repeat"],
      usage: "repeat(text, count)",
      means: "The text so many times.",
      example: ["repeat('ab', 2)", '"abab"'],
      takes: [TEXT, INTEGER],
      returns: "text",
      apply: (text, count) => {
        makeRoom(text.length * count);
        return text.repeat(Math.max(0, count));
      },
    }),
    define({
      names: ["reverse"],
      usage: "reverse(text)",
      means: "The characters from last to first.",
      example: ["reverse('abc')", '"cba"'],
      takes: [TEXT],
      returns: "text",
      apply: reverse,
    }),
  ],
};

function reverse(text: string): string {
  const hasPairs = countCharacters(text) < text.length;
  spendOnCharacters(text, hasPairs ? 40 : 0);
  if (hasPairs) return Array.from(text).reverse().join("");
  return Buffer.from(text, "utf16le").reverse().swap16().toString("utf16le");
}

function setOf(characters: string): Set<string> {
  budget.spendWork(100 + characters.length * 15);
  return new Set(characters);
}

function trimStart(text: string, characters = " "): string {
  const unwanted = setOf(characters);
  let start = 0;
  for (const character of text) {
    if (!unwanted.has(character)) break;
    budget.spendWork(15);
    start += character.length;
  }
  return text.slice(start);
}

function trimEnd(text: string, characters = " "): string {
  const unwanted = setOf(characters);
  let end = text.length;
  while (end > 0) {
    const width = (text.codePointAt(end - 2) ?? 0) > 0xffff ? 2 : 1;
    if (!unwanted.has(text.slice(end - width, end))) break;
    budget.spendWork(15);
    end -= width;
  }
  return text.slice(0, end);
}

function translate(text: string, from: string, to: string): string {
  spendOnCharacters(text, 60);
  spendOnCharacters(from, 50);
  spendOnCharacters(to);
  const targets = Array.from(to);
  // Reversed, so that of a repeated character the first wins.
  const mapping = new Map(Array.from(from, (it, at): [string, string] => [it, targets[at] ?? ""]).reverse());
  return joinWithinLimit(Array.from(text, (character) => mapping.get(character) ?? character));
}

function joinPresent(values: Value[], separator: string): string {
  return joinWithinLimit(values.filter((value) => value !== null).map(toOutputText), separator);
}

function padding(text: string, length: number, fill = " "): string {
  const missing = length - countCharacters(text);
  if (missing <= 0 || fill === "") return "";
  const width = countCharacters(fill);
  const [times, rest] = [Math.floor(missing / width), sliceCharacters(fill, 0, missing % width)];
  makeRoom(text.length + times * fill.length + rest.length);
  return fill.repeat(times) + rest;
}
