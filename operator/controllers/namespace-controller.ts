import { describeRef, NAMESPACE, type ResourceRef } from "../api/kinds.ts";
import { DETECTED_EVENTS, type NamespaceSpec } from "../api/namespace.ts";
import { Problem, REASONS, type Outcome } from "../api/reasons.ts";
import type { StatusFields } from "../api/status.ts";
import { declareNamespace, type DeclaredNamespace } from "../catalog/declare-namespace.ts";
import { admitsResource, isLive, statusOf } from "../catalog/resolver.ts";
import { putNamespace, putPipeline, remove } from "../ledger/changes.ts";
import type { NamespaceEntry, TopicEntry } from "../ledger/entries.ts";
import type { LedgerSession } from "../ledger/session.ts";
import type { LedgerState } from "../ledger/state.ts";
import { unreadableNamespace, unreadableWithin } from "../ledger/unreadable.ts";
import type { TopicRef } from "../plan/definition.ts";
import type { Controller, Report, Request } from "../reconcile/controller.ts";
import { decideNamespace, wantedTopics } from "./decisions/namespace.ts";
import { detectedEventsWarnings, ensureDetectedEvents } from "./pipelines/detected-events.ts";
import { recordRefusals, type Attempt } from "./refusals.ts";
import type { Services } from "./services.ts";
import { subject } from "./subjects.ts";

const IN_USE_POLL_MS = 500;
const MAX_NAMED = 5;

export class NamespaceController implements Controller<NamespaceSpec, DeclaredNamespace> {
  readonly kind = NAMESPACE;
  readonly #services: Services;

  constructor(services: Services) {
    this.#services = services;
  }

  declare(ref: ResourceRef, spec: NamespaceSpec): DeclaredNamespace {
    return declareNamespace(ref, spec, this.#services.installation);
  }

  async reconcile({ ref, declared, forced, dependOn }: Request<DeclaredNamespace>): Promise<Report> {
    const { installation, ledger, topics, schemas, access, quotas } = this.#services;
    dependOn(
      subject.ledger,
      subject.namespace(ref.name),
      subject.derivedTopics(ref.name),
      subject.acls(ref.name),
    );
    if (quotas.countsAnything(ref.kubernetesNamespace)) dependOn(subject.quota(ref.kubernetesNamespace));
    const session = await ledger.open();
    const wanted = wantedTopics(session.state, ref, declared);
    const decision = decideNamespace(ref, declared, { installation, ledger: session.state, quotas });
    await session.commit(decision.changes);
    if (decision.action === "refuse") {
      const { problem } = decision;
      await recordRefusals(
        session,
        ref,
        wanted.map((topic) => ({ ...topic, sources: [], problem })),
      );
      await access.settle(session, ref.name, forced);
      return { outcome: problem, fields: {} };
    }

    const detected = declared.detectedEvents && { namespace: ref.name, name: DETECTED_EVENTS };
    const listed = detected ? [...wanted, detected] : wanted;
    const names = new Set(listed.map(({ name }) => name));
    await this.#retain(
      session,
      ownTopics(session.state, ref).filter(({ name }) => !names.has(name)),
    );
    dependOn(...wanted.flatMap((topic) => [subject.topic(topic), subject.claim(topic.kafkaName)]));
    const problems = await all(wanted.map((topic) => topics.ensure(session, topic)));
    const attempts: Attempt[] = wanted.map((topic, index) => ({
      ...topic,
      sources: [],
      problem: problems[index],
    }));
    if (detected && declared.detectedEvents) {
      await topics.share(session, {
        ...detected,
        owner: ref,
        shareWith: declared.detectedEvents.topic.shareWith ?? [],
      });
      const problem =
        declared.problem ??
        (await ensureDetectedEvents(this.#services, session, ref, declared.detectedEvents, dependOn));
      attempts.push({ ...detected, kafkaName: declared.prefix + detected.name, sources: [], problem });
    }
    await recordRefusals(session, ref, attempts);
    await access.settle(session, ref.name, forced);

    const usable = wanted.filter((_, index) => (problems[index]?.reason ?? "Reassigning") === "Reassigning");
    const unregistered = await all(
      usable.map((topic) =>
        schemas.ensure(session, topic, topic.encoding, `spec.topics[${topic.name}]`, dependOn),
      ),
    );
    const found = new Set([
      ...unregistered,
      declared.problem,
      declared.forbiddenAccess,
      access.quotaProblemOf(ref.name),
      ...attempts.map(({ problem }) => problem),
    ]);
    const outcome = summarize([...found]) ?? this.#ready(declared, listed.length);
    const warnings = detected && (await detectedEventsWarnings(this.#services, session, ref, declared.spec));
    return { outcome, fields: { ...fieldsOf(session.state, declared, listed), warnings } };
  }

  finalize(request: Request<DeclaredNamespace>): Promise<Problem | undefined> {
    return this.#leave(request);
  }

  abandon(request: Request<undefined>): Promise<Problem | undefined> {
    return this.#leave(request);
  }

  async #leave({
    ref,
    declared,
    forced,
  }: Request<DeclaredNamespace | undefined>): Promise<Problem | undefined> {
    const { ledger, access } = this.#services;
    const session = await ledger.open();
    await recordRefusals(session, ref, []);
    // Once mended, the entry would grant its ACLs again for a resource that is gone.
    const unreadable = unreadableNamespace(session.state, ref.name);
    if (unreadable !== undefined) return unreadable;
    const entry = session.state.namespace(ref.name);
    // A resource that lost its claim owns nothing, whatever its deletionPolicy says.
    if (
      entry?.kubernetesNamespace !== ref.kubernetesNamespace ||
      (declared && entry.prefix !== declared.prefix)
    )
      return undefined;

    // This alone stops its pipelines and withdraws its ACLs.
    const destroys = declared?.spec.deletionPolicy === "Delete";
    await session.commit([putNamespace({ ...entry, state: destroys ? "deleting" : "retained" })]);
    await access.settle(session, ref.name, forced);
    if (destroys)
      return unreadableWithin(session.state, ref.name) ?? this.#inUse(entry) ?? this.#destroy(session, entry);
    await this.#retain(session, ownTopics(session.state, ref));
    return undefined;
  }

  async #retain(session: LedgerSession, topics: TopicEntry[]): Promise<void> {
    const filling = topics
      .flatMap((topic) => session.state.pipeline(topic) ?? [])
      .filter(({ state }) => state === "running");
    await session.commit(filling.map((pipeline) => putPipeline({ ...pipeline, state: "retained" })));
    await all(topics.map((topic) => this.#services.topics.retain(session, topic)));
  }

  #ready({ spec }: DeclaredNamespace, count: number): Outcome {
    const unenforced = spec.access?.length && !this.#services.access.enforced;
    const caveat = unenforced ? " The cluster has no authorizer, so spec.access is not enforced." : "";
    return {
      reason: "Ready",
      message: `${count} ${count === 1 ? "topic matches" : "topics match"} the spec.${caveat}`,
    };
  }

  #inUse(entry: NamespaceEntry): Problem | undefined {
    const members = this.#services
      .membersOf(entry.name)
      .filter((ref) => admitsResource(entry, ref.kubernetesNamespace));
    if (members.length === 0) return undefined;
    const named = abridge(members.map(describeRef).sort(), ", ");
    return new Problem(
      "InUse",
      `These still belong to it: ${named}; delete them, or set deletionPolicy: Retain.`,
      IN_USE_POLL_MS,
    );
  }

  async #destroy(session: LedgerSession, { name }: NamespaceEntry): Promise<Problem | undefined> {
    const { pipelines } = this.#services;
    const problem = summarize(
      await all(session.state.topicsOf(name).map((topic) => pipelines.destroy(session, topic))),
    );
    if (problem === undefined) await session.commit([remove("namespace", name)]);
    return problem;
  }
}

function ownTopics(ledger: LedgerState, { name }: ResourceRef): TopicEntry[] {
  return ledger
    .topicsOf(name)
    .filter(({ owner, state }) => owner.kind === "Namespace" && state !== "retained");
}

function fieldsOf(ledger: LedgerState, { prefix }: DeclaredNamespace, wanted: TopicRef[]): StatusFields {
  const topics = wanted.map((topic) => ledger.topic(topic)).filter((entry) => isLive(ledger, entry));
  const own = topics.filter(({ owner }) => owner.kind === "Namespace");
  return {
    prefix,
    topics: own.map((topic) => ({ name: topic.name, ...statusOf(ledger, topic) })),
  };
}

/** One problem for many. What needs a person comes first, and the soonest retry holds. */
function summarize(found: (Problem | undefined)[]): Problem | undefined {
  const needsPerson = ({ reason }: Problem): number => Number(REASONS[reason].phase === "stalled");
  const problems = found.filter((it) => it !== undefined).sort((a, b) => needsPerson(b) - needsPerson(a));
  if (problems[0] === undefined) return undefined;
  const retries = problems.flatMap(({ retryAfterMs }) => retryAfterMs ?? []);
  const message = abridge([...new Set(problems.map((it) => it.message))], " ");
  return new Problem(problems[0].reason, message, retries.length > 0 ? Math.min(...retries) : undefined);
}

function abridge(items: string[], separator: string): string {
  const rest = items.length > MAX_NAMED ? ` (and ${items.length - MAX_NAMED} more)` : "";
  return items.slice(0, MAX_NAMED).join(separator) + rest;
}

/** Like `Promise.all`, but a failure waits for the rest, so that no step runs on into the next reconcile. */
async function all<Result>(steps: Promise<Result>[]): Promise<Result[]> {
  await Promise.allSettled(steps);
  return Promise.all(steps);
}
