import { beforeAll, expect, test } from "vitest";
import { CommitGate } from "../support/commit-gate.ts";
import { edited, materializedTopic } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const ROUNDS = Number(process.env.FAULT_ROUNDS ?? 1);
const RECORDS_PER_ROUND = 600_000;
/** These are committed before the crash. */
const HEAD = 10_000;

const world = useWorld([], { kafka: {} });
let gate: CommitGate;

beforeAll(async () => {
  gate = new CommitGate(world, "all");
  await (await world.launch("all", "all", {}, gate.nodeArgs)).untilReady();
});

test(
  "killing the only broker in the middle of a transaction repeats and loses nothing",
  { timeout: 300_000 * ROUNDS },
  async () => {
    const { sub, input, output } = await world.pipeline(
      "crash",
      { key: "id % 1000", topic: { partitions: 8 } },
      { partitions: 4 },
    );
    const chained = materializedTopic("chained", { namespace: "crash", query: "SELECT id FROM out" });
    await world.kube.applyReady(chained);
    const send = (ids) =>
      world.kafka.kcat(
        ["-P", "-t", input, "-X", "enable.idempotence=true"],
        ids.map((id) => `{"id":${id}}\n`).join(""),
      );

    for (let round = 0; round < ROUNDS; round++) {
      const ids = Array.from({ length: RECORDS_PER_ROUND }, (_, index) => round * RECORDS_PER_ROUND + index);
      await send(ids.slice(0, HEAD));
      await world.drain(output);
      await world.kube.applyUntil(edited(sub, { suspend: true }), "Suspended");
      await send(ids.slice(HEAD));
      await gate.crashInTransaction(
        output,
        () => world.kube.apply(sub),
        () => world.ownKafka.brokers[0].stop("SIGKILL"),
      );
      await world.ownKafka.start();
      await world.kube.until(sub);
    }

    for (const topic of [output, world.topic("crash", "chained")]) {
      const counts = async () => {
        const lines = (await world.kafka.kcat(["-C", "-e", "-q", "-t", topic])).trimEnd().split("\n");
        return { records: lines.length, distinct: new Set(lines).size };
      };
      const total = ROUNDS * RECORDS_PER_ROUND;
      await expect.poll(counts, { timeout: 120_000, interval: 1000 }).toMatchObject({ distinct: total });
      await world.drain(topic);
      expect(await counts()).toEqual({ records: total, distinct: total });
    }
  },
);

test("a worker that was idle when the broker died writes its last commit's markers again", async () => {
  const { input, output } = await world.pipeline("quiet");
  await world.kafka.produce(input, "1");
  await world.kafka.received(output, 1);
  await world.ownKafka.brokers[0].stop("SIGKILL");
  await world.ownKafka.start();
  // The record, its marker, and the marker again.
  await expect.poll(() => world.kafka.endOffsets(output)).toEqual([3]);
  await world.kafka.produce(input, "2");
  expect(await world.kafka.values(output, 2)).toEqual(["1", "2"]);
});
