import { Counter, Gauge, type Registry } from "prom-client";
import type { Budget } from "./budget.ts";
import type { ServedTable } from "./rows/served-table.ts";
import type { ServedTables } from "./rows/served-tables.ts";

export class GatewayMetrics {
  readonly requests: Counter<"route" | "status">;
  readonly events: Counter<"namespace">;
  readonly nonconformingEvents: Counter<"namespace">;
  readonly refusedConnections: Counter<"listener" | "reason">;
  readonly refusedProduces: Counter<"topic">;
  readonly brokersWithoutPort: Gauge;

  constructor(registry: Registry, budgets: Record<string, Budget>, tables: Pick<ServedTables, "all">) {
    const registers = [registry];
    this.requests = new Counter({
      name: "millrace_gateway_requests_total",
      help: "HTTP requests, by route and status.",
      labelNames: ["route", "status"],
      registers,
    });
    this.events = new Counter({
      name: "millrace_gateway_events_total",
      help: "Events that Kafka has acknowledged, repeats included.",
      labelNames: ["namespace"],
      registers,
    });
    this.nonconformingEvents = new Counter({
      name: "millrace_gateway_nonconforming_events_total",
      help: "Those of them that break CloudEvents 1.0, and that --strict-events would refuse.",
      labelNames: ["namespace"],
      registers,
    });
    this.refusedConnections = new Counter({
      name: "millrace_gateway_refused_connections_total",
      help: "Connections that the gateway closed, and why.",
      labelNames: ["listener", "reason"],
      registers,
    });
    this.refusedProduces = new Counter({
      name: "millrace_gateway_refused_produces_total",
      help: "Produce requests that the Metadata listener kept from a derived topic.",
      labelNames: ["topic"],
      registers,
    });
    this.brokersWithoutPort = new Gauge({
      name: "millrace_gateway_brokers_without_port",
      help: "Brokers that clients cannot reach, since their advertised port is another's.",
      registers,
    });
    new Gauge({
      name: "millrace_gateway_buffered_bytes",
      help: "Bytes of the requests that are being received or are waiting for Kafka.",
      labelNames: ["listener"],
      registers,
      collect() {
        for (const [listener, { used }] of Object.entries(budgets)) this.set({ listener }, used);
      },
    });
    const ofCopies = (name: string, help: string, measure: (table: ServedTable) => number): Gauge =>
      new Gauge({
        ...{ name, help, registers },
        labelNames: ["topic"],
        collect() {
          this.reset();
          for (const table of tables.all) this.set({ topic: table.topic.kafkaName }, measure(table));
        },
      });
    ofCopies("millrace_gateway_copy_bytes", "The size of a served table's copies on disk.", ({ copies }) =>
      copies.reduce((sum, { store }) => sum + store.bytes, 0),
    );
    ofCopies(
      "millrace_gateway_copy_age_seconds",
      "How long ago a served table's copy last had all of its topic. +Inf while there is none.",
      ({ current }) => (current?.ageMs ?? Infinity) / 1000,
    );
  }
}
