/**
 * Tells when runs have processed all that their sources held at one moment. Under load their lag is never 0, so a cut
 * follows that moment down: at each stage it notes where the topic ends, and waits for the tasks to pass there.
 */
import { resolvePipeline } from "../../catalog/resolver.ts";
import { partitionsOf, type Cluster } from "../../kafka/cluster.ts";
import { requireOffsets } from "../../kafka/offsets.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { topicKey, type TopicRef } from "../../plan/definition.ts";
import { topicReadBy, type CatalogPipeline } from "../../protocol/catalog.ts";
import type { Checkpoint } from "../../protocol/checkpoint.ts";
import { stagesOf } from "../../protocol/stages.ts";
import { sleep } from "../../runtime/time.ts";
import { subject } from "../subjects.ts";
import type { WorkerGroup } from "./worker-group.ts";

const POLL_MS = 20;
/** A run has caught up if a cut passes it within this time. */
const CAUGHT_UP_MS = { base: 5000, perStage: 500 };
/** Under load a `result` always has some key in flux. Those of before the cut have settled after this long. */
export const SETTLING_MS = 1500;

export interface CutsDeps {
  cluster: Cluster;
  workers: WorkerGroup;
  wake: (subject: string) => void;
  signal: AbortSignal;
}

/** Sources before their readers. A run that is missing or stopped is never passed. */
export type Route = (CatalogPipeline | undefined)[];

interface Watch {
  result?: unknown;
  failure?: { error: unknown };
}

export class Cuts {
  readonly #deps: CutsDeps;
  readonly #watches = new WeakMap<PipelineEntry, Map<string, Watch>>();

  constructor(deps: CutsDeps) {
    this.#deps = deps;
  }

  /**
   * What `attempt` has given since the entry was last changed, if anything but false. Until then it is tried again and
   * again, beside the reconciles, and its result wakes the pipeline's resource.
   */
  watch<Result>(
    session: LedgerSession,
    pipeline: PipelineEntry,
    purpose: string,
    attempt: () => Promise<Result | false>,
  ): Result | undefined {
    const watches = this.#watches.get(pipeline) ?? new Map<string, Watch>();
    const known = watches.get(purpose);
    if (known?.failure !== undefined) {
      watches.delete(purpose);
      throw known.failure.error;
    }
    if (known !== undefined) return known.result as Result | undefined;

    const { wake, signal } = this.#deps;
    const watch: Watch = {};
    this.#watches.set(pipeline, watches.set(purpose, watch));
    const keepTrying = async (): Promise<void> => {
      while (session.state.pipeline(pipeline) === pipeline && !session.failure && !signal.aborted) {
        watch.result = (await attempt()) || undefined;
        if (watch.result !== undefined) return;
        await sleep(POLL_MS, signal);
      }
    };
    void keepTrying()
      .catch((error: unknown) => (watch.failure = { error }))
      .then(() => wake(subject.progress(pipeline.kafkaName)));
    return undefined;
  }

  /** Follows one cut. False if it takes so long that the runs have not caught up. */
  async passes(route: Route, settlingMs = 0): Promise<boolean> {
    const { cluster, workers, signal } = this.#deps;
    if (route.some((it) => it?.plan === undefined)) return sleep(10 * POLL_MS, signal).then(() => false);
    const legs = route.flatMap((it) =>
      it?.plan ? stagesOf(it.plan).map((of, stage) => ({ ...it, of, stage })) : [],
    );
    let deadline = performance.now() + patienceFor(route);
    for (const { run, revision, plan, of, stage } of legs) {
      const { kafkaName, partitions } = topicReadBy(of);
      const ends =
        plan?.replay?.until ??
        (await requireOffsets(cluster, partitionsOf(kafkaName, partitions), "highWatermark"));
      const settledAt = of.kind === "result" ? performance.now() + settlingMs : Infinity;
      if (of.kind === "result") deadline += settlingMs;
      const hasPassed = (task: Checkpoint | undefined, end: number): boolean =>
        task?.revision === revision &&
        task.position >= end &&
        (!task.state?.owed || performance.now() >= settledAt);
      for (;;) {
        const tasks = (await workers.checkpoints()).of(run, stage);
        if (ends.every((end, partition) => hasPassed(tasks.get(partition), end))) break;
        if (performance.now() > deadline || signal.aborted) return false;
        await sleep(POLL_MS, signal);
      }
    }
    return true;
  }
}

/** How long a cut may take. */
export function patienceFor(route: Route): number {
  const stages = route.reduce((sum, it) => sum + (it?.plan ? stagesOf(it.plan).length : 0), 0);
  return CAUGHT_UP_MS.base + stages * CAUGHT_UP_MS.perStage;
}

/** The runs that fill these topics, and theirs in turn. */
export function upstreamOf(ledger: LedgerState, topics: TopicRef[], visited = new Set<string>()): Route {
  return topics.flatMap((topic) => {
    if (visited.has(topicKey(topic)) || ledger.topic(topic)?.role !== "derived") return [];
    visited.add(topicKey(topic));
    const writer = ledger.pipeline(topic);
    return writer
      ? [...upstreamOf(ledger, writer.run.sources, visited), resolvePipeline(ledger, writer)]
      : [undefined];
  });
}
