import { describeRef } from "../../api/kinds.ts";
import { outputOf } from "../../plan/declare-pipeline.ts";
import { describeTopic } from "../../plan/definition.ts";
import { warningsOf } from "../../protocol/warnings.ts";
import type { RecordContent, SourceRecord } from "../../runtime/record.ts";
import { loadParser } from "../../sql/parse.ts";
import type { Sink } from "../../stream/pipeline.ts";
import { findManifests } from "../manifests/manifest-files.ts";
import { requireManifests } from "../manifests/manifests.ts";
import { chainOf, type Link } from "../offline/chain.ts";
import { Expectation } from "../offline/expectation.ts";
import { Results, type ResultOptions } from "../offline/results.ts";
import { OfflineRun } from "../offline/run.ts";
import { copyOf, cursorOver } from "../records/held-records.ts";
import { FileRecords } from "../records/record-lines.ts";
import { complain, counted, print, printExactly } from "../terminal.ts";
import { readTextFile } from "../text-file.ts";

export interface PreviewOptions extends ResultOptions {
  recursive?: boolean;
  resource?: string;
  input?: string[];
  expect?: string;
}

/** Runs a derived resource, and those that fill its sources, on files, through the runner that workers use. */
export async function preview(paths: string[], options: PreviewOptions): Promise<void> {
  const { recursive = false, resource, input = [], records: enveloped = false, expect } = options;
  if ([...paths, ...input, expect].filter((it) => it === "-" || it?.endsWith("=-")).length > 1)
    throw new Error("Standard input can be read only once; put all but one of the inputs in files.");
  const { files, notes } = await findManifests(paths, recursive);
  notes.forEach(complain);
  await loadParser();
  const chain = chainOf(await requireManifests(files, "default"), resource, input);
  if (!enveloped) chain.forEach(refuseTableInputs);
  // Several queries may read one file, and standard input can be read only once.
  const texts = new Map<string, Buffer>();
  for (const path of chain.flatMap(({ inputs }) => inputs))
    if (typeof path === "string" && !texts.has(path)) texts.set(path, await readTextFile(path));
  const expected =
    expect === undefined ? undefined : new Expectation(expect, await readTextFile(expect), enveloped);

  const rows: string[] = [];
  const keep = (lines: string[]): void => lines.forEach((line) => rows.push(line));
  const results = new Results(options, expected ? keep : process.stdout.isTTY ? print : printExactly);
  const filled = new Map<Link, SourceRecord[]>();
  let recordsRead = 0;
  try {
    for (const link of chain) {
      const sources = link.inputs.map((it) =>
        typeof it === "string"
          ? new FileRecords(it, texts.get(it) as Buffer, enveloped)
          : (filled.get(it) ?? []),
      );
      const held: SourceRecord[] = [];
      filled.set(link, held);
      await runLink(link, sources, results, (record) => {
        if (link === chain.at(-1)) results.write(record);
        else held.push(copyOf(record, held.length));
      });
      for (const source of sources) if (source instanceof FileRecords) recordsRead += source.lines.length;
    }
  } finally {
    results.pause();
  }
  await results.end();
  if (recordsRead === 0) complain(`millrace: There are no records in ${[...texts.keys()].join(" or ")}.`);
  if (expected) await judge(rows, expected);
}

function refuseTableInputs({ declared: { graph, sources }, inputs }: Link): void {
  const tables = graph.stages.flatMap((it) => (it.kind === "table" ? it.inputs : []));
  const topic = sources.find((_, at) => tables.includes(at) && typeof inputs[at] === "string");
  if (topic !== undefined)
    throw new Error(
      `${describeTopic(topic)} is a table, so its rows need keys; write --records, and lines such as {"key":"1","value":{…}}.`,
    );
}

async function runLink(
  { ref, spec, declared, facts }: Link,
  sources: (FileRecords | SourceRecord[])[],
  results: Results,
  write: (record: RecordContent) => void,
): Promise<void> {
  const names = declared.sources.map(describeTopic);
  const files = sources.map((it) => (it instanceof FileRecords ? it : undefined));
  const fileOf = (topic = ""): FileRecords | undefined => files[names.indexOf(topic)];
  const resource = `${ref.kind} ${ref.name}`;
  const sink: Omit<Sink, "shuffle"> = {
    write: (_partition, record) => write(record),
    reject({ reason, message: error, topic, record }) {
      const { offset } = record;
      results.reject(record, { reason, error, resource, topic, offset, line: fileOf(topic)?.lines[offset] });
    },
  };
  const topics = files.map((file) => ({ derived: file === undefined }));
  const offline = new OfflineRun(describeRef(ref), declared, sink, Date.now, topics);
  const cursors = sources.map((it) => (it instanceof FileRecords ? it : cursorOver(it)));
  await results.during(offline.run(cursors), () => describeProgress(files.filter((it) => it !== undefined)));

  // The times of sample records say nothing of retention.
  const output = { name: describeTopic(outputOf(ref.name, spec)) };
  const evidence = { ...declared, sources: facts, output, tasks: offline.observed };
  for (const warning of warningsOf(evidence, spec.ignoreWarnings)) results.warn(resource, warning);

  const { message, topic, offset = 0 } = offline.pipeline.halt ?? {};
  const file = fileOf(topic);
  if (message !== undefined)
    throw new Error(`${file ? `${file.path}, line ${file.lines[offset] ?? 0}` : resource}: ${message}`);
}

function describeProgress(files: FileRecords[]): string {
  const sum = (of: (file: FileRecords) => number): number => files.reduce((total, it) => total + of(it), 0);
  const [read, size, records] = [
    sum((it) => it.bytesRead),
    sum((it) => it.size),
    sum((it) => it.lines.length),
  ];
  if (size === 0) return "Running the rest of the chain";
  return `Read ${Math.floor((100 * read) / size)}% of the input, ${counted(records, "record")}`;
}

async function judge(rows: string[], expected: Expectation): Promise<void> {
  const { missing, unexpected } = expected.compare(rows);
  if (missing.length + unexpected.length === 0)
    return print([`${counted(rows.length, "row")}, as expected.`]);
  process.exitCode = 1;
  await print([
    ...missing.map((row) => `- ${row}`),
    ...unexpected.map((row) => `+ ${row}`),
    `Expected ${counted(expected.count, "row")}: ${missing.length} missing (-), ${unexpected.length} unexpected (+).`,
  ]);
}
