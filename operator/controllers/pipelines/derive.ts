import type { DerivedSpec } from "../../api/derived.ts";
import type { ResourceRef } from "../../api/kinds.ts";
import { Problem } from "../../api/reasons.ts";
import { topicSettings } from "../../catalog/declared-topic.ts";
import { isLive, resolveNamespace, resolveSource, type LiveTopic } from "../../catalog/resolver.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { unreadablePipeline } from "../../ledger/unreadable.ts";
import { tombstonesUndecided, type DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { topicKey, type TopicRef } from "../../plan/definition.ts";
import { isStep } from "../../plan/graph.ts";
import { isDeclared } from "../quotas.ts";
import { cycleThrough } from "../refusals.ts";
import type { Services } from "../services.ts";
import { subject } from "../subjects.ts";

/** A derived topic as a resource asks for it. */
export interface Derivation {
  owner: ResourceRef;
  generation: number;
  spec: DerivedSpec;
  output: TopicRef;
  pipeline: DeclaredPipeline;
}

/** Makes a derived topic and its pipeline. On a problem the ledger keeps the last good definition, which runs on. */
export async function derive(
  services: Services,
  session: LedgerSession,
  derivation: Derivation,
  dependOn: (...subjects: string[]) => void,
): Promise<Problem | undefined> {
  const { owner, spec, output: ref, pipeline } = derivation;
  const { state } = session;
  const namespace = resolveNamespace(state, spec.namespace, owner.kubernetesNamespace);
  if (namespace instanceof Problem) return namespace;
  const unreadable = unreadablePipeline(state, ref);
  if (unreadable !== undefined) return unreadable;
  const sources: LiveTopic[] = [];
  for (const wanted of pipeline.sources) {
    const source = cycleThrough(state, ref, wanted) ?? resolveSource(state, wanted, spec.namespace);
    if (source instanceof Problem) return source;
    sources.push(source);
  }

  const kafkaName = namespace.prefix + ref.name;
  dependOn(subject.claim(kafkaName));
  return withinQuotas(services, session, derivation, () =>
    fill(services, session, derivation, kafkaName, sources),
  );
}

/** The room is held from before the topic is made, so that a pipeline which is refused leaves nothing behind. */
async function withinQuotas(
  { quotas, workers }: Services,
  { state }: LedgerSession,
  { owner: { kubernetesNamespace }, output, pipeline }: Derivation,
  step: () => Promise<Problem | undefined>,
): Promise<Problem | undefined> {
  const found = state.pipeline(output);
  const stored = found?.owner.kubernetesNamespace === kubernetesNamespace ? found : undefined;
  // A rebuild that has begun must be able to finish.
  const addsState = pipeline.graph.stages.some(isStep) && !stored?.run.steps && !stored?.next?.steps;
  if (addsState && quotas.limitOf(kubernetesNamespace, "stateBytes") < Infinity) {
    const refused = quotas.refusalOfState(state, await workers.checkpoints(), kubernetesNamespace);
    if (refused !== undefined) return refused;
  }
  if (stored !== undefined && isDeclared(state, stored)) return step();
  return quotas.reserve(state, { kubernetesNamespace, key: topicKey(output), pipelines: 1 }, step);
}

async function fill(
  { topics, pipelines }: Services,
  session: LedgerSession,
  { owner, generation, spec, output: ref, pipeline }: Derivation,
  kafkaName: string,
  sources: LiveTopic[],
): Promise<Problem | undefined> {
  const { state } = session;
  const settings = topicSettings(
    { ...spec.topic, config: { ...pipeline.config, ...spec.topic.config } },
    "spec.topic",
  );
  const initialPartitions = sources[0]?.partitions ?? 1;
  const problem = await topics.ensure(session, {
    ...ref,
    kafkaName,
    owner,
    role: "derived",
    initialPartitions,
    ...settings,
  });
  const output = state.topic(ref);
  // The topic is usable while its replicas change, which may take hours.
  if ((problem !== undefined && problem.reason !== "Reassigning") || !isLive(state, output)) return problem;

  const { definition, graph } = pipeline;
  const wanted = { owner, generation, definition, graph, spec, sources, output };
  const undecided = tombstonesUndecided(pipeline, output.limits?.compacted ?? false);
  return undecided ?? (await pipelines.ensure(session, wanted)) ?? problem;
}
