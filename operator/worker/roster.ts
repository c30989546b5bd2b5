import { describeRef } from "../api/kinds.ts";
import type { Outbox } from "../kafka/outbox.ts";
import type { Clock } from "../runtime/time.ts";
import type { Query } from "../sql/expression.ts";
import { Row } from "../sql/row.ts";
import type { CheckpointTable } from "../stream/checkpoint.ts";
import { deadLetter } from "../stream/dead-letter.ts";
import { Pipeline, type Sink } from "../stream/pipeline.ts";
import { unitName } from "./assignor.ts";
import type { Feed } from "./feeds.ts";
import { firstCheckpoint, WorkerTask, type Share } from "./task.ts";

/** The tasks of one shift, each restored from its checkpoint, and grouped by the partition that they read. */
export class Roster {
  readonly tasks: WorkerTask[] = [];
  readonly #feeds = new Map<string, Feed>();
  /** By source, so that all its readers share one pass over each record. */
  readonly #rows = new Map<string, Row>();
  readonly #checkpoints: CheckpointTable;
  readonly #outbox: Outbox;
  readonly #clock: Clock;

  constructor(checkpoints: CheckpointTable, outbox: Outbox, clock: Clock) {
    this.#checkpoints = checkpoints;
    this.#outbox = outbox;
    this.#clock = clock;
  }

  get feeds(): Feed[] {
    return [...this.#feeds.values()];
  }

  add(share: Share, query: Query): void {
    const { definition, sources, output } = share.plan;
    const [source] = sources;
    const row = this.#rows.get(source.id) ?? new Row();
    this.#rows.set(source.id, row);
    const spec = { resource: describeRef(share.resource), query, definition, source, output };
    const pipeline = new Pipeline(spec, row, this.#sinkOf(share));

    for (const partition of share.partitions) {
      const saved = this.#checkpoints.of(share.run).get(partition) ?? firstCheckpoint(share, partition);
      const task = new WorkerTask(share, partition, pipeline, saved);
      const unit = unitName(source.id, partition);
      const feed = this.#feeds.get(unit) ?? {
        topic: source.kafkaName,
        topicId: source.id,
        partition,
        row,
        tasks: [],
      };
      feed.tasks.push(task);
      this.#feeds.set(unit, feed);
      this.tasks.push(task);
    }
  }

  #sinkOf({ plan: { output, deadLetters } }: Share): Sink {
    const records = this.#outbox.topic(output.kafkaName, output.limits.maxMessageBytes);
    const letters = this.#outbox.topic(deadLetters.kafkaName, deadLetters.limits.maxMessageBytes);
    return {
      write: (partition, record) => records.write(partition, record),
      reject: (rejection) => {
        const partition = rejection.record.partition % deadLetters.partitions;
        letters.write(partition, deadLetter(rejection, deadLetters.limits, this.#clock()));
      },
    };
  }
}
