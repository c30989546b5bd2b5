/** How soon an engine that has lost its disk gives rows again. */
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../support/kube-api.ts";
import type { World } from "../support/world.ts";
import { Arena, PARTITIONS } from "./arena.ts";
import { kafkaStreams, millrace, type Contender } from "./contenders.ts";
import { readBack } from "./contest.ts";
import { alternate, anonymousMbOf, usageOf, verdict } from "./measure.ts";
import { watchOutput } from "./watchers.ts";
import { WORKLOADS } from "./workloads.ts";

const WORKLOAD = "deduplicate-large";
/** Enough for every task to get some. */
const PROBES = 200;
const PATIENCE_MS = 300_000;

export async function benchRestore(world: World): Promise<void> {
  const { data, specs } = WORKLOADS[WORKLOAD];
  const arena = await Arena.fill(world, data);
  const entries = Number(arena.rows.deduplicate);
  const [ours, theirs] = [await millrace(arena, specs), await kafkaStreams(arena, WORKLOAD)];
  for (const contender of [ours, theirs]) {
    await contender.start();
    await watchOutput(arena, contender.outputs, entries);
    await eventually(() => readBack(arena, contender, entries, "values"));
    await contender.loseDisk();
  }
  const runs = { Millrace: () => restore(arena, ours), "Kafka Streams": () => restore(arena, theirs) };
  const { medians } = await alternate(runs, { seconds: 1, cpuSeconds: 1, anonymousMb: 0 });
  const ratio = medians[1].seconds / medians[0].seconds;
  verdict(
    `restoring ${entries} entries`,
    `${ratio.toFixed(2)} times Kafka Streams' rate`,
    "2 or more",
    ratio >= 2,
  );
}

/** From the start of the process until new keys have passed. It fails if a key that was in the state passes too. */
async function restore({ world: { kafka }, inputs }: Arena, contender: Contender) {
  const read = async (topic: string, ...args: string[]) =>
    (await kafka.kcat(["-C", "-e", "-q", "-J", "-X", "fetch.wait.max.ms=10", "-t", topic, ...args]))
      .split("\n")
      .flatMap((line) => (line ? JSON.parse(line) : []));
  const round = crypto.randomUUID();
  const [fresh, repeated] = [`"${round} new"`, `"${round} repeated"`];
  const known = [];
  for (let partition = 0; partition < PARTITIONS; partition++)
    known.push(...(await read(inputs[0], "-p", String(partition), "-c", String(PROBES / PARTITIONS))));
  await kafka.produce(
    inputs[0],
    ...known.map(({ key, ts, partition }) => ({ key, value: repeated, timestamp: String(ts), partition })),
    ...known.map(({ ts }, index) => ({ key: round + index, value: fresh, timestamp: String(ts) })),
  );

  const startedAt = performance.now();
  const [{ pid }] = await contender.start();
  let anonymousMb = 0;
  for (let values = []; values.filter((it) => it === fresh).length < PROBES; await sleep(200)) {
    values = (await read(contender.outputs[0], "-o", String(-2 * PROBES))).map(({ payload }) => payload);
    if (performance.now() - startedAt > PATIENCE_MS) throw new Error("The new keys have not come.");
    if (values.includes(repeated)) throw new Error("The state has not been restored.");
    anonymousMb = Math.max(anonymousMb, anonymousMbOf(pid));
  }
  const figures = { seconds: (performance.now() - startedAt) / 1000, ...usageOf(pid), anonymousMb };
  await contender.loseDisk();
  return figures;
}
