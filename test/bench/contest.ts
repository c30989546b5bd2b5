/** Times contenders over the same records. */
import { setTimeout as sleep } from "node:timers/promises";
import { address } from "../../operator/cli/flag-values.ts";
import { Cluster, partitionsOf } from "../../operator/kafka/cluster.ts";
import { requireOffsets } from "../../operator/kafka/offsets.ts";
import type { Daemon } from "../stack/daemon.ts";
import { eventually } from "../support/kube-api.ts";
import { PARTITIONS, type Arena } from "./arena.ts";
import type { Contender } from "./contenders.ts";
import { alternate, usageOf } from "./measure.ts";

/** The share of the rows after which an engine has compiled its code. */
const WARM_UP = 1 / 3;
const PATIENCE_MS = 600_000;
const DIGITS = { rate: 0, warmRate: 0, cpuSeconds: 1, peakMb: 0, firstOutputSeconds: 2, totalSeconds: 1 };

export type Figures = Record<keyof typeof DIGITS, number>;

/**
 * One run. Its rate is from its first commit to its last row, and its warm rate over the last two thirds of its rows. With
 * `compared`, the output is read back, counted and digested.
 */
export async function time(arena: Arena, contender: Contender, rows: number, compared?: string) {
  const { outputs, givesValuesOnly } = contender;
  let running: Daemon | undefined = undefined;
  const filling = watchOutput(arena, outputs, rows, () => {
    if (running && running.pid === undefined) throw new Error(`${running.name} has ended:\n${running.log}`);
  });
  const launchedAt = performance.now();
  running = await contender.start();
  const committing = contender.firstCommit().then((records) => ({ records, at: performance.now() }));
  const [{ first, warm, at }, commit] = await Promise.all([filling, committing]);
  const figures: Figures = {
    rate: (1000 * (arena.records - commit.records)) / (at - commit.at),
    warmRate: (1000 * arena.records * (1 - warm.done)) / (at - warm.at),
    ...usageOf(running.pid),
    firstOutputSeconds: (first.at - launchedAt) / 1000,
    totalSeconds: (at - launchedAt) / 1000,
  };
  const digestOf = async () => {
    const [count, digest, values] = (
      await arena.client("Digest", givesValuesOnly ? "values" : compared, ...outputs)
    ).split(" ");
    if (Number(count) !== rows) throw new Error(`${outputs[0]} has ${count} records, not ${rows}.`);
    return { digest: givesValuesOnly ? undefined : digest, values };
  };
  const digests = compared && (await eventually(digestOf));
  await contender.clear();
  return { ...figures, ...digests };
}

/** Returns each one's medians. It fails unless all their runs gave the same digest. */
export async function contest(runs: Record<string, () => ReturnType<typeof time>>): Promise<Figures[]> {
  const { results, medians } = await alternate(runs, DIGITS);
  for (const digest of ["digest", "values"])
    if (new Set(results.flatMap((it) => it[digest] ?? [])).size > 1) throw new Error("The outputs differ.");
  return medians;
}

/** Watches the committed ends of the outputs until they come to `rows`, or `check` throws. */
export async function watchOutput({ world }: Arena, topics: string[], rows: number, check?: () => void) {
  const cluster = new Cluster({ bootstrap: [address(world.kafka.bootstrap)], clientId: "bench" });
  const partitions = topics.flatMap((topic) => partitionsOf(topic, PARTITIONS));
  let first, warm: { at: number; done: number };
  for (const startedAt = performance.now(); performance.now() - startedAt < PATIENCE_MS; await sleep(20)) {
    const ends = await requireOffsets(cluster, partitions, "committedEnd");
    const [at, done] = [performance.now(), ends.reduce((sum, end) => sum + end) / rows];
    if (done > 0) first ??= { at, done };
    if (done > WARM_UP) warm ??= { at, done };
    check?.();
    if (done < 1) continue;
    cluster.connections.close();
    return { first, warm, at };
  }
  throw new Error(`${topics[0]} was not filled.`);
}
