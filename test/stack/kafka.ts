import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import kafkajs from "kafkajs";
import { Daemon } from "./daemon.ts";
import { HOST, rememberedPorts } from "./ports.ts";
import { QuorumProxy } from "./quorum-proxy.ts";
import { STANDING_ACLS } from "./rights.ts";
import { KAFKA_JARS, QUICK_JAVA, ROOT, run, tool } from "./tools.ts";

/** Each has its own name for a password. */
const USERS = ["millrace", "operator", "worker", "gateway", "app", "other", "throttled"];
const BEHIND_PROXY = "behind-proxy";
const BEHIND_QUORUM_PROXY = "behind-quorum-proxy";
const CLUSTER_ID = "bWlsbHJhY2UtbG9jYWwtMQ";

export const LOG_CONFIG = `-Dlog4j2.configurationFile=${join(import.meta.dirname, "log4j2.properties")}`;

const OLDER_LOG_CONFIG = `-Dlog4j.configuration=file:${join(import.meta.dirname, "log4j.properties")}`;

const WITHOUT_RETENTION = {
  "log.initial.task.delay.ms": "0",
  "log.retention.check.interval.ms": String(24 * 60 * 60 * 1000),
};

export interface KafkaOptions {
  brokers?: number;
  /** One of `OLDER_KAFKAS` in the Makefile. */
  version?: string;
  zooKeeper?: boolean;
  /** More of the brokers' class path. */
  classes?: string;
  authorizer?: boolean;
  /** More listeners, by name, with their security protocol. */
  listeners?: Record<string, string>;
  properties?: Record<string, string>;
  formatArgs?: string[];
  /** A listener that advertises the ports of a proxy, which must serve `routes`. */
  proxied?: string;
  /** Puts a proxy before the controllers, in this process, so that `quorum.cutOff` works. */
  partitionable?: boolean;
  /** Lets Java optimize the broker. That takes minutes of processor time, which only a benchmark gets back. */
  fullSpeed?: boolean;
  /**
   * Applies retention only as a broker starts. Otherwise it does so every five minutes, and takes any record with an old
   * timestamp from whichever test is running then.
   */
  keepsOldRecords?: boolean;
}

/** Real brokers on loopback, each its own controller too. ADMIN is a super user's plaintext listener. */
export class LocalKafka {
  readonly brokers: Daemon[];
  readonly quorum = new QuorumProxy();
  readonly #folder: string;
  readonly #options: KafkaOptions;
  readonly #protocols: Record<string, string>;
  #ports: Record<string, number> = {};

  constructor(folder: string, options: KafkaOptions = {}) {
    this.#folder = folder;
    this.#options = options;
    this.#protocols = {
      ADMIN: "PLAINTEXT",
      SASL: "SASL_PLAINTEXT",
      ...options.listeners,
      ...(!options.zooKeeper && { CONTROLLER: "PLAINTEXT" }),
    };
    this.brokers = Array.from({ length: options.brokers ?? 1 }, (_, id) => new Daemon(folder, `kafka-${id}`));
  }

  bootstrap(listener = "ADMIN"): string {
    return this.brokers.map((_, id) => this.#address(listener, id)).join(",");
  }

  get routes(): { from: number; to: number }[] {
    return this.#routes(this.#options.proxied, BEHIND_PROXY);
  }

  #routes(from: string, to: string): { from: number; to: number }[] {
    return this.brokers.map((_, id) => ({
      from: this.#ports[`${from}-${id}`],
      to: this.#ports[`${to}-${id}`],
    }));
  }

  /** Starts the brokers that are not running. */
  async start(): Promise<this> {
    const names = this.brokers.flatMap((_, id) =>
      [...Object.keys(this.#protocols), BEHIND_PROXY, BEHIND_QUORUM_PROXY].map(
        (listener) => `${listener}-${id}`,
      ),
    );
    this.#ports = await rememberedPorts(join(this.#folder, "kafka-ports.json"), [...names, "ZOOKEEPER-0"]);
    if (this.#options.zooKeeper) this.#startZooKeeper();
    if (this.#options.partitionable) await this.quorum.start(this.#routes("CONTROLLER", BEHIND_QUORUM_PROXY));
    await Promise.all(this.brokers.map((broker, id) => this.#launch(broker, id)));
    for (const [id, broker] of this.brokers.entries()) {
      await broker.ready(() =>
        withAdmin(this.#address("ADMIN", id), async (admin) => {
          if ((await admin.describeCluster()).brokers.length < this.brokers.length)
            throw new Error("Brokers are missing.");
          if (this.#options.authorizer !== false) await admin.createAcls({ acl: STANDING_ACLS });
        }),
      );
    }
    return this;
  }

  #address(listener: string, id: number): string {
    return `${HOST}:${this.#ports[`${listener}-${id}`]}`;
  }

  get #java(): string[] {
    const { version, classes, fullSpeed } = this.#options;
    const jars = version ? join(ROOT, `.tools/kafka-${version}/*`) : KAFKA_JARS;
    const classPath = [jars, classes ?? []].flat().join(":");
    return [...(fullSpeed ? [] : QUICK_JAVA), version ? OLDER_LOG_CONFIG : LOG_CONFIG, "-cp", classPath];
  }

  #startZooKeeper(): void {
    const [file, port] = [join(this.#folder, "zookeeper.properties"), this.#ports["ZOOKEEPER-0"]];
    const data = join(this.#folder, "zookeeper-data");
    writeFileSync(
      file,
      `dataDir=${data}\nclientPortAddress=${HOST}\nclientPort=${port}\nadmin.enableServer=false\n`,
    );
    const main = "org.apache.zookeeper.server.ZooKeeperServerMain";
    new Daemon(this.#folder, "zookeeper").start(tool("java"), ["-Xmx256m", ...this.#java, main, file]);
  }

  async #launch(broker: Daemon, id: number): Promise<void> {
    const file = join(this.#folder, `${broker.name}.properties`);
    const data = join(this.#folder, `${broker.name}-data`);
    const properties = Object.entries({
      ...this.#properties(id),
      "log.dirs": data,
      ...(this.#options.keepsOldRecords && WITHOUT_RETENTION),
      ...this.#options.properties,
    });
    writeFileSync(file, properties.map(([name, value]) => `${name}=${value}\n`).join(""));
    if (!this.#options.zooKeeper && !existsSync(join(data, "meta.properties"))) {
      const args = ["format", "-t", CLUSTER_ID, "-c", file, ...(this.#options.formatArgs ?? [])];
      await run(tool("java"), ["-XX:+UseSerialGC", ...this.#java, "kafka.tools.StorageTool", ...args]);
    }
    broker.start(tool("java"), ["-Xmx1g", "-XX:+UseParallelGC", ...this.#java, "kafka.Kafka", file]);
  }

  #properties(id: number): Record<string, string | number> {
    const listeners = (portOf: (name: string) => string) =>
      Object.keys(this.#protocols)
        .map((name) => `${name}://${this.#address(portOf(name), id)}`)
        .join();
    const hidden = {
      [this.#options.proxied]: BEHIND_PROXY,
      ...(this.#options.partitionable && { CONTROLLER: BEHIND_QUORUM_PROXY }),
    };
    const replicas = this.brokers.length;
    const logins = USERS.map((user) => `user_${user}="${user}"`).join(" ");
    const { zooKeeper } = this.#options;
    const quorum = zooKeeper
      ? {
          "broker.id": id,
          "zookeeper.connect": this.#address("ZOOKEEPER", 0),
          "zookeeper.connection.timeout.ms": 120_000,
        }
      : {
          "process.roles": "broker,controller",
          "node.id": id,
          "controller.quorum.voters": this.brokers
            .map((_, id) => `${id}@${this.#address("CONTROLLER", id)}`)
            .join(),
          "controller.listener.names": "CONTROLLER",
        };
    const authorizer = zooKeeper
      ? "kafka.security.authorizer.AclAuthorizer"
      : "org.apache.kafka.metadata.authorizer.StandardAuthorizer";
    return {
      ...quorum,
      "inter.broker.listener.name": "ADMIN",
      listeners: listeners((name) => hidden[name] ?? name),
      "advertised.listeners": listeners((name) => name),
      "listener.security.protocol.map": Object.entries(this.#protocols)
        .map((entry) => entry.join(":"))
        .join(),
      "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
      "listener.name.sasl.scram-sha-512.sasl.jaas.config":
        "org.apache.kafka.common.security.scram.ScramLoginModule required;",
      "listener.name.sasl.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required ${logins};`,
      "authorizer.class.name": this.#options.authorizer === false ? "" : authorizer,
      "super.users": "User:ANONYMOUS",
      "offsets.topic.num.partitions": 4,
      "offsets.topic.replication.factor": replicas,
      "transaction.state.log.num.partitions": 4,
      "transaction.state.log.replication.factor": replicas,
      "transaction.state.log.min.isr": Math.min(2, replicas),
      "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
      "group.initial.rebalance.delay.ms": 0,
      // Left on, as many clusters have it, so that a topic made by accident shows.
      "auto.create.topics.enable": "true",
    };
  }
}

export function kafkaClient(bootstrap: string, options: Partial<kafkajs.KafkaConfig> = {}): kafkajs.Kafka {
  return new kafkajs.Kafka({ brokers: bootstrap.split(","), logLevel: kafkajs.logLevel.NOTHING, ...options });
}

export async function withAdmin<Result>(
  bootstrap: string,
  use: (admin: kafkajs.Admin) => Promise<Result>,
): Promise<Result> {
  const admin = kafkaClient(bootstrap, { retry: { retries: 0 } }).admin();
  try {
    await admin.connect();
    // kafkajs looks for a coordinator only among brokers that it has already been told of.
    await admin.describeCluster();
    return await use(admin);
  } finally {
    await admin.disconnect();
  }
}
