import { stepsOf, type Definition, type TopicLimits } from "../ledger/entries.ts";
import type { RecordContent, WholeBatch } from "../runtime/record.ts";
import { compileCondition } from "../sql/evaluate.ts";
import { compileGuard } from "../sql/guard.ts";
import { widthOf, type Query } from "../sql/query.ts";
import { Frame, Row } from "../sql/row.ts";
import { admitsWhole } from "./admission.ts";
import { Collector } from "./collector.ts";
import type { Rejection } from "./dead-letter.ts";
import { compileGroupId, compileIdentity, compileJoinId } from "./ids.ts";
import { toOutput, toShuffle, type Outlet, type Output, type Route } from "./outputs.ts";
import { compilePrecondition } from "./precondition.ts";
import { SourceTask, type SourceStage } from "./source-task.ts";
import type { Store } from "./state/store.ts";
import { StepTask, type StepStage } from "./step-task.ts";
import { Deduplicate } from "./steps/deduplicate.ts";
import { GroupRows } from "./steps/group-rows.ts";
import { Join } from "./steps/join.ts";
import { compileGrouping, Window } from "./steps/window.ts";
import type { PipelineContext, Progress } from "./task.ts";
import { compileEventTime } from "./time/event-time.ts";
import { compileFilter } from "./transform.ts";
import { compileExpansion } from "./unnest.ts";

export interface PipelineSpec {
  /** As `describeRef` writes it. */
  resource: string;
  query: Query;
  definition: Definition;
  /** `derived`: another pipeline fills it. */
  sources: { kafkaName: string; partitions: number; derived: boolean }[];
  /** The partitions of each step's shuffle. */
  shuffles: number[];
  output: { partitions: number; limits: TopicLimits };
}

/** Where a pipeline's results go. A record is valid only during the call. */
export interface Sink {
  write(partition: number, record: RecordContent): void;
  copy?(partition: number, batch: WholeBatch): void;
  shuffle(step: number, partition: number, record: RecordContent): void;
  reject(rejection: Rejection): void;
}

/**
 * A compiled pipeline. Its stages are the query's sources and then its stateful steps, each of which reads a shuffle.
 * It knows nothing of Kafka: the worker and `millrace preview` both drive it.
 */
export class Pipeline implements PipelineContext {
  halt: PipelineContext["halt"] = undefined;
  splitsRecords = false;
  readonly onError: Definition["onError"];
  readonly #spec: PipelineSpec;
  readonly #sink: Sink;
  readonly #sources: SourceStage[];
  readonly #steps: StepStage[];

  /** `rowOf` gives the row that a stage's records are read into. Pipelines that get the same one share each parse. */
  constructor(spec: PipelineSpec, rowOf: (stage: number) => Row, sink: Sink) {
    this.#spec = spec;
    this.#sink = sink;
    this.onError = spec.definition.onError;
    this.#sources = spec.sources.map((_, source) => this.#compileSource(source, rowOf(source)));
    this.#steps = spec.shuffles.map((_, step) => this.#compileStep(step, rowOf(spec.sources.length + step)));
  }

  sourceTask(source: number, partition: number, progress: Progress): SourceTask {
    return new SourceTask(this, this.#sources[source] as SourceStage, partition, progress);
  }

  stepTask(step: number, partition: number, progress: Progress, store: Store): StepTask {
    return new StepTask(this, this.#steps[step] as StepStage, partition, progress, store);
  }

  topicOf(source: number): string {
    return this.#spec.sources[source]?.kafkaName ?? "";
  }

  reject(rejection: Omit<Rejection, "resource">): void {
    this.#sink.reject({ ...rejection, resource: this.#spec.resource });
  }

  #compileSource(source: number, row: Row): SourceStage {
    const { query, definition, sources } = this.#spec;
    const { timing } = definition;
    // Only this topic's record is at hand, whichever of them an expression was written for.
    const frame = new Frame([...sources.map(() => row), ...query.unnests.map(() => new Row())]);
    const own = query.sources[source]?.eventTime;
    const isPlainFilter = !(timing ?? query.deleteWhen) && query.unnests.length === 0;
    return {
      source,
      record: row.record,
      collector: query.join ? this.#intoJoin(source, frame) : this.#onward(0, query, frame),
      eventTime: timing && compileEventTime(own, frame),
      guard: isPlainFilter ? compileGuard(query.where, frame) : undefined,
      copy: isPlainFilter ? this.#compileCopy() : undefined,
      hasOwnTime: own !== undefined,
      graceMs: timing === undefined || sources[source]?.derived ? Infinity : timing.graceMs,
    };
  }

  #compileCopy(): SourceStage["copy"] {
    const { query, definition } = this.#spec;
    const { limits, keepsPartition } = this.#output();
    const sink = this.#sink;
    if (query.where || query.columns || definition.tombstones === "Drop" || !keepsPartition) return undefined;
    return (partition, batch, now) => {
      if (sink.copy === undefined || !admitsWhole(batch, limits, now)) return false;
      sink.copy(partition, batch);
      return true;
    };
  }

  #intoJoin(side: number, frame: Frame): Collector {
    const { query, definition } = this.#spec;
    const { kind, keys, on } = query.join as NonNullable<Query["join"]>;
    const inner = kind === "inner";
    // Dropping a right record early would turn a row that WHERE drops into a null row, or into another partner's.
    const byWhere = side === 0 || (inner && definition.timing?.join?.match === "All");
    const conditions = [byWhere ? query.where : undefined, side === 1 || inner ? on : undefined];
    const mayPass = compilePrecondition(conditions, (input) => input === side, frame);
    const findId = compileJoinId(keys[side] ?? [], frame);
    const row = frame.row(side);
    const id: Route["id"] = (task) => {
      if (row.record.value.isNull || !mayPass()) return undefined;
      const found = findId();
      if (found === null) task.count("nullKey");
      return found === null && (inner || side === 1) ? undefined : found;
    };
    return new Collector(toShuffle({ side, rows: [row], id }, this.#shuffle(0)));
  }

  /** Takes a row through what is left of `query` to step `next`, or past the last step to the output. */
  #onward(next: number, query: Query, frame: Frame): Collector {
    const { definition } = this.#spec;
    const kind = stepsOf(definition)[next];
    const expand = compileExpansion(query, frame);
    if (kind === undefined) return new Collector(toOutput(query, definition, frame, this.#output()), expand);
    const passes = compileFilter(query, definition, frame);
    const findId =
      kind === "window"
        ? compileGroupId(query.grouping?.keys ?? [], frame)
        : compileIdentity(query.identity ?? [], frame);
    const route = { side: 0, rows: frame.rows, id: () => (passes() ? findId() : undefined) };
    return new Collector(toShuffle(route, this.#shuffle(next)), expand);
  }

  #compileStep(step: number, { record }: Row): StepStage {
    const { query, definition, sources, shuffles } = this.#spec;
    const { join, deduplicate, window } = definition.timing ?? {};
    const frame = Frame.blank(widthOf(query));
    const stage = {
      record,
      senders: step === 0 ? sources.map((it) => it.partitions) : shuffles.slice(step - 1, step),
    };
    const kind = stepsOf(definition)[step];
    if (kind === "join" && join && query.join) {
      const [on, keepsUnmatched] = [compileCondition(query.join.on, frame), query.join.kind === "left"];
      const plan = { ...join, keepsUnmatched, frame, on, collector: this.#onward(step + 1, query, frame) };
      return { ...stage, start: (task) => new Join(plan, task) };
    }
    if (kind === "deduplicate" && deduplicate) {
      // The rows that arrive have been unnested and filtered, tombstones too.
      const rest = { ...query, unnests: [], where: undefined };
      const plan = { ...deduplicate, frame, collector: this.#onward(step + 1, rest, frame) };
      return { ...stage, start: (task) => new Deduplicate(plan, task) };
    }
    if (!(window && query.grouping)) throw new Error(`The definition has no step ${step}.`);
    const rows = new GroupRows(query, query.grouping, this.#output());
    const plan = { ...window, ...compileGrouping(query.grouping, frame), frame, rows };
    return { ...stage, start: (task) => new Window(plan, task) };
  }

  #shuffle(step: number): Outlet {
    const sink = this.#sink;
    return {
      partitions: this.#spec.shuffles[step] ?? 1,
      write: (partition, record) => sink.shuffle(step, partition, record),
    };
  }

  #output(): Output {
    const { query, sources, output } = this.#spec;
    const sink = this.#sink;
    const keepsPartition = query.key === undefined && sources[0]?.partitions === output.partitions;
    return { ...output, keepsPartition, write: (partition, record) => sink.write(partition, record) };
  }
}
