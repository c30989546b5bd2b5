/** Each refusal of a manifest is provoked, and then each thing that its message says to do is done. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { readManifests } from "../../operator/cli/manifests/manifests.ts";
import { dryRun } from "../../operator/dry-run.ts";
import { materializedTopic, namespace, subscription } from "../support/resources.ts";

const folder = mkdtempSync(join(tmpdir(), "remedies-"));
afterAll(() => rmSync(folder, { recursive: true }));

/** The parts are resources, text of the file, or the operator's settings. */
async function messagesFor(parts) {
  const { settings } = parts.find((part) => part.settings) ?? {};
  const texts = parts
    .filter((part) => !part.settings)
    .map((part) => (part.kind ? JSON.stringify(part) : part));
  const file = join(folder, "manifests.yaml");
  writeFileSync(file, Buffer.concat(texts.flatMap((text) => [Buffer.from(text), Buffer.from("\n---\n")])));
  const { manifests, faults } = await readManifests([file], "team");
  const installation = {
    name: "default",
    topicPrefix: "om_",
    kubernetesNamespace: "millrace",
    foreignTopics: [],
    ...settings,
  };
  const verdict = await dryRun(manifests, { installation, defaultNamespace: false, partial: false });
  return [...faults, ...verdict.faults].map(({ message }) => message);
}

const TEAM = { namespace: "team" };
const tenant = (name, spec = {}, place = TEAM) =>
  namespace(name, { ingest: { enabled: false }, ...spec }, place);
const shop = (...topics) => tenant("shop", { topics: [{ name: "a" }, { name: "b" }, ...topics] });
const withUsers = (...names) => tenant("shop", { users: names.map((name) => ({ name, role: "Read" })) });
const view = (name, query, more = {}, place = TEAM) =>
  materializedTopic(name, { namespace: "shop", query, ...more }, place);
const onShop = (query, more) => [shop(), view("v", query, more)];
const grant = (prefix) => ({ settings: { foreignTopics: [{ prefix, kubernetesNamespaces: ["team"] }] } });
const yaml = (spec) =>
  `apiVersion: millrace.dev/v1alpha1\nkind: Namespace\nmetadata: {name: shop}\nspec: ${spec}`;

const ALL = "SELECT * FROM a";
const COUNT = "SELECT count(*) AS n FROM a";
const JOIN = "SELECT a.id FROM a JOIN b ON a.id = b.id";
const join10m = { join: { before: "0s", after: "10m" } };
const hourly = { window: { size: "1h" } };
const dedupe = { deduplicate: { by: ["id"], within: "1h" } };
const compacted = { config: { "cleanup.policy": "compact" } };
const [FORWARD, DROP] = [{ tombstones: "Forward" }, { tombstones: "Drop" }];
const readsRival = view("v", "SELECT * FROM rival.x");
const rival = (topic = {}) => tenant("rival", { topics: [{ name: "x", ...topic }] });
const everyone = (principal) => [
  tenant("shop", { access: [{ principal, role: "Read" }] }),
  { settings: { allowWildcardPrincipal: false } },
];

/** The message's advice, what provokes it, and then one set of manifests for each remedy. */
const CASES = [
  [
    "apply it, or correct spec.namespace",
    [shop(), view("v", ALL, { namespace: "sop" })],
    [tenant("sop", { topics: [{ name: "a" }] }), view("v", ALL, { namespace: "sop" })],
    onShop(ALL),
  ],
  [
    "declare it, or correct the name",
    onShop("SELECT * FROM c"),
    [shop({ name: "c" }), view("v", "SELECT * FROM c")],
    onShop(ALL),
  ],
  [
    "add shop to its shareWith",
    [shop(), rival(), readsRival],
    [shop(), rival({ shareWith: ["shop"] }), readsRival],
  ],
  [
    "add guest to allowFrom",
    [shop(), view("v", ALL, {}, { namespace: "guest" })],
    [
      tenant("shop", { topics: [{ name: "a" }], allowFrom: ["guest"] }),
      view("v", ALL, {}, { namespace: "guest" }),
    ],
  ],
  ["change one of these sources", onShop("SELECT * FROM v"), onShop(ALL)],
  [
    "belongs to the Kubernetes namespace team; choose another name",
    [shop(), tenant("shop", {}, { namespace: "guest" })],
    [shop(), tenant("other", {}, { namespace: "guest" })],
  ],
  [
    "team/shop; choose another name",
    onShop(ALL, { topic: { name: "b" } }),
    onShop(ALL, { topic: { name: "c" } }),
  ],
  [
    "of every Namespace; choose another name",
    onShop(ALL, { topic: { name: "events" } }),
    onShop(ALL, { topic: { name: "my_events" } }),
  ],
  ["is reserved; choose another", [tenant("detected")], [tenant("detect")]],
  [
    "characters; rename it",
    [tenant("s".repeat(63), { topics: [{ name: "t".repeat(190) }] })],
    [tenant("s".repeat(63), { topics: [{ name: "t" }] })],
  ],
  [
    "no resource may use; choose another",
    [shop({ name: "x", external: "__consumer_offsets" }), grant("")],
    [shop({ name: "x", external: "offsets" }), grant("")],
  ],
  [
    "read it by that name, with its shareWith",
    [rival(), shop({ name: "x", external: "om_rival_x" }), grant("")],
    [shop(), rival({ shareWith: ["shop"] }), readsRival],
  ],
  [
    "remove it, or have the operator's setting foreignTopics allow it",
    [tenant("shop", { prefix: "pg." })],
    [tenant("shop")],
    [tenant("shop", { prefix: "pg." }), grant("pg.")],
  ],
  ["name each principal", everyone("User:*"), everyone("User:app")],
  [
    "remove external, or rename it",
    [shop({ name: "events", external: "x" }), grant("")],
    [shop({ name: "events" })],
    [shop({ name: "theirs", external: "x" }), grant("")],
  ],
  [
    "set that, or remove the entry",
    [shop({ name: "detected_events" })],
    [namespace("shop", { topics: [{ name: "detected_events" }], ingest: { enabled: true } }, TEAM)],
    [shop()],
  ],
  [
    "remove partitions",
    [shop({ name: "x", external: "x", partitions: 2 }), grant("")],
    [shop({ name: "x", external: "x" }), grant("")],
  ],
  ["remove shareWith", [shop({ name: "dead_letters", shareWith: ["*"] })], [shop({ name: "dead_letters" })]],
  [
    "remove cleanup.policy",
    [shop({ name: "dead_letters", ...compacted })],
    [shop({ name: "dead_letters", config: {} })],
  ],
  ["twice; remove one", [shop({ name: "a" })], [shop()]],
  ["spec.users names app twice; remove one", [withUsers("app", "app")], [withUsers("app")]],
  [
    "as a number; put it in quotes",
    [shop({ name: "x", config: { "retention.bytes": 2 ** 62 } })],
    [shop({ name: "x", config: { "retention.bytes": `${2n ** 62n}` } })],
  ],
  [
    "bytes; shorten it",
    onShop(`SELECT '${"漢".repeat(60_000)}' AS x FROM a`, { key: `'${"漢".repeat(60_000)}'` }),
    onShop("SELECT 'é' AS x FROM a"),
  ],
  [
    "no such time as 2026-02-30T00:00:00Z; correct it",
    onShop(ALL, { startFrom: "2026-02-30T00:00:00Z" }),
    onShop(ALL, { startFrom: "2026-02-28T00:00:00Z" }),
  ],
  [
    "deduplicate; add one, or remove it",
    onShop(ALL, { eventTime: { a: "at" } }),
    onShop(ALL, { eventTime: { a: "at" }, ...dedupe }),
    onShop(ALL),
  ],
  ["d; shorten it", onShop(COUNT, { window: { size: "99999d" } }), onShop(COUNT, hourly)],
  ["give 1ms or more", onShop(COUNT, { window: { size: "0s" } }), onShop(COUNT, { window: { size: "1ms" } })],
  [
    "in no window; shorten it",
    onShop(COUNT, { window: { size: "1h", advance: "2h" } }),
    onShop(COUNT, { window: { size: "1h", advance: "1h" } }),
  ],
  [
    "lengthen advance",
    onShop(COUNT, { window: { size: "1d", advance: "1s" } }),
    onShop(COUNT, { window: { size: "1d", advance: "1h" } }),
  ],
  ["add spec.join, such as {before: 0s, after: 10m}", onShop(JOIN), onShop(JOIN, join10m)],
  ["no JOIN; add one, or remove it", onShop(ALL, join10m), onShop(JOIN, join10m), onShop(ALL)],
  [
    "move it to a Subscription to this topic",
    onShop(ALL, { ...dedupe, deleteWhen: "gone" }),
    [
      ...onShop(ALL, dedupe),
      subscription("s", { namespace: "shop", source: { topic: "v" }, deleteWhen: "gone" }, TEAM),
    ],
  ],
  ["remove spec.tombstones", onShop(COUNT, { ...hourly, ...FORWARD }), onShop(COUNT, hourly)],
  [
    "its record; set tombstones: Drop",
    onShop(ALL, { ...dedupe, ...FORWARD }),
    onShop(ALL, { ...dedupe, ...DROP }),
  ],
  [
    "set tombstones: Drop, and use deleteWhen",
    onShop(ALL, { key: "id", ...FORWARD }),
    onShop(ALL, { key: "id", ...DROP, deleteWhen: "gone" }),
  ],
  [
    "set tombstones to Forward to pass deletions on, or to Drop",
    ...[{}, FORWARD, DROP].map((more) => onShop(`${ALL} WHERE id > 1`, { topic: compacted, ...more })),
  ],
  // A rekeyed record's tombstone has no key to forward, so the message must not offer that.
  [
    "lacks; set tombstones: Drop, and use deleteWhen",
    onShop(ALL, { key: "id", topic: compacted }),
    onShop(ALL, { key: "id", topic: compacted, ...DROP, deleteWhen: "gone" }),
  ],
  [
    "lacks; set tombstones: Drop.",
    onShop(ALL, { ...dedupe, topic: compacted }),
    onShop(ALL, { ...dedupe, topic: compacted, ...DROP }),
  ],
  [
    "needs schema; millrace schema proposes one",
    onShop(ALL, { topic: { format: "Avro" } }),
    onShop(ALL, { topic: { format: "Avro", schema: '"long"' } }),
  ],
  [
    "set keyFormat to Avro, Protobuf, JsonSchema or Connect",
    [shop({ name: "c", keySchema: '"long"' })],
    [shop({ name: "c", keySchema: '"long"', keyFormat: "Avro" })],
  ],
  [
    "remove its formats and schemas",
    [shop({ name: "dead_letters", format: "Avro" })],
    [shop({ name: "dead_letters" })],
  ],
  ["is missing; add it", [shop(), view("v", undefined)], onShop(ALL)],
  ["on and off; put it in quotes", [yaml("{topics: [{name: no}]}")], [yaml('{topics: [{name: "no"}]}')]],
  [
    "put it in quotes, or if it is a duration add a unit, as in 30s",
    [yaml("{ingest: {deduplicateWithin: 30}}")],
    [yaml("{ingest: {deduplicateWithin: 30s}}")],
  ],
  ["save it as UTF-8", [Buffer.from(`${yaml("{}")} # café`, "latin1")], [`${yaml("{}")} # café`]],
  ["its own anchor; remove it", [yaml("&s {topics: [*s]}")], [yaml("&s {topics: []}")]],
  ["Markdown fence; remove that", [`\`\`\`yaml\n${yaml("{}")}\n\`\`\``], [yaml("{}")]],
  [
    "put --- between the resources, or make them the items of a kind: List",
    [JSON.stringify(onShop(ALL))],
    onShop(ALL),
    [{ apiVersion: "v1", kind: "List", items: onShop(ALL) }],
  ],
];

test.each(CASES)("%s", async (advice, broken, ...remedies) => {
  expect(await messagesFor(broken)).toEqual([expect.stringContaining(advice)]);
  expect(remedies).not.toEqual([]);
  for (const mended of remedies) expect(await messagesFor(mended)).toEqual([]);
});
