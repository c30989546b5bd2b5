import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Daemon } from "../stack/daemon.ts";
import { tool } from "../stack/tools.ts";
import { eventually } from "../support/kube-api.ts";
import { materializedTopic, subscription } from "../support/resources.ts";
import { PARTITIONS, type Arena } from "./arena.ts";
import { flinkArgs } from "./flink/job.ts";
import type { FlinkQuery } from "./flink/queries.ts";

/** An engine whose topics are made, and which has not started. */
export interface Contender {
  outputs: string[];
  /** Whether only its rows count, and not their keys, timestamps or order. */
  givesValuesOnly?: boolean;
  start(): Promise<Daemon[]>;
  /** Resolves once it has committed any input, with how many records that is. */
  firstCommit(signal: AbortSignal): Promise<number>;
  /** Stops it in good order, and deletes its local state. It may be started again. */
  loseDisk(): Promise<void>;
  /** Stops it, and deletes all that it wrote. */
  clear(): Promise<void>;
}

const POLL_MS = 50;

let runs = 0;

/** `program` is another build's. */
export async function millrace(
  arena: Arena,
  specs: object[],
  { program, workers = 1 }: { program?: string; workers?: number } = {},
): Promise<Contender> {
  const { world } = arena;
  const run = `run${runs++}`;
  const common = { namespace: arena.name, deletionPolicy: "Delete" };
  const manifests = specs.map((spec, index) =>
    "query" in spec
      ? materializedTopic(`${run}x${index}`, { ...common, idleAfter: "Never", ...spec })
      : subscription(`${run}x${index}`, { ...common, ...spec }),
  );
  const outputs = manifests.map(({ metadata }) => arena.topic(metadata.name));
  await world.kube.apply(...manifests);
  for (const manifest of manifests) await world.kube.until(manifest, "NoWorker");
  await eventually(async () => {
    if ((await world.kube.catalog()).pipelines.length < specs.length)
      throw new Error("The catalog is behind.");
  });
  const names = Array.from({ length: workers }, (_, index) => `${run}w${index}`);
  const launch = async (name: string) => {
    const nodeArgs = process.env.BENCH_NODE_ARGS?.split(" ");
    const worker = await world.launch("worker", name, arena.flags, nodeArgs, program);
    while (!worker.log.includes("Joined the ")) await sleep(10);
    return worker;
  };
  const recordsIn = async () => {
    let records = 0;
    for (const name of names)
      records += await world.processes.get(name).metric("millrace_pipeline_records_in_total");
    return records / specs.length;
  };
  const loseDisk = async () => {
    for (const name of names) {
      await world.processes.get(name).stop();
      rmSync(join(world.folder, `${name}-state`), { recursive: true, force: true });
    }
  };
  return {
    outputs,
    start: () => Promise.all(names.map(launch)),
    firstCommit: (signal) => untilAny(signal, recordsIn),
    loseDisk,
    async clear() {
      await loseDisk();
      await world.kube.delete(...manifests);
    },
  };
}

export const kafkaStreams = (arena: Arena, query: string, outputCount = 1): Promise<Contender> =>
  peer(arena, outputCount, (name, folder) => [
    "-Xmx512m",
    ...arena.javaArgs("Streams", folder, query, name, ...arena.inputs),
  ]);

export async function flink(arena: Arena, query: FlinkQuery, backEnd: string): Promise<Contender> {
  const argsOf = (name: string, folder: string) =>
    flinkArgs(arena, { ...query, backEnd, name, folder, topic: name + 0 });
  return { ...(await peer(arena, 1, argsOf)), givesValuesOnly: true };
}

/** A JVM. Its name is that of its group, and begins those of all its topics. */
async function peer(
  arena: Arena,
  outputCount: number,
  argsOf: (name: string, folder: string) => string[] | Promise<string[]>,
): Promise<Contender> {
  const { folder, kafka } = arena.world;
  const daemon = new Daemon(folder, `run${runs++}`);
  const name = arena.topic(`${daemon.name}x`);
  const outputs = Array.from({ length: outputCount }, (_, index) => name + index);
  const topics = outputs.map((topic) => ({ topic, numPartitions: PARTITIONS }));
  await kafka.admin((admin) => admin.createTopics({ topics, waitForLeaders: false, timeout: 30_000 }));
  await eventually(() => kafka.endOffsets(outputs.at(-1)));
  const state = join(folder, `${daemon.name}-state`);
  mkdirSync(state);
  const args = await argsOf(name, state);
  return {
    outputs,
    async start() {
      daemon.start(tool("java"), args);
      return [daemon];
    },
    firstCommit: (signal) =>
      kafka.admin((admin) =>
        untilAny(signal, async () =>
          (await admin.fetchOffsets({ groupId: name }))
            .flatMap(({ partitions }) => partitions)
            .reduce((sum, { offset }) => sum + Math.max(0, Number(offset)), 0),
        ),
      ),
    async loseDisk() {
      await daemon.stop();
      rmSync(state, { recursive: true, force: true });
    },
    async clear() {
      await daemon.stop("SIGKILL");
      const own = (await kafka.topics()).filter((topic) => topic.startsWith(name));
      await kafka.admin((admin) => admin.deleteTopics({ topics: own, timeout: 30_000 }));
      rmSync(state, { recursive: true, force: true });
    },
  };
}

async function untilAny(signal: AbortSignal, count: () => Promise<number>): Promise<number> {
  for (; ; await sleep(POLL_MS, undefined, { signal })) {
    const records = await count();
    if (records > 0) return records;
  }
}
