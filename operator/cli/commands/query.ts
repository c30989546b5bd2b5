import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import * as z from "zod";
import { materializedTopicSpec, type MaterializedTopicSpec } from "../../api/derived.ts";
import { Problem } from "../../api/reasons.ts";
import { compilePipeline, type DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { describeTopic, topicKey, type TopicRef } from "../../plan/definition.ts";
import { UNKNOWN_TOPICS, type Upstream } from "../../plan/readings.ts";
import { warningsOf } from "../../protocol/warnings.ts";
import { isObject } from "../../runtime/json.ts";
import { loadParser } from "../../sql/parse.ts";
import type { KubeOptions } from "../cluster-view.ts";
import { checkFields } from "../manifests/field-checks.ts";
import { LiveRun } from "../offline/live-run.ts";
import { Results, type ResultOptions } from "../offline/results.ts";
import { withKafka } from "../records/kafka-access.ts";
import { liveSchemasAt } from "../records/registry-access.ts";
import type { FoundTopic } from "../records/topic-names.ts";
import type { TopicReader } from "../records/topic-reader.ts";
import type { RegistryFlags } from "../registry-settings.ts";
import { complain, print } from "../terminal.ts";

export interface QueryOptions extends KubeOptions, ResultOptions, RegistryFlags {
  spec?: string;
  topic?: string[];
  since?: number;
  follow?: boolean;
  maxMemory: number;
}

const ROUND_MS = 200;

/** The fields that say nothing to a query which writes no topic. */
const querySpec = materializedTopicSpec.omit({
  namespace: true,
  query: true,
  topic: true,
  startFrom: true,
  rebuild: true,
  deletionPolicy: true,
  suspend: true,
});

export async function query(namespace: string, sql: string, options: QueryOptions): Promise<void> {
  const { since, follow, maxMemory } = options;
  const spec = specOf(namespace, sql, options.spec);
  await loadParser();
  // A mistake in the query is told before anything is looked up.
  const found = await lookUp(planned(spec, UNKNOWN_TOPICS).sources, namespace, options);
  const declared = planned(spec, {
    kindOf: (topic) => found.get(topicKey(topic))?.kind,
    formatsOf: (topic) => found.get(topicKey(topic))?.formats,
    decodesAll: true,
  });
  const sources = declared.sources.map((source) => ({
    ...source,
    ...(found.get(topicKey(source)) as FoundTopic),
  }));
  const kafkaNames = sources.map(({ kafkaName }) => kafkaName);

  await withKafka(options, async (open) => {
    const readers: TopicReader[] = [];
    for (const reader of await Promise.all(kafkaNames.map(open))) {
      if (reader instanceof Error) throw reader;
      readers.push(reader);
    }
    const results = new Results(options, print);
    const run = new LiveRun(declared, readers, liveSchemasAt(options), results, maxMemory * 2 ** 20);
    const told = new Set<string>();
    const warn = (): void => {
      const evidence = { ...declared, sources, output: { name: "" }, tasks: run.offline.observed };
      for (const warning of warningsOf(evidence, spec.ignoreWarnings)) {
        if (!told.has(warning.message)) results.warn(undefined, warning);
        told.add(warning.message);
      }
    };
    try {
      await run.readBacklog(since === undefined ? undefined : Date.now() - since);
      warn();
      while (follow) {
        await run.readOn();
        warn();
        await sleep(ROUND_MS);
      }
      await run.finish();
      await results.end();
    } finally {
      results.pause();
    }
    if (run.recordsRead === 0)
      complain(
        `millrace: There are no ${since === undefined ? "" : "such "}records in ${[...new Set(kafkaNames)].join(" or ")}.`,
      );
  });
}

function planned(spec: MaterializedTopicSpec, upstream: Upstream): DeclaredPipeline {
  const declared = compilePipeline(spec, upstream);
  if (!(declared instanceof Problem)) return declared;
  const isAboutSpec = /\bspec\.(?!query)/.test(declared.message);
  throw new Error(declared.message + (isAboutSpec ? " Fields of spec go in --spec, as YAML." : ""));
}

function specOf(namespace: string, query: string, yaml = "{}"): MaterializedTopicSpec {
  let fields: unknown;
  try {
    fields = parse(yaml);
  } catch (cause) {
    throw new Error("--spec is not valid YAML", { cause });
  }
  if (!isObject(fields))
    throw new Error("--spec takes fields of a MaterializedTopic; write such as 'window: {size: 1h}'.");
  const checked = checkFields(z.object({ spec: querySpec }), { spec: fields });
  if ("faults" in checked) throw new Error(checked.faults.map(({ message }) => message).join("\n"));
  return { ...materializedTopicSpec.parse({ namespace, query: "-" }), ...checked.value.spec, query };
}

/** By `topicKey`. A source that `--topic` names needs no Kubernetes, and is a stream unless `read` says otherwise. */
async function lookUp(
  sources: TopicRef[],
  reader: string,
  options: QueryOptions,
): Promise<Map<string, FoundTopic>> {
  const given = new Map(options.topic?.map((it) => [it.split("=")[0] ?? "", it.slice(it.indexOf("=") + 1)]));
  const stray = given
    .keys()
    .find((name) => !sources.some((it) => [it.name, describeTopic(it)].includes(name)));
  if (stray !== undefined || options.topic?.some((it) => !it.includes("=")))
    throw new Error(
      `--topic takes a source of the query and its name in Kafka; write such as --topic ${sources[0]?.name ?? ""}=NAME.`,
    );
  const finding = sources.map(async (source): Promise<[string, FoundTopic]> => {
    const kafkaName = given.get(describeTopic(source)) ?? given.get(source.name);
    if (kafkaName !== undefined) return [topicKey(source), { kafkaName, kind: "stream" }];
    const { findSource } = await import("../records/topic-names.ts");
    return [topicKey(source), await findSource(source, reader, options)];
  });
  return new Map(await Promise.all(finding));
}
