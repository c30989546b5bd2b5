import type { OnReadOpts } from "node:net";

const SIZE_BYTES = 4;
const HEAD_BYTES = 16 * 1024;
/** Far above any reply of Kafka's, and below the size that a TLS alert or a web server's answer would be taken for. */
const MAX_REPLY_BYTES = 256 * 1024 * 1024;
const TLS_ALERT = 0x1503;

export interface ReplySink {
  /** A buffer of just this size, for the next reply. */
  allocate(size: number): Buffer;
  accept(reply: Buffer): void;
  fail(error: Error): void;
}

/** Cuts a socket's bytes into replies. All but the head of a large one is read straight into its own buffer. */
export class ReplyReader implements OnReadOpts {
  readonly #sink: ReplySink;
  readonly #head = Buffer.allocUnsafeSlow(HEAD_BYTES);
  /** The reply that has arrived in part. Without one, `#head` may hold a part of the next one's size. */
  #reply: Buffer | undefined;
  #filled = 0;

  constructor(sink: ReplySink) {
    this.#sink = sink;
  }

  /** Where the socket is to put what it reads next. */
  readonly buffer = (): Buffer => (this.#reply ?? this.#head).subarray(this.#filled);

  readonly callback = (count: number): boolean => {
    this.#filled += count;
    if (this.#reply === undefined) return this.#cutHead();
    if (this.#filled === this.#reply.length) {
      this.#sink.accept(this.#reply);
      [this.#reply, this.#filled] = [undefined, 0];
    }
    return true;
  };

  #cutHead(): boolean {
    let rest = this.#head.subarray(0, this.#filled);
    while (rest.length >= SIZE_BYTES) {
      const size = rest.readUInt32BE();
      if (size > MAX_REPLY_BYTES) {
        this.#sink.fail(
          new Error(size >>> 16 === TLS_ALERT ? "it expects TLS" : "it does not speak Kafka's protocol"),
        );
        return false;
      }
      const reply = this.#sink.allocate(size);
      const copied = rest.copy(reply, 0, SIZE_BYTES);
      if (copied < size) {
        [this.#reply, this.#filled] = [reply, copied];
        return true;
      }
      this.#sink.accept(reply);
      rest = rest.subarray(SIZE_BYTES + size);
    }
    this.#filled = rest.copy(this.#head);
    return true;
  }
}
