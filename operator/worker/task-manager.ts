import { stagesOf } from "../protocol/stages.ts";
import type { Assignment, Claim } from "../protocol/assignment.ts";
import type { Catalog } from "../protocol/catalog.ts";
import { crashesRecord } from "../protocol/crashes.ts";
import { canRun } from "../protocol/features.ts";
import type { InternalNames } from "../protocol/internal-names.ts";
import { isSideRun, topicOfRun } from "../protocol/side-runs.ts";
import type { RegistryClient } from "../registry/client.ts";
import { SchemaCache } from "../registry/schema-cache.ts";
import { Notifier } from "../runtime/notifier.ts";
import { supervise } from "../runtime/supervise.ts";
import { sleep } from "../runtime/time.ts";
import { Checkpoints } from "./commit/checkpoints.ts";
import { coverage, unitsOf } from "./group/rebalance.ts";
import type { Activity } from "./isolation/crash-log.ts";
import { withCrash } from "./isolation/quarantine.ts";
import { Tenant } from "./isolation/tenant.ts";
import { RunningPipeline, type PipelineDeps } from "./running-pipeline.ts";
import { storeName } from "./state/state-folder.ts";
import type { AssignedPipeline, WorkerTask } from "./task.ts";
import { Lineages } from "./time/lineage.ts";

/** A join waits this long for the pipelines that are stopping, which spares a second one. */
const STOP_PATIENCE_MS = 500;
const TIDY_PAUSE_MS = 1000;

export interface TaskManagerDeps extends Omit<PipelineDeps, "crashFiled" | "allOffer"> {
  names: InternalNames;
  schemaRegistry: RegistryClient;
  sharedSubjects: readonly string[];
  rejoin: () => void;
}

interface View {
  catalog: Catalog;
  lineages: Lineages;
  /** By Kafka name, each topic's Namespace. */
  namespaces: Map<string, string>;
  checkpoints: Checkpoints;
}

/** Runs what both the catalog and the assignment name. A change in either touches only the pipelines that it concerns. */
export class TaskManager {
  readonly #deps: TaskManagerDeps & PipelineDeps;
  readonly #pipelines = new Map<string, RunningPipeline>();
  readonly #tenants = new Map<string, Tenant>();
  readonly #untidy = new Notifier();
  readonly #unreviewed = new Notifier();
  readonly #crashFiled = Promise.withResolvers<undefined>();
  #view: View | undefined;
  #assignment: Assignment | undefined;
  /** By run, the source partitions that it has had in this generation. A pipeline that is being edited keeps its place. */
  readonly #held = new Map<string, Set<string>>();
  #isClosed = false;
  #unfiledCrash: Activity | undefined;

  constructor(deps: TaskManagerDeps) {
    this.#deps = {
      ...deps,
      crashFiled: () => this.#crashFiled.promise,
      allOffer: (feature) => this.#assignment?.features?.includes(feature) ?? false,
    };
    this.#unfiledCrash = deps.crashLog.last;
    if (this.#unfiledCrash === undefined) this.#crashFiled.resolve(undefined);
  }

  get tasks(): Iterable<WorkerTask> {
    return this.#pipelines.values().flatMap(({ set }) => set?.tasks ?? []);
  }

  /** False if nothing runs, and not only by the tenants' own fault. */
  get canWork(): boolean {
    const healths = new Set(this.#pipelines.values().map(({ health }) => health));
    return healths.has("up") || !healths.has("blocked");
  }

  run(signal: AbortSignal): Promise<void> {
    const { log } = this.#deps;
    // It is not awaited, since it may hang on a dead broker.
    void supervise("Reading checkpoints", log, signal, () => this.#review(signal));
    return supervise("Removing old local state", log, signal, () => this.#tidy(signal));
  }

  onCatalog(catalog: Catalog): void {
    const [last, { names, metrics }] = [this.#view, this.#deps];
    const isSameTopic = last?.checkpoints.topicId === catalog.checkpointsId;
    if (!isSameTopic) last?.checkpoints.close();
    this.#view = {
      catalog,
      lineages: new Lineages(catalog, last?.lineages),
      namespaces: new Map(catalog.topics.map(({ kafkaName, namespace }) => [kafkaName, namespace])),
      checkpoints: isSameTopic
        ? last.checkpoints
        : new Checkpoints(this.#deps, names.checkpoints, catalog.checkpointsId),
    };
    const listed = new Set(catalog.pipelines.map(({ id }) => id));
    for (const { id } of last?.catalog.pipelines ?? []) if (!listed.has(id)) metrics.forget(id);
    this.#reconcile();
  }

  onAssigned(assignment: Assignment, isContinuous: boolean): void {
    const covers = coverage(assignment);
    for (const pipeline of this.#pipelines.values())
      if (pipeline.set !== undefined && !(isContinuous && covers(pipeline.set.assigned))) pipeline.lose();
    this.#assignment = assignment;
    // A run that is about to take its topic over comes back to where its state is.
    const paused = this.#view?.catalog.pipelines.filter(({ id, plan }) => isSideRun(id) && !plan) ?? [];
    for (const run of this.#held.keys()) if (!paused.some((it) => it.run === run)) this.#held.delete(run);
    this.#reconcile();
    this.#unreviewed.notify();
    const { units = [], pipelines = [] } = assignment.revoked ?? {};
    if (units.length + pipelines.length > 0) this.#deps.rejoin();
  }

  async claim(): Promise<Pick<Claim, "held" | "running">> {
    const stopping = [...this.#pipelines.values()].filter(({ isStopping }) => isStopping);
    await Promise.race([Promise.all(stopping.map(({ stopped }) => stopped)), sleep(STOP_PATIENCE_MS)]);
    const allAssigned = [...this.#pipelines.values()].flatMap(({ order, set, isStopping }) => [
      ...(order ? [order.assigned] : []),
      ...(set && isStopping ? [set.assigned] : []),
    ]);
    return {
      held: [...new Set([...this.#held.values().flatMap((units) => units), ...allAssigned.flatMap(unitsOf)])],
      running: [...new Set(allAssigned.map(({ id }) => id))],
    };
  }

  /** Commits what the pipelines have, and puts their state on disk. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#reconcile();
    await Promise.all(this.#pipelines.values().map(({ stopped }) => stopped));
    this.#view?.checkpoints.close();
  }

  #reconcile(): void {
    if (this.#view === undefined) return;
    const { checkpoints } = this.#view;
    const allAssigned = new Map(this.#assignedPipelines().map((assigned) => [assigned.id, assigned]));
    for (const [id, pipeline] of this.#pipelines) if (!allAssigned.has(id)) pipeline.follow(undefined);
    for (const [tenant, own] of Map.groupBy(allAssigned.values(), (assigned) => this.#tenantOf(assigned)))
      tenant.partitions = new Set(own.flatMap(unitsOf)).size;
    for (const [id, assigned] of allAssigned) {
      const known = this.#pipelines.get(id);
      const pipeline = known ?? new RunningPipeline(this.#deps, this.#tenantOf(assigned));
      this.#pipelines.set(id, pipeline);
      this.#held.set(
        assigned.run,
        new Set(unitsOf(assigned)).union(this.#held.get(assigned.run) ?? new Set()),
      );
      pipeline.follow({ assigned, checkpoints });
      if (known === undefined) void pipeline.run(() => this.#onEnd(id));
    }
    this.#untidy.notify();
  }

  /** A pipeline whose revision is not in our catalog waits: one of the two catalogs is about to change. */
  #assignedPipelines(): AssignedPipeline[] {
    if (this.#view === undefined || this.#isClosed) return [];
    const { catalog, lineages } = this.#view;
    const byRevision = new Map(
      this.#assignment?.pipelines.map(({ revision, partitions }) => [revision, partitions]),
    );
    const sides = [...this.#pipelines].filter(([id]) => isSideRun(id));
    // A run that has taken its topic over waits until it has let go of its stores under its earlier id.
    const isHeld = ({ id, run }: { id: string; run: string }): boolean =>
      sides.some(([other, { set }]) => other !== id && set?.assigned.run === run);
    return catalog.pipelines.flatMap(({ plan, ...pipeline }) => {
      const partitions = byRevision.get(pipeline.revision) ?? [];
      const tasks = partitions.flatMap((list, stage) => list.map((partition) => ({ stage, partition })));
      // A leader of the first release does not look at what a plan requires.
      if (plan === undefined || tasks.length === 0 || !canRun(plan) || isHeld(pipeline)) return [];
      return [
        { ...pipeline, plan, stages: stagesOf(plan), tasks, lineage: lineages.of({ ...pipeline, plan }) },
      ];
    });
  }

  #tenantOf({ id }: { id: string }): Tenant {
    const name = this.#view?.namespaces.get(topicOfRun(id)) ?? id;
    const tenant =
      this.#tenants.get(name) ??
      new Tenant(name, new SchemaCache(this.#deps.schemaRegistry, this.#deps.sharedSubjects));
    this.#tenants.set(name, tenant);
    return tenant;
  }

  #onEnd(id: string): void {
    this.#pipelines.delete(id);
    if (!this.#view?.namespaces.has(id)) this.#deps.metrics.forget(id);
    if (isSideRun(id)) this.#reconcile();
    this.#untidy.notify();
  }

  /** A worker that halts or quarantines a pipeline asks for a new generation, so that all the others look. */
  async #review(signal: AbortSignal): Promise<void> {
    await this.#unreviewed.wait(signal);
    if (this.#view === undefined || signal.aborted) return;
    try {
      const view = this.#view;
      if (this.#unfiledCrash !== undefined) await this.#fileCrash(view, this.#unfiledCrash);
      const table = await view.checkpoints.latest();
      for (const pipeline of this.#pipelines.values()) pipeline.review(table);
    } catch (error) {
      this.#unreviewed.notify();
      throw error;
    }
  }

  async #fileCrash({ catalog, namespaces, checkpoints }: View, activity: Activity): Promise<void> {
    const { crashLog, placement, clock, log, rejoin } = this.#deps;
    const table = await checkpoints.latest();
    const records = catalog.pipelines.flatMap(({ plan, ...listed }) => {
      const isOfNamespace =
        plan !== undefined && namespaces.get(topicOfRun(listed.id)) === activity.namespace;
      const crashes = isOfNamespace ? withCrash(table, { ...listed, plan }, activity, clock()) : undefined;
      if (crashes === undefined) return [];
      log.warn(
        { pipeline: listed.id, crashes: crashes.count },
        "The last worker here died while it ran a pipeline",
      );
      return crashesRecord(listed.id, crashes, clock());
    });
    if (records.length > 0) await placement.shared.report(records, { isLost: false });
    crashLog.forgetLast();
    this.#unfiledCrash = undefined;
    this.#crashFiled.resolve(undefined);
    if (records.length > 0) rejoin();
  }

  async #tidy(signal: AbortSignal): Promise<void> {
    await this.#untidy.wait(signal);
    if (this.#view === undefined || this.#assignment === undefined || this.#isClosed) return;
    const pipelines = [...this.#pipelines.values()];
    const allAssigned = pipelines.flatMap(({ order, set }) =>
      [order?.assigned ?? [], set?.assigned ?? []].flat(),
    );
    const stores = allAssigned.flatMap(({ run, stages, tasks }) =>
      tasks.flatMap(({ stage, partition }) =>
        stages[stage]?.changelog === undefined ? [] : storeName(run, stage, partition),
      ),
    );
    const [inUse, now] = [new Set(pipelines.map(({ tenant }) => tenant)), performance.now()];
    for (const [name, tenant] of this.#tenants)
      if (!inUse.has(tenant) && tenant.apartUntil < now) this.#tenants.delete(name);
    const runs = new Set(this.#view.catalog.pipelines.map(({ run }) => run));
    await this.#deps.stateFolder.tidy(stores, runs, this.#deps.clock());
    await sleep(TIDY_PAUSE_MS, signal);
  }
}
