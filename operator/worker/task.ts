import type { CatalogPipeline, Plan } from "../catalog/catalog.ts";
import { sameJson } from "../runtime/json.ts";
import { noCounts, type Checkpoint, type Counters, type Setback } from "../stream/checkpoint.ts";
import type { Pipeline, Task } from "../stream/pipeline.ts";

/** A running pipeline, and this worker's share of its source's partitions. */
export type Share = CatalogPipeline & { plan: Plan; partitions: number[] };

/** Where a task that has never run begins. */
export function firstCheckpoint({ plan }: Share, partition: number): Checkpoint {
  const [{ id, startOffsets }] = plan.sources;
  return { revision: "", sourceId: id, position: startOffsets[partition] ?? 0, counters: noCounts() };
}

/** A task as the worker holds it: ahead of its last checkpoint, and with its next fetch further ahead still. */
export class WorkerTask implements Task {
  readonly pipeline: Pipeline;
  readonly partition: number;
  position: number;
  readonly counters: Counters;

  readonly share: Share;
  fetchOffset: number;
  /** The end of the source partition, as of the last fetch. */
  sourceEnd: number;
  /** No fetch is made for it before this time. */
  retryAt = 0;
  failingSince: number | undefined = undefined;
  trouble: Setback | undefined;
  #saved: Checkpoint;

  constructor(share: Share, partition: number, pipeline: Pipeline, saved: Checkpoint) {
    this.share = share;
    this.partition = partition;
    this.pipeline = pipeline;
    this.position = this.fetchOffset = this.sourceEnd = saved.position;
    this.counters = { ...saved.counters };
    this.trouble = saved.revision === share.revision ? saved.trouble : undefined;
    this.#saved = saved;
  }

  /** The checkpoint to write now and the one that it replaces, or nothing if they are the same. */
  save(): { before: Checkpoint; after: Checkpoint } | undefined {
    const { halt } = this.pipeline;
    const before = this.#saved;
    const after: Checkpoint = {
      revision: this.share.revision,
      sourceId: before.sourceId,
      position: this.position,
      counters: { ...this.counters },
      halt: halt?.partition === this.partition ? { reason: halt.reason, message: halt.message } : undefined,
      trouble: this.trouble,
    };
    this.#saved = after;
    return before.position === after.position && sameJson(before, after) ? undefined : { before, after };
  }
}
