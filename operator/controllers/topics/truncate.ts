/** Empties a topic and keeps its id. Kafka deletes no records of a topic that is only compacted. */
import type { TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import { partitionsOf } from "../../kafka/cluster.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { deleteRecords } from "../../kafka/offsets.ts";
import type { PipelineEntry, TopicEntry } from "../../ledger/entries.ts";
import { retry } from "../../runtime/backoff.ts";

const POLICY = "cleanup.policy";
const POLICY_LAG_MS = 5000;

/** The policy to put back after `truncate`, which belongs in the intent; nothing if it need not change. */
export async function policyToRestore(
  admin: TopicAdmin,
  name: string,
): Promise<PipelineEntry["cleanupPolicy"]> {
  const configs = await admin.configs({ name, keys: [POLICY] });
  if (configs instanceof KafkaError) throw configs;
  return configs.effective[POLICY]?.includes("delete") ? undefined : (configs.overrides[POLICY] ?? null);
}

/** Safe to repeat after a crash at any point. */
export async function truncate(
  admin: TopicAdmin,
  { kafkaName: name, partitions }: TopicEntry,
  restore: PipelineEntry["cleanupPolicy"],
): Promise<void> {
  const setPolicy = async (value: string | null): Promise<void> => {
    const failure = await admin.alterConfigs({ name, changes: { [POLICY]: value } });
    if (failure !== undefined) throw failure;
  };
  if (restore !== undefined) await setPolicy("compact,delete");
  // A leader may not have heard of the new policy yet.
  await retry(
    POLICY_LAG_MS,
    (error) => hasCode(error, "POLICY_VIOLATION"),
    () => deleteRecords(admin.cluster, partitionsOf(name, partitions)),
  );
  if (restore !== undefined) await setPolicy(restore);
}
