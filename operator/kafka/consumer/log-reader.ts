import { SourceRecord } from "../../runtime/record.ts";
import { noLeader, type Cluster } from "../cluster.ts";
import { KafkaError } from "../errors.ts";
import { requireOffsets } from "../offsets.ts";
import { LEADER_EPOCH, LENGTH } from "../records/batch-layout.ts";
import { BatchReader } from "../records/batch-reader.ts";
import { fetchFrom } from "./fetch.ts";
import { proveEnd, type Log } from "./log-end.ts";

export type EntryHandler = (key: string, value: string | null, offset: number) => void;

/**
 * Removes what cannot exist, in either log and for every release: to the ledger it is the Namespace without a name,
 * and to the checkpoints a task of the run without an id.
 */
const PROOF_KEY = "namespace/";

/** Follows one of Millrace's own topics, which have one partition and text keys, from its start. */
export class LogReader {
  readonly #cluster: Cluster;
  readonly #partition: Log;
  readonly #onEntry: EntryHandler;
  #lastEpoch: number | undefined;
  position = 0;

  constructor(cluster: Cluster, topic: string, topicId: string, onEntry: EntryHandler) {
    this.#cluster = cluster;
    this.#partition = { topic, topicId, partition: 0 };
    this.#onEntry = onEntry;
  }

  /** The end of the log, open transactions included. It is proven, which takes a write. */
  highWatermark(): Promise<number> {
    return proveEnd(this.#cluster, this.#partition, PROOF_KEY);
  }

  /** Reads all that has been written so far. This waits for each open transaction to commit or abort. */
  async catchUp(signal: AbortSignal): Promise<void> {
    const end = await this.highWatermark();
    // Only a log that was truncated ends before what has been read. The next fetch says where.
    if (this.position >= end) await this.poll(0);
    await this.#readTo(end, signal);
  }

  /** Like `catchUp` without the write, so a deposed leader can make it stop short. Not for deciding where to resume. */
  async refresh(signal: AbortSignal): Promise<void> {
    const [end = 0] = await requireOffsets(this.#cluster, [this.#partition], "highWatermark");
    await this.#readTo(end, signal);
  }

  async #readTo(end: number, signal: AbortSignal): Promise<void> {
    while (this.position < end) {
      signal.throwIfAborted();
      await this.poll(250);
    }
  }

  async poll(maxWaitMs: number): Promise<void> {
    try {
      await this.#read(maxWaitMs);
    } catch (error) {
      if (error instanceof KafkaError) await this.#cluster.describe([this.#partition.topic]);
      throw error;
    }
  }

  async #read(maxWaitMs: number): Promise<void> {
    const leader = this.#cluster.leaderOf(this.#partition);
    if (leader === undefined) throw noLeader(this.#partition);
    const target = { ...this.#partition, offset: this.position, lastEpoch: this.#lastEpoch };
    const [fetched = noLeader(target)] = await fetchFrom(this.#cluster, leader, "tail", [target], maxWaitMs);
    if (fetched instanceof KafkaError) throw fetched;
    // Another poll has got there first.
    if (this.position !== target.offset) return;
    if (fetched.truncatedAt !== undefined) {
      // Other entries have taken the offsets of some that were read, and would be skipped.
      this.position = Math.min(this.position, fetched.truncatedAt);
      this.#lastEpoch = undefined;
      return;
    }
    const records = new BatchReader(fetched.batches, fetched.aborted, this.position);
    for (const record = new SourceRecord(); records.next(record);) {
      const key = String(record.key.view());
      if (key !== PROOF_KEY) this.#onEntry(key, record.value.view()?.toString() ?? null, record.offset);
    }
    this.position = records.nextOffset;
    this.#lastEpoch = lastEpochIn(fetched.batches.subarray(0, records.size)) ?? this.#lastEpoch;
  }
}

function lastEpochIn(batches: Buffer): number | undefined {
  let epoch: number | undefined;
  for (let at = 0; at < batches.length; at += LEADER_EPOCH + batches.readInt32BE(at + LENGTH))
    epoch = batches.readInt32BE(at + LEADER_EPOCH);
  return epoch;
}
