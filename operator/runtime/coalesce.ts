import { setImmediate } from "node:timers/promises";

interface Call<Item, Result> extends PromiseWithResolvers<Result> {
  item: Item;
}

/**
 * Turns a function of many items into a function of one. Calls made while a batch is under way share the
 * next batch, so a hundred reconciles cost a few requests. `run` returns one result per item, in order.
 */
export function coalesce<Item, Result>(
  run: (items: Item[]) => Promise<Result[]>,
  maxBatch = Infinity,
): (item: Item) => Promise<Result> {
  const waiting: Call<Item, Result>[] = [];
  let running = false;

  async function drain(): Promise<void> {
    running = true;
    await setImmediate();
    while (waiting.length > 0) {
      const calls = waiting.splice(0, maxBatch);
      try {
        const results = await run(calls.map((call) => call.item));
        calls.forEach((call, index) => call.resolve(results[index] as Result));
      } catch (error) {
        for (const call of calls) call.reject(error);
      }
    }
    running = false;
  }

  return (item) => {
    const call = { item, ...Promise.withResolvers<Result>() };
    waiting.push(call);
    if (!running) void drain();
    return call.promise;
  };
}
