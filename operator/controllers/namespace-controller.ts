import type { DeletionPolicy } from "../api/fields.ts";
import {
  CLOSED_ANNOTATION,
  describeRef,
  NAMESPACE,
  SIGN_UP_ANNOTATION,
  type ResourceRef,
} from "../api/kinds.ts";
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
import { topicsNamedIn, unknownTopicWarning } from "./decisions/access.ts";
import { permittedPolicy } from "./decisions/grants.ts";
import { decideNamespace, droppedTopics, wantedTopics } from "./decisions/namespace.ts";
import { detectedEventsWarnings, ensureDetectedEvents } from "./pipelines/detected-events.ts";
import { publishedFingerprint } from "./progress/run-status.ts";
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

  async reconcile({
    ref,
    annotations,
    declared,
    forced,
    dependOn,
  }: Request<DeclaredNamespace>): Promise<Report> {
    const { installation, ledger, topics, claims, schemas, access, users, quotas } = this.#services;
    dependOn(
      subject.ledger,
      subject.namespace(ref.name),
      subject.derivedTopics(ref.name),
      subject.acls(ref.name),
    );
    if (quotas.countsAnything(ref.kubernetesNamespace)) dependOn(subject.quota(ref.kubernetesNamespace));
    const session = await ledger.open();
    const wanted = wantedTopics(session.state, ref, declared);
    const decision = decideNamespace(
      ref,
      declared,
      { installation, ledger: session.state, quotas },
      SIGN_UP_ANNOTATION in annotations,
    );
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
    const undisposed = await this.#dispose(session, droppedTopics(session.state, ref, declared), "Retain");
    if (decision.problem !== undefined) dependOn(subject.grantees);
    await all(wanted.map((topic) => claims.inherit(session, topic)));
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
        deletionPolicy: declared.detectedEvents.topic.deletionPolicy,
      });
      const problem =
        declared.problem ??
        (await ensureDetectedEvents(this.#services, session, ref, declared.detectedEvents, dependOn));
      attempts.push({
        ...detected,
        kafkaName: declared.detectedEvents.topic.kafkaName ?? declared.prefix + detected.name,
        sources: [],
        problem,
      });
    }
    await recordRefusals(session, ref, attempts);
    const ofUsers = await users.settle(session, ref, declared.users);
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
      decision.problem,
      undisposed,
      ...ofUsers,
      access.quotaProblemOf(ref.name),
      ...attempts.map(({ problem }) => problem),
    ]);
    const outcome = summarize([...found]) ?? this.#ready(declared, listed.length);
    const { ignoreWarnings } = declared.spec;
    dependOn(...topicsNamedIn(ref.name, declared.grants).map(subject.topic));
    const unknown = unknownTopicWarning(ref.name, declared.grants, session.state);
    const ofEvents = detected && (await detectedEventsWarnings(this.#services, session, ref, declared.spec));
    const warnings =
      unknown && !ignoreWarnings?.includes(unknown.reason) ? [...(ofEvents ?? []), unknown] : ofEvents;
    return { outcome, fields: { ...fieldsOf(session.state, ref, declared, listed), warnings } };
  }

  finalize(request: Request<DeclaredNamespace>): Promise<Problem | undefined> {
    return this.#leave(request);
  }

  abandon(request: Request<undefined>): Promise<Problem | undefined> {
    return this.#leave(request);
  }

  async #leave({
    ref,
    annotations,
    declared,
    forced,
  }: Request<DeclaredNamespace | undefined>): Promise<Problem | undefined> {
    const { ledger, access, users } = this.#services;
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
    const policy = declared?.spec.deletionPolicy ?? "Retain";
    const left = { ...entry, isClosed: CLOSED_ANNOTATION in annotations || entry.isClosed };
    await session.commit([putNamespace({ ...left, state: policy === "Delete" ? "deleting" : "retained" })]);
    await access.settle(session, ref.name, forced);
    const obstacle =
      summarize(await users.settle(session, ref, [])) ??
      (policy === "Delete" ? (unreadableWithin(session.state, ref.name) ?? this.#inUse(entry)) : undefined);
    if (obstacle !== undefined) return obstacle;

    // The spec may have changed since the ledger last had it. One that cannot be read destroys nothing.
    const given = new Map(declared?.spec.topics?.map((it) => [it.name, it.deletionPolicy]));
    const isConcerned = ({ owner, state }: TopicEntry): boolean =>
      policy === "Delete" || (state === "retained" ? policy === "Release" : owner.kind === "Namespace");
    const topics = session.state
      .topicsOf(ref.name)
      .filter(isConcerned)
      .map((topic) =>
        declared === undefined || (topic.owner.kind === "Namespace" && given.has(topic.name))
          ? { ...topic, deletionPolicy: given.get(topic.name) }
          : topic,
      );
    const problem = await this.#dispose(session, topics, policy);
    if (problem !== undefined || policy === "Retain") return problem;
    const isEmpty = session.state.topicsOf(ref.name).length === 0;
    await session.commit([
      isEmpty ? remove("namespace", ref.name) : putNamespace({ ...left, state: "retained" }),
    ]);
    return undefined;
  }

  /** Does to each topic as its own policy says, or else as `fallback` does. */
  async #dispose(
    session: LedgerSession,
    entries: TopicEntry[],
    fallback: DeletionPolicy,
  ): Promise<Problem | undefined> {
    const { installation, topics, claims, pipelines } = this.#services;
    const disposing = entries.map(async (topic) => {
      const policy = permittedPolicy(topic, topic.deletionPolicy ?? fallback, installation);
      if (policy === "Delete") return pipelines.destroy(session, topic);
      const filling = session.state.pipeline(topic);
      if (filling?.state === "running")
        await session.commit([putPipeline({ ...filling, state: "retained" })]);
      await topics.retain(session, topic);
      if (policy === "Release") await claims.release(session, topic);
      return undefined;
    });
    return summarize(await all(disposing));
  }

  #ready({ grants }: DeclaredNamespace, count: number): Outcome {
    const unenforced = grants.length > 0 && !this.#services.access.enforced;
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
}

const byName = (a: { name: string }, b: { name: string }): number => (a.name < b.name ? -1 : 1);

function fieldsOf(
  ledger: LedgerState,
  ref: ResourceRef,
  { prefix }: DeclaredNamespace,
  wanted: TopicRef[],
): StatusFields {
  const topics = wanted.map((topic) => ledger.topic(topic)).filter((entry) => isLive(ledger, entry));
  const own = topics.filter(({ owner }) => owner.kind === "Namespace");
  const retained = ledger.topicsOf(ref.name).filter(({ state }) => state === "retained");
  const retainedTopics = retained.map(({ name, kafkaName }) => ({ name, kafkaName })).sort(byName);
  const users = ledger
    .usersOf(ref.name)
    .filter(({ secretVersion }) => secretVersion !== undefined)
    .map(({ name, kafkaName, secretName }) => ({ name, principal: `User:${kafkaName}`, secretName }))
    .sort(byName);
  const detecting = ledger.pipeline({ namespace: ref.name, name: DETECTED_EVENTS });
  return {
    prefix,
    fingerprint: detecting && publishedFingerprint(ledger, detecting),
    users: users.length > 0 ? users : undefined,
    retainedTopics: retained.length > 0 ? retainedTopics : undefined,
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
