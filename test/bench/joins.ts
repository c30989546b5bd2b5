/** What a join costs as its candidates and its state grow. */
import { setTimeout as sleep } from "node:timers/promises";
import type { MillraceProcess } from "../stack/millrace.ts";
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { millrace } from "./contenders.ts";
import { contest, time } from "./contest.ts";
import { anonymousMbOf, verdict } from "./measure.ts";
import { watchOutput } from "./watchers.ts";
import { JOIN, PAYMENTS } from "./workloads.ts";

export async function benchFirst(world: World): Promise<void> {
  const arena = await Arena.fill(world, { ...PAYMENTS, name: "candidates", size: 400_000 });
  const matching = (match: string, rowsEach: number) => async () =>
    time(
      arena,
      await millrace(arena, [{ query: JOIN, join: { after: "1m", match } }]),
      rowsEach * arena.data.size,
    );
  const [first, all] = await contest({ First: matching("First", 1), All: matching("All", 100) });
  const ratio = first.rate / all.rate;
  verdict(
    "First, with 100 candidates each",
    `${ratio.toFixed(1)} times the rate of All`,
    "10 or more",
    ratio >= 10,
  );
}

/** A join whose bounds are so wide that nothing expires, so its state is all of its input. */
export async function benchState(world: World): Promise<void> {
  const peaks = {};
  for (const size of [200_000, 2_000_000]) {
    const arena = await Arena.fill(world, { ...PAYMENTS, size });
    const contender = await millrace(arena, [{ query: JOIN, join: { before: "1d", after: "1d" } }]);
    const [worker] = (await contender.start()) as MillraceProcess[];
    const startedAt = performance.now();
    const peak = (peaks[`${arena.records} records`] = {
      heapMb: 0,
      lateLowMb: 0,
      anonymousMb: 0,
      seconds: 0,
    });
    const samples: number[] = [];
    const filling = watchOutput(arena, contender.outputs, size);
    while (!(await Promise.race([filling, sleep(100)]))) {
      const heapMb = (await worker.metric("nodejs_heap_size_used_bytes")) / 1e6;
      samples.push(heapMb);
      peak.heapMb = Math.max(peak.heapMb, Math.round(heapMb));
      peak.anonymousMb = Math.max(peak.anonymousMb, Math.round(anonymousMbOf(worker.pid)));
    }
    // A peak is mostly garbage. The least over the last third bounds what is in use.
    peak.lateLowMb = Math.round(Math.min(...samples.slice(-samples.length / 3)));
    peak.seconds = Math.round(performance.now() - startedAt) / 1000;
    await contender.clear();
  }
  console.table(peaks);
  const [small, large] = Object.values(peaks).map(({ heapMb }) => heapMb);
  verdict(
    "peak heap at ten times the state",
    `${(large / small).toFixed(2)} times`,
    "flat, which is under 1.5",
    large < 1.5 * small,
  );
}
