/**
 * Loaded into a worker ahead of the program. While the file `closed` is in the gate's folder, it holds back each EndTxn
 * request, behind a file in `held/` that is named for the transactional id. Removing that file lets the request go.
 */
import { existsSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";

const END_TXN = 26;
/** After a request's size, API key, version and correlation id. */
const CLIENT_ID = 12;

const folder = new URL(import.meta.url).searchParams.get("folder");
const { write } = Socket.prototype;

const isEndTxn = (chunk: unknown): chunk is Buffer =>
  Buffer.isBuffer(chunk) &&
  chunk.length > CLIENT_ID &&
  chunk.readInt32BE() === chunk.length - 4 &&
  chunk.readInt16BE(4) === END_TXN;

function transactionalIdOf(request: Buffer): string {
  // The client id, an empty list of tags, and a compact string, whose length is stored plus one.
  const at = CLIENT_ID + 2 + request.readInt16BE(CLIENT_ID) + 1;
  return request.toString("utf8", at + 1, at + request[at]);
}

Socket.prototype.write = function (...args) {
  if (isEndTxn(args[0]) && existsSync(join(folder, "closed"))) {
    const held = join(folder, "held", transactionalIdOf(args[0]));
    writeFileSync(held, "");
    this.cork();
    const watching = setInterval(() => {
      if (existsSync(held)) return;
      clearInterval(watching);
      this.uncork();
    }, 5).unref();
  }
  return write.apply(this, args);
};
