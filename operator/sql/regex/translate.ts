/** From PostgreSQL's regular expressions to RE2's, which spell some things differently and lack others. */
import { EvaluationError } from "../errors.ts";

export interface Options {
  ignoreCase: boolean;
  /** `.` and `[^…]` stop at a new line. */
  dotStops: boolean;
  /** `^` and `$` match at each line. */
  multiline: boolean;
  expanded: boolean;
  literal: boolean;
}

const FLAGS: Record<string, Partial<Options> | undefined> = {
  i: { ignoreCase: true },
  c: { ignoreCase: false },
  n: { dotStops: true, multiline: true },
  m: { dotStops: true, multiline: true },
  p: { dotStops: true, multiline: false },
  w: { dotStops: false, multiline: true },
  s: { dotStops: false, multiline: false },
  x: { expanded: true },
  t: { expanded: false },
  q: { literal: true },
};

const ALPHA = String.raw`\p{L}`;
const SPACE = String.raw`\t-\r \x{85}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{2028}\x{2029}\x{205f}\x{3000}`;
/** RE2's own classes are ASCII only. */
const CLASSES: Record<string, string | undefined> = {
  "\\d": "0-9",
  "\\s": SPACE,
  "\\w": `${ALPHA}0-9_`,
  "[:alpha:]": ALPHA,
  "[:alnum:]": `${ALPHA}0-9`,
  "[:word:]": `${ALPHA}0-9_`,
  "[:upper:]": String.raw`\p{Lu}`,
  "[:lower:]": String.raw`\p{Ll}`,
  "[:space:]": SPACE,
};
const ANCHORS: Record<string, string | undefined> = {
  "\\A": "\\A",
  "\\Z": "\\z",
  "\\y": "\\b",
  "\\Y": "\\B",
};
const CHARACTERS: Record<string, string | undefined> = {
  a: "\x07",
  b: "\b",
  B: "\\",
  e: "\x1b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
};

const ESCAPE = String.raw`\\(?:u[\da-fA-F]{4}|U[\da-fA-F]{8}|x[\da-fA-F]+|.?)`;
const IN_BRACKETS = String.raw`\[:[a-z]+:\]|${ESCAPE}`;
const BRACKET_PART = new RegExp(`${IN_BRACKETS}|.`, "gsu");
/** An unclosed bracket runs to the end, so that no input makes this backtrack. */
const TOKEN = new RegExp(
  String.raw`${ESCAPE}|\[\^?\]?(?:${IN_BRACKETS}|[^\]\\])*(?:\]|$)|\(\?<?.?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|.`,
  "gsu",
);

export const invalidPattern = (): EvaluationError =>
  new EvaluationError("the regular expression is not valid");

export const quote = (character: string): string => `\\x{${(character.codePointAt(0) ?? 0).toString(16)}}`;

/** The pattern's tokens in RE2's spelling, and its options once `(?i)` and the like are applied. */
export function translate(pattern: string, flags: string): { tokens: string[]; options: Options } {
  const [prefix = "", embedded = ""] = flags.includes("q") ? [] : (/^\(\?([a-z]+)\)/.exec(pattern) ?? []);
  const options = optionsOf(flags + embedded);
  const body = pattern.slice(prefix.length);
  if (options.literal) return { tokens: Array.from(body, quote), options };
  const tokens: string[] = [];
  let commented = false;
  for (const [token] of body.matchAll(TOKEN)) {
    commented = options.expanded && (commented ? token !== "\n" : token === "#");
    if (!commented && !(options.expanded && token.trim() === "")) tokens.push(translateToken(token, options));
  }
  return { tokens, options };
}

function optionsOf(flags: string): Options {
  const options = { ignoreCase: false, dotStops: false, multiline: false, expanded: false, literal: false };
  for (const flag of flags) {
    if (FLAGS[flag] === undefined) {
      throw new EvaluationError(
        `a flag is unknown; use ${Object.keys(FLAGS).join(", ")}, or in regexp_replace and regexp_matches g`,
      );
    }
    Object.assign(options, FLAGS[flag]);
  }
  return options;
}

function translateToken(token: string, options: Options): string {
  if (token.startsWith("[")) return translateBrackets(token, options);
  if (/^\(\?<?[=!]/.test(token)) {
    throw new EvaluationError(
      "look-ahead and look-behind cannot run in linear time; use a group, or a second condition",
    );
  }
  if (token.startsWith("(?") && token !== "(?:") throw invalidPattern();
  if (!token.startsWith("\\")) return token;
  const members = CLASSES[token.toLowerCase()];
  if (members !== undefined) return `[${token in CLASSES ? "" : "^"}${members}]`;
  return ANCHORS[token] ?? translateCharacter(token);
}

function translateBrackets(token: string, { dotStops }: Options): string {
  const negated = token.startsWith("[^");
  if (!token.endsWith("]") || /.\[([.=]).+\1\]$/s.test(token)) throw invalidPattern();
  const parts = Array.from(token.slice(negated ? 2 : 1, -1).matchAll(BRACKET_PART), ([part]) => {
    if (part === "-" || /^\\[DSW]$/.test(part)) return part;
    if (part.startsWith("[:")) return CLASSES[part] ?? part;
    return CLASSES[part] ?? (part.startsWith("\\") ? translateCharacter(part) : quote(part));
  });
  if (parts.length === 0) throw invalidPattern();
  const members = parts.join("").replace(/^-|-$/g, "\\-");
  return negated ? `[^${dotStops ? "\\n" : ""}${members}]` : `[${members}]`;
}

function translateCharacter(escape: string): string {
  const name = escape.slice(1);
  if (/^[1-9]$/.test(name)) {
    throw new EvaluationError(
      "a back-reference cannot run in linear time; compare the parts with regexp_substr",
    );
  }
  if (name === "m" || name === "M")
    throw new EvaluationError("\\m and \\M are not supported; write \\y for either end of a word");
  if (/^[uUx]./.test(name)) return `\\x{${name.slice(1)}}`;
  if (CHARACTERS[name] === undefined && /^[a-z\d]?$/i.test(name)) throw invalidPattern();
  return quote(CHARACTERS[name] ?? name);
}
