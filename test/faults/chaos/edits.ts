/** What people do to the resources meanwhile. Each result must end as its last spec says. */
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../../support/kube-api.ts";
import { pick, type Random } from "../../support/random.ts";
import { edited } from "../../support/resources.ts";
import type { Rig } from "./rig.ts";
import { CHURNED, FILTERS, REGROUPINGS, STEADY } from "./subjects.ts";

const MAX_PARTITIONS = 6;

const anyChurned = (random: Random) => pick(random, Object.keys(CHURNED));

/** It does not wait for the operator, so that the next fault may meet the edit half done. */
function apply({ world, manifests }: Rig, name: string, fields: object): Promise<void> {
  manifests[name] = edited(manifests[name], fields);
  return eventually(() => world.kube.apply(manifests[name]));
}

async function recreate(rig: Rig, name: string, deletionPolicy: string): Promise<void> {
  await apply(rig, name, { deletionPolicy });
  await eventually(() => rig.world.kube.delete(rig.manifests[name]));
  await apply(rig, name, {});
}

export const replay = (rig: Rig, filter: string): Promise<void> =>
  apply(rig, "replayed", { filter, replay: (rig.manifests.replayed.spec["replay"] ?? 0) + 1 });

export const EDITS: Record<string, (rig: Rig, random: Random) => Promise<void>> = {
  edited(rig, random) {
    const name = pick(random, Object.keys(STEADY));
    return apply(rig, name, pick(random, STEADY[name].edits));
  },

  async suspended(rig, random) {
    const name = anyChurned(random);
    await apply(rig, name, { suspend: true });
    await sleep(random(3000));
    await apply(rig, name, { suspend: false });
  },

  rebuilt(rig, random) {
    const name = anyChurned(random);
    return apply(rig, name, { rebuild: (rig.manifests[name].spec["rebuild"] ?? 0) + 1 });
  },

  /** The second edit meets the first at any step, and may be a revert. */
  async replaced(rig, random) {
    const queries = [...REGROUPINGS.keys()];
    const others = queries.filter((it) => it !== rig.manifests.replaced.spec["query"]);
    await apply(rig, "replaced", { query: pick(random, others) });
    await sleep(random(8000));
    await apply(rig, "replaced", { query: pick(random, queries) });
  },

  async replayed(rig, random) {
    await replay(rig, FILTERS.lenient);
    await sleep(random(3000));
    await replay(rig, FILTERS.strict);
  },

  "deleted with Retain": (rig, random) => recreate(rig, anyChurned(random), "Retain"),

  "deleted with Delete": (rig, random) => recreate(rig, anyChurned(random), "Delete"),

  async "given a partition"(rig, random) {
    const { world, partitions, load } = rig;
    const name = pick(random, ["orders", "payments"]);
    partitions[name] = Math.min(MAX_PARTITIONS, partitions[name] + 1);
    await eventually(() => world.kube.apply(rig.namespace));
    await eventually(async () => {
      const { length } = await world.kafka.replicas(world.topic("shop", name));
      if (length < partitions[name]) throw new Error(`${name} has not grown.`);
    });
    load.reconnect();
  },
};
