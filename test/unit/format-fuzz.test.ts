/** FORMAT_RUNS makes it so many times as long, with other damage. */
import { expect, test } from "vitest";
import { NO_CODE_FROM_TEXT, runCapped } from "../faults/fuzz/capped.ts";

const RUNS = Number(process.env.FORMAT_RUNS ?? 1);
const INPUTS = 600 * RUNS;

test(
  "no damaged schema, record or row crashes a codec, makes code or pollutes a prototype",
  { timeout: 120_000 * RUNS },
  async () => {
    const taken: Record<string, number> = await runCapped(
      "run.ts",
      30 * RUNS,
      [RUNS, INPUTS, "codecs"],
      [NO_CODE_FROM_TEXT],
    );
    // Otherwise the damage would be too slight, or too gross to get far.
    const lopsided = Object.entries(taken).filter(([, count]) => count < INPUTS / 200 || count === INPUTS);
    expect({ targets: Object.keys(taken).length, lopsided }).toEqual({ targets: 13, lopsided: [] });
  },
);
