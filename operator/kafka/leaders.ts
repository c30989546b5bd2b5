import { setImmediate, setTimeout } from "node:timers/promises";
import { apiVersionsV1 } from "@platformatic/kafka";
import { coalesce } from "../runtime/coalesce.ts";
import { noLeader, type Broker, type Cluster } from "./cluster.ts";
import { checked, errorIn, KafkaError } from "./errors.ts";
import type { Lane } from "./network/connections.ts";
import { LanePool } from "./network/lane-pool.ts";
import { produceById, produceByName } from "./producer/produce.ts";
import type { Batch } from "./records/batch-writer.ts";

/** A batch for one topic, and for no other that has taken its name. */
export interface Parcel {
  topicId: string;
  batch: Batch;
  /** Called as late as can be, so that the batch fills while it waits for its turn. */
  seal(): Buffer;
}

/** How many topics may have a request under way to one broker. */
const LANES_PER_BROKER = 64;

interface Route {
  broker: Broker;
  lanes: LanePool;
  takesIds?: boolean;
  /** By topic id: the batches that wait for the topic's request under way. */
  waiting: Map<string, Delivery[]>;
}

interface Delivery extends PromiseWithResolvers<undefined> {
  parcel: Parcel;
}

/**
 * Takes batches to their leaders, outside any transaction. Those of one topic that wait for one broker share a
 * request. Topics share neither a request nor a busy connection: a broker answers when the slowest partition is
 * replicated, and reads nothing more from the connection until then.
 */
export class Leaders {
  readonly #cluster: Cluster;
  readonly #routes = new Map<string, Route>();
  readonly #describe = coalesce((names: string[]) => this.#cluster.describe(names));

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Resolves when every replica in sync has the batch. A partition may have one under way at a time. */
  async deliver(parcel: Parcel, afterFailure: boolean): Promise<void> {
    const { topicId, batch } = parcel;
    if (afterFailure || this.#cluster.known(batch.topic)?.id !== topicId || !this.#cluster.leaderOf(batch))
      await this.confirm(batch.topic, topicId);
    const leader = this.#cluster.leaderOf(batch);
    if (leader === undefined) throw noLeader(batch);
    const [route, delivery] = [this.#routeTo(leader), { parcel, ...Promise.withResolvers<undefined>() }];
    const waiting = route.waiting.get(topicId) ?? [];
    waiting.push(delivery);
    if (!route.waiting.has(topicId)) void this.#drain(route, topicId, waiting);
    route.waiting.set(topicId, waiting);
    await delivery.promise;
  }

  /** Looks a topic up afresh, and throws unless it is the one with this id. */
  async confirm(topic: string, topicId: string): Promise<void> {
    const found = await this.#describe(topic);
    if (found instanceof KafkaError) throw found;
    if (found.id !== topicId)
      throw new KafkaError("INCONSISTENT_TOPIC_ID", `Another topic has taken the name ${topic}.`, { topic });
  }

  #routeTo(broker: Broker): Route {
    const key = `${broker.host}:${broker.port}`;
    const route = this.#routes.get(key) ?? {
      broker,
      lanes: new LanePool(LANES_PER_BROKER),
      waiting: new Map(),
    };
    this.#routes.set(key, route);
    return route;
  }

  async #drain(route: Route, topicId: string, waiting: Delivery[]): Promise<void> {
    await setImmediate();
    while (waiting.length > 0) {
      const lane = await route.lanes.take();
      const deliveries = waiting.splice(0);
      try {
        // The lane is kept through a quota's pause, so that it falls on this topic and not on the next.
        const pauseMs = await this.#send(route, lane, deliveries);
        if (pauseMs > 0) await setTimeout(pauseMs, undefined, { ref: false });
      } catch (error) {
        // The broker may come back as another version.
        route.takesIds = undefined;
        for (const { reject } of deliveries) reject(error);
      }
      route.lanes.giveBack(lane);
    }
    route.waiting.delete(topicId);
  }

  /** Settles the deliveries, which are of one topic, and returns the pause that the broker asks for. */
  async #send(route: Route, lane: Lane, deliveries: Delivery[]): Promise<number> {
    const [{ parcel }] = deliveries as [Delivery];
    const [{ connections }, name] = [this.#cluster, parcel.batch.topic];
    const byId = (route.takesIds ??= await this.#takesIds(route.broker, lane));
    // An older broker knows only names, so the id is checked just before each request.
    if (!byId) await this.confirm(name, parcel.topicId);
    const topic = byId ? parcel.topicId : name;
    const sealed = deliveries.map(({ parcel }) => ({
      topic,
      partition: parcel.batch.partition,
      bytes: parcel.seal(),
    }));
    const receipts = await connections.call(
      route.broker,
      lane,
      byId ? produceById : produceByName,
      null,
      sealed,
    );
    const byPartition = new Map(receipts.map((it) => [it.partition, it]));
    for (const { parcel, resolve, reject } of deliveries) {
      const error = errorIn(byPartition.get(parcel.batch.partition), name);
      if (error === undefined) resolve(undefined);
      else reject(error);
    }
    return receipts.throttleTimeMs > 0 ? Math.min(receipts.throttleTimeMs, connections.throttledMs(lane)) : 0;
  }

  async #takesIds(broker: Broker, lane: Lane): Promise<boolean> {
    const reply = await this.#cluster.connections.call(broker, lane, apiVersionsV1.api, "", "");
    return checked(reply).apiKeys.some(
      ({ apiKey, maxVersion }) => apiKey === produceById.key && maxVersion >= produceById.version,
    );
  }
}
