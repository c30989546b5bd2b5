import type { SchemaSource } from "../../formats/part-decoder.ts";
import { TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import { partitionsOf, type Cluster } from "../../kafka/cluster.ts";
import { KafkaError } from "../../kafka/errors.ts";
import { requireOffsets } from "../../kafka/offsets.ts";
import type { BatchReader } from "../../kafka/records/batch-reader.ts";
import type { Served } from "../../protocol/catalog.ts";
import { slice } from "../../runtime/slice.ts";
import type { Clock } from "../../runtime/time.ts";
import { isOlder } from "../../stream/flow/table-outputs.ts";
import type { CatalogTopic } from "../directory.ts";
import { indexRow } from "../meters/meter-index.ts";
import {
  CopyStore,
  decodeRow,
  encodeRow,
  idOfKey,
  rangeOf,
  ROWS,
  TOMBSTONES,
  type Mark,
  type StoredRow,
} from "./copy-store.ts";
import { RowReader } from "./row-reader.ts";

const WORK_PER_RECORD = 5000;
const FORGOTTEN_AT_ONCE = 1000;
/** Kafka's cleaner rests for 15 s between its rounds, and a tombstone outlasts the first. */
const LEAST_TOMBSTONE_MS = 10_000;
const CONFIGS = ["cleanup.policy", "retention.ms", "retention.bytes", "delete.retention.ms"];

export type ServedTopic = CatalogTopic & { served: Served };

export interface CopyDeps {
  cluster: Cluster;
  clock: Clock;
  schemasOf: (topic: ServedTopic) => SchemaSource;
}

/** A table's committed rows, as far as its topic has been read. */
export class Copy {
  topic: ServedTopic;
  readonly store: CopyStore;
  /** Whether it has caught up once since it was opened. Until then it answers nothing. */
  isLoaded = false;
  /** While it is set, it takes no records. */
  isFrozen = false;
  /** Whether it may show rows that the topic has dropped or deleted, so that another should be loaded. */
  isOutdated = false;
  /** Why its last fetch or write failed, if it did. */
  trouble: unknown;
  /** Windows before this time may have gone with their records. */
  readonly horizon: () => number;
  readonly #clock: Clock;
  readonly #reader: RowReader;
  readonly #tombstonesLastMs: number;
  /** Where the topic ended when the copy was opened, open transactions included. */
  readonly #ends: number[];
  /** By partition, when it was last seen to have all of it. */
  readonly #currentAt: number[] = [];
  #mark: Mark;
  #hasTombstones = true;

  private constructor(deps: CopyDeps, topic: ServedTopic, folder: string, { config, starts, ends }: Facts) {
    const { clock } = deps;
    this.topic = topic;
    this.#clock = clock;
    this.#ends = ends;
    this.#reader = new RowReader(topic.served.formats, deps.schemasOf(topic));
    this.#tombstonesLastMs = Number(config["delete.retention.ms"] ?? Infinity);
    const deletes =
      config["cleanup.policy"]?.includes("delete") === true && starts.some((start) => start > 0);
    const [ms = -1, bytes = -1] = ["retention.ms", "retention.bytes"].map((name) => Number(config[name]));
    this.horizon = () => (deletes && bytes >= 0 ? Infinity : deletes && ms >= 0 ? clock() - ms : -Infinity);
    this.store = new CopyStore(folder);
    try {
      this.#mark = this.store.readMark() ?? { offsets: starts, starts, currentAt: clock() };
    } catch (error) {
      void this.store.close();
      throw error;
    }
    this.isOutdated =
      this.#mayMissDeletions ||
      starts.some((start, partition) => start > (this.#mark.starts[partition] ?? 0));
  }

  /** It goes on from what the folder has, if anything. */
  static async open(deps: CopyDeps, topic: ServedTopic, folder: string): Promise<Copy> {
    const { kafkaName: name, partitions: count } = topic;
    const configs = await new TopicAdmin(deps.cluster).configs({ name, keys: CONFIGS });
    if (configs instanceof KafkaError) throw configs;
    const starts = await requireOffsets(deps.cluster, partitionsOf(name, count), "start");
    const ends = await requireOffsets(deps.cluster, partitionsOf(name, count), "highWatermark");
    return new Copy(deps, topic, folder, { config: configs.effective, starts, ends });
  }

  /** By partition, the next offset to read. */
  get offsets(): number[] {
    return Array.from({ length: this.topic.partitions }, (_, partition) => this.offsetOf(partition));
  }

  offsetOf(partition: number): number {
    return this.#mark.offsets[partition] ?? 0;
  }

  /** For how long the topic may have had records that the copy lacks. */
  get ageMs(): number {
    return this.#clock() - this.#mark.currentAt;
  }

  hasReached(ends: number[]): boolean {
    return ends.every((end, partition) => this.offsetOf(partition) >= end);
  }

  /** Takes in a slice of a partition's records. If it throws, nothing has changed. */
  apply(partition: number, records: BatchReader): void {
    const [{ record }, offsets] = [this.#reader, this.offsets];
    let offset = records.nextOffset;
    this.store.write(() => {
      while (records.next(record)) {
        record.partition = partition;
        const row = this.#reader.read(records);
        if (row !== undefined) this.#put(row);
        if (!slice.spend(WORK_PER_RECORD + record.value.length)) continue;
        offset = record.offset + 1;
        break;
      }
      offsets[partition] = offset;
      return { ...this.#mark, offsets };
    });
    this.#mark = { ...this.#mark, offsets };
  }

  /** Takes in what a fetch that began at `askedAt` has said of the partition's bounds. Returns whether it has all of it. */
  observe(partition: number, start: number, end: number, askedAt: number): boolean {
    this.isOutdated ||= start > (this.#mark.starts[partition] ?? 0);
    if (this.offsetOf(partition) < end) return false;
    this.#currentAt[partition] = askedAt;
    return true;
  }

  /** Call after each reply, once its partitions have been observed. */
  review(): void {
    this.isOutdated ||= this.isLoaded && this.#mayMissDeletions;
    this.isLoaded ||= this.hasReached(this.#ends);
    const currentAt = this.offsets.reduce(
      (least, _, at) => Math.min(least, this.#currentAt[at] ?? 0),
      Infinity,
    );
    if (currentAt <= this.#mark.currentAt) return;
    this.#mark = { ...this.#mark, currentAt };
    if (this.#hasTombstones) this.#forgetTombstones(currentAt);
  }

  /** Compaction may have removed tombstones that it has not read. */
  get #mayMissDeletions(): boolean {
    return this.ageMs > Math.max(LEAST_TOMBSTONE_MS, this.#tombstonesLastMs / 2);
  }

  #put(given: StoredRow): void {
    const [{ db }, id, { meter }] = [this.store, idOfKey(given.key), this.topic.served];
    const [rowKey, tombstoneKey] = [ROWS, TOMBSTONES].map((part) => Buffer.concat([part, id])) as [
      Buffer,
      Buffer,
    ];
    const stored = db.get(rowKey);
    const tombstone = stored === undefined && this.#hasTombstones ? db.get(tombstoneKey) : undefined;
    const earlier = stored ?? tombstone;
    const last = earlier && decodeRow(earlier);
    if (last !== undefined && isOlder(given, last)) return;

    const row = this.#reader.completed(given, last);
    if (tombstone !== undefined) db.removeSync(tombstoneKey);
    if (row.value !== null || row.error !== undefined) {
      db.putSync(rowKey, encodeRow(row));
    } else {
      db.removeSync(rowKey);
      if (this.topic.partitions > 1) db.putSync(tombstoneKey, encodeRow({ ...row, readAt: this.#clock() }));
      this.#hasTombstones = true;
    }
    if (typeof meter !== "string") indexRow(db, meter, id, row);
  }

  /** Those that it had before every partition was read to its end. */
  #forgetTombstones(currentAt: number): void {
    const { db } = this.store;
    const some = [...db.getRange({ ...rangeOf(TOMBSTONES), limit: FORGOTTEN_AT_ONCE })];
    const old = some.filter(({ value }) => (decodeRow(value).readAt ?? 0) < currentAt);
    this.#hasTombstones = some.length > 0;
    if (old.length === 0) return;
    this.store.write(() => {
      for (const { key } of old) db.removeSync(key);
      return this.#mark;
    });
  }
}

interface Facts {
  config: Record<string, string>;
  starts: number[];
  ends: number[];
}
