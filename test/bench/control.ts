/** The operator at size: a thousand topics, then a thousand Subscriptions. */
import { setTimeout as sleep } from "node:timers/promises";
import { namespace, subscription } from "../support/resources.ts";
import type { World } from "../support/world.ts";
import { median, seconds, usageOf, verdict } from "./measure.ts";

const TENANTS = 100;
const TOPICS_EACH = 10;
/** Two resyncs, at the default interval. */
const IDLE_SECONDS = 80;
const STATUS_SECONDS = 10;

const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

export async function benchControl(world: World): Promise<void> {
  const { kube, kafka } = world;
  const operator = await world.launch("operator", "operator", {
    "status-interval": `${STATUS_SECONDS}s`,
    "default-namespace": "false",
  });
  const worker = await world.launch("worker");
  await worker.untilReady();
  const untilReady = async (kind: string, count: number) => {
    while ((await operator.metric("millrace_resources", `kind="${kind}",reason="Ready"`)) < count)
      await sleep(200);
  };

  // Both ways end with a write to the last topic, since the broker opens its logs after it has answered.
  const createDirectly = async (prefix: string, batches: number) => {
    for (const batch of range(batches)) {
      const topics = range(100).map((index) => ({ topic: `${prefix}-${batch}-${index}`, numPartitions: 1 }));
      await kafka.admin((admin) => admin.createTopics({ topics, waitForLeaders: false, timeout: 30_000 }));
    }
    await kafka.produce(`${prefix}-${batches - 1}-99`, "x");
  };
  await createDirectly("warm-up", 2);
  const direct = await seconds(() => createDirectly("direct", (TENANTS * TOPICS_EACH) / 100));
  const topics = range(TOPICS_EACH).map((index) => ({ name: `t${index}`, partitions: 1 }));
  const operated = await seconds(async () => {
    await Promise.all(
      range(TENANTS).map((index) =>
        kube.apply(namespace(`n${index}`, { topics, ingest: { enabled: false } })),
      ),
    );
    await untilReady("Namespace", TENANTS);
    await kafka.produce(world.topic(`n${TENANTS - 1}`, `t${TOPICS_EACH - 1}`), "x");
  });
  const ratio = `${operated.toFixed(1)} s, ${(operated / direct).toFixed(1)} times the broker's own ${direct.toFixed(1)} s`;
  verdict("1,000 topics in 100 Namespaces", ratio, "2 times or less", operated <= 2 * direct);

  const reader = (index: number) =>
    subscription(`s${index}`, {
      namespace: `n${index % TENANTS}`,
      source: { topic: `t${Math.floor(index / TENANTS) % TOPICS_EACH}` },
      filter: `country = 'DE' AND total > ${index}`,
    });
  const all = await seconds(async () => {
    await Promise.all(range(1000).map((index) => kube.apply(reader(index))));
    await untilReady("Subscription", 1000);
  });
  console.log(`        1,000 Subscriptions are Ready in ${all.toFixed(1)} s`);
  const oneMore = [];
  for (const index of range(5)) oneMore.push(await seconds(() => kube.applyReady(reader(1000 + index))));
  const spread = `${median(oneMore).toFixed(2)} s (median of 5, at most ${Math.max(...oneMore).toFixed(2)})`;
  verdict("one more Subscription", spread, "under 2 s", median(oneMore) < 2);

  // The last Subscriptions have their first figures to report.
  await sleep(STATUS_SECONDS * 2000);
  await world.resyncs(0);
  const sample = async () => ({
    writes:
      (await kube.writeCount()) +
      (await kafka.endOffsets(world.internal("ledger")))[0] +
      (await kafka.endOffsets(world.internal("checkpoints")))[0],
    operator: usageOf(operator.pid),
    worker: usageOf(worker.pid),
  });
  const before = await sample();
  await sleep(IDLE_SECONDS * 1000);
  const after = await sample();
  const idle = (role: string) => (100 * (after[role].cpuSeconds - before[role].cpuSeconds)) / IDLE_SECONDS;
  verdict(
    "writes when converged",
    String(after.writes - before.writes),
    "none",
    after.writes === before.writes,
  );
  verdict(
    "the operator's CPU when converged",
    `${idle("operator").toFixed(1)}% of a core`,
    "under 2%",
    idle("operator") < 2,
  );
  verdict(
    "the operator's peak memory",
    `${after.operator.peakMb.toFixed(0)} MB`,
    "under 200 MB",
    after.operator.peakMb < 200,
  );
  verdict("the idle worker's CPU", `${idle("worker").toFixed(1)}% of a core`, "under 3%", idle("worker") < 3);
  verdict(
    "the worker's peak memory",
    `${after.worker.peakMb.toFixed(0)} MB`,
    "under 400 MB",
    after.worker.peakMb < 400,
  );

  const standby = await (await world.launch("operator", "standby")).untilReady();
  const takeover = await seconds(async () => {
    await operator.stop("SIGKILL");
    await kube.applyReady(namespace("after-takeover"));
  });
  verdict(
    "from killing the leader to a new resource Ready",
    `${takeover.toFixed(1)} s`,
    "under 20 s",
    takeover < 20,
  );
  await standby.stop();
}
