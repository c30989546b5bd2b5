import { DAY_MS } from "../../runtime/time.ts";
import { EvaluationError } from "../errors.ts";
import { multiply, toDecimal } from "../numbers.ts";
import { clockKind, convertTime, floorTo, timeAt, truncate } from "../time/calendar.ts";
import { fieldNamed, fieldOfInterval, fieldOfTime, FIELDS } from "../time/extract.ts";
import { formatTime } from "../time/format.ts";
import { MINUTE_MS, type Interval } from "../time/interval.ts";
import { readTime, requireReadable } from "../time/read.ts";
import { ABBREVIATIONS, inZone, localTime } from "../time/spellings.ts";
import { NUMBERS, parseTemplate, WORDS } from "../time/template.ts";
import { unitNamed, UNITS } from "../time/units.ts";
import { zoneNamed } from "../time/zones.ts";
import type { Instant, Numeric, TimeKind } from "../value.ts";
import { define, type Family } from "./definition.ts";
import { INTEGER, INTERVAL, optional, REAL, TEXT, textAs, TIME } from "./parameters.ts";

const UNIT = textAs((name) => unitNamed(name) ?? unknown("unit", Object.keys(UNITS)));
const FIELD = textAs((name) => fieldNamed(name) ?? unknown("field", FIELDS));
const ZONE = textAs(zoneNamed);
const ANY_ZONE = textAs((name) => {
  if (inZone(0, name) === undefined) zoneNamed(name);
  return name;
});
const TEMPLATE = textAs(parseTemplate);
const INPUT_TEMPLATE = textAs((text) => requireReadable(parseTemplate(text)));

export const time: Family = {
  title: "Time",
  notes: `JSON has no times, so wherever a time is needed, or beside one, a field's RFC 3339 text is read as a \`timestamptz\`:
\`date_trunc('hour', created_at)\` and \`created_at < _time\` need no cast. Two fields still compare as text. A number is never taken
for a time: write \`to_timestamp(seconds)\` or \`to_timestamp(millis / 1000)\`.

Everything is UTC unless a zone is named, and is kept to the millisecond, in the years 1 to 9999. A \`timestamptz\` is written as
\`2026-01-01T00:00:00.000Z\`, a \`timestamp\` without the \`Z\`, and a \`date\` as \`2026-01-01\`. As in PostgreSQL, casting text to
\`timestamp\` or \`date\` ignores its offset; cast to \`timestamptz\` first to keep it.

A zone is \`UTC\` or an IANA name such as \`Europe/Berlin\`, with the rules that Node carries. Abbreviations and offsets are refused.

Beside RFC 3339, a time may be written as \`2026-03-15 11:00:00 Europe/Berlin\`, \`2026/3/15 10:00\`, \`20260315T100000Z\`,
\`Sun, 15 Mar 2026 10:00:00 +0000\`, \`March 15, 2026 10:00 AM\` or \`Sun Mar 15 10:00:00 UTC 2026\`. There the zone may also be an offset,
or one of ${Object.keys(ABBREVIATIONS).join(", ")}. Read any other spelling with \`to_timestamp\`.

- Units: ${Object.keys(UNITS).join(", ")}.
- Fields: the units, and ${FIELDS.filter((it) => !(it in UNITS)).join(", ")}.
- Template patterns: ${[...Object.keys(NUMBERS), ...WORDS].join(", ")}, with FM before and TH after. Text in double quotes is plain.`,
  definitions: [
    define({
      names: ["date_trunc"],
      usage: "date_trunc(unit, time [, zone])",
      means: "The start of the hour, day, week or other unit that holds the time.",
      example: [
        "date_trunc('day', timestamptz '2026-03-14T15:09:26Z', 'Europe/Berlin')",
        '"2026-03-13T23:00:00.000Z"',
      ],
      takes: [UNIT, TIME, optional(ZONE)],
      returns: "timestamp",
      apply: (unit, time, zone) =>
        zone === undefined
          ? timeAt(truncate(time.ms, unit), clockKind(time))
          : timeAt(zone.truncate(time.ms, unit), "timestamptz"),
    }),
    define({
      names: ["date_bin"],
      usage: "date_bin(stride, time, origin)",
      means: "The start of the stride that holds the time, counted from the origin.",
      example: [
        "date_bin('15 minutes', timestamptz '2026-03-14T15:09:26Z', '2026-01-01')",
        '"2026-03-14T15:00:00.000Z"',
      ],
      takes: [INTERVAL, TIME, TIME],
      returns: "timestamp",
      apply: (stride, time, origin) => timeAt(floorTo(time.ms, strideMs(stride), origin.ms), clockKind(time)),
      check: ([stride]) => stride && strideMs(stride),
    }),
    define({
      names: ["extract"],
      usage: "extract(field FROM time)",
      means: "A field of a time.",
      example: ["extract(dow FROM timestamptz '2026-03-14T15:09:26Z')", "6"],
      takes: [FIELD, TIME],
      returns: "numeric",
      apply: fieldOfTime,
    }),
    define({
      names: ["extract"],
      usage: "extract(field FROM interval)",
      means: "A field of an interval. `epoch` is all of it, in seconds.",
      example: ["extract(epoch FROM interval '1 hour')", "3600.000000"],
      takes: [FIELD, INTERVAL],
      returns: "numeric",
      apply: fieldOfInterval,
    }),
    define({
      names: ["date_part"],
      usage: "date_part(field, time)",
      means: "As `extract`, without trailing zeros.",
      example: ["date_part('second', timestamptz '2026-03-14T15:09:26Z')", "26"],
      takes: [FIELD, TIME],
      returns: "numeric",
      apply: (field, time) => toDecimal(fieldOfTime(field, time)).trimmed(),
    }),
    define({
      names: ["date_part"],
      usage: "date_part(field, interval)",
      means: "The same of an interval.",
      example: ["date_part('epoch', interval '1 hour')", "3600"],
      takes: [FIELD, INTERVAL],
      returns: "numeric",
      apply: (field, interval) => toDecimal(fieldOfInterval(field, interval)).trimmed(),
    }),
    define({
      names: ["date"],
      usage: "date(time)",
      means: "The day in UTC.",
      example: ["date(timestamptz '2026-03-14T15:09:26Z')", '"2026-03-14"'],
      takes: [TIME],
      returns: "date",
      apply: (time) => convertTime(time, "date"),
    }),
    define({
      names: ["timezone"],
      usage: "time AT TIME ZONE zone",
      means: "A `timestamptz` as that zone's `timestamp`, or the reverse.",
      example: ["timestamptz '2026-03-14T15:09:26Z' AT TIME ZONE 'Asia/Tokyo'", '"2026-03-15T00:09:26.000"'],
      takes: [ZONE, TIME],
      returns: "timestamp",
      apply: (zone, { ms, kind }) =>
        kind === "timestamp" ? timeAt(zone.toUtc(ms), "timestamptz") : timeAt(zone.toLocal(ms), "timestamp"),
    }),
    define({
      names: ["to_timestamp"],
      usage: "to_timestamp(seconds)",
      means: "The time so many seconds after 1970 began.",
      example: ["to_timestamp(1767225600.5)", '"2026-01-01T00:00:00.500Z"'],
      takes: [REAL],
      returns: "timestamp",
      apply: (seconds) => timeAt(millisecondsOf(seconds), "timestamptz"),
    }),
    define({
      names: ["to_timestamp"],
      usage: "to_timestamp(text, template)",
      means:
        "Reads a time. The template must have a year, and cannot have weeks, quarters or other derived numbers.",
      example: ["to_timestamp('14/03/2026 3:09 PM', 'DD/MM/YYYY HH:MI AM')", '"2026-03-14T15:09:00.000Z"'],
      takes: [TEXT, INPUT_TEMPLATE],
      returns: "timestamp",
      apply: (text, template) => {
        const { localMs, offsetMs } = readTime(text, template);
        return timeAt(localMs - offsetMs, "timestamptz");
      },
    }),
    define({
      names: ["to_date"],
      usage: "to_date(text, template)",
      means: "Reads a date.",
      example: ["to_date('20260314', 'YYYYMMDD')", '"2026-03-14"'],
      takes: [TEXT, INPUT_TEMPLATE],
      returns: "date",
      apply: (text, template) => timeAt(floorTo(readTime(text, template).localMs, DAY_MS), "date"),
    }),
    define({
      names: ["to_char"],
      usage: "to_char(time, template)",
      means: "Writes a time. Intervals cannot be formatted.",
      example: [
        "to_char(timestamptz '2026-03-14T15:09:26Z', 'Dy FMDDth Mon YYYY, HH24:MI')",
        '"Sat 14th Mar 2026, 15:09"',
      ],
      takes: [TIME, TEMPLATE],
      returns: "text",
      apply: formatTime,
    }),
    define({
      names: ["make_date"],
      usage: "make_date(year, month, day)",
      means: "A date from its parts.",
      example: ["make_date(2026, 3, 14)", '"2026-03-14"'],
      takes: [INTEGER, INTEGER, INTEGER],
      returns: "date",
      apply: (year, month, day) => make("date", [year, month, day, 0, 0, 0]),
    }),
    define({
      names: ["make_timestamp"],
      usage: "make_timestamp(year, month, day, hour, minute, seconds)",
      means: "A `timestamp` from its parts.",
      example: ["make_timestamp(2026, 3, 14, 15, 9, 26.5)", '"2026-03-14T15:09:26.500"'],
      takes: [INTEGER, INTEGER, INTEGER, INTEGER, INTEGER, REAL],
      returns: "timestamp",
      apply: (...parts) => make("timestamp", parts),
    }),
    define({
      names: ["make_timestamptz"],
      usage: "make_timestamptz(year, month, day, hour, minute, seconds [, zone])",
      means: "The same in a zone, which may be an offset or an abbreviation too.",
      example: ["make_timestamptz(2026, 3, 14, 15, 9, 26, 'Asia/Tokyo')", '"2026-03-14T06:09:26.000Z"'],
      takes: [INTEGER, INTEGER, INTEGER, INTEGER, INTEGER, REAL, optional(ANY_ZONE)],
      returns: "timestamp",
      apply: (year, month, day, hour, minute, seconds, zone) =>
        make("timestamptz", [year, month, day, hour, minute, seconds], zone),
    }),
  ],
};

function millisecondsOf(seconds: Numeric): number {
  return Number(toDecimal(multiply(seconds, 1000)).rounded(3).floor().units);
}

function make(
  kind: TimeKind,
  [year, month, day, hour, minute, seconds]: [number, number, number, number, number, Numeric],
  zone = "UTC",
): Instant {
  const ms = millisecondsOf(seconds);
  const local = ms > MINUTE_MS ? undefined : localTime(year, month, day, hour, minute, ms);
  if (local === undefined) throw new EvaluationError("a field of the time is out of range");
  // 24:00 would carry the last day before the year 1 into it.
  return timeAt(inZone(timeAt(year < 1 ? NaN : local, kind).ms, zone) ?? NaN, kind);
}

function unknown(what: string, names: string[]): never {
  throw new EvaluationError(`the ${what} is unknown; write one of ${names.join(", ")}`);
}

function strideMs({ months, days, ms }: Interval): number {
  if (months !== 0)
    throw new EvaluationError("months and years vary in length; use date_trunc, or a stride in days");
  if (days * DAY_MS + ms <= 0) throw new EvaluationError("the stride must be greater than zero");
  return days * DAY_MS + ms;
}
