/** What Kafka would refuse. One such record fails its whole batch and transaction, so each is checked first. */
import { sizeAlone } from "../kafka/records/batch-writer.ts";
import type { TopicLimits } from "../protocol/topics.ts";
import { sizeOf, type RecordContent, type WholeBatch } from "../runtime/record.ts";
import { MAX_INSTANT_MS } from "../runtime/time.ts";
import type { EvaluationError } from "../sql/errors.ts";

/** Why a record goes to the dead letters, or halts its pipeline. The message never quotes the record. */
export interface Fault {
  reason:
    | EvaluationError["reason"]
    | "RecordTooLarge"
    | "NullKey"
    | "InvalidTimestamp"
    | "InvalidEventTime"
    | "Late"
    | "SourceTruncated";
  message: string;
}

const NO_TIMESTAMP = -1;
/** More than a batch's header and a record's own lengths and deltas can take. */
const MAX_OVERHEAD_BYTES = 96;

export function fits(record: RecordContent, { maxMessageBytes }: TopicLimits): boolean {
  const roughly = sizeOf(record) + MAX_OVERHEAD_BYTES;
  return roughly <= maxMessageBytes || sizeAlone(record) <= maxMessageBytes;
}

const pastTopicLimit = (bytes: number, limit: number): string =>
  `the output takes ${bytes} bytes, and max.message.bytes allows ${limit}`;

export function refusalOf(
  record: RecordContent,
  limits: TopicLimits,
  now: number,
  tooLarge = pastTopicLimit,
): Fault | undefined {
  if (!fits(record, limits))
    return { reason: "RecordTooLarge", message: tooLarge(sizeAlone(record), limits.maxMessageBytes) };
  if (limits.compacted && record.key.isNull) {
    return { reason: "NullKey", message: "the key is null, and a compacted topic needs one" };
  }
  const message =
    record.timestamp === NO_TIMESTAMP ? undefined : timestampFault(record.timestamp, limits, now);
  return message === undefined ? undefined : { reason: "InvalidTimestamp", message };
}

/** Whether Kafka would take the batch, and `refusalOf` each of its records. */
export function admitsWhole(batch: WholeBatch, limits: TopicLimits, now: number): boolean {
  return (
    batch.maxBytes <= limits.maxMessageBytes &&
    !(limits.compacted && batch.hasNullKey) &&
    [batch.oldest, batch.newest].every((timestamp) => timestampFault(timestamp, limits, now) === undefined)
  );
}

function timestampFault(
  timestamp: number,
  { maxAheadMs, maxBehindMs }: TopicLimits,
  now: number,
): string | undefined {
  if (maxAheadMs !== undefined && timestamp - now > maxAheadMs) {
    return `the timestamp is further ahead than message.timestamp.after.max.ms allows (${maxAheadMs})`;
  }
  if (maxBehindMs !== undefined && now - timestamp > maxBehindMs) {
    return `the timestamp is older than message.timestamp.before.max.ms allows (${maxBehindMs})`;
  }
  return timestamp < 0 || timestamp > MAX_INSTANT_MS
    ? "the timestamp is outside the years 1970 to 9999"
    : undefined;
}
