import { budget } from "../../sql/budget.ts";
import type { Window } from "../../sql/relational/relation.ts";
import { DAY_MS } from "../../sql/time/interval.ts";
import { zoneNamed } from "../../sql/time/zones.ts";

export interface Windows {
  /** The start of the earliest window that holds this time. Every window before that one has ended by then. */
  firstStart(time: number): number;
  /** Those that hold this time. */
  around(time: number): [start: number, end: number][];
}

/** Each unit, and a number of days that leads from its start into the next one. */
const CALENDAR = {
  Day: ["day", 1.5],
  Week: ["week", 10],
  Month: ["month", 45],
  Quarter: ["quarter", 135],
  Year: ["year", 540],
} as const;

export function windowsOf(window: Exclude<Window, { gapMs: number }>): Windows {
  if ("sizeMs" in window) {
    const { sizeMs, advanceMs } = window;
    const firstStart = (time: number): number => (Math.floor((time - sizeMs) / advanceMs) + 1) * advanceMs;
    const around: Windows["around"] = (time) => {
      const windows: [number, number][] = [];
      for (let start = firstStart(time); start <= time; start += advanceMs)
        windows.push([start, start + sizeMs]);
      return windows;
    };
    return { firstStart, around };
  }
  const [unit, days] = CALENDAR[window.calendar];
  const zone = budget.waived(() => zoneNamed(window.timeZone));
  const firstStart = (time: number): number =>
    Number.isFinite(time) ? budget.waived(() => zone.truncate(time, unit)) : time;
  const around: Windows["around"] = (time) => {
    const start = firstStart(time);
    return [[start, firstStart(start + days * DAY_MS)]];
  };
  return { firstStart, around };
}
