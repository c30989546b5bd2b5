import type { Cluster } from "../kafka/cluster.ts";
import { LogReader } from "../kafka/consumer/log-reader.ts";
import { KafkaError } from "../kafka/errors.ts";
import { TransactionalProducer } from "../kafka/producer/transactional-producer.ts";
import { Outbox } from "../kafka/records/outbox.ts";
import type { InternalNames } from "../protocol/internal-names.ts";
import { coalesce } from "../runtime/coalesce.ts";
import type { RecordContent } from "../runtime/record.ts";
import { decodeChange, encodeChange, type Change } from "./changes.ts";
import { LedgerState } from "./state.ts";

export interface SessionDeps {
  cluster: Cluster;
  names: InternalNames;
  /** Throws if this process no longer leads. */
  assertLeading: () => void;
  /** Called as a change is decided, with the state still as it was. */
  onChange: (change: Change, before: LedgerState) => void;
  onStored: () => void;
}

interface Write {
  changes: Change[];
  checkpoints: RecordContent[];
}

/** The ledger, read to its end, and the sole right to write to it. One failed write ends the session. */
export class LedgerSession {
  /** With every change decided so far. A check and a `commit` with no await between them are atomic. */
  readonly state: LedgerState;
  /** With only what Kafka has committed, up to `offset`. */
  readonly stored: LedgerState;
  offset = 0;
  failure: Error | undefined;

  readonly #deps: SessionDeps;
  readonly #producer: TransactionalProducer;

  private constructor(
    deps: SessionDeps,
    producer: TransactionalProducer,
    ledgerId: string,
    checkpointsId: string,
  ) {
    this.#deps = deps;
    this.#producer = producer;
    this.state = new LedgerState(ledgerId, checkpointsId);
    this.stored = new LedgerState(ledgerId, checkpointsId);
  }

  static async open(
    deps: SessionDeps,
    ledgerId: string,
    checkpointsId: string,
    signal: AbortSignal,
  ): Promise<LedgerSession> {
    deps.assertLeading();
    // The previous leader is fenced before the read, so nothing of its can land after it.
    const producer = await TransactionalProducer.start(deps.cluster, deps.names.operatorTransaction);
    // Kafka may have skipped that leader's last marker (see `ProducerPool`), which would block the read for ever.
    // A write in doubt may as well stand.
    const partitions = [deps.names.ledger, deps.names.checkpoints].map((topic) => ({ topic, partition: 0 }));
    await producer.mark({ outcome: "commit", partitions });
    const session = new LedgerSession(deps, producer, ledgerId, checkpointsId);
    const reader = new LogReader(deps.cluster, deps.names.ledger, ledgerId, (key, value) => {
      const change = decodeChange(key, value);
      session.state.apply(change);
      session.stored.apply(change);
    });
    await reader.catchUp(signal);
    session.offset = reader.position;
    return session;
  }

  /** A session whose last commit may lack its markers ends too, since opening the next one writes them. */
  isUsable(): boolean {
    if (this.#producer.mayLackMarkers) this.failure ??= new KafkaError("NETWORK", "A broker went away.");
    return this.failure === undefined;
  }

  /**
   * Applies the changes to `state` at once, and resolves when they and all before them are in Kafka. A change
   * that changes nothing is not written. `checkpoints` go to the checkpoint topic in the same transaction.
   */
  async commit(changes: Change[], checkpoints: RecordContent[] = []): Promise<void> {
    if (this.failure !== undefined) throw this.failure;
    const effective = changes.filter((change) => this.state.isChangedBy(change));
    for (const change of effective) {
      this.#deps.onChange(change, this.state);
      this.state.apply(change);
    }
    await this.#write({ changes: effective, checkpoints });
  }

  readonly #write = coalesce(async (writes: Write[]) => {
    try {
      if (this.failure !== undefined) throw this.failure;
      this.#deps.assertLeading();
      const changes = writes.flatMap((write) => write.changes);
      const checkpoints = writes.flatMap((write) => write.checkpoints);
      if (changes.length + checkpoints.length > 0) await this.#transact(changes, checkpoints);
      return writes.map(() => undefined);
    } catch (error) {
      // Whether it was written is not known, so `state` can no longer be trusted.
      this.failure = error instanceof Error ? error : new KafkaError("NETWORK", String(error));
      throw error;
    }
  });

  async #transact(changes: Change[], checkpoints: RecordContent[]): Promise<void> {
    const { cluster, names, onStored } = this.#deps;
    await cluster.describe([names.ledger, names.checkpoints]);
    const outbox = new Outbox();
    for (const record of checkpoints) outbox.topic(names.checkpoints).write(0, record);
    for (const change of changes) outbox.topic(names.ledger).write(0, encodeChange(change, Date.now()));
    const batches = outbox.take();
    const offsets = await this.#producer.send(batches);
    await this.#producer.commit();
    if (changes.length === 0) return;
    for (const change of changes) this.stored.apply(change);
    this.offset = (offsets.at(-1) ?? 0) + (batches.at(-1)?.count ?? 0);
    onStored();
  }
}
