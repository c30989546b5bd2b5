import { SchemaPending } from "../formats/part-decoder.ts";
import { UnreadableBatchError } from "../kafka/records/batch-reader.ts";
import { slice } from "../runtime/slice.ts";
import type { Clock } from "../runtime/time.ts";
import { PipelineError, runSlice } from "../stream/runner.ts";
import { blamedOn, type Transactions } from "./commit/transactions.ts";
import type { Consumer } from "./input/consumer.ts";
import type { Delivery } from "./input/deliveries.ts";
import type { CrashLog } from "./isolation/crash-log.ts";
import type { Tenant } from "./isolation/tenant.ts";
import type { TaskSet } from "./task-set.ts";
import type { WorkerTask } from "./task.ts";

export const SEND_AT_BYTES = 1024 * 1024;

/** A session fetches again only when a round is over. Who takes longer than this in one keeps the others waiting. */
const ROUND_MS = { tenant: 25, pipeline: 100 };
/** Sending output takes the broker's time rather than ours. */
const OUTPUT_BYTES_PER_MS = 100_000;
/** What is put down to a task for the cheap records of a slice, which it does not count. */
const USUAL_WORK = 100_000;
const MAX_SHARED_SEALING_MS = 500;

export interface ProcessorDeps {
  consumer: Consumer;
  transactions: Transactions;
  crashLog: CrashLog;
  clock: Clock;
  /** `ms` is what its last piece of work took. */
  onHeavy: (set: TaskSet, isSlow: boolean, ms: number) => void;
}

/** Runs a session's tasks, a slice at a time, and notes whose time it was. A round is the work of one set of replies. */
export class Processor {
  /** The stateful tasks whose watermarks may have risen. */
  readonly due = new Set<WorkerTask>();
  roundMs = 0;

  readonly #deps: ProcessorDeps;
  readonly #tenantsMs = new Map<Tenant, number>();
  readonly #setsMs = new Map<TaskSet, number>();
  #fullAtBytes = SEND_AT_BYTES;

  constructor(deps: ProcessorDeps) {
    this.#deps = deps;
  }

  get hasWork(): boolean {
    return this.due.size > 0 || this.#deps.consumer.deliveries.next !== undefined;
  }

  get tenantsInRound(): number {
    return this.#tenantsMs.size;
  }

  /** Returns whether there is anything to do in it. */
  beginRound(): boolean {
    this.roundMs = 0;
    this.#tenantsMs.clear();
    this.#setsMs.clear();
    return this.hasWork;
  }

  /** Works until the slice is over, or there is enough to send. What time has made due goes first: it frees state. */
  work(): void {
    this.#fullAtBytes = Math.min(SEND_AT_BYTES, this.#deps.transactions.roomBytes);
    do {
      const [[task], delivery] = [this.due, this.#deps.consumer.deliveries.next];
      if (task !== undefined) this.#advance(task);
      else if (delivery !== undefined) this.#process(delivery);
      else return;
    } while (!this.#isFull() && !slice.look());
  }

  /** Work that may write, so that its failure undoes the transaction. */
  asTask<Result>(task: WorkerTask, work: () => Result): Result {
    return this.metered(task, () => blamedOn(task, work));
  }

  metered<Result>(task: WorkerTask, work: () => Result): Result {
    this.#deps.crashLog.note([task], task.core.position + 1);
    return this.#charged([task], work);
  }

  /** A set cannot leave a transaction that it has written to. If its commit holds up other Namespaces, it is undone. */
  failIfSealingBlocks(sets: ReadonlySet<TaskSet>, sealingMs: number): void {
    if (sealingMs < MAX_SHARED_SEALING_MS) return;
    const [[slowest] = []] = [...this.#setsMs].sort(([, a], [, b]) => b - a);
    const [task] = slowest?.tasks ?? [];
    if (task !== undefined && sets.values().some(({ tenant }) => tenant !== slowest?.tenant))
      throw new PipelineError(task.core, new Error("its commits take too long to share a transaction"));
  }

  readonly #isFull = (): boolean => this.#deps.transactions.outbox.bytes >= this.#fullAtBytes;

  /** Closes windows, decides joins and expires state. */
  #advance(task: WorkerTask): void {
    const { transactions, clock } = this.#deps;
    this.due.delete(task);
    let hasWorked = true;
    try {
      hasWorked = this.asTask(task, () => task.state?.task.advance(clock())) ?? false;
    } finally {
      if (hasWorked || task.hasStaleWatermark) transactions.touch(task);
    }
    if (hasWorked) this.due.add(task);
  }

  /** It may stop between any two records, since a task's position moves with each. */
  #process(delivery: Delivery): void {
    const { consumer, transactions, crashLog, clock } = this.#deps;
    const { records } = delivery;
    // A task whose earlier delivery broke off must not jump the gap.
    const tasks = delivery.tasks.filter((task) => task.core.position >= records.fromOffset);
    const row = tasks[0]?.row;
    let more = false;
    for (const task of tasks) transactions.touch(task);
    try {
      const cores = tasks.map(({ core }) => core);
      crashLog.note(tasks, records.nextOffset);
      if (row !== undefined)
        more = this.#charged(tasks, () => runSlice(records, row, cores, clock, this.#isFull));
      if (!more) consumer.finish({ ...delivery, tasks });
    } catch (error) {
      if (!(error instanceof UnreadableBatchError || error instanceof SchemaPending)) throw error;
      for (const task of tasks) task.fetchOffset = task.core.position;
      if (error instanceof SchemaPending) consumer.waitFor(tasks, error.arrival);
      else consumer.fail(tasks, error);
    }
    consumer.deliveries.pass(delivery, !more);
    for (const task of tasks) if (task.state !== undefined) this.due.add(task);
  }

  /** The tasks are of one Namespace. They share the time by the work that each has counted. */
  #charged<Result>(tasks: WorkerTask[], work: () => Result): Result {
    const { transactions, onHeavy } = this.#deps;
    const [startedAt, bytesBefore] = [performance.now(), transactions.outbox.bytes];
    for (const { core } of tasks) core.work = USUAL_WORK;
    const result = work();
    const tookMs = performance.now() - startedAt;
    const ms = tookMs + (transactions.outbox.bytes - bytesBefore) / OUTPUT_BYTES_PER_MS;
    const allWork = tasks.reduce((sum, { core }) => sum + core.work, 0);
    this.roundMs += ms;
    for (const { set, core } of tasks) {
      const ownMs = (ms * core.work) / allWork;
      const isSlow = add(this.#setsMs, set, ownMs) > ROUND_MS.pipeline;
      if (add(this.#tenantsMs, set.tenant, ownMs) > ROUND_MS.tenant) onHeavy(set, isSlow, tookMs);
    }
    return result;
  }
}

function add<Key>(sums: Map<Key, number>, key: Key, ms: number): number {
  const sum = (sums.get(key) ?? 0) + ms;
  sums.set(key, sum);
  return sum;
}
