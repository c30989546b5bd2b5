import { gunzipSync, zstdDecompressSync } from "node:zlib";
import { compressionsAlgorithms } from "@platformatic/kafka";

/** The most that one batch may unpack to. */
export const MAX_UNPACKED_BYTES = 256 * 1024 * 1024;

const LIMITED = { maxOutputLength: MAX_UNPACKED_BYTES, chunkSize: 256 * 1024 };

/** Unpacks a batch's records. `codec` is the number in its attributes. */
export function decompress(codec: number, packed: Buffer): Buffer {
  switch (codec) {
    case 1:
      return gunzipSync(packed, LIMITED);
    case 2:
      return compressionsAlgorithms.snappy.decompressSync(packed);
    case 3:
      return compressionsAlgorithms.lz4.decompressSync(packed);
    case 4:
      return zstdDecompressSync(packed, LIMITED);
    default:
      throw new Error(`compression codec ${codec} is unknown`);
  }
}
