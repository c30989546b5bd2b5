import type { Outbox } from "../kafka/records/outbox.ts";
import { Notifier } from "../runtime/notifier.ts";
import type { Tenant } from "./isolation/tenant.ts";
import type { AssignedPipeline, WorkerTask } from "./task.ts";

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
export interface Probation {
  /** Until then it has a transaction of its own. */
  apartUntil: number;
  /** Until then it shares no slice, so that a crash can be laid at its door alone. */
  suspectUntil: number;
}

/** One pipeline's tasks on this worker, from their checkpoints until they stop. After a failure there is a new set. */
export class TaskSet {
  readonly assigned: AssignedPipeline;
  readonly tenant: Tenant;
  readonly probation: Probation;
  /** Those that have started. The others are being restored. */
  readonly tasks: WorkerTask[] = [];
  /** Notified when it should stop or move to another session. */
  readonly changed = new Notifier();
  host: Host | undefined;
  /** Points the pipeline's writes at an outbox. */
  writeTo: (outbox: Outbox) => void = () => undefined;
  /** Whether another worker may have had its tasks, so that nothing more of it may be committed. */
  isLost = false;
  /** Whether what it holds in memory is ahead of its checkpoints for good. */
  isRolledBack = false;
  hasCommitted = false;
  failure: Failure | undefined;

  constructor(assigned: AssignedPipeline, tenant: Tenant, probation: Probation) {
    this.assigned = assigned;
    this.tenant = tenant;
    this.probation = probation;
  }

  add(task: WorkerTask): void {
    this.tasks.push(task);
    this.host?.admit(task);
  }

  fail(failure: Failure): void {
    this.failure ??= failure;
    this.changed.notify();
  }
}
