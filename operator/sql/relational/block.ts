/** One SELECT … FROM. Its parts apply in the order of `analyzeBlock`. */
import type { FuncCall, Node, ResTarget, SelectStmt } from "libpg-query";
import { sortTermOf } from "../aggregate-call.ts";
import { Analyzer } from "../analyzer.ts";
import { MismatchError, QueryError } from "../errors.ts";
import { expressionsIn, inputsOf, type Expression } from "../expression.ts";
import { fragment } from "../fragments.ts";
import { GroupScope } from "../grouping.ts";
import { literal, not, isTruth } from "../operators.ts";
import type { Unnest } from "../query.ts";
import { RowScope, wholeValue, type Scope } from "../scope.ts";
import { analyzeSelectList, explaining, namedColumns, targetsOf, unnesting } from "../select-list.ts";
import { isLinear } from "../survey.ts";
import { lastName, locationOf, nodesIn } from "../syntax.ts";
import type { Context, Surroundings } from "./context.ts";
import { unnested, type Subquery } from "./from.ts";
import { distinct, grouped, isGrouping } from "./groups.ts";
import { columnNamer, fieldsFirst, NO_SUCH_PLACE, withKnownColumns } from "./names.ts";
import { AFTER_GROUPS, isRanking, OverCalls, windowOf } from "./over.ts";
import { copiedRow, everythingOf, project, type Selected } from "./projection.ts";
import { filtered, inputsIn, over, type Relation } from "./relation.ts";
import { rankingIn, top, type Ranking } from "./top.ts";
import { FromWhere } from "./where.ts";

/** What is said of a SELECT from outside. The spec's own expressions belong to the outermost. */
export interface Beside {
  key?: string;
  deleteWhen?: string;
  identity?: string[];
  /** Of a subquery: how many of its first columns are read by their places. */
  nameless?: number;
}

export function analyzeBlock(
  select: SelectStmt,
  context: Context,
  around: Surroundings,
  subquery: Subquery,
  beside: Beside,
): Selected {
  const { text } = context;
  const targets = targetsOf(select.targetList);
  const clauses = new FromWhere(select, context, around, subquery);
  const { from } = clauses;
  const rows = from.scope;
  const listEnd = text.afterFrom(targets.at(-1)?.location ?? 0) ?? 0;
  const named = namedColumns(targets, text, listEnd);
  const { relation: passed, correlated } = clauses.rows(select.whereClause, named);
  let relation = withoutRepeats(withoutDeleted(passed, beside, rows), beside, rows, context);
  const visible = inputsIn(relation.rows);

  const window = isGrouping(select) ? context.windowOver(relation) : undefined;
  // A linear query's window groups by the select list's column, over a table as over a stream.
  const fieldOf = window && isLinear(select, true) ? undefined : fieldsFirst(targets, rows, text);
  const groups = isGrouping(select)
    ? new GroupScope(select.groupClause ?? [], targets, text, rows, window !== undefined, fieldOf)
    : undefined;
  const overs = new OverCalls(relation, select, text, rows);
  const unnests: Unnest[] = [];
  const rankedAt = targets.findIndex(({ val }) => val && "FuncCall" in val && isRanking(val.FuncCall));
  const plain = groups?.in(text) ?? rows;
  const hasOver = nodesIn(targets).some((node) => "FuncCall" in node && node.FuncCall.over !== undefined);
  const listScope = hasOver
    ? withOver(plain, targets[rankedAt]?.val, groups ? undefined : overs)
    : (groups?.in(text) ??
      unnesting(rows, (call) => {
        const items = from.itemsOf(call);
        if (items) unnests.push({ array: items.array, input: items.input, keepsEmpty: false });
        return items;
      }));
  const columns = analyzeSelectList(targets, text, listScope, listEnd, beside.nameless) ?? [
    { spread: wholeValue(0) },
  ];
  if (groups && select.havingClause)
    groups.grouping.having = new Analyzer(text, explaining(plain, named, "HAVING")).condition(
      select.havingClause,
    );

  const isDistinct = select.distinctClause?.some((it) => Object.keys(it).length === 0) ?? false;
  const nameOf = columnNamer(targets, columns, rows, text);
  const values = new Map<string | undefined, Expression>(
    columns.flatMap((it) => ("name" in it ? [[it.name, it.expression] as const] : [])),
  );
  const expressionOf = (node: Node): Expression => new Analyzer(text, plain).expression(node);
  const term = (node: Node): Expression => values.get(nameOf(node)) ?? expressionOf(node);
  const ranking = isDistinct ? undefined : rankingIn(select, term, context);
  const numbering =
    rankedAt < 0 ? undefined : numberingOf(targets[rankedAt] as ResTarget, select, expressionOf);
  if (numbering && (ranking ?? (isDistinct || undefined)))
    throw new QueryError(
      "a rank cannot stand beside DISTINCT or LIMIT; move those to the query around it",
      numbering.location,
    );
  const key =
    beside.key === undefined || isDistinct
      ? undefined
      : { given: fragment("key", beside.key, groups ?? rows, "expression", named).expression };

  requireOwnRows(
    [...correlated, ...expressionsIn([columns, groups?.grouping, ranking, numbering])],
    [...visible, ...unnests.map(({ input }) => input)],
  );
  relation = groups ? grouped(relation, groups.grouping, context, window) : overs.appliedTo(relation);
  relation = unnests.reduce((before, unnest) => unnested(before, unnest), relation);
  const listed = withKnownColumns(columns, rows, from.hasOuterJoin);
  const selected = project(relation, listed, context.addRow(), { subqueries: rows.topics, key });
  if (isDistinct) {
    const brought = rows.topics.filter(({ input }) => columns.some((it) => copiedRow(it) === input));
    const qualifiers = brought.flatMap(({ alias, qualifiers }) => (alias ? [[alias]] : qualifiers));
    return analyzeEnd(distinct(selected, context), select, context, beside, { nameOf, qualifiers });
  }
  if (ranking) return top(selected, ranking, context, { keepsKey: key !== undefined });
  if (!numbering)
    return {
      ...selected,
      untyped: new Map(
        columns.flatMap((it) =>
          "name" in it && isUntyped(it.expression) ? [[it.name, it.expression] as const] : [],
        ),
      ),
    };
  const name = columns.flatMap((it) => ("name" in it && it.expression === RANK ? it.name : []))[0] ?? "";
  return top(selected, numbering, context, { column: { name, location: numbering.location } });
}

const isUntyped = (it: Expression): boolean =>
  it.kind === "literal" && (it.untyped ?? (it.value === null && it.type === "any"));

/**
 * The end of a SELECT DISTINCT or a UNION, where ORDER BY and `spec.key` see only its columns. `qualifiers` are those of the
 * topics that a `*` brings.
 */
export function analyzeEnd(
  rows: Selected,
  select: SelectStmt,
  context: Context,
  { key }: Beside,
  { nameOf, qualifiers = [] }: { nameOf?: (node: Node) => string | undefined; qualifiers?: string[][] } = {},
): Selected {
  const scopeOf = ({ input, columns, isClosed }: Selected): RowScope =>
    new RowScope([{ input, qualifiers, columns, isClosed, quoted: context.text.quotedNames }]);
  const given = key === undefined ? undefined : fragment("key", key, scopeOf(rows), "expression").expression;
  const keyed = given
    ? project(rows.relation, [everythingOf(rows)], context.addRow(), { subqueries: [rows], key: { given } })
    : rows;
  const places = [...keyed.columns.values()];
  const term = (node: Node): Expression => {
    const column =
      keyed.columns.get(nameOf?.(node) ?? "") ??
      ("A_Const" in node
        ? places[(node.A_Const.ival?.ival ?? 0) - 1]
        : new Analyzer(context.text, scopeOf(keyed)).expression(node));
    if (column === undefined) throw new QueryError(NO_SUCH_PLACE, locationOf(node));
    return column;
  };
  const ranking = rankingIn(select, term, context);
  return ranking ? top(keyed, ranking, context, { keepsKey: given !== undefined }) : keyed;
}

export const DELETE_LATER =
  "spec.deleteWhen is for stateless queries; move it to a Subscription to this topic";

export function withoutDeleted(relation: Relation, { deleteWhen }: Beside, rows: RowScope): Relation {
  if (deleteWhen === undefined) return relation;
  if (!relation.isTable || relation.operator.kind !== "table") throw new MismatchError(DELETE_LATER);
  return filtered(
    relation,
    not(isTruth(fragment("deleteWhen", deleteWhen, rows, "condition").expression, true)),
  );
}

function withoutRepeats(
  relation: Relation,
  { identity }: Beside,
  rows: RowScope,
  { settings }: Context,
): Relation {
  if (identity === undefined) return relation;
  if (relation.isTable)
    throw new MismatchError(
      "spec.deduplicate is for a stream, and these rows are a table; write DISTINCT ON, or read the topic as a Stream with spec.read",
    );
  const by = identity.map(
    (term, at) => fragment(`deduplicate.by[${at}]`, term, rows, "expression").expression,
  );
  const withinMs = settings.deduplicateWithinMs ?? 0;
  return over({ kind: "deduplicate", by, withinMs, rows: relation.rows }, [relation]);
}

/** Holds the place of a rank until the rows have been ranked. */
const RANK = literal(null, "integer");

function withOver(scope: Scope, ranked: Node | undefined, overs: OverCalls | undefined): Scope {
  return {
    firstInput: scope.firstInput,
    resolve: (...name) => scope.resolve(...name),
    everything: scope.everything?.bind(scope),
    intercept(node) {
      if (node === ranked) return RANK;
      if (!("FuncCall" in node) || !node.FuncCall.over) return scope.intercept?.(node);
      if (isRanking(node.FuncCall))
        throw new QueryError(
          "a SELECT has one rank, as a column by itself; do the rest in the query around it",
        );
      if (overs === undefined) throw new QueryError(AFTER_GROUPS);
      return overs.analyze(node.FuncCall);
    },
  };
}

function numberingOf(
  { val, location }: ResTarget,
  select: SelectStmt,
  analyze: (node: Node) => Expression,
): Ranking & { location?: number } {
  const call = (val as { FuncCall: FuncCall }).FuncCall;
  if (call.args ?? call.agg_filter)
    throw new QueryError(`${lastName(call.funcname)}() takes nothing; remove it`, location);
  const { partitionClause = [], orderClause = [] } = windowOf(call, select);
  return {
    partition: partitionClause.map(analyze),
    order: orderClause.map((it) => sortTermOf(it, analyze)),
    sharesRanks: lastName(call.funcname) === "rank",
    location,
  };
}

function requireOwnRows(expressions: Expression[], own: number[]): void {
  if (expressions.some((it) => !inputsOf(it).isSubsetOf(new Set(own))))
    throw new QueryError(
      "this subquery cannot read the query around it; move that condition out, and join the subquery in FROM",
    );
}
