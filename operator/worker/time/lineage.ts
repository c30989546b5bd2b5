import type { Catalog, CatalogPipeline, Plan } from "../../protocol/catalog.ts";
import type { Lineage, Partitioned } from "../../stream/time/tracker.ts";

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
    const sources = plan.sources.map((source) => ({
      ...source,
      producer: this.#producerOf(source.kafkaName),
    }));
    this.#onPath.delete(run);
    const earlier = this.#earlier?.get(revision);
    const lineage = earlier?.sources.every(({ producer }, index) => producer === sources[index]?.producer)
      ? earlier
      : {
          run,
          timing: plan.definition.timing,
          sources,
          shuffles: (plan.steps ?? []).map((it) => it.shuffle),
        };
    this.#found.set(revision, lineage);
    return lineage;
  }

  #producerOf(topic: string): Lineage | "stopped" | undefined {
    const pipeline = this.#pipelines.get(topic);
    // The first release could commit a cycle. Time stands still in one.
    if (pipeline?.plan !== undefined && !this.#onPath.has(pipeline.run))
      return this.of({ ...pipeline, plan: pipeline.plan });
    return this.#derived.has(topic) ? "stopped" : undefined;
  }
}

/** Every topic that a cut through the lineages passes. */
export function topicsIn(...lineages: Lineage[]): Partitioned[] {
  const reached = new Set(lineages);
  for (const { sources } of reached)
    for (const { producer } of sources) if (typeof producer === "object") reached.add(producer);
  return [...reached].flatMap(({ sources, shuffles }) => [...sources, ...shuffles]);
}
