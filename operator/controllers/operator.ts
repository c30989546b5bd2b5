import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Registry } from "prom-client";
import { DERIVED_KINDS, NAMESPACE, refOf } from "../api/kinds.ts";
import { DEFAULT_NAMESPACE } from "../api/namespace.ts";
import type { Installation } from "../catalog/installation.ts";
import { CatalogPublisher } from "../catalog/publisher.ts";
import { TopicAdmin } from "../kafka/admin/topic-admin.ts";
import type { Cluster } from "../kafka/cluster.ts";
import { KafkaError } from "../kafka/errors.ts";
import type { Kube } from "../kube/client.ts";
import { Election } from "../kube/election.ts";
import { Resources } from "../kube/resources.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { LedgerSession } from "../ledger/session.ts";
import type { Catalog } from "../protocol/catalog.ts";
import { InternalNames } from "../protocol/internal-names.ts";
import { ReconcileLoop } from "../reconcile/loop.ts";
import { LoopMetrics } from "../reconcile/metrics.ts";
import type { RegistryClient } from "../registry/client.ts";
import type { Log } from "../runtime/log.ts";
import { supervise, together } from "../runtime/supervise.ts";
import { sleep, type Clock } from "../runtime/time.ts";
import { loadParser } from "../sql/parse.ts";
import { Access } from "./access/access.ts";
import type { Endpoint } from "./access/binding.ts";
import { Users } from "./access/users.ts";
import { DerivedController } from "./derived-controller.ts";
import { explain } from "./explain.ts";
import { NamespaceController } from "./namespace-controller.ts";
import { LostRuns } from "./pipelines/lost-runs.ts";
import { Pipelines } from "./pipelines/pipelines.ts";
import { SideWork } from "./pipelines/side-work.ts";
import { StateTopics } from "./pipelines/state-topics.ts";
import { Cuts } from "./progress/cuts.ts";
import { LagReporter } from "./progress/lag-reporter.ts";
import { WorkerGroup } from "./progress/worker-group.ts";
import { Quotas } from "./quotas.ts";
import { Schemas } from "./schemas/schemas.ts";
import type { Services } from "./services.ts";
import { subject, subjectsOf } from "./subjects.ts";
import { Claims } from "./topics/claims.ts";
import { Topics } from "./topics/topics.ts";

export interface OperatorSettings {
  installation: Installation;
  defaultNamespace: boolean;
  resyncIntervalMs: number;
  statusIntervalMs: number;
  progressDeadlineMs: number;
  internalReplicationFactor: number | undefined;
  /** The operator's own, where its login tells. */
  principal: string | undefined;
  sharedSubjects: readonly string[];
  workerPrincipal: string | undefined;
  gatewayPrincipal: string | undefined;
  usersEndpoint: Endpoint;
}

export interface OperatorDeps {
  kube: Kube;
  /** Each term of leadership has connections of its own, which end with it. */
  connect: () => Cluster;
  log: Log;
  clock: Clock;
  registry: Registry;
  schemaRegistry: RegistryClient;
}

/** The operator's role: it stands for election, and reconciles while it leads. */
export class Operator {
  readonly #settings: OperatorSettings;
  readonly #deps: OperatorDeps;
  readonly #election: Election;
  readonly #metrics: LoopMetrics;

  constructor(settings: OperatorSettings, deps: OperatorDeps) {
    const lease = { namespace: settings.installation.kubernetesNamespace, name: "millrace-operator" };
    this.#settings = settings;
    this.#deps = deps;
    this.#election = new Election(deps.kube, deps.log, lease, `${hostname()}_${randomUUID()}`);
    this.#metrics = new LoopMetrics(deps.registry);
  }

  /** A standby is ready too, or a rolling update would wait for it for ever. */
  get ready(): boolean {
    return this.#election.inTouch;
  }

  async run(signal: AbortSignal): Promise<void> {
    await loadParser();
    await this.#election.run(signal, (term) => this.#lead(term));
  }

  async #lead(signal: AbortSignal): Promise<void> {
    const { kube, log, clock, connect } = this.#deps;
    const { installation, resyncIntervalMs, statusIntervalMs } = this.#settings;
    const cluster = connect();
    // Whatever is under way fails at once, and nothing more can reach Kafka.
    signal.addEventListener("abort", () => cluster.connections.close());

    const mayWrite = (): boolean => this.#election.leads && !signal.aborted;
    const loop = new ReconcileLoop({ kube, log, clock, metrics: this.#metrics, explain, mayWrite });
    const publisher = new CatalogPublisher(kube, installation, log);
    const services = this.#services(cluster, loop, publisher, mayWrite, signal);
    const controllers = [
      new NamespaceController(services),
      ...DERIVED_KINDS.map((kind) => new DerivedController(kind, services)),
    ];
    const prepare = (session: LedgerSession, catalog: Catalog): Promise<void> => {
      services.workers.noteCatalog(catalog);
      return services.access.grantRoles(session);
    };
    await together(signal, [
      (signal) => loop.run(controllers, resyncIntervalMs, signal),
      (signal) => publisher.run(services.ledger, prepare, signal),
      (signal) => services.workers.run(signal),
      (signal) => services.lagReporter.run(statusIntervalMs, signal),
      (signal) => services.stateTopics.run(statusIntervalMs, signal),
      (signal) => this.#keepHouse(services, signal),
    ]);
  }

  #services(
    cluster: Cluster,
    loop: ReconcileLoop,
    publisher: CatalogPublisher,
    mayWrite: () => boolean,
    signal: AbortSignal,
  ): Services {
    const { log, clock } = this.#deps;
    const { installation, principal, workerPrincipal, resyncIntervalMs, internalReplicationFactor } =
      this.#settings;
    const { progressDeadlineMs } = this.#settings;
    const { wake, findResource } = loop;
    const names = new InternalNames(installation.name);
    const admin = new TopicAdmin(cluster);
    const ledger = new Ledger({
      ...{ cluster, admin, names, signal, replicationFactor: internalReplicationFactor },
      assertLeading: () => {
        if (!mayWrite()) throw new KafkaError("PRODUCER_FENCED", "This operator no longer leads.");
      },
      onChange: (change, before) => subjectsOf(change, before).forEach(wake),
      onStored: publisher.refresh,
      onOpened: ({ unreadable }) => {
        for (const [entry, fault] of unreadable)
          log.error({ entry, fault }, "An entry of the ledger cannot be read");
        wake(subject.ledger);
      },
    });
    const workers = new WorkerGroup({ cluster, names, ledger, log, wake, signal, progressDeadlineMs });
    const quotas = new Quotas(installation.quotas);
    const topics = new Topics(admin, installation, quotas);
    const stateTopics = new StateTopics({
      admin,
      names,
      ledger,
      workers,
      log,
      replicationFactor: internalReplicationFactor,
    });
    const { sharedSubjects } = this.#settings;
    const schemas = new Schemas({
      client: this.#deps.schemaRegistry,
      sharedSubjects,
      maxAgeMs: resyncIntervalMs / 2,
      wake,
      mayWrite,
    });
    const lostRuns = new LostRuns(cluster, names, signal);
    const pipelines = new Pipelines({
      admin,
      names,
      workers,
      topics,
      schemas,
      stateTopics,
      lostRuns,
      findResource,
      clock,
    });
    const ownPrincipals = [principal, workerPrincipal].filter((it) => it !== undefined);
    return {
      ...{ installation, ledger, workers, topics, schemas, stateTopics, quotas, findResource },
      pipelines,
      sideWork: new SideWork({
        admin,
        workers,
        stateTopics,
        clock,
        cuts: new Cuts({ cluster, workers, wake, signal }),
      }),
      claims: new Claims(admin, installation, pipelines),
      lagReporter: new LagReporter({ cluster, ledger, workers, log, wake }),
      access: new Access({
        cluster,
        names,
        topicPrefix: installation.topicPrefix,
        workerPrincipal,
        gatewayPrincipal: this.#settings.gatewayPrincipal,
        allowWildcardPrincipal: installation.allowWildcardPrincipal,
        ownPrincipals,
        quotas,
        wake,
        maxAgeMs: resyncIntervalMs / 4,
      }),
      users: new Users({
        ...{ cluster, installation, quotas, kube: this.#deps.kube, endpoint: this.#settings.usersEndpoint },
        ownPrincipals: ownPrincipals.concat(this.#settings.gatewayPrincipal ?? []),
      }),
      membersOf: (namespace) =>
        loop
          .resources()
          .filter(({ spec }) => (spec as { namespace?: unknown } | undefined)?.namespace === namespace)
          .map(refOf),
    };
  }

  async #keepHouse({ ledger, claims }: Services, signal: AbortSignal): Promise<void> {
    const { kube, log } = this.#deps;
    const { installation, resyncIntervalMs } = this.#settings;
    let lacksDefault = this.#settings.defaultNamespace;
    await supervise("Checking the installation", log, signal, async () => {
      if (lacksDefault)
        await new Resources(kube, NAMESPACE).createIfAbsent(
          installation.kubernetesNamespace,
          DEFAULT_NAMESPACE,
        );
      lacksDefault = false;
      await sleep(resyncIntervalMs, signal);
      await ledger.verify();
      await claims.sweep(await ledger.open());
    });
  }
}
