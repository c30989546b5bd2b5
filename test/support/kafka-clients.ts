import { execFile } from "node:child_process";
import { promisify } from "node:util";
import kafkajs from "kafkajs";
import { kafkaClient, LOG_CONFIG, withAdmin } from "../stack/kafka.ts";
import { attempt, javaTool, run, tool } from "../stack/tools.ts";
import { eventually } from "./kube-api.ts";

export interface Consumed {
  partition: number;
  offset: number;
  time: number;
  key: string | null;
  value: string | null;
  headers: [string, string | null][];
}

export const kcatLogin = (user: string): string[] =>
  [
    "security.protocol=SASL_PLAINTEXT",
    "sasl.mechanism=PLAIN",
    `sasl.username=${user}`,
    `sasl.password=${user}`,
  ].flatMap((it) => ["-X", it]);

/** Clients that share no code with the product: kafkajs to write and administer, librdkafka to read, and Kafka's own tools. */
export class KafkaClients {
  readonly bootstrap: string;
  readonly saslBootstrap: string;
  readonly #drain?: (topic: string) => Promise<void>;

  /** `drain` waits until a topic's writers have nothing more for it. */
  constructor(bootstrap: string, saslBootstrap: string, drain?: (topic: string) => Promise<void>) {
    this.#drain = drain;
    this.bootstrap = bootstrap;
    this.saslBootstrap = saslBootstrap;
  }

  admin<Result>(use: (admin: kafkajs.Admin) => Promise<Result>): Promise<Result> {
    return withAdmin(this.bootstrap, use);
  }

  kcat(args: string[], input?: string | Buffer): Promise<string> {
    return run(tool("kcat"), ["-b", this.bootstrap, ...args], { input });
  }

  /** Runs kcat as an ordinary user, and reports rather than throws. */
  kcatAs(user: string, args: string[], input?: string) {
    return attempt(tool("kcat"), ["-b", this.saslBootstrap, ...kcatLogin(user), ...args], { input });
  }

  tool(name: string, args: string[], input?: string, bootstrap = this.bootstrap): Promise<string> {
    const command = javaTool(`org.apache.kafka.tools.${name}`, ["--bootstrap-server", bootstrap, ...args]);
    return run(tool("java"), [LOG_CONFIG, ...command], { input });
  }

  configTool(args: string[]): Promise<string> {
    return run(tool("java"), [
      LOG_CONFIG,
      ...javaTool("kafka.admin.ConfigCommand", ["--bootstrap-server", this.bootstrap, ...args]),
    ]);
  }

  async producer(options: kafkajs.ProducerConfig = {}): Promise<kafkajs.Producer> {
    const createPartitioner = kafkajs.Partitioners.DefaultPartitioner;
    const producer = kafkaClient(this.bootstrap, { retry: { retries: 10 } }).producer({
      allowAutoTopicCreation: false,
      createPartitioner,
      ...options,
    });
    await producer.connect();
    return producer;
  }

  /** A bare string is a value for partition 0. */
  async produce(topic: string, ...records: (string | kafkajs.Message)[]): Promise<void> {
    const messages = records.map((it) => (typeof it === "string" ? { value: it, partition: 0 } : it));
    // A new topic's partitions open one by one. If one refuses, kafkajs sends the others' records again.
    // It drops, without an error, those for an added partition that the broker does not list yet.
    const last = messages.reduce((most, { partition = 0 }) => Math.max(most, partition), 0);
    if (last > 0 || (messages.length > 1 && messages.some((it) => it.partition === undefined)))
      await eventually(async () => {
        if ((await this.endOffsets(topic)).length <= last)
          throw new Error(`${topic} has no partition ${last}.`);
      });
    const producer = await this.producer();
    await producer.send({ topic, messages }).finally(() => producer.disconnect());
  }

  /** Every committed record, by partition and offset. */
  async consume(topic: string): Promise<Consumed[]> {
    const options = ["isolation.level=read_committed", "fetch.wait.max.ms=10", "check.crcs=true"].flatMap(
      (it) => ["-X", it],
    );
    const lines = (await this.kcat(["-C", "-e", "-q", "-J", "-t", topic, ...options]))
      .split("\n")
      .filter(Boolean);
    const records = lines.map((line): Consumed => {
      const { partition, offset, ts, key, payload, headers = [] } = JSON.parse(line);
      const pairs = headers.flatMap((name, at) => (at % 2 === 0 ? [[name, headers[at + 1]]] : []));
      return { partition, offset, time: ts, key, value: payload, headers: pairs };
    });
    return records.sort((a, b) => a.partition - b.partition || a.offset - b.offset);
  }

  /** The bytes of each committed key or value of partition 0, for those that are no text. */
  async bytes(topic: string, part: "key" | "value" = "value"): Promise<(Buffer | null)[]> {
    const [size, content] = part === "key" ? "Kk" : "Ss";
    const args = ["-b", this.bootstrap, "-C", "-e", "-q", "-p0", "-t", topic, "-f", `%${size}:%${content}`];
    const { stdout } = await promisify(execFile)(tool("kcat"), args, {
      encoding: "buffer",
      maxBuffer: 2 ** 28,
    });
    const all = [];
    for (let at = 0; at < stdout.length;) {
      const start = stdout.indexOf(":", at) + 1;
      const length = Number(stdout.toString("latin1", at, start - 1));
      all.push(length < 0 ? null : stdout.subarray(start, start + length));
      at = start + Math.max(0, length);
    }
    return all;
  }

  /** Waits for `count` records, and returns all that there are by then. A repeat may be yet to come. */
  atLeast(topic: string, count: number): Promise<Consumed[]> {
    return eventually(async () => {
      const records = await this.consume(topic);
      if (records.length < count)
        throw new Error(
          `${topic} has ${records.length} of ${count} records: ${JSON.stringify(records.slice(0, 9))}`,
        );
      return records;
    });
  }

  /** Waits for `count` records, and reads on until the topic is drained. With 0, it waits for nothing. */
  async received(topic: string, count: number): Promise<Consumed[]> {
    if (count === 0) return this.atLeast(topic, 0);
    await this.atLeast(topic, count);
    await this.#drain?.(topic);
    return this.atLeast(topic, count);
  }

  async values(topic: string, count = 0): Promise<(string | null)[]> {
    return (await this.received(topic, count)).map(({ value }) => value);
  }

  topics(): Promise<string[]> {
    return this.admin((admin) => admin.listTopics());
  }

  async createTopic(topic: string, options: Partial<kafkajs.ITopicConfig> = {}): Promise<void> {
    await this.admin((admin) =>
      admin.createTopics({ topics: [{ topic, ...options }], waitForLeaders: false }),
    );
    await eventually(() => this.endOffsets(topic));
  }

  async deleteTopic(topic: string): Promise<void> {
    await this.admin((admin) => admin.deleteTopics({ topics: [topic] }));
  }

  /** Each partition's replicas. */
  async replicas(topic: string): Promise<number[][]> {
    const { topics } = JSON.parse(
      await this.kcat(["-L", "-J", "-t", topic, "-X", "allow.auto.create.topics=false"]),
    );
    return topics[0].partitions.map(({ replicas }) => replicas.map(({ id }) => id));
  }

  /** Not for a topic that may be missing: kafkajs would make the broker create it. */
  async endOffsets(topic: string): Promise<number[]> {
    const offsets = await this.admin((admin) => admin.fetchTopicOffsets(topic));
    return offsets.sort((a, b) => a.partition - b.partition).map(({ high }) => Number(high));
  }

  async deleteRecords(topic: string, before: number): Promise<void> {
    await this.admin((admin) =>
      admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: String(before) }] }),
    );
  }

  /** The configs that are set on the topic itself. */
  async overrides(name: string): Promise<Record<string, string>> {
    const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name }];
    const described = await this.admin((admin) =>
      admin.describeConfigs({ resources, includeSynonyms: false }),
    );
    const own = described.resources[0].configEntries.filter(
      (it) => it.configSource === kafkajs.ConfigSource.TOPIC_CONFIG,
    );
    return Object.fromEntries(own.map((it) => [it.configName, it.configValue]));
  }

  async setOverrides(name: string, overrides: Record<string, string>): Promise<void> {
    const configEntries = Object.entries(overrides).map(([name, value]) => ({ name, value }));
    const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name, configEntries }];
    await this.admin((admin) => admin.alterConfigs({ resources, validateOnly: false }));
  }

  /** A principal's ACLs, as `OPERATION name`, sorted. */
  async acls(principal: string): Promise<string[]> {
    const any = { resourceType: 1, resourcePatternType: 1, operation: 1, permissionType: 1 };
    const { resources } = await this.admin((admin) => admin.describeAcls({ ...any, principal }));
    const nameOf = (code) =>
      Object.keys(kafkajs.AclOperationTypes).find((it) => kafkajs.AclOperationTypes[it] === code);
    return resources
      .flatMap(({ resourceName, acls }) => acls.map((it) => `${nameOf(it.operation)} ${resourceName}`))
      .sort();
  }

  async committedOffsets(groupId: string, topic: string): Promise<number[]> {
    const [{ partitions }] = await this.admin((admin) => admin.fetchOffsets({ groupId, topics: [topic] }));
    return partitions.toSorted((a, b) => a.partition - b.partition).map(({ offset }) => Number(offset));
  }
}

export const headersOf = (record: Consumed) => Object.fromEntries(record.headers);
