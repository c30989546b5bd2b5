/** From a MaterializedTopic or a Subscription to the one pipeline model. */
import type { DerivedSpec } from "../api/derived.ts";
import { MAX_DEFINITION_BYTES } from "../api/limits.ts";
import { DEAD_LETTERS, DETECTED_EVENTS, EVENTS } from "../api/namespace.ts";
import { Problem } from "../api/reasons.ts";
import { isCompacted, toTopicConfig, type TopicConfig } from "../api/topic-config.ts";
import { parseInstant } from "../runtime/time.ts";
import { readsValue } from "../sql/expression.ts";
import type { Query } from "../sql/query.ts";
import { mismatchIn, timingOf } from "./declare-timing.ts";
import { parseDefinition, type Definition, type TopicRef } from "./definition.ts";
import type { Graph } from "./graph.ts";
import { needsValue, planQuery } from "./planner.ts";

export interface DeclaredPipeline {
  definition: Definition;
  graph: Graph;
  sources: TopicRef[];
  /** Of the output. */
  config: TopicConfig;
  /** If the query drops tombstones and the spec has not said so, what the spec could say. */
  tombstonesRemedy: string | undefined;
}

export function outputOf(resourceName: string, { namespace, topic }: DerivedSpec): TopicRef {
  return { namespace, name: topic.name ?? resourceName.replaceAll("-", "_") };
}

/** Checks all that can be checked without Kafka. The SQL parser must be loaded. */
export function declarePipeline(resourceName: string, spec: DerivedSpec): DeclaredPipeline | Problem {
  return faultIn(resourceName, spec) ?? compilePipeline(spec);
}

/** As `declarePipeline`, for a topic whose name needs no check. */
export function compilePipeline(spec: DerivedSpec): DeclaredPipeline | Problem {
  const definition = definitionOf(spec);
  if (definition instanceof Problem) return definition;
  if (Buffer.byteLength(JSON.stringify(definition)) > MAX_DEFINITION_BYTES)
    return new Problem(
      "InvalidQuery",
      `The SQL is larger than the limit of ${MAX_DEFINITION_BYTES} bytes; shorten it.`,
    );

  const parsed = parseDefinition(definition);
  if ("error" in parsed) return new Problem("InvalidQuery", parsed.error);
  const { query } = parsed;
  const mismatch = "query" in spec ? mismatchIn(spec, query) : undefined;
  if (mismatch !== undefined) return mismatch;
  if (spec.tombstones === "Forward" && keyNeedsValue(query)) {
    return new Problem(
      "InvalidConfig",
      "spec.key reads the value, which a tombstone lacks, so tombstones: Forward has no key to delete; " +
        "set tombstones: Drop, and use deleteWhen.",
    );
  }

  const defaults = definition.timing?.window?.emit === "Updates" ? { "cleanup.policy": "compact" } : {};
  const config = toTopicConfig({ ...defaults, ...spec.topic.config }, "spec.topic.config");
  if (config instanceof Problem) return config;
  const pipeline = {
    definition,
    graph: planQuery(query, definition),
    config,
    sources: query.sources.map(({ namespace = spec.namespace, name }) => ({ namespace, name })),
    tombstonesRemedy: spec.tombstones === undefined ? tombstonesRemedyFor(query) : undefined,
  };
  return tombstonesUndecided(pipeline, isCompacted(config)) ?? pipeline;
}

/** A compacted topic that silently missed its deletions would keep deleted data for ever. */
export function tombstonesUndecided(
  { tombstonesRemedy }: DeclaredPipeline,
  compacted: boolean,
): Problem | undefined {
  if (!compacted || tombstonesRemedy === undefined) return undefined;
  return new Problem(
    "InvalidConfig",
    `The topic is compacted, and the condition or the key reads the value, which a tombstone lacks; ${tombstonesRemedy}.`,
  );
}

/** Offers Forward only where it would be accepted. */
function tombstonesRemedyFor(query: Query): string | undefined {
  if ((query.join ?? query.grouping) || !needsValue(query)) return undefined;
  if (query.identity?.some(readsValue) || (query.identity && keyNeedsValue(query)))
    return "set tombstones: Drop";
  return keyNeedsValue(query)
    ? "set tombstones: Drop, and use deleteWhen"
    : "set tombstones to Forward to pass deletions on, or to Drop";
}

function keyNeedsValue({ key, unnests }: Query): boolean {
  return readsValue(key) || (key !== undefined && unnests.length > 0);
}

function definitionOf(spec: DerivedSpec): Definition | Problem {
  const { key, deleteWhen, tombstones, onError } = spec;
  if ("query" in spec) {
    const timing = timingOf(spec);
    const sql = {
      query: spec.query,
      key,
      deleteWhen,
      identity: spec.deduplicate?.by,
      eventTime: spec.eventTime,
    };
    return timing instanceof Problem ? timing : { sql, tombstones, onError, timing };
  }
  const source = { namespace: spec.source.namespace ?? spec.namespace, name: spec.source.topic };
  return { sql: { source, select: spec.select, filter: spec.filter, key, deleteWhen }, tombstones, onError };
}

function faultIn(resourceName: string, spec: DerivedSpec): Problem | undefined {
  const { name } = outputOf(resourceName, spec);
  if ([EVENTS, DETECTED_EVENTS, DEAD_LETTERS].includes(name)) {
    return new Problem(
      "TopicConflict",
      `${name} is a built-in topic of every Namespace; choose another name.`,
    );
  }
  if (!["Earliest", "Latest"].includes(spec.startFrom) && parseInstant(spec.startFrom) === undefined) {
    return new Problem(
      "InvalidConfig",
      `spec.startFrom: there is no such time as ${spec.startFrom}; correct it.`,
    );
  }
  return undefined;
}
