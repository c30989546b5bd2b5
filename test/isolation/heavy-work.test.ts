/** One tenant's work is large. It is done in slices, within a small heap, and the others go on meanwhile. */
import { afterEach, beforeAll, expect, test } from "vitest";
import {
  bombs,
  hotKey,
  largeState,
  loseLocalState,
  manyWindows,
  RECORDS_PER_BOMB,
  Tenant,
} from "../support/bad-neighbours.ts";
import { Bystander } from "../support/bystander.ts";
import { condition } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator"]);
const bystander = new Bystander(world);
const metric = (name: string, matching = "") =>
  world.processes.get("worker").metric(`millrace_${name}`, matching);
const counted = (what: string, tenant: Tenant) =>
  metric(`pipeline_records_${what}_total`, `"${tenant.output()}"`);

beforeAll(async () => {
  await (await world.launch("worker", "worker", {}, ["--max-old-space-size=256"])).untilReady();
  await bystander.start();
});

afterEach(async () => {
  await bystander.expectFlow();
  expect(await bystander.starts()).toBe(1);
});

test("3,000 lefts and 3,000 rights under one key give all 9,000,000 rows", async () => {
  const tenant = await (await hotKey(world, "hot", 3000, 3000)).start();
  await expect.poll(() => counted("out", tenant)).toBeGreaterThan(0);
  await bystander.expectFlow();
  expect(await counted("out", tenant)).toBeLessThan(9e6);
  await expect.poll(() => counted("out", tenant), { timeout: 240_000 }).toBe(9e6);
  await tenant.leave();
});

test("one record's 300,000 rows come over several commits, each once", async () => {
  const tenant = await (await hotKey(world, "split", 0, 300_000)).start();
  await expect.poll(() => counted("in", tenant)).toBe(300_000);
  await world.untilStatus(tenant.pipelines[0], { lag: 0 });
  await tenant.send("lefts", 1, (n) => ({ k: 1, n }));
  await expect.poll(() => counted("out", tenant)).toBe(300_000);

  const rights = (await world.kafka.values(tenant.output(), 300_000)).map((value) => JSON.parse(value).r);
  expect([rights.length, new Set(rights).size]).toEqual([300_000, 300_000]);
  const stored = (await world.kafka.values(world.internal("checkpoints"))).map((value) => JSON.parse(value));
  const split = stored.filter((it) => it?.state?.resumeAfter !== undefined);
  expect(split.length).toBeGreaterThan(0);
  // The first release knows no such field, and must not go on from there.
  expect(split.every(({ halt }) => halt !== undefined)).toBe(true);
  await world.kube.until(tenant.pipelines[0]);
  await tenant.leave();
});

test("a window with 1,440 windows for each record is slow, and only it, even within its Namespace", async () => {
  const tenant = await manyWindows(world, "hopping", 50_000);
  await tenant.query('SELECT k FROM "in"').start();
  await expect.poll(() => counted("in", tenant)).toBe(50_000);
  await tenant.send("in", 1, () => ({ k: "last" }));
  expect((await world.kafka.values(tenant.output(1), 50_001)).at(-1)).toBe('{"k":"last"}');
  await bystander.expectFlow();

  const lag = () => metric("pipeline_lag", `"${tenant.output()}"`);
  const before = await lag();
  await expect.poll(lag).toBeLessThan(before);
  expect(await lag()).toBeGreaterThan(0);
  await tenant.leave();
});

test("a window whose rows are costly to commit leaves the shared transaction, and loses nothing", async () => {
  // Its record may be in the one transaction that is undone.
  const witness = new Bystander(world, "witness");
  await witness.start();
  const tenant = await new Tenant(world, "sealing").declare(["in"]);
  const query = `SELECT k, count(*), length(md5(repeat('abcd', 999000 + k))) AS n FROM "in" GROUP BY k`;
  await tenant.query(query, { window: { size: "1d", emit: "Updates" }, grace: "1h" }).start();
  await tenant.send("in", 300, (k) => ({ k }));
  await expect.poll(() => counted("in", tenant)).toBe(300);
  await witness.expectDelivery();
  expect(await counted("out", tenant)).toBeLessThan(300);
  const keys = (await world.kafka.values(tenant.output(), 300)).map((value) => JSON.parse(value).k);
  expect(keys.sort((a, b) => a - b)).toEqual([...Array(300).keys()]);
  await tenant.leave();
});

test("small batches that each unpack to 60 MB are slow, and only they", async () => {
  const tenant = await (await bombs(world, "bombs", 100)).start();
  await expect.poll(() => counted("in", tenant)).toBeGreaterThan(0);
  await bystander.expectFlow();
  expect(await counted("in", tenant)).toBeLessThan(100 * RECORDS_PER_BOMB);
  await expect.poll(() => counted("in", tenant), { timeout: 240_000 }).toBe(100 * RECORDS_PER_BOMB);
  expect(await world.kafka.values(tenant.output(), 100)).toHaveLength(100);
  await tenant.leave();
});

test("thirty self-joins in a chain cost by their number, and not by their paths", async () => {
  const tenant = await new Tenant(world, "chain").declare(["in"]);
  for (let link = 0; link < 30; link++) {
    const source = link === 0 ? '"in"' : `chain${link - 1}`;
    const query = `SELECT a.id, a.n + b.n AS n FROM ${source} a JOIN ${source} b ON a.id = b.id`;
    tenant.query(query, { join: { before: "1h", after: "1h" } });
  }
  await tenant.start();
  // Once every join holds a record, each follows the watermarks of all before it.
  for (const id of [1, 2]) {
    await tenant.send("in", 1, () => ({ id, n: 1 }));
    expect((await world.kafka.values(tenant.output(29), id)).at(-1)).toBe(`{"id":${id},"n":${2 ** 30}}`);
  }
  await world.kube.delete(...tenant.pipelines);
});

test("a small restore overtakes a large one, and one whose changelog is unreadable stops alone", async () => {
  const large = await largeState(world, "large", 600_000, 200);
  const [small, broken] = [
    await largeState(world, "small", 10, 10),
    await largeState(world, "broken", 10, 10),
  ];
  const bytesOf = async (tenant: Tenant) => {
    const stored = await world.kafka.consume(world.internal("checkpoints"));
    const latest = new Map(
      stored.filter(({ key }) => key.startsWith(`${tenant.output()}/`)).map((it) => [it.key, it.value]),
    );
    return latest.values().reduce((sum, value) => sum + (JSON.parse(value).state?.bytes ?? 0), 0);
  };
  // The quota on state goes by these.
  await expect.poll(() => bytesOf(large)).toBeGreaterThan(600_000 * 200);
  expect(await bytesOf(small)).toBeLessThan(100_000);
  const lost = [];
  for (const tenant of [large, broken, small]) lost.push(await loseLocalState(tenant, "worker"));
  await world.kafka.produce(lost[1].changelog, { partition: 0, key: "\tof a later format", value: "" });
  for (const tenant of [large, small]) await tenant.send("rights", 1, () => ({ k: 7 }));

  const before = await metric("restored_records_total");
  await world.kube.apply(...[large, broken, small].flatMap(({ pipelines }) => pipelines));
  const outputs = [small, large].map((tenant) => world.kafka.received(tenant.output(), 1));
  await expect.poll(() => counted("out", small), { interval: 10 }).toBe(1);
  expect((await metric("restored_records_total")) - before).toBeLessThan(600_000);
  for (const output of outputs) expect((await output).map(({ value }) => value)).toEqual(['{"k":7}']);
  expect(condition(await world.kube.until(broken.pipelines[0], "InternalError")).message).toMatch(
    /Cannot restore the state of .*broken0: The changelog has format 9/,
  );
});
