import { describeRef, type Kind, type ResourceRef } from "../api/kinds.ts";
import type { Outcome, Problem, Protection } from "../api/reasons.ts";
import type { StatusFields } from "../api/status.ts";

/** The subject that changes with the reason of this resource's Ready condition, and when the resource comes or goes. */
export const outcomeSubject = (ref: ResourceRef): string => `outcome ${describeRef(ref)}`;

export interface Request<Declared> {
  ref: ResourceRef;
  generation: number;
  annotations: Record<string, string>;
  declared: Declared;
  /** Whether a person asked for this reconcile, so that nothing cached should be trusted. */
  forced: boolean;
  /** Asks for another reconcile when one of these changes. Call it before looking at them. */
  dependOn: (...subjects: string[]) => void;
}

export interface Report {
  outcome: Outcome;
  /** Without these, the status keeps what it has. */
  fields?: StatusFields;
  protection?: Protection;
  /** Given while the figures still move. They then wait for another write, unless this makes something else of them. */
  gist?: (status: StatusFields) => unknown;
}

/**
 * What a kind adds to the loop, which owns the queue, the retries, the finalizer and the status. An expected
 * state is returned; the unexpected is thrown, and retried with backoff.
 */
export interface Controller<Spec = unknown, Declared = unknown> {
  kind: Kind<Spec>;
  /** What follows from the spec alone. Called once per generation. */
  declare(ref: ResourceRef, spec: Spec): Declared;
  reconcile(request: Request<Declared>): Promise<Report>;
  /** Returns nothing once the resource may go, or what it waits for. */
  finalize(request: Request<Declared>, waitedMs: number): Promise<Problem | undefined>;
  /** `finalize` for a spec that cannot be read. It stops what the ledger says is the resource's, and erases nothing. */
  abandon(request: Request<undefined>, waitedMs: number): Promise<Problem | undefined>;
}
