import { join } from "node:path";
import type { MillraceProcess } from "../../stack/millrace.ts";
import { KafkaProxy } from "../../support/kafka-proxy.ts";
import { eventually } from "../../support/kube-api.ts";
import { seededRandom } from "../../support/random.ts";
import { World } from "../../support/world.ts";
import { Load } from "./load.ts";
import { LiveReader } from "./reader.ts";
import { shop, SUBJECTS } from "./subjects.ts";

export const WORKERS = ["w0", "w1", "w2"];
export const OPERATORS = ["o0", "o1"];

const KAFKA = {
  brokers: 3,
  proxied: "SASL",
  partitionable: true,
  properties: {
    "default.replication.factor": "3",
    "min.insync.replicas": "2",
    // So that reordering a partition's replicas moves its leader.
    "leader.imbalance.check.interval.seconds": "1",
  },
};

/** Three brokers behind a proxy, an API server, two operators and three workers, and the clients that use them. */
export class Rig {
  readonly world = new World();
  readonly proxy = new KafkaProxy();
  readonly partitions = { orders: 3, payments: 2 };
  /** The resources as last applied. */
  readonly manifests = Object.fromEntries(Object.entries(SUBJECTS).map(([name, it]) => [name, it.manifest]));
  /** The ids of orders that only a doomed leader acknowledged. */
  readonly unreplicated: number[] = [];
  load: Load;
  reader: LiveReader;

  get namespace() {
    return shop(this.partitions.orders, this.partitions.payments);
  }

  async start(folder: string, seed: number): Promise<void> {
    const { world } = this;
    await world.start(
      { folder },
      { kafka: KAFKA, flags: { "default-namespace": "false", "status-interval": "1s" } },
    );
    await this.proxy.start(world.ownKafka.routes);
    await Promise.all([...OPERATORS, ...WORKERS].map((name) => this.launch(name)));
    await world.kube.applyReady(this.namespace, ...Object.values(this.manifests));
    const [orders, payments] = ["orders", "payments"].map((name) => world.topic("shop", name));
    this.load = new Load(world.kafka.bootstrap, orders, payments, seededRandom(seed));
    this.reader = new LiveReader(world);
  }

  async stop(): Promise<void> {
    this.load?.reconnect();
    await this.world.stop();
    this.proxy.stop();
    this.world.ownKafka?.quorum.stop();
  }

  async launch(name: string): Promise<MillraceProcess> {
    return (await this.world.launch(WORKERS.includes(name) ? "worker" : "operator", name)).untilReady();
  }

  stateOf({ name }: MillraceProcess): string {
    return join(this.world.folder, `${name}-state`);
  }

  leadingOperator(): Promise<MillraceProcess> {
    return eventually(async () => {
      for (const operator of OPERATORS.map((name) => this.world.processes.get(name)))
        if ((await operator.metric("millrace_leader")) === 1) return operator;
      throw new Error("No operator leads.");
    });
  }

  /** Every partition of the cluster, Kafka's own too. */
  async layout(): Promise<
    { topic: string; partition: number; leader: number; replicas: number[]; isr: number[] }[]
  > {
    const { topics } = JSON.parse(await eventually(() => this.world.kafka.kcat(["-L", "-J"])));
    const ids = (brokers) => brokers.map(({ id }) => id);
    return topics.flatMap(({ topic, partitions }) =>
      partitions.map((it) => ({ ...it, topic, replicas: ids(it.replicas), isr: ids(it.isrs) })),
    );
  }

  /** Waits until Kafka could lose any one broker. */
  untilReplicated(): Promise<void> {
    return eventually(async () => {
      const thin = (await this.layout()).find(({ isr }) => isr.length < 3);
      if (thin) throw new Error(`Not replicated: ${JSON.stringify(thin)}`);
    });
  }

  /** Waits until orders that are sent from now on have come out of the steady pipelines. */
  async untilRecordsFlow(): Promise<void> {
    await this.reader.delivered(await this.load.nextCommitted());
  }

  /** Waits until an operator has acted on a request that is made from now on. */
  async untilReconciling(): Promise<void> {
    await eventually(() => this.world.kube.reconcileNow(this.namespace));
  }
}
