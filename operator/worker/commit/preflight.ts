import { MARKER_CONFIGS, refusesTransactions } from "../../api/marker-config.ts";
import { TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import { noLeader, partitionsOf, type Cluster } from "../../kafka/cluster.ts";
import { KafkaError } from "../../kafka/errors.ts";
import { inputsOf, outputsOf, type Plan } from "../../protocol/catalog.ts";
import type { TaskError } from "../../protocol/checkpoint.ts";
import { coalesce } from "../../runtime/coalesce.ts";
import { taskErrorOf } from "../task-errors.ts";

/** Finds out before a pipeline starts whether Kafka would refuse its writes, which spares an aborted transaction. */
export class Preflight {
  readonly #cluster: Cluster;
  readonly #admin: TopicAdmin;
  readonly #checkpointsTopic: string;

  constructor(cluster: Cluster, checkpointsTopic: string) {
    this.#cluster = cluster;
    this.#admin = new TopicAdmin(cluster);
    this.#checkpointsTopic = checkpointsTopic;
  }

  /** It also looks up the leaders of all the plan's topics. */
  readonly obstacleTo = coalesce(async (plans: Plan[]) => {
    const topics = plans.flatMap((plan) => [...inputsOf(plan), ...outputsOf(plan)]);
    const tenantsOwn = new Set(plans.flatMap((plan) => [plan.output.kafkaName, plan.deadLetters.kafkaName]));
    const [described, refusals] = await Promise.all([
      this.#cluster.describe([...topics.map(({ kafkaName }) => kafkaName), this.#checkpointsTopic]),
      Promise.all(tenantsOwn.values().map(async (name) => [name, await this.#refusalOf(name)] as const)),
    ]);
    const failures = new Map(
      described.flatMap((it) => (it instanceof KafkaError ? [[it.topic, it] as const] : [])),
    );
    const refused = new Map(refusals);
    return plans.map(
      (plan) =>
        this.#unreachable(plan, failures) ??
        refused.get(plan.output.kafkaName) ??
        refused.get(plan.deadLetters.kafkaName),
    );
  });

  #unreachable(plan: Plan, failures: Map<string | undefined, KafkaError>): TaskError | undefined {
    for (const { kafkaName: topic, id, partitions } of outputsOf(plan)) {
      const offline = partitionsOf(topic, partitions).find((it) => !this.#cluster.leaderOf(it));
      let failure = failures.get(topic);
      // Writes go by name, so this is what keeps them out of a topic that has since taken it.
      if (this.#cluster.known(topic)?.id !== id)
        failure ??= new KafkaError("UNKNOWN_TOPIC_ID", "It was deleted and made again.");
      if (offline !== undefined) failure ??= noLeader(offline);
      if (failure !== undefined) return taskErrorOf(`Cannot write to ${topic}`, failure);
    }
    return undefined;
  }

  async #refusalOf(name: string): Promise<TaskError | undefined> {
    const configs = await this.#admin.configs({ name, keys: MARKER_CONFIGS });
    // An operator of the first release grants no right to read them.
    const message = configs instanceof KafkaError ? undefined : refusesTransactions(name, configs.effective);
    return message === undefined
      ? undefined
      : { reason: "KafkaUnavailable", shownAs: "InvalidConfig", message };
  }
}
