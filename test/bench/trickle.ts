import { Daemon } from "../stack/daemon.ts";
import { tool } from "../stack/tools.ts";
import { eventually } from "../support/kube-api.ts";
import type { Arena } from "./arena.ts";
import { median } from "./measure.ts";

/** A thousand orders a second into the arena's first topic, and how long each takes to become a committed row. */
export class Trickle {
  readonly #daemon: Daemon;

  constructor(arena: Arena, output: string) {
    this.#daemon = new Daemon(arena.world.folder, "trickle");
    this.#daemon.start(tool("java"), [
      "-XX:+UseSerialGC",
      ...arena.javaArgs("Trickle", arena.inputs[0], output),
    ]);
  }

  /** Over every order that was due in that time. It fails if one has no row. */
  between(from: number, to: number) {
    return eventually(() => {
      const { log, pid } = this.#daemon;
      if (pid === undefined) throw new Error(log.slice(-2000));
      const delays = [];
      for (const [, due, delay] of log.matchAll(/^row (\d+) (\d+)\n/gm))
        if (+due >= from && +due < to) delays.push(+delay);
      if (delays.length !== to - from) throw new Error(`${to - from - delays.length} rows are missing.`);
      delays.sort((a, b) => a - b);
      return {
        seconds: Math.round(delays.length / 1000),
        medianMs: median(delays),
        p99Ms: delays[Math.floor(delays.length * 0.99)],
        mostMs: delays.at(-1),
      };
    });
  }
}
