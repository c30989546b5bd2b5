/** Moves an offline run's time by the workers' own rules, so that its windows close when its sources fall silent. */
import type { DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import type { Checkpoint } from "../../protocol/checkpoint.ts";
import type { StepTask } from "../../stream/step-task.ts";
import { Tracker, type ProgressSnapshot } from "../../stream/time/tracker.ts";
import type { OfflineRun } from "./run.ts";

export class LiveWatermarks implements ProgressSnapshot {
  now = 0;
  readonly #run: OfflineRun;
  readonly #trackers: [StepTask, Tracker][];
  #tasks: Checkpoint[][] = [];
  /** By stage and partition, where its task stands and since when. */
  readonly #ends: { offset: number; since: number }[][];

  constructor(run: OfflineRun, { definition, graph }: DeclaredPipeline) {
    const stages = graph.stages.map(({ kind, inputs }, stage) => {
      // Two stages may read one topic, each at its own pace.
      const topic = { kafkaName: String(stage), partitions: run.topics[stage]?.partitions ?? 1 };
      return { kind, inputs, topic };
    });
    const lineage = { run: "", timing: definition.timing, stages };
    this.#run = run;
    this.#ends = stages.map(() => []);
    this.#trackers = [...run.steps].map(([stage, task]) => [task, new Tracker(this, lineage, stage)]);
  }

  /** Call when the run has read all that its sources held at `now`. */
  caughtUp(now: number): void {
    this.now = now;
    this.#tasks = this.#run.saved.map((stage) =>
      stage.map((task) => ({ ...task, revision: "", sourceId: "" })),
    );
    for (const [stage, ends] of this.#ends.entries())
      for (const [partition, { position }] of this.#tasks[stage]?.entries() ?? [])
        if (ends[partition]?.offset !== position) ends[partition] = { offset: position, since: now };
    for (const [task, tracker] of this.#trackers) {
      const barrier = tracker.poll();
      if (barrier !== undefined) task.expect(barrier);
    }
  }

  checkpoint(_run: string, stage: number, partition: number): Checkpoint | undefined {
    return this.#tasks[stage]?.[partition];
  }

  end(stage: string, partition: number): { offset: number; silentMs: number } | undefined {
    const end = this.#ends[Number(stage)]?.[partition];
    return end && { offset: end.offset, silentMs: this.now - end.since };
  }
}
