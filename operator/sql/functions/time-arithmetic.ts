import { DAY_MS } from "../../runtime/time.ts";
import { EvaluationError } from "../errors.ts";
import { printed } from "../numbers.ts";
import { addInterval, difference, timeAt } from "../time/calendar.ts";
import { HOUR_MS, Interval, MINUTE_MS, SECOND_MS } from "../time/interval.ts";
import type { Instant, Numeric } from "../value.ts";
import { define, type Family } from "./definition.ts";
import { DATE, INTEGER, INTERVAL, optional, REAL, TIME } from "./parameters.ts";

const COUNT = optional(INTEGER);

const approximate = (value: Numeric): number => Number(printed(value));
const times = (interval: Interval, factor: Numeric): Interval =>
  interval.scaled((part) => part * approximate(factor));
const addDays = (date: Instant, days: number): Instant => timeAt(date.ms + days * DAY_MS, "date");

export const timeArithmetic: Family = {
  title: "Intervals",
  notes: `Write \`interval '1 day 2 hours'\`, \`interval '02:30:00'\`, \`interval '3' day\` or ISO 8601's \`interval 'P1DT2H'\`; a field needs
\`::interval\`. An interval is kept to the millisecond, and written as PostgreSQL writes it. In a comparison a month is 30 days.
Fields with times need no cast here either: \`paid_at - created_at > interval '1 hour'\`.`,
  definitions: [
    define({
      names: ["+"],
      usage: "date + days",
      means: "A later date.",
      example: ["date '2026-02-27' + 2", '"2026-03-01"'],
      takes: [DATE, INTEGER],
      returns: "date",
      apply: addDays,
    }),
    define({
      names: ["+"],
      usage: "days + date",
      means: "The same.",
      example: ["2 + date '2026-02-27'", '"2026-03-01"'],
      takes: [INTEGER, DATE],
      returns: "date",
      apply: (days, date) => addDays(date, days),
    }),
    define({
      names: ["-"],
      usage: "date - date",
      means: "The days between.",
      example: ["date '2026-03-01' - date '2026-02-01'", "28"],
      takes: [DATE, DATE],
      returns: "integer",
      apply: (a, b) => (a.ms - b.ms) / DAY_MS,
    }),
    define({
      names: ["-"],
      usage: "date - days",
      means: "An earlier date.",
      example: ["date '2026-03-01' - 1", '"2026-02-28"'],
      takes: [DATE, INTEGER],
      returns: "date",
      apply: (date, days) => addDays(date, -days),
    }),
    define({
      names: ["+"],
      usage: "interval + interval",
      means: "The sum.",
      example: ["interval '1 day' + interval '90 minutes'", '"1 day 01:30:00"'],
      takes: [INTERVAL, INTERVAL],
      returns: "interval",
      apply: (a, b) => a.plus(b),
    }),
    define({
      names: ["+"],
      usage: "time + interval",
      means: "A later time. A date gives a `timestamptz`.",
      example: ["timestamptz '2026-01-31' + interval '1 month'", '"2026-02-28T00:00:00.000Z"'],
      takes: [TIME, INTERVAL],
      returns: "timestamp",
      apply: addInterval,
    }),
    define({
      names: ["+"],
      usage: "interval + time",
      means: "The same.",
      example: ["interval '1 hour' + timestamptz '2026-01-31'", '"2026-01-31T01:00:00.000Z"'],
      takes: [INTERVAL, TIME],
      returns: "timestamp",
      apply: (interval, time) => addInterval(time, interval),
    }),
    define({
      names: ["-"],
      usage: "time - time",
      means: "The interval between, in days and hours.",
      example: ["timestamptz '2026-01-02T06:00Z' - timestamptz '2026-01-01'", '"1 day 06:00:00"'],
      takes: [TIME, TIME],
      returns: "interval",
      apply: difference,
    }),
    define({
      names: ["-"],
      usage: "time - interval",
      means: "An earlier time.",
      example: ["timestamptz '2026-01-01' - interval '1 second'", '"2025-12-31T23:59:59.000Z"'],
      takes: [TIME, INTERVAL],
      returns: "timestamp",
      apply: (time, interval) => addInterval(time, interval.negated()),
    }),
    define({
      names: ["-"],
      usage: "interval - interval",
      means: "The difference.",
      example: ["interval '1 day' - interval '1 hour'", '"1 day -01:00:00"'],
      takes: [INTERVAL, INTERVAL],
      returns: "interval",
      apply: (a, b) => a.plus(b.negated()),
    }),
    define({
      names: ["-"],
      usage: "-interval",
      means: "The opposite.",
      example: ["-interval '1 day'", '"-1 days"'],
      takes: [INTERVAL],
      returns: "interval",
      apply: (interval) => interval.negated(),
    }),
    define({
      names: ["*"],
      usage: "interval * number",
      means: "A multiple.",
      example: ["interval '1 day' * 1.5", '"1 day 12:00:00"'],
      takes: [INTERVAL, REAL],
      returns: "interval",
      apply: times,
    }),
    define({
      names: ["*"],
      usage: "number * interval",
      means: "The same.",
      example: ["90 * interval '1 second'", '"00:01:30"'],
      takes: [REAL, INTERVAL],
      returns: "interval",
      apply: (factor, interval) => times(interval, factor),
    }),
    define({
      names: ["/"],
      usage: "interval / number",
      means: "A fraction.",
      example: ["interval '1 hour' / 8", '"00:07:30"'],
      takes: [INTERVAL, REAL],
      returns: "interval",
      apply: (interval, divisor) => {
        if (approximate(divisor) === 0) throw new EvaluationError("division by zero");
        return interval.scaled((part) => part / approximate(divisor));
      },
    }),
    define({
      names: ["make_interval"],
      usage: "make_interval(years, months, weeks, days, hours, mins, secs)",
      means: "An interval from its parts, in order or by name. Any can be left out.",
      example: ["make_interval(days => 2, secs => 1.5)", '"2 days 00:00:01.5"'],
      takes: [COUNT, COUNT, COUNT, COUNT, COUNT, COUNT, optional(REAL)],
      keywords: ["years", "months", "weeks", "days", "hours", "mins", "secs"],
      returns: "interval",
      apply: (years = 0, months = 0, weeks = 0, days = 0, hours = 0, mins = 0, secs = 0) =>
        Interval.fromFractions(
          years * 12 + months,
          weeks * 7 + days,
          hours * HOUR_MS + mins * MINUTE_MS + approximate(secs) * SECOND_MS,
        ),
    }),
  ],
};
