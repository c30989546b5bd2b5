import { addOffsetsToTxnV3, addPartitionsToTxnV3, createAPI, endTxnV3 } from "@platformatic/kafka";
import { initProducerIdV4, produceV9, txnOffsetCommitV3, Writer, type API } from "@platformatic/kafka";
import type { Batch, Producer } from "./batch-writer.ts";
import { byTopic, noLeader, type Broker, type Cluster, type TopicPartition } from "./cluster.ts";
import { checked, errorIn, throwIfAny } from "./errors.ts";
import type { Membership } from "./group.ts";

/** A transaction whose owner has died holds up `read_committed` readers for this long. */
export const TRANSACTION_TIMEOUT_MS = 10_000;

const ACKS_ALL = -1;
const SEQUENCE_WRAP = 2 ** 31;

interface SealedBatch extends TopicPartition {
  bytes: Buffer;
}

/** The library's own request would encode each record again. */
function produceRequest(transactionalId: string, batches: SealedBatch[]): Writer {
  return Writer.create()
    .appendString(transactionalId)
    .appendInt16(ACKS_ALL)
    .appendInt32(TRANSACTION_TIMEOUT_MS)
    .appendArray(
      byTopic(batches, (batch) => batch),
      (writer, { name, partitions }) =>
        writer
          .appendString(name)
          .appendArray(partitions, (_, it) => writer.appendInt32(it.partition).appendBytes(it.bytes)),
    )
    .appendTaggedFields();
}

const produceApi = createAPI<Parameters<typeof produceRequest>, produceV9.ProduceResponse>(
  0,
  9,
  produceRequest,
  produceV9.parseResponse,
);

const keyOf = ({ topic, partition }: TopicPartition): string => `${topic} ${partition}`;

/**
 * One epoch of a transactional producer. It never repeats a request whose outcome it does not know: after
 * any failure, start another, which aborts or completes what this one left open. Calls must not overlap.
 */
export class Transactor {
  readonly #cluster: Cluster;
  readonly #id: string;
  readonly #producer: Producer;
  readonly #sequences = new Map<string, number>();
  readonly #enrolled = new Set<string>();

  private constructor(cluster: Cluster, id: string, producer: Producer) {
    this.#cluster = cluster;
    this.#id = id;
    this.#producer = producer;
  }

  /** Takes over the transactional id, fencing whoever had it. */
  static async start(cluster: Cluster, id: string): Promise<Transactor> {
    const producer = await cluster.withCoordinator("transaction", id, async (broker) =>
      checked(
        await cluster.connections.call(
          broker,
          "produce",
          initProducerIdV4.api,
          id,
          TRANSACTION_TIMEOUT_MS,
          -1n,
          -1,
        ),
      ),
    );
    return new Transactor(cluster, id, producer);
  }

  /**
   * Writes batches in the open transaction, or opens one. Resolves when every replica in sync has them,
   * with each batch's offset. The cluster must have described their topics.
   */
  async send(batches: Batch[]): Promise<number[]> {
    // A partition without a leader must stay out of the transaction, or not even an abort could finish.
    const routed = batches.map((batch) => {
      const leader = this.#cluster.leaderOf(batch);
      if (leader === undefined) throw noLeader(batch);
      return { leader, batch };
    });
    await this.#enrol(batches);

    // A request may hold one batch per partition, so a partition's nth batch goes in its leader's nth request.
    const turns = new Map<string, number>();
    const requests = Map.groupBy(routed, ({ leader, batch }) => {
      const turn = turns.get(keyOf(batch)) ?? 0;
      turns.set(keyOf(batch), turn + 1);
      return `${leader.nodeId} ${turn}`;
    });
    const offsets = new Map<Batch, number>();
    const sending = Array.from(requests.values(), (request) => this.#produce(request, offsets));
    for (const result of await Promise.allSettled(sending))
      if (result.status === "rejected") throw result.reason;
    return batches.map((batch) => offsets.get(batch) ?? -1);
  }

  /**
   * Ties the transaction to a generation of a group, and throws if the group has moved on. Kafka would
   * still commit after that refusal, so only a return from here permits `commit`.
   */
  async fence(
    { group, generation, memberId }: Membership,
    { topic, partition }: TopicPartition,
  ): Promise<void> {
    const { producerId, producerEpoch } = this.#producer;
    await this.#tellCoordinator(addOffsetsToTxnV3.api, this.#id, producerId, producerEpoch, group);
    // Kafka checks the generation only of a commit that names a partition. The offset means nothing.
    const partitions = [{ partitionIndex: partition, committedOffset: 0n, committedLeaderEpoch: -1 }];
    await this.#cluster.withCoordinator("group", group, async (broker) => {
      const args = [this.#id, group, producerId, producerEpoch, generation, memberId, null] as const;
      const topics = [{ name: topic, partitions }];
      const reply = await this.#cluster.connections.call(
        broker,
        "produce",
        txnOffsetCommitV3.api,
        ...args,
        topics,
      );
      checked(reply.topics[0]?.partitions[0]);
    });
  }

  async commit(): Promise<void> {
    const { producerId, producerEpoch } = this.#producer;
    await this.#tellCoordinator(endTxnV3.api, this.#id, producerId, producerEpoch, true);
    this.#enrolled.clear();
  }

  async #tellCoordinator<Args extends unknown[]>(
    api: API<Args, { errorCode: number }>,
    ...args: Args
  ): Promise<void> {
    await this.#cluster.withCoordinator("transaction", this.#id, async (broker) =>
      checked(await this.#cluster.connections.call(broker, "produce", api, ...args)),
    );
  }

  async #enrol(batches: Batch[]): Promise<void> {
    const fresh = new Map(
      batches.filter((it) => !this.#enrolled.has(keyOf(it))).map((it) => [keyOf(it), it]),
    );
    if (fresh.size === 0) return;
    const topics = byTopic(fresh.values(), (it) => it.partition);
    const request = [{ transactionalId: this.#id, ...this.#producer, verifyOnly: false, topics }];
    await this.#cluster.withCoordinator("transaction", this.#id, async (broker) => {
      const reply = await this.#cluster.connections.call(
        broker,
        "produce",
        addPartitionsToTxnV3.api,
        request,
      );
      const errors = (reply.resultsByTransaction[0]?.topicResults ?? []).flatMap(
        ({ name, resultsByPartition }) =>
          resultsByPartition.flatMap((it) => errorIn({ errorCode: it.partitionErrorCode }, name) ?? []),
      );
      // One refused partition fails its neighbours too, with a code that says so.
      const causes = errors.filter((error) => error.code !== "OPERATION_NOT_ATTEMPTED");
      throwIfAny(causes.length > 0 ? causes : errors);
    });
    for (const key of fresh.keys()) this.#enrolled.add(key);
  }

  async #produce(request: { leader: Broker; batch: Batch }[], offsets: Map<Batch, number>): Promise<void> {
    const sealed = request.map(({ batch }) => {
      const sequence = this.#sequences.get(keyOf(batch)) ?? 0;
      this.#sequences.set(keyOf(batch), (sequence + batch.count) % SEQUENCE_WRAP);
      return { topic: batch.topic, partition: batch.partition, bytes: batch.seal(this.#producer, sequence) };
    });
    const [{ leader }] = request as [(typeof request)[number]];
    const { responses } = await this.#cluster.connections.call(
      leader,
      "produce",
      produceApi,
      this.#id,
      sealed,
    );
    const replies = new Map(
      responses.flatMap(({ name, partitionResponses }) =>
        partitionResponses.map((it) => [keyOf({ topic: name, partition: it.index }), it] as const),
      ),
    );
    throwIfAny(request.flatMap(({ batch }) => errorIn(replies.get(keyOf(batch)), batch.topic) ?? []));
    for (const { batch } of request) offsets.set(batch, Number(replies.get(keyOf(batch))?.baseOffset));
  }
}
