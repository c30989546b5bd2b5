import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { uptime } from "node:os";
import { join } from "node:path";

const BOOT_ID = "/proc/sys/kernel/random/boot_id";

/**
 * A process's folder for what it can get from Kafka again. Processes that share `root` take a numbered folder each. The
 * files under `unsynced` are trusted only if the folder was released in good order, or the machine has not restarted since.
 */
export class CacheFolder {
  readonly #root: string;
  readonly #unsynced: string;
  #folder: string | undefined;

  constructor(root: string, unsynced: string) {
    this.#root = root;
    this.#unsynced = unsynced;
  }

  /** Throws if the folder cannot be had. */
  pathOf(name: string): string {
    return join((this.#folder ??= this.#claim()), name);
  }

  /** Its files must be closed. */
  release(): void {
    const folder = this.#folder;
    if (folder === undefined) return;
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
      discardAfterCrash(folder, this.#unsynced);
      return folder;
    }
  }
}

function discardAfterCrash(folder: string, unsynced: string): void {
  const file = join(folder, "boot");
  const boot = existsSync(BOOT_ID)
    ? readFileSync(BOOT_ID, "utf8")
    : String(Math.round(Date.now() / 60_000 - uptime() / 60));
  if (existsSync(file) && readFileSync(file, "utf8") !== boot)
    rmSync(join(folder, unsynced), { recursive: true, force: true });
  writeFileSync(file, boot, { flush: true });
  sync(folder);
}

export const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);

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
