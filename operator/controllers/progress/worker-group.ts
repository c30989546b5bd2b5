import { Problem, REASONS, type Outcome } from "../../api/reasons.ts";
import { describeGroup } from "../../kafka/admin/group-admin.ts";
import type { Cluster } from "../../kafka/cluster.ts";
import { KafkaError } from "../../kafka/errors.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { assignments } from "../../protocol/assignment.ts";
import { inputsOf, type Catalog, type CatalogPipeline, type Plan } from "../../protocol/catalog.ts";
import { CheckpointLog } from "../../protocol/checkpoint-log.ts";
import type { Checkpoint, CheckpointTable } from "../../protocol/checkpoint.ts";
import { CRASHES_TO_QUARANTINE } from "../../protocol/crashes.ts";
import { missingFeatures } from "../../protocol/features.ts";
import type { InternalNames } from "../../protocol/internal-names.ts";
import { topicOfRun } from "../../protocol/side-runs.ts";
import { coalesce } from "../../runtime/coalesce.ts";
import { sameJson } from "../../runtime/json.ts";
import type { Log } from "../../runtime/log.ts";
import { supervise, together } from "../../runtime/supervise.ts";
import { sleep } from "../../runtime/time.ts";
import { subject } from "../subjects.ts";
import { Stall, type TaskProgress } from "./stalls.ts";

const TAIL_WAIT_MS = 5000;
/** Under load there is a checkpoint every few milliseconds, and no status needs each. */
const TAIL_PAUSE_MS = 50;
const GROUP_POLL_MS = 5000;
const STOP_POLL_MS = 200;

export interface WorkerGroupDeps {
  cluster: Cluster;
  names: InternalNames;
  ledger: Ledger;
  log: Log;
  wake: (subject: string) => void;
  signal: AbortSignal;
  progressDeadlineMs: number;
}

/** What the workers are doing, as their checkpoints and their group tell. They write nothing to Kubernetes. */
export class WorkerGroup {
  readonly #deps: WorkerGroupDeps;
  #checkpoints: CheckpointLog | undefined;
  #loading: Promise<CheckpointLog> | undefined;
  #hasWorkers = false;
  /** Those that every worker has, as of the last settled group. */
  #features: string[] | undefined;
  /** By run. */
  #stalls = new Map<string, Stall>();
  /**
   * By revision, the end of the checkpoint topic when the group was first seen to have stopped it. A reader might never
   * reach an end that was taken anew at each look, since other pipelines may always have a transaction open.
   */
  #stops = new Map<string, number>();

  constructor(deps: WorkerGroupDeps) {
    this.#deps = deps;
  }

  run(signal: AbortSignal): Promise<void> {
    const { log } = this.#deps;
    const tail = async (): Promise<void> => {
      await (await this.#log()).reader.poll(TAIL_WAIT_MS);
      await sleep(TAIL_PAUSE_MS, signal);
    };
    const watchGroup = async (): Promise<void> => {
      await this.#describe(undefined);
      await sleep(GROUP_POLL_MS, signal);
    };
    return together(signal, [
      (signal) => supervise("Reading checkpoints", log, signal, tail),
      (signal) => supervise("Describing the workers' group", log, signal, watchGroup),
    ]);
  }

  async checkpoints(): Promise<CheckpointTable> {
    return (await this.#log()).table;
  }

  /** Ready once every task has committed under this revision, which it does before it has any record. */
  async progressOf(pipeline: CatalogPipeline, plan: Plan): Promise<Outcome> {
    const setback = await this.setbackOf(pipeline, plan);
    if (setback !== undefined) return setback;
    const current = await this.#currentTasks(pipeline);
    if (current.length < inputsOf(plan).reduce((sum, { partitions }) => sum + partitions, 0))
      return new Problem("Pending", "Waiting for the workers to start this revision.");
    const sources = new Set(plan.sources.map(({ kafkaName }) => kafkaName));
    return {
      reason: "Ready",
      message: `Filling ${plan.output.kafkaName} from ${[...sources].join(" and ")}.`,
    };
  }

  /** What keeps the workers from running this revision, if anything. */
  async setbackOf(pipeline: CatalogPipeline, plan: Plan): Promise<Problem | undefined> {
    const current = await this.#currentTasks(pipeline);
    const stop = await this.#stopOf(pipeline, current);
    if (stop !== undefined) return stop;
    if (!this.#hasWorkers) await this.#describe(undefined);
    if (!this.#hasWorkers)
      return new Problem("NoWorker", "No worker is running; start one with millrace worker.");
    return this.#lackFor(plan) ?? firstError(current, "trouble") ?? this.#stallOf(pipeline);
  }

  /** What workers have reported against this revision, if anything. */
  async troubleOf(pipeline: CatalogPipeline): Promise<Problem | undefined> {
    const current = await this.#currentTasks(pipeline);
    const lack = pipeline.plan && this.#lackFor(pipeline.plan);
    const trouble = lack ?? firstError(current, "trouble") ?? this.#stallOf(pipeline);
    return (await this.#stopOf(pipeline, current)) ?? trouble;
  }

  /** How often `noteProgress` should be called. */
  get progressIntervalMs(): number {
    return this.#deps.progressDeadlineMs / 4;
  }

  /** Takes a measure of all the pipelines that should be running. Any other starts afresh when it is next among them. */
  noteProgress(pipelines: { id: string; run: string; tasks: TaskProgress[] }[]): void {
    const [last, { progressDeadlineMs, wake }] = [this.#stalls, this.#deps];
    this.#stalls = new Map();
    for (const { id, run, tasks } of pipelines) {
      const stall = last.get(run) ?? new Stall(progressDeadlineMs);
      const before = stall.task;
      stall.observe(tasks, performance.now());
      this.#stalls.set(run, stall);
      if (stall.task !== before) wake(subject.progress(topicOfRun(id)));
    }
  }

  /** What keeps workers from running the pipeline until it is edited. */
  async #stopOf(pipeline: CatalogPipeline, current: Checkpoint[]): Promise<Problem | undefined> {
    const table = await this.checkpoints();
    const broken = table.tasksOf(pipeline.run).find(({ unreadable }) => unreadable !== undefined);
    if (broken !== undefined) {
      const fact = `A checkpoint of partition ${broken.partition} cannot be read (${broken.unreadable ?? ""})`;
      return new Problem("RebuildRequired", `${fact}. Unless a newer release wrote it, raise spec.rebuild.`);
    }
    const crashes = table.isQuarantined(pipeline) ? table.crashesOf(pipeline.id) : undefined;
    if (crashes === undefined) return firstError(current, "halt");
    const topic = pipeline.plan && inputsOf(pipeline.plan)[crashes.stage]?.kafkaName;
    return new Problem(
      "Quarantined",
      `A worker died or hung ${CRASHES_TO_QUARANTINE} times while it ran this pipeline, the last time before offset ` +
        `${crashes.until} of ${topic ?? "its source"}, partition ${crashes.partition}. Nothing is lost; edit the spec to try again.`,
    );
  }

  #lackFor({ requires }: Plan): Problem | undefined {
    const missing = this.#features === undefined ? [] : missingFeatures(requires, this.#features);
    if (missing.length === 0) return undefined;
    return new Problem(
      "WorkerTooOld",
      `A worker in the group lacks ${missing.join(" and ")}; upgrade all the workers.`,
    );
  }

  #stallOf({ run }: CatalogPipeline): Problem | undefined {
    const task = this.#stalls.get(run)?.task;
    if (task === undefined) return undefined;
    return new Problem(
      "NoProgress",
      `Records have waited in ${task} for over ${this.#deps.progressDeadlineMs / 1000} s, and no worker has committed any. ` +
        "A long restore ends by itself; otherwise check the workers' readiness and logs.",
    );
  }

  async #currentTasks({ run, revision }: CatalogPipeline): Promise<Checkpoint[]> {
    return (await this.checkpoints()).tasksOf(run).filter((task) => task.revision === revision);
  }

  /** Returns nothing once no transaction of these stopped runs can commit any more. */
  async awaitStop(...runs: CatalogPipeline[]): Promise<Problem | undefined> {
    return (await Promise.all(runs.map((run) => this.#awaitStop(run)))).find((it) => it !== undefined);
  }

  /** Call with each catalog before it is published. A revision that leaves it may run and be stopped again. */
  noteCatalog({ pipelines }: Catalog): void {
    const listed = new Set(pipelines.map(({ revision }) => revision));
    this.#stops = new Map(this.#stops.entries().filter(([revision]) => listed.has(revision)));
  }

  async #awaitStop({ id, revision }: CatalogPipeline): Promise<Problem | undefined> {
    const waiting = new Problem(
      "Pending",
      `Waiting for the workers to stop filling ${topicOfRun(id)}.`,
      STOP_POLL_MS,
    );
    const end = await this.#stopEvidence(revision);
    if (end === undefined) return waiting;
    // A transaction that passed its fence before the generation changed has a checkpoint below `end`.
    const { reader } = await this.#log();
    for (let tries = 0; reader.position < end && tries < 5; tries++) await sleep(TAIL_PAUSE_MS);
    return reader.position < end ? waiting : undefined;
  }

  /** If the group has stopped the revision, the end of the checkpoint topic since then. Finding that takes a write. */
  readonly #stopEvidence = coalesce(async (revisions: string[]) => {
    const { settled, assignments: encoded } = await this.#describe(undefined);
    const named = new Set(settled ? encoded.flatMap((it) => assignments.decode(it).stopped) : []);
    const isStopped = (revision: string): boolean => encoded.length === 0 || named.has(revision);
    const { reader } = await this.#log();
    const stops = this.#stops;
    if (settled || encoded.length === 0)
      for (const revision of revisions) if (!named.has(revision)) stops.delete(revision);
    const isNew = (revision: string): boolean => isStopped(revision) && !stops.has(revision);
    const end = revisions.some(isNew) ? await reader.highWatermark() : undefined;
    return revisions.map((revision) => {
      if (end !== undefined && named.has(revision)) stops.set(revision, stops.get(revision) ?? end);
      return isStopped(revision) ? (stops.get(revision) ?? end) : undefined;
    });
  });

  readonly #describe = coalesce(async (calls: undefined[]) => {
    const { cluster, names, wake } = this.#deps;
    const group = await describeGroup(cluster, names.workerGroup);
    const hasWorkers = group.assignments.length > 0;
    // Every member's assignment has the same, and that of a leader of the first release has none.
    const [first] = group.settled ? group.assignments : [];
    const features = first ? (assignments.decode(first).features ?? []) : this.#features;
    if (hasWorkers !== this.#hasWorkers || !sameJson(features, this.#features)) wake(subject.workers);
    [this.#hasWorkers, this.#features] = [hasWorkers, features];
    return calls.map(() => group);
  });

  /** It is read to its end before anyone looks, or a new leader would report every pipeline as not started. */
  async #log(): Promise<CheckpointLog> {
    const { checkpointsId } = (await this.#deps.ledger.open()).state;
    if (this.#checkpoints?.topicId === checkpointsId) return this.#checkpoints;
    const loaded = await (this.#loading ??= this.#load(checkpointsId).finally(
      () => (this.#loading = undefined),
    ));
    if (loaded.topicId !== checkpointsId)
      throw new KafkaError("UNKNOWN_TOPIC_ID", "The checkpoint topic was replaced.");
    return loaded;
  }

  async #load(topicId: string): Promise<CheckpointLog> {
    const { cluster, names, wake, signal } = this.#deps;
    const checkpoints = new CheckpointLog(cluster, names.checkpoints, topicId, (pipeline) =>
      wake(subject.progress(pipeline)),
    );
    await checkpoints.reader.catchUp(signal);
    this.#stops = new Map();
    return (this.#checkpoints = checkpoints);
  }
}

function firstError(tasks: Checkpoint[], kind: "halt" | "trouble"): Problem | undefined {
  const taskError = tasks.find((task) => task[kind])?.[kind];
  if (taskError === undefined) return undefined;
  const { reason, shownAs = reason, message } = taskError;
  return new Problem(Object.hasOwn(REASONS, shownAs) ? (shownAs as Problem["reason"]) : reason, message);
}
