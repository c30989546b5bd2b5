/**
 * A query as a tree of relations. All share one frame, with a row for each topic, array, subquery and grouping.
 *
 * A relation is a stream, whose rows only come, or a table, whose rows also change and go.
 */
import type { Expression } from "../expression.ts";
import type { Aggregate, Column, EventTime, Grouping, SortTerm, TopicName, Unnest } from "../query.ts";

/** A row of the frame, and the source that its dead letters name. */
export interface Origin {
  input: number;
  source: number;
}

/** The key of a row of the frame. `isArray`: it is a JSON array that Millrace has made. */
export interface OwnKey {
  input: number;
  isArray: boolean;
  /** It has been decoded by its topic's `keyFormat`, so a string has its quotes. */
  isJson?: boolean;
}

/** An item of a JSON array. A key that is `spliced` gives its own items. */
export type KeyPart = (OwnKey & { spliced?: true }) | { item: Expression };

export type RowKey = OwnKey | { parts: KeyPart[] } | { given: Expression };

/** Stateless work on a row. */
export type Operation =
  | { kind: "filter"; where: Expression }
  /** `where` applies later. What it says of the rows at hand spares a record whose array is none. */
  | { kind: "unnest"; unnest: Unnest; where?: Expression; atHand: number[] }
  /** Makes a record in the row `input`. A number for `columns` is a row whose value passes unread. */
  | { kind: "project"; input: number; columns: Column[] | number; key: RowKey; from: Origin[] };

export interface Relation {
  operator: Operator;
  /** By side, what the operator reads. */
  inputs: Relation[];
  /** The rows of the frame that the operator fills. */
  heads: Origin[];
  operations: Operation[];
  /** Those that make up one of its rows, after the operations. */
  rows: Origin[];
  /** Of a table, it is unique unless `given`. */
  key: RowKey;
  isTable: boolean;
  /** Whether a GROUP BY has gone into it. */
  isGrouped: boolean;
  /** The signatures of the expressions that are its event time. */
  times: string[];
}

export type Window = { emit: "Updates" | "Final"; retainMs?: number } & (
  | { sizeMs: number; advanceMs: number }
  | { gapMs: number }
  | { calendar: "Day" | "Week" | "Month" | "Quarter" | "Year"; timeZone: string }
);

export interface JoinSide {
  rows: Origin[];
  /** The terms that ON holds equal. They decide where rows meet. */
  keys: Expression[];
  /** Conditions whose parts about this side alone can drop a row before the shuffle. */
  pushedDown: (Expression | undefined)[];
  /** Whether its rows are made by other steps, so that several may have one partition and offset. */
  isDerived?: boolean;
}

interface Joining {
  on: Expression;
  sides: [left: JoinSide, right: JoinSide];
}

export interface SourceOperator {
  kind: "source";
  topic: TopicName;
  input: number;
  eventTime?: EventTime;
  isTable: boolean;
}

export interface TableOperator extends Origin {
  kind: "table";
  eventTime?: EventTime;
  /** Of a table whose changes may leave out a column: those that the query needs, unless all. */
  placeholders?: { in: string[] | undefined };
}

export interface JoinOperator extends Joining {
  kind: "join";
  beforeMs: number;
  afterMs: number;
  match: "All" | "First";
  /** A LEFT JOIN. */
  keepsUnmatched: boolean;
}

export interface TableJoinOperator extends Joining {
  kind: "table-join";
  /** By side, whether a row without a partner is kept. */
  keeps: [left: boolean, right: boolean];
  /** For EXISTS, which gives each left row once: the row of the frame that has a value if there is a partner. */
  marker?: number;
}

export interface LookupOperator extends Joining {
  kind: "lookup" | "as-of";
  keepsUnmatched: boolean;
}

export interface AggregateOperator {
  kind: "aggregate" | "session";
  grouping: Grouping;
  window?: Window;
  overTable: boolean;
  /** The row whose key is the group's. */
  input: number;
  from: Origin[];
}

/** It ranks the records in the row `ranked`. Its one cell is the rank. */
export interface TopOperator {
  kind: "top";
  partition: Expression[];
  order: SortTerm[];
  ranked: number;
  /** The row whose key is the partition's values and, if `isNumbered`, the row's number. */
  input: number;
  isNumbered: boolean;
  /** Whether the ranked record's own key is needed later. */
  keepsKey: boolean;
  /** `rank()`, as against `row_number()`. */
  sharesRanks: boolean;
  offset: number;
  /** The last rank that is kept. */
  limit: number;
  overTable: boolean;
}

export type OverFunction =
  | { lag: Expression; offset: number }
  | { aggregate: Aggregate; preceding: { rows: number } | { ms: number } };

/** Its cells are its functions' values. */
export interface OverOperator {
  kind: "over";
  partition: Expression[];
  functions: OverFunction[];
  rows: Origin[];
}

/** Every side has its record in the row `input`. */
export interface UnionOperator {
  kind: "union";
  input: number;
  /** By side, the source that its dead letters name. */
  sources: number[];
  overTable: boolean;
}

export interface DeduplicateOperator {
  kind: "deduplicate";
  by: Expression[];
  withinMs: number;
  rows?: Origin[];
}

/** It writes the records in the row `input` to the derived topic. */
export interface ResultOperator {
  kind: "result";
  input: number;
}

export type Operator =
  | SourceOperator
  | TableOperator
  | JoinOperator
  | TableJoinOperator
  | LookupOperator
  | AggregateOperator
  | TopOperator
  | OverOperator
  | UnionOperator
  | DeduplicateOperator
  | ResultOperator;

export const inputsIn = (rows: readonly Origin[]): number[] => rows.map(({ input }) => input);

/** What an operator gives. It is as its first input but for `changes`. */
export function over(operator: Operator, inputs: Relation[], changes: Partial<Relation> = {}): Relation {
  const first = inputs[0] as Relation;
  const { rows = first.rows } = changes;
  const isGrouped = inputs.some((it) => it.isGrouped);
  return { ...first, operator, inputs, heads: rows, operations: [], isGrouped, ...changes };
}

export function filtered(relation: Relation, where: Expression | undefined): Relation {
  return where ? { ...relation, operations: [...relation.operations, { kind: "filter", where }] } : relation;
}

export function withKeyItem(key: RowKey, item: Expression): RowKey {
  if ("given" in key) return key;
  return { parts: [...("parts" in key ? key.parts : [{ ...key, spliced: true as const }]), { item }] };
}
