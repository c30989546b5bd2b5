import { describe, expect, test } from "vitest";
import { Row } from "../../operator/sql/row.ts";
import { declare, drain, NOW, runOffline, taskFor } from "../support/offline.ts";

const COMPACTED = { config: { "cleanup.policy": "compact" } };

describe("keys", () => {
  test.each([
    ['{"k":"é"}', "é"],
    ['{"k":"\\u00e9"}', "é"],
    ['{"k":1e2}', "100"],
    ['{"k":228930314431312345}', "228930314431312345"],
    ['{"k": { "a" : "\\u00e9" }}', '{"a":"é"}'],
    ['{"k":false}', "false"],
    ["{}", null],
  ])("%s has the key %s", (value, key) => {
    expect(runOffline({ key: "k" }, [value]).written).toMatchObject([{ key, value }]);
  });

  test("a record keeps its partition only with no key expression and equal counts", () => {
    const records = [{ key: "100:48069", value: "{}" }, { value: "{}" }];
    const partitions = (spec, from) =>
      runOffline(spec, records, { from, to: 12, partition: 2 }).written.map((it) => it.partition);
    expect([partitions({}, 12), partitions({}, 3), partitions({ key: "_key" }, 12)]).toEqual([
      [2, 2],
      [9, 2],
      [9, 2],
    ]);
  });
});

describe("a tombstone", () => {
  test.each([
    [{}, ["a", "b"]],
    [{ select: "id" }, ["a", "b"]],
    [{ filter: "_key = 'a'" }, ["a"]],
    [{ filter: "_value IS NOT NULL" }, []],
    [{ filter: "n > 0" }, []],
    [{ key: "id" }, []],
    [{ key: "_key || '!'" }, ["a!", "b!"]],
    [{ tombstones: "Drop" }, []],
    [{ filter: "n > 0", tombstones: "Forward" }, ["a", "b"]],
    [{ filter: "_key = 'b'", tombstones: "Forward" }, ["b"]],
  ])("under %j passes for %j", (spec, keys) => {
    const { written, counters } = runOffline(spec, [
      { key: "a", value: null },
      { key: "b", value: null },
    ]);
    expect(written).toMatchObject(keys.map((key) => ({ key, value: null })));
    expect(counters).toMatchObject({ in: 2, out: keys.length, dropped: 2 - keys.length });
  });

  test("is written where deleteWhen holds, whatever the filter says", () => {
    const spec = { filter: "n > 0", key: "id", deleteWhen: "op = 'd'", select: "n" };
    expect(runOffline(spec, ['{"id":1,"n":1}', '{"id":1,"op":"d"}', '{"id":2}']).written).toMatchObject([
      { key: "1", value: '{"n":1}' },
      { key: "1", value: null },
    ]);
  });

  test.each([
    [{ filter: "n > 0", topic: COMPACTED }, "set tombstones"],
    [{ key: "id", tombstones: "Forward" }, "use deleteWhen"],
  ])("cannot be left to %j", (spec, remedy) => {
    expect(declare(spec)).toMatchObject({
      reason: "InvalidConfig",
      message: expect.stringContaining(remedy),
    });
  });
});

test("a record that the topic would refuse is rejected, and its neighbours pass", () => {
  const config = {
    "max.message.bytes": 200,
    "message.timestamp.after.max.ms": 1000,
    "message.timestamp.before.max.ms": 1000,
  };
  const records = [
    "x".repeat(130),
    "x".repeat(131),
    ...[NOW + 1001, NOW - 1001, -1, 1.7e18].map((time) => ({ value: "t", time })),
  ];
  const { rejected, counters } = runOffline({ topic: { config } }, records);
  expect(rejected.map(({ offset, reason }) => `${offset} ${reason}`)).toEqual([
    "1 RecordTooLarge",
    "2 InvalidTimestamp",
    "3 InvalidTimestamp",
    "5 InvalidTimestamp",
  ]);
  expect(counters).toMatchObject({ in: 6, out: 2, dead: 4 });
});

test("a halt stops its pipeline before the record, and no other that shares the row", () => {
  const row = new Row();
  const tasks = [{ filter: "n > 0", onError: "Halt" }, { select: "n" }, { filter: "m = 1" }].map((spec) =>
    taskFor(spec, row),
  );
  tasks[2].position = 2;
  drain(['{"n":1,"m":1}', '{"n":"x"}', '{"n":3,"m":1}'], row, tasks);
  expect(tasks.map(({ position, written }) => [position, written.length])).toEqual([
    [1, 1],
    [3, 3],
    [3, 1],
  ]);
  expect(tasks[0].context.halt).toMatchObject({
    reason: "Halted",
    message: expect.stringContaining("before offset 1"),
  });
});
