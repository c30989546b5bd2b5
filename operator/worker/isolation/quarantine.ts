/** Lays a worker's death at a pipeline's door. Those that were running become suspects, and then run one by one. */
import { inputsOf } from "../../protocol/catalog.ts";
import type { CheckpointTable } from "../../protocol/checkpoint.ts";
import type { Crashes } from "../../protocol/crashes.ts";
import type { AssignedPipeline } from "../task.ts";
import type { Activity } from "./crash-log.ts";

/** Longer than Kubernetes ever waits before it restarts a container. */
const FORGET_AFTER_MS = 3_600_000;

type Pipeline = Pick<AssignedPipeline, "id" | "run" | "revision" | "plan">;

/** The crashes of this revision whose cause it has not got past. */
export function openCrashes(
  table: CheckpointTable,
  { id, revision }: Pipeline,
  now: number,
): Crashes | undefined {
  const crashes = table.crashesOf(id);
  if (crashes?.revision !== revision || now - crashes.at > FORGET_AFTER_MS) return undefined;
  const position = table.of(crashes.run, crashes.stage).get(crashes.partition)?.position ?? 0;
  return position < crashes.until ? crashes : undefined;
}

/** The pipeline's record after a death during `activity`, if it had a part in that. It must be of that Namespace. */
export function withCrash(
  table: CheckpointTable,
  pipeline: Pipeline,
  { revision, reading }: Activity,
  now: number,
): Crashes | undefined {
  const stage = reading ? inputsOf(pipeline.plan).findIndex(({ id }) => id === reading.sourceId) : 0;
  if (stage < 0 || (revision ?? pipeline.revision) !== pipeline.revision) return undefined;
  const before = openCrashes(table, pipeline, now)?.count ?? 0;
  return {
    run: pipeline.run,
    revision: pipeline.revision,
    // A crash among several counts against none but to make it a suspect.
    count: revision === undefined ? Math.max(1, before) : before + 1,
    at: now,
    stage,
    partition: reading?.partition ?? 0,
    // A pipeline that starts and reads a record has got past compiling.
    until: reading?.until ?? (table.of(pipeline.run).get(0)?.position ?? 0) + 1,
  };
}
