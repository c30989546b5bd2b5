/** What one update costs as a table grows. */
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { millrace } from "./contenders.ts";
import { anonymousMbOf, usageOf, verdict } from "./measure.ts";
import { changes, FOREIGN_KEY, overOrders } from "./workloads.ts";

const ROWS = Number(process.env.BENCH_ROWS ?? 1_000_000);
const UPDATES = 200_000;

/** There are eight countries, so each group is an eighth of the table or more. */
const UPDATED = {
  "min and max": overOrders("SELECT country, min(total), max(id), count(*) FROM orders GROUP BY 1"),
  "top rows": overOrders(
    "SELECT * FROM (SELECT id, total, row_number() OVER (PARTITION BY country ORDER BY total DESC) AS n FROM orders) o WHERE n <= 10",
  ),
  "foreign key": FOREIGN_KEY,
};

/** The worker's CPU for the same number of updates, once a table has been loaded. Both sizes outgrow its buffer. */
export async function benchUpdates(world: World): Promise<void> {
  const results = {};
  const sizes = [ROWS / 4, 2.5 * ROWS];
  for (const size of sizes) {
    const arena = await Arena.fill(world, changes("changes", 1.5 * size, size));
    for (const [name, spec] of Object.entries(UPDATED)) {
      const contender = await millrace(arena, [spec]);
      const [{ pid }] = await contender.start();
      const cpuWhenDrained = async () => {
        while (
          !(await world.drain(contender.outputs[0]).then(
            () => true,
            () => false,
          ))
        );
        return usageOf(pid).cpuSeconds;
      };
      const before = await cpuWhenDrained();
      await arena.client("Changes", "updates", String(UPDATES), String(size), ...arena.inputs);
      const microseconds = Math.round(((await cpuWhenDrained()) - before) / (UPDATES / 1e6));
      results[name] = {
        ...results[name],
        [size]: microseconds,
        [`anonymousMb ${size}`]: Math.round(anonymousMbOf(pid)),
      };
      await contender.clear();
    }
    await arena.clear();
  }
  console.table(results);
  for (const [name, costs] of Object.entries(results)) {
    const growth = costs[sizes[1]] / costs[sizes[0]];
    verdict(
      `an update's CPU for ${name} at ten times the rows`,
      `${growth.toFixed(2)} times`,
      "flat, which is under 1.5",
      growth < 1.5,
    );
  }
}
