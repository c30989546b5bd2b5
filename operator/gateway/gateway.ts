import type { Registry } from "prom-client";
import { NAMESPACE } from "../api/kinds.ts";
import type { Kube } from "../kube/client.ts";
import { Resources } from "../kube/resources.ts";
import { Reviews } from "../kube/reviews.ts";
import type { CatalogFollower } from "../protocol/catalog-follower.ts";
import { together } from "../runtime/supervise.ts";
import { Callers } from "./auth/callers.ts";
import { Budget } from "./budget.ts";
import { Directory } from "./directory.ts";
import { eventsRoute, ingestRoute } from "./http/ingest-route.ts";
import { metadataRoute } from "./http/metadata-route.ts";
import { meterRoute } from "./http/meter-route.ts";
import { createNamespaceRoute, deleteNamespaceRoute, listNamespacesRoute } from "./http/namespace-routes.ts";
import { unavailable } from "./http/refusal.ts";
import type { RouteDeps } from "./http/route.ts";
import { rowsRoute } from "./http/rows-route.ts";
import { HttpServer } from "./http/server.ts";
import { EventSink } from "./ingest/sink.ts";
import { BUFFER_BYTES } from "./limits.ts";
import { MetadataListener } from "./metadata/listener.ts";
import { GatewayMetrics } from "./metrics.ts";
import { ServedTables, type ServedTablesDeps } from "./rows/served-tables.ts";
import type { GatewaySettings, ListenerSettings } from "./settings.ts";

/** In a rolling update the last gateway answers while this one loads its copies, but no tenant's table can hold it up for longer. */
const LOADING_PATIENCE_MS = 60_000;

const ROUTES = [
  createNamespaceRoute,
  listNamespacesRoute,
  deleteNamespaceRoute,
  ingestRoute,
  eventsRoute,
  metadataRoute,
  rowsRoute,
  meterRoute,
];

export interface GatewayDeps extends ServedTablesDeps {
  kube: Kube;
  catalog: CatalogFollower;
  registry: Registry;
}

/** The gateway's role. It keeps nothing but caches, so any number of them can run side by side. */
export class Gateway {
  readonly #settings: GatewaySettings;
  readonly #deps: GatewayDeps;
  readonly #budgets = { http: new Budget(BUFFER_BYTES), metadata: new Budget(BUFFER_BYTES) };
  readonly #metrics: GatewayMetrics;
  readonly #tables: ServedTables;
  /** Until then it is not ready while a copy loads. */
  #patientUntil = performance.now() + LOADING_PATIENCE_MS;
  #listeners: (HttpServer | MetadataListener)[] = [];
  #directory: Directory | undefined;

  constructor(settings: GatewaySettings, deps: GatewayDeps) {
    this.#settings = settings;
    this.#deps = deps;
    this.#tables = new ServedTables(deps);
    this.#metrics = new GatewayMetrics(deps.registry, this.#budgets, this.#tables);
  }

  /** An outage of Kafka leaves it ready: a 503 that says why serves a client better than no endpoint. */
  get ready(): boolean {
    if (this.#directory === undefined || !this.#listeners.every(({ listening }) => listening)) return false;
    if (![...this.#tables.all].some(({ isLoading }) => isLoading)) this.#patientUntil = 0;
    return performance.now() >= this.#patientUntil;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { catalog, cluster, log } = this.#deps;
    const { http, metadata } = this.#settings;
    const shared = { log, metrics: this.#metrics, directory: () => this.#directory };
    this.#listeners = [
      ...(http ? [this.#httpServer(http, signal)] : []),
      ...(metadata ? [new MetadataListener(metadata, { ...shared, budget: this.#budgets.metadata })] : []),
    ];
    const answered = new AbortController();
    const copying = this.#tables.run(answered.signal);
    try {
      await together(signal, [
        (signal) => catalog.run(signal, () => this.#onCatalog()),
        ...this.#listeners.map((listener) => (signal: AbortSignal) => listener.run(signal)),
      ]);
    } finally {
      // Only now, so that the requests under way could still be answered.
      answered.abort();
      await copying;
      cluster.connections.close();
    }
  }

  #onCatalog(): void {
    const { current } = this.#deps.catalog;
    if (current === undefined) return;
    this.#directory = new Directory(current);
    if (this.#settings.http) this.#tables.onCatalog(current);
  }

  #httpServer(settings: ListenerSettings, stopping: AbortSignal): HttpServer {
    const { kube, cluster, log, clock } = this.#deps;
    const metrics = this.#metrics;
    const deps: RouteDeps = {
      ...{ cluster, metrics, stopping },
      home: this.#settings.kubernetesNamespace,
      strictEvents: this.#settings.strictEvents,
      namespaces: new Resources(kube, NAMESPACE),
      tables: this.#tables,
      sink: new EventSink(cluster, clock),
      directory: () => {
        if (this.#directory === undefined) throw unavailable("The gateway has no catalog yet");
        return this.#directory;
      },
    };
    const routes = ROUTES.map((route) => route(deps));
    const callers = new Callers(new Reviews(kube, this.#settings.tokenAudience));
    return new HttpServer(settings, routes, { callers, log, metrics, budget: this.#budgets.http });
  }
}
