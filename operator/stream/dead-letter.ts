import type { TopicLimits } from "../protocol/topics.ts";
import {
  decodeHeaders,
  encodeHeaders,
  RecordContent,
  type Header,
  type SourceRecord,
} from "../runtime/record.ts";
import { fits, type Fault } from "./admission.ts";

export interface Rejection extends Fault {
  /** As `describeRef` writes it. */
  resource: string;
  /** The source's Kafka name. */
  topic: string;
  record: SourceRecord;
}

/**
 * The record as it came, with headers added that say where from and why. It carries the current time, since
 * its own may be the fault. If it is too large, only those headers are kept.
 */
export function deadLetter(
  rejection: Rejection & { run: string },
  limits: TopicLimits,
  now: number,
): RecordContent {
  const { resource, run, reason, message: error, topic, record } = rejection;
  const facts = { resource, reason, error, topic, partition: record.partition, offset: record.offset, run };
  const added = Object.entries(facts).map(([name, value]): Header => [
    Buffer.from(`millrace-${name}`),
    Buffer.from(String(value)),
  ]);

  const whole = new RecordContent();
  whole.key = record.key;
  whole.value = record.value;
  whole.headers = encodeHeaders([...decodeHeaders(record.headers), ...added]);
  whole.timestamp = now;
  if (fits(whole, limits)) return whole;

  const bare = new RecordContent();
  bare.headers = encodeHeaders(added);
  bare.timestamp = now;
  return bare;
}
