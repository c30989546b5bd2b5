import { expect, test } from "vitest";
import { useWorld } from "../support/use-world.ts";
import { WILD_TIMESTAMP, WildTimestamp } from "../support/wild-timestamp.ts";

const world = useWorld(["operator", "worker"]);

test("a timestamp in nanoseconds, after one a little ahead, is a dead letter and stops nobody", async () => {
  const wild = new WildTimestamp(world);
  const [neighbour] = await Promise.all([world.pipeline("neighbour"), wild.declare()]);
  expect(await wild.send()).not.toContain(WILD_TIMESTAMP);

  await world.processes.get("worker").stop();
  await world.launch("worker");
  await world.kafka.produce(neighbour.input, '{"n":1}');
  expect(await world.kafka.values(neighbour.output, 1)).toEqual(['{"n":1}']);
  await wild.expectRecovery();
});
