/** Each way to log in, against a real broker. It has no authorizer, which is a case of its own. */
import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeAll, expect, inject, onTestFinished, test } from "vitest";
import { addresses } from "../../operator/cli/flag-values.ts";
import { Cluster } from "../../operator/kafka/cluster.ts";
import { attempt, run, tool } from "../stack/tools.ts";
import { condition, namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const SECRET = "s3cr3t-of-the-test";
const SESSION_MS = 3000;
const folder = join(inject("shared").folder, "secrets");
const file = (name) => join(folder, name);
const saved = (name, text) => (writeFileSync(file(name), text), file(name));

async function certify(name, ca?) {
  const signing = ca
    ? ["-CA", file(`${ca}.crt`), "-CAkey", file(`${ca}.key`), "-addext", "basicConstraints=CA:FALSE"]
    : [];
  await run(tool("openssl"), [
    ...["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", `/CN=${name}`],
    ...[
      "-addext",
      "subjectAltName=IP:127.0.0.1",
      "-keyout",
      file(`${name}.key`),
      "-out",
      file(`${name}.crt`),
      ...signing,
    ],
  ]);
}

beforeAll(async () => {
  mkdirSync(folder, { recursive: true });
  for (const [name, ca] of [
    ["ca"],
    ["other-ca"],
    ["broker", "ca"],
    ["client", "ca"],
    ["impostor", "other-ca"],
  ])
    await certify(name, ca);
  saved("broker.pem", readFileSync(file("broker.key"), "utf8") + readFileSync(file("broker.crt"), "utf8"));
});

const module = (name, options = "") => `org.apache.kafka.common.security.${name} required ${options};`;
const world = useWorld([], {
  kafka: {
    authorizer: false,
    listeners: { MTLS: "SSL", SECURE: "SASL_SSL" },
    formatArgs: [256, 512].flatMap((bits) => [
      "--add-scram",
      `SCRAM-SHA-${bits}=[name=scram,password=${SECRET}]`,
    ]),
    properties: {
      ...{ "ssl.keystore.type": "PEM", "ssl.keystore.location": file("broker.pem") },
      ...{ "ssl.truststore.type": "PEM", "ssl.truststore.location": file("ca.crt") },
      "listener.name.mtls.ssl.client.auth": "required",
      "listener.name.secure.scram-sha-512.connections.max.reauth.ms": String(SESSION_MS),
      "listener.name.secure.oauthbearer.connections.max.reauth.ms": "3600000",
      "listener.name.secure.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
      "listener.name.secure.plain.sasl.jaas.config": module(
        "plain.PlainLoginModule",
        `user_plain="${SECRET}"`,
      ),
      "listener.name.secure.scram-sha-256.sasl.jaas.config": module("scram.ScramLoginModule"),
      "listener.name.secure.scram-sha-512.sasl.jaas.config": module("scram.ScramLoginModule"),
      "listener.name.secure.oauthbearer.sasl.jaas.config": module(
        "oauthbearer.OAuthBearerLoginModule",
        'unsecuredLoginStringClaim_sub="broker"',
      ),
    },
  },
});

afterEach(() => Promise.all(world.processes.values().map((it) => it.stop())));

/** A token for Kafka's own validator of unsigned ones. */
function token(lifetimeSeconds) {
  const now = Math.floor(Date.now() / 1000);
  const parts = [{ alg: "none" }, { sub: SECRET, iat: now, exp: now + lifetimeSeconds }];
  return `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".")}.`;
}

const launch = (listener, flags) =>
  world.launch("all", "all", {
    ...{ "kafka-sasl-mechanism": undefined, "kafka-username": undefined, "kafka-password-file": undefined },
    ...{
      "kafka-bootstrap": world.ownKafka.bootstrap(listener),
      "kafka-ca-file": file("ca.crt"),
      "log-level": "debug",
    },
    ...flags,
  });

const password = (mechanism, user, text = `${SECRET}\n`) => ({
  "kafka-sasl-mechanism": mechanism,
  "kafka-username": user,
  "kafka-password-file": saved("password", text),
});
const bearer = (text) => ({
  "kafka-sasl-mechanism": "OAUTHBEARER",
  "kafka-token-file": saved("token", text),
});

async function expectRecordsToFlow(name) {
  const { sub, input, output } = await world.pipeline(name);
  await world.kafka.produce(input, name);
  expect(await world.kafka.values(output, 1)).toEqual([name]);
  expect(condition(await world.kube.get(sub), "WriteProtected")).toMatchObject({
    status: "False",
    reason: "NoAuthorizer",
  });
}

async function expectNowhere(...secrets) {
  const shown =
    world.processes.get("all").log +
    (await world.kubernetes.kubectl(["get", "millrace,events,configmaps", "-o", "json"]));
  for (const secret of secrets) expect(shown).not.toContain(secret);
}

test.each([
  ["PLAIN", "plain"],
  ["SCRAM-SHA-256", "scram"],
])("%s works over TLS with a private CA", async (mechanism, user) => {
  await launch("SECURE", password(mechanism, user));
  await expectRecordsToFlow(mechanism.toLowerCase());
  await expectNowhere(SECRET);
});

test("a wrong SCRAM-SHA-512 password is reported without being shown, and a rotated one is picked up", async () => {
  await launch("SECURE", password("SCRAM-SHA-512", "scram", "the-wrong-one"));
  expect(await world.kube.applyUntil(namespace("rotated"), "KafkaDenied")).toContain("refused the login");
  saved("password", SECRET);
  await expectRecordsToFlow("rotated");
  await expectNowhere(SECRET, "the-wrong-one");
});

test("an expired OAUTHBEARER token is refused, and a rotated one is picked up", async () => {
  const [expired, valid] = [token(-3600), token(3600)];
  await launch("SECURE", bearer(expired));
  await world.kube.applyUntil(namespace("oauth"), "KafkaDenied");
  saved("token", valid);
  await expectRecordsToFlow("oauth");
  await expectNowhere(expired, valid);
});

test("an OAuth client gets its tokens anew as they run out, and is told of a wrong secret", async () => {
  const issued = [];
  const issuer = createServer(async (request, response) => {
    const isKnown = request.headers.authorization === `Basic ${btoa(`client:${SECRET}`)}`;
    const isRight = (await text(request)) === "grant_type=client_credentials&scope=kafka";
    if (isKnown && isRight) issued.push(token(4));
    response.statusCode = isKnown && isRight ? 200 : 401;
    const refusal = { error: "invalid_client", error_description: request.headers.authorization };
    response.end(JSON.stringify(isKnown ? { access_token: issued.at(-1), expires_in: 3 } : refusal));
  });
  await once(issuer.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void issuer.close());
  await launch("SECURE", {
    ...password("OAUTHBEARER", "client", "the-wrong-one"),
    "kafka-token-url": `http://127.0.0.1:${issuer.address().port}/token`,
    "kafka-token-scope": "kafka",
    "kafka-sasl-extensions": "logicalCluster=lkc-1",
  });
  expect(await world.kube.applyUntil(namespace("client"), "KafkaDenied")).toContain(
    "401, with invalid_client",
  );
  saved("password", SECRET);
  await expectRecordsToFlow("client");
  await expect.poll(() => issued.length).toBeGreaterThan(3);
  await expectRecordsToFlow("refreshed");
  await expectNowhere(SECRET, btoa("client:the-wrong-one"), ...issued);
});

test("a client certificate works, a broker of another CA is not trusted, and rotated files are picked up", async () => {
  const mount = (ca, client) =>
    [
      [`${ca}.crt`, "mounted-ca"],
      [`${client}.crt`, "mounted-cert"],
      [`${client}.key`, "mounted-key"],
    ].forEach(([from, to]) => copyFileSync(file(from), file(to)));
  mount("other-ca", "impostor");
  await launch("MTLS", {
    "kafka-ca-file": file("mounted-ca"),
    "kafka-cert-file": file("mounted-cert"),
    "kafka-key-file": file("mounted-key"),
  });
  expect(await world.kube.applyUntil(namespace("mtls"), "KafkaUnavailable")).toContain("certificate");
  mount("ca", "client");
  await expectRecordsToFlow("mtls");
  await expectNowhere(readFileSync(file("client.key"), "utf8").split("\n")[1]);
});

test("a folder of CAs must have one, and any of them will do", async () => {
  const folder = file("authorities");
  mkdirSync(folder);
  const flags = { ...password("PLAIN", "plain"), "kafka-ca-file": undefined, "kafka-ca-dir": folder };
  await launch("SECURE", flags);
  expect(await world.kube.applyUntil(namespace("folder"), "KafkaUnavailable")).toContain(
    "has no *.crt; put the CA's certificate there",
  );
  copyFileSync(file("other-ca.crt"), join(folder, "ca.crt"));
  copyFileSync(file("ca.crt"), join(folder, "ca-earlier.crt"));
  await expectRecordsToFlow("folder");
});

function clusterAt(listener, settings) {
  const cluster = new Cluster({
    bootstrap: addresses(world.ownKafka.bootstrap(listener)),
    clientId: "test",
    ...settings,
  });
  onTestFinished(() => cluster.connections.close());
  return cluster;
}

test("a connection logs in again when its session has run out, with the secret as it is then", async () => {
  const sasl = { mechanism: "SCRAM-SHA-512", username: "scram", secretFile: saved("renewed", SECRET) };
  const cluster = clusterAt("SECURE", { tls: { caFile: file("ca.crt") }, sasl });
  const ask = () => Promise.all([1, 2, 3].map(() => cluster.describe([])));
  await ask();
  await sleep(SESSION_MS + 100);
  await ask();
  expect(cluster.connections.lastBrokenAt).toBe(-Infinity);
  saved("renewed", "revoked");
  await sleep(SESSION_MS + 100);
  await expect(cluster.describe([])).rejects.toMatchObject({ code: "SASL_AUTHENTICATION_FAILED" });
});

test("a broker that expects TLS is reported as such", async () => {
  await expect(clusterAt("MTLS", {}).describe([])).rejects.toThrow("it expects TLS");
});

test("a Metadata listener and brokers that disagree on TLS say what to change", async () => {
  const gateway = async (flags) => {
    await world.processes.get("gateway")?.stop();
    const kafka = { "kafka-bootstrap": world.ownKafka.bootstrap("SECURE"), "kafka-ca-file": file("ca.crt") };
    return world.launch("gateway", "gateway", { ...kafka, ...password("PLAIN", "plain"), ...flags });
  };
  const list = ({ metadataAddress }) => attempt(tool("kcat"), ["-b", metadataAddress, "-L", "-m", "1"]);
  await launch("SECURE", password("PLAIN", "plain"));
  const { input } = await world.pipeline("listed");

  const certificate = { "metadata-cert-file": file("broker.crt") };
  for (const [flags, advice] of [
    [{}, "give --metadata-cert-file, or name other brokers in --metadata-upstream"],
    [certificate, "Give both --metadata-cert-file and --metadata-key-file, or neither"],
  ]) {
    const refused = await gateway(flags);
    expect([await refused.exited, refused.log]).toEqual([1, expect.stringContaining(advice)]);
  }
  await (await gateway({ ...certificate, "metadata-key-file": file("broker.key") })).untilReady();

  const mistaken = await (
    await gateway({ "metadata-upstream": world.ownKafka.bootstrap("SECURE") })
  ).untilReady();
  await expect
    .poll(() => list(mistaken).then(() => mistaken.log))
    .toContain("check --metadata-upstream, and whether it uses TLS");
  const mended = await (await gateway({ "metadata-upstream": world.kafka.bootstrap })).untilReady();
  await expect.poll(async () => (await list(mended)).stdout).toContain(input);
});
