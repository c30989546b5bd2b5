import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import { connect as connectSecurely } from "node:tls";
import { trustedCas, type Address } from "../../kafka/settings.ts";
import type { Upstream } from "../settings.ts";

const CONNECT_TIMEOUT_MS = 3000;

/** Opens connections to the configured brokers, and to those that they name. */
export class Brokers {
  readonly #upstream: Upstream;
  #turn = 0;

  constructor(upstream: Upstream) {
    this.#upstream = upstream;
  }

  /** A connection to the first that answers: of the configured ones, in turn, and then of `others`. */
  async connectToAny(others: Address[] = []): Promise<Socket> {
    const { addresses } = this.#upstream;
    const first = this.#turn++ % addresses.length;
    let failure: unknown;
    for (const address of [...addresses.slice(first), ...addresses.slice(0, first), ...others]) {
      try {
        return await this.connect(address);
      } catch (error) {
        failure = error;
      }
    }
    throw new Error("No broker answers", { cause: failure });
  }

  async connect(address: Address): Promise<Socket> {
    const socket = this.#open(address);
    try {
      const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
      await once(socket, this.#upstream.tls ? "secureConnect" : "connect", { signal });
      return socket;
    } catch (error) {
      socket.destroy();
      throw error;
    }
  }

  /** It never offers the gateway's client certificate, which would lend the gateway's rights to anyone. */
  #open({ host, port }: Address): Socket {
    const { tls } = this.#upstream;
    if (tls === undefined) return connect({ host, port });
    return connectSecurely({ host, port, ca: trustedCas(tls), servername: isIP(host) ? undefined : host });
  }
}
