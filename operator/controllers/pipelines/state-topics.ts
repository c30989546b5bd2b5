import { Problem } from "../../api/reasons.ts";
import { partitionsOf } from "../../kafka/cluster.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { deleteRecords } from "../../kafka/offsets.ts";
import type { PipelineEntry, Replacement, Run, TopicEntry } from "../../ledger/entries.ts";
import { CONFIGS, ensureInternalTopic, type InternalTopicDeps } from "../../ledger/internal-topics.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import type { LedgerState } from "../../ledger/state.ts";
import type { Graph } from "../../plan/graph.ts";
import {
  LIMIT_CONFIGS,
  limitsOf,
  MAX_SHUFFLED_BYTES,
  type KafkaTopic,
  type StepTopics,
} from "../../protocol/topics.ts";
import { digest } from "../../runtime/json.ts";
import { describeError, type Log } from "../../runtime/log.ts";
import { supervise } from "../../runtime/supervise.ts";
import { sleep } from "../../runtime/time.ts";
import { refusedByKafka } from "../explain.ts";
import type { WorkerGroup } from "../progress/worker-group.ts";

export interface StateTopicsDeps extends InternalTopicDeps {
  ledger: Ledger;
  workers: WorkerGroup;
  log: Log;
}

interface StateTopic {
  step: string;
  role: "shuffle" | "changelog";
  partitions: number;
}

type Difference = NonNullable<Replacement["difference"]>;

/** More than a shuffle adds to a record. */
const ENVELOPE_BYTES = 1024;

export const topicsOf = ({ steps = [] }: Pick<Run, "steps">): KafkaTopic[] =>
  steps.flatMap(({ shuffle, changelog }) => [shuffle, changelog]);

/** Each is named by its kind, which a graph's further steps of that kind follow with their stage. */
function stepsIn({ stages }: Graph): string[] {
  return stages.flatMap(({ kind }, stage) =>
    kind === "source" ? [] : stages.findIndex((it) => it.kind === kind) === stage ? kind : `${kind}${stage}`,
  );
}

const topicsFor = (steps: string[], partitions: number): StateTopic[] =>
  steps.flatMap((step) => (["shuffle", "changelog"] as const).map((role) => ({ step, role, partitions })));

function inPairs(topics: StepTopics["shuffle"][]): StepTopics[] | undefined {
  const pairs = topics.flatMap((shuffle, at) =>
    at % 2 === 0 ? { shuffle, changelog: topics[at + 1] as KafkaTopic } : [],
  );
  return pairs.length > 0 ? pairs : undefined;
}

/** The topics of its own that a pipeline's runs read, each with the run and the stage that does. */
function shufflesOf({ run, replacement }: PipelineEntry): [topic: KafkaTopic, run: string, stage: number][] {
  const ofRun = ({ id, sources, steps = [] }: Run): [KafkaTopic, string, number][] =>
    steps.map(({ shuffle }, step) => [shuffle, id, sources.length + step]);
  if (replacement?.difference === undefined) return ofRun(run);
  const { staging, step, run: id } = replacement.difference;
  return [...ofRun(run), ...ofRun(replacement.run), [staging, id, 1], [step.shuffle, id, 2]];
}

/** The shuffle and changelog topics of stateful runs. */
export class StateTopics {
  readonly #deps: StateTopicsDeps;
  /** By topic id and partition, the offset that each shuffle was last trimmed to. */
  #trimmed = new Map<string, number>();

  constructor(deps: StateTopicsDeps) {
    this.#deps = deps;
  }

  /**
   * Makes the topics for a run that is about to be recorded, all or none. `output` has the epoch of that run. Their names
   * follow from it, so a retry after a crash finds them, still empty, rather than leaving them behind.
   */
  async create(
    ledger: LedgerState,
    output: TopicEntry,
    graph: Graph,
    partitions: number,
  ): Promise<StepTopics[] | undefined | Problem> {
    const tag = [ledger.ledgerId, output.id, output.epoch, partitions];
    const made = await this.#create(output, tag, topicsFor(stepsIn(graph), partitions));
    return made instanceof Problem ? made : inPairs(made);
  }

  /** The same for a table's `nth` new run, with its staging topic and the topics of its difference. */
  async createBeside(
    ledger: LedgerState,
    output: TopicEntry,
    graph: Graph,
    partitions: number,
    nth: number,
  ): Promise<(Pick<Difference, "staging" | "step"> & Pick<Run, "steps">) | Problem> {
    const tag = [ledger.ledgerId, output.id, output.epoch, partitions, output.partitions, nth];
    const made = await this.#create(output, tag, [
      { step: "staging", role: "shuffle", partitions: output.partitions },
      ...topicsFor(["difference"], output.partitions),
      ...topicsFor(stepsIn(graph), partitions),
    ]);
    if (made instanceof Problem) return made;
    const [{ maxRowBytes = MAX_SHUFFLED_BYTES, ...staging }, ...rest] = made as [StepTopics["shuffle"]];
    const configs = await this.#deps.admin.configs({ name: staging.kafkaName, keys: LIMIT_CONFIGS });
    if (configs instanceof KafkaError) throw configs;
    // Each record must also pass the difference's shuffle, under a key.
    const limits = {
      ...limitsOf(configs.effective),
      maxMessageBytes: maxRowBytes - ENVELOPE_BYTES,
      compacted: true,
    };
    return {
      staging: { ...staging, limits },
      step: inPairs(rest)?.[0] as StepTopics,
      steps: inPairs(rest.slice(2)),
    };
  }

  async #create(
    output: TopicEntry,
    tag: unknown[],
    wanted: StateTopic[],
  ): Promise<StepTopics["shuffle"][] | Problem> {
    const creating = wanted.map(({ step, role, partitions }) => {
      const name = this.#deps.names.stateTopic(output.kafkaName, digest(tag).slice(0, 10), step, role);
      return ensureInternalTopic(this.#deps, { name, partitions, config: CONFIGS[role] });
    });
    const results = await Promise.allSettled(creating);
    const failure: unknown = results.find((it) => it.status === "rejected")?.reason;
    if (failure instanceof KafkaError && !failure.isPassing) {
      await this.deleteTopics(results.flatMap((it) => (it.status === "fulfilled" ? it.value : [])));
      return refusedByKafka(failure.topic ?? `the state topics of ${output.kafkaName}`, failure);
    }
    return Promise.all(creating);
  }

  async verify(run: Run): Promise<Problem | undefined> {
    const { admin } = this.#deps;
    const checking = topicsOf(run).map(async ({ kafkaName: name, id }) => {
      const found = await admin.describe(name);
      // One broker may be behind, so only the controller can say that a topic is gone.
      const intact = found
        ? found.id === id
        : hasCode(await admin.validate({ name, partitions: 1, config: {} }), "TOPIC_ALREADY_EXISTS");
      const message = `${name} held this run's state, and was deleted outside Millrace; raise spec.rebuild to compute the topic again.`;
      return intact ? undefined : new Problem("TopicRecreated", message);
    });
    return (await Promise.all(checking)).find((problem) => problem !== undefined);
  }

  /** Deletes the topics of `run`, but for those that `kept` has too. */
  delete(run: Pick<Run, "steps">, kept: Pick<Run, "steps"> = {}): Promise<void> {
    const keptIds = new Set(topicsOf(kept).map(({ id }) => id));
    return this.deleteTopics(topicsOf(run).filter(({ id }) => !keptIds.has(id)));
  }

  async deleteTopics(topics: KafkaTopic[]): Promise<void> {
    const refusals = await Promise.all(topics.map(({ id }) => this.#deps.admin.delete(id)));
    const refusal = refusals.find((it) => it !== undefined);
    if (refusal !== undefined) throw refusal;
  }

  /** Deletes from each shuffle what its readers have committed. */
  run(intervalMs: number, signal: AbortSignal): Promise<void> {
    return supervise("Trimming shuffles", this.#deps.log, signal, async () => {
      await sleep(intervalMs, signal);
      await this.#trim();
    });
  }

  async #trim(): Promise<void> {
    const { admin, ledger, workers, log } = this.#deps;
    const { state } = await ledger.open();
    const checkpoints = await workers.checkpoints();
    const targets = [...state.table("pipeline").values()]
      .flatMap(shufflesOf)
      .flatMap(([shuffle, run, stage]) =>
        partitionsOf(shuffle.kafkaName, shuffle.partitions).map((it) => {
          const offset = checkpoints.of(run, stage).get(it.partition)?.position ?? 0;
          return { ...it, id: shuffle.id, offset, key: `${shuffle.id} ${it.partition}` };
        }),
      );
    const moved = targets.filter(({ key, offset }) => offset > (this.#trimmed.get(key) ?? 0));
    if (moved.length === 0) return;
    await admin.cluster.describe(moved.map(({ topic }) => topic));
    // One that is offline, gone or refused must not keep the others from being trimmed.
    const ready = new Set(
      moved.filter((it) => admin.cluster.known(it.topic)?.id === it.id && admin.cluster.leaderOf(it)),
    );
    const trim = (partitions: typeof moved): Promise<void> => deleteRecords(admin.cluster, partitions);
    const failure = ready.size > 0 ? await trim([...ready]).catch((error: unknown) => error) : undefined;
    for (const [topic, partitions] of failure ? Map.groupBy(ready, (it) => it.topic) : []) {
      await trim(partitions).catch((error: unknown) => {
        log.warn({ topic, error: describeError(error) }, "Cannot trim a shuffle; trying again later");
        for (const it of partitions) ready.delete(it);
      });
    }
    this.#trimmed = new Map(
      targets.map((it) => [it.key, ready.has(it) ? it.offset : (this.#trimmed.get(it.key) ?? 0)]),
    );
  }
}
