/** Functions with OVER. */
import type { FuncCall, Node, SelectStmt, WindowDef } from "libpg-query";
import { analyzeAggregate, cell, isPercentile, sortTermOf } from "../aggregate-call.ts";
import { Analyzer } from "../analyzer.ts";
import { cases } from "../branches.ts";
import { QueryError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { expect, isNull, literal } from "../operators.ts";
import type { Scope } from "../scope.ts";
import { signatureOf } from "../signature.ts";
import type { SqlSource } from "../source.ts";
import { aggregateNamed, lastName } from "../syntax.ts";
import { Interval } from "../time/interval.ts";
import type { Value } from "../value.ts";
import { over, type OverFunction, type Relation } from "./relation.ts";

/** PostgreSQL's bits for a frame. */
const FRAME = {
  written: 0x1,
  rows: 0x4,
  groups: 0x8,
  unbounded: 0x20,
  fromCurrent: 0x200,
  toCurrent: 0x400,
  offset: 0x800,
  excludes: 0x38000,
};
const MAX_FUNCTIONS = 100;
export const AFTER_GROUPS =
  "lag and aggregates with OVER cannot follow GROUP BY; make the groups a MaterializedTopic with spec.window.emit: Final, and read that";

export const isRanking = ({ funcname, over }: FuncCall): boolean =>
  over !== undefined && ["row_number", "rank"].includes(lastName(funcname));

/** What OVER says, also where it names an entry of WINDOW. */
export function windowOf({ over = {} }: FuncCall, { windowClause = [] }: SelectStmt): WindowDef {
  const name = over.name ?? over.refname;
  if (name === undefined) return over;
  const named = windowClause
    .flatMap((it) => ("WindowDef" in it ? it.WindowDef : []))
    .find((it) => it.name === name);
  // Only OVER w, without parentheses, takes a frame with it.
  const losesFrame = over.name === undefined && (named?.frameOptions ?? 0) & FRAME.written;
  if (named === undefined || named.refname !== undefined || losesFrame)
    throw new QueryError(
      `${name} cannot be taken from WINDOW like this; write OVER (PARTITION BY … ORDER BY …)`,
      over.location,
    );
  return over.name === undefined ? { ...named, ...over } : named;
}

/** Collects the calls of `lag` and of aggregates that run along a stream. */
export class OverCalls {
  readonly #functions: OverFunction[] = [];
  readonly #relation: Relation;
  readonly #select: SelectStmt;
  readonly #text: SqlSource;
  readonly #rows: Scope;
  #partition: { terms: Expression[]; signature: string } | undefined;

  constructor(relation: Relation, select: SelectStmt, text: SqlSource, rows: Scope) {
    this.#relation = relation;
    this.#select = select;
    this.#text = text;
    this.#rows = rows;
  }

  /** `relation` is the one that it was made with, perhaps with more operations. */
  appliedTo(relation: Relation): Relation {
    if (this.#partition === undefined) return relation;
    const { rows } = relation;
    return over({ kind: "over", partition: this.#partition.terms, functions: this.#functions, rows }, [
      relation,
    ]);
  }

  analyze(call: FuncCall): Expression {
    const [name, aggregate] = [lastName(call.funcname), aggregateNamed(call)];
    if (name !== "lag" && (aggregate === undefined || isPercentile(aggregate)))
      throw new QueryError(`${name}() is not supported with OVER; use lag, row_number, rank or an aggregate`);
    if (this.#functions.length >= MAX_FUNCTIONS)
      throw new QueryError(`this exceeds the limit of ${MAX_FUNCTIONS} functions with OVER; use fewer`);
    const window = windowOf(call, this.#select);
    this.#requireStream(window);
    if (aggregate === undefined) return this.#lag(call);
    if (call.agg_distinct ?? call.agg_order)
      throw new QueryError(
        "an aggregate with OVER takes neither DISTINCT nor an ORDER BY of its own; remove it",
      );
    const analyzed = analyzeAggregate(aggregate, call, this.#text, this.#rows, this.#functions.length);
    this.#functions.push({ aggregate: analyzed.aggregate, preceding: this.#frameOf(window) });
    return analyzed.result;
  }

  #requireStream({ partitionClause = [], orderClause = [] }: WindowDef): void {
    if (this.#relation.isTable)
      throw new QueryError(
        "lag and aggregates with OVER run along a stream; read the topic as a Stream with spec.read, or join a subquery that has GROUP BY",
      );
    if (this.#relation.isGrouped && this.#relation.times.length === 0) throw new QueryError(AFTER_GROUPS);
    const sign = (node: Node): string => signatureOf(node, this.#text, this.#rows);
    const isTime = (node: Node): Expression => literal(this.#relation.times.includes(sign(node)), "boolean");
    const [term, extra] = orderClause.map((it) => sortTermOf(it, isTime));
    if (extra || !term || term.descending || !("value" in term.expression && term.expression.value))
      throw new QueryError(
        "a stream comes in the order of its event time; write ORDER BY _time, or else the expression in spec.eventTime, which a subquery must pass on",
      );
    const signature = partitionClause.map(sign).join();
    this.#partition ??= { terms: partitionClause.map((it) => this.#expression(it)), signature };
    if (this.#partition.signature !== signature)
      throw new QueryError(
        "the functions of one SELECT share their PARTITION BY; move this one to a subquery",
      );
  }

  #lag({ args = [], agg_filter: filter, agg_distinct: distinct }: FuncCall): Expression {
    const [value, distance, fallback, extra] = args;
    const offset = distance ? this.#constant(distance) : 1;
    if (!value || extra || filter || distinct || typeof offset !== "number" || offset < 1)
      throw new QueryError(
        "lag takes a value and perhaps a constant distance and a default, as in lag(price, 1, 0)",
      );
    const lagged = (lag: Expression): Expression => ({
      ...cell(this.#functions.push({ lag, offset }) - 1, lag.type, `lag(${lag.label})`),
      isJsonb: lag.isJsonb,
      isArray: lag.isArray,
    });
    const result = lagged(this.#expression(value));
    if (fallback === undefined) return result;
    const sound = (built: Expression): { built: Expression; failure: undefined } => ({
      built,
      failure: undefined,
    });
    const isFirst = isNull(lagged(literal(true, "boolean")));
    return cases([{ when: sound(isFirst), then: sound(this.#expression(fallback)) }], sound(result));
  }

  #frameOf({
    frameOptions: options = 0,
    startOffset,
    orderClause = [],
  }: WindowDef): { rows: number } | { ms: number } {
    const given = options & FRAME.offset ? this.#constant(startOffset, !(options & FRAME.rows)) : null;
    const { expression: time } = sortTermOf(orderClause[0] as Node, (it) => this.#expression(it));
    const [takesInterval, takesNumber] =
      options & FRAME.rows ? [false, true] : [true, !/^(timestamp|date)$/.test(time.type)];
    const span = given instanceof Interval && given.months === 0 && takesInterval ? Number(given.span) : null;
    const length = span ?? (takesNumber ? given : null);
    const count = options & FRAME.unbounded ? Infinity : options & FRAME.fromCurrent ? 0 : length;
    if (
      typeof count !== "number" ||
      count < 0 ||
      !(options & FRAME.toCurrent) ||
      options & (FRAME.groups | FRAME.excludes)
    )
      throw new QueryError(
        "a frame ends at the current row, and starts a constant before it; write such as ROWS 9 PRECEDING, or RANGE interval '1 hour' PRECEDING",
      );
    return options & FRAME.rows ? { rows: count } : { ms: count };
  }

  #constant(node: Node | undefined, isTime = false): Value {
    const given = this.#expression(node);
    const typed = isTime && given.type === "text" ? expect("interval", given) : given;
    return typed.kind === "literal" ? typed.value : null;
  }

  #expression(node: Node | undefined): Expression {
    return new Analyzer(this.#text, this.#rows).expression(node);
  }
}
