import { KafkaError, KafkaErrors } from "../../kafka/errors.ts";
import type { ProducerPool } from "../../kafka/producer/producer-pool.ts";
import type { TransactionalProducer } from "../../kafka/producer/transactional-producer.ts";
import type { BufferPool } from "../../kafka/records/buffer-pool.ts";
import { Outbox } from "../../kafka/records/outbox.ts";
import { outputsOf } from "../../protocol/catalog.ts";
import { checkpointRecord } from "../../protocol/checkpoint.ts";
import type { RecordContent } from "../../runtime/record.ts";
import { slice } from "../../runtime/slice.ts";
import type { Clock } from "../../runtime/time.ts";
import { PipelineError } from "../../stream/runner.ts";
import { TasksLost } from "../group/membership.ts";
import type { TaskSet } from "../task-set.ts";
import type { Saved, WorkerTask } from "../task.ts";
import { Committer } from "./committer.ts";

/** These come in a partition's reply, and are the transaction's fault rather than the topic's. */
const TRANSACTION_FAULT = /PRODUCER|TRANSACTION|TXN|COORDINATOR|SEQUENCE/;
/** A quota pauses a connection after each request, and a transaction has 10 s. This much goes in one request to a broker. */
const THROTTLED_BYTES = 256 * 1024;

export interface TransactionsDeps {
  producers: ProducerPool;
  buffers: BufferPool;
  checkpointsTopic: string;
  clock: Clock;
  fence: (producer: TransactionalProducer, isLost: () => boolean) => Promise<void>;
  /** Runs a task's own work, so that its failure and its cost are known to be that task's. */
  asTask: <Result>(task: WorkerTask, work: () => Result) => Result;
  onProgress: () => void;
  onSent: (bytes: number) => void;
  onUnmarked: (topics: Set<string>) => void;
  onCommitted: (saved: Saved[]) => void;
}

/** Records of the checkpoint topic that no running task writes. */
interface Report extends PromiseWithResolvers<undefined> {
  records: RecordContent[];
  author: Pick<TaskSet, "isLost">;
}

/** A session's transactions, one after another: what has gone into them, and whose work a failure undoes. */
export class Transactions {
  readonly outbox: Outbox;
  committer: Committer;
  /** When the last commit was asked for, and how long it took to prepare. */
  committedAt = -Infinity;
  sealingMs = 0;
  /** While it is set no record may be processed, or the sealing might never end. */
  isSealing = false;

  readonly #deps: TransactionsDeps;
  #sentBytes = 0;
  /** The tasks that may have moved since the last commit. */
  readonly #touched = new Set<WorkerTask>();
  /** The sets with work in the next commit, and in the one under way. */
  #open = new Set<TaskSet>();
  #committing = new Set<TaskSet>();
  /** Likewise. */
  #reports: Report[] = [];
  #reporting: Report[] = [];

  constructor(deps: TransactionsDeps) {
    this.#deps = deps;
    this.outbox = new Outbox(deps.buffers);
    this.committer = this.#newCommitter();
  }

  get isEmpty(): boolean {
    return this.#open.size === 0 && this.#reports.length === 0;
  }

  /** Whether Kafka has a transaction open, or will have. */
  get isUnderWay(): boolean {
    return this.committer.committing || this.committer.hasSent;
  }

  /** How much the outbox may hold before the transaction should be committed. */
  get roomBytes(): number {
    return this.#deps.producers.isUnderQuota ? THROTTLED_BYTES - this.#sentBytes : Infinity;
  }

  get unsealedBytes(): number {
    let bytes = 0;
    for (const { core } of this.#touched) bytes += core.unsealedBytes;
    return bytes;
  }

  holds(set: TaskSet): boolean {
    return this.#open.has(set) || this.#committing.has(set);
  }

  /** Call before anything that may change the task's checkpoint, or write on its behalf. */
  touch(task: WorkerTask): void {
    if (this.#touched.has(task)) return;
    this.#touched.add(task);
    this.#open.add(task.set);
  }

  /** Resolves when they are committed. */
  report(records: RecordContent[], author: Report["author"]): Promise<undefined> {
    const report = { records, author, ...Promise.withResolvers<undefined>() };
    this.#reports.push(report);
    return report.promise;
  }

  send(): void {
    this.#sentBytes += this.outbox.bytes;
    this.committer.send(this.outbox.take());
  }

  /** Does a slice of sealing. Once that is done, takes outputs, state and positions in one step, and commits them. */
  commit(): void {
    const startedAt = performance.now();
    if (!this.isSealing) this.sealingMs = 0;
    this.isSealing = !this.#seal();
    if (!this.isSealing) this.#hand();
    this.sealingMs += performance.now() - startedAt;
  }

  /** Drops all that is not committed, and marks whose it was. Returns those sets. */
  async rollBack(error: unknown): Promise<TaskSet[]> {
    await this.committer.settled();
    this.#deps.producers.retire();
    this.committer = this.#newCommitter();
    const sets = [...new Set([...this.#open, ...this.#committing])];
    for (const it of [this.#touched, this.#open, this.#committing]) it.clear();
    for (const { reject } of [...this.#reports.splice(0), ...this.#reporting.splice(0)]) reject(error);
    this.outbox.take();
    this.#sentBytes = 0;
    this.isSealing = false;

    const faults = new Map(sets.map((set) => [set, faultOf(set, error)]));
    const isExplained = error instanceof TasksLost || faults.values().some(Boolean);
    for (const [set, fault] of faults) {
      set.isRolledBack = true;
      set.fail(
        fault ? { error: fault, blame: "own" } : { error, blame: isExplained ? "neighbour" : "nobody" },
      );
    }
    return sets;
  }

  #seal(): boolean {
    const { asTask, clock } = this.#deps;
    for (const task of this.#touched) {
      const { core } = task;
      if (core.unsealedBytes === 0) continue;
      if (!asTask(task, () => core.seal(clock())) || slice.look()) return false;
    }
    return true;
  }

  #hand(): void {
    const { checkpointsTopic, clock, asTask, fence, onCommitted } = this.#deps;
    const [{ outbox }, now] = [this, clock()];
    const notes = this.#reports.flatMap(({ records }) => records);
    const saved: Saved[] = [];
    for (const task of this.#touched) {
      if (task.state !== undefined) asTask(task, () => task.state?.log(outbox, now));
      const change = task.save();
      if (change === undefined) continue;
      notes.push(blamedOn(task, () => checkpointRecord(task.assigned, task, change.after, now)));
      saved.push(change);
    }
    this.#touched.clear();
    const open = this.#open;
    this.#open = new Set();
    if (notes.length === 0 && outbox.bytes === 0 && !this.committer.hasSent) return;

    this.#sentBytes = 0;
    const batches = outbox.take();
    for (const record of notes) outbox.topic(checkpointsTopic).write(0, record);
    const sets = (this.#committing = open);
    const reports = (this.#reporting = this.#reports.splice(0));
    const authors = [...sets, ...reports.map(({ author }) => author)];
    this.committedAt = performance.now();
    this.committer.commit({
      batches,
      checkpoints: outbox.take(),
      fence: (producer) => fence(producer, () => authors.some(({ isLost }) => isLost)),
      onCommitted: (ends) => {
        [this.#committing, this.#reporting] = [new Set(), []];
        for (const { resolve } of reports) resolve(undefined);
        for (const set of sets) set.hasCommitted = true;
        for (const { task, before, after } of saved)
          if (after.state !== undefined && after.state.changes !== (before.state?.changes ?? 0))
            task.state?.committed(after.state.changes, ends, now);
        onCommitted(saved);
      },
    });
  }

  #newCommitter(): Committer {
    return new Committer({
      ...this.#deps,
      onSent: (batch) => {
        this.#deps.onSent(batch.size);
        this.outbox.buffers.recycle(batch.buffer);
      },
    });
  }
}

/** Marks a failure as the task's own. */
export function blamedOn<Result>({ core }: WorkerTask, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw new PipelineError(core, error);
  }
}

/** The part of a failure that is the set's fault, if any is. */
function faultOf({ tasks, assigned }: TaskSet, error: unknown): Error | undefined {
  if (error instanceof PipelineError)
    return tasks.some(({ core }) => core === error.task) ? error : undefined;
  const errors = error instanceof KafkaErrors ? error.errors : error instanceof KafkaError ? [error] : [];
  const topics = new Set(outputsOf(assigned.plan).map(({ kafkaName }) => kafkaName));
  return errors.find(({ code, topic = "" }) => topics.has(topic) && !TRANSACTION_FAULT.test(code));
}
