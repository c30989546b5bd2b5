import { crc32 } from "node:zlib";
import type { Cluster } from "../kafka/cluster.ts";
import type { StepTopics } from "../ledger/entries.ts";
import type { Clock } from "../runtime/time.ts";
import type { Row } from "../sql/row.ts";
import type { CheckpointTable, TaskRef } from "../stream/checkpoint.ts";
import { Store } from "../stream/state/store.ts";
import { restore, type RestoreDeps } from "./changelog.ts";
import type { CompiledPipeline } from "./compiled-pipeline.ts";
import type { WorkerMetrics } from "./metrics.ts";
import { Refusal, setbackOf } from "./setbacks.ts";
import type { StateFolder } from "./state-folder.ts";
import type { TaskSet } from "./task-set.ts";
import { TaskState } from "./task-state.ts";
import { checkpointOf, WorkerTask } from "./task.ts";
import type { Timekeeper } from "./timekeeper.ts";
import { DiskError } from "./local-store.ts";

/** Namespaces share this many connections to a broker for their restores. */
const RESTORE_LANES = 8;

export interface StartDeps {
  cluster: Cluster;
  clock: Clock;
  stateFolder: StateFolder;
  metrics: WorkerMetrics;
  timekeeper: Timekeeper;
  /** Read to its end since the tasks were assigned, and since their last failure. */
  table: CheckpointTable;
  compiled: CompiledPipeline;
  inSlice: <Result>(work: () => Result) => Promise<Result>;
}

/**
 * Adds the set's tasks, each from its checkpoint. Resolves when those that need no restore are in. The others follow
 * one by one, until `signal` aborts. A failure among them fails the set.
 */
export async function startTasks(deps: StartDeps, set: TaskSet, signal: AbortSignal): Promise<void> {
  const restores: (() => Promise<void>)[] = [];
  for (const ref of set.share.tasks) {
    await deps.inSlice(() => {
      signal.throwIfAborted();
      if (ref.stage < set.share.plan.sources.length) addSourceTask(deps, set, ref);
      else restores.push(...addStepTask(deps, set, ref, signal));
    });
  }
  const restoreAll = async (): Promise<void> => {
    for (const restoreOne of restores) await restoreOne();
  };
  // It is not awaited: it may hang on a dead broker, and touches nothing once `signal` has aborted.
  restoreAll().catch((cause: unknown) => {
    const error =
      cause instanceof DiskError
        ? cause
        : new Refusal(setbackOf(`Cannot restore the state of ${set.share.id}`, cause));
    if (!signal.aborted) set.fail({ error, blame: "own" });
  });
}

function addSourceTask({ table, compiled }: StartDeps, set: TaskSet, ref: TaskRef): void {
  const saved = checkpointOf(table, set.share, ref);
  const core = compiled.pipeline.sourceTask(ref.stage, ref.partition, saved);
  set.add(new WorkerTask(set, ref.stage, compiled.rows[ref.stage] as Row, saved, core));
}

/** If its store is behind its checkpoint, returns the work that restores and then adds it. */
function addStepTask(
  deps: StartDeps,
  set: TaskSet,
  ref: TaskRef,
  signal: AbortSignal,
): (() => Promise<void>)[] {
  const { table, compiled, stateFolder, timekeeper, metrics } = deps;
  const [{ share, tenant }, { stage, partition }] = [set, ref];
  const step = stage - share.plan.sources.length;
  const { changelog } = share.plan.steps?.[step] as StepTopics;
  const saved = checkpointOf(table, share, ref);
  const changes = saved.state?.changes ?? 0;
  const disk = stateFolder.open(share.run, stage, partition);
  const add = (): void => {
    signal.throwIfAborted();
    const core = compiled.pipeline.stepTask(step, partition, saved, new Store(disk));
    const state = new TaskState(core, disk, changelog);
    const task = new WorkerTask(set, stage, compiled.rows[stage] as Row, saved, core, state);
    timekeeper.add(task);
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
