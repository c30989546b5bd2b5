import { ChainRun, type ChainOptions } from "../offline/chain-run.ts";
import { Expectation } from "../offline/expectation.ts";
import { Results, type ResultOptions } from "../offline/results.ts";
import { counted, print, printExactly } from "../terminal.ts";
import { readTextFile } from "../text-file.ts";

export type PreviewOptions = ChainOptions & ResultOptions;

export async function preview(paths: string[], options: PreviewOptions): Promise<void> {
  const [run, { expect, records = false }] = [await ChainRun.open(paths, options), options];
  const expected =
    expect === undefined ? undefined : new Expectation(expect, await readTextFile(expect), records);
  const rows: string[] = [];
  const keep = (lines: string[]): void => lines.forEach((line) => rows.push(line));
  const results = new Results(options, expected ? keep : process.stdout.isTTY ? print : printExactly);
  await run.run(results, (record) => results.write(record));
  if (expected) await judge(rows, expected);
}

async function judge(rows: string[], expected: Expectation): Promise<void> {
  const { missing, unexpected } = expected.compare(rows);
  if (missing.length + unexpected.length === 0)
    return print([`${counted(rows.length, "row")}, as expected.`]);
  process.exitCode = 1;
  await print([
    ...missing.map((row) => `- ${row}`),
    ...unexpected.map((row) => `+ ${row}`),
    `Expected ${counted(expected.count, "row")}: ${missing.length} missing (-), ${unexpected.length} unexpected (+).`,
  ]);
}
