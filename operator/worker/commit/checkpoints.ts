import type { Cluster } from "../../kafka/cluster.ts";
import { CheckpointLog } from "../../protocol/checkpoint-log.ts";
import type { CheckpointTable } from "../../protocol/checkpoint.ts";
import { coalesce } from "../../runtime/coalesce.ts";
import type { Log } from "../../runtime/log.ts";
import type { Clock } from "../../runtime/time.ts";
import { ProgressReader } from "../time/progress-reader.ts";
import { WatermarkPoller } from "../time/watermark-poller.ts";

/** What a worker reads from one checkpoint topic: where tasks start, and how far time has come. */
export class Checkpoints {
  readonly topicId: string;
  readonly watermarks: WatermarkPoller;
  readonly #log: CheckpointLog;
  readonly #closed = new AbortController();

  constructor(
    { cluster, clock, log }: { cluster: Cluster; clock: Clock; log: Log },
    topic: string,
    topicId: string,
  ) {
    this.topicId = topicId;
    this.#log = new CheckpointLog(cluster, topic, topicId);
    this.watermarks = new WatermarkPoller(
      new ProgressReader(cluster, new CheckpointLog(cluster, topic, topicId), clock),
    );
    void this.watermarks.run(log, this.#closed.signal);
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
