/** Reads a topic's committed records. It joins no group, commits nothing and creates nothing. */
import {
  noLeader,
  partitionsOf,
  type Broker,
  type Cluster,
  type TopicMetadata,
} from "../../kafka/cluster.ts";
import {
  explainOutOfRange,
  fetchPartitions,
  PartitionReader,
} from "../../kafka/consumer/partition-reader.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { requireOffsets } from "../../kafka/offsets.ts";
import { Backoff } from "../../runtime/backoff.ts";
import { SourceRecord } from "../../runtime/record.ts";

const LANE = "tail";
const FOLLOW_WAIT_MS = 250;
const DESCRIBE_EVERY_MS = 5000;
const PATIENCE_MS = 15_000;

/** The offsets of one partition from `offset` up to `end`, which is not included. */
export interface Range {
  partition: number;
  offset: number;
  end: number;
}

interface OpenRange {
  reader: PartitionReader;
  end: number;
}

const isUnfinished = ({ reader, end }: OpenRange): boolean => reader.position < end;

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

  get partitions(): number {
    return this.#partitions;
  }

  /** Where the committed records of each partition end, even of one that is new. */
  async ends(): Promise<number[]> {
    const [failure] = await this.#describe();
    if (failure !== undefined) throw failure;
    return requireOffsets(this.#cluster, partitionsOf(this.topic, this.#partitions), "committedEnd");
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
    let ranges = given.map((range) => this.#open(range)).filter(isUnfinished);
    const following = ranges[0]?.end === Infinity;
    let backoff: Backoff | undefined;
    let [describedAt, workedAt] = [performance.now(), performance.now()];
    while (ranges.length > 0) {
      const failures: KafkaError[] = [];
      if (backoff || performance.now() - describedAt > DESCRIBE_EVERY_MS) {
        failures.push(...(await this.#describe()));
        describedAt = performance.now();
        while (following && ranges.length < this.#partitions)
          ranges.push(this.#open({ partition: ranges.length, offset: 0, end: Infinity }));
      }
      const byLeader = Map.groupBy(ranges, ({ reader }) => this.#cluster.leaderOf(reader.log));
      const fetching = Array.from(byLeader, ([leader, led]) =>
        this.#fetch(leader, led, following ? FOLLOW_WAIT_MS : 0),
      );
      const results = (await Promise.all(fetching)).flat();
      for (const result of results) {
        if (result instanceof KafkaError) failures.push(result);
        else if (result.length > 0) yield result;
      }
      // A broker fills its reply from the front, so each partition takes its turn there.
      ranges = [...ranges.slice(1), ...ranges.slice(0, 1)].filter(isUnfinished);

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

  #open({ partition, offset, end }: Range): OpenRange {
    const log = { topic: this.topic, topicId: this.#id, partition };
    return { reader: new PartitionReader(this.#cluster, log, { lane: LANE, offset }), end };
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
  async #fetch(
    leader: Broker | undefined,
    ranges: OpenRange[],
    maxWaitMs: number,
  ): Promise<(SourceRecord[] | KafkaError)[]> {
    const targets = ranges.map(({ reader }) => reader.target);
    const replies = await fetchPartitions(this.#cluster, leader, LANE, targets, maxWaitMs);
    const taking = targets.map(async (target, index) => {
      const [{ reader, end }, reply = noLeader(target)] = [ranges[index] as OpenRange, replies[index]];
      if (hasCode(reply, "OFFSET_OUT_OF_RANGE")) return this.#skipDropped(reader).catch(asFailure);
      if (reply instanceof KafkaError) return reply;
      const taken: SourceRecord[] = [];
      await reader.receive(target, reply, (records) => {
        for (let it = new SourceRecord(); records.next(it) && it.offset < end; it = new SourceRecord()) {
          it.partition = target.partition;
          taken.push(it);
        }
      });
      return taken;
    });
    return Promise.all(taking);
  }

  async #skipDropped(reader: PartitionReader): Promise<SourceRecord[]> {
    const { target } = reader;
    const [cause] = await explainOutOfRange(this.#cluster, [target]);
    if (cause instanceof KafkaError) throw cause;
    const where = `Partition ${target.partition} of ${this.topic}`;
    if (cause?.is !== "dropped")
      throw new Error(`${where} has been cut back to before offset ${target.offset}; run the command again.`);
    this.#warn(`${where} dropped offsets ${target.offset} to ${cause.start - 1} before they were read.`);
    reader.position = cause.start;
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
