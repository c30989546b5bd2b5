/** Which definitions and casts have run in an expression that PostgreSQL then confirmed. */
import { CASTS } from "../../../operator/sql/casts.ts";
import { FAMILIES } from "../../../operator/sql/functions/table.ts";
import { ourAnswer, type Answer } from "./answers.ts";
import type { Term } from "./terms.ts";

/** It wraps the product's tables for good, so make one for a test file. */
export class Coverage {
  /** Usages, their other names, and casts. */
  readonly missing = new Set<string>();
  readonly #used = new WeakMap<Term, Set<string>>();
  #running = new Set<string>();

  constructor() {
    for (const definition of FAMILIES.flatMap(({ definitions }) => definitions)) {
      const [usage, others] = [definition.usage, definition.names.slice(1)];
      for (const key of ["apply", "build", "shortcut"])
        if (key in definition) definition[key] = this.#watched(usage, definition[key]);
      for (const name of others) this.missing.add(`${name}(`);
    }
    for (const [name, castFor] of CASTS) {
      this.missing.add(`::${name}`);
      CASTS.set(name, (modifiers) => {
        const cast = castFor(modifiers);
        return cast && { ...cast, apply: this.#noting(`::${name}`, cast.apply) };
      });
    }
  }

  answer = (term: Term): Answer => {
    this.#used.set(term, (this.#running = new Set()));
    return ourAnswer(term);
  };

  confirm = (term: Term): void => {
    for (const name of [...this.#used.get(term), ...(term.ours.match(/\w+\(/g) ?? [])])
      this.missing.delete(name);
  };

  #watched(name: string, run) {
    this.missing.add(name);
    return this.#noting(name, run);
  }

  #noting(name: string, run) {
    return (...values) => {
      const result = run(...values);
      if (result !== undefined) this.#running.add(name);
      return result;
    };
  }
}
