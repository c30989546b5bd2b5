/**
 * The one way to read a partition's committed records. A `PartitionReader` keeps its own position. A worker's tasks
 * each have theirs and share a fetch, so its consumer calls the functions below the class, once for each reply.
 */
import { noLeader, type Broker, type Cluster } from "../cluster.ts";
import { KafkaError } from "../errors.ts";
import type { Lane } from "../network/connections.ts";
import { listOffsets } from "../offsets.ts";
import { LEADER_EPOCH, LENGTH } from "../records/batch-layout.ts";
import { BatchReader } from "../records/batch-reader.ts";
import { fetchFrom, type Fetched, type FetchTarget } from "./fetch.ts";
import { proveEnd, type Log } from "./log-end.ts";

const READ_WAIT_MS = 250;

/** The position moves past the records once this has finished, and stays if it throws. */
export type RecordsHandler = (records: BatchReader) => Promise<void> | void;

export interface ReaderOptions {
  lane: Lane;
  offset: number;
  /** Whether to go back, and read what has taken their place, when an unclean election drops records that were read. */
  followsTruncation?: boolean;
}

export class PartitionReader {
  readonly log: Log;
  /** The offset of the next fetch. */
  position: number;
  readonly #cluster: Cluster;
  readonly #lane: Lane;
  readonly #followsTruncation: boolean;
  #lastEpoch: number | undefined;

  constructor(cluster: Cluster, log: Log, { lane, offset, followsTruncation = false }: ReaderOptions) {
    this.#cluster = cluster;
    this.log = log;
    this.#lane = lane;
    this.position = offset;
    this.#followsTruncation = followsTruncation;
  }

  get target(): FetchTarget {
    return { ...this.log, offset: this.position, lastEpoch: this.#lastEpoch };
  }

  /** The end of the log, open transactions included, which a deposed leader cannot understate. See `proveEnd`. */
  proveEnd(key: string | Buffer, lane?: Lane): Promise<number> {
    return proveEnd(this.#cluster, this.log, key, lane);
  }

  /** Fetches once. */
  poll(maxWaitMs: number, handle: RecordsHandler): Promise<void> {
    return this.#refreshingLeader(this.#read(maxWaitMs, handle));
  }

  /** Waits for each open transaction before `end` to commit or abort. `inTurn` runs one fetch and its handling. */
  async readTo(
    end: number,
    signal: AbortSignal,
    handle: RecordsHandler,
    inTurn = (work: () => Promise<void>) => work(),
  ): Promise<void> {
    const read = async (): Promise<void> => {
      signal.throwIfAborted();
      await this.#read(READ_WAIT_MS, handle);
    };
    while (this.position < end) await this.#refreshingLeader(inTurn(read));
  }

  /** Takes the reply to a fetch of `target`, for a caller that fetches several readers' partitions at once. */
  receive(target: FetchTarget, fetched: Fetched, handle: RecordsHandler): Promise<void> | void {
    // Another poll has got there first.
    if (this.position !== target.offset) return;
    if (fetched.truncatedAt !== undefined) {
      // Other records have taken the offsets of some that were read, and would be skipped.
      this.position = Math.min(this.position, fetched.truncatedAt);
      this.#lastEpoch = undefined;
      return;
    }
    const records = recordsIn(fetched, target.offset);
    const advance = (): void => {
      this.position = records.nextOffset;
      if (this.#followsTruncation)
        this.#lastEpoch = lastEpochIn(fetched.batches.subarray(0, records.size)) ?? this.#lastEpoch;
    };
    // An await after a handler that is done would let another poll hand it the same records.
    const handling = handle(records);
    if (handling instanceof Promise) return handling.then(advance);
    advance();
  }

  async #read(maxWaitMs: number, handle: RecordsHandler): Promise<void> {
    const { target } = this;
    const leader = this.#cluster.leaderOf(target);
    const [fetched = noLeader(target)] = await fetchPartitions(
      this.#cluster,
      leader,
      this.#lane,
      [target],
      maxWaitMs,
    );
    if (fetched instanceof KafkaError) throw fetched;
    await this.receive(target, fetched, handle);
  }

  /** A failure may mean that the leader has moved. The caller's next try then goes to the right one. */
  async #refreshingLeader(reading: Promise<void>): Promise<void> {
    try {
      await reading;
    } catch (error) {
      if (error instanceof KafkaError) await this.#cluster.describe([this.log.topic]);
      throw error;
    }
  }
}

/** One fetch of partitions that have the same leader, or none. A failure of Kafka's becomes each partition's result. */
export async function fetchPartitions(
  cluster: Cluster,
  leader: Broker | undefined,
  lane: Lane,
  targets: FetchTarget[],
  maxWaitMs: number,
): Promise<(Fetched | KafkaError)[]> {
  if (leader === undefined) return targets.map(noLeader);
  try {
    return await fetchFrom(cluster, leader, lane, targets, maxWaitMs);
  } catch (error) {
    if (error instanceof KafkaError) return targets.map(() => error);
    throw error;
  }
}

/** The records from `offset` on, without markers and aborted transactions. */
export function recordsIn({ batches, aborted }: Fetched, offset: number): BatchReader {
  return new BatchReader(batches, aborted, offset);
}

/** The committed end as of this reply. A throttled one only guesses, so it never lowers what is known. */
export function committedEndAfter({ committedEnd, throttled }: Fetched, known: number): number {
  return throttled ? Math.max(known, committedEnd) : committedEnd;
}

/** Why a fetch was out of range. An offset is `within` if the log has grown over it since. */
export type OutOfRange =
  { is: "dropped"; start: number } | { is: "truncated"; end: number } | { is: "within" };

/** For each target that got OFFSET_OUT_OF_RANGE, in order. */
export async function explainOutOfRange(
  cluster: Cluster,
  targets: FetchTarget[],
): Promise<(OutOfRange | KafkaError)[]> {
  const starts = await listOffsets(cluster, targets, "start");
  const ends = await listOffsets(cluster, targets, "highWatermark");
  return targets.map((target, index) => {
    const { topic, topicId, offset } = target;
    const [start = noLeader(target), end = noLeader(target)] = [starts[index], ends[index]];
    if (start instanceof KafkaError) return start;
    if (end instanceof KafkaError) return end;
    // Offsets are listed by name. Those of a topic made again say nothing about ours.
    if (cluster.known(topic)?.id !== topicId)
      return new KafkaError("UNKNOWN_TOPIC_ID", `Another topic has taken the name ${topic}.`, { topic });
    if (offset < start) return { is: "dropped", start };
    return offset > end ? { is: "truncated", end } : { is: "within" };
  });
}

function lastEpochIn(batches: Buffer): number | undefined {
  let epoch: number | undefined;
  for (let at = 0; at < batches.length; at += LEADER_EPOCH + batches.readInt32BE(at + LENGTH))
    epoch = batches.readInt32BE(at + LEADER_EPOCH);
  return epoch;
}
