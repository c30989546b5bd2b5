import { describeRef, NAMESPACE, type ResourceRef } from "../api/kinds.ts";
import { DEFAULT_NAMESPACE, type NamespaceSpec } from "../api/namespace.ts";
import { Problem, REASONS, type Outcome } from "../api/reasons.ts";
import type { StatusFields } from "../api/status.ts";
import { declareNamespace, standardPrefix, type DeclaredNamespace } from "../catalog/declare-namespace.ts";
import type { DeclaredTopic } from "../catalog/declared-topic.ts";
import { mayReach } from "../catalog/installation.ts";
import { admitsResource, isLive } from "../catalog/resolver.ts";
import { putNamespace, remove } from "../ledger/changes.ts";
import type { NamespaceEntry, TopicEntry } from "../ledger/entries.ts";
import type { LedgerSession } from "../ledger/session.ts";
import type { LedgerState } from "../ledger/state.ts";
import type { Controller, Report, Request } from "../reconcile/controller.ts";
import { foreignTopicRefusal } from "./claim-checks.ts";
import { recordRefusals } from "./refusals.ts";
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
    const { ledger, topics, access } = this.#services;
    dependOn(subject.ledger, subject.namespace(ref.name), subject.derivedTopics(ref.name));
    const session = await ledger.open();
    const wanted = wantedTopics(session.state, ref, declared);
    const refused = await this.#claim(session, ref, declared);
    if (refused !== undefined) {
      await recordRefusals(
        session,
        ref,
        wanted.map((topic) => ({ ...topic, sources: [], problem: refused })),
      );
      await access.settle(session, ref.name, forced);
      return { outcome: refused, fields: {} };
    }

    const names = new Set(wanted.map(({ name }) => name));
    const dropped = ownTopics(session.state, ref).filter(({ name }) => !names.has(name));
    await all(dropped.map((entry) => topics.retain(session, entry)));
    dependOn(...wanted.flatMap((topic) => [subject.topic(topic), subject.claim(topic.kafkaName)]));
    const problems = await all(wanted.map((topic) => topics.ensure(session, topic)));
    await recordRefusals(
      session,
      ref,
      wanted.map((topic, index) => ({ ...topic, sources: [], problem: problems[index] })),
    );
    await access.settle(session, ref.name, forced);

    const outcome = summarize([declared.problem, ...problems]) ?? this.#ready(declared, wanted.length);
    return { outcome, fields: fieldsOf(session.state, declared, wanted) };
  }

  async finalize({ ref, declared, forced }: Request<DeclaredNamespace>): Promise<Problem | undefined> {
    const { ledger, topics, access } = this.#services;
    const session = await ledger.open();
    await recordRefusals(session, ref, []);
    const entry = session.state.namespace(ref.name);
    // A resource that lost its claim owns nothing, whatever its deletionPolicy says.
    if (entry?.kubernetesNamespace !== ref.kubernetesNamespace || entry.prefix !== declared.prefix)
      return undefined;

    // This alone stops its pipelines and withdraws its ACLs.
    const destroys = declared.spec.deletionPolicy === "Delete";
    await session.commit([putNamespace({ ...entry, state: destroys ? "deleting" : "retained" })]);
    await access.settle(session, ref.name, forced);
    if (destroys) return this.#inUse(entry) ?? this.#destroy(session, entry);
    await all(ownTopics(session.state, ref).map((topic) => topics.retain(session, topic)));
    return undefined;
  }

  async #claim(
    session: LedgerSession,
    ref: ResourceRef,
    { spec, prefix }: DeclaredNamespace,
  ): Promise<Problem | undefined> {
    const { installation } = this.#services;
    const { name, kubernetesNamespace } = ref;
    const entry = session.state.namespace(name);
    const isHome = entry?.kubernetesNamespace === kubernetesNamespace;
    if (entry && !isHome && !(entry.state === "retained" && admitsResource(entry, kubernetesNamespace))) {
      const held = entry.state === "retained" ? "is retained for" : "belongs to";
      const message = `The Namespace ${name} ${held} the Kubernetes namespace ${entry.kubernetesNamespace}; choose another name.`;
      return new Problem("NamespaceConflict", message);
    }
    if (entry && entry.prefix !== prefix && session.state.topicsOf(name).length > 0) {
      const message = `The topics of ${name} have the prefix "${entry.prefix}", which cannot change; create the resource with that spec.prefix.`;
      return new Problem("InvalidConfig", message);
    }
    // The default Namespace's prefix is the start of every other's.
    const isStandard = prefix === standardPrefix(installation, name) && name !== DEFAULT_NAMESPACE;
    if (!isStandard && !mayReach(installation, kubernetesNamespace, prefix)) {
      if (entry && isHome) await session.commit([putNamespace({ ...entry, state: "retained" })]);
      return foreignTopicRefusal(
        name === DEFAULT_NAMESPACE ? "The name default" : "spec.prefix",
        prefix,
        kubernetesNamespace,
      );
    }
    const { allowFrom = [], access = [] } = spec;
    await session.commit([
      putNamespace({ name, prefix, kubernetesNamespace, allowFrom, access, state: "active" }),
    ]);
    return undefined;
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

function wantedTopics(
  ledger: LedgerState,
  { name }: ResourceRef,
  { topics, deadLetters }: DeclaredNamespace,
): DeclaredTopic[] {
  const needsDeadLetters =
    deadLetters &&
    (ledger.topic(deadLetters) ?? ledger.topicsOf(name).some(({ role }) => role === "derived"));
  return needsDeadLetters ? [...topics, deadLetters] : topics;
}

function ownTopics(ledger: LedgerState, { name }: ResourceRef): TopicEntry[] {
  return ledger.topicsOf(name).filter(({ role, state }) => role !== "derived" && state !== "retained");
}

function fieldsOf(ledger: LedgerState, { prefix }: DeclaredNamespace, wanted: DeclaredTopic[]): StatusFields {
  const topics = wanted.map((topic) => ledger.topic(topic)).filter((entry) => isLive(ledger, entry));
  const own = topics.filter(({ role }) => role !== "derived");
  return {
    prefix,
    topics: own.map(({ name, kafkaName, id, partitions }) => ({ name, kafkaName, id, partitions })),
  };
}

/** One problem for many. What needs a person comes first, and the soonest retry holds. */
function summarize(found: (Problem | undefined)[]): Problem | undefined {
  const needsPerson = ({ reason }: Problem): number => Number(REASONS[reason].phase === "stalled");
  const problems = found.filter((it) => it !== undefined).sort((a, b) => needsPerson(b) - needsPerson(a));
  if (problems[0] === undefined) return undefined;
  const retries = problems.flatMap(({ retryAfterMs }) => retryAfterMs ?? []);
  const message = abridge(
    problems.map((it) => it.message),
    " ",
  );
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
