/** One tenant's latency while another does its worst, and what that isolation costs a tenant that is alone. */
import { setTimeout as sleep } from "node:timers/promises";
import * as bad from "../support/bad-neighbours.ts";
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { millrace } from "./contenders.ts";
import { anonymousMbOf, verdict } from "./measure.ts";
import { Trickle } from "./trickle.ts";
import { compareBuilds } from "./versus.ts";
import { WORKLOADS } from "./workloads.ts";

const WARM_UP_MS = 40_000;
const WATCH_MS = 20_000;

/** Prepares unmeasured. Returns what is measured, and what clears up after it. */
type Ordeal = (
  world: World,
  worker: Daemon,
) => Promise<[run: () => Promise<unknown>, clear: () => Promise<unknown>]>;

const running =
  (
    prepare: (world: World) => Promise<bad.Tenant>,
    until: (tenant: bad.Tenant, worker: Daemon) => Promise<unknown> = () => sleep(WATCH_MS),
  ): Ordeal =>
  async (world, worker) => {
    const tenant = await prepare(world);
    return [() => tenant.start().then(() => until(tenant, worker)), () => tenant.leave()];
  };

const untilOut = (rows: number) => async (tenant: bad.Tenant, worker) => {
  while ((await worker.metric("millrace_pipeline_records_out_total", `"${tenant.output()}"`)) < rows)
    await sleep(1000);
};

const ORDEALS: Record<string, Ordeal> = {
  "costly records": running((world) => bad.costlyRecords(world, "costly", 300)),
  "hot key": running((world) => bad.hotKey(world, "hot", 3000, 3000), untilOut(9e6)),
  "many windows": running(
    (world) => bad.manyWindows(world, "hopping", 50_000),
    () => sleep(2 * WATCH_MS),
  ),
  "batches of 60 MB": running((world) => bad.bombs(world, "bombs", 2000)),

  "restore of 2 GB": async (world, worker) => {
    const [large, broken] = [
      await bad.largeState(world, "large", 200_000, 10_000),
      await bad.largeState(world, "broken", 10, 10),
    ];
    await bad.loseLocalState(large, worker.name);
    const { changelog } = await bad.loseLocalState(broken, worker.name);
    await world.kafka.produce(changelog, { partition: 0, key: "\tof a later format", value: "" });
    await large.send("rights", 1, () => ({ k: 7 }));
    const restore = () =>
      world.kube.apply(...large.pipelines, ...broken.pipelines).then(() => untilOut(1)(large, worker));
    return [restore, () => Promise.all([large.leave(), broken.leave()])];
  },

  "refused markers": async (world) => {
    const cases = [];
    for (const [index, config] of bad.REFUSING_CONFIGS.entries())
      for (const topic of ["dead", "output"])
        cases.push({ config, topic, pair: await world.pipeline(`${topic}${index}`, { filter: "n > 0" }) });
    const refuse = async () => {
      for (const { config, topic, pair } of cases) {
        await world.kafka.setOverrides(pair[topic], {
          ...(await world.kafka.overrides(pair[topic])),
          ...config,
        });
        await world.kafka.produce(pair.input, "not JSON", JSON.stringify({ n: 1, pad: "a".repeat(100) }));
        await sleep(4000);
      }
    };
    return [refuse, () => world.kube.delete(...cases.map(({ pair }) => pair.sub))];
  },

  "a change each second": async (world, worker) => {
    const crowd = [];
    for (let index = 0; index < 100; index++) {
      const tenant = await new bad.Tenant(world, `crowd${index}x`).declare(["in"]);
      for (let n = 0; n < 10; n++) tenant.query(`SELECT n FROM "in" WHERE n > ${n}`);
      await world.kube.apply(...tenant.pipelines);
      crowd.push(tenant);
    }
    for (const { pipelines } of crowd) for (const pipeline of pipelines) await world.kube.until(pipeline);
    const starts = () => worker.metric("millrace_pipeline_starts_total", "_crowd");
    const before = await starts();
    const check = async () => {
      const count = (await starts()) - before;
      verdict("of 1,000 other pipelines, started again", String(count), "none", count === 0);
    };
    return [() => bad.churn(world, "new", 60, 1000), check];
  },
};

export async function benchNeighbours(world: World): Promise<void> {
  if (process.env.BENCH_ORDEALS === undefined) await compareBuilds(world, "filter");
  const arena = await Arena.fill(world, { name: "trickle", size: 0, topics: ["orders"] });
  const filter = await millrace(arena, WORKLOADS.filter.specs);
  const [worker] = await filter.start();
  const trickle = new Trickle(arena, filter.outputs[0]);
  await sleep(WARM_UP_MS);

  const measure = async (run: () => Promise<unknown>) => {
    let peakMb = 0;
    const sampling = setInterval(() => (peakMb = Math.max(peakMb, anonymousMbOf(worker.pid))), 50);
    const from = Date.now();
    await run().finally(() => clearInterval(sampling));
    return { ...(await trickle.between(from, Date.now())), peakMb: Math.round(peakMb) };
  };
  const results = { alone: await measure(() => sleep(WATCH_MS)) };
  for (const [name, prepare] of Object.entries(ORDEALS)) {
    if (!new RegExp(process.env.BENCH_ORDEALS ?? "").test(name)) continue;
    const [run, clear] = await prepare(world, worker);
    console.log(name, (results[name] = await measure(run)));
    await clear();
  }
  console.table(results);
  const most = (figure: string) => Math.max(...Object.values(results).map((it) => it[figure]));
  const ratio = most("medianMs") / results.alone.medianMs;
  verdict("worst median latency", `${ratio.toFixed(1)} times that alone`, "3 or less", ratio <= 3);
  verdict("longest wait", `${most("mostMs")} ms`, "under 2,000", most("mostMs") < 2000);
  verdict(
    "the worker's memory, without mapped files",
    `${most("peakMb")} MB`,
    "under 600",
    most("peakMb") < 600,
  );
}
