/** Which subjects a topic may use. Tenants share one login to the registry, so it cannot tell them apart. */
import type { Part } from "../api/formats.ts";

export const subjectOf = (kafkaName: string, part: Part): string => `${kafkaName}-${part}`;

export type SubjectFilter = (subject: string) => boolean;

/**
 * A topic's own are its name, a hyphen, and `key`, `value` or a record's name. None of those has a hyphen, so no subject
 * belongs to two topics. Without `origins`, any subject will do.
 */
export function subjectFilter(
  origins: readonly string[] | undefined,
  shared: readonly string[],
): SubjectFilter {
  return (subject) =>
    origins === undefined ||
    origins.includes(subject.slice(0, Math.max(0, subject.lastIndexOf("-")))) ||
    shared.some((prefix) => subject.startsWith(prefix));
}
