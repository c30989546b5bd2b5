import type { Matcher } from "re2js";
import { EvaluationError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { textArray } from "../json/array-literal.ts";
import { countCharacters, indexAfter } from "../letters.ts";
import { asText, literal, strict } from "../operators.ts";
import { groupOf, groupsOf, Pattern, replaceMatches } from "../regex/pattern.ts";
import { similarPattern } from "../regex/similar.ts";
import type { SqlType, Value } from "../value.ts";
import { define, type Family } from "./definition.ts";
import { INTEGER, optional, TEXT, textAs, type Parameter } from "./parameters.ts";

export const PATTERN = textAs((source) => new Pattern(source));
const FLAGS = optional(TEXT);
const FROM_ONE = atLeast(1);
const FROM_ZERO = atLeast(0);

export const regex: Family = {
  title: "Regular expressions",
  notes: `Patterns are PostgreSQL's, and RE2 runs them in time linear in the text. So back-references and look-around are refused, as are
\`\\m\`, \`\\M\`, octal and \`\\c\` escapes, and collating elements. \`\\y\` is the edge of a word, and \`\\b\` a backspace.

The flags are \`i\` (ignore case), \`c\`, \`n\` or \`m\` (lines), \`p\`, \`w\`, \`s\`, \`x\` (ignore white space), \`t\` and \`q\` (plain text). They
can also open the pattern, as in \`(?i)\`. In a replacement \`\\1\` to \`\\9\` are groups, \`\\&\` is the match, and \`\\\\\` a backslash.

The longest match wins, as in PostgreSQL. Three things differ. A pattern with a lazy quantifier matches as in Perl. Where groups
could share a match in several ways, the first alternative wins. \`\\y\`, and \`\\S\` and \`\\W\` in brackets, know only ASCII.`,
  definitions: [
    define({
      names: ["~"],
      usage: "text ~ pattern",
      means: "Whether the pattern matches somewhere in the text.",
      example: ["'order-17' ~ '^order-\\d+$'", "true"],
      takes: [TEXT, PATTERN],
      returns: "boolean",
      apply: (text, pattern) => pattern.test(text),
      check: compiles(),
    }),
    define({
      names: ["~*"],
      usage: "text ~* pattern",
      means: "The same, ignoring case.",
      example: ["'Order' ~* '^o'", "true"],
      takes: [TEXT, PATTERN],
      returns: "boolean",
      apply: (text, pattern) => pattern.test(text, "i"),
      check: compiles(),
    }),
    define({
      names: ["!~"],
      usage: "text !~ pattern",
      means: "Whether it does not match.",
      example: ["'Order' !~ '^o'", "true"],
      takes: [TEXT, PATTERN],
      returns: "boolean",
      apply: (text, pattern) => !pattern.test(text),
      check: compiles(),
    }),
    define({
      names: ["!~*"],
      usage: "text !~* pattern",
      means: "The same, ignoring case.",
      example: ["'Order' !~* '^o'", "false"],
      takes: [TEXT, PATTERN],
      returns: "boolean",
      apply: (text, pattern) => !pattern.test(text, "i"),
      check: compiles(),
    }),
    define({
      names: ["regexp_like"],
      usage: "regexp_like(text, pattern [, flags])",
      means: "Whether the pattern matches.",
      example: ["regexp_like('Order', '^o', 'i')", "true"],
      takes: [TEXT, PATTERN, FLAGS],
      returns: "boolean",
      apply: (text, pattern, flags) => pattern.test(text, flags),
      check: compiles(2),
    }),
    define({
      names: ["regexp_replace"],
      usage: "regexp_replace(text, pattern, replacement [, flags])",
      means: "With the first match replaced, or with the flag `g` every match.",
      example: ["regexp_replace('ann@example.com', '^(.).*@', '\\1***@')", '"a***@example.com"'],
      takes: [TEXT, PATTERN, TEXT, FLAGS],
      returns: "text",
      apply: (text, pattern, replacement, flags) => replace(text, pattern, replacement, 1, undefined, flags),
      check: compiles(3, "g"),
    }),
    define({
      names: ["regexp_replace"],
      usage: "regexp_replace(text, pattern, replacement, start [, n [, flags]])",
      means: "With the nth match from `start` on replaced, or for 0 every match.",
      example: ["regexp_replace('1 2 3', '\\d', '#', 1, 2)", '"1 # 3"'],
      takes: [TEXT, PATTERN, TEXT, FROM_ONE, optional(FROM_ZERO), FLAGS],
      returns: "text",
      apply: replace,
      check: compiles(5, "g"),
    }),
    define({
      names: ["regexp_match"],
      usage: "regexp_match(text, pattern [, flags])",
      means:
        "The first match's groups as a `text[]`, or the match if the pattern has none. NULL if there is no match.",
      example: ["(regexp_match('a=1', '(\\w)=(\\d)'))[2]", '"1"'],
      takes: [TEXT, PATTERN, FLAGS],
      returns: "text[]",
      apply: (text, pattern, flags) => {
        const match = pattern.matches(text, flags).next().value;
        return match === undefined ? null : textArray(groupsOf(match));
      },
      check: compiles(2),
    }),
    define({
      names: ["regexp_substr"],
      usage: "regexp_substr(text, pattern [, start [, n [, flags [, group]]]])",
      means: "The nth match or one of its groups, or NULL.",
      example: ["regexp_substr('a=1 b=2', '(\\w)=(\\d)', 1, 2, '', 1)", '"b"'],
      takes: [TEXT, PATTERN, optional(FROM_ONE), optional(FROM_ONE), FLAGS, optional(FROM_ZERO)],
      returns: "text",
      apply: (text, pattern, start, place = 1, flags, group = 0) => {
        const match = matchesFrom(text, pattern, start, flags)
          .drop(place - 1)
          .next().value;
        return match === undefined
          ? null
          : groupOf(match, group === 1 && match.groupCount() === 0 ? 0 : group);
      },
      check: compiles(4),
    }),
    define({
      names: ["regexp_count"],
      usage: "regexp_count(text, pattern [, start [, flags]])",
      means: "The number of matches.",
      example: ["regexp_count('1 22 333', '\\d+')", "3"],
      takes: [TEXT, PATTERN, optional(FROM_ONE), FLAGS],
      returns: "integer",
      apply: (text, pattern, start, flags) =>
        matchesFrom(text, pattern, start, flags).reduce((count) => count + 1, 0),
      check: compiles(3),
    }),
    define({
      names: ["regexp_instr"],
      usage: "regexp_instr(text, pattern [, start [, n [, end [, flags]]]])",
      means: "Where the nth match starts, or 0. If `end` is 1, the place after it.",
      example: ["regexp_instr('ab12', '\\d+')", "3"],
      takes: [TEXT, PATTERN, optional(FROM_ONE), optional(FROM_ONE), optional(FROM_ZERO), FLAGS],
      returns: "integer",
      apply: (text, pattern, start, place = 1, end = 0, flags) => {
        if (end > 1)
          throw new EvaluationError("the fifth argument is 0 for the start of the match, or 1 for its end");
        const match = matchesFrom(text, pattern, start, flags)
          .drop(place - 1)
          .next().value;
        return match === undefined
          ? 0
          : countCharacters(text.slice(0, end === 1 ? match.end() : match.start())) + 1;
      },
      check: compiles(5),
    }),
    define({
      names: ["substring"],
      usage: "substring(text FROM pattern)",
      means: "The first match's first group, or the match if the pattern has none.",
      example: ["substring('a@example.com' FROM '@(.*)')", '"example.com"'],
      takes: [TEXT, PATTERN],
      returns: "text",
      apply: firstGroup,
      check: compiles(),
    }),
    define({
      names: ["substring"],
      usage: "substring(text SIMILAR pattern ESCAPE escape)",
      means: "The part between two escaped double quotes, if the SQL pattern matches all of the text.",
      example: ["substring('millrace' SIMILAR '%#\"r_c#\"_' ESCAPE '#')", '"rac"'],
      takes: [TEXT, TEXT, TEXT],
      returns: "text",
      apply: (text, pattern, escape) => firstGroup(text, similarPattern(pattern, escape)),
      shortcut: fixedSimilar("text", firstGroup),
    }),
    define({
      names: ["SIMILAR TO"],
      usage: "text [NOT] SIMILAR TO pattern [ESCAPE escape]",
      means: "Whether the SQL pattern matches all of the text.",
      example: ["'abc' SIMILAR TO '%(b|d)%'", "true"],
      takes: [TEXT, TEXT, optional(TEXT)],
      returns: "boolean",
      apply: (text, pattern, escape = "\\") => similarPattern(pattern, escape).test(text),
      shortcut: fixedSimilar("boolean", (text, pattern) => pattern.test(text)),
    }),
  ],
};

function atLeast(least: number): Parameter<number> {
  return {
    ...INTEGER,
    read: (value) => {
      const number = INTEGER.read(value);
      if (number < least) throw new EvaluationError(`a place or count is less than ${least}`);
      return number;
    },
  };
}

/** Compiles a literal pattern with the query, if its flags are known by then. */
export function compiles(
  flagsAt = Infinity,
  ignored = "",
): (values: unknown[], operands: Expression[]) => void {
  return (values, operands) => {
    const flags = flagsAt < operands.length ? values[flagsAt] : "";
    if (values[1] instanceof Pattern && typeof flags === "string")
      values[1].precompile(flags.replaceAll(ignored, ""));
  };
}

/** Compiles a literal SIMILAR pattern once. */
function fixedSimilar(
  type: SqlType,
  apply: (text: string, pattern: Pattern) => Value,
): (operands: Expression[], label: string) => Expression | undefined {
  return ([text, source, escape = literal("\\", "text")], label) => {
    if (text === undefined || source?.kind !== "literal" || escape.kind !== "literal") return undefined;
    if (typeof source.value !== "string" || typeof escape.value !== "string") return undefined;
    const pattern = similarPattern(source.value, escape.value);
    pattern.precompile("");
    return strict(type, label, [text], (value) => apply(asText(value), pattern));
  };
}

function matchesFrom(
  text: string,
  pattern: Pattern,
  start = 1,
  flags = "",
): IteratorObject<Matcher, undefined> {
  if (start > 1 && start > countCharacters(text) + 1) return Iterator.from<Matcher>([]);
  return pattern.matches(text, flags, indexAfter(text, start - 1));
}

function firstGroup(text: string, pattern: Pattern): string | null {
  const match = pattern.matches(text).next().value;
  return match === undefined ? null : match.group(Math.min(1, match.groupCount()));
}

function replace(
  text: string,
  pattern: Pattern,
  replacement: string,
  start: number,
  given?: number,
  flags = "",
): string {
  const place = given ?? (flags.includes("g") ? 0 : 1);
  const matches = matchesFrom(text, pattern, start, flags.replaceAll("g", ""));
  return replaceMatches(text, place === 0 ? matches : matches.drop(place - 1).take(1), replacement);
}
