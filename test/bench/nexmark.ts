/** The manifests of examples/nexmark/, beside Flink SQL. */
import { kindGivenBy } from "../../operator/plan/definition.ts";
import { declareOrThrow } from "../support/offline.ts";
import type { World } from "../support/world.ts";
import { manifestsIn } from "../unit/suites/examples.ts";
import { Arena } from "./arena.ts";
import { flink, millrace } from "./contenders.ts";
import { contest, onFasterBackEnd, time } from "./contest.ts";
import { BACK_ENDS } from "./flink/job.ts";
import { NEXMARK_QUERIES } from "./flink/nexmark.ts";

const EVENTS = Number(process.env.BENCH_EVENTS ?? 1_000_000);
const CHOSEN = process.env.BENCH_QUERIES?.split(" ") ?? Object.keys(NEXMARK_QUERIES);
/** Flink gives a row only when such a window closes. */
const FINAL = ["q11", "q12"];

const { topics, specs } = manifestsIn("nexmark");
const tables: string[] = topics.filter(({ table }) => table).map(({ name }) => name);

export async function benchNexmark(world: World): Promise<void> {
  const names = topics.map(({ name }) => name);
  const fill = (name: string, size: number) =>
    Arena.fill(world, { name, size, topics: names, tables, writer: "Auctions" });
  const site = await fill("nexmark", EVENTS);
  // Without the bids there would be too few records to time.
  const sellers = await fill("sellers", 12 * EVENTS);
  const logs = [];
  for (const name of CHOSEN) {
    console.log(`\n## ${name}`);
    const ratio = await ratioOf(NEXMARK_QUERIES[name].topics.includes("bids") ? site : sellers, name);
    console.log(`${name}: ${ratio.toFixed(2)} times Flink's rate`);
    logs.push(Math.log(ratio));
  }
  const mean = Math.exp(logs.reduce((a, b) => a + b) / logs.length);
  console.log(`\nThe geometric mean of ${logs.length} queries is ${mean.toFixed(2)} times Flink's rate.`);
}

async function ratioOf(site: Arena, name: string): Promise<number> {
  const query = NEXMARK_QUERIES[name];
  const arena = await site.only(query.topics);
  const spec = { ...specs[name], namespace: arena.name, topic: undefined };
  if (FINAL.includes(name)) spec.window = { ...spec.window, emit: "Final" };
  const { definition } = declareOrThrow(spec, (source) =>
    tables.includes(source.name) ? "table" : "stream",
  );
  const kind = query.output.includes("PRIMARY KEY") ? "table" : "stream";
  const runFlink = async (backEnd = BACK_ENDS[0], patienceMs?: number) =>
    time(arena, await flink(arena, query, backEnd), { kind }, undefined, patienceMs);
  const [ours, theirs] = await contest({
    Millrace: async () => time(arena, await millrace(arena, [spec]), { kind: kindGivenBy(definition) }),
    Flink: query.isStateful ? onFasterBackEnd(runFlink) : runFlink,
  });
  return ours.rate / theirs.rate;
}
