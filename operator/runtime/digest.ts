import { hash } from "node:crypto";

/** A short fingerprint of a JSON value, whatever the order of its keys. */
export function digest(value: unknown): string {
  return hash("sha256", JSON.stringify(value, sortKeys)).slice(0, 16);
}

/** Whether two values would be stored as the same JSON. */
export function sameJson(a: unknown, b: unknown): boolean {
  return a === b || JSON.stringify(a, sortKeys) === JSON.stringify(b, sortKeys);
}

function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
