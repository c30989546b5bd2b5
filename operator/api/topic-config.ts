import { Decimal } from "../runtime/decimal.ts";
import { Problem } from "./reasons.ts";

/** Topic configs as Kafka takes and gives them. */
export type TopicConfig = Record<string, string>;

const JAVA_LONG_MAX = "9223372036854775807";

/** Turns a spec's values into Kafka's text. `field` is where they stand in the spec. */
export function toTopicConfig(given: Record<string, unknown> = {}, field: string): TopicConfig | Problem {
  const entries: [string, string][] = [];
  for (const [name, value] of Object.entries(given)) {
    const parts = (Array.isArray(value) ? value : [value]).map(toText);
    if (parts.includes(undefined)) {
      const remedy =
        typeof value === "number"
          ? "is too large to arrive exactly as a number; put it in quotes"
          : "must be a string, a number, a boolean or a list of those";
      return new Problem("InvalidConfig", `${field}: ${name} ${remedy}.`);
    }
    entries.push([name, parts.join(",")]);
  }
  return Object.fromEntries(entries);
}

function toText(value: unknown): string | undefined {
  if (typeof value === "boolean") return String(value);
  if (typeof value !== "number" && typeof value !== "string") return undefined;
  const text = String(value).trim();
  // Helm prints 604800000 as 6.048e+08, which Kafka does not take for a whole number.
  if (typeof value === "string" && !/^-?[\d.]+e[+-]?\d+$/i.test(text)) return text;
  // Kafka's "no limit" reaches us rounded, by way of a double.
  if (Number(text) === Number(JAVA_LONG_MAX)) return JAVA_LONG_MAX;
  return Math.abs(Number(text)) > Number.MAX_SAFE_INTEGER ? undefined : plainNumber(text);
}

function plainNumber(text: string): string {
  const number = Decimal.parse(text);
  return number instanceof Decimal ? number.trimmed().toString() : text;
}

/** Whether Kafka's report of a config means what was asked for. Kafka gives back `0.50` as `0.5`. */
export function sameConfigValue(wanted: string, reported: string): boolean {
  const canonical = (text: string): string =>
    text
      .split(",")
      .map((part) => plainNumber(part.trim().toLowerCase()))
      .join(",");
  return wanted === reported || canonical(wanted) === canonical(reported);
}

export const COMPACTED: TopicConfig = { "cleanup.policy": "compact" };

export function isCompacted(config: TopicConfig): boolean {
  return config["cleanup.policy"]?.includes("compact") ?? false;
}
