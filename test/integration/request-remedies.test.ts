/** Each refusal of a request or a command is provoked, and then what its message says to do is done. */
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { beforeAll, describe, test } from "vitest";
import { folderWith, inShell, millrace } from "../support/command-line.ts";
import { cloudEvent, GatewayClient } from "../support/gateway-client.ts";
import { namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator", "worker", "gateway"]);
let admin: GatewayClient;

beforeAll(async () => {
  admin = new GatewayClient(world.processes.get("gateway").httpAddress, world.kubernetes.token());
  await world.kube.applyReady(
    namespace("keyed", {
      topics: [{ name: "events", config: { "cleanup.policy": "compact", "max.message.bytes": 100_000 } }],
    }),
  );
  await Promise.all(["shop", "keyed"].map((name) => admin.create(name)));
});

const EVENT = cloudEvent("1");
const TEXT = JSON.stringify(EVENT);
const event = (more) => ({ body: { ...EVENT, ...more } });
const typed = (type, body: unknown = EVENT) => ({ body, headers: { "content-type": type } });
const encoded = (encoding, body: unknown = TEXT) => ({ body, headers: { "content-encoding": encoding } });
const binary = (headers = {}) => ({
  body: "hello",
  headers: {
    "content-type": "text/plain",
    "ce-specversion": "1.0",
    "ce-id": "1",
    "ce-source": "s",
    "ce-type": "t",
    ...headers,
  },
});
const keyed = (more) => ({ ...event(more), query: "namespace=keyed" });
const LATIN = Buffer.from(JSON.stringify({ ...EVENT, data: "café" }), "latin1");
const [STRUCTURED, BATCH] = ["application/cloudevents+json", "application/cloudevents-batch+json"];

/** The message's advice, what provokes it, and then one request for each remedy. */
const REQUESTS = [
  ["use gzip, or none", encoded("br"), encoded("gzip", gzipSync(TEXT)), event({})],
  [
    "correct it, or the Content-Encoding",
    encoded("gzip"),
    encoded("gzip", gzipSync(TEXT)),
    encoded("identity"),
  ],
  [
    "different Namespaces; give one",
    { ...event({}), headers: { "om-namespace": "keyed" } },
    event({}),
    { ...event({}), query: "", headers: { "om-namespace": "keyed" } },
  ],
  ["create it, or correct the name", { ...event({}), query: "namespace=shpo" }, event({})],
  ["correct or remove it", { ...event({}), query: "namespace=shop&tenant=x" }, event({})],
  ["write it as type/subtype", typed("json", TEXT), typed("application/json")],
  ["use UTF-8", typed("application/json; charset=klingon"), typed("application/json; charset=UTF-8")],
  [
    "correct it, or the charset",
    typed("application/json; charset=utf-16le", Buffer.of(0, 0xd8, 0x20, 0)),
    typed("application/json; charset=iso-8859-1", LATIN),
  ],
  [
    `send ${STRUCTURED}, ${BATCH} or application/json, or put the attributes in ce- headers`,
    typed("text/plain"),
    typed(STRUCTURED),
    typed(BATCH, [EVENT]),
    event({}),
    binary(),
  ],
  ["send an event, or an array of them", { body: "" }, event({}), { body: [EVENT] }],
  [`send it as ${BATCH}`, typed(STRUCTURED, [EVENT]), typed(BATCH, [EVENT])],
  [`send it as ${STRUCTURED}`, typed(BATCH), typed(STRUCTURED)],
  ["send fewer at a time", { body: Array(10_001).fill(EVENT) }, { body: Array(100).fill(EVENT) }],
  ["is missing; add it", event({ id: undefined }), event({ id: "2" })],
  ["give it a value", event({ type: "" }), event({ type: "t" })],
  ["surrogate pair; remove it", event({ id: "a\u0000" }), event({ id: "a" })],
  ["a boolean; move it into data", event({ extra: {} }), event({ data: { extra: {} } })],
  [
    "give one of them",
    event({ data: 1, data_base64: "AA==" }),
    event({ data: 1 }),
    event({ data_base64: "AA==" }),
  ],
  [
    "use lower-case letters and digits, or move it into data",
    event({ userId: 1 }),
    event({ userid: 1 }),
    event({ data: { userId: 1 } }),
  ],
  ["use the body and its Content-Type", binary({ "ce-datacontenttype": "text/plain" }), binary()],
  ["correct its header", binary({ "ce-subject": "caf%E9" }), binary({ "ce-subject": "caf%C3%A9" })],
  ["is compacted; add it", keyed({ subject: undefined }), keyed({})],
  ["send less data", keyed({ data: "x".repeat(200_000) }), keyed({ data: "x" })],
];

describe.concurrent("the gateway", () => {
  const send = ({ body, headers, query = "namespace=shop" }) =>
    admin.call("POST", `/api/ingest?${query}`, body, headers);

  test.for(REQUESTS)("%s", async ([advice, broken, ...remedies], { expect }) => {
    expect((await send(broken)).body.detail).toContain(advice);
    for (const mended of remedies) expect((await send(mended)).status).toBe(204);
  });

  test("names a body and a method that work", async ({ expect }) => {
    const { detail } = (await admin.call("POST", "/api/namespaces", "shop")).body;
    expect((await admin.call("POST", "/api/namespaces", /such as (.*)\.$/.exec(detail)[1])).status).toBe(200);
    const [, method] = /use (\w+)/.exec(
      (await admin.call("PUT", "/api/ingest?namespace=shop", EVENT)).body.detail,
    );
    expect((await admin.call(method, "/api/ingest?namespace=shop", EVENT)).status).toBe(204);
  });
});

describe.concurrent("the command line", () => {
  const env = () => ({ KUBECONFIG: world.kubernetes.kubeconfig(), KAFKA_BOOTSTRAP: world.kafka.bootstrap });
  const cli = (...args) => millrace(args, { env: env() });
  const adviceOf = async (pattern, ...args) => pattern.exec((await cli(...args)).stderr)[1];

  test.for(["--foreign-topics", "--quotas"])("shows a value of %s that works", async (flag, { expect }) => {
    const example = await adviceOf(/such as (.*)\.$/m, "validate", "examples/shop.yaml", flag, "7");
    expect(await cli("validate", "examples/shop.yaml", flag, example)).toMatchObject({ code: 0 });
  });

  test("names a kubeconfig's contexts, and the flag for a kubeconfig", async ({ expect }) => {
    const context = await adviceOf(/its contexts \((\w+)/, "status", "--context", "nowhere");
    expect(await cli("status", "--context", context)).toMatchObject({ code: 0 });
    const [, flag] = /or give (\S+)\./.exec((await millrace(["status"])).stderr);
    expect(await millrace(["status", flag, env().KUBECONFIG])).toMatchObject({ code: 0 });
  });

  test("names the topics that a short name could mean, and the flag for a number of records", async ({
    expect,
  }) => {
    expect(await cli("tail", await adviceOf(/could be (\w+\.events)/, "tail", "events"))).toMatchObject({
      code: 0,
    });
    const flag = await adviceOf(/records in (\S+)\./, "tail", "shop.events", "-n", "5");
    expect(await cli("tail", "shop.events", flag, "5")).toMatchObject({ code: 0 });
  });

  test("says which of Kafka's flags is missing or too many", async ({ expect }) => {
    const flags = (given) =>
      Object.entries(given).flatMap(([name, value]) => (value ? `--${name}=${value}` : []));
    const tail = (more) => cli("tail", "shop.events", ...flags({ ...world.login("millrace"), ...more }));
    for (const [advice, broken] of [
      ["without --kafka-sasl-mechanism; name one", { "kafka-sasl-mechanism": undefined }],
      ["needs --kafka-username and --kafka-password-file", { "kafka-username": undefined }],
      ["--kafka-key-file, or neither", { "kafka-cert-file": "README.md" }],
      [
        "--kafka-tls is false; remove one or the other",
        { "kafka-tls": "false", "kafka-ca-file": "README.md" },
      ],
    ])
      expect((await tail(broken)).stderr).toContain(advice);
    expect(await tail({ "kafka-tls": "false" })).toMatchObject({ code: 0 });
  });

  test("shows how to check a Helm chart", async ({ expect }) => {
    const cwd = folderWith({
      "tenant/Chart.yaml": "apiVersion: v2\nname: tenant\nversion: 1.0.0\n",
      "tenant/templates/shop.yaml": readFileSync("examples/shop.yaml"),
    });
    const [, command] = /use (helm .*)$/m.exec((await millrace(["validate", "tenant"], { cwd })).stderr);
    expect(await inShell(command.replace("millrace", '"$@"'), [], { cwd })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("no faults"),
    });
  });
});
