/** The same filter over the same records, in a Millrace worker and in Kafka Streams, in turn. */
import { hash } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster, partitionsOf } from "../../operator/kafka/cluster.ts";
import { requireOffsets } from "../../operator/kafka/offsets.ts";
import { address } from "../../operator/cli/flag-values.ts";
import { Daemon } from "../stack/daemon.ts";
import { LOG_CONFIG } from "../stack/kafka.ts";
import { BIN, KAFKA_JARS, run, tool } from "../stack/tools.ts";
import { namespace, subscription } from "../support/resources.ts";
import type { World } from "../support/world.ts";
import { median, usageOf, verdict } from "./measure.ts";

const RECORDS = 4_000_000;
const PARTITIONS = 4;
const ROUNDS = 3;
const PATIENCE_MS = 300_000;

export async function benchFilter(world: World): Promise<void> {
  const classPath = `${KAFKA_JARS}:${world.folder}`;
  const sources = ["Orders.java", "StreamsFilter.java"].map((file) => join(import.meta.dirname, file));
  await run(join(BIN, "../lib/jvm/bin/javac"), [
    "-proc:none",
    "-cp",
    classPath,
    "-d",
    world.folder,
    ...sources,
  ]);
  await world.launch("operator", "operator", { "status-interval": "10s" });
  await world.kube.applyReady(namespace("bench", { topics: [{ name: "orders", partitions: PARTITIONS }] }));
  const [{ bootstrap }, orders] = [world.kafka, world.topic("bench", "orders")];
  console.log(`Writing ${RECORDS} orders`);
  const kept = Number(
    await run(tool("java"), [LOG_CONFIG, "-cp", classPath, "Orders", bootstrap, orders, String(RECORDS)]),
  );

  const contenders = {
    async Millrace(name: string) {
      const spec = { filter: "country = 'DE' AND total > 100", select: "id, total, customer.id AS customer" };
      const manifest = subscription(name, { namespace: "bench", source: { topic: "orders" }, ...spec });
      await world.kube.applyUntil(manifest, "NoWorker");
      return { start: () => world.launch("worker", name), end: () => world.kube.delete(manifest) };
    },
    async "Kafka Streams"(name: string) {
      const output = world.topic("bench", name);
      await world.kafka.createTopic(output, { numPartitions: PARTITIONS });
      const daemon = new Daemon(world.folder, name);
      const args = [LOG_CONFIG, "-cp", classPath, "StreamsFilter", bootstrap, orders, output, world.folder];
      return { start: async () => (daemon.start(tool("java"), args), daemon), end: async () => undefined };
    },
  };

  const results = [];
  for (let round = 1; round <= ROUNDS; round++) {
    for (const [engine, prepare] of Object.entries(contenders)) {
      const name = `run${results.length}`;
      const { start, end } = await prepare(name);
      const running = await start();
      const timing = await timeOutput(bootstrap, world.topic("bench", name), kept);
      const { cpuSeconds, peakMb } = usageOf(running.pid);
      await running.stop();
      await end();
      results.push({
        engine,
        ...timing,
        cpuSeconds,
        peakMb,
        output: await fingerprint(world, world.topic("bench", name), kept),
      });
      console.log(`round ${round}, ${engine}: ${Math.round(timing.rate)} records a second`);
    }
  }
  if (new Set(results.map(({ output }) => output)).size !== 1) throw new Error("The outputs differ.");
  report(results);
}

/** Watches the committed end of the output. The rate runs from the first commit, so no start-up is in it. */
async function timeOutput(bootstrap: string, topic: string, kept: number) {
  const cluster = new Cluster({ bootstrap: [address(bootstrap)], clientId: "bench" });
  const startedAt = performance.now();
  let first: { at: number; done: number };
  for (; performance.now() - startedAt < PATIENCE_MS; await sleep(20)) {
    const ends = await requireOffsets(cluster, partitionsOf(topic, PARTITIONS), "committedEnd");
    const [at, done] = [performance.now(), ends.reduce((sum, end) => sum + end) / kept];
    if (done > 0) first ??= { at, done };
    if (done < 1) continue;
    cluster.connections.close();
    const rate = (RECORDS * (1 - first.done) * 1000) / (at - first.at);
    return { rate, firstOutputSeconds: (first.at - startedAt) / 1000, totalSeconds: (at - startedAt) / 1000 };
  }
  throw new Error(`${topic} was not filled.`);
}

async function fingerprint(world: World, topic: string, kept: number): Promise<string> {
  const lines = (await world.kafka.kcat(["-C", "-e", "-q", "-t", topic, "-f", "%p %T %k %s\n"]))
    .trimEnd()
    .split("\n");
  if (lines.length !== kept) throw new Error(`${topic} has ${lines.length} records, not ${kept}.`);
  // The sort is stable, so the order within each partition counts.
  return hash("sha256", lines.sort((a, b) => a.charCodeAt(0) - b.charCodeAt(0)).join("\n"));
}

function report(results): void {
  const figures = { rate: 0, cpuSeconds: 1, peakMb: 0, firstOutputSeconds: 1, totalSeconds: 1 };
  const byEngine = Object.groupBy(results, ({ engine }) => engine);
  const summary = (runs, name, digits) => {
    const values = runs.map((it) => it[name]);
    return `${median(values).toFixed(digits)} (${Math.min(...values).toFixed(digits)} to ${Math.max(...values).toFixed(digits)})`;
  };
  const row = (name, digits) =>
    Object.fromEntries(
      Object.entries(byEngine).map(([engine, runs]) => [engine, summary(runs, name, digits)]),
    );
  console.table(
    Object.fromEntries(Object.entries(figures).map(([name, digits]) => [name, row(name, digits)])),
  );
  const [ours, theirs] = Object.values(byEngine).map((runs) => median(runs.map(({ rate }) => rate)));
  verdict(
    "filter, with identical output",
    `${(ours / theirs).toFixed(1)} times the rate of Kafka Streams`,
    "2 or more",
    ours >= 2 * theirs,
  );
}
