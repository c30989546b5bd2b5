import { describeRef, refOf, type Resource } from "../../api/kinds.ts";
import { describeTopic } from "../../plan/definition.ts";
import type { StageStatus } from "../../api/status.ts";
import { diagnose } from "../../protocol/diagnosis.ts";
import { either, nearest } from "../../runtime/suggest.ts";
import { ClusterView, derivedSpecOf, healthOf, topicsOf, type KubeOptions } from "../cluster-view.ts";
import { oneLine, print, printJson, table } from "../terminal.ts";

export interface ExplainOptions extends KubeOptions {
  output: "text" | "json";
}

/** It reads only resources, so a tenant can run it. */
export async function explain(name: string, options: ExplainOptions): Promise<void> {
  const { resource, among } = await find(name, new ClusterView(options));
  const [ref, spec, health] = [refOf(resource), derivedSpecOf(resource), healthOf(resource)];
  if (spec === undefined)
    throw new Error(`The spec of ${describeRef(ref)} cannot be read; use a newer millrace.`);
  const status = resource.status ?? { observedGeneration: -1 };
  const fillerOf = (kafkaName: string): string | undefined =>
    among.find((it) => it.status?.topic?.kafkaName === kafkaName)?.metadata.name;
  const diagnosis =
    health.ready === "True"
      ? diagnose({ spec, status, fillerOf })
      : `It is not Ready (${health.reason}): ${health.message}`;
  const { topic, records = null, watermark = null, stages = [], warnings = [] } = status;
  if (options.output === "json")
    return printJson({
      ...ref,
      ...health,
      topic: topic?.kafkaName ?? null,
      diagnosis,
      records,
      watermark,
      stages,
      warnings,
    });

  const notes = warnings.filter(({ message }) => !diagnosis.toLowerCase().includes(message.toLowerCase()));
  return print([
    oneLine(diagnosis),
    ...(stages.length > 0 ? ["", ...stageTable(stages)] : []),
    ...(notes.length > 0 ? ["", ...notes.map((it) => oneLine(`Warning ${it.reason}: ${it.message}`))] : []),
  ]);
}

function namesOf(resource: Resource): string[] {
  const { kind, metadata } = resource;
  const topics = topicsOf(resource).flatMap((it) => [describeTopic(it), it.name, it.kafkaName ?? it.name]);
  return kind === "Namespace" ? [] : [metadata.name, ...topics];
}

async function find(name: string, view: ClusterView): Promise<{ resource: Resource; among: Resource[] }> {
  const { found, among } = await view.search((resources) =>
    resources.filter((it) => namesOf(it).includes(name)),
  );
  const named = found.filter(({ metadata }) => metadata.name === name);
  const candidates = named.length === 1 ? named : found;
  const [resource, rival] = candidates;
  if (resource !== undefined && rival === undefined) return { resource, among };
  if (resource !== undefined) {
    const topics = [...new Set(candidates.flatMap(topicsOf).map(describeTopic))];
    const remedy =
      topics.length > 1
        ? `write ${either(topics)}`
        : "give the resource's name, and its Kubernetes namespace in -n";
    throw new Error(`${name} could be ${either(candidates.map((it) => describeRef(refOf(it))))}; ${remedy}.`);
  }
  if (among.some(({ metadata }) => metadata.name === name))
    throw new Error(
      `${name} is a Namespace, which has no query; millrace status ${name} lists its resources.`,
    );
  const guess = nearest(name, among.flatMap(namesOf));
  throw new Error(
    `There is no MaterializedTopic or Subscription ${name}; ` +
      (guess === undefined
        ? "correct the name, or give its Kubernetes namespace in -n."
        : `did you mean ${guess}?`),
  );
}

/** A column that no stage has anything for is left out. */
function stageTable(stages: StageStatus[]): string[] {
  const orNothing = (count: number): number | undefined => count || undefined;
  const columns: Record<string, (stage: StageStatus) => string | number | undefined> = {
    STAGE: (it) => `${stages.indexOf(it)} ${it.kind}`,
    READS: ({ inputs, topic }) => (inputs ? inputs.join(", ") : topic),
    LAG: (it) => it.lag ?? "?",
    IN: (it) => it.records.in,
    OUT: (it) => it.records.out,
    FILTERED: (it) => it.records.filtered,
    UNMATCHED: (it) => orNothing(it.records.unmatched),
    LATE: (it) => orNothing(it.records.late),
    "DEAD-LETTERS": (it) => it.deadLetters,
    "STATE-BYTES": (it) => it.stateBytes,
    WATERMARK: (it) => it.watermark?.time,
    "HELD-BY": (it) => it.watermark?.heldBy,
  };
  const shown = Object.entries(columns).filter(([, of]) => stages.some((stage) => of(stage) !== undefined));
  return table([
    shown.map(([head]) => head),
    ...stages.map((stage) => shown.map(([, of]) => String(of(stage) ?? "-"))),
  ]);
}
