import type { DerivedSpec } from "../../api/derived.ts";
import type { TopicFormats } from "../../api/formats.ts";
import { Problem } from "../../api/reasons.ts";
import { formatsOf, kindOf, resolveSource } from "../../catalog/resolver.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { declarePipeline, outputOf, type DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { topicKey, type TopicKind, type TopicRef } from "../../plan/definition.ts";
import type { Upstream } from "../../plan/readings.ts";
import { sameJson } from "../../runtime/json.ts";
import { reasonToRebuild } from "./update.ts";

interface Facts {
  kind?: TopicKind;
  formats?: TopicFormats;
}

/** A derived resource. What its query means depends on its topics' kinds and formats, which the ledger tells. */
export class Declaration {
  readonly spec: DerivedSpec;
  readonly output: TopicRef;
  readonly #name: string;
  #last:
    | { pipeline: DeclaredPipeline | Problem; facts: Map<TopicRef, Facts>; keepsRevisions: boolean }
    | undefined;

  constructor(name: string, spec: DerivedSpec) {
    this.#name = name;
    this.spec = spec;
    this.output = outputOf(name, spec);
  }

  /** Those that the query names, as of the last `pipelineIn`. They are known even if it is refused. */
  get topics(): TopicRef[] {
    return [...new Map(this.#last?.facts.keys().map((ref) => [topicKey(ref), ref])).values()];
  }

  /** It plans anew only when the ledger says something else. The SQL parser must be loaded. */
  pipelineIn(
    ledger: LedgerState,
    isKnown: (topic: TopicRef) => boolean = () => true,
  ): DeclaredPipeline | Problem {
    const { spec, output } = this;
    const stored = ledger.pipeline(output);
    const keepsRevisions =
      stored !== undefined && !stored.definition.relational && goesOn(ledger, stored, spec);
    const factsNow = (ref: TopicRef): Facts => {
      const topic = resolveSource(ledger, ref, spec.namespace);
      if (topic instanceof Problem || !isKnown(ref)) return {};
      return { kind: kindOf(ledger, topic), formats: formatsOf(ledger, topic) };
    };
    const last = this.#last;
    const isSame = ([ref, facts]: [TopicRef, Facts]): boolean =>
      sameJson(facts, factsNow(ref)) &&
      (facts.kind !== "revisions" || keepsRevisions === last?.keepsRevisions);
    if (last?.facts.entries().every(isSame)) return last.pipeline;

    const facts = new Map<TopicRef, Facts>();
    const upstream: Upstream = {
      kindOf: (ref) => facts.set(ref, factsNow(ref)).get(ref)?.kind,
      formatsOf: (ref) => factsNow(ref).formats,
      keepsRevisions,
    };
    return (this.#last = { pipeline: declarePipeline(this.#name, spec, upstream), facts, keepsRevisions })
      .pipeline;
  }
}

/** Whether no new run is asked for. Under Replace, any edit that needs one asks for it. */
const goesOn = (ledger: LedgerState, stored: PipelineEntry, spec: DerivedSpec): boolean =>
  stored.state !== "rebuilding" &&
  spec.updateStrategy !== "Replace" &&
  !reasonToRebuild(ledger, stored, spec);
