import { topicReadBy, type CatalogPipeline, type Plan, type PlanStage } from "../protocol/catalog.ts";
import {
  noCounts,
  type Checkpoint,
  type CheckpointTable,
  type TaskError,
  type TaskRef,
} from "../protocol/checkpoint.ts";
import type { KafkaTopic } from "../protocol/topics.ts";
import { sameJson } from "../runtime/json.ts";
import type { Row } from "../sql/row.ts";
import type { Task } from "../stream/task.ts";
import type { Lineage } from "../stream/time/tracker.ts";
import type { Leftover } from "./input/deliveries.ts";
import type { TaskState } from "./state/task-state.ts";
import type { TaskSet } from "./task-set.ts";

const WATERMARK_REPORT_MS = 1000;

/** A running pipeline, and those of its tasks that this worker has. */
export type AssignedPipeline = CatalogPipeline & {
  plan: Plan;
  stages: PlanStage[];
  lineage: Lineage;
  tasks: TaskRef[];
};

/** A checkpoint, and the one that it replaces. */
export interface Saved {
  task: WorkerTask;
  before: Checkpoint;
  after: Checkpoint;
}

export const inputOf = ({ stages }: AssignedPipeline, stage: number): KafkaTopic =>
  topicReadBy(stages[stage] as PlanStage);

/** The task's last checkpoint, or where it begins if it has never run. */
export function checkpointOf(
  checkpoints: CheckpointTable,
  assigned: AssignedPipeline,
  { stage, partition }: TaskRef,
): Checkpoint {
  const position = assigned.stages[stage]?.source?.startOffsets[partition] ?? 0;
  const saved = checkpoints.of(assigned.run, stage).get(partition);
  return saved ?? { revision: "", sourceId: inputOf(assigned, stage).id, position, counters: noCounts() };
}

/** A task as the worker holds it: ahead of its last checkpoint, and with its next fetch further ahead still. */
export class WorkerTask implements TaskRef {
  readonly set: TaskSet;
  readonly assigned: AssignedPipeline;
  readonly stage: number;
  readonly partition: number;
  readonly core: Task;
  /** What its records are read into. */
  readonly row: Row;
  /** Of a task that reads a shuffle. */
  readonly state: TaskState | undefined;

  fetchOffset: number;
  leftover: Leftover | undefined;
  /** No fetch is made for it before this time. */
  retryAt = 0;
  failingSince: number | undefined = undefined;
  trouble: TaskError | undefined;
  #saved: Checkpoint;
  #savedAt = -Infinity;

  constructor(set: TaskSet, stage: number, row: Row, saved: Checkpoint, core: Task, state?: TaskState) {
    const { assigned } = (this.set = set);
    this.assigned = assigned;
    this.row = row;
    this.stage = stage;
    this.partition = core.partition;
    this.core = core;
    this.state = state;
    this.fetchOffset = saved.position;
    this.trouble = saved.revision === assigned.revision ? saved.trouble : undefined;
    this.#saved = saved;
  }

  get isHalted(): boolean {
    return this.core.context.halt !== undefined;
  }

  /** Whether its store is of quite another size than its last checkpoint says. */
  get hasResized(): boolean {
    const [said, is] = [this.#saved.state?.bytes ?? 0, this.state?.disk.bytes ?? 0];
    return Math.abs(is - said) > said / 8;
  }

  /** Whether the status needs a checkpoint that no record has caused. A watermark that follows the clock needs none. */
  get hasStaleWatermark(): boolean {
    const isDue = performance.now() - this.#savedAt >= WATERMARK_REPORT_MS;
    return isDue && this.state?.task.hasMovedFrom(this.#saved.state) === true;
  }

  /** The checkpoint to write now, or nothing if it is the same as the last. */
  save(): Saved | undefined {
    const { halt } = this.core.context;
    const before = this.#saved;
    const progress = this.core.save();
    const after: Checkpoint = {
      revision: this.assigned.revision,
      sourceId: before.sourceId,
      ...progress,
      state: progress.state && { ...progress.state, bytes: this.state?.disk.bytes },
      halt: halt?.task === this.core ? { reason: halt.reason, message: halt.message } : undefined,
      trouble: this.trouble,
    };
    this.#saved = after;
    this.#savedAt = performance.now();
    return before.position === after.position && sameJson(before, after)
      ? undefined
      : { task: this, before, after };
  }
}
