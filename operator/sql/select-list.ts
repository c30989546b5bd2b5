import type { Node, ResTarget } from "libpg-query";
import type { Analyzer } from "./analyzer.ts";
import { QueryError } from "./errors.ts";
import { isWholeValue, type Column, type Expression } from "./expression.ts";
import type { SqlSource } from "./source.ts";
import { lastName } from "./syntax.ts";

export function targetsOf(list: Node[] = []): ResTarget[] {
  return list.flatMap((node) => ("ResTarget" in node ? [node.ResTarget] : []));
}

/**
 * The output's columns, or nothing for a lone `*`, which passes the value unread. `sourceLocation` is where
 * the name after FROM stands.
 */
export function analyzeSelectList(
  targets: ResTarget[],
  source: SqlSource,
  analyzer: Analyzer,
  sourceLocation?: number,
): Column[] | undefined {
  if (targets.length === 0)
    throw new QueryError('select at least one field, or *; a field called all is "all"', 0);
  const names = new Set<string>();
  const columns = targets.map(({ val, name: alias, location }, index): Column => {
    if (val !== undefined && "ColumnRef" in val && val.ColumnRef.fields?.some((field) => "A_Star" in field)) {
      return { spread: analyzer.column(val.ColumnRef, true) };
    }
    const expression = analyzer.expression(val);
    // An alias is its target's last token, before the comma or the FROM that precedes whatever comes next.
    const next = targets[index + 1]?.location ?? sourceLocation;
    const typedAlias = (): string => (next === undefined ? source.lastName() : source.nameAt(next, -2));
    const name = alias === undefined ? impliedName(val, expression) : typedAlias();
    if (name === undefined) throw new QueryError(`give ${expression.label} a name with AS`, location);
    if (names.has(name)) throw new QueryError(`two columns are called ${name}; rename one with AS`, location);
    names.add(name);
    return { name, expression };
  });
  const [only] = columns;
  return columns.length === 1 && only && "spread" in only && isWholeValue(only.spread) ? undefined : columns;
}

function impliedName(node: Node | undefined, expression: Expression): string | undefined {
  if (node === undefined) return undefined;
  if ("FuncCall" in node) return lastName(node.FuncCall.funcname);
  if ("CoalesceExpr" in node) return "coalesce";
  if ("A_Expr" in node && node.A_Expr.kind === "AEXPR_NULLIF") return "nullif";
  if ("CaseExpr" in node) return "case";
  if (expression.kind === "field")
    return expression.path.findLast((it) => typeof it === "string") ?? expression.label;
  if (expression.kind === "text" || expression.kind === "coordinate")
    return expression.label.split(".").at(-1);
  // A cast keeps the name of what it casts, and `->>` is a cast of `->`.
  const [operand] = expression.kind === "strict" ? expression.operands : [];
  if (operand !== undefined && "TypeCast" in node) return impliedName(node.TypeCast.arg, operand);
  const castsMember = "A_Expr" in node && lastName(node.A_Expr.name) === "->>" && operand?.kind === "field";
  return castsMember ? impliedName(node, operand) : undefined;
}
