import { DAY_MS } from "../../runtime/time.ts";
import { budget } from "../../sql/budget.ts";
import type { Window } from "../../sql/relational/relation.ts";
import { zoneNamed } from "../../sql/time/zones.ts";

type Bounds = [start: number, end: number];

export interface Windows {
  /** The start of the earliest window that holds this time. Every window before that one has ended by then. */
  firstStart(time: number): number;
  /** Those that hold this time. */
  around(time: number): Bounds[];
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
      const windows: Bounds[] = [];
      for (let start = firstStart(time); start <= time; start += advanceMs)
        windows.push([start, start + sizeMs]);
      return windows;
    };
    return { firstStart, around };
  }
  const [unit, days] = CALENDAR[window.calendar];
  const zone = budget.waived(() => zoneNamed(window.timeZone));
  const startOf = (time: number): number => budget.waived(() => zone.truncate(time, unit));
  const windowAt = (time: number): Bounds => {
    const start = startOf(time);
    return [start, startOf(start + days * DAY_MS)];
  };
  // Each has its own memory, since one follows the rows and the other the watermark.
  const [ofRow, ofWatermark] = [bySecond(windowAt), bySecond(windowAt)];
  return {
    firstStart: (time) => (Number.isFinite(time) ? ofWatermark(time)[0] : time),
    around: (time) => [[...ofRow(time)]],
  };
}

/** A zone's offset changes only on a whole second. A window's own bounds would not do, since a midnight can come twice. */
function bySecond(windowAt: (time: number) => Bounds): (time: number) => Readonly<Bounds> {
  let last: { second: number; window: Bounds } | undefined;
  return (time) => {
    const second = Math.floor(time / 1000);
    if (last?.second !== second) last = { second, window: windowAt(time) };
    return last.window;
  };
}
