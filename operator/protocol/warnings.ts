/** What is probably a mistake in a pipeline. The operator, `validate` and `preview` all ask here. */
import { formatDuration } from "../api/duration.ts";
import type { Warning, WarningReason } from "../api/warnings.ts";
import type { Shape } from "../formats/schema.ts";
import {
  describeTopic,
  topicKey,
  type Definition,
  type Relational,
  type TopicKind,
  type TopicRef,
} from "../plan/definition.ts";
import { looksLikeSeconds, mendedEventTime } from "../plan/event-time.ts";
import { isTable, readerOf, type Graph } from "../plan/graph.ts";
import type { Checkpoint } from "./checkpoint.ts";
import { fieldsNeverSeen } from "./field-warnings.ts";
import type { Retention } from "./topics.ts";

const MAX_WARNINGS = 16;

export type Observed = Pick<Checkpoint, "fields" | "eventTimes" | "outputAgeMs"> & {
  hasDuplicateKeys?: true;
};

/** What warnings need of a task. It stays the same while only counts change. */
export function observedIn({ fields, eventTimes, outputAgeMs, state }: Partial<Checkpoint>): Observed {
  return {
    fields,
    eventTimes,
    outputAgeMs,
    hasDuplicateKeys: state?.notes?.hasDuplicateKeys ? true : undefined,
  };
}

export interface Evidence {
  definition: Definition;
  graph: Graph;
  /** A retention that is not known, or that deletes nothing by age, is absent. */
  sources: (TopicRef & { retention?: Retention; kind?: TopicKind; isCompacted?: boolean; shape?: Shape })[];
  output: { name: string; retention?: Retention };
  /** By stage, what its tasks have seen. */
  tasks: Observed[][];
}

export function warningsOf(evidence: Evidence, ignored: readonly WarningReason[] = []): Warning[] {
  const all = [
    duplicateKeys,
    versionsAsRows,
    timesInSeconds,
    shortRetention,
    longWindow,
    fieldsNeverSeen,
  ].flatMap((find) => find(evidence));
  // The two sides of a self-join may say the same.
  const distinct = new Map(all.map((warning) => [warning.message, warning])).values();
  return distinct
    .filter(({ reason }) => !ignored.includes(reason))
    .take(MAX_WARNINGS)
    .toArray();
}

function timesInSeconds({ graph, sources, tasks }: Evidence): Warning[] {
  return graph.stages.flatMap((planned, stage): Warning[] => {
    const eventTime = planned.kind === "source" ? planned.eventTime : undefined;
    if (!(eventTime && tasks[stage]?.some(({ eventTimes }) => looksLikeSeconds(eventTimes?.newest ?? 0))))
      return [];
    const fact = `The event times of ${describeTopic(sources[stage] as TopicRef)} are in 1970, and look like seconds read as milliseconds`;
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

function duplicateKeys({ output, tasks }: Evidence): Warning[] {
  if (!tasks.flat().some(({ hasDuplicateKeys }) => hasDuplicateKeys)) return [];
  const message =
    `Several rows have one key, so ${output.name} shows only one of them; ` +
    "set spec.key to what tells them apart, or remove it for a key that does, and raise spec.rebuild.";
  return [{ reason: "DuplicateKey", message }];
}

/** The steps for which a stream's row that was meant to replace another counts beside it. */
const COMBINING = ["join", "window", "lookup", "as-of", "aggregate", "session", "top", "over"];

function versionsAsRows({ definition, graph, sources }: Evidence): Warning[] {
  const stepsAfter = (stage: number): string[] => {
    const reader = readerOf(graph.stages, stage);
    return reader ? [graph.stages[reader.stage]?.kind ?? "", ...stepsAfter(reader.stage)] : [];
  };
  return sources.flatMap(({ kind, isCompacted, ...source }, stage): Warning[] => {
    const [name, steps] = [describeTopic(source), stepsAfter(stage)];
    if (isTable(graph, stage)) {
      const message = `${name} is compacted, so a rebuild finds fewer of the versions that AsOf needs; set cleanup.policy: delete in its config.`;
      return isCompacted && steps[1] === "as-of" ? [{ reason: "CompactedSource", message }] : [];
    }
    if (definition.streams?.includes(topicKey(source)) || !steps.some((step) => COMBINING.includes(step)))
      return [];
    const orSay = `or set spec.read to {${source.name}: Stream} if that is meant`;
    if (kind === "revisions") {
      const { join, window, deduplicate } = definition.timing ?? {};
      const remedy =
        window?.emit === "Updates" && !(join ?? deduplicate)
          ? "raise spec.rebuild to read it as a table"
          : "give it spec.window.emit: Final";
      const message = `${name} has revisions of its rows, and each counts here as another row; ${remedy}, ${orSay}.`;
      return [{ reason: "RevisionsAsRows", message }];
    }
    const message = `${name} is compacted and is read as a stream, so every version of a key counts; set table: true where it is declared and raise spec.rebuild, ${orSay}.`;
    return isCompacted && kind !== "table" ? [{ reason: "CompactedSource", message }] : [];
  });
}

const CALENDAR_DAYS = { Day: 1, Week: 7, Month: 31, Quarter: 92, Year: 366 };

function longestOf(window: Relational["window"]): number {
  if (window === undefined || "gapMs" in window) return 0;
  return "sizeMs" in window ? window.sizeMs : CALENDAR_DAYS[window.calendar] * 86_400_000;
}

function longWindow({ definition: { timing, relational }, graph, sources }: Evidence): Warning[] {
  const sizeMs = longestOf(relational?.window ?? timing?.window);
  return sources.flatMap(({ retention: { ms = Infinity } = {}, ...source }, stage): Warning[] => {
    const name = describeTopic(source);
    if (sizeMs <= ms || isTable(graph, stage)) return [];
    const message =
      `A window is ${formatDuration(sizeMs)} long and ${name} keeps records for ${formatDuration(ms)}, so a new run or a rebuild ` +
      `sees only part of one; set retention.ms in that topic's config to ${sizeMs} or more.`;
    return [{ reason: "WindowOutlastsSource", message }];
  });
}
