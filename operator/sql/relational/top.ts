/** DISTINCT ON, LIMIT, `row_number()` and `rank()`. Each keeps the first rows of a partition. */
import type { Node, SelectStmt } from "libpg-query";
import { cell, sortTermOf } from "../aggregate-call.ts";
import { Analyzer } from "../analyzer.ts";
import { QueryError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import type { Column } from "../query.ts";
import { RowScope } from "../scope.ts";
import type { Context } from "./context.ts";
import { everythingOf, project, type Selected } from "./projection.ts";
import { over, type Origin, type TopOperator } from "./relation.ts";

export const MAX_TOP_ROWS = 10_000;

export type Ranking = Pick<TopOperator, "partition" | "order"> &
  Partial<Pick<TopOperator, "isNumbered" | "sharesRanks" | "offset" | "limit">>;

/** `keepsKey`: the records have the key that the spec gives. `column` is the one that holds the rank, if any does. */
export function top(
  selected: Selected,
  ranking: Ranking,
  context: Context,
  {
    keepsKey = false,
    column,
  }: { keepsKey?: boolean; column?: { name: string; location: number | undefined } },
): Selected {
  const { relation, input: ranked } = selected;
  const input = context.addRow();
  const defaults = { isNumbered: true, sharesRanks: false, offset: 0, limit: Infinity };
  const operator: TopOperator = {
    kind: "top",
    ...defaults,
    ...ranking,
    ranked,
    input,
    keepsKey,
    overTable: relation.isTable,
  };
  const { source } = relation.rows[0] as Origin;
  const rows = over(operator, [relation], {
    rows: [ranked, input].map((input) => ({ input, source })),
    key: keepsKey ? relation.key : { input, isArray: true },
    isTable: true,
  });
  const rank: Column[] = column ? [{ name: column.name, expression: cell(0, "integer", column.name) }] : [];
  if (column) context.rankings.set(operator, { location: column.location });
  const result = project(rows, [everythingOf(selected), ...rank], context.addRow(), {
    subqueries: [selected],
  });
  return { ...result, ranking: column && { name: column.name, top: operator } };
}

/** What DISTINCT ON, ORDER BY and LIMIT ask for, if anything. `term` analyzes one of their terms. */
export function rankingIn(
  select: SelectStmt,
  term: (node: Node) => Expression,
  { text }: Context,
): Ranking | undefined {
  const { sortClause = [], limitOption, distinctClause = [] } = select;
  // LIMIT ALL is parsed as LIMIT NULL, which is no limit.
  const [limitCount, limitOffset] = [select.limitCount, select.limitOffset].map((it) =>
    it && "A_Const" in it && it.A_Const.isnull ? undefined : it,
  );
  const order = sortClause.map((it) => sortTermOf(it, term));
  const partition = distinctClause.filter((it) => Object.keys(it).length > 0).map(term);
  const refuse = (message: string, keyword: string): QueryError =>
    new QueryError(message, text.locate(keyword));
  if (limitOffset && !limitCount)
    throw refuse("OFFSET goes with LIMIT; to skip a stream's old records, use spec.startFrom", "OFFSET");
  if (partition.length > 0 && limitCount)
    throw refuse("LIMIT cannot stand beside DISTINCT ON; move it to a query around this one", "LIMIT");
  if (partition.length > 0) return { partition, order, isNumbered: false, limit: 1 };
  if (!limitCount && order.length > 0)
    throw refuse("a topic has no end to sort at; remove ORDER BY, or add a LIMIT", "ORDER");
  if (!limitCount) return undefined;
  if (order.length === 0)
    throw refuse("a topic has no first rows; remove LIMIT, or add an ORDER BY", "LIMIT");

  const [count, offset = 0] = [limitCount, limitOffset].map((node) => {
    const given = node && new Analyzer(text, new RowScope()).expression(node);
    return (
      given &&
      (given.kind === "literal" && typeof given.value === "number" && given.value >= 0 ? given.value : NaN)
    );
  });
  const limit = offset + (count ?? NaN);
  if (!(limit <= MAX_TOP_ROWS))
    throw refuse(
      `LIMIT and OFFSET take whole numbers that add up to ${MAX_TOP_ROWS} at most; write such as LIMIT 10`,
      "LIMIT",
    );
  return { partition, order, offset, limit, sharesRanks: limitOption === "LIMIT_OPTION_WITH_TIES" };
}

export function requireBoundedRanks({ rankings }: Context): void {
  for (const [{ limit }, { location }] of rankings)
    if (limit > MAX_TOP_ROWS)
      throw new QueryError(
        `a rank needs a bound of ${MAX_TOP_ROWS} at most in the query around it; write SELECT * FROM (SELECT …, row_number() OVER (…) AS n FROM …) t WHERE n <= 3`,
        location,
      );
}
