import { stagesOf } from "../../protocol/stages.ts";
import type { StatusFields } from "../../api/status.ts";
import { isLive, resolvePipeline } from "../../catalog/resolver.ts";
import { partitionsOf, type Cluster } from "../../kafka/cluster.ts";
import { listOffsets } from "../../kafka/offsets.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { coalesce } from "../../runtime/coalesce.ts";
import { sameJson } from "../../runtime/json.ts";
import type { Log } from "../../runtime/log.ts";
import { supervise } from "../../runtime/supervise.ts";
import { sleep } from "../../runtime/time.ts";
import { subject } from "../subjects.ts";
import type { TaskProgress } from "./stalls.ts";
import type { WorkerGroup } from "./worker-group.ts";

type Measure = Pick<StatusFields, "lag" | "deadLetters" | "lostRecords">;

export interface LagReporterDeps {
  cluster: Cluster;
  ledger: Ledger;
  workers: WorkerGroup;
  log: Log;
  wake: (subject: string) => void;
}

/** Each pipeline's lag and counts. They change all the time, so a status gets them only once per interval. */
export class LagReporter {
  readonly #deps: LagReporterDeps;
  /** By run. */
  #latest = new Map<string, Measure>();

  constructor(deps: LagReporterDeps) {
    this.#deps = deps;
  }

  async of(pipeline: PipelineEntry): Promise<Measure> {
    const measure = this.#latest.get(pipeline.run.id) ?? (await this.#measureOne(pipeline)).figures;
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
      this.#latest = new Map(pipelines.map(({ run }, index) => [run.id, measures[index]?.figures ?? {}]));
      for (const { run, kafkaName } of pipelines) {
        if (!sameJson(previous.get(run.id), this.#latest.get(run.id))) wake(subject.progress(kafkaName));
      }
    });
  }

  readonly #measureOne = coalesce((pipelines: PipelineEntry[]) => this.#measure(pipelines));

  async #measure(pipelines: PipelineEntry[]): Promise<{ figures: Measure; tasks: TaskProgress[] }[]> {
    const { cluster, ledger, workers } = this.#deps;
    const { state } = await ledger.open();
    const inputs = pipelines.map(({ run, definition }) =>
      stagesOf({ ...run, definition }).map(({ source: pinned, shuffle }) => {
        if (pinned === undefined) return shuffle;
        const source = state.topic(pinned);
        return isLive(state, source) && source.id === pinned.id ? source : undefined;
      }),
    );
    const partitions = [...new Set(inputs.flat())].flatMap((it) =>
      it ? partitionsOf(it.kafkaName, it.partitions) : [],
    );
    // Checkpoints first, or a record could be missed on its way from a source to a shuffle.
    const checkpoints = await workers.checkpoints();
    const tasksOfEach = pipelines.map(({ run }) => checkpoints.tasksOf(run.id));
    const offsets = await listOffsets(cluster, partitions, "committedEnd");
    const ends = Map.groupBy(offsets, (_, index) => partitions[index]?.topic);

    return pipelines.map(({ run }, index) => {
      const tasks = tasksOfEach[index] ?? [];
      const total = (name: "dead" | "lost"): number =>
        tasks.reduce((sum, task) => sum + task.counters[name], 0);
      const saved = new Map(tasks.map((task) => [`${task.stage} ${task.partition}`, task]));
      const progress = (inputs[index] ?? []).flatMap((topic, stage) =>
        (ends.get(topic?.kafkaName) ?? [undefined]).map((end, partition): TaskProgress => {
          const checkpoint = saved.get(`${stage} ${partition}`);
          const position = checkpoint?.position ?? run.sources[stage]?.startOffsets[partition] ?? 0;
          const lag = typeof end === "number" ? Math.max(0, end - position) : NaN;
          return { name: `partition ${partition} of ${topic?.kafkaName ?? ""}`, lag, checkpoint };
        }),
      );
      // With a partition out of reach, no figure is better than a low one.
      const lag = progress.reduce((sum, task) => sum + task.lag, 0);
      const figures = {
        lag: Number.isNaN(lag) ? undefined : lag,
        deadLetters: total("dead"),
        lostRecords: total("lost") || undefined,
      };
      return { figures, tasks: progress };
    });
  }
}
