/** One SELECT … FROM. Its parts apply in the order of `analyzeBlock`. */
import type { FuncCall, Node, ResTarget, SelectStmt } from "libpg-query";
import { sortTermOf } from "../aggregate-call.ts";
import { Analyzer } from "../analyzer.ts";
import { MismatchError, QueryError } from "../errors.ts";
import { expressionsIn, inputsOf, type Expression } from "../expression.ts";
import { fragment } from "../fragments.ts";
import { bareName, GroupScope } from "../grouping.ts";
import { literal, not, isTruth } from "../operators.ts";
import type { Column, Unnest } from "../query.ts";
import { RowScope, wholeValue, type Scope } from "../scope.ts";
import { analyzeSelectList, explaining, namedColumns, targetsOf, unnesting } from "../select-list.ts";
import { signatureOf } from "../signature.ts";
import { lastName, nodesIn } from "../syntax.ts";
import type { Context, Surroundings } from "./context.ts";
import { unnested, type Subquery } from "./from.ts";
import { distinct, grouped, isGrouping } from "./groups.ts";
import { isRanking, OverCalls, windowOf } from "./over.ts";
import { everythingOf, project, type Selected } from "./projection.ts";
import { filtered, inputsIn, over, type Relation } from "./relation.ts";
import { rankingIn, top, type Ranking } from "./top.ts";
import { FromWhere } from "./where.ts";

/** The spec's own expressions, which belong to the outermost SELECT. */
export interface Beside {
  key?: string;
  deleteWhen?: string;
  identity?: string[];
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
  const groups = isGrouping(select)
    ? new GroupScope(select.groupClause ?? [], targets, text, rows, window !== undefined)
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
  const columns = analyzeSelectList(targets, text, listScope, listEnd) ?? [{ spread: wholeValue(0) }];
  if (groups && select.havingClause)
    groups.grouping.having = new Analyzer(text, explaining(plain, named, "HAVING")).condition(
      select.havingClause,
    );

  const isDistinct = select.distinctClause?.some((it) => Object.keys(it).length === 0) ?? false;
  const nameOf = (node: Node): string | undefined => columnNamedBy(node, targets, columns, context);
  const expressionOf = (node: Node): Expression => new Analyzer(text, plain).expression(node);
  const term = (node: Node): Expression => {
    const name = nameOf(node);
    return (
      columns.flatMap((it) => ("name" in it && it.name === name ? it.expression : []))[0] ??
      expressionOf(node)
    );
  };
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
  const selected = project(relation, columns, context.addRow(), { subqueries: rows.topics, key });
  if (isDistinct) return analyzeEnd(distinct(selected, context), select, context, beside, nameOf);
  if (ranking) return top(selected, ranking, context, { keepsKey: key !== undefined });
  if (!numbering) return selected;
  const name = columns.flatMap((it) => ("name" in it && it.expression === RANK ? it.name : []))[0] ?? "";
  return top(selected, numbering, context, { column: { name, location: numbering.location } });
}

/** The end of a SELECT DISTINCT or a UNION, where ORDER BY and `spec.key` see only its columns. */
export function analyzeEnd(
  rows: Selected,
  select: SelectStmt,
  context: Context,
  { key }: Beside,
  nameOf: (node: Node) => string | undefined = () => undefined,
): Selected {
  const scopeOf = ({ input, columns, isClosed }: Selected): RowScope =>
    new RowScope([{ input, alias: undefined, qualifiers: [], columns, isClosed }]);
  const given = key === undefined ? undefined : fragment("key", key, scopeOf(rows), "expression").expression;
  const keyed = given
    ? project(rows.relation, [everythingOf(rows)], context.addRow(), { subqueries: [rows], key: { given } })
    : rows;
  const term = (node: Node): Expression =>
    keyed.columns.get(nameOf(node) ?? "") ??
    ("A_Const" in node ? [...keyed.columns.values()][(node.A_Const.ival?.ival ?? 0) - 1] : undefined) ??
    new Analyzer(context.text, scopeOf(keyed)).expression(node);
  const ranking = rankingIn(select, term, context);
  return ranking ? top(keyed, ranking, context, { keepsKey: given !== undefined }) : keyed;
}

export function withoutDeleted(relation: Relation, { deleteWhen }: Beside, rows: RowScope): Relation {
  if (deleteWhen === undefined) return relation;
  if (!relation.isTable || relation.operator.kind !== "table")
    throw new MismatchError(
      "spec.deleteWhen is for stateless queries; move it to a Subscription to this topic",
    );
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
      if (overs === undefined)
        throw new QueryError("this cannot follow GROUP BY; put the groups in a subquery");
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

const ANY_NAME: Scope = { resolve: (names) => literal(names.join("."), "text") };

/** A term of ORDER BY or DISTINCT ON may give a column by its place, its name or its expression. */
function columnNamedBy(
  node: Node,
  targets: ResTarget[],
  columns: Column[],
  { text }: Context,
): string | undefined {
  const names = columns.map((it) => ("name" in it ? it.name : undefined));
  const isListed = names.every((it) => it !== undefined) && names.length === targets.length;
  if ("A_Const" in node) {
    const name = isListed ? names[(node.A_Const.ival?.ival ?? 0) - 1] : undefined;
    if (name === undefined)
      throw new QueryError(
        "a constant here is the place of a named column; write its name",
        node.A_Const.location,
      );
    return name;
  }
  const same = ({ val }: ResTarget): boolean =>
    val !== undefined && signatureOf(val, text, ANY_NAME) === signatureOf(node, text, ANY_NAME);
  return (
    names.find((it) => it?.toLowerCase() === bareName(node)?.toLowerCase() && it) ??
    (isListed ? names[targets.findIndex(same)] : undefined)
  );
}

function requireOwnRows(expressions: Expression[], own: number[]): void {
  if (expressions.some((it) => !inputsOf(it).isSubsetOf(new Set(own))))
    throw new QueryError(
      "this subquery cannot read the query around it; move that condition out, and join the subquery in FROM",
    );
}
