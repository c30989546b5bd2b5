/**
 * `millrace validate` and `diff`: gives the manifests to the operator's decisions, and places what they find in the files. Like
 * roles.ts, it joins folders that may not import each other.
 *
 * A fault must not rest on a guess. Whatever only the cluster knows is assumed to be as the manifests need it.
 */
import type { DerivedSpec } from "./api/derived.ts";
import type { Effect } from "./api/effects.ts";
import { sameRef } from "./api/kinds.ts";
import { DEFAULT_NAMESPACE, namespaceSpec, type NamespaceSpec } from "./api/namespace.ts";
import { Problem } from "./api/reasons.ts";
import type { Stage, Verdict } from "./cli/commands/validate.ts";
import { faultOf, isDerived, type Manifest } from "./cli/manifests/manifests.ts";
import type { Fault } from "./cli/manifests/yaml-file.ts";
import {
  assumeInKafka,
  DryReconciler,
  type DesiredPipeline,
  type Finding,
} from "./controllers/dry-reconciler.ts";
import { forecast, type Cluster } from "./controllers/forecast/forecast.ts";
import { pipelineWarnings } from "./controllers/progress/pipeline-warnings.ts";
import { Quotas } from "./controllers/quotas.ts";
import { putNamespace, putTopic } from "./ledger/changes.ts";
import type { TopicEntry } from "./ledger/entries.ts";
import { LedgerState } from "./ledger/state.ts";
import { outputOf } from "./plan/declare-pipeline.ts";
import { describeTopic, topicKey, type TopicRef } from "./plan/definition.ts";
import { nearest } from "./runtime/suggest.ts";
import { loadParser } from "./sql/parse.ts";

export async function dryRun(manifests: Manifest[], stage: Stage): Promise<Verdict> {
  await loadParser();
  const { installation } = stage;
  const ledger = new LedgerState("", "");
  const reconciler = new DryReconciler(
    { installation, ledger, quotas: new Quotas(installation.quotas) },
    assumeInKafka,
    (topic) => !stage.partial || names.has(topic.namespace) || ledger.pipeline(topic) !== undefined,
  );
  const given = manifests.filter((it): it is Manifest<NamespaceSpec> => !isDerived(it));
  const tenants = [...defaultNamespaceFor(given, stage), ...given];
  const derived = manifests.filter(isDerived);
  const names = new Set(tenants.map(({ ref }) => ref.name));
  for (const { ref, spec } of tenants) reconciler.addNamespace(ref, spec);
  const pipelines = derived.map(({ ref, spec }) => reconciler.addPipeline(ref, spec));
  if (stage.partial) assumeOtherNamespaces(ledger, names, pipelines);
  const findings = reconciler.run();

  const refused = new Set(
    [...findings.values()].flat().flatMap(({ topic }) => (topic ? topicKey(topic) : [])),
  );
  const isRefused = (namespace = ""): boolean => names.has(namespace) && !ledger.namespace(namespace);
  /** What is missing only because it was refused has its fault told already. */
  const isOwnFault = ({ problem: { reason }, topic, source }: Finding): boolean =>
    reason === "SourceNotFound" && source
      ? !isRefused(source.namespace) && !refused.has(topicKey(source))
      : !(reason === "NamespaceNotFound" && isRefused(topic?.namespace));
  const ownFaults = ({ ref }: Manifest): Finding[] => findings.get(ref)?.filter(isOwnFault) ?? [];
  const faults = [
    ...tenants.flatMap((manifest) => ownFaults(manifest).map((it) => faultInNamespace(manifest, it))),
    ...derived.flatMap((manifest) => ownFaults(manifest).map((it) => faultInDerived(manifest, it, ledger))),
  ];
  return { faults, warnings: derived.flatMap((manifest) => warningsIn(manifest, ledger)) };
}

/** `millrace diff`. */
export async function dryApply(
  manifests: Manifest[],
  cluster: Cluster,
): Promise<{ effects: Effect[]; faults: Fault[] }> {
  await loadParser();
  const { effects, findings, ledger } = forecast(cluster, manifests);
  const faults = manifests.flatMap((manifest) =>
    (findings.get(manifest.ref) ?? []).map((it) =>
      isDerived(manifest)
        ? faultInDerived(manifest, it, ledger)
        : faultInNamespace(manifest as Manifest<NamespaceSpec>, it),
    ),
  );
  return { effects, faults };
}

/** Those that need no record as evidence. */
function warningsIn(manifest: Manifest<DerivedSpec>, ledger: LedgerState): Fault[] {
  const { ref, spec } = manifest;
  const stored = ledger.pipeline(outputOf(ref.name, spec));
  if (stored === undefined || !sameRef(stored.owner, ref)) return [];
  const warnings = pipelineWarnings(ledger, stored, [], { ignored: spec.ignoreWarnings }) ?? [];
  return warnings.map((warning) => faultOf(manifest, warning, ["metadata", "name"]));
}

/** Such a Namespace admits everyone, shares every source, and has retained every topic that is adopted. */
function assumeOtherNamespaces(
  ledger: LedgerState,
  declared: Set<string>,
  pipelines: DesiredPipeline[],
): void {
  const assume = (topic: TopicRef, facts?: Pick<TopicEntry, "role" | "state" | "partitions">): void => {
    if (declared.has(topic.namespace)) return;
    const owner = { kind: "Namespace", kubernetesNamespace: "", name: topic.namespace } as const;
    // Its prefix is not known. No Kafka name has a slash, so this one clashes with no other Namespace's topics.
    const prefix = `${topic.namespace}/`;
    ledger.apply(putNamespace({ ...owner, prefix, allowFrom: ["*"], access: [], state: "active" }));
    const kafkaName = prefix + topic.name;
    const entry = { ...topic, kafkaName, id: kafkaName, owner, shareWith: ["*"], configNames: [], epoch: 0 };
    if (facts) ledger.apply(putTopic({ ...entry, ...facts }));
  };
  const outputs = new Set(pipelines.map(({ declared: { output } }) => topicKey(output)));
  for (const { output, spec } of pipelines.map(({ declared }) => declared)) {
    const { adopt, partitions = 1 } = spec.topic;
    assume(output, adopt ? { role: "derived", state: "retained", partitions } : undefined);
  }
  // An external source holds no name in Kafka.
  for (const source of pipelines.flatMap(({ declared }) => declared.topics))
    if (!outputs.has(topicKey(source))) assume(source, { role: "external", state: "active", partitions: 1 });
}

function defaultNamespaceFor(
  tenants: Manifest[],
  { installation: { kubernetesNamespace }, defaultNamespace, partial }: Stage,
): Manifest<NamespaceSpec>[] {
  const isGiven = tenants.some(
    ({ ref }) => ref.name === DEFAULT_NAMESPACE && ref.kubernetesNamespace === kubernetesNamespace,
  );
  if (!defaultNamespace || isGiven || partial) return [];
  const ref = { kind: "Namespace", kubernetesNamespace, name: DEFAULT_NAMESPACE } as const;
  return [{ ref, spec: namespaceSpec.parse({}), placeOf: () => ({ file: "", line: 0 }) }];
}

function faultInNamespace(manifest: Manifest<NamespaceSpec>, { problem, about, topic }: Finding): Fault {
  const { prefix, topics = [] } = manifest.spec;
  if (about === "spec") return faultOf(manifest, problem);
  if (topic === undefined)
    return faultOf(manifest, problem, prefix === undefined ? ["metadata", "name"] : ["spec", "prefix"]);
  const index = topics.findIndex(({ name }) => name === topic.name);
  return faultOf(manifest, problem, index < 0 ? ["spec", "ingest"] : ["spec", "topics", index]);
}

function faultInDerived(
  manifest: Manifest<DerivedSpec>,
  { problem, about, source }: Finding,
  ledger: LedgerState,
): Fault {
  const { spec } = manifest;
  if (about === "spec") return faultOf(manifest, problem);
  if (about === "namespace") {
    const guess = nearest(spec.namespace, ledger.table("namespace").keys());
    const told = problem.reason === "NamespaceNotFound" ? withGuess(problem, guess) : problem;
    return faultOf(manifest, told, ["spec", "namespace"]);
  }
  if (source === undefined) {
    const isInName = spec.topic.name === undefined && problem.reason === "TopicConflict";
    return faultOf(manifest, problem, isInName ? ["metadata", "name"] : ["spec", "topic"]);
  }
  const lacksQuotes = ledger.topic({ namespace: spec.namespace, name: describeTopic(source) }) !== undefined;
  const told =
    problem.reason === "SourceNotFound" && !lacksQuotes
      ? withGuess(problem, nearestTopic(ledger, source))
      : problem;
  if (!("query" in spec)) return faultOf(manifest, told, ["spec", "source"]);
  const names = (line: string): boolean =>
    /\b(from|join)\b/i.test(line) && line.split(/[^\w-]+/).includes(source.name);
  return faultOf(manifest, told, ["spec", "query"], spec.query.split("\n").findIndex(names) + 1);
}

/** A slip in the Namespace or in the name, or a Namespace left out. */
function nearestTopic(ledger: LedgerState, { namespace, name }: TopicRef): string | undefined {
  const sibling = nearest(
    name,
    ledger.topicsOf(namespace).map((topic) => topic.name),
  );
  if (sibling !== undefined) return describeTopic({ namespace, name: sibling });
  const namesakes = [...ledger.table("topic").values()]
    .filter((topic) => topic.name === name)
    .map(describeTopic);
  return nearest(describeTopic({ namespace, name }), namesakes) ?? namesakes[0];
}

function withGuess({ reason, message }: Problem, guess: string | undefined): Problem {
  const hint =
    guess === undefined
      ? "If it is declared elsewhere, add that file, or --partial."
      : `Did you mean ${guess}?`;
  return new Problem(reason, `${message} ${hint}`);
}
