import { globSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { useRegistry } from "../support/registry.ts";
import { namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const [registry, world] = [useRegistry(), useWorld([])];

test("every manifest in the docs becomes Ready", async () => {
  const pages = ["README.md", ...globSync("docs/*.md")].map((page) => readFileSync(page, "utf8"));
  const blocks = pages
    .flatMap((text) => Array.from(text.matchAll(/```yaml\n(.*?)```/gs), ([, block]) => parse(block)))
    .filter(({ apiVersion }) => apiVersion?.startsWith("millrace.dev/"));
  expect(blocks.length).toBeGreaterThan(4);
  for (const { external } of blocks.flatMap(({ spec }) => spec.topics ?? []))
    if (external) await world.kafka.createTopic(external);
  await (await world.launch("all", "all", { "schema-registry-url": registry.url })).untilReady();
  const manifests = blocks.map((it) => ({ ...it, metadata: { ...it.metadata, namespace: "millrace" } }));
  // The guide to moving in has `import` write this one.
  const imported = namespace("payments", { topics: [{ name: "EU" }] });
  await world.kube.applyReady(namespace("billing"), imported, ...manifests);
});
