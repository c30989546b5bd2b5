/** This build's worker against another build's, in turn on the same records. */
import { releasedProgram } from "../support/released.ts";
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { millrace } from "./contenders.ts";
import { contest, time } from "./contest.ts";
import { verdict } from "./measure.ts";
import { WORKLOADS } from "./workloads.ts";

/** The base is the other build's `dist/main.js`. */
const { BENCH_BASE, BENCH_WORKLOADS = "filter join window" } = process.env;

export async function benchVersus(world: World): Promise<void> {
  for (const name of BENCH_WORKLOADS.split(" ")) await compareBuilds(world, name);
}

export async function compareBuilds(world: World, name: string): Promise<void> {
  const { data, specs, compared } = WORKLOADS[name];
  const arena = await Arena.fill(world, { ...data, size: 3 * data.size });
  const run = (program?: string) => async () =>
    time(arena, await millrace(arena, specs, program), arena.rows[name], compared);
  const [other, program] = BENCH_BASE ? ["the base", BENCH_BASE] : ["the release", await releasedProgram()];
  const [now, before] = await contest({ "this build": run(), [other]: run(program) });
  const ratio = now.rate / before.rate;
  verdict(`the ${name}'s rate`, `${ratio.toFixed(2)} of ${other}'s`, "0.95 or more", ratio >= 0.95);
  await arena.clear();
}
