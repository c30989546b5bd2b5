import type { ProducerPool } from "../../kafka/producer/producer-pool.ts";
import { isStuck, type TransactionalProducer } from "../../kafka/producer/transactional-producer.ts";
import type { Batch } from "../../kafka/records/batch-writer.ts";

export interface CommitterDeps {
  producers: ProducerPool;
  onProgress: () => void;
  onSent: (batch: Batch) => void;
  /** Told of the topics on which Kafka has left a committed transaction without its marker. */
  onUnmarked: (topics: Set<string>) => void;
}

export interface Commit {
  batches: Batch[];
  /** Those of everything sent since the last commit. */
  checkpoints: Batch[];
  /** Throws unless the tasks are still this worker's. */
  fence: (producer: TransactionalProducer) => Promise<void>;
  /** `ends` is the offset after each of `batches`. */
  onCommitted: (ends: Map<Batch, number>) => void;
}

/**
 * Sends and commits in the order asked, behind the caller's back, so that records are processed while Kafka
 * works. After a failure it does nothing more: what was processed since the last commit must be dropped.
 */
export class Committer {
  /** Asked for, and not yet acknowledged. */
  pendingBytes = 0;
  committing = false;
  /** Whether anything has been sent that no commit covers yet. */
  hasSent = false;

  readonly #deps: CommitterDeps;
  /** The one that has a transaction open. */
  #producer: TransactionalProducer | undefined;
  #last: Promise<void> = Promise.resolve();
  #acknowledged: Promise<void> = Promise.resolve();
  #failure: { error: unknown } | undefined;

  constructor(deps: CommitterDeps) {
    this.#deps = deps;
  }

  send(batches: Batch[]): void {
    const bytes = batches.reduce((sum, batch) => sum + batch.size, 0);
    this.pendingBytes += bytes;
    this.hasSent = true;
    this.#then(async () => {
      const producer = await this.#enrol(batches);
      // The next batches follow at once, so that the broker never waits for us to read its reply.
      const producing = producer.produce(batches).then(() => {
        this.pendingBytes -= bytes;
        batches.forEach(this.#deps.onSent);
      });
      this.#acknowledged = Promise.all([this.#acknowledged, this.#watch(producing)]).then(() => undefined);
    });
  }

  commit({ batches, checkpoints, fence, onCommitted }: Commit): void {
    this.committing = true;
    this.hasSent = false;
    this.#then(async () => {
      const producer = await this.#enrol([...batches, ...checkpoints]);
      const offsets = await producer.produce(batches);
      await this.#acknowledged;
      this.throwIfFailed();
      // Checkpoints before the fence: whoever takes over then finds this transaction in their topic, and waits for it.
      // And after the rest, since everyone who reads that topic waits for it, however slow a tenant's topic is.
      await producer.produce(checkpoints, "last");
      // Without it, a worker that was frozen would commit records that its successor has delivered since.
      await fence(producer);
      await producer.commit();
      this.#producer = undefined;
      this.committing = false;
      onCommitted(new Map(batches.map((batch, index) => [batch, (offsets[index] ?? 0) + batch.count])));
      [...batches, ...checkpoints].forEach(this.#deps.onSent);
    });
  }

  throwIfFailed(): void {
    if (this.#failure !== undefined) throw this.#failure.error;
  }

  /** Resolves when nothing is in flight. */
  async settled(): Promise<void> {
    await this.#last;
    await this.#acknowledged;
  }

  async #enrol(batches: Batch[]): Promise<TransactionalProducer> {
    const { producers, onUnmarked } = this.#deps;
    let producer = (this.#producer ??= await producers.current());
    try {
      await producer.enrol(batches, { patient: false });
    } catch (error) {
      if (!isStuck(error)) throw error;
      producer.unmarkedTopics().then(onUnmarked, () => undefined);
      producers.retire();
      producer = this.#producer = await producers.current();
      await producer.enrol(batches);
    }
    return producer;
  }

  #then(step: () => Promise<void>): void {
    this.#last = this.#watch(this.#last.then(() => (this.#failure === undefined ? step() : undefined)));
  }

  /** Keeps the first failure, from which any others follow. The result never rejects. */
  #watch(work: Promise<void>): Promise<void> {
    return work.catch((error: unknown) => void (this.#failure ??= { error })).then(this.#deps.onProgress);
  }
}
