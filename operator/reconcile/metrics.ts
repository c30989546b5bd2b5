import { Counter, Gauge, Histogram, type Registry } from "prom-client";

/** What the running loop shows. Leadership comes and goes, and the metrics outlive each loop. */
export interface LoopGauges {
  queueDepth(): number;
  resources(): { kind: string; reason: string }[];
}

export class LoopMetrics {
  gauges: LoopGauges | undefined;
  readonly resyncs: Counter;
  readonly #reconciles: Counter<"kind" | "reason">;
  readonly #seconds: Histogram<"kind">;

  constructor(registry: Registry) {
    const registers = [registry];
    this.resyncs = new Counter({
      name: "millrace_resyncs_total",
      help: "Passes over every resource.",
      registers,
    });
    this.#reconciles = new Counter({
      name: "millrace_reconciles_total",
      help: "Reconciles, by how they ended.",
      labelNames: ["kind", "reason"],
      registers,
    });
    this.#seconds = new Histogram({
      name: "millrace_reconcile_duration_seconds",
      help: "How long a reconcile takes.",
      labelNames: ["kind"],
      registers,
    });
    const gauge = (name: string, help: string, labelNames: string[], fill: (gauge: Gauge) => void): Gauge =>
      new Gauge({
        name,
        help,
        labelNames,
        registers,
        collect() {
          this.reset();
          fill(this);
        },
      });
    gauge("millrace_leader", "1 in the operator that leads.", [], (it) => it.set(this.gauges ? 1 : 0));
    gauge("millrace_queue_depth", "Resources waiting for a reconcile.", [], (it) =>
      it.set(this.gauges?.queueDepth() ?? 0),
    );
    gauge(
      "millrace_resources",
      "Resources, by the reason of their Ready condition.",
      ["kind", "reason"],
      (it) => this.gauges?.resources().forEach((labels) => it.inc(labels)),
    );
  }

  reconciled(kind: string, reason: string, seconds: number): void {
    this.#reconciles.inc({ kind, reason });
    this.#seconds.observe({ kind }, seconds);
  }
}
