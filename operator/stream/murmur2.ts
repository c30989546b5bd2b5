import type { Span } from "../runtime/bytes.ts";

const SEED = 0x9747b28c;
const M = 0x5bd1e995;

/** The partition that Kafka's Java producer picks for a key. The client library's hash uses BigInts, and is slow. */
export function partitionForKey({ bytes, start, end }: Span, partitions: number): number {
  let hash = SEED ^ (end - start);
  let at = start;
  for (; at + 4 <= end; at += 4) {
    const word = Math.imul(bytes.readInt32LE(at), M);
    hash = Math.imul(hash, M) ^ Math.imul(word ^ (word >>> 24), M);
  }
  if (at < end) hash = Math.imul(hash ^ bytes.readUIntLE(at, end - at), M);
  hash = Math.imul(hash ^ (hash >>> 13), M);
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions;
}
