/** What a later release has stored stops this one, which says to upgrade. After that nothing is missing or repeated. */
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { decodeCatalog, encodeCatalog } from "../../operator/protocol/shards.ts";
import { ROOT } from "../stack/tools.ts";
import { condition, edited } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const TODAY = [];
const NEXT = [
  [`--import=${new URL("../support/next-release.ts", import.meta.url).href}`],
  join(ROOT, "operator/main.ts"),
];

function usePipeline() {
  const world = useWorld(["operator", "worker"], { flags: { "default-namespace": "false" } });
  const [{ sub, input, output }, sent] = [world.pair("shop"), []];
  const send = () => world.kafka.produce(input, sent[sent.push(String(sent.length)) - 1]);
  // Not `drain`, which reads only today's formats. The last record is the witness for those before it.
  const expectAllOnce = async () => {
    await send();
    expect((await world.kafka.atLeast(output, sent.length)).map(({ value }) => value)).toEqual(sent);
  };
  beforeAll(async () => {
    await world.pipeline("shop");
    await expectAllOnce();
  });
  const replace = async (role, release) => {
    await world.processes.get(role).stop();
    return world.launch(role, role, {}, ...release);
  };
  const message = async () => condition(await world.kube.get(sub)).message;
  return { world, sub, send, expectAllOnce, replace, message };
}

describe("with a later operator", () => {
  const { world, sub, send, expectAllOnce, replace, message } = usePipeline();

  test("a worker refuses a run that it would plan with other stages", async () => {
    await world.processes.get("operator").stop();
    const [{ metadata, data }] = await world.kube.catalogMaps();
    const catalog = decodeCatalog(() => data);
    const [listed] = catalog.pipelines;
    listed.revision = "replanned";
    Object.assign(listed.plan.definition, {
      sql: { query: 'SELECT * FROM "in"', identity: ["id"] },
      timing: { graceMs: 0, idleAfterMs: null, deduplicate: { withinMs: 1000 } },
    });
    const path = `/api/v1/namespaces/${metadata.namespace}/configmaps/${metadata.name}`;
    await world.kube.call("PATCH", path, { data: encodeCatalog(catalog)[0] }, "application/merge-patch+json");
    await expect
      .poll(async () => (await world.kafka.values(world.internal("checkpoints"))).at(-1))
      .toContain("run the same release in every role");
    await send();
    await replace("operator", TODAY);
    await expectAllOnce();
    await world.kube.until(sub);
  });

  test("a worker refuses its catalog, and an operator that is rolled back its ledger", async () => {
    await replace("operator", NEXT);
    await world.kube.apply(edited(sub, { onError: "Halt" }));
    await expect
      .poll(() => world.processes.get("worker").log)
      .toMatch(/catalog has format 2, .* upgrade Millrace/);
    await expectAllOnce();

    await replace("operator", TODAY);
    await expect.poll(message).toMatch(/ledger has format 2, .* upgrade Millrace/);
    await expectAllOnce();

    for (const role of ["operator", "worker"]) await replace(role, NEXT);
    await world.kube.until(sub);
    await expectAllOnce();
  });
});

describe("with a later worker", () => {
  const { world, sub, send, expectAllOnce, replace, message } = usePipeline();

  test("its checkpoints, and an unknown kind of ledger entry, wait for the upgrade", async () => {
    await replace("worker", NEXT);
    await expectAllOnce();
    await expect.poll(message).toMatch(/checkpoint has format 2, .* upgrade Millrace/);
    await (await replace("worker", TODAY)).untilReady();
    await send();

    await world.processes.get("operator").stop();
    await world.kafka.produce(world.internal("ledger"), { key: "novelty/shop", value: '{"version":1}' });
    await replace("operator", TODAY);
    await expect.poll(message).toMatch(/novelty\/shop, of a kind .* upgrade Millrace/);

    for (const role of ["operator", "worker"]) await replace(role, NEXT);
    await world.kube.until(sub);
    await expectAllOnce();
  });
});
