import { CONFIGS, ensureInternalTopic, type InternalTopicDeps } from "./internal-topics.ts";
import { LedgerSession, type SessionDeps } from "./session.ts";
import type { LedgerState } from "./state.ts";

export interface LedgerDeps extends SessionDeps, InternalTopicDeps {
  signal: AbortSignal;
  onOpened: (state: LedgerState) => void;
}

/** The record in Kafka of who owns what. It outlives everything in Kubernetes. */
export class Ledger {
  readonly #deps: LedgerDeps;
  #session: LedgerSession | undefined;
  #opening: Promise<LedgerSession> | undefined;

  constructor(deps: LedgerDeps) {
    this.#deps = deps;
  }

  /** The session, opened again if the last one failed. */
  open(): Promise<LedgerSession> {
    if (this.#session?.isUsable()) return Promise.resolve(this.#session);
    return (this.#opening ??= this.#reopen().finally(() => (this.#opening = undefined)));
  }

  /** Ends the session if someone has deleted one of the topics that it stands on. */
  async verify(): Promise<void> {
    const session = await this.open();
    const [ledgerId, checkpointsId] = await this.#ensureTopics();
    if (ledgerId === session.state.ledgerId && checkpointsId === session.state.checkpointsId) return;
    session.failure = new Error("One of Millrace's own topics was deleted.");
    await this.open();
  }

  #ensureTopics(): Promise<[string, string]> {
    const { names } = this.#deps;
    const ensure = async (name: string): Promise<string> =>
      (await ensureInternalTopic(this.#deps, { name, partitions: 1, config: CONFIGS.log })).id;
    return Promise.all([ensure(names.ledger), ensure(names.checkpoints)]);
  }

  async #reopen(): Promise<LedgerSession> {
    this.#session = await LedgerSession.open(this.#deps, ...(await this.#ensureTopics()), this.#deps.signal);
    this.#deps.onStored();
    this.#deps.onOpened(this.#session.state);
    return this.#session;
  }
}
