/** Reads a time from text. Spellings that PostgreSQL reads by a setting, as `03/04/2026`, are left out. */
import { DAY_MS, parseInstant } from "../../runtime/time.ts";
import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import type { Instant, TimeKind } from "../value.ts";
import { midnightOf, timeAt } from "./calendar.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "./interval.ts";
import { zoneNamed } from "./zones.ts";

const MAX_LENGTH = 128;
const RELATIVE = /^(now|today|tomorrow|yesterday)$/i;

/** Hours east of Greenwich. IST, BST and others that name several zones are left out, but for RFC 822's CST. */
export const ABBREVIATIONS: Record<string, number | undefined> = {
  ...{ Z: 0, UT: 0, UTC: 0, GMT: 0, WET: 0, CET: 1, CEST: 2, EET: 2, EEST: 3, JST: 9 },
  ...{ EST: -5, EDT: -4, CST: -6, CDT: -5, MST: -7, MDT: -6, PST: -8, PDT: -7 },
};

const MONTH_STARTS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const MONTH =
  "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?";
const WEEKDAY =
  "(?:(?:(?:sun|mon|fri)(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|sat(?:urday)?),? +)?";
const [YEAR, DAY, NAME] = [String.raw`(?<year>\d{4})`, String.raw`(?<day>\d\d?)`, `(?<month>${MONTH})`];
const FRACTION = String.raw`(?:\.(?<fraction>\d+))?`;
const CLOCK = String.raw`(?<hour>\d\d?):(?<minute>\d\d?)(?::(?<second>\d\d?)${FRACTION})?(?: *(?<half>[ap])m\b(?!-))?`;
const ZONE = String.raw`(?: *(?<zone>[+-]\d\d?(?::?\d\d)?|[a-z]{1,4}|[a-z]+/[\w/+-]+))?`;
const AFTER_NAME = `(?:,? +${CLOCK})?(?:(?= |(?<=:.*))${ZONE})?`;

const SPELLINGS = [
  String.raw`${YEAR}(?<mark>[-/.])(?<month>\d\d?)\k<mark>${DAY}(?:(?:t| +)${CLOCK}|(?= |$))${ZONE}`,
  String.raw`${YEAR}(?<month>\d\d)(?<day>\d\d)(?:[t ](?<hour>\d\d)(?<minute>\d\d)(?<second>\d\d)${FRACTION}${ZONE})?`,
  String.raw`${WEEKDAY}${DAY}(?<mark>[-/ ])${NAME}\k<mark>${YEAR}${AFTER_NAME}`,
  `${WEEKDAY}${NAME} +${DAY},? +${YEAR}${AFTER_NAME}`,
  `${WEEKDAY}${NAME} +${DAY} +${CLOCK}${ZONE} +${YEAR}`,
].map((spelling) => new RegExp(`^${spelling}$`, "i"));

const START = new RegExp(
  String.raw`^\s*(?:\d{4}(?:-|/|\d{4}t)|${WEEKDAY}(?:\d\d?[-/ ])?(?:${MONTH})\b)`,
  "i",
);

/** Whether text is more likely meant as a time than as a number or a key. */
export const looksLikeTime = (text: string): boolean => START.test(text);

/** As in PostgreSQL, a type with no zone takes the clock as written, and ignores an offset. */
export function parseTime(given: string, kind: TimeKind): Instant | undefined {
  budget.spendWork(1600 + given.length / 2);
  const text = given.trim();
  const ms = parseInstant(text);
  if (ms !== undefined && kind === "timestamptz") return timeAt(ms, kind);
  const time = ms === undefined ? parseSpelling(text) : readingOf(text, ms);
  if (time !== undefined)
    return timeAt(kind === "timestamptz" ? time.ms : kind === "date" ? time.midnight : time.localMs, kind);
  if (!RELATIVE.test(text)) return undefined;
  throw new EvaluationError(
    "a time relative to the present would give another result when a record is replayed; use _time",
  );
}

/** The day and the clock as written, and the instant that they are in their zone. 24:00 is still in its day. */
interface Reading {
  midnight: number;
  localMs: number;
  ms: number;
}

function readingOf(rfc3339: string, ms: number): Reading {
  const offsetAt = Math.max(rfc3339.lastIndexOf("+"), rfc3339.lastIndexOf("-"));
  const localMs = offsetAt > 10 ? (parseInstant(rfc3339.slice(0, offsetAt)) ?? ms) : ms;
  return { midnight: Date.parse(rfc3339.slice(0, 10)), localMs, ms };
}

function parseSpelling(text: string): Reading | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  budget.spendWork(1000);
  if (text.toLowerCase() === "epoch") return { midnight: 0, localMs: 0, ms: 0 };
  const parts = SPELLINGS.values()
    .map((spelling) => spelling.exec(text)?.groups)
    .find(Boolean) as Partial<Record<string, string>> | undefined;
  if (parts === undefined) return undefined;
  const { year, month = "", day, hour = 0, minute = 0, second = 0, fraction = "", half, zone = "Z" } = parts;
  if (half !== undefined && Number(hour) > 12) return undefined;
  const monthNumber = MONTH_STARTS.indexOf(month.slice(0, 3).toLowerCase()) + 1 || Number(month);
  const localMs = localTime(
    Number(year),
    monthNumber,
    Number(day),
    half === undefined ? Number(hour) : (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0),
    Number(minute),
    Number(second) * SECOND_MS + Number(fraction.padEnd(3, "0").slice(0, 3)),
  );
  const ms = localMs === undefined ? undefined : inZone(localMs, zone);
  if (localMs === undefined || ms === undefined) return undefined;
  return { midnight: midnightOf(Number(year), monthNumber - 1, Number(day)), localMs, ms };
}

/** Nothing if there is no such day or clock. As in PostgreSQL, a minute may have a leap second, and a day ends at 24:00. */
export function localTime(
  year: number,
  month: number,
  day: number,
  hour: number,
  minute: number,
  ms: number,
): number | undefined {
  const midnight = midnightOf(year, month - 1, day);
  const clock = hour * HOUR_MS + minute * MINUTE_MS + ms;
  const isDay = month >= 1 && month <= 12 && new Date(midnight).getUTCDate() === day;
  const isClock = Math.min(hour, minute, ms) >= 0 && minute < 60 && ms < 61 * SECOND_MS && clock <= DAY_MS;
  return isDay && isClock ? midnight + clock : undefined;
}

/** The instant of a clock in a zone that is an offset, an abbreviation or an IANA name. */
export function inZone(localMs: number, zone: string): number | undefined {
  if (zone.includes("/")) return zoneNamed(zone).toUtc(localMs);
  const [, sign, hours, minutes = 0] = /^([+-])(\d\d?)(?::?([0-5]\d))?$/.exec(zone) ?? [];
  if (sign === undefined) {
    const east = ABBREVIATIONS[zone.toUpperCase()];
    return east === undefined ? undefined : localMs - east * HOUR_MS;
  }
  const offset = Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS;
  return Number(hours) > 15 ? undefined : localMs - (sign === "-" ? -offset : offset);
}
