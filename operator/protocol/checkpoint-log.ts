import type { Cluster } from "../kafka/cluster.ts";
import { LogReader } from "../kafka/consumer/log-reader.ts";
import { CheckpointTable } from "./checkpoint.ts";

/** The checkpoint topic, and the table of what has been read from it. */
export class CheckpointLog {
  readonly topicId: string;
  readonly table = new CheckpointTable();
  readonly reader: LogReader;

  /** `onStatus` is told of each pipeline in whose tasks more than a position or a count has changed. */
  constructor(cluster: Cluster, topic: string, topicId: string, onStatus?: (pipeline: string) => void) {
    this.topicId = topicId;
    this.reader = new LogReader(cluster, topic, topicId, (key, value) => {
      const pipeline = this.table.apply(key, value);
      if (pipeline !== undefined) onStatus?.(pipeline);
    });
  }
}
