import { execFileSync, spawn } from "node:child_process";
import {
  closeSync,
  existsSync,
  globSync,
  mkdirSync,
  openSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Account } from "./tools.ts";

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 15_000;

/** A background process, known by the files NAME.pid and NAME.log in a folder. It outlives its starter. */
export class Daemon {
  readonly name: string;
  readonly logFile: string;
  /** Known only in the process that started it. */
  exited: Promise<number | null> = Promise.resolve(null);
  readonly #folder: string;
  readonly #pidFile: string;
  /** Of a process that this object started, until it has ended. */
  #childPid: number | undefined;

  constructor(folder: string, name: string) {
    this.name = name;
    this.logFile = join(folder, `${name}.log`);
    this.#folder = folder;
    this.#pidFile = join(folder, `${name}.pid`);
  }

  /** Ids are reused, so one counts only if that process's command line mentions our folder. */
  get pid(): number | undefined {
    // A process has no command line for a moment as it starts.
    if (this.#childPid !== undefined) return this.#childPid;
    if (!existsSync(this.#pidFile)) return undefined;
    const pid = readFileSync(this.#pidFile, "utf8").trim();
    return commandLineOf(pid).includes(this.#folder) ? Number(pid) : undefined;
  }

  get log(): string {
    return existsSync(this.logFile) ? readFileSync(this.logFile, "utf8") : "";
  }

  /** Starts it, unless it is running. One of the arguments must be a path in the folder. */
  start(command: string, args: string[], env: Record<string, string> = {}, account: Account = {}): void {
    if (this.pid !== undefined) return;
    mkdirSync(this.#folder, { recursive: true });
    const log = openSync(this.logFile, "a");
    const child = spawn(command, args, {
      ...account,
      detached: true,
      stdio: ["ignore", log, log],
      env: { ...process.env, ...env },
    });
    closeSync(log);
    writeFileSync(this.#pidFile, `${child.pid}\n`);
    this.#childPid = child.pid;
    child.on("exit", () => (this.#childPid = undefined));
    this.exited = new Promise((resolve) => child.on("exit", resolve));
    child.unref();
  }

  /** Waits until `probe` stops failing. */
  async ready(probe: () => Promise<unknown>): Promise<void> {
    for (const deadline = Date.now() + START_TIMEOUT_MS; ; await sleep(200)) {
      try {
        return void (await probe());
      } catch (cause) {
        if (this.pid !== undefined && Date.now() < deadline) continue;
        throw new Error(`${this.name} did not start. Its log ends:\n${this.log.slice(-3000)}`, { cause });
      }
    }
  }

  signal(name: NodeJS.Signals): void {
    const { pid } = this;
    if (pid !== undefined) process.kill(pid, name);
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    this.signal(signal);
    for (const deadline = Date.now() + STOP_TIMEOUT_MS; this.pid !== undefined; await sleep(50)) {
      if (Date.now() > deadline) this.signal("SIGKILL");
    }
    rmSync(this.#pidFile, { force: true });
  }
}

/** Empty if there is no such process. */
function commandLineOf(pid: string): string {
  try {
    if (process.platform === "linux") return readFileSync(`/proc/${pid}/cmdline`, "utf8");
    return execFileSync("ps", ["-ww", "-o", "args=", "-p", pid], { encoding: "utf8" });
  } catch {
    return "";
  }
}

/** Kills every daemon under a folder, and erases it. */
export async function erase(folder: string): Promise<void> {
  const pidFiles = existsSync(folder) ? globSync("**/*.pid", { cwd: folder }) : [];
  const daemons = pidFiles.map((file) => new Daemon(join(folder, dirname(file)), basename(file, ".pid")));
  await Promise.all(daemons.map((daemon) => daemon.stop("SIGKILL")));
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}
