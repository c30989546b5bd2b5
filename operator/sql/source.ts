import { hasSqlDetails, parseSync, scanSync, type ScanToken, type SelectStmt } from "libpg-query";
import type { A_Indirection, Node } from "libpg-query";
import { isObject } from "../runtime/json.ts";
import { withoutWasmOptimizer } from "../runtime/v8.ts";
import { refuseDialect, refuseMisread } from "./dialects.ts";
import { QueryError, tooDeep } from "./errors.ts";
import { locationOf } from "./syntax.ts";

export { loadModule as loadParser } from "libpg-query";

/** The parser takes statements only, so an expression is parsed as the select list of an empty one. */
const FRAGMENT_PREFIX = "SELECT ";
const RESERVED = new Set(["RESERVED_KEYWORD", "TYPE_FUNC_NAME_KEYWORD"]);
/** Reserved words that are far more often meant as SQL than as a name. */
const GRAMMAR = /^(select|where|and|or|not|as|is|null|true|false|in|like|when|then|else|on)$/i;

/** Whether PostgreSQL would quote this word as a name. */
export function isKeyword(word: string): boolean {
  const [token] = withoutWasmOptimizer(() => scanSync(word)).tokens;
  return token !== undefined && !["NO_KEYWORD", "UNRESERVED_KEYWORD"].includes(token.keywordName);
}

/**
 * One piece of SQL that a user wrote, and its tokens. PostgreSQL's parser folds names to lower case and
 * cuts them at 63 bytes; JSON's names are neither, so they are read from the tokens instead.
 */
export class SqlSource {
  readonly #text: string;
  readonly #prefix: string;
  #tokens: ScanToken[] = [];
  #quotedNames: Set<string> | undefined;

  constructor(text: string, form: "statement" | "fragment") {
    this.#prefix = form === "fragment" ? FRAGMENT_PREFIX : "";
    this.#text = this.#prefix + text.replace(/^\uFEFF/, "");
  }

  parse(): SelectStmt {
    if (this.#text.includes("\0")) throw new QueryError("SQL cannot hold a zero byte; remove it");
    const [first, second] = this.#statements();
    this.#refusePasted();
    const misread = refuseMisread(this.#tokens);
    if (misread !== undefined) throw misread;
    if (second !== undefined) throw new QueryError("write one statement only", second.stmt_location);
    if (first?.stmt === undefined || !("SelectStmt" in first.stmt)) throw new QueryError("write a SELECT", 0);
    return first.stmt.SelectStmt;
  }

  /** To PostgreSQL these are letters, so text from a web page would read a missing field and match nothing. */
  #refusePasted(): void {
    const token = this.#tokens.find(({ text }) => /^[^'"$]*[\p{Zs}\p{Cf}‘’“”]/u.test(text));
    if (token !== undefined)
      throw new QueryError("this has a curly quote or an invisible character; type it again", token.start);
  }

  /** Names after `).` or `].` have no location of their own, so they are matched to the tokens in order. */
  #restoreMemberNames(statements: unknown): void {
    const unclaimed = new Set<number>();
    this.#tokens.forEach(({ text }, index) => {
      const before = this.#tokens[index - 2]?.text;
      const continues = before === ")" || before === "]" || unclaimed.has(index - 2);
      if (continues && this.#tokens[index - 1]?.text === "." && text !== "*") unclaimed.add(index);
    });
    const visit = (tree: unknown): void => {
      if (unclaimed.size === 0 || !isObject(tree)) return;
      if (!("A_Indirection" in tree)) {
        Object.values(tree).forEach(visit);
        return;
      }
      const { arg, indirection = [] } = tree.A_Indirection as A_Indirection;
      const from = this.#indexAt(locationOf(tree as Node) ?? 0);
      for (const step of [arg, ...indirection]) {
        visit(step);
        if (step === undefined || !("String" in step)) continue;
        const index = unclaimed.values().find((it) => it > from) ?? -1;
        unclaimed.delete(index);
        step.String.sval = this.#name(index);
      }
    };
    visit(statements);
  }

  #statements(): NonNullable<ReturnType<typeof parseSync>["stmts"]> {
    if (this.#text.trim() === "") return [];
    try {
      return withoutWasmOptimizer(() => {
        this.#tokens = scanSync(this.#text).tokens.filter((token) => !token.tokenName.endsWith("_COMMENT"));
        const statements = parseSync(this.#text).stmts ?? [];
        this.#restoreMemberNames(statements);
        return statements;
      });
    } catch (error) {
      if (error instanceof QueryError) throw error;
      if (!hasSqlDetails(error) || /stack depth|memory exhausted/.test(error.message)) throw tooDeep(0);
      const foreign = refuseMisread(this.#tokens) ?? refuseDialect(this.#tokens);
      if (foreign !== undefined) throw foreign;
      // The parser counts characters here, and bytes everywhere else.
      const before = Array.from(this.#text).slice(0, error.sqlDetails?.cursorPosition ?? 0);
      const location = Buffer.byteLength(before.join(""));
      throw new QueryError(error.message + this.#hintAt(location), location);
    }
  }

  #hintAt(location: number): string {
    const index = this.#indexAt(location);
    const [before, at, after] = [-1, 0, 1].map((step) => this.#tokens[index + step]);
    if (at?.text === "-" && before?.end === at.start && after?.start === at.end) {
      const name = /^[\w-]*/.exec(Buffer.from(this.#text).toString("utf8", before.start))?.[0] ?? "";
      return `; a name with a hyphen is quoted: "${name}"`;
    }
    const word = [before, at].find((it) => it && RESERVED.has(it.keywordName) && !this.#isGrammar(it));
    if (word === undefined) return "";
    return `; ${word.text} is a reserved word, so as a name it is quoted: "${word.text}"`;
  }

  #isGrammar(token: ScanToken): boolean {
    if (token.text.toLowerCase() !== "from") return GRAMMAR.test(token.text);
    return token === this.#tokens.findLast((it) => it.text.toLowerCase() === "from") && this.#prefix === "";
  }

  #indexAt(location: number): number {
    let [low, high] = [0, this.#tokens.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#tokens[middle]?.start ?? 0) < location) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** The name `distance` tokens away from the token at `location`, as it was typed. */
  nameAt(location: number, distance = 0): string {
    return this.#name(this.#indexAt(location) + distance);
  }

  textAt(location: number, distance = 0): string {
    return this.#tokens[this.#indexAt(location) + distance]?.text ?? "";
  }

  /** From the token at `start` up to the one `distance` tokens away from the token at `end`. */
  textBetween(start: number, end: number, distance: number): string {
    return Buffer.from(this.#text).toString(
      "utf8",
      start,
      this.#tokens[this.#indexAt(end) + distance - 1]?.end,
    );
  }

  /** The names that stand in double quotes anywhere in the text. */
  get quotedNames(): ReadonlySet<string> {
    return (this.#quotedNames ??= new Set(
      this.#tokens.flatMap(({ text }, at) => (text.startsWith('"') ? this.#name(at) : [])),
    ));
  }

  /** The last name in the text. */
  lastName(): string {
    return this.#name(this.#tokens.findLastIndex((token) => token.text !== ";"));
  }

  /** Where the token after FROM stands, in the select whose list has an item at `location`. */
  afterFrom(location: number): number | undefined {
    let depth = 0;
    for (let at = this.#indexAt(location); at < this.#tokens.length && depth >= 0; at++) {
      const [before = "", text = ""] = [-1, 0].map((step) => this.#tokens[at + step]?.text.toUpperCase());
      depth += Number(text === "(") - Number(text === ")");
      if (depth === 0 && text === "FROM" && !["DISTINCT", "AS", "."].includes(before))
        return this.#tokens[at + 1]?.start;
    }
    return undefined;
  }

  /** The text but for spacing, comments, the case of reserved words, and the tokens from `start` up to `end`. */
  normalized([start, end] = [0, 0]): string {
    return this.#tokens
      .filter((token) => token.text !== ";" && (token.start < start || token.start >= end))
      .map(({ text, keywordName }, at, all) =>
        RESERVED.has(keywordName) && all[at - 1]?.text !== "." ? text.toUpperCase() : text,
      )
      .join(" ");
  }

  /** Where this keyword first stands, from the location `from` on. */
  locate(keyword: string, from = 0): number | undefined {
    return this.#tokens.find((token) => token.start >= from && token.text.toUpperCase() === keyword)?.start;
  }

  #name(index: number): string {
    const { text = "", start } = this.#tokens[index] ?? {};
    if (/^u&"/i.test(text)) throw new QueryError("write the name's own characters, without U&", start);
    return text.startsWith('"') ? text.slice(1, -1).replaceAll('""', '"') : text;
  }

  /** A location as the user would count it. */
  describe(location: number): string {
    const before = Buffer.from(this.#text).toString("utf8", this.#prefix.length, Math.max(0, location));
    const lines = before.split("\n");
    return `line ${lines.length}, column ${Array.from(lines.at(-1) ?? "").length + 1}`;
  }
}
