import type { Metadata } from "../api/kinds.ts";
import type { Log } from "../runtime/log.ts";
import { supervise } from "../runtime/supervise.ts";
import { sleep } from "../runtime/time.ts";
import type { Kube, WatchEvent } from "./client.ts";

/** A server that ends each watch at once must not make this spin. */
const MIN_WATCH_MS = 1000;

export interface Page<Item> {
  items: Item[];
  metadata: { resourceVersion: string; continue?: string };
}

/** Something that can be listed and watched. */
export interface Collection<Item> {
  name: string;
  path: string;
  labelSelector?: string;
  list(continuation?: string): Promise<Page<Item>>;
}

export type ChangeHandler<Item> = (before: Item | undefined, after: Item | undefined) => void;

export const keyOf = ({ namespace, name }: Pick<Metadata, "namespace" | "name">): string =>
  `${namespace}/${name}`;

/** A local copy of a collection. After a reset, an expired version or a failed list, it lists again. */
export class Informer<Item extends { metadata: Metadata }> {
  /** Whether the first list has arrived. */
  synced = false;
  readonly #kube: Kube;
  readonly #collection: Collection<Item>;
  readonly #onChange: ChangeHandler<Item>;
  #items = new Map<string, Item>();

  constructor(kube: Kube, collection: Collection<Item>, onChange: ChangeHandler<Item>) {
    this.#kube = kube;
    this.#collection = collection;
    this.#onChange = onChange;
  }

  get(key: string): Item | undefined {
    return this.#items.get(key);
  }

  all(): Item[] {
    return [...this.#items.values()];
  }

  /** Takes in the result of our own write, so that nothing acts on the older copy before the watch tells. */
  remember(item: Item): void {
    if (this.#items.get(keyOf(item.metadata))?.metadata.uid === item.metadata.uid)
      this.#apply("MODIFIED", item);
  }

  run(log: Log, signal: AbortSignal, onListed?: () => void): Promise<void> {
    const { name, path, labelSelector } = this.#collection;
    return supervise(`Watching ${name}`, log, signal, async () => {
      let resourceVersion = await this.#list();
      onListed?.();
      while (!signal.aborted) {
        const pause = sleep(MIN_WATCH_MS, signal);
        await this.#kube.watch<Item>(path, { resourceVersion, labelSelector }, signal, ({ type, object }) => {
          resourceVersion = object.metadata.resourceVersion;
          if (type !== "BOOKMARK") this.#apply(type, object);
        });
        await pause;
      }
    });
  }

  async #list(): Promise<string> {
    const listed = new Map<string, Item>();
    let page: Page<Item> | undefined;
    do {
      page = await this.#collection.list(page?.metadata.continue);
      for (const item of page.items) listed.set(keyOf(item.metadata), slim(item));
    } while (page.metadata.continue);

    // Versions are not compared here: a control plane restored from a backup starts them lower.
    const previous = this.#items;
    this.#items = listed;
    this.synced = true;
    for (const [key, item] of previous) if (!listed.has(key)) this.#onChange(item, undefined);
    for (const [key, item] of listed) this.#onChange(previous.get(key), item);
    return page.metadata.resourceVersion;
  }

  #apply(type: WatchEvent<Item>["type"], item: Item): void {
    const key = keyOf(item.metadata);
    const before = this.#items.get(key);
    if (type === "DELETED") {
      this.#items.delete(key);
      this.#onChange(before, undefined);
    } else if (before === undefined || versionOf(item) > versionOf(before)) {
      this.#items.set(key, slim(item));
      this.#onChange(before, item);
    }
  }
}

const versionOf = (item: { metadata: Metadata }): bigint => BigInt(item.metadata.resourceVersion);

/** Field ownership is often larger than the object, and nothing here reads it. */
function slim<Item extends { metadata: Metadata }>(item: Item): Item {
  (item.metadata as { managedFields?: unknown }).managedFields = undefined;
  return item;
}
