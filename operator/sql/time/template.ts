/** The templates of `to_char`, `to_timestamp` and `to_date`. */
import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { dayOfYear, isoWeek } from "./calendar.ts";

export const MAX_TEMPLATE_LENGTH = 256;

export const MONTHS =
  "January February March April May June July August September October November December".split(" ");
export const DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

type Digits = readonly [width: number, read: (date: Date) => number];

const dayCount = (date: Date): number => Math.floor(date.getTime() / 86_400_000);
const secondOfDay = (date: Date): number => Math.floor(date.getTime() / 1000) - dayCount(date) * 86_400;
const hourOfTwelve = (date: Date): number => date.getUTCHours() % 12 || 12;
const fraction = (width: number): Digits => [
  width,
  (date) => Math.floor((date.getUTCMilliseconds() * 10 ** width) / 1000),
];

export const NUMBERS: Record<string, Digits | undefined> = {
  YYYY: [4, (date) => date.getUTCFullYear()],
  YYY: [3, (date) => date.getUTCFullYear() % 1000],
  YY: [2, (date) => date.getUTCFullYear() % 100],
  Y: [1, (date) => date.getUTCFullYear() % 10],
  IYYY: [4, (date) => isoWeek(date).year],
  IYY: [3, (date) => isoWeek(date).year % 1000],
  IY: [2, (date) => isoWeek(date).year % 100],
  I: [1, (date) => isoWeek(date).year % 10],
  CC: [2, (date) => Math.ceil(date.getUTCFullYear() / 100)],
  Q: [1, (date) => Math.floor(date.getUTCMonth() / 3) + 1],
  MM: [2, (date) => date.getUTCMonth() + 1],
  WW: [2, (date) => Math.ceil(dayOfYear(date) / 7)],
  IW: [2, (date) => isoWeek(date).week],
  W: [1, (date) => Math.ceil(date.getUTCDate() / 7)],
  DDD: [3, dayOfYear],
  IDDD: [3, (date) => (isoWeek(date).week - 1) * 7 + (date.getUTCDay() || 7)],
  DD: [2, (date) => date.getUTCDate()],
  D: [1, (date) => date.getUTCDay() + 1],
  ID: [1, (date) => date.getUTCDay() || 7],
  J: [1, (date) => dayCount(date) + 2_440_588],
  HH24: [2, (date) => date.getUTCHours()],
  HH12: [2, hourOfTwelve],
  HH: [2, hourOfTwelve],
  MI: [2, (date) => date.getUTCMinutes()],
  SS: [2, (date) => date.getUTCSeconds()],
  SSSS: [1, secondOfDay],
  SSSSS: [1, secondOfDay],
  MS: fraction(3),
  US: fraction(6),
  ...Object.fromEntries([1, 2, 3, 4, 5, 6].map((width) => [`FF${width}`, fraction(width)])),
};

export const WORDS = ["MONTH", "MON", "DAY", "DY", "AM", "PM", "A.M.", "P.M.", "TZH", "TZM", "TZ", "OF"];
/** PostgreSQL would act on these, so they must not pass as plain text. */
const REFUSED = ["Y,YYY", "RM", "AD", "BC", "A.D.", "B.C.", "FX"];

export const isFraction = (code: string): boolean => /^(MS|US|FF\d)$/.test(code);

export interface Code {
  /** In capitals. */
  code: string;
  /** As typed, which sets the case of a name. */
  typed: string;
  /** FM: no padding. */
  bare: boolean;
  /** TH or th. */
  ordinal: string | undefined;
}

export type Template = (Code | { text: string; quoted: boolean })[];

const SPELLINGS = [...Object.keys(NUMBERS), ...WORDS, ...REFUSED]
  .flatMap((code) => [code, code.toLowerCase()])
  .concat("Month", "Mon", "Day", "Dy")
  .sort((a, b) => b.length - a.length)
  .map((code) => code.replaceAll(".", "\\."));
const TOKEN = new RegExp(
  String.raw`(FM|fm|TM|tm)?(${SPELLINGS.join("|")})(TH|th)?|"((?:[^"\\]|\\.)*)"?|\\(")|FM|fm|(.)`,
  "gsu",
);

export function requireShortTemplate(text: string): void {
  if (text.length > MAX_TEMPLATE_LENGTH) {
    throw new EvaluationError(`the template is longer than the limit of ${MAX_TEMPLATE_LENGTH} characters`);
  }
}

export function parseTemplate(text: string): Template {
  requireShortTemplate(text);
  budget.spendWork(500 + text.length * 100);
  return Array.from(text.matchAll(TOKEN), ([, prefix = "", typed, ordinal, quoted, quote, other = ""]) => {
    if (typed === undefined)
      return { text: quoted?.replace(/\\(.)/gs, "$1") ?? quote ?? other, quoted: quoted !== undefined };
    const code = typed.toUpperCase();
    if (REFUSED.includes(code) || prefix.toUpperCase() === "TM") {
      throw new EvaluationError(
        `a template cannot have TM, ${REFUSED.join(", ")}; put plain text in double quotes`,
      );
    }
    return { code, typed, bare: prefix !== "", ordinal };
  });
}
