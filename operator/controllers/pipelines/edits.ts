/** Whether a run's topic and state can serve an edit. It goes by fingerprints, which a status shows too. */
import type { TopicFormats } from "../../api/formats.ts";
import type { RunFingerprint } from "../../api/run-fingerprint.ts";
import type { Computation } from "../../ledger/entries.ts";
import type { DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { kindGivenBy, type Definition } from "../../plan/definition.ts";
import { areComparable, conflictBetween, stagesToStore } from "../../plan/fingerprint.ts";
import { isStep } from "../../plan/graph.ts";
import { planDefinition } from "../../plan/planner.ts";
import { digest } from "../../runtime/json.ts";

/** `millrace diff` has no definitions of runs, and gives each the fingerprint from its status. */
export type Fingerprinted = Pick<Computation, "definition" | "run"> & { fingerprint?: RunFingerprint };
type Edit = Pick<DeclaredPipeline, "definition" | "graph">;

/** A topic's readers take all its records alike, and a key in another schema is another key. Only `schema` may change. */
const WRITTEN_FORMATS = {
  formats: "the formats that it writes",
  hasSchema: "spec.topic.schema",
  keySchema: "spec.topic.keySchema",
};

/** Each resync asks again. */
const summaries = new WeakMap<Definition, Omit<RunFingerprint, "stages">>();
const replanned = new WeakMap<Definition, RunFingerprint["stages"]>();

export function fingerprintOfRun({ definition, run, fingerprint }: Fingerprinted): RunFingerprint {
  if (fingerprint !== undefined) return fingerprint;
  const stages = run.stages !== undefined && areComparable(run.stages) ? run.stages : replan(definition);
  return { ...summaryOf(definition), stages };
}

/** The first part of an edit that the run's state cannot serve, if there is one. */
export function conflictWithState(stored: Fingerprinted, edit: Edit): string | undefined {
  const { parts: was, stages: before } = fingerprintOfRun(stored);
  const [{ parts: is }, after] = [summaryOf(edit.definition), edit.graph.stages];
  if (was.sourceFormats !== is.sourceFormats) return "its sources' formats";
  const ofFormats = conflictWithTopic(stored, edit);
  if (ofFormats !== undefined || was.definition === is.definition) return ofFormats;
  if (before === undefined) return "query";
  if (!before.some(isStep) && !after.some(isStep)) return undefined;
  if (was.sql === is.sql && was.tables !== is.tables) return "which sources are tables";
  return conflictBetween(before, after);
}

/** The first part of an edit whose records could not stand in one topic with the run's. */
export function conflictWithTopic(stored: Fingerprinted, { definition }: Edit): string | undefined {
  const [was, is] = [fingerprintOfRun(stored).parts, summaryOf(definition).parts];
  return Object.entries(WRITTEN_FORMATS).find(([part]) => was[part] !== is[part])?.[1];
}

function summaryOf(definition: Definition): Omit<RunFingerprint, "stages"> {
  const known = summaries.get(definition);
  if (known !== undefined) return known;
  const { formats, ...rest } = definition;
  const { sources = {}, gives, encoding } = formats ?? {};
  const summary = {
    gives: kindGivenBy(definition),
    isLinear: definition.relational === undefined,
    parts: {
      definition: digest(rest),
      sql: digest(definition.sql),
      tables: digest(definition.relational?.tables ?? []),
      sourceFormats: digest(Object.values(sources).map(digestOfFormats).sort()),
      formats: digestOfFormats(gives),
      hasSchema: String(encoding?.schema !== undefined),
      keySchema: digest(encoding?.keySchema ?? null),
    },
  };
  summaries.set(definition, summary);
  return summary;
}

/** `origins` change only with a source, or with a rebuild of one, and name what a reader may not know of. */
const digestOfFormats = (formats: TopicFormats = {}): string => digest({ ...formats, origins: undefined });

/** Every edit in place has kept the fingerprints, so the last definition gives those that the run began with. */
function replan(definition: Definition): RunFingerprint["stages"] {
  if (!replanned.has(definition)) {
    const graph = planDefinition(definition);
    replanned.set(definition, "error" in graph ? undefined : stagesToStore(graph.stages));
  }
  return replanned.get(definition);
}
