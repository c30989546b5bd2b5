import type { SourceRecord } from "../../runtime/record.ts";
import { readLetter, type LetterFacts } from "../../stream/dead-letter.ts";
import type { KubeOptions } from "../cluster-view.ts";
import { Progress } from "../offline/progress.ts";
import { withKafka } from "../records/kafka-access.ts";
import { liveSchemasAt } from "../records/registry-access.ts";
import { recordJson, showBytes, shownKey, showTime } from "../records/shown-record.ts";
import { deadLettersOf } from "../records/topic-names.ts";
import type { TopicReader } from "../records/topic-reader.ts";
import { Viewer, type Decoded } from "../records/viewer.ts";
import type { RegistryFlags } from "../registry-settings.ts";
import { counted, oneLine, print } from "../terminal.ts";

const MAX_SHOWN_LENGTH = 200;

export interface DeadLettersOptions extends KubeOptions, RegistryFlags {
  samples: number;
  since?: number;
  output: "text" | "json";
}

interface Letter {
  record: SourceRecord;
  decoded: Decoded;
  facts: LetterFacts;
}

interface Group {
  resource: string;
  reason: string;
  count: number;
  /** Those of them that a run before a rebuild wrote. */
  ofEarlierRuns: number;
  firstTime: number;
  lastTime: number;
  samples: Letter[];
}

export function deadLetters(namespace: string, options: DeadLettersOptions): Promise<void> {
  return withKafka(options, async (open) => {
    const { topic, runs } = await deadLettersOf(namespace, options);
    const reader = topic === undefined ? undefined : await open(topic);
    if (reader instanceof Error) throw reader;
    const groups = reader ? await gather(reader, runs, options) : [];
    const samples = groups.flatMap((group) => group.samples);
    const decoded = await new Viewer(liveSchemasAt(options)).decode(samples.map(({ record }) => record));
    samples.forEach((sample, at) => (sample.decoded = decoded[at] ?? {}));
    const count = groups.reduce((sum, group) => sum + group.count, 0);
    if (options.output === "json")
      return print([withList({ namespace, topic: topic ?? null, count }, "groups", groups.map(groupJson))]);
    const period = options.since === undefined ? "" : " in that time";
    return print([
      ...groups.flatMap(groupLines),
      `${namespace} has ${counted(count, "dead letter")}${period}.`,
    ]);
  });
}

/** The largest group first. Only the newest samples are kept, so the topic's size does not matter. */
async function gather(
  reader: TopicReader,
  runs: Map<string, string | undefined>,
  { samples, since }: DeadLettersOptions,
): Promise<Group[]> {
  const groups = new Map<string, Group>();
  const progress = new Progress();
  let read = 0;
  try {
    for await (const records of reader.read(
      await reader.extent(since === undefined ? undefined : Date.now() - since),
    )) {
      for (const letter of records.map(letterOf)) {
        const { resource = "unknown", reason = "unknown", run } = letter.facts;
        const { timestamp } = letter.record;
        const key = JSON.stringify([resource, reason]);
        const group = groups.get(key) ?? {
          resource,
          reason,
          count: 0,
          ofEarlierRuns: 0,
          firstTime: timestamp,
          lastTime: timestamp,
          samples: [],
        };
        groups.set(key, group);
        group.count++;
        if (run !== undefined && run !== (runs.get(resource) ?? run)) group.ofEarlierRuns++;
        group.firstTime = Math.min(group.firstTime, timestamp);
        group.lastTime = Math.max(group.lastTime, timestamp);
        if (group.samples.push(letter) > samples) group.samples.shift();
      }
      read += records.length;
      progress.show(() => `Read ${counted(read, "dead letter")}`);
    }
  } finally {
    progress.erase();
  }
  return [...groups.values()].sort((a, b) => b.count - a.count);
}

const letterOf = (record: SourceRecord): Letter => ({ record, decoded: {}, facts: readLetter(record).facts });

function groupLines({
  resource,
  reason,
  count,
  ofEarlierRuns,
  firstTime,
  lastTime,
  samples,
}: Group): string[] {
  const cut = (text: string): string =>
    text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH).toWellFormed()}…` : text;
  const period =
    count === 1 ? `at ${showTime(lastTime)}` : `from ${showTime(firstTime)} to ${showTime(lastTime)}`;
  const lines = samples.flatMap(
    ({ record, decoded, facts: { topic = "?", partition = "?", offset = "?", error = "" } }) => [
      `  ${topic} ${partition}:${offset}  ${error}`,
      `    key ${cut(showBytes(shownKey(record, decoded)))}  value ${cut(showBytes(decoded.value ?? record.value.view()))}`,
    ],
  );
  const earlier = ofEarlierRuns === 0 ? "" : `, ${ofEarlierRuns} of an earlier run`;
  return [`${resource}  ${reason}  ${counted(count, "record")} ${period}${earlier}`, ...lines, ""].map(
    oneLine,
  );
}

function groupJson({ samples, ...group }: Group): string {
  const records = samples.map(
    ({ record, decoded, facts: { error = null, topic = null, partition, offset, run = null } }) =>
      recordJson(
        record,
        { error, topic, partition: Number(partition), offset: Number(offset), run },
        decoded,
      ),
  );
  return withList(group, "samples", records);
}

/** The items are JSON already, and parsing them would round their numbers. */
function withList(head: object, name: string, items: string[]): string {
  return `${JSON.stringify(head).slice(0, -1)},"${name}":[${items.join(",")}]}`;
}
