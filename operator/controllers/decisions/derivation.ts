/** Whether a pipeline may join its Namespace and read its sources, and which topic it then wants. */
import type { DerivedSpec, MaterializedTopicSpec } from "../../api/derived.ts";
import type { ResourceRef } from "../../api/kinds.ts";
import { DETECTED_EVENTS } from "../../api/namespace.ts";
import { Problem } from "../../api/reasons.ts";
import { topicSettings, type DeclaredTopic } from "../../catalog/declared-topic.ts";
import { resolveNamespace, resolveSource, type LiveTopic } from "../../catalog/resolver.ts";
import { unreadablePipeline } from "../../ledger/unreadable.ts";
import { compilePipeline, defaultConfigOf, type DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { kindGivenBy, topicKey, type TopicRef } from "../../plan/definition.ts";
import { isStep } from "../../plan/graph.ts";
import { isDeclared, type Demand } from "../quotas.ts";
import { cycleThrough } from "../refusals.ts";
import { inheritedRetentionMs } from "../topics/retention.ts";
import type { Observed } from "./decision.ts";
import { decideUpdate } from "./update.ts";

/** A derived topic as a resource asks for it. */
export interface Derivation {
  owner: ResourceRef;
  generation: number;
  spec: DerivedSpec;
  output: TopicRef;
  pipeline: DeclaredPipeline;
}

export interface Admission {
  action: "derive";
  topic: DeclaredTopic;
  sources: LiveTopic[];
  /** Nothing for a pipeline that the quota counts already. */
  demand: Demand | undefined;
  /** Whether the quota of state must have room, which only the workers' checkpoints can tell. */
  addsState: boolean;
  /** Whether the edit needs a rebuild that is not asked for, so that the old query goes on. */
  staysOld: boolean;
}

export type DerivationDecision =
  | Admission
  | { action: "refuse"; problem: Problem; about: "namespace" | "source" | "topic"; source?: TopicRef };

export function decideDerivation(derivation: Derivation, observed: Observed): DerivationDecision {
  const [{ owner, spec, output, pipeline }, { ledger, quotas }] = [derivation, observed];
  const { kubernetesNamespace } = owner;
  const namespace = resolveNamespace(ledger, spec.namespace, kubernetesNamespace);
  if (namespace instanceof Problem) return { action: "refuse", problem: namespace, about: "namespace" };
  const unreadable = unreadablePipeline(ledger, output);
  if (unreadable !== undefined) return { action: "refuse", problem: unreadable, about: "topic" };
  const sources: LiveTopic[] = [];
  for (const source of pipeline.sources) {
    const resolved = cycleThrough(ledger, output, source) ?? resolveSource(ledger, source, spec.namespace);
    if (resolved instanceof Problem) return { action: "refuse", problem: resolved, about: "source", source };
    sources.push(resolved);
  }

  const found = ledger.pipeline(output);
  const stored = found?.owner.kubernetesNamespace === kubernetesNamespace ? found : undefined;
  const isCounted = stored !== undefined && isDeclared(ledger, stored);
  const demand = isCounted ? undefined : { kubernetesNamespace, key: topicKey(output), pipelines: 1 };
  const overQuota = demand && quotas.refusalOf(ledger, demand);
  if (overQuota !== undefined) return { action: "refuse", problem: overQuota, about: "topic" };

  // An edit that needs a rebuild must not compact the topic under the run that goes on, nor cease to.
  const { action } = decideUpdate(derivation, sources, observed);
  const staysOld = stored !== undefined && action === "refuse";
  const defaults = defaultConfigOf((staysOld ? stored : pipeline).definition);
  const planned = kindGivenBy(pipeline.definition);
  const topic: DeclaredTopic = {
    ...output,
    kafkaName: spec.topic.kafkaName ?? namespace.prefix + output.name,
    fate: spec.deletionPolicy,
    owner,
    role: "derived",
    planned: planned === "stream" ? undefined : planned,
    formats: pipeline.definition.formats?.gives,
    initialPartitions: sources[0]?.partitions ?? 1,
    leastRetentionMs: inheritedRetentionMs(owner, pipeline, sources),
    ...topicSettings({ ...spec.topic, config: { ...defaults, ...spec.topic.config } }, "spec.topic"),
  };
  // A rebuild that has begun must be able to finish.
  const isFirstState = pipeline.graph.stages.some(isStep) && !stored?.run.steps && !stored?.next?.steps;
  const addsState = action === "replace" ? topic.planned !== undefined && !stored?.replacement : isFirstState;
  return { action: "derive", topic, sources, demand, addsState, staysOld };
}

/** The one pipeline that a Namespace has of its own. */
export function detectedEventsOf(owner: ResourceRef, spec: MaterializedTopicSpec): Derivation | Problem {
  const pipeline = compilePipeline(spec);
  if (pipeline instanceof Problem) return pipeline;
  // Its generation is constant, or every edit of the Namespace would restart it.
  return { owner, generation: 0, spec, output: { namespace: owner.name, name: DETECTED_EVENTS }, pipeline };
}

/** A problem of that pipeline, with the fields that a Namespace has for it. */
export function inNamespaceTerms({ reason, message, retryAfterMs }: Problem): Problem {
  return new Problem(reason, withNamespaceFields(message), retryAfterMs);
}

export function withNamespaceFields(message: string): string {
  return message
    .replaceAll("spec.rebuild", "spec.ingest.rebuild")
    .replaceAll("spec.deduplicate.within", "spec.ingest.deduplicateWithin")
    .replaceAll("spec.topic.", `spec.topics[${DETECTED_EVENTS}].`);
}
