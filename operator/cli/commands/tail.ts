import type { TopicFormats } from "../../api/formats.ts";
import { describeError } from "../../runtime/log.ts";
import { decodeHeaders, type SourceRecord } from "../../runtime/record.ts";
import type { KubeOptions } from "../cluster-view.ts";
import { withKafka, type OpenTopic } from "../records/kafka-access.ts";
import { liveSchemasAt } from "../records/registry-access.ts";
import { recordJson, showBytes, showHeaders, shownKey, showTime } from "../records/shown-record.ts";
import type { TopicReader } from "../records/topic-reader.ts";
import { Viewer, type Decoded } from "../records/viewer.ts";
import type { RegistryFlags } from "../registry-settings.ts";
import { complain, print } from "../terminal.ts";

export interface TailOptions extends KubeOptions, RegistryFlags {
  last: number;
  fromBeginning?: boolean;
  since?: number;
  follow?: boolean;
  headers?: boolean;
  output: "text" | "json";
}

export function tail(name: string, options: TailOptions): Promise<void> {
  const { last, fromBeginning, since, follow } = options;
  if (/^\d+$/.test(options.namespace ?? ""))
    complain("millrace: -n is the Kubernetes namespace; give a number of records in --last.");
  return withKafka(options, async (open) => {
    const { reader, formats } = await openByAnyName(open, name, options);
    const viewer = new Viewer(liveSchemasAt(options), formats);
    const show = async (records: SourceRecord[]): Promise<void> => {
      const decoded = await viewer.decode(records);
      await print(records.map((it, at) => lineOf(it, decoded[at] ?? {}, options)));
    };
    const ranges = await reader.extent(since === undefined ? undefined : Date.now() - since);
    if (fromBeginning ?? since !== undefined)
      for await (const records of reader.read(ranges)) await show(records);
    else await show(await reader.last(last, ranges));
    if (follow) for await (const records of reader.follow(ranges.map(({ end }) => end))) await show(records);
  });
}

/** A name in Kafka needs no Kubernetes. */
async function openByAnyName(
  open: OpenTopic,
  name: string,
  options: KubeOptions,
): Promise<{ reader: TopicReader; formats?: TopicFormats }> {
  const direct = await open(name);
  if (!(direct instanceof Error)) return { reader: direct };
  const { topicCalled } = await import("../records/topic-names.ts");
  const { kafkaName, formats } = await topicCalled(name, options).catch((cause: unknown) => {
    throw new Error(`${direct.message} ${describeError(cause)}`);
  });
  const reader = await open(kafkaName);
  if (reader instanceof Error) throw reader;
  return { reader, formats };
}

function lineOf(record: SourceRecord, decoded: Decoded, { output, headers }: TailOptions): string {
  const { partition, offset, timestamp, value } = record;
  if (output === "json") return recordJson(record, { partition, offset }, decoded);
  const cells = [
    showTime(timestamp),
    `${partition}:${offset}`,
    showBytes(shownKey(record, decoded)),
    showBytes(decoded.value ?? value.view()),
  ];
  return [...cells, ...(headers ? [showHeaders(decodeHeaders(record.headers))] : [])].join("  ").trimEnd();
}
