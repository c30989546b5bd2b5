/** The catalog: the ledger's published view, from which workers take their definitions. */
import * as z from "zod";
import { topicFormats } from "../api/formats.ts";
import { resourceRef } from "../api/kinds.ts";
import { definition, topicRef } from "../plan/definition.ts";
import { meter } from "../plan/meter.ts";
import { stagesOf, vertex, type RunStage } from "./stages.ts";
import { kafkaTopic, stepTopics, topicLimits, type KafkaTopic } from "./topics.ts";

const sink = kafkaTopic.extend({ limits: topicLimits });

/** Of the schemas that a pipeline writes with. */
export const schemaIds = z.object({ value: z.int().optional(), key: z.int().optional() });

const topology = z.object({
  /** Absent from a run of the first release. `stagesOf` reads either kind. */
  stages: z.array(vertex).optional(),
  /** A partition beyond `startOffsets` was added later, and is read from its beginning. */
  sources: z.array(kafkaTopic.extend({ startOffsets: z.array(z.int()) })),
  steps: z.array(stepTopics).optional(),
});

export const plan = topology.extend({
  definition,
  /** The features that a worker needs for it. */
  requires: z.array(z.string()).optional(),
  output: sink,
  schemaIds: schemaIds.optional(),
  deadLetters: sink,
  /** Of a `difference`, which has no query. Its sources are the table, and the staging topic. */
  difference: z.object({ writes: z.boolean() }).optional(),
  /** Of a `replay`, whose one source is the dead letters: those of `run` before `until` go `into` that run's stages. */
  replay: z.object({ run: z.string(), until: z.array(z.int()), into: topology }).optional(),
});

export const pipeline = z.object({
  /** The Kafka name of the topic that it fills, or a `sideRunId`. */
  id: z.string(),
  resource: resourceRef,
  generation: z.int(),
  run: z.string(),
  revision: z.string(),
  /** Exactly one of these two is present. */
  plan: plan.optional(),
  stopped: z.string().optional(),
});

/** A declared topic that cannot be had. */
export const refusedTopic = topicRef.extend({
  kafkaName: z.string().optional(),
  reason: z.string(),
  message: z.string(),
});

/** What a gateway needs to keep a copy of a table. */
const served = z.object({
  /** It changes when a copy must be loaded again. With the same `epoch`, the one before may answer meanwhile. */
  run: z.string(),
  epoch: z.int(),
  /** `filling`: its run has not caught up yet. The others are the phases of a hand-over. */
  state: z.enum(["filling", "stopping", "writing"]).optional(),
  formats: topicFormats.optional(),
  /** A text says why it is no meter. */
  meter: z.union([meter, z.string()]),
  /** For all the copies of its owner's Kubernetes namespace. */
  maxBytes: z.int().optional(),
});

export const listings = z.object({
  namespaces: z.array(z.object({ name: z.string(), prefix: z.string(), kubernetesNamespace: z.string() })),
  topics: z.array(
    kafkaTopic.extend({
      namespace: z.string(),
      name: z.string(),
      owner: resourceRef,
      external: z.boolean(),
      materialized: z.boolean(),
      /** By Kafka name. */
      sources: z.array(z.string()),
      served: served.optional(),
    }),
  ),
  pipelines: z.array(pipeline),
  invalid: z.array(refusedTopic.extend({ resource: resourceRef })),
});

export const origin = z.object({
  installation: z.string(),
  /** Offsets compare only within one ledger. */
  ledgerId: z.string(),
  ledgerOffset: z.int(),
  checkpointsId: z.string(),
});

export type Listings = z.infer<typeof listings>;
export type Origin = z.infer<typeof origin>;
export type Catalog = Origin & Listings;
export type CatalogPipeline = z.infer<typeof pipeline>;
export type Served = z.infer<typeof served>;
export type Plan = z.infer<typeof plan>;
export type PlanStage = RunStage<Plan["sources"][number]>;

export function isBehind(a: Origin, b: Origin): boolean {
  return a.ledgerId === b.ledgerId && a.ledgerOffset < b.ledgerOffset;
}

export const topicReadBy = (stage: PlanStage): KafkaTopic => stage.source ?? stage.shuffle;

/** The topic that each stage reads. */
export const inputsOf = (plan: Plan): KafkaTopic[] => stagesOf(plan).map(topicReadBy);

/** Every topic that the pipeline's tasks write to. */
export function outputsOf({ output, deadLetters, steps = [], replay }: Plan): KafkaTopic[] {
  const fed = replay?.into.steps?.map(({ shuffle }) => shuffle) ?? [];
  return [output, deadLetters, ...fed, ...steps.flatMap(({ shuffle, changelog }) => [shuffle, changelog])];
}
