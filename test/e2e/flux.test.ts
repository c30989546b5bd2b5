/** The verdicts of kstatus, which Flux and Helm wait by, and of Flux's own applier. */
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { REASONS } from "../../operator/api/reasons.ts";
import { statusFor } from "../../operator/reconcile/status.ts";
import { attempt, ROOT, run } from "../stack/tools.ts";
import { documentsOf } from "../support/chart.ts";
import { edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const JUDGE = join(ROOT, ".tools/judge");
const VERDICTS = { ready: "Current", waiting: "InProgress", stalled: "Failed", suspended: "InProgress" };

const world = useWorld([]);
const linesOf = (text: string) => text.trim().split("\n");
const inputOf = (manifests) => manifests.map((it) => JSON.stringify(it)).join("\n");
const kstatus = async (...resources) => linesOf(await run(JUDGE, ["status"], { input: inputOf(resources) }));
const flux = (...manifests) =>
  attempt(JUDGE, ["apply"], {
    input: inputOf(manifests),
    env: { KUBECONFIG: world.kubernetes.kubeconfig() },
  });

const tenant = namespace("flux", { ingest: { enabled: false }, topics: [{ name: "orders" }] });
const table = materializedTopic("table", { namespace: "flux", query: "SELECT id FROM orders" });
const slice = subscription("slice", { namespace: "flux", source: { topic: "orders" } });

test.each([tenant, table, slice])(
  "kstatus reads every reason of a $kind, and no earlier generation's",
  async (manifest) => {
    await world.kube.apply(manifest);
    const unseen = await world.kube.get(manifest);
    const stored = [];
    for (const reason of Object.keys(REASONS)) {
      const status = statusFor(unseen, { outcome: { reason, message: "Why." } }, Date.now());
      stored.push(await world.kube.patchStatus(manifest, status));
    }
    expect(await kstatus(...stored)).toEqual(Object.values(REASONS).map(({ phase }) => VERDICTS[phase]));

    const outdated = stored.map((it) => ({ ...it, metadata: { ...it.metadata, generation: 2 } }));
    expect(new Set(await kstatus(unseen, ...outdated))).toEqual(new Set(["InProgress"]));
    await world.kube.delete(manifest);
  },
);

test("Flux applies the examples and waits for them, and then finds no drift but a real one", async () => {
  for (const role of ["operator", "worker"] as const) await world.launch(role);
  const examples = globSync("examples/*.yaml")
    .flatMap((file) => documentsOf(readFileSync(file, "utf8")))
    .map((it) => ({ ...it, metadata: { namespace: "millrace", ...it.metadata } }));
  const manifests = [...examples, tenant, table, slice];
  const changes = async () => {
    const { code, stdout, stderr } = await flux(...manifests);
    expect(code, stderr).toBe(0);
    expect(linesOf(stdout)).toHaveLength(manifests.length);
    return linesOf(stdout).filter((line) => !line.endsWith(" unchanged"));
  };
  expect(await changes()).toEqual(manifests.map(() => expect.stringMatching(/ created$/)));
  const applied = await Promise.all(manifests.map((it) => world.kube.get(it)));
  expect(new Set(await kstatus(...applied))).toEqual(new Set(["Current"]));
  expect(await changes()).toEqual([]);

  await world.kube.patch(table, { spec: { query: "SELECT id, total FROM orders" } });
  expect(await changes()).toEqual(["MaterializedTopic/millrace/table configured"]);
});

test("Flux fails at once on a resource that is Stalled, and names it", async () => {
  const { code, stderr } = await flux(edited(slice, { filter: "total >" }));
  expect(code).toBe(1);
  expect(stderr).toMatch(/failed early .*Subscription\/millrace\/slice/);
});
