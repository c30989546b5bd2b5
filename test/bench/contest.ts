/** Times contenders over the same records. */
import { join } from "node:path";
import type { Daemon } from "../stack/daemon.ts";
import { eventually } from "../support/kube-api.ts";
import type { Arena } from "./arena.ts";
import type { Contender } from "./contenders.ts";
import { BACK_ENDS } from "./flink/job.ts";
import { alternate, anonymousMbOf, diskMbOf, sum, usageOf } from "./measure.ts";
import { PATIENCE_MS, watchOutput, watchTable, watchUntilQuiet } from "./watchers.ts";

const SAMPLE_MS = { memory: 100, disk: 2000 };
const DIGITS = {
  rate: 0,
  warmRate: 0,
  cpuSeconds: 1,
  brokerSeconds: 1,
  peakMb: 0,
  anonymousMb: 0,
  stateMb: 0,
  changelogMb: 0,
  shuffleMb: 0,
  firstOutputSeconds: 2,
  totalSeconds: 1,
};

export type Figures = Record<keyof typeof DIGITS, number>;

/** So many, or as a table those with that digest, or whatever the engine gives, which is then digested as that kind. */
type Rows = number | string | { kind: string };

class TooSlow extends Error {}

/**
 * One run, until the output has `rows`. Its rate is from its first commit to its last row, and its warm rate over the last
 * two thirds of its rows. With `compared`, a stream is read back, counted and digested.
 */
export async function time(
  arena: Arena,
  contender: Contender,
  rows: Rows,
  compared?: string,
  patienceMs = PATIENCE_MS,
) {
  const { outputs } = contender;
  const broker = arena.world.ownKafka.brokers[0];
  let running: Daemon[] = [];
  const cpuSeconds = () => sum(running.map(({ pid }) => usageOf(pid).cpuSeconds));
  const stop = new AbortController();
  const { signal } = stop;
  const timeout = setTimeout(() => stop.abort(new TooSlow(`${outputs[0]} was not filled.`)), patienceMs);
  const peaks = samplePeaks(arena, () => running, stop);
  try {
    const filling =
      typeof rows === "number"
        ? watchOutput(arena, outputs, rows, signal)
        : typeof rows === "string"
          ? watchTable(arena, outputs[0], rows, signal)
          : watchUntilQuiet(arena, outputs, cpuSeconds, signal);
    const [launchedAt, brokerBefore] = [performance.now(), usageOf(broker.pid).cpuSeconds];
    running = await contender.start();
    const committing = contender.firstCommit(signal).then((records) => ({ records, at: performance.now() }));
    const [{ first, warm, at }, commit] = await Promise.all([filling, committing]).catch((error) => {
      throw signal.reason ?? error;
    });
    stop.abort();
    if (commit.records >= arena.records || at <= commit.at)
      throw new Error("The first commit left nothing to time. Give it more records.");
    const figures: Figures = {
      ...peaks,
      rate: (1000 * (arena.records - commit.records)) / (at - commit.at),
      warmRate: (1000 * arena.records * (1 - warm?.done)) / (at - warm?.at),
      cpuSeconds: cpuSeconds(),
      brokerSeconds: usageOf(broker.pid).cpuSeconds - brokerBefore,
      peakMb: sum(running.map(({ pid }) => usageOf(pid).peakMb)),
      firstOutputSeconds: (first?.at - launchedAt) / 1000,
      totalSeconds: (at - launchedAt) / 1000,
    };
    const digests =
      typeof rows === "object"
        ? { values: await arena.client("Rows", rows.kind, outputs[0]) }
        : compared &&
          typeof rows === "number" &&
          (await eventually(() => readBack(arena, contender, rows, compared)));
    return { ...figures, ...digests };
  } finally {
    clearTimeout(timeout);
    stop.abort();
    await contender.clear();
  }
}

/** The result is kept up to date until the run is stopped. It stops the run itself if a process ends. */
function samplePeaks({ world: { folder } }: Arena, running: () => Daemon[], stop: AbortController) {
  const peaks = { anonymousMb: 0, stateMb: 0, changelogMb: 0, shuffleMb: 0 };
  const note = (figure: keyof typeof peaks, value: number) =>
    (peaks[figure] = Math.max(peaks[figure], value));
  const sampleMemory = () => {
    const dead = running().find(({ pid }) => pid === undefined);
    if (dead) stop.abort(new Error(`${dead.name} has ended:\n${dead.log}`));
    else note("anonymousMb", sum(running().map(({ pid }) => anonymousMbOf(pid))));
  };
  const sampleDisk = () => {
    note("stateMb", diskMbOf(join(folder, "*-state/**")));
    note("changelogMb", diskMbOf(join(folder, "kafka-0-data/*-changelog-[0-9]/*.log")));
    note("shuffleMb", diskMbOf(join(folder, "kafka-0-data/*-{shuffle,repartition,topic}-[0-9]/*.log")));
  };
  const timers = [setInterval(sampleMemory, SAMPLE_MS.memory), setInterval(sampleDisk, SAMPLE_MS.disk)];
  stop.signal.addEventListener("abort", () => (timers.forEach(clearInterval), sampleDisk()));
  return peaks;
}

/**
 * The result runs Flink on the faster of its state back ends. Its first call tries both, and gives the second only a little
 * longer than the first took.
 */
export function onFasterBackEnd(run: (backEnd: string, patienceMs?: number) => ReturnType<typeof time>) {
  let faster: string;
  return async () => {
    if (faster) return run(faster);
    const first = await run(BACK_ENDS[0]);
    const second = await run(BACK_ENDS[1], 1100 * first.totalSeconds + 5000).catch((error) => {
      if (!(error instanceof TooSlow)) throw error;
    });
    const rates = [first, second].map((it) => (it ? Math.round(it.rate) : "given up"));
    console.log(`Flink's back ends, ${BACK_ENDS.join(" and ")}, in records a second: ${rates.join(" and ")}`);
    const isSecond = second && second.rate > first.rate;
    faster = BACK_ENDS[isSecond ? 1 : 0];
    return isSecond ? second : first;
  };
}

/** Fails unless the outputs have just so many records. */
export async function readBack(
  arena: Arena,
  { outputs, givesValuesOnly }: Contender,
  rows: number,
  compared: string,
) {
  const [count, digest, values] = (
    await arena.client("Digest", givesValuesOnly ? "values" : compared, ...outputs)
  ).split(" ");
  if (Number(count) !== rows) throw new Error(`${outputs[0]} has ${count} records, not ${rows}.`);
  return { digest: givesValuesOnly ? undefined : digest, values };
}

/** Returns each one's medians. It fails unless all their runs gave the same digest. */
export async function contest(runs: Record<string, () => ReturnType<typeof time>>): Promise<Figures[]> {
  const { results, medians } = await alternate(runs, DIGITS);
  for (const digest of ["digest", "values"]) {
    const found = new Set(results.flatMap((it) => it[digest] ?? []));
    if (found.size > 1) throw new Error(`The outputs differ: ${[...found].join(", ")}.`);
  }
  return medians;
}
