/** What one client, and all of them together, may ask of a gateway. */
const MIB = 1024 * 1024;

/** As sent, and again after decompression. */
export const MAX_BODY_BYTES = 8 * MIB;
export const MAX_EVENTS_PER_BATCH = 10_000;

/** A request to the Metadata listener. */
export const MAX_FRAME_BYTES = MIB;
/** It then carries every produce. */
export const MAX_FRAME_BYTES_IN_THE_PATH = 16 * MIB;
export const MAX_TOPICS_PER_REQUEST = 10_000;

/** For each listener: one tenant's requests that are being received or are waiting for Kafka. */
export const BUFFER_BYTES = 32 * MIB;

/** Of rows, and of a meter's answer. A page has one row at least, whatever its size. */
export const MAX_REPLY_BYTES = 4 * MIB;
export const ROWS_PER_PAGE = { usual: 100, most: 1000 };
export const MAX_METER_ROWS = 10_000;
export const MAX_WINDOWS_READ = 5_000_000;
/** For each Namespace. They run one at a time. */
export const MAX_WAITING_METER_QUERIES = 64;
