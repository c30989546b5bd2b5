import { once } from "node:events";
import { createServer, type Server, type Socket } from "node:net";
import { createServer as createSecureServer } from "node:tls";
import { MalformedFrame } from "../../kafka/network/wire.ts";
import { describeError, type Log } from "../../runtime/log.ts";
import { readCertificate, renewCertificate } from "../certificate.ts";
import { listen } from "../listen.ts";
import type { GatewayMetrics } from "../metrics.ts";
import type { MetadataSettings } from "../settings.ts";
import { Brokers } from "./brokers.ts";
import { BrokerPorts } from "./ports.ts";
import { Dismissal, Relay, type RelayDeps } from "./relay.ts";

const LOG_INTERVAL_MS = 5000;

export interface ListenerDeps extends Pick<RelayDeps, "budget" | "directory"> {
  metrics: GatewayMetrics;
  log: Log;
}

/** A Kafka address that shows only the catalog's topics. If it stays in the path, it has a port for each broker too. */
export class MetadataListener {
  readonly #settings: MetadataSettings;
  readonly #deps: ListenerDeps;
  readonly #relayDeps: RelayDeps;
  /** By port. */
  readonly #servers: Map<number, Server>;
  /** It listens nowhere, and is handed the connections of every port. */
  readonly #tls: Server | undefined;
  readonly #sockets = new Set<Socket>();
  readonly #loggedAt = new Map<string, number>();

  constructor(settings: MetadataSettings, deps: ListenerDeps) {
    const { address, advertised, certificate, clientTimeoutMs, upstream } = settings;
    const ports = advertised && new BrokerPorts(advertised, (ids) => this.#noteCrowdedOut(ids));
    this.#settings = settings;
    this.#deps = deps;
    this.#relayDeps = {
      ...{ ...deps, brokers: new Brokers(upstream), clientTimeoutMs, ports },
      onRefusedProduce: (topic) => {
        deps.metrics.refusedProduces.inc({ topic });
        this.#warn("derived", { topic }, "Refused a produce to a derived topic");
      },
    };
    const all = [address.port, ...(ports?.ports ?? [])];
    this.#servers = new Map(all.map((port) => [port, createServer((socket) => this.#accept(socket))]));
    if (certificate === undefined) return;
    const options = { ...readCertificate(certificate), handshakeTimeout: clientTimeoutMs };
    this.#tls = createSecureServer(options, (client) => this.#relay(client));
    // Node leaves a connection open after its handshake has timed out.
    this.#tls.on("tlsClientError", (_error: Error, socket: Socket) => socket.destroy());
    renewCertificate(this.#tls, certificate, deps.log);
  }

  get listening(): boolean {
    return this.#servers.values().every(({ listening }) => listening);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { address, certificate } = this.#settings;
    try {
      for (const [port, server] of this.#servers)
        await listen(
          "The Metadata listener",
          server,
          { address: { ...address, port }, certificate },
          this.#deps.log,
        );
      if (!signal.aborted) await once(signal, "abort");
    } finally {
      const closed = Array.from(this.#servers.values(), (server) => once(server.close(), "close"));
      for (const socket of this.#sockets) socket.destroy();
      await Promise.all(closed);
    }
  }

  #accept(socket: Socket): void {
    const { maxConnections } = this.#settings;
    if (this.#sockets.size >= maxConnections) {
      this.#refused(
        "too_many",
        `The listener has its ${maxConnections} connections already.`,
        socket.remoteAddress,
      );
      return void socket.destroy();
    }
    this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
    if (this.#tls) this.#tls.emit("connection", socket);
    else this.#relay(socket);
  }

  #relay(client: Socket): void {
    const { remoteAddress } = client;
    new Relay(client, this.#relayDeps).run().catch((error: unknown) => {
      const reason =
        error instanceof Dismissal
          ? error.reason
          : error instanceof MalformedFrame
            ? "malformed"
            : "no_broker";
      this.#refused(reason, describeError(error), remoteAddress);
    });
  }

  #refused(reason: string, error: string, client: string | undefined): void {
    this.#deps.metrics.refusedConnections.inc({ listener: "metadata", reason });
    this.#warn(reason, { reason, error, client }, "Closed a Kafka client's connection");
  }

  #noteCrowdedOut(brokers: number[]): void {
    this.#deps.metrics.brokersWithoutPort.set(brokers.length);
    if (brokers.length > 0)
      this.#warn(
        "ports",
        { brokers },
        "Clients cannot reach some brokers, whose ports are others'; raise --metadata-ports",
      );
  }

  /** Few of each kind are logged, as a client comes again many times a second. */
  #warn(kind: string, fields: object, message: string): void {
    if (performance.now() - (this.#loggedAt.get(kind) ?? -Infinity) < LOG_INTERVAL_MS) return;
    this.#loggedAt.set(kind, performance.now());
    this.#deps.log.warn(fields, message);
  }
}
