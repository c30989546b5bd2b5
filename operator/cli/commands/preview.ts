import type { DerivedSpec } from "../../api/derived.ts";
import { API_VERSION, describeRef } from "../../api/kinds.ts";
import { Problem } from "../../api/reasons.ts";
import { describeTopic } from "../../catalog/resolver.ts";
import { declarePipeline, type DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import type { TopicRef } from "../../plan/definition.ts";
import { loadParser } from "../../sql/parse.ts";
import type { Sink } from "../../stream/pipeline.ts";
import { faultOf, isDerived, requireManifests, type Manifest } from "../manifests/manifests.ts";
import { describeFault } from "../manifests/yaml-file.ts";
import { OfflineRun } from "../offline-run.ts";
import { Progress } from "../progress.ts";
import { FileRecords, formatRecord, formatValue } from "../records/record-lines.ts";
import { complain, counted, print, printExactly } from "../terminal.ts";
import { readTextFile } from "../text-file.ts";

export interface PreviewOptions {
  input?: string[];
  records?: boolean;
}

/** Runs a manifest's one derived resource on files, through the runner that workers use. */
export async function preview(
  path: string,
  { input = [], records: enveloped = false }: PreviewOptions,
): Promise<void> {
  const { ref, declared } = await readPipeline(path);
  const paths = inputsFor(declared.sources, input);
  if ([path, ...input].filter((it) => it === "-" || it.endsWith("=-")).length > 1)
    throw new Error("Standard input can be read only once; put all but one of the inputs in files.");
  // A self-join reads one file twice, and standard input can be read only once.
  const texts = new Map<string, Buffer>();
  for (const file of new Set(paths)) texts.set(file, await readTextFile(file));
  const files = paths.map((file) => new FileRecords(file, texts.get(file) as Buffer, enveloped));
  const fileOf = (topic: string): FileRecords =>
    files[declared.sources.map(describeTopic).indexOf(topic)] as FileRecords;

  const lines: string[] = [];
  const letters: string[] = [];
  const sink: Omit<Sink, "shuffle"> = {
    write: (_partition, record) => lines.push(enveloped ? formatRecord(record) : formatValue(record)),
    reject: ({ reason, message: error, topic, record }) =>
      letters.push(
        formatRecord(record, {
          reason,
          error,
          topic,
          offset: record.offset,
          line: fileOf(topic).lines[record.offset],
        }),
      ),
  };
  const offline = new OfflineRun(describeRef(ref), declared, sink, Date.now);

  const progress = new Progress();
  const { isTTY } = process.stdout;
  for (let slices = offline.run(files), done = false; !done;) {
    // A slice that throws is the last, and what it has made is still written.
    done = true;
    try {
      done = slices.next().done ?? false;
    } finally {
      if (done || letters.length > 0 || (isTTY && lines.length > 0)) progress.erase();
      if (letters.length > 0) complain(letters.splice(0).join("\n"));
      await (isTTY ? print : printExactly)(lines.splice(0));
    }
    if (!done) progress.show(() => describeProgress(files));
  }
  if (files.every((file) => file.lines.length === 0))
    complain(`millrace: There are no records in ${[...texts.keys()].join(" or ")}.`);
  const { message, topic = "", offset = 0 } = offline.pipeline.halt ?? {};
  if (message !== undefined)
    throw new Error(`${fileOf(topic).path}, line ${fileOf(topic).lines[offset] ?? 0}: ${message}`);
}

function describeProgress(files: FileRecords[]): string {
  const sum = (of: (file: FileRecords) => number): number => files.reduce((total, it) => total + of(it), 0);
  const percent = Math.floor(
    (100 * sum((it) => it.bytesRead)) /
      Math.max(
        1,
        sum((it) => it.size),
      ),
  );
  return `Read ${percent}% of the input, ${counted(
    sum((it) => it.lines.length),
    "record",
  )}`;
}

async function readPipeline(path: string): Promise<Manifest<DerivedSpec> & { declared: DeclaredPipeline }> {
  const manifests = (await requireManifests([path], "default")).filter(isDerived);
  const [manifest] = manifests;
  if (manifest === undefined || manifests.length > 1) {
    throw new Error(
      `${path} has ${manifests.length} resources with apiVersion: ${API_VERSION} and kind: MaterializedTopic ` +
        "or Subscription; preview needs exactly one.",
    );
  }
  await loadParser();
  const declared = declarePipeline(manifest.ref.name, manifest.spec);
  if (declared instanceof Problem) throw new Error(describeFault(faultOf(manifest, declared)));
  return { ...manifest, declared };
}

/** Each source's file. A source may be given by its name, or with its Namespace before it. */
function inputsFor(sources: TopicRef[], inputs: string[]): string[] {
  const topics = [...new Set(sources.map(describeTopic))];
  const isClear = ({ name }: TopicRef): boolean =>
    new Set(sources.filter((it) => it.name === name).map(describeTopic)).size === 1;
  const shortest = (source: TopicRef): string => (isClear(source) ? source.name : describeTopic(source));
  const paths = sources.map(
    (source) =>
      [shortest(source), describeTopic(source)].flatMap((name) =>
        inputs.filter((input) => input.startsWith(`${name}=`)).map((input) => input.slice(name.length + 1)),
      )[0],
  );
  if (inputs.length === topics.length && paths.every((path) => path !== undefined)) return paths;
  const flags = new Set(sources.map((source) => `--input ${shortest(source)}=FILE`));
  throw new Error(
    `The query reads ${topics.join(" and ")} and nothing else; write ${[...flags].join(" ")}, once.`,
  );
}
