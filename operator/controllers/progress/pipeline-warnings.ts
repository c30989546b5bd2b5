import type { Warning, WarningReason } from "../../api/warnings.ts";
import { kindOf } from "../../catalog/resolver.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import type { DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { describeTopic, type Definition } from "../../plan/definition.ts";
import { planDefinition } from "../../plan/planner.ts";
import { warningsOf, type Evidence, type Observed } from "../../protocol/warnings.ts";
import { sameJson } from "../../runtime/json.ts";

const planned = new WeakMap<Definition, ReturnType<typeof planDefinition>>();

/** Of the query that runs, which after a refused edit is not the one `declared`. */
export function pipelineWarnings(
  ledger: LedgerState,
  stored: PipelineEntry,
  tasks: Observed[][],
  { declared, ignored }: { declared?: DeclaredPipeline; ignored: WarningReason[] | undefined },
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
    };
  });
  const output = { name: describeTopic(stored), retention: ledger.topic(stored)?.retention };
  const evidence = { definition, graph, sources, output, tasks };
  const warnings = warningsOf(evidence, ignored);
  return warnings.length > 0 ? warnings : undefined;
}
