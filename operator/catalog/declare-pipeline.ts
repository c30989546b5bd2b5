/** From a MaterializedTopic or a Subscription to the one pipeline model. */
import { DEFAULT_PATIENCE, type DerivedSpec, type MaterializedTopicSpec } from "../api/derived.ts";
import { parseDuration } from "../api/duration.ts";
import { MAX_DEFINITION_BYTES } from "../api/limits.ts";
import { DEAD_LETTERS, DETECTED_EVENTS, EVENTS } from "../api/namespace.ts";
import { Problem } from "../api/reasons.ts";
import { isCompacted, toTopicConfig, type TopicConfig } from "../api/topic-config.ts";
import type { Definition, TopicRef } from "../ledger/entries.ts";
import { parseInstant } from "../runtime/time.ts";
import { readsValue, type Query } from "../sql/expression.ts";
import { parseQuery } from "../sql/parse.ts";

export interface DeclaredPipeline {
  definition: Definition;
  query: Query;
  source: TopicRef;
  /** Of the output. */
  config: TopicConfig;
  /** Whether tombstones would be dropped without the spec saying so. */
  dropsTombstonesUnasked: boolean;
}

export function outputOf(resourceName: string, { namespace, topic }: DerivedSpec): TopicRef {
  return { namespace, name: topic.name ?? resourceName.replaceAll("-", "_") };
}

/** Checks all that can be checked without Kafka. The SQL parser must be loaded. */
export function declarePipeline(resourceName: string, spec: DerivedSpec): DeclaredPipeline | Problem {
  const definition = definitionOf(spec);
  const problem =
    ("query" in spec ? statefulFieldIn(spec) : undefined) ?? faultIn(resourceName, spec, definition);
  if (problem !== undefined) return problem;

  const parsed = parseQuery(definition.sql);
  if ("error" in parsed) return new Problem("InvalidQuery", parsed.error);
  const { query } = parsed;
  if (spec.tombstones === "Forward" && readsValue(query.key)) {
    return new Problem(
      "InvalidConfig",
      "spec.key reads the value, which a tombstone lacks, so tombstones: Forward has no key to delete; " +
        "set tombstones: Drop, and use deleteWhen.",
    );
  }

  const config = toTopicConfig(spec.topic.config, "spec.topic.config");
  if (config instanceof Problem) return config;
  const pipeline = {
    definition,
    query,
    config,
    source: { namespace: query.source.namespace ?? spec.namespace, name: query.source.name },
    dropsTombstonesUnasked: spec.tombstones === undefined && needsValue(query),
  };
  return tombstonesUndecided(pipeline, isCompacted(config)) ?? pipeline;
}

/** Whether a record must have a value for the query to say if it passes, and under which key. */
export function needsValue({ where, key }: Query): boolean {
  return readsValue(where) || readsValue(key);
}

/** A compacted topic that silently missed its deletions would keep deleted data for ever. */
export function tombstonesUndecided(pipeline: DeclaredPipeline, compacted: boolean): Problem | undefined {
  if (!(compacted && pipeline.dropsTombstonesUnasked)) return undefined;
  return new Problem(
    "InvalidConfig",
    "The topic is compacted, and the condition or the key reads the value, which a tombstone lacks; " +
      "set tombstones to Forward to pass deletions on, or to Drop.",
  );
}

function definitionOf(spec: DerivedSpec): Definition {
  const { key, deleteWhen, tombstones, onError } = spec;
  if ("query" in spec) return { sql: { query: spec.query, key, deleteWhen }, tombstones, onError };
  const source = { namespace: spec.source.namespace ?? spec.namespace, name: spec.source.topic };
  return { sql: { source, select: spec.select, filter: spec.filter, key, deleteWhen }, tombstones, onError };
}

function statefulFieldIn(spec: MaterializedTopicSpec): Problem | undefined {
  const field =
    (["join", "window", "deduplicate", "eventTime"] as const).find((name) => spec[name] !== undefined) ??
    (["grace", "idleAfter"] as const).find(
      (name) => parseDuration(spec[name]) !== parseDuration(DEFAULT_PATIENCE),
    );
  return (
    field && new Problem("Unsupported", `spec.${field}: this release runs stateless queries only; remove it.`)
  );
}

function faultIn(resourceName: string, spec: DerivedSpec, definition: Definition): Problem | undefined {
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
  if (Buffer.byteLength(JSON.stringify(definition)) > MAX_DEFINITION_BYTES) {
    return new Problem(
      "InvalidQuery",
      `The SQL is larger than the limit of ${MAX_DEFINITION_BYTES} bytes; shorten it.`,
    );
  }
  return undefined;
}
