import { globSync } from "node:fs";
import { join } from "node:path";
import { Daemon } from "./daemon.ts";
import { HOST, rememberedPorts } from "./ports.ts";
import { QUICK_JAVA, ROOT, tool } from "./tools.ts";

export const REGISTRY_HOME = join(ROOT, ".tools/registry");

/** Apicurio's schema registry on loopback, with Confluent's API. It keeps its schemas in memory. */
export class LocalRegistry extends Daemon {
  url = "";
  readonly #folder: string;

  constructor(folder: string) {
    super(folder, "registry");
    this.#folder = folder;
  }

  async launch(): Promise<this> {
    const { http } = await rememberedPorts(join(this.#folder, "registry-ports.json"), ["http"]);
    this.url = `http://${HOST}:${http}/apis/ccompat/v6`;
    this.start(tool("java"), [
      ...[...QUICK_JAVA, "-XX:+UseSerialGC", "-Xmx400m", `-Djava.io.tmpdir=${this.#folder}`],
      ...[`-Dquarkus.http.host=${HOST}`, `-Dquarkus.http.port=${http}`, "-Dquarkus.log.level=WARN"],
      ...["-jar", ...globSync(join(REGISTRY_HOME, "**/*-runner.jar"))],
    ]);
    await this.ready(() => this.call("GET", "subjects"));
    return this;
  }

  /** Throws unless it succeeds. */
  async call(method: string, path: string, body?: object) {
    const headers = { "content-type": "application/vnd.schemaregistry.v1+json" };
    const response = await fetch(`${this.url}/${path}`, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return response.json();
  }

  /** Gives the schema's id. One that is no text is Avro's. */
  async register(subject: string, schema: string | object, more: object = {}): Promise<number> {
    const text = typeof schema === "string" ? schema : JSON.stringify(schema);
    return (
      await this.call("POST", `subjects/${encodeURIComponent(subject)}/versions`, { schema: text, ...more })
    ).id;
  }
}
