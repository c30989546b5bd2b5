/** Reads a changelog into local state. Its records gather in memory, so that they reach the disk in the order of their keys. */
import type { Cluster } from "../../kafka/cluster.ts";
import type { Log } from "../../kafka/consumer/log-end.ts";
import { PartitionReader } from "../../kafka/consumer/partition-reader.ts";
import type { Lane } from "../../kafka/network/connections.ts";
import type { BatchReader } from "../../kafka/records/batch-reader.ts";
import { TOMBSTONE_RETENTION_MS } from "../../protocol/topics.ts";
import { sameBytes } from "../../runtime/bytes.ts";
import { SourceRecord } from "../../runtime/record.ts";
import { slice } from "../../runtime/slice.ts";
import type { Clock } from "../../runtime/time.ts";
import { NO_DISK, Store, type Write } from "../../stream/state/store.ts";
import { PROOF_KEY, replay } from "./changelog.ts";
import { isTooMuchToHold } from "./flusher.ts";
import type { LocalStore, Mark } from "./local-store.ts";

const WORK_PER_RECORD = 1000;

/** Those of all restores under way, which share one limit. */
const buffers = new Set<Store>();

export interface RestoreDeps {
  cluster: Cluster;
  clock: Clock;
  lane: Lane;
  /** Runs one fetch and the writing of its records, when it is this restore's turn. */
  inLine: (work: () => Promise<void>) => Promise<void>;
  inSlice: <Result>(work: () => Result) => Promise<Result>;
  hasNeighbour: () => boolean;
  onRestored: (records: number) => void;
}

/**
 * Brings a store up to a checkpoint that counts `changes`. Call it only once the checkpoints have been read to their
 * end, so that every transaction of the last owner is decided. Once `signal` aborts, it writes nothing more.
 */
export async function restore(
  deps: RestoreDeps,
  changelog: Log,
  disk: LocalStore,
  changes: number,
  signal: AbortSignal,
): Promise<void> {
  const { cluster, clock, lane, inLine, inSlice, hasNeighbour } = deps;
  signal.throwIfAborted();
  // Compaction may have removed the tombstones of entries that an old store still has.
  if (disk.mark.changes > changes || clock() - disk.mark.savedAt > TOMBSTONE_RETENTION_MS / 2) disk.clear();
  const savedAt = disk.mark.savedAt || clock();
  const reader = new PartitionReader(cluster, changelog, { lane, offset: disk.mark.offset });
  const buffer = new Store(NO_DISK);

  const unlessAborted = (work: () => boolean): Promise<boolean> =>
    inSlice(() => (signal.throwIfAborted(), work()));
  const flush = async (mark: Mark): Promise<void> => {
    const unfinished = { changes: -1, offset: disk.mark.offset, savedAt };
    const writeSlice = (): boolean =>
      buffer.flush((entries) => disk.writeUpTo((write) => (entries(write) ? mark : unfinished)));
    while (!(await unlessAborted(writeSlice)));
  };
  const take = async (records: BatchReader): Promise<void> => {
    for (let isDone = false; !isDone;) {
      isDone = await unlessAborted(() => gatherSlice(records, buffer, deps.onRestored));
      const bytes = buffers.values().reduce((sum, it) => sum + it.bytes, 0);
      if (buffer.bytes > 0 && isTooMuchToHold(bytes, hasNeighbour))
        await flush({ changes: -1, offset: isDone ? records.nextOffset : records.fromOffset, savedAt });
    }
  };
  buffers.add(buffer);
  try {
    await reader.readTo(await reader.proveEnd(PROOF_KEY, lane), signal, take, inLine);
    await flush({ changes, offset: reader.position, savedAt: clock() });
  } finally {
    buffers.delete(buffer);
  }
}

/** Returns whether that was all of the records. */
function gatherSlice(records: BatchReader, buffer: Store, onRestored: RestoreDeps["onRestored"]): boolean {
  const record = new SourceRecord();
  const write: Write = (key, value) => buffer.put(key, value.isNull ? null : value, true);
  let [count, isOver] = [0, false];
  while (!isOver && records.next(record)) {
    const { key, value } = record;
    if (sameBytes(key.bytes, key.start, key.end, PROOF_KEY)) continue;
    replay(record, write);
    count++;
    isOver = slice.spend(WORK_PER_RECORD + value.length);
  }
  // The changelog has these already, and only what it has may be flushed.
  buffer.log(() => undefined);
  onRestored(count);
  return !isOver;
}
