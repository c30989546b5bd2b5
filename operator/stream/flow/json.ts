/** JSON behind its length, as part of a message or of an entry in the store. */
import { Span, type ByteReader, type ByteWriter } from "../../runtime/bytes.ts";
import type { Fault } from "../admission.ts";
import { MAX_ROW_BYTES } from "./emitter.ts";

/** Returns a fault if that is too much for one row. */
export function writeJson(out: ByteWriter, data: unknown): Fault | undefined {
  const text = JSON.stringify(data);
  const length = Buffer.byteLength(text);
  out.varint(length);
  out.text(text);
  if (length <= MAX_ROW_BYTES) return undefined;
  return {
    reason: "RecordTooLarge",
    message: `its terms and aggregates may take ${MAX_ROW_BYTES} bytes; shorten the text with left()`,
  };
}

export function readJson(reader: ByteReader): unknown {
  const { bytes, start, end } = reader.sized(new Span());
  return JSON.parse(bytes.toString("utf8", start, end));
}
