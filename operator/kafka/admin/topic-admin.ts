import { alterPartitionReassignmentsV0, createPartitionsV3, createTopicsV7 } from "@platformatic/kafka";
import { deleteTopicsV6, describeConfigsV4, incrementalAlterConfigsV1 } from "@platformatic/kafka";
import { listPartitionReassignmentsV0 } from "@platformatic/kafka";
import { Backoff, retry } from "../../runtime/backoff.ts";
import { coalesce } from "../../runtime/coalesce.ts";
import { partitionsOf, type Cluster, type TopicMetadata, type TopicPartition } from "../cluster.ts";
import { checked, errorIn, hasCode, KafkaError } from "../errors.ts";
import { BATCH, sharedRequest } from "../network/shared-request.ts";
import { listOffsets } from "../offsets.ts";
import { topicIdOf, uuidOf } from "../topic-id.ts";

const TIMEOUT_MS = 30_000;
const OPENING_MS = 10_000;
const TOPIC_RESOURCE = 2;
const TOPIC_OVERRIDE = 1;
const [SET, DELETE] = [0, 1] as const;

export interface NewTopic {
  name: string;
  partitions: number;
  replicationFactor?: number;
  config: Record<string, string>;
}

export interface Configs {
  /** What applies to the topic, the broker's defaults included. */
  effective: Record<string, string>;
  /** What is set on the topic itself. */
  overrides: Record<string, string>;
}

export interface ConfigChange {
  name: string;
  /** A null removes the override. */
  changes: Record<string, string | null>;
}

/** The most records that each change adds to the controller's log. */
const recordsToCreate = ({ partitions, config }: NewTopic): number =>
  1 + partitions + Object.keys(config).length;
const recordsToAlter = ({ changes }: ConfigChange): number => Object.keys(changes).length;
const recordsToGrow = ({ count }: { count: number }): number => count;
const recordsToDelete = (): number => 1;

/**
 * Administers topics one at a time. Calls made together share a request, and Kafka's refusal of one topic
 * is that call's result and nobody else's.
 */
export class TopicAdmin {
  readonly cluster: Cluster;

  constructor(cluster: Cluster) {
    this.cluster = cluster;
  }

  readonly #describe = coalesce((names: string[]) => this.cluster.describe(names), 10 * BATCH);

  /** The topic as one broker knows it, which may be a moment behind the controller. */
  describe(name: string): Promise<TopicMetadata | undefined> {
    return this.#describeOrThrow(name).catch((error: unknown) => {
      if (isUnknown(error)) return undefined;
      throw error;
    });
  }

  /**
   * Waits for a topic that the controller has made to reach the broker that answers us, and then a while for its leaders
   * to open it. A transaction that meets an unopened partition is aborted, and that can hold up the broker's others too.
   */
  async awaitOpen(name: string): Promise<TopicMetadata> {
    const topic = await retry(TIMEOUT_MS, isUnknown, () => this.#describeOrThrow(name));
    const [deadline, backoff] = [performance.now() + OPENING_MS, new Backoff(5, 200)];
    const partitions = partitionsOf(name, topic.partitions.length);
    while ((await this.#isOpening(partitions)) && performance.now() < deadline) await backoff.wait();
    return topic;
  }

  readonly #isOpening = coalesce(async (topics: TopicPartition[][]) => {
    const starts = await listOffsets(this.cluster, topics.flat(), "start");
    return topics.map(({ length }) => starts.splice(0, length).some(isUnopened));
  });

  async #describeOrThrow(name: string): Promise<TopicMetadata> {
    const topic = await this.#describe(name);
    if (topic instanceof KafkaError) throw topic;
    return topic;
  }

  readonly configs = coalesce(
    async (topics: { name: string; keys: string[] }[]): Promise<(Configs | KafkaError)[]> => {
      const resources = topics.map(({ name, keys }) => ({
        resourceType: TOPIC_RESOURCE,
        resourceName: name,
        configurationKeys: keys,
      })) satisfies describeConfigsV4.DescribeConfigsRequestResource[];
      const { results } = await this.cluster.callAny("quick", describeConfigsV4.api, resources, false, false);
      return inOrder(
        topics,
        results,
        (it) => it.resourceName,
        ({ configs }) => toConfigs(configs),
      );
    },
    BATCH,
  );

  /** Asks the controller whether it would create the topic. */
  readonly validate = sharedRequest((topics: NewTopic[]) => this.#create(topics, true), recordsToCreate);

  readonly create = sharedRequest((topics: NewTopic[]) => this.#create(topics, false), recordsToCreate);

  readonly alterConfigs = sharedRequest(async (topics: ConfigChange[]) => {
    const resources = topics.map(
      ({ name, changes }): incrementalAlterConfigsV1.IncrementalAlterConfigsRequestResource => ({
        resourceType: TOPIC_RESOURCE,
        resourceName: name,
        configs: Object.entries(changes).map(([name, value]) =>
          value === null ? { name, configOperation: DELETE } : { name, configOperation: SET, value },
        ),
      }),
    );
    const { responses } = await this.cluster.callAny(
      "admin",
      incrementalAlterConfigsV1.api,
      resources,
      false,
    );
    return inOrder(topics, responses, (it) => it.resourceName, done);
  }, recordsToAlter);

  readonly growPartitions = sharedRequest(async (topics: { name: string; count: number }[]) => {
    const request = topics.map((topic) => ({ ...topic, assignments: null }));
    const { results } = await this.cluster.callController(
      "once",
      (it) => it.results,
      createPartitionsV3.api,
      request,
      TIMEOUT_MS,
      false,
    );
    return inOrder(topics, results, (it) => it.name, done);
  }, recordsToGrow);

  /** Deletes by id, so a topic that has since taken the name is safe. One that is gone already is no error. */
  readonly delete = sharedRequest(async (ids: string[]) => {
    const request = [...new Set(ids)].map((id) => ({ name: null, topicId: uuidOf(id) }));
    const { responses } = await this.cluster.callController(
      "freely",
      (it) => it.responses,
      deleteTopicsV6.api,
      request,
      TIMEOUT_MS,
    );
    const results = inOrder(
      ids.map((name) => ({ name })),
      responses,
      (it) => topicIdOf(it.topicId),
      done,
    );
    return results.map((error) => (hasCode(error, "UNKNOWN_TOPIC_ID") ? undefined : error));
  }, recordsToDelete);

  /** Whether a new topic of this name would get one replica when it asks for more, as with AutoMQ, whose storage is shared. */
  async keepsOneReplica(name: string, replicationFactor: number): Promise<boolean> {
    const verdict = await this.validate({ name, partitions: 1, replicationFactor, config: {} });
    return !(verdict instanceof KafkaError) && verdict.replicas === 1;
  }

  async isReassigning(name: string, partitions: number): Promise<boolean> {
    const topics = [{ name, partitionIndexes: Array.from({ length: partitions }, (_, index) => index) }];
    const reply = await this.cluster.callController(
      "freely",
      whole,
      listPartitionReassignmentsV0.api,
      TIMEOUT_MS,
      topics,
    );
    return checked(reply).topics.some((topic) => topic.partitions.length > 0);
  }

  /** Starts moving partitions to these replicas, by partition number. */
  async reassign(name: string, replicas: Map<number, number[]>): Promise<KafkaError | undefined> {
    const partitions = Array.from(replicas, ([partitionIndex, replicas]) => ({ partitionIndex, replicas }));
    const api = alterPartitionReassignmentsV0.api;
    const { responses } = checked(
      await this.cluster.callController("freely", whole, api, TIMEOUT_MS, true, [{ name, partitions }]),
    );
    return responses.flatMap((topic) => topic.partitions.flatMap((it) => errorIn(it, name) ?? []))[0];
  }

  async #create(
    topics: NewTopic[],
    validateOnly: boolean,
  ): Promise<({ id: string; replicas: number; configs: Configs } | KafkaError)[]> {
    // Kafka refuses every mention of a name that a request holds twice.
    const request = Array.from(new Map(topics.map((it) => [it.name, it])).values(), (topic) => ({
      name: topic.name,
      numPartitions: topic.partitions,
      replicationFactor: topic.replicationFactor ?? -1,
      assignments: [],
      configs: Object.entries(topic.config).map(([name, value]) => ({ name, value })),
    }));
    const reply = await this.cluster.callController(
      "once",
      (it) => it.topics,
      createTopicsV7.api,
      request,
      TIMEOUT_MS,
      validateOnly,
    );
    return inOrder(
      topics,
      reply.topics,
      (it) => it.name,
      ({ topicId, replicationFactor, configs }) => ({
        id: topicIdOf(topicId),
        replicas: replicationFactor,
        configs: toConfigs(configs ?? []),
      }),
    );
  }
}

const isUnknown = (error: unknown): boolean => hasCode(error, "UNKNOWN_TOPIC_OR_PARTITION");

const isUnopened = (error: unknown): boolean => isUnknown(error) || hasCode(error, "NOT_LEADER_OR_FOLLOWER");

const whole = <Reply>(reply: Reply): Reply[] => [reply];

const done = (): undefined => undefined;

function inOrder<Reply extends { errorCode: number }, Result>(
  asked: { name: string }[],
  replies: Reply[],
  nameOf: (reply: Reply) => string,
  toResult: (reply: Reply) => Result,
): (Result | KafkaError)[] {
  const byName = new Map(replies.map((reply) => [nameOf(reply), reply]));
  return asked.map(({ name }) => errorIn(byName.get(name), name) ?? toResult(checked(byName.get(name))));
}

function toConfigs(configs: { name: string; value?: string | null; configSource: number }[]): Configs {
  const collect = (list: typeof configs): Record<string, string> =>
    Object.fromEntries(list.map(({ name, value }) => [name, value ?? ""]));
  return {
    effective: collect(configs),
    overrides: collect(configs.filter((it) => it.configSource === TOPIC_OVERRIDE)),
  };
}
