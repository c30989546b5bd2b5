/** The operator and the worker log in as principals of their own here, and the worker starts with no rights. */
import kafkajs from "kafkajs";
import { beforeAll, expect, test } from "vitest";
import { aclsOf, sharedLoginAcls } from "../stack/rights.ts";
import { cloudEvent, GatewayClient } from "../support/gateway-client.ts";
import { condition, edited, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld([], {
  kafka: {},
  flags: {
    "resync-interval": "500ms",
    "worker-principal": "User:worker",
    "gateway-principal": "User:gateway",
  },
});

beforeAll(async () => {
  // The login that the other tests share may write everywhere, which would make it a foreign writer here.
  await world.kafka.admin((admin) => admin.deleteAcls({ filters: sharedLoginAcls("millrace") }));
  await world.launch("operator", "operator", world.login("operator"));
  await world.launch("worker", "worker", world.login("worker"));
});

const { AclResourceTypes: On, AclOperationTypes: Op } = kafkajs;
const grant = (user, role) => ({ access: [{ principal: `User:${user}`, role }] });
const write = async (user, topic) =>
  (await world.kafka.kcatAs(user, ["-P", "-t", topic, "-p", "0"], "x\n")).stderr;
const read = (user, topic) => world.kafka.kcatAs(user, ["-C", "-e", "-q", "-t", topic]);
const DENIED = "Topic authorization failed";

test("a tenant writes its own topics and reads its derived ones, which only Millrace writes", async () => {
  const { ns, sub, input, output, dead } = world.pair("shop");
  await world.kube.applyReady(edited(ns, grant("app", "ReadWrite")), sub);
  expect(await write("app", input)).toBe("");
  await expect.poll(async () => (await read("app", output)).stdout).toBe("x\n");
  for (const topic of [output, dead]) expect(await write("app", topic)).toContain(DENIED);
  expect((await read("other", input)).stderr).toContain(DENIED);
  expect(await world.kafka.acls("User:worker")).toEqual(
    expect.arrayContaining([output, dead].map((topic) => `DESCRIBE_CONFIGS ${topic}`)),
  );
  expect(condition(await world.kube.get(sub), "WriteProtected")).toMatchObject({
    status: "True",
    reason: "Protected",
  });

  await world.kube.applyReady(edited(ns, grant("app", "Read")));
  expect(await write("app", input)).toContain(DENIED);
  await world.kube.delete(ns);
  expect(await world.kafka.acls("User:app")).toEqual([]);
  await world.kube.until(sub, "NamespaceNotFound");
});

test("a derived topic is an ordinary one to Kafka's own tools, and a tenant's group can commit on it", async () => {
  const { ns, sub, input, output } = world.pair("plain");
  await world.kube.applyReady(edited(ns, grant("app", "Read")), sub);
  await world.kafka.produce(input, "1", "2");
  const { id } = (await world.kube.get(sub)).status.topic;
  expect(await world.kafka.tool("TopicCommand", ["--list"])).toContain(output);
  expect(await world.kafka.tool("TopicCommand", ["--describe", "--topic", output])).toContain(
    `TopicId: ${id}`,
  );

  const group = `${world.prefix}plain.readers`;
  const login = [
    ...["security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN"],
    'sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="app" password="app";',
  ].flatMap((it) => ["--command-property", it]);
  const args = [
    "--topic",
    output,
    "--group",
    group,
    "--from-beginning",
    "--max-messages",
    "2",
    "--isolation-level",
    "read_committed",
  ];
  expect(
    await world.kafka.tool(
      "consumer.ConsoleConsumer",
      [...args, ...login],
      undefined,
      world.kafka.saslBootstrap,
    ),
  ).toBe("1\n2\n");
  expect((await world.kafka.committedOffsets(group, output))[0]).toBeGreaterThanOrEqual(2);
  await world.kube.delete(ns);
});

test("shareWith grants Read to the grantee's principals until it is withdrawn, even by a spec that is otherwise refused", async () => {
  const sharing = namespace("owner", { topics: [{ name: "t", shareWith: ["guest"] }] });
  const [guest, topic] = [namespace("guest", grant("other", "ReadWrite")), world.topic("owner", "t")];
  await world.kube.applyReady(guest, sharing);
  expect((await read("other", topic)).code).toBe(0);
  expect(await write("other", topic)).toContain(DENIED);
  expect((await read("other", world.topic("owner", "events"))).stderr).toContain(DENIED);
  await world.kube.applyUntil(
    edited(sharing, { topics: [{ name: "t", config: { "retention.ms": { a: 1 } } }] }),
    "InvalidConfig",
  );
  expect((await read("other", topic)).stderr).toContain(DENIED);
  await world.kube.delete(guest);
});

test("a deleted ACL is made again, and one that Millrace did not make is never removed", async () => {
  const topic = world.topic("mended", "events");
  const [theirs, ours] = aclsOf("x", [[On.TOPIC, topic, Op.READ, Op.WRITE]]);
  await world.kafka.admin((admin) => admin.createAcls({ acl: [theirs] }));
  await expect.poll(() => world.kafka.acls("User:x")).toEqual([`READ ${topic}`]);
  const manifest = namespace("mended", grant("x", "ReadWrite"));
  await world.kube.applyReady(manifest);
  const granted = await world.kafka.acls("User:x");
  const readable = ["dead_letters", "detected_events", "events"].map((it) => world.topic("mended", it));
  expect(granted).toEqual([
    ...readable.map((it) => `DESCRIBE_CONFIGS ${it}`),
    `READ ${world.prefix}mended.`,
    ...readable.map((it) => `READ ${it}`),
    `WRITE ${world.prefix}mended.`,
    `WRITE ${topic}`,
  ]);

  const { filterResponses } = await world.kafka.admin((admin) => admin.deleteAcls({ filters: [ours] }));
  expect(filterResponses[0].matchingAcls).toHaveLength(1);
  await world.resyncs(2);
  await expect.poll(() => world.kafka.acls("User:x")).toEqual(granted);
  await world.kube.delete(manifest);
  expect(await world.kafka.acls("User:x")).toEqual([`READ ${topic}`]);
});

test("WriteProtected names a foreign ACL that allows writes, and Ready is unaffected", async () => {
  const { ns } = world.pair("open");
  const sub = subscription("a.b", { namespace: "open", source: { topic: "in" } });
  await world.kube.applyReady(ns, sub);
  const acl = aclsOf("rogue", [[On.TOPIC, world.topic("open", "a."), Op.ALL]]);
  await world.kafka.admin((admin) => admin.createAcls({ acl }));
  const protection = async () => condition(await world.kube.get(sub), "WriteProtected");
  await expect.poll(protection).toMatchObject({
    status: "False",
    reason: "ForeignAcl",
    message: expect.stringContaining("User:rogue All"),
  });
  expect(condition(await world.kube.get(sub)).status).toBe("True");
  await world.kafka.admin((admin) => admin.deleteAcls({ filters: acl }));
  await expect.poll(protection).toMatchObject({ status: "True" });
});

test("a gateway with a login of its own is granted what it needs, and may write only events", async () => {
  const gateway = await (await world.launch("gateway", "gateway", world.login("gateway"))).untilReady();
  const client = new GatewayClient(gateway.httpAddress, world.kubernetes.token());
  expect((await client.create("usage")).status).toBe(201);
  expect((await client.ingest("usage", cloudEvent("1"))).status).toBe(204);
  const [events, detected] = ["events", "detected_events"].map((it) => world.topic("usage", it));
  await expect
    .poll(async () => (await client.get(`/api/metadata?topic=${detected}`)).body.topics[0].sources)
    .toEqual([events]);
  expect(await write("gateway", detected)).toContain(DENIED);
  expect((await read("gateway", events)).stderr).toContain(DENIED);
});
