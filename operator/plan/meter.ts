/** Whether a query's rows can be rolled up into longer windows and wider groups, as a meter query does. */
import * as z from "zod";
import { calendar } from "../api/derived.ts";
import type { Expression } from "../sql/expression.ts";
import { FIRST_TERM } from "../sql/grouping.ts";
import type { Column, Grouping } from "../sql/query.ts";
import type { Window } from "../sql/relational/relation.ts";
import type { Definition } from "./definition.ts";
import type { Graph } from "./graph.ts";

export const VALUE_COLUMN = "value";
export const SUBJECT_COLUMN = "subject";

const rollUp = z.enum(["sum", "count", "min", "max"]);

export const meter = z.object({
  aggregate: rollUp,
  window: z.union([z.object({ sizeMs: z.int() }), z.object({ calendar, timeZone: z.string() })]),
  /** A row's key has the GROUP BY terms and then its window's start. These are the terms' columns, if they have any. */
  terms: z.array(z.string().nullable()),
});

export type Meter = z.infer<typeof meter>;

interface Windowed {
  window: Window;
  grouping: Grouping;
  columns: Column[];
}

/** A text says why the topic is no meter. */
export function meterOf(graph: Graph, { sql, formats }: Definition): Meter | string {
  const windowed = windowIn(graph);
  if (windowed === undefined) return "its query does not end in a GROUP BY with spec.window";
  const { window, grouping, columns } = windowed;
  if ("gapMs" in window || ("sizeMs" in window && window.advanceMs !== window.sizeMs))
    return "its windows are sessions or overlap, and cannot be added up";
  if (window.emit === "Final") return "with emit: Final, its open windows are missing";
  if (grouping.having ?? sql.deleteWhen) return "HAVING or deleteWhen leaves some of its windows out";
  if (sql.key ?? formats?.encoding?.keyFormat)
    return "it sets key or keyFormat, and a meter needs the default key";

  const named = new Map(
    columns.flatMap((it) => ("name" in it ? [[it.name, termOf(it.expression)] as const] : [])),
  );
  const aggregate = grouping.aggregates[(named.get(VALUE_COLUMN) ?? -1) - grouping.keys.length];
  if (aggregate === undefined) return `it has no column ${VALUE_COLUMN} that is just an aggregate`;
  const { data: name } = rollUp.safeParse(aggregate.name);
  if (name === undefined || aggregate.distinct)
    return `its ${VALUE_COLUMN} is not SUM, COUNT, MIN or MAX without DISTINCT, so its windows cannot be combined`;
  const nameOf = (term: number): string | null =>
    named.get(SUBJECT_COLUMN) === term
      ? SUBJECT_COLUMN
      : (named.keys().find((it) => named.get(it) === term) ?? null);
  return {
    aggregate: name,
    window:
      "sizeMs" in window
        ? { sizeMs: window.sizeMs }
        : { calendar: window.calendar, timeZone: window.timeZone },
    terms: grouping.keys.map((_, term) => nameOf(term)),
  };
}

/** Its place among a group's terms and aggregates, if the expression is just one of those. */
const termOf = (expression: Expression): number =>
  expression.kind === "cell" ? expression.index - FIRST_TERM : -1;

function windowIn({ stages, projection }: Graph): Windowed | undefined {
  const last = stages.findLast(({ kind }) => kind !== "result");
  if (last?.kind === "window")
    return { window: last, grouping: last.grouping, columns: projection.columns ?? [] };
  if ((last?.kind !== "aggregate" && last?.kind !== "session") || !last.window || !("flow" in last))
    return undefined;
  const [select, ...rest] = last.flow.operations.slice(Number(last.grouping.having !== undefined));
  if (select?.kind !== "project" || typeof select.columns === "number" || rest.length > 0) return undefined;
  return { window: last.window, grouping: last.grouping, columns: select.columns };
}
