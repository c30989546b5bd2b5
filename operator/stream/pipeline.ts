import type { Definition, TopicLimits } from "../ledger/entries.ts";
import { SourceRecord, type RecordContent } from "../runtime/record.ts";
import { EvaluationError } from "../sql/errors.ts";
import type { Query } from "../sql/expression.ts";
import type { Row } from "../sql/row.ts";
import { refusalOf, type Fault } from "./admission.ts";
import type { Counters, Setback } from "./checkpoint.ts";
import type { Rejection } from "./dead-letter.ts";
import { partitionForKey } from "./murmur2.ts";
import { compileTransform, type Transform } from "./transform.ts";

export interface PipelineSpec {
  /** As `describeRef` writes it. */
  resource: string;
  query: Query;
  definition: Definition;
  source: { kafkaName: string; partitions: number };
  output: { partitions: number; limits: TopicLimits };
}

/** Where a pipeline's results go. A record is valid only during the call. */
export interface Sink {
  write(partition: number, record: RecordContent): void;
  reject(rejection: Rejection): void;
}

/** One pipeline on one partition of its source. */
export interface Task {
  readonly pipeline: Pipeline;
  readonly partition: number;
  /** The next offset to process. */
  position: number;
  readonly counters: Counters;
}

/** A compiled pipeline. It knows nothing of Kafka: the worker and `millrace preview` both drive it. */
export class Pipeline {
  /** Once set, no task of this pipeline takes another record. */
  halt: (Setback & { partition: number }) | undefined = undefined;
  readonly #spec: PipelineSpec;
  readonly #row: Row;
  readonly #sink: Sink;
  readonly #transform: Transform;
  readonly #keepsPartition: boolean;

  /** Pipelines that are given the same row share each record's parse. */
  constructor(spec: PipelineSpec, row: Row, sink: Sink) {
    this.#spec = spec;
    this.#row = row;
    this.#sink = sink;
    this.#transform = compileTransform(spec.query, spec.definition.tombstones, row);
    this.#keepsPartition = spec.query.key === undefined && spec.source.partitions === spec.output.partitions;
  }

  /** Handles the row's record for `task`, and moves the task past it unless the pipeline halts. */
  process(task: Task, now: number): void {
    const { record } = this.#row;
    const fault = this.#deliver(task, now);
    if (fault !== undefined && !this.#reject(task, fault, record)) {
      task.position = record.offset;
      return;
    }
    task.counters.in++;
    task.position = record.offset + 1;
  }

  /** Accounts for the offsets from the task's position up to `logStart`, which the source no longer has. */
  skipLost(task: Task, logStart: number): void {
    const count = logStart - task.position;
    const message = `the source dropped ${count} ${count === 1 ? "record" : "records"}, offsets ${task.position} to ${logStart - 1}, before they were read`;
    const placeholder = Object.assign(new SourceRecord(), {
      partition: task.partition,
      offset: task.position,
    });
    if (!this.#reject(task, { reason: "SourceTruncated", message }, placeholder)) return;
    task.counters.lost += count;
    task.position = logStart;
  }

  #deliver(task: Task, now: number): Fault | undefined {
    let output: RecordContent | undefined;
    try {
      output = this.#transform();
    } catch (error) {
      if (error instanceof EvaluationError) return error;
      throw error;
    }
    if (output === undefined) {
      task.counters.dropped++;
      return undefined;
    }
    const { partitions, limits } = this.#spec.output;
    const refusal = refusalOf(output, limits, now);
    if (refusal !== undefined) return refusal;
    // Records without a key stay together by input partition, which keeps their order.
    const byKey = !this.#keepsPartition && !output.key.isNull;
    this.#sink.write(byKey ? partitionForKey(output.key, partitions) : task.partition % partitions, output);
    task.counters.out++;
    return undefined;
  }

  /** Returns false if the pipeline halts instead. */
  #reject({ partition, counters }: Task, { reason, message }: Fault, record: SourceRecord): boolean {
    const { resource, source, definition } = this.#spec;
    if (definition.onError === "DeadLetter") {
      this.#sink.reject({ resource, reason, message, topic: source.kafkaName, record });
      counters.dead++;
      return true;
    }
    const truncated = reason === "SourceTruncated";
    const remedy = truncated ? "To accept the loss and go on, set" : "Change the spec to handle it, or set";
    this.halt = {
      partition,
      reason: truncated ? reason : "Halted",
      message: `Stopped before offset ${record.offset} of ${source.kafkaName}, partition ${partition}: ${message}. ${remedy} onError: DeadLetter.`,
    };
    return false;
  }
}
