const UNITS_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export const DURATION = /^([0-9]{1,9}(ms|s|m|h|d)){1,5}$/;

/** Reads a duration such as `500ms` or `1h30m`, in milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (!DURATION.test(text)) return undefined;
  const total = text
    .matchAll(/(\d+)(ms|s|m|h|d)/g)
    .reduce((sum, [, count, unit]) => sum + Number(count) * UNITS_MS[unit as keyof typeof UNITS_MS], 0);
  return Number.isSafeInteger(total) ? total : undefined;
}

/** In the largest unit that is exact, such as `7d` or `90s`. */
export function formatDuration(ms: number): string {
  const [unit, size] = Object.entries(UNITS_MS).findLast(([, size]) => ms >= size && ms % size === 0) ?? [
    "ms",
    1,
  ];
  return `${ms / size}${unit}`;
}
