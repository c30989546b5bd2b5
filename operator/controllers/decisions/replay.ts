/** Whether a run's dead letters are to be replayed, and may be. */
import type { DerivedSpec } from "../../api/derived.ts";
import { Problem } from "../../api/reasons.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { kindGivenBy } from "../../plan/definition.ts";

/** The last `spec.replay` that the run has taken up. */
export const replayOf = ({ run, replay }: PipelineEntry): number => (replay ?? run.replayed)?.number ?? 0;

export const isReplayRaised = (pipeline: PipelineEntry, { replay = 0 }: DerivedSpec): boolean =>
  replay > replayOf(pipeline);

/** A query that gives a stream keeps no rows, so it cannot tell whether a letter's key has a newer record by now. */
export function refusalOfReplay(ledger: LedgerState, pipeline: PipelineEntry): Problem | undefined {
  const { table, limits } = ledger.topic(pipeline) ?? {};
  if (kindGivenBy(pipeline.definition) !== "stream" || !(table ?? limits?.compacted)) return undefined;
  return new Problem(
    "InvalidConfig",
    `spec.replay could put an old record after a newer one of its key, and ${pipeline.kafkaName} would keep the old; ` +
      "raise spec.rebuild instead.",
  );
}
