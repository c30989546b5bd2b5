/** What is probably a mistake in a pipeline. The operator, `validate` and `preview` all ask here. */
import { formatDuration } from "../api/duration.ts";
import type { Warning, WarningReason } from "../api/warnings.ts";
import type { Definition } from "../plan/definition.ts";
import { looksLikeSeconds, mendedEventTime } from "../plan/event-time.ts";
import type { Graph } from "../plan/graph.ts";
import type { Checkpoint } from "./checkpoint.ts";
import type { Retention } from "./topics.ts";

const MAX_WARNINGS = 16;

export type Observed = Pick<Checkpoint, "fields" | "eventTimes" | "outputAgeMs">;

export interface Evidence {
  definition: Definition;
  graph: Graph;
  /** A retention that is not known, or that deletes nothing by age, is absent. */
  sources: { name: string; retention?: Retention }[];
  output: { name: string; retention?: Retention };
  /** By stage, what its tasks have seen. */
  tasks: Observed[][];
}

export function warningsOf(evidence: Evidence, ignored: readonly WarningReason[] = []): Warning[] {
  const all = [timesInSeconds, shortRetention, longWindow, fieldsNeverSeen].flatMap((find) => find(evidence));
  // The two sides of a self-join may say the same.
  const distinct = new Map(all.map((warning) => [warning.message, warning])).values();
  return distinct
    .filter(({ reason }) => !ignored.includes(reason))
    .take(MAX_WARNINGS)
    .toArray();
}

function fieldsNeverSeen({ sources, tasks }: Evidence): Warning[] {
  return sources.flatMap(({ name: topic }, stage) => {
    const witnesses = (tasks[stage] ?? []).flatMap(({ fields }) => fields ?? []);
    const reports = Map.groupBy(
      witnesses.flatMap(({ missing = [] }) => missing),
      ({ name }) => name,
    );
    return [...reports]
      .filter(([, each]) => each.length === witnesses.length && each.some(({ records }) => records > 0))
      .map(([name, each]): Warning => {
        const hint = each.find((it) => it.hint !== undefined)?.hint ?? "check its name and letter case";
        const fact = `None of the first records of ${topic} has the field ${name}, so it is NULL`;
        return { reason: "FieldNeverSeen", message: `${fact}; ${hint}${hint.endsWith("?") ? "" : "."}` };
      });
  });
}

function timesInSeconds({ graph, sources, tasks }: Evidence): Warning[] {
  return graph.stages.flatMap((planned, stage): Warning[] => {
    const eventTime = planned.kind === "source" ? planned.eventTime : undefined;
    if (!(eventTime && tasks[stage]?.some(({ eventTimes }) => looksLikeSeconds(eventTimes?.newest ?? 0))))
      return [];
    const fact = `The event times of ${sources[stage]?.name ?? ""} are in 1970, and look like seconds read as milliseconds`;
    return [{ reason: "EventTimeInSeconds", message: `${fact}; ${mendedEventTime(eventTime, " * 1000")}.` }];
  });
}

function shortRetention({ output: { name, retention }, tasks }: Evidence): Warning[] {
  if (retention?.ms === undefined || retention.fromAppend) return [];
  const { ms } = retention;
  if (!tasks.flat().some(({ outputAgeMs = 0 }) => outputAgeMs > ms)) return [];
  const message =
    `${name} keeps records for ${formatDuration(ms)}, and was given some with older timestamps, which Kafka may delete at once; ` +
    "set retention.ms in spec.topic.config to more than their age, or to -1, and raise spec.rebuild.";
  return [{ reason: "RetentionTooShort", message }];
}

function longWindow({ definition, sources }: Evidence): Warning[] {
  const sizeMs = definition.timing?.window?.sizeMs ?? 0;
  return sources.flatMap(({ name, retention: { ms = Infinity } = {} }): Warning[] => {
    if (sizeMs <= ms) return [];
    const message =
      `A window is ${formatDuration(sizeMs)} long and ${name} keeps records for ${formatDuration(ms)}, so a new run or a rebuild ` +
      `sees only part of one; set retention.ms in that topic's config to ${sizeMs} or more.`;
    return [{ reason: "WindowOutlastsSource", message }];
  });
}
