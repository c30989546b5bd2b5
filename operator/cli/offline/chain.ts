/** Which resources a preview must run, and from which files. */
import type { DerivedSpec } from "../../api/derived.ts";
import { API_VERSION, type ResourceRef } from "../../api/kinds.ts";
import { Problem } from "../../api/reasons.ts";
import { outputOf, type DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { describeTopic, topicKey, type TopicRef } from "../../plan/definition.ts";
import type { Evidence } from "../../protocol/warnings.ts";
import { either, nearest } from "../../runtime/suggest.ts";
import { faultOf, isDerived, type Manifest } from "../manifests/manifests.ts";
import { describeFault } from "../manifests/yaml-file.ts";
import { Estate, type Producer } from "./estate.ts";

export interface Link {
  ref: ResourceRef;
  spec: DerivedSpec;
  declared: DeclaredPipeline;
  /** What the manifests say of each source. */
  facts: Evidence["sources"];
  /** For each source, its file, or the link that fills it. */
  inputs: (string | Link)[];
}

/**
 * The links up to the chosen resource, each after those that it reads. A file that is given for a derived topic stands
 * in for its resource. The SQL parser must be loaded.
 */
export function chainOf(manifests: Manifest[], resource: string | undefined, inputs: string[]): Link[] {
  const estate = new Estate(manifests);
  const last = estate.producerOf(choose(manifests.filter(isDerived), resource));
  const upstream = topicsBefore(last, estate);
  const nameOf = (topic: TopicRef): string =>
    upstream.filter(({ name }) => name === topic.name).length === 1 ? topic.name : describeTopic(topic);
  const inputFor = (topic: TopicRef): string | undefined =>
    [nameOf(topic), describeTopic(topic)].flatMap((name) =>
      inputs.filter((it) => it.startsWith(`${name}=`)),
    )[0];

  const links = new Map<Producer, Link>();
  const read = new Map<string, TopicRef>();
  const link = (producer: Producer, readers: Producer[]): Link => {
    const [{ manifest, spec }, declared] = [producer, estate.pipelineOf(producer)];
    if (declared instanceof Problem) throw new Error(describeFault(faultOf(manifest, declared)));
    const inputOf = (source: TopicRef): string | Link => {
      const [input, [filler, rival]] = [inputFor(source), estate.producersOf(source)];
      if (input !== undefined || filler === undefined) {
        read.set(topicKey(source), source);
        return input?.slice(input.indexOf("=") + 1) ?? "";
      }
      const remedy = `give its records in --input ${nameOf(source)}=FILE`;
      if (rival) throw new Error(`Two resources fill ${describeTopic(source)}; leave one out, or ${remedy}.`);
      if ([producer, ...readers].includes(filler))
        throw new Error(`${describeTopic(source)} is filled from itself; ${remedy}.`);
      return links.get(filler) ?? link(filler, [producer, ...readers]);
    };
    const facts = declared.sources.map((source) => estate.factsOf(source));
    const linked = { ref: manifest.ref, spec, declared, facts, inputs: declared.sources.map(inputOf) };
    links.set(producer, linked);
    return linked;
  };
  link(last, []);

  const topics = [...read.values()];
  if (inputs.length === topics.length && topics.every(inputFor)) return [...links.values()];
  throw new Error(
    `The ${links.size > 1 ? "chain" : "query"} reads ${topics.map(describeTopic).join(" and ")} and nothing else; ` +
      `write ${topics.map((topic) => `--input ${nameOf(topic)}=FILE`).join(" ")}, once.`,
  );
}

/** By its name, or by its topic's. */
function choose(derived: Manifest<DerivedSpec>[], wanted: string | undefined): Manifest<DerivedSpec> {
  const namesOf = ({ ref, spec }: Manifest<DerivedSpec>): string[] => {
    const output = outputOf(ref.name, spec);
    return [ref.name, output.name, describeTopic(output)];
  };
  const found = derived.filter((it) => wanted === undefined || namesOf(it).includes(wanted));
  if (found[0] !== undefined && found.length === 1) return found[0];
  if (derived.length === 0)
    throw new Error(
      `There is no resource with apiVersion: ${API_VERSION} and kind: MaterializedTopic or Subscription.`,
    );
  if (found.length === 0) {
    const guess =
      nearest(wanted ?? "", derived.flatMap(namesOf)) ?? either(derived.map(({ ref }) => ref.name));
    throw new Error(`The files have no derived resource ${wanted ?? ""}; did you mean ${guess}?`);
  }
  const names = found.map((it) =>
    namesOf(it).find((name) => found.every((other) => other === it || !namesOf(other).includes(name))),
  );
  const remedy = names.every((name) => name !== undefined)
    ? `write --resource with ${either(names)}`
    : "remove the repeats";
  throw new Error(
    `There are ${found.length} such derived resources, and preview shows exactly one; ${remedy}.`,
  );
}

function topicsBefore(last: Producer, estate: Estate): TopicRef[] {
  const topics = new Map<string, TopicRef>();
  const reached = new Set([last]);
  for (const reader of reached) {
    const declared = estate.pipelineOf(reader);
    for (const source of declared instanceof Problem ? [] : declared.sources) {
      topics.set(topicKey(source), source);
      for (const producer of estate.producersOf(source)) reached.add(producer);
    }
  }
  return [...topics.values()];
}
