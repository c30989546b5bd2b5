import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import * as z from "zod";
import { materializedTopicSpec, type MaterializedTopicSpec } from "../../api/derived.ts";
import { Problem } from "../../api/reasons.ts";
import { describeTopic } from "../../catalog/resolver.ts";
import { compilePipeline } from "../../plan/declare-pipeline.ts";
import type { TopicRef } from "../../plan/definition.ts";
import { warningsOf } from "../../protocol/warnings.ts";
import { isObject } from "../../runtime/json.ts";
import { loadParser } from "../../sql/parse.ts";
import type { KubeOptions } from "../cluster-view.ts";
import { checkFields } from "../manifests/field-checks.ts";
import { LiveRun } from "../offline/live-run.ts";
import { Results, type ResultOptions } from "../offline/results.ts";
import { withKafka } from "../records/kafka-access.ts";
import type { TopicReader } from "../records/topic-reader.ts";
import { complain, print } from "../terminal.ts";

export interface QueryOptions extends KubeOptions, ResultOptions {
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
  const declared = compilePipeline(spec);
  if (declared instanceof Problem) {
    const isAboutSpec = /\bspec\.(?!query)/.test(declared.message);
    throw new Error(declared.message + (isAboutSpec ? " Fields of spec go in --spec, as YAML." : ""));
  }
  const kafkaNames = await kafkaNamesOf(declared.sources, namespace, options);

  await withKafka(options, async (open) => {
    const readers: TopicReader[] = [];
    for (const reader of await Promise.all(kafkaNames.map(open))) {
      if (reader instanceof Error) throw reader;
      readers.push(reader);
    }
    const results = new Results(options, print);
    const run = new LiveRun(declared, readers, results, maxMemory * 2 ** 20);
    const sources = declared.sources.map((source) => ({ name: describeTopic(source) }));
    const told = new Set<string>();
    const warn = (): void => {
      const evidence = { ...declared, sources, output: { name: "" }, tasks: run.offline.saved };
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

/** Only a source that no `--topic` names needs Kubernetes. */
async function kafkaNamesOf(sources: TopicRef[], reader: string, options: QueryOptions): Promise<string[]> {
  const given = new Map(options.topic?.map((it) => [it.split("=")[0] ?? "", it.slice(it.indexOf("=") + 1)]));
  const stray = given
    .keys()
    .find((name) => !sources.some((it) => [it.name, describeTopic(it)].includes(name)));
  if (stray !== undefined || options.topic?.some((it) => !it.includes("=")))
    throw new Error(
      `--topic takes a source of the query and its name in Kafka; write such as --topic ${sources[0]?.name ?? ""}=NAME.`,
    );
  return Promise.all(
    sources.map(
      async (source) =>
        given.get(describeTopic(source)) ??
        given.get(source.name) ??
        (await import("../records/topic-names.ts")).kafkaNameOfSource(source, reader, options),
    ),
  );
}
