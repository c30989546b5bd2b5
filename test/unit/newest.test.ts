import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Newest } from "../../operator/stream/time/newest.ts";

test("no run of timestamps leaves a number that a checkpoint cannot hold", async () => {
  const time = fc.oneof(
    fc.integer({ min: -5, max: 50 }),
    fc.constantFrom(1.7e18, 2 ** 53, 2 ** 53 - 1, 2 ** 63, -(2 ** 63), 7.5),
  );
  await fc.assert(
    fc.property(fc.array(time), (times) => {
      const newest = new Newest();
      for (const [index, each] of times.entries()) {
        newest.observe(each, 10 * index);
        expect(Object.values(newest.save()).filter((it) => !Number.isSafeInteger(it ?? 0))).toEqual([]);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a time that was ahead counts once the clock has passed it, whatever comes next", () => {
  const newest = new Newest();
  newest.observe(13, 10);
  newest.observe(1.7e18, 15);
  newest.observe(18, 16);
  expect(newest.save()).toEqual({ newest: 13, ahead: 18 });
});
