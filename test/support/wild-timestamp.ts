/** A window over a topic that takes any timestamp, and the two records that once made its checkpoint unreadable. */
import { expect } from "vitest";
import { headersOf } from "./kafka-clients.ts";
import { eventually } from "./kube-api.ts";
import { materializedTopic, namespace } from "./resources.ts";
import type { World } from "./world.ts";

/** Nanoseconds, from a producer that should have given milliseconds. */
export const WILD_TIMESTAMP = "1700000000000000000";
const AHEAD_MS = 3000;

export class WildTimestamp {
  readonly #world: World;
  readonly #input: string;
  readonly #window = materializedTopic("counts", {
    namespace: "wild",
    query: "SELECT id, count(*) FROM readings GROUP BY id",
    window: { size: "1s", emit: "Final" },
    grace: "0s",
    idleAfter: "Never",
    topic: { partitions: 1 },
  });
  #sent = 0;

  constructor(world: World) {
    this.#world = world;
    this.#input = world.topic("wild", "readings");
  }

  async declare(): Promise<void> {
    const config = { "message.timestamp.after.max.ms": "9223372036854775807" };
    const topics = [{ name: "readings", partitions: 1, config }];
    await this.#world.kube.applyReady(
      namespace("wild", { ingest: { enabled: false }, topics }),
      this.#window,
    );
  }

  /** Returns the checkpoint that was committed after the wild record, as it is stored. */
  async send(): Promise<string> {
    // On a busy machine the clock may pass a record before the worker reads it.
    let ahead: number | undefined;
    while (ahead === undefined)
      ahead = JSON.parse(await this.#commit(this.#sent, Date.now() + AHEAD_MS)).timestamps.ahead;
    await expect.poll(Date.now).toBeGreaterThan(ahead);
    return this.#commit("wild", WILD_TIMESTAMP);
  }

  /** The wild record is the one dead letter, and the window counts those before it and after it. */
  async expectRecovery(): Promise<void> {
    const { kafka, kube } = this.#world;
    const [earlier, marker] = [this.#sent - 1, Date.now()];
    await this.#commit("marker", marker);
    await expect.poll(Date.now).toBeGreaterThan(marker + 1000);
    await this.#commit("closer", Date.now());

    const ids = [...Array(earlier).keys(), "marker"];
    await expect
      .poll(() => kafka.values(this.#world.topic("wild", "counts"), 1))
      .toEqual(ids.map((id) => JSON.stringify({ id, count: 1 })));
    const letters = await kafka.consume(this.#world.topic("wild", "dead_letters"));
    expect(letters.map((it) => [it.value, headersOf(it)["millrace-reason"]])).toEqual([
      ['{"id":"wild"}', "InvalidEventTime"],
    ]);
    await kube.until(this.#window);
  }

  async #commit(id: number | string, timestamp: number | string): Promise<string> {
    const { kafka } = this.#world;
    await kafka.produce(this.#input, { timestamp: String(timestamp), value: JSON.stringify({ id }) });
    const position = ++this.#sent;
    return eventually(async () => {
      const stored = (await kafka.consume(this.#world.internal("checkpoints"))).findLast(
        ({ key }) => key.startsWith(`${this.#world.topic("wild", "counts")}/`) && key.endsWith("/0/0"),
      ).value;
      expect(JSON.parse(stored).position).toBe(position);
      return stored;
    });
  }
}
