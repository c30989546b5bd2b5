/** From a MaterializedTopic or a Subscription to the one pipeline model. */
import type { DerivedSpec } from "../api/derived.ts";
import { MAX_DEFINITION_BYTES } from "../api/limits.ts";
import { DEAD_LETTERS, DETECTED_EVENTS, EVENTS } from "../api/namespace.ts";
import { Problem } from "../api/reasons.ts";
import { COMPACTED, isCompacted, toTopicConfig, type TopicConfig } from "../api/topic-config.ts";
import { parseInstant } from "../runtime/time.ts";
import { readsValue } from "../sql/expression.ts";
import type { Query, TopicName } from "../sql/query.ts";
import { parseRelational } from "../sql/relational/parse.ts";
import { surveyQuery } from "../sql/survey.ts";
import { areLinear, durationsOf, mismatchIn, timingOf, type Durations } from "./declare-timing.ts";
import { kindGivenBy, type Definition, type Relational, type TopicRef } from "./definition.ts";
import { formatsGivenBy, spellingOf, traitsIn, withDecoding } from "./formats.ts";
import { isStep, type Graph } from "./graph.ts";
import { needsValue, parseDefinition, planQuery } from "./planner.ts";
import { formatsFor, ONLY_STREAMS, readingsOf } from "./readings.ts";
import { planRelation } from "./relational.ts";

/** A Subscription has no field that concerns time. */
const NO_DURATIONS: Durations = { graceMs: 0, idleAfterMs: 0 };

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
export function declarePipeline(
  resourceName: string,
  spec: DerivedSpec,
  upstream = ONLY_STREAMS,
): DeclaredPipeline | Problem {
  return faultIn(resourceName, spec) ?? compilePipeline(spec, upstream);
}

/** As `declarePipeline`, for a topic whose name needs no check. */
export function compilePipeline(spec: DerivedSpec, upstream = ONLY_STREAMS): DeclaredPipeline | Problem {
  const durations = "query" in spec ? durationsOf(spec) : NO_DURATIONS;
  if (durations instanceof Problem) return durations;
  const common = { sql: sqlOf(spec), tombstones: spec.tombstones, onError: spec.onError };
  if (Buffer.byteLength(JSON.stringify([common, durations])) > MAX_DEFINITION_BYTES)
    return new Problem(
      "InvalidQuery",
      `The SQL is larger than the limit of ${MAX_DEFINITION_BYTES} bytes; shorten it.`,
    );
  const survey = surveyQuery(common.sql, durations.window !== undefined);
  if ("error" in survey) return new Problem("InvalidQuery", survey.error);
  const readings = readingsOf(spec, survey, upstream);
  if (readings instanceof Problem) return readings;
  const guesses = formatsFor(spec, survey.references, upstream);
  if (guesses instanceof Problem) return guesses;

  let refusal: Problem | undefined;
  for (const [formats, { tables, streams }] of guesses.flatMap((it) =>
    readings.map((reading) => [it, reading] as const),
  )) {
    const { graceMs, idleAfterMs, ...settings } = durations;
    const pipeline =
      survey.isLinear && tables.length === 0 && areLinear(durations)
        ? compileLinear(spec, { ...common, timing: timingOf(durations), streams, formats })
        : compileRelational(
            spec,
            { ...common, timing: { graceMs, idleAfterMs }, streams, formats },
            { tables, ...settings },
          );
    if (!(pipeline instanceof Problem)) return pipeline;
    refusal ??= pipeline;
  }
  return refusal as Problem;
}

function compileLinear(spec: DerivedSpec, definition: Definition): DeclaredPipeline | Problem {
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
  // A stream of change events has no tombstones.
  const isOpen =
    spec.tombstones === undefined && !query.sources.some((it) => traitsIn(definition)(it).hasEnvelope);
  const tombstonesRemedy = isOpen ? tombstonesRemedyFor(query) : undefined;
  return declared(spec, { definition, graph: planQuery(query, definition), tombstonesRemedy }, query.sources);
}

function compileRelational(
  spec: DerivedSpec,
  common: Definition,
  settings: Relational,
): DeclaredPipeline | Problem {
  const query = parseRelational(common.sql, { ...settings, traitsOf: traitsIn(common) });
  if ("error" in query) return new Problem(query.isMismatch ? "InvalidConfig" : "InvalidQuery", query.error);
  const readsTable = settings.tables.length > 0;
  // The first release took Drop beside a window, where it made no difference.
  if (readsTable ? spec.tombstones === "Drop" && !query.relation.isGrouped : spec.tombstones === "Forward") {
    const fact = readsTable ? "A table's tombstones delete its rows" : "This query skips tombstones";
    return new Problem("InvalidConfig", `${fact}; remove spec.tombstones, or say otherwise in spec.read.`);
  }
  const definition = { ...common, relational: { ...settings, givesTable: query.relation.isTable } };
  const graph = planRelation(query, definition);
  if ("error" in graph) return new Problem("InvalidQuery", graph.error);
  return declared(
    spec,
    { definition, graph, tombstonesRemedy: undefined },
    query.sources.map(({ topic }) => topic),
  );
}

function declared(
  spec: DerivedSpec,
  planned: Omit<DeclaredPipeline, "config" | "sources">,
  topics: TopicName[],
): DeclaredPipeline | Problem {
  const config = toTopicConfig(
    { ...defaultConfigOf(planned.definition), ...spec.topic.config },
    "spec.topic.config",
  );
  if (config instanceof Problem) return config;
  const refusal =
    kindGivenBy(planned.definition) === "stream" ? refusalOfStream(spec, planned.graph) : undefined;
  if (refusal !== undefined) return refusal;
  const sources = topics.map(({ namespace = spec.namespace, name }) => ({ namespace, name }));
  const { formats } = planned.definition;
  const gives =
    formats &&
    formatsGivenBy(planned.graph, formats.sources[spellingOf(topics[0] as TopicName)], formats.encoding);
  const definition = { ...planned.definition, formats: formats && { ...formats, gives } };
  const pipeline = {
    ...planned,
    definition,
    graph: withDecoding(planned.graph, topics, definition),
    config,
    sources,
  };
  return tombstonesUndecided(pipeline, isCompacted(config)) ?? pipeline;
}

export const NO_OFFSET_BETWEEN_RUNS =
  "a stream with state has no offset at which one run's rows end and another's begin";

/** For the fields that need a table. */
function refusalOfStream({ topic, updateStrategy }: DerivedSpec, { stages }: Graph): Problem | undefined {
  const invalid = (message: string): Problem => new Problem("InvalidConfig", message);
  if (topic.table) return undefined;
  if (topic.serve)
    return invalid(
      "spec.topic.serve needs a table, and the query gives a stream; remove it, or set spec.topic.table: true.",
    );
  if (updateStrategy !== "Replace" || !stages.some(isStep)) return undefined;
  return invalid(
    `spec.updateStrategy: Replace would repeat or miss rows, since ${NO_OFFSET_BETWEEN_RUNS}; ` +
      "remove it, and give a changed query a topic of its own.",
  );
}

export function defaultConfigOf(definition: Definition): TopicConfig {
  return kindGivenBy(definition) === "stream" ? {} : COMPACTED;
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

function sqlOf(spec: DerivedSpec): Definition["sql"] {
  const { key, deleteWhen } = spec;
  if ("query" in spec)
    return { query: spec.query, key, deleteWhen, identity: spec.deduplicate?.by, eventTime: spec.eventTime };
  const source = { namespace: spec.source.namespace ?? spec.namespace, name: spec.source.topic };
  return { source, select: spec.select, filter: spec.filter, key, deleteWhen };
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
