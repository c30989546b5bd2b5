import { isLive, resolvePipeline } from "../../catalog/resolver.ts";
import { sideRunsOf } from "../../catalog/side-runs.ts";
import { partitionsOf, type Cluster } from "../../kafka/cluster.ts";
import { listOffsets } from "../../kafka/offsets.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import type { LedgerState } from "../../ledger/state.ts";
import type { Vertex } from "../../plan/graph.ts";
import { topicReadBy, type CatalogPipeline } from "../../protocol/catalog.ts";
import { figuresOf, type Figures } from "../../protocol/figures.ts";
import { topicOfRun } from "../../protocol/side-runs.ts";
import { stagesOf } from "../../protocol/stages.ts";
import { describePartition, type KafkaTopic } from "../../protocol/topics.ts";
import { observedIn, type Observed } from "../../protocol/warnings.ts";
import { coalesce } from "../../runtime/coalesce.ts";
import { sameJson } from "../../runtime/json.ts";
import type { Log } from "../../runtime/log.ts";
import { supervise } from "../../runtime/supervise.ts";
import { sleep } from "../../runtime/time.ts";
import { subject } from "../subjects.ts";
import { FiguresDamper, type AtRest } from "./figures-damper.ts";
import type { TaskProgress } from "./stalls.ts";
import type { WorkerGroup } from "./worker-group.ts";

export interface Measure {
  figures: Figures;
  /** By stage, for the warnings. */
  observed: Observed[][];
  atRest: AtRest;
}

interface Measured {
  measure: Measure;
  tasks: TaskProgress[];
}

interface Measurable {
  listed: CatalogPipeline;
  /** A stage has no `topic` if that is gone. */
  stages: (Vertex & { topic: KafkaTopic | undefined; name: string; startOffsets?: number[] })[];
}

export interface LagReporterDeps {
  cluster: Cluster;
  ledger: Ledger;
  workers: WorkerGroup;
  log: Log;
  wake: (subject: string) => void;
}

/** Each pipeline's lag and counts. They change all the time, so they are taken only once per interval. */
export class LagReporter {
  readonly #deps: LagReporterDeps;
  /** By run. */
  #latest = new Map<string, Measure>();
  #dampers = new Map<string, FiguresDamper>();

  constructor(deps: LagReporterDeps) {
    this.#deps = deps;
  }

  /** Of the topic's own run. */
  of(ledger: LedgerState, pipeline: PipelineEntry): Promise<Measure> {
    return this.#of(measurableOf(ledger, pipeline));
  }

  /** Nothing for one that is stopped. */
  async ofSideRun(listed: CatalogPipeline | undefined): Promise<Measure | undefined> {
    const [run] = measurableSideRun(listed);
    return run && this.#of(run);
  }

  async #of(measurable: Measurable): Promise<Measure> {
    const { run } = measurable.listed;
    const measure = this.#latest.get(run) ?? (await this.#measureOne(measurable)).measure;
    this.#latest.set(run, measure);
    return measure;
  }

  /** It also tells `workers` of each task's progress, which may be wanted more often than the figures are. */
  run(intervalMs: number, signal: AbortSignal): Promise<void> {
    const { ledger, workers, log, wake } = this.#deps;
    const measuresPerInterval = Math.ceil(intervalMs / workers.progressIntervalMs);
    let count = 0;
    return supervise("Measuring lag", log, signal, async () => {
      await sleep(intervalMs / measuresPerInterval, signal);
      const { state } = await ledger.open();
      const all = [...state.table("pipeline").values()]
        .filter(({ state }) => state !== "retained")
        .flatMap((it) => [
          measurableOf(state, it),
          ...Object.values(sideRunsOf(state, it)).flatMap(measurableSideRun),
        ]);
      const measures = await this.#measure(all);
      const runs = all.map(({ listed }) => listed);
      workers.noteProgress(
        runs.flatMap(({ id, run, plan }, index) =>
          plan ? { id, run, tasks: measures[index]?.tasks ?? [] } : [],
        ),
      );
      if (++count % measuresPerInterval !== 0) return;
      const previous = this.#latest;
      const dampers = this.#dampers;
      [this.#latest, this.#dampers] = [new Map<string, Measure>(), new Map<string, FiguresDamper>()];
      for (const [index, { run }] of runs.entries()) {
        const { figures, observed } = (measures[index] as Measured).measure;
        const damper = dampers.get(run) ?? new FiguresDamper();
        this.#dampers.set(run, damper);
        this.#latest.set(run, { figures, observed, atRest: damper.next(figures) });
      }
      for (const { id, run } of runs)
        if (!sameJson(previous.get(run), this.#latest.get(run))) wake(subject.progress(topicOfRun(id)));
    });
  }

  readonly #measureOne = coalesce((runs: Measurable[]) => this.#measure(runs));

  async #measure(runs: Measurable[]): Promise<Measured[]> {
    const { cluster, workers } = this.#deps;
    const stagesOfEach = runs.map(({ stages }) => stages);
    const topics = new Set(stagesOfEach.flat().map(({ topic }) => topic));
    const partitions = [...topics].flatMap((it) => (it ? partitionsOf(it.kafkaName, it.partitions) : []));
    // Checkpoints first, or a record could be missed on its way from a source to a shuffle.
    const checkpoints = await workers.checkpoints();
    const savedOfEach = runs.map(({ listed, stages }) =>
      stages.map((_, stage) => new Map(checkpoints.of(listed.run, stage))),
    );
    const offsets = await listOffsets(cluster, partitions, "committedEnd");
    const ends = Map.groupBy(offsets, (_, index) => partitions[index]?.topic);

    return stagesOfEach.map((stages, index) => {
      const measured = stages.map(({ kind, inputs, topic, name, startOffsets }, stage) => {
        const saved = savedOfEach[index]?.[stage] ?? new Map<number, never>();
        const progress = (ends.get(topic?.kafkaName) ?? [undefined]).map((end, partition): TaskProgress => {
          const checkpoint = saved.get(partition);
          const position = checkpoint?.position ?? startOffsets?.[partition] ?? 0;
          const lag =
            typeof end === "number" ? Math.max(0, end - position) + (checkpoint?.state?.owed ?? 0) : NaN;
          return { name: describePartition(partition, topic?.kafkaName ?? ""), lag, checkpoint };
        });
        const lag = progress.reduce((sum, task) => sum + task.lag, 0);
        // In order, so that a new leader says the same as the last.
        const tasks = [...saved].sort(([a], [b]) => a - b).map(([, checkpoint]) => checkpoint);
        return { kind, inputs, topic: name, lag, tasks, progress };
      });
      const observed = measured.map(({ tasks }) => tasks.map(observedIn));
      return {
        measure: { figures: figuresOf(measured), observed, atRest: "none" },
        tasks: measured.flatMap((it) => it.progress),
      };
    });
  }
}

/** A run that is stopped has a lag too. */
function measurableOf(ledger: LedgerState, pipeline: PipelineEntry): Measurable {
  const { run, definition } = pipeline;
  const stages = stagesOf({ ...run, definition }).map(({ kind, inputs, source: pinned, shuffle }) => {
    const source = pinned && ledger.topic(pinned);
    const topic = shuffle ?? (isLive(ledger, source) && source.id === pinned.id ? source : undefined);
    return {
      kind,
      inputs,
      topic,
      name: (shuffle ?? source)?.kafkaName ?? "",
      startOffsets: pinned?.startOffsets,
    };
  });
  return { listed: resolvePipeline(ledger, pipeline), stages };
}

function measurableSideRun(listed: CatalogPipeline | undefined): Measurable[] {
  if (listed?.plan === undefined) return [];
  const stages = stagesOf(listed.plan).map((stage) => {
    const topic = topicReadBy(stage);
    return { ...stage, topic, name: topic.kafkaName, startOffsets: stage.source?.startOffsets };
  });
  return [{ listed, stages }];
}
