/** The fields of a MaterializedTopic that concern time and state. */
import type { MaterializedTopicSpec } from "../api/derived.ts";
import { parseDuration } from "../api/duration.ts";
import { MAX_DURATION_DAYS, MAX_WINDOWS_PER_RECORD } from "../api/limits.ts";
import { Problem } from "../api/reasons.ts";
import { budget } from "../sql/budget.ts";
import { EvaluationError } from "../sql/errors.ts";
import { readsValue } from "../sql/expression.ts";
import type { Query } from "../sql/query.ts";
import type { JoinSettings } from "../sql/relational/context.ts";
import type { Window } from "../sql/relational/relation.ts";
import { zoneNamed } from "../sql/time/zones.ts";
import type { Relational, Timing } from "./definition.ts";

const MAX_DURATION_MS = MAX_DURATION_DAYS * 86_400_000;

const invalid = (message: string): Problem => new Problem("InvalidConfig", `${message}.`);

/** The spec's fields in milliseconds, as either planner takes them. */
export type Durations = Pick<Timing, "graceMs" | "idleAfterMs"> & Omit<Relational, "tables" | "givesTable">;

type Milliseconds = (field: string, text?: string) => number;

export function durationsOf(spec: MaterializedTopicSpec): Durations | Problem {
  const { join, joins, window, deduplicate, grace, idleAfter } = spec;
  let tooLong: string | undefined;
  const ms: Milliseconds = (field, text = "0s") => {
    const value = parseDuration(text) ?? Infinity;
    if (value > MAX_DURATION_MS) tooLong ??= field;
    return value;
  };
  const settingsOf = (
    field: string,
    { before, after, match, table }: NonNullable<typeof join>,
  ): JoinSettings => ({
    bounds:
      (before ?? after) === undefined
        ? undefined
        : { beforeMs: ms(`${field}.before`, before), afterMs: ms(`${field}.after`, after), match },
    table,
  });
  const durations = {
    graceMs: ms("grace", grace),
    idleAfterMs: idleAfter === "Never" ? null : ms("idleAfter", idleAfter),
    join: join && settingsOf("join", join),
    joins:
      joins &&
      Object.fromEntries(Object.entries(joins).map(([name, it]) => [name, settingsOf(`joins.${name}`, it)])),
    deduplicateWithinMs: deduplicate && ms("deduplicate.within", deduplicate.within),
  };
  const windows = window && windowOf(window, ms);
  if (tooLong !== undefined)
    return invalid(`spec.${tooLong} is longer than the limit of ${MAX_DURATION_DAYS}d; shorten it`);
  return windows instanceof Problem ? windows : { ...durations, window: windows };
}

/** Whether a linear query can have them. */
export function areLinear({ join, joins, window }: Durations): boolean {
  return (
    !(joins ?? join?.table) && (window === undefined || ("sizeMs" in window && window.retainMs === undefined))
  );
}

/** Of a linear query. Nothing for a stateless one. */
export function timingOf(durations: Durations): Timing | undefined {
  const { graceMs, idleAfterMs, join, window, deduplicateWithinMs: withinMs } = durations;
  if ((join ?? window ?? withinMs) === undefined) return undefined;
  return {
    graceMs,
    idleAfterMs,
    join: join?.bounds,
    deduplicate: withinMs === undefined ? undefined : { withinMs },
    window:
      window && "sizeMs" in window
        ? { sizeMs: window.sizeMs, advanceMs: window.advanceMs, emit: window.emit }
        : undefined,
  };
}

function windowOf(spec: NonNullable<MaterializedTopicSpec["window"]>, ms: Milliseconds): Window | Problem {
  const { size, advance, gap, calendar, timeZone = "UTC", emit, retain } = spec;
  if ([size, gap, calendar].filter((it) => it !== undefined).length !== 1)
    return invalid("spec.window takes one of size, gap and calendar; write such as {size: 1m}");
  if (advance !== undefined && size === undefined)
    return invalid("spec.window.advance goes with size; remove it");
  if (spec.timeZone !== undefined && calendar === undefined)
    return invalid(
      "spec.window.timeZone goes with calendar; write such as {calendar: Day, timeZone: Europe/Berlin}",
    );
  const common = { emit, retainMs: retain === undefined ? undefined : ms("window.retain", retain) };
  if (calendar !== undefined) return faultInZone(timeZone) ?? { calendar, timeZone, ...common };
  if (gap !== undefined) return { gapMs: ms("window.gap", gap), ...common };
  const fixed = {
    sizeMs: ms("window.size", size),
    advanceMs: ms("window.advance", advance ?? size),
    ...common,
  };
  return faultInWindow(fixed) ?? fixed;
}

function faultInZone(name: string): Problem | undefined {
  try {
    budget.waived(() => zoneNamed(name));
    return undefined;
  } catch (error) {
    if (error instanceof EvaluationError) return invalid(`spec.window.timeZone: ${error.message}`);
    throw error;
  }
}

function faultInWindow({ sizeMs, advanceMs }: NonNullable<Timing["window"]>): Problem | undefined {
  if (sizeMs === 0 || advanceMs === 0)
    return invalid("spec.window has a size or an advance of zero; give 1ms or more");
  if (advanceMs > sizeMs)
    return invalid(
      "spec.window.advance is longer than its size, so some records would be in no window; shorten it",
    );
  const count = Math.ceil(sizeMs / advanceMs);
  return count > MAX_WINDOWS_PER_RECORD
    ? invalid(
        `spec.window puts each record in ${count} windows, and the limit is ${MAX_WINDOWS_PER_RECORD}; lengthen advance`,
      )
    : undefined;
}

/** Where the spec and its linear query contradict each other. */
export function mismatchIn(spec: MaterializedTopicSpec, query: Query): Problem | undefined {
  const { join, window, deduplicate, tombstones } = spec;
  if (spec.eventTime && !(join ?? window ?? deduplicate))
    return invalid("spec.eventTime is for a join, a window or deduplicate; add one, or remove it");
  if (query.join && (join?.before ?? join?.after) === undefined)
    return invalid("A JOIN of streams needs time bounds; add spec.join, such as {before: 0s, after: 10m}");
  if (join && !query.join)
    return invalid("spec.join is given, and the query has no JOIN; add one, or remove it");
  if (query.deleteWhen && (join ?? window ?? deduplicate))
    return invalid("spec.deleteWhen is for stateless queries; move it to a Subscription to this topic");
  if (tombstones === "Forward" && (join ?? window))
    return invalid("Joins and windows skip tombstones; remove spec.tombstones");
  if (tombstones === "Forward" && query.identity?.some(readsValue))
    return invalid(
      "spec.deduplicate.by reads the value, so a tombstone could overtake its record; set tombstones: Drop",
    );
  return undefined;
}
