import type { Socket } from "node:net";
import { MalformedFrame } from "../../kafka/network/wire.ts";
import { readdressCluster, readdressCoordinators } from "../../kafka/relay/addresses.ts";
import { IN_THE_PATH, offerVersions } from "../../kafka/relay/api-versions.ts";
import * as api from "../../kafka/relay/header.ts";
import {
  decodeMetadataRequest,
  decodeRelayedReply,
  encodeMetadataReply,
  encodeRelayedRequest,
  type MetadataReply,
  type MetadataRequest,
} from "../../kafka/relay/metadata.ts";
import {
  amendProduceReply,
  decodeProduce,
  encodeProduce,
  isAcknowledged,
  refusalOf,
} from "../../kafka/relay/produce.ts";
import { Share, type Budget } from "../budget.ts";
import { within } from "../deadline.ts";
import type { Directory } from "../directory.ts";
import { MAX_FRAME_BYTES, MAX_FRAME_BYTES_IN_THE_PATH, MAX_TOPICS_PER_REQUEST } from "../limits.ts";
import { answerFrom, namesToRelay } from "./answer.ts";
import type { Brokers } from "./brokers.ts";
import { Closed, encodeSize, Frames } from "./frames.ts";
import type { BrokerPorts } from "./ports.ts";

/** As a broker's `connections.max.idle.ms`. It also ends a wait for a broker that has fallen silent. */
const IDLE_MS = 10 * 60_000;
/** A broker's Metadata for some million partitions. Anything larger is not from a broker. */
const MAX_REPLY_BYTES = 64 * 1024 * 1024;
const DERIVED = "Millrace fills this topic; produce to its source.";

const LOGIN = [api.SASL_HANDSHAKE, api.SASL_AUTHENTICATE];
const BROKERS_ALONE = {
  ...{ correlationId: 0, clientId: "millrace" },
  ...{ wantsClusterOperations: false, wantsTopicOperations: false },
};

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
  /** Given if the listener stays in the path. */
  ports: BrokerPorts | undefined;
  onRefusedProduce: (topic: string) => void;
}

/**
 * One client, and its own connection to a broker, so that the broker sees its login and applies its ACLs.
 * It takes one request at a time, as a broker does, which keeps the replies in order.
 */
export class Relay {
  readonly #client: Frames;
  readonly #deps: RelayDeps;
  readonly #share: Share;
  readonly #port: number;
  #broker: Frames | undefined;
  /** The client wants one broker, and has another, since the gateway does not know where that one is. */
  #isAstray = false;
  #isIdle = false;

  constructor(client: Socket, deps: RelayDeps) {
    this.#port = client.localPort ?? 0;
    this.#client = new Frames(client.setTimeout(IDLE_MS, () => client.destroy()));
    this.#deps = deps;
    this.#share = new Share(deps.budget);
    this.#share.chargeTo(client.remoteAddress ?? "");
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
    const limit = this.#deps.ports ? MAX_FRAME_BYTES_IN_THE_PATH : MAX_FRAME_BYTES;
    if (size < 0 || size > limit)
      throw new Dismissal("too_large", `A frame claims ${size} bytes, and the limit is ${limit}.`);
    return this.#client.read(size, (bytes) => {
      if (this.#client.socket.destroyed) throw new Closed();
      if (!this.#share.take(bytes)) throw new Dismissal("buffer_full", "The listener's buffer is full.");
    });
  }

  async #serve(request: Buffer): Promise<void> {
    const [key, { ports }] = [api.apiKeyOf(request), this.#deps];
    if (key === api.METADATA) return this.#reply(await this.#metadata(request));
    if (key === api.API_VERSIONS)
      return this.#reply(offerVersions(request, await this.#ask(request), ports && IN_THE_PATH));
    if (ports === undefined || key === undefined) return this.#pass(request);

    if (api.versionOf(request) > (IN_THE_PATH.get(key) ?? Infinity))
      throw new MalformedFrame(`Version ${api.versionOf(request)} of API ${key} is not offered.`);
    await this.#connect();
    if (this.#isAstray && !LOGIN.includes(key)) {
      // The client has logged in by now. It will come again, and then be put through.
      await this.#describe(BROKERS_ALONE, []);
      throw new Closed();
    }
    switch (key) {
      case api.PRODUCE:
        return this.#produce(request, ports);
      case api.FIND_COORDINATOR:
        return this.#reply(readdressCoordinators(request, await this.#ask(request), ports.addressOf));
      case api.DESCRIBE_CLUSTER:
        return this.#reply(readdressCluster(request, await this.#ask(request), ports.addressOf));
      default:
        return this.#pass(request);
    }
  }

  /** The reply is streamed, so a fetch of any size takes no room. */
  async #pass(request: Buffer): Promise<void> {
    const expectsReply = api.apiKeyOf(request) !== api.PRODUCE || isAcknowledged(request);
    const broker = await this.#send(request);
    if (!expectsReply) return;
    const size = await broker.readSize();
    await this.#inTime(this.#client.write(encodeSize(size)));
    for await (const piece of broker.pieces(size)) {
      await this.#inTime(this.#client.write(piece));
      // Freed now, since collecting a fetch's buffers would take longer than passing them on.
      if (piece.length === piece.buffer.byteLength) (piece.buffer as ArrayBuffer).transfer(0);
    }
  }

  async #metadata(frame: Buffer): Promise<Buffer> {
    const request = decodeMetadataRequest(frame, MAX_TOPICS_PER_REQUEST);
    const directory = this.#directory();
    const reply = await this.#describe(request, namesToRelay(directory, request.topics));
    const brokers = reply.brokers.map((it) => ({ ...it, ...this.#deps.ports?.addressOf(it.nodeId) }));
    return encodeMetadataReply(request, answerFrom(directory, request.topics, { ...reply, brokers }));
  }

  async #describe(
    request: Omit<MetadataRequest, "version" | "topics">,
    names: string[] | null,
  ): Promise<MetadataReply> {
    const reply = decodeRelayedReply(await this.#ask(encodeRelayedRequest(request, names)));
    this.#deps.ports?.learn(reply.brokers);
    return reply;
  }

  /** The broker is asked even if no topic is left, so that it judges the login. */
  async #produce(frame: Buffer, ports: BrokerPorts): Promise<void> {
    const [request, directory] = [decodeProduce(frame, MAX_TOPICS_PER_REQUEST), this.#directory()];
    const refusals: Buffer[] = [];
    const topics = request.topics.filter((topic) => {
      const name = topic.name ?? directory.nameOf(topic.id ?? "");
      if (name === undefined || !directory.isDerived(name)) return true;
      this.#deps.onRefusedProduce(name);
      refusals.push(refusalOf(request.version, topic, DERIVED));
      return false;
    });
    const allowed = refusals.length > 0 ? encodeProduce({ ...request, topics }) : frame;
    if (!isAcknowledged(frame)) return this.#pass(allowed);
    return this.#reply(
      amendProduceReply(request.version, await this.#ask(allowed), refusals, ports.addressOf),
    );
  }

  #directory(): Directory {
    const directory = this.#deps.directory();
    if (directory === undefined) throw new Dismissal("no_catalog", "The gateway has no catalog yet.");
    return directory;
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
    const broker = await this.#connect();
    await broker.writeFrame(request);
    return broker;
  }

  async #connect(): Promise<Frames> {
    if (this.#broker !== undefined) return this.#broker;
    const { brokers, ports } = this.#deps;
    const address = ports?.brokerAt(this.#port);
    const wanted = address && (await brokers.connect(address).catch(() => undefined));
    this.#isAstray = wanted === undefined && (ports?.ports.includes(this.#port) ?? false);
    this.#broker = new Frames(wanted ?? (await brokers.connectToAny(ports?.brokers)));
    // A login does not outlive its connection, so the client must start again. A last reply still goes out first.
    this.#broker.socket.once("close", () => this.#isIdle && this.#client.socket.destroy());
    if (this.#client.socket.destroyed) throw new Closed();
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
