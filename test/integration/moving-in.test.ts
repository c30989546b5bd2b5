/** docs/moving-in.md, on a cluster that is in use, and what `doctor` and `import` say of others. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import kafkajs from "kafkajs";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { kafkaClient, withAdmin } from "../stack/kafka.ts";
import { aclsOf } from "../stack/rights.ts";
import { BIN, ROOT } from "../stack/tools.ts";
import { folderWith, inShell, millrace } from "../support/command-line.ts";
import { useWorld } from "../support/use-world.ts";

const { AclOperationTypes: Op, AclResourceTypes: On, ResourcePatternTypes, AclPermissionTypes } = kafkajs;
const world = useWorld(["all"], { kafka: {}, flags: { "resync-interval": "500ms" } });

const loginOf = (user: string) =>
  Object.fromEntries(
    Object.entries(world.login(user)).map(([flag, value]) => [
      `MILLRACE_${flag.replaceAll("-", "_").toUpperCase()}`,
      String(value),
    ]),
  );

test("the guide leads in and out again, and changes only what it says", async () => {
  const guide = readFileSync(join(ROOT, "docs/moving-in.md"), "utf8");
  const blocks = Array.from(guide.matchAll(/^```sh\n(.*?)^```/gms), ([, commands]) => commands);
  const cwd = folderWith({});
  const env = {
    ...loginOf("millrace"),
    KUBECONFIG: world.kubernetes.kubeconfig(),
    PATH: `${BIN}:${process.env.PATH}`,
  };
  const step = async () => {
    const done = await inShell(
      `set -e; program=("$@"); millrace() { "\${program[@]}" "$@"; }\n${blocks.shift()}`,
      [],
      { cwd, env },
    );
    expect(done).toMatchObject({ code: 0 });
    return done;
  };

  const topics = ["Payments-EU", "Payments-events", "Payments-no"];
  for (const topic of topics) await world.kafka.createTopic(topic, { numPartitions: 2 });
  await world.kafka.setOverrides(topics[0], { "retention.ms": "-1", "min.cleanable.dirty.ratio": "0.25" });
  const [prefixed] = aclsOf("other", [[On.TOPIC, "Payments-e", Op.WRITE]]);
  const [denied] = aclsOf("other", [[On.TOPIC, topics[0], Op.READ]]);
  const acl = [
    ...aclsOf("app", [
      [On.TOPIC, topics[0], Op.READ],
      [On.GROUP, "billing", Op.READ],
    ]),
    { ...prefixed, resourcePatternType: ResourcePatternTypes.PREFIXED },
    { ...denied, permissionType: AclPermissionTypes.DENY },
  ];
  await withAdmin(world.kafka.bootstrap, (admin) => admin.createAcls({ acl }));
  const sasl = { mechanism: "plain", username: "app", password: "app" } as const;
  const consumer = kafkaClient(world.kafka.saslBootstrap, { sasl }).consumer({
    groupId: "billing",
    maxWaitTimeInMs: 100,
  });
  const consumed = [];
  onTestFinished(() => consumer.disconnect());
  await consumer.subscribe({ topic: topics[0], fromBeginning: true });
  await consumer.run({
    eachMessage: async ({ message }) => void consumed.push(JSON.parse(String(message.value)).id),
  });
  const pay = async (id: number, amount: number) => {
    await world.kafka.produce(topics[0], JSON.stringify({ id, amount }));
    await expect.poll(() => consumed).toEqual(Array.from({ length: id + 1 }, (_, it) => it));
  };
  const estate = async () => ({
    topics: await Promise.all(
      topics.map(async (it) => [await world.kafka.overrides(it), await world.kafka.replicas(it)]),
    ),
    acls: await Promise.all(["User:app", "User:other"].map((it) => world.kafka.acls(it))),
  });
  await pay(0, 500);
  const [before, names] = [await estate(), await world.kafka.topics()];

  expect((await step()).stdout).toMatch(/^warning +replication +Millrace's own topics get 1 replica/m);
  const notes = (await step()).stderr.trimEnd().split("\n");
  expect(notes).toContain("Not carried over: the ACL that allows User:millrace READ on TOPIC * from *");
  expect(notes.filter((it) => !it.includes("TOPIC *"))).toEqual([
    "Not carried over: the ACL that denies User:other READ on TOPIC Payments-EU from *",
  ]);
  expect(await estate()).toEqual(before);
  await step();
  await world.resyncs(1);
  const adopted = await estate();
  expect([adopted.topics, (await world.kafka.topics()).sort()]).toEqual([before.topics, names.sort()]);
  expect(adopted.acls.map((acls, at) => acls.filter((it) => !before.acls[at].includes(it)))).toEqual([
    ["DESCRIBE_CONFIGS Payments-EU"],
    ["DESCRIBE_CONFIGS Payments-events", "WRITE Payments-events"],
  ]);

  await step();
  await pay(1, 5);
  await world.drain("Payments-Large");
  await step();
  await pay(2, 700);
  expect([await estate(), await world.kafka.values("Payments-Large"), blocks]).toEqual([
    before,
    ['{"id":0,"amount":500}'],
    [],
  ]);
});

test("doctor names the rights that a login lacks, a wrong password and a registry that is not there", async () => {
  const doctor = (user: string, ...args: string[]) => millrace(["doctor", ...args], { env: loginOf(user) });
  const { code, stdout } = await doctor(
    "throttled",
    "--schema-registry-url",
    `http://${world.kafka.bootstrap}`,
  );
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /^fault +rights .*Create on topics with the prefix om_; AlterConfigs.*Delete on groups.*Alter on the cluster/m,
  );
  expect(stdout).toMatch(
    /^fault +transactions .*Grant Write on transactional ids with the prefix _millrace.default./m,
  );
  expect(stdout).toMatch(/^fault +registry +No answer/m);
  expect((await doctor("nobody")).stdout).toMatch(/^fault +connection .*refused the login.*\n$/);
  expect((await doctor("millrace", "--internal-replication-factor", "2")).stdout).toMatch(
    /^fault +replication/m,
  );
});

const STRIMZI = `apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaTopic
metadata: { name: orders }
spec: { topicName: Orders_V1, partitions: 6, replicas: 3, config: { retention.ms: 7200000 } }
---
kind: List
items:
  - { kind: KafkaTopic, metadata: { name: events } }
  - { kind: KafkaTopic, metadata: { name: offsets }, spec: { topicName: __consumer_offsets } }
  - kind: KafkaUser
    metadata: { name: shop }
    spec:
      authentication: { type: tls }
      authorization:
        acls:
          - { resource: { type: topic, name: Orders, patternType: prefix }, operations: [Read, Describe] }
          - { resource: { type: topic, name: events }, operation: Write }
          - { resource: { type: topic, name: events }, operation: Read, host: 10.0.0.1 }
          - { resource: { type: group, name: shop-, patternType: prefix }, operations: [Read] }
`;

test("Strimzi's resources become a Namespace that grants no more than they did", async () => {
  const { stdout, stderr } = await millrace(["import", "-", "--name", "shop"], { input: STRIMZI });
  const own = { principal: "User:CN=shop", transactionalIds: [] };
  expect(parse(stdout).spec).toMatchObject({
    topics: [
      {
        name: "Orders_V1",
        adopt: true,
        partitions: 6,
        replicationFactor: 3,
        config: { "retention.ms": 7200000 },
      },
      { name: "events_topic", kafkaName: "events", adopt: true },
    ],
    access: [
      { ...own, role: "Read", topics: ["Orders_V1"], groups: ["shop-*"] },
      { ...own, role: "Write", topics: ["events_topic"], groups: [] },
    ],
  });
  expect(stderr.replaceAll("Not carried over: ", "").trimEnd().split("\n")).toEqual([
    "the credentials of the KafkaUser shop",
    "the topic __consumer_offsets, which is internal",
    "the ACL that allows User:CN=shop READ on TOPIC events from 10.0.0.1",
  ]);
  expect(await millrace(["validate", "-"], { input: stdout })).toMatchObject({ code: 0, stderr: "" });
  expect(await millrace(["import", "-"], { input: STRIMZI.replace("6", "six") })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("<stdin>:4: InvalidField: spec.partitions"),
  });
  const inLowerCase = STRIMZI.replace(/Kafka(Topic|User)/g, (kind) => kind.toLowerCase());
  expect((await millrace(["import", "-", "--name", "shop"], { input: inLowerCase })).stdout).toBe(stdout);
  expect(
    (await millrace(["import", "-"], { input: "kind: KafkaTopik\nmetadata: { name: a }" })).stderr,
  ).toContain("no document with kind: KafkaTopic. Passed over: the KafkaTopik a.");
});

test("more topics than a Namespace takes go into several", async () => {
  const items = Array.from({ length: 1001 }, (_, at) => ({
    kind: "KafkaTopic",
    metadata: { name: `t${at}` },
  }));
  const { stdout } = await millrace(["import", "-", "-o", "json"], {
    input: JSON.stringify({ kind: "List", items }),
  });
  expect(JSON.parse(stdout).items.map(({ metadata, spec }) => [metadata.name, spec.topics.length])).toEqual([
    ["imported", 1000],
    ["imported-2", 1],
  ]);
  expect(await millrace(["validate", "-"], { input: stdout })).toMatchObject({ code: 0 });
});
