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
  /** The source's stage, if the record is whole and has had no effect. */
  replaysInto?: number;
}

const PREFIX = "millrace-";
/** The first of the headers that a letter adds. */
const FIRST_FACT = Buffer.from(`${PREFIX}resource`);

const headersOf = (facts: object): Header[] =>
  Object.entries(facts).map(([name, value]) => [Buffer.from(PREFIX + name), Buffer.from(String(value))]);

/**
 * The record as it came, with headers added that say where from and why. It carries the current time, since
 * its own may be the fault. If it is too large, only those headers are kept.
 */
export function deadLetter(
  rejection: Rejection & { run: string },
  limits: TopicLimits,
  now: number,
): RecordContent {
  const { resource, run, reason, message: error, topic, record, replaysInto } = rejection;
  const facts = { resource, reason, error, topic, partition: record.partition, offset: record.offset, run };
  const added = headersOf(facts);
  const forReplay = replaysInto === undefined ? {} : { replayable: replaysInto, timestamp: record.timestamp };

  const whole = new RecordContent();
  whole.key = record.key;
  whole.value = record.value;
  whole.headers = encodeHeaders([...decodeHeaders(record.headers), ...added, ...headersOf(forReplay)]);
  whole.timestamp = now;
  if (fits(whole, limits)) return whole;

  const bare = new RecordContent();
  bare.headers = encodeHeaders(added);
  bare.timestamp = now;
  return bare;
}

export type LetterFacts = Partial<
  Record<
    "resource" | "reason" | "error" | "topic" | "partition" | "offset" | "run" | "replayable" | "timestamp",
    string
  >
>;

/** What a letter says, and the headers that its record came with. Those may be an earlier letter's, or look like it. */
export function readLetter({ headers }: RecordContent): { facts: LetterFacts; own: Header[] } {
  const all = decodeHeaders(headers);
  const first = all.findLastIndex(([name]) => name.equals(FIRST_FACT));
  const added = first < 0 ? [] : all.splice(first);
  const facts = added.map(
    ([name, value]) => [name.toString().slice(PREFIX.length), value?.toString()] as const,
  );
  return { facts: Object.fromEntries(facts), own: all };
}
