import { globSync, readFileSync, statSync } from "node:fs";

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);

/** Linux counts CPU time in hundredths of a second. */
const TICKS_PER_SECOND = 100;

/** What a process has used so far. Linux only. */
export function usageOf(pid: number): { cpuSeconds: number; peakMb: number } {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  const peakKb = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
  return {
    cpuSeconds: (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND,
    peakMb: (peakKb * 1024) / 1e6,
  };
}

/** Resident memory without the pages of mapped files, which the kernel takes back when it needs them. */
export function anonymousMbOf(pid: number): number {
  // A process that is ending has none.
  const [, kb = 0] = /RssAnon:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8")) ?? [];
  return (Number(kb) * 1024) / 1e6;
}

/** What the files that match take on disk. */
export function diskMbOf(pattern: string): number {
  const blocksOf = (file: string) => statSync(file, { throwIfNoEntry: false })?.blocks ?? 0;
  return (512 * globSync(pattern).reduce((sum, file) => sum + blocksOf(file), 0)) / 1e6;
}

export const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);

export const median = (values: number[]): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function seconds(action: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await action();
  return (performance.now() - startedAt) / 1000;
}

/** Prints a figure beside its target. A miss is reported, and is no failure. */
export function verdict(what: string, figure: string, target: string, met: boolean): void {
  console.log(`${met ? "met   " : "MISSED"}  ${what}: ${figure} (target: ${target})`);
}

/** Runs each in turn, for several rounds, and prints the figures that `digits` names as their median and spread. */
export async function alternate(runs: Record<string, () => Promise<object>>, digits: Record<string, number>) {
  const results = [];
  for (let round = 1; round <= ROUNDS; round++)
    for (const [name, run] of Object.entries(runs)) {
      const startedAt = performance.now();
      results.push({ name, ...(await run()) });
      console.log(`Round ${round} of ${name} took ${Math.round((performance.now() - startedAt) / 1000)} s`);
    }

  const mapValues = (object, map) =>
    Object.fromEntries(Object.entries(object).map(([key, it]) => [key, map(it, key)]));
  const valuesOf = (name: string, figure: string) =>
    results.filter((it) => it.name === name).map((it) => it[figure]);
  const summary = (values: number[], digits: number) =>
    `${median(values).toFixed(digits)} (${Math.min(...values).toFixed(digits)} to ${Math.max(...values).toFixed(digits)})`;
  console.table(
    mapValues(digits, (digits, figure) =>
      mapValues(runs, (_, name) => summary(valuesOf(name, figure), digits)),
    ),
  );
  const medians = Object.keys(runs).map((name) =>
    mapValues(digits, (_, figure) => median(valuesOf(name, figure))),
  );
  return { results, medians };
}
