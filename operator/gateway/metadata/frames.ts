import type { Socket } from "node:net";

export const SIZE_BYTES = 4;

/** The other end has closed the connection. */
export class Closed extends Error {}

/** Reads and writes a socket at the pace of its caller, so that it never holds more than it was asked for. */
export class Frames {
  readonly socket: Socket;
  readonly #chunks: AsyncIterator<Buffer, undefined>;
  #rest: Buffer = Buffer.alloc(0);

  constructor(socket: Socket) {
    // A failure shows at the next read or write.
    this.socket = socket.setNoDelay().on("error", () => undefined);
    this.#chunks = socket[Symbol.asyncIterator]() as AsyncIterator<Buffer, undefined>;
  }

  /** Resolves when there is something to read. */
  async available(): Promise<void> {
    if (this.#rest.length > 0) return;
    const { value } = await this.#chunks.next().catch(() => ({ value: undefined }));
    if (value === undefined) throw new Closed();
    this.#rest = value;
  }

  /** The next `count` bytes, in pieces as they arrive. */
  async *pieces(count: number): AsyncGenerator<Buffer> {
    for (let left = count; left > 0;) {
      await this.available();
      const piece = this.#rest.subarray(0, left);
      this.#rest = this.#rest.subarray(piece.length);
      left -= piece.length;
      yield piece;
    }
  }

  async read(count: number, onPiece?: (bytes: number) => void): Promise<Buffer> {
    const pieces: Buffer[] = [];
    for await (const piece of this.pieces(count)) {
      onPiece?.(piece.length);
      pieces.push(piece);
    }
    return Buffer.concat(pieces);
  }

  async readSize(): Promise<number> {
    return (await this.read(SIZE_BYTES)).readInt32BE();
  }

  /** Resolves once the bytes have left this process. */
  write(bytes: Buffer): Promise<void> {
    return new Promise((resolve, reject) => {
      this.socket.write(bytes, (error) => (error ? reject(new Closed()) : resolve()));
    });
  }

  writeFrame(frame: Buffer): Promise<void> {
    this.socket.cork();
    this.socket.write(encodeSize(frame.length));
    const written = this.write(frame);
    this.socket.uncork();
    return written;
  }
}

export function encodeSize(size: number): Buffer {
  const bytes = Buffer.allocUnsafe(SIZE_BYTES);
  bytes.writeInt32BE(size);
  return bytes;
}
