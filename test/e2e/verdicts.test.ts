/** Each case goes to the real operator and to `millrace validate`, which must give every resource the same reason. */
import { randomBytes } from "node:crypto";
import { test } from "vitest";
import { millrace } from "../support/command-line.ts";
import { condition, materializedTopic, namespace, type Manifest } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

/** The prefix of the topics that were in Kafka before Millrace. */
const OLD = `old${randomBytes(3).toString("hex")}.`;

interface Case {
  title: string;
  /** The Kubernetes namespace of its resources, which names its Namespace too. */
  team: string;
  isGranted?: boolean;
  quotas?: object;
  /** In Kafka already, with one partition each. */
  topics?: string[];
  /** Applied and deleted again first, so that their topics are retained. */
  deleted?: Manifest[];
  /** In the cluster and not in the files, which are checked with --partial. */
  elsewhere?: Manifest[];
  verdicts: [reason: string, manifest: Manifest][];
}

const tenant = (name, spec = {}) => namespace(name, { ingest: { enabled: false }, ...spec });
const view = (team, name, from, topic = {}) =>
  materializedTopic(name, { namespace: team, query: `SELECT * FROM ${from}`, topic });

const CASES: Case[] = [
  {
    title: "a grant allows prefix, adopt and external",
    team: "granted",
    isGranted: true,
    topics: ["granted.a", "granted.b", "theirs"],
    verdicts: [
      [
        "Ready",
        tenant("granted", {
          prefix: `${OLD}granted.`,
          topics: [
            { name: "a", adopt: true },
            { name: "x", external: `${OLD}theirs` },
          ],
        }),
      ],
      ["Ready", view("granted", "b", "x", { adopt: true })],
    ],
  },
  {
    title: "without a grant each is refused",
    team: "plain",
    topics: ["plain"],
    verdicts: [
      ["NotAllowed", tenant("plain-prefix", { prefix: OLD })],
      ["NotAllowed", tenant("plain-external", { topics: [{ name: "x", external: `${OLD}plain` }] })],
      ["NotAllowed", tenant("plain-adopt", { topics: [{ name: "a", adopt: true }] })],
      ["Ready", tenant("plain", { topics: [{ name: "a" }] })],
      ["NotAllowed", view("plain", "b", "a", { adopt: true })],
    ],
  },
  {
    title: "adopted topics, and those derived from them, count with the partitions that they have",
    team: "narrow",
    isGranted: true,
    quotas: { partitions: 3 },
    topics: ["narrow.a"],
    verdicts: [
      ["Ready", tenant("narrow", { prefix: `${OLD}narrow.`, topics: [{ name: "a", adopt: true }] })],
      ["Ready", view("narrow", "b", "a")],
      ["QuotaExceeded", view("narrow", "c", "a")],
    ],
  },
  {
    title: "an adopted output does not take its source's partitions",
    team: "output",
    isGranted: true,
    quotas: { partitions: 8 },
    topics: ["output.b"],
    verdicts: [
      ["Ready", tenant("output", { prefix: `${OLD}output.`, topics: [{ name: "a", partitions: 6 }] })],
      ["Ready", view("output", "b", "a", { adopt: true })],
    ],
  },
  {
    title: "an adopted topic still counts with the partitions that its spec gives",
    team: "wide",
    isGranted: true,
    quotas: { partitions: 3 },
    topics: ["wide.a"],
    verdicts: [
      [
        "QuotaExceeded",
        tenant("wide", { prefix: `${OLD}wide.`, topics: [{ name: "a", adopt: true, partitions: 4 }] }),
      ],
    ],
  },
  {
    title: "an external topic is lost to a Namespace that adopts it later",
    team: "later",
    isGranted: true,
    topics: ["later.a"],
    verdicts: [
      ["NotAllowed", tenant("later-reader", { topics: [{ name: "x", external: `${OLD}later.a` }] })],
      ["Ready", tenant("later", { prefix: `${OLD}later.`, topics: [{ name: "a", adopt: true }] })],
    ],
  },
  {
    title: "a Namespace declared elsewhere may have a prefix that the grant covers",
    team: "prefixed",
    isGranted: true,
    topics: ["prefixed.b"],
    elsewhere: [tenant("prefixed", { prefix: `${OLD}prefixed.`, topics: [{ name: "a" }] })],
    verdicts: [
      ["Ready", view("prefixed", "b", "a", { adopt: true })],
      ["TopicConflict", view("prefixed", "b-too", "a", { name: "b", adopt: true })],
    ],
  },
  {
    title: "a source declared elsewhere may be external, and so hold no name",
    team: "dotted",
    isGranted: true,
    topics: ["orders.v1"],
    elsewhere: [tenant("dotted", { topics: [{ name: "orders.v1", external: `${OLD}orders.v1` }] })],
    verdicts: [["Ready", view("dotted", "orders-v1", '"orders.v1"')]],
  },
  {
    title: "a Namespace declared elsewhere may have retained the topic that is adopted",
    team: "renamed",
    elsewhere: [tenant("renamed", { topics: [{ name: "a" }] })],
    deleted: [view("renamed", "before", "a", { name: "b" })],
    verdicts: [["Ready", view("renamed", "after", "a", { name: "b", adopt: true })]],
  },
  {
    title: "a refused resource brings no dead_letters to count",
    team: "full",
    quotas: { topics: 1 },
    verdicts: [
      ["Ready", tenant("full", { topics: [{ name: "a" }] })],
      ["SourceNotFound", view("full", "b", "nothing")],
    ],
  },
  {
    title: "Namespaces and pipelines have quotas, and detected_events is a pipeline",
    team: "few",
    quotas: { namespaces: 1, pipelines: 1 },
    verdicts: [
      ["Ready", namespace("few", {})],
      ["QuotaExceeded", tenant("few-more")],
      ["QuotaExceeded", view("few", "b", "events")],
    ],
  },
];

const settings = {
  "foreign-topics": JSON.stringify([
    { prefix: OLD, kubernetesNamespaces: CASES.filter((it) => it.isGranted).map((it) => it.team) },
  ]),
  quotas: JSON.stringify({ overrides: Object.fromEntries(CASES.map((it) => [it.team, it.quotas ?? {}])) }),
};
const world = useWorld(["all"], { flags: settings });

async function validated(manifests: Manifest[], ...flags: string[]): Promise<string[]> {
  const given = Object.entries({ ...settings, "topic-prefix": world.prefix }).map(
    ([name, value]) => `--${name}=${value}`,
  );
  const input = manifests.map((it) => JSON.stringify(it)).join("\n---\n");
  const { faults } = JSON.parse(
    (await millrace(["validate", "-", "-ojson", ...given, ...flags], { input })).stdout,
  );
  return manifests.map(({ kind, metadata }) => {
    const own = faults.filter(({ resource }) => resource === `${kind} ${metadata.name}`);
    return own.map(({ reason }) => reason).join() || "Ready";
  });
}

test.concurrent.for(CASES)(
  "$title",
  async ({ team, topics = [], elsewhere = [], deleted = [], verdicts }, { expect }) => {
    const placed = (it: Manifest) => ({ ...it, metadata: { ...it.metadata, namespace: team } });
    const manifests = verdicts.map(([, manifest]) => placed(manifest));
    await world.kube.addKubernetesNamespaces(team);
    for (const topic of topics) await world.kafka.createTopic(OLD + topic, { numPartitions: 1 });
    await world.kube.applyReady(...[...elsewhere, ...deleted].map(placed));
    await world.kube.delete(...deleted.map(placed));

    // One at a time, since the first claimant wins. A later one may still change an earlier one's reason.
    for (const [index, manifest] of manifests.entries()) {
      await world.kube.apply(manifest);
      if (manifest.kind === "Namespace") await world.kube.reconcileNow(manifest);
      else await world.kube.until(manifest, verdicts[index][0]);
    }
    const reconciled = () =>
      Promise.all(manifests.map(async (it) => condition(await world.kube.reconcileNow(it)).reason));
    const expected = verdicts.map(([reason]) => reason);
    await expect.poll(reconciled, { message: "the operator" }).toEqual(expected);
    expect(await validated(manifests, ...(elsewhere.length > 0 ? ["--partial"] : [])), "validate").toEqual(
      expected,
    );
  },
);
