import type { Fetched } from "../../kafka/consumer/fetch.ts";
import type { BatchReader } from "../../kafka/records/batch-reader.ts";
import type { WorkerTask } from "../task.ts";
import type { InputPartition } from "./fetcher.ts";

/** A reply may hold many small batches that each unpack to far more than this. */
const LARGE_BATCH_BYTES = 4 * 1024 * 1024;

/** Records for some of the tasks of a partition, which all read them into one row. */
export interface Delivery {
  input: InputPartition;
  tasks: WorkerTask[];
  records: BatchReader;
  fetched: Fetched;
}

/** Fetched records that a task takes with it to another session. They lie in a buffer of their own. */
export interface Leftover {
  offset: number;
  result: Fetched;
}

/** The deliveries that wait to be processed. Partitions take turns, and each keeps its order. */
export class Deliveries {
  readonly #byInput = new Map<InputPartition, Delivery[]>();
  readonly #leftovers = new WeakMap<Fetched, Leftover>();

  get next(): Delivery | undefined {
    return this.#byInput.values().next().value?.[0];
  }

  add(delivery: Delivery): void {
    const waiting = this.#byInput.get(delivery.input) ?? [];
    waiting.push(delivery);
    this.#byInput.set(delivery.input, waiting);
  }

  /** Ends the turn of `next`. One with a large batch open keeps its place, so that a session holds only one such batch. */
  pass({ input, records }: Delivery, isFinished: boolean): void {
    const waiting = this.#byInput.get(input) ?? [];
    if (isFinished) waiting.shift();
    else if (records.openBytes > LARGE_BATCH_BYTES) return;
    this.#byInput.delete(input);
    if (waiting.length > 0) this.#byInput.set(input, waiting);
  }

  /** Each task keeps the first of its deliveries as a leftover. */
  remove(tasks: ReadonlySet<WorkerTask>): void {
    for (const [input, waiting] of this.#byInput) {
      for (const delivery of waiting) {
        for (const task of delivery.tasks) if (tasks.has(task)) task.leftover ??= this.#leftoverOf(delivery);
        delivery.tasks = delivery.tasks.filter((task) => !tasks.has(task));
      }
      const left = waiting.filter((delivery) => delivery.tasks.length > 0);
      if (left.length > 0) this.#byInput.set(input, left);
      else this.#byInput.delete(input);
    }
  }

  #leftoverOf({ fetched, records }: Delivery): Leftover {
    const leftover = this.#leftovers.get(fetched) ?? {
      offset: records.fromOffset,
      result: { ...fetched, batches: Buffer.from(fetched.batches) },
    };
    this.#leftovers.set(fetched, leftover);
    return leftover;
  }
}
