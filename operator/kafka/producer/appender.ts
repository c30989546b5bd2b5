import { retry } from "../../runtime/backoff.ts";
import type { ByteWriter } from "../../runtime/bytes.ts";
import type { RecordContent } from "../../runtime/record.ts";
import type { TopicPartition } from "../cluster.ts";
import { hasCode, KafkaError } from "../errors.ts";
import type { Leaders, Parcel } from "../leaders.ts";
import { RECORDS } from "../records/batch-layout.ts";
import { Batch, TARGET_BATCH_BYTES } from "../records/batch-writer.ts";
import { BufferPool } from "../records/buffer-pool.ts";

const FIRST_CAPACITY_BYTES = 4096;
/** Long enough for a leader to move. After that the caller is better placed to wait. */
const RETRY_MS = 2000;
/** However Kafka fails, a batch has its answer by then. */
export const APPEND_DEADLINE_MS = 10_000;

/** Under a tiny `max.message.bytes` each record is a batch, which costs far more memory and time than its bytes. */
const MAX_BACKLOG_BATCHES = 4096;

export interface Destination {
  kafkaName: string;
  id: string;
}

/** A batch, and the promise of its acknowledgement. */
class Pending implements Parcel {
  readonly topicId: string;
  readonly batch: Batch;
  readonly createdAt = performance.now();
  readonly acknowledged = Promise.withResolvers<undefined>();
  #sealed: Buffer | undefined;

  constructor(topicId: string, target: TopicPartition, buffer: ByteWriter) {
    this.topicId = topicId;
    this.batch = new Batch(target, buffer);
  }

  add(record: RecordContent, maxBytes: number): boolean {
    return this.#sealed === undefined && this.batch.add(record, maxBytes);
  }

  seal(): Buffer {
    return (this.#sealed ??= this.batch.sealPlain());
  }
}

/**
 * A producer without transactions, for records whose readers drop repeats. Each partition has one batch
 * under way, and whatever comes meanwhile shares the next.
 */
export class Appender {
  readonly #leaders: Leaders;
  /** By topic id, then by partition: the batches in order, the first of them under way. */
  readonly #queues = new Map<string, Pending[][]>();
  readonly #buffers = new BufferPool();

  constructor(leaders: Leaders) {
    this.#leaders = leaders;
  }

  /** Whether the topic should be given nothing more for now. Any partition may have a batch under way and one filling. */
  isBacklogged({ id }: Destination): boolean {
    const queues = this.#queues.get(id) ?? [];
    return queues.reduce((sum, { length }) => sum + Math.max(0, length - 2), 0) > MAX_BACKLOG_BATCHES;
  }

  /** Resolves once Kafka has acknowledged every record. After a failure, any of them may have been written. */
  append(
    topic: Destination,
    records: readonly RecordContent[],
    partitionOf: (record: RecordContent) => number,
    maxMessageBytes: number,
  ): Promise<unknown> {
    const maxBytes = Math.min(maxMessageBytes, TARGET_BATCH_BYTES);
    const capacity = Math.max(RECORDS, Math.min(maxBytes, FIRST_CAPACITY_BYTES));
    const queues = this.#queues.get(topic.id) ?? [];
    this.#queues.set(topic.id, queues);
    const used = new Set<Promise<undefined>>();
    for (const record of records) {
      const partition = partitionOf(record);
      const queue = (queues[partition] ??= []);
      let pending = queue.at(-1);
      if (!pending?.add(record, maxBytes)) {
        pending = new Pending(topic.id, { topic: topic.kafkaName, partition }, this.#buffers.take(capacity));
        pending.add(record, maxBytes);
        this.#enqueue(queue, pending);
      }
      used.add(pending.acknowledged.promise);
    }
    return Promise.all(used);
  }

  #enqueue(queue: Pending[], pending: Pending): void {
    const deadline = setTimeout(() => {
      // One that is under way cannot be called back, and keeps its place so that no other overtakes it.
      if (queue.indexOf(pending) > 0) queue.splice(queue.indexOf(pending), 1);
      pending.seal();
      pending.acknowledged.reject(new KafkaError("REQUEST_TIMED_OUT", "Kafka did not acknowledge in time."));
    }, APPEND_DEADLINE_MS);
    const disarm = (): void => clearTimeout(deadline);
    pending.acknowledged.promise.then(disarm, disarm);
    if (queue.push(pending) === 1) void this.#drain(pending.topicId, queue);
  }

  async #drain(topicId: string, queue: Pending[]): Promise<void> {
    let failing = false;
    for (let pending = queue[0]; pending !== undefined; queue.shift(), pending = queue[0]) {
      const parcel = pending;
      try {
        await retry(parcel.createdAt + RETRY_MS - performance.now(), mayPass, () => {
          const afterFailure = failing;
          failing = true;
          return this.#leaders.deliver(parcel, afterFailure);
        });
        failing = false;
        parcel.acknowledged.resolve(undefined);
        this.#buffers.recycle(parcel.batch.buffer);
      } catch (error) {
        parcel.acknowledged.reject(error);
      }
    }
    if (this.#queues.get(topicId)?.every(({ length }) => length === 0)) this.#queues.delete(topicId);
  }
}

/** A new topic's ACL reaches each broker a moment after the topic does. */
export function mayPass(error: unknown): boolean {
  return (error instanceof KafkaError && error.isPassing) || hasCode(error, "TOPIC_AUTHORIZATION_FAILED");
}
