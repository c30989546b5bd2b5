import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Daemon } from "../stack/daemon.ts";
import { tool } from "../stack/tools.ts";
import { eventually } from "../support/kube-api.ts";
import { materializedTopic, subscription } from "../support/resources.ts";
import { PARTITIONS, type Arena } from "./arena.ts";

/** An engine whose topics are made, and which has not started. */
export interface Contender {
  outputs: string[];
  /** Whether its rate is timed from when a third of its rows are out, or else from when `start` resolves. */
  fromWarmUp: boolean;
  start(): Promise<Daemon>;
  /** Stops it, and deletes all that it wrote. */
  clear(): Promise<void>;
}

let runs = 0;

export async function millrace(arena: Arena, specs: object[], program?: string): Promise<Contender> {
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
  // A stateful pipeline has done much of its work by its first row, so its clock starts when the worker has joined.
  const fromWarmUp = !specs.some((spec) =>
    ["join", "window", "deduplicate", "read"].some((it) => it in spec),
  );
  return {
    outputs,
    fromWarmUp,
    async start() {
      const worker = await world.launch(
        "worker",
        run,
        arena.flags,
        process.env.BENCH_NODE_ARGS?.split(" "),
        program,
      );
      while (!fromWarmUp && !worker.log.includes("Joined the ")) await sleep(10);
      return worker;
    },
    async clear() {
      await world.processes.get(run).stop();
      await world.kube.delete(...manifests);
      rmSync(join(world.folder, `${run}-state`), { recursive: true, force: true });
    },
  };
}

export async function kafkaStreams(arena: Arena, query: string, outputCount = 1): Promise<Contender> {
  const { folder, kafka } = arena.world;
  const daemon = new Daemon(folder, `run${runs++}`);
  const prefix = arena.topic(`${daemon.name}x`);
  const outputs = Array.from({ length: outputCount }, (_, index) => prefix + index);
  const topics = outputs.map((topic) => ({ topic, numPartitions: PARTITIONS }));
  await kafka.admin((admin) => admin.createTopics({ topics, waitForLeaders: false, timeout: 30_000 }));
  await eventually(() => kafka.endOffsets(outputs.at(-1)));
  const state = join(folder, `${daemon.name}-state`);
  return {
    outputs,
    fromWarmUp: true,
    async start() {
      daemon.start(tool("java"), [
        "-Xmx512m",
        ...arena.javaArgs("Streams", state, query, prefix, ...arena.inputs),
      ]);
      return daemon;
    },
    async clear() {
      await daemon.stop("SIGKILL");
      const own = (await kafka.topics()).filter((topic) => topic.startsWith(prefix));
      await kafka.admin((admin) => admin.deleteTopics({ topics: own, timeout: 30_000 }));
      rmSync(state, { recursive: true, force: true });
    },
  };
}
