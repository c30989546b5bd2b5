import { createAPI, findCoordinatorV4, metadataV12, type API } from "@platformatic/kafka";
import { retry } from "../runtime/backoff.ts";
import { checked, errorIn, hasCode, KafkaError, suspendStacks } from "./errors.ts";
import { Connections, type CallObserver, type Lane } from "./network/connections.ts";
import type { Address, KafkaSettings } from "./settings.ts";
import { topicIdOf } from "./topic-id.ts";

export interface Broker extends Address {
  nodeId: number;
  rack?: string | null;
}

export interface TopicMetadata {
  id: string;
  /** By partition number. A leader of -1 means that the partition is offline. */
  partitions: { leader: number; replicas: number[]; isr: number[] }[];
}

export interface TopicPartition {
  topic: string;
  partition: number;
}

/** The library makes an error, and formats its stack, for each topic that does not exist. */
const metadataApi = createAPI<metadataV12.MetadataRequest, metadataV12.MetadataResponse>(
  3,
  12,
  metadataV12.createRequest,
  (...args) => {
    const resumeStacks = suspendStacks();
    try {
      return metadataV12.parseResponse(...args);
    } finally {
      resumeStacks();
    }
  },
);

const COORDINATOR_TYPES = { group: 0, transaction: 1 };
const COORDINATOR_MOVED = ["NOT_COORDINATOR", "COORDINATOR_NOT_AVAILABLE"];
const COORDINATOR_BUSY = ["COORDINATOR_LOAD_IN_PROGRESS", "CONCURRENT_TRANSACTIONS"];
const COORDINATOR_PATIENCE_MS = 5000;

/** A Kafka cluster: which brokers there are, and which of them leads or coordinates what. */
export class Cluster {
  readonly connections: Connections;
  readonly #bootstrap: Address[];
  readonly #topics = new Map<string, TopicMetadata>();
  readonly #leaderEpochs = new WeakMap<TopicMetadata, number[]>();
  readonly #coordinators = new Map<string, Address>();
  #brokers = new Map<number, Broker>();
  #lastAnswered: Address | undefined;
  #controllerId = -1;
  /** With ZooKeeper no broker passes a request on to the controller. */
  #mustCallController = false;

  constructor(settings: KafkaSettings, observe?: CallObserver) {
    this.connections = new Connections(settings, observe);
    this.#bootstrap = settings.bootstrap;
  }

  /** The brokers that were up at the last `describe`. */
  get brokers(): Broker[] {
    return [...this.#brokers.values()];
  }

  /** Calls any broker that answers. Only for requests that are safe to repeat. */
  async callAny<Args extends unknown[], Reply>(
    lane: Lane,
    api: API<Args, Reply>,
    ...args: Args
  ): Promise<Reply> {
    let failure: unknown;
    for (const address of this.#candidates()) {
      try {
        const reply = await this.connections.call(address, lane, api, ...args);
        this.#lastAnswered = address;
        return reply;
      } catch (error) {
        failure = error;
      }
    }
    throw failure;
  }

  /** Calls the broker that last answered, and no other. A repeat of some requests is refused because of the first. */
  callOnce<Args extends unknown[], Reply>(lane: Lane, api: API<Args, Reply>, ...args: Args): Promise<Reply> {
    const [address] = this.#candidates();
    if (address === undefined) throw new KafkaError("NETWORK", "No broker's address is known.");
    return this.connections.call(address, lane, api, ...args);
  }

  /** For a request that only the controller carries out. `items` are the parts of a reply that say if it was another broker. */
  async callController<Args extends unknown[], Reply>(
    repeat: "once" | "freely",
    items: (reply: Reply) => { errorCode: number }[],
    api: API<Args, Reply>,
    ...args: Args
  ): Promise<Reply> {
    const ask = async (): Promise<Reply> => {
      const controller = this.#mustCallController ? this.#brokers.get(this.#controllerId) : undefined;
      if (controller === undefined)
        return repeat === "once" ? this.callOnce("admin", api, ...args) : this.callAny("admin", api, ...args);
      return this.connections.call(controller, "admin", api, ...args).catch((error: unknown) => {
        this.#mustCallController = false;
        throw error;
      });
    };
    const reply = await ask();
    if (!items(reply).every((it) => errorIn(it)?.code === "NOT_CONTROLLER")) return reply;
    await this.describe([]);
    this.#mustCallController = true;
    return ask();
  }

  #candidates(): Address[] {
    const known = [...(this.#lastAnswered ? [this.#lastAnswered] : []), ...this.brokers, ...this.#bootstrap];
    return [...new Map(known.map((it) => [`${it.host}:${it.port}`, it])).values()];
  }

  /** Looks topics up afresh, in order. It never creates one, whatever the broker's setting. */
  async describe(names: string[]): Promise<(TopicMetadata | KafkaError)[]> {
    const reply = await this.#metadataOf([...new Set(names)]);
    // A broker that has just started answers before it knows of any broker, itself included.
    if (reply.brokers.length === 0) throw new KafkaError("BROKER_NOT_AVAILABLE", "No broker is ready yet.");
    this.#brokers = new Map(reply.brokers.map((broker) => [broker.nodeId, broker]));
    this.#controllerId = reply.controllerId;
    const replies = new Map(reply.topics.map((topic) => [topic.name, topic]));
    return names.map((name) => {
      const topic = replies.get(name);
      this.#topics.delete(name);
      const error = errorIn(topic, name);
      if (error !== undefined) return error;
      const { topicId, partitions } = checked(topic);
      const sorted = partitions.toSorted((a, b) => a.partitionIndex - b.partitionIndex);
      const metadata = {
        id: topicIdOf(topicId),
        partitions: sorted.map(({ leaderId, replicaNodes, isrNodes }) => ({
          leader: leaderId,
          replicas: replicaNodes,
          isr: isrNodes,
        })),
      };
      this.#topics.set(name, metadata);
      this.#leaderEpochs.set(
        metadata,
        sorted.map((it) => it.leaderEpoch),
      );
      return metadata;
    });
  }

  /** Like `describe`, but turns from a broker that may be out of touch to the next one, for later calls too. */
  describeWithout(suspect: Address, names: string[]): Promise<(TopicMetadata | KafkaError)[]> {
    this.#turnFrom(suspect);
    return this.describe(names);
  }

  /**
   * A broker that is out of touch names leaders that have been deposed, itself above all. Its answer stands only if
   * no other has a later one, as when a cluster has been restored from a backup.
   */
  async #metadataOf(names: string[]): Promise<metadataV12.MetadataResponse> {
    for (let others = this.#brokers.size - 1; ; others--) {
      const reply = await this.callAny("quick", metadataApi, names, false, false);
      if (others <= 0 || !reply.topics.some((it) => this.#isOutdated(it))) return reply;
      this.#turnFrom(this.#lastAnswered);
    }
  }

  #isOutdated({ name, topicId, partitions }: metadataV12.MetadataResponseTopic): boolean {
    const known = this.#topics.get(name ?? "");
    if (known === undefined || partitions.length === 0 || known.id !== topicIdOf(topicId)) return false;
    const epochs = this.#leaderEpochs.get(known) ?? [];
    return partitions.some((it) => it.leaderEpoch < (epochs[it.partitionIndex] ?? -1));
  }

  #turnFrom(suspect: Address | undefined): void {
    const brokers = this.brokers.toSorted((a, b) => a.nodeId - b.nodeId);
    const at = brokers.findIndex(({ host, port }) => host === suspect?.host && port === suspect.port);
    this.#lastAnswered = brokers[(at + 1) % brokers.length];
  }

  /** A topic as of the last `describe`. */
  known(topic: string): TopicMetadata | undefined {
    return this.#topics.get(topic);
  }

  /** A partition's leader as of the last `describe`. */
  leaderOf({ topic, partition }: TopicPartition): Broker | undefined {
    return this.#brokers.get(this.#topics.get(topic)?.partitions[partition]?.leader ?? -1);
  }

  /**
   * Runs `ask` against the coordinator of a group or transaction, again for a few seconds while it says that
   * it is busy or has moved. A lost reply is never retried, as the request may have taken effect.
   */
  withCoordinator<Result>(
    type: keyof typeof COORDINATOR_TYPES,
    key: string,
    ask: (coordinator: Address) => Promise<Result>,
  ): Promise<Result> {
    const cacheKey = `${type} ${key}`;
    const passes = (error: unknown): boolean => hasCode(error, ...COORDINATOR_MOVED, ...COORDINATOR_BUSY);
    return retry(COORDINATOR_PATIENCE_MS, passes, async () => {
      const coordinator = this.#coordinators.get(cacheKey) ?? (await this.#findCoordinator(type, key));
      this.#coordinators.set(cacheKey, coordinator);
      return ask(coordinator).catch((error: unknown) => {
        if (hasCode(error, "NETWORK", ...COORDINATOR_MOVED)) this.#coordinators.delete(cacheKey);
        throw error;
      });
    });
  }

  async #findCoordinator(type: keyof typeof COORDINATOR_TYPES, key: string): Promise<Address> {
    const { coordinators } = await this.callAny("quick", findCoordinatorV4.api, COORDINATOR_TYPES[type], [
      key,
    ]);
    return checked(coordinators[0]);
  }
}

export function noLeader({ topic, partition }: TopicPartition): KafkaError {
  return new KafkaError("LEADER_NOT_AVAILABLE", `Partition ${partition} of ${topic} has no leader.`, {
    topic,
  });
}

/** Items in the nesting that requests use: by topic, then by partition. */
export function byTopic<Item extends TopicPartition, Entry>(
  items: Iterable<Item>,
  entry: (item: Item) => Entry,
): { name: string; partitions: Entry[] }[] {
  return Array.from(
    Map.groupBy(items, (item) => item.topic),
    ([name, group]) => ({ name, partitions: group.map(entry) }),
  );
}

/** For maps. No topic's name has a space. */
export const keyOf = ({ topic, partition }: TopicPartition): string => `${topic} ${partition}`;

export function partitionsOf(topic: string, count: number): TopicPartition[] {
  return Array.from({ length: count }, (_, partition) => ({ topic, partition }));
}
