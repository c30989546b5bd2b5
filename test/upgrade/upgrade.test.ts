/** Today's build takes over from the released one, on the same Kafka, resources and state folder. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { PROGRAM, type MillraceProcess } from "../stack/millrace.ts";
import { ROOT, run } from "../stack/tools.ts";
import { checkOutRelease, RELEASED_ROOT, releasedProgram } from "../support/released.ts";
import { useWorld } from "../support/use-world.ts";
import { WILD_TIMESTAMP, WildTimestamp } from "../support/wild-timestamp.ts";
import { Workload } from "./workload.ts";

const released = { root: RELEASED_ROOT, program: "" };
const today = { root: ROOT, program: PROGRAM };
type Version = typeof today;

beforeAll(async () => {
  released.program = await releasedProgram();
});

function useInstallation() {
  const world = useWorld([], { flags: { "default-namespace": "false" } });
  /** Replaces the process of that name, if there is one. A worker's state folder goes by its name. */
  const start = async ({ program }: Version, role: "operator" | "worker", name: string = role) => {
    await world.processes.get(name)?.stop();
    return (await world.launch(role, name, {}, [], program)).untilReady();
  };
  const startOperator = async (version: Version) => {
    await world.kubernetes.kubectl(["apply", "--server-side", "-f", join(version.root, "crds")]);
    return start(version, "operator");
  };
  const startWorker = (version: Version, name?: string) => start(version, "worker", name);
  return { world, shop: new Workload(world), startOperator, startWorker };
}

describe("after an upgrade", () => {
  const { shop, startOperator, startWorker } = useInstallation();

  test("a filter, a join, a window and a deduplication go on from half-way, and from their local state", async () => {
    const old = [await startOperator(released), await startWorker(released)];
    await shop.declare();
    await shop.send(4000);
    await shop.untilHalfWay();
    for (const running of old.toReversed()) await running.stop();
    await shop.send(1000);

    await startOperator(today);
    const worker = await startWorker(today);
    await shop.send(3000);
    await shop.expectExactOutputs();
    expect(await worker.metric("millrace_restored_records_total")).toBe(0);
  });
});

describe("during an upgrade", () => {
  const { world, shop, startOperator, startWorker } = useInstallation();
  const members = async () => {
    const { groups } = await world.kafka.admin((admin) => admin.describeGroups([world.internal("@fleet")]));
    return groups[0].state === "Stable" ? groups[0].members.length : undefined;
  };
  const untilGroupIs = async (...workers: MillraceProcess[]) => {
    await expect.poll(members).toBe(workers.length);
    await shop.untilAllWrite(...workers);
  };

  test("released and new workers share one group, whichever leads it, and take over each other's state", async () => {
    await startOperator(released);
    const firstOld = await startWorker(released, "first-old");
    await shop.declare();
    await shop.whileFlowing(async () => {
      await untilGroupIs(firstOld);
      const firstNew = await startWorker(today, "first-new");
      await untilGroupIs(firstOld, firstNew);
      await startOperator(today);
      await untilGroupIs(firstOld, firstNew);

      await firstOld.stop();
      await untilGroupIs(firstNew);
      const secondOld = await startWorker(released, "second-old");
      await untilGroupIs(firstNew, secondOld);

      await firstNew.stop("SIGKILL");
      await untilGroupIs(secondOld);
      const secondNew = await startWorker(today, "second-new");
      await untilGroupIs(secondOld, secondNew);
      await secondOld.stop("SIGKILL");
    });
    await shop.expectExactOutputs();
  });
});

describe("an installation that a wild timestamp has stopped", () => {
  const { world, shop, startOperator, startWorker } = useInstallation();

  test("recovers on upgrading, with nothing lost", async () => {
    await startOperator(released);
    await startWorker(released);
    const wild = new WildTimestamp(world);
    await Promise.all([shop.declare(), wild.declare()]);
    await shop.send(2000);
    await shop.untilHalfWay();
    expect(await wild.send()).toContain(`"ahead":${WILD_TIMESTAMP}`);

    // The released worker cannot read what it wrote, and so gets no further.
    await world.processes.get("worker").stop();
    const stuck = await world.launch("worker", "worker", {}, [], released.program);
    const logged = stuck.log.length;
    await shop.send(2000);
    await expect.poll(() => stuck.log.slice(logged)).toContain("ahead");
    expect(await stuck.metric("millrace_pipeline_records_in_total")).toBe(0);

    await startOperator(today);
    await startWorker(today);
    await shop.expectExactOutputs();
    await wild.expectRecovery();
  });
});

test("a shallow clone is told how to fetch the released commit, and that works", async () => {
  const folder = mkdtempSync(join(tmpdir(), "millrace-shallow-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const clone = join(folder, "clone");
  await run("git", ["clone", "--depth=1", "--no-checkout", pathToFileURL(ROOT).href, clone]);
  await expect(checkOutRelease(folder, clone)).rejects.toThrow("run `git fetch --unshallow`");
  await run("git", ["fetch", "--unshallow"], { cwd: clone });
  await checkOutRelease(folder, clone);
});
