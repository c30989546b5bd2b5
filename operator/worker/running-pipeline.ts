import type { Cluster } from "../kafka/cluster.ts";
import { checkpointRecord, type CheckpointTable, type TaskError } from "../protocol/checkpoint.ts";
import { PARTIALS, SPLIT_RECORDS } from "../protocol/features.ts";
import { sameJson } from "../runtime/json.ts";
import type { Log } from "../runtime/log.ts";
import { Notifier } from "../runtime/notifier.ts";
import { sleep, type Clock } from "../runtime/time.ts";
import type { Checkpoints } from "./commit/checkpoints.ts";
import type { Preflight } from "./commit/preflight.ts";
import { compilationKey, CompiledPipeline } from "./compiled-pipeline.ts";
import type { CrashLog } from "./isolation/crash-log.ts";
import type { Placement } from "./isolation/placement.ts";
import { openCrashes } from "./isolation/quarantine.ts";
import { Account, type Scheduler } from "./isolation/scheduler.ts";
import type { Tenant } from "./isolation/tenant.ts";
import type { WorkerMetrics } from "./metrics.ts";
import { startTasks } from "./start-tasks.ts";
import { flushTask } from "./state/flusher.ts";
import { DiskError } from "./state/local-store.ts";
import type { StateFolder } from "./state/state-folder.ts";
import { FailureHistory, Refusal, REPORT_AFTER_MS, taskErrorOf } from "./task-errors.ts";
import { TaskSet, type Failure, type Probation } from "./task-set.ts";
import { checkpointOf, type AssignedPipeline } from "./task.ts";

/** For how long a pipeline that has failed, or is suspected of a crash, runs by itself. */
const PROBATION_MS = 60_000;
/** A pipeline counts as down once it has failed for this long, and as up again once it has run for that long. */
const HEALTH_MS = { down: 10_000, up: 5000, starting: 60_000 };

export interface PipelineDeps {
  cluster: Cluster;
  log: Log;
  clock: Clock;
  scheduler: Scheduler;
  placement: Placement;
  preflight: Preflight;
  stateFolder: StateFolder;
  crashLog: CrashLog;
  metrics: WorkerMetrics;
  /** Resolves once the last worker's crash, if there was one, is on record. */
  crashFiled: () => Promise<void>;
  /** Whether every worker in the group has the feature. */
  allOffer: (feature: string) => boolean;
}

/** What a worker should run of a pipeline. */
export interface Order {
  assigned: AssignedPipeline;
  checkpoints: Checkpoints;
}

/** Keeps this worker's tasks of one pipeline running: it starts them, moves them, and starts them again after a failure. */
export class RunningPipeline {
  readonly tenant: Tenant;
  order: Order | undefined;
  /** From the moment that it reads its checkpoints until nothing of it is left to commit. */
  set: TaskSet | undefined;
  /** Resolves when the tasks that are running now have stopped, and their state is on disk. Never rejects. */
  stopped: Promise<unknown> = Promise.resolve();

  readonly #deps: PipelineDeps;
  readonly #account: Account;
  readonly #probation: Probation = { apartUntil: 0, suspectUntil: 0 };
  #compiled: CompiledPipeline | undefined;
  #attempt = new AbortController();
  #phase: { name: "starting" | "parked" | "failed" | "running"; since: number } = {
    name: "parked",
    since: 0,
  };
  #history = new FailureHistory();
  #isWorkersFault = false;
  #unreported: TaskError | undefined;

  constructor(deps: PipelineDeps, tenant: Tenant) {
    this.#deps = deps;
    this.tenant = tenant;
    this.#account = new Account(tenant.account);
  }

  /** The tasks stop, and start again, only if the order differs in more than what is upstream. */
  follow(order: Order | undefined): void {
    const last = this.order;
    if (last !== undefined && order !== undefined && isSame(last, order)) {
      last.assigned.lineage = order.assigned.lineage;
    } else {
      if (last?.assigned.revision !== order?.assigned.revision)
        [this.#history, this.#unreported] = [new FailureHistory(), undefined];
      this.order = order;
      this.#attempt.abort();
    }
    this.#useFeatures();
  }

  #useFeatures(): void {
    const [pipeline, { allOffer }] = [this.#compiled?.pipeline, this.#deps];
    if (pipeline === undefined) return;
    pipeline.splitsRecords = allOffer(SPLIT_RECORDS);
    // A run of the first release, which stored no stages, stays fit to be rolled back to it.
    pipeline.combines = allOffer(PARTIALS) && this.order?.assigned.plan.stages !== undefined;
  }

  /** Another worker may have had the tasks, so whatever is in memory is void. */
  lose(): void {
    if (this.set !== undefined) this.set.isLost = true;
    this.#attempt.abort();
  }

  /** Acts on a halt or a quarantine that another worker has committed, or on the end of one. */
  review(table: CheckpointTable): void {
    const { name } = this.#phase;
    if (this.order === undefined || name === "starting") return;
    if (mustPark(table, this.order.assigned) !== (name === "parked")) this.#attempt.abort();
  }

  get isStopping(): boolean {
    return this.#phase.name === "running" && this.#attempt.signal.aborted;
  }

  /** Whether it runs, or else whether the cause would stop any pipeline on this worker. */
  get health(): "up" | "down" | "blocked" {
    const [now, { name, since }, history] = [performance.now(), this.#phase, this.#history];
    if (name === "parked") return "down";
    if (name === "starting" && now - since > HEALTH_MS.starting) return "blocked";
    const hasRecovered =
      name === "running" && (this.set?.hasCommitted === true || now - since > HEALTH_MS.up);
    if (hasRecovered || !history.isRecent(now) || now - history.since < HEALTH_MS.down) return "up";
    return this.#isWorkersFault ? "blocked" : "down";
  }

  /** Resolves, in the same step as it finds that, when it has no order. Never rejects. */
  async run(onEnd: () => void): Promise<void> {
    for (let order; (order = this.order) !== undefined;) {
      const { signal } = (this.#attempt = new AbortController());
      const set = (this.set = new TaskSet(order.assigned, this.tenant, this.#probation));
      this.#enter("starting");
      try {
        await this.#runOnce(order.checkpoints, set, signal);
      } catch (error) {
        if (!signal.aborted) set.fail({ error, blame: "nobody" });
      }
      this.set = undefined;
      if (set.failure !== undefined && this.order?.assigned.revision === order.assigned.revision)
        await this.#afterFailure(set, set.failure, signal);
    }
    onEnd();
  }

  async #runOnce(checkpoints: Checkpoints, set: TaskSet, signal: AbortSignal): Promise<void> {
    const { preflight, crashFiled, clock } = this.#deps;
    const { assigned } = set;
    await crashFiled();
    const [table, obstacle] = await Promise.all([checkpoints.latest(), preflight.obstacleTo(assigned.plan)]);
    signal.throwIfAborted();
    if (mustPark(table, assigned)) {
      this.#enter("parked");
      await new Notifier().wait(signal);
    } else if (this.#unreported !== undefined) {
      await this.#report(table, set, this.#unreported);
      await sleep(Math.max(0, this.#history.retryAt - performance.now()), signal);
    } else if (obstacle !== undefined) {
      set.fail({ error: new Refusal(obstacle), blame: "own" });
    } else {
      if (openCrashes(table, assigned, clock()) !== undefined)
        this.#probation.apartUntil = this.#probation.suspectUntil = performance.now() + PROBATION_MS;
      this.#enter("running");
      await (this.stopped = this.#runTasks(checkpoints, table, set, signal));
    }
  }

  /** Never rejects. */
  async #runTasks(
    { watermarks }: Checkpoints,
    table: CheckpointTable,
    set: TaskSet,
    stop: AbortSignal,
  ): Promise<void> {
    const { placement, scheduler, crashLog, metrics } = this.#deps;
    const ended = new AbortController();
    const signal = AbortSignal.any([stop, ended.signal]);
    const inSlice = <Result>(work: () => Result): Promise<Result> =>
      scheduler.run(this.#account, () => {
        crashLog.noteStart(this.tenant.name, set.assigned);
        return work();
      });
    const goesOn = (): boolean => !stop.aborted && set.failure === undefined;
    try {
      const compiled = await inSlice(() => this.#compile(set.assigned));
      set.writeTo = compiled.writeTo;
      const hasNeighbour = (): boolean => scheduler.hasNeighbour(this.#account);
      await startTasks({ ...this.#deps, watermarks, table, compiled, inSlice, hasNeighbour }, set, signal);
      metrics.starts.inc({ pipeline: set.assigned.id });
      while (goesOn()) {
        const session = placement.sessionOf(set);
        session.attach(set);
        while (goesOn() && !placement.isMisplaced(set)) await set.changed.wait(stop);
        await session.detach(set);
      }
      ended.abort();
      if (!set.isRolledBack && !(set.failure?.error instanceof DiskError))
        for (const task of set.tasks) await flushTask(task, (_, work) => inSlice(work));
    } catch (error) {
      if (!stop.aborted) set.fail({ error, blame: "own" });
    } finally {
      ended.abort();
      watermarks.remove(set);
      this.#enter("starting");
    }
  }

  #compile(assigned: AssignedPipeline): CompiledPipeline {
    const { clock, metrics } = this.#deps;
    if (this.#compiled?.key !== compilationKey(assigned)) {
      this.#compiled = new CompiledPipeline(assigned, this.tenant, clock);
      metrics.compilations.inc();
    }
    this.#compiled.pipeline.halt = undefined;
    this.#useFeatures();
    return this.#compiled;
  }

  async #afterFailure(
    { assigned, tasks }: TaskSet,
    { error, blame }: Failure,
    signal: AbortSignal,
  ): Promise<void> {
    // With the culprit set apart, its neighbours have no reason to back off.
    if (blame === "neighbour") return;
    const [now, history] = [performance.now(), this.#history];
    const what = error instanceof DiskError ? "keep the state of" : "fill";
    const taskError = taskErrorOf(`Cannot ${what} ${assigned.id}`, error);
    history.add(now);
    this.#enter("failed");
    this.#isWorkersFault = blame === "nobody" || error instanceof DiskError;
    const reason = taskError.shownAs ?? taskError.reason;
    this.#deps.log.warn(
      { pipeline: assigned.id, reason, error: taskError.message },
      "Setting a pipeline aside",
    );
    if (blame === "own" && tasks.length > 0) {
      this.#probation.apartUntil = Math.max(this.#probation.apartUntil, now + PROBATION_MS);
      if (this.tenant.putOnProbation(now)) this.#deps.placement.review();
    }
    const isLasting = taskError.shownAs !== undefined || now - history.since >= REPORT_AFTER_MS;
    if (blame === "own" && isLasting) this.#unreported = taskError;
    else await sleep(history.retryAt - now, signal);
  }

  async #report(table: CheckpointTable, set: TaskSet, trouble: TaskError): Promise<void> {
    const { assigned } = set;
    const records = assigned.tasks.flatMap((task) => {
      const saved = checkpointOf(table, assigned, task);
      const troubled = { ...saved, revision: assigned.revision, halt: undefined, trouble };
      return sameJson(saved, troubled) ? [] : checkpointRecord(assigned, task, troubled, this.#deps.clock());
    });
    this.#unreported = undefined;
    this.#enter("failed");
    if (records.length > 0) await this.#deps.placement.shared.report(records, set);
  }

  #enter(name: "starting" | "parked" | "failed" | "running"): void {
    this.#phase = { name, since: performance.now() };
  }
}

function isSame(a: Order, b: Order): boolean {
  return (
    a.checkpoints === b.checkpoints &&
    compilationKey(a.assigned) === compilationKey(b.assigned) &&
    sameJson(a.assigned.tasks, b.assigned.tasks)
  );
}

/** Whether the pipeline must not run as it stands. The operator tells why, from the same records. */
function mustPark(table: CheckpointTable, assigned: AssignedPipeline): boolean {
  const isStopped = table
    .tasksOf(assigned.run)
    .some(
      ({ halt, revision, unreadable }) =>
        unreadable ?? (halt !== undefined && revision === assigned.revision),
    );
  return isStopped || !table.isCurrent(assigned) || table.isQuarantined(assigned);
}
