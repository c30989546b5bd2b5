import { inputsOf, type CatalogPipeline, type Plan } from "../catalog/catalog.ts";
import type { KafkaTopic } from "../ledger/entries.ts";
import { sameJson } from "../runtime/json.ts";
import {
  noCounts,
  type Checkpoint,
  type CheckpointTable,
  type Setback,
  type TaskRef,
} from "../stream/checkpoint.ts";
import type { Row } from "../sql/row.ts";
import type { Task } from "../stream/task.ts";
import type { Lineage } from "../stream/time/tracker.ts";
import type { Leftover } from "./deliveries.ts";
import type { TaskSet } from "./task-set.ts";
import type { TaskState } from "./task-state.ts";

/** A running pipeline, and this worker's share of its tasks. */
export type Share = CatalogPipeline & { plan: Plan; lineage: Lineage; tasks: TaskRef[] };

/** A checkpoint, and the one that it replaces. */
export interface Saved {
  task: WorkerTask;
  before: Checkpoint;
  after: Checkpoint;
}

export const inputOf = ({ plan }: Share, stage: number): KafkaTopic => inputsOf(plan)[stage] as KafkaTopic;

/** The task's last checkpoint, or where it begins if it has never run. */
export function checkpointOf(
  checkpoints: CheckpointTable,
  share: Share,
  { stage, partition }: TaskRef,
): Checkpoint {
  const position = share.plan.sources[stage]?.startOffsets[partition] ?? 0;
  const saved = checkpoints.of(share.run, stage).get(partition);
  return saved ?? { revision: "", sourceId: inputOf(share, stage).id, position, counters: noCounts() };
}

/** A task as the worker holds it: ahead of its last checkpoint, and with its next fetch further ahead still. */
export class WorkerTask implements TaskRef {
  readonly set: TaskSet;
  readonly share: Share;
  readonly stage: number;
  readonly partition: number;
  readonly core: Task;
  /** What its records are read into. */
  readonly row: Row;
  /** Of a task that reads a shuffle. */
  readonly state: TaskState | undefined;

  fetchOffset: number;
  /** The end of the partition that it reads, as of the last fetch. */
  sourceEnd: number;
  leftover: Leftover | undefined;
  /** No fetch is made for it before this time. */
  retryAt = 0;
  failingSince: number | undefined = undefined;
  trouble: Setback | undefined;
  #saved: Checkpoint;

  constructor(set: TaskSet, stage: number, row: Row, saved: Checkpoint, core: Task, state?: TaskState) {
    const { share } = (this.set = set);
    this.share = share;
    this.row = row;
    this.stage = stage;
    this.partition = core.partition;
    this.core = core;
    this.state = state;
    this.fetchOffset = this.sourceEnd = saved.position;
    this.trouble = saved.revision === share.revision ? saved.trouble : undefined;
    this.#saved = saved;
  }

  get isHalted(): boolean {
    return this.core.crew.halt !== undefined;
  }

  /** Whether its store is of quite another size than its last checkpoint says. */
  get hasResized(): boolean {
    const [said, is] = [this.#saved.state?.bytes ?? 0, this.state?.disk.bytes ?? 0];
    return Math.abs(is - said) > said / 8;
  }

  /** The checkpoint to write now, or nothing if it is the same as the last. */
  save(): Saved | undefined {
    const { halt } = this.core.crew;
    const before = this.#saved;
    const progress = this.core.save();
    const after: Checkpoint = {
      revision: this.share.revision,
      sourceId: before.sourceId,
      ...progress,
      state: progress.state && { ...progress.state, bytes: this.state?.disk.bytes },
      halt: halt?.task === this.core ? { reason: halt.reason, message: halt.message } : undefined,
      trouble: this.trouble,
    };
    this.#saved = after;
    return before.position === after.position && sameJson(before, after)
      ? undefined
      : { task: this, before, after };
  }
}
