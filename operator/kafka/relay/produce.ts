/** Takes topics out of a Produce request, and puts their refusals into its reply. */
import { WireReader, WireWriter } from "../network/wire.ts";
import { readdress, type AddressOf } from "./addresses.ts";
import { CORRELATION_ID_BYTES, versionOf } from "./header.ts";
import { codeOf } from "./metadata.ts";

const FIRST_FLEXIBLE = 9;
const FIRST_BY_ID = 13;
const NODE_ENDPOINTS_TAG = 0;
const NO_OFFSET = Buffer.alloc(8, 0xff);
const MAX_PARTITIONS = 100_000;

export interface ProducedTopic {
  /** Exactly one of these two is present. */
  name?: string;
  id?: string;
  partitions: number[];
  bytes: Buffer;
}

export interface ProduceRequest {
  version: number;
  head: Buffer;
  topics: ProducedTopic[];
  tail: Buffer;
}

/** Leaves the reader after `acks`. */
function readAcks(request: Buffer, reader: WireReader): number {
  const version = versionOf(request);
  reader.skip(8);
  reader.string();
  reader.flexible = version >= FIRST_FLEXIBLE;
  reader.tagged(undefined);
  if (version >= 3) reader.string();
  return reader.int16();
}

export const isAcknowledged = (request: Buffer): boolean => readAcks(request, new WireReader(request)) !== 0;

function readTopic(reader: WireReader, version: number): Pick<ProducedTopic, "name" | "id"> {
  return version >= FIRST_BY_ID ? { id: reader.topicId() } : { name: reader.string() ?? "" };
}

export function decodeProduce(request: Buffer, maxTopics: number): ProduceRequest {
  const [version, reader] = [versionOf(request), new WireReader(request)];
  const head = reader.span(() => [readAcks(request, reader), reader.int32()]);
  let room = MAX_PARTITIONS;
  const topics = reader.array((): ProducedTopic => {
    const start = reader.position;
    const topic = readTopic(reader, version);
    const partitions =
      reader.array(() => {
        const index = reader.int32();
        reader.skipBytes();
        return reader.tagged(index);
      }, room) ?? [];
    room -= reader.tagged(partitions).length;
    return { ...topic, partitions, bytes: request.subarray(start, reader.position) };
  }, maxTopics);
  return { version, head, topics: topics ?? [], tail: reader.rest() };
}

export function encodeProduce({ version, head, topics, tail }: ProduceRequest): Buffer {
  const writer = new WireWriter(version >= FIRST_FLEXIBLE).copy(head);
  return writer
    .array(topics, ({ bytes }) => writer.copy(bytes))
    .copy(tail)
    .view();
}

/** The answer for a topic that was taken out of its request. Every client takes this error as final. */
export function refusalOf(version: number, { name, id, partitions }: ProducedTopic, message: string): Buffer {
  const writer = new WireWriter(version >= FIRST_FLEXIBLE);
  if (id === undefined) writer.string(name ?? "");
  else writer.topicId(id);
  writer.array(partitions, (index) => {
    writer.int32(index).int16(codeOf("TOPIC_AUTHORIZATION_FAILED"));
    for (let left = timesAndOffsetsIn(version); left > 0; left--) writer.copy(NO_OFFSET);
    if (version >= 8) writer.array([], () => undefined).string(message);
    writer.tagged();
  });
  return writer.tagged().view();
}

/** The base offset, the time of the append, and the log's start. */
const timesAndOffsetsIn = (version: number): number => 1 + Number(version >= 2) + Number(version >= 5);

/** The broker's reply with these refusals, and with other addresses for any new leaders that it names. */
export function amendProduceReply(
  version: number,
  reply: Buffer,
  refusals: Buffer[],
  addressOf: AddressOf,
): Buffer {
  const reader = new WireReader(reply);
  reader.flexible = version >= FIRST_FLEXIBLE;
  const writer = new WireWriter(reader.flexible);
  writer.copy(reader.span(() => reader.tagged(reader.skip(CORRELATION_ID_BYTES))));
  const answers = reader.array(() => reader.span(() => skipAnswer(reader, version))) ?? [];
  writer.array([...answers, ...refusals], (bytes) => writer.copy(bytes));
  if (version >= 1) writer.int32(reader.int32());
  if (!reader.flexible) return writer.view();

  const fields = reader.varint();
  writer.varint(fields);
  for (let left = fields; left > 0; left--) {
    const [tag, size] = [reader.varint(), reader.varint()];
    const given = reader.span(() => reader.skip(size));
    const field = tag === NODE_ENDPOINTS_TAG ? readdress(given, true, addressOf, walkEndpoints) : given;
    writer.varint(tag).varint(field.length).copy(field);
  }
  return writer.view();
}

function skipAnswer(reader: WireReader, version: number): void {
  readTopic(reader, version);
  reader.array(() => {
    reader.skip(6 + 8 * timesAndOffsetsIn(version));
    if (version >= 8) {
      reader.array(() => reader.tagged([reader.int32(), reader.string()]));
      reader.string();
    }
    reader.tagged(undefined);
  });
  reader.tagged(undefined);
}

function walkEndpoints(reader: WireReader, broker: () => void): void {
  reader.array(() => {
    broker();
    reader.tagged(reader.string());
  });
}
