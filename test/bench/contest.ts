/** Times contenders over the same records. */
import { setTimeout as sleep } from "node:timers/promises";
import { address } from "../../operator/cli/flag-values.ts";
import { Cluster, partitionsOf } from "../../operator/kafka/cluster.ts";
import { requireOffsets } from "../../operator/kafka/offsets.ts";
import type { Daemon } from "../stack/daemon.ts";
import { eventually } from "../support/kube-api.ts";
import { PARTITIONS, type Arena } from "./arena.ts";
import type { Contender } from "./contenders.ts";
import { alternate, anonymousMbOf, usageOf } from "./measure.ts";

/** The share of the rows after which an engine has compiled its code. */
const WARM_UP = 1 / 3;
const PATIENCE_MS = 1_800_000;
const SAMPLE_MS = 100;
/** An engine has finished when for so long it has written nothing, and has used under that share of a core. */
const QUIET = { ms: 3000, share: 0.25 };
const DIGITS = {
  rate: 0,
  warmRate: 0,
  cpuSeconds: 1,
  brokerSeconds: 1,
  peakMb: 0,
  anonymousMb: 0,
  firstOutputSeconds: 2,
  totalSeconds: 1,
};

export type Figures = Record<keyof typeof DIGITS, number>;

/** So many, or as a table those with that digest, or whatever the engine gives, which is then digested as that kind. */
type Rows = number | string | { kind: string };

/**
 * One run, until the output has `rows`. Its rate is from its first commit to its last row, and its warm rate over the last
 * two thirds of its rows. With `compared`, a stream is read back, counted and digested.
 */
export async function time(arena: Arena, contender: Contender, rows: Rows, compared?: string) {
  const { outputs } = contender;
  const broker = arena.world.ownKafka.brokers[0];
  let running: Daemon[] = [];
  let anonymousMb = 0;
  const ended = Promise.withResolvers<never>();
  const sampling = setInterval(() => {
    const dead = running.find(({ pid }) => pid === undefined);
    if (dead) ended.reject(new Error(`${dead.name} has ended:\n${dead.log}`));
    else anonymousMb = Math.max(anonymousMb, sum(running.map(({ pid }) => anonymousMbOf(pid))));
  }, SAMPLE_MS);
  const cpuSeconds = () => sum(running.map(({ pid }) => usageOf(pid).cpuSeconds));
  const filling =
    typeof rows === "number"
      ? watchOutput(arena, outputs, rows)
      : typeof rows === "string"
        ? watchTable(arena, outputs[0], rows)
        : watchUntilQuiet(arena, outputs, cpuSeconds);
  const [launchedAt, brokerBefore] = [performance.now(), usageOf(broker.pid).cpuSeconds];
  running = await contender.start();
  const committing = contender.firstCommit().then((records) => ({ records, at: performance.now() }));
  const [{ first, warm, at }, commit] = await Promise.race([
    Promise.all([filling, committing]),
    ended.promise,
  ]);
  clearInterval(sampling);
  if (commit.records >= arena.records || at <= commit.at)
    throw new Error("The first commit left nothing to time. Give it more records.");
  const usages = running.map(({ pid }) => usageOf(pid));
  const figures: Figures = {
    rate: (1000 * (arena.records - commit.records)) / (at - commit.at),
    warmRate: (1000 * arena.records * (1 - warm?.done)) / (at - warm?.at),
    cpuSeconds: cpuSeconds(),
    brokerSeconds: usageOf(broker.pid).cpuSeconds - brokerBefore,
    peakMb: sum(usages.map((it) => it.peakMb)),
    anonymousMb,
    firstOutputSeconds: (first?.at - launchedAt) / 1000,
    totalSeconds: (at - launchedAt) / 1000,
  };
  const digests =
    typeof rows === "object"
      ? { values: await arena.client("Rows", rows.kind, outputs[0]) }
      : compared &&
        typeof rows === "number" &&
        (await eventually(() => readBack(arena, contender, rows, compared)));
  await contender.clear();
  return { ...figures, ...digests };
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

const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);

async function watchTable(arena: Arena, topic: string, digest: string) {
  await arena.client("Await", digest, topic);
  return { first: undefined, warm: undefined, at: performance.now() };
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

/** Watches the committed ends of the outputs until they come to `rows`. */
export async function watchOutput(arena: Arena, topics: string[], rows: number) {
  let first, warm: { at: number; done: number };
  for await (const { at, end } of committedEnds(arena, topics)) {
    const done = end / rows;
    if (done > 0) first ??= { at, done };
    if (done > WARM_UP) warm ??= { at, done };
    if (done >= 1) return { first, warm, at };
  }
}

/** Tells when the outputs last grew. */
async function watchUntilQuiet(arena: Arena, topics: string[], cpuSeconds: () => number) {
  let last = { at: 0, end: 0 };
  let first, since: { at: number; cpuSeconds: number };
  for await (const { at, end } of committedEnds(arena, topics)) {
    if (end === 0) continue;
    first ??= { at };
    if (end > last.end) last = { at, end };
    else if (at - since.at < QUIET.ms) continue;
    else if (1000 * (cpuSeconds() - since.cpuSeconds) < QUIET.share * QUIET.ms)
      return { first, warm: undefined, at: last.at };
    since = { at, cpuSeconds: cpuSeconds() };
  }
}

/** Their sum, time and again. It fails when it has been asked for too long. */
async function* committedEnds({ world }: Arena, topics: string[]) {
  const cluster = new Cluster({ bootstrap: [address(world.kafka.bootstrap)], clientId: "bench" });
  const partitions = topics.flatMap((topic) => partitionsOf(topic, PARTITIONS));
  try {
    for (const startedAt = performance.now(); performance.now() - startedAt < PATIENCE_MS; await sleep(20)) {
      const end = sum(await requireOffsets(cluster, partitions, "committedEnd"));
      yield { at: performance.now(), end };
    }
  } finally {
    cluster.connections.close();
  }
  throw new Error(`${topics[0]} was not filled.`);
}
