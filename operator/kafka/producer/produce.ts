/** Produce requests for batches that are already encoded. The library's own would encode each record again. */
import { createAPI, Writer, type API, type Reader } from "@platformatic/kafka";
import { byTopic, type TopicPartition } from "../cluster.ts";
import { topicIdOf, uuidOf } from "../topic-id.ts";

const PRODUCE = 0;
const ACKS_ALL = -1;
/** How long a leader waits for its followers. */
const REPLICATION_TIMEOUT_MS = 10_000;

export interface SealedBatch extends TopicPartition {
  bytes: Buffer;
}

/** What became of one batch. */
export interface Receipt extends TopicPartition {
  errorCode: number;
  errorMessage: string | null;
  baseOffset: bigint;
}

type Receipts = Receipt[] & { throttleTimeMs: number };

type Request = [transactionalId: string | null, batches: SealedBatch[]];

function produceApi(
  version: number,
  writeTopic: (writer: Writer, topic: string) => Writer,
  readTopic: (reader: Reader) => string,
): API<Request, Receipts> {
  const request = (...[transactionalId, batches]: Request): Writer =>
    Writer.create()
      .appendString(transactionalId)
      .appendInt16(ACKS_ALL)
      .appendInt32(REPLICATION_TIMEOUT_MS)
      .appendArray(
        byTopic(batches, (batch) => batch),
        (writer, { name, partitions }) =>
          writeTopic(writer, name).appendArray(partitions, (_, it) =>
            writer.appendInt32(it.partition).appendBytes(it.bytes),
          ),
      )
      .appendTaggedFields();
  return createAPI<Request, Receipts>(PRODUCE, version, request, (_id, _key, _version, reader: Reader) => {
    const topics = reader.readArray(() => {
      const topic = readTopic(reader);
      return reader.readArray(() => readReceipt(reader, topic));
    });
    return Object.assign(topics.flat(), { throttleTimeMs: reader.readInt32() });
  });
}

function readReceipt(reader: Reader, topic: string): Receipt {
  const [partition, errorCode, baseOffset] = [reader.readInt32(), reader.readInt16(), reader.readInt64()];
  // The log's append time and start offset, then the faults of single records.
  reader.skip(16).readArray(() => reader.skip(4).readNullableString());
  return { topic, partition, errorCode, baseOffset, errorMessage: reader.readNullableString() };
}

export const produceByName = produceApi(
  9,
  (writer, name) => writer.appendString(name),
  (reader) => reader.readString(),
);

/** Here `topic` is a topic's id, so a topic that has since taken its name gets nothing. Needs Kafka 4.1. */
export const produceById = produceApi(
  13,
  (writer, id) => writer.appendUUID(uuidOf(id)),
  (reader) => topicIdOf(reader.readUUID()),
);
