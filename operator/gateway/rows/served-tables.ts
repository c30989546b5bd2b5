import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { partitionsOf, type Cluster } from "../../kafka/cluster.ts";
import { requireOffsets } from "../../kafka/offsets.ts";
import { topicKey } from "../../plan/definition.ts";
import type { Catalog } from "../../protocol/catalog.ts";
import type { RegistryClient } from "../../registry/client.ts";
import { SchemaCache } from "../../registry/schema-cache.ts";
import { CacheFolder, namesIn } from "../../runtime/cache-folder.ts";
import { describeError, type Log } from "../../runtime/log.ts";
import { together } from "../../runtime/supervise.ts";
import { every, sleep, type Clock } from "../../runtime/time.ts";
import { inKafkaTime } from "../deadline.ts";
import type { CatalogTopic } from "../directory.ts";
import { unavailable } from "../http/refusal.ts";
import type { Copy, ServedTopic } from "./copy.ts";
import { Feeder } from "./feeder.ts";
import { identityOf, ServedTable, type ServedTableDeps } from "./served-table.ts";

const COPIES = "copies";
const TEND_MS = 250;
const FRESH = { withinMs: 10_000, pollMs: 5 };

export interface ServedTablesDeps {
  cluster: Cluster;
  clock: Clock;
  log: Log;
  stateDir: string;
  schemaRegistry: RegistryClient;
  sharedSubjects: readonly string[];
}

const isServed = (topic: CatalogTopic): topic is ServedTopic => topic.served !== undefined;

/** Keeps a copy of each table that the catalog says to serve. Without any, it touches no disk. */
export class ServedTables {
  readonly #deps: ServedTablesDeps;
  readonly #folder: CacheFolder;
  readonly #feeder: Feeder;
  /** By `topicKey`. */
  readonly #tables = new Map<string, ServedTable>();
  /** By Namespace, so that none can crowd out another's schemas. */
  readonly #schemas = new Map<string, SchemaCache>();
  readonly #logged = new WeakMap<Copy, string>();
  #hasCatalog = false;

  constructor(deps: ServedTablesDeps) {
    this.#deps = deps;
    this.#folder = new CacheFolder(deps.stateDir, COPIES);
    this.#feeder = new Feeder({
      ...deps,
      copies: () => this.#tables.values().flatMap(({ copies }) => copies),
      onFed: (copy) => this.#onFed(copy),
    });
  }

  get all(): Iterable<ServedTable> {
    return this.#tables.values();
  }

  onCatalog({ topics }: Catalog): void {
    const served = new Map(topics.filter(isServed).map((topic) => [topicKey(topic), topic]));
    const leftOver = this.#hasCatalog ? [] : this.#keepLeftOvers([...served.values()]);
    this.#hasCatalog = true;
    for (const [key, table] of this.#tables) {
      if (served.has(key)) continue;
      this.#tables.delete(key);
      void table.close(false);
      const place = table.topic.owner.kubernetesNamespace;
      for (const other of this.#tablesIn(place)) other.noteRoom();
    }
    for (const [key, topic] of served) {
      const left = leftOver.find((name) => name.startsWith(identityOf(topic)));
      const table = this.#tables.get(key) ?? new ServedTable(this.#tableDeps, topic, left);
      this.#tables.set(key, table);
      table.follow(topic);
    }
    const namespaces = new Set(served.values().map(({ namespace }) => namespace));
    for (const namespace of this.#schemas.keys())
      if (!namespaces.has(namespace)) this.#schemas.delete(namespace);
    this.#feeder.wake();
  }

  async run(signal: AbortSignal): Promise<void> {
    await together(signal, [
      (signal) => this.#feeder.run(signal),
      (signal) => every(TEND_MS, signal, () => this.#tend(this.all)),
    ]);
    await Promise.all(this.#tables.values().map((table) => table.close(true)));
    this.#folder.release();
  }

  /** The copy of a served topic. Use it before the next await, or through `withSnapshot`. */
  copyOf(topic: CatalogTopic): Copy {
    const table = this.#tables.get(topicKey(topic));
    // The right to read was checked for this very topic.
    if (table?.topic.id !== topic.id) throw unavailable(`${topic.name} has just changed`);
    return table.require();
  }

  /** Resolves once `copyOf` has all that the topic holds now. */
  async catchUp(topic: CatalogTopic): Promise<void> {
    const deadline = performance.now() + FRESH.withinMs;
    this.copyOf(topic);
    const partitions = partitionsOf(topic.kafkaName, topic.partitions);
    const ends = await inKafkaTime(requireOffsets(this.#deps.cluster, partitions, "highWatermark"));
    while (!this.copyOf(topic).hasReached(ends)) {
      if (performance.now() > deadline)
        throw unavailable(`The gateway's copy of ${topic.name} has not caught up yet`);
      await sleep(FRESH.pollMs);
    }
  }

  get #tableDeps(): ServedTableDeps {
    const { schemaRegistry, sharedSubjects } = this.#deps;
    return {
      ...this.#deps,
      folder: () => this.#folder.pathOf(COPIES),
      onOpened: this.#feeder.wake,
      schemasOf: ({ namespace, served }) => {
        const cache = this.#schemas.get(namespace) ?? new SchemaCache(schemaRegistry, sharedSubjects);
        this.#schemas.set(namespace, cache);
        return cache.sourceFor(served.formats?.origins ?? []);
      },
    };
  }

  /** Keeps one copy of each topic from what an earlier process has left, and removes the rest. */
  #keepLeftOvers(topics: ServedTopic[]): string[] {
    const { stateDir, log } = this.#deps;
    const warn = (error: unknown): void =>
      log.warn({ error: describeError(error) }, "Cannot tidy the copies");
    try {
      const folder = existsSync(stateDir) ? this.#folder.pathOf(COPIES) : undefined;
      const names = folder === undefined ? [] : namesIn(folder);
      const kept = topics.flatMap((topic) => names.find((name) => name.startsWith(identityOf(topic))) ?? []);
      for (const name of new Set(names).difference(new Set(kept)))
        rm(join(folder ?? "", name), { recursive: true, force: true }).catch(warn);
      return kept;
    } catch (error) {
      warn(error);
      return [];
    }
  }

  #onFed(copy: Copy): void {
    const error = copy.trouble === undefined ? "" : describeError(copy.trouble);
    if (error !== "" && error !== this.#logged.get(copy))
      this.#deps.log.warn({ topic: copy.topic.kafkaName, error }, "A copy cannot go on");
    this.#logged.set(copy, error);
    if (!copy.isLoaded || this.#tables.get(topicKey(copy.topic))?.next !== copy) return;
    this.#tend(this.#tablesIn(copy.topic.owner.kubernetesNamespace));
  }

  #tablesIn(kubernetesNamespace: string): Iterable<ServedTable> {
    return this.#tables
      .values()
      .filter(({ topic }) => topic.owner.kubernetesNamespace === kubernetesNamespace);
  }

  #tend(tables: Iterable<ServedTable>): void {
    for (const own of Map.groupBy(tables, ({ topic }) => topic.owner.kubernetesNamespace).values()) {
      tableOverQuota(own)?.dropForQuota();
      for (const table of own) table.tend();
    }
  }
}

/** Of one Kubernetes namespace's, the one that must go, if any: a newcomer before one that answers, and else the largest. */
function tableOverQuota(tables: ServedTable[]): ServedTable | undefined {
  const maxBytes = tables[0]?.topic.served.maxBytes;
  if (maxBytes === undefined) return undefined;
  // A copy that is about to give way to another is not counted.
  const sized = tables.map((table) => {
    const { current, next } = table;
    return {
      table,
      bytes: (next ?? current)?.store.bytes ?? 0,
      isNew: Number(!current && next !== undefined),
    };
  });
  if (sized.reduce((sum, { bytes }) => sum + bytes, 0) <= maxBytes) return undefined;
  return sized.sort((a, b) => b.isNew - a.isNew || b.bytes - a.bytes)[0]?.table;
}
