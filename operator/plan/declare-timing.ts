/** The fields of a MaterializedTopic that concern time and state. */
import type { MaterializedTopicSpec } from "../api/derived.ts";
import { parseDuration } from "../api/duration.ts";
import { MAX_DURATION_DAYS, MAX_WINDOWS_PER_RECORD } from "../api/limits.ts";
import { Problem } from "../api/reasons.ts";
import { readsValue } from "../sql/expression.ts";
import type { Query } from "../sql/query.ts";
import type { Timing } from "./definition.ts";

const MAX_DURATION_MS = MAX_DURATION_DAYS * 86_400_000;

const invalid = (message: string): Problem => new Problem("InvalidConfig", `${message}.`);

/** Nothing for a stateless query. */
export function timingOf(spec: MaterializedTopicSpec): Timing | undefined | Problem {
  const { join, window, deduplicate, grace, idleAfter } = spec;
  if (!(join ?? window ?? deduplicate))
    return (
      spec.eventTime &&
      invalid("spec.eventTime is for a join, a window or deduplicate; add one, or remove it")
    );
  let tooLong: string | undefined;
  const ms = (field: string, text = "0s"): number => {
    const value = parseDuration(text) ?? Infinity;
    if (value > MAX_DURATION_MS) tooLong ??= field;
    return value;
  };
  const timing: Timing = {
    graceMs: ms("grace", grace),
    idleAfterMs: idleAfter === "Never" ? null : ms("idleAfter", idleAfter),
    join: join && {
      beforeMs: ms("join.before", join.before),
      afterMs: ms("join.after", join.after),
      match: join.match,
    },
    deduplicate: deduplicate && { withinMs: ms("deduplicate.within", deduplicate.within) },
    window: window && {
      sizeMs: ms("window.size", window.size),
      advanceMs: ms("window.advance", window.advance ?? window.size),
      emit: window.emit,
    },
  };
  if (tooLong !== undefined)
    return invalid(`spec.${tooLong} is longer than the limit of ${MAX_DURATION_DAYS}d; shorten it`);
  return (timing.window && faultInWindow(timing.window)) ?? timing;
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

/** Where the spec and its query contradict each other. */
export function mismatchIn(spec: MaterializedTopicSpec, query: Query): Problem | undefined {
  const { join, window, deduplicate, tombstones } = spec;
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
