/** A SELECT with all that may stand around it: WITH, UNION, and names for its columns. */
import type { Node, SelectStmt } from "libpg-query";
import { MismatchError, QueryError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { literal, unify } from "../operators.ts";
import type { Column } from "../query.ts";
import { lastName } from "../syntax.ts";
import { refuseClauses } from "../unsupported.ts";
import { analyzeBlock, analyzeEnd, DELETE_LATER, type Beside } from "./block.ts";
import { SEPARATELY, type Context, type Surroundings } from "./context.ts";
import type { Subquery } from "./from.ts";
import { distinct } from "./groups.ts";
import { everythingOf, namedColumnsOf, project, type Selected } from "./projection.ts";
import { over, withKeyItem } from "./relation.ts";

const MAX_DEPTH = 32;
const MAX_CTES = 100;
/** As in PostgreSQL. */
const MAX_COLUMNS = 1664;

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
  const subquery: Subquery = (query, surroundings, names, nameless = names?.length) => {
    const selected = analyzeSelect(
      (query as { SelectStmt: SelectStmt }).SelectStmt,
      context,
      surroundings,
      { nameless },
      depth + 1,
    );
    if (selected.columns.size > MAX_COLUMNS)
      throw new QueryError(`a subquery has ${MAX_COLUMNS} columns at most; select fewer`);
    return names ? renamed(selected, names, context) : selected;
  };
  if (select.op !== "SETOP_UNION") return analyzeBlock(select, context, around, subquery, beside);
  if (beside.deleteWhen !== undefined) throw new MismatchError(DELETE_LATER);
  if (beside.identity !== undefined)
    throw new MismatchError(
      "spec.deduplicate reads the rows of FROM; write SELECT * FROM (…) u around the UNION",
    );
  const all = union(
    branchesOf(select).map((it, at) =>
      subquery({ SelectStmt: it }, around, undefined, at > 0 ? Infinity : beside.nameless),
    ),
    context,
  );
  return analyzeEnd(select.all ? all : distinct(all, context), select, context, beside);
}

function withCtes({ withClause }: SelectStmt, outside: Surroundings): Surroundings {
  if (withClause?.recursive)
    throw new QueryError("RECURSIVE is not supported; write out each level as a join", withClause.location);
  const { ctes = [], location } = withClause ?? {};
  if (ctes.length > MAX_CTES)
    throw new QueryError(`WITH names ${MAX_CTES} queries at most; remove those that are not read`, location);
  const taken = new Set<string>();
  return ctes.reduce((around, node) => {
    const {
      ctename = "",
      ctequery: query,
      aliascolnames: names,
      location: at,
    } = "CommonTableExpr" in node ? node.CommonTableExpr : {};
    if (query === undefined || !("SelectStmt" in query)) throw new QueryError("write a SELECT", at);
    if (taken.has(ctename)) throw new QueryError(`${ctename} stands twice in WITH; rename one`, at);
    taken.add(ctename);
    return { ...around, ctes: new Map(around.ctes).set(ctename, { query, names, around }) };
  }, outside);
}

function renamed(selected: Selected, names: Node[], context: Context): Selected {
  const columns = namedColumnsOf(selected).map((it, at) => ({
    ...it,
    name: lastName(names.slice(at, at + 1)) || it.name,
  }));
  const fits =
    names.length <= columns.length && new Set(columns.map(({ name }) => name)).size === columns.length;
  if (!selected.isClosed || selected.ranking || !fits)
    throw new QueryError(
      "these names do not fit the subquery's columns; name them in its select list, with AS",
    );
  return project(selected.relation, columns, context.addRow());
}

/** A row of UNION ALLs is one union. */
function branchesOf({ larg = {}, rarg = {}, all }: SelectStmt): SelectStmt[] {
  const branches = [rarg];
  let left = larg;
  const isBare = (it: SelectStmt): boolean =>
    !(it.withClause ?? it.sortClause ?? it.limitCount ?? it.limitOffset);
  for (; left.op === "SETOP_UNION" && (left.all ?? !all) && isBare(left); left = left.larg ?? {})
    branches.push(left.rarg ?? {});
  return [left, ...branches.reverse()];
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

  const values = branches.map(({ columns, untyped }) =>
    Array.from(columns, ([name, it]) => untyped?.get(name) ?? it),
  );
  const unified = [...first.columns.keys()].map((name, at) => {
    const { type, operands } = unify(values.map((it) => it[at] as Expression));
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
