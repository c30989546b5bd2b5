/** GROUP BY and DISTINCT. */
import type { SelectStmt } from "libpg-query";
import { cell } from "../aggregate-call.ts";
import { MismatchError, QueryError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { FIRST_TERM } from "../grouping.ts";
import type { Column, Grouping } from "../query.ts";
import { wholeValue } from "../scope.ts";
import { aggregateNamed, nodesIn } from "../syntax.ts";
import type { Context } from "./context.ts";
import { namedColumnsOf, project, type Selected } from "./projection.ts";
import { filtered, over, type Origin, type Relation, type Window } from "./relation.ts";

const MAX_AGGREGATES = 200;

export function isGrouping({ groupClause, havingClause, targetList, sortClause }: SelectStmt): boolean {
  return (
    (groupClause ?? havingClause) !== undefined ||
    nodesIn([targetList, sortClause], (node) => !("SubLink" in node)).some(
      (node) => "FuncCall" in node && !node.FuncCall.over && aggregateNamed(node.FuncCall) !== undefined,
    )
  );
}

/** Call once everything that may name an aggregate has been analyzed. */
export function grouped(relation: Relation, grouping: Grouping, context: Context, window?: Window): Relation {
  if (grouping.aggregates.length > MAX_AGGREGATES)
    throw new QueryError(`this exceeds the limit of ${MAX_AGGREGATES} aggregates; use fewer`);
  if (window) requireFit(window, relation.isTable);
  const input = context.addRow();
  const { rows: from, isTable: overTable } = relation;
  const kind = window && "gapMs" in window ? "session" : "aggregate";
  const groups = over({ kind, grouping, window, overTable, input, from }, [relation], {
    rows: [{ input, source: (from[0] as Origin).source }],
    key: { input, isArray: true },
    isTable: window?.emit !== "Final",
    isGrouped: true,
    times: [],
  });
  return filtered(groups, grouping.having);
}

function requireFit(window: Window, overTable: boolean): void {
  const asStream = "or read the topic as a Stream with spec.read";
  if (overTable && window.emit === "Final")
    throw new MismatchError(
      `A table's rows may always change, so no window over it is final; remove spec.window.emit, ${asStream}`,
    );
  if (overTable && "gapMs" in window)
    throw new MismatchError(`Sessions are made of a stream's rows; give spec.window a size, ${asStream}`);
  if (!overTable && window.retainMs !== undefined)
    throw new MismatchError("A window over a stream is forgotten when it closes; remove spec.window.retain");
}

/** One row for each set of values. Its columns are those values. */
export function distinctOn(relation: Relation, values: Expression[], context: Context): Selected {
  return distinctColumns(
    relation,
    values.map((expression, at) => ({ name: String(at), expression })),
    context,
  );
}

export function distinct(selected: Selected, context: Context): Selected {
  const whole = { spread: wholeValue(selected.input) };
  return distinctColumns(selected.relation, selected.isClosed ? namedColumnsOf(selected) : [whole], context);
}

function distinctColumns(relation: Relation, columns: Column[], context: Context): Selected {
  const keys = columns.map((it) => ("name" in it ? it.expression : it.spread));
  const groups = { ...grouped(relation, { keys, aggregates: [] }, context), isGrouped: relation.isGrouped };
  const cells = columns.map((column, at): Column => {
    const { type, label, isJsonb, isArray } = keys[at] as Expression;
    const value = { ...cell(FIRST_TERM + at, type, label), isJsonb, isArray };
    return "name" in column ? { name: column.name, expression: value } : { spread: value };
  });
  return project(groups, cells, context.addRow());
}
