/** Reads a time by a template, for `to_timestamp` and `to_date`. */
import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { midnightOf } from "./calendar.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "./interval.ts";
import { DAYS, isFraction, MONTHS, NUMBERS, type Code, type Template } from "./template.ts";

type Slot =
  | "year"
  | "month"
  | "day"
  | "dayOfYear"
  | "hour"
  | "hour12"
  | "afternoon"
  | "minute"
  | "second"
  | "ms"
  | "offset";
type Found = Partial<Record<Slot, number>>;

const SLOTS: Record<string, Slot | undefined> = {
  YYYY: "year",
  YY: "year",
  MM: "month",
  DD: "day",
  DDD: "dayOfYear",
  HH24: "hour",
  HH12: "hour12",
  HH: "hour12",
  MI: "minute",
  SS: "second",
};
const SPACE = /\s*/y;
const SEPARATOR = /[^\p{L}\p{N}]/uy;
const OFFSET = /z|utc|gmt|([+-])(\d\d?)(?::?([0-5]\d))?/iy;
const NAMES: Record<string, RegExp | undefined> = {
  MONTH: new RegExp(MONTHS.join("|"), "iy"),
  MON: new RegExp(MONTHS.map((name) => name.slice(0, 3)).join("|"), "iy"),
  DAY: new RegExp(DAYS.join("|"), "iy"),
  DY: new RegExp(DAYS.map((name) => name.slice(0, 3)).join("|"), "iy"),
};

const mismatch = (): EvaluationError => new EvaluationError("the text does not fit the template");

export function requireReadable(template: Template): Template {
  if (
    template.some(
      (part) => "code" in part && part.code in NUMBERS && !(part.code in SLOTS || isFraction(part.code)),
    )
  ) {
    throw new EvaluationError(
      `of a template's numbers, only ${Object.keys(SLOTS).join(", ")}, MS, US and FF1 to FF6 can be read`,
    );
  }
  return template;
}

/** The clock as written, and its offset from UTC. Text may end early, and may go on after the template. */
export function readTime(text: string, template: Template): { localMs: number; offsetMs: number } {
  budget.spendWork(500 + Math.min(template.length, text.length) * 100);
  const found = new Reader(text).read(template);
  const {
    year = 0,
    month = 1,
    day = 1,
    dayOfYear,
    hour12,
    afternoon,
    minute = 0,
    second = 0,
    ms = 0,
  } = found;
  const twelve = hour12 ?? (afternoon === undefined ? undefined : found.hour);
  const hour = (twelve === undefined ? (found.hour ?? 0) : twelve % 12) + (afternoon ?? 0) * 12;
  const date = new Date(
    dayOfYear === undefined ? midnightOf(year, month - 1, day) : midnightOf(year, 0, dayOfYear),
  );
  const real =
    date.getUTCFullYear() === year && (dayOfYear !== undefined || date.getUTCMonth() === month - 1);
  if (!real || hour > 23 || minute > 59 || second > 59 || twelve === 0 || (twelve ?? 1) > 12) {
    throw new EvaluationError("a field of the time is out of range");
  }
  const localMs = date.getTime() + hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS + ms;
  return { localMs, offsetMs: found.offset ?? 0 };
}

class Reader {
  readonly #text: string;
  readonly #found: Found = {};
  #at = 0;
  #offsetSign = 1;

  constructor(text: string) {
    this.#text = text;
  }

  read(template: Template): Found {
    for (const [index, part] of template.entries()) {
      if (this.#at >= this.#text.length) break;
      const next = template[index + 1];
      const nextCode = next !== undefined && "code" in next ? next.code : "";
      if ("code" in part) this.#code(part, nextCode in NUMBERS);
      else if (part.quoted || /[\p{L}\p{N}]/u.test(part.text)) this.#at += part.text.length;
      // A separator must not swallow the sign of an offset.
      else if (!(/^(TZH?|OF)$/.test(nextCode) && /[+-]/.test(this.#text.charAt(this.#at))))
        this.#skip(SEPARATOR);
    }
    return this.#found;
  }

  #code({ code, ordinal }: Code, beforeNumber: boolean): void {
    this.#skip(SPACE);
    const [width] = NUMBERS[code] ?? [];
    const names = NAMES[code];
    if (width !== undefined) {
      this.#number(code, beforeNumber ? width : Infinity);
      if (ordinal !== undefined) this.#at += 2;
    } else if (names !== undefined) {
      const name = this.#take(names)[0].toLowerCase();
      if (code.startsWith("MON"))
        this.#found.month = MONTHS.findIndex((it) => it.toLowerCase().startsWith(name)) + 1;
    } else if (/^[AP]/.test(code)) {
      this.#found.afternoon = Number(/p/i.test(this.#take(/[ap](m|\.m\.)/iy)[0]));
    } else this.#offset(code);
  }

  #number(code: string, width: number): void {
    const digits = this.#take(/\d{1,9}/y)[0];
    if (digits.length > width) this.#at -= digits.length - width;
    const taken = digits.slice(0, width);
    const slot = SLOTS[code];
    const value = Number(taken);
    if (slot === undefined) this.#found.ms = Number(taken.padEnd(3, "0").slice(0, 3));
    else this.#found[slot] = code === "YY" && value < 100 ? value + (value < 70 ? 2000 : 1900) : value;
  }

  #offset(code: string): void {
    if (code === "TZM") {
      this.#found.offset =
        (this.#found.offset ?? 0) + this.#offsetSign * Number(this.#take(/[0-5]\d/y)[0]) * MINUTE_MS;
      return;
    }
    const [, sign, hours = 0, minutes = 0] = this.#take(code === "TZH" ? /([+-]?)(\d\d?)/y : OFFSET);
    if (Number(hours) > 15) throw mismatch();
    this.#offsetSign = sign === "-" ? -1 : 1;
    this.#found.offset = this.#offsetSign * (Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS);
  }

  #skip(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.#at;
    const match = token.exec(this.#text);
    budget.spendWork(match?.[0].length ?? 0);
    this.#at += match?.[0].length ?? 0;
    return match;
  }

  #take(token: RegExp): RegExpExecArray {
    const match = this.#skip(token);
    if (match === null) throw mismatch();
    return match;
  }
}
