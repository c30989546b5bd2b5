import { crc32 } from "node:zlib";
import type { Cluster } from "../kafka/cluster.ts";
import { listOffsets } from "../kafka/offsets.ts";
import type { CheckpointTable, TaskRef } from "../protocol/checkpoint.ts";
import type { KafkaTopic } from "../protocol/topics.ts";
import { sleep, type Clock } from "../runtime/time.ts";
import type { Row } from "../sql/row.ts";
import { Store } from "../stream/state/store.ts";
import type { CompiledPipeline } from "./compiled-pipeline.ts";
import type { WorkerMetrics } from "./metrics.ts";
import { DiskError } from "./state/local-store.ts";
import { restore, type RestoreDeps } from "./state/restore.ts";
import type { StateFolder } from "./state/state-folder.ts";
import { TaskState } from "./state/task-state.ts";
import { Refusal, taskErrorOf } from "./task-errors.ts";
import type { TaskSet } from "./task-set.ts";
import { checkpointOf, inputOf, WorkerTask } from "./task.ts";
import type { WatermarkPoller } from "./time/watermark-poller.ts";

/** Namespaces share this many connections to a broker for their restores. */
const RESTORE_LANES = 8;
const FIND_ENDS_MS = 1000;

export interface StartDeps {
  cluster: Cluster;
  clock: Clock;
  stateFolder: StateFolder;
  metrics: WorkerMetrics;
  watermarks: WatermarkPoller;
  /** Read to its end since the tasks were assigned, and since their last failure. */
  table: CheckpointTable;
  compiled: CompiledPipeline;
  inSlice: <Result>(work: () => Result) => Promise<Result>;
  hasNeighbour: () => boolean;
}

/**
 * Adds the set's tasks, each from its checkpoint. Resolves when those that need no restore are in. The others follow
 * one by one, until `signal` aborts. A failure among them fails the set.
 */
export async function startTasks(deps: StartDeps, set: TaskSet, signal: AbortSignal): Promise<void> {
  const restores: (() => Promise<void>)[] = [];
  for (const ref of set.assigned.tasks) {
    await deps.inSlice(() => {
      signal.throwIfAborted();
      const changelog = set.assigned.stages[ref.stage]?.changelog;
      if (changelog === undefined) addSourceTask(deps, set, ref);
      else restores.push(...addStepTask(deps, set, ref, changelog, signal));
    });
  }
  const combining = set.tasks.filter(({ core }) => core.combine !== undefined);
  if (combining.length > 0) await findEnds(deps.cluster, set, combining, signal);
  const restoreAll = async (): Promise<void> => {
    for (const restoreOne of restores) await restoreOne();
  };
  // It is not awaited: it may hang on a dead broker, and touches nothing once `signal` has aborted.
  restoreAll().catch((cause: unknown) => {
    const error =
      cause instanceof DiskError
        ? cause
        : new Refusal(taskErrorOf(`Cannot restore the state of ${set.assigned.id}`, cause));
    if (!signal.aborted) set.fail({ error, blame: "own" });
  });
}

function addSourceTask({ table, compiled }: StartDeps, set: TaskSet, ref: TaskRef): void {
  const { assigned } = set;
  const saved = checkpointOf(table, assigned, ref);
  // Time waits for each partition that a run began with, until that has a checkpoint.
  const isFirst =
    !table.of(assigned.run, ref.stage).has(ref.partition) &&
    ref.partition < (assigned.stages[ref.stage]?.source?.startOffsets.length ?? 0);
  const core = compiled.sourceTask(ref, isFirst ? { ...saved, horizon: 0 } : saved);
  set.add(new WorkerTask(set, ref.stage, compiled.rows[ref.stage] as Row, saved, core));
}

/** A task that took itself to be at its partition's end would send no partials of a backlog. Failing costs only that. */
async function findEnds(
  cluster: Cluster,
  { assigned }: TaskSet,
  tasks: WorkerTask[],
  signal: AbortSignal,
): Promise<void> {
  const partitions = tasks.map(({ stage, partition }) => ({
    topic: inputOf(assigned, stage).kafkaName,
    partition,
  }));
  const asking = listOffsets(cluster, partitions, "committedEnd").catch(() => undefined);
  const ends = await Promise.race([asking, sleep(FIND_ENDS_MS, signal)]);
  for (const [index, { core }] of tasks.entries()) {
    const end = ends?.[index];
    if (typeof end === "number") core.sourceEnd = end;
  }
}

/** If its store is behind its checkpoint, returns the work that restores and then adds it. */
function addStepTask(
  deps: StartDeps,
  set: TaskSet,
  ref: TaskRef,
  changelog: KafkaTopic,
  signal: AbortSignal,
): (() => Promise<void>)[] {
  const { table, compiled, stateFolder, watermarks, metrics } = deps;
  const [{ assigned, tenant }, { stage, partition }] = [set, ref];
  const saved = checkpointOf(table, assigned, ref);
  const changes = saved.state?.changes ?? 0;
  const disk = stateFolder.open(assigned.run, stage, partition);
  const add = (): void => {
    signal.throwIfAborted();
    const core = compiled.pipeline.stepTask(stage, partition, saved, new Store(disk));
    const state = new TaskState(core, disk, changelog);
    const task = new WorkerTask(set, stage, compiled.rows[stage] as Row, saved, core, state);
    watermarks.add(task);
    set.add(task);
  };
  if (disk.mark.changes === changes) {
    add();
    return [];
  }
  const restoring: RestoreDeps = {
    ...deps,
    lane: `restore/${crc32(tenant.name) % RESTORE_LANES}`,
    inLine: (work) => tenant.inLine(work),
    onRestored: (records) => metrics.restoredRecords.inc(records),
  };
  const source = { topic: changelog.kafkaName, topicId: changelog.id, partition };
  return [() => restore(restoring, source, disk, changes, signal).then(add)];
}
