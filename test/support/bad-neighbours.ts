/** What one tenant can do to a worker. The tests and the benchmark run the same, at different sizes. */
import { readdirSync, readlinkSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { zstdCompressSync } from "node:zlib";
import { crc32c } from "@node-rs/crc32";
import * as layout from "../../operator/kafka/records/batch-layout.ts";
import { addresses } from "../../operator/cli/flag-values.ts";
import { Cluster } from "../../operator/kafka/cluster.ts";
import { checked } from "../../operator/kafka/errors.ts";
import { produceByName } from "../../operator/kafka/producer/produce.ts";
import { Batch } from "../../operator/kafka/records/batch-writer.ts";
import { ByteWriter } from "../../operator/runtime/bytes.ts";
import { jsonRecord } from "../../operator/runtime/record.ts";
import { eventually } from "./kube-api.ts";
import { edited, materializedTopic, namespace, type Manifest } from "./resources.ts";
import type { World } from "./world.ts";

/** A Namespace with its records in place. Its pipelines are not applied yet. */
export class Tenant {
  readonly world: World;
  readonly name: string;
  readonly pipelines: Manifest[] = [];
  manifest: Manifest;

  constructor(world: World, name: string) {
    this.world = world;
    this.name = name;
  }

  async declare(topics: string[], partitions = 1): Promise<this> {
    this.manifest = namespace(this.name, {
      ingest: { enabled: false },
      deletionPolicy: "Delete",
      topics: topics.map((name) => ({ name, partitions })),
    });
    await this.world.kube.applyReady(this.manifest);
    return this;
  }

  topic(name: string): string {
    return this.world.topic(this.name, name);
  }

  /** The Kafka name of the topic that one of its pipelines fills. */
  output(index = 0): string {
    return this.topic(this.pipelines[index].metadata.name);
  }

  async send(topic: string, count: number, valueOf: (n: number) => object): Promise<this> {
    for (let n = 0; n < count;) {
      const lines = [];
      for (let bytes = 0; n < count && bytes < 50e6; bytes += lines.at(-1).length)
        lines.push(JSON.stringify(valueOf(n++)));
      await this.world.kafka.kcat(["-P", "-z", "lz4", "-t", this.topic(topic)], lines.join("\n"));
    }
    return this;
  }

  query(query: string, spec: object = {}): this {
    const common = { namespace: this.name, deletionPolicy: "Delete", topic: { partitions: 1 } };
    this.pipelines.push(
      materializedTopic(`${this.name}${this.pipelines.length}`, { ...common, query, ...spec }),
    );
    return this;
  }

  async start(): Promise<this> {
    await this.world.kube.applyReady(...this.pipelines);
    return this;
  }

  async leave(): Promise<void> {
    await this.world.kube.delete(...this.pipelines);
    await this.world.kube.delete(this.manifest);
  }
}

/** Products of arrays, huge values, and a pattern that backtracks. */
export async function costlyRecords(world: World, name: string, count: number): Promise<Tenant> {
  const tenant = await new Tenant(world, name).declare(["in"]);
  const record = {
    items: [...Array(100).keys()],
    none: [],
    word: "abcd",
    n: 1_000_000,
    s: "a".repeat(990_000),
  };
  const arrays = [..."abcde"].map((it) => `jsonb_array_elements(t.items) ${it}`);
  const repeats = Array.from({ length: 300 }, (_, index) => `repeat(word, n) AS c${index}`);
  return (await tenant.send("in", count, () => record))
    .query(`SELECT a AS item FROM "in" t, ${arrays.join(", ")}, jsonb_array_elements(t.none) f`)
    .query(`SELECT ${repeats.join(", ")} FROM "in"`)
    .query(`SELECT n FROM "in" WHERE s LIKE '%${"a_".repeat(2000)}c%'`);
}

/** A join in which every record has the same key. */
export async function hotKey(world: World, name: string, lefts: number, rights: number): Promise<Tenant> {
  const tenant = await new Tenant(world, name).declare(["lefts", "rights"]);
  await tenant.send("lefts", lefts, (n) => ({ k: 1, n }));
  await tenant.send("rights", rights, (n) => ({ k: 1, n }));
  const query = "SELECT l.n AS l, r.n AS r FROM lefts l JOIN rights r ON l.k = r.k";
  return tenant.query(query, { join: { before: "1h", after: "1h" }, grace: "1h" });
}

/** Each record is in 1,440 windows. */
export async function manyWindows(world: World, name: string, records: number): Promise<Tenant> {
  const tenant = await new Tenant(world, name).declare(["in"]);
  await tenant.send("in", records, (n) => ({ k: n % 2000 }));
  const window = { size: "24h", advance: "1m", emit: "Final" };
  return tenant.query('SELECT k, count(*) FROM "in" GROUP BY k', { window, grace: "1h" });
}

export const RECORDS_PER_BOMB = 60;

/** Batches of a few kilobytes that each unpack to 60 MB. */
export async function bombs(world: World, name: string, count: number): Promise<Tenant> {
  const tenant = await new Tenant(world, name).declare(["in"], 4);
  const topic = tenant.topic("in");
  const batch = new Batch({ topic, partition: 0 }, new ByteWriter());
  for (let n = 0; n < RECORDS_PER_BOMB; n++)
    batch.add(jsonRecord("k", { n, pad: "a".repeat(1_000_000) }, Date.now()), Infinity);
  const plain = batch.sealPlain();
  const bytes = Buffer.concat([
    plain.subarray(0, layout.RECORDS),
    zstdCompressSync(plain.subarray(layout.RECORDS)),
  ]);
  const ZSTD = 4;
  bytes.writeInt32BE(bytes.length - layout.LEADER_EPOCH, layout.LENGTH);
  bytes.writeInt16BE(ZSTD, layout.ATTRIBUTES);
  bytes.writeUInt32BE(crc32c(bytes.subarray(layout.ATTRIBUTES)), layout.CRC);

  const cluster = new Cluster({ bootstrap: addresses(world.kafka.bootstrap), clientId: "test" });
  try {
    await eventually(() => world.kafka.endOffsets(topic));
    await cluster.describe([topic]);
    for (let n = 0; n < count; n++) {
      const target = { topic, partition: n % 4, bytes };
      checked(
        (
          await cluster.connections.call(cluster.leaderOf(target), "produce", produceByName, null, [target])
        )[0],
      );
    }
  } finally {
    cluster.connections.close();
  }
  return tenant.query('SELECT n FROM "in" WHERE n = 0');
}

/** Signs up a tenant, or edits that tenant's query, at each step. Returns the tenants. */
export async function churn(world: World, name: string, steps: number, everyMs: number): Promise<Tenant[]> {
  const tenants: Tenant[] = [];
  const signUp = async (step: number) => {
    const tenant = (await new Tenant(world, `${name}${step}`).declare(["in"])).query('SELECT n FROM "in"');
    await world.kube.apply(...tenant.pipelines);
    tenants.push(tenant);
  };
  const edit = (step: number) =>
    world.kube.apply(edited(tenants.at(-1).pipelines[0], { query: `SELECT n + ${step} AS n FROM "in"` }));
  for (let step = 0; step < steps; step++)
    await Promise.all([step % 2 === 0 ? signUp(step) : edit(step), sleep(everyMs)]);
  for (const { pipelines } of tenants) await world.kube.until(pipelines[0]);
  return tenants;
}

/** A join that holds `records` lefts of `bytes` each, all committed. */
export async function largeState(
  world: World,
  name: string,
  records: number,
  bytes: number,
): Promise<Tenant> {
  const tenant = await new Tenant(world, name).declare(["lefts", "rights"]);
  await tenant.send("lefts", records, (k) => ({ k, pad: "a".repeat(bytes) }));
  tenant.query("SELECT l.k FROM lefts l JOIN rights r ON l.k = r.k", {
    join: { before: "1d", after: "1d" },
    grace: "1h",
  });
  await tenant.start();
  await eventually(async () => {
    if ((await world.kube.get(tenant.pipelines[0])).status.lag !== 0) throw new Error("The join is behind.");
  }, 600_000);
  return tenant;
}

/** Suspends the tenant's pipeline and takes its local state away. It is restored once the pipeline is applied again. */
export async function loseLocalState({ world, pipelines: [pipeline] }: Tenant, worker: string) {
  const { run, plan } = (await world.kube.catalog()).pipelines.find(
    (it) => it.resource.name === pipeline.metadata.name,
  );
  await world.kube.applyUntil(edited(pipeline, { suspend: true }), "Suspended");
  const folder = join(world.folder, `${worker}-state`, world.installation, "0", "runs", run);
  const { pid } = world.processes.get(worker);
  await eventually(() => {
    if (openFilesOf(pid).some((path) => path.startsWith(folder))) throw new Error("The store is still open.");
  });
  rmSync(folder, { recursive: true });
  return { changelog: plan.steps[0].changelog.kafkaName };
}

function openFilesOf(pid: number): string[] {
  return readdirSync(`/proc/${pid}/fd`).map((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`));
}

/** Topic configs under which the broker refuses a transaction's marker, or its records. */
export const REFUSING_CONFIGS = [
  { "max.message.bytes": "50" },
  { "message.timestamp.before.max.ms": "0", "message.timestamp.after.max.ms": "0" },
  { "max.message.bytes": "100" },
];
