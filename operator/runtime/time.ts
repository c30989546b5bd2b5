import { setTimeout } from "node:timers/promises";

/** Milliseconds since 1970. */
export type Clock = () => number;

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

const INSTANT =
  /^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(?::(\d\d)(?:\.(\d+))?)?\s*(?:[Zz]|([+-])(\d\d)(?::?(\d\d))?)?)?$/;

/** Reads an RFC 3339 time, or a shorter form of one, as UTC unless it has an offset. */
export function parseInstant(text: string): number | undefined {
  const match = INSTANT.exec(text);
  if (match === null) return undefined;
  const [, date = "", time = "00:00", seconds = "00", fraction = "", sign, hours = "0", minutes = "0"] =
    match;
  const minute = Date.parse(`${date}T${time}:00Z`);
  // Date.parse turns 30 February into March.
  if (Number.isNaN(minute) || !new Date(minute).toISOString().startsWith(date)) return undefined;
  if (Number(seconds) > 60 || Number(hours) > 23 || Number(minutes) > 59) return undefined;
  const offsetMs = (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  return minute + Number(seconds) * 1000 + Number(fraction.padEnd(3, "0").slice(0, 3)) - offsetMs;
}
