/** Wires the roles to the world. It is the one place that knows them all. */
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { collectDefaultMetrics, Histogram, Registry } from "prom-client";
import { registryOf } from "./cli/registry-settings.ts";
import { installationOf, type Role, type Settings } from "./cli/settings.ts";
import type { OperatorSettings } from "./controllers/operator.ts";
import { gatewaySettings } from "./gateway/settings.ts";
import { Cluster } from "./kafka/cluster.ts";
import { trustedCas } from "./kafka/settings.ts";
import { Kube } from "./kube/client.ts";
import { CatalogFollower } from "./protocol/catalog-follower.ts";
import { InternalNames } from "./protocol/internal-names.ts";
import { RegistryClient } from "./registry/client.ts";
import { serveHealth } from "./runtime/health.ts";
import { createLog, type Log } from "./runtime/log.ts";
import { together } from "./runtime/supervise.ts";

/** Kubernetes waits 30 s by default. Stopping at any point is safe, so there is no need to wait for a dead broker. */
const STOP_DEADLINE_MS = 10_000;

interface Running {
  readonly ready: boolean;
  run(signal: AbortSignal): Promise<void>;
}

export async function runRoles(roles: readonly Role[], settings: Settings): Promise<void> {
  const log = createLog(settings.logLevel);
  const registry = new Registry();
  const kube = new Kube(settings.kubeconfig);
  const connect = connector(settings, registry);
  const installation = installationOf(settings);
  const schemaRegistry = new RegistryClient(registryOf(settings));

  const gateway = gatewaySettings(settings);
  const listens = (gateway.http ?? gateway.metadata) !== undefined;
  const wanted = roles.filter((role) => role !== "gateway" || listens);
  if (wanted.length === 0) throw new Error("Give the gateway --http-address, --metadata-address, or both.");

  const create = async (role: Role): Promise<Running> => {
    const deps = { log: log.child({ role }), clock: Date.now, registry };
    // Each role is loaded only now, so that none pays for another's code in time or in memory.
    if (role === "operator") {
      const { Operator } = await import("./controllers/operator.ts");
      return new Operator(operatorSettings(settings), { ...deps, kube, connect, schemaRegistry });
    }
    const catalog = new CatalogFollower(kube, installation, deps.log);
    const stateDir = join(settings.stateDir ?? join(homedir(), ".cache", "millrace"), installation.name);
    const reading = {
      ...deps,
      cluster: connect(),
      catalog,
      schemaRegistry,
      sharedSubjects: settings.sharedSubjects,
    };
    if (role === "gateway") {
      const { Gateway } = await import("./gateway/gateway.ts");
      return new Gateway(gateway, { ...reading, kube, stateDir: join(stateDir, "gateway") });
    }
    const { Worker } = await import("./worker/worker.ts");
    const names = new InternalNames(installation.name);
    return new Worker({ ...reading, names, stateDir, sessionTimeoutMs: settings.sessionTimeout });
  };
  const running = await Promise.all(wanted.map(create));
  const jobs = running.map((role) => (signal: AbortSignal) => role.run(signal));

  const { healthAddress } = settings;
  if (healthAddress !== undefined) {
    collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 500 });
    jobs.push((signal) =>
      serveHealth(healthAddress, registry, () => running.every((role) => role.ready), signal),
    );
  }
  log.info({ roles: wanted, installation: installation.name }, "Starting");
  await together(stopSignal(log), jobs);
  log.info("Stopped");
}

function operatorSettings(settings: Settings): OperatorSettings {
  const { sasl, tls, bootstrap } = settings.kafka;
  // An OAuth client's id is not its principal, which the broker takes from the token.
  const username = sasl?.mechanism === "OAUTHBEARER" ? undefined : sasl?.username;
  return {
    installation: installationOf(settings),
    defaultNamespace: settings.defaultNamespace,
    resyncIntervalMs: settings.resyncInterval,
    statusIntervalMs: settings.statusInterval,
    progressDeadlineMs: settings.progressDeadline,
    internalReplicationFactor: settings.internalReplicationFactor,
    principal: username && `User:${username}`,
    sharedSubjects: settings.sharedSubjects,
    workerPrincipal: settings.workerPrincipal,
    gatewayPrincipal: settings.gatewayPrincipal,
    usersEndpoint: {
      bootstrap: (settings.usersBootstrap ?? bootstrap)
        .map(({ host, port }) => `${isIPv6(host) ? `[${host}]` : host}:${port}`)
        .join(),
      tls: settings.usersTls ?? tls !== undefined,
      readCa: () => trustedCas(tls),
    },
  };
}

function connector({ kafka }: Settings, registry: Registry): () => Cluster {
  const calls = new Histogram({
    name: "millrace_kafka_request_duration_seconds",
    help: "Requests to Kafka, by API and by whether a reply came.",
    labelNames: ["api", "result"],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
    registers: [registry],
  });
  return () =>
    new Cluster(kafka, (api, seconds, failed) =>
      calls.observe({ api, result: failed ? "failed" : "answered" }, seconds),
    );
}

function stopSignal(log: Log): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGTERM", "SIGINT"]) {
    process.once(name, () => {
      log.info({ signal: name }, "Stopping");
      stop.abort();
      setTimeout(() => process.exit(), STOP_DEADLINE_MS).unref();
    });
  }
  return stop.signal;
}
