import { afterAll, beforeAll, beforeEach, inject } from "vitest";
import { World, type WorldOptions } from "./world.ts";

/** The file's worlds that are running. Each needs a slot, and so an API server, to itself. */
const running: World[] = [];

/** A world for one test file, with these roles running. A test that fails prints their logs. */
export function useWorld(roles: Parameters<World["launch"]>[0][], options: WorldOptions = {}): World {
  const world = new World();
  const kafka = options.kafka && { keepsOldRecords: true, ...options.kafka };
  let place = 0;
  beforeAll(async () => {
    while (running[place] !== undefined) place++;
    running[place] = world;
    await world.start(
      { ...inject("shared"), slot: `${process.env.VITEST_POOL_ID}-${place}` },
      { ...options, kafka },
    );
    for (const role of roles) await world.launch(role);
    for (const launched of world.processes.values()) await launched.untilReady();
  });
  beforeEach(({ onTestFailed }) => {
    onTestFailed(() =>
      world.processes.forEach(({ name, log }) => console.log(`--- ${name}\n${log.slice(-4000)}`)),
    );
  });
  afterAll(async () => {
    await world.stop();
    if (running[place] === world) running[place] = undefined;
  });
  return world;
}
