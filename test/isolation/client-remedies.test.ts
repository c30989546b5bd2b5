/** Refusals of a connection, a caller or a command are provoked, and then what each says to do is done. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, test } from "vitest";
import { folderWith, inBackground, millrace } from "../support/command-line.ts";
import { cloudEvent, dial, GatewayClient, tokenWith, untilClosed } from "../support/gateway-client.ts";
import { eventually } from "../support/kube-api.ts";
import { edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator", "worker", "gateway"]);
const bare = useWorld([], { bare: true });
const HOUR = 3_600_000;
const EVENT = cloudEvent("1");
let admin: GatewayClient;

beforeAll(async () => {
  admin = new GatewayClient(world.processes.get("gateway").httpAddress, world.kubernetes.token());
  await world.kube.addKubernetesNamespaces("elsewhere");
  await admin.create("shop");
});

describe.concurrent("the gateway", () => {
  const BODY = JSON.stringify(EVENT);
  const request = (...headers) =>
    admin.head("shop", "Connection: close", `Content-Length: ${BODY.length}`, ...headers) + BODY;
  const answerTo = async (text, address = admin.address) => {
    const socket = await dial(address);
    socket.write(text);
    return untilClosed(socket);
  };

  test.for([
    ["send fewer or shorter ones", () => request(`X: ${"x".repeat(20_000)}`), () => request("X: x")],
    ["check the client's protocol and port", () => request().replace("HTTP/1.1", "RTSP/9"), request],
    ["send less at a time", () => request().replace(/Length: \d+/, "Length: 9000000"), request],
  ])("%s", async ([advice, broken, mended], { expect }) => {
    expect(await answerTo(broken())).toContain(advice);
    expect(await answerTo(mended())).toMatch(/^HTTP\/1.1 204/);
  });

  test("a request that takes too long, and one that ends early", async ({ expect }) => {
    const { httpAddress } = await (
      await world.launch("gateway", "hasty", { "client-timeout": "2s" })
    ).untilReady();
    const unfinished = request().replace(/Length: \d+/, "Length: 9000");
    expect(await answerTo(unfinished, httpAddress)).toContain("2000 ms; send less at a time");
    const socket = await dial(admin.address);
    expect(await untilClosed(socket.end(unfinished))).toContain("ends too early; send it again");
    await eventually(async () => expect(await answerTo(request(), httpAddress)).toMatch(/^HTTP\/1.1 204/));
  });

  test("a malformed request is sent to a document that has the right path", async ({ expect }) => {
    const [, document] = /see (\S+)\.$/.exec((await admin.get("/api/names%paces")).body.detail);
    const path = Object.keys((await admin.get(document)).body.paths).find((it) => it.includes("names"));
    expect((await admin.get(path)).status).toBe(200);
  });

  test("a caller with no token, a bad one, or no Role", async ({ expect }) => {
    const as = (token?) => new GatewayClient(admin.address, token).ingest("shop", EVENT);
    expect((await as()).body.detail).toContain("send a Kubernetes one, as Authorization: Bearer <token>");
    expect((await as("expired")).body.detail).toContain("get a new one");
    const { detail } = (await as(await tokenWith(world.kube, "without", {}))).body;
    const [, verb, resource, name] =
      /lacks (\w+) on (\S+) for (\w+), in the API group millrace.dev; have a Role/.exec(detail);
    const rule = { verbs: [verb], resources: [resource], resourceNames: [name] };
    expect((await as(await tokenWith(world.kube, "with", { millrace: [rule] }))).status).toBe(204);
  });

  test("a Namespace that takes no events", async ({ expect }) => {
    const closed = namespace("closed", { ingest: { enabled: false } });
    const ingest = () => admin.ingest("closed", EVENT);
    await world.kube.applyReady(closed);
    await eventually(async () => expect((await ingest()).body.detail).toContain("check its spec.ingest"));
    await world.kube.applyReady(edited(closed, { ingest: { enabled: true } }));
    await eventually(async () => expect((await ingest()).status).toBe(204));
  });

  test("a name that is taken", async ({ expect }) => {
    await world.kube.applyReady(namespace("theirs", {}, { namespace: "elsewhere" }));
    expect((await admin.create("theirs")).body.detail).toContain("is taken; choose another");
    await eventually(async () => expect((await admin.create("ours")).body.ready).toBe(true));
    expect((await admin.ingest("ours", EVENT)).status).toBe(204);
  });
});

describe.concurrent("the command line", () => {
  const env = () => ({ KUBECONFIG: world.kubernetes.kubeconfig(), KAFKA_BOOTSTRAP: world.kafka.bootstrap });
  const cli = (...args) => millrace(args, { env: env() });

  test("a login that may not read", async ({ expect }) => {
    const { ns, input } = world.pair("guarded");
    await world.kube.applyReady(edited(ns, { access: [{ principal: "User:app", role: "Read" }] }));
    await world.kafka.produce(input, "seen");
    const tailAs = (user) =>
      cli(
        "tail",
        "guarded.in",
        ...Object.entries(world.login(user)).map(([name, value]) => `--${name}=${value}`),
      );
    expect((await tailAs("other")).stderr).toContain("use a principal from the Namespace's access");
    await eventually(async () => expect((await tailAs("app")).stdout).toContain("seen"));
  });

  test("a topic that gets more partitions under a query", async ({ expect, onTestFinished }) => {
    const { ns, input } = world.pair("growing");
    await world.kube.applyReady(ns);
    await world.kafka.produce(input, '{"n":1}');
    const args = ["query", "growing", 'SELECT n FROM "in"'];
    const following = inBackground([...args, "--follow"], env());
    onTestFinished(following.stop);
    await eventually(() => expect(following.stdout).toContain('{"n":1}'));
    await world.kube.applyReady(world.pair("growing", {}, { partitions: 2 }).ns);
    expect([await following.code, following.stderr]).toEqual([
      1,
      expect.stringContaining("more partitions; run the command again"),
    ]);
    await world.kafka.produce(input, { partition: 1, value: '{"n":2}' });
    expect((await cli(...args)).stdout).toContain('{"n":2}');
  });

  test("a name in another Kubernetes namespace, or in two", async ({ expect }) => {
    const twin = (name, place) => {
      const { ns, sub } = world.pair(name);
      const metadata = { namespace: place };
      return [namespace(name, ns.spec, metadata), subscription("twin", sub.spec, metadata)];
    };
    await world.kube.addKubernetesNamespaces("east", "west");
    await world.kube.applyReady(...twin("east", "east"), ...twin("west", "west"));
    expect((await cli("status", "twin")).stderr).toContain("or use -n or -A");
    for (const flags of [["-n", "east"], ["-A"]])
      expect(await cli("status", "twin", ...flags)).toMatchObject({ code: 0 });
    const [, topic] = /write (\S+) or/.exec((await cli("explain", "twin")).stderr);
    expect((await cli("explain", topic)).stdout).toContain("has had no record");
    for (const command of ["explain", "tail"]) {
      expect((await cli(command, "twin", "-n", "elsewhere")).stderr).toContain(
        "give its Kubernetes namespace in -n",
      );
      expect(await cli(command, "twin", "-n", "west")).toMatchObject({ code: 0 });
    }
  });

  test("a watermark that waits for a newer record, and one that waits for another resource", async ({
    expect,
  }) => {
    const { ns, input } = world.pair("timed");
    const count = (name, from, size) =>
      materializedTopic(name, {
        ...{ namespace: "timed", query: `SELECT count(*) AS n FROM ${from}`, topic: { partitions: 1 } },
        ...{ window: { size, emit: "Final" }, grace: "10s", idleAfter: "Never" },
      });
    await world.kube.applyReady(ns, count("minutes", '"in"', "1m"), count("hours", "minutes", "1h"));
    const send = (time) => world.kafka.produce(input, { value: "{}", timestamp: String(time) });
    const advice = (name, pattern) =>
      eventually(async () => {
        const { stdout } = await cli("explain", name);
        expect(stdout).toMatch(pattern);
        return pattern.exec(stdout)[1];
      });
    const newerRecord = /to reach (\S+), and partition 0 .* send it a record that is 10s newer still/;
    await send((Math.floor(Date.now() / HOUR) - 3) * HOUR);
    await send(Date.parse(await advice("minutes", newerRecord)) + 10_000);
    expect(await world.kafka.values(world.topic("timed", "minutes"), 1)).toEqual(['{"n":1}']);
    await advice(await advice("hours", /run millrace explain (\S+) to see what that waits for/), newerRecord);
  });

  test("a cluster with no CRDs", async ({ expect }) => {
    const KUBECONFIG = bare.kubernetes.kubeconfig();
    const status = () => millrace(["status"], { env: { KUBECONFIG } });
    expect((await status()).stderr).toContain("install Millrace, or choose another --context");

    const [config, other] = [KUBECONFIG, env().KUBECONFIG].map((it) => JSON.parse(readFileSync(it, "utf8")));
    config.clusters.push({ ...other.clusters[0], name: "other" });
    config.users.push({ ...other.users[0], name: "other" });
    config.contexts.push({
      name: "other",
      context: { cluster: "other", user: "other", namespace: "millrace" },
    });
    const both = join(folderWith({ config: JSON.stringify(config) }), "config");
    expect((await cli("status", "--kubeconfig", both, "--context", "other")).stdout).toContain("shop");

    await bare.kubernetes.kubectl(["apply", "--server-side", "-f", "crds"]);
    await eventually(async () => expect(await status()).toMatchObject({ code: 0 }));
  });
});

test("a spec that the operator has not seen, and a pipeline with no worker", async ({ expect }) => {
  const { ns, sub, input, output } = world.pair("waiting");
  const explain = async () =>
    (await millrace(["explain", "waiting", "--kubeconfig", world.kubernetes.kubeconfig()])).stdout;
  for (const role of ["worker", "operator"]) await world.processes.get(role).stop();
  await world.kube.apply(ns, sub);
  expect(await explain()).toContain("if that lasts, check that it runs");
  await world.launch("operator");
  await expect.poll(explain).toContain("start one with millrace worker");
  await world.launch("worker");
  await world.kafka.produce(input, "1");
  expect(await world.kafka.values(output, 1)).toEqual(["1"]);
});

test("a gateway that lacks an address", async ({ expect }) => {
  const launch = (...lacking) =>
    world.launch("gateway", "lacking", Object.fromEntries(lacking.map((it) => [it, undefined])));
  for (const [advice, ...lacking] of [
    ["Give Kafka's address in --kafka-bootstrap", "kafka-bootstrap"],
    ["Give the gateway --http-address, --metadata-address, or both", "http-address", "metadata-address"],
  ]) {
    const refused = await launch(...lacking);
    expect([await refused.exited, refused.log]).toEqual([1, expect.stringContaining(advice)]);
  }
  for (const lacking of ["http-address", "metadata-address"])
    await (await (await launch(lacking)).untilReady()).stop();
});
