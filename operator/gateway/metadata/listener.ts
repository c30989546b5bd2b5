import { once } from "node:events";
import { createServer, type Server, type Socket } from "node:net";
import { createServer as createSecureServer } from "node:tls";
import { MalformedFrame } from "../../kafka/network/wire.ts";
import { describeError, type Log } from "../../runtime/log.ts";
import { readCertificate } from "../certificate.ts";
import { listen } from "../listen.ts";
import type { GatewayMetrics } from "../metrics.ts";
import type { ListenerSettings, Upstream } from "../settings.ts";
import { Brokers } from "./brokers.ts";
import { Dismissal, Relay, type RelayDeps } from "./relay.ts";

const LOG_INTERVAL_MS = 5000;

export interface ListenerDeps extends Pick<RelayDeps, "budget" | "directory"> {
  metrics: GatewayMetrics;
  log: Log;
}

/** A Kafka address that shows only the catalog's topics. */
export class MetadataListener {
  readonly #settings: ListenerSettings;
  readonly #deps: ListenerDeps;
  readonly #server: Server;
  readonly #sockets = new Set<Socket>();
  readonly #loggedAt = new Map<string, number>();

  constructor(settings: ListenerSettings & { upstream: Upstream }, deps: ListenerDeps) {
    const { certificate, clientTimeoutMs, maxConnections, upstream } = settings;
    this.#settings = settings;
    this.#deps = deps;
    const relayDeps = { ...deps, brokers: new Brokers(upstream), clientTimeoutMs };
    const relay = (client: Socket): void => {
      const { remoteAddress } = client;
      new Relay(client, relayDeps).run().catch((error: unknown) => {
        const reason =
          error instanceof Dismissal
            ? error.reason
            : error instanceof MalformedFrame
              ? "malformed"
              : "no_broker";
        this.#refused(reason, describeError(error), remoteAddress);
      });
    };
    this.#server = certificate
      ? createSecureServer({ ...readCertificate(certificate), handshakeTimeout: clientTimeoutMs }, relay)
      : createServer(relay);
    this.#server.maxConnections = maxConnections;
    this.#server.on("drop", (peer) => {
      this.#refused(
        "too_many",
        `The listener has its ${maxConnections} connections already.`,
        peer?.remoteAddress,
      );
    });
    // Node leaves a connection open after its handshake has timed out.
    this.#server.on("tlsClientError", (_error: Error, socket: Socket) => socket.destroy());
    this.#server.on("connection", (socket) => {
      this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
    });
  }

  get listening(): boolean {
    return this.#server.listening;
  }

  async run(signal: AbortSignal): Promise<void> {
    await listen("The Metadata listener", this.#server, this.#settings, this.#deps.log);
    if (!signal.aborted) await once(signal, "abort");
    const closed = once(this.#server.close(), "close");
    for (const socket of this.#sockets) socket.destroy();
    await closed;
  }

  /** Each is counted. Few are logged, as a client reconnects many times a second. */
  #refused(reason: string, error: string, client: string | undefined): void {
    this.#deps.metrics.refusedConnections.inc({ listener: "metadata", reason });
    if (performance.now() - (this.#loggedAt.get(reason) ?? -Infinity) < LOG_INTERVAL_MS) return;
    this.#loggedAt.set(reason, performance.now());
    this.#deps.log.warn({ reason, error, client }, "Closed a Kafka client's connection");
  }
}
