import type { Registry } from "prom-client";
import type { Cluster } from "../kafka/cluster.ts";
import type { CatalogFollower } from "../protocol/catalog-follower.ts";
import type { Catalog } from "../protocol/catalog.ts";
import type { InternalNames } from "../protocol/internal-names.ts";
import type { RegistryClient } from "../registry/client.ts";
import type { Log } from "../runtime/log.ts";
import { Notifier } from "../runtime/notifier.ts";
import { together } from "../runtime/supervise.ts";
import type { Clock } from "../runtime/time.ts";
import { loadParser } from "../sql/parse.ts";
import { OffsetExporter } from "./commit/offset-exporter.ts";
import { Preflight } from "./commit/preflight.ts";
import { GroupMembership } from "./group/membership.ts";
import { CrashLog } from "./isolation/crash-log.ts";
import { Placement } from "./isolation/placement.ts";
import { Scheduler } from "./isolation/scheduler.ts";
import { Watchdog } from "./isolation/watchdog.ts";
import { WorkerMetrics } from "./metrics.ts";
import { StateFolder } from "./state/state-folder.ts";
import { TaskManager } from "./task-manager.ts";
import type { Saved } from "./task.ts";

/** Far longer than any record's budget allows, on any machine. */
const LEAST_HANG_MS = 15_000;

export interface WorkerDeps {
  cluster: Cluster;
  catalog: CatalogFollower;
  names: InternalNames;
  log: Log;
  clock: Clock;
  registry: Registry;
  sessionTimeoutMs: number;
  stateDir: string;
  schemaRegistry: RegistryClient;
  sharedSubjects: readonly string[];
}

/** One member of the workers' group: it follows the catalog and its assignment, and runs what the two name. */
export class Worker {
  readonly #deps: WorkerDeps;
  readonly #watchdog = new Watchdog();
  readonly #firstCatalog = new Notifier();
  readonly #stateFolder: StateFolder;
  readonly #crashLog: CrashLog;
  readonly #metrics: WorkerMetrics;
  readonly #exporter: OffsetExporter;
  readonly #membership: GroupMembership;
  readonly #placement: Placement;
  readonly #manager: TaskManager;
  #revisions = "";

  constructor(deps: WorkerDeps) {
    const { cluster, names, log, catalog } = (this.#deps = deps);
    const stateFolder = (this.#stateFolder = new StateFolder(deps.stateDir));
    const crashLog = (this.#crashLog = new CrashLog(stateFolder, log));
    const metrics = (this.#metrics = new WorkerMetrics(deps.registry, {
      tasks: () => this.#manager.tasks,
      isReady: () => this.ready,
    }));
    const scheduler = new Scheduler({
      enter: () => this.#watchdog.tick(),
      leave: (isIdle) => {
        this.#watchdog.tick();
        if (isIdle) crashLog.clear();
      },
    });
    const common = { ...deps, stateFolder, crashLog, metrics, scheduler };
    this.#exporter = new OffsetExporter(cluster, names, log);
    this.#membership = new GroupMembership({
      ...deps,
      pipelines: () => catalog.current?.pipelines ?? [],
      claim: () => this.#manager.claim(),
      onAssigned: (assignment, isContinuous) => this.#manager.onAssigned(assignment, isContinuous),
    });
    this.#placement = new Placement(
      {
        ...common,
        checkpointsTopic: names.checkpoints,
        fence: (producer, isLost) => this.#membership.fence(producer, isLost),
        onCommitted: (saved) => this.#onCommitted(saved),
      },
      names.workerTransactionPrefix,
    );
    this.#manager = new TaskManager({
      ...common,
      placement: this.#placement,
      preflight: new Preflight(cluster, names.checkpoints),
      rejoin: () => this.#membership.rejoin(),
    });
  }

  /** Whether it has the latest catalog and a place in the group, and can run pipelines. */
  get ready(): boolean {
    return this.#membership.isSeated && !this.#deps.catalog.isRefusing && this.#manager.canWork;
  }

  /** On abort it commits what it has, and leaves the group so that its tasks move at once. */
  async run(signal: AbortSignal): Promise<void> {
    const { catalog, cluster, sessionTimeoutMs } = this.#deps;
    await loadParser();
    this.#watchdog.start(Math.max(LEAST_HANG_MS, sessionTimeoutMs));
    const follow = async (): Promise<void> => {
      await catalog.run(signal, () => this.#onCatalog());
      await this.#manager.close();
    };
    const keepSeat = async (done: AbortSignal): Promise<void> => {
      await this.#firstCatalog.wait(done);
      await this.#membership.run(done);
    };
    // Heartbeats and transactions go on through the last commit, so they stop with `follow` and not with the signal.
    await together(new AbortController().signal, [
      follow,
      keepSeat,
      (done) => this.#placement.run(done),
      (done) => this.#manager.run(done),
      (done) => this.#exporter.run(done),
    ]);
    this.#crashLog.close();
    await Promise.allSettled([
      this.#placement.sweep(),
      this.#exporter.flush(),
      this.#membership.leave(),
      this.#stateFolder.close(),
      this.#watchdog.stop(),
    ]);
    cluster.connections.close();
  }

  #onCatalog(): void {
    const { current } = this.#deps.catalog;
    if (current === undefined) return;
    this.#manager.onCatalog(current);
    this.#firstCatalog.notify();
    const revisions = revisionsOf(current);
    if (revisions !== this.#revisions) this.#membership.rejoin();
    this.#revisions = revisions;
  }

  #onCommitted(saved: Saved[]): void {
    this.#exporter.note(saved);
    this.#metrics.committed(saved);
    for (const { task, after } of saved.filter(({ after }) => after.halt !== undefined)) {
      this.#deps.log.warn(
        { pipeline: task.assigned.id, error: after.halt?.message },
        "A pipeline has halted",
      );
      // A new generation makes every worker read the checkpoints again, and so stop its part of the pipeline.
      this.#membership.rejoin();
    }
  }
}

function revisionsOf({ checkpointsId, pipelines }: Catalog): string {
  return [checkpointsId, ...pipelines.map(({ revision }) => revision)].join();
}
