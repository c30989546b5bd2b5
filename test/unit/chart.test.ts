/** What the chart renders. test/e2e/chart.test.ts runs it. */
import {
  cpSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import manifest from "../../package.json" with { type: "json" };
import { parseQuotas } from "../../operator/cli/quotas.ts";
import { SETTINGS, variableOf } from "../../operator/cli/settings.ts";
import { attempt, ROOT, run, tool } from "../stack/tools.ts";
import {
  blocksOf,
  CHART,
  dashboardQueries,
  documentsOf,
  find,
  MONITORING,
  render,
} from "../support/chart.ts";

const folder = mkdtempSync(join(tmpdir(), "millrace-chart-"));
afterAll(() => rmSync(folder, { recursive: true }));

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const podOf = (manifests, role) => find(manifests, "Deployment", `millrace-${role}`).spec.template.spec;
const envOf = (manifests, role) =>
  Object.fromEntries(
    podOf(manifests, role).containers[0].env.map(({ name, value }) => [name.slice(9), value]),
  );
const namesOf = (manifests, kind) => manifests.filter((it) => it.kind === kind).map((it) => it.metadata.name);

test("the chart passes Helm's lint, and has the program's version and CRDs", async () => {
  await run(tool("helm"), [
    "lint",
    "--strict",
    CHART,
    "charts/example-tenant",
    "--set=kafka.bootstrap=kafka:9092",
  ]);
  expect(parse(read(`${CHART}/Chart.yaml`))).toMatchObject({
    version: manifest.version,
    appVersion: manifest.version,
  });
  expect(read("docs/install.md")).toContain(`$IMAGE:${manifest.version}`);
  const manifests = await render();
  for (const file of readdirSync(join(ROOT, "crds"))) {
    const [{ metadata, spec }] = documentsOf(read(`crds/${file}`));
    expect(find(manifests, "CustomResourceDefinition", metadata.name).spec).toEqual(spec);
  }
  expect(namesOf(await render({ crds: { install: false } }), "CustomResourceDefinition")).toEqual([]);
});

test.for([
  [{ kafka: { bootstrap: "" } }, "Give Kafka's address"],
  [{ kafka: { bootstrap: "PLAINTEXT://kafka:9092" } }, "/kafka/bootstrap"],
  [{ worker: { replica: 3 } }, "'replica' not allowed"],
  [{ kafka: { login: { mechanism: "scram" } } }, "SCRAM-SHA-512"],
  [{ kafka: { login: { mechanism: "PLAIN" } } }, "kafka.login.secretName"],
  [{ kafka: { login: { secretName: "s" } } }, "set kafka.login.mechanism"],
  [{ worker: { kafkaLogin: { mechanism: "TLS", secretName: "w" } } }, "set worker.kafkaLogin.principal"],
  [{ allInOne: { enabled: true }, worker: { kafkaLogin: { secretName: "w" } } }, "One pod has one login"],
  [{ kafka: { tls: { enabled: true } }, gateway: { metadata: { enabled: true } } }, "metadata.tlsSecretName"],
  [{ schemaRegistry: { login: { secretName: "s" } } }, "set schemaRegistry.url"],
  [{ schemaRegistry: { url: "http://r", login: { username: "u" } } }, "schemaRegistry.login.secretName"],
  [{ schemaRegistry: { url: "https://user:password@r" } }, "/schemaRegistry/url"],
  [{ monitoring: { alerts: { enabled: true, disabled: ["Lag"] } } }, "no alert called Lag"],
] as const)("%j is refused: %s", async ([values, message]) => {
  await expect(render(values)).rejects.toThrow(message);
});

test.for([
  [{ secretName: "login", username: "millrace" }, { SCHEMA_REGISTRY_USERNAME: "millrace" }, "PASSWORD"],
  [{ secretName: "login" }, {}, "TOKEN"],
] as const)("every role gets the registry's settings, with the login %j", async ([login, user, secret]) => {
  const tls = { caSecretName: "ca", certificateSecretName: "client" };
  const manifests = await render({
    schemaRegistry: { url: "https://r/api", tls, login },
    sharedSubjects: ["a,b."],
  });
  const ownOf = (role) =>
    Object.entries(envOf(manifests, role)).filter(([name]) => /REGISTRY|SUBJECTS/.test(name));
  const expected = {
    ...{ SCHEMA_REGISTRY_URL: "https://r/api", SHARED_SUBJECTS: '["a,b."]', ...user },
    SCHEMA_REGISTRY_CA_FILE: "/etc/millrace/registry-ca/ca",
    SCHEMA_REGISTRY_CERT_FILE: "/etc/millrace/registry-tls/cert",
    SCHEMA_REGISTRY_KEY_FILE: "/etc/millrace/registry-tls/key",
    [`SCHEMA_REGISTRY_${secret}_FILE`]: `/etc/millrace/registry-login/${secret.toLowerCase()}`,
  };
  expect(["operator", "worker", "gateway"].map((role) => Object.fromEntries(ownOf(role)))).toEqual([
    expected,
    expected,
    expected,
  ]);
  expect(SETTINGS.map(variableOf)).toEqual(
    expect.arrayContaining(Object.keys(expected).map((it) => `MILLRACE_${it}`)),
  );
});

test("every variable is a setting of its role, with a value that the setting takes", async () => {
  const foreignTopics = [{ prefix: "pg.", kubernetesNamespaces: ["*"] }];
  const quotas = {
    defaults: { topics: 0, stateBytes: 1e10 },
    overrides: { shop: { topics: "Unlimited", stateBytes: "1.5Gi" } },
  };
  const manifests = await render({
    ...{ quotas, allowWildcardPrincipal: false },
    ...{ topicPrefix: "", defaultNamespace: false, listenHost: "::", foreignTopics },
    kafka: {
      bootstrap: "a:1,b:2",
      tls: { caSecretName: "ca" },
      login: { mechanism: "OAUTHBEARER", secretName: "op" },
    },
    worker: {
      kafkaLogin: { mechanism: "TLS", secretName: "w", certificateKey: "tls.crt", principal: "User:CN=w" },
    },
    gateway: {
      kafkaLogin: { mechanism: "PLAIN", secretName: "g", username: "$ConnectionString" },
      tokenAudience: "millrace",
      strictEvents: true,
      http: { port: 443, tlsSecretName: "web" },
      metadata: { enabled: true, upstream: "c:3", tlsSecretName: "web" },
    },
  });
  for (const role of ["operator", "worker", "gateway"]) {
    const { containers, volumes } = podOf(manifests, role);
    const files = containers[0].volumeMounts.flatMap(({ name, mountPath }) =>
      (volumes.find((it) => it.name === name).secret?.items ?? []).map(({ path }) => `${mountPath}/${path}`),
    );
    for (const { name, value } of containers[0].env) {
      const setting = SETTINGS.find((it) => variableOf(it) === name && (it.role ?? role) === role);
      expect(setting, name).toBeDefined();
      if (name.endsWith("_FILE")) expect(files).toContain(value);
      else setting.parse?.(value);
    }
  }
  expect(envOf(manifests, "operator")).toMatchObject({
    ...{ TOPIC_PREFIX: "", DEFAULT_NAMESPACE: "false", HEALTH_ADDRESS: "[::]:8081", KAFKA_TLS: "true" },
    ...{ WORKER_PRINCIPAL: "User:CN=w", GATEWAY_PRINCIPAL: "User:$$ConnectionString" },
    KAFKA_TOKEN_FILE: "/etc/millrace/kafka-login/token",
  });
  expect(parse(envOf(manifests, "operator").FOREIGN_TOPICS)).toEqual(foreignTopics);
  expect(parseQuotas(envOf(manifests, "operator").QUOTAS)).toEqual(quotas);
  expect(envOf(manifests, "operator").ALLOW_WILDCARD_PRINCIPAL).toBe("false");
  expect(envOf(manifests, "gateway")).toMatchObject({
    ...{ METADATA_ADDRESS: "[::]:9092", METADATA_UPSTREAM: "c:3", TOKEN_AUDIENCE: "millrace" },
    ...{ HTTP_KEY_FILE: expect.any(String), METADATA_CERT_FILE: expect.any(String) },
  });
  const secretsOf = (role) =>
    podOf(manifests, role).volumes.flatMap(({ secret }) => secret?.secretName ?? []);
  expect(["operator", "worker", "gateway"].map(secretsOf)).toEqual([
    ["ca", "op"],
    ["ca", "w"],
    ["web", "ca", "g", "web"],
  ]);
});

test("a Metadata listener in the path has its brokers' ports in the Service and the NetworkPolicy", async () => {
  const manifests = await render({
    gateway: { metadata: { enabled: true, advertise: { host: "kafka.example.com", ports: 2 } } },
    networkPolicy: { enabled: true, gatewayFrom: [{ podSelector: {} }], metricsFrom: [] },
  });
  expect(envOf(manifests, "gateway")).toMatchObject({
    METADATA_ADVERTISE: "kafka.example.com:9100",
    METADATA_PORTS: "2",
  });
  const ports = ["http", "metadata", 9100, 9101];
  expect(find(manifests, "Service", "millrace-gateway").spec.ports.map((it) => it.targetPort)).toEqual(ports);
  expect(
    find(manifests, "NetworkPolicy", "millrace-pods").spec.ingress[0].ports.map((it) => it.port),
  ).toEqual(ports);
});

test("only the operator has rights on Secrets, and only in users.namespaces", async () => {
  const holders = (manifests) =>
    manifests
      .filter(({ rules }) => rules?.some(({ resources }) => resources.includes("secrets")))
      .map(({ kind, metadata }) => `${kind} ${metadata.namespace}`);
  expect(holders(await render())).toEqual([]);
  const manifests = await render({ users: { namespaces: ["a", "b", "a"], bootstrap: "c:1", tls: false } });
  expect(holders(manifests)).toEqual(["Role a", "Role b"]);
  expect(find(manifests, "RoleBinding", "millrace-users").subjects).toMatchObject([
    { name: "millrace-operator" },
  ]);
  expect(envOf(manifests, "operator")).toMatchObject({ USERS_BOOTSTRAP: "c:1", USERS_TLS: "false" });
});

test("an OAuth client's secret is a file, and its id is no principal", async () => {
  const client = {
    mechanism: "OAUTHBEARER",
    secretName: "op",
    username: "id",
    tokenUrl: "https://idp/token",
  };
  const manifests = await render({
    kafka: { bootstrap: "a:1", login: { ...client, scope: "kafka", extensions: "logicalCluster=lkc-1" } },
  });
  expect(envOf(manifests, "worker")).toMatchObject({
    ...{ KAFKA_USERNAME: "id", KAFKA_TOKEN_URL: client.tokenUrl, KAFKA_TOKEN_SCOPE: "kafka" },
    KAFKA_SASL_EXTENSIONS: "logicalCluster=lkc-1",
    KAFKA_PASSWORD_FILE: "/etc/millrace/kafka-login/password",
  });
  await expect(render({ worker: { kafkaLogin: client } })).rejects.toThrow("principal");
});

test("a role's values win over those of every pod, and over the chart's own settings", async () => {
  const manifests = await render({
    pod: {
      nodeSelector: { pool: "a", os: "linux" },
      extraEnv: [{ name: "MILLRACE_LOG_LEVEL", value: "warn" }],
    },
    operator: { replicas: 0 },
    worker: { replicas: null, nodeSelector: { pool: "b" } },
    gateway: { enabled: false },
    podSecurityContext: { runAsUser: null },
    image: { repository: "example.com/m", digest: `sha256:${"0".repeat(64)}`, pullSecrets: ["pull"] },
  });
  const deployments = manifests.filter(({ kind }) => kind === "Deployment");
  expect(deployments.map(({ spec }) => [spec.replicas, spec.template.spec.nodeSelector])).toEqual([
    [0, { pool: "a", os: "linux" }],
    [undefined, { pool: "b", os: "linux" }],
  ]);
  const { containers, securityContext, imagePullSecrets } = podOf(manifests, "worker");
  expect(containers[0].env.filter(({ name }) => name.includes("LOG")).map((it) => it.value)).toEqual([
    "warn",
  ]);
  expect([containers[0].image, imagePullSecrets]).toEqual([
    `example.com/m@sha256:${"0".repeat(64)}`,
    [{ name: "pull" }],
  ]);
  expect(securityContext).not.toHaveProperty("runAsUser");
  expect(namesOf(manifests, "PodDisruptionBudget")).toEqual(["millrace-worker"]);
  expect(manifests.filter(({ metadata }) => metadata.name.includes("gateway"))).toEqual([]);
});

test.for([false, true])(
  "the Services and the policy reach ports that the pods have (one pod: %s)",
  async (enabled) => {
    const manifests = await render(
      {
        allInOne: { enabled },
        gateway: { metadata: { enabled: true } },
        networkPolicy: { enabled: true },
        monitoring: MONITORING,
      },
      "a-release-whose-name-is-as-long-as-helm-allows-it-to",
    );
    const matches = (selector, { metadata }) =>
      Object.entries(selector).every(([key, value]) => metadata.labels[key] === value);
    const pods = manifests.flatMap(({ spec }) => spec?.template ?? []);
    const portsOf = (pod) => pod.spec.containers[0].ports.map(({ name }) => name);
    const services = manifests.filter(({ kind }) => kind === "Service");
    const reached = services.map(({ spec }) => {
      const targets = spec.ports.map(({ targetPort }) => targetPort);
      const selected = pods.filter((pod) => matches(spec.selector, pod));
      for (const pod of selected) expect(portsOf(pod)).toEqual(expect.arrayContaining(targets));
      return [targets, selected.length];
    });
    expect(reached).toEqual([
      [["health"], pods.length],
      [["http", "metadata"], 1],
    ]);
    const { ingress, podSelector } = find(manifests, "NetworkPolicy").spec;
    expect(ingress.map(({ ports }) => ports.map(({ port }) => port))).toEqual(
      reached.map(([targets]) => targets),
    );
    expect(pods.filter((pod) => matches(podSelector.matchLabels, pod))).toEqual(pods);

    const { selector, endpoints } = find(manifests, "ServiceMonitor").spec;
    const [scraped, ...others] = services.filter((service) => matches(selector.matchLabels, service));
    expect([scraped.spec.ports[0].name, others]).toEqual([endpoints[0].port, []]);
    for (const { expr } of find(manifests, "PrometheusRule").spec.groups[0].rules)
      expect(expr).toContain(`job="${scraped.metadata.name}"`);
    expect(manifests.filter(({ metadata }) => metadata.name.length > 63)).toEqual([]);
  },
);

test("an empty list of peers admits nobody, and egress is limited only on request", async () => {
  const policy = async (more) =>
    find(await render({ networkPolicy: { enabled: true, ...more } }), "NetworkPolicy").spec;
  expect(await policy({ gatewayFrom: [], metricsFrom: [] })).toEqual({
    podSelector: expect.anything(),
    policyTypes: ["Ingress"],
  });
  const egress = [{ ports: [{ port: 9092 }] }];
  expect(await policy({ egress })).toMatchObject({ policyTypes: ["Ingress", "Egress"], egress });
});

describe("promtool", () => {
  const promtool = (...args) => run(join(ROOT, ".tools/promtool"), args, { cwd: folder });
  const save = (name, value) => writeFileSync(join(folder, name), JSON.stringify(value));

  test("accepts the alerts and the dashboard's queries, and the manual explains each alert", async () => {
    const manifests = await render({
      monitoring: { ...MONITORING, alerts: { enabled: true, maxLag: 5_000_000 } },
    });
    const { groups } = find(manifests, "PrometheusRule").spec;
    const rules = dashboardQueries(manifests).map((expr, at) => ({ record: `panel_${at}`, expr }));
    save("all.yaml", { groups: [...groups, { name: "dashboard", rules }] });
    expect(await promtool("check", "rules", "all.yaml")).toContain(
      `${groups[0].rules.length + rules.length} rules found`,
    );
    expect(JSON.stringify(groups)).toContain("> 5000000");
    for (const { alert } of groups[0].rules) expect(read("docs/operations.md")).toContain(`\`${alert}\``);
  });

  const LEADER = { "leader{}": "1x90" };
  // The series, a sample a minute, and the alerts that fire after 70 minutes.
  const CASES: [Record<string, string>, ...string[]][] = [
    [{ ...LEADER, 'resources{reason="Ready"}': "5x90", 'resources{reason="Suspended"}': "1x90" }],
    [{ "leader{}": "0x90" }, "NoLeader"],
    [{}, "NoLeader"],
    [{ ...LEADER, 'resources{reason="InvalidQuery"}': "1x90" }, "ResourceStalled"],
    [{ ...LEADER, 'resources{reason="SourceNotFound"}': "1x90" }, "ResourceWaiting"],
    [{ ...LEADER, 'resources{reason="NoWorker"}': "_x60 1x30" }, "Unavailable"],
    [{ ...LEADER, 'resources{reason="NoProgress"}': "_x60 1x30" }, "NoProgress"],
    [{ ...LEADER, "worker_ready{}": "1x60 0x30" }, "WorkerNotReady"],
    [{ ...LEADER, "worker_ready{}": "0x60 1x30" }],
    [{ ...LEADER, "pipeline_lag{}": "0+1000x90" }, "PipelineLagging"],
    [{ ...LEADER, "pipeline_lag{}": "50000x90" }, "PipelineLagging"],
    [{ ...LEADER, "pipeline_lag{}": "900000-1000x90" }],
    [{ ...LEADER, "pipeline_records_dead_total{}": "0x65 1x25" }, "DeadLetters"],
    [{ ...LEADER, "pipeline_records_dead_total{}": "_x65 1x25" }, "DeadLetters"],
    [{ ...LEADER, "pipeline_records_dead_total{}": "7x90", "pipeline_records_lost_total{}": "_x65 0x25" }],
    [{ ...LEADER, "pipeline_records_lost_total{}": "_x65 9x25" }, "RecordsLost"],
    [{ ...LEADER, 'worker_transactions_total{result="failed"}': "0+1x90" }, "TransactionsFailing"],
    [{ ...LEADER, "gateway_brokers_without_port{}": "0x65 1x25" }, "BrokerWithoutPort"],
    [
      {
        ...LEADER,
        'gateway_requests_total{status="503"}': "0+1x90",
        'gateway_requests_total{status="204"}': "0+9x90",
      },
      "GatewayErrors",
    ],
    [
      {
        ...LEADER,
        'gateway_requests_total{status="503"}': "0+1x90",
        'gateway_requests_total{status="204"}': "0+99x90",
      },
    ],
  ];

  test("sees each alert fire for its fault, and for no other", async () => {
    const { spec } = find(await render({ monitoring: MONITORING }), "PrometheusRule");
    save("alerts.yaml", spec);
    const tests = CASES.map(([series, ...firing]) => ({
      interval: "1m",
      input_series: Object.entries(series).map(([name, values]) => ({
        series: `millrace_${name.replace("{", '{job="millrace-metrics",')}`,
        values,
      })),
      promql_expr_test: [
        {
          expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
          eval_time: "70m",
          exp_samples: firing.map((name) => ({ labels: `{alertname="Millrace${name}"}`, value: 1 })),
        },
      ],
    }));
    save("cases.yaml", { rule_files: ["alerts.yaml"], evaluation_interval: "1m", tests });
    expect(await promtool("test", "rules", "cases.yaml")).toContain("SUCCESS");
    const covered = new Set(CASES.flatMap(([, ...firing]) => firing.map((name) => `Millrace${name}`)));
    expect(covered).toEqual(new Set(spec.groups[0].rules.map(({ alert }) => alert)));
  });
});

test("the example Application's values render, and its paths exist", async () => {
  const [platform, tenant] = documentsOf(read("deploy/argocd/applications.yaml")).map(
    ({ spec }) => spec.source,
  );
  expect(platform.path).toBe(CHART);
  expect(envOf(await render(platform.helm.valuesObject), "worker").KAFKA_BOOTSTRAP).toBe(
    "kafka.example.com:9092",
  );
  expect(globSync(tenant.directory.include, { cwd: join(ROOT, tenant.path) })).toHaveLength(4);
});

test("kustomize's namePrefix skips a Namespace and renames a Subscription, as the manual warns", async () => {
  const overlay = join(folder, "overlay");
  cpSync(join(ROOT, "examples"), overlay, { recursive: true });
  writeFileSync(join(overlay, "kustomization.yaml"), blocksOf("gitops.md", "Kustomize")[0]);
  const built = documentsOf(await run(tool("kubectl"), ["kustomize", overlay]));
  expect(built.map(({ metadata, spec }) => [metadata.namespace, metadata.name, spec?.namespace])).toEqual([
    ["staging", "billing", undefined],
    ["staging", "staging-german-orders", "billing"],
  ]);
});

test("the manual's patch changes one topic and keeps the others, and fails on a reordered list", async () => {
  const overlay = join(folder, "patched");
  mkdirSync(overlay);
  writeFileSync(join(overlay, "kustomization.yaml"), blocksOf("gitops.md", "Patching one topic")[0]);
  const build = (...names) => {
    const topics = names.map((name) => ({ name, partitions: 2 }));
    const shop = {
      apiVersion: "millrace.dev/v1alpha1",
      kind: "Namespace",
      metadata: { name: "shop" },
      spec: { topics },
    };
    writeFileSync(join(overlay, "shop.yaml"), JSON.stringify(shop));
    return attempt(tool("kubectl"), ["kustomize", overlay]);
  };
  expect(documentsOf((await build("orders", "payments")).stdout)[0].spec.topics).toEqual([
    { name: "orders", partitions: 24 },
    { name: "payments", partitions: 2 },
  ]);
  expect(await build("payments", "orders")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("test failed"),
  });
});

test("make e2e-kind says so and fails where there is no container engine", async () => {
  const path = join(folder, "bin");
  mkdirSync(path);
  symlinkSync((await run("sh", ["-c", "command -v make"])).trim(), join(path, "make"));
  const { code, stderr } = await attempt(join(path, "make"), ["e2e-kind"], { env: { PATH: path } });
  expect([code, stderr]).toEqual([2, expect.stringContaining("needs a container engine")]);
});
