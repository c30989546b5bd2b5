/** GROUP BY and aggregates. What follows them reads a group's cells, and no longer any record. */
import type { FuncCall, Node, ResTarget } from "libpg-query";
import { Analyzer } from "./analyzer.ts";
import { castTo } from "./casts.ts";
import { QueryError } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { cast, expect, expression, literal, strict } from "./operators.ts";
import { AGGREGATES, type Aggregate, type Grouping } from "./query.ts";
import type { Scope } from "./scope.ts";
import { signatureOf } from "./signature.ts";
import type { SqlSource } from "./source.ts";
import { lastName, locationOf } from "./syntax.ts";
import type { SqlType } from "./value.ts";

const BOUNDS = ["window_start", "window_end"];

const cell = (index: number, type: SqlType, label: string): Expression =>
  expression({ kind: "cell", index }, type, label);

/** All that `count` needs of a value, so that a large one is not held while the other aggregates are read. */
const presence = (operand: Expression): Expression => strict("boolean", operand.label, [operand], () => true);

export class GroupScope {
  readonly grouping: Grouping = { keys: [], aggregates: [] };
  /** By signature. */
  readonly #keys = new Map<string, Expression>();
  readonly #aggregates = new Map<string, Expression>();
  readonly #rows: Scope;

  /** `rows` is the scope of the GROUP BY terms and of the aggregates' arguments. */
  constructor(clause: Node[], targets: ResTarget[], text: SqlSource, rows: Scope) {
    this.#rows = rows;
    for (const term of clause) {
      if ("GroupingSet" in term && term.GroupingSet.kind === "GROUPING_SET_EMPTY") continue;
      const node = selected(term, targets);
      if (boundIn(node) >= 0) continue;
      const signature = signatureOf(node, text, this.#lenient);
      if (this.#keys.has(signature)) continue;
      const key = new Analyzer(text, rows).expression(node);
      this.#keys.set(signature, cell(BOUNDS.length + this.grouping.keys.push(key) - 1, key.type, key.label));
    }
  }

  get shape(): { "GROUP BY": string; aggregates: string } {
    return { "GROUP BY": [...this.#keys.keys()].join(), aggregates: [...this.#aggregates.keys()].join() };
  }

  /** The scope for the select list, HAVING or `key` in this text. */
  in(text: SqlSource): Scope {
    return {
      resolve: (names) => {
        const name = names.join(".") || "*";
        const [, bound] = /^window(start|end)$/i.exec(name) ?? [];
        if (bound)
          throw new QueryError(`a window's bound is not called ${name}; write window_${bound.toLowerCase()}`);
        throw new QueryError(
          `with spec.window, ${name} must stand in GROUP BY, or inside an aggregate such as max()`,
        );
      },
      intercept: (node) => {
        const bound = boundIn(node);
        if (bound >= 0) return cell(bound, "timestamp", BOUNDS[bound] ?? "");
        const signature = signatureOf(node, text, this.#lenient);
        const known = this.#keys.get(signature) ?? this.#aggregates.get(signature);
        return known ?? ("FuncCall" in node ? this.#aggregate(node.FuncCall, text, signature) : undefined);
      },
    };
  }

  /** A window's bounds belong to neither topic of a join. */
  get #lenient(): Scope {
    return {
      resolve: (names, folded, spread) =>
        BOUNDS.includes(folded) ? literal(folded, "text") : this.#rows.resolve(names, folded, spread),
    };
  }

  #aggregate(call: FuncCall, text: SqlSource, signature: string): Expression | undefined {
    const name = AGGREGATES.find((it) => it === lastName(call.funcname));
    if (name === undefined || call.over !== undefined) return undefined;
    const [node, extra] = call.args ?? [];
    const star = name === "count" && call.agg_star === true;
    if ((node === undefined && !star) || extra !== undefined || call.agg_order !== undefined)
      throw new QueryError(`${name} takes one expression, as in ${name}(total)`);

    const analyzer = new Analyzer(text, this.#rows);
    const given = star ? { ...literal(true, "boolean"), label: "*" } : analyzer.expression(node);
    const sums = name === "sum" || name === "avg";
    const aggregate: Aggregate = {
      name,
      argument: sums
        ? expect("numeric", given)
        : name === "count" && !call.agg_distinct
          ? presence(given)
          : given,
      distinct: call.agg_distinct === true && name !== "min" && name !== "max",
      filter: call.agg_filter && analyzer.condition(call.agg_filter),
      label: `${name}(${given.label})`,
    };
    const { keys, aggregates } = this.grouping;
    const index = BOUNDS.length + keys.length + aggregates.push(aggregate) - 1;
    const exact = cell(index, name === "count" ? "integer" : sums ? "numeric" : given.type, aggregate.label);
    // Floats are added exactly and rounded once, so that their order of arrival makes no difference.
    const result = sums && given.type === "float8" ? cast(exact, castTo("float8", []), "float8") : exact;
    this.#aggregates.set(signature, result);
    return result;
  }
}

function bareName(node: Node): string | undefined {
  return "ColumnRef" in node && node.ColumnRef.fields?.length === 1
    ? lastName(node.ColumnRef.fields)
    : undefined;
}

const boundIn = (node: Node): number => BOUNDS.indexOf(bareName(node) ?? "");

/** `GROUP BY 1` and `GROUP BY alias` stand for a column of the select list. */
function selected(term: Node, targets: ResTarget[]): Node {
  if ("A_Const" in term) {
    const target = targets[(term.A_Const.ival?.ival ?? 0) - 1]?.val;
    if (target !== undefined) return target;
    throw new QueryError(
      `a constant here is the place of a column, from 1 to ${targets.length}`,
      locationOf(term),
    );
  }
  const name = bareName(term);
  const target = targets.find((it) => name !== undefined && it.name === name)?.val;
  const isAggregate =
    target && "FuncCall" in target && AGGREGATES.some((it) => it === lastName(target.FuncCall.funcname));
  return target === undefined || isAggregate ? term : target;
}
