/** The work beside a pipeline's own run that goes on from one reconcile to the next. */
import type { DerivedSpec } from "../../api/derived.ts";
import type { Problem } from "../../api/reasons.ts";
import { putPipeline } from "../../ledger/changes.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { SETTLING_MS, upstreamOf } from "../progress/cuts.ts";
import { clearDiscarded } from "./discards.ts";
import { advanceHandOver, outcomeOfReplacement, type HandOverDeps } from "./hand-over.ts";
import { advanceReplay, beginReplay, type ReplayDeps } from "./replays.ts";

export class SideWork {
  readonly #deps: HandOverDeps & ReplayDeps;

  constructor(deps: HandOverDeps & ReplayDeps) {
    this.#deps = deps;
  }

  /** What has begun goes on whatever has become of the spec. `isCurrent`: the entry is as the spec asks. */
  async advance(
    session: LedgerSession,
    pipeline: PipelineEntry,
    isCurrent: boolean,
  ): Promise<Problem | undefined> {
    const current = (): PipelineEntry => session.state.pipeline(pipeline) ?? pipeline;
    await advanceHandOver(this.#deps, session, current(), isCurrent);
    const ofReplay = await advanceReplay(this.#deps, session, current());
    await this.#noteIfFilled(session, current());
    // A rebuild clears them in its own order.
    const waiting =
      current().state === "rebuilding" ? undefined : await clearDiscarded(this.#deps, session, current());
    return waiting ?? (await outcomeOfReplacement(this.#deps, session.state, current())) ?? ofReplay;
  }

  beginReplay(
    session: LedgerSession,
    pipeline: PipelineEntry,
    spec: DerivedSpec,
  ): Promise<Problem | undefined> {
    return beginReplay(this.#deps, session, pipeline, spec);
  }

  async #noteIfFilled(session: LedgerSession, pipeline: PipelineEntry): Promise<void> {
    const { cuts } = this.#deps;
    if (!pipeline.isFilling || pipeline.state !== "running") return;
    const hasCaughtUp = (): Promise<boolean> =>
      cuts.passes(upstreamOf(session.state, [pipeline]), SETTLING_MS);
    if (cuts.watch(session, pipeline, "filling", hasCaughtUp))
      await session.commit([putPipeline({ ...pipeline, isFilling: undefined })]);
  }
}
