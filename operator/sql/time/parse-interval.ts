import { budget } from "../budget.ts";
import { HOUR_MS, Interval, MINUTE_MS, SECOND_MS } from "./interval.ts";
import { unitNamed, UNITS, type Unit } from "./units.ts";

const MAX_LENGTH = 256;
const NUMBER = String.raw`[+-]?(?:\d+(?:\.\d*)?|\.\d+)`;
const CLOCK = /([+-]?)(\d+):([0-5]?\d)(?::([0-5]?\d(?:\.\d*)?))?\s*/y;
const COUNT = new RegExp(String.raw`(${NUMBER})(?![\d.:+-])\s*([a-z]*)[\s,]*`, "y");
const designated = (letters: string[]): string => letters.map((it) => `(?:(${NUMBER})${it})?`).join("");
const ISO_8601 = new RegExp(
  `^P(?=.)${designated(["Y", "M", "W", "D"])}(?:T${designated(["H", "M", "S"])})?$`,
);
const ISO_UNITS: Unit[] = ["year", "month", "week", "day", "hour", "minute", "second"];
const ZERO = new Interval(0, 0, 0);

/** Reads `1 day 2 hours`, `1 day 02:00:00`, `3 days ago` or ISO 8601's `P1DT2H`. */
export function parseInterval(text: string): Interval | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  budget.spendWork(800 + text.length * 60);
  const counts: (string | undefined)[] | undefined = ISO_8601.exec(text)?.slice(1);
  if (counts !== undefined) {
    return ISO_UNITS.reduce((sum, unit, at) => sum.plus(intervalOf(Number(counts[at] ?? 0), unit)), ZERO);
  }
  const words = text.trim().toLowerCase().replace(/^@\s*/, "");
  return words.endsWith(" ago") ? parseWords(words.slice(0, -4))?.negated() : parseWords(words);
}

function parseWords(text: string): Interval | undefined {
  let sum: Interval | undefined;
  const seen = new Set<Unit>();
  for (let at = 0; at < text.length;) {
    const part = clockAt(text, at) ?? countAt(text, at);
    if (part === undefined || part.units.some((unit) => seen.has(unit))) return undefined;
    for (const unit of part.units) seen.add(unit);
    sum = part.interval.plus(sum ?? ZERO);
    at = part.end;
  }
  return sum;
}

interface Part {
  interval: Interval;
  units: Unit[];
  end: number;
}

function clockAt(text: string, at: number): Part | undefined {
  CLOCK.lastIndex = at;
  const [whole, sign, hours, minutes, seconds = "0"] = CLOCK.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const ms = Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS + Number(seconds) * SECOND_MS;
  const interval = Interval.fromFractions(0, 0, sign === "-" ? -ms : ms);
  return { interval, units: ["hour", "minute", "second"], end: at + whole.length };
}

/** A count with no unit is days before a clock, and seconds at the end. */
function countAt(text: string, at: number): Part | undefined {
  COUNT.lastIndex = at;
  const [whole, count, name = ""] = COUNT.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const end = at + whole.length;
  const implied = end === text.length ? "second" : clockAt(text, end) && "day";
  const unit = name === "" ? implied : unitNamed(name);
  return unit && { interval: intervalOf(Number(count), unit), units: [unit], end };
}

function intervalOf(count: number, unit: Unit): Interval {
  const length = UNITS[unit];
  if ("days" in length) return Interval.fromFractions(0, count * length.days, 0);
  if ("ms" in length) return Interval.fromFractions(0, 0, count * length.ms);
  // A fraction of a year rounds to months, and never spills into days.
  const months = count * length.months;
  return Interval.fromFractions(
    unit === "month" ? months : Math.sign(months) * Math.round(Math.abs(months)),
    0,
    0,
  );
}
