/** `millrace diff`, against what the operator then does. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "vitest";
import { offsetsOf, withCluster } from "../support/cluster.ts";
import { millrace } from "../support/command-line.ts";
import { tokenWith } from "../support/gateway-client.ts";
import { eventually } from "../support/kube-api.ts";
import { pick, seededRandom } from "../support/random.ts";
import { condition, edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { shopIn } from "../support/shop.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"]);
const SEEDS = (process.env.DIFF_SEEDS ?? "1 2 3").split(" ").map(Number);
const EDITS = Number(process.env.DIFF_EDITS ?? 14);

function diff(manifests, args = [], KUBECONFIG = world.kubernetes.kubeconfig()) {
  const input = manifests.map((it) => JSON.stringify(it)).join("\n---\n");
  return millrace(["diff", "-f", "-", ...args], { input, env: { KUBECONFIG } });
}

const brief = ({ stdout }) =>
  JSON.parse(stdout).effects.map(({ effect, resource, readers }) =>
    [effect, resource.name, ...readers.map(({ name }) => name)].join(" "),
  );

describe.concurrent("diff", () => {
  test("names each effect with its readers, and exits as kubectl diff does", async ({ expect }) => {
    const shop = await shopIn(world, "shop", { name: "in" }, { name: "old", deletionPolicy: "Delete" });
    const first = shop.view("first", 'SELECT k, sum(n) AS n FROM "in" GROUP BY k');
    const second = shop.view("second", "SELECT sum(n) AS n FROM first");
    expect(brief(await diff([first, second], ["-o", "json"]))).toEqual([
      "made shop-first shop-second",
      "made shop",
      "made shop-second",
    ]);
    await world.kube.applyReady(first, second);
    expect(await diff([first, second])).toMatchObject({ code: 0, stdout: "", stderr: "" });

    const regrouped = edited(first, { query: 'SELECT j, sum(n) AS n FROM "in" GROUP BY j' });
    const effectsOf = async (...manifests) => brief(await diff(manifests, ["-o", "json"]));
    expect(await effectsOf(edited(first, { onError: "Halt" }))).toEqual(["changed shop-first"]);
    expect(await effectsOf(regrouped)).toEqual(["refused shop-first shop-second"]);
    expect(await effectsOf(edited(regrouped, { updateStrategy: "Replace" }))).toEqual([
      "replaced shop-first shop-second",
    ]);
    expect(await effectsOf(edited(first, { replay: 1 }))).toEqual(["replayed shop-first shop-second"]);
    expect(await effectsOf(edited(second, { rebuild: 1 }), edited(first, { rebuild: 1 }))).toEqual([
      "rebuilt shop-first shop-second",
      "rebuilt shop-second",
    ]);
    expect(await effectsOf(shop.manifest({ name: "in", config: { "retention.ms": 1000 } }))).toEqual([
      "erased shop shop-first shop-second",
      "erased shop",
      "changed shop",
    ]);

    const { code, stdout } = await diff([edited(regrouped, { rebuild: 1 })]);
    expect(code).toBe(1);
    expect(stdout).toMatch(
      /^rebuilt +MaterializedTopic millrace\/shop-first +\w+_shop_first +it is emptied/m,
    );
    expect(stdout).toContain("1 rebuilt, 1 stopped. Records of 1 topic are erased.");

    const faults = await Promise.all([
      diff([edited(first, { query: "SELECT FROM WHERE" })]),
      diff([edited(first, { rebuld: 1 })]),
      diff([first], ["--no-such-flag"]),
      diff([first], [], "/nonexistent"),
    ]);
    expect(faults.map(({ code }) => code)).toEqual([2, 2, 2, 2]);
    expect(faults[0].stderr).toContain("InvalidQuery");
  });

  test("keeps users' text as text in Markdown", async ({ expect }) => {
    const shop = await shopIn(world, "text", { name: "in" });
    const config = { "cleanup.policy": "a|b <img src=x> [c](d) `e` @f\n# g" };
    const { stdout } = await diff([shop.manifest({ name: "in", config })], ["-o", "markdown"]);
    const [, , row] = stdout.split("\n");
    expect(row).toContain(String.raw`a\|b \<img src\=x\> \[c\]\(d\) ${"\\`e\\`"} \@f\\n\# g`);
    expect(row.split(/(?<!\\)\|/)).toHaveLength(7);
  });

  test("works for a tenant that sees neither its Namespace nor its source", async ({ expect }) => {
    await world.kube.addKubernetesNamespaces("team");
    const common = { ingest: { enabled: false } };
    const totals = materializedTopic(
      "totals",
      { namespace: "team", query: "SELECT sum(n) AS n FROM other.t" },
      { namespace: "team" },
    );
    const copy = subscription(
      "copy",
      { namespace: "team", source: { topic: "totals" }, followRebuilds: true },
      { namespace: "team" },
    );
    await world.kube.applyReady(
      namespace("other", { ...common, topics: [{ name: "t", table: true, shareWith: ["team"] }] }),
      namespace("team", { ...common, allowFrom: ["team"] }),
      totals,
      copy,
    );
    const resources = ["kafkanamespaces", "materializedtopics", "subscriptions"];
    const token = await tokenWith(world.kube, "member", { team: [{ verbs: ["list"], resources }] });
    const kubeconfig = join(world.folder, "member.kubeconfig");
    writeFileSync(
      kubeconfig,
      readFileSync(world.kubernetes.kubeconfig(), "utf8").replace(world.kubernetes.token(), token),
    );

    expect(brief(await diff([edited(totals, { onError: "Halt" })], ["-o", "json"], kubeconfig))).toEqual([
      "changed totals",
    ]);
    const { stdout } = await diff([edited(totals, { rebuild: 1 })], [], kubeconfig);
    expect(stdout).toContain(
      "2 rebuilt. Records of 2 topics are erased. Readers in other Kubernetes namespaces",
    );
  });
});

const QUERIES = [
  (from) => `SELECT k, n FROM ${from}`,
  (from) => `SELECT k, n FROM ${from} WHERE n > 0`,
  (from) => `SELECT k, sum(n) AS n FROM ${from} GROUP BY k`,
  (from) => `SELECT k, max(n) AS n FROM ${from} GROUP BY k`,
];
const SOURCES = {
  first: ["stream", "rows"],
  second: ["first", "first", "stream"],
  third: ["second", "first"],
};

function randomEdit(random, name, { spec }) {
  const query = () => ({ query: pick(random, QUERIES)(pick(random, SOURCES[name])) });
  const rebuild = () => ({ rebuild: (spec.rebuild ?? 0) + 1 });
  const edits = [
    query,
    query,
    rebuild,
    () => ({ ...query(), ...rebuild() }),
    () => ({ rebuild: Math.max(0, (spec.rebuild ?? 0) - 1) }),
    () => ({ updateStrategy: pick(random, ["Replace", "Replace", "Recreate"]) }),
    () => ({ followRebuilds: !spec.followRebuilds }),
    () => ({ onError: pick(random, ["Halt", "DeadLetter"]) }),
  ];
  return { ...pick(random, edits)(), ...pick(random, edits)() };
}

/** The views' statuses once nothing more will happen to them. */
async function settled(views) {
  let last;
  return eventually(async () => {
    const statuses = {};
    for (const [name, view] of Object.entries(views)) {
      const resource = await world.kube.reconcileNow(view);
      const { run, replacement } = resource.status;
      statuses[name] = { reason: condition(resource).reason, run, next: replacement?.run };
    }
    const reasons = Object.values(statuses).map(({ reason }) => reason);
    // A new run waits for as long as a new source of it is stopped.
    const isMoving = (reason, at) =>
      reason === "Pending" || (reason === "Replacing" && reasons.slice(0, at).every((it) => it === "Ready"));
    const [before, now] = [last, (last = JSON.stringify(statuses))];
    if (before !== now || reasons.some(isMoving)) throw new Error(now);
    return statuses;
  });
}

test.concurrent.for(SEEDS)(
  "what happens is what it said, under random edits (seed %i)",
  async (seed, { expect }) => {
    const [random, name] = [seededRandom(seed), `seed${seed}`];
    const sources = [{ name: "stream" }, { name: "rows", table: true }];
    let spare = { name: "spare", deletionPolicy: "Delete" };
    const shop = await shopIn(world, name, ...sources, spare);
    for (const topic of ["stream", "rows"])
      await shop.send(topic, ["a", { k: "a", n: 1 }], ["b", { k: "b", n: 2 }]);
    const views = Object.fromEntries(
      Object.entries(SOURCES).map(([view, [from]]) => [
        view,
        shop.view(view, pick(random, QUERIES)(from), { followRebuilds: random(2) === 0 }),
      ]),
    );
    await world.kube.applyReady(...Object.values(views));
    const startsOf = (topics) =>
      withCluster(world.kafka.bootstrap, (cluster) =>
        Promise.all(topics.map((topic) => offsetsOf(cluster, shop.topic(topic), "start").then(String))),
      );
    const isStopped = async (view) => {
      const { plan, newerPlan } = (await world.kube.catalog()).pipelines.find(
        ({ id }) => id === shop.topic(view),
      );
      return !(plan ?? newerPlan);
    };

    const seen = new Set();
    for (let step = 0; step < EDITS; step++) {
      const names = Object.keys(views);
      const before = await settled(views);
      // Only a topic with records shows that it was emptied.
      const isFilled = await Promise.all(names.map(async (view) => (await shop.rows(view)).length > 0));
      const [starts, stopped] = [await startsOf(names), await Promise.all(names.map(isStopped))];
      const hadSpare = (await world.kafka.topics()).includes(shop.topic("spare"));
      const view = pick(random, [...names, ...names, undefined]);
      if (view) views[view] = edited(views[view], randomEdit(random, view, views[view]));
      else spare = spare ? undefined : { name: "spare", deletionPolicy: pick(random, ["Delete", "Retain"]) };
      const manifest = view ? views[view] : shop.manifest(...sources, ...(spare ? [spare] : []));

      const { effects, faults } = JSON.parse((await diff([manifest], ["-o", "json"])).stdout);
      const said = (topic, ...kinds) =>
        effects.some((it) => it.topic === shop.topic(topic) && kinds.includes(it.effect));
      await (view ? world.kube.apply(manifest) : world.kube.applyReady(manifest));
      const after = await settled(views);
      const story = JSON.stringify({ step, spec: manifest.spec, effects, faults, before, after });
      const startsAfter = await startsOf(names);
      for (const [at, each] of names.entries()) {
        const [was, is] = [before[each], after[each]];
        if (isFilled[at])
          expect(startsAfter[at] !== starts[at], `${each} emptied: ${story}`).toBe(said(each, "rebuilt"));
        if (was.next === undefined)
          expect((is.next ?? is.run) !== was.run, `${each} has a new run: ${story}`).toBe(
            said(each, "rebuilt", "replaced"),
          );
        if (!stopped[at] && is.next === undefined)
          await expect
            .poll(() => isStopped(each), { message: `${each} stopped: ${story}` })
            .toBe(said(each, "stopped"));
        if (said(each, "refused")) expect(is.reason, story).toBe("RebuildRequired");
      }
      if (view && after[view].reason.startsWith("Invalid"))
        expect(faults.length + Number(effects.length === 0), story).toBeGreaterThan(0);
      const hasSpare = (await world.kafka.topics()).includes(shop.topic("spare"));
      expect(hadSpare && !hasSpare, story).toBe(said("spare", "erased"));
      for (const { effect } of effects) seen.add(effect);
    }
    expect([...seen]).toEqual(expect.arrayContaining(["rebuilt", "refused"]));
  },
);
