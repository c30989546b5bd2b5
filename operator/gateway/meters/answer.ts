/** A meter query's rows, in the two forms that OpenMeter gives them. A value keeps every digit in both. */
import { SUBJECT_COLUMN } from "../../plan/meter.ts";
import { budget } from "../../sql/budget.ts";
import { printed } from "../../sql/numbers.ts";
import type { MeterQuery, MeterRow } from "./roll-up.ts";

/** A spreadsheet takes a cell that begins with one of these for a formula, in some locales also in their wide forms. */
const FORMULA = /^[\s=+\-@＝＋－＠]/;

const timeOf = (ms: number): string => new Date(ms).toISOString().replace(".000Z", "Z");
const numberOf = ({ value }: MeterRow): string => budget.waived(() => printed(value));

/** The subject stands apart from the other columns. */
function split(
  groupBy: string[],
  { group }: MeterRow,
): { subject: string | null; others: [string, string | null][] } {
  const named = groupBy.map((name, at): [string, string | null] => [name, group[at] ?? null]);
  const subject = group[groupBy.indexOf(SUBJECT_COLUMN)] ?? null;
  return { subject, others: named.filter(([name]) => name !== SUBJECT_COLUMN) };
}

export function asJson({ from, to, windowSize, groupBy }: MeterQuery, rows: MeterRow[]): string {
  const data = rows.map((row) => {
    const { subject, others } = split(groupBy, row);
    const [windowStart, windowEnd] = [row.windowStart, row.windowEnd].map(timeOf);
    const rest = JSON.stringify({ windowStart, windowEnd, subject, groupBy: Object.fromEntries(others) });
    return `{"value":${numberOf(row)},${rest.slice(1)}`;
  });
  const [start, end] = [from, to].map((ms) => (ms === undefined ? undefined : timeOf(ms)));
  return JSON.stringify({ from: start, to: end, windowSize, data: [] }).slice(0, -2) + `${data.join(",")}]}`;
}

export function asCsv({ groupBy }: MeterQuery, rows: MeterRow[]): string {
  const columns = [SUBJECT_COLUMN, ...groupBy.filter((name) => name !== SUBJECT_COLUMN)];
  const lines = rows.map((row) => {
    const { subject, others } = split(groupBy, row);
    const texts = [subject, ...others.map(([, value]) => value)].map(asText);
    return [timeOf(row.windowStart), timeOf(row.windowEnd), ...texts, numberOf(row)];
  });
  const head = ["window_start", "window_end", ...columns.map(asText), "value"];
  return [head, ...lines].map((cells) => `${cells.join(",")}\r\n`).join("");
}

/** NULL is an empty cell, and an empty text has its quotes. Some spreadsheets split at a semicolon or a tab. */
function asText(text: string | null): string {
  if (text === null) return "";
  const inert = FORMULA.test(text) ? `'${text}` : text;
  return /^[^",;\t\r\n]+$/.test(inert) ? inert : `"${inert.replaceAll('"', '""')}"`;
}
