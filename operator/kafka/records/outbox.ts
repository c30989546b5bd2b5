import type { RecordContent, WholeBatch } from "../../runtime/record.ts";
import { Batch, TARGET_BATCH_BYTES } from "./batch-writer.ts";
import { BufferPool } from "./buffer-pool.ts";

const SMALL_BATCH_BYTES = 256;

/** Records on their way to Kafka, packed into batches as they are added. */
export class Outbox {
  /** The size of what `take` would return. */
  bytes = 0;
  readonly buffers: BufferPool;
  readonly #writers = new Map<string, TopicWriter>();
  /** In the order in which they were begun, each with the writer that may still be filling it. */
  readonly #batches = new Map<Batch, TopicWriter>();

  constructor(buffers = new BufferPool()) {
    this.buffers = buffers;
  }

  /** The writer for a topic. Everyone who writes to that topic shares it, which keeps their order. */
  topic(name: string, maxMessageBytes = TARGET_BATCH_BYTES): TopicWriter {
    const writer = this.#writers.get(name) ?? new TopicWriter(name, this, this.#batches);
    writer.maxBytes = Math.min(maxMessageBytes, TARGET_BATCH_BYTES);
    this.#writers.set(name, writer);
    return writer;
  }

  /** Lets go of the writers of all other topics. */
  keepOnly(names: ReadonlySet<string>): void {
    for (const name of this.#writers.keys()) if (!names.has(name)) this.#writers.delete(name);
  }

  /** Empties the outbox. The batches of each partition are in order. */
  take(): Batch[] {
    this.bytes = 0;
    for (const [batch, writer] of this.#batches) writer.close(batch);
    const batches = [...this.#batches.keys()];
    this.#batches.clear();
    return batches;
  }
}

export class TopicWriter {
  maxBytes = TARGET_BATCH_BYTES;
  readonly #topic: string;
  readonly #outbox: Outbox;
  readonly #batches: Map<Batch, TopicWriter>;
  readonly #open: (Batch | undefined)[] = [];
  /** A partition's next batch is likely to be the size of its last, and growing one means copying it. */
  readonly #lastSizes: number[] = [];

  constructor(topic: string, outbox: Outbox, batches: Map<Batch, TopicWriter>) {
    this.#topic = topic;
    this.#outbox = outbox;
    this.#batches = batches;
  }

  /** `compresses` holds for the whole batch that takes the record. */
  write(partition: number, record: RecordContent, compresses = false): void {
    const batch = this.#open[partition] ?? this.#start(partition);
    const before = batch.size;
    if (batch.add(record, this.maxBytes)) {
      this.#outbox.bytes += batch.size - before;
      batch.compresses ||= compresses;
    } else {
      this.close(batch);
      this.write(partition, record, compresses);
    }
  }

  /** The batch must be within the topic's limit. */
  copy(partition: number, whole: WholeBatch): void {
    const batch = this.#start(partition, whole.bytes.length);
    batch.copy(whole);
    this.#open[partition] = undefined;
    this.#outbox.bytes += batch.size;
  }

  close({ partition, size }: Batch): void {
    this.#open[partition] = undefined;
    this.#lastSizes[partition] = Math.min(size + (size >> 3), this.maxBytes);
  }

  #start(partition: number, capacity = this.#lastSizes[partition] ?? SMALL_BATCH_BYTES): Batch {
    const batch = new Batch({ topic: this.#topic, partition }, this.#outbox.buffers.take(capacity));
    this.#batches.set(batch, this);
    return (this.#open[partition] = batch);
  }
}
