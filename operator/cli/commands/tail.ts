import { describeError } from "../../runtime/log.ts";
import { decodeHeaders, type SourceRecord } from "../../runtime/record.ts";
import type { KubeOptions } from "../cluster-view.ts";
import { withKafka, type OpenTopic } from "../records/kafka-access.ts";
import { recordJson, showBytes, showHeaders, showTime } from "../records/shown-record.ts";
import type { TopicReader } from "../records/topic-reader.ts";
import { complain, print } from "../terminal.ts";

export interface TailOptions extends KubeOptions {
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
    const reader = await openByAnyName(open, name, options);
    const show = (records: SourceRecord[]): Promise<void> => print(records.map((it) => lineOf(it, options)));
    const ranges = await reader.extent(since === undefined ? undefined : Date.now() - since);
    if (fromBeginning ?? since !== undefined)
      for await (const records of reader.read(ranges)) await show(records);
    else await show(await reader.last(last, ranges));
    if (follow) for await (const records of reader.follow(ranges.map(({ end }) => end))) await show(records);
  });
}

/** A name in Kafka needs no Kubernetes. */
async function openByAnyName(open: OpenTopic, name: string, options: KubeOptions): Promise<TopicReader> {
  const direct = await open(name);
  if (!(direct instanceof Error)) return direct;
  const { kafkaNameOf } = await import("../records/topic-names.ts");
  const kafkaName = await kafkaNameOf(name, options).catch((cause: unknown) => {
    throw new Error(`${direct.message} ${describeError(cause)}`);
  });
  const reader = await open(kafkaName);
  if (reader instanceof Error) throw reader;
  return reader;
}

function lineOf(record: SourceRecord, { output, headers }: TailOptions): string {
  const { partition, offset, timestamp, key, value } = record;
  if (output === "json") return recordJson(record, { partition, offset });
  const cells = [
    showTime(timestamp),
    `${partition}:${offset}`,
    showBytes(key.view()),
    showBytes(value.view()),
  ];
  return [...cells, ...(headers ? [showHeaders(decodeHeaders(record.headers))] : [])].join("  ").trimEnd();
}
