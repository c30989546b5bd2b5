import type { Outbox } from "../kafka/outbox.ts";
import { Bell } from "../runtime/bell.ts";
import type { Tenant } from "./tenant.ts";
import type { Share, WorkerTask } from "./task.ts";

/** Whose fault a failure is: the pipeline's, another's in the same transaction, or else the worker's or Kafka's. */
export interface Failure {
  error: unknown;
  blame: "own" | "neighbour" | "nobody";
}

/** What a task set needs of the session that runs it. */
export interface Host {
  admit(task: WorkerTask): void;
  /** Its watermarks may have risen. */
  wake(task: WorkerTask): void;
}

/** What a worker has learnt about a pipeline. It outlasts restarts and edits. Times are by `performance.now()`. */
export interface Standing {
  /** Until then it has a transaction of its own. */
  apartUntil: number;
  /** Until then it shares no slice, so that a crash can be laid at its door alone. */
  suspectUntil: number;
}

/** One pipeline's tasks on this worker, from their checkpoints until they stop. After a failure there is a new set. */
export class TaskSet {
  readonly share: Share;
  readonly tenant: Tenant;
  readonly standing: Standing;
  /** Those that have started. The others are being restored. */
  readonly tasks: WorkerTask[] = [];
  /** Rung when it should stop or move to another session. */
  readonly changed = new Bell();
  host: Host | undefined;
  /** Points the pipeline's writes at an outbox. */
  writeTo: (outbox: Outbox) => void = () => undefined;
  /** Whether another worker may have had its tasks, so that nothing more of it may be committed. */
  isLost = false;
  /** Whether what it holds in memory is ahead of its checkpoints for good. */
  isRolledBack = false;
  hasCommitted = false;
  failure: Failure | undefined;

  constructor(share: Share, tenant: Tenant, standing: Standing) {
    this.share = share;
    this.tenant = tenant;
    this.standing = standing;
  }

  add(task: WorkerTask): void {
    this.tasks.push(task);
    this.host?.admit(task);
  }

  fail(failure: Failure): void {
    this.failure ??= failure;
    this.changed.ring();
  }
}
