import { afterAll, beforeAll, expect, test } from "vitest";
import { NAMESPACE } from "../../operator/api/kinds.ts";
import { Kube } from "../../operator/kube/client.ts";
import { Informer } from "../../operator/kube/informer.ts";
import { Resources } from "../../operator/kube/resources.ts";
import { eventually } from "../support/kube-api.ts";
import { Proxy } from "../support/proxy.ts";
import { edited, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld([], { flags: { "resync-interval": "1h" } });
const proxy = new Proxy();

const launchOperator = (name) =>
  world.launch("operator", name, { kubeconfig: world.kubernetes.kubeconfigVia("operator", proxy.port) });

beforeAll(async () => {
  await proxy.start(world.kubernetes.port);
  await launchOperator("operator");
  await (await world.launch("worker")).untilReady();
});

afterAll(() => proxy.stop());

test("watches recover from a reset, and from a silent connection", async () => {
  proxy.reset();
  await world.kube.applyReady(namespace("after-reset"));
  proxy.silence();
  await world.kube.applyReady(namespace("after-silence"));
  await expect
    .poll(async () => (await world.kube.catalog()).namespaces.map(({ name }) => name))
    .toEqual(["after-reset", "after-silence", "default"]);
});

test("workers run on with no operator, no catalog and no API server", async () => {
  const { sub, input, output } = await world.pipeline("outage");
  const operator = world.processes.get("operator");
  operator.signal("SIGSTOP");
  await world.kube.call("DELETE", "/api/v1/namespaces/millrace/configmaps/millrace-catalog");
  await world.kube.apply(namespace("unseen"));
  await world.kubernetes.apiServer.stop("SIGKILL");
  await world.kafka.produce(input, "1");
  expect(await world.kafka.atLeast(output, 1)).toMatchObject([{ value: "1" }]);
  expect(await world.processes.get("worker").get("/readyz")).toBe("ok\n");

  await world.kubernetes.start();
  operator.signal("SIGCONT");
  await world.kube.until(namespace("unseen"));
  await world.kube.applyReady(edited(sub, { select: "_offset AS o" }));
  await world.kafka.produce(input, "2");
  expect(await world.kafka.values(output, 2)).toEqual(["1", '{"o":1}']);
});

test("a role that cannot reach the API server is alive, and not ready", async () => {
  const closed = await new Proxy().start(world.kubernetes.port);
  closed.refusing = true;
  const cutOff = await Promise.all(
    ["operator", "worker"].map((role) =>
      world.launch(role, `cut-off-${role}`, {
        kubeconfig: world.kubernetes.kubeconfigVia(role, closed.port),
      }),
    ),
  );
  for (const running of cutOff) {
    await expect.poll(() => running.get("/healthz")).toBe("ok\n");
    await expect(running.get("/readyz")).rejects.toThrow("503");
  }
  closed.refusing = false;
  for (const running of cutOff) await (await running.untilReady()).stop();
  closed.stop();
});

test("a watch from a version that the server has forgotten lists again", async () => {
  const kube = new Kube(world.kubernetes.kubeconfig());
  const real = new Resources(kube, NAMESPACE);
  // The server has restarted since this version. The first list is given it, and nothing else.
  const pages = [{ items: [], metadata: { resourceVersion: "1" } }];
  const informer = new Informer(
    kube,
    { ...real, list: async () => pages.pop() ?? real.list() },
    () => undefined,
  );
  const [warnings, stop] = [[], new AbortController()];
  const running = informer.run({ warn: ({ error }) => warnings.push(error) }, stop.signal);
  await expect.poll(() => informer.get("millrace/default")).toBeDefined();
  stop.abort();
  await running;
  expect(warnings).toEqual([expect.stringContaining("too old resource version")]);
});

test("a deletion finishes while the catalog is missing and cannot be written", async () => {
  const { ns, sub, input, output } = await world.pipeline("uncatalogued");
  const role = "/apis/rbac.authorization.k8s.io/v1/namespaces/millrace/roles/millrace-operator";
  const { rules } = await world.kube.call("GET", role);
  const setRules = (rules) => world.kube.call("PATCH", role, { rules }, "application/merge-patch+json");
  await setRules(
    rules.map((rule) => ({ ...rule, verbs: rule.verbs.map((verb) => (verb === "create" ? "get" : verb)) })),
  );
  const mayCreate = () =>
    world.kubernetes.kubectl([
      "auth",
      "can-i",
      "create",
      "configmaps",
      "--as=x",
      "--as-group=millrace-operator",
    ]);
  await eventually(() => expect(mayCreate()).rejects.toThrow("no"));
  await world.kube.call("DELETE", "/api/v1/namespaces/millrace/configmaps/millrace-catalog");
  await world.kube.delete(sub, ns);
  expect(await world.kube.catalogMaps()).toEqual([]);

  await setRules(rules);
  await world.kube.applyReady(ns, sub);
  await world.kafka.produce(input, "1");
  expect(await world.kafka.values(output, 1)).toEqual(["1"]);
});

test("a catalog above 1 MiB is sharded, workers read all of it, and it shrinks again", async () => {
  const { ns, input } = world.pair("big");
  const long = (n) =>
    subscription(`long${n}`, {
      namespace: "big",
      source: { topic: "in" },
      filter: `n = ${n} /* ${"x".repeat(60_000)} */`,
    });
  const readers = [...Array(20).keys()].map(long);
  await world.kube.applyReady(ns, ...readers);
  const names = async () => (await world.kube.catalogMaps()).map(({ metadata }) => metadata.name);
  expect(await names()).toEqual(["millrace-catalog", "millrace-catalog-1"]);
  await world.kafka.produce(input, '{"n":0}', '{"n":9}');
  for (const n of [0, 9])
    expect(await world.kafka.values(world.topic("big", `long${n}`), 1)).toEqual([`{"n":${n}}`]);
  await world.kube.delete(...readers);
  await expect.poll(names).toEqual(["millrace-catalog"]);
});

test("a standby takes over from a frozen leader, which does nothing when it wakes, and hands back on SIGTERM", async () => {
  const first = world.processes.get("operator");
  const standby = await (await launchOperator("standby")).untilReady();
  const leaders = () => Promise.all([first, standby].map((it) => it.metric("millrace_leader")));
  await expect.poll(leaders).toEqual([1, 0]);

  const manifest = namespace("handover", { topics: [{ name: "t", config: { "retention.ms": 1000 } }] });
  const reconciles = () => first.metric("millrace_reconciles_total", 'kind="Namespace"');
  const before = await reconciles();
  first.signal("SIGSTOP");
  await world.kube.applyReady(manifest);
  await world.kube.applyReady(
    edited(manifest, { topics: [{ name: "t", config: { "retention.ms": 2000 } }] }),
  );
  first.signal("SIGCONT");
  await expect.poll(leaders).toEqual([0, 1]);
  expect(await reconciles()).toBe(before);
  expect(await world.kafka.overrides(world.topic("handover", "t"))).toEqual({ "retention.ms": "2000" });

  await standby.stop();
  expect(await standby.exited).toBe(0);
  await world.kube.applyReady(namespace("handed-back"));
});
