/** Carries out the operator's decisions on a ledger in memory, with a Kafka that makes every topic it is asked for. */
import type { DerivedSpec } from "../api/derived.ts";
import type { ResourceRef } from "../api/kinds.ts";
import { DETECTED_EVENTS, type NamespaceSpec } from "../api/namespace.ts";
import { Problem } from "../api/reasons.ts";
import { COMPACTED, isCompacted } from "../api/topic-config.ts";
import { declareNamespace, type DeclaredNamespace, type DeclaredUser } from "../catalog/declare-namespace.ts";
import type { DeclaredTopic } from "../catalog/declared-topic.ts";
import { putPipeline, putTopic, putUser, type Change } from "../ledger/changes.ts";
import type { TopicRef } from "../plan/definition.ts";
import { retentionOf } from "../protocol/topics.ts";
import type { Observed } from "./decisions/decision.ts";
import { Declaration } from "./decisions/declaration.ts";
import {
  decideDerivation,
  detectedEventsOf,
  inNamespaceTerms,
  type Derivation,
} from "./decisions/derivation.ts";
import { decideNamespace, wantedTopics } from "./decisions/namespace.ts";
import { decideTopic, type ExistingTopic } from "./decisions/topic.ts";
import { decideRates, decideUser } from "./decisions/user.ts";
import { refusalsOf } from "./refusals.ts";

interface DesiredNamespace {
  ref: ResourceRef;
  declared: DeclaredNamespace;
}

export interface DesiredPipeline {
  ref: ResourceRef;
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

/** The SQL parser must be loaded. */
export class DryReconciler {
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

  addPipeline(ref: ResourceRef, spec: DerivedSpec): DesiredPipeline {
    const desired = { ref, declared: new Declaration(ref.name, spec) };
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

  /** Gives each once the ledger has its sources, so that a long chain takes one pass. Then those that are left. */
  *#sourcesFirst(): Generator<DesiredPipeline> {
    let waiting = this.#pipelines;
    for (let before = Infinity; waiting.length < before;) {
      before = waiting.length;
      const later: DesiredPipeline[] = [];
      for (const it of waiting) {
        if (it.declared.topics.every((source) => this.#observed.ledger.topic(source))) yield it;
        else later.push(it);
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

  #claim(user: DeclaredUser): Problem | undefined {
    const entry = decideUser(user, this.#observed);
    if (entry instanceof Problem) return entry;
    this.#commit(putUser(entry));
    return decideRates(user, entry, this.#observed.quotas).problem;
  }

  #reconcilePipeline({ ref, declared }: DesiredPipeline): Finding[] {
    const [{ spec, output }, pipeline] = [
      declared,
      declared.pipelineIn(this.#observed.ledger, this.#isKnown),
    ];
    if (pipeline instanceof Problem) return [{ problem: pipeline, about: "spec", topic: output }];
    const findings = this.#derive({ owner: ref, generation: 0, spec, output, pipeline });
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
    const { owner, generation, spec, output, pipeline } = derivation;
    const decision = decideDerivation(derivation, this.#observed);
    if (decision.action === "refuse") return [{ ...decision, topic: output }];
    const findings = this.#ensure(decision.topic);
    if (findings.length > 0 || this.#observed.ledger.pipeline(output)) return findings;

    const { kafkaName } = decision.topic;
    const sources = decision.sources.map(({ namespace, name, id, epoch }) => ({
      namespace,
      name,
      id,
      epoch,
      startOffsets: [],
    }));
    const run = {
      id: "",
      rebuild: spec.rebuild,
      startFrom: spec.startFrom,
      sources,
      outputId: "",
      checkpointsId: "",
    };
    const { definition } = pipeline;
    this.#commit(putPipeline({ ...output, kafkaName, owner, generation, state: "running", definition, run }));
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
    const facts = { id: existing?.id ?? topic.kafkaName, retention: retentionOf(config), compacted };
    this.#commit(putTopic({ ...decision.entry, state: "active", ...facts }));
    return [];
  }

  #commit(...changes: Change[]): void {
    const { ledger } = this.#observed;
    for (const change of changes) if (ledger.isChangedBy(change)) ledger.apply(change);
  }
}
