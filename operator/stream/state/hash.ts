/** Hashes for tables in memory. They differ in each process, so whoever chooses the keys cannot know which of them collide. */
import { randomInt } from "node:crypto";
import type { Span } from "../../runtime/bytes.ts";
import { memberAt } from "./keys.ts";

const SEED = randomInt(2 ** 31);

export function hashOf(bytes: Buffer, start: number, end: number): number {
  let hash = scrambled(end - start);
  let at = start;
  // With four bytes at a time, a change in one's top bit could be undone by the next four, whatever the seed.
  for (; at + 1 < end; at += 2) {
    hash = Math.imul(hash ^ ((bytes[at] ?? 0) | ((bytes[at + 1] ?? 0) << 8)), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return scrambled(at < end ? hash ^ (bytes[at] ?? 0) : hash);
}

/** It is never 0. */
export const hashOfGroup = (key: Span): number => hashOf(key.bytes, key.start, memberAt(key)) || 1;

export function scrambled(value: number): number {
  value ^= SEED;
  value = Math.imul(value ^ (value >>> 16), 0x21f0aaad);
  value = Math.imul(value ^ (value >>> 15), 0x735a2d97);
  return value ^ (value >>> 15);
}
