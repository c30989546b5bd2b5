import type { Socket } from "node:net";
import {
  decodeMetadataRequest,
  decodeRelayedReply,
  encodeMetadataReply,
  encodeRelayedRequest,
  METADATA,
} from "../../kafka/network/metadata-wire.ts";
import { API_VERSIONS, apiKeyOf, isAnswered, offerOwnMetadata } from "../../kafka/network/relay-wire.ts";
import { Share, type Budget } from "../budget.ts";
import { within } from "../deadline.ts";
import type { Directory } from "../directory.ts";
import { MAX_FRAME_BYTES, MAX_TOPICS_PER_REQUEST } from "../limits.ts";
import { answerFrom, namesToRelay } from "./answer.ts";
import type { Brokers } from "./brokers.ts";
import { Closed, encodeSize, Frames } from "./frames.ts";

/** As a broker's `connections.max.idle.ms`. It also ends a wait for a broker that has fallen silent. */
const IDLE_MS = 10 * 60_000;
/** A broker's Metadata for some million partitions. Anything larger is not from a broker. */
const MAX_REPLY_BYTES = 64 * 1024 * 1024;

/** Why the listener closes a client's connection. Kafka's protocol has no way to tell the client. */
export class Dismissal extends Error {
  readonly reason: "too_large" | "buffer_full" | "slow" | "no_catalog";

  constructor(reason: Dismissal["reason"], message: string) {
    super(message);
    this.reason = reason;
  }
}

export interface RelayDeps {
  brokers: Brokers;
  budget: Budget;
  directory: () => Directory | undefined;
  clientTimeoutMs: number;
}

/**
 * One client, and its own connection to a broker, so that the broker sees its login and applies its ACLs.
 * It takes one request at a time, as a broker does, which keeps the replies in order.
 */
export class Relay {
  readonly #client: Frames;
  readonly #deps: RelayDeps;
  readonly #share: Share;
  #broker: Frames | undefined;
  #isIdle = false;

  constructor(client: Socket, deps: RelayDeps) {
    this.#client = new Frames(client.setTimeout(IDLE_MS, () => client.destroy()));
    this.#deps = deps;
    this.#share = new Share(deps.budget);
    client.once("close", () => this.#broker?.socket.destroy());
  }

  /** Resolves when either end has closed, and throws if the relay must. */
  async run(): Promise<void> {
    try {
      await this.#inTime(this.#client.available());
      while (this.#broker?.socket.destroyed !== true) {
        this.#isIdle = true;
        await this.#client.available();
        this.#isIdle = false;
        await this.#serve(await this.#inTime(this.#receive()));
        this.#share.release();
      }
    } catch (error) {
      if (!(error instanceof Closed)) throw error;
    } finally {
      this.#client.socket.destroy();
      this.#broker?.socket.destroy();
      this.#share.release();
    }
  }

  async #receive(): Promise<Buffer> {
    const size = await this.#client.readSize();
    if (size < 0 || size > MAX_FRAME_BYTES)
      throw new Dismissal("too_large", `A frame claims ${size} bytes, and the limit is ${MAX_FRAME_BYTES}.`);
    return this.#client.read(size, (bytes) => {
      if (this.#client.socket.destroyed) throw new Closed();
      if (!this.#share.take(bytes)) throw new Dismissal("buffer_full", "The listener's buffer is full.");
    });
  }

  async #serve(request: Buffer): Promise<void> {
    const apiKey = apiKeyOf(request);
    if (apiKey === METADATA) return this.#reply(await this.#metadata(request));
    if (apiKey === API_VERSIONS) return this.#reply(offerOwnMetadata(request, await this.#ask(request)));
    const expectsReply = isAnswered(request);
    const broker = await this.#send(request);
    if (!expectsReply) return;
    const size = await broker.readSize();
    await this.#inTime(this.#client.write(encodeSize(size)));
    for await (const piece of broker.pieces(size)) await this.#inTime(this.#client.write(piece));
  }

  async #metadata(frame: Buffer): Promise<Buffer> {
    const request = decodeMetadataRequest(frame, MAX_TOPICS_PER_REQUEST);
    const directory = this.#deps.directory();
    if (directory === undefined) throw new Dismissal("no_catalog", "The gateway has no catalog yet.");
    const reply = await this.#ask(encodeRelayedRequest(request, namesToRelay(directory, request.topics)));
    return encodeMetadataReply(request, answerFrom(directory, request.topics, decodeRelayedReply(reply)));
  }

  async #ask(request: Buffer): Promise<Buffer> {
    const broker = await this.#send(request);
    const size = await broker.readSize();
    if (size < 0 || size > MAX_REPLY_BYTES)
      throw new Error(
        `The broker's reply claims ${size} bytes; check --metadata-upstream, and whether it uses TLS.`,
      );
    return broker.read(size);
  }

  async #send(request: Buffer): Promise<Frames> {
    if (this.#broker === undefined) {
      this.#broker = new Frames(await this.#deps.brokers.connect());
      // A login does not outlive its connection, so the client must start again. A last reply still goes out first.
      this.#broker.socket.once("close", () => this.#isIdle && this.#client.socket.destroy());
      if (this.#client.socket.destroyed) throw new Closed();
    }
    await this.#broker.writeFrame(request);
    return this.#broker;
  }

  #reply(frame: Buffer): Promise<void> {
    return this.#inTime(this.#client.writeFrame(frame));
  }

  #inTime<Result>(step: Promise<Result>): Promise<Result> {
    const { clientTimeoutMs } = this.#deps;
    return within(
      clientTimeoutMs,
      step,
      () => new Dismissal("slow", `The client took over ${clientTimeoutMs} ms.`),
    );
  }
}
