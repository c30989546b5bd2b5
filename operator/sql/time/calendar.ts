/** Arithmetic on the Gregorian calendar, in UTC. */
import { DAY_MS, MAX_INSTANT_MS } from "../../runtime/time.ts";
import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { Instant, type TimeKind } from "../value.ts";
import { Interval } from "./interval.ts";
import { UNITS, type Unit } from "./units.ts";

const MIN_INSTANT_MS = Date.parse("0001-01-01T00:00:00Z");
const A_MONDAY_MS = Date.UTC(1970, 0, 5);

export function timeAt(ms: number, kind: TimeKind): Instant {
  if (ms >= MIN_INSTANT_MS && ms <= MAX_INSTANT_MS) return new Instant(ms, kind);
  throw new EvaluationError("the time is outside the years 1 to 9999");
}

/** Midnight of a day. `month` counts from 0, and may run over. Date.UTC would read the year 26 as 1926. */
export function midnightOf(year: number, month: number, day: number): number {
  budget.spendWork(120);
  return new Date(0).setUTCFullYear(year, month, day);
}

export function floorTo(ms: number, step: number, origin = 0): number {
  const rest = (ms - origin) % step;
  return ms - (rest < 0 ? rest + step : rest);
}

export function convertTime(time: Instant, kind: TimeKind): Instant {
  return time.kind === kind ? time : new Instant(kind === "date" ? floorTo(time.ms, DAY_MS) : time.ms, kind);
}

/** The kind of a result that has a clock. A date's is in UTC, like any other time here. */
export const clockKind = ({ kind }: Instant): TimeKind => (kind === "date" ? "timestamptz" : kind);

/** A month after 31 January is the last day of February. */
export function addInterval(time: Instant, { months, days, ms }: Interval): Instant {
  let start = time.ms;
  if (months !== 0) {
    const date = new Date(start);
    const [year, month] = [date.getUTCFullYear(), date.getUTCMonth() + months];
    const day = Math.min(midnightOf(year, month, date.getUTCDate()), midnightOf(year, month + 1, 0));
    start += day - floorTo(start, DAY_MS);
  }
  return timeAt(start + days * DAY_MS + ms, clockKind(time));
}

export function difference(a: Instant, b: Instant): Interval {
  const ms = a.ms - b.ms;
  return new Interval(0, Math.trunc(ms / DAY_MS), ms % DAY_MS);
}

export function truncate(ms: number, unit: Unit): number {
  const length = UNITS[unit];
  if ("ms" in length) return floorTo(ms, Math.max(1, length.ms), A_MONDAY_MS);
  const date = new Date(ms);
  // Centuries and millennia start in a year that ends in 1.
  const origin = length.months > UNITS.decade.months ? 12 : 0;
  return midnightOf(0, floorTo(date.getUTCFullYear() * 12 + date.getUTCMonth(), length.months, origin), 1);
}

export function dayOfYear(date: Date): number {
  return Math.floor((date.getTime() - midnightOf(date.getUTCFullYear(), 0, 1)) / DAY_MS) + 1;
}

/** ISO 8601's week belongs to the year that holds its Thursday. */
export function isoWeek(date: Date): { year: number; week: number } {
  const thursday = new Date(truncate(date.getTime(), "week") + 3 * DAY_MS);
  return { year: thursday.getUTCFullYear(), week: Math.ceil(dayOfYear(thursday) / 7) };
}
