import type { FuncCall, Node, ResTarget } from "libpg-query";
import { Analyzer } from "./analyzer.ts";
import { QueryError } from "./errors.ts";
import { isWholeValue, type Expression } from "./expression.ts";
import type { Items } from "./items.ts";
import type { Column } from "./query.ts";
import type { RowScope, Scope } from "./scope.ts";
import type { SqlSource } from "./source.ts";
import { lastName } from "./syntax.ts";

export function targetsOf(list: Node[] = []): ResTarget[] {
  return list.flatMap((node) => ("ResTarget" in node ? [node.ResTarget] : []));
}

/**
 * The output's columns, or nothing for a lone `*`, which passes the value unread. `sourceLocation` is where
 * the name after FROM stands. The first `nameless` columns are read by their places, so they need no names.
 */
export function analyzeSelectList(
  targets: ResTarget[],
  source: SqlSource,
  scope: Scope,
  sourceLocation?: number,
  nameless = 0,
): Column[] | undefined {
  if (targets.length === 0)
    throw new QueryError('select at least one field, or *; a field called all is "all"', 0);
  const analyzer = new Analyzer(source, scope);
  const names = new Set<string>();
  const columns = targets.flatMap(({ val, name: alias, location }, index): Column[] => {
    const spread = val && spreadIn(val, analyzer, scope, location);
    if (spread !== undefined) return spread;
    const expression = analyzer.expression(val);
    // An alias is its target's last token, before the comma or the FROM that precedes whatever comes next.
    const next = targets[index + 1]?.location ?? sourceLocation;
    const typedAlias = (): string => (next === undefined ? source.lastName() : source.nameAt(next, -2));
    const given = alias === undefined ? impliedName(val, source) : typedAlias();
    const name =
      index < nameless && (given === undefined || names.has(given)) ? `?column${index + 1}?` : given;
    if (name === undefined) throw new QueryError(`give ${expression.label} a name with AS`, location);
    if (names.has(name)) throw new QueryError(`two columns are called ${name}; rename one with AS`, location);
    names.add(name);
    return [{ name, expression }];
  });
  const [only] = columns;
  return columns.length === 1 && only && "spread" in only && isOwnValue(only.spread) ? undefined : columns;
}

/** The scope of a select list, where one call such as jsonb_array_elements gives a row per item. */
export function unnesting(rows: RowScope, unnest: (call: FuncCall) => Items | undefined): Scope {
  let used = false;
  return {
    firstInput: rows.firstInput,
    resolve: (...name) => rows.resolve(...name),
    everything: () => rows.everything(),
    intercept: (node) => {
      const item = "FuncCall" in node ? unnest(node.FuncCall)?.item : undefined;
      if (item && used) throw new QueryError("a select list unnests one array; move the calls to FROM");
      used ||= item !== undefined;
      return item;
    },
  };
}

const isOwnValue = (it: Expression): boolean => it.kind === "field" && it.input === 0 && isWholeValue(it);
const isStar = (node: Node | undefined): boolean => node !== undefined && "A_Star" in node;

/** The columns of `*`, `a.*` or `(expression).*`. */
function spreadIn(node: Node, analyzer: Analyzer, scope: Scope, location?: number): Column[] | undefined {
  if ("A_Indirection" in node) {
    const { arg, indirection = [] } = node.A_Indirection;
    if (!isStar(indirection.at(-1))) return undefined;
    return [
      { spread: analyzer.expression({ A_Indirection: { arg, indirection: indirection.slice(0, -1) } }) },
    ];
  }
  if (!("ColumnRef" in node) || !node.ColumnRef.fields?.some(isStar)) return undefined;
  try {
    const everything = node.ColumnRef.fields.length === 1 ? scope.everything?.() : undefined;
    return everything ?? [{ spread: analyzer.column(node.ColumnRef, true) }];
  } catch (error) {
    throw error instanceof QueryError ? new QueryError(error.message, error.location ?? location) : error;
  }
}

/** The last name in a path, or a function's own. A cast keeps the name of what it casts. */
function impliedName(node: Node | undefined, source: SqlSource): string | undefined {
  if (node === undefined) return undefined;
  if ("FuncCall" in node) return lastName(node.FuncCall.funcname);
  if ("CoalesceExpr" in node) return "coalesce";
  if ("MinMaxExpr" in node) return node.MinMaxExpr.op === "IS_LEAST" ? "least" : "greatest";
  if ("CaseExpr" in node) return "case";
  if ("TypeCast" in node) return impliedName(node.TypeCast.arg, source);
  if ("ColumnRef" in node) {
    const { fields = [], location = 0 } = node.ColumnRef;
    return source.nameAt(location, (fields.length - 1) * 2);
  }
  if ("A_Indirection" in node) {
    const { arg, indirection = [] } = node.A_Indirection;
    return indirection.map(stepName).findLast((it) => it !== undefined) ?? impliedName(arg, source);
  }
  if (!("A_Expr" in node)) return undefined;
  const { kind, name, lexpr, rexpr } = node.A_Expr;
  if (kind === "AEXPR_NULLIF") return "nullif";
  const isStep = /^->>?$/.test(lastName(name)) && rexpr !== undefined && "A_Const" in rexpr;
  return isStep ? (stepName(rexpr) ?? impliedName(lexpr, source)) : undefined;
}

function stepName(step: Node | undefined): string | undefined {
  if (step === undefined) return undefined;
  if ("A_Indices" in step) return stepName(step.A_Indices.uidx);
  return "String" in step ? step.String.sval : "A_Const" in step ? step.A_Const.sval?.sval : undefined;
}

/** By its name from AS, the text of a column's expression. */
export type NamedColumns = Map<string, () => string>;

export function namedColumns(targets: ResTarget[], source: SqlSource, sourceLocation: number): NamedColumns {
  return new Map(
    targets.flatMap(({ name, location = 0 }, index) => {
      const next = targets[index + 1]?.location ?? sourceLocation;
      const text = (): string => source.textBetween(location, next, -2).replace(/\s*\bas$/i, "");
      return name === undefined ? [] : [[name, text]];
    }),
  );
}

/** As in PostgreSQL, a clause cannot see the select list's names. Where one is no field either, the refusal says so. */
export function explaining(scope: Scope, named: NamedColumns, clause: string): Scope {
  return {
    firstInput: scope.firstInput,
    intercept: (node) => scope.intercept?.(node),
    resolve: (names, folded, spread) => {
      try {
        return scope.resolve(names, folded, spread);
      } catch (error) {
        const text = names.length === 1 ? named.get(folded)?.() : undefined;
        if (text === undefined || !(error instanceof QueryError)) throw error;
        const isAggregate = clause === "WHERE" && /\b(count|sum|avg|min|max)\s*\(/i.test(text);
        throw new QueryError(
          `${names.join()} is a name from the select list, which ${clause} cannot see; write ${text} ${isAggregate ? "in HAVING" : "in its place"}`,
        );
      }
    },
  };
}
