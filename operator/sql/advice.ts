/** How to get from one type to another. A cast is named only where there is one. */
import type { SqlType } from "./value.ts";

const NUMBER = /^(integer|numeric|float8)$/;
const TIME = /^(timestamp|timestamptz|date)$/;

export const FROM_SECONDS = "read seconds since 1970 with to_timestamp()";
export const TIMES_A_UNIT = "multiply it by a unit, as in n * interval '1 second'";

/** The end of a message, or nothing. `to` is the name of a cast. */
export function conversionAdvice(from: SqlType, to: string): string {
  const isCast =
    ["any", "text"].includes(from) ||
    ["text", "jsonb"].includes(to) ||
    [NUMBER, TIME].some((family) => family.test(from) && family.test(to)) ||
    (from === "boolean" && NUMBER.test(to)) ||
    (from === "uuid" && to === "bytea");
  if (isCast) return `; cast it with ::${from === "boolean" && NUMBER.test(to) ? "integer" : to}`;
  if (to === "boolean") return "; compare it with a value";
  if (NUMBER.test(from) && TIME.test(to)) return `; ${FROM_SECONDS}`;
  if (NUMBER.test(from) && to === "interval") return `; ${TIMES_A_UNIT}`;
  const hasSeconds = TIME.test(from) || from === "interval";
  return hasSeconds && NUMBER.test(to) ? "; take its seconds with extract(epoch FROM …)" : "";
}
