import { isLive, resolvePipeline } from "../../catalog/resolver.ts";
import { partitionsOf, type Cluster } from "../../kafka/cluster.ts";
import { listOffsets } from "../../kafka/offsets.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { figuresOf, type Figures } from "../../protocol/figures.ts";
import { stagesOf } from "../../protocol/stages.ts";
import { describePartition } from "../../protocol/topics.ts";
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

  async of(pipeline: PipelineEntry): Promise<Measure> {
    const measure = this.#latest.get(pipeline.run.id) ?? (await this.#measureOne(pipeline)).measure;
    this.#latest.set(pipeline.run.id, measure);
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
      const all = state.table("pipeline").values();
      const pipelines = all.filter(({ state }) => state !== "retained").toArray();
      const measures = await this.#measure(pipelines);
      workers.noteProgress(
        pipelines.flatMap((pipeline, index) => {
          const { id, run, plan } = resolvePipeline(state, pipeline);
          return plan ? { id, run, tasks: measures[index]?.tasks ?? [] } : [];
        }),
      );
      if (++count % measuresPerInterval !== 0) return;
      const previous = this.#latest;
      const dampers = this.#dampers;
      [this.#latest, this.#dampers] = [new Map<string, Measure>(), new Map<string, FiguresDamper>()];
      for (const [index, { run }] of pipelines.entries()) {
        const { figures, observed } = (measures[index] as Measured).measure;
        const damper = dampers.get(run.id) ?? new FiguresDamper();
        this.#dampers.set(run.id, damper);
        this.#latest.set(run.id, { figures, observed, atRest: damper.next(figures) });
      }
      for (const { run, kafkaName } of pipelines) {
        if (!sameJson(previous.get(run.id), this.#latest.get(run.id))) wake(subject.progress(kafkaName));
      }
    });
  }

  readonly #measureOne = coalesce((pipelines: PipelineEntry[]) => this.#measure(pipelines));

  async #measure(pipelines: PipelineEntry[]): Promise<Measured[]> {
    const { cluster, ledger, workers } = this.#deps;
    const { state } = await ledger.open();
    const stagesOfEach = pipelines.map(({ run, definition }) =>
      stagesOf({ ...run, definition }).map(({ kind, inputs, source: pinned, shuffle }) => {
        const source = pinned && state.topic(pinned);
        const topic = shuffle ?? (isLive(state, source) && source.id === pinned.id ? source : undefined);
        return {
          kind,
          inputs,
          topic,
          name: (shuffle ?? source)?.kafkaName ?? "",
          startOffsets: pinned?.startOffsets,
        };
      }),
    );
    const topics = new Set(stagesOfEach.flat().map(({ topic }) => topic));
    const partitions = [...topics].flatMap((it) => (it ? partitionsOf(it.kafkaName, it.partitions) : []));
    // Checkpoints first, or a record could be missed on its way from a source to a shuffle.
    const checkpoints = await workers.checkpoints();
    const savedOfEach = pipelines.map(({ run }, index) =>
      (stagesOfEach[index] ?? []).map((_, stage) => new Map(checkpoints.of(run.id, stage))),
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
