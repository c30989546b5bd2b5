import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";

/** A file's bytes as UTF-8, without a byte-order mark. `-` is standard input. */
export async function readTextFile(path: string): Promise<Buffer> {
  const bytes = await (path === "-" ? buffer(process.stdin) : readFile(path)).catch((cause: unknown) => {
    throw new Error(`Cannot read ${path}`, { cause });
  });
  const text = toUtf8(bytes);
  // Some editors and exports end lines with a carriage return alone.
  if (!text.includes("\n"))
    for (let at = text.indexOf("\r"); at >= 0; at = text.indexOf("\r", at)) text.write("\n", at);
  return text;
}

/** PowerShell saves UTF-16. */
function toUtf8(bytes: Buffer): Buffer {
  const mark = bytes.toString("hex", 0, 3);
  if (mark === "efbbbf") return bytes.subarray(3);
  const encoding = mark.startsWith("fffe") ? "utf-16le" : mark.startsWith("feff") ? "utf-16be" : undefined;
  return encoding === undefined ? bytes : Buffer.from(new TextDecoder(encoding).decode(bytes));
}
