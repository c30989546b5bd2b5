import { once } from "node:events";
import type { DerivedSpec } from "../api/derived.ts";
import { API_VERSION, DERIVED_KINDS, describeRef } from "../api/kinds.ts";
import { Problem } from "../api/reasons.ts";
import { declarePipeline, type DeclaredPipeline } from "../catalog/declare-pipeline.ts";
import { describeTopic } from "../catalog/resolver.ts";
import type { TopicRef } from "../ledger/entries.ts";
import { loadParser } from "../sql/parse.ts";
import { Row } from "../sql/row.ts";
import { limitsOf } from "../stream/admission.ts";
import { noCounts } from "../stream/checkpoint.ts";
import { Pipeline, type Sink } from "../stream/pipeline.ts";
import { runSlice } from "../stream/runner.ts";
import { readManifests, type Manifest } from "./manifests.ts";
import { FileRecords, formatRecord, formatValue } from "./record-lines.ts";
import { readTextFile } from "./text-file.ts";

export interface PreviewOptions {
  input: string[];
  records?: boolean;
}

/** Runs a manifest's one derived resource on a file, through the runner that workers use. */
export async function preview(
  path: string,
  { input, records: enveloped = false }: PreviewOptions,
): Promise<void> {
  const { ref, declared } = await readPipeline(path);
  const inputPath = inputFor(declared.source, input);
  const records = new FileRecords(inputPath, await readTextFile(inputPath), enveloped);

  const lines: string[] = [];
  const sink: Sink = {
    write: (_partition, record) => lines.push(enveloped ? formatRecord(record) : formatValue(record)),
    reject: ({ reason, message: error, topic, record }) =>
      console.error(
        formatRecord(record, { reason, error, topic, offset: record.offset, line: records.line }),
      ),
  };
  const row = new Row();
  const source = { kafkaName: describeTopic(declared.source), partitions: 1 };
  const output = { partitions: 1, limits: limitsOf(declared.config) };
  const pipeline = new Pipeline({ ...declared, resource: describeRef(ref), source, output }, row, sink);
  const tasks = [{ pipeline, partition: 0, position: 0, counters: noCounts() }];

  // A reader such as `head` may have had enough.
  process.stdout.on("error", () => process.exit());
  const halted = (): boolean => pipeline.halt !== undefined;
  for (let more = true; more && !halted();) {
    try {
      more = runSlice(records, row, tasks, Date.now, halted);
    } finally {
      const text = lines.splice(0).map((line) => `${line}\n`);
      if (!process.stdout.write(text.join(""))) await once(process.stdout, "drain");
    }
  }
  if (pipeline.halt !== undefined)
    throw new Error(`${inputPath}, line ${records.line}: ${pipeline.halt.message}`);
}

async function readPipeline(path: string): Promise<Manifest<DerivedSpec> & { declared: DeclaredPipeline }> {
  const manifests = await readManifests(path, DERIVED_KINDS);
  const [manifest] = manifests;
  if (manifest === undefined || manifests.length > 1) {
    throw new Error(
      `${path} has ${manifests.length} resources with apiVersion: ${API_VERSION} and kind: MaterializedTopic ` +
        "or Subscription; preview needs exactly one.",
    );
  }
  await loadParser();
  const declared = declarePipeline(manifest.ref.name, manifest.spec);
  if (declared instanceof Problem) throw new Error(`${path}: ${declared.reason}: ${declared.message}`);
  return { ...manifest, declared };
}

/** The source may be given by its name, or with its Namespace before it. */
function inputFor(source: TopicRef, inputs: string[]): string {
  const [input = "", ...others] = inputs;
  const name = [source.name, describeTopic(source)].find((it) => input.startsWith(`${it}=`));
  if (name !== undefined && others.length === 0) return input.slice(name.length + 1);
  throw new Error(
    `The query reads ${describeTopic(source)} and nothing else; write --input ${source.name}=FILE, once.`,
  );
}
