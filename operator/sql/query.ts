import type { Expression } from "./expression.ts";

export type Column = { name: string; expression: Expression } | { /** `*`, or `a.*`. */ spread: Expression };

export interface TopicName {
  /** Absent for the reader's own Namespace. */
  namespace?: string;
  name: string;
}

/** An entry of `spec.eventTime`. */
export type EventTime = Expression & { entry: { name: string; text: string } };

export interface Source extends TopicName {
  /** Absent if a record's time is its timestamp. */
  eventTime?: EventTime;
}

export interface Join {
  kind: "inner" | "left";
  /** For each side, the terms that ON holds equal. They decide where records meet. */
  keys: readonly [left: Expression[], right: Expression[]];
  /** The whole of ON, the equalities included. */
  on: Expression;
}

/** `jsonb_array_elements`: each item of `array` in turn fills the frame's row `input`. */
export interface Unnest {
  array: Expression;
  input: number;
  /** A LEFT JOIN, which gives one null item for an array without any. */
  keepsEmpty: boolean;
}

/** Those that a linear query's window can keep. */
export const BASIC_AGGREGATES = ["count", "sum", "avg", "min", "max"] as const;

export const AGGREGATES = [
  ...BASIC_AGGREGATES,
  ...(["bool_and", "bool_or", "array_agg", "jsonb_agg", "string_agg"] as const),
  ...(["percentile_cont", "percentile_disc", "var_samp", "var_pop", "stddev_samp", "stddev_pop"] as const),
] as const;

export interface SortTerm {
  expression: Expression;
  descending: boolean;
  nullsFirst: boolean;
}

export interface Aggregate {
  name: (typeof AGGREGATES)[number];
  argument: Expression;
  distinct: boolean;
  filter?: Expression;
  /** Of a list's items, or of a percentile's values. */
  order: SortTerm[];
  /** The separator of `string_agg`, or a percentile's fraction. */
  parameter?: string | number;
  label: string;
}

/** A group's cells are the bounds of its window, then `keys`, then `aggregates`. */
export interface Grouping {
  keys: Expression[];
  aggregates: Aggregate[];
  having?: Expression;
}

/** The parts of a query that stored state depends on, each as a text that is equal for equal meanings. */
export type Shape = Partial<
  Record<"JOIN" | "arrays" | "GROUP BY" | "aggregates" | "deduplicate" | "eventTime", string>
>;

/** A checked query. Its parts apply in this order. */
export interface Query {
  /** One, or a join's left and right. They are the frame's first rows. */
  sources: Source[];
  join?: Join;
  unnests: Unnest[];
  deleteWhen?: Expression;
  where?: Expression;
  /** What `deduplicate` tells records apart by. */
  identity?: Expression[];
  grouping?: Grouping;
  /** Without them, the value's bytes pass unchanged. */
  columns?: Column[];
  key?: Expression;
  shape: Shape;
}
