import { globSync } from "node:fs";
import { join } from "node:path";
import { LOG_CONFIG } from "../stack/kafka.ts";
import type { Flags } from "../stack/millrace.ts";
import { REGISTRY_HOME } from "../stack/registry.ts";
import { BIN, KAFKA_JARS, run, tool } from "../stack/tools.ts";
import { namespace } from "../support/resources.ts";
import type { World } from "../support/world.ts";
import type { DataSet } from "./workloads.ts";

export const PARTITIONS = 4;
/** The registry brings Apache Avro and Protobuf with it. */
const JARS = [KAFKA_JARS, ...globSync(join(REGISTRY_HOME, "**/*.{avro,protobuf-java}-[0-9]*.jar"))].join(":");

/** A Namespace, and the records in it. */
export class Arena {
  readonly world: World;
  readonly name: string;
  readonly data: DataSet;
  /** By query, the number of rows that it should give, or their digest. */
  rows: Record<string, number | string> = {};
  /** In all its topics. */
  records = 0;
  /** For its workers. */
  flags: Flags = {};

  private constructor(world: World, data: DataSet, name = `${data.name}${data.size}x${data.topics.length}`) {
    this.world = world;
    this.name = name;
    this.data = data;
  }

  static async fill(world: World, data: DataSet): Promise<Arena> {
    if (!world.processes.has("operator")) await prepare(world);
    const arena = new Arena(world, data);
    await world.kube.applyReady(arena.#manifest);
    if (data.size === 0) return arena;
    console.log(`Writing ${data.name} of size ${data.size}`);
    const sizes = [data.size, data.liveRows ?? []].flat().map(String);
    arena.rows = JSON.parse(
      await arena.client(data.writer ?? "Records", data.name, ...sizes, ...arena.inputs),
    );
    return arena.#counted();
  }

  /** The same Namespace, for a query that reads just those of its topics. */
  only(topics: string[]): Promise<Arena> {
    return new Arena(this.world, { ...this.data, topics }, this.name).#counted();
  }

  async #counted(): Promise<Arena> {
    for (const topic of this.inputs)
      for (const end of await this.world.kafka.endOffsets(topic)) this.records += end;
    return this;
  }

  get inputs(): string[] {
    return this.data.topics.map((it) => this.topic(it));
  }

  get #manifest() {
    const topics = this.data.topics.map((name) => ({
      name,
      partitions: PARTITIONS,
      table: this.data.tables?.includes(name),
      ...this.data.topic,
    }));
    return namespace(this.name, { ingest: { enabled: false }, topics, deletionPolicy: "Delete" });
  }

  topic(name: string): string {
    return this.world.topic(this.name, name);
  }

  /** The arguments of `java` for one of the programs here. */
  javaArgs(program: string, ...args: string[]): string[] {
    return [LOG_CONFIG, "-cp", `${JARS}:${this.world.folder}`, program, this.world.kafka.bootstrap, ...args];
  }

  client(program: string, ...args: string[]): Promise<string> {
    return this.clientUntil(undefined, program, ...args);
  }

  async clientUntil(signal: AbortSignal | undefined, program: string, ...args: string[]): Promise<string> {
    const all = ["-XX:+UseSerialGC", ...this.javaArgs(program, ...args)];
    return (await run(tool("java"), all, { signal })).trim();
  }

  clear(): Promise<void> {
    return this.world.kube.delete(this.#manifest);
  }
}

async function prepare(world: World): Promise<void> {
  const sources = globSync(join(import.meta.dirname, "*.java"));
  await run(join(BIN, "../lib/jvm/bin/javac"), ["-proc:none", "-cp", JARS, "-d", world.folder, ...sources]);
  await world.launch("operator", "operator", { "status-interval": "10s", "default-namespace": "false" });
}
