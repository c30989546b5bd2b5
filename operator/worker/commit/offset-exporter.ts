import { setGroupOffsets } from "../../kafka/admin/group-admin.ts";
import { keyOf, type Cluster, type TopicPartition } from "../../kafka/cluster.ts";
import type { InternalNames } from "../../protocol/internal-names.ts";
import { isSideRun } from "../../protocol/side-runs.ts";
import { describeError, type Log } from "../../runtime/log.ts";
import { Notifier } from "../../runtime/notifier.ts";
import { sleep } from "../../runtime/time.ts";
import type { Saved } from "../task.ts";

const INTERVAL_MS = 1000;
/** A steady trickle catches up at every commit. */
const MIN_INTERVAL_MS = 100;

/**
 * Copies committed positions to a consumer group per pipeline, so that ordinary lag tools work. Millrace
 * never reads them back: Kafka expires the offsets of a quiet group.
 */
export class OffsetExporter {
  readonly #cluster: Cluster;
  readonly #names: InternalNames;
  readonly #log: Log;
  readonly #changed = new Notifier();
  readonly #caughtUp = new Notifier();
  /** By pipeline, then topic and partition. */
  #pending = new Map<string, Map<string, TopicPartition & { offset: number }>>();

  constructor(cluster: Cluster, names: InternalNames, log: Log) {
    this.#cluster = cluster;
    this.#names = names;
    this.#log = log;
  }

  note(saved: Saved[]): void {
    for (const { task, after } of saved) {
      const { assigned, stage, partition, core } = task;
      const topic = assigned.stages[stage]?.source?.kafkaName;
      if (topic === undefined || isSideRun(assigned.id)) continue;
      const offsets =
        this.#pending.get(assigned.id) ?? new Map<string, TopicPartition & { offset: number }>();
      offsets.set(keyOf({ topic, partition }), { topic, partition, offset: after.position });
      this.#pending.set(assigned.id, offsets);
      this.#changed.notify();
      if (after.position >= core.sourceEnd) this.#caughtUp.notify();
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#changed.wait(signal);
      await this.#caughtUp.wait(signal, INTERVAL_MS - MIN_INTERVAL_MS);
      await this.flush();
      await sleep(MIN_INTERVAL_MS, signal);
    }
  }

  async flush(): Promise<void> {
    const pending = this.#pending;
    this.#pending = new Map();
    const copying = Array.from(pending, ([pipeline, offsets]) =>
      setGroupOffsets(this.#cluster, this.#names.exportGroup(pipeline), [...offsets.values()]),
    );
    const failure = (await Promise.allSettled(copying)).find((result) => result.status === "rejected");
    if (failure)
      this.#log.warn(
        { error: describeError(failure.reason) },
        "Cannot export offsets; lag tools will be behind",
      );
  }
}
