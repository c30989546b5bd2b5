/** Kafka refuses one tenant's records, or the markers of its transactions. */
import kafkajs from "kafkajs";
import { beforeAll, expect, test } from "vitest";
import { REFUSING_CONFIGS } from "../support/bad-neighbours.ts";
import { Bystander } from "../support/bystander.ts";
import { condition } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

// A refused marker leaves its mark on the broker, so this one is not shared.
const world = useWorld(["operator", "worker"], { kafka: {} });
const bystander = new Bystander(world);
const worker = () => world.processes.get("worker");
const failures = () => worker().metric("millrace_worker_transactions_total", "failed");

async function setConfig(topic: string, config: object): Promise<void> {
  await world.kafka.setOverrides(topic, { ...(await world.kafka.overrides(topic)), ...config });
  await expect.poll(() => world.kafka.overrides(topic)).toMatchObject(config);
}

async function troubleOf({ output }) {
  const stored = await world.kafka.consume(world.internal("checkpoints"));
  return JSON.parse(stored.findLast(({ key }) => key.startsWith(`${output}/`)).value).trouble;
}

beforeAll(() => bystander.start());

const cases = REFUSING_CONFIGS.flatMap((config, index) =>
  (["dead", "output"] as const).map((topic) => ({ config, topic, name: `${topic}${index}` })),
);

test.each(cases)(
  "$config on $topic, behind the operator's back, stops only its tenant",
  async ({ config, topic, name }) => {
    const pair = await world.pipeline(name, { filter: "n > 0" });
    const starts = await bystander.starts();
    await world.behindTheOperator(async () => {
      await setConfig(pair[topic], config);
      await world.kafka.produce(pair.input, "not JSON", JSON.stringify({ n: 1, pad: "a".repeat(100) }));
      await expect
        .poll(() => troubleOf(pair))
        .toMatchObject({
          shownAs: "InvalidConfig",
          message: expect.stringMatching(new RegExp(`With ${Object.keys(config)[0]} .* on ${pair[topic]};`)),
        });
    });
    await bystander.expectFlow();
    expect(await bystander.starts()).toBeLessThanOrEqual(starts + 1);
    await world.kube.delete(pair.sub);
    await bystander.expectFlow();
  },
);

test("a commit that the broker cannot finish holds up nobody else, and aborts nothing", async () => {
  const pair = await world.pipeline("unfinished");
  const before = [await bystander.starts(), await failures()];
  await world.behindTheOperator(async () => {
    // A batch of this one record fits, and the marker after it does not.
    await setConfig(pair.output, { "max.message.bytes": "75" });
    await world.kafka.produce(pair.input, "1");
    await expect.poll(() => worker().metric("millrace_pipeline_records_out_total", pair.output)).toBe(1);
    await bystander.expectDelivery();
    await expect.poll(() => troubleOf(pair)).toMatchObject({ shownAs: "InvalidConfig" });
  });
  await bystander.expectFlow();
  expect([await bystander.starts(), await failures()]).toEqual(before);
  await world.kube.delete(pair.sub);
});

test("a tenant whose writes are denied again and again makes its neighbours abort once at most", async () => {
  const { sub, input, output } = await world.pipeline("denied");
  const [starts, failed] = [await bystander.starts(), await failures()];
  const acl = {
    resourceType: kafkajs.AclResourceTypes.TOPIC,
    resourceName: output,
    resourcePatternType: kafkajs.ResourcePatternTypes.LITERAL,
    principal: "User:millrace",
    host: "*",
    operation: kafkajs.AclOperationTypes.WRITE,
    permissionType: kafkajs.AclPermissionTypes.DENY,
  };
  await world.kafka.admin((admin) => admin.createAcls({ acl: [acl] }));
  await expect.poll(() => world.kafka.acls("User:millrace")).toContain(`WRITE ${output}`);
  await world.kafka.produce(input, '{"n":1}');
  while ((await failures()) < failed + 6) await bystander.expectFlow();
  expect(condition(await world.kube.until(sub, "KafkaDenied")).message).toContain(output);
  expect(await bystander.starts()).toBeLessThanOrEqual(starts + 1);

  await world.kafka.admin((admin) => admin.deleteAcls({ filters: [acl] }));
  expect(await world.kafka.values(output, 1)).toEqual(['{"n":1}']);
  await world.kube.until(sub);
});
