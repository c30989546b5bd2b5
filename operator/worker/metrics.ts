import { Counter, Gauge, type Registry } from "prom-client";
import type { Counters } from "../protocol/checkpoint.ts";
import type { Saved, WorkerTask } from "./task.ts";

type Counted = Exclude<keyof Counters, "unmatchedDropped" | "skipped">;

const COUNTED: Record<Counted, string> = {
  in: "Records read from the source.",
  out: "Records written to the derived topic.",
  dropped: "Records left out by the filter, as repeats or as tombstones.",
  dead: "Dead letters written.",
  lost: "Offsets that the source dropped before they were read.",
  late: "Dead letters for records that came after their watermark.",
  nullKey: "Records whose join key, or whose identity for deduplication, is NULL.",
  unmatched: "Left records for which a join had no partner, and records whose join key is NULL.",
};

/** Records are counted when their transaction commits, so a replay is not counted twice. */
export class WorkerMetrics {
  readonly fetchedBytes: Counter;
  readonly restoredRecords: Counter;
  readonly starts: Counter<"pipeline">;
  readonly compilations: Counter;
  readonly #counters: [Counted, Counter<"pipeline">][];
  readonly #transactions: Counter<"result">;

  /** `worker` is asked at each scrape. */
  constructor(registry: Registry, worker: { tasks: () => Iterable<WorkerTask>; isReady: () => boolean }) {
    const common = { labelNames: ["pipeline"] as const, registers: [registry] };
    this.#counters = (Object.keys(COUNTED) as Counted[]).map((name) => [
      name,
      new Counter({
        name: `millrace_pipeline_records_${name === "nullKey" ? "null_key" : name}_total`,
        help: COUNTED[name],
        ...common,
      }),
    ]);
    this.fetchedBytes = new Counter({
      name: "millrace_fetched_bytes_total",
      help: "Bytes fetched from sources. Pipelines that share a fetch count once.",
      registers: [registry],
    });
    this.restoredRecords = new Counter({
      name: "millrace_restored_records_total",
      help: "Changelog records read to restore local state.",
      registers: [registry],
    });
    this.starts = new Counter({
      name: "millrace_pipeline_starts_total",
      help: "Times that the pipeline's tasks were started from their checkpoints.",
      ...common,
    });
    this.compilations = new Counter({
      name: "millrace_worker_compilations_total",
      help: "Pipelines compiled.",
      registers: [registry],
    });
    const ready: Gauge = new Gauge({
      name: "millrace_worker_ready",
      help: "1 while the worker can run pipelines, as its probe says.",
      registers: [registry],
      collect: () => ready.set(Number(worker.isReady())),
    });
    this.#transactions = new Counter({
      name: "millrace_worker_transactions_total",
      help: "Transactions, by whether they were committed or given up.",
      labelNames: ["result"],
      registers: [registry],
    });
    const lag: Gauge<"pipeline"> = new Gauge({
      name: "millrace_pipeline_lag",
      help: "Offsets not yet processed, on this worker's partitions.",
      ...common,
      collect: () => {
        lag.reset();
        for (const { assigned, core } of worker.tasks())
          lag.inc({ pipeline: assigned.id }, Math.max(0, core.sourceEnd - core.position));
      },
    });
  }

  committed(saved: Saved[]): void {
    this.#transactions.inc({ result: "committed" });
    for (const { task, before, after } of saved) {
      for (const [name, counter] of this.#counters) {
        const count = after.counters[name];
        if (count !== undefined)
          counter.inc({ pipeline: task.assigned.id }, count - (before.counters[name] ?? 0));
      }
    }
  }

  forget(pipeline: string): void {
    for (const counter of [this.starts, ...this.#counters.map(([, it]) => it)]) counter.remove({ pipeline });
  }

  failed(): void {
    this.#transactions.inc({ result: "failed" });
  }
}
