import { expect, test } from "vitest";
import { Row } from "../../operator/sql/row.ts";
import { indexFilters } from "../../operator/stream/filter-index.ts";
import { drain, NOW, taskFor } from "../support/offline.ts";
import { pick, seededRandom } from "../support/random.ts";

const FILTERS = [
  ...["1", "2", "1.0", "-0.5", "100", "0"].map((it) => `k = ${it}`),
  ...["'a'", "'b'", "'é'", "'1'"].map((it) => `${it} = k AND 6 / n > 1`),
  ...[
    "k IN (1, 2, 2)",
    "k IN ('a', 'é')",
    "n > 1 AND k = 2",
    "k = 1 OR n = 0",
    "k IN (1, 'a')",
    "k <> 1",
    "_key.k = 1",
  ],
];
const FIELDS = [
  "1",
  "2",
  "3",
  "1.00",
  "1e2",
  "-0",
  "-0.50",
  '"a"',
  '"b"',
  '"c"',
  '"é"',
  '"\\u00e9"',
  '"1"',
  "null",
  "true",
  "[1]",
];

const outcomeOf = (task) => ({
  ...task.save(),
  written: task.written,
  rejected: task.rejected,
  halt: task.context.halt?.message,
});

test("filters that share a field give together just what each gives alone", () => {
  let indexed = 0;
  for (let seed = 0; seed < 60; seed++) {
    const random = seededRandom(seed);
    const specs = Array.from({ length: 14 }, () => ({
      filter: pick(random, FILTERS),
      onError: random(5) === 0 ? "Halt" : "DeadLetter",
      ...(random(8) === 0 && { deleteWhen: "n = 3" }),
    }));
    const starts = specs.map(() => (random(4) === 0 ? 7 : 0));
    const usual = FIELDS.slice(
      ...pick(random, [
        [0, 3],
        [7, 11],
      ]),
    );
    const records = Array.from({ length: 40 }, () => {
      const value = `{"k":${pick(random, random(6) === 0 ? FIELDS : usual)},"n":${random(5)}}`;
      const time = random(20) === 0 ? NOW + random(999) : NOW - random(999);
      return {
        key: `{"k":${random(2)}}`,
        value: random(15) === 0 ? pick(random, [null, "{", "{}"]) : value,
        time,
      };
    });
    // Until a task has seen its fields, it stays out of an index.
    const start = (index, row) =>
      Object.assign(taskFor(specs[index], row, { hasSeenFields: true }), { position: starts[index] });

    const shared = new Row();
    const together = specs.map((_, index) => start(index, shared));
    indexed += together.length - indexFilters(together).others.length;
    drain(records, shared, together);
    const alone = specs.map((_, index) => {
      const row = new Row();
      const task = start(index, row);
      drain(records, row, [task]);
      return task;
    });
    expect(together.map(outcomeOf), `seed ${seed}`).toEqual(alone.map(outcomeOf));
  }
  expect(indexed).toBeGreaterThan(200);
});
