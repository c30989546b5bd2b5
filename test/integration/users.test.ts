/** Users, on a Kafka of their own, since a default quota binds every client. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { aclsOf } from "../stack/rights.ts";
import { attempt, tool } from "../stack/tools.ts";
import { render } from "../support/chart.ts";
import { folderWith, millrace } from "../support/command-line.ts";
import { condition, edited, namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const QUOTAS = "{overrides: {capped: {users: 2, producerByteRate: 1Mi}}}";
const world = useWorld(["operator"], { kafka: {}, flags: { "resync-interval": "500ms", quotas: QUOTAS } });

const tenant = (name, users, place = "millrace") =>
  namespace(
    name,
    { ingest: { enabled: false }, topics: [{ name: "a" }, { name: "b" }], users },
    { namespace: place },
  );
const user = (name, more = {}) => ({ name, role: "ReadWrite", ...more });
const pathOf = (name, place = "millrace") => `/api/v1/namespaces/${place}/secrets/${name}`;
const decoded = ({ data }) =>
  Object.fromEntries(Object.entries(data).map(([key, it]) => [key, atob(it as string)]));
const secret = async (name, place?) => {
  const found = await world.kube.call("GET", pathOf(name, place));
  return found && decoded(found);
};

/** What kcat says of writing a record, with nothing but a Secret's fields. */
async function write(login, topic): Promise<string> {
  const settings = {
    ...{ "security.protocol": login.securityProtocol, "sasl.mechanism": login.saslMechanism },
    ...{ "sasl.username": login.user, "sasl.password": login.password },
  };
  const args = Object.entries(settings).flatMap((it) => ["-X", it.join("=")]);
  const command = ["-b", login["bootstrap-servers"], ...args, "-P", "-t", topic, "-p0"];
  return (await attempt(tool("kcat"), command, { input: "x\n" })).stderr;
}
const REFUSED = "invalid credentials";
const inKafka = (...args) => world.kafka.configTool(["--entity-type", "users", ...args]);
const described = (name) => inKafka("--describe", "--entity-name", world.prefix + name);

/** Gives the operator the Role that the chart would. */
async function allowUsersIn(place: string): Promise<void> {
  const subjects = [{ apiGroup: "rbac.authorization.k8s.io", kind: "Group", name: "millrace-operator" }];
  for (const it of await render({ users: { namespaces: [place] } })) {
    if (it.metadata.name !== "millrace-users") continue;
    const path = `/apis/rbac.authorization.k8s.io/v1/namespaces/${place}/${it.kind.toLowerCase()}s`;
    await world.kube.call("POST", path, it.subjects ? { ...it, subjects } : it);
  }
}

test("clients log in with the Secret alone, rotation ends the old password, and removal leaves nothing", async () => {
  const checkout = user("checkout", {
    topics: ["a"],
    secretName: "till",
    quotas: { producerByteRate: 1048576 },
  });
  const shop = tenant("shop", [checkout]);
  const [a, b, principal] = [
    world.topic("shop", "a"),
    world.topic("shop", "b"),
    `User:${world.prefix}shop.checkout`,
  ];
  await world.kube.applyReady(shop);
  expect((await world.kube.get(shop)).status.users).toEqual([
    { name: "checkout", principal, secretName: "till" },
  ]);
  const first = await secret("till");
  expect(first).toMatchObject({ type: "kafka", topics: a, groupPrefix: `${world.prefix}shop.` });
  expect(await write(first, a)).toBe("");
  expect(await write(first, b)).toContain("authorization failed");
  expect(await described("shop.checkout")).toMatch(/producer_byte_rate=1048576.*SCRAM-SHA-512/s);
  const config = join(world.folder, "client.properties");
  writeFileSync(config, first["client.properties"]);
  const args = [
    "--topic",
    a,
    "--from-beginning",
    "--max-messages",
    "1",
    "--group",
    `${first.groupPrefix}java`,
  ];
  expect(
    await world.kafka.tool(
      "consumer.ConsoleConsumer",
      ["--command-config", config, ...args],
      "",
      first["bootstrap-servers"],
    ),
  ).toContain("x\n");

  const operator = world.processes.get("operator");
  const writes = async () => [
    await operator.metric("millrace_kafka_request_duration_seconds_count", 'api="Alter'),
    (await world.kube.call("GET", pathOf("till"))).metadata.resourceVersion,
    await world.kafka.endOffsets(world.internal("ledger")),
  ];
  const before = await writes();
  expect(before[0]).toBeGreaterThan(1);
  await world.resyncs(2);
  expect(await writes()).toEqual(before);

  await world.kube.call("DELETE", pathOf("till"));
  await world.kube.reconcileNow(shop);
  const second = await secret("till");
  await expect.poll(() => write(second, a)).toBe("");
  expect(await write(first, a)).toContain(REFUSED);

  await world.kube.applyReady(edited(shop, { users: [user("checkout")] }));
  expect(await secret("till")).toBeUndefined();
  expect(await secret("shop.checkout")).toMatchObject({ password: second.password, topics: `${a},${b}` });
  expect(await write(second, b)).toBe("");
  expect(await described("shop.checkout")).not.toContain("producer_byte_rate");

  const told = JSON.stringify([
    ...[await world.kube.get(shop), await world.kube.eventsOf(shop), await world.kube.catalogMaps()],
    ...[await world.kafka.consume(world.internal("ledger")), operator.log],
  ]);
  for (const { password } of [first, second]) expect(told).not.toContain(password);

  await world.kube.delete(shop);
  expect([await secret("shop.checkout"), await world.kafka.acls(principal)]).toEqual([undefined, []]);
  expect(await write(second, a)).toContain(REFUSED);
});

test("a credential that is deleted by hand comes back, and a password that would need quoting is replaced", async () => {
  const mended = tenant("mended", [user("app")]);
  await world.kube.applyReady(mended);
  const [login, a] = [await secret("mended.app"), world.topic("mended", "a")];
  await inKafka("--alter", "--entity-name", login.user, "--delete-config", "SCRAM-SHA-512");
  await expect.poll(() => write(login, a)).toBe("");

  const edit = { metadata: { labels: { team: "a" } }, stringData: { password: '" x="' } };
  await world.kube.call("PATCH", pathOf("mended.app"), edit, "application/merge-patch+json");
  await world.kube.reconcileNow(mended);
  const after = await world.kube.call("GET", pathOf("mended.app"));
  expect([after.metadata.labels.team, decoded(after).password]).toEqual([
    "a",
    expect.stringMatching(/^\w{48}$/),
  ]);
  await expect.poll(() => write(decoded(after), a)).toBe("");
});

test("a Secret, a credential or ACLs of somebody else's are left alone, until they go", async () => {
  const named = (name) => `${world.prefix}late.${name}`;
  const theirs = { metadata: { name: "late.secret" }, stringData: { password: "theirs" } };
  await world.kube.call("POST", "/api/v1/namespaces/millrace/secrets", theirs);
  await inKafka(
    "--alter",
    "--entity-name",
    named("scram"),
    "--add-config",
    "SCRAM-SHA-512=[password=theirs]",
  );
  const acl = aclsOf(named("admin"), [[4, "kafka-cluster", 7]]);
  await world.kafka.admin((admin) => admin.createAcls({ acl }));

  const users = [
    user("secret"),
    user("scram"),
    user("admin"),
    user("free"),
    user("twin", { secretName: "late.free" }),
  ];
  const late = tenant("late", users);
  const message = await world.kube.applyUntil(late, "UserConflict");
  for (const fact of [
    "The Secret late.secret exists",
    "has a credential",
    "has ACLs",
    `is for the user ${named("free")}`,
  ])
    expect(message).toContain(fact);
  const free = await secret("late.free");
  expect(await write(free, world.topic("late", "a"))).toBe("");
  for (const name of ["secret", "scram", "twin"])
    expect(await world.kafka.acls(`User:${named(name)}`)).toEqual([]);
  await world.kube.applyReady(edited(late, { users: [] }));
  expect(await secret("late.secret")).toEqual({ password: "theirs" });
  expect(await write({ ...free, user: named("scram"), password: "theirs" }, "any")).toContain(
    "authorization failed",
  );

  await world.kube.call("DELETE", pathOf("late.secret"));
  await inKafka("--alter", "--entity-name", named("scram"), "--delete-config", "SCRAM-SHA-512");
  await world.kafka.admin((admin) => admin.deleteAcls({ filters: acl }));
  await world.kube.applyReady(edited(late, { users: users.with(4, user("twin")) }));
});

test("a tenant gets users only where the chart allows it, and no more than the platform's quotas", async () => {
  await world.kube.addKubernetesNamespaces("capped");
  const small = tenant("small", [user("one")], "capped");
  const asking = (quotas, ...more) => edited(small, { users: [user("one", { quotas }), ...more] });
  expect(await world.kube.applyUntil(small, "NotAllowed")).toContain("users.namespaces lists capped");
  expect(await described("small.one")).not.toContain("SCRAM");
  await allowUsersIn("capped");
  await world.kube.until(small);
  expect(await described("small.one")).toContain("producer_byte_rate=1048576");

  const refusal = (...args) => world.kube.applyUntil(asking(...args), "QuotaExceeded");
  expect(await refusal({ producerByteRate: 2e6 })).toContain(
    "producerByteRate for the Kubernetes namespace capped is 1048576",
  );
  expect(await refusal(undefined, user("two"), user("three"))).toContain("three would make 3");
  expect(await secret("small.three", "capped")).toBeUndefined();
  await inKafka("--alter", "--entity-default", "--add-config", "consumer_byte_rate=9000000");
  expect(await refusal({ consumerByteRate: 2e7 })).toContain("Kafka's default quota is 9000000");
  expect(await described("small.one")).toMatch(
    /(?=.*consumer_byte_rate=9000000)(?=.*producer_byte_rate=1048576)/,
  );

  await world.kube.applyReady(asking(undefined));
  await inKafka(
    "--alter",
    "--entity-name",
    `${world.prefix}small.one`,
    "--add-config",
    "consumer_byte_rate=1000",
  );
  expect(await refusal({ consumerByteRate: 5000 })).toContain("somebody has set 1000");
  await world.kube.delete(small);
  expect(await described("small.one")).toMatch(/are consumer_byte_rate=1000.0\s*$/);
});

test("a user may not have another Namespace's group", async () => {
  const greedy = tenant("greedy", [user("app", { groups: [`${world.prefix}mended.app`] })]);
  expect(await world.kube.applyUntil(greedy, "NotAllowed")).toContain("spec.users[app].groups");
  expect(condition(await world.kube.get(greedy), "Stalled").status).toBe("True");
  expect((await world.kafka.acls(`User:${world.prefix}greedy.app`)).join()).not.toContain("mended");
});

test.each([
  [[user("Checkout")], "name"],
  [[user("a", { secretName: "a..b" })], "secretName"],
  [[user("a", { quotas: { producerByteRate: 0 } })], "producerByteRate"],
  [[user("a", { quotas: { consumerByteRate: 1.5 } })], "consumerByteRate"],
  [[user("a"), user("a")], "users"],
  [[user("a", { secretName: "s" }), user("b", { secretName: "s" })], "UserConflict"],
  [[user("a", { quotas: { producerByteRate: 2e6 } })], "QuotaExceeded"],
])("validate refuses %j", async (users, cause) => {
  const cwd = folderWith({ "shop.yaml": JSON.stringify(tenant("shop", users, "capped")) });
  const { code, stdout, stderr } = await millrace(["validate", "shop.yaml", "--quotas", QUOTAS], { cwd });
  expect([code, stdout + stderr]).toEqual([1, expect.stringContaining(cause)]);
});
