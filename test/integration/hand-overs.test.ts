/** Names that exist already, topics that change hands, and grants that allow only so much. */
import { beforeAll, describe, test } from "vitest";
import { millrace } from "../support/command-line.ts";
import { eventually } from "../support/kube-api.ts";
import { edited, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const GRANTS = { readers: ["Read"], keepers: ["Read", "Adopt"], owners: undefined };
const rules = Object.entries(GRANTS).map(([name, allow]) => ({
  prefix: "",
  kubernetesNamespaces: [name],
  allow,
}));
const world = useWorld(["all"], {
  flags: { "resync-interval": "1s", "foreign-topics": JSON.stringify(rules) },
});

beforeAll(() => world.kube.addKubernetesNamespaces(...Object.keys(GRANTS), "tenant"));

const legacy = (name) => `Legacy-${world.installation}-${name}`;
const tenant = (name, place, topics, more = {}) =>
  namespace(name, { ingest: { enabled: false }, topics, ...more }, { namespace: place });
const copy = (name, place, topic = {}, more = {}) =>
  subscription(
    name,
    { namespace: name, source: { topic: "t" }, topic: { name: "out", ...topic }, ...more },
    { namespace: place },
  );
const exists = async (topic) => (await world.kafka.topics()).includes(topic);
const retainedBy = async (manifest) =>
  (await world.kube.get(manifest)).status.retainedTopics?.map(({ name }) => name);

async function existing(name) {
  await world.kafka.createTopic(legacy(name), { numPartitions: 1 });
  await world.kafka.produce(legacy(name), "theirs");
  return { name: "t", kafkaName: legacy(name), adopt: true };
}

describe.concurrent("names", () => {
  test("two Namespaces with one prefix each get dead letters, by the remedy", async ({ expect }) => {
    const prefix = legacy("shared.");
    const pair = (name, ...more) => [
      tenant(name, "owners", [{ name: "t", kafkaName: legacy(name), partitions: 1 }, ...more], { prefix }),
      copy(name, "owners", { kafkaName: legacy(`${name}-out`) }),
    ];
    await world.kube.applyReady(...pair("one"));
    await world.kube.apply(...pair("two"));
    const { status } = await world.kube.until(pair("two")[0], "TopicConflict");
    expect(JSON.stringify(status.conditions)).toContain("or a kafkaName");
    await world.kube.applyReady(...pair("two", { name: "dead_letters", kafkaName: legacy("two-dead") }));
    await world.kafka.produce(legacy("two"), "x");
    expect(await world.kafka.values(legacy("two-out"), 1)).toEqual(["x"]);
    await expect(
      world.kube.apply(pair("two", { name: "dead_letters", kafkaName: "other" })[0]),
    ).rejects.toThrow("kafkaName is immutable");
  });

  test("a name needs a grant, and none reaches another Namespace's prefix", async ({ expect }) => {
    const named = (place, kafkaName) => tenant(`by-${place}`, place, [{ name: "t", kafkaName, adopt: true }]);
    for (const place of ["tenant", "readers"])
      expect(await world.kube.applyUntil(named(place, legacy("free")), "NotAllowed")).toContain("with Adopt");
    await world.kafka.createTopic(world.topic("later", "t"));
    expect(await world.kube.applyUntil(named("owners", world.topic("later", "t")), "NotAllowed")).toContain(
      "the Namespace later",
    );
    await world.kube.applyReady(
      tenant("own", "tenant", [{ name: "t", kafkaName: world.topic("own", "Other") }]),
    );
    await world.kube.applyReady(
      tenant("reading", "readers", [{ name: "t", external: (await existing("read")).kafkaName }]),
    );
  });
});

describe.concurrent("a topic's own policy", () => {
  test("acts when its entry goes, and a released topic moves with its records", async ({ expect }) => {
    const topics = ["Retain", "Release", "Delete", undefined].map((deletionPolicy, at) => ({
      name: `t${at}`,
      partitions: 1,
      deletionPolicy,
    }));
    const [kept, released, deleted, plain] = topics.map(({ name }) => world.topic("giver", name));
    const taker = tenant("taker", "keepers", [{ name: "t", kafkaName: released, adopt: true }]);
    await world.kube.applyReady(tenant("giver", "tenant", topics));
    await world.kafka.produce(released, "moved");
    expect(await world.kube.applyUntil(taker, "TopicConflict")).toContain("deletionPolicy: Release");

    const giver = tenant("giver", "tenant", []);
    await world.kube.applyReady(giver);
    await world.kube.until(taker);
    expect([await world.kafka.values(released), await exists(deleted)]).toEqual([["moved"], false]);
    expect(await retainedBy(giver)).toEqual(["t0", "t3"]);
    const env = { KUBECONFIG: world.kubernetes.kubeconfig() };
    expect((await millrace(["status", "giver", "-n", "tenant"], { env })).stdout).toContain(
      `It retains ${kept}, ${plain}.`,
    );

    await world.kafka.deleteTopic(plain);
    await eventually(async () => expect(await retainedBy(giver)).toEqual(["t0"]));
    await world.kube.applyReady(edited(giver, { deletionPolicy: "Delete" }));
    await world.kube.delete(giver);
    expect([await exists(kept), await exists(released)]).toEqual([true, true]);

    const heir = (place) => tenant(`heir-${place}`, place, [{ name: "t", kafkaName: kept, adopt: true }]);
    await world.kube.applyUntil(heir("owners"), "TopicConflict");
    await world.kube.delete(heir("owners"));
    await world.kube.applyReady(heir("millrace"));
  });

  test("is withdrawn even by a spec that is otherwise refused", async ({ expect }) => {
    await world.kube.applyReady(tenant("wary", "tenant", [{ name: "t", deletionPolicy: "Delete" }]));
    await world.kube.applyUntil(
      tenant("wary", "tenant", [{ name: "t", config: { "retention.ms": {} } }]),
      "InvalidConfig",
    );
    await world.kube.applyReady(tenant("wary", "tenant", []));
    expect(await exists(world.topic("wary", "t"))).toBe(true);
  });

  test("Release leaves the topics, and nothing of Millrace's own", async ({ expect }) => {
    const release = { deletionPolicy: "Release" };
    const ns = tenant("leaver", "owners", [await existing("leaver")], release);
    const sub = copy("leaver", "owners", {}, { ...release, read: { t: "Table" } });
    await world.kube.applyReady(ns, sub);
    await world.kafka.produce(legacy("leaver"), { key: "k", value: "{}" });
    const out = world.topic("leaver", "out");
    await world.kafka.atLeast(out, 1);
    await world.kube.delete(sub);
    await world.kube.delete(ns);
    expect([await world.kafka.values(legacy("leaver")), await world.kafka.values(out)]).toEqual([
      ["theirs", "{}"],
      ["{}"],
    ]);
    await eventually(async () =>
      expect((await world.kafka.topics()).filter((it) => it.includes(`.state.${out}`))).toEqual([]),
    );
    await world.kube.applyUntil(tenant("leaver", "tenant", [{ name: "out" }]), "TopicExists");
  });
});

describe.concurrent("without Delete", () => {
  test("a topic can be adopted, and no way leads to erasing it", async ({ expect }) => {
    const topic = await existing("kept");
    const keeper = (own = {}, more = {}) => tenant("keeper", "keepers", [{ ...topic, ...own }], more);
    const refusal = (manifest) => world.kube.applyUntil(manifest, "NotAllowed");
    expect(await refusal(keeper({}, { deletionPolicy: "Delete" }))).toContain("give it Retain or Release");
    const longer = { "retention.ms": 1e10, "segment.ms": 1e9 };
    await world.kube.applyReady(keeper({ config: longer }));
    expect(await refusal(keeper({ config: { ...longer, "retention.ms": 1000 } }))).toContain(
      "set it to 10000000000",
    );
    for (const config of [
      undefined,
      { ...longer, "cleanup.policy": "compact" },
      { ...longer, "retention.bytes": 1 },
    ])
      await refusal(keeper({ config }));
    await refusal(keeper({ config: longer, deletionPolicy: "Delete" }));
    await world.kube.applyReady(tenant("keeper", "keepers", []));
    await world.kube.applyReady(tenant("keeper", "keepers", [], { deletionPolicy: "Delete" }));
    await world.kube.delete(keeper());
    expect(await world.kafka.overrides(topic.kafkaName)).toEqual({
      "retention.ms": "10000000000",
      "segment.ms": "1000000000",
    });
    expect(await world.kafka.values(topic.kafkaName)).toEqual(["theirs"]);
  });

  test("nor does adopting it as a derived topic, or a rebuild", async ({ expect }) => {
    const { kafkaName } = await existing("target");
    await world.kube.applyReady(tenant("filler", "keepers", [{ name: "t" }]));
    const adopting = copy("filler", "keepers", { kafkaName, adopt: true });
    expect(await world.kube.applyUntil(adopting, "NotAllowed")).toContain("as a derived topic");
    await world.kube.delete(adopting);
    const fresh = copy("filler", "keepers", { kafkaName: legacy("fresh") });
    await world.kube.applyReady(fresh);
    expect(await world.kube.applyUntil(edited(fresh, { rebuild: 1 }), "NotAllowed")).toContain(
      "set spec.rebuild back to 0",
    );
    await world.kube.applyReady(edited(fresh, { rebuild: 0 }));
  });

  test("a topic that was adopted under the Namespace's own prefix is guarded too", async ({ expect }) => {
    await world.kafka.createTopic(world.topic("homely", "t"));
    const homely = (own) => tenant("homely", "keepers", [{ name: "t", ...own }]);
    await world.kube.applyReady(homely({ adopt: true }));
    expect(await world.kube.applyUntil(homely({ deletionPolicy: "Delete" }), "NotAllowed")).toContain(
      "allow Delete",
    );
  });
});

describe.concurrent("access", () => {
  const principalOf = (name) => `User:${world.installation}-${name}`;

  test("is given by topic, group and transactional id", async ({ expect }) => {
    const [reader, writer] = ["reader", "writer"].map(principalOf);
    const access = [
      {
        principal: reader,
        role: "Read",
        topics: ["a", "sharer.s"],
        groups: [legacy("billing")],
        transactionalIds: [],
      },
      {
        principal: writer,
        role: "Write",
        topics: ["b", "sharer.s"],
        transactionalIds: [`${legacy("tx-")}*`],
      },
    ];
    await world.kube.applyReady(
      tenant(
        "sharer",
        "tenant",
        ["s", "u"].map((name) => ({ name, shareWith: ["least"] })),
      ),
    );
    await world.kube.applyReady(tenant("least", "keepers", [{ name: "a" }, { name: "b" }], { access }));
    const [a, b, s] = [world.topic("least", "a"), world.topic("least", "b"), world.topic("sharer", "s")];
    expect(await world.kafka.acls(reader)).toEqual([
      `DESCRIBE_CONFIGS ${a}`,
      `DESCRIBE_CONFIGS ${s}`,
      `READ ${legacy("billing")}`,
      `READ ${a}`,
      `READ ${s}`,
    ]);
    expect(await world.kafka.acls(writer)).toEqual([
      `DESCRIBE_CONFIGS ${b}`,
      expect.stringContaining(`WRITE ${legacy("tx-")}`),
      `WRITE ${b}`,
    ]);
  });

  test("warns of a name that grants nothing, until it does", async ({ expect }) => {
    const access = [{ principal: principalOf("typist"), role: "Read", topics: ["a.b", "lender.s"] }];
    const typist = tenant("typist", "tenant", [{ name: "a.b" }], { access });
    const warnings = async () => (await world.kube.get(typist)).status.warnings ?? [];
    await world.kube.applyReady(tenant("lender", "tenant", [{ name: "s" }]), typist);
    expect(await warnings()).toMatchObject([
      { reason: "UnknownTopic", message: expect.stringContaining("lender.s") },
    ]);
    await world.kube.applyReady(tenant("lender", "tenant", [{ name: "s", shareWith: ["typist"] }]));
    await eventually(async () => expect(await warnings()).toEqual([]));
  });

  test("never to a group that is another's", async ({ expect }) => {
    const granting = (name, place, ...groups) =>
      tenant(name, place, [], {
        access: [{ principal: principalOf(name), role: "Read", groups, transactionalIds: [] }],
      });
    await world.kube.applyReady(granting("holder", "keepers", legacy("held")));
    const refusals = {
      [`${legacy("he")}*`]: "belongs to the Namespace holder",
      [legacy("held")]: "belongs to the Namespace holder",
      [`${world.prefix}holder.x`]: "for another Namespace",
      [`${world.prefix}ho*`]: "for another Namespace",
      "_mill*": "kept for Millrace",
    };
    for (const [group, words] of Object.entries(refusals))
      expect(await world.kube.applyUntil(granting("thief", "owners", group), "NotAllowed")).toContain(words);
    expect(await world.kube.applyUntil(granting("plain", "tenant", "mine"), "NotAllowed")).toContain(
      "foreignTopics",
    );
    expect(await Promise.all(["thief", "plain"].map((it) => world.kafka.acls(principalOf(it))))).toEqual([
      [],
      [],
    ]);

    await world.kube.applyUntil(granting("thief", "owners", legacy("held")), "NotAllowed");
    await world.kube.applyReady(granting("holder", "keepers"));
    await world.kube.until(granting("thief", "owners"));
  });
});
