import {
  chownSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readlinkSync,
  realpathSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import { Daemon } from "./daemon.ts";
import { HOST, rememberedPorts } from "./ports.ts";
import { ROOT, run, type Account } from "./tools.ts";

const INSTALLED = join(ROOT, ".tools/postgres");
export const PSQL = join(INSTALLED, "bin/psql");

const NOBODY = 65534;
const ENV = { TZ: "GMT", LC_ALL: "C" };

/** PostgreSQL on loopback, ready for logical replication. The user `postgres` needs no password. */
export class LocalPostgres extends Daemon {
  port = 0;
  readonly #folder: string;
  /** It holds the data. Under root it is a link to a folder elsewhere. */
  readonly #home: string;

  constructor(folder: string) {
    super(folder, "postgres");
    this.#folder = folder;
    this.#home = join(folder, "postgres");
  }

  /** What points `psql` at it. */
  get env(): Record<string, string> {
    return { PGHOST: HOST, PGPORT: String(this.port), PGUSER: "postgres", PGDATABASE: "postgres" };
  }

  async launch(): Promise<this> {
    this.port = (await rememberedPorts(join(this.#folder, "postgres-ports.json"), ["sql"])).sql;
    const isRoot = process.getuid() === 0;
    const home = isRoot ? this.#homeForNobody() : this.#home;
    const account: Account = isRoot ? { uid: NOBODY, gid: NOBODY, cwd: home } : {};
    const [bin, data] = [realpathSync(join(INSTALLED, "bin")), join(home, "data")];
    mkdirSync(home, { recursive: true });
    if (!existsSync(data)) {
      const args = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync", data];
      await run(join(bin, "initdb"), args, { env: ENV, ...account });
    }
    const settings = Object.entries({
      listen_addresses: HOST,
      port: this.port,
      unix_socket_directories: "",
      wal_level: "logical",
      fsync: "off",
      // Other kinds outlive a server that is killed.
      dynamic_shared_memory_type: "mmap",
      // A daemon is known by its folder in its command line.
      "stack.folder": this.#folder,
    }).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
    this.start(join(bin, "postgres"), ["-D", data, ...settings], ENV, account);
    await this.ready(() => this.sql("SELECT"));
    return this;
  }

  /** Runs statements, and gives the rows of their answers, a line each. Throws at the first that fails. */
  async sql(statements: string): Promise<string[]> {
    const args = ["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"];
    return (await run(PSQL, args, { input: statements, env: this.env })).split("\n").filter(Boolean);
  }

  /** Stops it with all its processes, and removes its data. */
  async erase(): Promise<void> {
    await this.stop("SIGQUIT");
    if (process.getuid() === 0 && existsSync(this.#home))
      rmSync(readlinkSync(this.#home), { recursive: true, force: true });
    rmSync(this.#home, { recursive: true, force: true });
  }

  /** PostgreSQL refuses to run as root, and another user may be unable to enter the stack's folder, or TMPDIR. */
  #homeForNobody(): string {
    if (existsSync(this.#home)) return readlinkSync(this.#home);
    const home = mkdtempSync("/tmp/millrace-postgres-");
    chownSync(home, NOBODY, NOBODY);
    rmSync(this.#home, { force: true });
    symlinkSync(home, this.#home);
    return home;
  }
}
