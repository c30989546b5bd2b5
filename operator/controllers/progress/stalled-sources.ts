/** Whether the pipelines upstream of one are at work. */
import { describeRef, type ResourceRef } from "../../api/kinds.ts";
import { DEAD_LETTERS } from "../../api/namespace.ts";
import { Problem } from "../../api/reasons.ts";
import { planOf, resolvePipeline } from "../../catalog/resolver.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { describeTopic, topicKey } from "../../plan/definition.ts";
import { outcomeSubject } from "../../reconcile/controller.ts";
import { readyCondition } from "../../reconcile/status.ts";
import type { Services } from "../services.ts";
import { subject } from "../subjects.ts";

/** These pass in a moment, stop no records, or have their cause further up. */
const NO_STALL = ["Ready", "Pending", "Reassigning", "Replacing", "Replaying", "NoWorker", "SourceStalled"];

type DependOn = (...subjects: string[]) => void;

/** Names the nearest. Each topic is visited once, however many paths lead to it. */
export async function stalledSourceOf(
  services: Services,
  ledger: LedgerState,
  { run }: PipelineEntry,
  dependOn: DependOn,
): Promise<Problem | undefined> {
  const upstream = new Map(run.sources.map((source) => [topicKey(source), source]));
  for (const topic of upstream.values()) {
    const [entry, writer] = [ledger.topic(topic), ledger.pipeline(topic)];
    if (entry?.role !== "derived") continue;
    const reason = await reasonOf(services, ledger, entry.owner, writer, dependOn);
    // Its message is not quoted: it may be another tenant's.
    if (!NO_STALL.includes(reason))
      return new Problem(
        "SourceStalled",
        `${describeRef(entry.owner)}, which fills ${describeTopic(topic)}, is ${reason}; mend or resume it, and this one goes on by itself.`,
      );
    for (const source of writer?.run.sources ?? []) upstream.set(topicKey(source), source);
  }
  return undefined;
}

async function reasonOf(
  { workers, findResource }: Services,
  ledger: LedgerState,
  owner: ResourceRef,
  writer: PipelineEntry | undefined,
  dependOn: DependOn,
): Promise<string> {
  dependOn(outcomeSubject(owner));
  // A Namespace's status speaks of all its topics, and a pipeline runs on when Kubernetes has lost its resource.
  const resource = findResource(owner);
  if (writer === undefined || (resource !== undefined && owner.kind !== "Namespace"))
    return readyCondition(resource?.status)?.reason ?? "Pending";

  dependOn(
    subject.progress(writer.kafkaName),
    subject.pipeline(writer),
    ...writer.run.sources.map(subject.topic),
  );
  dependOn(subject.topic({ namespace: writer.namespace, name: DEAD_LETTERS }));
  if (writer.state !== "running") return writer.state === "suspended" ? "Suspended" : "Pending";
  const plan = planOf(ledger, writer);
  return (plan instanceof Problem ? plan : await workers.progressOf(resolvePipeline(ledger, writer), plan))
    .reason;
}
