import type { Registry } from "prom-client";
import { NAMESPACE } from "../api/kinds.ts";
import type { Cluster } from "../kafka/cluster.ts";
import type { Kube } from "../kube/client.ts";
import { Resources } from "../kube/resources.ts";
import { Reviews } from "../kube/reviews.ts";
import type { CatalogFollower } from "../protocol/catalog-follower.ts";
import type { Log } from "../runtime/log.ts";
import { together } from "../runtime/supervise.ts";
import type { Clock } from "../runtime/time.ts";
import { Callers } from "./auth/callers.ts";
import { Budget } from "./budget.ts";
import { Directory } from "./directory.ts";
import { ingestRoute } from "./http/ingest-route.ts";
import { metadataRoute } from "./http/metadata-route.ts";
import { createNamespaceRoute, listNamespacesRoute } from "./http/namespace-routes.ts";
import { unavailable } from "./http/refusal.ts";
import type { RouteDeps } from "./http/route.ts";
import { HttpServer } from "./http/server.ts";
import { EventSink } from "./ingest/sink.ts";
import { BUFFER_BYTES } from "./limits.ts";
import { MetadataListener } from "./metadata/listener.ts";
import { GatewayMetrics } from "./metrics.ts";
import type { GatewaySettings, ListenerSettings } from "./settings.ts";

export interface GatewayDeps {
  kube: Kube;
  cluster: Cluster;
  catalog: CatalogFollower;
  log: Log;
  clock: Clock;
  registry: Registry;
}

/** The gateway's role. It keeps nothing but caches, so any number of them can run side by side. */
export class Gateway {
  readonly #settings: GatewaySettings;
  readonly #deps: GatewayDeps;
  readonly #budgets = { http: new Budget(BUFFER_BYTES), metadata: new Budget(BUFFER_BYTES) };
  readonly #metrics: GatewayMetrics;
  #listeners: (HttpServer | MetadataListener)[] = [];
  #directory: Directory | undefined;

  constructor(settings: GatewaySettings, deps: GatewayDeps) {
    this.#settings = settings;
    this.#deps = deps;
    this.#metrics = new GatewayMetrics(deps.registry, this.#budgets);
  }

  /** An outage of Kafka leaves it ready: a 503 that says why serves a client better than no endpoint. */
  get ready(): boolean {
    return this.#directory !== undefined && this.#listeners.every(({ listening }) => listening);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { catalog, cluster, log } = this.#deps;
    const { http, metadata } = this.#settings;
    const shared = { log, metrics: this.#metrics, directory: () => this.#directory };
    this.#listeners = [
      ...(http ? [this.#httpServer(http, signal)] : []),
      ...(metadata ? [new MetadataListener(metadata, { ...shared, budget: this.#budgets.metadata })] : []),
    ];
    try {
      await together(signal, [
        (signal) =>
          catalog.run(signal, () => (this.#directory = catalog.current && new Directory(catalog.current))),
        ...this.#listeners.map((listener) => (signal: AbortSignal) => listener.run(signal)),
      ]);
    } finally {
      // Only now, so that the requests under way could still be acknowledged.
      cluster.connections.close();
    }
  }

  #httpServer(settings: ListenerSettings, stopping: AbortSignal): HttpServer {
    const { kube, cluster, log, clock } = this.#deps;
    const metrics = this.#metrics;
    const deps: RouteDeps = {
      ...{ cluster, metrics, stopping },
      home: this.#settings.kubernetesNamespace,
      strictEvents: this.#settings.strictEvents,
      namespaces: new Resources(kube, NAMESPACE),
      sink: new EventSink(cluster, clock),
      directory: () => {
        if (this.#directory === undefined) throw unavailable("The gateway has no catalog yet");
        return this.#directory;
      },
    };
    const routes = [createNamespaceRoute, listNamespacesRoute, ingestRoute, metadataRoute].map((it) =>
      it(deps),
    );
    const callers = new Callers(new Reviews(kube, this.#settings.tokenAudience));
    return new HttpServer(settings, routes, { callers, log, metrics, budget: this.#budgets.http });
  }
}
