import { expect, test } from "vitest";
import { NO_CODE_FROM_TEXT, runCapped } from "./fuzz/capped.ts";

const ROUNDS = Number(process.env.FAULT_ROUNDS ?? 1);
const INPUTS = 20_000 * ROUNDS ** 2;

const capped = (script: string, ...args: number[]) => runCapped(script, 60 * ROUNDS ** 2, args);

test("no damaged input crashes, hangs or spoils a parser", { timeout: 300_000 * ROUNDS }, async () => {
  const taken: Record<string, number> = await capped("run.ts", ROUNDS, INPUTS);
  // Otherwise the damage would be too slight, or too gross to get far.
  const lopsided = Object.entries(taken).filter(([, count]) => count < INPUTS / 200 || count === INPUTS);
  expect({ parsers: Object.keys(taken).length, lopsided }).toEqual({ parsers: 11, lopsided: [] });
});

test("no schema or record makes a codec hang, swell or overflow the stack", async () => {
  const { ran, unexpected } = await runCapped(
    "codec-bombs.ts",
    60,
    [],
    [NO_CODE_FROM_TEXT, "--max-old-space-size=512"],
  );
  expect({ ran, unexpected }).toEqual({ ran: 34, unexpected: {} });
});

test("a compression bomb is refused before it is unpacked whole", async () => {
  const refusal = expect.stringContaining("larger than 67108864 bytes");
  expect(await capped("bombs.ts")).toEqual({
    gzip: refusal,
    zstd: refusal,
    lz4: refusal,
    snappy: refusal,
    "Java's snappy": refusal,
    afterwards: [5, 5, 5, 5, 5, 5, 5],
  });
});
