import { topicReadBy, type Catalog, type CatalogPipeline, type Plan } from "../../protocol/catalog.ts";
import { canRun } from "../../protocol/features.ts";
import { stagesOf } from "../../protocol/stages.ts";
import type { Lineage, Partitioned, TracedStage } from "../../stream/time/tracker.ts";

/** Finds what fills each pipeline's sources, and theirs in turn. A lineage that has not changed stays the same object. */
export class Lineages {
  readonly #pipelines: Map<string, CatalogPipeline>;
  readonly #derived: Set<string>;
  /** By revision. */
  readonly #earlier: ReadonlyMap<string, Lineage> | undefined;
  readonly #found = new Map<string, Lineage>();
  readonly #onPath = new Set<string>();

  constructor({ pipelines, topics }: Catalog, earlier?: Lineages) {
    this.#pipelines = new Map(pipelines.map((it) => [it.id, it]));
    this.#derived = new Set(topics.filter((it) => it.materialized).map((it) => it.kafkaName));
    this.#earlier = earlier && earlier.#found;
  }

  of({ run, revision, plan }: { run: string; revision: string; plan: Plan }): Lineage {
    const known = this.#found.get(revision);
    if (known !== undefined) return known;
    this.#onPath.add(run);
    const stages = stagesOf(plan).map((stage): TracedStage => ({
      kind: stage.kind,
      inputs: stage.inputs,
      topic: topicReadBy(stage),
      producer: stage.source && this.#producerOf(stage.source.kafkaName),
    }));
    this.#onPath.delete(run);
    const earlier = this.#earlier?.get(revision);
    const lineage = earlier?.stages.every(({ producer }, stage) => producer === stages[stage]?.producer)
      ? earlier
      : { run, timing: plan.definition.timing, stages };
    this.#found.set(revision, lineage);
    return lineage;
  }

  #producerOf(topic: string): Lineage | "stopped" | undefined {
    const pipeline = this.#pipelines.get(topic);
    // The first release could commit a cycle. Time stands still in one.
    if (pipeline?.plan !== undefined && canRun(pipeline.plan) && !this.#onPath.has(pipeline.run))
      return this.of({ ...pipeline, plan: pipeline.plan });
    return this.#derived.has(topic) ? "stopped" : undefined;
  }
}

/** Every topic that a cut through the lineages passes. */
export function topicsIn(...lineages: Lineage[]): Partitioned[] {
  const reached = new Set(lineages);
  for (const { stages } of reached)
    for (const { producer } of stages) if (typeof producer === "object") reached.add(producer);
  return [...reached].flatMap(({ stages }) => stages.map(({ topic }) => topic));
}
