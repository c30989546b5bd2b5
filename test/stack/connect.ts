import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Daemon } from "./daemon.ts";
import { LOG_CONFIG } from "./kafka.ts";
import { HOST, rememberedPorts } from "./ports.ts";
import type { LocalPostgres } from "./postgres.ts";
import type { LocalRegistry } from "./registry.ts";
import { QUICK_JAVA, ROOT, tool } from "./tools.ts";

const JARS = join(ROOT, ".tools/connect/*");
const JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter";

type Settings = Record<string, string>;

/** The same converter for keys and values. */
function converter(className: string, settings: Settings): Settings {
  const entries = ["key", "value"].flatMap((part) => [
    [`${part}.converter`, className],
    ...Object.entries(settings).map(([name, value]) => [`${part}.converter.${name}`, value]),
  ]);
  return Object.fromEntries(entries);
}

export const WITHOUT_SCHEMAS = converter(JSON_CONVERTER, { "schemas.enable": "false" });

/** Apicurio's converter, in Confluent's framing. */
export const avroIn = (registry: LocalRegistry): Settings =>
  converter("io.apicurio.registry.utils.converter.AvroConverter", {
    "apicurio.registry.url": new URL("/apis/registry/v2", registry.url).href,
    "apicurio.registry.auto-register": "true",
    "apicurio.registry.as-confluent": "true",
    "apicurio.registry.use-id": "contentId",
    "apicurio.registry.headers.enabled": "false",
  });

/** One Kafka Connect worker on loopback, with Debezium's PostgreSQL connector. It writes JSON with schemas by default. */
export class LocalConnect extends Daemon {
  url = "";
  readonly #folder: string;
  readonly #postgres: LocalPostgres;

  constructor(folder: string, postgres: LocalPostgres) {
    super(folder, "connect");
    this.#folder = folder;
    this.#postgres = postgres;
  }

  async launch(bootstrap: string): Promise<this> {
    const { http } = await rememberedPorts(join(this.#folder, "connect-ports.json"), ["http"]);
    this.url = `http://${HOST}:${http}`;
    const file = join(this.#folder, "connect.properties");
    const properties = Object.entries({
      "bootstrap.servers": bootstrap,
      listeners: this.url,
      "offset.storage.file.filename": join(this.#folder, "connect.offsets"),
      "offset.flush.interval.ms": 250,
      // The default reads every class of every jar.
      "plugin.discovery": "service_load",
      ...converter(JSON_CONVERTER, {}),
    });
    writeFileSync(file, properties.map(([name, value]) => `${name}=${value}\n`).join(""));
    this.start(tool("java"), [
      ...[...QUICK_JAVA, "-XX:+UseSerialGC", "-Xmx600m", "-Duser.timezone=GMT", LOG_CONFIG],
      ...[`-Djava.io.tmpdir=${this.#folder}`, "-cp", JARS],
      ...["org.apache.kafka.connect.cli.ConnectStandalone", file],
    ]);
    await this.ready(() => this.call("GET", "health"));
    return this;
  }

  /** Throws unless it succeeds. */
  async call(method: string, path: string, body?: object) {
    const headers = { "content-type": "application/json" };
    const response = await fetch(`${this.url}/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }

  /** Starts a connector, whose topics are NAME.SCHEMA.TABLE, and waits until it has taken its snapshot. */
  async capture(name: string, settings: Settings = {}): Promise<void> {
    if (!(await this.call("GET", "connectors")).includes(name))
      await this.call("PUT", `connectors/${name}/config`, {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": HOST,
        "database.port": String(this.#postgres.port),
        "database.user": "postgres",
        "database.dbname": "postgres",
        "plugin.name": "pgoutput",
        "topic.prefix": name,
        "slot.name": name,
        "publication.name": name,
        ...settings,
      });
    await this.#untilStreaming(name, true);
  }

  /** Has a connector forget how far it has read, so that it takes a snapshot. It is stopped during `meanwhile`. */
  async snapshotAgain(name: string, meanwhile: () => Promise<unknown>): Promise<void> {
    await this.call("PUT", `connectors/${name}/stop`);
    await this.#untilStreaming(name, false);
    await meanwhile();
    await this.ready(() => this.call("DELETE", `connectors/${name}/offsets`));
    await this.call("PUT", `connectors/${name}/resume`);
    await this.#untilStreaming(name, true);
  }

  /** Waits until Kafka has all that the database has committed so far. */
  async untilCaughtUp(name: string): Promise<void> {
    const [end] = await this.#postgres.sql("SELECT pg_current_wal_insert_lsn()");
    await this.ready(async () => {
      // A connector confirms a place once it has written something that comes after it.
      const [, isPast] = await this.#postgres.sql(`SELECT pg_logical_emit_message(true, 'marker', '');
        SELECT confirmed_flush_lsn > '${end}' FROM pg_replication_slots WHERE slot_name = '${name}'`);
      if (isPast !== "t") await this.#fail(name);
    });
  }

  async #fail(name: string): Promise<never> {
    throw new Error(JSON.stringify(await this.call("GET", `connectors/${name}/status`)));
  }

  #untilStreaming(name: string, isWanted: boolean): Promise<void> {
    return this.ready(async () => {
      const slots = await this.#postgres.sql(
        "SELECT slot_name FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid WHERE state IN ('catchup', 'streaming')",
      );
      if (slots.includes(name) !== isWanted) await this.#fail(name);
    });
  }
}
