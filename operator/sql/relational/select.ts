/** A SELECT with all that may stand around it: WITH, UNION, and names for its columns. */
import type { Node, SelectStmt } from "libpg-query";
import { MismatchError, QueryError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { literal, unify } from "../operators.ts";
import type { Column } from "../query.ts";
import { lastName } from "../syntax.ts";
import { refuseClauses } from "../unsupported.ts";
import { analyzeBlock, analyzeEnd, type Beside } from "./block.ts";
import { SEPARATELY, type Context, type Surroundings } from "./context.ts";
import type { Subquery } from "./from.ts";
import { distinct } from "./groups.ts";
import { everythingOf, namedColumnsOf, project, type Selected } from "./projection.ts";
import { over, withKeyItem } from "./relation.ts";

const MAX_DEPTH = 32;

export function analyzeSelect(
  select: SelectStmt,
  context: Context,
  outside: Surroundings,
  beside: Beside = {},
  depth = 0,
): Selected {
  if (depth > MAX_DEPTH) throw new QueryError(`subqueries nest ${MAX_DEPTH} deep at most; ${SEPARATELY}`);
  refuseClauses(select, context.text);
  const around = withCtes(select, outside);
  const subquery: Subquery = (query, surroundings, names) => {
    if (query === undefined || !("SelectStmt" in query))
      throw new QueryError("write a SELECT", context.text.locate("WITH"));
    const selected = analyzeSelect(query.SelectStmt, context, surroundings, {}, depth + 1);
    return names ? renamed(selected, names, context) : selected;
  };
  if (select.op !== "SETOP_UNION") return analyzeBlock(select, context, around, subquery, beside);
  if ((beside.identity ?? beside.deleteWhen) !== undefined)
    throw new MismatchError(
      `spec.${beside.identity ? "deduplicate" : "deleteWhen"} reads the rows of FROM; write SELECT * FROM (…) u around the UNION`,
    );
  const all = union(
    branchesOf(select).map((it) => subquery({ SelectStmt: it }, around)),
    context,
  );
  return analyzeEnd(select.all ? all : distinct(all, context), select, context, beside);
}

function withCtes({ withClause }: SelectStmt, outside: Surroundings): Surroundings {
  if (withClause?.recursive)
    throw new QueryError("RECURSIVE is not supported; write out each level as a join", withClause.location);
  return (withClause?.ctes ?? []).reduce((around, node) => {
    const {
      ctename = "",
      ctequery: query,
      aliascolnames: names,
    } = "CommonTableExpr" in node ? node.CommonTableExpr : {};
    return { ...around, ctes: new Map(around.ctes).set(ctename, { query, names, around }) };
  }, outside);
}

function renamed(selected: Selected, names: Node[], context: Context): Selected {
  if (!selected.isClosed || selected.ranking || names.length > selected.columns.size)
    throw new QueryError(
      "these names do not fit the subquery's columns; name them in its select list, with AS",
    );
  const columns = namedColumnsOf(selected).map((it, at) => ({
    ...it,
    name: lastName(names.slice(at, at + 1)) || it.name,
  }));
  return project(selected.relation, columns, context.addRow());
}

/** A row of UNION ALLs is one union. */
function branchesOf({ larg = {}, rarg = {}, all }: SelectStmt): SelectStmt[] {
  const branches = [rarg];
  let left = larg;
  const isBare = (it: SelectStmt): boolean =>
    !(it.withClause ?? it.sortClause ?? it.limitCount ?? it.limitOffset);
  for (; left.op === "SETOP_UNION" && (left.all ?? !all) && isBare(left); left = left.larg ?? {})
    branches.unshift(left.rarg ?? {});
  return [left, ...branches];
}

function union(branches: Selected[], context: Context): Selected {
  const refuse = (message: string): QueryError => new QueryError(message, context.text.locate("UNION"));
  const [first] = branches as [Selected];
  const { isTable } = first.relation;
  if (branches.some(({ relation }) => relation.isTable !== isTable))
    throw refuse(
      "UNION joins streams or tables, and not one with the other; group the stream, or read the table as a Stream with spec.read",
    );
  const width = ({ columns, isClosed }: Selected): number => (isClosed ? columns.size : -columns.size);
  if (branches.some((it) => width(it) !== width(first) || width(it) < 0))
    throw refuse(
      "each SELECT of a UNION names as many columns as the first, or all are SELECT * of a topic; list the columns",
    );

  const unified = [...first.columns.keys()].map((name, at) => {
    const { type, operands } = unify(branches.map(({ columns }) => [...columns.values()][at] as Expression));
    return { name, operands: operands.map((it) => ({ ...it, type })) };
  });
  const input = context.addRow();
  const sides = branches.map((branch, at) => {
    const { relation } = branch;
    const named = unified.map(({ name, operands }): Column => ({
      name,
      expression: operands[at] as Expression,
    }));
    const key = isTable ? withKeyItem(relation.key, literal(at + 1, "integer")) : relation.key;
    return project(relation, first.isClosed ? named : [everythingOf(branch)], input, { key });
  });
  const relations = sides.map(({ relation }) => relation);
  const sources = relations.map(({ rows }) => rows[0]?.source ?? 0);
  const times = relations.map((it) => it.times).reduce((all, own) => all.filter((it) => own.includes(it)));
  return {
    ...(sides[0] as Selected),
    relation: over({ kind: "union", input, sources, overTable: isTable }, relations, { times }),
  };
}
