/** What some manifests say of their topics: which resource fills each, which are tables, and their formats. */
import type { DerivedSpec } from "../../api/derived.ts";
import { formatsIn, type Encoding, type TopicFormats } from "../../api/formats.ts";
import type { NamespaceSpec } from "../../api/namespace.ts";
import { Problem } from "../../api/reasons.ts";
import { isCompacted, toTopicConfig } from "../../api/topic-config.ts";
import { detectedEventsSpec } from "../../catalog/declare-namespace.ts";
import { declaredShape } from "../../formats/compile.ts";
import {
  compilePipeline,
  declarePipeline,
  outputOf,
  type DeclaredPipeline,
} from "../../plan/declare-pipeline.ts";
import {
  kindGivenBy,
  topicKey,
  type Definition,
  type TopicKind,
  type TopicRef,
} from "../../plan/definition.ts";
import type { Upstream } from "../../plan/readings.ts";
import type { Evidence } from "../../protocol/warnings.ts";
import { isDerived, type Manifest } from "../manifests/manifests.ts";

export interface Producer {
  manifest: Manifest;
  spec: DerivedSpec;
}

export class Estate {
  readonly #producers: Map<string, Producer[]>;
  readonly #declared = new Map<
    string,
    { table?: boolean; config?: Record<string, unknown> } & Encoding & TopicFormats
  >();
  /** Nothing while it is being planned, which only a cycle gets to see. */
  readonly #pipelines = new Map<Producer, DeclaredPipeline | Problem | undefined>();

  constructor(manifests: Manifest[]) {
    const producers = manifests.flatMap((manifest) => {
      const spec = isDerived(manifest)
        ? manifest.spec
        : detectedEventsSpec(manifest.ref, manifest.spec as NamespaceSpec);
      return spec ? { manifest, spec } : [];
    });
    this.#producers = Map.groupBy(producers, ({ manifest, spec }) =>
      topicKey(outputOf(manifest.ref.name, spec)),
    );
    for (const { ref, spec } of manifests) {
      if ("namespace" in spec) this.#declared.set(topicKey(outputOf(ref.name, spec)), spec.topic);
      else
        for (const topic of spec.topics ?? [])
          this.#declared.set(topicKey({ namespace: ref.name, name: topic.name }), topic);
    }
  }

  producerOf(manifest: Manifest<DerivedSpec>): Producer {
    return this.producersOf(outputOf(manifest.ref.name, manifest.spec)).find(
      (it) => it.manifest === manifest,
    ) as Producer;
  }

  producersOf(topic: TopicRef): Producer[] {
    return this.#producers.get(topicKey(topic)) ?? [];
  }

  /** The SQL parser must be loaded. */
  pipelineOf(producer: Producer): DeclaredPipeline | Problem {
    const { manifest, spec } = producer;
    const known = this.#pipelines.get(producer);
    if (known !== undefined) return known;
    this.#pipelines.set(producer, undefined);
    const upstream: Upstream = {
      kindOf: (topic) => this.#kindOf(topic),
      formatsOf: (topic) => this.#formatsOf(topic),
      decodesAll: true,
    };
    const pipeline = isDerived(manifest)
      ? declarePipeline(manifest.ref.name, spec, upstream)
      : compilePipeline(spec);
    this.#pipelines.set(producer, pipeline);
    return pipeline;
  }

  factsOf(topic: TopicRef): Evidence["sources"][number] {
    const config = toTopicConfig(this.#declared.get(topicKey(topic))?.config, "");
    return {
      ...topic,
      kind: this.#kindOf(topic),
      shape: declaredShape(this.#declared.get(topicKey(topic)) ?? {}),
      isCompacted: !(config instanceof Problem) && isCompacted(config),
    };
  }

  /** A topic that no manifest declares is a stream. */
  #kindOf(topic: TopicRef): TopicKind {
    const { table, envelope } = this.#declared.get(topicKey(topic)) ?? {};
    const definition = table || envelope ? undefined : this.#definitionOf(topic);
    return table || envelope ? "table" : definition ? kindGivenBy(definition) : "stream";
  }

  #formatsOf(topic: TopicRef): TopicFormats | undefined {
    const definition = this.#definitionOf(topic);
    return definition ? definition.formats?.gives : formatsIn(this.#declared.get(topicKey(topic)) ?? {});
  }

  /** Of the pipeline that fills it. */
  #definitionOf(topic: TopicRef): Definition | undefined {
    const [producer] = this.producersOf(topic);
    const isCircular = producer && this.#pipelines.has(producer) && !this.#pipelines.get(producer);
    const pipeline = producer && !isCircular ? this.pipelineOf(producer) : undefined;
    return pipeline instanceof Problem ? undefined : pipeline?.definition;
  }
}
