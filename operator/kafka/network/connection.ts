import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import {
  Reader,
  ResponseError,
  Writer,
  type Callback,
  type Connection as LibraryConnection,
  type ResponseParser,
} from "@platformatic/kafka";
import { tlsOptions, type Address, type KafkaSettings } from "../settings.ts";
import { ReplyReader } from "./reply-reader.ts";
import type { Versions } from "./versions.ts";

const CONNECT_TIMEOUT_MS = 5000;
const KEEP_ALIVE_MS = 30_000;
/** Kafka sets no bound, and a pause does not end when its quota is raised. */
const MAX_THROTTLE_MS = 5 * 60_000;
/** The parts of a larger request are written as they lie. */
const JOINED_BYTES = 16 * 1024;

export interface ConnectionOptions {
  /** How long the broker may take over each request. */
  timeoutMs: number;
  allocate: (size: number) => Buffer;
  onClosed: () => void;
}

interface Pending {
  id: number;
  parse: (reply: Buffer) => unknown;
  settle: Callback<unknown>;
}

/**
 * A socket to a broker, for the library's requests. The library's own would put each byte in three new buffers on
 * its way through a worker, and V8 answers those with a full collection every few dozen megabytes.
 */
export class Connection implements Pick<LibraryConnection, "send"> {
  readonly connected: Promise<void>;
  /** Until it is set, each request goes in the version that it is written in. */
  versions: Versions | undefined;
  readonly #socket: Socket;
  readonly #clientId: string;
  readonly #options: ConnectionOptions;
  readonly #connecting = Promise.withResolvers<undefined>();
  /** A broker answers in the order asked. */
  readonly #pending: Pending[] = [];
  #deadline: NodeJS.Timeout | undefined;
  #lastId = 0;
  #throttledUntil = 0;
  #throttle: NodeJS.Timeout | undefined;
  #failure: Error | undefined;

  constructor({ host, port }: Address, settings: KafkaSettings, options: ConnectionOptions) {
    this.#clientId = settings.clientId;
    this.#options = options;
    this.connected = this.#connecting.promise;
    const onread = new ReplyReader({ allocate: options.allocate, accept: this.#accept, fail: this.close });
    const [target, tls] = [{ host, port, onread }, tlsOptions(settings)];
    this.#socket = tls
      ? connectTls({ ...target, ...tls, servername: isIP(host) ? undefined : host })
      : connect(target);
    this.#socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
    this.#allow(CONNECT_TIMEOUT_MS);
    this.#socket.once(tls ? "secureConnect" : "connect", () => {
      clearTimeout(this.#deadline);
      this.#connecting.resolve(undefined);
    });
    this.#socket.on("error", this.close).on("close", () => this.close());
  }

  /** The library's requests name its own class, and use only `send`. */
  get forLibrary(): LibraryConnection {
    return this as unknown as LibraryConnection;
  }

  /** How much longer requests are held back, because the broker has asked for a pause. */
  get throttledMs(): number {
    return Math.max(0, this.#throttledUntil - performance.now());
  }

  send<Reply>(
    key: number,
    written: number,
    createBody: () => Writer | Promise<Writer>,
    parseBody: ResponseParser<Reply>,
    requestHasTags: boolean,
    replyHasTags: boolean,
    settle: Callback<Reply>,
  ): void {
    const version = this.#failure ?? this.versions?.choose(key, written) ?? written;
    if (version instanceof Error) {
      settle(version);
      return;
    }
    const id = (this.#lastId = (this.#lastId + 1) & 0x7fffffff);
    const request = Writer.create().appendInt16(key).appendInt16(version).appendInt32(id);
    request.appendString(this.#clientId, false);
    if (requestHasTags) request.appendTaggedFields();
    // Only the library's own Produce is built asynchronously, and `produce.ts` replaces it.
    request.appendFrom(createBody() as Writer).prependLength();

    const parse = (reply: Buffer): unknown =>
      parseBody(id, key, version, Reader.from(reply.subarray(replyHasTags ? 5 : 4)));
    if (this.#pending.push({ id, parse, settle: settle as Callback<unknown> }) === 1)
      this.#allow(this.#options.timeoutMs);
    this.#socket.cork();
    for (const part of request.length > JOINED_BYTES ? request.buffers : [request.buffer])
      this.#socket.write(part);
    this.#socket.uncork();
  }

  /** Fails every request, now and later. It does not wait for a peer that may be gone. */
  readonly close = (failure = new Error("the connection was closed")): void => {
    if (this.#failure !== undefined) return;
    this.#failure = failure;
    clearTimeout(this.#deadline);
    clearTimeout(this.#throttle);
    this.#socket.destroy();
    this.#connecting.reject(failure);
    this.#options.onClosed();
    for (const { settle } of this.#pending.splice(0)) settle(failure);
  };

  readonly #accept = (reply: Buffer): void => {
    const [asked] = this.#pending;
    if (asked === undefined || reply.length < 4 || reply.readInt32BE() !== asked.id) {
      this.close(new Error("it sent a reply to nothing that was asked"));
      return;
    }
    this.#pending.shift();
    try {
      const body = asked.parse(reply);
      this.#pauseFor(throttleIn(body));
      asked.settle(null, body);
    } catch (error) {
      if (error instanceof ResponseError) this.#pauseFor(throttleIn(error.response));
      asked.settle(error as Error);
    }
    if (this.#pending.length > 0) this.#allow(this.#options.timeoutMs);
    else clearTimeout(this.#deadline);
  };

  /**
   * Past a quota a broker answers at once, and then reads nothing from the connection for a time. Taking that for
   * a dead broker would abort transactions, and connecting again would run up a longer pause.
   */
  #pauseFor(ms: number): void {
    if (ms <= this.throttledMs) return;
    this.#throttledUntil = performance.now() + ms;
    if (this.#throttle === undefined) this.#socket.cork();
    clearTimeout(this.#throttle);
    this.#throttle = setTimeout(() => {
      this.#throttle = undefined;
      this.#socket.uncork();
    }, ms);
  }

  #allow(ms: number): void {
    clearTimeout(this.#deadline);
    const giveUp = (): void => this.close(new Error(`it was silent for ${ms / 1000} s`));
    this.#deadline = setTimeout(giveUp, this.throttledMs + ms);
  }
}

function throttleIn(body: unknown): number {
  return Math.min((body as { throttleTimeMs?: number } | undefined)?.throttleTimeMs ?? 0, MAX_THROTTLE_MS);
}
