import type { SchemaSource } from "../../formats/part-decoder.ts";
import type { DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { isTable, type Graph } from "../../plan/graph.ts";
import { KafkaError } from "../../kafka/errors.ts";
import { Backoff } from "../../runtime/backoff.ts";
import type { Sink } from "../../stream/pipeline.ts";
import { cursorOver } from "../records/held-records.ts";
import type { Range, TopicReader } from "../records/topic-reader.ts";
import { complain, counted } from "../terminal.ts";
import { LiveWatermarks } from "./live-watermarks.ts";
import type { Results } from "./results.ts";
import { OfflineRun, type Work } from "./run.ts";

/** A query on topics in Kafka. It reads them in rounds, each up to the ends that they had when it began. */
export class LiveRun {
  readonly offline: OfflineRun;
  recordsRead = 0;
  readonly #graph: Graph;
  readonly #readers: TopicReader[];
  readonly #results: Results;
  readonly #watermarks: LiveWatermarks;
  readonly #maxStateBytes: number;
  /** By source. */
  #unread: Range[][] = [];

  constructor(
    declared: DeclaredPipeline,
    readers: TopicReader[],
    schemas: SchemaSource,
    results: Results,
    maxStateBytes: number,
  ) {
    const sink: Omit<Sink, "shuffle"> = {
      write: (_partition, record) => results.write(record),
      reject: ({ reason, message: error, topic, record }) =>
        results.reject(record, { reason, error, topic, partition: record.partition, offset: record.offset }),
    };
    // As with a derived topic, no record moves time. So the order in which a backlog is fetched makes nothing late.
    const topics = readers.map(({ topic, partitions }) => ({ kafkaName: topic, partitions, derived: true }));
    this.offline = new OfflineRun("query", declared, sink, Date.now, topics, schemas);
    this.#graph = declared.graph;
    this.#readers = readers;
    this.#results = results;
    this.#watermarks = new LiveWatermarks(this.offline, declared);
    this.#maxStateBytes = maxStateBytes;
  }

  /** Reads all that is committed now, or of a stream all from a time on. */
  async readBacklog(sinceMs: number | undefined): Promise<void> {
    this.#unread = await Promise.all(
      this.#readers.map((reader, source) =>
        reader.extent(isTable(this.#graph, source) ? undefined : sinceMs),
      ),
    );
    await this.#read();
  }

  finish(): Promise<void> {
    return this.#do(this.offline.finish());
  }

  /** Reads what has been committed since the last round, and writes what is due. It waits out a broker's restart. */
  async readOn(): Promise<void> {
    for (let backoff: Backoff | undefined; ;) {
      const now = Date.now();
      try {
        await this.#extend();
        await this.#read();
      } catch (error) {
        if (!(error instanceof KafkaError && error.isPassing)) throw error;
        this.#results.pause();
        if (backoff === undefined) complain(`${error.message} Trying again.`);
        backoff ??= new Backoff(50, 2000);
        await backoff.wait();
        continue;
      }
      this.#watermarks.caughtUp(now);
      return this.#do(this.offline.flush());
    }
  }

  async #extend(): Promise<void> {
    for (const [source, reader] of this.#readers.entries()) {
      const [ranges = [], ends] = [this.#unread[source], await reader.ends()];
      if (ends.length > ranges.length)
        throw new Error(`${reader.topic} has got more partitions; run the command again.`);
      for (const range of ranges) range.end = Math.max(range.end, ends[range.partition] ?? 0);
    }
  }

  /** After a failure it reads a round's records again, and each task passes over those that it has had. */
  async #read(): Promise<void> {
    for (const [source, reader] of this.#readers.entries()) {
      const ranges = this.#unread[source] ?? [];
      for await (const records of reader.read(ranges)) {
        this.recordsRead += records.length;
        await this.#do(this.offline.feed(source, records[0]?.partition ?? 0, cursorOver(records)));
      }
      for (const range of ranges) range.offset = Math.max(range.offset, range.end);
    }
  }

  async #do(work: Work): Promise<void> {
    await this.#results.during(this.#withinLimit(work), () => `Read ${counted(this.recordsRead, "record")}`);
    const { halt } = this.offline.pipeline;
    if (halt !== undefined) throw new Error(halt.message);
  }

  *#withinLimit(work: Work): Work {
    for (let done = false; !done;) {
      const step = work.next();
      done = step.done ?? false;
      if (this.offline.stateBytes + this.#results.heldBytes > this.#maxStateBytes)
        throw new Error(
          `The query holds more than ${this.#maxStateBytes / 2 ** 20} MiB in memory; read less with --since, or raise --max-memory.`,
        );
      if (!step.done) yield step.value;
    }
  }
}
