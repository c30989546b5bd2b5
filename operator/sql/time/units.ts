import { DAY_MS } from "../../runtime/time.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "./interval.ts";

/** Each unit's length, and the other names that PostgreSQL knows it by. */
export const UNITS = {
  microsecond: { ms: 0.001, names: "microseconds us usec usecs" },
  millisecond: { ms: 1, names: "milliseconds ms msec msecs" },
  second: { ms: SECOND_MS, names: "seconds s sec secs" },
  minute: { ms: MINUTE_MS, names: "minutes m min mins" },
  hour: { ms: HOUR_MS, names: "hours h hr hrs" },
  day: { days: 1, ms: DAY_MS, names: "days d" },
  week: { days: 7, ms: 7 * DAY_MS, names: "weeks w" },
  month: { months: 1, names: "months mon mons" },
  quarter: { months: 3, names: "qtr" },
  year: { months: 12, names: "years y yr yrs" },
  decade: { months: 120, names: "decades dec decs" },
  century: { months: 1200, names: "centuries c cent" },
  millennium: { months: 12_000, names: "millennia mil mils" },
};

export type Unit = keyof typeof UNITS;

const BY_NAME = new Map(
  Object.entries(UNITS).flatMap(([unit, { names }]) =>
    [unit, ...names.split(" ")].map((name): [string, Unit] => [name, unit as Unit]),
  ),
);

export function unitNamed(name: string): Unit | undefined {
  return BY_NAME.get(name.toLowerCase());
}
