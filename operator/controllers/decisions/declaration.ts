import type { DerivedSpec } from "../../api/derived.ts";
import { Problem } from "../../api/reasons.ts";
import { kindOf, resolveSource } from "../../catalog/resolver.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { declarePipeline, outputOf, type DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import type { TopicKind, TopicRef } from "../../plan/definition.ts";

/** A derived resource. What its query means depends on which of its topics are tables, which the ledger tells. */
export class Declaration {
  readonly spec: DerivedSpec;
  readonly output: TopicRef;
  readonly #name: string;
  #last:
    | {
        pipeline: DeclaredPipeline | Problem;
        kinds: Map<TopicRef, TopicKind | undefined>;
        keepsRevisions: boolean;
      }
    | undefined;

  constructor(name: string, spec: DerivedSpec) {
    this.#name = name;
    this.spec = spec;
    this.output = outputOf(name, spec);
  }

  /** Those that the query names, as of the last `pipelineIn`. They are known even if it is refused. */
  get topics(): TopicRef[] {
    return [...(this.#last?.kinds.keys() ?? [])];
  }

  /** It plans anew only when the ledger says something else. The SQL parser must be loaded. */
  pipelineIn(
    ledger: LedgerState,
    isKnown: (topic: TopicRef) => boolean = () => true,
  ): DeclaredPipeline | Problem {
    const { spec, output } = this;
    const stored = ledger.pipeline(output);
    const keepsRevisions = stored !== undefined && !stored.definition.relational && goesOn(stored, spec);
    const kindNow = (ref: TopicRef): TopicKind | undefined => {
      const topic = resolveSource(ledger, ref, spec.namespace);
      return topic instanceof Problem || !isKnown(ref) ? undefined : kindOf(ledger, topic);
    };
    const last = this.#last;
    const isSame = ([ref, kind]: [TopicRef, TopicKind | undefined]): boolean =>
      kind === kindNow(ref) && (kind !== "revisions" || keepsRevisions === last?.keepsRevisions);
    if (last?.kinds.entries().every(isSame)) return last.pipeline;

    const kinds = new Map<TopicRef, TopicKind | undefined>();
    const upstream = { kindOf: (ref: TopicRef) => kinds.set(ref, kindNow(ref)).get(ref), keepsRevisions };
    return (this.#last = { pipeline: declarePipeline(this.#name, spec, upstream), kinds, keepsRevisions })
      .pipeline;
  }
}

/** Whether the run is not to be replaced. */
export const goesOn = ({ state, run }: PipelineEntry, { rebuild }: DerivedSpec): boolean =>
  state !== "rebuilding" && rebuild <= run.rebuild;
