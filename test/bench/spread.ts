/** How the rate depends on the spread of the work: over keys, and over workers. */
import { availableParallelism } from "node:os";
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { millrace } from "./contenders.ts";
import { contest, time } from "./contest.ts";
import { verdict } from "./measure.ts";
import { WORKLOADS } from "./workloads.ts";

/** By workload, the data set in which one key has half of all records. */
const SKEWED = { window: "skewed", "table-aggregate": "skewedchanges" };

export async function benchHotKey(world: World): Promise<void> {
  for (const [name, skewedName] of Object.entries(SKEWED)) {
    const { data, specs } = WORKLOADS[name];
    const arenas = [await Arena.fill(world, data), await Arena.fill(world, { ...data, name: skewedName })];
    const [even, skewed] = arenas.map(
      (arena) => async () => time(arena, await millrace(arena, specs), arena.rows[name]),
    );
    const [usual, hot] = await contest({ even, "one hot key": skewed });
    const ratio = hot.rate / usual.rate;
    verdict(`${name} with a hot key`, `${ratio.toFixed(2)} of the even rate`, "0.8 or more", ratio >= 0.8);
  }
}

const COSTLY = String.raw`SELECT id, md5(regexp_replace(customer::text, '(\w)(\w)', '\2\1', 'g')) AS digest,
  round(total * 1.19 / 7, 2) AS share FROM orders WHERE country = 'DE' AND total > 100 OR md5(id::text) = ''`;

export async function benchWorkers(world: World): Promise<void> {
  const { data } = WORKLOADS.filter;
  const arena = await Arena.fill(world, { ...data, size: 2 * data.size });
  const run = (workers: number) => async () =>
    time(arena, await millrace(arena, [{ query: COSTLY }], { workers }), arena.rows.filter, "logs");
  const [one, two] = await contest({ "one worker": run(1), "two workers": run(2) });
  const ratio = two.rate / one.rate;
  verdict("two workers", `${ratio.toFixed(2)} times the rate of one`, "1.5 or more", ratio >= 1.5);
  const share = two.brokerSeconds / (two.totalSeconds * availableParallelism());
  console.log(`The broker took ${Math.round(100 * share)}% of the cores beside them.`);
}
