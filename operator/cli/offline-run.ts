import { describeTopic } from "../catalog/resolver.ts";
import { isStep } from "../plan/graph.ts";
import type { DeclaredPipeline } from "../plan/declare-pipeline.ts";
import { noCounts } from "../protocol/checkpoint.ts";
import { limitsOf } from "../protocol/topics.ts";
import type { RecordCursor } from "../runtime/record.ts";
import type { Clock } from "../runtime/time.ts";
import { Row } from "../sql/row.ts";
import { Pipeline, type Sink } from "../stream/pipeline.ts";
import { runSlice } from "../stream/runner.ts";
import type { SourceTask } from "../stream/source-task.ts";
import { NO_DISK, Store } from "../stream/state/store.ts";
import type { StepTask } from "../stream/step-task.ts";
import type { Progress } from "../stream/task.ts";

const start = (): Progress => ({
  position: 0,
  counters: noCounts(),
});

/** A pipeline whose every topic has one partition, with its state in memory and its shuffles as plain calls. */
export class OfflineRun {
  readonly pipeline: Pipeline;
  readonly #rows: Row[];
  /** By stage, in order. */
  readonly #steps = new Map<number, StepTask>();
  readonly #sources: SourceTask[];
  readonly #clock: Clock;

  constructor(resource: string, declared: DeclaredPipeline, sink: Omit<Sink, "shuffle">, clock: Clock) {
    const { graph, sources, config } = declared;
    const topics = graph.stages.map(({ kind }, stage) => {
      const source = sources[stage];
      return { kafkaName: source ? describeTopic(source) : kind, partitions: 1, derived: false };
    });
    const output = { partitions: 1, limits: limitsOf(config) };
    const shuffle: Sink["shuffle"] = (stage, _partition, { key, value }) => {
      const task = this.#steps.get(stage) as StepTask;
      if (this.#halted()) return;
      Object.assign((this.#rows[stage] as Row).record, { key, value });
      task.process(task.position, clock());
    };
    this.#clock = clock;
    this.#rows = graph.stages.map(() => new Row());
    const spec = { resource, graph, topics, output };
    this.pipeline = new Pipeline(spec, (stage) => this.#rows[stage] as Row, { ...sink, shuffle });
    this.#sources = sources.map((_, source) => this.pipeline.sourceTask(source, 0, start()));
    for (const [number, stage] of graph.stages.entries())
      if (isStep(stage))
        this.#steps.set(number, this.pipeline.stepTask(number, 0, start(), new Store(NO_DISK)));
  }

  /** By stage, what its task would store. */
  get saved(): Progress[] {
    return [...this.#sources, ...this.#steps.values()].map((task) => task.save());
  }

  /** Runs each source's records, and then lets all time pass. It yields between slices of the work. */
  *run(sources: RecordCursor[]): Generator<undefined> {
    for (const [source, records] of sources.entries()) {
      const tasks = this.#sources.slice(source, source + 1);
      while (
        !this.#halted() &&
        runSlice(records, this.#rows[source] as Row, tasks, this.#clock, this.#halted)
      )
        yield;
    }
    for (const task of this.#steps.values()) {
      for (const watermark of task.watermarks) watermark.raise(Infinity);
      while (task.advance(this.#clock())) yield;
    }
  }

  readonly #halted = (): boolean => this.pipeline.halt !== undefined;
}
