import { createAPI, Writer, type Reader } from "@platformatic/kafka";
import type { Cluster, TopicPartition } from "../cluster.ts";
import { checked, errorIn, type KafkaError } from "../errors.ts";
import type { Lane } from "../network/connections.ts";
import type { AbortedTransaction } from "../records/batch-reader.ts";
import type { Address } from "../settings.ts";
import { uuidOf } from "../topic-id.ts";

const READ_COMMITTED = 1;
/** For a replica's id, a session's epoch or a leader's epoch. */
const NONE = -1;
const DIVERGING_EPOCH_TAG = 0;
const MAX_PARTITION_BYTES = 1024 * 1024;
const MAX_FETCH_BYTES = 4 * 1024 * 1024;

/** A fetch goes by the topic's id, so a topic that was deleted and made again is never read by mistake. */
export interface FetchTarget extends TopicPartition {
  topicId: string;
  offset: number;
  /** The leader epoch of the batch before `offset`. With it, the broker tells if the log no longer has that batch. */
  lastEpoch?: number;
}

export interface Fetched {
  /** The end of the log for a `read_committed` reader. A throttled fetch is not told, and gives one past its offset. */
  committedEnd: number;
  /** Where the log starts. A throttled fetch is not told. */
  start?: number;
  aborted: AbortedTransaction[];
  batches: Buffer;
  /** A quota kept the records back. The next fetch on the lane waits as long as the broker has asked. */
  throttled?: true;
  /** The log was cut back to here, by an unclean leader election, since `lastEpoch` was read. */
  truncatedAt?: number;
}

type PartitionReply = Fetched & { errorCode: number };

interface FetchReply {
  throttleTimeMs: number;
  errorCode: number;
  /** By topic UUID and partition. A topic has as many entries in a reply as it had in the request. */
  partitions: Map<string, PartitionReply>;
}

interface FetchTopic {
  uuid: string;
  targets: FetchTarget[];
}

type Request = [topics: FetchTopic[], maxWaitMs: number];

/** The library's own would bring its codecs with it, which compile WebAssembly at every start. */
function request(...[topics, maxWaitMs]: Request): Writer {
  const [minBytes, sessionId, rack] = [1, 0, ""];
  const writer = Writer.create().appendInt32(NONE).appendInt32(maxWaitMs).appendInt32(minBytes);
  writer.appendInt32(MAX_FETCH_BYTES).appendInt8(READ_COMMITTED).appendInt32(sessionId).appendInt32(NONE);
  writer.appendArray(topics, (_, { uuid, targets }) =>
    writer.appendUUID(uuid).appendArray(targets, (_, { partition, offset, lastEpoch = NONE }) => {
      writer.appendInt32(partition).appendInt32(NONE).appendInt64(BigInt(offset));
      writer.appendInt32(lastEpoch).appendInt64(BigInt(NONE)).appendInt32(MAX_PARTITION_BYTES);
    }),
  );
  // No topics to forget.
  return writer
    .appendArray([], () => undefined)
    .appendString(rack)
    .appendTaggedFields();
}

/** The library's own parser would make an object of every record. */
function parseReply(_correlationId: number, _key: number, _version: number, reader: Reader): FetchReply {
  const [throttleTimeMs, errorCode] = [reader.readInt32(), reader.readInt16()];
  const topics = reader.skip(4).readArray(() => {
    const uuid = reader.readUUID();
    const [compact, skipsTags] = [true, false];
    const entry = (): [string, PartitionReply] => [`${uuid} ${reader.readInt32()}`, parsePartition(reader)];
    return reader.readArray(entry, compact, skipsTags);
  });
  return { throttleTimeMs, errorCode, partitions: new Map(topics.flat()) };
}

function parsePartition(reader: Reader): PartitionReply {
  const errorCode = reader.readInt16();
  const committedEnd = Number(reader.skip(8).readInt64());
  const start = Number(reader.readInt64());
  const aborted = reader.readNullableArray(() => ({
    producerId: Number(reader.readInt64()),
    firstOffset: Number(reader.readInt64()),
  }));
  const batches = reader.skip(4).readNullableBytes() ?? Buffer.alloc(0);
  return {
    errorCode,
    committedEnd,
    start,
    aborted: aborted ?? [],
    batches,
    truncatedAt: parseDivergence(reader),
  };
}

function parseDivergence(reader: Reader): number | undefined {
  let endOffset: number | undefined;
  for (let tags = reader.readUnsignedVarInt(); tags > 0; tags--) {
    const [tag, size] = [reader.readUnsignedVarInt(), reader.readUnsignedVarInt()];
    if (tag === DIVERGING_EPOCH_TAG) endOffset = Number(reader.peekInt64(reader.position + 4));
    reader.skip(size);
  }
  return endOffset;
}

const api = createAPI<Request, FetchReply>(1, 13, request, parseReply);

/** Reads committed records from one broker. The broker fills the reply in the order of `targets`. */
export async function fetchFrom(
  cluster: Cluster,
  broker: Address,
  lane: Lane,
  targets: FetchTarget[],
  maxWaitMs: number,
): Promise<(Fetched | KafkaError)[]> {
  const topics: FetchTopic[] = [];
  const uuids = targets.map((target, index) => {
    const same = target.topicId === targets[index - 1]?.topicId ? topics.pop() : undefined;
    const topic = same ?? { uuid: uuidOf(target.topicId), targets: [] };
    topic.targets.push(target);
    topics.push(topic);
    return topic.uuid;
  });
  const reply = checked(await cluster.connections.call(broker, lane, api, topics, maxWaitMs));
  return targets.map(({ topic, partition, offset }, index) => {
    const fetched = reply.partitions.get(`${uuids[index] ?? ""} ${partition}`);
    if (fetched === undefined && reply.throttleTimeMs > 0)
      return { committedEnd: offset + 1, aborted: [], batches: Buffer.alloc(0), throttled: true };
    return errorIn(fetched, topic) ?? checked(fetched);
  });
}
