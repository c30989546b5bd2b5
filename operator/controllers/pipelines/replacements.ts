/** Begins the new run of `updateStrategy: Replace`. hand-over.ts takes it from there. */
import { Problem } from "../../api/reasons.ts";
import type { TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import { putPipeline } from "../../ledger/changes.ts";
import type { PipelineEntry, Replacement } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { currentRunRecord } from "../../protocol/checkpoint.ts";
import { sideRunId } from "../../protocol/side-runs.ts";
import { sameJson } from "../../runtime/json.ts";
import { clearDiscarded, withoutReplacement, type DiscardDeps } from "./discards.ts";
import { computationOf, newRun, newRunId, standingOf, type Wanted } from "./runs.ts";
import {
  pinSources,
  rebuildWouldLoseRecords,
  sourceIsStale,
  startIsAhead,
  startOffsets,
} from "./start-offsets.ts";
import { topicsOf } from "./state-topics.ts";
import { obstacleTo, type FindResource } from "./upstream.ts";

export interface ReplacementDeps extends DiscardDeps {
  admin: TopicAdmin;
  findResource: FindResource;
}

/** Returns nothing once the entry has the new run that is wanted. One for an earlier edit is discarded first. */
export async function ensureReplacement(
  deps: ReplacementDeps,
  session: LedgerSession,
  wanted: Wanted,
  isTable: boolean,
): Promise<Problem | undefined> {
  const current = (): PipelineEntry => session.state.pipeline(wanted.output) as PipelineEntry;
  const { replacement } = current();
  const isWanted = replacement !== undefined && serves(session, replacement, wanted);
  const kept = isWanted
    ? { ...current(), replacement: { ...replacement, generation: wanted.generation } }
    : undefined;
  await session.commit([putPipeline({ ...(kept ?? withoutReplacement(current())), ...standingOf(wanted) })]);
  if (isWanted) return deps.stateTopics.verify(replacement.run);
  return (await clearDiscarded(deps, session, current())) ?? begin(deps, session, wanted, current(), isTable);
}

/** No edit of it happens in place, since its rows must all be those of one query. */
function serves(
  { state }: LedgerSession,
  { definition, run, schemaIds }: Replacement,
  wanted: Wanted,
): boolean {
  const identity = ({ id, epoch }: { id: string; epoch: number }): unknown => [id, epoch];
  return (
    sameJson([definition, schemaIds], [wanted.definition, computationOf(wanted, run).schemaIds]) &&
    sameJson(run.sources.map(identity), wanted.sources.map(identity)) &&
    sameJson([run.startFrom, run.outputId], [wanted.spec.startFrom, wanted.output.id]) &&
    run.checkpointsId === state.checkpointsId &&
    run.rebuild >= wanted.spec.rebuild
  );
}

async function begin(
  deps: ReplacementDeps,
  session: LedgerSession,
  wanted: Wanted,
  stored: PipelineEntry,
  isTable: boolean,
): Promise<Problem | undefined> {
  const { admin, workers, stateTopics, findResource, clock } = deps;
  const [{ state }, { spec, sources, output, graph }] = [session, wanted];
  const last = { run: stored.run, checkpoints: await workers.checkpoints() };
  const refused =
    startIsAhead(spec.startFrom, clock()) ??
    obstacleTo(session, wanted, findResource) ??
    (isTable && output.id === stored.run.outputId
      ? await rebuildWouldLoseRecords(admin.cluster, last, sources, spec)
      : undefined);
  if (refused !== undefined) return refused;

  const replacements = (stored.replacements ?? 0) + 1;
  const partitions = Math.max(...sources.map((source) => source.partitions));
  const made = isTable
    ? await stateTopics.createBeside(state, output, graph, partitions, replacements)
    : undefined;
  if (made instanceof Problem) return made;
  // A stream keeps its history, so its new source is read only from now on, unless a time is given.
  const startFrom = !isTable && spec.startFrom === "Earliest" ? "Latest" : spec.startFrom;
  const run = newRun(state, wanted, await pinSources(admin.cluster, wanted, startFrom), made?.steps, stored);
  const difference = made && {
    run: newRunId(),
    staging: made.staging,
    step: made.step,
    startOffsets: await startOffsets(admin.cluster, output, "Earliest"),
  };
  const obstacle = (await sourceIsStale(admin, sources)) ?? obstacleTo(session, wanted, findResource);
  if (obstacle?.reason === "Cycle" && made)
    await stateTopics.deleteTopics([
      made.staging,
      ...topicsOf({ steps: [made.step, ...(made.steps ?? [])] }),
    ]);
  if (obstacle !== undefined) return obstacle;

  const replacement = {
    ...computationOf(wanted, run),
    phase: "computing" as const,
    since: clock(),
    difference,
  };
  const runs = difference
    ? ([
        ["next", run.id],
        ["difference", difference.run],
      ] as const)
    : [];
  await session.commit(
    [putPipeline({ ...stored, replacement, replacements })],
    runs.map(([role, id]) => currentRunRecord(sideRunId(output.kafkaName, role), id, clock())),
  );
  return undefined;
}
