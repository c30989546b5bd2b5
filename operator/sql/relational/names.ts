/** How GROUP BY, ORDER BY and `*` refer to columns. */
import type { ColumnRef, Node, ResTarget } from "libpg-query";
import { Analyzer } from "../analyzer.ts";
import { QueryError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { bareName } from "../grouping.ts";
import { literal } from "../operators.ts";
import type { Column } from "../query.ts";
import { nameAmong, type RowScope, type Scope } from "../scope.ts";
import { signatureOf } from "../signature.ts";
import type { SqlSource } from "../source.ts";
import { locationOf, nodesIn } from "../syntax.ts";
import { Composite } from "../value.ts";
import { copiedRow } from "./projection.ts";

/** A name that it cannot place stands for itself, so that the refusal is left to whoever needs its value. */
function lenient(rows: RowScope): Scope {
  return {
    resolve(names, folded, spread) {
      try {
        return rows.resolve(names, folded, spread);
      } catch (error) {
        if (error instanceof QueryError) return literal(names.join("."), "text");
        throw error;
      }
    },
  };
}

const typedName = (node: Node, text: SqlSource): string | undefined =>
  bareName(node) === undefined ? undefined : text.nameAt(locationOf(node) ?? 0);

/**
 * In GROUP BY a field beats a name from the select list. Topics have no schema, so a field is known only where a subquery
 * names it or the select list reads it.
 */
export function fieldsFirst(
  targets: ResTarget[],
  rows: RowScope,
  text: SqlSource,
): (term: Node) => Node | undefined {
  const analyzer = new Analyzer(text, lenient(rows));
  const isName = (it: ColumnRef): boolean => (it.fields ?? []).every((part) => "String" in part);
  const read = new Map<unknown, Node>();
  for (const node of nodesIn(targets, (it) => !("SubLink" in it))) {
    const found = "ColumnRef" in node && isName(node.ColumnRef) && analyzer.column(node.ColumnRef, false);
    if (found && found.kind === "field" && found.part === "value" && found.path.length === 1)
      read.set(found.path[0], node);
  }
  const aliases = new Set(targets.map(({ name }) => name));
  return (term) => {
    const name = typedName(term, text);
    if (name === undefined || !aliases.has(bareName(term))) return undefined;
    return rows.declares(name) ? term : read.get(name);
  };
}

export const NO_SUCH_PLACE = "a constant here is the place of a named column; write its name";

/** A term of ORDER BY or DISTINCT ON may give a column by its place, its name or its expression. */
export function columnNamer(
  targets: ResTarget[],
  columns: Column[],
  rows: RowScope,
  text: SqlSource,
): (term: Node) => string | undefined {
  const named = new Map(columns.flatMap((it) => ("name" in it ? [[it.name, it] as const] : [])));
  const hasStar = nodesIn(targets).some((it) => "A_Star" in it);
  const places = hasStar ? [] : [...named.keys()];
  const sign = (node: Node): string => signatureOf(node, text, lenient(rows));
  let signed: Map<string, string> | undefined;
  return (term) => {
    if ("A_Const" in term) {
      const name = places[(term.A_Const.ival?.ival ?? 0) - 1];
      if (name === undefined) throw new QueryError(NO_SUCH_PLACE, term.A_Const.location);
      return name;
    }
    const typed = typedName(term, text);
    const name = typed === undefined ? undefined : nameAmong(named, typed, text.quotedNames);
    if (name !== undefined) return name;
    signed ??= new Map(places.map((it, at) => [sign(targets[at]?.val as Node), it]));
    return signed.get(sign(term));
  };
}

/** A subquery's row that an outer join lacks has no members for `*` to bring, so its columns are named here. */
export function withKnownColumns(columns: Column[], rows: RowScope, hasOuterJoin: boolean): Column[] {
  if (rows.topics.length === 1) return columns;
  const bindingOf = (column: Column): RowScope["topics"][number] | undefined =>
    rows.topics.find(({ input }) => input === copiedRow(column));
  if (!columns.every((it) => "name" in it || bindingOf(it)?.isClosed)) {
    const known = hasOuterJoin ? columns.flatMap((it) => [...(bindingOf(it)?.columns?.keys() ?? [])]) : [];
    const nulls = Buffer.from(JSON.stringify(Object.fromEntries(known.map((name) => [name, null]))));
    return known.length === 0 ? columns : [{ spread: literal(new Composite(nulls), "any") }, ...columns];
  }
  const own = new Map(columns.flatMap((it) => ("name" in it ? [[it.name, it.expression] as const] : [])));
  const all = new Map<string, Expression>();
  for (const column of columns) {
    if ("name" in column) all.set(column.name, column.expression);
    else
      for (const [name, value] of bindingOf(column)?.columns ?? []) {
        const single = own.get(name) ?? (column.spread.label === "*" ? rows.shared.get(name) : undefined);
        if (single === undefined && all.has(name))
          throw new QueryError(
            `* brings two columns called ${name}; list the columns, or join with USING (${name})`,
          );
        all.set(name, single ?? value);
      }
  }
  return Array.from(all, ([name, expression]) => ({ name, expression }));
}
