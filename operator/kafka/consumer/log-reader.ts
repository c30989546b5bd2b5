import { SourceRecord } from "../../runtime/record.ts";
import type { Cluster } from "../cluster.ts";
import { requireOffsets } from "../offsets.ts";
import { PartitionReader, type RecordsHandler } from "./partition-reader.ts";

export type EntryHandler = (key: string, value: string | null, offset: number) => void;

/**
 * Removes what cannot exist, in either log and for every release: to the ledger it is the Namespace without a name,
 * and to the checkpoints a task of the run without an id.
 */
const PROOF_KEY = "namespace/";

/** Follows one of Millrace's own topics, which have one partition and text keys, from its start. */
export class LogReader {
  readonly #cluster: Cluster;
  readonly #reader: PartitionReader;
  readonly #handle: RecordsHandler;

  constructor(cluster: Cluster, topic: string, topicId: string, onEntry: EntryHandler) {
    const log = { topic, topicId, partition: 0 };
    this.#cluster = cluster;
    this.#reader = new PartitionReader(cluster, log, { lane: "tail", offset: 0, followsTruncation: true });
    this.#handle = (records) => {
      for (const record = new SourceRecord(); records.next(record);) {
        const key = String(record.key.view());
        if (key !== PROOF_KEY) onEntry(key, record.value.view()?.toString() ?? null, record.offset);
      }
    };
  }

  get position(): number {
    return this.#reader.position;
  }

  /** The end of the log, open transactions included. It is proven, which takes a write. */
  highWatermark(): Promise<number> {
    return this.#reader.proveEnd(PROOF_KEY);
  }

  /** Reads all that has been written so far. This waits for each open transaction to commit or abort. */
  async catchUp(signal: AbortSignal): Promise<void> {
    const end = await this.highWatermark();
    // Only a log that was truncated ends before what has been read. The next fetch says where.
    if (this.position >= end) await this.poll(0);
    await this.#reader.readTo(end, signal, this.#handle);
  }

  /** Like `catchUp` without the write, so a deposed leader can make it stop short. Not for deciding where to resume. */
  async refresh(signal: AbortSignal): Promise<void> {
    const [end = 0] = await requireOffsets(this.#cluster, [this.#reader.log], "highWatermark");
    await this.#reader.readTo(end, signal, this.#handle);
  }

  poll(maxWaitMs: number): Promise<void> {
    return this.#reader.poll(maxWaitMs, this.#handle);
  }
}
