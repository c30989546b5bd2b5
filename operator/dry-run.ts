/**
 * `millrace validate`: the operator's own checks and resolver, on a ledger in memory and a Kafka that takes
 * every topic. Like roles.ts, it joins folders that may not import each other.
 */
import type { DerivedSpec } from "./api/derived.ts";
import type { ResourceRef } from "./api/kinds.ts";
import {
  DEFAULT_NAMESPACE,
  DETECTED_EVENTS,
  EVENTS,
  namespaceSpec,
  type NamespaceSpec,
} from "./api/namespace.ts";
import { Problem } from "./api/reasons.ts";
import { declareNamespace, standardPrefix } from "./catalog/declare-namespace.ts";
import { topicSettings, type DeclaredTopic } from "./catalog/declared-topic.ts";
import { mayReach } from "./catalog/installation.ts";
import { describeTopic, resolveNamespace, resolveSource } from "./catalog/resolver.ts";
import type { Stage } from "./cli/commands/validate.ts";
import { faultOf, isDerived, type Manifest } from "./cli/manifests/manifests.ts";
import type { Fault, Path } from "./cli/manifests/yaml-file.ts";
import { nearest } from "./cli/suggest.ts";
import { Quotas } from "./controllers/quotas.ts";
import { cycleThrough } from "./controllers/refusals.ts";
import { foreignTopicRefusal, refusalOfClaim } from "./controllers/topics/claim-checks.ts";
import { putNamespace, putPipeline, putTopic } from "./ledger/changes.ts";
import { LedgerState } from "./ledger/state.ts";
import {
  compilePipeline,
  declarePipeline,
  outputOf,
  type DeclaredPipeline,
} from "./plan/declare-pipeline.ts";
import { topicKey, type TopicRef } from "./plan/definition.ts";
import { loadParser } from "./sql/parse.ts";

interface Derived extends Manifest<DerivedSpec> {
  output: TopicRef;
  pipeline: DeclaredPipeline;
}

export async function dryRun(manifests: Manifest[], stage: Stage): Promise<Fault[]> {
  await loadParser();
  return new DryRun(stage).run(manifests);
}

class DryRun {
  readonly #stage: Stage;
  readonly #quotas: Quotas;
  readonly #ledger = new LedgerState("", "");
  readonly #faults: Fault[] = [];
  /** Namespaces, and topics by key, that the manifests declare. If one is not in the ledger, its fault is told already. */
  readonly #declared = new Set<string>();
  /** The Namespaces that derived resources name. */
  readonly #joined = new Set<string>();

  constructor(stage: Stage) {
    this.#stage = stage;
    this.#quotas = new Quotas(stage.installation.quotas);
  }

  run(manifests: Manifest[]): Fault[] {
    const { installation, defaultNamespace, partial } = this.#stage;
    const tenants = manifests.filter((it): it is Manifest<NamespaceSpec> => !isDerived(it));
    for (const { spec } of manifests.filter(isDerived)) this.#joined.add(spec.namespace);
    const home = {
      kind: "Namespace",
      kubernetesNamespace: installation.kubernetesNamespace,
      name: DEFAULT_NAMESPACE,
    } as const;
    const hasDefault = tenants.some(
      ({ ref }) => ref.name === home.name && ref.kubernetesNamespace === home.kubernetesNamespace,
    );
    if (defaultNamespace && !hasDefault && !partial)
      this.#addNamespace({
        ref: home,
        spec: namespaceSpec.parse({}),
        placeOf: () => ({ file: "", line: 0 }),
      });
    for (const tenant of tenants) this.#addNamespace(tenant);

    let waiting = manifests.filter(isDerived).flatMap((manifest) => this.#declare(manifest) ?? []);
    if (partial) this.#assumeTheRest(waiting);
    // Each goes in once its sources are in, so the order of the files does not matter.
    for (let before = Infinity; waiting.length < before;) {
      before = waiting.length;
      waiting = waiting.filter((it) => {
        const isDue = it.pipeline.sources.every((source) => this.#ledger.topic(source));
        if (isDue) this.#derive(it);
        return !isDue;
      });
    }
    // These have a missing source, or are in a loop, which the operator finds through its record of refusals.
    for (const [index, { ref: resource, output, pipeline }] of waiting.entries()) {
      const topics = [{ ...output, sources: pipeline.sources, reason: "", message: "" }];
      this.#ledger.apply({ table: "refusal", key: String(index), value: { resource, topics } });
    }
    for (const derived of waiting) this.#derive(derived);
    return this.#faults;
  }

  #addNamespace(manifest: Manifest<NamespaceSpec>): void {
    const { ref, spec } = manifest;
    const declared = declareNamespace(ref, spec, this.#stage.installation);
    const { prefix, topics, deadLetters, detectedEvents, problem } = declared;
    const refused =
      this.#refusalOfName(ref, prefix) ??
      this.#quotas.refusalOf(this.#ledger, { ...ref, key: ref.name, namespaces: 1 });
    this.#declared.add(ref.name);
    if (refused) {
      this.#refuse(manifest, refused, spec.prefix === undefined ? ["metadata", "name"] : ["spec", "prefix"]);
      return;
    }
    const { allowFrom = [], access = [] } = spec;
    this.#ledger.apply(putNamespace({ ...ref, prefix, allowFrom, access, state: "active" }));

    if (declared.forbiddenAccess) this.#refuse(manifest, declared.forbiddenAccess);

    const refuse = (fault: Problem | undefined, name: string): void => {
      const index = spec.topics?.findIndex((topic) => topic.name === name) ?? -1;
      if (fault) this.#refuse(manifest, fault, index < 0 ? ["spec", "ingest"] : ["spec", "topics", index]);
    };
    // The operator makes dead_letters only for a Namespace with a pipeline.
    const hasPipeline = detectedEvents !== undefined || this.#joined.has(ref.name);
    for (const topic of deadLetters && hasPipeline ? [...topics, deadLetters] : topics)
      refuse(this.#claim(topic), topic.name);
    const pipeline = problem ?? (detectedEvents && compilePipeline(detectedEvents));
    if (pipeline instanceof Problem) refuse(pipeline, DETECTED_EVENTS);
    else if (detectedEvents)
      refuse(
        this.#claimOutput(ref, detectedEvents, outputOf(ref.name, detectedEvents), prefix, {
          namespace: ref.name,
          name: EVENTS,
        }),
        DETECTED_EVENTS,
      );
  }

  #refusalOfName({ name, kubernetesNamespace }: ResourceRef, prefix: string): Problem | undefined {
    const { installation } = this.#stage;
    const holder = this.#ledger.namespace(name)?.kubernetesNamespace;
    if (holder !== undefined) {
      const message = `The Namespace ${name} belongs to the Kubernetes namespace ${holder}; choose another name.`;
      return new Problem("NamespaceConflict", message);
    }
    const isDefault = name === DEFAULT_NAMESPACE;
    const isStandard = !isDefault && prefix === standardPrefix(installation, name);
    return isStandard || mayReach(installation, kubernetesNamespace, prefix)
      ? undefined
      : foreignTopicRefusal(isDefault ? "The name default" : "spec.prefix", prefix, kubernetesNamespace);
  }

  #declare(manifest: Manifest<DerivedSpec>): Derived | undefined {
    const output = outputOf(manifest.ref.name, manifest.spec);
    const pipeline = declarePipeline(manifest.ref.name, manifest.spec);
    this.#declared.add(topicKey(output));
    if (!(pipeline instanceof Problem)) return { ...manifest, output, pipeline };
    this.#refuse(manifest, pipeline);
    return undefined;
  }

  #assumeTheRest(derived: Derived[]): void {
    const wanted = derived.flatMap(({ output, pipeline }) => [output, ...pipeline.sources]);
    for (const topic of wanted.filter(({ namespace }) => !this.#declared.has(namespace))) {
      const owner = { kind: "Namespace", kubernetesNamespace: "", name: topic.namespace } as const;
      const prefix = standardPrefix(this.#stage.installation, owner.name);
      this.#ledger.apply(putNamespace({ ...owner, prefix, allowFrom: ["*"], access: [], state: "active" }));
      if (!this.#declared.has(topicKey(topic)))
        this.#record(
          { ...topic, kafkaName: prefix + topic.name, owner, role: "declared", shareWith: ["*"] },
          1,
        );
    }
  }

  #derive(derived: Derived): void {
    const { ref, spec, output, pipeline } = derived;
    const ledger = this.#ledger;
    const namespace = resolveNamespace(ledger, spec.namespace, ref.kubernetesNamespace);
    if (namespace instanceof Problem) {
      const known = ledger.table("namespace").keys();
      if (namespace.reason !== "NamespaceNotFound") this.#refuse(derived, namespace, ["spec", "namespace"]);
      else if (!this.#declared.has(spec.namespace))
        this.#refuse(derived, withGuess(namespace, nearest(spec.namespace, known)), ["spec", "namespace"]);
      return;
    }
    for (const wanted of pipeline.sources) {
      const source = cycleThrough(ledger, output, wanted) ?? resolveSource(ledger, wanted, spec.namespace);
      if (source instanceof Problem) {
        this.#refuseSource(derived, wanted, source);
        return;
      }
    }
    const problem = this.#claimOutput(ref, spec, output, namespace.prefix, pipeline.sources[0]);
    if (problem)
      this.#refuse(
        derived,
        problem,
        derived.spec.topic.name === undefined && problem.reason === "TopicConflict"
          ? ["metadata", "name"]
          : ["spec", "topic"],
      );
  }

  #refuseSource(derived: Derived, source: TopicRef, problem: Problem): void {
    const isMissing = problem.reason === "SourceNotFound";
    const isRefused = this.#declared.has(source.namespace) && !this.#ledger.namespace(source.namespace);
    if (isMissing && (isRefused || this.#declared.has(topicKey(source)))) return;
    const told = isMissing ? withGuess(problem, this.#nearestTopic(source)) : problem;
    if (!("query" in derived.spec)) {
      this.#refuse(derived, told, ["spec", "source"]);
      return;
    }
    const names = (line: string): boolean =>
      /\b(from|join)\b/i.test(line) && line.split(/[^\w-]+/).includes(source.name);
    const line = derived.spec.query.split("\n").findIndex(names) + 1;
    this.#faults.push(faultOf(derived, told, ["spec", "query"], line));
  }

  /** A slip in the Namespace or in the name, or a Namespace left out. */
  #nearestTopic({ namespace, name }: TopicRef): string | undefined {
    const topics = [...this.#ledger.table("topic").values()];
    const own = topics.filter((topic) => topic.namespace === namespace).map((topic) => topic.name);
    const sibling = nearest(name, own);
    if (sibling !== undefined) return describeTopic({ namespace, name: sibling });
    const namesakes = topics.filter((topic) => topic.name === name).map(describeTopic);
    return nearest(describeTopic({ namespace, name }), namesakes) ?? namesakes[0];
  }

  #claimOutput(
    owner: ResourceRef,
    spec: DerivedSpec,
    output: TopicRef,
    prefix: string,
    source: TopicRef | undefined,
  ): Problem | undefined {
    const settings = topicSettings(spec.topic, "spec.topic");
    const demand = { ...owner, key: topicKey(output), pipelines: 1 };
    const refused =
      this.#quotas.refusalOf(this.#ledger, demand) ??
      this.#claim({
        ...output,
        kafkaName: prefix + output.name,
        owner,
        role: "derived",
        initialPartitions: (source && this.#ledger.topic(source)?.partitions) ?? 1,
        ...settings,
      });
    if (refused !== undefined) return refused;
    // Only the quota reads this entry.
    const run = { id: "", rebuild: 0, startFrom: "", sources: [], outputId: "", checkpointsId: "" };
    const definition = { sql: { query: "" }, onError: spec.onError };
    this.#ledger.apply(
      putPipeline({
        ...output,
        kafkaName: prefix + output.name,
        owner,
        generation: 0,
        state: "running",
        definition,
        run,
      }),
    );
    return undefined;
  }

  #claim(topic: DeclaredTopic): Problem | undefined {
    this.#declared.add(topicKey(topic));
    if (topic.config instanceof Problem) return topic.config;
    const partitions = topic.role === "external" ? 1 : (topic.partitions ?? topic.initialPartitions);
    const demand = { ...topic.owner, key: topicKey(topic), topics: 1, partitions };
    const refused =
      refusalOfClaim({ topic, ledger: this.#ledger, installation: this.#stage.installation }) ??
      (topic.role !== "external" ? this.#quotas.refusalOf(this.#ledger, demand) : undefined);
    if (refused === undefined) this.#record(topic, partitions);
    return refused;
  }

  #record(
    topic: Omit<DeclaredTopic, "partitions" | "initialPartitions" | "replicationFactor" | "config" | "adopt">,
    partitions: number,
  ): void {
    this.#ledger.apply(
      putTopic({ ...topic, id: topic.kafkaName, state: "active", partitions, configNames: [], epoch: 0 }),
    );
  }

  #refuse(manifest: Manifest, problem: Problem, path?: Path): void {
    this.#faults.push(faultOf(manifest, problem, path));
  }
}

function withGuess({ reason, message }: Problem, guess: string | undefined): Problem {
  const hint =
    guess === undefined
      ? "If it is declared elsewhere, add that file, or --partial."
      : `Did you mean ${guess}?`;
  return new Problem(reason, `${message} ${hint}`);
}
