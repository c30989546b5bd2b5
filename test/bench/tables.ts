/** Queries over tables beside Kafka Streams, and what one update costs as the table grows. */
import { setTimeout as sleep } from "node:timers/promises";
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { kafkaStreams, millrace, type Contender } from "./contenders.ts";
import { alternate, anonymousMbOf, seconds, usageOf, verdict } from "./measure.ts";

const ROWS = Number(process.env.BENCH_ROWS ?? 1_000_000);
const JOIN = "SELECT o.id, o.total, c.name FROM orders o JOIN customers c ON c._key = o.customer.id";
const BOTH = { o: "Table", c: "Table" };

const dataOf = (name: string, size: number) => ({
  name,
  size,
  topics: ["orders", "customers"],
  writer: "Changes",
});
const overOrders = (query: string) => ({ query, read: { orders: "Table" } });

/** `records` is the input, as a multiple of the live rows. */
export const TABLE_WORKLOADS = {
  lookup: { data: "lookups", records: 2, gives: "stream", spec: { query: JOIN, read: { c: "Table" } } },
  "table-aggregate": {
    data: "changes",
    records: 1.5,
    gives: "table",
    spec: overOrders("SELECT customer.id AS customer, count(*), sum(total) FROM orders GROUP BY 1"),
  },
  "foreign-key": { data: "changes", records: 1.6, gives: "table", spec: { query: JOIN, read: BOTH } },
};

/** Each engine is timed from when it has joined its group until its topic has just the right rows. */
export async function benchTable(world: World, [name]: string[]): Promise<void> {
  const { data, records, gives, spec } = TABLE_WORKLOADS[name];
  const arena = await Arena.fill(world, dataOf(data, ROWS));
  const time = async (contender: Contender) => {
    const done = arena.client("Await", gives, String(arena.rows[name]), contender.outputs[0]);
    const running = await contender.start();
    while (!running.log.includes("Joined the ")) await sleep(10);
    const totalSeconds = await seconds(() => done);
    const figures = {
      rate: (records * ROWS) / totalSeconds,
      totalSeconds,
      ...usageOf(running.pid),
      anonymousMb: anonymousMbOf(running.pid),
    };
    await contender.clear();
    return figures;
  };
  const { medians } = await alternate(
    {
      Millrace: async () => time(await millrace(arena, [spec])),
      "Kafka Streams": async () => time(await kafkaStreams(arena, name)),
    },
    { rate: 0, totalSeconds: 1, cpuSeconds: 1, peakMb: 0, anonymousMb: 0 },
  );
  const ratio = medians[0].rate / medians[1].rate;
  verdict(`${name}, with equal rows`, `${ratio.toFixed(2)} times the rate`, "1 or more", ratio >= 1);
}

/** There are eight countries, so each group is an eighth of the table or more. */
const UPDATED = {
  "min and max": overOrders("SELECT country, min(total), max(id), count(*) FROM orders GROUP BY 1"),
  "top rows": overOrders(
    "SELECT * FROM (SELECT id, total, row_number() OVER (PARTITION BY country ORDER BY total DESC) AS n FROM orders) o WHERE n <= 10",
  ),
  "foreign key": { query: JOIN, read: BOTH },
};

/** The worker's CPU for the same 200,000 updates, once a table has been loaded. Both sizes outgrow its buffer. */
export async function benchUpdates(world: World): Promise<void> {
  const results = {};
  const sizes = [ROWS / 4, 2.5 * ROWS];
  for (const size of sizes) {
    const arena = await Arena.fill(world, dataOf("changes", size));
    for (const [name, spec] of Object.entries(UPDATED)) {
      const contender = await millrace(arena, [spec]);
      const { pid } = await contender.start();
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
      await arena.client("Changes", "updates", String(size), ...arena.inputs);
      const microseconds = Math.round(((await cpuWhenDrained()) - before) / 0.2);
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
