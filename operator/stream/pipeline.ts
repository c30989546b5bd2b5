import { formatsIn } from "../api/formats.ts";
import { compileRecordEncoder, type RecordEncoder, type SchemaIds } from "../formats/record-encoder.ts";
import {
  getsRecordsOf,
  readerOf,
  type Filter,
  type Flow,
  type Graph,
  type PlannedSource,
  type Stage,
} from "../plan/graph.ts";
import type { PlannedStep } from "../plan/steps.ts";
import type { TopicLimits } from "../protocol/topics.ts";
import type { RecordContent, SourceRecord, WholeBatch } from "../runtime/record.ts";
import { compileGuard } from "../sql/guard.ts";
import { Frame, Row } from "../sql/row.ts";
import { admitsWhole, type Fault } from "./admission.ts";
import { Collector } from "./collector.ts";
import type { Rejection } from "./dead-letter.ts";
import { DecodedRow } from "./decoded-row.ts";
import { WatchedFields } from "./field-watch.ts";
import type { Emitter } from "./flow/emitter.ts";
import { streamFlow, tableFlow, type Onward } from "./flow/flow.ts";
import { hintFor } from "./format-hints.ts";
import { toOutput, toShuffle, type Outlet, type Output } from "./outputs.ts";
import { ReplayTask, type ReplayStage } from "./replay-task.ts";
import { SourceTask, type SourceStage } from "./source-task.ts";
import type { Store } from "./state/store.ts";
import { StepTask, type StepStage } from "./step-task.ts";
import { typeOf, typesIn } from "./steps/registry.ts";
import { placeholder, type PipelineContext, type Progress } from "./task.ts";
import { compileEventTime } from "./time/event-time.ts";
import { compileFilter, compileTransform } from "./transform.ts";
import { compileExpansion } from "./unnest.ts";

export interface PipelineSpec {
  /** As `describeRef` writes it. */
  resource: string;
  graph: Graph;
  /** By stage, the topic that it reads. `derived`: another pipeline fills it. */
  topics: { kafkaName: string; partitions: number; derived: boolean; maxRowBytes?: number }[];
  output: { partitions: number; limits: TopicLimits };
  /** Without them, each record is checked against its schemas, and then written as JSON for a person to read. */
  schemaIds?: SchemaIds;
}

/** Where a pipeline's results go. A record is valid only during the call. */
export interface Sink {
  write(partition: number, record: RecordContent): void;
  copy?(partition: number, batch: WholeBatch): void;
  /** `stage` is the one that will read it. */
  shuffle(stage: number, partition: number, record: RecordContent, compresses?: boolean): void;
  reject(rejection: Rejection): void;
}

/** A compiled graph. It knows nothing of Kafka: the worker and `millrace preview` both drive it. */
export class Pipeline implements PipelineContext {
  halt: PipelineContext["halt"] = undefined;
  splitsRecords = false;
  combines = false;
  readonly onError: Graph["onError"];
  readonly #spec: PipelineSpec;
  readonly #sink: Sink;
  readonly #encode: RecordEncoder | undefined;
  /** Of the sources. */
  readonly #rows: Row[];
  readonly #stages: (SourceStage | StepStage)[];

  /** `rowOf` gives the row that a stage's records are read into. Pipelines that get the same one share each parse. */
  constructor(spec: PipelineSpec, rowOf: (stage: number) => Row, sink: Sink) {
    const { stages, onError } = spec.graph;
    this.#spec = spec;
    this.#sink = sink;
    this.onError = onError;
    this.#encode = encoderOf(spec);
    this.#rows = stages.flatMap(({ kind }, stage) => (kind === "source" ? rowOf(stage) : []));
    this.#stages = stages.map((stage, number) =>
      stage.kind === "source"
        ? this.#compileSource(stage, number, this.#rows[number] as Row)
        : this.#compileStep(stage, number, rowOf(number)),
    );
  }

  sourceTask(stage: number, partition: number, progress: Progress): SourceTask {
    return new SourceTask(this, this.#stages[stage] as SourceStage, partition, progress);
  }

  stepTask(stage: number, partition: number, progress: Progress, store: Store): StepTask {
    return new StepTask(this, this.#stages[stage] as StepStage, partition, progress, store);
  }

  /** It reads the dead letters into `record`. The pipeline must have no other tasks. */
  replayTask(replay: Omit<ReplayStage, "sources">, partition: number, progress: Progress): ReplayTask {
    const sources = this.#rows.map((row, stage) => ({ row, stage: this.#stages[stage] as SourceStage }));
    return new ReplayTask(this, { ...replay, sources }, partition, progress);
  }

  isReplayable(stage: number, source: number, record: SourceRecord): boolean {
    const { graph } = this.#spec;
    const isAsRead = record.hasOriginal || !(graph.stages[source] as PlannedSource).decoding;
    return isAsRead && getsRecordsOf(graph, stage, source);
  }

  topicOf(source: number): string {
    return this.#spec.topics[source]?.kafkaName ?? "";
  }

  hintFor(fault: Fault, source: number, record: SourceRecord): string {
    return hintFor(fault, record, (this.#spec.graph.stages[source] as PlannedSource | undefined)?.decoding);
  }

  reject({ record, ...rejection }: Omit<Rejection, "resource">): void {
    const { partition, offset, timestamp } = record;
    const asRead = record.hasOriginal
      ? Object.assign(placeholder(partition, offset), record.original, { timestamp })
      : record;
    this.#sink.reject({ ...rejection, record: asRead, resource: this.#spec.resource });
  }

  #compileSource(stage: Stage & PlannedSource, source: number, row: Row): SourceStage {
    const { graph, topics } = this.#spec;
    const { stages, projection, width, graceMs } = graph;
    const { input, eventTime, fields, isTable = false, mayLose = false } = stage;
    // Only this topic's record is at hand, whichever of them an expression was written for.
    const isOwn = (at: number): boolean => ("flow" in stage ? at === input : at < this.#rows.length);
    const frame = new Frame(Array.from({ length: width }, (_, at) => (isOwn(at) ? row : new Row())));
    const isAlone = "filter" in stage && stages.length === 1 && !projection.deleteWhen;
    const plain = isAlone && stage.filter.unnests.length === 0 ? stage.filter : undefined;
    return {
      source,
      record: row.record,
      decoded: row instanceof DecodedRow ? row : undefined,
      fields: new WatchedFields(fields),
      collector: this.#compileCollector(source, frame, isTable ? undefined : row),
      eventTime: graceMs === undefined ? undefined : compileEventTime(eventTime, frame, input),
      isTable,
      mayLose,
      guard: plain && compileGuard(plain.where, frame),
      copy: plain && !stage.decoding && !this.#encode ? this.#compileCopy(plain) : undefined,
      combiner: isTable || topics[source]?.derived ? undefined : this.#compileCombiner(stage, source, frame),
      hasOwnTime: eventTime !== undefined,
      graceMs: graceMs === undefined || topics[source]?.derived ? Infinity : graceMs,
    };
  }

  #compileCombiner(stage: Stage, source: number, frame: Frame): SourceStage["combiner"] {
    const { stages, onError } = this.#spec.graph;
    const reader = readerOf(stages, source);
    // A record that halts the step must not overtake those before it.
    if (onError === "Halt") return undefined;
    if (reader === undefined || "flow" in stage || stage.filter.unnests.length > 0) return undefined;
    const step = stages[reader.stage] as PlannedStep;
    return typeOf(step).combiner?.(step, frame, this.#shuffle(reader.stage));
  }

  #compileCopy({ where, tombstones }: Filter): SourceStage["copy"] {
    const { limits, keepsPartition } = this.#output();
    const sink = this.#sink;
    if (where || this.#spec.graph.projection.columns || tombstones === "Drop" || !keepsPartition)
      return undefined;
    return (partition, batch, now) => {
      if (sink.copy === undefined || !admitsWhole(batch, limits, now)) return false;
      sink.copy(partition, batch);
      return true;
    };
  }

  #compileStep(stage: Stage & PlannedStep, number: number, { record }: Row): StepStage {
    const { graph, topics } = this.#spec;
    const frame = Frame.blank(graph.width);
    const type = typeOf(stage);
    const start = type.compile(stage, {
      frame,
      collector: () => this.#compileCollector(number, frame),
      emitter: (): Emitter => tableFlow((stage as { flow: Flow }).flow, frame, this.#onward(number, frame)),
      partitions: topics[number]?.partitions ?? 1,
      projection: graph.projection,
      output: this.#output(),
    });
    return {
      number,
      record,
      senders: stage.inputs.map((input) => topics[input]?.partitions ?? 0),
      type,
      start,
    };
  }

  /** Takes a stream's rows through a stage's stateless work. `records` is its row if it is a source. */
  #compileCollector(number: number, frame: Frame, records?: Row): Collector {
    const { stages, projection } = this.#spec.graph;
    const [stage, onward] = [stages[number] as Stage, this.#onward(number, frame)];
    if ("flow" in stage) return streamFlow(stage.flow, frame, onward, records);
    const { filter } = stage;
    const destination =
      "route" in onward
        ? toShuffle(compileFilter(filter, frame), onward.route, onward.side, onward.shuffle)
        : toOutput(compileTransform(filter, projection, frame), onward.row, onward.output);
    return new Collector(destination, compileExpansion(filter, this.#rows.length, frame));
  }

  /** The stage that reads this one, or the derived topic. */
  #onward(stage: number, frame: Frame): Onward {
    const { stages, output: input = 0 } = this.#spec.graph;
    const [reader, output] = [readerOf(stages, stage), this.#output()];
    if (reader === undefined)
      return {
        row: frame.row(input),
        output,
        stampsEventTime: typesIn(stages).some((it) => it.stampsEventTime),
      };
    const step = stages[reader.stage] as PlannedStep;
    const route = typeOf(step).route(step, reader.side, frame, output);
    return { route, side: reader.side, shuffle: this.#shuffle(reader.stage) };
  }

  #shuffle(stage: number): Outlet {
    const sink = this.#sink;
    return {
      partitions: this.#spec.topics[stage]?.partitions ?? 1,
      maxRowBytes: this.#spec.topics[stage]?.maxRowBytes,
      write: (partition, record, compresses) => sink.shuffle(stage, partition, record, compresses),
    };
  }

  #output(): Output {
    const { graph, topics, output } = this.#spec;
    const sink = this.#sink;
    const keepsKey =
      graph.output === undefined && graph.projection.key === undefined && !graph.encoding?.keyFormat;
    const keepsPartition = keepsKey && topics[0]?.partitions === output.partitions;
    return {
      ...output,
      keepsPartition,
      encode: this.#encode,
      write: (partition, record) => sink.write(partition, record),
    };
  }
}

function encoderOf({ graph: { encoding }, schemaIds }: PipelineSpec): RecordEncoder | undefined {
  if (encoding === undefined || formatsIn(encoding) === undefined) return undefined;
  const encode = compileRecordEncoder(encoding, schemaIds ?? {});
  return schemaIds ? encode : (record) => (encode(record), record);
}
