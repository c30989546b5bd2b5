/** The ledger as far as resources and their statuses tell it, for someone who may not read the real one. */
import type { DerivedSpec } from "../../api/derived.ts";
import { formatsIn } from "../../api/formats.ts";
import type { ResourceRef } from "../../api/kinds.ts";
import { DEAD_LETTERS, DETECTED_EVENTS, type NamespaceSpec } from "../../api/namespace.ts";
import type { Status } from "../../api/status.ts";
import { standardPrefix } from "../../catalog/declare-namespace.ts";
import type { Installation } from "../../catalog/installation.ts";
import { putNamespace, putPipeline, putTopic } from "../../ledger/changes.ts";
import { LOST_RUN, type PipelineEntry, type TopicEntry } from "../../ledger/entries.ts";
import { LedgerState } from "../../ledger/state.ts";
import { outputOf } from "../../plan/declare-pipeline.ts";
import { kindHeldBy, type Definition, type TopicRef } from "../../plan/definition.ts";
import { limitsOf } from "../../protocol/topics.ts";
import type { Fingerprinted } from "../pipelines/edits.ts";

/** A resource as it is in the cluster, or as it is about to be. */
export interface Applied<Spec = NamespaceSpec | DerivedSpec> {
  ref: ResourceRef;
  generation: number;
  spec: Spec;
  status?: Status;
}

type Published = NonNullable<Status["fingerprint"]>;
type Facts = Pick<NonNullable<Status["topic"]>, "holds" | "format" | "keyFormat" | "envelope">;

export const isTenant = (it: Applied): it is Applied<NamespaceSpec> => it.ref.kind === "Namespace";
export const isPipeline = (it: Applied): it is Applied<DerivedSpec> => !isTenant(it);

/** Whatever the resources name that is not among them is taken to be as they last found it. */
export function publishedLedger(live: Applied[], installation: Installation): LedgerState {
  const ledger = new LedgerState("", "");
  const [tenants, pipelines] = [live.filter(isTenant), live.filter(isPipeline)];
  for (const tenant of tenants) addTenant(ledger, tenant);
  const runs: [TopicRef, Published | undefined][] = tenants.map(({ ref, status }) => [
    { namespace: ref.name, name: DETECTED_EVENTS },
    status?.fingerprint,
  ]);
  for (const { ref: owner, spec, status } of pipelines) {
    if (status?.topic === undefined) continue;
    const output = outputOf(owner.name, spec);
    const { kafkaName } = status.topic;
    const prefix = spec.topic.kafkaName === undefined ? kafkaName.slice(0, -output.name.length) : undefined;
    assumeNamespace(ledger, output.namespace, installation, prefix);
    const { shareWith = [] } = spec.topic;
    addTopic(ledger, { ...output, ...status.topic, owner, role: "derived", shareWith }, status.topic);
    runs.push([output, status.fingerprint]);
  }
  for (const [output, published] of runs) {
    for (const source of published?.sources ?? []) assumeTopic(ledger, source, installation, source);
    const topic = ledger.topic(output);
    if (published && topic) ledger.apply(putPipeline(standIn(ledger, topic, published)));
  }
  return ledger;
}

/** A Namespace that is out of sight admits everyone. */
export function assumeNamespace(
  ledger: LedgerState,
  name: string,
  installation: Installation,
  prefix = standardPrefix(installation, name),
): void {
  if (ledger.namespace(name) !== undefined) return;
  ledger.apply(
    putNamespace({ name, kubernetesNamespace: "", prefix, allowFrom: ["*"], access: [], state: "active" }),
  );
  assumeTopic(ledger, { namespace: name, name: DEAD_LETTERS }, installation);
}

/** It is shared with everyone, and holds no name in Kafka that another could want. */
export function assumeTopic(
  ledger: LedgerState,
  ref: TopicRef,
  installation: Installation,
  facts: Facts = {},
): void {
  const { namespace, name } = ref;
  if (ledger.topic(ref) !== undefined) return;
  assumeNamespace(ledger, namespace, installation);
  // The statuses of a Namespace that is in sight name its topics, but for those of resources elsewhere.
  const owner = { kind: "Subscription", kubernetesNamespace: "", name } as const;
  const kafkaName = `${namespace}.${name}`;
  addTopic(
    ledger,
    { namespace, name, kafkaName, id: kafkaName, partitions: 1, owner, role: "external", shareWith: ["*"] },
    facts,
  );
}

function addTenant(
  ledger: LedgerState,
  { ref: owner, spec, status = { observedGeneration: -1 } }: Applied<NamespaceSpec>,
): void {
  const [{ name: namespace, kubernetesNamespace }, { prefix, topics = [], retainedTopics = [] }] = [
    owner,
    status,
  ];
  if (prefix === undefined) return;
  const allowFrom = spec.allowFrom ?? [];
  ledger.apply(
    putNamespace({ name: namespace, kubernetesNamespace, prefix, allowFrom, access: [], state: "active" }),
  );
  for (const topic of topics) {
    const {
      external,
      shareWith = [],
      deletionPolicy,
    } = spec.topics?.find(({ name }) => name === topic.name) ?? {};
    const role = external ? "external" : topic.name === DETECTED_EVENTS ? "derived" : "declared";
    addTopic(ledger, { ...topic, namespace, owner, role, shareWith, deletionPolicy }, topic);
  }
  for (const topic of retainedTopics) {
    const entry = { ...topic, namespace, id: topic.kafkaName, partitions: 1, owner, shareWith: [] };
    addTopic(ledger, { ...entry, role: "declared", state: "retained" }, {});
  }
}

function addTopic(
  ledger: LedgerState,
  topic: Omit<TopicEntry, "state" | "configNames" | "epoch"> & Partial<TopicEntry>,
  facts: Facts,
): void {
  const {
    namespace,
    name,
    kafkaName,
    id,
    partitions,
    owner,
    role,
    shareWith,
    deletionPolicy,
    state = "active",
  } = topic;
  const kind = kindHeldBy(facts);
  ledger.apply(
    putTopic({
      ...{ namespace, name, kafkaName, id, partitions, owner, role, shareWith, deletionPolicy, state },
      table: (kind === "table" && role !== "derived") || undefined,
      planned: kind === "stream" ? undefined : kind,
      formats: formatsIn(facts),
      limits: limitsOf({}),
      configNames: [],
      epoch: 0,
    }),
  );
}

/** Its definition says only what the topic's readers ask of one. The rest goes by the fingerprint. */
function standIn(
  ledger: LedgerState,
  topic: TopicEntry,
  published: Published,
): PipelineEntry & Fingerprinted {
  const { namespace, name, kafkaName, owner, id = "", formats } = topic;
  const { gives, isLinear, generation, rebuild, replay, state } = published;
  const window = gives === "revisions" ? { sizeMs: 1, advanceMs: 1, emit: "Updates" as const } : undefined;
  const definition: Definition = {
    sql: { query: "" },
    onError: "DeadLetter",
    timing: { graceMs: 0, idleAfterMs: null, window },
    relational: isLinear ? undefined : { tables: [], givesTable: gives === "table" },
    formats: { sources: {}, gives: formats },
  };
  const sources = published.sources.map(({ namespace, name, since }) => ({
    ...{ namespace, name, startOffsets: [] },
    id: since === "Recreated" ? "" : (ledger.topic({ namespace, name })?.id ?? ""),
    epoch: since === "Rebuilt" ? -1 : 0,
  }));
  const checkpointsId = state === "Void" ? LOST_RUN : ledger.checkpointsId;
  const run = {
    id: "",
    rebuild,
    startFrom: "",
    sources,
    outputId: id,
    checkpointsId,
    replayed: { number: replay },
  };
  return {
    ...{ namespace, name, kafkaName, owner, generation, definition, run },
    state: state === "Rebuilding" ? "rebuilding" : "running",
    fingerprint: published,
  };
}
