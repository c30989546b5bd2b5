import type { DerivedSpec } from "../api/derived.ts";
import { sameRef, type Kind, type ResourceRef } from "../api/kinds.ts";
import { DEAD_LETTERS } from "../api/namespace.ts";
import { Problem, REASONS, type Outcome } from "../api/reasons.ts";
import { admitsResource, planOf, resolvePipeline, statusOf } from "../catalog/resolver.ts";
import { allRunsOf } from "../catalog/side-runs.ts";
import { putPipeline } from "../ledger/changes.ts";
import type { PipelineEntry, TopicEntry } from "../ledger/entries.ts";
import type { LedgerSession } from "../ledger/session.ts";
import { unreadablePipeline, unreadableTopic } from "../ledger/unreadable.ts";
import type { TopicRef } from "../plan/definition.ts";
import type { Controller, Report, Request } from "../reconcile/controller.ts";
import { Declaration } from "./decisions/declaration.ts";
import { permittedPolicy } from "./decisions/grants.ts";
import { derive } from "./pipelines/derive.ts";
import { isHandingOver } from "./pipelines/hand-over.ts";
import { gistWhile } from "./progress/figures-damper.ts";
import { pipelineWarnings } from "./progress/pipeline-warnings.ts";
import { runStatusOf } from "./progress/run-status.ts";
import { stalledSourceOf } from "./progress/stalled-sources.ts";
import { recordRefusals } from "./refusals.ts";
import type { Services } from "./services.ts";
import { subject } from "./subjects.ts";

/** Workers that cannot get the catalog must not hold up a deletion that destroys nothing. */
const RETIRE_PATIENCE_MS = 15_000;
const HAND_OVER_PATIENCE_MS = 600_000;
const HAND_OVER_POLL_MS = 200;

/** Reconciles a MaterializedTopic or a Subscription. They differ only in how the query is spelt. */
export class DerivedController implements Controller<DerivedSpec, Declaration> {
  readonly kind: Kind<DerivedSpec>;
  readonly #services: Services;
  /** The entries that the workers are known to have stopped, so that a suspended resource asks only once. */
  readonly #stopped = new WeakSet<PipelineEntry>();

  constructor(kind: Kind<DerivedSpec>, services: Services) {
    this.kind = kind;
    this.#services = services;
  }

  declare({ name }: ResourceRef, spec: DerivedSpec): Declaration {
    return new Declaration(name, spec);
  }

  async reconcile(request: Request<Declaration>): Promise<Report> {
    const { ledger, access, quotas } = this.#services;
    const { ref, generation, declared, forced, dependOn } = request;
    const { spec, output } = declared;
    const subjectsOf = (it: TopicRef): string[] => [subject.namespace(it.namespace), subject.topic(it)];
    dependOn(subject.ledger, ...[output, { ...output, name: DEAD_LETTERS }].flatMap(subjectsOf));
    if (quotas.countsAnything(ref.kubernetesNamespace)) dependOn(subject.quota(ref.kubernetesNamespace));
    const session = await ledger.open();

    await this.#applySwitches(session, request);
    const pipeline = declared.pipelineIn(session.state);
    const sources = pipeline instanceof Problem ? [] : pipeline.sources;
    dependOn(...declared.topics.flatMap((it) => [...subjectsOf(it), subject.pipeline(it)]));
    const problem =
      pipeline instanceof Problem
        ? pipeline
        : await derive(this.#services, session, { owner: ref, generation, spec, output, pipeline }, dependOn);
    const kafkaName =
      spec.topic.kafkaName ?? session.state.namespace(output.namespace)?.prefix.concat(output.name);
    await recordRefusals(session, ref, [{ ...output, kafkaName, sources, problem }]);
    const outcome = await this.#advance(session, request, problem);
    await access.settle(session, output.namespace, forced);
    return this.#report(session, request, outcome);
  }

  /** Takes the pipeline's side work on, and says how the resource stands. `problem` is what `derive` has met. */
  async #advance(
    session: LedgerSession,
    { ref, declared: { spec, output }, dependOn }: Request<Declaration>,
    problem: Problem | undefined,
  ): Promise<Outcome> {
    const { sideWork } = this.#services;
    const current = (): PipelineEntry | undefined => owned(session.state.pipeline(output), ref);
    const stored = current();
    if (stored === undefined) return problem ?? new Problem("Pending", "Starting.");
    dependOn(subject.progress(stored.kafkaName), subject.workers);
    const isCurrent = (problem?.reason ?? "Reassigning") === "Reassigning";
    const beside = await sideWork.advance(session, stored, isCurrent);
    // The spec may have been edited during the hand-over that has now ended.
    if (stored.replacement && !current()?.replacement)
      return new Problem("Pending", "The new run is starting.", 0);
    if (problem !== undefined)
      return new Problem(problem.reason, problem.message, problem.retryAfterMs ?? beside?.retryAfterMs);

    const advanced = current() ?? stored;
    const outcome = beside ?? (await this.#progress(session, advanced, dependOn));
    if (!["Ready", "SourceStalled"].includes(outcome.reason)) return outcome;
    const refused = await sideWork.beginReplay(session, advanced, spec);
    return (
      refused ??
      (current()?.replay
        ? new Problem("Replaying", "Dead letters are being replayed.", current() === advanced ? undefined : 0)
        : outcome)
    );
  }

  async finalize(
    { ref, declared: { spec, output }, forced }: Request<Declaration>,
    waitedMs: number,
  ): Promise<Problem | undefined> {
    const { installation, ledger, pipelines, claims, access } = this.#services;
    const session = await ledger.open();
    await recordRefusals(session, ref, []);
    const unreadable =
      spec.deletionPolicy === "Delete" ? unreadablePipeline(session.state, output) : undefined;
    if (unreadable !== undefined) return unreadable;
    // A resource that lost its claim owns nothing, whatever its deletionPolicy says.
    const topic = owned(session.state.topic(output), ref);
    let waiting: Problem | undefined;
    const policy =
      topic && isAdmitted(session, ref, output)
        ? permittedPolicy(topic, spec.deletionPolicy, installation)
        : "Retain";
    if (topic !== undefined && policy === "Delete") {
      waiting = await pipelines.destroy(session, topic);
    } else if (topic !== undefined) {
      waiting = await this.#retain(session, topic, waitedMs);
      if (waiting === undefined && policy === "Release") await claims.release(session, topic);
    } else if (unreadableTopic(session.state, output)) {
      // Or mending the topic's entry would start a pipeline that has no resource.
      waiting = await this.#retire(session, owned(session.state.pipeline(output), ref), waitedMs);
    }
    await access.settle(session, output.namespace, forced);
    return waiting;
  }

  async abandon({ ref, forced }: Request<undefined>, waitedMs: number): Promise<Problem | undefined> {
    const { ledger, access } = this.#services;
    const session = await ledger.open();
    await recordRefusals(session, ref, []);
    let waiting: Problem | undefined;
    for (const topic of [...session.state.table("topic").values()].filter((it) => owned(it, ref))) {
      waiting ??= await this.#retain(session, topic, waitedMs);
      await access.settle(session, topic.namespace, forced);
    }
    return waiting;
  }

  async #retain(session: LedgerSession, topic: TopicEntry, waitedMs: number): Promise<Problem | undefined> {
    const waiting = await this.#retire(session, session.state.pipeline(topic), waitedMs);
    if (waiting === undefined) await this.#services.topics.retain(session, topic);
    return waiting;
  }

  /** `suspend`, `shareWith` and `serve` are how people stop harm, so they act even when the rest of the spec cannot. */
  async #applySwitches(
    session: LedgerSession,
    { ref, declared: { spec, output } }: Request<Declaration>,
  ): Promise<void> {
    if (!isAdmitted(session, ref, output)) return;
    await this.#services.topics.share(session, {
      ...output,
      owner: ref,
      shareWith: spec.topic.shareWith ?? [],
      serve: spec.topic.serve || undefined,
    });
    const stored = owned(session.state.pipeline(output), ref);
    const [from, to] = spec.suspend
      ? (["running", "suspended"] as const)
      : (["suspended", "running"] as const);
    if (stored?.state === from) await session.commit([putPipeline({ ...stored, state: to })]);
  }

  /** The topic and its figures are shown whatever the outcome, since an older query may be filling it. */
  async #report(
    session: LedgerSession,
    { ref, declared, dependOn }: Request<Declaration>,
    outcome: Outcome,
  ): Promise<Report> {
    const { access } = this.#services;
    const topic = owned(session.state.topic(declared.output), ref);
    const stored = owned(session.state.pipeline(declared.output), ref);
    if (topic?.id === undefined) return { outcome, fields: {} };
    const { kafkaName, id } = topic;
    const figures = stored && (await this.#figures(session, stored, declared, dependOn));
    const fields = {
      topic: statusOf(session.state, { ...topic, id }),
      ...figures?.fields,
    };
    return { outcome, fields, gist: figures?.gist, protection: access.protectionOf(kafkaName) };
  }

  async #figures(
    { state }: LedgerSession,
    stored: PipelineEntry,
    declared: Declaration,
    dependOn: Request<Declaration>["dependOn"],
  ): Promise<Pick<Report, "fields" | "gist">> {
    const [{ spec }, pipeline] = [declared, declared.pipelineIn(state)];
    const { figures, observed, atRest } = await this.#services.lagReporter.of(state, stored);
    const asked = {
      declared: pipeline instanceof Problem ? undefined : pipeline,
      ignored: spec.ignoreWarnings,
      shapeOf: (topic: TopicEntry) => this.#services.schemas.shapeOf(state, topic, dependOn),
    };
    const warnings = pipelineWarnings(state, stored, observed, asked);
    const fields = await runStatusOf(this.#services, state, stored, figures);
    return { fields: { ...fields, warnings }, gist: gistWhile(atRest, spec) };
  }

  async #progress(
    { state }: LedgerSession,
    stored: PipelineEntry,
    dependOn: Request<Declaration>["dependOn"],
  ): Promise<Outcome> {
    const { workers } = this.#services;
    const listed = resolvePipeline(state, stored);
    if (listed.plan !== undefined) {
      const own = await workers.progressOf(listed, listed.plan);
      return own instanceof Problem
        ? own
        : ((await stalledSourceOf(this.#services, state, stored, dependOn)) ?? own);
    }
    const obstacle = planOf(state, stored);
    // A suspended pipeline waits for nothing, but a person should still hear of what would stop it.
    const matters = ({ reason }: Problem): boolean =>
      stored.state === "running" || REASONS[reason].phase === "stalled";
    if (obstacle instanceof Problem && matters(obstacle)) return obstacle;
    const waiting = this.#stopped.has(stored)
      ? undefined
      : await workers.awaitStop(...allRunsOf(state, stored));
    if (waiting === undefined) this.#stopped.add(stored);
    return (
      waiting ??
      new Problem("Suspended", "spec.suspend is set; unset it to go on from where the pipeline stopped.")
    );
  }

  /** Waits for the workers too, so that nothing more is written once the resource has gone. */
  async #retire(
    session: LedgerSession,
    stored: PipelineEntry | undefined,
    waitedMs: number,
  ): Promise<Problem | undefined> {
    // A rebuild that has begun stays as it is, to be finished if the resource comes back.
    if (stored === undefined || stored.state === "retained" || stored.state === "rebuilding")
      return undefined;
    const { sideWork, workers } = this.#services;
    // Or the topic would be left with rows of both runs.
    if (isHandingOver(stored) && stored.state === "running" && waitedMs < HAND_OVER_PATIENCE_MS) {
      await sideWork.advance(session, stored, false);
      return new Problem("Replacing", `A new run is taking ${stored.kafkaName} over.`, HAND_OVER_POLL_MS);
    }
    const suspended: PipelineEntry = { ...stored, state: "suspended" };
    await session.commit([putPipeline(suspended)]);
    const runs = allRunsOf(session.state, suspended);
    const waiting = waitedMs > RETIRE_PATIENCE_MS ? undefined : await workers.awaitStop(...runs);
    if (waiting === undefined) await session.commit([putPipeline({ ...stored, state: "retained" })]);
    return waiting;
  }
}

/** A resource that `allowFrom` no longer admits may neither share nor destroy what it made in the Namespace. */
function isAdmitted({ state }: LedgerSession, ref: ResourceRef, output: TopicRef): boolean {
  const namespace = state.namespace(output.namespace);
  return namespace !== undefined && admitsResource(namespace, ref.kubernetesNamespace);
}

function owned<Entry extends { owner: ResourceRef }>(
  entry: Entry | undefined,
  ref: ResourceRef,
): Entry | undefined {
  return entry !== undefined && sameRef(entry.owner, ref) ? entry : undefined;
}
