/** What to tell a user whose SQL is valid PostgreSQL but cannot run here. */
import type { FuncCall, Node, SelectStmt } from "libpg-query";
import { USE_WINDOW } from "./dialects.ts";
import { QueryError } from "./errors.ts";
import { givesRows } from "./functions/rows.ts";
import { FUNCTION_NAMES } from "./functions/table.ts";
import type { SqlSource } from "./source.ts";
import { aggregateNamed, kindOf, lastName } from "./syntax.ts";

const OTHER_AGGREGATE = /_agg(_|$)|^(covar_|regr_|bit_(and|or|xor)$)|^(corr|mode|median|any_value)$/;
const UNREPEATABLE =
  /^(now|random(_normal)?|(clock|statement|transaction)_timestamp|timeofday|gen_random_(uuid|bytes)|uuidv[47]|uuid_generate_v[14]|nextval)$/;
const ON_REPLAY = "would give another result when a record is replayed";
export const JOIN_SUBQUERY =
  "join it in FROM, on the fields that match their rows or, if it has only one row, on a constant that both sides select: " +
  "FROM (SELECT *, 1 AS one FROM orders) o LEFT JOIN (SELECT avg(total) AS mean, 1 AS one FROM orders) m USING (one)";

/** What to write for functions that PostgreSQL or another dialect has. */
const INSTEAD: [names: RegExp, remedy: string][] = [
  [/^(ifnull|nvl|isnull)$/, "use COALESCE"],
  [/^(if|iif)$/, "use CASE"],
  [/^len$/, "use length"],
  [/^(instr|locate|charindex)$/, "use strpos"],
  [/^regexp_extract$/, "use regexp_substr, whose sixth argument picks a group"],
  [/^(split|regexp_split_to_\w+)$/, "use string_to_array or split_part"],
  [/^overlay$/, "use concat, left and substr"],
  [/^(digest|sha2|sha1)$/, "use sha256"],
  [/^(age|datediff|date_diff|timestampdiff)$/, "subtract one time from another, such as from _time"],
  [/^(date_add|dateadd|date_sub|date_subtract)$/, "add or subtract an interval"],
  [/^(from_unixtime|stringtotimestamp|parse_timestamp)$/, "use to_timestamp"],
  [/^(date_format|strftime|timestamptostring|format_timestamp)$/, "use to_char"],
  [/^make_time$/, "use make_interval or make_timestamp"],
  [/^(explode|flatten)$/, "use jsonb_array_elements"],
  [/^array_contains$/, "write value = ANY (array)"],
  [/^(json_extract|extractjsonfield|jsonb_path_\w+)$/, "use -> or #>"],
  [/^ucase$/, "use upper"],
  [/^lcase$/, "use lower"],
  [/^(tumble|hop)_(start|end)$/, "write window_start or window_end, and set spec.window, such as {size: 1m}"],
  [/^(tumble|hop|session)$/, USE_WINDOW],
];

/** Clauses by their field in the syntax tree: the keyword that starts each, and why it is refused. */
const CLAUSES: Partial<Record<keyof SelectStmt, readonly [keyword: string, refusal: string]>> = {
  intoClause: ["INTO", "INTO is not supported; name the output in spec.topic.name"],
  lockingClause: ["FOR", "a topic has no rows to lock; remove FOR"],
  valuesLists: ["VALUES", "VALUES is not supported; select from a topic"],
};

export function refuseClauses(select: SelectStmt, source: SqlSource): void {
  if (select.op !== undefined && /INTERSECT|EXCEPT/.test(select.op)) {
    const [keyword, instead] =
      select.op === "SETOP_EXCEPT" ? ["EXCEPT", "NOT EXISTS"] : ["INTERSECT", "EXISTS"];
    throw new QueryError(`${keyword} is not supported; write WHERE ${instead} (…)`, source.locate(keyword));
  }
  for (const [clause, [keyword, refusal]] of Object.entries(CLAUSES)) {
    if (clause in select) throw new QueryError(refusal, source.locate(keyword));
  }
}

/** Refuses OVER, and on a scalar function whatever only an aggregate can have. */
export function refuseDecoration(call: FuncCall, scalar: boolean): QueryError | undefined {
  const name = lastName(call.funcname);
  if (call.over !== undefined)
    return new QueryError(
      "OVER stands only in the select list, outside any aggregate; move it to a subquery",
    );
  if (call.func_variadic) return new QueryError("VARIADIC is not supported; list the arguments");
  const decorated = call.agg_filter ?? call.agg_order ?? call.agg_distinct ?? call.agg_star;
  if (decorated === undefined || !scalar) return undefined;
  return new QueryError(`${name}() is not an aggregate; remove *, DISTINCT, ORDER BY or FILTER`);
}

export function refuseFunction(call: FuncCall): QueryError {
  const name = lastName(call.funcname);
  if (UNREPEATABLE.test(name))
    return new QueryError(`${name}() ${ON_REPLAY}; use _time or a field of the record`);
  if (aggregateNamed(call) !== undefined) {
    return new QueryError(
      `an aggregate such as ${name}() stands only in the select list or HAVING, and not inside another`,
    );
  }
  if (OTHER_AGGREGATE.test(name))
    return new QueryError(`${name}() is not supported; docs/sql.md lists the aggregates that are`);
  if (givesRows(name)) {
    return new QueryError(`${name}() stands only in FROM or in the select list of a query without GROUP BY`);
  }
  return new QueryError(`the function ${name}() is not supported; ${remedyFor(name)}`);
}

/** `age(t)` counts from today. */
export function refuseAge(): QueryError {
  return new QueryError(`age() of one time ${ON_REPLAY}; subtract the time from _time`);
}

function remedyFor(name: string): string {
  const known = INSTEAD.find(([names]) => names.test(name))?.[1];
  if (known !== undefined) return known;
  const near = [...FUNCTION_NAMES, "jsonb_array_elements", "jsonb_array_elements_text"].find((it) =>
    differsByOne(it, name),
  );
  return near === undefined ? "docs/functions.md lists those that are" : `the nearest is ${near}()`;
}

/** Whether one added, dropped or changed letter, or a swap of two, makes one name of the other. */
function differsByOne(a: string, b: string): boolean {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const rest = (skipA: number, skipB: number): boolean => a.slice(at + skipA) === b.slice(at + skipB);
  return rest(1, 0) || rest(0, 1) || rest(1, 1) || (rest(2, 2) && a[at] === b[at + 1] && a[at + 1] === b[at]);
}

export function refuseOperator(operator: string): QueryError {
  const remedy = { "==": "write =", "&&": "write AND", "!": "write NOT", "**": "write ^" }[operator];
  return new QueryError(
    `the operator ${operator} is not supported; ${remedy ?? "docs/functions.md lists those that are"}`,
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
      return new QueryError(
        `a subquery stands only in spec.query, in FROM or after EXISTS or IN in WHERE; ${JOIN_SUBQUERY}`,
      );
    case "GroupingSet":
    case "GroupingFunc":
      return new QueryError(
        "grouping sets are not supported; write a SELECT for each set, with UNION ALL between them",
      );
    case "RowExpr":
      return new QueryError(
        "a row of values is not supported here; list them without parentheses, or wrap them in jsonb_build_array()",
      );
    case "ParamRef":
      return new QueryError("parameters are not supported; write the value itself");
    default:
      return new QueryError(`${word} is not supported here; use fields, literals, operators, CASE and casts`);
  }
}
