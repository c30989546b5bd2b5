/** What the ledger's entries mean together: who may read what, and which pipelines can run. */
import type { TopicFormats } from "../api/formats.ts";
import { describeRef } from "../api/kinds.ts";
import { DEAD_LETTERS } from "../api/namespace.ts";
import { Problem } from "../api/reasons.ts";
import type { StatusFields } from "../api/status.ts";
import { LOST_RUN, type NamespaceEntry, type PipelineEntry, type TopicEntry } from "../ledger/entries.ts";
import type { LedgerState } from "../ledger/state.ts";
import { unreadableNamespace, unreadableTopic } from "../ledger/unreadable.ts";
import { describeTopic, kindGivenBy, type TopicKind, type TopicRef } from "../plan/definition.ts";
import { verticesOf } from "../plan/graph.ts";
import type { CatalogPipeline, Plan } from "../protocol/catalog.ts";
import type { TopicLimits } from "../protocol/topics.ts";
import { digest, sameJson } from "../runtime/json.ts";
import { admits } from "./installation.ts";

const REBUILD = "raise spec.rebuild to compute the topic again.";

export type LiveTopic = TopicEntry & { id: string };

/** Whether the topic exists, is the one that was recorded, and is declared now. */
export function isLive(ledger: LedgerState, topic: TopicEntry | undefined): topic is LiveTopic {
  return (
    topic?.state === "active" &&
    topic.id !== undefined &&
    ledger.namespace(topic.namespace)?.state === "active"
  );
}

export function kindOf(ledger: LedgerState, topic: TopicEntry): TopicKind {
  const writer = topic.role === "derived" ? ledger.pipeline(topic) : undefined;
  return topic.table ? "table" : writer ? kindGivenBy(writer.definition) : (topic.planned ?? "stream");
}

/** Nothing for plain JSON with text keys. */
export function formatsOf(ledger: LedgerState, topic: TopicEntry): TopicFormats | undefined {
  const writer = topic.role === "derived" ? ledger.pipeline(topic) : undefined;
  const formats = writer ? writer.definition.formats?.gives : topic.formats;
  return formats && { ...formats, origins: [topic.kafkaName, ...(formats.origins ?? [])] };
}

/** Its kind, as a status says it. */
export const holdsOf = (ledger: LedgerState, topic: TopicEntry): "Table" | "Updates" | undefined =>
  (({ table: "Table", revisions: "Updates", stream: undefined }) as const)[kindOf(ledger, topic)];

export function statusOf(ledger: LedgerState, topic: LiveTopic): NonNullable<StatusFields["topic"]> {
  const { kafkaName, id, partitions, registered } = topic;
  const holds = holdsOf(ledger, topic);
  const { format, keyFormat, envelope } = formatsOf(ledger, topic) ?? {};
  const ids = { schemaId: registered?.value?.id, keySchemaId: registered?.key?.id };
  return { kafkaName, id, partitions, holds, format, keyFormat, envelope, ...ids };
}

export function admitsResource(namespace: NamespaceEntry, kubernetesNamespace: string): boolean {
  return (
    namespace.kubernetesNamespace === kubernetesNamespace || admits(namespace.allowFrom, kubernetesNamespace)
  );
}

/** The Namespace that a resource in `kubernetesNamespace` wants to join. */
export function resolveNamespace(
  ledger: LedgerState,
  name: string,
  kubernetesNamespace: string,
): NamespaceEntry | Problem {
  const unreadable = unreadableNamespace(ledger, name);
  if (unreadable !== undefined) return unreadable;
  const namespace = ledger.namespace(name);
  if (namespace?.state !== "active") {
    return new Problem(
      "NamespaceNotFound",
      `There is no Namespace ${name}; apply it, or correct spec.namespace.`,
    );
  }
  if (admitsResource(namespace, kubernetesNamespace)) return namespace;
  return new Problem(
    "NotAllowed",
    `Namespace ${name} belongs to the Kubernetes namespace ${namespace.kubernetesNamespace}; ` +
      `have its owner add ${kubernetesNamespace} to allowFrom.`,
  );
}

/** The topic that the Namespace `reader` wants to read. */
export function resolveSource(ledger: LedgerState, ref: TopicRef, reader: string): LiveTopic | Problem {
  const topic = ledger.topic(ref);
  const name = describeTopic(ref);
  if (topic?.state === "recreated") return foreignNow(topic);
  if (!isLive(ledger, topic)) {
    const message = isLive(ledger, ledger.topic({ namespace: reader, name }))
      ? unquotedDot(ref, reader)
      : `There is no topic ${name} yet; declare it, or correct the name.`;
    return unreadableTopic(ledger, ref) ?? new Problem("SourceNotFound", message);
  }
  if (topic.namespace === reader || admits(topic.shareWith, reader)) return topic;
  return new Problem(
    "NotShared",
    `${name} is not shared with ${reader}; have its owner add ${reader} to its shareWith.`,
  );
}

/** For a query that names `ref`, where the reader has a topic of its own with that dot in its name. */
export function unquotedDot(ref: TopicRef, reader: string): string {
  const name = describeTopic(ref);
  return `${name} means the topic ${ref.name} of a Namespace ${ref.namespace}; for ${reader}'s own topic, write "${name}" with the quotes.`;
}

function foreignNow({ kafkaName, owner }: TopicEntry): Problem {
  return new Problem(
    "TopicRecreated",
    `${kafkaName} was deleted and made again outside Millrace; mend ${describeRef(owner)}, then raise spec.rebuild.`,
  );
}

/** Everything that a worker needs to run the pipeline, or why it must not. */
export function planOf(ledger: LedgerState, pipeline: PipelineEntry): Plan | Problem {
  const { run, definition } = pipeline;
  const namespace = resolveNamespace(ledger, pipeline.namespace, pipeline.owner.kubernetesNamespace);
  if (namespace instanceof Problem) return namespace;
  const sources: Plan["sources"] = [];
  for (const pinned of run.sources) {
    const source = resolveSource(ledger, pinned, pipeline.namespace);
    if (source instanceof Problem) return source;
    const { kafkaName, id, partitions } = source;
    if (id !== pinned.id) return replaced(kafkaName);
    if (source.epoch !== pinned.epoch)
      return new Problem("RebuildRequired", `${kafkaName} was rebuilt; ${REBUILD}`);
    sources.push({ kafkaName, id, partitions, startOffsets: pinned.startOffsets });
  }
  const output = resolveSink(ledger, pipeline);
  if (output instanceof Problem) return output;
  const deadLetters = resolveSink(ledger, { namespace: pipeline.namespace, name: DEAD_LETTERS });
  if (deadLetters instanceof Problem) return deadLetters;

  if (output.id !== run.outputId) return replaced(output.kafkaName);
  if (run.checkpointsId === LOST_RUN)
    return new Problem(
      "RebuildRequired",
      `${output.kafkaName} holds the results of a run that the ledger has no record of, and a new run would repeat them; ` +
        `raise spec.rebuild above ${run.rebuild} to empty it and compute it again` +
        (pipeline.owner.kind === "Namespace"
          ? "."
          : ", or set spec.startFrom: Latest to keep them and skip to new records."),
    );
  if (run.checkpointsId !== ledger.checkpointsId)
    return new Problem(
      "RebuildRequired",
      `The checkpoint topic was deleted, and this run's offsets with it; ${REBUILD}`,
    );
  const stages = run.stages && verticesOf(run.stages);
  const { requires, schemaIds } = pipeline;
  return { definition, requires, stages, sources, steps: run.steps, output, schemaIds, deadLetters };
}

function replaced(kafkaName: string): Problem {
  return new Problem("TopicRecreated", `${kafkaName} is not the topic that this run began with; ${REBUILD}`);
}

export function resolveSink(ledger: LedgerState, ref: TopicRef): Plan["output"] | Problem {
  const topic = ledger.topic(ref);
  if (topic?.state === "recreated") return foreignNow(topic);
  const limits: TopicLimits | undefined = topic?.limits;
  if (!isLive(ledger, topic) || limits === undefined) return missingSink(ledger, ref);
  if (topic.unwritable !== undefined) return new Problem("InvalidConfig", topic.unwritable);
  return { kafkaName: topic.kafkaName, id: topic.id, partitions: topic.partitions, limits };
}

/** A pipeline whose Namespace was refused its dead letters needs a person as much as that Namespace does. */
function missingSink(ledger: LedgerState, ref: TopicRef): Problem {
  const kubernetesNamespace = ledger.namespace(ref.namespace)?.kubernetesNamespace ?? "";
  const owner = describeRef({ kind: "Namespace", kubernetesNamespace, name: ref.namespace });
  const { reason, message = "" } =
    ledger
      .table("refusal")
      .get(owner)
      ?.topics.find(({ name }) => name === ref.name) ?? {};
  return reason === "InvalidConfig" || reason === "QuotaExceeded"
    ? new Problem(reason, `${owner} cannot make ${ref.name}: ${message}`)
    : new Problem(
        "Pending",
        `Waiting for the topic ${describeTopic(ref)}; its Namespace's status says more.`,
      );
}

/** Every reconcile and every catalog asks again, and comparing costs far less than hashing. */
const lastResolved = new WeakMap<PipelineEntry, CatalogPipeline>();

/** A pipeline as the catalog lists it. Its revision changes whenever anything in it does. */
export function resolvePipeline(ledger: LedgerState, pipeline: PipelineEntry): CatalogPipeline {
  const { kafkaName: id, owner: resource, generation, run } = pipeline;
  const listed = {
    id,
    resource,
    generation,
    run: run.id,
    ...orders(pauseOf(pipeline) ?? planOf(ledger, pipeline)),
  };
  const last = lastResolved.get(pipeline);
  const resolved =
    last && sameJson(last, { ...listed, revision: last.revision })
      ? last
      : { ...listed, revision: digest(listed) };
  lastResolved.set(pipeline, resolved);
  return resolved;
}

/** Why the topic's own run is not to run. Each hand-over has its own text, so no earlier stop can pass for its own. */
export function pauseOf({ state, replacement }: PipelineEntry): string | undefined {
  if (state !== "running") return state;
  return replacement && replacement.phase !== "computing"
    ? `handing over since ${replacement.since}`
    : undefined;
}

/** What workers are to do: run a plan, or stay stopped for a reason. */
export function orders(plan: Plan | Problem | string): Pick<CatalogPipeline, "plan" | "stopped"> {
  return typeof plan === "string"
    ? { stopped: plan }
    : plan instanceof Problem
      ? { stopped: plan.reason }
      : { plan };
}
