/** Compares random expressions with PostgreSQL, and traces each difference to the innermost part that has it. */
import type { PGlite } from "@electric-sql/pglite";
import { seededRandom } from "../../support/random.ts";
import { agree, ourAnswer, theirAnswers, type Answer } from "./answers.ts";
import { DIFFERENCES, type Case } from "./differences.ts";
import { TYPES } from "./grammar.ts";
import { Terms, type Term } from "./terms.ts";

const BATCH = 500;
/** Only such a failure in both is agreement. Any other means that a form is misspelt. */
const FAULT_OF_DATA = /^(22|42846|0A000|54000|42601 (cannot use|multiple decimal|"\w+" ))/;
export const FORMS = Object.entries(TYPES).flatMap(([type, { forms }]) =>
  forms.map((form) => ({ type, form })),
);

export class Comparison {
  /** Each expression is counted once: here, in `listed` or in `unlisted`. */
  readonly counts = { equal: 0, bothNull: 0, bothFail: 0 };
  /** Across those: how many were refused with the query, and how many failed in PostgreSQL. */
  readonly failures = { refused: 0, inPostgres: 0 };
  readonly listed = new Map<string, number>();
  readonly unlisted: Case[] = [];
  /** The forms that have not yet given an equal value. */
  readonly unproven = new Set(FORMS.map(({ form }) => form));
  readonly #postgres: PGlite;
  readonly #answer: (term: Term) => Answer;

  constructor(postgres: PGlite, answer = ourAnswer) {
    this.#postgres = postgres;
    this.#answer = answer;
  }

  /** Every form in turn is the outermost. `onEqual` hears of each expression whose value, not NULL, is the same. */
  async run(seed: number, count: number, onEqual?: (term: Term) => void): Promise<void> {
    const terms = new Terms(seededRandom(seed), TYPES);
    for (let done = 0; done < count; done += BATCH) {
      const forms = Array.from(
        { length: Math.min(BATCH, count - done) },
        (_, at) => FORMS[(done + at) % FORMS.length],
      );
      const cases = await this.#try(forms.map(({ type, form }) => terms.of(type, form, 2)));
      await this.#trace(cases.filter((it) => it.differs));
      for (const [at, it] of cases.entries()) {
        if (it.ours.error.startsWith("spec.query")) this.failures.refused++;
        if (it.theirs.error !== "") this.failures.inPostgres++;
        if (it.differs) this.#blame(it);
        else if (it.theirs.error !== "" && !FAULT_OF_DATA.test(it.theirs.error)) this.unlisted.push(it);
        else if (it.ours.json === undefined) this.counts.bothFail++;
        else if (it.ours.json === "null") this.counts.bothNull++;
        else {
          this.counts.equal++;
          this.unproven.delete(forms[at].form);
          onEqual?.(it.term);
        }
      }
    }
  }

  async #try(terms: Term[]): Promise<Case[]> {
    const answers = await theirAnswers(
      this.#postgres,
      terms.map((it) => it.theirs),
    );
    return terms.map((term, at) => {
      const [ours, theirs] = [this.#answer(term), answers[at]];
      return { term, outline: term.outline, ours, theirs, differs: !agree(ours, theirs), operands: [] };
    });
  }

  async #trace(cases: Case[]): Promise<void> {
    if (cases.length === 0) return;
    const operands = await this.#try(cases.flatMap(({ term }) => term.operands));
    const rest = [...operands];
    for (const it of cases) it.operands = rest.splice(0, it.term.operands.length);
    await this.#trace(operands.filter((it) => it.differs));
  }

  #blame(outermost: Case): void {
    const causes = innermost(outermost);
    const names = causes.map((cause) => Object.keys(DIFFERENCES).find((name) => DIFFERENCES[name](cause)));
    if (names.includes(undefined)) this.unlisted.push(causes[names.indexOf(undefined)]);
    else this.listed.set(names[0], (this.listed.get(names[0]) ?? 0) + 1);
  }
}

function innermost(it: Case): Case[] {
  const inner = it.operands.filter(({ differs }) => differs);
  return inner.length === 0 ? [it] : inner.flatMap(innermost);
}

export function describeCase({ term, ours, theirs }: Case): string {
  const shown = ({ json, error }: Answer): string => (json ?? `fails: ${error}`).slice(0, 150);
  return `${term.ours} of {${term.members.join()}}: ${shown(ours)}; in PostgreSQL ${shown(theirs)}`;
}
