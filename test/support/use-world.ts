import { afterAll, beforeAll, beforeEach, inject } from "vitest";
import { World, type WorldOptions } from "./world.ts";

/** A world for one test file, with these roles running. A test that fails prints their logs. */
export function useWorld(roles: Parameters<World["launch"]>[0][], options: WorldOptions = {}): World {
  const world = new World();
  beforeAll(async () => {
    await world.start(inject("shared"), options);
    for (const role of roles) await world.launch(role);
    for (const running of world.processes.values()) await running.untilReady();
  });
  beforeEach(({ onTestFailed }) => {
    onTestFailed(() =>
      world.processes.forEach(({ name, log }) => console.log(`--- ${name}\n${log.slice(-4000)}`)),
    );
  });
  afterAll(() => world.stop());
  return world;
}
