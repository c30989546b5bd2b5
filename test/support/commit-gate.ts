import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describeTransactionsV0 } from "@platformatic/kafka";
import { expect } from "vitest";
import type { Cluster } from "../../operator/kafka/cluster.ts";
import { offsetsOf, withCluster } from "./cluster.ts";
import { eventually } from "./kube-api.ts";
import type { World } from "./world.ts";

/**
 * Keeps a worker's transaction open for a crash to hit. One lasts milliseconds, so a kill at a moment of the test's
 * choosing mostly falls between two, where even a worker without transactions would repeat nothing.
 */
export class CommitGate {
  readonly #world: World;
  readonly #folder: string;

  /** `name` is that of the process, which must be launched with `nodeArgs`. */
  constructor(world: World, name: string) {
    this.#world = world;
    this.#folder = join(world.folder, `${name}-gate`);
    mkdirSync(join(this.#folder, "held"), { recursive: true });
  }

  get nodeArgs(): string[] {
    const preload = new URL("commit-gate-preload.ts", import.meta.url);
    preload.searchParams.set("folder", this.#folder);
    return [`--import=${preload.href}`];
  }

  /**
   * Runs `load`, and then `crash` once Kafka shows that the worker has uncommitted records in `topic`.
   * The first `spared` such transactions commit.
   */
  async crashInTransaction(
    topic: string,
    load: () => unknown,
    crash: () => Promise<unknown>,
    spared = 0,
  ): Promise<void> {
    writeFileSync(join(this.#folder, "closed"), "");
    try {
      const open = withCluster(this.#world.kafka.bootstrap, async (cluster) => {
        const next = () => eventually(() => this.#expectOpenOn(cluster, topic));
        for (let count = 0; count < spared; count++) this.#release(await next());
        await next();
      });
      await Promise.all([load(), open.then(crash)]);
    } finally {
      rmSync(join(this.#folder, "closed"));
      for (const id of this.#held()) this.#release(id);
    }
  }

  /** Lets one transaction commit at a time until `isThere`, and runs `crash` before any other does. */
  async crashWhen(isThere: () => Promise<boolean>, crash: () => Promise<unknown>): Promise<void> {
    writeFileSync(join(this.#folder, "closed"), "");
    try {
      await eventually(async () => {
        if (await isThere()) return;
        for (const id of this.#held()) this.#release(id);
        throw new Error("It is not there yet.");
      });
      await crash();
    } finally {
      rmSync(join(this.#folder, "closed"));
      for (const id of this.#held()) this.#release(id);
    }
  }

  /** Lets the transactions go that have nothing in the topic, and returns the id of one that has. */
  async #expectOpenOn(cluster: Cluster, topic: string): Promise<string> {
    for (const id of this.#held()) {
      const { transactionStates } = await cluster.withCoordinator("transaction", id, (broker) =>
        cluster.connections.call(broker, "admin", describeTransactionsV0.api, [id]),
      );
      const [{ transactionState, topics }] = transactionStates;
      if (transactionState === "Ongoing" && topics.some((it) => it.topic === topic)) {
        const ends = await offsetsOf(cluster, topic, "highWatermark");
        const stable = await offsetsOf(cluster, topic, "committedEnd");
        if (ends.some((end, partition) => stable[partition] < end)) return id;
      }
      this.#release(id);
    }
    expect.fail(`The worker has no transaction open with records in ${topic}.`);
  }

  #held(): string[] {
    return readdirSync(join(this.#folder, "held"));
  }

  #release(id: string): void {
    rmSync(join(this.#folder, "held", id));
  }
}
