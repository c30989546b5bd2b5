/** The workloads beside Kafka Streams and Flink, and then in Millrace alone at ten times the size. */
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { flink, kafkaStreams, millrace } from "./contenders.ts";
import { contest, onFasterBackEnd, time, type Figures } from "./contest.ts";
import { BACK_ENDS } from "./flink/job.ts";
import { FLINK_QUERIES } from "./flink/queries.ts";
import { verdict } from "./measure.ts";
import { queryOf, WORKLOADS } from "./workloads.ts";

const GROWTH = Number(process.env.BENCH_GROWTH ?? 10);

/** The workloads must have the same data set. */
export async function benchThroughput(world: World, names: string[]): Promise<void> {
  const { data } = WORKLOADS[names[0]];
  const arena = await Arena.fill(world, data);
  const medians: Record<string, Figures> = {};
  for (const name of names) medians[name] = await besidePeers(arena, name);
  if (GROWTH === 1) return;

  await arena.clear();
  // Large state is compared with a tenth of it.
  const isLarge = queryOf(names[0]) !== names[0];
  const scaled = (count: number) => Math.round(isLarge ? count / GROWTH : count * GROWTH);
  const liveRows = isLarge && data.liveRows ? scaled(data.liveRows) : data.liveRows;
  const other = await Arena.fill(world, { ...data, size: scaled(data.size), liveRows });
  for (const name of names) {
    const figures = await time(
      other,
      await millrace(other, WORKLOADS[name].specs),
      other.rows[queryOf(name)],
    );
    const [small, large] = isLarge ? [figures, medians[name]] : [medians[name], figures];
    const [longer, larger] = [large.totalSeconds / small.totalSeconds, large.anonymousMb / small.anonymousMb];
    const what = `${name} at ${GROWTH} times the input`;
    verdict(what, `${longer.toFixed(1)} times as long`, `${1.1 * GROWTH} or less`, longer <= 1.1 * GROWTH);
    verdict(what, `${larger.toFixed(2)} times the memory`, "1.5 or less", larger <= 1.5);
  }
}

async function besidePeers(arena: Arena, name: string): Promise<Figures> {
  const { specs, compared, isStateful, target = 1 } = WORKLOADS[name];
  const [rows, query] = [arena.rows[queryOf(name)], FLINK_QUERIES[name]];
  console.log(`\n## ${name}`);
  const runFlink = async (backEnd = BACK_ENDS[0], patienceMs?: number) =>
    time(arena, await flink(arena, query, backEnd), rows, compared, patienceMs);
  const [ours, theirs, flinks] = await contest({
    Millrace: async () => time(arena, await millrace(arena, specs), rows, compared),
    "Kafka Streams": async () => time(arena, await kafkaStreams(arena, name, specs.length), rows, compared),
    ...(query && { Flink: isStateful ? onFasterBackEnd(runFlink) : runFlink }),
  });
  if (flinks) {
    const [ratio, least] = [ours.rate / flinks.rate, isStateful ? 2 : 1];
    verdict(
      `${name} against Flink`,
      `${ratio.toFixed(2)} times the rate`,
      `${least} or more`,
      ratio >= least,
    );
  }
  const ratio = (figure: keyof Figures) => ours[figure] / theirs[figure];
  verdict(
    `${name} against Kafka Streams`,
    `${ratio("rate").toFixed(2)} times the rate`,
    `${target} or more`,
    ratio("rate") >= target,
  );
  if (isStateful) {
    const memory = ratio("anonymousMb");
    verdict(
      "peak memory without mapped files",
      `${memory.toFixed(2)} of Kafka Streams'`,
      "1 or less",
      memory <= 1,
    );
  }
  if (name === "filter") {
    const [memory, start] = [ratio("peakMb"), ratio("firstOutputSeconds")];
    verdict("peak memory", `${memory.toFixed(2)} of Kafka Streams'`, "half or less", memory <= 1 / 2);
    verdict(
      "start to first output",
      `${start.toFixed(2)} of Kafka Streams'`,
      "a third or less",
      start <= 1 / 3,
    );
  }
  return ours;
}
