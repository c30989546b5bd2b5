/** A query's latency while the run that will replace it reads its whole input again, on the same worker. */
import { setTimeout as sleep } from "node:timers/promises";
import { edited, materializedTopic } from "../support/resources.ts";
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { verdict } from "./measure.ts";
import { Trickle } from "./trickle.ts";

const BACKLOG = 2_000_000;
const WARM_UP_MS = 15_000;
/** For the new run to start in its place, and read what has waited. */
const SETTLE_MS = 3000;
const WATCH_MS = 15_000;

/** The backlog makes 10,000 rows, which the edit changes. Each order of the trickle makes one, which must come just once. */
const queryOver = (orders: string) =>
  `SELECT CASE WHEN id < 1000000000 THEN id END AS id, customer.id AS customer, sum(total) FILTER (WHERE ${orders}) AS total
   FROM orders GROUP BY 1, 2`;

export async function benchReplace(world: World): Promise<void> {
  const arena = await Arena.fill(world, { name: "customers", size: BACKLOG, topics: ["orders"] });
  const sums = materializedTopic("sums", {
    namespace: arena.name,
    query: queryOver("total > 0"),
    updateStrategy: "Replace",
  });
  await world.launch("worker");
  await world.kube.applyReady(sums);
  while ((await world.kube.get(sums)).status.lag !== 0) await sleep(500);
  const trickle = new Trickle(arena, arena.topic("sums"));
  await sleep(WARM_UP_MS + WATCH_MS);

  const { run } = (await world.kube.get(sums)).status;
  const editedAt = Date.now();
  await world.kube.apply(edited(sums, { query: queryOver("country = 'DE'") }));
  while ((await world.kube.get(sums)).status.run === run) await sleep(200);
  await sleep(SETTLE_MS);
  const during = await trickle.between(editedAt, Date.now());
  const usual = await trickle.between(editedAt - WATCH_MS, editedAt);
  console.table({ usual, during });
  const ratio = during.p99Ms / usual.p99Ms;
  verdict(
    "p99 from the edit until the new run has taken over",
    `${ratio.toFixed(1)} times the usual`,
    "5 or less",
    ratio <= 5,
  );
}
