/** What every request begins with. Frames in this folder come without their size. */

export const PRODUCE = 0;
export const FETCH = 1;
export const METADATA = 3;
export const FIND_COORDINATOR = 10;
export const SASL_HANDSHAKE = 17;
export const API_VERSIONS = 18;
export const SASL_AUTHENTICATE = 36;
export const DESCRIBE_CLUSTER = 60;
export const DESCRIBE_TOPIC_PARTITIONS = 75;
export const SHARE_GROUP_HEARTBEAT = 76;
export const SHARE_FETCH = 78;
export const SHARE_ACKNOWLEDGE = 79;

export const CORRELATION_ID_BYTES = 4;
/** The shortest header. A shorter frame can only be a bare SASL token, as old clients send. */
const MIN_HEADER_BYTES = 10;

export function apiKeyOf(request: Buffer): number | undefined {
  return request.length < MIN_HEADER_BYTES ? undefined : request.readInt16BE(0);
}

export const versionOf = (request: Buffer): number => request.readInt16BE(2);
