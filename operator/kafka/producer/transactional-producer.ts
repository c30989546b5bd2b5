import { addOffsetsToTxnV3, addPartitionsToTxnV3, endTxnV3 } from "@platformatic/kafka";
import { initProducerIdV4, txnOffsetCommitV3, type API } from "@platformatic/kafka";
import { byTopic, keyOf, noLeader, type Broker, type Cluster, type TopicPartition } from "../cluster.ts";
import type { Membership } from "../consumer/group.ts";
import { checked, errorIn, hasCode, KafkaError, throwIfAny } from "../errors.ts";
import type { Lane } from "../network/connections.ts";
import { listOffsets } from "../offsets.ts";
import type { Batch, Producer } from "../records/batch-writer.ts";
import { produceByName } from "./produce.ts";

/** A transaction whose owner has died holds up `read_committed` readers for this long. */
export const TRANSACTION_TIMEOUT_MS = 10_000;

/** Kafka acknowledges a commit before it writes the markers, which takes it well under this. */
const MARKER_PATIENCE_MS = 30_000;
/** A transaction cannot begin before the last one's markers are written. After this long, another id is the quicker way. */
const STUCK_AFTER_MS = 600;
const SEQUENCE_WRAP = 2 ** 31;

const ABORTED = [
  "PRODUCER_FENCED",
  "INVALID_PRODUCER_EPOCH",
  "INVALID_TXN_STATE",
  "INVALID_PRODUCER_ID_MAPPING",
];

/** The last transaction is committed, but the broker has not finished it. Nothing of the next one has been written. */
export const isStuck = (error: unknown): boolean => hasCode(error, "TRANSACTION_STUCK");

type Lanes = Record<"records" | "last" | "control", Lane>;

/**
 * A quota pauses a connection after each write on it. A transaction's last write, and the requests that end it, must
 * not wait for that.
 */
export const lanesOf = (lane: Lane): Lanes => ({
  records: lane,
  last: `${lane}/last`,
  control: `${lane}/control`,
});

/** How a transaction ended on some partitions, and on a group's offsets. */
export interface Verdict {
  outcome: "commit" | "abort";
  /** `committedAt`: an aborted transaction followed a committed one here, whose first record has this offset. */
  partitions: (TopicPartition & { committedAt?: number })[];
  group?: string;
}

/** A partition that was sent a batch, and the offset of the first one that it acknowledged. */
type Written = TopicPartition & { firstOffset?: number };

/**
 * One epoch of a transactional producer. It never repeats a write whose outcome it does not know: after
 * any failure, ask for its last verdicts and start another. Only calls of `produce` may overlap others.
 */
export class TransactionalProducer {
  readonly id: string;
  readonly #cluster: Cluster;
  readonly #lanes: Lanes;
  readonly #producer: Producer;
  readonly #sequences = new Map<string, number>();
  readonly #enrolled = new Set<string>();
  /** The partitions that may hold records of the open transaction, and those of the last committed one. */
  #written = new Map<string, Written>();
  #committed = new Map<string, Written>();
  #commitInDoubt = false;
  #lastCommitAt = Infinity;
  #outlivedBroker = false;
  #group: string | undefined;

  private constructor(cluster: Cluster, id: string, lane: Lane, producer: Producer) {
    this.#cluster = cluster;
    this.id = id;
    this.#lanes = lanesOf(lane);
    this.#producer = producer;
  }

  /** Takes over the transactional id, fencing whoever had it. */
  static async start(cluster: Cluster, id: string, lane: Lane = "produce"): Promise<TransactionalProducer> {
    const producer = await cluster.withCoordinator("transaction", id, async (broker) =>
      checked(
        await cluster.connections.call(
          broker,
          lanesOf(lane).control,
          initProducerIdV4.api,
          id,
          TRANSACTION_TIMEOUT_MS,
          -1n,
          -1,
        ),
      ),
    );
    return new TransactionalProducer(cluster, id, lane, producer);
  }

  /** `enrol` and then `produce`. */
  async send(batches: Batch[]): Promise<number[]> {
    await this.enrol(batches);
    return this.produce(batches);
  }

  /** Adds the batches' partitions to the open transaction, or opens one. The cluster must have described their topics. */
  async enrol(batches: Batch[], { patient } = { patient: true }): Promise<void> {
    // A partition without a leader must stay out of the transaction, which could not end there.
    for (const batch of batches) this.#leaderOf(batch);
    const mayGiveUp = !patient && this.#enrolled.size === 0;
    await this.#enrol(batches, mayGiveUp ? performance.now() + STUCK_AFTER_MS : Infinity);
  }

  /** The topics on which the last committed transaction may still be open. */
  async unmarkedTopics(): Promise<Set<string>> {
    const partitions = [...this.#committed.values()];
    const ends = await listOffsets(this.#cluster, partitions, "committedEnd");
    const open = partitions.filter(({ firstOffset }, index) => ends[index] === firstOffset);
    return new Set(open.map(({ topic }) => topic));
  }

  /**
   * Writes in the order of the calls. Resolves when every replica in sync has the batches, with each one's offset.
   * A partition's batches must all go the same `way`.
   */
  async produce(batches: Batch[], way: "records" | "last" = "records"): Promise<number[]> {
    const routed = batches.map((batch) => ({ leader: this.#leaderOf(batch), batch }));
    // A request may hold one batch per partition, so a partition's nth batch goes in its leader's nth request.
    const turns = new Map<string, number>();
    const requests = Map.groupBy(routed, ({ leader, batch }) => {
      const turn = turns.get(keyOf(batch)) ?? 0;
      turns.set(keyOf(batch), turn + 1);
      return `${leader.nodeId} ${turn}`;
    });
    const offsets = new Map<Batch, number>();
    const sending = Array.from(requests.values(), (request) =>
      this.#produce(request, this.#lanes[way], offsets),
    );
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
    await this.#enrolGroup((this.#group = group));
    // Kafka checks the generation only of a commit that names a partition. The offset means nothing.
    const partitions = [{ partitionIndex: partition, committedOffset: 0n, committedLeaderEpoch: -1 }];
    await this.#cluster.withCoordinator("group", group, async (broker) => {
      const args = [this.id, group, producerId, producerEpoch, generation, memberId, null] as const;
      const topics = [{ name: topic, partitions }];
      const reply = await this.#cluster.connections.call(
        broker,
        this.#lanes.control,
        txnOffsetCommitV3.api,
        ...args,
        topics,
      );
      checked(reply.topics[0]?.partitions[0]);
    });
  }

  /** Whether a broker went away so soon after a commit that the commit's markers may never have been written. */
  get mayLackMarkers(): boolean {
    const sinceCommitMs = this.#cluster.connections.lastBrokenAt - this.#lastCommitAt;
    return (this.#outlivedBroker ||= sinceCommitMs >= 0 && sinceCommitMs < MARKER_PATIENCE_MS);
  }

  async commit(): Promise<void> {
    if (!this.mayLackMarkers) this.#lastCommitAt = performance.now();
    this.#commitInDoubt = true;
    await this.#end("commit");
    this.#commitInDoubt = false;
    // The markers in doubt may be the previous transaction's, on partitions that this one did not touch.
    this.#committed = this.mayLackMarkers ? new Map([...this.#committed, ...this.#written]) : this.#written;
    this.#written = new Map();
  }

  /** After a failure: what the last marker on each recent partition must say, given that nothing more is committed. */
  async lastVerdicts(): Promise<Verdict[]> {
    try {
      // The same epoch may ask again. Kafka agrees, unless it has aborted the transaction in the meantime.
      if (this.#commitInDoubt) await this.commit();
    } catch (error) {
      if (!hasCode(error, ...ABORTED)) throw error;
    }
    const committed = this.#committed.values().filter((it) => !this.#written.has(keyOf(it)));
    const aborted = Array.from(this.#written, ([key, { topic, partition }]) => ({
      topic,
      partition,
      committedAt: this.#committed.get(key)?.firstOffset,
    }));
    return [
      { outcome: "commit", partitions: [...committed], group: this.#group },
      { outcome: "abort", partitions: aborted },
    ];
  }

  /** Writes a marker, and no record, to each partition. It decides any records that this id has open there. */
  async mark({ outcome, partitions, group }: Verdict): Promise<void> {
    await this.#enrol(partitions);
    if (group !== undefined) await this.#enrolGroup(group);
    await this.#end(outcome);
  }

  #leaderOf(partition: TopicPartition): Broker {
    const leader = this.#cluster.leaderOf(partition);
    if (leader === undefined) throw noLeader(partition);
    return leader;
  }

  async #end(outcome: Verdict["outcome"]): Promise<void> {
    const { producerId, producerEpoch } = this.#producer;
    await this.#tellCoordinator(endTxnV3.api, this.id, producerId, producerEpoch, outcome === "commit");
    this.#enrolled.clear();
  }

  #enrolGroup(group: string): Promise<void> {
    const { producerId, producerEpoch } = this.#producer;
    return this.#tellCoordinator(addOffsetsToTxnV3.api, this.id, producerId, producerEpoch, group);
  }

  async #tellCoordinator<Args extends unknown[]>(
    api: API<Args, { errorCode: number }>,
    ...args: Args
  ): Promise<void> {
    await this.#cluster.withCoordinator("transaction", this.id, async (broker) =>
      checked(await this.#cluster.connections.call(broker, this.#lanes.control, api, ...args)),
    );
  }

  async #enrol(partitions: TopicPartition[], stuckAt = Infinity): Promise<void> {
    const fresh = new Map(
      partitions.filter((it) => !this.#enrolled.has(keyOf(it))).map((it) => [keyOf(it), it]),
    );
    if (fresh.size === 0) return;
    const topics = byTopic(fresh.values(), (it) => it.partition);
    const request = [{ transactionalId: this.id, ...this.#producer, verifyOnly: false, topics }];
    await this.#cluster.withCoordinator("transaction", this.id, async (broker) => {
      const reply = await this.#cluster.connections.call(
        broker,
        this.#lanes.control,
        addPartitionsToTxnV3.api,
        request,
      );
      const errors = (reply.resultsByTransaction[0]?.topicResults ?? []).flatMap(
        ({ name, resultsByPartition }) =>
          resultsByPartition.flatMap((it) => errorIn({ errorCode: it.partitionErrorCode }, name) ?? []),
      );
      if (hasCode(errors[0], "CONCURRENT_TRANSACTIONS") && performance.now() > stuckAt)
        throw new KafkaError(
          "TRANSACTION_STUCK",
          `Kafka has not finished the last transaction of ${this.id}.`,
        );
      // One refused partition fails its neighbours too, with a code that says so.
      const causes = errors.filter((error) => error.code !== "OPERATION_NOT_ATTEMPTED");
      throwIfAny(causes.length > 0 ? causes : errors);
    });
    for (const key of fresh.keys()) this.#enrolled.add(key);
  }

  async #produce(
    request: { leader: Broker; batch: Batch }[],
    lane: Lane,
    offsets: Map<Batch, number>,
  ): Promise<void> {
    const sealed = request.map(({ batch }) => {
      const sequence = this.#sequences.get(keyOf(batch)) ?? 0;
      this.#sequences.set(keyOf(batch), (sequence + batch.count) % SEQUENCE_WRAP);
      return { topic: batch.topic, partition: batch.partition, bytes: batch.seal(this.#producer, sequence) };
    });
    // No error proves that a batch was not stored. A leader that is deposed while it waits for its replicas
    // answers just as one that turns the batch away unread.
    for (const it of sealed) this.#writtenTo(it);
    const [{ leader }] = request as [(typeof request)[number]];
    const receipts = await this.#cluster.connections.call(leader, lane, produceByName, this.id, sealed);
    const replies = new Map(receipts.map((it) => [keyOf(it), it]));
    for (const it of receipts)
      if (it.errorCode === 0) this.#writtenTo(it).firstOffset ??= Number(it.baseOffset);
    throwIfAny(request.flatMap(({ batch }) => errorIn(replies.get(keyOf(batch)), batch.topic) ?? []));
    for (const { batch } of request) offsets.set(batch, Number(replies.get(keyOf(batch))?.baseOffset));
  }

  #writtenTo({ topic, partition }: TopicPartition): Written {
    const key = keyOf({ topic, partition });
    const written = this.#written.get(key) ?? { topic, partition };
    this.#written.set(key, written);
    return written;
  }
}
