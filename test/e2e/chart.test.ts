/** The life of one installation, by the commands in docs/install.md. Each test goes on from the one before. */
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, inject, test } from "vitest";
import { parse } from "yaml";
import { withAdmin } from "../stack/kafka.ts";
import { sharedLoginAcls, STANDING_ACLS } from "../stack/rights.ts";
import { attempt, BIN, run, tool } from "../stack/tools.ts";
import { selfSigned } from "../support/certificates.ts";
import {
  blocksOf,
  CHART,
  dashboardQueries,
  documentsOf,
  find,
  MONITORING,
  render,
} from "../support/chart.ts";
import { Kubelet } from "../support/kubelet.ts";
import { condition, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const keys = join(inject("shared").folder, "chart-keys");
const pem = (name) => readFileSync(join(keys, name), "utf8");
const USERS = ["millrace-operator", "millrace-worker", "millrace-gateway"];

beforeAll(async () => {
  await Promise.all([selfSigned(keys, "broker"), selfSigned(keys, "millrace")]);
  writeFileSync(join(keys, "broker.pem"), pem("broker.key") + pem("broker.crt"));
});

const world = useWorld([], {
  bare: true,
  kafka: {
    listeners: { SCRAM: "SASL_SSL", MTLS: "SSL" },
    formatArgs: USERS.flatMap((user) => ["--add-scram", `SCRAM-SHA-512=[name=${user},password=${user}-pw]`]),
    properties: {
      ...{ "ssl.keystore.type": "PEM", "ssl.keystore.location": join(keys, "broker.pem") },
      ...{ "ssl.truststore.type": "PEM", "ssl.truststore.location": join(keys, "millrace.crt") },
      "listener.name.mtls.ssl.client.auth": "required",
      "listener.name.scram.sasl.enabled.mechanisms": "SCRAM-SHA-512",
      "listener.name.scram.scram-sha-512.sasl.jaas.config":
        "org.apache.kafka.common.security.scram.ScramLoginModule required;",
    },
  },
});
const kubelet = new Kubelet(world);

beforeAll(() => kubelet.start());
afterAll(() => kubelet.stop());
beforeEach(({ onTestFailed }) =>
  onTestFailed(async () => {
    for (const { name, ready, addresses, process } of kubelet.pods)
      console.log(`--- ${name} at ${addresses.health}, ready: ${ready}\n${process.log.slice(-2000)}`);
    console.log(await kubectl("get deployments,statefulsets,replicasets,pods --all-namespaces"));
    console.log(world.kubernetes.controllers.log.slice(-4000));
  }),
);

const env = () => ({
  PATH: `${BIN}:${process.env.PATH}`,
  HOME: world.folder,
  // As a user's would, it dates from before the CRDs.
  KUBECACHEDIR: join(world.folder, "kubectl-cache"),
  KUBECONFIG: world.kubernetes.kubeconfig(),
  IMAGE: "registry.example.com/millrace",
  KAFKA: world.kafka.bootstrap,
});
const follow = (heading, block = 0) =>
  run("sh", ["-ec", blocksOf("install.md", heading)[block]], { env: env() });
const helm = (args, values = {}) =>
  attempt(tool("helm"), [...args, "--values=-"], { env: env(), input: JSON.stringify(values) });
const kubectl = (command, input?) => world.kubernetes.kubectl(command.split(" "), input);
const list = async (what) => JSON.parse(await kubectl(`get ${what} -o json`)).items;
const components = () => kubelet.pods.map(({ component }) => component).sort();

async function may(user, verb, resource, inNamespace = "millrace") {
  const [name, group = ""] = resource.split(/\.(.*)/);
  const [plural, subresource] = name.split("/");
  const resourceAttributes = { verb, group, resource: plural, subresource, namespace: inNamespace };
  const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
  return (await world.kube.call("POST", path, { spec: { user, resourceAttributes } })).status.allowed;
}

const EVENT = { specversion: "1.0", id: "1", source: "test", type: "call", subject: "s" };

/** The status that a gateway gives a ServiceAccount. */
async function post(account, path, body) {
  const { http } = kubelet.pods.find(({ component }) => component === "gateway").addresses;
  const token = (await kubectl(`create token ${account}`)).trim();
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  return (await fetch(`http://${http}${path}`, { method: "POST", headers, body: JSON.stringify(body) }))
    .status;
}

let sent = 0;
const sendOrder = () =>
  world.kafka.produce(
    "om_shop_orders",
    JSON.stringify({ id: ++sent, country: "DE", total: 200, customer: { id: "c" } }),
  );

async function expectEachOrderOnce() {
  await sendOrder();
  const values = await world.kafka.values("om_billing_german_orders", sent);
  const ids = values.map((value) => JSON.parse(value).id).sort((a, b) => a - b);
  expect(ids).toEqual(Array.from({ length: sent }, (_, at) => at + 1));
}

/** Upgrades to one of the page's two sets of values for Strimzi. */
async function upgradeToStrimzi(block, listener, more, chart = CHART) {
  const values = { ...parse(blocksOf("install.md", "Strimzi")[block]), ...more };
  values.kafka.bootstrap = world.ownKafka.bootstrap(listener);
  const upgrading = helm(["upgrade", "millrace", chart, "--wait"], values);
  await sendOrder();
  expect(await upgrading).toMatchObject({ code: 0 });
}

test("the chart and the examples reach Ready, in pods that the restricted profile admits", async () => {
  await kubectl("create namespace millrace");
  await kubectl("label namespace millrace pod-security.kubernetes.io/enforce=restricted");
  await kubectl("api-resources");
  const notes = await follow("Install the chart");
  expect(kubelet.pods.map(({ serviceAccount, ready }) => [serviceAccount, ready]).sort()).toEqual(
    USERS.toSorted().flatMap((account) => Array(2).fill([account, true])),
  );
  await run("sh", ["-ec", /^ +(kubectl .* wait .*)$/m.exec(notes)[1]], { env: env() });
  expect(await follow("Make a Subscription")).toMatch(/^german-orders +True +Ready/m);
  await expectEachOrderOnce();
  await expect
    .poll(async () =>
      (await list("pdb")).map(({ status }) => [status.currentHealthy, status.disruptionsAllowed]),
    )
    .toEqual(Array(3).fill([2, 1]));
});

test("a role has no right of another's, and none reads Secrets", async () => {
  const holders = async (...action: [string, string, string?]) => {
    const answers = await Promise.all(
      USERS.map((it) => may(`system:serviceaccount:millrace:${it}`, ...action)),
    );
    return USERS.filter((_, at) => answers[at]).map((it) => it.replace("millrace-", ""));
  };
  expect(await holders("list", "configmaps")).toEqual(["operator", "worker", "gateway"]);
  expect(await holders("list", "configmaps", "default")).toEqual([]);
  expect(await holders("update", "configmaps")).toEqual(["operator"]);
  expect(await holders("list", "subscriptions.millrace.dev", "default")).toEqual(["operator"]);
  expect(await holders("create", "tokenreviews.authentication.k8s.io", "")).toEqual(["gateway"]);
  expect(await holders("create", "kafkanamespaces.millrace.dev", "default")).toEqual([]);
  expect(await holders("delete", "kafkanamespaces.millrace.dev")).toEqual(["gateway"]);
  expect(await holders("delete", "kafkanamespaces.millrace.dev", "default")).toEqual([]);
  expect(await holders("get", "secrets")).toEqual([]);
});

test("the cluster's view and edit roles cover the kinds, and the gateway serves those whom the roles admit", async () => {
  for (const [account, role] of Object.entries({
    viewer: "view",
    editor: "edit",
    producer: "millrace-ingest",
  })) {
    await kubectl(`create serviceaccount ${account}`);
    await kubectl(`create rolebinding ${account} --clusterrole=${role} --serviceaccount=millrace:${account}`);
  }
  const rights = (account) =>
    Promise.all(
      [
        ["list", "subscriptions"],
        ["delete", "materializedtopics"],
        ["patch", "subscriptions/status"],
      ].map(([verb, resource]) =>
        may(`system:serviceaccount:millrace:${account}`, verb, `${resource}.millrace.dev`),
      ),
    );
  await expect.poll(() => rights("viewer")).toEqual([true, false, false]);
  await expect.poll(() => rights("editor")).toEqual([true, true, false]);

  expect(await post("producer", "/api/namespaces", { namespace: "asd" })).toBe(403);
  expect(await post("editor", "/api/namespaces", { namespace: "asd" })).toBe(201);
  expect(await post("viewer", "/api/ingest?namespace=asd", EVENT)).toBe(403);
  expect(await post("producer", "/api/ingest?namespace=asd", EVENT)).toBe(204);
});

test("the alerts and the dashboard name only metrics and labels that the pods export", async () => {
  const scrape = async ({ addresses }) => (await fetch(`http://${addresses.health}/metrics`)).text();
  const exported = new Map<string, Set<string>>();
  for (const [, name, labels] of (await Promise.all(kubelet.pods.map(scrape)))
    .join("")
    .matchAll(/^(\w+)(.*)$/gm)) {
    // Prometheus adds these three.
    const known = exported.get(name) ?? new Set(["job", "namespace", "pod"]);
    for (const [, label] of labels.matchAll(/(\w+)="/g)) known.add(label);
    exported.set(name, known);
  }
  const manifests = await render({ monitoring: MONITORING });
  const alerts = find(manifests, "PrometheusRule").spec.groups[0].rules.map(({ expr }) => expr);
  for (const query of [...alerts, ...dashboardQueries(manifests)]) {
    const metrics = query.match(/\b(millrace|process|nodejs)_\w+|\w+(?=\{)/g);
    const grouped = [...query.matchAll(/by \((.*?)\)/g)].flatMap(([, labels]) => labels.split(", "));
    const labels = [...grouped, ...query.match(/\w+(?=(=|=~|!=|!~)")/g)];
    for (const metric of metrics)
      expect([...(exported.get(metric) ?? [])], `${metric} in ${query}`).toEqual(
        expect.arrayContaining(labels),
      );
  }
});

const installTenant = (name, values = {}, timeout = "10m") =>
  helm(
    [
      "install",
      name,
      "charts/example-tenant",
      "-n",
      name,
      "--create-namespace",
      "--wait",
      "--timeout",
      timeout,
    ],
    values,
  );

test("helm install --wait of a tenant's chart returns once its resources are Ready, and not before", async () => {
  const reader = { source: { namespace: "late", topic: "orders" } };
  let returned = false;
  const installing = installTenant("acme", { subscriptions: { reader } }).finally(() => (returned = true));
  await world.kube.until(subscription("acme-reader", {}, { namespace: "acme" }), "SourceNotFound");
  await world.kube.until(subscription("acme-large-orders", {}, { namespace: "acme" }));
  expect(returned).toBe(false);

  await world.kube.apply(namespace("late", { topics: [{ name: "orders", shareWith: ["acme"] }] }));
  expect(await installing).toMatchObject({ code: 0 });
  expect((await list("millrace -n acme")).map((it) => condition(it).reason)).toEqual(Array(3).fill("Ready"));
  expect(await world.kafka.overrides("om_acme_orders")).toEqual({ "retention.ms": "604800000" });
});

test("it fails on a Stalled resource without waiting for its timeout, which is longer than this test's", async () => {
  const { code, stderr } = await installTenant("typo", {
    subscriptions: { "large-orders": { filter: "total >" } },
  });
  expect(code).toBe(1);
  expect(stderr).toMatch(/Subscription\/typo\/typo-large-orders not ready.*Failed.*line 1, column 8/);
});

test("it waits to its timeout for a suspended resource, or one that reads a Stalled one, as the manual warns", async () => {
  const reader = { source: { topic: "large_orders" } };
  const results = await Promise.all([
    installTenant("paused", { subscriptions: { "large-orders": { suspend: true } } }, "4s"),
    installTenant("chain", { subscriptions: { "large-orders": { filter: "total >" }, reader } }, "4s"),
  ]);
  for (const { stderr } of results) expect(stderr).toContain("deadline exceeded");
  await world.kube.until(subscription("paused-large-orders", {}, { namespace: "paused" }), "Suspended");
  await world.kube.until(subscription("chain-reader", {}, { namespace: "chain" }), "SourceNotFound");
});

test("an upgrade brings the new CRDs, a Strimzi login for each role, and claims for state", async () => {
  const secret = (name, stringData) =>
    world.kube.call("POST", "/api/v1/namespaces/millrace/secrets", { metadata: { name }, stringData });
  // The CA is being replaced, and the brokers still have certificates of the old one.
  await secret("main-cluster-ca-cert", {
    "ca.crt": pem("millrace.crt"),
    "ca-2026-01-01T00-00-00Z.crt": pem("broker.crt"),
    "ca.password": "unused",
  });
  for (const user of USERS) await secret(user, { password: `${user}-pw`, "sasl.jaas.config": "unused" });
  await secret("millrace", {
    "ca.crt": pem("millrace.crt"),
    "user.crt": pem("millrace.crt"),
    "user.key": pem("millrace.key"),
  });
  const operator = STANDING_ACLS.filter(({ principal }) => principal === "User:operator");
  const acl = [
    ...operator.map((it) => ({ ...it, principal: "User:millrace-operator" })),
    ...sharedLoginAcls("CN=millrace"),
  ];
  await withAdmin(world.kafka.bootstrap, (admin) => admin.createAcls({ acl }));

  const next = join(world.folder, "next-chart");
  cpSync(CHART, next, { recursive: true });
  const crds = join(next, "files/crds.yaml");
  writeFileSync(crds, readFileSync(crds, "utf8").replace("- msub\n", "- msub\n      - newsub\n"));

  const before = kubelet.pods;
  const [worker, gateway] = ["worker", "gateway"].map((role) => ({
    replicas: 1,
    kafkaLogin: { secretName: `millrace-${role}` },
  }));
  await upgradeToStrimzi(
    0,
    "SCRAM",
    { worker, gateway, state: { persistent: true }, networkPolicy: { enabled: true } },
    next,
  );
  await expect.poll(components).toEqual(["gateway", "operator", "operator", "worker"]);
  await Promise.all(before.map(({ stopping }) => stopping));
  expect(await Promise.all(before.map(({ process }) => process.exited))).toEqual(Array(6).fill(0));
  await expectEachOrderOnce();

  expect(await kubectl("get crd subscriptions.millrace.dev -o jsonpath={.status.acceptedNames}")).toContain(
    "newsub",
  );
  expect((await world.kafka.acls("User:millrace-worker")).join()).toContain("om_billing_german_orders");
  const state = join(world.folder, "claims/state-millrace-worker-0");
  await expect.poll(() => post("producer", "/api/ingest", EVENT)).toBe(204);
  await expect.poll(() => readdirSync(state, { recursive: true }).join()).toContain(".mdb");

  await run("sh", ["-ec", blocksOf("operations.md", "State volumes")[0]], { env: env() });
  const [{ spec }] = await list("statefulsets");
  expect(spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe("50Gi");
});

test("it runs in one pod too, with a Strimzi certificate", async () => {
  const before = kubelet.pods;
  await upgradeToStrimzi(1, "MTLS", {});
  await expect.poll(components).toEqual(["all"]);
  await Promise.all(before.map(({ stopping }) => stopping));
  await world.kube.applyReady(namespace("doomed", { topics: [{ name: "kept" }], deletionPolicy: "Delete" }));
  await expectEachOrderOnce();
  expect(await follow("Upgrade")).toContain("REVISION: 5");
  expect(components()).toEqual(["all"]);
});

test("the documented uninstall leaves no finalizer of Millrace's, and keeps all data", async () => {
  await world.kafka.produce("om_doomed_kept", "data");
  const shared = namespace("late");
  await world.kube.patch(shared, {
    metadata: { finalizers: ["example.com/other", "millrace.dev/finalizer"] },
  });
  const kafkaState = async () => [(await world.kafka.topics()).sort(), await world.kafka.acls("User:app")];
  const [before, resources] = [await kafkaState(), await list("millrace -A")];

  await follow("Uninstall", 0);
  await follow("Uninstall", 2);
  const left = await list("millrace -A");
  expect(left).toHaveLength(resources.length);
  expect(left.flatMap(({ metadata }) => metadata.finalizers ?? [])).toEqual(["example.com/other"]);
  await world.kube.patch(shared, { metadata: { finalizers: null } });

  await follow("Uninstall", 3);
  expect(await kubectl("get crds,namespaces,clusterroles,clusterrolebindings -o name")).not.toContain(
    "millrace",
  );
  expect(await kafkaState()).toEqual(before);
  expect(await world.kafka.values("om_doomed_kept")).toEqual(["data"]);
});

test("the plain manifest installs, the pipelines go on where they stopped, and it uninstalls", async () => {
  await sendOrder();
  await follow("Without Helm");
  expect(new Set((await list("pods")).map(({ spec }) => spec.containers[0].image))).toEqual(
    new Set([expect.stringMatching(/^registry.example.com\/millrace:\d/)]),
  );
  await follow("Make a Subscription");
  await expectEachOrderOnce();

  // A field that the server drops or changes would show in Argo CD as a difference for ever.
  const installed = await list("crds");
  for (const { metadata, spec } of documentsOf(readFileSync(`${CHART}/files/crds.yaml`, "utf8")))
    expect(find(installed, "CustomResourceDefinition", metadata.name)).toMatchObject({ metadata, spec });

  await follow("Uninstall", 1);
  await follow("Uninstall", 2);
  await kubectl("delete -f deploy/millrace.yaml --ignore-not-found");
  expect(await kubectl("get crds,namespaces,clusterroles,clusterrolebindings -o name")).not.toContain(
    "millrace",
  );
  expect(await world.kafka.values("om_billing_german_orders")).toHaveLength(sent);
});

test("the API server accepts the Kafka that make e2e-kind starts", async () => {
  await kubectl("create namespace kafka");
  expect(await kubectl("apply --dry-run=server -f test/kind/kafka.yaml")).toContain("deployment.apps/kafka");
});
