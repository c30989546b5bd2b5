/** A run's stages and their topics. Checkpoints, assignments and local state all name a stage by its number here. */
import * as z from "zod";
import type { Definition } from "../plan/definition.ts";
import type { Vertex } from "../plan/graph.ts";
import type { StepTopics } from "./topics.ts";

export const vertex = z.object({ kind: z.string(), inputs: z.array(z.int()) });

/** The first release stored no stages. A run had those of these that its definition names, in this order. */
export const FIRST_RELEASE_STEPS = ["join", "deduplicate", "window"] as const;

/** A run as the ledger or the catalog has it. `sources` and then `steps` have an entry for each of `stages`. */
interface StoredRun<Source> {
  definition: Definition;
  stages?: Vertex[];
  sources: Source[];
  steps?: StepTopics[];
}

export type RunStage<Source> = Vertex &
  (({ source: Source } & { [Role in keyof StepTopics]?: undefined }) | ({ source?: undefined } & StepTopics));

export function stagesOf<Source>(run: StoredRun<Source>): RunStage<Source>[] {
  const { sources, steps = [] } = run;
  return [
    ...sources.map((source) => ({ kind: "source", inputs: [], source })),
    ...steps.map((topics, step) => {
      const { kind, inputs } = run.stages?.[sources.length + step] ?? firstReleaseStep(run, step);
      return { kind, inputs, ...topics };
    }),
  ];
}

function firstReleaseStep({ definition, sources }: StoredRun<unknown>, step: number): Vertex {
  const kind = FIRST_RELEASE_STEPS.filter((it) => definition.timing?.[it] !== undefined)[step] ?? "unknown";
  return { kind, inputs: step === 0 ? sources.map((_, source) => source) : [sources.length + step - 1] };
}
