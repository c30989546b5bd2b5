import type { ResourceRef } from "./kinds.ts";

/** What applying manifests can do, gravest first, as `millrace diff` names it. */
export const EFFECTS = [
  "erased",
  "rebuilt",
  "stopped",
  "refused",
  "replaced",
  "dropped",
  "replayed",
  "made",
  "changed",
] as const;

export interface Effect {
  effect: (typeof EFFECTS)[number];
  resource: ResourceRef;
  /** By its Kafka name. */
  topic?: string;
  detail: string;
  /** Whether records that the topic now has will be gone from Kafka. */
  erases: boolean;
  /** The resources that read the topic, directly or not. */
  readers: ResourceRef[];
}
