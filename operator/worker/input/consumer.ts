import type { Cluster } from "../../kafka/cluster.ts";
import { committedEndAfter, explainOutOfRange, recordsIn } from "../../kafka/consumer/partition-reader.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { UnreadableBatchError } from "../../kafka/records/batch-reader.ts";
import type { TaskError } from "../../protocol/checkpoint.ts";
import { REPORT_AFTER_MS, taskErrorOf } from "../task-errors.ts";
import { inputOf, type WorkerTask } from "../task.ts";
import { Deliveries, type Delivery, type Leftover } from "./deliveries.ts";
import { Fetcher, type InputPartition, type Reply } from "./fetcher.ts";
import { tasksFarAhead } from "./pacing.ts";

const RETRY_MS = { passing: 250, lasting: 2000 };

export interface ConsumerObserver {
  /** Told of each task whose checkpoint may have changed. */
  touch: (task: WorkerTask) => void;
  onFetched: (bytes: number) => void;
}

/** Turns the replies to fetches into deliveries, and their failures into retries, losses and reports. */
export class Consumer {
  /** When a task that is waiting to retry is next due. */
  retryAt = Infinity;
  /** When a task last had a backlog. */
  behindAt = -Infinity;
  readonly deliveries = new Deliveries();

  readonly #cluster: Cluster;
  readonly #fetcher: Fetcher;
  readonly #onReply: () => void;
  readonly #touch: (task: WorkerTask) => void;
  readonly #onFetched: (bytes: number) => void;
  readonly #waiting = new Set<WorkerTask>();
  /** The tasks whose last fetch did not reach the end of their partition. */
  readonly #behind = new Set<WorkerTask>();
  readonly #leftovers = new Map<Leftover, Reply>();
  #refreshing = false;

  constructor(cluster: Cluster, lane: string, onReply: () => void, { touch, onFetched }: ConsumerObserver) {
    this.#cluster = cluster;
    this.#fetcher = new Fetcher(cluster, lane, onReply);
    this.#onReply = onReply;
    this.#touch = touch;
    this.#onFetched = onFetched;
  }

  get caughtUp(): boolean {
    return this.#behind.size === 0;
  }

  add(task: WorkerTask): void {
    task.fetchOffset = task.core.position;
    task.retryAt = 0;
    const input = this.#fetcher.add(task);
    if (task.leftover !== undefined) this.#leftovers.set(task.leftover, { input, ...task.leftover });
    task.leftover = undefined;
  }

  remove(tasks: WorkerTask[]): void {
    this.deliveries.remove(new Set(tasks));
    for (const task of tasks) {
      this.#fetcher.remove(task);
      this.#waiting.delete(task);
      this.#behind.delete(task);
    }
  }

  /** Turns what has arrived into deliveries, and starts the next fetches. Call it only when no delivery is left. */
  async refill(): Promise<void> {
    const replies = this.#fetcher.take();
    // Losses first, while no task has a delivery pending.
    await this.#accountForLosses(replies.filter(({ result }) => hasCode(result, "OFFSET_OUT_OF_RANGE")));
    const deliveries = [...this.#leftovers.values()].flatMap((reply) => this.#receive(reply));
    this.#leftovers.clear();
    for (const reply of replies) {
      const received = this.#receive(reply);
      this.#onFetched(received[0]?.records.size ?? 0);
      deliveries.push(...received);
    }
    for (const delivery of deliveries) this.deliveries.add(delivery);
    this.#refreshLeaders(
      replies.flatMap(({ input, result }) => (result instanceof KafkaError ? input.topic : [])),
    );
    for (const { tasks } of deliveries) for (const task of tasks) this.#behind.add(task);
    for (const task of this.#behind)
      if (task.fetchOffset >= task.core.sourceEnd || task.isHalted || task.failingSince !== undefined)
        this.#behind.delete(task);

    const now = performance.now();
    if (!this.caughtUp) this.behindAt = now;
    for (const task of this.#waiting) if (task.retryAt <= now) this.#waiting.delete(task);
    this.retryAt = this.#waiting
      .values()
      .reduce((soonest, task) => Math.min(soonest, task.retryAt), Infinity);
    this.#fetcher.launch(now, tasksFarAhead(this.#behind));
  }

  /** Call when a delivery's records are used up. */
  finish({ tasks, records }: Delivery): void {
    for (const task of tasks) {
      if (!task.isHalted) task.core.position = Math.max(task.core.position, records.nextOffset);
      this.#recover(task);
    }
  }

  /** Makes the tasks fetch again once a schema has come. The others go on meanwhile. */
  waitFor(tasks: WorkerTask[], arrival: Promise<void>): void {
    for (const task of tasks) {
      task.retryAt = Infinity;
      this.#waiting.add(task);
      this.#behind.delete(task);
    }
    const since = performance.now();
    const resume = (failure?: Error): void => {
      const waiting = tasks.filter((task) => this.#waiting.has(task) && task.retryAt === Infinity);
      if (failure !== undefined) this.fail(waiting, failure, since);
      for (const task of failure ? [] : waiting) {
        this.retryAt = task.retryAt = 0;
        this.#recover(task);
      }
      this.#onReply();
    };
    arrival.then(() => resume(), resume);
  }

  /** Makes the tasks fetch again from where they stand, after a pause. */
  fail(tasks: WorkerTask[], failure: Error, since = performance.now()): void {
    const now = performance.now();
    for (const task of tasks) {
      task.failingSince ??= since;
      const lasting = now - task.failingSince >= REPORT_AFTER_MS;
      if (lasting) task.trouble = troubleOf(task, failure);
      task.retryAt = now + RETRY_MS[lasting ? "lasting" : "passing"];
      this.retryAt = Math.min(this.retryAt, task.retryAt);
      this.#waiting.add(task);
      if (lasting) this.#touch(task);
    }
  }

  #receive({ input, offset, result }: Reply): Delivery[] {
    const asked = input.tasks.filter((task) => task.fetchOffset === offset);
    if (result instanceof KafkaError) {
      this.fail(asked, result);
      return [];
    }
    for (const { core } of input.tasks) core.sourceEnd = committedEndAfter(result, core.sourceEnd);
    try {
      const records = recordsIn(result, offset);
      const tasks = input.tasks.filter(
        (task) => task.fetchOffset >= offset && task.fetchOffset < records.nextOffset,
      );
      for (const task of tasks) task.fetchOffset = records.nextOffset;
      const now = performance.now();
      const together = Map.groupBy(tasks, ({ set, row }) => (set.probation.suspectUntil > now ? set : row));
      if (tasks.length > 0)
        return Array.from(together.values(), (tasks, index) => ({
          input,
          tasks,
          fetched: result,
          records: index === 0 ? records : recordsIn(result, offset),
        }));
      for (const task of asked) if (task.failingSince !== undefined || task.trouble) this.#recover(task);
    } catch (error) {
      if (!(error instanceof UnreadableBatchError)) throw error;
      this.fail(asked, error);
    }
    return [];
  }

  #recover(task: WorkerTask): void {
    task.failingSince = task.trouble = undefined;
    this.#touch(task);
  }

  async #accountForLosses(replies: Reply[]): Promise<void> {
    if (replies.length === 0) return;
    const targets = replies.map(({ input, offset }) => ({ ...input, offset }));
    // Without an answer the tasks fetch again, and so ask again.
    const causes = await explainOutOfRange(this.#cluster, targets).catch(() => []);
    replies.forEach(({ input, offset }, index) => {
      const cause = causes[index];
      if (cause === undefined || cause instanceof KafkaError) return;
      for (const task of input.tasks.filter((it) => it.fetchOffset === offset && !it.isHalted)) {
        if (cause.is === "dropped") task.core.skipLost(cause.start);
        else if (cause.is === "truncated")
          task.core.context.halt = { task: task.core, ...rewound(input, offset, cause.end) };
        task.fetchOffset = task.core.position;
        this.#touch(task);
      }
    });
  }

  #refreshLeaders(topics: string[]): void {
    if (topics.length === 0 || this.#refreshing) return;
    this.#refreshing = true;
    // If this fails, so will the next fetch, which asks again.
    const done = (): boolean => (this.#refreshing = false);
    this.#cluster.describe(topics).then(done, done);
  }
}

function troubleOf({ assigned, stage, partition }: WorkerTask, failure: Error): TaskError {
  const what = `Cannot read partition ${partition} of ${inputOf(assigned, stage).kafkaName}`;
  if (!(failure instanceof UnreadableBatchError)) return taskErrorOf(what, failure);
  return {
    reason: "SourceUnreadable",
    message: `${what}. ${failure.message} Repair the replica, or delete the records up to there.`,
  };
}

function rewound({ topic, partition }: InputPartition, offset: number, end: number): TaskError {
  return {
    reason: "SourceTruncated",
    message:
      `Partition ${partition} of ${topic} ends at offset ${end}, before the saved offset ${offset}, so Kafka has ` +
      "lost records that were already read; raise spec.rebuild.",
  };
}
