/** The ways to tell that an engine has written its last row. */
import { setTimeout as sleep } from "node:timers/promises";
import { address } from "../../operator/cli/flag-values.ts";
import { Cluster, partitionsOf } from "../../operator/kafka/cluster.ts";
import { requireOffsets } from "../../operator/kafka/offsets.ts";
import { PARTITIONS, type Arena } from "./arena.ts";
import { sum } from "./measure.ts";

/** The share of the rows after which an engine has compiled its code. */
const WARM_UP = 1 / 3;
/**
 * An engine has finished when for `ms` it has written nothing, and has used under that share of a core. An idle Flink may use more,
 * to checkpoint its heap, so `mostMs` without writing is enough too. If that is too soon, the outputs differ.
 */
const QUIET = { ms: 3000, share: 0.25, mostMs: 20_000 };
export const PATIENCE_MS = 1_800_000;

/** When the first row came, and the warm-up ended, if that is known; and when the last row came. */
export interface Filling {
  first?: { at: number };
  warm?: { at: number; done: number };
  at: number;
}

/** Until the committed ends of the outputs come to `rows`. */
export async function watchOutput(
  arena: Arena,
  topics: string[],
  rows: number,
  signal = AbortSignal.timeout(PATIENCE_MS),
): Promise<Filling> {
  let first, warm;
  for await (const { at, end } of committedEnds(arena, topics, signal)) {
    const done = end / rows;
    if (done > 0) first ??= { at };
    if (done > WARM_UP) warm ??= { at, done };
    if (done >= 1) return { first, warm, at };
  }
}

/** Until the topic, read as a table, has that digest. */
export async function watchTable(
  arena: Arena,
  topic: string,
  digest: string,
  signal: AbortSignal,
): Promise<Filling> {
  await arena.clientUntil(signal, "Await", digest, topic);
  return { at: performance.now() };
}

/** Until the engine is quiet. It tells when the outputs last grew. */
export async function watchUntilQuiet(
  arena: Arena,
  topics: string[],
  cpuSeconds: () => number,
  signal: AbortSignal,
): Promise<Filling> {
  let last = { at: 0, end: 0 };
  let first, since: { at: number; cpuSeconds: number };
  for await (const { at, end } of committedEnds(arena, topics, signal)) {
    if (end === 0) continue;
    first ??= { at };
    if (end > last.end) last = { at, end };
    else if (at - last.at > QUIET.mostMs) return { first, at: last.at };
    else if (at - since.at < QUIET.ms) continue;
    else if (1000 * (cpuSeconds() - since.cpuSeconds) < QUIET.share * QUIET.ms) return { first, at: last.at };
    since = { at, cpuSeconds: cpuSeconds() };
  }
}

/** Their sum, time and again. */
async function* committedEnds({ world }: Arena, topics: string[], signal: AbortSignal) {
  const cluster = new Cluster({ bootstrap: [address(world.kafka.bootstrap)], clientId: "bench" });
  const partitions = topics.flatMap((topic) => partitionsOf(topic, PARTITIONS));
  try {
    for (; ; await sleep(20, undefined, { signal })) {
      const end = sum(await requireOffsets(cluster, partitions, "committedEnd"));
      yield { at: performance.now(), end };
    }
  } finally {
    cluster.connections.close();
  }
}
