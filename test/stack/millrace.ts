import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Daemon } from "./daemon.ts";
import { HOST, rememberedPorts } from "./ports.ts";
import { ROOT, tool } from "./tools.ts";

export const PROGRAM = join(ROOT, "dist/main.js");

/** Flags without their dashes. One that is undefined is left out. */
export type Flags = Record<string, string | undefined>;

/** The flags for one of the local Kafka's users. */
export function saslLogin(folder: string, bootstrap: string, user: string): Flags {
  const passwordFile = join(folder, `${user}.password`);
  // A process that is running could read it while it is empty.
  if (!existsSync(passwordFile)) writeFileSync(passwordFile, user, { mode: 0o600 });
  return {
    "kafka-bootstrap": bootstrap,
    "kafka-sasl-mechanism": "PLAIN",
    "kafka-username": user,
    "kafka-password-file": passwordFile,
  };
}

/** One Millrace process, as built in dist/. */
export class MillraceProcess extends Daemon {
  url = "";
  /** Where its gateway listens, if it was launched with `gatewayFlags`. */
  httpAddress = "";
  metadataAddress = "";
  readonly #portsFile: string;

  constructor(folder: string, name: string) {
    super(folder, name);
    this.#portsFile = join(folder, `${name}-ports.json`);
  }

  /** The flags that open the gateway's two listeners, on the same ports at every launch. */
  async gatewayFlags(): Promise<Flags> {
    const { http, metadata } = await rememberedPorts(this.#portsFile, ["http", "metadata"]);
    [this.httpAddress, this.metadataAddress] = [`${HOST}:${http}`, `${HOST}:${metadata}`];
    return { "http-address": this.httpAddress, "metadata-address": this.metadataAddress };
  }

  /** The flags that keep its Metadata listener in the path. */
  async advertiseFlags(count: number): Promise<Flags> {
    const { brokers } = await rememberedPorts(this.#portsFile, ["brokers"], count);
    return { "metadata-advertise": `${HOST}:${brokers}`, "metadata-ports": String(count) };
  }

  async launch(role: string, flags: Flags, nodeArgs: string[] = [], program = PROGRAM): Promise<this> {
    const address = `${HOST}:${(await rememberedPorts(this.#portsFile, ["health"])).health}`;
    this.url = `http://${address}`;
    const args = Object.entries({ ...flags, "health-address": address }).filter(
      ([, value]) => value !== undefined,
    );
    this.start(tool("node"), [
      ...nodeArgs,
      program,
      role,
      ...args.map(([name, value]) => `--${name}=${value}`),
    ]);
    return this;
  }

  async get(path: string): Promise<string> {
    const response = await fetch(this.url + path, { signal: AbortSignal.timeout(10_000) });
    if (!response.ok) throw new Error(`${path} answers ${response.status}`);
    return response.text();
  }

  async untilReady(): Promise<this> {
    await this.ready(() => this.get("/readyz"));
    return this;
  }

  /** The sum of a metric's series, or of those whose line includes `matching`. */
  async metric(name: string, matching = ""): Promise<number> {
    const lines = (await this.get("/metrics")).split("\n");
    const series = lines.filter((line) => line.split(/[{ ]/)[0] === name && line.includes(matching));
    return series.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }
}
