/** A call of an aggregate, under GROUP BY or OVER. */
import type { FuncCall, Node } from "libpg-query";
import { Analyzer } from "./analyzer.ts";
import { castTo } from "./casts.ts";
import { QueryError } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { toDouble } from "./number/float.ts";
import { cast, expect, expression, literal, strict } from "./operators.ts";
import type { Aggregate, SortTerm } from "./query.ts";
import type { Scope } from "./scope.ts";
import { signatureOf } from "./signature.ts";
import type { SqlSource } from "./source.ts";
import { lastName } from "./syntax.ts";
import { isNumeric, type SqlType, type Value } from "./value.ts";

type Name = Aggregate["name"];

export const cell = (index: number, type: SqlType, label: string): Expression =>
  expression({ kind: "cell", index }, type, label);

export const isList = (name: Name): boolean => name.endsWith("_agg");
export const isPercentile = (name: Name): boolean => name.startsWith("percentile_");
/** Whether it follows from the count and the sums of its values. */
export const isArithmetic = (name: Name): boolean => /^(sum|avg|var_|stddev_)/.test(name);

/** `index` is the cell that will hold its value. */
export function analyzeAggregate(
  name: Name,
  call: FuncCall,
  text: SqlSource,
  rows: Scope,
  index: number,
): { aggregate: Aggregate; result: Expression } {
  const analyzer = new Analyzer(text, rows);
  const order = (call.agg_order ?? []).map((it) => sortTermOf(it, (node) => analyzer.expression(node)));
  const { given, parameter } = operandsOf(name, call, analyzer, order);
  if (call.agg_distinct && isList(name)) {
    const [first] = call.args as [Node];
    const differs = (it: Node): boolean =>
      "SortBy" in it && signatureOf(it.SortBy.node as Node, text, rows) !== signatureOf(first, text, rows);
    if (call.agg_order?.some(differs))
      throw new QueryError(`with DISTINCT, ${name} is ordered by its own argument; remove one or the other`);
  }
  const aggregate: Aggregate = {
    name,
    argument: argumentFor(name, given, call.agg_distinct === true),
    distinct: call.agg_distinct === true && name !== "min" && name !== "max",
    filter: call.agg_filter && analyzer.condition(call.agg_filter),
    order,
    parameter,
    label: `${lastName(call.funcname)}(${given.label})`,
  };
  return { aggregate, result: resultOf(aggregate, given.type, index) };
}

export function sortTermOf(node: Node, analyze: (node: Node) => Expression): SortTerm {
  const {
    node: term,
    sortby_dir: direction,
    sortby_nulls: nulls,
    location,
  } = "SortBy" in node ? node.SortBy : {};
  if (term === undefined || direction === "SORTBY_USING")
    throw new QueryError("USING is not supported here; write ASC or DESC", location);
  const descending = direction === "SORTBY_DESC";
  const nullsFirst = nulls === "SORTBY_NULLS_DEFAULT" ? descending : nulls === "SORTBY_NULLS_FIRST";
  return { expression: analyze(term), descending, nullsFirst };
}

function operandsOf(
  name: Name,
  { args = [], agg_star: star, agg_within_group: isWithinGroup = false }: FuncCall,
  analyzer: Analyzer,
  order: SortTerm[],
): { given: Expression; parameter?: string | number } {
  const constant = (node: Node | undefined): Value => {
    const operand = analyzer.expression(node);
    return operand.kind === "literal" ? operand.value : null;
  };
  if (isPercentile(name)) {
    const [fraction, [term, extra]] = [constant(args[0]), order];
    const parameter = isNumeric(fraction) ? toDouble(fraction) : NaN;
    if (isWithinGroup && term && !extra && args.length === 1 && parameter >= 0 && parameter <= 1)
      return { given: term.expression, parameter };
    throw new QueryError(
      `${name} takes a constant from 0 to 1, as in ${name}(0.5) WITHIN GROUP (ORDER BY total)`,
    );
  }
  if (name === "string_agg") {
    const parameter = args.length === 2 && !isWithinGroup ? constant(args[1]) : undefined;
    if (typeof parameter === "string") return { given: analyzer.expression(args[0]), parameter };
    throw new QueryError("string_agg takes text and a constant separator, as in string_agg(name, ', ')");
  }
  if (name === "count" && star) return { given: { ...literal(true, "boolean"), label: "*" } };
  if (args.length !== 1 || isWithinGroup || (order.length > 0 && !isList(name)))
    throw new QueryError(`${name} takes one expression, as in ${name}(total)`);
  return { given: analyzer.expression(args[0]) };
}

function argumentFor(name: Name, given: Expression, isDistinct: boolean): Expression {
  if (isArithmetic(name) || name === "percentile_cont") return expect("numeric", given);
  if (name === "string_agg") return expect("text", given);
  if (name.startsWith("bool_")) return expect("boolean", given);
  // All that `count` needs of a value, so that a large one is not held while the other aggregates are read.
  return name === "count" && !isDistinct ? strict("boolean", given.label, [given], () => true) : given;
}

function resultOf({ name, label }: Aggregate, given: SqlType, index: number): Expression {
  const typed = (type: SqlType): Expression => cell(index, type, label);
  // Floats are added exactly and rounded once, so that their order of arrival makes no difference.
  if (isArithmetic(name))
    return given === "float8" ? cast(typed("numeric"), castTo("float8", []), "float8") : typed("numeric");
  if (name === "array_agg") return { ...typed("any"), isArray: true };
  if (name === "jsonb_agg") return { ...typed("any"), isJsonb: true };
  if (name.startsWith("bool_")) return typed("boolean");
  const fixed: Partial<Record<Name, SqlType>> = {
    count: "integer",
    string_agg: "text",
    percentile_cont: "float8",
  };
  return typed(fixed[name] ?? given);
}
