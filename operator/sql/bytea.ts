/** Bytes as text, in the forms that PostgreSQL reads and writes. */
import { EvaluationError } from "./errors.ts";
import { replaceInSteps, spendOnEncoding } from "./letters.ts";

/** As `::bytea` reads text: UTF-8, except that a backslash starts an escape. */
export function parseBytes(text: string): Buffer {
  spendOnEncoding(text, 0.1);
  if (!text.includes("\\")) return Buffer.from(text);
  if (text.startsWith("\\x")) return parseHex(text.slice(2));
  const unescaped = replaceInSteps(
    Buffer.from(text).toString("latin1"),
    /\\(\\|[0-3][0-7]{2})?/g,
    (_, escape?: string) => {
      if (escape === undefined) {
        throw new EvaluationError(
          "a backslash in the text is not a valid bytea escape; use convert_to(…, 'UTF8')",
        );
      }
      return escape === "\\" ? escape : String.fromCharCode(parseInt(escape, 8));
    },
    0.5,
    100,
  );
  return Buffer.from(unescaped, "latin1");
}

const withoutSpace = (text: string): string => replaceInSteps(text, /[ \t\r\n]+/g, () => "", 1.3, 30);

/** Buffer.from stops silently at the first fault, so the text is checked first. */
export function parseHex(text: string): Buffer {
  const digits = withoutSpace(text);
  if (digits.length % 2 !== 0 || /[^\da-f]/i.test(digits))
    throw new EvaluationError("the text is not valid hex");
  return Buffer.from(digits, "hex");
}

export function parseBase64(text: string): Buffer {
  const digits = withoutSpace(text);
  if (digits.length % 4 !== 0 || /[^\da-z+/]/i.test(digits.replace(/==?$/, ""))) {
    throw new EvaluationError("the text is not valid base64");
  }
  return Buffer.from(digits, "base64");
}

/** PostgreSQL ends a line after every 57 bytes. */
export function formatBase64(bytes: Buffer): string {
  return bytes.toString("base64").replace(/[^=]{76}/g, "$&\n");
}
