/** Carries out the operator's decisions on a ledger in memory, with a Kafka that makes every topic it is asked for. */
import type { DerivedSpec } from "../api/derived.ts";
import type { DeletionPolicy } from "../api/fields.ts";
import type { ResourceRef } from "../api/kinds.ts";
import { DETECTED_EVENTS, type NamespaceSpec } from "../api/namespace.ts";
import { Problem } from "../api/reasons.ts";
import { COMPACTED, isCompacted } from "../api/topic-config.ts";
import { declareNamespace, type DeclaredNamespace, type DeclaredUser } from "../catalog/declare-namespace.ts";
import type { DeclaredTopic } from "../catalog/declared-topic.ts";
import { isLive } from "../catalog/resolver.ts";
import { putPipeline, putTopic, putUser, remove, type Change } from "../ledger/changes.ts";
import type { TopicEntry } from "../ledger/entries.ts";
import { topicKey, type TopicRef } from "../plan/definition.ts";
import { limitsOf, retentionOf } from "../protocol/topics.ts";
import type { Observed } from "./decisions/decision.ts";
import { Declaration } from "./decisions/declaration.ts";
import {
  decideDerivation,
  detectedEventsOf,
  inNamespaceTerms,
  type Derivation,
} from "./decisions/derivation.ts";
import { permittedPolicy } from "./decisions/grants.ts";
import { decideNamespace, droppedTopics, wantedTopics } from "./decisions/namespace.ts";
import { decideTopic, type ExistingTopic } from "./decisions/topic.ts";
import { decideUpdate, type Update } from "./decisions/update.ts";
import { decideRates, decideUser } from "./decisions/user.ts";
import { entryFor, newRun, pin } from "./pipelines/runs.ts";
import { refusalsOf } from "./refusals.ts";

interface DesiredNamespace {
  ref: ResourceRef;
  declared: DeclaredNamespace;
}

export interface DesiredPipeline {
  ref: ResourceRef;
  generation: number;
  declared: Declaration;
}

/** A problem that the operator would report. One about the `spec` names its field in its message. */
export interface Finding {
  problem: Problem;
  about: "spec" | "namespace" | "source" | "topic";
  /** The topic that the resource does not get because of it. */
  topic?: TopicRef;
  source?: TopicRef;
}

/** What Kafka has under the name of a topic that the ledger does not record. */
export type Describe = (topic: DeclaredTopic) => ExistingTopic | undefined;

/** A topic to read or adopt exists, with the fewest partitions that its spec allows. No other does. */
export const assumeInKafka: Describe = ({ role, adopt, kafkaName, partitions = 1 }) =>
  role === "external" || adopt ? { id: kafkaName, partitions } : undefined;

const DRY_RUN = "dry";

/** The SQL parser must be loaded. */
export class DryReconciler {
  /** These three are by `topicKey`: each topic as it is asked for, what became of its run, and of one that was dropped. */
  readonly topics = new Map<string, DeclaredTopic>();
  readonly updates = new Map<string, Update>();
  readonly disposals = new Map<string, { topic: TopicEntry; policy: DeletionPolicy }>();
  readonly #observed: Observed;
  readonly #describe: Describe;
  readonly #isKnown: (topic: TopicRef) => boolean;
  readonly #namespaces: DesiredNamespace[] = [];
  readonly #pipelines: DesiredPipeline[] = [];

  /** `isKnown` is false for a topic that is only assumed to exist, and so may be a stream or a table. */
  constructor(observed: Observed, describe: Describe, isKnown: (topic: TopicRef) => boolean = () => true) {
    this.#isKnown = isKnown;
    this.#observed = observed;
    this.#describe = describe;
  }

  addNamespace(ref: ResourceRef, spec: NamespaceSpec): void {
    this.#namespaces.push({ ref, declared: declareNamespace(ref, spec, this.#observed.installation) });
  }

  addPipeline(ref: ResourceRef, spec: DerivedSpec, generation = 0): DesiredPipeline {
    const desired = { ref, generation, declared: new Declaration(ref.name, spec) };
    desired.declared.pipelineIn(this.#observed.ledger);
    this.#pipelines.push(desired);
    return desired;
  }

  /** Reconciles until nothing changes, since a later claim can take an external topic away, or close a loop. */
  run(): Map<ResourceRef, Finding[]> {
    const { ledger } = this.#observed;
    const findings = new Map<ResourceRef, Finding[]>();
    for (let revision = -1; revision !== ledger.revision;) {
      revision = ledger.revision;
      for (const it of this.#namespaces) findings.set(it.ref, this.#reconcileNamespace(it));
      for (const it of this.#sourcesFirst()) {
        const { output } = it.declared;
        const isFirst = !ledger.topicsOf(output.namespace).some(({ role }) => role === "derived");
        findings.set(it.ref, this.#reconcilePipeline(it));
        // Its Namespace now makes dead_letters, which has its place in the quotas before the next pipeline.
        if (isFirst && ledger.pipeline(output))
          for (const home of this.#namespaces)
            if (home.ref.name === output.namespace) this.#reconcileNamespace(home);
      }
    }
    return findings;
  }

  /** Gives each after those that fill its sources, as the operator waits for them. Then those that are left. */
  *#sourcesFirst(): Generator<DesiredPipeline> {
    const unfilled = new Set(this.#pipelines.map(({ declared }) => topicKey(declared.output)));
    const isReady = (source: TopicRef): boolean =>
      this.#observed.ledger.topic(source) !== undefined && !unfilled.has(topicKey(source));
    let waiting = this.#pipelines;
    for (let before = Infinity; waiting.length < before;) {
      before = waiting.length;
      const later: DesiredPipeline[] = [];
      for (const it of waiting) {
        if (it.declared.topics.every(isReady)) {
          yield it;
          unfilled.delete(topicKey(it.declared.output));
        } else later.push(it);
      }
      waiting = later;
    }
    yield* waiting;
  }

  #reconcileNamespace({ ref, declared }: DesiredNamespace): Finding[] {
    const decision = decideNamespace(ref, declared, this.#observed);
    this.#commit(...decision.changes);
    if (decision.action === "refuse") return [{ problem: decision.problem, about: "namespace" }];

    const { forbiddenAccess, detectedEvents, problem } = declared;
    const findings = [
      forbiddenAccess,
      decision.problem,
      ...declared.users.map((it) => this.#claim(it)),
    ].flatMap((it): Finding[] => (it ? [{ problem: it, about: "spec" }] : []));
    for (const topic of droppedTopics(this.#observed.ledger, ref, declared)) this.#dispose(topic);
    for (const topic of wantedTopics(this.#observed.ledger, ref, declared))
      findings.push(...this.#ensure(topic));
    const detected = problem ?? (detectedEvents && detectedEventsOf(ref, detectedEvents));
    if (detected instanceof Problem)
      findings.push({
        problem: detected,
        about: "topic",
        topic: { namespace: ref.name, name: DETECTED_EVENTS },
      });
    else if (detected)
      findings.push(
        ...this.#derive(detected).map((it) => ({ ...it, problem: inNamespaceTerms(it.problem) })),
      );
    return findings;
  }

  #dispose(topic: TopicEntry): void {
    const policy = permittedPolicy(topic, topic.deletionPolicy ?? "Retain", this.#observed.installation);
    this.disposals.set(topicKey(topic), { topic, policy });
    const isKept = policy === "Retain" && topic.role !== "external";
    this.#commit(isKept ? putTopic({ ...topic, state: "retained" }) : remove("topic", topicKey(topic)));
  }

  #claim(user: DeclaredUser): Problem | undefined {
    const entry = decideUser(user, this.#observed);
    if (entry instanceof Problem) return entry;
    this.#commit(putUser(entry));
    return decideRates(user, entry, this.#observed.quotas).problem;
  }

  #reconcilePipeline({ ref, generation, declared }: DesiredPipeline): Finding[] {
    const [{ spec, output }, pipeline] = [
      declared,
      declared.pipelineIn(this.#observed.ledger, this.#isKnown),
    ];
    if (pipeline instanceof Problem) return [{ problem: pipeline, about: "spec", topic: output }];
    const findings = this.#derive({ owner: ref, generation, spec, output, pipeline });
    const attempt = {
      ...output,
      kafkaName: undefined,
      sources: pipeline.sources,
      problem: findings[0]?.problem,
    };
    this.#commit(refusalsOf(this.#observed.ledger, ref, [attempt]));
    return findings;
  }

  #derive(derivation: Derivation): Finding[] {
    const [{ ledger }, key] = [this.#observed, topicKey(derivation.output)];
    const decision = decideDerivation(derivation, this.#observed);
    if (decision.action === "refuse") return [{ ...decision, topic: derivation.output }];
    const findings = this.#ensure(decision.topic);
    const [output, stored] = [ledger.topic(decision.topic), ledger.pipeline(decision.topic)];
    // A run that has begun in this dry run is not edited again.
    if (findings.length > 0 || !isLive(ledger, output) || stored?.run.id === DRY_RUN) return findings;

    const update = decideUpdate(derivation, decision.sources, this.#observed);
    this.updates.set(key, update);
    if (update.action === "keep" || update.action === "refuse") return [];
    const { definition, graph } = derivation.pipeline;
    const wanted = { ...derivation, definition, graph, sources: decision.sources, output };
    const sources = decision.sources.map((source) => pin(source, []));
    const run = { ...newRun(ledger, wanted, sources, undefined, stored), id: DRY_RUN };
    const epoch = output.epoch + Number(update.action === "rebuild");
    this.#commit(putPipeline(entryFor(wanted, run)), putTopic({ ...output, epoch }));
    return [];
  }

  #ensure(topic: DeclaredTopic): Finding[] {
    const { id, partitions = 0 } = this.#observed.ledger.topic(topic) ?? {};
    const existing = id === undefined ? this.#describe(topic) : { id, partitions };
    const decision = decideTopic(topic, existing, this.#observed);
    if (decision.action === "refuse") {
      this.#commit(...decision.changes);
      return [{ problem: decision.problem, about: "topic", topic }];
    }
    // Only the broker knows a retention that the spec leaves out.
    const given = topic.config instanceof Problem ? {} : topic.config;
    const config =
      topic.table && topic.role !== "external" && !topic.adopt ? { ...COMPACTED, ...given } : given;
    const compacted = isCompacted(config) || undefined;
    const facts = {
      id: existing?.id ?? topic.kafkaName,
      retention: retentionOf(config),
      limits: limitsOf(config),
      compacted,
    };
    this.topics.set(topicKey(topic), topic);
    this.#commit(putTopic({ ...decision.entry, state: "active", ...facts }));
    return [];
  }

  #commit(...changes: Change[]): void {
    const { ledger } = this.#observed;
    for (const change of changes) if (ledger.isChangedBy(change)) ledger.apply(change);
  }
}
