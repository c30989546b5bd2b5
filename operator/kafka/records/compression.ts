import { constants, gunzipSync, zstdCompressSync, zstdDecompressSync } from "node:zlib";
// The Kafka library's own decoders are WebAssembly that damaged input can leave broken for good.
import { decompressFrameSync } from "lz4-napi";
import { uncompressSync } from "snappy";

/** The most that one batch may unpack to. */
export const MAX_UNPACKED_BYTES = 64 * 1024 * 1024;

const USUAL = { maxOutputLength: 4 * 1024 * 1024, chunkSize: 256 * 1024 };
/** In one piece, since many would be copied once more, and the allocator would keep their memory. */
const LARGE = { maxOutputLength: MAX_UNPACKED_BYTES, chunkSize: MAX_UNPACKED_BYTES + 1 };
const JAVA_SNAPPY = { magic: Buffer.from("\x82SNAPPY\0", "latin1"), headerBytes: 16 };
const LZ4 = { magic: 0x184d2204, mostGrowth: 255 };

export const ZSTD = 4;
const FASTEST = { params: { [constants.ZSTD_c_compressionLevel]: 1 }, chunkSize: USUAL.chunkSize };

export const compress = (records: Buffer): Buffer => zstdCompressSync(records, FASTEST);

/** Unpacks a batch's records. `codec` is the number in its attributes. */
export function decompress(codec: number, packed: Buffer): Buffer {
  switch (codec) {
    case 1:
      return unpackWith(gunzipSync, packed);
    case 2:
      return unpackSnappy(packed);
    case 3:
      requireRoom(lz4Bound(packed));
      return decompressFrameSync(packed);
    case ZSTD:
      return unpackWith(zstdDecompressSync, packed);
    default:
      throw new Error(`compression codec ${codec} is unknown`);
  }
}

function unpackWith(decode: (packed: Buffer, options: typeof USUAL) => Buffer, packed: Buffer): Buffer {
  try {
    return decode(packed, USUAL);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_BUFFER_TOO_LARGE") throw error;
    return decode(packed, LARGE);
  }
}

/** The decoders of snappy and lz4 take no limit, so the framing is asked first. */
function requireRoom(bytes: number): void {
  if (!(bytes <= MAX_UNPACKED_BYTES)) throw new Error(`it is larger than ${MAX_UNPACKED_BYTES} bytes`);
}

/** Java writes several blocks in a frame, and librdkafka one bare. */
function unpackSnappy(packed: Buffer): Buffer {
  const isFramed = packed.subarray(0, JAVA_SNAPPY.magic.length).equals(JAVA_SNAPPY.magic);
  const blocks = isFramed ? [] : [packed];
  for (let at = JAVA_SNAPPY.headerBytes; isFramed && at < packed.length;)
    blocks.push(packed.subarray(at + 4, (at += 4 + packed.readUInt32BE(at))));
  requireRoom(blocks.reduce((sum, block) => sum + snappySize(block), 0));
  return Buffer.concat(blocks.map((block) => uncompressSync(block) as Buffer));
}

/** A block starts with its unpacked size, as a varint of up to five bytes. */
function snappySize(block: Buffer, at = 0): number {
  const byte = block.readUInt8(at);
  return byte < 128 || at === 4 ? byte : byte - 128 + 128 * snappySize(block, at + 1);
}

/** A frame names the most that one of its blocks may unpack to. */
function lz4Bound(packed: Buffer): number {
  if (packed.readUInt32LE(0) !== LZ4.magic) throw new Error("it is not an lz4 frame");
  const flags = packed.readUInt8(4);
  const maxBlockBytes = 2 ** (8 + 2 * ((packed.readUInt8(5) >> 4) & 7));
  const bytesIf = (flag: number, bytes: number): number => (flags & flag ? bytes : 0);
  let bound = 0;
  let at = 7 + bytesIf(0x08, 8) + bytesIf(0x01, 4);
  for (let size; (size = packed.readUInt32LE(at) & 0x7fffffff) > 0; at += 4 + size + bytesIf(0x10, 4))
    bound += Math.min(maxBlockBytes, size * LZ4.mostGrowth);
  if (at + 4 + bytesIf(0x04, 4) !== packed.length) throw new Error("its lz4 frame is not all of it");
  return bound;
}
