/** Each fault resolves once it has struck, with a function that mends it. */
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Daemon } from "../../stack/daemon.ts";
import { run, tool } from "../../stack/tools.ts";
import { eventually } from "../../support/kube-api.ts";
import { setQuotas } from "../../support/quotas.ts";
import { pick, shuffled, type Random } from "../../support/random.ts";
import { WORKERS, type Rig } from "./rig.ts";

export type Fault = (rig: Rig, random: Random) => Promise<(() => Promise<unknown>) | void>;

const anyWorker = ({ world }: Rig, random: Random) => world.processes.get(pick(random, WORKERS));

const after = (ms: number, mend: () => unknown) => () => sleep(ms).then(mend);

function freeze(daemon: Daemon, ms: number) {
  daemon.signal("SIGSTOP");
  return after(ms, () => daemon.signal("SIGCONT"));
}

const restartBrokers = (rig: Rig, ms: number) =>
  after(ms, () => rig.world.ownKafka.start().then(() => rig.untilReplicated()));

/** Gives a third of all partitions new replicas. Those of Kafka's own topics move the coordinators. */
async function reassign(
  rig: Rig,
  random: Random,
  replicasOf: (leader: number, others: number[]) => number[],
) {
  const all = shuffled(random, await rig.layout());
  const moved = all.slice(0, all.length / 3).map(({ topic, partition, leader }) => ({
    topic,
    partition,
    replicas: replicasOf(
      leader,
      shuffled(
        random,
        [0, 1, 2].filter((it) => it !== leader),
      ),
    ),
  }));
  await assign(rig, moved);
  return moved;
}

/** Leaves out topics that have been deleted since. */
function assign(rig: Rig, moves: { topic: string; partition: number; replicas: number[] }[]): Promise<void> {
  return eventually(async () => {
    const existing = new Set((await rig.layout()).map(({ topic }) => topic));
    const topics = Array.from(
      Map.groupBy(
        moves.filter(({ topic }) => existing.has(topic)),
        ({ topic }) => topic,
      ),
      ([topic, partitionAssignment]) => ({ topic, partitionAssignment }),
    );
    await rig.world.kafka.admin((admin) => admin.alterPartitionReassignments({ topics }));
  });
}

/** These stand in the way of records. */
export const DATA_FAULTS: Record<string, Fault> = {
  async "worker killed"(rig, random) {
    const worker = anyWorker(rig, random);
    await worker.stop("SIGKILL");
    return after(random(3000), () => rig.launch(worker.name));
  },

  // Its session lasts 6 s and its transaction 10 s, so it may wake before, between or after.
  "worker frozen": async (rig, random) => freeze(anyWorker(rig, random), 4000 + random(8000)),

  async "worker's disk wiped"(rig, random) {
    const worker = anyWorker(rig, random);
    const wipe = () => rmSync(rig.stateOf(worker), { recursive: true, force: true, maxRetries: 5 });
    if (random(2) === 0) await sleep(500, wipe());
    await worker.stop();
    wipe();
    return () => rig.launch(worker.name);
  },

  async "broker killed"(rig, random) {
    await pick(random, rig.world.ownKafka.brokers).stop("SIGKILL");
    return restartBrokers(rig, random(3000));
  },

  async "leader killed with an unreplicated write"(rig) {
    const { world, load, unreplicated } = rig;
    const topic = world.topic("shop", "orders");
    const { leader, partition } = (await rig.layout()).find((it) => it.topic === topic);
    const followers = world.ownKafka.brokers.filter((_, id) => id !== leader);
    const id = -unreplicated.push(-unreplicated.length - 1);
    for (const follower of followers) follower.signal("SIGSTOP");
    // By then the followers' last fetches have been answered.
    await sleep(700);
    const address = world.kafka.bootstrap.split(",")[leader];
    const args = [
      "-b",
      address,
      "-P",
      "-t",
      topic,
      "-p",
      String(partition),
      "-X",
      "acks=1",
      "-X",
      "message.timeout.ms=2000",
    ];
    // The leader may have moved meanwhile. The checker reports how many of these writes were indeed lost.
    await run(tool("kcat"), args, { input: JSON.stringify({ id, who: "c0", total: 99, at: load.at }) }).catch(
      () => unreplicated.pop(),
    );
    // Long enough for a worker that read past the high watermark to have fetched it.
    await sleep(300);
    await world.ownKafka.brokers[leader].stop("SIGKILL");
    for (const follower of followers) follower.signal("SIGCONT");
    return restartBrokers(rig, 0);
  },

  // Every write waits for the frozen replica, so a leader that loses its place refuses batches that live on.
  async "leaders deposed in the middle of a write"(rig, random) {
    await reassign(rig, random, (leader, others) => [...others, leader]);
    const thaw = freeze(pick(random, rig.world.ownKafka.brokers), 4000);
    return () => thaw().then(() => rig.untilReplicated());
  },

  // It goes on serving an old high watermark, while a worker that starts looks for the last checkpoints.
  async "leader deposed without hearing of it"(rig, random) {
    const { ownKafka } = rig.world;
    const { leader } = (await rig.layout()).find((it) => it.topic === rig.world.internal("checkpoints"));
    const worker = anyWorker(rig, random);
    ownKafka.quorum.cutOff(leader);
    // A broker's session lasts 9 s.
    await sleep(11_000);
    await worker.stop("SIGKILL");
    return async () => {
      await Promise.all([
        rig.launch(worker.name),
        sleep(3000 + random(6000)).then(() => ownKafka.quorum.mend()),
      ]);
      await rig.untilReplicated();
    };
  },

  async "clients throttled"({ world }, random) {
    const set = (rate: number | null, percentage: number | null) =>
      eventually(() =>
        setQuotas(
          world.kafka.bootstrap,
          { user: "millrace" },
          {
            consumer_byte_rate: rate,
            producer_byte_rate: rate,
            request_percentage: percentage,
          },
        ),
      );
    await set(10_000 + random(20_000), 1);
    // A quota is of the last ten seconds' average, so it bites only after a while.
    await sleep(5000);
    return after(5000, () => set(null, null));
  },

  async "leaders moved"(rig, random) {
    await reassign(rig, random, (leader, others) => [...others, leader]);
    await eventually(async () => {
      const waiting = (await rig.layout()).find(({ leader, replicas }) => leader !== replicas[0]);
      if (waiting) throw new Error(`Its leader has not moved: ${JSON.stringify(waiting)}`);
    });
  },

  // The old leader deletes its copy, and then fetches a new one.
  async "partitions moved"(rig, random) {
    const moved = await reassign(rig, random, (_, others) => others);
    const restored = moved.map((it) => ({
      ...it,
      replicas: [...it.replicas, 3 - it.replicas[0] - it.replicas[1]],
    }));
    return after(500, () => assign(rig, restored).then(() => rig.untilReplicated()));
  },

  "connections cut": async ({ proxy }, random) =>
    proxy.cut(random(2) === 0 ? () => true : () => random(2) === 0),

  async "replies delayed"({ proxy }, random) {
    proxy.delayMs = 100 + random(1500);
    return after(2000, () => (proxy.delayMs = 0));
  },

  "EndTxn's reply dropped": ({ proxy }, random) => proxy.dropReply("EndTxn", random(4) > 0),

  "another reply dropped"({ proxy }, random) {
    const apis = [
      "Produce",
      "Fetch",
      "Heartbeat",
      "AddPartitionsToTxn",
      "AddOffsetsToTxn",
      "TxnOffsetCommit",
    ] as const;
    return proxy.dropReply(pick(random, apis), random(4) > 0);
  },
};

/** These stand in the way of reconciling. */
export const CONTROL_FAULTS: Record<string, Fault> = {
  async "leading operator killed"(rig, random) {
    const leader = await rig.leadingOperator();
    await leader.stop("SIGKILL");
    return after(random(3000), () => rig.launch(leader.name));
  },

  "leading operator frozen": async (rig, random) =>
    freeze(await rig.leadingOperator(), 5000 + random(15_000)),

  async "API server restarted"({ world }) {
    await world.kubernetes.apiServer.stop("SIGKILL");
    return () => world.kubernetes.start();
  },
};
