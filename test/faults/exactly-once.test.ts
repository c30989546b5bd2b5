import { expect, test } from "vitest";
import { CommitGate } from "../support/commit-gate.ts";
import { materializedTopic } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const ROUNDS = Number(process.env.FAULT_ROUNDS ?? 1);
const RECORDS = 300_000 * ROUNDS;
const PARTITIONS = 6;
const KEYS = 997;

const world = useWorld(["operator"]);

const keyOf = (id) => `user-${(id * 31) % KEYS}`;
const isBad = (id) => id % 10_007 === 5;
const isKept = (id) => id % 10 !== 0 && !isBad(id);

test(
  "killed and frozen workers repeat, lose and reorder nothing",
  { timeout: 300_000 * ROUNDS },
  async () => {
    const gates = { a: new CommitGate(world, "a"), b: new CommitGate(world, "b") };
    const launch = (name) => world.launch("worker", name, {}, gates[name].nodeArgs);
    for (const name of Object.keys(gates)) await launch(name);
    const spec = {
      filter: "id % 10 <> 0",
      select: "id, _partition AS p",
      key: "who",
      topic: { partitions: 8 },
    };
    const { input, output, dead, sub } = await world.pipeline("faults", spec, { partitions: PARTITIONS });
    const chained = materializedTopic("chained", {
      namespace: "faults",
      query: "SELECT id, p, id * 2 AS twice FROM out",
      topic: { partitions: 5 },
    });
    await world.kube.applyReady(chained);

    const members = async () => {
      const { groups } = await world.kafka.admin((admin) => admin.describeGroups([world.internal("@fleet")]));
      return groups[0].state === "Stable" ? groups[0].members.length : undefined;
    };
    const producer = await world.kafka.producer({ idempotent: true, maxInFlightRequests: 1 });
    let sent = 0;
    const send = async (count) => {
      for (const end = sent + count; sent < end; sent += 2500) {
        const messages = Array.from({ length: 2500 }, (_, index) => sent + index).map((id) => ({
          partition: id % PARTITIONS,
          value: isBad(id) ? `{bad ${id}` : JSON.stringify({ id, who: keyOf(id) }),
        }));
        await producer.send({ topic: input, messages });
      }
    };
    /** Strikes in the middle of the load, once the victim has shown that it is taking part. */
    const strike = async (victim, blow) => {
      await expect.poll(members).toBe(2);
      const before = await victim.metric("millrace_pipeline_records_out_total");
      await send(10_000);
      await expect.poll(() => victim.metric("millrace_pipeline_records_out_total")).toBeGreaterThan(before);
      await blow(() => send(30_000));
      await send(60_000);
      await expect.poll(members).toBe(1);
    };

    for (let round = 0; round < ROUNDS; round++) {
      const [killed, frozen] = (round % 2 === 0 ? ["a", "b"] : ["b", "a"]).map((it) =>
        world.processes.get(it),
      );
      await strike(killed, (load) =>
        gates[killed.name].crashInTransaction(output, load, () => killed.stop("SIGKILL")),
      );
      await (await launch(killed.name)).untilReady();
      // At any moment. Kafka times an open transaction out, but only the fence stops one that is opened on waking.
      await strike(frozen, (load) => load().then(() => frozen.signal("SIGSTOP")));
      // Its successor delivers what the frozen worker has fetched, and would deliver again on waking.
      await world.untilStatus(sub, { lag: 0 });
      frozen.signal("SIGCONT");
      await send(100_000);
    }
    await producer.disconnect();
    expect(sent).toBe(RECORDS);

    const expected = Array.from({ length: RECORDS }, (_, id) => id).filter(isKept);
    const read = async (topic) =>
      (
        await world.kafka.kcat([
          "-C",
          "-e",
          "-q",
          "-t",
          topic,
          "-X",
          "isolation.level=read_committed",
          "-f",
          "%k %s\n",
        ])
      )
        .split("\n")
        .slice(0, -1);
    await expect.poll(members).toBe(2);
    await world.drain(world.topic("faults", "chained"));
    for (const manifest of [sub, chained]) await world.untilStatus(manifest, { lag: 0 });

    for (const topic of [output, world.topic("faults", "chained")]) {
      const [seen, last, faults] = [new Set(), new Map(), []];
      for (const line of await read(topic)) {
        const [key, value] = line.split(" ");
        const { id, p, twice = id * 2 } = JSON.parse(value);
        if (seen.has(id)) faults.push(`repeated ${id}`);
        else if (id < (last.get(`${key} ${p}`) ?? -1)) faults.push(`reordered ${id}`);
        if (!isKept(id) || key !== keyOf(id) || p !== id % PARTITIONS || twice !== id * 2)
          faults.push(`wrong ${line}`);
        seen.add(id);
        last.set(`${key} ${p}`, id);
      }
      faults.push(
        ...expected
          .filter((id) => !seen.has(id))
          .slice(0, 10)
          .map((id) => `lost ${id}`),
      );
      expect({ topic, faults: faults.slice(0, 10) }).toEqual({ topic, faults: [] });
    }
    const bad = Array.from({ length: RECORDS }, (_, id) => id).filter(isBad);
    expect((await world.kafka.values(dead, bad.length)).sort()).toEqual(bad.map((id) => `{bad ${id}`).sort());
    await world.untilStatus(sub, { deadLetters: bad.length });
  },
);
