import { expect, test } from "vitest";
import { condition, edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

// No resync comes to the rescue: each change must wake the readers.
const world = useWorld(["all"], { flags: { "resync-interval": "1h" } });

test("the readers of a suspended or Stalled source say so, down a chain and across Namespaces", async () => {
  const { sub, input } = await world.pipeline("chain", { filter: "a > 0", onError: "Halt" });
  const topic = { shareWith: ["default"] };
  const near = materializedTopic("near", { namespace: "chain", query: "SELECT * FROM out", topic });
  const far = subscription("far", { namespace: "default", source: { namespace: "chain", topic: "near" } });
  const sibling = subscription("sibling", { namespace: "chain", source: { topic: "in" } });
  await world.kube.applyReady(near, far, sibling);
  const expectStall = async (reason: string) => {
    await world.kube.until(sub, reason);
    for (const reader of [near, far]) {
      await expect
        .poll(async () => condition(await world.kube.get(reader)))
        .toMatchObject({
          status: "False",
          reason: "SourceStalled",
          message: expect.stringContaining(
            `Subscription millrace/chain, which fills chain.out, is ${reason}`,
          ),
        });
    }
    expect(condition(await world.kube.get(sibling)).reason).toBe("Ready");
  };

  await world.kube.apply(edited(sub, { suspend: true }));
  await expectStall("Suspended");
  await world.kube.apply(edited(sub, { filter: "a >" }));
  await expectStall("InvalidQuery");
  await world.kube.applyReady(sub, near, far);

  await world.kafka.produce(input, "not JSON", '{"a":1}');
  await expectStall("Halted");
  await world.kube.applyReady(edited(sub, { onError: "DeadLetter" }), near, far);
  expect(await world.kafka.values(`${world.prefix}far`, 1)).toEqual(['{"a":1}']);
});

test("a reader of detected_events follows that pipeline, and not its Namespace's other topics", async () => {
  const ns = namespace("meter", { topics: [{ name: "bad", config: { "retention.ms": "abc" } }] });
  const reader = subscription("meter", { namespace: "meter", source: { topic: "detected_events" } });
  await world.kube.applyUntil(ns, "InvalidConfig");
  await world.kube.applyReady(reader);

  await world.kafka.deleteTopic(world.topic("meter", "events"));
  await world.kube.reconcileNow(ns);
  const { message } = condition(await world.kube.until(reader, "SourceStalled"));
  expect(message).toContain("Namespace millrace/meter, which fills meter.detected_events");
});

test("thirty self-joins in a chain, with a billion paths, all hear of their stalled source", async () => {
  const { sub } = await world.pipeline("diamonds", { topic: { name: "d0" } });
  await world.kube.applyUntil(edited(sub, { suspend: true }), "Suspended");
  const chain = Array.from({ length: 30 }, (_, index) =>
    materializedTopic(`d${index + 1}`, {
      namespace: "diamonds",
      query: `SELECT a.k FROM d${index} a JOIN d${index} b ON a.k = b.k`,
      join: { after: "1s" },
      suspend: index < 29,
    }),
  );
  await world.kube.apply(...chain);
  await world.kube.until(chain.at(-2), "Suspended");
  const loop = edited(sub, { source: { topic: "d30" }, rebuild: 1 });
  await world.kube.until(chain.at(-1), "SourceStalled");
  expect((await world.kube.applyUntil(loop, "Cycle")).split(" reads ")).toHaveLength(32);
});
