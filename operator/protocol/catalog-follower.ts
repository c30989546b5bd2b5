import type { Kube } from "../kube/client.ts";
import { ConfigMaps, type ConfigMap } from "../kube/config-maps.ts";
import { Informer } from "../kube/informer.ts";
import { describeError, type Log } from "../runtime/log.ts";
import { Notifier } from "../runtime/notifier.ts";
import { together } from "../runtime/supervise.ts";
import { isBehind, type Catalog } from "./catalog.ts";
import { CATALOG_LABEL, decodeCatalog } from "./shards.ts";

/** An installation's name, and where its operator runs. */
interface Home {
  name: string;
  kubernetesNamespace: string;
}

/** Holds the newest whole catalog. It never goes back, and keeps what it has when the ConfigMap is gone. */
export class CatalogFollower {
  current: Catalog | undefined;
  /** Whether the last one published was refused, so that `current` is out of date. */
  isRefusing = false;
  readonly #installation: Home;
  readonly #log: Log;
  readonly #changed = new Notifier();
  readonly #informer: Informer<ConfigMap>;

  constructor(kube: Kube, installation: Home, log: Log) {
    this.#installation = installation;
    this.#log = log;
    const maps = new ConfigMaps(kube, installation.kubernetesNamespace, CATALOG_LABEL);
    this.#informer = new Informer(kube, maps, this.#changed.notify);
  }

  run(signal: AbortSignal, onCatalog: () => void): Promise<void> {
    const follow = async (signal: AbortSignal): Promise<void> => {
      while (!signal.aborted) {
        await this.#changed.wait(signal);
        if (this.#advance()) onCatalog();
      }
    };
    return together(signal, [follow, (signal) => this.#informer.run(this.#log, signal)]);
  }

  #advance(): boolean {
    const { name, kubernetesNamespace } = this.#installation;
    try {
      const catalog = decodeCatalog((shard) => this.#informer.get(`${kubernetesNamespace}/${shard}`)?.data);
      if (catalog === undefined || (this.current !== undefined && isBehind(catalog, this.current)))
        return false;
      if (catalog.installation !== name) {
        throw new Error(
          `It belongs to the installation ${catalog.installation}, and this is ${name}; set --installation.`,
        );
      }
      this.current = catalog;
      this.isRefusing = false;
      return true;
    } catch (error) {
      this.isRefusing = true;
      this.#log.error({ error: describeError(error) }, "Refusing the catalog");
      return false;
    }
  }
}
