import type { Cluster } from "../kafka/cluster.ts";
import type { ProducerPool } from "../kafka/producer/producer-pool.ts";
import type { TransactionalProducer } from "../kafka/producer/transactional-producer.ts";
import type { BufferPool } from "../kafka/records/buffer-pool.ts";
import { outputsOf } from "../protocol/catalog.ts";
import { describeError, type Log } from "../runtime/log.ts";
import { Notifier } from "../runtime/notifier.ts";
import type { RecordContent } from "../runtime/record.ts";
import type { Clock } from "../runtime/time.ts";
import { Transactions } from "./commit/transactions.ts";
import { Consumer } from "./input/consumer.ts";
import type { CrashLog } from "./isolation/crash-log.ts";
import { HeapKeeper } from "./isolation/heap.ts";
import { Account, type Scheduler } from "./isolation/scheduler.ts";
import type { WorkerMetrics } from "./metrics.ts";
import { Processor, SEND_AT_BYTES } from "./processor.ts";
import { Flusher, type InSlice } from "./state/flusher.ts";
import { Refusal } from "./task-errors.ts";
import type { Host, TaskSet } from "./task-set.ts";
import type { Saved, WorkerTask } from "./task.ts";

/** The least time between commits: longer under load, where each costs throughput, than when caught up. */
const COMMIT_INTERVAL_MS = { busy: 100, caughtUp: 25 };
/** Under load, commits that have much state to write are spaced out further, to keep them to this share of the time. */
const SEALING = { share: 0.02, maxIntervalMs: 500 };
/** A round of fetched records that takes less than this is committed whole. */
const SHORT_ROUND_MS = 10;
const MAX_IDLE_MS = 5000;
const MAX_PENDING_BYTES = 8 * 1024 * 1024;
/** State that changes during a commit waits in memory for the next, so work stops when one takes longer than this. */
const MAX_COMMIT_LEAD_MS = 500;
const MAX_UNSEALED_BYTES = 24 * 1024 * 1024;

export interface SessionDeps {
  cluster: Cluster;
  checkpointsTopic: string;
  scheduler: Scheduler;
  crashLog: CrashLog;
  metrics: WorkerMetrics;
  buffers: BufferPool;
  log: Log;
  clock: Clock;
  fence: (producer: TransactionalProducer, isLost: () => boolean) => Promise<void>;
  onCommitted: (saved: Saved[]) => void;
  /** The set's Namespace keeps others waiting, and so does the set itself if `isSlow`. */
  onHeavy: (session: TaskSession, set: TaskSet, isSlow: boolean) => void;
}

/**
 * Moves records from fetches, through tasks, into one transaction after another. Task sets come and go while it runs.
 * They share its connections and its fate, and nothing of that with the sets in other sessions.
 */
export class TaskSession implements Host {
  readonly sets = new Set<TaskSet>();
  account = new Account();

  readonly #deps: SessionDeps;
  readonly #producers: ProducerPool;
  readonly #wakeUp = new Notifier();
  readonly #heap = new HeapKeeper();
  readonly #flusher = new Flusher();
  readonly #consumer: Consumer;
  readonly #transactions: Transactions;
  readonly #processor: Processor;
  readonly #leaving = new Map<TaskSet, () => void>();

  constructor(deps: SessionDeps, lane: string, producers: ProducerPool) {
    this.#deps = deps;
    this.#producers = producers;
    this.#consumer = new Consumer(deps.cluster, lane, this.#wakeUp.notify, {
      touch: (task) => this.#transactions.touch(task),
      onFetched: (bytes) => {
        deps.metrics.fetchedBytes.inc(bytes);
        this.#heap.fetchedBytes += bytes;
      },
    });
    this.#transactions = new Transactions({
      ...deps,
      producers,
      asTask: (task, work) => this.#processor.asTask(task, work),
      onProgress: this.#wakeUp.notify,
      onSent: (bytes) => (this.#heap.sentBytes += bytes),
      onUnmarked: (topics) => this.#onUnmarked(topics),
      onCommitted: (saved) => {
        for (const { task } of saved) this.#flusher.note(task);
        deps.onCommitted(saved);
      },
    });
    this.#processor = new Processor({
      ...deps,
      consumer: this.#consumer,
      transactions: this.#transactions,
      onHeavy: (set, isSlow, ms) => {
        deps.onHeavy(this, set, isSlow);
        // The scheduler charges that work to the pool, and would let the next come at once from another session.
        if (this.account.pooled !== undefined) set.tenant.account.rest(ms, performance.now());
      },
    });
  }

  /** Whether it holds nothing of a set that has left. */
  get isSettled(): boolean {
    return this.#leaving.size === 0;
  }

  attach(set: TaskSet): void {
    this.sets.add(set);
    set.host = this;
    set.writeTo(this.#transactions.outbox);
    for (const task of set.tasks) this.admit(task);
  }

  admit(task: WorkerTask): void {
    this.#consumer.add(task);
    this.#transactions.touch(task);
    this.#flusher.note(task);
    this.wake(task);
  }

  wake(task: WorkerTask): void {
    if (task.state !== undefined) this.#processor.due.add(task);
    this.#wakeUp.notify();
  }

  /** Its tasks stop at once. Resolves when their work is committed, or else rolled back. */
  detach(set: TaskSet): Promise<void> {
    this.#stop(set);
    const { promise, resolve } = Promise.withResolvers<undefined>();
    this.#leaving.set(set, () => resolve(undefined));
    this.#wakeUp.notify();
    return promise;
  }

  /** Commits records of the checkpoint topic that no running task writes. There must be some. */
  report(records: RecordContent[], author: Pick<TaskSet, "isLost">): Promise<void> {
    this.#wakeUp.notify();
    return this.#transactions.report(records, author);
  }

  /** Never rejects. Detach its sets before `signal` aborts, or their last work is not committed. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        await this.#step(signal);
      } catch (error) {
        this.#deps.metrics.failed();
        this.#deps.log.warn({ error: describeError(error) }, "Dropping uncommitted work");
        for (const set of await this.#transactions.rollBack(error)) {
          this.#stop(set);
          for (const task of set.tasks) this.#flusher.forget(task);
        }
      }
    }
  }

  /** Does the most pressing thing, or waits for there to be one. */
  async #step(signal: AbortSignal): Promise<void> {
    const [transactions, processor, consumer] = [this.#transactions, this.#processor, this.#consumer];
    const { committer, outbox, isUnderWay } = transactions;
    committer.throwIfFailed();
    if (!isUnderWay && this.#producers.mustRetire) this.#producers.retire();
    this.#seeOff();

    const now = performance.now();
    const isOverfull = this.#flusher.isOverfull(() => this.#hasNeighbour);
    const isPressed =
      isOverfull || outbox.bytes >= transactions.roomBytes || transactions.unsealedBytes > MAX_UNSEALED_BYTES;
    const mayCommit = !processor.hasWork || processor.roundMs >= SHORT_ROUND_MS;
    if (transactions.isSealing) return this.#commit();
    if (!isUnderWay && (isOverfull || now >= this.#flushDueAt())) return this.#flush(isOverfull);
    if (!committer.committing && !transactions.isEmpty) {
      if (isPressed || this.#leaving.size > 0 || (mayCommit && now >= this.#commitDueAt()))
        return this.#commit();
    }
    if (outbox.bytes >= SEND_AT_BYTES) transactions.send();
    if (isPressed || this.#isFarAhead(now)) return this.#wakeUp.wait(signal, MAX_IDLE_MS);
    if (processor.hasWork) return this.#inSlice(() => processor.work());

    // A trickle goes with its commit, which would otherwise wait behind a request for each few records.
    if (outbox.bytes > 0 && !consumer.caughtUp) transactions.send();
    this.#heap.tend(transactions.unsealedBytes);
    await consumer.refill();
    if (this.account.pooled !== undefined) this.account.pooled = Math.max(1, processor.tenantsInRound);
    if (processor.beginRound()) return;
    const dueAt = Math.min(this.#commitDueAt(), consumer.retryAt, this.#flushDueAt());
    await this.#wakeUp.wait(signal, Math.min(MAX_IDLE_MS, dueAt - performance.now()));
  }

  get #hasNeighbour(): boolean {
    return (this.account.pooled ?? 1) > 1 || this.#deps.scheduler.hasNeighbour(this.account);
  }

  #inSlice<Result>(work: () => Result): Promise<Result> {
    return this.#deps.scheduler.run(this.account, work);
  }

  #commit(): Promise<void> {
    return this.#inSlice(() => {
      this.#transactions.commit();
      if (this.#transactions.isSealing && this.account.pooled !== undefined)
        this.#processor.failIfSealingBlocks(this.sets, this.#transactions.sealingMs);
    });
  }

  /** No transaction is open meanwhile, since one could time out. */
  async #flush(isUrgent: boolean): Promise<void> {
    const inSlice: InSlice = (task, work) => this.#inSlice(() => this.#processor.metered(task, work));
    for (const task of await this.#flusher.flush(inSlice, isUrgent))
      if (task.set.host === this && task.hasResized) this.#transactions.touch(task);
  }

  #isFarAhead(now: number): boolean {
    const { committer, committedAt } = this.#transactions;
    return (
      committer.pendingBytes > MAX_PENDING_BYTES ||
      (committer.committing && now - committedAt > MAX_COMMIT_LEAD_MS)
    );
  }

  #flushDueAt(): number {
    if (this.#transactions.isUnderWay || !this.#consumer.caughtUp) return Infinity;
    return this.#flusher.dueAt(this.#consumer.behindAt);
  }

  #commitDueAt(): number {
    const { isEmpty, committer, committedAt, sealingMs } = this.#transactions;
    if (isEmpty || committer.committing) return Infinity;
    if (this.#consumer.caughtUp) return committedAt + COMMIT_INTERVAL_MS.caughtUp;
    const stretchedMs = Math.min(SEALING.maxIntervalMs, sealingMs / SEALING.share);
    return committedAt + Math.max(COMMIT_INTERVAL_MS.busy, stretchedMs);
  }

  #stop(set: TaskSet): void {
    if (!this.sets.delete(set)) return;
    set.host = undefined;
    this.#consumer.remove(set.tasks);
    for (const task of set.tasks) this.#processor.due.delete(task);
  }

  #seeOff(): void {
    for (const [set, resolve] of this.#leaving) {
      if (this.#transactions.holds(set)) continue;
      this.#leaving.delete(set);
      for (const task of set.tasks) this.#flusher.forget(task);
      // Sets share topics: a Namespace's dead letters, and all that a run and its side runs write.
      const written = [...this.sets, ...this.#leaving.keys()].flatMap(({ assigned }) =>
        outputsOf(assigned.plan),
      );
      this.#transactions.outbox.keepOnly(new Set(written.map(({ kafkaName }) => kafkaName)));
      resolve();
    }
  }

  /** Their next start checks the topics' configs, and their next transaction is their own. */
  #onUnmarked(topics: Set<string>): void {
    for (const set of this.sets) {
      const topic = outputsOf(set.assigned.plan).find(({ kafkaName }) => topics.has(kafkaName))?.kafkaName;
      if (topic === undefined) continue;
      const message = `Kafka has not finished a transaction on ${topic}; the broker's log says why.`;
      set.fail({ error: new Refusal({ reason: "KafkaUnavailable", message }), blame: "own" });
    }
  }
}
