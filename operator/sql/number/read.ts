import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { countCharacters, nextCharacter } from "../letters.ts";
import { parseNumber } from "../numbers.ts";
import type { Numeric } from "../value.ts";
import type { NumberTemplate } from "./template.ts";

const SIGNS: Record<string, string | undefined> = { MI: "-", PL: "+", SG: "+-" };

export function requireReadableNumber(template: NumberTemplate): NumberTemplate {
  if (!template.has("V") && !template.has("EEEE")) return template;
  throw new EvaluationError("V and EEEE cannot be read; cast the text with ::numeric");
}

/** `to_number`. As in PostgreSQL, a place takes one character, and passes over one that is no digit. */
export function readNumber(text: string, template: NumberTemplate): Numeric {
  budget.spendWork(400 + template.tokens.length * 60);
  return new Reader(text, template).read();
}

class Reader {
  readonly #text: string;
  readonly #template: NumberTemplate;
  #at = 0;
  #sign = "";
  #whole = "";
  /** Absent until the point. */
  #fraction: string | undefined;

  constructor(text: string, template: NumberTemplate) {
    this.#text = text;
    this.#template = template;
  }

  read(): Numeric {
    const { tokens, has, whole } = this.#template;
    for (const { code, text } of tokens) {
      if (this.#at >= this.#text.length) break;
      const signs = SIGNS[code];
      if (code === "") for (let left = countCharacters(text); left > 0; left--) this.#pass();
      else if ("09.".includes(code)) this.#place(code);
      else if (code === "," && !has("FM")) this.#take(",");
      else if (code === "L") this.#passSymbols(1);
      else if (code === "TH" && this.#sign !== "-" && !has(".")) this.#passSymbols(2);
      else if (signs !== undefined && !this.#takeSign(signs)) this.#passSymbols(1);
    }
    if (!this.#hasDigits) throw new EvaluationError("the text has no digit where the template has one");
    if (this.#whole.replace(/^0+/, "").length > whole.length)
      throw new EvaluationError("the number has more digits than the template; add a 9 for each");
    return parseNumber(`${this.#sign}${this.#whole}.${this.#fraction ?? ""}`);
  }

  get #hasDigits(): boolean {
    return this.#whole !== "" || Boolean(this.#fraction);
  }

  #place(code: string): void {
    const { has, fraction } = this.#template;
    this.#take(" ");
    if (code !== "." && this.#sign === "" && !this.#hasDigits) this.#takeSign(has("PR") ? "+-<" : "+-");
    const character = this.#text.charAt(this.#at++);
    const isDigit = /\d/.test(character);
    const isPoint = character === "." && has(".") && this.#fraction === undefined;
    if (isDigit && this.#fraction?.length === fraction.length) return;
    if (isPoint) this.#fraction = "";
    else if (isDigit && this.#fraction === undefined) this.#whole += character;
    else if (isDigit) this.#fraction = `${this.#fraction ?? ""}${character}`;
    // PostgreSQL steps by byte here.
    else this.#passBytes(character);

    if (this.#sign !== "" || !this.#hasDigits) return;
    if (isDigit || isPoint) {
      if (has("S")) this.#takeSign("+-");
    } else if (/[+-]/.test(character) && Object.keys(SIGNS).some(has)) this.#sign = character;
  }

  #passBytes(character: string): void {
    if (character > "\x7f")
      throw new EvaluationError("a symbol stands where the template has a digit; write L in its place");
  }

  #take(characters: string): string | undefined {
    const character = this.#text[this.#at];
    if (character === undefined || !characters.includes(character)) return undefined;
    this.#at++;
    return character;
  }

  #takeSign(signs: string): boolean {
    const sign = this.#take(signs);
    if (sign !== undefined) this.#sign = sign === "+" ? sign : "-";
    return sign !== undefined;
  }

  #pass(): void {
    this.#at = nextCharacter(this.#text, this.#at);
  }

  #passSymbols(count: number): void {
    for (; count > 0 && !/[\d.,+-]/.test(this.#text.charAt(this.#at)); count--) this.#pass();
  }
}
