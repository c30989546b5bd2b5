/** Runs a derived resource's spec on records in memory, through the real runner. */
import { materializedTopicSpec, subscriptionSpec } from "../../operator/api/derived.ts";
import { Problem } from "../../operator/api/reasons.ts";
import { OfflineRun } from "../../operator/cli/offline/run.ts";
import { declarePipeline } from "../../operator/plan/declare-pipeline.ts";
import { noCounts } from "../../operator/protocol/checkpoint.ts";
import { limitsOf } from "../../operator/protocol/topics.ts";
import { encodeHeaders } from "../../operator/runtime/record.ts";
import { loadParser } from "../../operator/sql/parse.ts";
import { Row } from "../../operator/sql/row.ts";
import { WatchedFields } from "../../operator/stream/field-watch.ts";
import { Pipeline } from "../../operator/stream/pipeline.ts";
import { runSlice } from "../../operator/stream/runner.ts";

await loadParser();

export const NOW = Date.UTC(2026, 0, 1);

const bytesOf = (text) => (text === null || text === undefined ? null : Buffer.from(text));

/** `kindOf` tells which topics are tables. Without it none is. */
export function declare(spec, kindOf?, formatsOf?) {
  const parsed =
    "query" in spec
      ? materializedTopicSpec.parse({ namespace: "shop", ...spec })
      : subscriptionSpec.parse({ namespace: "shop", source: { topic: "t" }, ...spec });
  return declarePipeline("out", parsed, kindOf && { kindOf, formatsOf });
}

/** A record is a value, or `{key, value, time, headers}`. */
export function cursorOver(records, offset = 0) {
  return {
    unread: () => void offset--,
    next(record) {
      if (offset >= records.length) return false;
      const given = records[offset];
      const {
        key,
        value,
        time = NOW,
        headers = [],
      } = typeof given === "string" || Buffer.isBuffer(given) ? { value: given } : given;
      record.key.wrap(bytesOf(key));
      record.value.wrap(bytesOf(value));
      record.headers.wrap(encodeHeaders(headers.map((pair) => pair.map(bytesOf))).view());
      Object.assign(record, { offset: offset++, timestamp: time });
      return true;
    },
  };
}

export function declareOrThrow(spec, kindOf?, formatsOf?) {
  const declared = declare(spec, kindOf, formatsOf);
  if (declared instanceof Problem) throw new Error(`${declared.reason}: ${declared.message}`);
  return declared;
}

function recorder() {
  const [written, rejected] = [[], []];
  const textOf = (span) => span.view()?.toString() ?? null;
  const sink = {
    write: (partition, { key, value, timestamp }) =>
      written.push({ partition, key: textOf(key), value: textOf(value), time: timestamp }),
    reject: ({ reason, message, topic, record }) =>
      rejected.push({ reason, message, topic, offset: record.offset, value: textOf(record.value) }),
  };
  return { sink, written, rejected };
}

/** The task of a stateless pipeline. */
export function taskFor(spec, row: Row, { from = 1, to = 1, partition = 0, hasSeenFields = false } = {}) {
  const declared = declareOrThrow(spec);
  const { sink, ...seen } = recorder();
  const topics = [{ kafkaName: "t", partitions: from, derived: false }];
  const output = { partitions: to, limits: limitsOf(declared.config) };
  const pipeline = new Pipeline({ resource: "test", graph: declared.graph, topics, output }, () => row, sink);
  const fields = hasSeenFields
    ? { of: new WatchedFields(declared.graph.stages[0].fields).digest }
    : undefined;
  return Object.assign(
    pipeline.sourceTask(0, partition, { position: 0, counters: noCounts(), fields }),
    seen,
  );
}

export function drain(records, row: Row, tasks): void {
  const cursor = cursorOver(records);
  while (
    runSlice(
      cursor,
      row,
      tasks,
      () => NOW,
      () => false,
    )
  );
}

export function runOffline(spec, records, partitions?) {
  const row = new Row();
  const task = taskFor(spec, row, partitions);
  drain(records, row, [task]);
  return { ...task, values: task.written.map(({ value }) => value) };
}

/** Runs any pipeline as a preview does, with a list of records for each of its sources. */
export function runToEnd(spec, ...sources) {
  const { sink, written, rejected } = recorder();
  const offline = new OfflineRun("test", declareOrThrow(spec), sink, () => NOW);
  Array.from(offline.run(sources.map((records) => cursorOver(records))));
  return { written, rejected, values: written.map(({ value }) => value), halt: offline.pipeline.halt };
}
