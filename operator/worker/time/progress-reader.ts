import { keyOf, partitionsOf, type Cluster } from "../../kafka/cluster.ts";
import { listOffsets } from "../../kafka/offsets.ts";
import type { CheckpointLog } from "../../protocol/checkpoint-log.ts";
import type { Checkpoint } from "../../protocol/checkpoint.ts";
import type { Clock } from "../../runtime/time.ts";
import type { Partitioned, ProgressSnapshot } from "../../stream/time/tracker.ts";

const FORGET_AFTER_MS = 600_000;
const RECOUNT_AFTER_MS = 1000;

interface End {
  offset: number;
  /** When it was first and last seen there, by `performance.now()`. */
  since: number;
  seenAt: number;
}

/** Reads checkpoints and end offsets for the trackers. Nobody else may read its log, or a checkpoint could be newer than the offsets. */
export class ProgressReader implements ProgressSnapshot {
  now = 0;
  readonly #cluster: Cluster;
  readonly #log: CheckpointLog;
  readonly #clock: Clock;
  readonly #ends = new Map<string, End>();
  #readAt = 0;
  /** When each topic's partitions were last counted. */
  readonly #countedAt = new WeakMap<Partitioned, number>();

  constructor(cluster: Cluster, log: CheckpointLog, clock: Clock) {
    this.#cluster = cluster;
    this.#log = log;
    this.#clock = clock;
  }

  checkpoint(run: string, stage: number, partition: number): Checkpoint | undefined {
    return this.#log.table.of(run, stage).get(partition);
  }

  end(topic: string, partition: number): { offset: number; silentMs: number } | undefined {
    const end = this.#ends.get(keyOf({ topic, partition }));
    return end?.seenAt === this.#readAt
      ? { offset: end.offset, silentMs: Math.floor(end.seenAt - end.since) }
      : undefined;
  }

  /** Whether Kafka has partitions of it that the catalog does not know yet. */
  isOutgrown({ kafkaName, partitions }: Partitioned): boolean {
    return (this.#cluster.known(kafkaName)?.partitions.length ?? 0) > partitions;
  }

  /** Silence starts anew after a failure: while Kafka is away, producers hold records back. */
  async refresh(topics: Partitioned[], signal: AbortSignal): Promise<void> {
    const partitions = topics.flatMap(({ kafkaName, partitions }) => partitionsOf(kafkaName, partitions));
    try {
      await this.#log.reader.refresh(signal);
      await this.#recount(topics);
      const [askedAt, now] = [performance.now(), this.#clock()];
      const offsets = await listOffsets(this.#cluster, partitions, "highWatermark");
      [this.#readAt, this.now] = [askedAt, now];
      partitions.forEach((it, index) => this.#note(keyOf(it), offsets[index]));
      for (const [key, { seenAt }] of this.#ends)
        if (askedAt - seenAt > FORGET_AFTER_MS) this.#ends.delete(key);
    } catch (error) {
      this.#ends.clear();
      throw error;
    }
  }

  async #recount(topics: Partitioned[]): Promise<void> {
    const now = performance.now();
    if (topics.every((it) => now - (this.#countedAt.get(it) ?? -Infinity) < RECOUNT_AFTER_MS)) return;
    await this.#cluster.describe(topics.map(({ kafkaName }) => kafkaName));
    for (const topic of topics) this.#countedAt.set(topic, now);
  }

  #note(key: string, offset: unknown): void {
    const last = this.#ends.get(key);
    const seenAt = this.#readAt;
    if (typeof offset !== "number") this.#ends.delete(key);
    else this.#ends.set(key, { offset, seenAt, since: last?.offset === offset ? last.since : seenAt });
  }
}
