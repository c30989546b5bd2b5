/** What a stage's state depends on. An edit can happen in place if it leaves every stage's fingerprint as it is. */
import type * as z from "zod";
import type { stageFingerprint } from "../api/run-fingerprint.ts";
import { digest, sameJson } from "../runtime/json.ts";

/** Raise it when the same definition comes to give other digests, as it may with a new release of the SQL parser. */
const VERSION = 1;

export type Fingerprint = z.infer<typeof stageFingerprint>;

interface Fingerprinted {
  kind: string;
  inputs: number[];
  fingerprint: Fingerprint;
}

export function fingerprintOf(parts: Record<string, unknown>): Fingerprint {
  const present = Object.entries(parts).filter(([, value]) => value !== undefined && value !== "");
  return {
    version: VERSION,
    parts: Object.fromEntries(present.map(([name, value]) => [name, digest(value)])),
  };
}

export const stagesToStore = (stages: Fingerprinted[]): Fingerprinted[] =>
  stages.map(({ kind, inputs, fingerprint }) => ({ kind, inputs, fingerprint }));

/** Whether stored stages can be compared with those that this release plans. */
export const areComparable = (stages: Fingerprinted[]): boolean =>
  stages.every(({ fingerprint }) => fingerprint.version === VERSION);

/** The first part of an edit that the old stages' state cannot serve, if there is one. */
export function conflictBetween(before: Fingerprinted[], after: Fingerprinted[]): string | undefined {
  // A step that comes or goes moves the later ones, which are not to blame.
  const namesIn = (stages: Fingerprinted[]): Set<string> =>
    new Set(stages.flatMap(({ fingerprint }) => Object.keys(fingerprint.parts)));
  const [addedOrRemoved] = namesIn(before).symmetricDifference(namesIn(after));
  if (addedOrRemoved !== undefined) return addedOrRemoved;
  if (before.length !== after.length) return "query";
  for (const [number, { kind, inputs, fingerprint }] of after.entries()) {
    const old = before[number] as Fingerprinted;
    if (old.kind !== kind || !sameJson(old.inputs, inputs)) return "query";
    const [was, is] = [old.fingerprint.parts, fingerprint.parts];
    const part = Object.keys({ ...is, ...was }).find((name) => was[name] !== is[name]);
    if (part !== undefined) return part;
  }
  return undefined;
}
