import { KubeError } from "../../kube/client.ts";
import { within } from "../deadline.ts";
import { Turns, type Asker } from "./turns.ts";

const FRESH_MS = 60_000;
/** How long a decision stands in for the API server while that is down. */
const STALE_MS = 15 * 60_000;
/** With an old decision at hand, a silent API server holds a request up this long, and not again for a while. */
const PATIENCE_MS = 2000;
const PAUSE_MS = 10_000;

const MAX_KEPT = 10_000;
/** A flood of made-up tokens must not become a flood on the API server. */
const MAX_UNDER_WAY = 256;
const ANYONE: Asker = { party: undefined, line: undefined };

interface Decision<Answer> {
  answer: Answer;
  decidedAt: number;
  askAgainAt: number;
}

/** Remembers what the API server has decided. Those who ask one question at once share one request. */
export class Decisions<Answer> {
  /** Refusals are kept apart, so that no number of them pushes out a grant. Both are oldest first. */
  readonly #grants = new Map<string, Decision<Answer>>();
  readonly #refusals = new Map<string, Decision<Answer>>();
  readonly #underWay = new Map<string, Promise<Answer>>();
  readonly #turns = new Turns(MAX_UNDER_WAY);

  /** A falsy answer is a refusal. */
  get(question: string, ask: () => Promise<Answer>, asker = ANYONE): Answer | Promise<Answer> {
    const now = performance.now();
    const known = this.#grants.get(question) ?? this.#refusals.get(question);
    if (known === undefined || now - known.decidedAt >= STALE_MS) return this.#ask(question, ask, asker);
    if (now < known.askAgainAt) return known.answer;
    const silence = (): Error => new KubeError(0, "The API server does not answer");
    return within(PATIENCE_MS, this.#ask(question, ask, asker), silence).catch((error: unknown) => {
      if (!(error instanceof KubeError && error.isOutage)) throw error;
      known.askAgainAt = performance.now() + PAUSE_MS;
      return known.answer;
    });
  }

  #ask(question: string, ask: () => Promise<Answer>, asker: Asker): Promise<Answer> {
    const shared = this.#underWay.get(question);
    if (shared !== undefined) return shared;
    if (this.#turns.tryTake()) return this.#start(question, ask);
    return this.#turns.wait(asker).then(() => {
      // Another request may have put the question meanwhile.
      const known = this.#grants.get(question) ?? this.#refusals.get(question);
      const isFresh = known !== undefined && performance.now() - known.decidedAt < FRESH_MS;
      if (!isFresh && !this.#underWay.has(question)) return this.#start(question, ask);
      this.#turns.release();
      return this.#underWay.get(question) ?? (known as Decision<Answer>).answer;
    });
  }

  /** Uses up the turn that has been taken for it. */
  #start(question: string, ask: () => Promise<Answer>): Promise<Answer> {
    const asking = ask()
      .then((answer) => this.#keep(question, answer))
      .finally(() => {
        this.#underWay.delete(question);
        this.#turns.release();
      });
    this.#underWay.set(question, asking);
    return asking;
  }

  #keep(question: string, answer: Answer): Answer {
    this.#grants.delete(question);
    this.#refusals.delete(question);
    const kept = answer ? this.#grants : this.#refusals;
    const decidedAt = performance.now();
    kept.set(question, { answer, decidedAt, askAgainAt: decidedAt + FRESH_MS });
    for (const [oldest, decision] of kept) {
      if (kept.size <= MAX_KEPT && decidedAt - decision.decidedAt < STALE_MS) break;
      kept.delete(oldest);
    }
    return answer;
  }
}
