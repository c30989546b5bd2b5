import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { CacheFolder, namesIn } from "../../runtime/cache-folder.ts";
import { DiskError, LocalStore } from "./local-store.ts";

/** A task that has moved to another worker may well come back, as in a rolling restart. */
const KEEP_UNUSED_MS = 3_600_000;

export const storeName = (run: string, stage: number, partition: number): string =>
  join("runs", run, `${stage}-${partition}`);

/** This worker's local state. */
export class StateFolder {
  readonly #root: string;
  readonly #stores = new Map<string, LocalStore>();
  readonly #folder: CacheFolder;

  constructor(root: string) {
    this.#root = root;
    this.#folder = new CacheFolder(root, "runs");
  }

  /** A file beside the stores. Throws if the folder cannot be had. */
  pathOf(name: string): string {
    return this.#folder.pathOf(name);
  }

  /** Throws `DiskError` if the folder cannot be had. */
  open(run: string, stage: number, partition: number): LocalStore {
    try {
      const path = this.pathOf(storeName(run, stage, partition));
      const store = this.#stores.get(path) ?? new LocalStore(path);
      this.#stores.set(path, store);
      return store;
    } catch (cause) {
      throw new DiskError(`Cannot use ${this.#root}`, { cause });
    }
  }

  /**
   * Closes all stores but those `wanted`, by `storeName`, and removes those of runs that have ended or that have long
   * been unused. `runs` are all in the catalog, whoever has their tasks.
   */
  async tidy(wanted: string[], runs: Set<string>, now: number): Promise<void> {
    if (!existsSync(this.#root)) return;
    const kept = new Set(wanted.map((name) => this.pathOf(name)));
    const closing = [...this.#stores].filter(([path]) => !kept.has(path));
    for (const [path] of closing) this.#stores.delete(path);
    const closed = Promise.all(closing.map(([, store]) => store.close()));

    // Removing a large file takes long, so it is first moved to where no task can open it again.
    const [parent, trash] = [this.pathOf("runs"), this.pathOf("trash")];
    const isStale = (path: string): boolean =>
      namesIn(path).every((file) => statSync(join(path, file)).mtimeMs < now - KEEP_UNUSED_MS);
    for (const run of namesIn(parent)) {
      const all = namesIn(join(parent, run)).map((task) => join(parent, run, task));
      const gone = all.filter((path) => !kept.has(path) && (!runs.has(run) || isStale(path)));
      for (const path of gone.length === all.length ? [join(parent, run)] : gone) {
        mkdirSync(trash, { recursive: true });
        renameSync(path, join(trash, randomUUID()));
      }
    }
    await closed;
    await rm(trash, { recursive: true, force: true });
  }

  async close(): Promise<void> {
    await Promise.all(this.#stores.values().map((store) => store.close()));
    this.#folder.release();
  }
}
