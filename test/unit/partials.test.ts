/** Which records a window's source adds up before the shuffle, and which it must send whole. */
import { expect, test } from "vitest";
import { noCounts } from "../../operator/protocol/checkpoint.ts";
import { limitsOf } from "../../operator/protocol/topics.ts";
import { Span } from "../../operator/runtime/bytes.ts";
import { Row } from "../../operator/sql/row.ts";
import { Message } from "../../operator/stream/message.ts";
import { Pipeline } from "../../operator/stream/pipeline.ts";
import { NO_DISK, Store } from "../../operator/stream/state/store.ts";
import { declareOrThrow, NOW } from "../support/offline.ts";

const HOUR = 3_600_000;
const START = { position: 0, counters: noCounts() };
const SUMS = {
  query: "SELECT g, count(*) AS n, sum(v) AS total, max(m) AS most FROM t GROUP BY g",
  window: { size: "1m", emit: "Final" },
  grace: "0s",
};

/** One source task in a backlog, whose messages go straight to one task of the window. */
function start(spec = {}, combines = true) {
  const { graph, config } = declareOrThrow({ ...SUMS, ...spec });
  const rows = [new Row(), new Row()];
  const [sent, written, rejected] = [[], [], []];
  const deliver = ({ key, value }) => {
    Object.assign(rows[1].record, { key, value });
    const message = new Message();
    message.decode(rows[1].record);
    sent.push(message.combined || "whole");
    step.process(step.position, NOW);
    while (step.advance(NOW));
  };
  const topics = rows.map(() => ({ kafkaName: "t", partitions: 1, derived: false }));
  const output = { partitions: 1, limits: limitsOf(config) };
  const pipeline = new Pipeline({ resource: "test", graph, topics, output }, (stage) => rows[stage], {
    shuffle: (_stage, _partition, record) => deliver(record),
    write: (_, { value }) => written.push(String(value.view())),
    reject: ({ reason, message, record }) =>
      rejected.push({ reason, message, offset: record.offset, value: String(record.value.view()) }),
  });
  pipeline.combines = combines;
  const step = pipeline.stepTask(1, 0, START, new Store(NO_DISK));
  let source;
  const resume = (saved) =>
    (source = Object.assign(pipeline.sourceTask(0, 0, saved), { sourceEnd: Infinity }));
  resume({ ...START, horizon: 0 });
  return {
    ...{ sent, rejected, step, deliver, resume },
    read(time, value, now = NOW) {
      rows[0].record.value.wrap(Buffer.from(typeof value === "string" ? value : JSON.stringify(value)));
      Object.assign(rows[0].record, { timestamp: time, offset: source.position });
      rows[0].reset();
      source.process(source.position, now);
    },
    commit({ isAtEnd = false } = {}) {
      source.sourceEnd = isAtEnd ? source.position : Infinity;
      source.seal(NOW);
      return source.save();
    },
    finish() {
      source.seal(NOW);
      step.watermarks[0].raise(Infinity);
      while (step.advance(NOW));
      return written;
    },
  };
}

test("a group's records travel as one for each window and commit, and count as all of them", () => {
  const run = start();
  run.read(1000, '{"g":"a","v":0.10,"m":3}');
  run.read(2000, '{"g":"b"}');
  run.read(3000, '{"g":"a","v":2,"m":1}');
  expect(run.commit().counters).toMatchObject({ in: 3, dropped: 0 });
  run.read(4000, '{"g":"a","v":-1,"m":7}');
  run.read(61_000, '{"g":"a","v":5}');
  expect(run.finish()).toEqual([
    '{"g":"a","n":3,"total":1.10,"most":7}',
    '{"g":"b","n":1,"total":null,"most":null}',
    '{"g":"a","n":1,"total":5,"most":null}',
  ]);
  expect(run.sent).toEqual([2, 1, 1, 1]);
  expect(run.step.received).toEqual([5]);
});

test.each([
  ["a value that cannot be added", { g: "a", v: "x" }],
  ["a text for an extreme", { g: "a", m: "x" }],
  ["a number that could overflow a sum", '{"g":"a","v":1e900}'],
  ["a long key", { g: "a".repeat(300) }],
  ["a large record", { g: "a", other: "x".repeat(70_000) }],
  ["a record that comes after its window", { g: "a" }, 1000],
  ["a record from the future", { g: "a" }, NOW + HOUR],
])("%s travels whole, and has the effect that it has without partials", (_, odd, time = 62_000) => {
  const [run, plain] = [start(), start({}, false)];
  for (const it of [run, plain]) {
    it.read(500, { g: "a", v: 1 });
    it.read(61_000, { g: "a", v: 1 });
    it.read(time, odd);
    it.read(63_000, { g: "a", v: 1 });
  }
  expect(run.finish().toSorted()).toEqual(plain.finish().toSorted());
  expect(run.rejected).toEqual(plain.rejected);
  expect(run.sent).toEqual([1, "whole", 2]);
});

test.each([
  ["DISTINCT", { query: "SELECT g, count(DISTINCT v) AS n FROM t GROUP BY g" }],
  ["an array's items", { query: "SELECT g, count(*) AS n FROM t, jsonb_array_elements(items) i GROUP BY g" }],
  ["Halt", { onError: "Halt" }],
])("a query with %s sends no partials", (_, spec) => {
  const run = start(spec);
  run.read(1000, { g: "a", v: 1, items: [1] });
  run.commit();
  expect(run.sent).toEqual(["whole"]);
});

test.each([false, true])(
  "after silence, an old record gets its own dead letter (restarted: %s)",
  (restarts) => {
    const run = start();
    run.read(1000, { g: "a" });
    const saved = run.commit({ isAtEnd: true });
    // The partition is idle, so time has run on.
    run.step.watermarks[0].raise(NOW - HOUR);
    if (restarts) run.resume(saved);
    run.read(2000, { g: "b" });
    run.resume(run.commit());
    run.read(3000, { g: "c" }, NOW + HOUR);
    run.read(NOW + HOUR, { g: "d" }, NOW + HOUR);
    run.commit();
    expect(run.sent).toEqual([1, "whole", "whole", 1]);
    expect(run.rejected).toMatchObject([
      { reason: "Late", offset: 1, value: '{"g":"b"}' },
      { reason: "Late", offset: 2, value: '{"g":"c"}' },
    ]);
  },
);

test("so does one behind a time that was in the future, once the clock is about to pass that", () => {
  const run = start();
  run.read(NOW + HOUR, { g: "a" });
  run.read(1000, { g: "a" });
  run.commit();
  run.read(2000, { g: "a" }, NOW + HOUR - 1);
  expect(run.sent).toEqual(["whole", 1, "whole"]);
});

test("a partial that fails all the same is a dead letter that says what it stands for", () => {
  const run = start();
  run.read(1000, `{"g":"a","v":${"9".repeat(1000)}}`);
  run.read(2000, { g: "a", v: 1 });
  run.read(3000, { g: "a", v: 2 });
  run.commit();
  expect(run.rejected).toMatchObject([
    {
      offset: 2,
      message: expect.stringMatching(
        /^it is the sum of 2 of a group's records, up to this one, and .* digits/,
      ),
      value: expect.stringContaining('[["sa"],[[2,null],[2,3],'),
    },
  ]);
});

test("a partial as version 2 of the shuffles stores it is read", () => {
  const run = start();
  const cell = '[["sa"],[[3,null],[2,"d1.50"],[1,7]],1000,0,2,true,false]';
  // The version, side and sender, the time, no watermark, and three rows.
  const value = Buffer.concat([Buffer.from("020000d00f0006", "hex"), Buffer.from(cell)]);
  run.deliver({ key: Span.of(Buffer.from("any id")), value: Span.of(value) });
  expect(run.finish()).toEqual(['{"g":"a","n":3,"total":1.50,"most":7}']);
  expect(run.sent).toEqual([3]);
});
