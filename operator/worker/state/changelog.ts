/** A task's state in Kafka. A record's key is the format's version and then the entry's key; its value is the entry's. */
import type { Cluster } from "../../kafka/cluster.ts";
import type { Log } from "../../kafka/consumer/log-end.ts";
import { PartitionReader } from "../../kafka/consumer/partition-reader.ts";
import type { Lane } from "../../kafka/network/connections.ts";
import type { BatchReader } from "../../kafka/records/batch-reader.ts";
import type { TopicWriter } from "../../kafka/records/outbox.ts";
import { TOMBSTONE_RETENTION_MS } from "../../protocol/topics.ts";
import { ByteWriter, Span } from "../../runtime/bytes.ts";
import { NewerFormatError } from "../../runtime/format.ts";
import { RecordContent, SourceRecord } from "../../runtime/record.ts";
import { slice } from "../../runtime/slice.ts";
import type { Clock } from "../../runtime/time.ts";
import type { Write } from "../../stream/state/store.ts";
import type { LocalStore, Mark } from "./local-store.ts";

const VERSION = 1;
/** No table has this letter, so every release takes the proof of the log's end for the deletion of nothing. */
const PROOF_KEY = Buffer.of(VERSION, 1);
const WORK_PER_RECORD = 2000;

export function changelogWriter(topic: Pick<TopicWriter, "write">, partition: number, now: number): Write {
  const key = new ByteWriter();
  const record = new RecordContent();
  record.timestamp = now;
  return ({ bytes, start, end }, value) => {
    key.length = 0;
    key.byte(VERSION);
    key.copy(bytes, start, end);
    record.key.set(key.bytes, 0, key.length);
    record.value = value;
    topic.write(partition, record);
  };
}

export function replay({ key, value }: RecordContent, write: Write): void {
  const version = key.bytes[key.start] ?? 0;
  if (version !== VERSION) throw new NewerFormatError("changelog", version, VERSION);
  write(new Span().set(key.bytes, key.start + 1, key.end), value);
}

export interface RestoreDeps {
  cluster: Cluster;
  clock: Clock;
  lane: Lane;
  /** Runs one fetch and the writing of its records, when it is this restore's turn. */
  inLine: (work: () => Promise<void>) => Promise<void>;
  inSlice: <Result>(work: () => Result) => Promise<Result>;
  onRestored: (records: number) => void;
}

/**
 * Brings a store up to a checkpoint that counts `changes`. Call it only once the checkpoints have been read to their
 * end, so that every transaction of the last owner is decided. Once `signal` aborts, it writes nothing more.
 */
export async function restore(
  deps: RestoreDeps,
  changelog: Log,
  store: LocalStore,
  changes: number,
  signal: AbortSignal,
): Promise<void> {
  const { cluster, clock, lane, inLine, inSlice } = deps;
  signal.throwIfAborted();
  // Compaction may have removed the tombstones of entries that an old store still has.
  if (store.mark.changes > changes || clock() - store.mark.savedAt > TOMBSTONE_RETENTION_MS / 2)
    store.clear();
  const savedAt = store.mark.savedAt || clock();
  const reader = new PartitionReader(cluster, changelog, { lane, offset: store.mark.offset });
  const apply = async (records: BatchReader): Promise<void> => {
    while (store.mark.offset < records.nextOffset) {
      await inSlice(() => {
        signal.throwIfAborted();
        deps.onRestored(applySlice(records, store, savedAt));
      });
    }
  };
  await reader.readTo(await reader.proveEnd(PROOF_KEY, lane), signal, apply, inLine);
  signal.throwIfAborted();
  store.write(() => undefined, { changes, offset: store.mark.offset, savedAt: clock() });
}

/** Returns the number of records that it wrote. */
function applySlice(records: BatchReader, store: LocalStore, savedAt: number): number {
  const record = new SourceRecord();
  let count = 0;
  store.writeUpTo((write): Mark => {
    while (records.next(record)) {
      if (record.key.length === PROOF_KEY.length && record.key.view()?.equals(PROOF_KEY)) continue;
      replay(record, write);
      count++;
      if (slice.spend(WORK_PER_RECORD + record.value.length))
        return { changes: -1, offset: record.offset + 1, savedAt };
    }
    return { changes: -1, offset: records.nextOffset, savedAt };
  });
  return count;
}
