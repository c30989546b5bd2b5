import { ReplyReader } from "../../operator/kafka/network/reply-reader.ts";

/** Never written beyond the bytes given, so it takes no memory however large a reply claims to be. */
const room = Buffer.allocUnsafeSlow(256 * 1024 * 1024);

/** Gives a reader these bytes as a socket would, in reads of at most each of `reads` in turn. */
export function readReplies(bytes: Buffer, reads: number[]) {
  const seen = { replies: [] as Buffer[], allocatedBytes: 0, failure: undefined };
  const reader = new ReplyReader({
    allocate: (size) => ((seen.allocatedBytes += size), room.subarray(0, size)),
    accept: (reply) => seen.replies.push(Buffer.from(reply)),
    fail: (error) => (seen.failure = error),
  });
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const count = bytes.copy(reader.buffer(), 0, at, at + reads[turn % reads.length]);
    if (!reader.callback(count)) break;
    at += count;
  }
  return seen;
}
