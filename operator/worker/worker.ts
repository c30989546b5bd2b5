import type { Registry } from "prom-client";
import type { Catalog } from "../catalog/catalog.ts";
import type { CatalogFollower } from "../catalog/follower.ts";
import type { Cluster } from "../kafka/cluster.ts";
import type { InternalNames } from "../ledger/internal-names.ts";
import { Bell } from "../runtime/bell.ts";
import type { Log } from "../runtime/log.ts";
import { together } from "../runtime/supervise.ts";
import type { Clock } from "../runtime/time.ts";
import { loadParser } from "../sql/parse.ts";
import { CrashLog } from "./crash-log.ts";
import { GroupSeat } from "./group-seat.ts";
import { WorkerMetrics } from "./metrics.ts";
import { Mirror } from "./mirror.ts";
import { Placement } from "./placement.ts";
import { Preflight } from "./preflight.ts";
import { Scheduler } from "./scheduler.ts";
import { StateFolder } from "./state-folder.ts";
import { TaskManager } from "./task-manager.ts";
import type { Saved } from "./task.ts";
import { Watchdog } from "./watchdog.ts";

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
}

/** One member of the fleet: it follows the catalog, keeps a place in the group, and runs what the two name. */
export class Worker {
  readonly #deps: WorkerDeps;
  readonly #watchdog = new Watchdog();
  readonly #firstCatalog = new Bell();
  readonly #stateFolder: StateFolder;
  readonly #crashLog: CrashLog;
  readonly #metrics: WorkerMetrics;
  readonly #mirror: Mirror;
  readonly #seat: GroupSeat;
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
    this.#mirror = new Mirror(cluster, names, log);
    this.#seat = new GroupSeat({
      ...deps,
      pipelines: () => catalog.current?.pipelines ?? [],
      claim: () => this.#manager.claim(),
      onAssigned: (assignment, isContinuous) => this.#manager.onAssigned(assignment, isContinuous),
    });
    this.#placement = new Placement(
      {
        ...common,
        checkpointsTopic: names.checkpoints,
        fence: (transactor, isLost) => this.#seat.fence(transactor, isLost),
        onCommitted: (saved) => this.#onCommitted(saved),
      },
      names.workerTransactionPrefix,
    );
    this.#manager = new TaskManager({
      ...common,
      placement: this.#placement,
      preflight: new Preflight(cluster, names.checkpoints),
      rejoin: () => this.#seat.rejoin(),
    });
  }

  /** Whether it has the latest catalog and a place in the group, and can run pipelines. */
  get ready(): boolean {
    return this.#seat.isSeated && !this.#deps.catalog.isRefusing && this.#manager.canWork;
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
      await this.#seat.run(done);
    };
    // Heartbeats and transactions go on through the last commit, so they stop with `follow` and not with the signal.
    await together(new AbortController().signal, [
      follow,
      keepSeat,
      (done) => this.#placement.run(done),
      (done) => this.#manager.run(done),
      (done) => this.#mirror.run(done),
    ]);
    this.#crashLog.close();
    await Promise.allSettled([
      this.#placement.sweep(),
      this.#mirror.flush(),
      this.#seat.leave(),
      this.#stateFolder.close(),
      this.#watchdog.stop(),
    ]);
    cluster.connections.close();
  }

  #onCatalog(): void {
    const { current } = this.#deps.catalog;
    if (current === undefined) return;
    this.#manager.onCatalog(current);
    this.#firstCatalog.ring();
    const revisions = revisionsOf(current);
    if (revisions !== this.#revisions) this.#seat.rejoin();
    this.#revisions = revisions;
  }

  #onCommitted(saved: Saved[]): void {
    this.#mirror.note(saved);
    this.#metrics.committed(saved);
    for (const { task, after } of saved.filter(({ after }) => after.halt !== undefined)) {
      this.#deps.log.warn({ pipeline: task.share.id, error: after.halt?.message }, "A pipeline has halted");
      // A new generation makes every worker read the checkpoints again, and so stop its part of the pipeline.
      this.#seat.rejoin();
    }
  }
}

function revisionsOf({ checkpointsId, pipelines }: Catalog): string {
  return [checkpointsId, ...pipelines.map(({ revision }) => revision)].join();
}
