import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Account, Scheduler } from "../../operator/worker/isolation/scheduler.ts";

/** The clock moves only by the work that is done, and by what the scheduler sleeps. */
beforeEach(() => void vi.useFakeTimers({ toFake: ["performance", "setTimeout", "clearTimeout"] }));
afterEach(() => void vi.useRealTimers());

/** Keeps each account busy with slices of its own length, and returns the time that each has got. */
async function share(scheduler: Scheduler, loads: [Account, number][], forMs: number): Promise<number[]> {
  const end = performance.now() + forMs;
  return Promise.all(
    loads.map(async ([account, sliceMs]) => {
      let usedMs = 0;
      for (; performance.now() < end; usedMs += sliceMs)
        await scheduler.run(account, () => vi.advanceTimersByTime(sliceMs));
      return usedMs;
    }),
  );
}

const about = (...values: number[]) => values.map((ms) => expect.toSatisfy((it) => Math.abs(it - ms) <= 20));

test("Namespaces share the time equally, and then their parts, whatever the number and the length of their slices", async () => {
  const [one, other] = [new Account(), new Account()];
  const loads = [
    [one, 1],
    [other, 2],
    [other, 5],
    [other, 8],
  ].map(([root, ms]) => [new Account(root), ms]);
  expect(await share(new Scheduler(), loads, 1200)).toEqual(about(600, 200, 200, 200));
});

test("a Namespace saves nothing up while it is idle, and a pool counts as the Namespaces in it", async () => {
  const [scheduler, early, pool] = [new Scheduler(), new Account(), new Account()];
  await share(scheduler, [[early, 2]], 5000);
  pool.pooled = 3;
  expect(
    await share(
      scheduler,
      [
        [early, 2],
        [pool, 2],
      ],
      400,
    ),
  ).toEqual(about(100, 300));
});

test("a Namespace rests after work that could not be cut short, but only beside a lighter one", async () => {
  const [scheduler, heavy, light] = [new Scheduler(), new Account(), new Account()];
  const work = (account, ms) => scheduler.run(account, () => vi.advanceTimersByTime(ms));
  await work(heavy, 100);
  expect(heavy.restsUntil).toBe(0);
  await work(light, 1);
  await work(heavy, 100);

  const order = [];
  const resting = work(heavy, 1).then(() => order.push("heavy"));
  for (let turn = 0; turn < 300; turn++) await work(light, 1).then(() => order.push("light"));
  await resting;
  expect(order.indexOf("heavy")).toBe(200);
});

test("a failure is its job's alone", async () => {
  const scheduler = new Scheduler();
  const jobs = [() => JSON.parse("{"), () => 1].map((work) => scheduler.run(new Account(), work));
  expect((await Promise.allSettled(jobs)).map(({ status }) => status)).toEqual(["rejected", "fulfilled"]);
});
