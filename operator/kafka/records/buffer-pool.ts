import { ByteWriter } from "../../runtime/bytes.ts";

const MAX_SPARE_BYTES = 16 * 1024 * 1024;
/** As powers of two. Smaller buffers come from Node's own pool. */
const ORDERS = { least: 12, most: 23 };
const LEAST_LENT_BYTES = 64 * 1024;

/** The buffers of batches and fetches, to be used again. V8 answers a stream of large new ones with full collections. */
export class BufferPool {
  /** By the power of two that each reaches. */
  readonly #spares: ByteWriter[][] = [];
  readonly #lent = new WeakMap<ArrayBufferLike, ByteWriter>();
  #spareBytes = 0;

  /** The smallest spare that is large enough, or else a new one. */
  take(capacity: number): ByteWriter {
    const order = Math.ceil(Math.log2(capacity));
    const spare = this.#spares
      .find((spares: ByteWriter[] | undefined, at) => at >= order && spares?.length)
      ?.pop();
    this.#spareBytes -= spare?.bytes.length ?? 0;
    return spare ?? new ByteWriter(2 ** order);
  }

  /** A buffer of just this size. It need not be given back. */
  lend(size: number): Buffer {
    if (size < LEAST_LENT_BYTES) return Buffer.allocUnsafe(size);
    const buffer = this.take(size);
    this.#lent.set(buffer.bytes.buffer, buffer);
    return buffer.bytes.subarray(0, size);
  }

  /** Recycles the lent buffer that `part` lies in, if there is one. */
  takeBack(part: Buffer): void {
    const buffer = this.#lent.get(part.buffer);
    this.#lent.delete(part.buffer);
    if (buffer !== undefined) this.recycle(buffer);
  }

  /** Nothing may read its bytes afterwards. */
  recycle(buffer: ByteWriter): void {
    const { length } = buffer.bytes;
    const order = Math.floor(Math.log2(length));
    if (order < ORDERS.least || order > ORDERS.most || this.#spareBytes + length > MAX_SPARE_BYTES) return;
    (this.#spares[order] ??= []).push(buffer);
    this.#spareBytes += length;
  }
}
