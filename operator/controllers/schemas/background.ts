import { describeError } from "../../runtime/log.ts";

const RETRY_MS = 3000;

export type Answer<Value> = { value: Value } | { failure: string };

interface Job<Value> {
  question: string;
  answer?: Answer<Value>;
  dueAt: number;
}

/** Asks the registry beside the reconciles, so that a slow one takes none of their turns. */
export class Background<Value> {
  readonly #jobs = new Map<string, Job<Value>>();
  readonly #maxAgeMs: number;
  readonly #onChange: (key: string) => void;

  constructor(maxAgeMs: number, onChange: (key: string) => void) {
    this.#maxAgeMs = maxAgeMs;
    this.#onChange = onChange;
  }

  /** The last answer to the question, if there is one yet. It asks again when that is old. One job runs at a time for a key. */
  answer(key: string, question: string, ask: () => Promise<Value>): Answer<Value> | undefined {
    const last = this.#jobs.get(key);
    const answer = last?.question === question ? last.answer : undefined;
    if (last?.dueAt === Infinity || (answer && performance.now() < (last?.dueAt ?? 0))) return answer;
    const job: Job<Value> = { question, answer, dueAt: Infinity };
    const settle = (settled: Answer<Value>, waitMs: number): void => {
      Object.assign(job, { answer: settled, dueAt: performance.now() + waitMs });
      this.#onChange(key);
    };
    this.#jobs.set(key, job);
    ask().then(
      (value) => settle({ value }, this.#maxAgeMs),
      (error: unknown) => settle({ failure: describeError(error) }, RETRY_MS),
    );
    return answer;
  }

  forget(key: string): void {
    if (this.#jobs.get(key)?.dueAt !== Infinity) this.#jobs.delete(key);
  }
}
