/** What one tenant, or a stranger, does to a gateway leaves the other tenants' requests alone. */
import kafkajs from "kafkajs";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { aclsOf } from "../stack/rights.ts";
import { cloudEvent, dial, GatewayClient, tokenWith, untilClosed } from "../support/gateway-client.ts";
import { useWorld } from "../support/use-world.ts";

const MIB = 1024 * 1024;
const world = useWorld(["operator", "gateway"]);
const buffered = () => world.processes.get("gateway").metric("millrace_gateway_buffered_bytes");
const statusOf = async (name, data?) => (await admin.ingest(name, cloudEvent("1", { data }))).status;
let admin: GatewayClient;

beforeAll(async () => {
  admin = new GatewayClient(world.processes.get("gateway").httpAddress, world.kubernetes.token());
  await Promise.all(["quiet", "hog", "refused", "tiny"].map((name) => admin.create(name)));
});

test("made-up tokens that take every turn for a review do not shut out a new caller", async () => {
  const rules = [{ verbs: ["create"], resources: ["kafkanamespaces/ingest"] }];
  const valid = await tokenWith(world.kube, "newcomer", { millrace: rules });
  const send = async (token) => {
    const socket = await dial(admin.address);
    const answer = untilClosed(socket).then((text) => text.split(" ")[1]);
    const head = new GatewayClient(admin.address, token).head(
      "quiet",
      "Connection: close",
      "Content-Length: 2",
    );
    await new Promise((sent) => socket.write(`${head}[]`, sent));
    return { answer };
  };

  // It answers no review until all have been asked for.
  world.kubernetes.apiServer.signal("SIGSTOP");
  const sent = [];
  try {
    for (let n = 0; n < 300; n++) sent.push(await send(`made-up-${n}`));
    sent.push(await send(valid));
    await admin.get("/openapi.json");
  } finally {
    world.kubernetes.apiServer.signal("SIGCONT");
  }
  expect(await Promise.all(sent.map(({ answer }) => answer))).toEqual([...Array(300).fill("401"), "204"]);
});

test("a tenant that has filled its part of the buffer leaves room for the others", async () => {
  const uploads = await Promise.all(Array.from({ length: 4 }, () => dial(admin.address)));
  onTestFinished(() => uploads.forEach((socket) => socket.destroy()));
  for (const socket of uploads)
    socket.write(admin.head("hog", `Content-Length: ${8 * MIB}`) + " ".repeat(8 * MIB - 10_000));
  await expect.poll(buffered).toBeGreaterThanOrEqual(32 * MIB - 40_000);
  const data = "x".repeat(500_000);
  expect([await statusOf("hog", data), await statusOf("quiet", data)]).toEqual([503, 204]);
});

test("a topic that Kafka refuses fails only its own requests", async () => {
  const right = [
    kafkajs.AclResourceTypes.TOPIC,
    world.topic("refused", "events"),
    kafkajs.AclOperationTypes.WRITE,
  ];
  const acl = aclsOf("millrace", [right]).map((it) => ({
    ...it,
    permissionType: kafkajs.AclPermissionTypes.DENY,
  }));
  await world.kafka.admin((kafka) => kafka.createAcls({ acl }));
  await expect.poll(() => statusOf("refused")).toBe(503);
  const names = Array(10).fill(["refused", "quiet"]).flat();
  expect(await Promise.all(names.map((name) => statusOf(name)))).toEqual(Array(10).fill([503, 204]).flat());
});

test("a topic that takes one event to a batch cannot pile batches up without bound", async () => {
  await world.kafka.setOverrides(world.topic("tiny", "events"), { "max.message.bytes": "300" });
  await expect.poll(() => statusOf("tiny", "x".repeat(300))).toBe(413);
  const events = JSON.stringify(Array(10_000).fill(cloudEvent("1")));
  // The first is still being written when the file's servers stop.
  const answers = [1, 2].map(() => admin.ingest("tiny", events).catch(() => undefined));
  expect(await Promise.race(answers)).toMatchObject({
    status: 503,
    body: { detail: expect.stringContaining("max.message.bytes may be too low") },
  });
  expect(await statusOf("quiet")).toBe(204);
});
