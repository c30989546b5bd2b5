import { Problem } from "../../api/reasons.ts";
import { partitionsOf } from "../../kafka/cluster.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { deleteRecords } from "../../kafka/offsets.ts";
import type { Run, TopicEntry } from "../../ledger/entries.ts";
import { CONFIGS, ensureInternalTopic, type InternalTopicDeps } from "../../ledger/internal-topics.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import type { LedgerState } from "../../ledger/state.ts";
import type { Graph } from "../../plan/graph.ts";
import { stagesOf } from "../../protocol/stages.ts";
import type { KafkaTopic, StepTopics } from "../../protocol/topics.ts";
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

const topicsOf = ({ steps = [] }: Pick<Run, "steps">): KafkaTopic[] =>
  steps.flatMap(({ shuffle, changelog }) => [shuffle, changelog]);

/** Its kind, which a graph's further steps of that kind follow with their stage. */
function stepName({ stages }: Graph, stage: number): string {
  const kind = stages[stage]?.kind ?? "";
  return stages.findIndex((it) => it.kind === kind) === stage ? kind : `${kind}${stage}`;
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
    const { names } = this.#deps;
    const steps = graph.stages.flatMap(({ kind }, stage) =>
      kind === "source" ? [] : stepName(graph, stage),
    );
    if (steps.length === 0) return undefined;
    const tag = digest([ledger.ledgerId, output.id, output.epoch, partitions]).slice(0, 10);
    const ensure = (step: string, role: "shuffle" | "changelog"): Promise<StepTopics["shuffle"]> => {
      const name = names.stateTopic(output.kafkaName, tag, step, role);
      return ensureInternalTopic(this.#deps, { name, partitions, config: CONFIGS[role] });
    };
    const creating = steps.map((step) => [ensure(step, "shuffle"), ensure(step, "changelog")] as const);
    const results = await Promise.allSettled(creating.flat());
    const failure: unknown = results.find((it) => it.status === "rejected")?.reason;
    if (failure instanceof KafkaError && !failure.isPassing) {
      await this.#delete(results.flatMap((it) => (it.status === "fulfilled" ? it.value : [])));
      return refusedByKafka(failure.topic ?? `the state topics of ${output.kafkaName}`, failure);
    }
    return Promise.all(
      creating.map(async ([shuffle, changelog]) => ({ shuffle: await shuffle, changelog: await changelog })),
    );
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
    return this.#delete(topicsOf(run).filter(({ id }) => !keptIds.has(id)));
  }

  async #delete(topics: KafkaTopic[]): Promise<void> {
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
    const targets = [...state.table("pipeline").values()].flatMap(({ run, definition }) =>
      stagesOf({ ...run, definition }).flatMap(({ shuffle }, stage) =>
        shuffle === undefined
          ? []
          : partitionsOf(shuffle.kafkaName, shuffle.partitions).map((it) => {
              const offset = checkpoints.of(run.id, stage).get(it.partition)?.position ?? 0;
              return { ...it, id: shuffle.id, offset, key: `${shuffle.id} ${it.partition}` };
            }),
      ),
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
