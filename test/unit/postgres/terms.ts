/** Random expressions, each spelt twice: over a record's fields for Millrace, and over typed constants for PostgreSQL. */
import { pick, type Random } from "../../support/random.ts";

export interface Term {
  type: string;
  ours: string;
  theirs: string;
  /** The record's members that `ours` reads. */
  members: string[];
  operands: Term[];
  /** `ours` with a `?` for each operand. */
  outline: string;
}

/** An operand of a type, a choice of words, or a function that makes a word. A pair is a word spelt twice. */
type Word = string | { ours: string; theirs: string };
export type Part = string | Word[] | ((random: Random) => Word);

export interface Form {
  strings: readonly string[];
  parts: Part[];
}

export interface Type {
  /** As PostgreSQL calls it. */
  name: string;
  constant: (random: Random) => string;
  /** A field's JSON and the same value as text, if a field can have this type. */
  field?: (random: Random) => [json: string, text: string];
  /** In place of `NULL::name`. */
  nothing?: string;
  /** Only its place gives a field this type, so tried alone it needs the cast. */
  isImplied?: true;
  forms: Form[];
}

export const form = ({ raw }: TemplateStringsArray, ...parts: Part[]): Form => ({ strings: raw, parts });
export const quoted = (text: string): string => `'${text.replaceAll("'", "''")}'`;
export const words = (list: string): string[] => list.split(" ");
export const literals = (list: string): string[] => words(list).map(quoted);

export const several =
  (items: readonly string[], most: number, separator = "") =>
  (random: Random): string =>
    Array.from({ length: 1 + random(most) }, () => pick(random, items)).join(separator);

export class Terms {
  readonly #random: Random;
  readonly #types: Record<string, Type>;
  #fields = 0;

  constructor(random: Random, types: Record<string, Type>) {
    this.#random = random;
    this.#types = types;
  }

  /** An expression of this form, with at most `depth` more levels under it. */
  of(type: string, { strings, parts }: Form, depth: number): Term {
    const operands: Term[] = [];
    let [ours, theirs, outline] = [strings[0], strings[0], strings[0]];
    for (const [at, part] of parts.entries()) {
      let word: Word;
      if (typeof part === "string") operands.push(this.#alone((word = this.#operand(part, depth))));
      else word = Array.isArray(part) ? pick(this.#random, part) : part(this.#random);
      if (typeof word === "string") word = { ours: word, theirs: word };
      ours += word.ours + strings[at + 1];
      theirs += word.theirs + strings[at + 1];
      outline += (typeof part === "string" ? "?" : word.ours) + strings[at + 1];
    }
    const members = operands.flatMap((it) => it.members);
    return { type, ours: `(${ours})`, theirs: `(${theirs})`, members, operands, outline };
  }

  #alone(operand: Term): Term {
    const { name, isImplied } = this.#types[operand.type];
    return isImplied ? { ...operand, ours: `${operand.ours}::${name}` } : operand;
  }

  #operand(type: string, depth: number): Term {
    const random = this.#random;
    const { name, constant, field, forms, nothing = `NULL::${name}` } = this.#types[type];
    if (depth > 0 && forms.length > 0 && random(3) === 0)
      return this.of(type, pick(random, forms), depth - 1);
    const leaf = (ours: string, theirs = ours, members: string[] = []): Term => ({
      ...{ type, ours, theirs, members },
      ...{ operands: [], outline: ours },
    });
    const id = `f${this.#fields++ % 1000}`;
    const isNull = random(25) === 0;
    if (field === undefined || random(2) === 0)
      return leaf(isNull ? `(${nothing})` : `(${constant(random)})`);
    if (isNull) return leaf(id, `(NULL::${name})`);
    const [json, text] = field(random);
    return leaf(id, `(${quoted(text)}::${name})`, [`"${id}":${json}`]);
  }
}
