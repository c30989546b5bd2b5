/** What a change of an existing topic's settings would do. */
import { Problem } from "../../api/reasons.ts";
import { sameConfigValue } from "../../api/topic-config.ts";
import type { TopicEntry } from "../../ledger/entries.ts";

/** The less these are, the sooner Kafka removes a record. */
const KEEPING = /^((local\.|delete\.)?retention\.(ms|bytes)|(min|max)\.compaction\.lag\.ms)$/;
/** Any change of these may remove records. */
const CLEANING = /^(cleanup\.policy|remote\.storage\.enable|remote\.log\.delete\.on\.disable)$/;

/** Null goes back to the broker's default, which may be anything. */
export function erases(name: string, now: string | undefined, wanted: string | null): boolean {
  if (!KEEPING.test(name) && !CLEANING.test(name)) return false;
  if (Number(wanted) < 0) return false;
  if (wanted === null || now === undefined) return true;
  const [before = 0, after = 0] = [now, wanted].map((it) => (Number(it) < 0 ? Infinity : Number(it)));
  return !sameConfigValue(wanted, now) && (CLEANING.test(name) || !(after >= before));
}

export function refusalOfPartitions(
  { kafkaName, partitions }: TopicEntry,
  wanted = partitions,
): Problem | undefined {
  const message = `${kafkaName} has ${partitions} partitions, and Kafka cannot remove any; set partitions to ${partitions} or more.`;
  return wanted < partitions ? new Problem("PartitionsCannotShrink", message) : undefined;
}
