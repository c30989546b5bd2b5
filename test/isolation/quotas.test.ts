/** What the platform allows a tenant. Each Kubernetes namespace here has the quota that it is named for. */
import { beforeAll, expect, test } from "vitest";
import { condition, edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const overrides = {
  namespaces: { namespaces: 2 },
  topics: { topics: 2 },
  partitions: { partitions: 10 },
  pipelines: { pipelines: 2 },
  acls: { acls: 6 },
  state: { stateBytes: "1Ki" },
  millrace: { namespaces: "Unlimited" },
};
const quotas = JSON.stringify({ defaults: { namespaces: 3 }, overrides });
// No resync comes to the rescue: room that is made must wake those who wait for it.
const world = useWorld(["all"], { flags: { quotas, "resync-interval": "1h" } });

beforeAll(() =>
  world.kube.addKubernetesNamespaces(...Object.keys(overrides).filter((it) => it !== "millrace")),
);

const tenant = (name: string, place: string, spec: object = {}) =>
  namespace(name, { ingest: { enabled: false }, ...spec }, { namespace: place });

/** Applies them all at once, and returns those that get `reason`, and the others. */
async function race(manifests, winners: number, quota: string, reason = "Ready") {
  await Promise.all(manifests.map((it) => world.kube.apply(it)));
  const conditions = () =>
    Promise.all(
      manifests.map(async (it) => {
        const resource = await world.kube.get(it);
        return resource.status?.observedGeneration === resource.metadata.generation
          ? condition(resource)
          : {};
      }),
    );
  const expected = manifests.map((_, index) => (index < winners ? reason : "QuotaExceeded")).sort();
  await expect.poll(async () => (await conditions()).map((it) => it.reason).sort()).toEqual(expected);
  const found = await conditions();
  const lost = manifests.filter((_, index) => found[index].reason !== reason);
  expect(found[manifests.indexOf(lost[0])].message).toContain(`The quota of ${quota} `);
  return { won: manifests.filter((it) => !lost.includes(it)), lost };
}

test("of three Namespaces at once two get in, and the third once one has gone", async () => {
  const { won, lost } = await race(
    ["n1", "n2", "n3"].map((it) => tenant(it, "namespaces")),
    2,
    "namespaces",
  );
  await world.kube.delete(won[0]);
  await world.kube.until(lost[0]);
  await world.kube.applyUntil(won[0], "QuotaExceeded");
});

test("topics count until Kafka no longer has them", async () => {
  const spec = { topics: [{ name: "t" }] };
  const { won, lost } = await race(
    ["t1", "t2", "t3"].map((it) => tenant(it, "topics", spec)),
    2,
    "topics",
  );
  const topicOf = ({ metadata }) => world.topic(metadata.name, "t");
  expect(await world.kafka.topics()).not.toContain(topicOf(lost[0]));
  await world.kube.applyReady(edited(won[0], { deletionPolicy: "Delete" }));
  await world.kube.delete(won[0]);
  await world.kube.until(lost[0]);

  await world.kube.delete(won[1]);
  await world.kube.applyUntil(won[0], "QuotaExceeded");
  await world.kafka.deleteTopic(topicOf(won[1]));
  await expect.poll(async () => condition(await world.kube.reconcileNow(won[0])).reason).toBe("Ready");
});

test("of two topics that grow at once one does, and the other's configs still act", async () => {
  const sized = (partitions, config = {}) =>
    ["p1", "p2"].map((it) => tenant(it, "partitions", { topics: [{ name: "t", partitions, config }] }));
  await world.kube.applyReady(...sized(2));
  const { lost } = await race(sized(8, { "retention.ms": 1000 }), 1, "partitions");
  const topic = world.topic(lost[0].metadata.name, "t");
  expect(await world.kafka.replicas(topic)).toHaveLength(2);
  await expect.poll(() => world.kafka.overrides(topic)).toEqual({ "retention.ms": "1000" });
});

test("a pipeline past the quota makes no topic, and misses nothing once it has room", async () => {
  await world.kube.applyReady(tenant("busy", "pipelines", { topics: [{ name: "in" }] }));
  const readers = ["a", "b", "c"].map((name) =>
    subscription(name, { namespace: "busy", source: { topic: "in" } }, { namespace: "pipelines" }),
  );
  const { won, lost } = await race(readers, 2, "pipelines");
  const output = world.topic("busy", lost[0].metadata.name);
  expect(await world.kafka.topics()).not.toContain(output);
  await world.kafka.produce(world.topic("busy", "in"), "1");
  await world.kube.delete(won[0]);
  await world.kube.until(lost[0]);
  expect(await world.kafka.values(output, 1)).toEqual(["1"]);
  await world.kube.applyUntil(won[0], "QuotaExceeded");
});

test("ACLs past the quota are not made, and another tenant's sharing takes none of it", async () => {
  const principalOf = ({ metadata }) => `User:${world.installation}-${metadata.name}`;
  const granting = ["a1", "a2"]
    .map((it) => tenant(it, "acls", { topics: [{ name: "t" }] }))
    .map((it) => edited(it, { access: [{ principal: principalOf(it), role: "Read" }] }));
  await world.kube.applyReady(...granting.map((it) => edited(it, { access: [] })));
  const { won, lost } = await race(granting, 1, "acls");
  expect(await world.kafka.acls(principalOf(lost[0]))).toEqual([]);

  const shareWith = [won[0].metadata.name];
  await world.kube.applyReady(
    tenant("giver", "millrace", { topics: ["x", "y"].map((name) => ({ name, shareWith })) }),
  );
  expect(await world.kafka.acls(principalOf(won[0]))).toHaveLength(8);
  await world.kube.applyReady(edited(won[0], { access: [] }));
  await world.kube.until(lost[0]);
  expect(await world.kafka.acls(principalOf(lost[0]))).toHaveLength(4);
});

test("with its state at the quota, a tenant starts no more stateful pipelines until it deletes one", async () => {
  const place = { namespace: "state" };
  const spec = { namespace: "heavy", query: 'SELECT * FROM "in"', deletionPolicy: "Delete" };
  const stateful = (name) =>
    materializedTopic(name, { ...spec, deduplicate: { by: ["k"], within: "1h" } }, place);
  const first = edited(stateful("first"), { suspend: true });
  await world.kube.applyReady(tenant("heavy", "state", { topics: [{ name: "in", partitions: 1 }] }));
  await world.kube.applyUntil(first, "Suspended");

  // The checkpoint of a task with a kibibyte of state, as a worker leaves it.
  const id = world.topic("heavy", "first");
  const listed = async () => (await world.kube.catalog()).pipelines.find((it) => it.id === id);
  await expect.poll(listed).toBeDefined();
  const counters = { in: 0, out: 0, dropped: 0, dead: 7, lost: 0 };
  const state = { changes: 0, watermarks: [null], bytes: 1024 };
  const value = JSON.stringify({ version: 1, revision: "", sourceId: "", position: 0, counters, state });
  await world.kafka.produce(world.internal("checkpoints"), {
    key: `${id}/${(await listed()).run}/1/0`,
    value,
  });
  await world.untilStatus(first, { deadLetters: 7 });

  expect(await world.kube.applyUntil(stateful("second"), "QuotaExceeded")).toContain(
    "stateBytes for the Kubernetes namespace state is 1024",
  );
  await world.kube.applyReady(materializedTopic("stateless", spec, place));
  await world.kube.delete(first);
  await world.kube.until(stateful("second"));
});

test("under stricter settings what exists runs on, but a grant to everyone is withdrawn", async () => {
  const principal = `User:${world.installation}`;
  const { ns, sub, input, output } = await world.pipeline("open");
  const named = { principal, role: "Read" };
  const open = edited(ns, { access: [named, { principal: "User:*", role: "Read" }] });
  const toEveryone = async () => (await world.kafka.acls("User:*")).filter((it) => it.includes(world.prefix));
  await world.kube.applyReady(open);
  const granted = await world.kafka.acls(principal);
  expect(await toEveryone()).toEqual(granted);

  await world.processes.get("all").stop();
  const defaults = { namespaces: 0, topics: 0, partitions: 0, pipelines: 0, acls: 0, stateBytes: 0 };
  await world.launch("all", "all", {
    quotas: JSON.stringify({ defaults }),
    "allow-wildcard-principal": "false",
  });
  expect(condition(await world.kube.until(open, "NotAllowed")).message).toContain("spec.access[1]");
  expect(await toEveryone()).toEqual([]);
  await world.kube.applyReady(edited(ns, { access: [named] }), edited(sub, { select: "a" }));
  expect(await world.kafka.acls(principal)).toEqual(granted);
  await world.kafka.produce(input, '{"a":1,"b":2}');
  expect(await world.kafka.values(output, 1)).toEqual(['{"a":1}']);
});
