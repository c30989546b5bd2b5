/** From a checked query to its graph. */
import { readsValue } from "../sql/expression.ts";
import { parseQuery, type Parsed } from "../sql/parse.ts";
import type { Query } from "../sql/query.ts";
import { parseRelational } from "../sql/relational/parse.ts";
import type { Definition } from "./definition.ts";
import { fieldsRead } from "./fields.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { traitsIn, withDecoding } from "./formats.ts";
import type { Filter, Graph, Stage } from "./graph.ts";
import { planRelation } from "./relational.ts";
import { LINEAR_STEPS, STEP_PLANNERS } from "./steps.ts";

/** The SQL parser must be loaded. */
export function planDefinition(definition: Definition): Graph | { error: string } {
  if (definition.relational !== undefined) {
    const query = parseRelational(definition.sql, {
      ...definition.relational,
      traitsOf: traitsIn(definition),
    });
    if ("error" in query) return query;
    const [graph, topics] = [planRelation(query, definition), query.sources.map(({ topic }) => topic)];
    return "error" in graph ? graph : withDecoding(graph, topics, definition);
  }
  const parsed = parseDefinition(definition);
  return "error" in parsed
    ? parsed
    : withDecoding(planQuery(parsed.query, definition), parsed.query.sources, definition);
}

/** Of a linear query. The SQL parser must be loaded. */
export function parseDefinition(definition: Definition): Parsed {
  return parseQuery(definition.sql, definition.timing?.window !== undefined, traitsIn(definition));
}

/** A linear query's steps follow one another, in a fixed order. */
export function planQuery(query: Query, definition: Definition): Graph {
  const { sources, unnests, deleteWhen, key, columns, shape } = query;
  const { timing, onError } = definition;
  // Arrays and WHERE apply as soon as a row has all its sources. What comes later gets rows that have passed them.
  const filters = {
    early: { unnests: [], tombstones: "Drop" } satisfies Filter,
    own: filterOf(query, definition),
    later: filterOf({ ...query, unnests: [], where: undefined }, definition),
  };

  const stages = sources.map(({ eventTime }, source): Stage => {
    const filter = sources.length > 1 ? filters.early : filters.own;
    const fields = fieldsRead(query, source);
    return {
      kind: "source",
      input: source,
      eventTime,
      fields,
      inputs: [],
      filter,
      fingerprint: fingerprintOf({}),
    };
  });
  let inputs = stages.map((_, stage) => stage);
  for (const kind of LINEAR_STEPS) {
    const planned = timing && STEP_PLANNERS[kind](query, timing);
    if (planned === undefined) continue;
    const filter = inputs.length > 1 ? filters.own : filters.later;
    const fingerprint = fingerprintOf({
      ...planned.dependsOn,
      arrays: shape.arrays,
      eventTime: shape.eventTime,
    });
    inputs = [stages.push({ ...planned.step, inputs, filter, fingerprint }) - 1];
  }
  const width = sources.length + unnests.length;
  return { stages, projection: { deleteWhen, key, columns }, width, graceMs: timing?.graceMs, onError };
}

/** Whether a record must have a value for the query to say if it passes, and under which key. */
export function needsValue({ where, key, identity = [], unnests }: Query): boolean {
  return unnests.length > 0 || [where, key, ...identity].some(readsValue);
}

function filterOf(query: Query, { tombstones }: Definition): Filter {
  const { unnests, where, grouping } = query;
  const drops = tombstones === "Drop" || (tombstones === undefined && needsValue(query));
  return { unnests, where, tombstones: drops || grouping ? "Drop" : readsValue(where) ? "Pass" : "Test" };
}
