/** A filter, a join, a window and a deduplication over one stream of orders, and the rows that each must give. */
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { MillraceProcess } from "../stack/millrace.ts";
import { materializedTopic, namespace } from "../support/resources.ts";
import type { World } from "../support/world.ts";

const PARTITIONS = { orders: 4, payments: 2 };
const STEP_MS = 10;
const WINDOW_MS = 3000;
const START = Math.floor(Date.now() / WINDOW_MS) * WINDOW_MS - 86_400_000;
/** How many orders after its own an order's payment comes, and the repeat of its ticket. */
const DELAY = 201;
/** Later than all other orders, and enough of them to pass through every task. */
const MARKERS = Array.from({ length: 48 }, (_, index) => 1_000_000 + index);

const SPECS = {
  filter: { query: "SELECT id FROM orders WHERE id >= 0 AND cents % 2 = 0" },
  join: {
    query: "SELECT o.id, p.cents FROM orders o LEFT JOIN payments p ON p.id = o.id WHERE o.id >= 0",
    join: { after: "5s" },
    grace: "1s",
    idleAfter: "Never",
  },
  window: {
    query:
      "SELECT who, window_start AS start, sum(cents), count(DISTINCT id) FROM orders WHERE id >= 0 GROUP BY who",
    window: { size: `${WINDOW_MS}ms`, emit: "Final" },
    grace: "1s",
    idleAfter: "Never",
  },
  unique: {
    query: "SELECT ticket FROM orders WHERE id >= 0",
    deduplicate: { by: ["ticket"], within: "1h" },
    idleAfter: "Never",
  },
};

type Name = keyof typeof SPECS;
const NAMES = Object.keys(SPECS) as Name[];

const range = (from: number, to: number): number[] => Array.from({ length: to - from }, (_, at) => from + at);
const timeOf = (id: number): number => START + id * STEP_MS;
const isPaid = (id: number): boolean => id >= 0 && id % 3 !== 0;
const orderOf = (id: number) => ({
  id,
  who: `c${id % 23}`,
  cents: id % 997,
  ticket: id % 2 === 0 ? id : id - DELAY,
});

/** The batch answers over these orders, when the payments of those before `paidUpTo` have come. */
function rowsOf(ids: number[], paidUpTo: number): Record<Name, object[]> {
  const orders = ids.map(orderOf);
  const startOf = (id: number): string => new Date(timeOf(id) - (timeOf(id) % WINDOW_MS)).toISOString();
  return {
    filter: orders.filter(({ cents }) => cents % 2 === 0).map(({ id }) => ({ id })),
    join: orders.map(({ id, cents }) => ({ id, cents: isPaid(id) && id < paidUpTo ? cents : null })),
    window: Array.from(Map.groupBy(orders, ({ id, who }) => who + startOf(id)).values(), (group) => ({
      who: group[0].who,
      start: startOf(group[0].id),
      sum: group.reduce((sum, { cents }) => sum + cents, 0),
      count: group.length,
    })),
    unique: Array.from(new Set(orders.map(({ ticket }) => ticket)), (ticket) => ({ ticket })),
  };
}

export class Workload {
  readonly #world: World;
  readonly #manifests = NAMES.map((name) => materializedTopic(name, { namespace: "shop", ...SPECS[name] }));
  #sent = 0;

  constructor(world: World) {
    this.#world = world;
  }

  async declare(): Promise<void> {
    const topics = Object.entries(PARTITIONS).map(([name, partitions]) => ({ name, partitions }));
    const shop = namespace("shop", { ingest: { enabled: false }, topics });
    await this.#world.kube.applyReady(shop, ...this.#manifests);
  }

  async send(count: number): Promise<void> {
    const ticks = range(this.#sent, (this.#sent += count));
    const paid = ticks.filter((tick) => isPaid(tick - DELAY));
    await this.#produce("orders", ticks, orderOf);
    await this.#produce("payments", paid, (tick) => orderOf(tick - DELAY));
  }

  /** Keeps input coming for as long as `work` takes. */
  async whileFlowing(work: () => Promise<void>): Promise<void> {
    let flowing = true;
    const flow = async (): Promise<void> => {
      for (; flowing; await sleep(100)) await this.send(100);
    };
    await Promise.all([flow(), work().finally(() => (flowing = false))]);
  }

  /** Waits until each of these workers has committed further rows of every pipeline. */
  async untilAllWrite(...workers: MillraceProcess[]): Promise<void> {
    const counts = workers.flatMap((worker) =>
      NAMES.map((name) => ({
        message: `${worker.name} writes rows of ${name}`,
        read: () => worker.metric("millrace_pipeline_records_out_total", `"${this.#topic(name)}"`),
      })),
    );
    const before = await Promise.all(counts.map(({ read }) => read()));
    for (const [at, { read, message }] of counts.entries())
      await expect.poll(read, { message, interval: 300 }).toBeGreaterThan(before[at]);
  }

  /** Waits until all input is taken in, and shows that the join and the window still hold rows back. */
  async untilHalfWay(): Promise<void> {
    const expected = rowsOf(range(0, this.#sent), this.#sent - DELAY);
    for (const name of NAMES) {
      const holdsRows = name === "join" || name === "window";
      await this.#world.kafka.received(this.#topic(name), holdsRows ? 1 : expected[name].length);
      if (holdsRows) expect((await this.#read(name)).length).toBeLessThan(expected[name].length);
    }
    for (const manifest of this.#manifests) await this.#world.untilStatus(manifest, { lag: 0 });
  }

  /** Ends the input. A repeat would lie before its task's markers, so each output is read as far as those. */
  async expectExactOutputs(): Promise<void> {
    await this.#produce("orders", MARKERS, orderOf);
    for (const [topic, partitions] of Object.entries(PARTITIONS))
      await this.#produce(topic, range(2 * MARKERS[0], 2 * MARKERS[0] + partitions), () => ({ id: -1 }));

    const [rows, markers] = [rowsOf(range(0, this.#sent), this.#sent - DELAY), rowsOf(MARKERS, 0)];
    const texts = (objects: object[]): string[] => objects.map((it) => JSON.stringify(it));
    for (const name of NAMES) {
      const last = texts(markers[name]);
      await expect
        .poll(() => this.#read(name).then((found) => last.filter((row) => !found.includes(row))))
        .toEqual([]);
      const missing = new Set([...texts(rows[name]), ...last]);
      const wrong = (await this.#read(name)).filter((row) => !missing.delete(row));
      expect({ name, wrong: wrong.slice(0, 5), missing: [...missing].slice(0, 5) }).toEqual({
        name,
        wrong: [],
        missing: [],
      });
    }
    expect(await this.#read("dead_letters")).toEqual([]);
    for (const manifest of this.#manifests) await this.#world.kube.until(manifest);
  }

  #produce(topic: string, ticks: number[], valueOf: (tick: number) => object): Promise<void> {
    const messages = ticks.map((tick) => ({
      partition: tick % PARTITIONS[topic],
      timestamp: String(timeOf(tick)),
      value: JSON.stringify(valueOf(tick)),
    }));
    return this.#world.kafka.produce(this.#topic(topic), ...messages);
  }

  #read(name: string): Promise<string[]> {
    return this.#world.kafka.values(this.#topic(name));
  }

  #topic(name: string): string {
    return this.#world.topic("shop", name);
  }
}
