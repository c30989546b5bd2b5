/** Runs a derived resource, and those that fill its sources, on files, through the runner that workers use. */
import { isFramed } from "../../api/formats.ts";
import { describeRef } from "../../api/kinds.ts";
import { outputOf } from "../../plan/declare-pipeline.ts";
import { describeTopic } from "../../plan/definition.ts";
import { warningsOf } from "../../protocol/warnings.ts";
import type { RecordContent, SourceRecord } from "../../runtime/record.ts";
import { loadParser } from "../../sql/parse.ts";
import type { Sink } from "../../stream/pipeline.ts";
import { findManifests } from "../manifests/manifest-files.ts";
import { isDerived, requireManifests, type Manifest } from "../manifests/manifests.ts";
import { copyOf, cursorOver } from "../records/held-records.ts";
import { FileRecords } from "../records/record-lines.ts";
import { schemasAt, type Schemas } from "../records/registry-access.ts";
import type { RegistryFlags } from "../registry-settings.ts";
import { complain, counted } from "../terminal.ts";
import { readTextFile } from "../text-file.ts";
import { chainOf, type Link } from "./chain.ts";
import type { Results } from "./results.ts";
import { OfflineRun } from "./run.ts";

export interface ChainOptions extends RegistryFlags {
  recursive?: boolean;
  resource?: string;
  input?: string[];
  records?: boolean;
  expect?: string;
}

/** What one link has given the next is JSON, whatever its topic's formats. */
const DECODED = { key: true, value: true };

export class ChainRun {
  readonly #chain: Link[];
  /** By path. Several queries may read one file, and standard input can be read only once. */
  readonly #texts: Map<string, Buffer>;
  readonly #isEnveloped: boolean;
  readonly #schemas: Schemas;

  private constructor(chain: Link[], texts: Map<string, Buffer>, options: ChainOptions) {
    this.#chain = chain;
    this.#texts = texts;
    this.#isEnveloped = options.records === true;
    this.#schemas = schemasAt(options);
  }

  /** With `JSON`, the derived topics' own formats and schemas are left out of account. */
  static async open(
    paths: string[],
    options: ChainOptions,
    written: "as declared" | "JSON" = "as declared",
  ): Promise<ChainRun> {
    const { recursive = false, resource, input = [], records, expect } = options;
    if ([...paths, ...input, expect].filter((it) => it === "-" || it?.endsWith("=-")).length > 1)
      throw new Error("Standard input can be read only once; put all but one of the inputs in files.");
    const { files, notes } = await findManifests(paths, recursive);
    notes.forEach(complain);
    await loadParser();
    const manifests = await requireManifests(files, "default");
    const chain = chainOf(written === "JSON" ? manifests.map(inJson) : manifests, resource, input);
    if (!records) chain.forEach(refuseTableInputs);
    const texts = new Map<string, Buffer>();
    for (const path of chain.flatMap(({ inputs }) => inputs))
      if (typeof path === "string" && !texts.has(path)) texts.set(path, await readTextFile(path));
    return new ChainRun(chain, texts, options);
  }

  /** Of the resource that it ends with. */
  get name(): string {
    return (this.#chain.at(-1) as Link).ref.name;
  }

  /** `write` gets that resource's records. */
  async run(results: Results, write: (record: RecordContent) => void): Promise<void> {
    const filled = new Map<Link, SourceRecord[]>();
    let recordsRead = 0;
    try {
      for (const link of this.#chain) {
        const sources = link.inputs.map((it, at) =>
          typeof it === "string" ? this.#open(it, link, at) : (filled.get(it) ?? []),
        );
        const held: SourceRecord[] = [];
        filled.set(link, held);
        await runLink(link, sources, this.#schemas, results, (record) => {
          if (link === this.#chain.at(-1)) write(record);
          else held.push(copyOf(record, held.length));
        });
        for (const source of sources) if (source instanceof FileRecords) recordsRead += source.lines.length;
      }
    } finally {
      results.pause();
    }
    await results.end();
    if (recordsRead === 0)
      complain(`millrace: There are no records in ${[...this.#texts.keys()].join(" or ")}.`);
  }

  #open(path: string, { declared }: Link, source: number): FileRecords {
    const stage = declared.graph.stages[source];
    const { format, keyFormat } = (stage?.kind === "source" && stage.decoding) || {};
    // Without a registry, a record in one of its formats can only be given as what it decodes to.
    const isSample = (it: typeof keyFormat): boolean =>
      isFramed(it) ? !this.#schemas.hasRegistry : it === "Int32" || it === "Int64" || it === "Bytes";
    const takesSamples = { key: isSample(keyFormat), value: isSample(format) };
    return new FileRecords(path, this.#texts.get(path) as Buffer, this.#isEnveloped, takesSamples);
  }
}

function inJson(manifest: Manifest): Manifest {
  if (!isDerived(manifest)) return manifest;
  const topic = {
    ...manifest.spec.topic,
    format: undefined,
    keyFormat: undefined,
    schema: undefined,
    keySchema: undefined,
  };
  return { ...manifest, spec: { ...manifest.spec, topic } };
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
  schemas: Schemas,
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
  const offline = new OfflineRun(describeRef(ref), declared, sink, Date.now, topics, schemas);
  const cursors = sources.map((it) =>
    it instanceof FileRecords ? it : { ...cursorOver(it), isDecoded: DECODED },
  );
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
