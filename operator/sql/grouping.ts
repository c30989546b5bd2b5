/** GROUP BY and aggregates. What follows them reads a group's cells, and no longer any record. */
import type { FuncCall, Node, ResTarget } from "libpg-query";
import { analyzeAggregate, cell } from "./aggregate-call.ts";
import { Analyzer } from "./analyzer.ts";
import { QueryError } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { literal } from "./operators.ts";
import type { Grouping } from "./query.ts";
import type { Scope } from "./scope.ts";
import { signatureOf } from "./signature.ts";
import type { SqlSource } from "./source.ts";
import { aggregateNamed, lastName, locationOf } from "./syntax.ts";

const BOUNDS = ["window_start", "window_end"];

/** The cell of the first GROUP BY term. */
export const FIRST_TERM = BOUNDS.length;

export class GroupScope {
  readonly grouping: Grouping = { keys: [], aggregates: [] };
  /** By signature. */
  readonly #keys = new Map<string, Expression>();
  readonly #aggregates = new Map<string, Expression>();
  readonly #rows: Scope;
  /** None without a window. */
  readonly #bounds: string[];

  /**
   * `rows` is the scope of the GROUP BY terms and of the aggregates' arguments. `fieldOf` gives the field that a term
   * names, if that beats the select list's column.
   */
  constructor(
    clause: Node[],
    targets: ResTarget[],
    text: SqlSource,
    rows: Scope,
    isWindowed: boolean,
    fieldOf?: (term: Node) => Node | undefined,
  ) {
    this.#rows = rows;
    this.#bounds = isWindowed ? BOUNDS : [];
    for (const term of clause) {
      if ("GroupingSet" in term && term.GroupingSet.kind === "GROUPING_SET_EMPTY") continue;
      const node = fieldOf?.(term) ?? selected(term, targets);
      if (this.#boundIn(node) >= 0) continue;
      const signature = signatureOf(node, text, this.#lenient);
      if (this.#keys.has(signature)) continue;
      const key = new Analyzer(text, rows).expression(node);
      const value = cell(FIRST_TERM + this.grouping.keys.push(key) - 1, key.type, key.label);
      this.#keys.set(signature, key.isArray ? { ...value, isArray: true } : value);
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
        const isWindowed = this.#bounds.length > 0;
        if (!isWindowed && BOUNDS.includes(name))
          throw new QueryError(`${name} is a bound of a window; add spec.window, such as {size: 1m}`);
        throw new QueryError(
          `${isWindowed ? "with spec.window, " : ""}${name} must stand in GROUP BY, or inside an aggregate such as max()`,
        );
      },
      intercept: (node) => {
        const bound = this.#boundIn(node);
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
        this.#bounds.includes(folded) ? literal(folded, "text") : this.#rows.resolve(names, folded, spread),
    };
  }

  #aggregate(call: FuncCall, text: SqlSource, signature: string): Expression | undefined {
    const name = aggregateNamed(call);
    if (name === undefined || call.over !== undefined) return undefined;
    const { keys, aggregates } = this.grouping;
    const index = FIRST_TERM + keys.length + aggregates.length;
    const { aggregate, result } = analyzeAggregate(name, call, text, this.#rows, index);
    aggregates.push(aggregate);
    this.#aggregates.set(signature, result);
    return result;
  }

  #boundIn(node: Node): number {
    return this.#bounds.indexOf(bareName(node) ?? "");
  }
}

export function bareName(node: Node): string | undefined {
  return "ColumnRef" in node && node.ColumnRef.fields?.length === 1
    ? lastName(node.ColumnRef.fields)
    : undefined;
}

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
  const isAggregate = target && "FuncCall" in target && aggregateNamed(target.FuncCall) !== undefined;
  return target === undefined || isAggregate ? term : target;
}
