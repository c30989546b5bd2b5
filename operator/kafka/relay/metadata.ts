/** Metadata as a server speaks it, which the client library does not. Frames here come without their size. */
import { protocolErrors } from "@platformatic/kafka";
import { MalformedFrame, WireReader, WireWriter } from "../network/wire.ts";
import { METADATA } from "./header.ts";

export const MAX_METADATA_VERSION = 12;
/** The one version that has both topic ids and the cluster's authorized operations, so it can answer any other. */
const RELAYED_VERSION = 10;
const FIRST_FLEXIBLE = 9;

const NO_TOPIC_ID = "A".repeat(22);
const OPERATIONS_NOT_ASKED = -(2 ** 31);

/** A topic that is asked for: by name, or else by id. */
export interface AskedTopic {
  name: string | null;
  id: string;
}

export interface MetadataRequest {
  version: number;
  correlationId: number;
  clientId: string | null;
  /** Null asks for all. */
  topics: AskedTopic[] | null;
  wantsClusterOperations: boolean;
  wantsTopicOperations: boolean;
}

interface PartitionReply {
  errorCode: number;
  index: number;
  leader: number;
  leaderEpoch: number;
  replicas: number[];
  isr: number[];
  offline: number[];
}

export interface TopicReply extends AskedTopic {
  errorCode: number;
  internal: boolean;
  partitions: PartitionReply[];
  operations: number;
}

export interface MetadataReply {
  throttleMs: number;
  brokers: { nodeId: number; host: string | null; port: number; rack: string | null }[];
  clusterId: string | null;
  controllerId: number;
  topics: TopicReply[];
  operations: number;
}

export const codeOf = (name: string): number => protocolErrors[name]?.code ?? -1;

/** The answer for a topic that cannot be given. */
export function topicError({ name, id }: AskedTopic, error: string): TopicReply {
  const rest = { internal: false, partitions: [], operations: OPERATIONS_NOT_ASKED };
  return { errorCode: codeOf(error), name, id: name === null ? id : NO_TOPIC_ID, ...rest };
}

export function decodeMetadataRequest(frame: Buffer, maxTopics: number): MetadataRequest {
  const reader = new WireReader(frame);
  reader.skip(2);
  const [version, correlationId, clientId] = [reader.int16(), reader.int32(), reader.string()];
  if (version < 0 || version > MAX_METADATA_VERSION)
    throw new MalformedFrame(`Metadata v${version} is not supported.`);
  reader.flexible = version >= FIRST_FLEXIBLE;
  reader.tagged(undefined);
  const topics = reader.array(() => {
    const id = version >= 10 ? reader.topicId() : NO_TOPIC_ID;
    const name = reader.string();
    if (name === null && version < 10) throw new MalformedFrame("A topic has no name.");
    // Some clients send an empty name beside an id.
    return reader.tagged({ id, name: name === "" && id !== NO_TOPIC_ID ? null : name });
  }, maxTopics);
  // Whether the client would have a missing topic created. It never is.
  if (version >= 4) reader.skip(1);
  return reader.tagged({
    ...{ version, correlationId, clientId },
    // Version 0 has no null, and asks for all by naming none.
    topics: version === 0 && topics?.length === 0 ? null : topics,
    wantsClusterOperations: version >= 8 && version <= 10 && reader.boolean(),
    wantsTopicOperations: version >= 8 && reader.boolean(),
  });
}

/** What to ask a broker on this client's behalf. It forbids creating topics. */
export function encodeRelayedRequest(
  request: Omit<MetadataRequest, "version" | "topics">,
  names: string[] | null,
): Buffer {
  const writer = new WireWriter();
  writer.int16(METADATA).int16(RELAYED_VERSION).int32(request.correlationId).string(request.clientId);
  writer.flexible = true;
  writer.tagged().array(names, (name) => writer.topicId(NO_TOPIC_ID).string(name).tagged());
  writer.boolean(false).boolean(request.wantsClusterOperations).boolean(request.wantsTopicOperations);
  return writer.tagged().view();
}

export function decodeRelayedReply(frame: Buffer): MetadataReply {
  const reader = new WireReader(frame);
  reader.flexible = true;
  reader.tagged(reader.skip(4));
  const list = <Item>(item: () => Item): Item[] => reader.array(() => reader.tagged(item())) ?? [];
  const nodes = (): number[] => reader.array(() => reader.int32()) ?? [];
  return {
    throttleMs: reader.int32(),
    brokers: list(() => ({
      nodeId: reader.int32(),
      host: reader.string(),
      port: reader.int32(),
      rack: reader.string(),
    })),
    clusterId: reader.string(),
    controllerId: reader.int32(),
    topics: list(() => ({
      errorCode: reader.int16(),
      name: reader.string(),
      id: reader.topicId(),
      internal: reader.boolean(),
      partitions: list(() => ({
        errorCode: reader.int16(),
        index: reader.int32(),
        leader: reader.int32(),
        leaderEpoch: reader.int32(),
        replicas: nodes(),
        isr: nodes(),
        offline: nodes(),
      })),
      operations: reader.int32(),
    })),
    operations: reader.int32(),
  };
}

export function encodeMetadataReply(
  { version, correlationId }: MetadataRequest,
  reply: MetadataReply,
): Buffer {
  const writer = new WireWriter();
  writer.flexible = version >= FIRST_FLEXIBLE;
  writer.int32(correlationId).tagged();
  if (version >= 3) writer.int32(reply.throttleMs);
  writer.array(reply.brokers, ({ nodeId, host, port, rack }) => {
    writer.int32(nodeId).string(host).int32(port);
    if (version >= 1) writer.string(rack);
    writer.tagged();
  });
  if (version >= 2) writer.string(reply.clusterId);
  if (version >= 1) writer.int32(reply.controllerId);
  writer.array(reply.topics, (topic) => {
    writer.int16(topic.errorCode).string(topic.name ?? (version >= 12 ? null : ""));
    if (version >= 10) writer.topicId(topic.id);
    if (version >= 1) writer.boolean(topic.internal);
    writer.array(topic.partitions, (partition) => writePartition(writer, version, partition));
    if (version >= 8) writer.int32(topic.operations);
    writer.tagged();
  });
  if (version >= 8 && version <= 10) writer.int32(reply.operations);
  return writer.tagged().view();
}

function writePartition(writer: WireWriter, version: number, partition: PartitionReply): void {
  const nodes = (ids: number[]): unknown => writer.array(ids, (id) => writer.int32(id));
  // Clients older than version 6 do not know this code.
  const tooNew = version < 6 && partition.errorCode === codeOf("LISTENER_NOT_FOUND");
  writer.int16(tooNew ? codeOf("LEADER_NOT_AVAILABLE") : partition.errorCode);
  writer.int32(partition.index).int32(partition.leader);
  if (version >= 7) writer.int32(partition.leaderEpoch);
  nodes(partition.replicas);
  nodes(partition.isr);
  if (version >= 5) nodes(partition.offline);
  writer.tagged();
}
