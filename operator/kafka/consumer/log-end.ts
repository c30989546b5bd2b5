import { retry } from "../../runtime/backoff.ts";
import { ByteWriter, Span } from "../../runtime/bytes.ts";
import { RecordContent } from "../../runtime/record.ts";
import { noLeader, type Cluster, type TopicPartition } from "../cluster.ts";
import { checked, hasCode, KafkaError } from "../errors.ts";
import type { Lane } from "../network/connections.ts";
import { produceByName } from "../producer/produce.ts";
import { Batch } from "../records/batch-writer.ts";

/** Long enough for a leader to move, and for a new one to serve. */
const NEW_LEADER_MS = 3000;

export interface Log extends TopicPartition {
  topicId: string;
}

const isSettling = (error: unknown): boolean =>
  hasCode(error, "NOT_LEADER_OR_FOLLOWER", "UNKNOWN_TOPIC_OR_PARTITION");

/**
 * An offset past everything that was written to the log before this call.
 *
 * Asking for the high watermark proves nothing: a leader that has been deposed, and has not heard yet, answers with
 * an old one. But it cannot get a write replicated. So this writes a tombstone, whose `key` must mean nothing to any
 * reader of the log, in any release. A repeat is harmless, and compaction removes them all.
 */
export function proveEnd(
  cluster: Cluster,
  log: Log,
  key: string | Buffer,
  lane: Lane = "produce/proof",
): Promise<number> {
  let attempts = 0;
  return retry(NEW_LEADER_MS, isSettling, async () => {
    const isKnown = cluster.known(log.topic)?.id === log.topicId && cluster.leaderOf(log) !== undefined;
    if (attempts++ > 0 || !isKnown) await confirm(cluster, log);
    const leader = cluster.leaderOf(log);
    if (leader === undefined) throw noLeader(log);
    try {
      const [receipt] = await cluster.connections.call(leader, lane, produceByName, null, [
        { topic: log.topic, partition: log.partition, bytes: tombstone(log, key) },
      ]);
      return Number(checked(receipt, log.topic).baseOffset) + 1;
    } catch (error) {
      // If it is cut off from the others, it will also go on saying that it leads.
      if (!isSettling(error)) await cluster.describeWithout(leader, [log.topic]).catch(() => undefined);
      throw error;
    }
  });
}

async function confirm(cluster: Cluster, { topic, topicId }: Log): Promise<void> {
  const [found] = await cluster.describe([topic]);
  if (found instanceof KafkaError) throw found;
  if (found?.id !== topicId)
    throw new KafkaError("UNKNOWN_TOPIC_ID", `Another topic has taken the name ${topic}.`, { topic });
}

function tombstone(partition: TopicPartition, key: string | Buffer): Buffer {
  const record = new RecordContent();
  record.key = Span.of(Buffer.from(key));
  record.timestamp = Date.now();
  const batch = new Batch(partition, new ByteWriter());
  batch.add(record, Infinity);
  return batch.sealPlain();
}
