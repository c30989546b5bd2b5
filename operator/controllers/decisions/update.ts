/** What becomes of a pipeline's run under the spec that its resource now has. `millrace diff` prints the answer. */
import type { DerivedSpec } from "../../api/derived.ts";
import { Problem } from "../../api/reasons.ts";
import type { LiveTopic } from "../../catalog/resolver.ts";
import type { PipelineEntry, TopicEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { NO_OFFSET_BETWEEN_RUNS } from "../../plan/declare-pipeline.ts";
import { describeTopic, kindGivenBy } from "../../plan/definition.ts";
import { isStep } from "../../plan/graph.ts";
import { conflictWithState, conflictWithTopic, fingerprintOfRun } from "../pipelines/edits.ts";
import type { Observed } from "./decision.ts";
import type { Derivation } from "./derivation.ts";
import { mayErase, mayNotErase } from "./grants.ts";

/**
 * `start`: there is no run yet. `keep`: the run takes the spec in place. `rebuild`: the topic is emptied, and a new run
 * fills it. `replace`: a new run takes the topic over, and for a table `isTable`. `refuse`: the run goes on as it is.
 */
export type Update =
  | { action: "start" | "keep" }
  | { action: "rebuild"; cause: string }
  | { action: "replace"; cause: string; isTable: boolean }
  | { action: "refuse"; problem: Problem };

export function decideUpdate(derivation: Derivation, sources: LiveTopic[], observed: Observed): Update {
  const { owner, generation, spec, pipeline } = derivation;
  const { ledger } = observed;
  const [stored, output] = [ledger.pipeline(derivation.output), ledger.topic(derivation.output)];
  if (stored === undefined || output === undefined) return { action: "start" };
  if (stored.state === "rebuilding") return { action: "rebuild", cause: "a rebuild has begun" };

  const asked = reasonToRebuild(ledger, stored, spec);
  const [read, wants] = [stored.run.sources, sources].map((list) => list.map(describeTopic).join(" and "));
  // A Namespace can change only how long its own pipeline remembers, and what is stored serves any length.
  const conflict = owner.kind === "Namespace" ? undefined : conflictWithState(stored, pipeline);
  const fact =
    read === wants
      ? conflict && `with state that cannot serve the edit of ${conflict}`
      : `from ${read ?? ""}, not from ${wants ?? ""}`;
  const cause = asked ?? (fact && `it was computed ${fact}`);
  if (cause === undefined) return { action: "keep" };

  const replaces = spec.updateStrategy === "Replace";
  // What another resource has changed must not rewrite this one's topic unasked.
  if (asked === undefined && !(replaces && generation !== stored.generation)) {
    const effect = replaces ? "to compute it again" : "to empty it and compute it again";
    const remedy = `raise spec.rebuild above ${stored.run.rebuild} ${effect}, or undo the edit`;
    return refuse(
      new Problem("RebuildRequired", `${output.kafkaName} was computed ${fact ?? ""}; ${remedy}.`),
    );
  }
  const update = replaces
    ? decideReplacement(derivation, sources, { stored, output, cause }, ledger)
    : { action: "rebuild" as const, cause };
  const erases = update.action === "rebuild" || (update.action === "replace" && update.isTable);
  if (!erases || mayErase(output, observed.installation)) return update;
  const remedy =
    spec.rebuild > stored.run.rebuild ? `set spec.rebuild back to ${stored.run.rebuild}` : undefined;
  return refuse(
    mayNotErase("A rebuild", output, remedy ?? (asked ? "remove spec.followRebuilds" : "undo the edit")),
  );
}

/** Why a new run is asked for, whatever the query. */
export function reasonToRebuild(
  ledger: LedgerState,
  stored: PipelineEntry,
  spec: DerivedSpec,
): string | undefined {
  if (spec.rebuild > stored.run.rebuild) return "spec.rebuild is raised";
  const rebuilt = stored.run.sources.find((it) => spec.followRebuilds && fateOf(ledger, it) === "Rebuilt");
  return rebuilt && `it follows the rebuild of ${describeTopic(rebuilt)}`;
}

/** What has befallen a source since a run pinned it. */
export function fateOf(
  ledger: LedgerState,
  pinned: PipelineEntry["run"]["sources"][number],
): "Rebuilt" | "Recreated" | undefined {
  const { id = pinned.id, epoch = pinned.epoch } = ledger.topic(pinned) ?? {};
  return id !== pinned.id ? "Recreated" : epoch === pinned.epoch ? undefined : "Rebuilt";
}

/** Whether the run's topic or its checkpoints were lost. */
export const isVoid = (ledger: LedgerState, pipeline: PipelineEntry): boolean =>
  pipeline.run.checkpointsId !== ledger.checkpointsId || pipeline.run.outputId !== ledger.topic(pipeline)?.id;

const refuse = (problem: Problem): Update => ({ action: "refuse", problem });

/** It never gives `rebuild`: under Replace a topic is not emptied. */
function decideReplacement(
  { spec, pipeline }: Derivation,
  sources: LiveTopic[],
  { stored, output, cause }: { stored: PipelineEntry; output: TopicEntry; cause: string },
  ledger: LedgerState,
): Update {
  const cannot = (why: string): Update =>
    refuse(
      new Problem(
        "RebuildRequired",
        `No new run can take ${output.kafkaName} over, since ${why}; to empty it and compute it again, ` +
          `set spec.updateStrategy: Recreate, with spec.rebuild above ${stored.run.rebuild}.`,
      ),
    );
  const { gives, stages } = fingerprintOfRun(stored);
  const [wasTable, isTable = false] = [gives, kindGivenBy(pipeline.definition)].map(
    (kind) => kind !== "stream" || spec.topic.table === true,
  );
  if (wasTable !== isTable) return cannot(`its readers take it for a ${wasTable ? "table" : "stream"}`);

  const [pinned, source] = [stored.run.sources[0], sources[0]];
  const isSameSource = pinned && source && describeTopic(pinned) === describeTopic(source);
  // Bytes that pass unread name schemas under their source's subjects.
  const passesOthers = pipeline.definition.formats?.gives?.origins !== undefined && !isSameSource;
  const mixed =
    conflictWithTopic(stored, pipeline) ?? (passesOthers ? "the source of its schemas" : undefined);
  if (mixed !== undefined) return cannot(`it would hold records from before and after the edit of ${mixed}`);
  if (isTable) return { action: "replace", cause, isTable };

  if (stages?.some(isStep) !== false) return cannot(NO_OFFSET_BETWEEN_RUNS);
  if (isVoid(ledger, stored)) return cannot("it, or the record of where its run stands, was lost");
  if (!isSameSource) return { action: "replace", cause, isTable };
  const fate = fateOf(ledger, pinned);
  // Without state, an edit in place is a hand-over at one offset in each partition.
  return fate
    ? cannot(`its source was ${fate.toLowerCase()}, and has other offsets now`)
    : { action: "keep" };
}
