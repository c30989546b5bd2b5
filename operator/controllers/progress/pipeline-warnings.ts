import type { Warning, WarningReason } from "../../api/warnings.ts";
import { kindOf } from "../../catalog/resolver.ts";
import { declaredShape } from "../../formats/compile.ts";
import type { Shape } from "../../formats/schema.ts";
import type { PipelineEntry, TopicEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import type { DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { describeTopic, type Definition } from "../../plan/definition.ts";
import { planDefinition } from "../../plan/planner.ts";
import { warningsOf, type Evidence, type Observed } from "../../protocol/warnings.ts";
import { sameJson } from "../../runtime/json.ts";

interface Asked {
  declared?: DeclaredPipeline;
  ignored: WarningReason[] | undefined;
  /** For a source that declares no schema. */
  shapeOf?: (topic: TopicEntry) => Shape | undefined;
}

const declaredShapes = new WeakMap<TopicEntry, Shape | undefined>();

function declaredShapeOf(topic: TopicEntry): Shape | undefined {
  if (!declaredShapes.has(topic))
    declaredShapes.set(topic, declaredShape({ ...topic.formats, schema: topic.schema }));
  return declaredShapes.get(topic);
}

const planned = new WeakMap<Definition, ReturnType<typeof planDefinition>>();

/** Of the query that runs, which after a refused edit is not the one `declared`. */
export function pipelineWarnings(
  ledger: LedgerState,
  stored: PipelineEntry,
  tasks: Observed[][],
  { declared, ignored, shapeOf }: Asked,
): Warning[] | undefined {
  const { definition, run } = stored;
  const graph =
    declared && sameJson(declared.definition, definition)
      ? declared.graph
      : (planned.get(definition) ?? planDefinition(definition));
  planned.set(definition, graph);
  if ("error" in graph) return undefined;
  const sources = run.sources.map(({ namespace, name }): Evidence["sources"][number] => {
    const topic = ledger.topic({ namespace, name });
    const isCompacted = topic?.limits?.compacted ?? topic?.compacted;
    return {
      namespace,
      name,
      retention: topic?.retention,
      kind: topic && kindOf(ledger, topic),
      isCompacted,
      shape: topic && (declaredShapeOf(topic) ?? shapeOf?.(topic)),
    };
  });
  const output = { name: describeTopic(stored), retention: ledger.topic(stored)?.retention };
  const evidence = { definition, graph, sources, output, tasks };
  const warnings = warningsOf(evidence, ignored);
  return warnings.length > 0 ? warnings : undefined;
}
