import { createAPI, fetchV13, type Reader } from "@platformatic/kafka";
import type { AbortedTransaction } from "./batch-reader.ts";
import type { Cluster, TopicPartition } from "./cluster.ts";
import type { Lane } from "./connections.ts";
import { checked, errorIn, type KafkaError } from "./errors.ts";
import type { Address } from "./settings.ts";
import { uuidOf } from "./topic-id.ts";

const READ_COMMITTED = 1;
const NO_SESSION = [0, -1] as const;
const MAX_PARTITION_BYTES = 1024 * 1024;
const MAX_FETCH_BYTES = 4 * 1024 * 1024;

/** A fetch goes by the topic's id, so a topic that was deleted and made again is never read by mistake. */
export interface FetchTarget extends TopicPartition {
  topicId: string;
  offset: number;
}

export interface Fetched {
  /** The end of the log for a `read_committed` reader. */
  committedEnd: number;
  aborted: AbortedTransaction[];
  batches: Buffer;
}

type PartitionReply = Fetched & { errorCode: number };

interface FetchReply {
  errorCode: number;
  /** By topic UUID and partition. A topic has as many entries in a reply as it had in the request. */
  partitions: Map<string, PartitionReply>;
}

/** The library's own parser would make an object of every record. */
function parseReply(_correlationId: number, _key: number, _version: number, reader: Reader): FetchReply {
  const errorCode = reader.skip(4).readInt16();
  const topics = reader.skip(4).readArray(() => {
    const uuid = reader.readUUID();
    return reader.readArray(() => [`${uuid} ${reader.readInt32()}`, parsePartition(reader)] as const);
  });
  return { errorCode, partitions: new Map(topics.flat()) };
}

function parsePartition(reader: Reader): PartitionReply {
  const errorCode = reader.readInt16();
  const committedEnd = Number(reader.skip(8).readInt64());
  const aborted = reader.skip(8).readNullableArray(() => ({
    producerId: Number(reader.readInt64()),
    firstOffset: Number(reader.readInt64()),
  }));
  const batches = reader.skip(4).readNullableBytes() ?? Buffer.alloc(0);
  return { errorCode, committedEnd, aborted: aborted ?? [], batches };
}

const api = createAPI<fetchV13.FetchRequest, FetchReply>(1, 13, fetchV13.createRequest, parseReply);

/** Reads committed records from one broker. The broker fills the reply in the order of `targets`. */
export async function fetchFrom(
  cluster: Cluster,
  broker: Address,
  lane: Lane,
  targets: FetchTarget[],
  maxWaitMs: number,
): Promise<(Fetched | KafkaError)[]> {
  const topics: fetchV13.FetchRequestTopic[] = [];
  const uuids = targets.map(({ topicId, partition, offset }, index) => {
    const topic = topicId === targets[index - 1]?.topicId ? topics.pop() : undefined;
    const { topicId: uuid = uuidOf(topicId), partitions = [] } = topic ?? {};
    const epochs = { currentLeaderEpoch: -1, lastFetchedEpoch: -1 };
    partitions.push({
      partition,
      fetchOffset: BigInt(offset),
      partitionMaxBytes: MAX_PARTITION_BYTES,
      ...epochs,
    });
    topics.push({ topicId: uuid, partitions });
    return uuid;
  });
  const args: fetchV13.FetchRequest = [
    maxWaitMs,
    1,
    MAX_FETCH_BYTES,
    READ_COMMITTED,
    ...NO_SESSION,
    topics,
    [],
    "",
  ];
  const reply = checked(await cluster.connections.call(broker, lane, api, ...args));
  return targets.map(({ topic, partition }, index) => {
    const fetched = reply.partitions.get(`${uuids[index] ?? ""} ${partition}`);
    return errorIn(fetched, topic) ?? checked(fetched);
  });
}
