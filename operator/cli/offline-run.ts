import { describeTopic } from "../catalog/resolver.ts";
import { stepsOf } from "../ledger/entries.ts";
import type { DeclaredPipeline } from "../plan/declare-pipeline.ts";
import { noCounts } from "../protocol/checkpoint.ts";
import type { RecordCursor } from "../runtime/record.ts";
import type { Clock } from "../runtime/time.ts";
import { Row } from "../sql/row.ts";
import { limitsOf } from "../stream/admission.ts";
import { Pipeline, type Sink } from "../stream/pipeline.ts";
import { runSlice } from "../stream/runner.ts";
import { NO_DISK, Store } from "../stream/state/store.ts";
import type { StepTask } from "../stream/step-task.ts";

const start = (): { position: number; counters: ReturnType<typeof noCounts> } => ({
  position: 0,
  counters: noCounts(),
});

/** A pipeline whose every topic has one partition, with its state in memory and its shuffles as plain calls. */
export class OfflineRun {
  readonly pipeline: Pipeline;
  readonly #rows: Row[];
  readonly #steps: StepTask[];
  readonly #clock: Clock;

  constructor(resource: string, declared: DeclaredPipeline, sink: Omit<Sink, "shuffle">, clock: Clock) {
    const sources = declared.sources.map((it) => ({
      kafkaName: describeTopic(it),
      partitions: 1,
      derived: false,
    }));
    const shuffles = stepsOf(declared.definition).map(() => 1);
    const output = { partitions: 1, limits: limitsOf(declared.config) };
    const shuffle: Sink["shuffle"] = (step, _partition, { key, value }) => {
      const task = this.#steps[step] as StepTask;
      if (this.#halted()) return;
      Object.assign((this.#rows[sources.length + step] as Row).record, { key, value });
      task.process(task.position, clock());
    };
    this.#clock = clock;
    this.#rows = [...sources, ...shuffles].map(() => new Row());
    const spec = { ...declared, resource, sources, shuffles, output };
    this.pipeline = new Pipeline(spec, (stage) => this.#rows[stage] as Row, { ...sink, shuffle });
    this.#steps = shuffles.map((_, step) => this.pipeline.stepTask(step, 0, start(), new Store(NO_DISK)));
  }

  /** Runs each source's records, and then lets all time pass. It yields between slices of the work. */
  *run(sources: RecordCursor[]): Generator<undefined> {
    for (const [source, records] of sources.entries()) {
      const tasks = [this.pipeline.sourceTask(source, 0, start())];
      while (
        !this.#halted() &&
        runSlice(records, this.#rows[source] as Row, tasks, this.#clock, this.#halted)
      )
        yield;
    }
    for (const task of this.#steps) {
      for (const watermark of task.watermarks) watermark.raise(Infinity);
      while (task.advance(this.#clock())) yield;
    }
  }

  readonly #halted = (): boolean => this.pipeline.halt !== undefined;
}
