/** The key of a row. Those that Millrace makes are part of what users read, and must not change. */
import { isUtf8 } from "node:buffer";
import { Span } from "../../runtime/bytes.ts";
import { compileExpression } from "../../sql/evaluate.ts";
import { canonicalJson } from "../../sql/json/canonical.ts";
import { quoted } from "../../sql/json/encode.ts";
import { compileKey } from "../../sql/output.ts";
import type { KeyPart, RowKey } from "../../sql/relational/relation.ts";
import type { Frame } from "../../sql/row.ts";
import { jsonKey } from "../../sql/scope.ts";

export function compileRowKey(key: RowKey, frame: Frame): () => Span {
  if ("given" in key) return compileKey(key.given, frame);
  if ("input" in key && key.isJson) return compileKey(jsonKey(key.input), frame);
  if ("input" in key) {
    const own = frame.row(key.input).record.key;
    return () => own;
  }
  const parts = key.parts.map((part) => compilePart(part, frame));
  return () => arrayKey(parts.map((part) => part()).filter((json) => json !== ""));
}

export const arrayKey = (items: string[]): Span => Span.of(Buffer.from(`[${items.join(",")}]`));

function compilePart(part: KeyPart, frame: Frame): () => string {
  if ("item" in part) {
    const evaluate = compileExpression(part.item, frame);
    return () => canonicalJson(evaluate());
  }
  const { key } = frame.row(part.input).record;
  return () => {
    const bytes = key.view();
    if (bytes === null) return "null";
    if (part.isJson) return bytes.toString();
    if (part.isArray) return part.spliced ? bytes.toString("utf8", 1, bytes.length - 1) : bytes.toString();
    // As text, two keys that are no UTF-8 could come out the same.
    return isUtf8(bytes) ? quoted(bytes.toString()) : `{"base64":"${bytes.toString("base64")}"}`;
  };
}
