/** Which topic is filled from which, and how to draw that. */
import type { DerivedSpec } from "../api/derived.ts";
import type { ResourceRef } from "../api/kinds.ts";
import { DEAD_LETTERS, DETECTED_EVENTS, EVENTS, type NamespaceSpec } from "../api/namespace.ts";
import { Problem } from "../api/reasons.ts";
import { declarePipeline, outputOf } from "../plan/declare-pipeline.ts";
import { describeTopic } from "../plan/definition.ts";
import { UNKNOWN_TOPICS } from "../plan/readings.ts";

export interface Declaration {
  ref: ResourceRef;
  spec: NamespaceSpec | DerivedSpec;
  reason?: string;
  lag?: number;
}

export interface TopicNode {
  /** As SQL names it: `shop.orders`. */
  topic: string;
  /** Null for a source that none of the resources declares. */
  resource: ResourceRef | null;
  sources: string[];
  external?: string;
  reason?: string;
  lag?: number;
}

/** In order of name. The SQL parser must be loaded. */
export function lineageOf(declarations: Declaration[]): TopicNode[] {
  const nodes = declarations.flatMap(nodesOf);
  const declared = new Set(nodes.map(({ topic }) => topic));
  const foreign = new Set(nodes.flatMap(({ sources }) => sources)).difference(declared);
  const all = [...nodes, ...[...foreign].map((topic) => ({ topic, resource: null, sources: [] }))];
  return all.sort((a, b) => Number(a.topic > b.topic) - Number(a.topic < b.topic));
}

function nodesOf({ ref: resource, spec, reason, lag }: Declaration): TopicNode[] {
  if ("namespace" in spec) {
    const pipeline = declarePipeline(resource.name, spec, UNKNOWN_TOPICS);
    const topic = describeTopic(outputOf(resource.name, spec));
    return pipeline instanceof Problem
      ? [{ topic, resource, sources: [], reason: pipeline.reason, lag }]
      : [{ topic, resource, sources: [...new Set(pipeline.sources.map(describeTopic))], reason, lag }];
  }
  const named = (name: string): string => describeTopic({ namespace: resource.name, name });
  const { topics = [], ingest } = spec;
  const externals = new Map(topics.map(({ name, external }) => [name, external]));
  const names = new Set([...externals.keys(), ...(ingest.enabled ? [EVENTS, DETECTED_EVENTS] : [])]);
  names.delete(DEAD_LETTERS);
  return [...names].map((name) => ({
    topic: named(name),
    resource,
    sources: name === DETECTED_EVENTS && ingest.enabled ? [named(EVENTS)] : [],
    external: externals.get(name),
    reason,
  }));
}

function factsOf({ resource, external, reason, lag }: TopicNode): string[] {
  return [
    resource === null && "not declared here",
    resource !== null && resource.kind !== "Namespace" && `${resource.kind} ${resource.name}`,
    external !== undefined && `external ${external}`,
    reason !== undefined && reason !== "Ready" && reason,
    lag !== undefined && `lag ${lag}`,
  ].filter((fact) => fact !== false);
}

/** A tree from each source. A topic with two sources is under both, and its own readers under the first. */
export function drawTrees(nodes: TopicNode[]): string[] {
  const readers = Map.groupBy(
    nodes.flatMap((node) => node.sources.map((source) => ({ source, node }))),
    ({ source }) => source,
  );
  const lines: string[] = [];
  const drawn = new Set<TopicNode>();
  const draw = (node: TopicNode, branch: string, indent: string): void => {
    const isRepeat = drawn.has(node);
    const facts = isRepeat ? ["see above"] : factsOf(node);
    drawn.add(node);
    lines.push(branch + node.topic + (facts.length > 0 ? `  (${facts.join(", ")})` : ""));
    const next = isRepeat ? [] : (readers.get(node.topic) ?? []);
    for (const reader of next) {
      const isLast = reader === next.at(-1);
      draw(reader.node, indent + (isLast ? "└── " : "├── "), indent + (isLast ? "    " : "│   "));
    }
  };
  // A loop has no root, so what is left after the roots is drawn too.
  for (const node of [...nodes.filter(({ sources }) => sources.length === 0), ...nodes])
    if (!drawn.has(node)) draw(node, "", "");
  return lines;
}

/** Nodes are numbered, since a name may be one of Mermaid's words. */
export function drawMermaid(nodes: TopicNode[]): string[] {
  const ids = new Map(nodes.map(({ topic }, index) => [topic, `t${index}`]));
  const escape = (text: string): string => text.replace(/[^\w .,-]/gu, (it) => `#${it.codePointAt(0) ?? 0};`);
  const labelOf = (node: TopicNode): string => [node.topic, ...factsOf(node)].map(escape).join("<br>");
  return [
    "flowchart LR",
    ...nodes.map((node, index) => `  t${index}["${labelOf(node)}"]`),
    ...nodes.flatMap(({ sources }, index) =>
      sources.map((source) => `  ${ids.get(source) ?? ""} --> t${index}`),
    ),
  ];
}
