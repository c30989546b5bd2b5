/** Reads a topic's committed records. It joins no group, commits nothing and creates nothing. */
import { noLeader, partitionsOf, type Cluster, type TopicMetadata } from "../../kafka/cluster.ts";
import { fetchFrom, type FetchTarget } from "../../kafka/consumer/fetch.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { requireOffsets } from "../../kafka/offsets.ts";
import { BatchReader } from "../../kafka/records/batch-reader.ts";
import { Backoff } from "../../runtime/backoff.ts";
import { SourceRecord } from "../../runtime/record.ts";

const FOLLOW_WAIT_MS = 250;
const DESCRIBE_EVERY_MS = 5000;
const PATIENCE_MS = 15_000;

/** The offsets of one partition from `offset` up to `end`, which is not included. */
export interface Range {
  partition: number;
  offset: number;
  end: number;
}

export class TopicReader {
  readonly topic: string;
  readonly #cluster: Cluster;
  readonly #id: string;
  readonly #warn: (message: string) => void;
  #partitions: number;

  constructor(
    cluster: Cluster,
    topic: string,
    { id, partitions }: TopicMetadata,
    warn: (message: string) => void,
  ) {
    this.topic = topic;
    this.#cluster = cluster;
    this.#id = id;
    this.#partitions = partitions.length;
    this.#warn = warn;
  }

  /** All that is committed now, or all from a time on. */
  async extent(sinceMs?: number): Promise<Range[]> {
    const partitions = partitionsOf(this.topic, this.#partitions);
    const starts = await requireOffsets(
      this.#cluster,
      partitions,
      sinceMs === undefined ? "start" : { timeMs: sinceMs },
    );
    const ends = await requireOffsets(this.#cluster, partitions, "committedEnd");
    return ends.map((end, partition) => {
      const start = starts[partition] ?? -1;
      return { partition, offset: start < 0 ? end : start, end };
    });
  }

  /** The newest records of these ranges, oldest first. Each partition's stay in the order of their offsets. */
  async last(count: number, ranges: Range[]): Promise<SourceRecord[]> {
    let newest: SourceRecord[] = [];
    for (const range of ranges) {
      let found: SourceRecord[] = [];
      // Markers, aborted records and compaction all take offsets, so it may have to look further back.
      for (
        let end = range.end, span = 2 * count;
        found.length < count && end > range.offset;
        end -= span, span *= 2
      ) {
        const earlier = await Array.fromAsync(
          this.read([{ ...range, offset: Math.max(range.offset, end - span), end }]),
        );
        found = [...earlier.flat(), ...found].slice(-count);
      }
      newest = interleave(newest, found).slice(-count);
    }
    return newest;
  }

  /** Follows every partition, and any that is added, from these offsets for ever. */
  follow(offsets: number[]): AsyncGenerator<SourceRecord[]> {
    return this.read(offsets.map((offset, partition) => ({ partition, offset, end: Infinity })));
  }

  async *read(given: Range[]): AsyncGenerator<SourceRecord[]> {
    let ranges = given.filter(({ offset, end }) => offset < end).map((range) => ({ ...range }));
    const following = ranges[0]?.end === Infinity;
    let backoff: Backoff | undefined;
    let [describedAt, workedAt] = [performance.now(), performance.now()];
    while (ranges.length > 0) {
      const failures: KafkaError[] = [];
      if (backoff || performance.now() - describedAt > DESCRIBE_EVERY_MS) {
        failures.push(...(await this.#describe()));
        describedAt = performance.now();
        while (following && ranges.length < this.#partitions)
          ranges.push({ partition: ranges.length, offset: 0, end: Infinity });
      }
      const asked = Array.from(
        Map.groupBy(ranges, (range) => this.#cluster.leaderOf(this.#target(range))).values(),
      );
      const results = (
        await Promise.all(asked.map((led) => this.#fetch(led, following ? FOLLOW_WAIT_MS : 0)))
      ).flat();
      for (const result of results) {
        if (result instanceof KafkaError) failures.push(result);
        else if (result.length > 0) yield result;
      }
      // A broker fills its reply from the front, so each partition takes its turn there.
      ranges = [...ranges.slice(1), ...ranges.slice(0, 1)].filter(({ offset, end }) => offset < end);

      const failure = failures.find((it) => !it.isPassing) ?? failures[0];
      if (failure === undefined) {
        [backoff, workedAt] = [undefined, performance.now()];
        continue;
      }
      if (!failure.isPassing || (!following && performance.now() - workedAt > PATIENCE_MS)) throw failure;
      if (following && backoff === undefined) this.#warn(`${failure.message} Trying again.`);
      await (backoff ??= new Backoff(50, 2000)).wait();
    }
  }

  #target({ partition, offset }: Range): FetchTarget {
    return { topic: this.topic, topicId: this.#id, partition, offset };
  }

  async #describe(): Promise<KafkaError[]> {
    const described = await this.#cluster
      .describe([this.topic])
      .catch((error: unknown) => [asFailure(error)]);
    const found = described[0] as TopicMetadata | KafkaError;
    const isGone =
      found instanceof KafkaError ? hasCode(found, "UNKNOWN_TOPIC_OR_PARTITION") : found.id !== this.#id;
    if (isGone) throw new Error(`${this.topic} has been deleted.`);
    if (found instanceof KafkaError) return [found];
    this.#partitions = found.partitions.length;
    return [];
  }

  /** Moves each of one leader's ranges past what it gets. */
  async #fetch(ranges: Range[], maxWaitMs: number): Promise<(SourceRecord[] | KafkaError)[]> {
    const targets = ranges.map((range) => this.#target(range));
    const first = targets[0] as FetchTarget;
    const leader = this.#cluster.leaderOf(first);
    if (leader === undefined) return [noLeader(first)];
    try {
      const replies = await fetchFrom(this.#cluster, leader, "tail", targets, maxWaitMs);
      const taking = replies.map(async (reply, index) => {
        const range = ranges[index] as Range;
        if (hasCode(reply, "OFFSET_OUT_OF_RANGE")) return this.#skipDropped(range).catch(asFailure);
        if (reply instanceof KafkaError) return reply;
        const batches = new BatchReader(reply.batches, reply.aborted, range.offset);
        const records: SourceRecord[] = [];
        for (
          let it = new SourceRecord();
          batches.next(it) && it.offset < range.end;
          it = new SourceRecord()
        ) {
          it.partition = range.partition;
          records.push(it);
        }
        range.offset = batches.nextOffset;
        return records;
      });
      return await Promise.all(taking);
    } catch (error) {
      return [asFailure(error)];
    }
  }

  async #skipDropped(range: Range): Promise<SourceRecord[]> {
    const [start = 0] = await requireOffsets(this.#cluster, [this.#target(range)], "start");
    const where = `Partition ${range.partition} of ${this.topic}`;
    if (start <= range.offset)
      throw new Error(`${where} has been cut back to before offset ${range.offset}; run the command again.`);
    this.#warn(`${where} dropped offsets ${range.offset} to ${start - 1} before they were read.`);
    range.offset = start;
    return [];
  }
}

function asFailure(error: unknown): KafkaError {
  if (error instanceof KafkaError) return error;
  throw error;
}

/** Merges by time. A sort would reorder a partition whose times do not rise. */
function interleave(a: SourceRecord[], b: SourceRecord[]): SourceRecord[] {
  const merged: SourceRecord[] = [];
  while (a.length > 0 && b.length > 0) {
    const later = (a.at(-1)?.timestamp ?? 0) > (b.at(-1)?.timestamp ?? 0) ? a : b;
    merged.push(later.pop() as SourceRecord);
  }
  return [...a, ...b, ...merged.reverse()];
}
