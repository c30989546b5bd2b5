import { Counter, Gauge, type Registry } from "prom-client";
import type { Counters } from "../stream/checkpoint.ts";
import type { Saved } from "./pump.ts";
import type { WorkerTask } from "./task.ts";

const COUNTED: Record<keyof Counters, string> = {
  in: "Records read from the source.",
  out: "Records written to the derived topic.",
  dropped: "Records left out by the filter, or as tombstones.",
  dead: "Dead letters written.",
  lost: "Offsets that the source dropped before they were read.",
};

/** Records are counted when their transaction commits, so a replay is not counted twice. */
export class WorkerMetrics {
  /** The tasks whose lag is shown. */
  tasks: WorkerTask[] = [];
  readonly fetchedBytes: Counter;
  readonly #counters: [keyof Counters, Counter<"pipeline">][];
  readonly #transactions: Counter<"result">;

  constructor(registry: Registry) {
    const common = { labelNames: ["pipeline"] as const, registers: [registry] };
    this.#counters = (Object.keys(COUNTED) as (keyof Counters)[]).map((name) => [
      name,
      new Counter({ name: `millrace_pipeline_records_${name}_total`, help: COUNTED[name], ...common }),
    ]);
    this.fetchedBytes = new Counter({
      name: "millrace_fetched_bytes_total",
      help: "Bytes fetched from sources. Pipelines that share a fetch count once.",
      registers: [registry],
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
        for (const { share, sourceEnd, position } of this.tasks)
          lag.inc({ pipeline: share.id }, Math.max(0, sourceEnd - position));
      },
    });
  }

  committed(saved: Saved[]): void {
    this.#transactions.inc({ result: "committed" });
    for (const { task, before, after } of saved) {
      for (const [name, counter] of this.#counters) {
        counter.inc({ pipeline: task.share.id }, after.counters[name] - before.counters[name]);
      }
    }
  }

  failed(): void {
    this.#transactions.inc({ result: "failed" });
  }
}
