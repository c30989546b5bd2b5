/** The tokens of a .proto file. */
import { SchemaError } from "../schema.ts";

const NAME = /^[A-Za-z_]\w*$/;
const INTEGER = /^(0[xX][\da-fA-F]+|0[0-7]*|[1-9]\d*)$/;
/** White space, a comment or a quote that opens, a word, or any other character. */
const TOKEN = /\s+|\/\/[^\n]*|\/\*|\w+|./sy;

export class Tokens {
  /** The one that comes next, or nothing at the end. A string has its quotes. */
  ahead = "";
  readonly #text: string;
  #start = 0;
  #end = 0;

  constructor(text: string) {
    this.#text = text;
    this.#advance();
  }

  next(): string {
    const token = this.ahead;
    if (token === "") throw this.unexpected("more");
    this.#advance();
    return token;
  }

  /** Passes the token if it comes next. */
  skip(token: string): boolean {
    return this.ahead === token && this.next() === token;
  }

  expect(token: string): void {
    if (!this.skip(token)) throw this.unexpected(token);
  }

  name(): string {
    if (!NAME.test(this.ahead)) throw this.unexpected("a name");
    return this.next();
  }

  /** Names with dots between them, and perhaps one before. */
  path(): string {
    let path = this.skip(".") ? `.${this.name()}` : this.name();
    while (this.skip(".")) path += `.${this.name()}`;
    return path;
  }

  integer(): number {
    const isNegative = this.skip("-");
    if (!INTEGER.test(this.ahead)) throw this.unexpected("a whole number");
    const size = Number(this.next().replace(/^0(?=\d)/, "0o"));
    return isNegative ? 0 - size : size;
  }

  unexpected(wanted: string): SchemaError {
    const line = this.#text.slice(0, this.#start).split("\n").length;
    return new SchemaError(`line ${line} needs ${wanted}, and has ${this.ahead || "the end of the file"}`);
  }

  #advance(): void {
    const text = this.#text;
    let token: string;
    do {
      TOKEN.lastIndex = this.#start = this.#end;
      token = TOKEN.exec(text)?.[0] ?? "";
      this.#end += token.length;
      if (token === "/*") this.#end = this.#after("*/", text.indexOf("*/", this.#end));
    } while (/^(\s|\/[/*])/.test(token));
    if (token === '"' || token === "'") {
      let at = this.#end;
      while (at < text.length && text[at] !== token) at += text[at] === "\\" ? 2 : 1;
      this.#end = this.#after(token, at < text.length ? at : -1);
    }
    this.ahead = text.slice(this.#start, this.#end);
  }

  #after(closer: string, at: number): number {
    if (at >= 0) return at + closer.length;
    this.ahead = "";
    throw this.unexpected(`a closing ${closer}`);
  }
}
