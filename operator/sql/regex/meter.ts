/**
 * Charges the steps of RE2JS to the budget as it takes them. A search is linear in the text, but what a character costs
 * ranges over four orders of magnitude, and the library has no way to ask. So this wraps some of its inner methods, and
 * the tests of the budget fail if another version moves them.
 */
import { RE2JS, type Matcher } from "re2js";
import { budget } from "../budget.ts";
import { find } from "../find.ts";

/** Units of work. */
const COST = {
  search: 400,
  character: 14,
  onePassCharacter: 38,
  uncounted: 2,
  thread: 28,
  instruction: 18,
  dfaInstruction: 55,
};
/** At worst the DFA builds a state of the whole program at each character. */
const WORST_COST = 60;
/** Each pattern's DFA may keep 8 MB, and a query can have thousands of patterns. */
const MAX_KEPT_BYTES = 32 * 1024 * 1024;
const LEAST_NOTED_BYTES = 64 * 1024;

interface Input {
  charSequence: string;
  step: (this: Input, at: number) => number;
  index: (this: Input, engine: Engine, at: number) => number;
  hasString: (this: Input, filter: { str: string }, at: number) => boolean;
  hasAnyString: (this: Input, filter: unknown, at: number) => boolean;
}

interface Nfa {
  ncap: number;
  step: (this: Nfa, threads: { size: number }, ...rest: unknown[]) => void;
}

interface Program {
  getInst: (this: Program, at: number) => unknown;
}

interface Dfa {
  stateBudget: number;
  memBudget: number;
  clearCache: () => void;
}

interface Engine {
  prefix: string;
  onepass: object | null;
  prog: Program;
  lazyDFA: Dfa | null;
  /** Makes it if there is none. */
  readonly dfa: Dfa;
  machinePool: Nfa[];
  executeEngine: (this: Engine, input: Input, at: number, anchor: number, captures: number) => unknown;
}

const engineOf = (regex: RE2JS): Engine => regex.re2();

let counting = false;
let [instructionCost, characterCost] = [0, 0];

function spend(units: number): void {
  if (counting) budget.spendWork(units);
}

const indexIn = ({ charSequence: text }: Input, part: string, at: number): number =>
  counting ? find(text, part, at) : text.indexOf(part, at);

/** The library exports none of these classes, so a search that uses them all has to show them. */
function wrapLibrary(): void {
  const sample = RE2JS.compile("(a|ab){300}");
  const engine = engineOf(sample);
  const { executeEngine } = engine;
  const inputs: Input[] = [];
  engine.executeEngine = (input, ...rest) => (inputs.push(input), executeEngine.call(engine, input, ...rest));
  sample.matcher("a").find();

  const input = Object.getPrototypeOf(inputs[0]) as Input;
  const { step, hasAnyString } = input;
  input.step = function (at) {
    spend(characterCost);
    return step.call(this, at);
  };
  input.index = function ({ prefix }, at) {
    const found = indexIn(this, prefix, at);
    return found < 0 ? -1 : found - at;
  };
  input.hasString = function ({ str }, at) {
    return indexIn(this, str, at) >= 0;
  };
  input.hasAnyString = function (filter, at) {
    const found = hasAnyString.call(this, filter, at);
    // As far as it read to find one, the search itself will read and pay for.
    if (!found) spend((this.charSequence.length - at) * COST.character);
    return found;
  };

  const program = Object.getPrototypeOf(engine.prog) as Program;
  const { getInst } = program;
  program.getInst = function (at) {
    spend(instructionCost);
    return getInst.call(this, at);
  };

  const nfa = Object.getPrototypeOf(engine.machinePool[0]) as Nfa;
  const { step: advance } = nfa;
  nfa.step = function (threads, ...rest) {
    spend(COST.thread + threads.size * (COST.thread + this.ncap / 4));
    advance.call(this, threads, ...rest);
  };
}

wrapLibrary();

/** By engine, the bytes of DFA states that it keeps. */
const kept = new Map<Engine, number>();
let [keptBytes, checkedBy] = [0, -1];

/** Only before a record's first search, since later it would change what that record pays. */
function limitKeptStates(): void {
  if (checkedBy === budget.record) return;
  checkedBy = budget.record;
  if (keptBytes <= MAX_KEPT_BYTES) return;
  for (const engine of kept.keys()) engine.dfa.clearCache();
  kept.clear();
  keptBytes = 0;
}

/** A compiled expression whose searches are charged. */
export class MeteredRegex {
  readonly #regex: RE2JS;
  readonly #engine: Engine;
  readonly #size: number;
  /** The record for which the DFA was last emptied. */
  #emptiedFor = -1;

  constructor(regex: RE2JS) {
    this.#regex = regex;
    this.#engine = engineOf(regex);
    this.#size = regex.programSize();
    const execute = this.#engine.executeEngine.bind(this.#engine);
    this.#engine.executeEngine = (input, at, anchor, captures) => {
      // Only a search without captures uses the DFA, and `test` decides whether that one is counted.
      if (captures === 0) return execute(input, at, anchor, captures);
      return counted(this.#engine, COST.instruction, () => execute(input, at, anchor, captures));
    };
  }

  matcher(text: string): Matcher {
    return this.#regex.matcher(text);
  }

  /** The DFA's steps depend on the states that earlier records left, so they are counted only from an empty one. */
  test(text: string): boolean {
    limitKeptStates();
    const isEmptied = this.#emptiedFor === budget.record;
    const worstCase = (text.length + 1) * this.#size * WORST_COST;
    try {
      if (!isEmptied && budget.allowsRisk(worstCase)) {
        budget.noteRisk(worstCase);
        budget.spendWork(COST.search + text.length * COST.uncounted);
        return this.#regex.test(text);
      }
      if (!isEmptied) this.#engine.dfa.clearCache();
      this.#emptiedFor = budget.record;
      return counted(this.#engine, COST.dfaInstruction, () => this.#regex.test(text));
    } finally {
      this.#noteKeptStates();
    }
  }

  #noteKeptStates(): void {
    const dfa = this.#engine.lazyDFA;
    if (dfa === null) return;
    const bytes = dfa.stateBudget - dfa.memBudget;
    if (bytes < LEAST_NOTED_BYTES) return;
    keptBytes += bytes - (kept.get(this.#engine) ?? 0);
    kept.set(this.#engine, bytes);
  }
}

function counted<Result>({ onepass }: Engine, perInstruction: number, search: () => Result): Result {
  budget.spendWork(COST.search);
  counting = true;
  instructionCost = perInstruction;
  characterCost = onepass === null ? COST.character : COST.onePassCharacter;
  try {
    return search();
  } finally {
    counting = false;
  }
}
