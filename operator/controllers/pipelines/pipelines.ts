import { Problem } from "../../api/reasons.ts";
import { resolvePipeline } from "../../catalog/resolver.ts";
import { allRunsOf } from "../../catalog/side-runs.ts";
import { deleteGroup } from "../../kafka/admin/group-admin.ts";
import type { TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import { putPipeline, putTopic, remove } from "../../ledger/changes.ts";
import { LOST_RUN, type PipelineEntry, type Run, type TopicEntry } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { topicKey } from "../../plan/definition.ts";
import { currentRunRecord } from "../../protocol/checkpoint.ts";
import type { InternalNames } from "../../protocol/internal-names.ts";
import type { RecordContent } from "../../runtime/record.ts";
import type { Clock } from "../../runtime/time.ts";
import type { Update } from "../decisions/update.ts";
import type { WorkerGroup } from "../progress/worker-group.ts";
import type { Schemas } from "../schemas/schemas.ts";
import type { Topics } from "../topics/topics.ts";
import { policyToRestore, truncate } from "../topics/truncate.ts";
import {
  checkpointErasures,
  clearDiscarded,
  crashErasures,
  deleteDiscarded,
  withoutReplacement,
  withoutSideRuns,
} from "./discards.ts";
import { isHandingOver } from "./hand-over.ts";
import type { LostRuns } from "./lost-runs.ts";
import { ensureReplacement } from "./replacements.ts";
import { cycleIn, entryFor, newRun, newRunId, pin, standingOf, type Wanted } from "./runs.ts";
import { pinSources, rebuildWouldLoseRecords, sourceIsStale, startIsAhead } from "./start-offsets.ts";
import type { StateTopics } from "./state-topics.ts";
import { obstacleTo, sourcesUnsettled, type FindResource } from "./upstream.ts";

/** One apply reaches the operator as separate edits, in any order. A reader's rebuild waits this long for its source's. */
const SAME_APPLY_MS = 2000;

export interface PipelinesDeps {
  admin: TopicAdmin;
  names: InternalNames;
  workers: WorkerGroup;
  topics: Topics;
  schemas: Schemas;
  stateTopics: StateTopics;
  lostRuns: LostRuns;
  findResource: FindResource;
  clock: Clock;
}

/** Starts, edits, rebuilds and destroys pipelines. Each step is in the ledger first, so a new leader resumes it. */
export class Pipelines {
  readonly #deps: PipelinesDeps;
  /** By the run to be replaced, when its `rebuild` was first seen raised. */
  readonly #raised = new WeakMap<Run, { rebuild: number; at: number }>();

  constructor(deps: PipelinesDeps) {
    this.#deps = deps;
  }

  /** Carries out `decideUpdate`. */
  async ensure(session: LedgerSession, wanted: Wanted, update: Update): Promise<Problem | undefined> {
    const { spec, output } = wanted;
    const stored = session.state.pipeline(output);
    if (stored === undefined) return this.#firstRun(session, wanted);
    // An edit waits for the end of a hand-over, which only a rebuild beyond the new run's breaks off.
    const breaksOff = update.action === "rebuild" && spec.rebuild > (stored.replacement?.run.rebuild ?? 0);
    if (isHandingOver(stored) && !breaksOff) {
      await session.commit([putPipeline({ ...stored, ...standingOf(wanted) })]);
      return undefined;
    }
    if (update.action === "rebuild") return this.#rebuild(session, wanted, stored);
    if (update.action === "replace") return ensureReplacement(this.#deps, session, wanted, update.isTable);
    if (stored.run.checkpointsId === LOST_RUN && spec.startFrom === "Latest" && !stored.replacement)
      return this.#startWithoutErasing(session, wanted, stored);

    const alone = withoutReplacement(stored);
    const problem = update.action === "refuse" ? update.problem : cycleIn(session, wanted);
    const run = spec.rebuild > stored.run.rebuild ? { ...stored.run, rebuild: spec.rebuild } : stored.run;
    await session.commit([putPipeline(problem ? alone : { ...alone, ...entryFor(wanted, run) })]);
    return problem ?? this.#deps.stateTopics.verify(run);
  }

  /** Deletes a topic and, if it is derived, its pipeline's offsets and state. */
  async destroy(session: LedgerSession, topic: TopicEntry): Promise<Problem | undefined> {
    const { admin, names, workers, topics } = this.#deps;
    const stored = session.state.pipeline(topic);
    if (stored !== undefined) {
      const deleting: PipelineEntry = { ...stored, state: "deleting" };
      await session.commit([putPipeline(deleting), putTopic({ ...topic, state: "deleting" })]);
      const waiting = await workers.awaitStop(...allRunsOf(session.state, deleting));
      if (waiting !== undefined) return waiting;
      const erasures = await this.forget(stored);
      await deleteGroup(admin.cluster, names.exportGroup(stored.kafkaName));
      await session.commit([remove("pipeline", topicKey(stored))], erasures);
    }
    return this.#deps.schemas.release(session.state, topic) ?? topics.destroy(session, topic);
  }

  /**
   * Deletes a stopped pipeline's state, and gives what erases its checkpoints. Its export group stays, which tells the
   * next resource to adopt the topic that it holds a run's results.
   */
  async forget(stored: PipelineEntry | undefined): Promise<RecordContent[]> {
    if (stored === undefined) return [];
    for (const run of [stored.run, stored.next ?? {}]) await this.#deps.stateTopics.delete(run);
    return [
      currentRunRecord(stored.kafkaName, null, this.#deps.clock()),
      ...(await this.#erasuresOf(stored)),
      ...(await deleteDiscarded(this.#deps, withoutSideRuns(stored))),
    ];
  }

  async #firstRun(session: LedgerSession, wanted: Wanted): Promise<Problem | undefined> {
    const { lostRuns, clock } = this.#deps;
    const { spec, sources, output } = wanted;
    const early = startIsAhead(spec.startFrom, clock());
    if (early !== undefined) return early;
    const lost = spec.startFrom === "Latest" ? undefined : await lostRuns.find(session.state, output);
    if (lost === undefined) return this.#startWithoutErasing(session, wanted);

    // Recording the present `rebuild` is what lets a person raise it.
    const run: Run = {
      id: lost.id ?? newRunId(),
      rebuild: spec.rebuild,
      startFrom: spec.startFrom,
      sources: sources.map((source) => pin(source, [])),
      outputId: output.id,
      checkpointsId: LOST_RUN,
    };
    const cycle = cycleIn(session, wanted);
    if (cycle === undefined) await session.commit([putPipeline(entryFor(wanted, run))]);
    return cycle;
  }

  async #startWithoutErasing(
    session: LedgerSession,
    wanted: Wanted,
    previous?: PipelineEntry,
  ): Promise<Problem | undefined> {
    const obstacle = this.#obstacleTo(session, wanted);
    if (obstacle !== undefined) return obstacle;
    const steps = await this.#stateTopicsFor(session, wanted, wanted.output);
    if (steps instanceof Problem) return steps;
    const problem = await this.#startRun(session, wanted, steps, previous);
    if (problem?.reason === "Cycle") await this.#deps.stateTopics.delete({ steps });
    return problem;
  }

  /** Whatever can refuse the new run is asked before the intent, while the old run is whole and goes on. */
  async #rebuild(
    session: LedgerSession,
    wanted: Wanted,
    stored: PipelineEntry,
  ): Promise<Problem | undefined> {
    const { admin, workers, stateTopics, clock } = this.#deps;
    const { spec, sources } = wanted;
    const early = startIsAhead(spec.startFrom, clock());
    if (early !== undefined) return early;
    const hasBegun = stored.state === "rebuilding";
    const begun = hasBegun ? stored : await this.#intentToRebuild(session, wanted, stored);
    if (begun instanceof Problem) return begun;

    const output = { ...wanted.output, epoch: wanted.output.epoch + (hasBegun ? 0 : 1) };
    const steps = await this.#stateTopicsFor(session, wanted, output);
    if (steps instanceof Problem) return steps;
    await stateTopics.delete(stored.next ?? {}, { steps });
    const cycle = cycleIn(session, wanted);
    if (cycle !== undefined) {
      await stateTopics.delete({ steps });
      return cycle;
    }
    const next = { sources: sources.map(({ namespace, name }) => ({ namespace, name })), steps };
    const intent = { ...begun, next };
    // The new epoch stops the topic's readers in the same catalog that stops its writer.
    await session.commit([putPipeline(intent), putTopic(output)]);

    const waiting =
      (await workers.awaitStop(resolvePipeline(session.state, intent))) ??
      (await clearDiscarded(this.#deps, session, session.state.pipeline(intent) ?? intent)) ??
      this.#obstacleTo(session, wanted);
    if (waiting !== undefined) return waiting;
    // Retires the old run for any worker that is cut off from the catalog, and shows that we still lead.
    await session.commit([], [currentRunRecord(output.kafkaName, null, clock())]);
    await stateTopics.delete(stored.run);
    await truncate(admin, output, intent.cleanupPolicy);
    return this.#startRun(session, wanted, steps, intent);
  }

  async #intentToRebuild(
    { state }: LedgerSession,
    { spec, sources, output, owner }: Wanted,
    stored: PipelineEntry,
  ): Promise<PipelineEntry | Problem> {
    const { admin, workers, findResource } = this.#deps;
    const { run } = stored;
    const waitMs = sources.some(({ role }) => role === "derived") ? this.#msToWait(run, spec.rebuild) : 0;
    if (waitMs > 0) return new Problem("Pending", "Waiting to see whether a source is rebuilt too.", waitMs);

    const last = { run, checkpoints: await workers.checkpoints() };
    // A topic that was deleted has nothing left to lose.
    const intact = output.id === run.outputId;
    const refused = intact ? await rebuildWouldLoseRecords(admin.cluster, last, sources, spec) : undefined;
    if (refused !== undefined) {
      // A source that is being rebuilt looks truncated. Waiting for a new source here could make two edits wait for each other.
      const read = sources.filter(({ id }) => run.sources.some((pinned) => pinned.id === id));
      return sourcesUnsettled(state, read, findResource) ?? refused;
    }
    const cleanupPolicy = await policyToRestore(admin, output.kafkaName);
    const raised = { ...run, rebuild: Math.max(spec.rebuild, run.rebuild) };
    return { ...withoutSideRuns(stored), owner, state: "rebuilding", run: raised, cleanupPolicy };
  }

  #msToWait(run: Run, rebuild: number): number {
    const known = this.#raised.get(run);
    const at = known?.rebuild === rebuild ? known.at : performance.now();
    this.#raised.set(run, { rebuild, at });
    return at + SAME_APPLY_MS - performance.now();
  }

  #stateTopicsFor(
    { state }: LedgerSession,
    { sources, graph }: Wanted,
    output: TopicEntry,
  ): Promise<Run["steps"] | Problem> {
    const partitions = Math.max(...sources.map((source) => source.partitions));
    return this.#deps.stateTopics.create(state, output, graph, partitions);
  }

  #obstacleTo(session: LedgerSession, wanted: Wanted): Problem | undefined {
    return obstacleTo(session, wanted, this.#deps.findResource);
  }

  /** The caller has found no obstacle, so the offsets are read between two looks at the sources' epochs. */
  async #startRun(
    session: LedgerSession,
    wanted: Wanted,
    steps: Run["steps"],
    previous: PipelineEntry | undefined,
  ): Promise<Problem | undefined> {
    const { admin, clock } = this.#deps;
    const { spec, sources, output } = wanted;
    const run = newRun(
      session.state,
      wanted,
      await pinSources(admin.cluster, wanted, spec.startFrom),
      steps,
      previous,
    );
    const erasures = previous ? await this.#erasuresOf(previous) : [];
    const obstacle = (await sourceIsStale(admin, sources)) ?? this.#obstacleTo(session, wanted);
    if (obstacle !== undefined) return obstacle;
    await session.commit(
      [putPipeline({ ...entryFor(wanted, run), isFilling: spec.topic.serve || undefined })],
      [...erasures, currentRunRecord(output.kafkaName, run.id, clock())],
    );
    return undefined;
  }

  async #erasuresOf({ kafkaName: id, run }: PipelineEntry): Promise<RecordContent[]> {
    const [table, now] = [await this.#deps.workers.checkpoints(), this.#deps.clock()];
    return [...checkpointErasures(table, { id, run: run.id }, now), ...crashErasures(table, id, now)];
  }
}
