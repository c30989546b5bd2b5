/** The commands that read a cluster and its Kafka. */
import { readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { beforeAll, describe, test } from "vitest";
import { PROGRAM } from "../stack/millrace.ts";
import { attempt, BIN, tool } from "../stack/tools.ts";
import { CONTROL, folderWith, inBackground, inShell, jsonLines, millrace } from "../support/command-line.ts";
import { eventually } from "../support/kube-api.ts";
import { materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"]);
const env = () => ({ KUBECONFIG: world.kubernetes.kubeconfig(), KAFKA_BOOTSTRAP: world.kafka.bootstrap });
const cli = (...args) => millrace(args, { env: env() });
const json = async (...args) => JSON.parse((await cli(...args, "-o", "json")).stdout);
const records = async (...args) => jsonLines((await cli("tail", ...args, "-o", "json")).stdout);

const TEAM = { namespace: "team" };
const noIngest = { ingest: { enabled: false } };
const HOSTILE = "\x1b]0;title\x07\u009b2J\u202e\r\nnext";

const topics = [
  { name: "orders", partitions: 1 },
  { name: "odd", partitions: 1 },
  { name: "spread", partitions: 2 },
  { name: "live", partitions: 1 },
];
const shop = namespace(
  "shop",
  { ...noIngest, topics, access: [{ principal: "User:app", role: "Read" }] },
  TEAM,
);
const large = subscription(
  "large-orders",
  { namespace: "shop", source: { topic: "orders" }, filter: "total > 100" },
  TEAM,
);
const broken = materializedTopic("broken", { namespace: "shop", query: "SELECT * FROM nothing" }, TEAM);

beforeAll(async () => {
  await world.kube.addKubernetesNamespaces("team", "rival", "empty");
  await world.kube.applyReady(shop, large, namespace("quiet", noIngest));
  await world.kube.applyUntil(broken, "SourceNotFound");
  await world.kafka.produce(
    world.topic("shop", "orders"),
    '{"id":228930314431312345,"total":200.0}',
    ...[1, 2, 3, 4].map((id) => `{"id":${id},"total":"x"}`),
    { value: Buffer.of(0xff, 0x1b), key: HOSTILE, headers: { "millrace-reason": "Forged" } },
  );
  await world.untilStatus(large, { lag: 0, deadLetters: 5 });
});

describe.concurrent("status and graph", () => {
  test("status lists a Kubernetes namespace, and explains what is not ready", async ({ expect }) => {
    const [head, ...rest] = (await cli("status", "-n", "team")).stdout
      .split("\n")
      .map((line) => line.replace(/ +/g, " "));
    expect(head).toBe("NAMESPACE KIND NAME READY REASON TOPIC LAG DEAD-LETTERS");
    expect(rest).toEqual([
      "shop Namespace shop True Ready - - -",
      "shop MaterializedTopic broken False SourceNotFound - - -",
      `shop Subscription large-orders True Ready ${world.topic("shop", "large_orders")} 0 5`,
      "",
      expect.stringContaining("MaterializedTopic team/broken: There is no topic shop.nothing"),
      "",
    ]);
    expect(await cli("status", "-n", "empty")).toMatchObject({
      code: 0,
      stdout: "",
      stderr: expect.stringContaining("no Millrace resources"),
    });
  });

  test("the context gives the Kubernetes namespace, and -A gives all", async ({ expect }) => {
    expect((await json("status", "quiet")).resources).toMatchObject([{ name: "quiet", ready: "True" }]);
    expect(await cli("status", "large-orders")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("-A"),
    });
    expect((await json("-A", "status", "large-orders")).resources).toMatchObject([
      { kubernetesNamespace: "team", lag: 0, deadLetters: 5 },
    ]);
  });

  test("KUBECONFIG is merged, and --context and --kubeconfig choose, as with kubectl", async ({ expect }) => {
    const own = world.kubernetes.kubeconfig();
    const contexts = [{ name: "team", context: { cluster: "local", user: "admin", namespace: "team" } }];
    const first = join(
      folderWith({ config: JSON.stringify({ contexts, "current-context": "team" }) }),
      "config",
    );
    const status = (...args) =>
      millrace(["status", ...args], {
        env: { KUBECONFIG: ["/nonexistent", first, own, own].join(delimiter) },
      });
    expect((await status()).stdout).toContain("large-orders");
    expect((await status("--context", "local")).stdout).toContain("quiet");
    expect((await status("--kubeconfig", own)).stdout).toContain("quiet");
    expect(await status("--context", "typo")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("(team, local)"),
    });
    expect(await millrace(["status"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("There is no kubeconfig"),
    });
    expect(await status("--kubeconfig", world.kubernetes.kubeconfig("worker"))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("forbidden"),
    });
  });

  test("graph shows the cluster's lineage, with lag and trouble", async ({ expect }) => {
    const { stdout } = await cli("graph", "-n", "team");
    expect(stdout).toContain("shop.orders\n└── shop.large_orders  (Subscription large-orders, lag 0)\n");
    expect(stdout).toContain("└── shop.broken  (MaterializedTopic broken, SourceNotFound)\n");
  });

  test("kubectl runs it as a plugin", async ({ expect }) => {
    const [folder, { bin }] = [folderWith({}), JSON.parse(readFileSync("package.json", "utf8"))];
    expect(PROGRAM).toContain(bin["kubectl-millrace"]);
    symlinkSync(PROGRAM, join(folder, "kubectl-millrace"));
    const PATH = [folder, BIN, process.env.PATH].join(delimiter);
    const { stdout } = await attempt(tool("kubectl"), ["millrace", "status", "-n", "team"], {
      env: { ...env(), PATH },
    });
    expect(stdout).toContain("large-orders");
  });
});

describe.concurrent("tail", () => {
  test("a topic goes by its Kafka name without Kubernetes, and by its other names with it", async ({
    expect,
  }) => {
    const line = /^20\d\d-\S+Z {2}0:\d+ {2}null {2}\{"id":228930314431312345,"total":200.0\}\n$/;
    const direct = await millrace([
      "tail",
      world.topic("shop", "large_orders"),
      "--kafka-bootstrap",
      world.kafka.bootstrap,
    ]);
    expect(direct.stdout).toMatch(line);
    for (const name of ["shop.large_orders", "large-orders"])
      expect((await cli("tail", name)).stdout).toMatch(line);
  });

  test("a missing topic is explained, and not created", async ({ expect }) => {
    const name = world.topic("shop", "ordrs");
    expect(await cli("tail", name)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`did you mean ${world.topic("shop", "orders")}?`),
    });
    expect(await cli("tail", "broken")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("SourceNotFound"),
    });
    expect(await world.kafka.topics()).not.toContain(name);
  });

  test("a login needs Read on the topic, and no right to any group", async ({ expect }) => {
    const as = (user) => Object.entries(world.login(user)).map(([name, value]) => `--${name}=${value}`);
    const topic = `${world.prefix}lone`;
    await world.kafka.createTopic(topic);
    await world.kafka.produce(topic, "1");
    expect(await cli("tail", topic, ...as("other"))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("does not let this login read"),
    });
    const acl = {
      resourceType: 2,
      resourceName: topic,
      resourcePatternType: 3,
      principal: "User:other",
      host: "*",
      operation: 3,
      permissionType: 3,
    };
    await world.kafka.admin((admin) => admin.createAcls({ acl: [acl] }));
    await eventually(async () => expect(await records(topic, ...as("other"))).toMatchObject([{ value: 1 }]));
    expect(await records("shop.large_orders", ...as("app"))).toHaveLength(1);
  });

  test("only committed records count, and the newest are found behind aborted ones", async ({ expect }) => {
    const topic = world.topic("shop", "spread");
    const at = (n) => ({
      value: String(n),
      partition: n % 2,
      timestamp: String(Date.now() - 3_600_000 * (9 - n)),
    });
    await world.kafka.produce(topic, ...[1, 2, 3, 4, 5, 6].map(at));
    const producer = await world.kafka.producer({
      transactionalId: topic,
      idempotent: true,
      maxInFlightRequests: 1,
    });
    const begin = async (value) => {
      const transaction = await producer.transaction();
      await transaction.send({
        topic,
        messages: Array.from({ length: 40 }, () => ({ value, partition: 0 })),
      });
      return transaction;
    };
    await (await begin("aborted")).abort();
    const open = await begin("open");
    const values = async (...flags) => (await records(topic, ...flags)).map(({ value }) => value);
    expect(await values("--last", "3")).toEqual([4, 5, 6]);
    expect((await values("--from-beginning")).sort()).toEqual([1, 2, 3, 4, 5, 6]);
    expect((await values("--since", "4h30m")).sort()).toEqual([5, 6]);
    await open.abort().finally(() => producer.disconnect());
  });

  test("any bytes are shown safely, and its JSON takes them whole into preview", async ({ expect }) => {
    const topic = world.topic("shop", "odd");
    const binary = Buffer.of(0, 0xff, 0x1b, 0x9b);
    const values = [binary, HOSTILE, JSON.stringify({ a: HOSTILE }, null, 2), "", "null", null];
    await world.kafka.produce(
      topic,
      ...values.map((value, index) => ({
        value,
        key: index ? HOSTILE : binary,
        headers: { [HOSTILE]: binary },
      })),
    );
    const [text, lines] = [
      (await cli("tail", topic, "--headers")).stdout,
      (await cli("tail", topic, "-ojson")).stdout,
    ];
    expect(text + lines).not.toMatch(CONTROL);
    expect(text.trimEnd().split("\n")).toHaveLength(values.length);
    const base64 = binary.toString("base64");
    expect(jsonLines(lines)).toMatchObject([
      { key: { base64 }, valueBase64: base64, headers: [[HOSTILE, { base64 }]] },
      { key: HOSTILE, valueText: HOSTILE },
      { value: { a: HOSTILE } },
      { valueText: "" },
      { valueText: "null" },
      { value: null },
    ]);
    const cwd = folderWith({
      "m.json": JSON.stringify({ ...large, spec: { ...large.spec, filter: undefined } }),
    });
    const previewed = await millrace(["preview", "m.json", "--records", "--input", "orders=-"], {
      cwd,
      input: lines,
    });
    expect(jsonLines(previewed.stdout).map(({ value }) => value)).toEqual([
      binary.toString(),
      HOSTILE,
      { a: HOSTILE },
      "",
      null,
      null,
    ]);
  });

  test("--follow takes new records and new partitions, and ends when the topic is deleted", async ({
    expect,
    onTestFinished,
  }) => {
    const topic = `${world.prefix}followed`;
    await world.kafka.createTopic(topic, { numPartitions: 1 });
    await world.kafka.produce(topic, "0", "1");
    const tail = inBackground(["tail", topic, "-f", "--last=1", "-o=json"], env());
    onTestFinished(tail.stop);
    const until = (...values) =>
      eventually(() => expect(jsonLines(tail.stdout).map(({ value }) => value)).toEqual(values));
    await until(1);
    await world.kafka.produce(topic, "2");
    await world.kafka.admin((admin) => admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] }));
    await eventually(async () => expect(await world.kafka.endOffsets(topic)).toHaveLength(2));
    await world.kafka.produce(topic, { value: "3", partition: 1 });
    await until(1, 2, 3);
    await world.kafka.deleteTopic(topic);
    expect([await tail.code, tail.stderr]).toEqual([1, expect.stringContaining("has been deleted")]);
  });

  test("piped into head, it ends quietly", async ({ expect }) => {
    const topic = world.topic("shop", "live");
    await world.kafka.produce(topic, ...Array.from({ length: 5000 }, () => "x".repeat(100)));
    const piped = await inShell('"$@" | head -1', ["tail", topic, "--from-beginning", "-f"], { env: env() });
    expect(piped).toEqual({ code: 0, stdout: expect.stringContaining("  0:0  "), stderr: "" });
  });
});

describe.concurrent("dead-letters", () => {
  test("they are grouped by resource and reason, with the newest as samples", async ({ expect }) => {
    const resource = "Subscription team/large-orders";
    const sample = (id) => ({
      topic: world.topic("shop", "orders"),
      partition: 0,
      offset: id,
      value: { id },
      error: expect.stringContaining("::numeric"),
    });
    expect(await json("dead-letters", "shop", "--samples", "2")).toMatchObject({
      count: 5,
      groups: [
        { resource, reason: "EvaluationFailed", count: 4, samples: [sample(3), sample(4)] },
        { resource, reason: "InvalidJson", count: 1, samples: [{ key: HOSTILE, valueBase64: "/xs=" }] },
      ],
    });
    const { stdout } = await cli("dead-letters", "shop", "-n", "team");
    expect(stdout).toMatch(
      /^Subscription team\/large-orders {2}EvaluationFailed {2}4 records from [^]*base64:\/xs=\n\nshop has 5 dead letters.\n$/,
    );
    expect(stdout).not.toMatch(CONTROL);
  });

  test("a Namespace may have none, and a misspelt one is an error", async ({ expect }) => {
    expect(await cli("dead-letters", "quiet")).toEqual({
      code: 0,
      stdout: "quiet has 0 dead letters.\n",
      stderr: "",
    });
    expect(await world.kafka.topics()).not.toContain(world.topic("quiet", "dead_letters"));
    expect(await json("dead-letters", "shop", "--since", "1ms")).toMatchObject({ count: 0 });
    expect(await cli("dead-letters", "shpo")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("did you mean shop?"),
    });
  });
});

test("validate gives the reason and the message that the operator then gives", async ({ expect }) => {
  const RIVAL = { namespace: "rival" };
  const view = (name, from, spec = {}, metadata = {}) =>
    materializedTopic(name, { namespace: "mill", query: `SELECT * FROM ${from}`, ...spec }, metadata);
  const sound = [
    namespace("mill", { ...noIngest, topics: [{ name: "a.b" }, { name: "grain" }] }),
    namespace("bakery", noIngest),
    view("flour", "grain"),
  ];
  const faulty = [
    ["NamespaceConflict", namespace("mill", noIngest, RIVAL)],
    ["NotAllowed", namespace("greedy", { prefix: "pg." }, RIVAL)],
    [
      "NotAllowed",
      namespace("nosy", { ...noIngest, topics: [{ name: "x", external: "__consumer_offsets" }] }),
    ],
    [
      "InvalidConfig",
      namespace("leaky", { ...noIngest, topics: [{ name: "dead_letters", shareWith: ["*"] }] }),
    ],
    ["NotAllowed", view("outsider", "grain", {}, RIVAL)],
    ["NamespaceNotFound", view("homeless", "grain", { namespace: "nowhere" })],
    ["SourceNotFound", view("hungry", "oats")],
    ["NotShared", view("bread", "mill.flour", { namespace: "bakery" })],
    ["TopicConflict", view("a-b", "grain")],
    ["TopicConflict", view("flour-too", "grain", { topic: { name: "flour" } })],
    ["InvalidQuery", view("sorted", "grain ORDER BY 1")],
    ["InvalidConfig", view("timeless", "grain g JOIN flour f ON f.id = g.id")],
    ["Cycle", view("hen", "egg")],
    ["Cycle", view("egg", "hen")],
  ] as const;
  const manifests = faulty.map(([, manifest]) => manifest);
  const input = [...sound, ...manifests].map((it) => JSON.stringify(it)).join("\n---\n");
  const { faults } = JSON.parse(
    (await millrace(["validate", "-", "-o", "json", "--topic-prefix", world.prefix], { input })).stdout,
  );

  await world.kube.applyReady(...sound);
  await world.kube.apply(...manifests);
  expect(faults).toHaveLength(faulty.length);
  for (const [index, [reason, manifest]] of faulty.entries()) {
    const message = expect.stringContaining(await world.kube.applyUntil(manifest, reason));
    expect(faults[index]).toMatchObject({ line: 2 * (sound.length + index) + 1, reason, message });
  }
});
