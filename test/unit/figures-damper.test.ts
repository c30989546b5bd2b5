import { expect, test } from "vitest";
import { FiguresDamper } from "../../operator/controllers/progress/figures-damper.ts";

const figures = (read, out, more = {}) => ({ lag: 0, deadLetters: 0, records: { in: read, out }, ...more });

/** The counts of input that a status would be written with. */
function writes(samples) {
  const damper = new FiguresDamper(figures(0, 0));
  return [...new Set(samples.map((it) => damper.next(it).records.in))];
}

test("a pipeline that keeps up shows its first output at once, then every thirtieth count, and its last", () => {
  const flowing = Array.from({ length: 70 }, (_, n) => figures(n + 1, n + 1));
  expect(writes([...flowing, flowing.at(-1)])).toEqual([1, 31, 61, 70]);
});

test("input without output, lag and dead letters show at once", () => {
  const troubled = [
    figures(1, 1),
    figures(2, 1),
    figures(3, 2, { lag: 5 }),
    figures(4, 3, { lag: 5, deadLetters: 1 }),
  ];
  expect(writes(troubled)).toEqual([1, 2, 3, 4]);
});
