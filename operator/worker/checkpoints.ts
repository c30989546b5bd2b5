import type { Cluster } from "../kafka/cluster.ts";
import { coalesce } from "../runtime/coalesce.ts";
import type { Log } from "../runtime/log.ts";
import type { Clock } from "../runtime/time.ts";
import { CheckpointLog } from "../stream/checkpoint-log.ts";
import type { CheckpointTable } from "../stream/checkpoint.ts";
import { Surveyor } from "./surveyor.ts";
import { Timekeeper } from "./timekeeper.ts";

/** What a worker reads from one checkpoint topic: where tasks start, and how far time has come. */
export class Checkpoints {
  readonly topicId: string;
  readonly timekeeper: Timekeeper;
  readonly #log: CheckpointLog;
  readonly #closed = new AbortController();

  constructor(
    { cluster, clock, log }: { cluster: Cluster; clock: Clock; log: Log },
    topic: string,
    topicId: string,
  ) {
    this.topicId = topicId;
    this.#log = new CheckpointLog(cluster, topic, topicId);
    this.timekeeper = new Timekeeper(
      new Surveyor(cluster, new CheckpointLog(cluster, topic, topicId), clock),
    );
    void this.timekeeper.run(log, this.#closed.signal);
  }

  /** The table, once every transaction that had reached the topic before this call is decided. */
  latest(): Promise<CheckpointTable> {
    return this.#catchUp(undefined);
  }

  close(): void {
    this.#closed.abort();
  }

  readonly #catchUp = coalesce(async (calls: undefined[]) => {
    await this.#log.reader.catchUp(this.#closed.signal);
    return calls.map(() => this.#log.table);
  });
}
