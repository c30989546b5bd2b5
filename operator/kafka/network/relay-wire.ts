/** The little that a relay must know of the requests that it passes on. Frames here come without their size. */
import { MAX_METADATA_VERSION, METADATA } from "./metadata-wire.ts";
import { WireReader } from "./wire.ts";

const PRODUCE = 0;
export const API_VERSIONS = 18;

/** The shortest header. A shorter frame can only be a bare SASL token, as old clients send. */
const MIN_HEADER_BYTES = 10;

export function apiKeyOf(request: Buffer): number | undefined {
  return request.length < MIN_HEADER_BYTES ? undefined : request.readInt16BE(0);
}

/** Only a Produce with acks=0 goes unanswered. */
export function isAnswered(request: Buffer): boolean {
  if (apiKeyOf(request) !== PRODUCE) return true;
  const version = request.readInt16BE(2);
  const reader = new WireReader(request);
  reader.skip(8);
  reader.string();
  reader.flexible = version >= 9;
  reader.tagged(undefined);
  if (version >= 3) reader.string();
  return reader.int16() !== 0;
}

/** Changes a broker's ApiVersions reply in place, to offer the versions of Metadata that the relay speaks. */
export function offerOwnMetadata(request: Buffer, reply: Buffer): Buffer {
  const reader = new WireReader(reply);
  reader.skip(4);
  if (reader.int16() !== 0) return reply;
  reader.flexible = request.readInt16BE(2) >= 3;
  reader.array(() => {
    const isMetadata = reader.int16() === METADATA;
    const range = reader.tagged(reader.skip(4));
    if (isMetadata) reply.writeInt16BE(MAX_METADATA_VERSION, reply.writeInt16BE(0, range));
  });
  return reply;
}
