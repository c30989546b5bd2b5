/** Tells a topic that Millrace filled under a ledger since lost from one that somebody else filled. */
import { listGroups } from "../../kafka/admin/group-admin.ts";
import { partitionsOf, type Cluster } from "../../kafka/cluster.ts";
import { LogReader } from "../../kafka/consumer/log-reader.ts";
import { requireOffsets } from "../../kafka/offsets.ts";
import type { TopicEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { exportedTopicOf, type InternalNames } from "../../protocol/internal-names.ts";
import { coalesce } from "../../runtime/coalesce.ts";

export class LostRuns {
  readonly #cluster: Cluster;
  readonly #names: InternalNames;
  readonly #signal: AbortSignal;

  constructor(cluster: Cluster, names: InternalNames, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#names = names;
    this.#signal = signal;
  }

  /** For a topic without a pipeline. Nothing if it holds no records of Millrace's; `id` if the checkpoints survive. */
  async find(ledger: LedgerState, topic: TopicEntry): Promise<{ id?: string } | undefined> {
    if (await this.#isEmpty(topic)) return undefined;
    return (await this.#traces(ledger.checkpointsId)).get(topic.kafkaName);
  }

  async #isEmpty({ kafkaName, partitions: count }: TopicEntry): Promise<boolean> {
    const partitions = partitionsOf(kafkaName, count);
    const ends = await requireOffsets(this.#cluster, partitions, "highWatermark");
    if (ends.every((end) => end === 0)) return true;
    const starts = await requireOffsets(this.#cluster, partitions, "start");
    return starts.every((start, partition) => start === ends[partition]);
  }

  /** By Kafka name. Kafka expires a quiet group, and the checkpoints may be lost too, so either counts. */
  readonly #traces = coalesce(async (checkpointsIds: string[]) => {
    const exported = (await listGroups(this.#cluster)).flatMap((group) => exportedTopicOf(group) ?? []);
    const traces = new Map<string, { id?: string }>(exported.map((topic) => [topic, {}]));
    // Side runs have checkpoints under the topic's name too.
    const runs = new Map<string, Set<string>>();
    const topicId = checkpointsIds.at(-1) as string;
    const reader = new LogReader(this.#cluster, this.#names.checkpoints, topicId, (key, value) => {
      const [topic = "", id] = key.split("/");
      if (id === undefined) return;
      const ids = runs.get(topic) ?? new Set();
      if (value === null) ids.delete(id);
      else runs.set(topic, ids.add(id));
    });
    await reader.catchUp(this.#signal);
    for (const [topic, [id]] of runs)
      if (id === undefined) traces.delete(topic);
      else traces.set(topic, { id });
    return checkpointsIds.map(() => traces);
  });
}
