/** Event times in the wrong unit, and the expression that mends each. */
import type { EventTime } from "../sql/query.ts";

const MAX_QUOTED_LENGTH = 200;

/** Read as seconds, these are the years 1985 to 2286. Read as milliseconds, they are all in the first months of 1970. */
export const looksLikeSeconds = (ms: number): boolean => ms >= 5e8 && ms < 1e10;

/** As in `set spec.eventTime.o to created * 1000`. */
export function mendedEventTime({ entry: { name, text } }: EventTime, suffix: string): string {
  const given = text.trim();
  const operand = /^[\w."]+$/.test(given) ? given : `(${given.length > MAX_QUOTED_LENGTH ? "…" : given})`;
  return `set spec.eventTime.${name} to ${operand}${suffix} and raise spec.rebuild`;
}
