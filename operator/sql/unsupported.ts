/** What to tell a user whose SQL is valid PostgreSQL but cannot run here. */
import type { Node, SelectStmt } from "libpg-query";
import { QueryError } from "./errors.ts";
import type { SqlSource } from "./source.ts";
import { kindOf } from "./syntax.ts";

const AGGREGATES = new Set(["count", "sum", "avg", "min", "max"]);
const UNREPEATABLE = new Set(["now", "random", "clock_timestamp", "gen_random_uuid", "uuidv4", "uuidv7"]);
const ON_REPLAY = "would give another result when a record is replayed";

/** Clauses by their field in the syntax tree: the keyword that starts each, and why it is refused. */
const CLAUSES: Partial<Record<keyof SelectStmt, readonly [keyword: string, refusal: string]>> = {
  withClause: [
    "WITH",
    "WITH is not supported; make each step a MaterializedTopic, and read one from the next",
  ],
  distinctClause: ["DISTINCT", "DISTINCT is not supported; remove it"],
  intoClause: ["INTO", "INTO is not supported; name the output in spec.topic.name"],
  groupClause: ["GROUP", "GROUP BY is not supported in this release; remove it"],
  havingClause: ["HAVING", "HAVING is not supported in this release; use WHERE"],
  windowClause: ["WINDOW", "WINDOW is not supported; remove it"],
  sortClause: ["ORDER", "a stream has no end to sort at; remove ORDER BY"],
  limitCount: ["LIMIT", "a stream has no end to limit; remove LIMIT"],
  limitOffset: ["OFFSET", "OFFSET is not supported; use spec.startFrom"],
  lockingClause: ["FOR", "a topic has no rows to lock; remove FOR"],
  valuesLists: ["VALUES", "VALUES is not supported; select from a topic"],
};

export function refuseClauses(select: SelectStmt, source: SqlSource): void {
  if (select.op !== undefined && select.op !== "SETOP_NONE") {
    const keyword = select.op.replace("SETOP_", "");
    throw new QueryError(
      `${keyword} is not supported; write one SELECT per resource`,
      source.locate(keyword),
    );
  }
  for (const [clause, [keyword, refusal]] of Object.entries(CLAUSES)) {
    if (clause in select) throw new QueryError(refusal, source.locate(keyword));
  }
}

export function refuseFunction(name: string): QueryError {
  if (UNREPEATABLE.has(name))
    return new QueryError(`${name}() ${ON_REPLAY}; use _time or a field of the record`);
  if (AGGREGATES.has(name))
    return new QueryError(`aggregates such as ${name}() are not supported in this release`);
  return new QueryError(
    `the function ${name}() is not supported; the functions are header, coalesce and nullif`,
  );
}

/** `word` is the node's first token. */
export function refuseNode(node: Node, word: string): QueryError {
  const quoted = `to read a field of that name, write "${word}"`;
  switch (kindOf(node)) {
    case "SQLValueFunction":
      if (/time|date/i.test(word)) return new QueryError(`${word} ${ON_REPLAY}; use _time, or, ${quoted}`);
      return new QueryError(`${word} is a reserved word; ${quoted}`);
    case "SetToDefault":
      return new QueryError(`${word} is a reserved word; ${quoted}`);
    case "SubLink":
      return new QueryError("subqueries are not supported; make the inner query a MaterializedTopic");
    case "ParamRef":
      return new QueryError("parameters are not supported; write the value itself");
    default:
      return new QueryError(`${word} is not supported here; use fields, literals, operators, CASE and casts`);
  }
}
