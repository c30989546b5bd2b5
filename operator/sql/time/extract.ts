/** The fields of `extract`, with the scales that PostgreSQL gives them. */
import { Decimal } from "../../runtime/decimal.ts";
import { DAY_MS } from "../../runtime/time.ts";
import { EvaluationError } from "../errors.ts";
import type { Instant, Numeric } from "../value.ts";
import { dayOfYear, floorTo, isoWeek } from "./calendar.ts";
import { HOUR_MS, MINUTE_MS, type Interval } from "./interval.ts";
import { unitNamed, UNITS, type Unit } from "./units.ts";

const OTHER_FIELDS = ["epoch", "dow", "isodow", "doy", "isoyear"] as const;

export type Field = Unit | (typeof OTHER_FIELDS)[number];

export const FIELDS = [...Object.keys(UNITS), ...OTHER_FIELDS];

export function fieldNamed(name: string): Field | undefined {
  return unitNamed(name) ?? OTHER_FIELDS.find((it) => it === name.toLowerCase());
}

const inSeconds = (ms: bigint): Decimal => new Decimal(ms * 1000n, 6);
const whole = (value: number): number => Math.trunc(value) + 0;

const OF_CLOCK: Partial<Record<Field, (ms: number) => Numeric>> = {
  microsecond: (ms) => (ms % MINUTE_MS) * 1000,
  millisecond: (ms) => new Decimal(BigInt(ms % MINUTE_MS) * 1000n, 3),
  second: (ms) => inSeconds(BigInt(ms % MINUTE_MS)),
  minute: (ms) => whole((ms % HOUR_MS) / MINUTE_MS),
  hour: (ms) => whole(ms / HOUR_MS),
};

const OF_DATE: Partial<Record<Field, (date: Date) => number>> = {
  day: (date) => date.getUTCDate(),
  week: (date) => isoWeek(date).week,
  month: (date) => date.getUTCMonth() + 1,
  quarter: (date) => whole(date.getUTCMonth() / 3) + 1,
  year: (date) => date.getUTCFullYear(),
  decade: (date) => whole(date.getUTCFullYear() / 10),
  century: (date) => Math.ceil(date.getUTCFullYear() / 100),
  millennium: (date) => Math.ceil(date.getUTCFullYear() / 1000),
  dow: (date) => date.getUTCDay(),
  isodow: (date) => date.getUTCDay() || 7,
  doy: dayOfYear,
  isoyear: (date) => isoWeek(date).year,
};

const OF_INTERVAL: Partial<Record<Field, (interval: Interval) => Numeric>> = {
  day: ({ days }) => days,
  week: ({ days }) => whole(days / 7),
  month: ({ months }) => whole(months % 12),
  quarter: ({ months }) => whole((months % 12) / 3) + (months < 0 ? -1 : 1),
  year: ({ months }) => whole(months / 12),
  decade: ({ months }) => whole(months / 120),
  century: ({ months }) => whole(months / 1200),
  millennium: ({ months }) => whole(months / 12_000),
  epoch: ({ months, days, ms }) => {
    const hours = (whole(months / 12) * 365.25 + (months % 12) * 30 + days) * 24;
    return inSeconds(BigInt(hours) * BigInt(HOUR_MS) + BigInt(ms));
  },
};

export function fieldOfTime(field: Field, { ms, kind }: Instant): Numeric {
  if (field === "epoch") return kind === "date" ? ms / 1000 : inSeconds(BigInt(ms));
  return OF_CLOCK[field]?.(ms - floorTo(ms, DAY_MS)) ?? OF_DATE[field]?.(new Date(ms)) ?? 0;
}

export function fieldOfInterval(field: Field, interval: Interval): Numeric {
  const value = OF_CLOCK[field]?.(interval.ms) ?? OF_INTERVAL[field]?.(interval);
  if (value === undefined) throw new EvaluationError("an interval has no such field");
  return value;
}
