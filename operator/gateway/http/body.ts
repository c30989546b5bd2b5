import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import type { Share } from "../budget.ts";
import { abridged, endsEarly, Refusal, unavailable } from "./refusal.ts";

const GUNZIP_CHUNK_BYTES = 64 * 1024;

/** A request's body, decompressed. Both forms count against `maxBytes`, and against the listener's buffer. */
export function readBody(message: IncomingMessage, share: Share, maxBytes: number): Promise<Buffer> {
  const { "content-encoding": encoding = "identity", "content-length": length } = message.headers;
  if (Number(length) > maxBytes) throw tooLarge(maxBytes);
  switch (encoding.toLowerCase()) {
    case "":
    case "identity":
      return collect(message, share, maxBytes);
    case "gzip":
    case "x-gzip":
      return collect(message, share, maxBytes).then((packed) => gunzip(packed, share, maxBytes));
    default:
      throw new Refusal(
        415,
        `The Content-Encoding ${abridged(encoding)} is not supported; use gzip, or none.`,
      );
  }
}

async function gunzip(packed: Buffer, share: Share, maxBytes: number): Promise<Buffer> {
  const stream = createGunzip({ chunkSize: GUNZIP_CHUNK_BYTES });
  try {
    return await collect(stream.end(packed), share, maxBytes);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(400, "The body is not whole gzip; correct it, or the Content-Encoding.");
  } finally {
    stream.destroy();
  }
}

/** After a refusal the stream flows on unread. Were it closed, a client that is still sending would miss the answer. */
function collect(stream: Readable, share: Share, maxBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    let chunks: Buffer[] | undefined = [];
    let bytes = 0;
    const fail = (error: Error): void => {
      chunks = undefined;
      reject(error);
    };
    const cutShort = (): void => chunks && fail(endsEarly());
    if (stream.destroyed) cutShort();
    stream.on("error", fail).on("close", cutShort);
    stream.on("data", (chunk: Buffer) => {
      if (chunks === undefined) return;
      if ((bytes += chunk.length) > maxBytes) fail(tooLarge(maxBytes));
      else if (share.take(chunk.length)) chunks.push(chunk);
      else fail(unavailable("The gateway's buffer is full"));
    });
    stream.on("end", () => {
      if (chunks !== undefined)
        resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks, bytes));
      chunks = undefined;
    });
  });
}

function tooLarge(maxBytes: number): Refusal {
  return new Refusal(
    413,
    `The body is over ${maxBytes} bytes, as sent or decompressed; send less at a time.`,
  );
}
