/** JSON behind its length, as part of a message or of an entry in the store. */
import { ByteWriter, Span, type ByteReader } from "../../runtime/bytes.ts";
import type { Fault } from "../admission.ts";
import { MAX_ROW_BYTES } from "./emitter.ts";

const text = new ByteWriter();

/** Returns a fault if that is too much for one row. */
export function writeJson(out: ByteWriter, data: unknown): Fault | undefined {
  text.reset();
  text.text(JSON.stringify(data));
  out.sized(text.span());
  if (text.length <= MAX_ROW_BYTES) return undefined;
  return {
    reason: "RecordTooLarge",
    message: `its terms and aggregates may take ${MAX_ROW_BYTES} bytes; shorten the text with left()`,
  };
}

export function readJson(reader: ByteReader): unknown {
  const { bytes, start, end } = reader.sized(new Span());
  return JSON.parse(bytes.toString("utf8", start, end));
}
