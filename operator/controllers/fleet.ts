import { Problem, type Outcome } from "../api/reasons.ts";
import { inputsOf, type CatalogPipeline, type Plan } from "../catalog/catalog.ts";
import type { Cluster } from "../kafka/cluster.ts";
import { KafkaError } from "../kafka/errors.ts";
import { describeGroup } from "../kafka/group-admin.ts";
import type { InternalNames } from "../ledger/internal-names.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { coalesce } from "../runtime/coalesce.ts";
import type { Log } from "../runtime/log.ts";
import { supervise, together } from "../runtime/supervise.ts";
import { sleep } from "../runtime/time.ts";
import { assignments } from "../stream/assignment.ts";
import { CheckpointLog } from "../stream/checkpoint-log.ts";
import type { Checkpoint, CheckpointTable } from "../stream/checkpoint.ts";
import { subject } from "./subjects.ts";

const TAIL_WAIT_MS = 5000;
/** Under load there is a checkpoint every few milliseconds, and no status needs each. */
const TAIL_PAUSE_MS = 50;
const GROUP_POLL_MS = 5000;
const STOP_POLL_MS = 200;

export interface FleetDeps {
  cluster: Cluster;
  names: InternalNames;
  ledger: Ledger;
  log: Log;
  wake: (subject: string) => void;
  signal: AbortSignal;
  progressDeadlineMs: number;
}

/** What the workers are doing, as their checkpoints and their group tell. They write nothing to Kubernetes. */
export class Fleet {
  readonly #deps: FleetDeps;
  #checkpoints: CheckpointLog | undefined;
  #loading: Promise<CheckpointLog> | undefined;
  #hasWorkers = false;

  constructor(deps: FleetDeps) {
    this.#deps = deps;
  }

  run(signal: AbortSignal): Promise<void> {
    const { log } = this.#deps;
    const tail = async (): Promise<void> => {
      await (await this.#log()).reader.poll(TAIL_WAIT_MS);
      await sleep(TAIL_PAUSE_MS, signal);
    };
    const watchGroup = async (): Promise<void> => {
      await this.#survey(undefined);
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
    const current = await this.#currentTasks(pipeline);
    const halt = firstSetback(current, "halt");
    if (halt !== undefined) return halt;
    if (!this.#hasWorkers) await this.#survey(undefined);
    if (!this.#hasWorkers)
      return new Problem("NoWorker", "No worker is running; start one with millrace worker.");
    const trouble = firstSetback(current, "trouble");
    if (trouble !== undefined) return trouble;
    if (current.length < inputsOf(plan).reduce((sum, { partitions }) => sum + partitions, 0))
      return new Problem("Pending", "Waiting for the workers to start this revision.");
    const sources = new Set(plan.sources.map(({ kafkaName }) => kafkaName));
    return {
      reason: "Ready",
      message: `Filling ${plan.output.kafkaName} from ${[...sources].join(" and ")}.`,
    };
  }

  /** What workers have reported against this revision, if anything. */
  async troubleOf(pipeline: CatalogPipeline): Promise<Problem | undefined> {
    const current = await this.#currentTasks(pipeline);
    return firstSetback(current, "halt") ?? firstSetback(current, "trouble");
  }

  async #currentTasks({ run, revision }: CatalogPipeline): Promise<Checkpoint[]> {
    return (await this.checkpoints()).tasksOf(run).filter((task) => task.revision === revision);
  }

  /** Returns nothing once no transaction of this stopped pipeline can commit any more. */
  async awaitStop({ id, revision }: CatalogPipeline): Promise<Problem | undefined> {
    const waiting = new Problem("Pending", `Waiting for the workers to stop filling ${id}.`, STOP_POLL_MS);
    const { stopped, end } = await this.#stopEvidence(undefined);
    if (stopped !== "all" && !stopped.has(revision)) return waiting;
    // A transaction that passed its fence before the generation changed has a checkpoint below `end`.
    const { reader } = await this.#log();
    for (let tries = 0; reader.position < end && tries < 5; tries++) await sleep(TAIL_PAUSE_MS);
    return reader.position < end ? waiting : undefined;
  }

  readonly #stopEvidence = coalesce(async (calls: undefined[]) => {
    const { settled, assignments: shares } = await this.#survey(undefined);
    const named = settled ? shares.flatMap((share) => assignments.decode(share).stopped) : [];
    const stopped = shares.length === 0 ? ("all" as const) : new Set(named);
    const end = await (await this.#log()).reader.highWatermark();
    return calls.map(() => ({ stopped, end }));
  });

  readonly #survey = coalesce(async (calls: undefined[]) => {
    const { cluster, names, wake } = this.#deps;
    const group = await describeGroup(cluster, names.fleetGroup);
    const hasWorkers = group.assignments.length > 0;
    if (hasWorkers !== this.#hasWorkers) wake(subject.fleet);
    this.#hasWorkers = hasWorkers;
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
    return (this.#checkpoints = checkpoints);
  }
}

function firstSetback(tasks: Checkpoint[], kind: "halt" | "trouble"): Problem | undefined {
  const setback = tasks.find((task) => task[kind])?.[kind];
  return setback && new Problem(setback.reason, setback.message);
}
