/** From a tree of relations to its graph: a stage for each operator, with the stateless work that follows it. */
import { expressionsIn } from "../sql/expression.ts";
import { SEPARATELY } from "../sql/relational/context.ts";
import type { RelationalQuery } from "../sql/relational/parse.ts";
import { over, type Relation } from "../sql/relational/relation.ts";
import type { Definition } from "./definition.ts";
import { fieldsIn } from "./fields.ts";
import { fingerprintOf } from "./fingerprint.ts";
import type { Graph, Stage } from "./graph.ts";

/** Each has two topics. */
const MAX_STEPS = 40;

export function planRelation(query: RelationalQuery, definition: Definition): Graph | { error: string } {
  const { relation, input, width, sources } = query;
  const root = needsResult(relation) ? over({ kind: "result", input }, [relation]) : relation;
  const expressions = expressionsIn(root);
  const stages = new Array<Stage>(sources.length);
  const add = ({ operator, inputs: sides, heads, operations, isTable }: Relation): number => {
    const flow = { heads, operations, isTable };
    const common = { inputs: sides.map(add), flow, fingerprint: fingerprintOf({}) };
    if (operator.kind !== "source") return stages.push({ ...operator, ...common }) - 1;
    const stage = sources.indexOf(operator);
    stages[stage] = { ...operator, ...common, fields: fieldsIn(expressions, operator.input) };
    return stage;
  };
  const last = stages[add(root)] as Stage;
  const steps = stages.length - sources.length;
  if (steps > MAX_STEPS)
    return {
      error: `spec.query needs ${steps} stateful steps, and the limit is ${MAX_STEPS}; ${SEPARATELY}.`,
    };
  if (steps > 0) last.fingerprint = fingerprintOf(dependenciesOf(query, definition));
  const { timing, onError } = definition;
  return { stages, projection: {}, output: input, width, graceMs: timing?.graceMs, onError };
}

/**
 * A step can write the topic itself if each of its keys stands for one of its own rows, and a change of that row
 * reaches it in one piece. Otherwise the old row and the new one may come by different ways.
 */
function needsResult({ operator: { kind }, inputs, operations, isTable }: Relation): boolean {
  const isRekeyed = operations.some(
    (it) => it.kind === "unnest" || (it.kind === "project" && "given" in it.key),
  );
  const isWhole = inputs.every(({ isTable, operator }) => !isTable || operator.kind === "table");
  return isTable && (isRekeyed || !isWhole || kind === "table-join" || kind === "union");
}

/** Rows that have been passed on are never computed again, so a table's state depends on all of its query. */
function dependenciesOf(
  { statement, relation }: RelationalQuery,
  { sql, relational }: Definition,
): Record<string, unknown> {
  return {
    query: statement,
    "spec.key": relation.isTable ? sql.key?.trim() : undefined,
    "spec.deleteWhen": sql.deleteWhen?.trim(),
    "spec.eventTime": "query" in sql ? sql.eventTime : undefined,
    "spec.deduplicate":
      "query" in sql && sql.identity ? [sql.identity, relational?.deduplicateWithinMs] : undefined,
    "spec.window": relational?.window,
    "spec.join": relational?.join,
    "spec.joins": relational?.joins,
    "spec.read": relational?.tables,
  };
}
