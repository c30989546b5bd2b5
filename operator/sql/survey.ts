/** A first look at a query: which topics it names, and which planner it needs. */
import type { Node, SelectStmt } from "libpg-query";
import { isObject } from "../runtime/json.ts";
import { entriesOf, topicNamed } from "./from-items.ts";
import { FieldError, inField } from "./fragments.ts";
import type { QueryText } from "./parse.ts";
import { BASIC_AGGREGATES, type TopicName } from "./query.ts";
import { SqlSource } from "./source.ts";
import { aggregateNamed, nodesIn } from "./syntax.ts";

/** A topic, as one entry of FROM names it. */
export interface Reference extends TopicName {
  alias?: string;
}

export interface Survey {
  references: Reference[];
  /** One topic or a join of two, then arrays, WHERE and windowed groups. The first release ran no others. */
  isLinear: boolean;
}

const NONLINEAR_CLAUSES = [
  "withClause",
  "distinctClause",
  "windowClause",
  "sortClause",
  "limitCount",
  "limitOffset",
  "larg",
];

export const referenceKey = ({ namespace, name, alias }: Reference): string =>
  JSON.stringify([namespace, name, alias]);

/** `loadParser` must have finished. */
export function surveyQuery(text: QueryText, isWindowed: boolean): Survey | { error: string } {
  if (!("query" in text)) return { references: [text.source], isLinear: true };
  const source = new SqlSource(text.query, "statement");
  try {
    return inField("query", source, (select) => ({
      references: referencesIn(select, source),
      isLinear: isLinear(select, isWindowed),
    }));
  } catch (error) {
    if (error instanceof FieldError) return { error: error.message };
    throw error;
  }
}

export function referencesIn(select: SelectStmt, source: SqlSource): Reference[] {
  const references: Reference[] = [];
  const pending: [tree: unknown, ctes: string[]][] = [[select, []]];
  for (const [tree, outer] of pending) {
    if (!isObject(tree)) continue;
    const node = tree as Node;
    if ("RangeVar" in node) {
      const { schemaname, relname = "", alias } = node.RangeVar;
      if (schemaname !== undefined || !outer.includes(relname))
        references.push({ ...topicNamed(node.RangeVar, source), alias: alias?.aliasname });
      continue;
    }
    const { withClause, ...rest } = tree as SelectStmt;
    let ctes = outer;
    for (const cte of withClause?.ctes ?? []) {
      pending.push([cte, ctes]);
      if ("CommonTableExpr" in cte) ctes = [...ctes, cte.CommonTableExpr.ctename ?? ""];
    }
    for (const inner of Object.values(rest)) pending.push([inner, ctes]);
  }
  return references;
}

export function isLinear(select: SelectStmt, isWindowed: boolean): boolean {
  if (NONLINEAR_CLAUSES.some((clause) => clause in select)) return false;
  if (!isWindowed && (select.groupClause ?? select.havingClause)) return false;
  const [first, ...rest] = (select.fromClause ?? []).flatMap(entriesOf);
  const entries = rest.every(({ node, join: { jointype = "", quals, usingClause } = {} }, at) => {
    const isPair = at === 0 && "RangeVar" in node && /INNER|LEFT/.test(jointype);
    return "RangeFunction" in node || (isPair && (quals ?? usingClause) !== undefined);
  });
  const isBasic = (node: Node): boolean => {
    if (!("FuncCall" in node)) return !("SubLink" in node);
    const name = aggregateNamed(node.FuncCall);
    const isKept = name === undefined || (isWindowed && BASIC_AGGREGATES.some((it) => it === name));
    return isKept && node.FuncCall.over === undefined;
  };
  return entries && !(first && "RangeSubselect" in first.node) && nodesIn(select).every(isBasic);
}
