import { RE2JS, RE2JSException, type Matcher } from "re2js";
import { budget, rememberLast } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { makeRoom, requireRoom } from "../size.ts";
import { MeteredRegex } from "./meter.ts";
import { invalidPattern, translate } from "./translate.ts";

export const MAX_PATTERN_LENGTH = 1000;
export const MAX_PROGRAM_SIZE = 2000;
/** One search is linear, but each of many may read on to the end of the text, as `a.*b|a` does. */
export const MAX_SEARCHED_CHARACTERS = 2 ** 23;

const UNBOUNDED = /^([*+]|\{\d+,\})/;
const LAZY = /^([*+?]|\{.*\})\?$/;
const RANGE = /\\x\{(\w+)\}-\\x\{(\w+)\}/g;
/** The characters that have another case. */
const FOLDED = { first: 0x41, last: 0x1e943 };
/** Units of work. */
const COST = {
  compile: 10_000,
  character: 1000,
  instruction: 500,
  unicodeClass: 100_000,
  folded: 50,
  part: 35,
};

interface Program {
  flags: string;
  regex: MeteredRegex;
  /** Whether a search can read far beyond the match that it finds. */
  readsAhead: boolean;
}

/** A regular expression of PostgreSQL's, run in linear time. */
export class Pattern {
  readonly #source: string;
  readonly #compile = rememberLast((flags) => compile(this.#source, flags));
  /** Compiled with the query, so no record pays for it. */
  #fixed: Program | undefined = undefined;

  constructor(source: string) {
    if (source.length > MAX_PATTERN_LENGTH) {
      throw new EvaluationError(
        `the regular expression is longer than the limit of ${MAX_PATTERN_LENGTH} characters`,
      );
    }
    this.#source = source;
  }

  /** Call with the query. Throws if the pattern cannot run with these flags. */
  precompile(flags: string): void {
    this.#fixed = compile(this.#source, flags);
  }

  #program(flags: string): Program {
    return this.#fixed?.flags === flags ? this.#fixed : this.#compile(flags);
  }

  test(text: string, flags = ""): boolean {
    return this.#program(flags).regex.test(text);
  }

  /** The matches from the index `start` on. Each is valid until the next. */
  *matches(text: string, flags = "", start = 0): Generator<Matcher, undefined> {
    const { regex, readsAhead } = this.#program(flags);
    const matcher = regex.matcher(text);
    let searched = 0;
    for (let found = matcher.find(start); found; found = matcher.find()) {
      yield matcher;
      if (readsAhead) searched += text.length - matcher.end();
      if (searched > MAX_SEARCHED_CHARACTERS) {
        throw new EvaluationError("the text is too long for this many matches; shorten it with left()");
      }
    }
  }
}

function compile(source: string, flags: string): Program {
  budget.spendWork(COST.compile + (source.length + flags.length) * COST.character);
  const { tokens, options } = translate(source, flags);
  budget.spendWork(tokens.reduce((sum, token) => sum + costOfClasses(token, options.ignoreCase), 0));
  const mode =
    (options.ignoreCase ? RE2JS.CASE_INSENSITIVE : 0) |
    (options.dotStops ? 0 : RE2JS.DOTALL) |
    (options.multiline ? RE2JS.MULTILINE : 0) |
    // RE2's longest match would make a lazy quantifier greedy.
    (tokens.some((token) => LAZY.test(token)) ? 0 : RE2JS.LONGEST_MATCH);
  let regex: RE2JS;
  try {
    regex = RE2JS.compile(tokens.join(""), mode);
  } catch (error) {
    // RE2's message quotes the pattern, which may come from a record.
    throw error instanceof RE2JSException ? invalidPattern() : error;
  }
  budget.spendWork(regex.programSize() * COST.instruction);
  if (regex.programSize() > MAX_PROGRAM_SIZE) {
    throw new EvaluationError(
      `the regular expression has more than the limit of ${MAX_PROGRAM_SIZE} steps; lower its counts`,
    );
  }
  const readsAhead = tokens.some(
    (token, at) => UNBOUNDED.test(token) && (at < tokens.length - 1 || tokens[at - 1] === ")"),
  );
  return { flags, regex: new MeteredRegex(regex), readsAhead };
}

/** RE2 copies a Unicode class range by range, and to ignore case it folds a range character by character. */
function costOfClasses(token: string, ignoreCase: boolean): number {
  let cost = (token.split("\\p").length - 1) * COST.unicodeClass;
  for (const [, from = "", to = ""] of ignoreCase ? token.matchAll(RANGE) : []) {
    const [low, high] = [parseInt(from, 16), parseInt(to, 16)];
    const isWhole = low <= FOLDED.first && high >= FOLDED.last;
    if (!isWhole) cost += Math.max(0, Math.min(high, FOLDED.last) - low) * COST.folded;
  }
  return cost;
}

/** Replaces each of the matches. In the replacement `\1` to `\9` are groups, `\&` the match, and `\\` a backslash. */
export function replaceMatches(text: string, matches: Iterable<Matcher>, replacement: string): string {
  // Plain text and the letters of escapes, in turn.
  const parts = replacement.split(/\\([1-9&\\])/);
  budget.spendWork(parts.length * COST.part + replacement.length / 2);
  let result = "";
  let copied = 0;
  let steps = 0;
  for (const match of matches) {
    // Groups may be empty, so the result's length alone would not bound the work.
    requireRoom((steps += parts.length));
    budget.spendWork(parts.length * COST.part);
    result += text.slice(copied, match.start());
    for (const [index, part] of parts.entries()) {
      result +=
        index % 2 === 0 || part === "\\" ? part : (groupOf(match, part === "&" ? 0 : Number(part)) ?? "");
      requireRoom(result.length);
    }
    copied = match.end();
  }
  makeRoom(result.length + text.length - copied);
  return result + text.slice(copied);
}

export function groupOf(match: Matcher, group: number): string | null {
  return group > match.groupCount() ? null : match.group(group);
}

/** The match's groups, or the match itself if the pattern has none. */
export function groupsOf(match: Matcher): (string | null)[] {
  const length = match.groupCount();
  budget.spendWork((length + 1) * COST.part);
  return length === 0 ? [match.group(0)] : Array.from({ length }, (_, at) => match.group(at + 1));
}
