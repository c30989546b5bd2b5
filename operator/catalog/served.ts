/** What the catalog tells gateways of a topic with `serve: true`. */
import { limitOf, type QuotaSettings } from "../api/quotas.ts";
import type { PipelineEntry, TopicEntry } from "../ledger/entries.ts";
import type { LedgerState } from "../ledger/state.ts";
import type { Definition } from "../plan/definition.ts";
import { meterOf, type Meter } from "../plan/meter.ts";
import { planDefinition } from "../plan/planner.ts";
import type { Served } from "../protocol/catalog.ts";
import { formatsOf, kindOf } from "./resolver.ts";

/** Every catalog asks again. */
const meters = new WeakMap<Definition, Meter | string>();

/** The SQL parser must be loaded. */
export function servedOf(ledger: LedgerState, topic: TopicEntry, quotas: QuotaSettings): Served | undefined {
  if (!topic.serve || kindOf(ledger, topic) === "stream") return undefined;
  const pipeline = ledger.pipeline(topic);
  const maxBytes = limitOf(quotas, topic.owner.kubernetesNamespace, "stateBytes");
  return {
    run: pipeline?.run.id ?? "",
    epoch: topic.epoch,
    state: topic.role === "derived" ? stateOf(pipeline) : undefined,
    formats: formatsOf(ledger, topic),
    meter: pipeline ? meterIn(pipeline.definition) : "no query fills it",
    maxBytes: maxBytes < Infinity ? maxBytes : undefined,
  };
}

function stateOf(pipeline: PipelineEntry | undefined): Served["state"] {
  if (pipeline === undefined || pipeline.state === "rebuilding" || pipeline.isFilling) return "filling";
  const phase = pipeline.replacement?.phase;
  return phase === "computing" ? undefined : phase;
}

function meterIn(definition: Definition): Meter | string {
  const known = meters.get(definition);
  if (known !== undefined) return known;
  const graph = planDefinition(definition);
  const meter = "error" in graph ? "its query cannot be planned" : meterOf(graph, definition);
  meters.set(definition, meter);
  return meter;
}
