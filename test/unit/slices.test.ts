/** Where a slice ends never changes a result. Slices of no time end wherever they can. */
import { expect, test } from "vitest";
import { checkpointRecord, CheckpointTable, noCounts } from "../../operator/protocol/checkpoint.ts";
import { limitsOf } from "../../operator/protocol/topics.ts";
import { Span } from "../../operator/runtime/bytes.ts";
import { slice } from "../../operator/runtime/slice.ts";
import { Row } from "../../operator/sql/row.ts";
import { Pipeline } from "../../operator/stream/pipeline.ts";
import { runSlice } from "../../operator/stream/runner.ts";
import { NO_DISK, Store } from "../../operator/stream/state/store.ts";
import { cursorOver, declareOrThrow, drain, NOW, taskFor } from "../support/offline.ts";
import { seededRandom } from "../support/random.ts";

const START = { position: 0, counters: noCounts() };
const copy = (span) => span.view() && Buffer.from(span.view());
const runOne = (cursor, row, tasks) =>
  runSlice(
    cursor,
    row,
    tasks,
    () => NOW,
    () => false,
  );

/** Runs a pipeline with one step. With `random`, in slices, some of which are followed by a commit and a restart. */
function run(spec, sources: object[][], random?: (below: number) => number) {
  const declared = declareOrThrow(spec);
  const [shuffled, rows, stages] = [[], [], sources.map(() => new Row()).concat(new Row())];
  const pipeline = new Pipeline(
    {
      resource: "test",
      graph: declared.graph,
      topics: stages.map((_, stage) => ({
        kafkaName: declared.sources[stage]?.name,
        partitions: 1,
        derived: false,
      })),
      output: { partitions: 1, limits: limitsOf(declared.config) },
    },
    (stage) => stages[stage],
    {
      shuffle: (_stage, _partition, { key, value }) => shuffled.push({ key: copy(key), value: copy(value) }),
      write: (_partition, { value }) => rows.push(String(value.view())),
      reject: ({ message }) => rows.push(message),
    },
  );
  pipeline.splitsRecords = true;
  for (const [source, records] of sources.entries()) {
    const timed = records.map((record, n) => ({ value: JSON.stringify(record), time: NOW - 10_000 + n }));
    drain(timed, stages[source], [pipeline.sourceTask(source, 0, START)]);
  }

  const changelog = new Map<string, Buffer>();
  const seen = { pauses: 0, restartsMidRecord: 0 };
  let task = pipeline.stepTask(sources.length, 0, START, new Store(NO_DISK));
  const inSlice = (work) => (random ? slice.run(0, work) : work());
  const restart = () => {
    while (!inSlice(() => task.seal(NOW))) seen.pauses++;
    task.store.log((key, value) => changelog.set(key.view().toString("hex"), copy(value)));
    const [table, store] = [new CheckpointTable(), new Store(NO_DISK)];
    const checkpoint = { revision: "", sourceId: "", ...task.save() };
    const { key, value } = checkpointRecord(
      { id: "p", run: "r" },
      { stage: 0, partition: 0 },
      checkpoint,
      NOW,
    );
    table.apply(String(key.view()), String(value.view()));
    const saved = table.of("r").get(0);
    expect(saved.halt).toBeUndefined();
    for (const [key, value] of changelog)
      if (value) store.insert(Span.of(Buffer.from(key, "hex")), Span.of(value));
    store.log(() => undefined);
    if (saved.state.resumeAfter !== undefined) seen.restartsMidRecord++;
    task = pipeline.stepTask(sources.length, 0, saved, store);
  };

  while (task.position < shuffled.length && pipeline.halt === undefined) {
    inSlice(() => runOne(cursorOver(shuffled, task.position), stages.at(-1), [task]));
    if (task.isMidRecord) seen.pauses++;
    if (task.isMidRecord && random(4) === 0) restart();
  }
  if (random) restart();
  for (const watermark of task.watermarks) watermark.raise(Infinity);
  while (inSlice(() => task.advance(NOW))) seen.pauses++;
  return { result: { rows: rows.sort(), counters: task.counters, halt: pipeline.halt?.message }, ...seen };
}

const many = (count: number) => Array.from({ length: count }, (_, n) => ({ k: 1, n }));
const joining = (from: string, match: string, more = {}) => ({
  query: `SELECT l.n AS l, r.n AS r, 1 / (l.n + r.n - 2500) AS q FROM l ${from}`,
  join: { before: "1h", after: "1h", match },
  grace: "1h",
  ...more,
});

test.each([
  ["All", joining("JOIN r ON l.k = r.k AND l.n % 7 > 0", "All")],
  ["a left join", joining("LEFT JOIN r ON l.k = r.k AND l.n % 7 > 0", "All")],
])("%s gives each row of a hot key once, through restarts among one record's rows", (_, spec) => {
  const sources = [many(3000), many(6)];
  const { result, restartsMidRecord } = run(spec, sources, seededRandom(1));
  expect(result).toEqual(run(spec, sources).result);
  expect(result.rows.length).toBeGreaterThan(15_000);
  expect(restartsMidRecord).toBeGreaterThan(3);
});

test("a halt among one record's rows comes at the same pair, and no row before it comes twice", () => {
  const spec = joining("JOIN r ON l.k = r.k", "All", { onError: "Halt" });
  const { result } = run(spec, [many(3000), many(1)], seededRandom(2));
  expect(result.halt).toBe(run(spec, [many(3000), many(1)]).result.halt);
  expect(result.halt).toContain("offset 2500 of l");
  expect(result.rows.length).toBeGreaterThan(0);
  expect(new Set(result.rows.map((row) => JSON.parse(row).l))).toEqual(
    new Set(many(result.rows.length).map(({ n }) => n)),
  );
});

test.each([
  ["many candidates for each left record", [many(4), many(3000)], "r.n > 2000 + l.n * 400"],
  ["many left records for each candidate", [many(3000), many(4)], "l.n % 5 = r.n"],
])("First finds the same partners in slices, with %s", (_, sources, condition) => {
  const spec = joining(`LEFT JOIN r ON l.k = r.k AND ${condition}`, "First");
  const { result, pauses } = run(spec, sources, seededRandom(3));
  expect(result).toEqual(run(spec, sources).result);
  expect(result.rows).toHaveLength(sources[0].length);
  expect(pauses).toBeGreaterThan(5);
});

test("windows are sealed and closed in slices", () => {
  const spec = {
    query: "SELECT n % 50 AS g, sum(n) FROM t GROUP BY 1",
    window: { size: "1m", advance: "1s", emit: "Final" },
  };
  const { result, pauses } = run(spec, [many(200)], seededRandom(4));
  expect(result).toEqual(run(spec, [many(200)]).result);
  expect(pauses).toBeGreaterThan(3000);
});

test("a slice can end between two readers of one record", () => {
  const records = many(50).map(({ n }) => JSON.stringify({ k: n % 2, n, s: "a".repeat(50_000) }));
  const outcomes = (step) => {
    const row = new Row();
    const tasks = ["k = 0", "k = 0", "k = 1", "k IN (0, 1)", "n > 9", "n < 40"].map((filter) =>
      taskFor({ filter: `${filter} AND md5(s) <> ''` }, row),
    );
    const cursor = cursorOver(records);
    let slices = 0;
    while (step(() => runOne(cursor, row, tasks))) slices++;
    return { slices, results: tasks.map((task) => ({ ...task.save(), written: task.written })) };
  };
  const sliced = outcomes((work) => slice.run(0, work));
  expect(sliced.results).toEqual(outcomes((work) => work()).results);
  expect(sliced.slices).toBeGreaterThan(4 * records.length);
});
