import { apiVersionsV1, protocolAPIsById, ResponseError, type API } from "@platformatic/kafka";
import { describeError } from "../../runtime/log.ts";
import { KafkaError } from "../errors.ts";
import { BufferPool } from "../records/buffer-pool.ts";
import type { Address, KafkaSettings } from "../settings.ts";
import { Connection } from "./connection.ts";
import { logIn, LoginRefused } from "./login.ts";
import { NoToken } from "./tokens.ts";
import { OLDEST_KAFKA, UnsupportedVersion, Versions } from "./versions.ts";

type LaneKind = "quick" | "admin" | "produce" | "group" | "tail" | "fetch" | "backlog" | "restore";

/**
 * A broker answers the requests of one connection in turn. Each lane is a connection of its own, so that a
 * long poll or a join holds up nothing else. A kind may have any number of lanes, such as `restore/shop`.
 */
export type Lane = LaneKind | `${LaneKind}/${string}`;

const kindOf = (lane: Lane): LaneKind => lane.split("/", 1)[0] as LaneKind;

export type CallObserver = (api: string, seconds: number, failed: boolean) => void;

/** How long a request may stay unanswered. A join waits for the whole group. */
const TIMEOUTS_MS: Partial<Record<LaneKind, number>> = { group: 70_000, admin: 35_000 };
const DEFAULT_TIMEOUT_MS = 15_000;
const LONG_THROTTLE_MS = 500;

/** Brokers close a connection that has been unused for `connections.max.idle.ms`, ten minutes by default. */
const IDLE_MS = 2 * 60_000;

interface Line {
  lane: Lane;
  broker: string;
  connection: Connection;
  ready: Promise<void>;
  loginDueAt: number;
  worked?: true;
  /** When its last request was sent, by `performance.now()`. */
  usedAt: number;
}

/** The open connections, made on first use and made again after a failure. */
export class Connections {
  /** When a connection that had worked last broke, by `performance.now()`. Closing an idle one is no break. */
  lastBrokenAt = -Infinity;
  /** When a quota last held back writes for long. */
  produceThrottledAt = -Infinity;
  /** The replies on lanes of the kinds `fetch` and `backlog` lie in these. */
  readonly buffers = new BufferPool();
  readonly #settings: KafkaSettings;
  readonly #observe: CallObserver | undefined;
  readonly #lines = new Map<string, Line>();
  /** By broker, until a connection to it breaks, as all do when it is upgraded. */
  readonly #versions = new Map<string, Versions>();
  #closed = false;

  constructor(settings: KafkaSettings, observe?: CallObserver) {
    this.#settings = settings;
    this.#observe = observe;
  }

  /** Sends one request. Error codes are left in the reply, so that one bad item does not fail a batch. */
  async call<Args extends unknown[], Reply>(
    { host, port }: Address,
    lane: Lane,
    api: API<Args, Reply>,
    ...args: Args
  ): Promise<Reply> {
    if (this.#closed) throw new KafkaError("NETWORK", "The Kafka client is closed.");
    const key = `${lane} ${host}:${port}`;
    const startedAt = performance.now();
    let line: Line | undefined;
    let failed = true;
    try {
      line = this.#line(key, lane, { host, port });
      line.usedAt = startedAt;
      if (startedAt >= line.loginDueAt) this.#logIn(line);
      await line.ready;
      const reply = await api.async(line.connection.forLibrary, ...args).catch(replyIn<Reply>);
      failed = false;
      line.worked = true;
      if (line.connection.throttledMs > LONG_THROTTLE_MS && kindOf(lane) === "produce")
        this.produceThrottledAt = performance.now();
      return reply;
    } catch (error) {
      if (line !== undefined && !(error instanceof UnsupportedVersion)) this.#broke(key, line);
      throw translate(error, `${host}:${port}`);
    } finally {
      this.#observe?.(protocolAPIsById[api.key] ?? "Unknown", (performance.now() - startedAt) / 1000, failed);
    }
  }

  async versionsOf(broker: Address): Promise<Versions> {
    return new Versions(await this.call(broker, "quick", apiVersionsV1.api, "", ""));
  }

  /** How much longer a quota holds back this lane's requests, to whichever broker is slowest. */
  throttledMs(lane: Lane): number {
    const lines = this.#lines.values().filter((line) => line.lane === lane);
    return Math.max(0, ...lines.map(({ connection }) => connection.throttledMs));
  }

  /** Fails whatever is in flight on just these lanes: `restore` does not stand for `restore/shop`. */
  hangUp(...lanes: Lane[]): void {
    for (const [key, line] of this.#lines) if (lanes.includes(line.lane)) this.#drop(key, line);
  }

  close(): void {
    this.#closed = true;
    for (const [key, line] of this.#lines) this.#drop(key, line);
  }

  #line(key: string, lane: Lane, { host, port }: Address): Line {
    const open = this.#lines.get(key);
    if (open !== undefined) return open;
    const kind = kindOf(lane);
    const isLent = kind === "fetch" || kind === "backlog";
    const connection = new Connection({ host, port }, this.#settings, {
      timeoutMs: TIMEOUTS_MS[kind] ?? DEFAULT_TIMEOUT_MS,
      allocate: (size) => (isLent ? this.buffers.lend(size) : Buffer.allocUnsafe(size)),
      onClosed: () => this.#broke(key, line),
    });
    const line: Line = {
      lane,
      broker: `${host}:${port}`,
      connection,
      ready: connection.connected.then(() => this.#negotiate(line)),
      loginDueAt: 0,
      usedAt: performance.now(),
    };
    this.#lines.set(key, line);
    return line;
  }

  async #negotiate({ broker, connection }: Line): Promise<void> {
    connection.versions = this.#versions.get(broker) ?? (await Versions.askedOn(connection.forLibrary));
    this.#versions.set(broker, connection.versions);
  }

  /** Requests that already wait go first, and later ones wait for the login. */
  #logIn(line: Line): void {
    const { sasl } = this.#settings;
    line.loginDueAt = Infinity;
    if (sasl === undefined) return;
    line.ready = line.ready.then(async () => {
      line.loginDueAt = await logIn(line.connection, sasl);
    });
  }

  #broke(key: string, line: Line): void {
    if (this.#lines.get(key) === line) this.#versions.delete(line.broker);
    if (line.worked && this.#lines.get(key) === line && !this.#wasIdle(line))
      this.lastBrokenAt = performance.now();
    this.#drop(key, line);
  }

  /** A broker that goes away closes every connection, so the last of them counts however idle it was. */
  #wasIdle(line: Line): boolean {
    return (
      performance.now() - line.usedAt > IDLE_MS &&
      this.#lines.values().some((other) => other !== line && other.worked && other.broker === line.broker)
    );
  }

  #drop(key: string, line: Line): void {
    if (this.#lines.get(key) !== line) return;
    this.#lines.delete(key);
    line.connection.close();
  }
}

function replyIn<Reply>(error: unknown): Promise<Reply> {
  if (error instanceof ResponseError) return Promise.resolve(error.response as Reply);
  throw error;
}

function translate(error: unknown, broker: string): KafkaError {
  if (error instanceof LoginRefused)
    return new KafkaError("SASL_AUTHENTICATION_FAILED", `The broker at ${broker} refused the login.`);
  if (error instanceof NoToken)
    return new KafkaError(error.isDenial ? "SASL_AUTHENTICATION_FAILED" : "NETWORK", error.message);
  if (error instanceof UnsupportedVersion) {
    const remedy = `Use Kafka ${OLDEST_KAFKA} or later.`;
    return new KafkaError("UNSUPPORTED_VERSION", `The broker at ${broker} ${error.message}. ${remedy}`);
  }
  return new KafkaError("NETWORK", `No answer from ${broker} (${describeError(error).replace(/\.$/, "")}).`);
}
