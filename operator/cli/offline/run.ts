import { SchemaPending, type SchemaSource } from "../../formats/part-decoder.ts";
import type { DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { describeTopic } from "../../plan/definition.ts";
import { isStep } from "../../plan/graph.ts";
import { noCounts } from "../../protocol/checkpoint.ts";
import { limitsOf } from "../../protocol/topics.ts";
import { observedIn, type Observed } from "../../protocol/warnings.ts";
import { Span } from "../../runtime/bytes.ts";
import type { RecordCursor } from "../../runtime/record.ts";
import type { Clock } from "../../runtime/time.ts";
import type { Row } from "../../sql/row.ts";
import { rowFor } from "../../stream/decoded-row.ts";
import { Pipeline, type PipelineSpec, type Sink } from "../../stream/pipeline.ts";
import { runSlice } from "../../stream/runner.ts";
import type { SourceTask } from "../../stream/source-task.ts";
import { NO_DISK, Store } from "../../stream/state/store.ts";
import type { StepTask } from "../../stream/step-task.ts";
import type { Progress } from "../../stream/task.ts";

const DELIVERIES_PER_SLICE = 1000;

const copyOf = (span: Span): Span => Span.of(span.isNull ? null : Buffer.from(span.view() as Buffer));
const start = (): Progress => ({ position: 0, counters: noCounts() });

/** Yields between slices of the work, and what it must wait for. */
export type Work = Generator<Promise<void> | undefined>;

/** A pipeline in one process, with its state in memory, one task for each step, and no topics between them. */
export class OfflineRun {
  readonly pipeline: Pipeline;
  /** By stage. */
  readonly topics: PipelineSpec["topics"];
  /** By stage, in order. */
  readonly steps = new Map<number, StepTask>();
  /** By stage and partition. */
  readonly #sources: SourceTask[][];
  readonly #rows: Row[];
  readonly #clock: Clock;
  readonly #queued: [stage: number, key: Span, value: Span][] = [];

  /** A source that `given` does not describe has one partition, and is no derived topic. */
  constructor(
    resource: string,
    { graph, sources, config }: DeclaredPipeline,
    sink: Omit<Sink, "shuffle">,
    clock: Clock,
    given: Partial<PipelineSpec["topics"][number]>[] = [],
    schemas: SchemaSource = { find: () => "is not at hand" },
  ) {
    this.topics = graph.stages.map(({ kind }, stage) => {
      const source = sources[stage];
      const kafkaName = source ? describeTopic(source) : `${kind} ${stage}`;
      return { kafkaName, partitions: 1, derived: false, ...given[stage] };
    });
    const shuffle: Sink["shuffle"] = (stage, _partition, { key, value }) => {
      // A relational query may have several steps of one kind, which share their scratch space.
      if (graph.output === undefined) this.#deliver(stage, key, value);
      else this.#queued.push([stage, copyOf(key), copyOf(value)]);
    };
    this.#clock = clock;
    this.#rows = graph.stages.map((stage) => rowFor(stage, () => schemas));
    const spec = {
      resource,
      graph,
      topics: this.topics,
      output: { partitions: 1, limits: limitsOf(config) },
    };
    this.pipeline = new Pipeline(spec, (stage) => this.#rows[stage] as Row, { ...sink, shuffle });
    this.#sources = this.topics
      .slice(0, sources.length)
      .map(({ partitions }, source) =>
        Array.from({ length: partitions }, (_, partition) =>
          this.pipeline.sourceTask(source, partition, start()),
        ),
      );
    for (const [number, stage] of graph.stages.entries())
      if (isStep(stage))
        this.steps.set(number, this.pipeline.stepTask(number, 0, start(), new Store(NO_DISK)));
  }

  /** By stage and partition, what each task would store. */
  get saved(): Progress[][] {
    const tasks = [...this.#sources, ...this.steps.values().map((task) => [task])];
    return tasks.map((stage) => stage.map((task) => task.save()));
  }

  get observed(): Observed[][] {
    return this.saved.map((stage) => stage.map(observedIn));
  }

  get stateBytes(): number {
    return this.steps.values().reduce((sum, task) => sum + task.store.bytes + task.unsealedBytes, 0);
  }

  /** Runs each source's one partition, and then lets all time pass. */
  *run(sources: RecordCursor[]): Work {
    for (const [source, records] of sources.entries()) yield* this.feed(source, 0, records);
    yield* this.finish();
  }

  *feed(source: number, partition: number, records: RecordCursor): Work {
    const tasks = this.#sources[source]?.slice(partition, partition + 1) ?? [];
    for (let more = true; more && !this.#halted();) {
      try {
        more = runSlice(records, this.#rows[source] as Row, tasks, this.#clock, this.#halted);
      } catch (error) {
        if (!(error instanceof SchemaPending)) throw error;
        yield error.arrival;
      }
      yield* this.#drain();
      if (more) yield;
    }
  }

  /** Writes what a worker would by its next commit. */
  *flush(): Work {
    for (const task of this.steps.values()) yield* this.#settle(task);
  }

  *finish(): Work {
    for (const task of this.steps.values()) {
      for (const watermark of task.watermarks) watermark.raise(Infinity);
      yield* this.#settle(task);
    }
  }

  /** The steps before it have passed on all that they had. */
  *#settle(task: StepTask): Work {
    task.hasPassedBarrier = true;
    task.settledBefore = task.position;
    while (task.advance(this.#clock())) {
      yield* this.#drain();
      yield;
    }
    while (!task.seal(this.#clock())) yield;
    yield* this.#drain();
  }

  *#drain(): Work {
    while (this.#queued.length > 0) {
      for (const [count, message] of this.#queued.splice(0).entries()) {
        this.#deliver(...message);
        if ((count + 1) % DELIVERIES_PER_SLICE === 0) yield;
      }
    }
    // A store keeps every change until it has been logged.
    for (const { store } of this.steps.values()) store.log(() => undefined);
  }

  #deliver(stage: number, key: Span, value: Span): void {
    const task = this.steps.get(stage) as StepTask;
    if (this.#halted()) return;
    Object.assign((this.#rows[stage] as Row).record, { key, value });
    task.process(task.position, this.#clock());
  }

  readonly #halted = (): boolean => this.pipeline.halt !== undefined;
}
