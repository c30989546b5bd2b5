import type { Kube } from "../kube/client.ts";
import { ConfigMaps, type ConfigMap } from "../kube/config-maps.ts";
import { Informer } from "../kube/informer.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { LedgerSession } from "../ledger/session.ts";
import { isBehind, type Catalog } from "../protocol/catalog.ts";
import {
  CATALOG_LABEL,
  decodeCatalog,
  encodeCatalog,
  shardName,
  type ShardData,
} from "../protocol/shards.ts";
import { sameJson } from "../runtime/json.ts";
import type { Log } from "../runtime/log.ts";
import { Notifier } from "../runtime/notifier.ts";
import { supervise, together } from "../runtime/supervise.ts";
import { sleep } from "../runtime/time.ts";
import { buildCatalog } from "./build.ts";
import type { Installation } from "./installation.ts";

const MAX_PAUSE_MS = 600;

interface Published {
  catalog: Catalog;
  shards: ShardData[];
}

/** Keeps the catalog's ConfigMaps equal to the ledger, and writes them again when they are deleted or edited. */
export class CatalogPublisher {
  readonly #installation: Installation;
  readonly #log: Log;
  readonly #maps: ConfigMaps;
  readonly #informer: Informer<ConfigMap>;
  readonly #due = new Notifier();
  #last: Published | undefined;

  constructor(kube: Kube, installation: Installation, log: Log) {
    this.#installation = installation;
    this.#log = log;
    this.#maps = new ConfigMaps(kube, installation.kubernetesNamespace, CATALOG_LABEL);
    this.#informer = new Informer(kube, this.#maps, this.#due.notify);
  }

  /** Call when the ledger has changed. */
  readonly refresh = this.#due.notify;

  /** `prepare` readies Kafka and the operator for what is about to be published. */
  run(
    ledger: Ledger,
    prepare: (session: LedgerSession, catalog: Catalog) => Promise<void>,
    signal: AbortSignal,
  ): Promise<void> {
    const publish = (signal: AbortSignal): Promise<void> =>
      supervise("Publishing the catalog", this.#log, signal, async () => {
        const startedAt = performance.now();
        if (this.#informer.synced) {
          const session = await ledger.open();
          const { name, quotas } = this.#installation;
          const catalog = buildCatalog(name, session.stored, session.offset, quotas);
          await prepare(session, catalog);
          await this.#publish(catalog);
        }
        // A large catalog is costly to write and to read, so changes gather for longer the longer this one took.
        await sleep(Math.min(MAX_PAUSE_MS, 4 * (performance.now() - startedAt)), signal);
        await this.#due.wait(signal);
      });
    return together(signal, [publish, (signal) => this.#informer.run(this.#log, signal, this.refresh)]);
  }

  #cached(name: string): ConfigMap | undefined {
    return this.#informer.get(`${this.#installation.kubernetesNamespace}/${name}`);
  }

  /** What the ConfigMaps hold now, if that is a whole catalog. Decoding one is costly, so the last is kept. */
  #published(): Published | undefined {
    const holds = (wanted: ShardData, index: number): boolean =>
      sameJson(this.#cached(shardName(index))?.data, wanted);
    if (this.#last?.shards.every(holds)) return this.#last;
    const catalog = decodeCatalog((name) => this.#cached(name)?.data);
    return catalog && { catalog, shards: encodeCatalog(catalog) };
  }

  async #publish(catalog: Catalog): Promise<void> {
    let published = this.#published();
    if (published !== undefined && isBehind(catalog, published.catalog)) {
      throw new Error(
        "The published catalog is ahead of this operator's ledger, so another operator has led since.",
      );
    }
    // Many ledger entries do not show in the catalog. A new offset alone is not worth a write.
    if (!published || !sameJson(catalog, { ...published.catalog, ledgerOffset: catalog.ledgerOffset })) {
      published = { catalog, shards: encodeCatalog(catalog) };
      // The root goes last. Until then its digest matches no set, and readers keep the one that they have.
      for (const [index, data] of [...published.shards.entries()].reverse())
        await this.#write(shardName(index), data);
    }
    this.#last = published;
    const names = published.shards.map((_, index) => shardName(index));
    const spare = this.#informer
      .all()
      .filter(({ metadata: { name } }) => /^millrace-catalog-\d+$/.test(name) && !names.includes(name));
    for (const { metadata } of spare) await this.#maps.delete(metadata.name);
  }

  async #write(name: string, data: ShardData): Promise<void> {
    // One that has lost its label is out of the watch's sight, and still holds the name.
    const current = this.#cached(name) ?? (await this.#maps.get(name));
    this.#informer.remember(await this.#maps.swap(name, current, data));
  }
}
