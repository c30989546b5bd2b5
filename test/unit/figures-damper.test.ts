/** Which of a pipeline's measures, one for each interval, reach its status. */
import { expect, test } from "vitest";
import { FiguresDamper, gistWhile } from "../../operator/controllers/progress/figures-damper.ts";
import { noCounts } from "../../operator/protocol/checkpoint.ts";
import { diagnose } from "../../operator/protocol/diagnosis.ts";
import { figuresOf } from "../../operator/protocol/figures.ts";
import { differsEnough } from "../../operator/reconcile/status.ts";

const spec = {
  query: "",
  startFrom: "Earliest",
  window: { size: "1m", emit: "Final" },
  grace: "0s",
  idleAfter: "Never",
};
const task = (counters, state?) => ({ counters: { ...noCounts(), ...counters }, state });
const source = (counters, lag = 0) => ({
  kind: "source",
  inputs: [],
  topic: "t",
  lag,
  tasks: [task(counters)],
});
const filter = (read, out, lag = 0, dead = 0) =>
  figuresOf([source({ in: read, out, dead, dropped: read - out - dead }, lag)]);

function window(read, minute, partition) {
  const time = minute * 60_000;
  const state = { received: [read], watermarks: [time], held: time, heldBy: `partition ${partition} of t` };
  const step = { kind: "window", inputs: [0], topic: "s", lag: 0, tasks: [task({ out: minute }, state)] };
  return figuresOf([source({ in: read }), step]);
}

const times = (count, of) => Array.from({ length: count }, (_, n) => of(n + 1));

/** The statuses that are written after the first. */
function writes(...measures) {
  const [damper, written] = [new FiguresDamper(), [measures[0]]];
  for (const figures of measures)
    if (differsEnough(written.at(-1), figures, gistWhile(damper.next(figures), spec))) written.push(figures);
  return written.slice(1);
}

const counts = (...measures) => writes(...measures).map(({ records }) => records.in);
const said = (status) => diagnose({ spec, status, fillerOf: () => undefined });

test("a pipeline that keeps up shows its first output and its last count, and nothing between", () => {
  expect(
    counts(filter(0, 0), ...times(500, (n) => filter(n, n)), ...times(9, () => filter(500, 500))),
  ).toEqual([1, 500]);
});

test("one that passes nothing says so once, and again when it does", () => {
  const written = writes(
    filter(0, 0),
    ...times(2000, (n) => filter(n, 0)),
    ...times(50, (n) => filter(2000 + n, n)),
  );
  expect(written.map(said)).toEqual([
    expect.stringContaining("No record of t has passed WHERE"),
    expect.stringContaining("It has written 1 record"),
  ]);
});

test("the counts ride on a change of the lag or of the dead letters", () => {
  expect(
    counts(filter(10, 1), filter(20, 2), filter(30, 3, 5), filter(40, 4, 5), filter(50, 5, 5, 1)),
  ).toEqual([30, 50]);
});

test("a trickle soon costs no writes, and is exact when it ends", () => {
  const trickle = times(100, (n) => times(6, () => filter(n, n))).flat();
  expect(counts(...trickle, filter(100, 100))).toEqual([2, 3, 4, 5, 6, 100]);
});

test("under steady input a watermark is written when it sticks and when it moves again", () => {
  const written = writes(
    ...times(50, (n) => window(n, n, n % 3)),
    ...times(50, (n) => window(50 + n, 51, 7)),
    ...times(50, (n) => window(100 + n, 51 + n, n % 3)),
  );
  expect(written.map(said)).toEqual([
    expect.stringContaining("partition 7 of t holds it at 1970-01-01T00:51"),
    expect.stringContaining("partition 1 of t holds it at 1970-01-01T00:52"),
  ]);
});
