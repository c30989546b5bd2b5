/** `make bench`. Each benchmark gets new servers, which the workloads on one data set share. */
import { mkdtempSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { erase } from "../stack/daemon.ts";
import { World } from "../support/world.ts";
import { benchControl } from "./control.ts";
import { benchFormats } from "./formats.ts";
import { benchIngest } from "./ingest.ts";
import { benchFirst, benchState } from "./joins.ts";
import { benchLatency } from "./latency.ts";
import { benchImport, benchListener } from "./moving-in.ts";
import { benchNeighbours } from "./neighbours.ts";
import { benchNexmark } from "./nexmark.ts";
import { benchReplace } from "./replace.ts";
import { benchRestore } from "./restore.ts";
import { benchMeter, benchRows } from "./serving.ts";
import { benchHotKey, benchWorkers } from "./spread.ts";
import { benchUpdates } from "./tables.ts";
import { benchThroughput } from "./throughput.ts";
import { benchBytes, benchVersus } from "./versus.ts";
import { WORKLOADS } from "./workloads.ts";

const OTHERS = {
  nexmark: benchNexmark,
  "hot-key": benchHotKey,
  workers: benchWorkers,
  restore: benchRestore,
  bytes: benchBytes,
  updates: benchUpdates,
  formats: benchFormats,
  latency: benchLatency,
  first: benchFirst,
  state: benchState,
  ingest: benchIngest,
  rows: benchRows,
  meter: benchMeter,
  replace: benchReplace,
  listener: benchListener,
  import: benchImport,
  control: benchControl,
  neighbours: benchNeighbours,
  versus: benchVersus,
};
const ALL = Object.keys({ ...WORKLOADS, ...OTHERS });
const KAFKA = { fullSpeed: true, properties: { "log.segment.delete.delay.ms": "1000" } };

const chosen = process.argv.length > 2 ? process.argv.slice(2) : ALL;
if (!chosen.every((name) => ALL.includes(name))) throw new Error(`The benchmarks are ${ALL.join(", ")}.`);
console.log(`${availableParallelism()} cores, ${cpus()[0].model}, Node ${process.versions.node}`);
for (const names of Map.groupBy(chosen, (name) => WORKLOADS[name]?.data ?? name).values()) {
  const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
  const interrupt = () => erase(folder).then(() => process.exit(130));
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  try {
    console.log(`\n# ${names.join(", ")}`);
    await (OTHERS[names[0]] ?? benchThroughput)(await new World().start({ folder }, { kafka: KAFKA }), names);
  } finally {
    await erase(folder);
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  }
}
