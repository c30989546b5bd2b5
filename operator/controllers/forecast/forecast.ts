/**
 * What applying some resources would do. The operator's decisions run twice on the published ledger, on the specs as they
 * are and as they would be, so that what is under way anyhow is not put down to the edit.
 */
import { EFFECTS, type Effect } from "../../api/effects.ts";
import { describeRef, type ResourceRef } from "../../api/kinds.ts";
import { Problem } from "../../api/reasons.ts";
import type { Installation } from "../../catalog/installation.ts";
import { planOf } from "../../catalog/resolver.ts";
import type { TopicEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { topicKey } from "../../plan/definition.ts";
import { sameJson } from "../../runtime/json.ts";
import { isReplayRaised, refusalOfReplay } from "../decisions/replay.ts";
import { erases, refusalOfPartitions } from "../decisions/topic-changes.ts";
import type { Update } from "../decisions/update.ts";
import { assumeInKafka, DryReconciler, type Finding } from "../dry-reconciler.ts";
import { Quotas } from "../quotas.ts";
import {
  assumeNamespace,
  assumeTopic,
  isPipeline,
  isTenant,
  publishedLedger,
  type Applied,
} from "./published-ledger.ts";

export interface Cluster {
  live: Applied[];
  /** False if only some Kubernetes namespaces could be listed. */
  isWhole: boolean;
  installation: Installation;
}

interface Outcome {
  ledger: LedgerState;
  reconciler: DryReconciler;
  findings: Map<ResourceRef, Finding[]>;
}

type Found = Pick<Effect, "effect" | "detail"> & { erases?: boolean };

/** `findings` are what the operator would refuse in `given`, by their refs. The SQL parser must be loaded. */
export function forecast(
  cluster: Cluster,
  given: Pick<Applied, "ref" | "spec">[],
): { effects: Effect[]; findings: Map<ResourceRef, Finding[]>; ledger: LedgerState } {
  const live = new Map(cluster.live.map((it) => [describeRef(it.ref), it]));
  const edits = given.flatMap(({ ref, spec }) => {
    const { spec: was, generation = 0, status } = live.get(describeRef(ref)) ?? {};
    return sameJson(was, spec) ? [] : { ref, spec, generation: generation + 1, status, was };
  });
  const applied = new Map([...live, ...edits.map((it) => [describeRef(it.ref), it] as const)]);
  const now = publishedLedger(cluster.live, cluster.installation);
  const [before, after] = [reconcile(cluster, cluster.live), reconcile(cluster, [...applied.values()])];
  const isEdited = new Set(edits.map(({ ref }) => describeRef(ref)));

  const topics = new Map([...after.ledger.table("topic"), ...now.table("topic")]);
  const effects = [...topics.values()].flatMap((topic) => {
    const owner = applied.get(describeRef(after.ledger.topic(topic)?.owner ?? topic.owner));
    if (owner === undefined) return [];
    const change = { now, before, after, topic, owner, was: live.get(describeRef(owner.ref)) };
    const found = [...effectsOnTopic(change), ...effectsOnRun(change, isEdited.has(describeRef(owner.ref)))];
    const readers = found.length > 0 ? readersOf(topic, [now, after.ledger]) : [];
    return found.map((it) => ({
      resource: owner.ref,
      topic: topic.kafkaName,
      erases: false,
      readers,
      ...it,
    }));
  });
  const ofSpecs = edits.flatMap(({ ref, spec, was }): Effect[] => {
    const isTold = effects.some(({ resource, effect }) => resource === ref && effect !== "stopped");
    const isRefused = (after.findings.get(ref)?.length ?? 0) > 0;
    if (ref.kind !== "Namespace" && (isTold || isRefused)) return [];
    const found = was
      ? { effect: "changed" as const, detail: fieldsChanged(was, spec) }
      : { effect: "made" as const, detail: "it is new" };
    return [{ resource: ref, ...found, erases: false, readers: [] }];
  });
  const all: Effect[] = [...effects, ...ofSpecs];
  const findings = new Map(edits.map(({ ref }) => [ref, after.findings.get(ref) ?? []]));
  return {
    effects: all.sort((a, b) => EFFECTS.indexOf(a.effect) - EFFECTS.indexOf(b.effect)),
    findings,
    ledger: after.ledger,
  };
}

function reconcile({ live, isWhole, installation }: Cluster, resources: Applied[]): Outcome {
  const ledger = publishedLedger(live, installation);
  const unknown = new Set<string>();
  const observed = { installation, ledger, quotas: new Quotas() };
  const reconciler = new DryReconciler(observed, assumeInKafka, (topic) => !unknown.has(topicKey(topic)));
  const tenants = resources.filter(isTenant);
  for (const { ref, spec } of tenants) reconciler.addNamespace(ref, spec);
  const pipelines = resources
    .filter(isPipeline)
    .map((it) => reconciler.addPipeline(it.ref, it.spec, it.generation).declared);
  const isInSight = (namespace: string): boolean =>
    isWhole || tenants.some(({ ref }) => ref.name === namespace);
  const outputs = new Set(pipelines.map(({ output }) => topicKey(output)));
  for (const { output, topics } of pipelines) {
    if (!isInSight(output.namespace)) assumeNamespace(ledger, output.namespace, installation);
    for (const topic of topics) {
      if (isInSight(topic.namespace) || outputs.has(topicKey(topic)) || ledger.topic(topic)) continue;
      unknown.add(topicKey(topic));
      assumeTopic(ledger, topic, installation);
    }
  }
  return { ledger, reconciler, findings: reconciler.run() };
}

interface Change {
  now: LedgerState;
  before: Outcome;
  after: Outcome;
  topic: TopicEntry;
  owner: Applied;
  was: Applied | undefined;
}

function effectsOnTopic({ now, before, after, topic }: Change): Found[] {
  const key = topicKey(topic);
  const disposal = after.reconciler.disposals.get(key)?.policy;
  if (disposal !== undefined) {
    if (before.reconciler.disposals.has(key)) return [];
    if (topic.role === "external") return [{ effect: "dropped", detail: "it is no longer a source" }];
    if (disposal === "Delete")
      return [{ effect: "erased", detail: "its entry goes, under deletionPolicy: Delete", erases: true }];
    const claim = disposal === "Release" ? "the claim is given up" : "so does the claim";
    return [{ effect: "dropped", detail: `its entry goes; the topic stays, and ${claim}` }];
  }
  const [was, is] = [before, after].map(({ reconciler }) => reconciler.topics.get(key));
  if (is === undefined || sameJson(was, is)) return [];
  if (now.topic(topic) === undefined)
    return was
      ? []
      : [
          {
            effect: "made",
            detail: is.adopt || is.role === "external" ? "it is taken as it is" : "it is new",
          },
        ];

  const [old, config] = [was, is].map((it) => (it && !(it.config instanceof Problem) ? it.config : {}));
  const isEmptied = after.reconciler.updates.get(key)?.action === "rebuild";
  const erasing = Object.keys(isEmptied ? {} : { ...old, ...config }).filter((name) =>
    erases(name, old?.[name], config?.[name] ?? null),
  );
  const shrinking = refusalOfPartitions(topic, is.partitions);
  return [
    ...erasing.map((name): Found => {
      const detail = `${name} goes from ${old?.[name] ?? "the broker's"} to ${config?.[name] ?? "the broker's"}, so Kafka may drop records`;
      return { effect: "erased", detail, erases: true };
    }),
    ...(shrinking ? [{ effect: "refused" as const, detail: shrinking.message }] : []),
  ];
}

function effectsOnRun({ now, before, after, topic, owner, was }: Change, isEdited: boolean): Found[] {
  const key = topicKey(topic);
  const [pending, update] = [before, after].map(({ reconciler }) => reconciler.updates.get(key));
  const found = update && (isEdited || pending?.action !== update.action) ? effectsOfUpdate(update) : [];
  const [had, has] = [stopOf(before, topic, was), stopOf(after, topic, owner)];
  if (has !== undefined && had === undefined && now.pipeline(topic))
    found.push({ effect: "stopped", detail: has });

  const stored = after.ledger.pipeline(topic);
  if (!isEdited || !isPipeline(owner) || stored === undefined || update?.action !== "keep") return found;
  if (owner.status?.replacement?.phase === "CatchingUp")
    found.push({ effect: "changed", detail: "the new run that is catching up is discarded" });
  if (!isReplayRaised(stored, owner.spec)) return found;
  const refusal = refusalOfReplay(after.ledger, stored);
  const replayed = { effect: "replayed" as const, detail: "its dead letters go through it again" };
  return [...found, refusal ? { effect: "refused", detail: refusal.message } : replayed];
}

function effectsOfUpdate(update: Update): Found[] {
  switch (update.action) {
    case "rebuild":
      return [
        { effect: "rebuilt", detail: `it is emptied and computed again: ${update.cause}`, erases: true },
      ];
    case "replace": {
      const how = update.isTable ? "it gets the difference to a new run" : "a new run goes on from here";
      return [{ effect: "replaced", detail: `${how}: ${update.cause}` }];
    }
    case "refuse":
      return [{ effect: "refused", detail: update.problem.message }];
    default:
      return [];
  }
}

/** Why nothing would fill the topic. */
function stopOf({ ledger }: Outcome, topic: TopicEntry, owner: Applied | undefined): string | undefined {
  const pipeline = ledger.pipeline(topic);
  if (pipeline === undefined || owner === undefined || ledger.topic(topic)?.state !== "active")
    return undefined;
  if (isPipeline(owner) && owner.spec.suspend) return "spec.suspend is set";
  const plan = planOf(ledger, pipeline);
  return plan instanceof Problem ? plan.message : undefined;
}

function readersOf(topic: TopicEntry, ledgers: LedgerState[]): ResourceRef[] {
  const pipelines = ledgers.flatMap((ledger) => [...ledger.table("pipeline").values()]);
  const reached = new Map([[topicKey(topic), topic.owner]]);
  for (const key of reached.keys())
    for (const pipeline of pipelines)
      if (pipeline.run.sources.some((source) => topicKey(source) === key))
        reached.set(topicKey(pipeline), pipeline.owner);
  return [...reached.values()].slice(1);
}

function fieldsChanged(was: object, is: object): string {
  const valueOf = (spec: object, name: string): unknown => (spec as Record<string, unknown>)[name];
  const names = Object.keys({ ...was, ...is }).filter(
    (name) => !sameJson(valueOf(was, name), valueOf(is, name)),
  );
  return `in place: ${names.map((name) => `spec.${name}`).join(", ")}`;
}
