import { expect } from "vitest";
import type { World } from "./world.ts";

/** A well-behaved tenant, whose pipeline must not notice what the others do. */
export class Bystander {
  readonly #world: World;
  readonly #name: string;
  readonly #sent: string[] = [];
  pair: ReturnType<World["pair"]>;

  constructor(world: World, name = "bystander") {
    this.#world = world;
    this.#name = name;
  }

  async start(): Promise<void> {
    this.pair = await this.#world.pipeline(this.#name);
  }

  /** A new record comes through, after each earlier one exactly once. */
  async expectDelivery(): Promise<void> {
    const { kafka } = this.#world;
    this.#sent.push(JSON.stringify({ n: this.#sent.length }));
    await kafka.produce(this.pair.input, this.#sent.at(-1));
    expect(await kafka.values(this.pair.output, this.#sent.length)).toEqual(this.#sent);
  }

  /** And it is Ready. */
  async expectFlow(): Promise<void> {
    await this.expectDelivery();
    await this.#world.kube.until(this.pair.sub);
  }

  /** How often the worker has started it from its checkpoint, as it does after each aborted transaction. */
  starts(worker = "worker"): Promise<number> {
    return this.#world.processes
      .get(worker)
      .metric("millrace_pipeline_starts_total", `"${this.pair.output}"`);
  }
}
