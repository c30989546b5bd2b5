import { randomUUID } from "node:crypto";
import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { rm } from "node:fs/promises";
import { uptime } from "node:os";
import { join } from "node:path";
import { DiskError, LocalStore } from "./local-store.ts";

/** A task that has moved to another worker may well come back, as in a rolling restart. */
const KEEP_UNUSED_MS = 3_600_000;
const BOOT_ID = "/proc/sys/kernel/random/boot_id";

export const storeName = (run: string, stage: number, partition: number): string =>
  join("runs", run, `${stage}-${partition}`);

/**
 * This worker's local state. Workers that share `root` take a numbered folder each. Stores are not synced as they are
 * written, so a folder is trusted only if it was closed in good order, or the machine has not restarted since.
 */
export class StateFolder {
  readonly #root: string;
  readonly #stores = new Map<string, LocalStore>();
  #folder: string | undefined;

  constructor(root: string) {
    this.#root = root;
  }

  /** A file beside the stores. Throws if the folder cannot be had. */
  pathOf(name: string): string {
    return join((this.#folder ??= this.#claim()), name);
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
    const folder = this.#folder;
    if (folder === undefined) return;
    await Promise.all(this.#stores.values().map((store) => store.close()));
    for (const entry of readdirSync(folder, { recursive: true, encoding: "utf8" })) sync(join(folder, entry));
    for (const file of ["boot", `owner-${process.pid}`]) rmSync(join(folder, file), { force: true });
  }

  #claim(): string {
    for (let slot = 0; ; slot++) {
      const folder = join(this.#root, String(slot));
      const own = join(folder, `owner-${process.pid}`);
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      // Each announces itself before it looks, so two that start together cannot both miss the other.
      writeFileSync(own, "");
      const others = namesIn(folder)
        .flatMap((file) => /^owner-(\d+)$/.exec(file)?.[1] ?? [])
        .map(Number)
        .filter((pid) => pid !== process.pid);
      if (others.some(isRunning)) {
        rmSync(own);
        continue;
      }
      for (const pid of others) rmSync(join(folder, `owner-${pid}`), { force: true });
      discardAfterCrash(folder);
      return folder;
    }
  }
}

function discardAfterCrash(folder: string): void {
  const file = join(folder, "boot");
  const boot = existsSync(BOOT_ID)
    ? readFileSync(BOOT_ID, "utf8")
    : String(Math.round(Date.now() / 60_000 - uptime() / 60));
  if (existsSync(file) && readFileSync(file, "utf8") !== boot)
    rmSync(join(folder, "runs"), { recursive: true, force: true });
  writeFileSync(file, boot, { flush: true });
  sync(folder);
}

const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);

function sync(path: string): void {
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
