import { afterAll, expect, inject, onTestFinished, test } from "vitest";
import { headersOf } from "../support/kafka-clients.ts";
import { eventually } from "../support/kube-api.ts";
import { campaign, summaryOf, type Event } from "./chaos/campaign.ts";
import { Checker } from "./chaos/checker.ts";
import { replay } from "./chaos/edits.ts";
import { DATA_FAULTS } from "./chaos/faults.ts";
import { postMortem } from "./chaos/post-mortem.ts";
import { Rig } from "./chaos/rig.ts";
import { FILTERS, SUBJECTS } from "./chaos/subjects.ts";

/** With seeds, each has every kind of fault, or those in `FAULT_KINDS`, `FAULT_ROUNDS` times. */
const SEEDS = process.env.FAULT_SEEDS?.split(/[ ,]+/).map(Number);
const ROUNDS = Number(process.env.FAULT_ROUNDS ?? 1);
const KINDS = process.env.FAULT_KINDS?.split(",") ?? Object.keys(DATA_FAULTS);
const FAULTS = SEEDS
  ? Array.from({ length: ROUNDS }, () => KINDS).flat()
  : ["worker frozen", "worker's disk wiped", "broker killed", "leaders moved", "EndTxn's reply dropped"];

const everything: Event[] = [];

afterAll(() => {
  if (!SEEDS) return;
  console.table(summaryOf(everything));
  console.log(`${everything.filter(({ recoveryMs }) => recoveryMs !== undefined).length} faults`);
});

test.each(SEEDS ?? [1])(
  "every output equals the batch answer, and every status converges, under the faults and edits of seed %i",
  { timeout: 300_000 + 30_000 * FAULTS.length },
  async (seed) => {
    const [rig, events] = [new Rig(), [] as Event[]];
    const { world } = rig;
    onTestFinished(async ({ task }) => {
      if (task.result.state === "fail") {
        console.log(events.map((it) => JSON.stringify(it)).join("\n"), task.result.errors[0].stack);
        for (const { name, log } of world.processes.values()) console.log(`--- ${name}\n${log.slice(-3000)}`);
        await postMortem(rig, seed).catch(console.log);
      }
      await rig.stop();
    });
    const checker = new Checker(world);
    await checker.ready;
    await rig.start(inject("shared").folder, seed);
    await campaign(rig, seed, FAULTS, events);

    await replay(rig, FILTERS.lenient);
    await checker.computeAnswers(rig.manifests);
    await world.kube.until(rig.namespace);
    for (const manifest of Object.values(rig.manifests)) {
      await world.kube.until(manifest);
      await world.untilStatus(manifest, { lag: 0 });
    }
    const letters = await world.kafka.consume(world.topic("shop", "dead_letters"));
    expect(new Set(letters.map((it) => headersOf(it)["millrace-resource"]))).toEqual(
      new Set(["Subscription millrace/replayed"]),
    );
    const flawless = { lost: [], unexpected: [] };
    for (const name of Object.keys(SUBJECTS)) {
      expect(checker.expected[name].length).toBeGreaterThan(0);
      await world.drain(world.topic("shop", name));
      await eventually(
        async () => expect(await checker.faultsIn(name), name).toEqual({ ...flawless, reordered: [] }),
        30_000,
      );
    }
    // What a reader saw on the way is what stands in the end.
    for (const name of ["big", "paid"])
      await expect.poll(() => checker.differences(name, rig.reader.values[name])).toEqual(flawless);
    expect(rig.load.aborted).toBeGreaterThan(0);

    everything.push(...events);
    const lost = rig.unreplicated.filter((id) => !checker.places.has(id));
    if (SEEDS)
      console.log(
        `Seed ${seed}: ${checker.places.size} orders, ${rig.load.aborted} aborted transactions, ${lost.length} acknowledged writes that Kafka lost`,
        summaryOf(events),
      );
  },
);
