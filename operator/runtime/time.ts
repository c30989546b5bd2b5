import { setTimeout } from "node:timers/promises";

/** Milliseconds since 1970. */
export type Clock = () => number;

export const DAY_MS = 86_400_000;

/** The last instant that RFC 3339 can write. */
export const MAX_INSTANT_MS = Date.UTC(9999, 11, 31, 23, 59, 59, 999);

/** Waits for `ms`, or until `signal` aborts. Never rejects. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => undefined);
}

/** Calls `action` after each pause of `intervalMs`, until `signal` aborts. */
export async function every(intervalMs: number, signal: AbortSignal, action: () => unknown): Promise<void> {
  for (;;) {
    await sleep(intervalMs, signal);
    if (signal.aborted) return;
    await action();
  }
}

const INSTANT = /^\d{4}-\d\d-\d\d(?:[Tt ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[Zz]|[+-]\d\d(?::?\d\d)?)?)?$/;

/** `Date` is slow to read and to print, and most times are of the same day as the last. */
let lastDay = { text: "1970-01-01", ms: 0 };

/** NaN unless a digit is there. */
function digitAt(text: string, at: number): number {
  const digit = text.charCodeAt(at) - 0x30;
  return digit >= 0 && digit <= 9 ? digit : NaN;
}

const pairAt = (text: string, at: number): number => 10 * digitAt(text, at) + digitAt(text, at + 1);

/** Reads an RFC 3339 time, or a shorter form of one, as UTC unless it has an offset. */
export function parseInstant(text: string): number | undefined {
  if (!INSTANT.test(text)) return undefined;
  if (!text.startsWith(lastDay.text)) {
    const day = new Date(text.slice(0, 10));
    // Date turns 30 February into March.
    if (day.getUTCDate() !== pairAt(text, 8)) return undefined;
    lastDay = { text: text.slice(0, 10), ms: day.getTime() };
  }
  if (text.length === 10) return lastDay.ms;
  const [hours, minutes] = [pairAt(text, 11), pairAt(text, 14)];
  const seconds = text[16] === ":" ? pairAt(text, 17) : 0;
  if (hours > 23 || minutes > 59 || seconds > 60) return undefined;
  let ms = lastDay.ms + 1000 * (60 * (60 * hours + minutes) + seconds);
  if (text[16] === ":" && text[19] === ".")
    for (let at = 20, unit = 100; unit >= 1 && digitAt(text, at) >= 0; unit /= 10)
      ms += unit * digitAt(text, at++);
  const offsetMs = offsetOf(text);
  return offsetMs === undefined ? undefined : ms - offsetMs;
}

/** Of a text that is known to have a clock. */
function offsetOf(text: string): number | undefined {
  let at = text.length - 3;
  while (at >= text.length - 6 && text[at] !== "+" && text[at] !== "-") at--;
  if (at < text.length - 6) return 0;
  const [hours, minutes] = [pairAt(text, at + 1), at + 3 < text.length ? pairAt(text, text.length - 2) : 0];
  if (hours > 23 || minutes > 59) return undefined;
  return (text[at] === "-" ? -60_000 : 60_000) * (60 * hours + minutes);
}

export const padded = (value: number, width: number): string => String(value).padStart(width, "0");

/** As `Date.toISOString` does. */
export function formatInstant(ms: number): string {
  const clock = ms - lastDay.ms;
  if (clock >= 0 && clock < DAY_MS && Number.isInteger(ms)) {
    const count = (unitMs: number): string => padded(Math.floor(clock / unitMs) % 60, 2);
    return `${lastDay.text}T${count(3_600_000)}:${count(60_000)}:${count(1000)}.${padded(clock % 1000, 3)}Z`;
  }
  const text = new Date(ms).toISOString();
  if (text[4] === "-") lastDay = { text: text.slice(0, 10), ms: Date.parse(text.slice(0, 10)) };
  return text;
}
