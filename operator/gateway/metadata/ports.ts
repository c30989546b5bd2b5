import type { MetadataReply } from "../../kafka/relay/metadata.ts";
import type { Address } from "../../kafka/settings.ts";
import type { Advertised } from "../settings.ts";

/**
 * Which broker is behind each advertised port. A broker's port follows from its id alone, so that gateways behind
 * one address agree without talking. Its real address is learnt from the clients' Metadata, which needs no login of ours.
 */
export class BrokerPorts {
  readonly #advertised: Advertised;
  readonly #onLearnt: (crowdedOut: number[]) => void;
  #brokers = new Map<number, Address>();

  /** `onLearnt` is told of the brokers whose port is taken by one with a lower id. */
  constructor(advertised: Advertised, onLearnt: (crowdedOut: number[]) => void) {
    this.#advertised = advertised;
    this.#onLearnt = onLearnt;
  }

  get ports(): number[] {
    const { port, count } = this.#advertised;
    return Array.from({ length: count }, (_, index) => port + index);
  }

  get brokers(): Address[] {
    return [...this.#brokers.values()];
  }

  brokerAt(port: number): Address | undefined {
    return this.#brokers.get(port);
  }

  readonly addressOf = (nodeId: number): Address => {
    const { host, port, count } = this.#advertised;
    return { host, port: port + (nodeId % count) };
  };

  learn(brokers: MetadataReply["brokers"]): void {
    // A broker that has just started knows of none.
    if (brokers.length === 0) return;
    const crowdedOut: number[] = [];
    this.#brokers = new Map();
    for (const { nodeId, host, port } of brokers.toSorted((a, b) => a.nodeId - b.nodeId)) {
      const own = this.addressOf(nodeId).port;
      if (this.#brokers.has(own)) crowdedOut.push(nodeId);
      else this.#brokers.set(own, { host: host ?? "", port });
    }
    this.#onLearnt(crowdedOut);
  }
}
