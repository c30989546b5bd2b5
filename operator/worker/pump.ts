import { setImmediate } from "node:timers/promises";
import { UnreadableBatchError } from "../kafka/batch-reader.ts";
import type { Cluster } from "../kafka/cluster.ts";
import type { Membership } from "../kafka/group.ts";
import type { Outbox } from "../kafka/outbox.ts";
import type { Transactor } from "../kafka/transactor.ts";
import { Bell } from "../runtime/bell.ts";
import type { Clock } from "../runtime/time.ts";
import { checkpointRecord, type Checkpoint } from "../stream/checkpoint.ts";
import { runSlice } from "../stream/runner.ts";
import { Committer } from "./committer.ts";
import { Intake, type Delivery } from "./intake.ts";
import type { Roster } from "./roster.ts";
import type { WorkerTask } from "./task.ts";

/** The least time between commits: longer under load, where each costs throughput, than when caught up. */
const COMMIT_INTERVAL_MS = { busy: 100, caughtUp: 25 };
const MAX_IDLE_MS = 5000;
const SEND_AT_BYTES = 1024 * 1024;
const MAX_PENDING_BYTES = 8 * 1024 * 1024;

export interface Saved {
  task: WorkerTask;
  before: Checkpoint;
  after: Checkpoint;
}

export interface PumpDeps {
  cluster: Cluster;
  transactor: Transactor;
  membership: Membership;
  checkpointsTopic: string;
  outbox: Outbox;
  roster: Roster;
  clock: Clock;
  onFetched: (bytes: number) => void;
  onCommitted: (saved: Saved[]) => void;
}

/** Moves records from fetches, through the tasks, into transactions. */
export class Pump {
  readonly #deps: PumpDeps;
  readonly #bell = new Bell();
  readonly #intake: Intake;
  readonly #committer: Committer;
  /** The tasks that may have moved since the last commit. */
  readonly #touched: Set<WorkerTask>;
  #committedAt = -Infinity;

  constructor(deps: PumpDeps) {
    const { cluster, roster, transactor, membership, checkpointsTopic } = deps;
    this.#deps = deps;
    this.#touched = new Set(roster.tasks);
    this.#intake = new Intake(cluster, roster.feeds, this.#bell.ring, (task) => this.#touched.add(task));
    this.#committer = new Committer(
      transactor,
      membership,
      { topic: checkpointsTopic, partition: 0 },
      this.#bell.ring,
    );
  }

  /** Runs until `signal` aborts or the transactor must retire, and then commits. If it throws, a transaction may be left open. */
  async run(signal: AbortSignal): Promise<void> {
    try {
      while (!signal.aborted && !this.#deps.transactor.mayLackMarkers) {
        for (const delivery of await this.#intake.next()) await this.#process(delivery, signal);
        this.#dispatch(1);
        await this.#bell.wait(
          signal,
          Math.min(MAX_IDLE_MS, Math.min(this.#commitDueAt(), this.#intake.retryAt) - performance.now()),
        );
        this.#committer.throwIfFailed();
      }
      this.#commit();
    } finally {
      this.#intake.close();
      await this.#committer.settled();
    }
    this.#committer.throwIfFailed();
  }

  /** It may stop between any two records, since a task's position moves with each. */
  async #process(delivery: Delivery, signal: AbortSignal): Promise<void> {
    const { outbox, clock } = this.#deps;
    const { feed, records } = delivery;
    this.#deps.onFetched(records.size);
    // A task whose earlier delivery broke off must not jump the gap.
    const tasks = delivery.tasks.filter((task) => task.position >= records.fromOffset);
    const isFull = (): boolean => outbox.bytes >= SEND_AT_BYTES;
    try {
      for (let more = true; more;) {
        if (signal.aborted) return;
        for (const task of tasks) this.#touched.add(task);
        more = runSlice(records, feed.row, tasks, clock, isFull);
        if (!more) this.#intake.finish({ ...delivery, tasks });
        if (more || isFull()) await this.#breathe(signal);
      }
    } catch (error) {
      if (!(error instanceof UnreadableBatchError)) throw error;
      for (const task of tasks) task.fetchOffset = task.position;
      this.#intake.fail(tasks, error);
    }
  }

  /** Lets replies and heartbeats in, and waits while Kafka is too far behind. */
  async #breathe(signal: AbortSignal): Promise<void> {
    this.#dispatch(SEND_AT_BYTES);
    await setImmediate();
    this.#committer.throwIfFailed();
    while (this.#committer.pendingBytes > MAX_PENDING_BYTES && !signal.aborted) {
      await this.#bell.wait(signal);
      this.#committer.throwIfFailed();
    }
    // A fetch's ring may have been used up above.
    this.#bell.ring();
  }

  #dispatch(sendAtBytes: number): void {
    const { outbox } = this.#deps;
    if (performance.now() >= this.#commitDueAt()) this.#commit();
    else if (outbox.bytes >= sendAtBytes) this.#committer.send(outbox.take());
  }

  #commitDueAt(): number {
    const idle = this.#touched.size === 0 && this.#deps.outbox.bytes === 0;
    if (idle || this.#committer.committing) return Infinity;
    return this.#committedAt + COMMIT_INTERVAL_MS[this.#intake.caughtUp ? "caughtUp" : "busy"];
  }

  /** Outputs and positions are taken in one step, with no record between them. */
  #commit(): void {
    const { outbox, checkpointsTopic, clock, onCommitted } = this.#deps;
    const saved: Saved[] = [];
    for (const task of this.#touched) {
      const change = task.save();
      if (change === undefined) continue;
      outbox
        .topic(checkpointsTopic)
        .write(0, checkpointRecord(task.share, task.partition, change.after, clock()));
      saved.push({ task, ...change });
    }
    this.#touched.clear();
    if (outbox.bytes === 0) return;
    this.#committedAt = performance.now();
    this.#committer.commit(outbox.take(), () => onCommitted(saved));
  }
}
