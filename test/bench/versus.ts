/** This build's worker against another build's, in turn on the same records. */
import { globSync, statSync } from "node:fs";
import { join } from "node:path";
import { releasedProgram } from "../support/released.ts";
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { millrace } from "./contenders.ts";
import { contest, time } from "./contest.ts";
import { alternate, verdict } from "./measure.ts";
import { queryOf, WORKLOADS } from "./workloads.ts";

/** The base is the other build's `dist/main.js`. */
const { BENCH_BASE, BENCH_WORKLOADS = "filter join window" } = process.env;

const otherBuild = async () =>
  BENCH_BASE ? ["the base", BENCH_BASE] : ["the release", await releasedProgram()];

export async function benchVersus(world: World): Promise<void> {
  for (const name of BENCH_WORKLOADS.split(" ")) await compareBuilds(world, name);
}

/** What the window writes to its shuffle and its changelog. */
export async function benchBytes(world: World): Promise<void> {
  const { data, specs, compared } = WORKLOADS.window;
  const arena = await Arena.fill(world, data);
  const run = (program?: string) => async () => {
    const contender = await millrace(arena, specs, { program });
    // The operator trims a shuffle as it is read, so each file's greatest size counts.
    const sizes = new Map<string, number>();
    const files = join(
      world.folder,
      `kafka-0-data/*${contender.outputs[0]}*-{shuffle,changelog}-[0-9]/*.log`,
    );
    const measure = () => {
      for (const file of globSync(files))
        sizes.set(file, Math.max(sizes.get(file) ?? 0, statSync(file, { throwIfNoEntry: false })?.size ?? 0));
    };
    const measuring = setInterval(measure, 100);
    const clear = () => (measure(), clearInterval(measuring), contender.clear());
    await time(arena, { ...contender, clear }, arena.rows.window, compared);
    const mbOf = (role: string) =>
      [...sizes].reduce((sum, [file, size]) => sum + (file.includes(role) ? size / 1e6 : 0), 0);
    return { shuffleMb: mbOf("-shuffle-"), changelogMb: mbOf("-changelog-"), allMb: mbOf("") };
  };
  const [other, program] = await otherBuild();
  const runs = { "this build": run(), [other]: run(program) };
  const [now, before] = (await alternate(runs, { shuffleMb: 1, changelogMb: 1, allMb: 1 })).medians;
  const ratio = now.allMb / before.allMb;
  verdict("the window's bytes", `${ratio.toFixed(2)} of ${other}'s`, "a tenth or less", ratio <= 0.1);
}

export async function compareBuilds(world: World, name: string): Promise<void> {
  const { data, specs, compared } = WORKLOADS[name];
  const arena = await Arena.fill(world, { ...data, size: 3 * data.size });
  const run = (program?: string) => async () =>
    time(arena, await millrace(arena, specs, { program }), arena.rows[queryOf(name)], compared);
  const [other, program] = await otherBuild();
  const [now, before] = await contest({ "this build": run(), [other]: run(program) });
  const ratio = now.rate / before.rate;
  verdict(`the ${name}'s rate`, `${ratio.toFixed(2)} of ${other}'s`, "0.95 or more", ratio >= 0.95);
  await arena.clear();
}
