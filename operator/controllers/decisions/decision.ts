/**
 * A decision is a pure function from what a resource asks for, and what is observed, to what should be done. The
 * controllers carry it out in Kafka and the `DryReconciler` in memory, so neither may hold a check of its own.
 */
import type { Problem } from "../../api/reasons.ts";
import type { Installation } from "../../catalog/installation.ts";
import type { Change } from "../../ledger/changes.ts";
import type { LedgerState } from "../../ledger/state.ts";
import type { Quotas } from "../quotas.ts";

/** Another resource may change the ledger during any await, so none may come between a decision and its commit. */
export interface Observed {
  installation: Installation;
  ledger: LedgerState;
  quotas: Quotas;
}

export interface Refusal {
  action: "refuse";
  problem: Problem;
  /** What the resource loses by it. */
  changes: Change[];
}

export const refuse = (problem: Problem, ...changes: Change[]): Refusal => ({
  action: "refuse",
  problem,
  changes,
});
