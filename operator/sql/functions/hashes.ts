import { hash } from "node:crypto";
import { budget } from "../budget.ts";
import { formatBase64, parseBase64, parseHex } from "../bytea.ts";
import { EvaluationError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { spendOnEncoding } from "../letters.ts";
import { asText, strict } from "../operators.ts";
import { decodeText } from "../row.ts";
import { requireRoom } from "../size.ts";
import { Bytes } from "../value.ts";
import { define, type Family } from "./definition.ts";
import { BYTES, INTEGER, TEXT, textAs, type Parameter } from "./parameters.ts";

/** The calls of sha256 on text. Inside `encode` they stand for their bytes, as they do in PostgreSQL. */
const hexDigests = new WeakSet<Expression>();

const ENCODABLE: Parameter<Buffer> = {
  ...BYTES,
  fits: (operand) => operand.type === "bytea" || hexDigests.has(operand),
  read: (value) => (typeof value === "string" ? parseHex(value) : BYTES.read(value).buffer),
};

const FORMAT = textAs((name) => {
  const format = name.toLowerCase();
  if (format === "hex" || format === "base64") return format;
  throw new EvaluationError("the format is unknown; write 'hex' or 'base64'");
});

const UTF8 = textAs((name) => {
  if (/^utf-?8$/i.test(name)) return name;
  throw new EvaluationError("the encoding is not supported; write 'UTF8'");
});

/** In hex. */
function digest(algorithm: "md5" | "sha256", data: string | Buffer): string {
  budget.spendWork(500 + data.length * (algorithm === "md5" ? 1.5 : 0.6));
  if (typeof data === "string") spendOnEncoding(data, 0);
  return hash(algorithm, data);
}

export const hashes: Family = {
  title: "Hashes and bytes",
  notes: `\`sha256(email)\` gives 64 hex digits, as \`md5(email)\` gives 32. It equals \`encode(sha256(convert_to(email, 'UTF8')), 'hex')\`, which
is PostgreSQL's spelling and works too. So does \`encode(sha256(email::bytea), 'hex')\`, but that cast reads a backslash as an
escape. A \`bytea\` is written as \`\\x\` and hex digits.

A hash hides a value only from those who cannot guess it: anyone can hash a list of addresses and compare.`,
  definitions: [
    define({
      names: ["md5"],
      usage: "md5(text)",
      means: "The MD5 hash of the text in UTF-8, in hex.",
      example: ["md5('abc')", '"900150983cd24fb0d6963f7d28e17f72"'],
      takes: [TEXT],
      returns: "text",
      apply: (text) => digest("md5", text),
    }),
    define({
      names: ["md5"],
      usage: "md5(bytea)",
      means: "The same of bytes.",
      example: ["left(md5('\\x00'::bytea), 8)", '"93b885ad"'],
      takes: [BYTES],
      returns: "text",
      apply: ({ buffer }) => digest("md5", buffer),
    }),
    define({
      names: ["sha256"],
      usage: "sha256(text)",
      means: "The SHA-256 hash of the text in UTF-8, in hex.",
      example: ["left(sha256('abc'), 16)", '"ba7816bf8f01cfea"', "differs"],
      takes: [TEXT],
      returns: "text",
      apply: (text) => digest("sha256", text),
      shortcut: (operands, label) => {
        const call = strict("text", label, operands, (value) =>
          digest("sha256", value instanceof Bytes ? value.buffer : asText(value)),
        );
        hexDigests.add(call);
        return call;
      },
    }),
    define({
      names: ["sha256"],
      usage: "sha256(bytea)",
      means: "The SHA-256 hash, as bytea.",
      example: ["left(encode(sha256('abc'::bytea), 'hex'), 16)", '"ba7816bf8f01cfea"'],
      takes: [BYTES],
      returns: "bytea",
      apply: ({ buffer }) => new Bytes(Buffer.from(digest("sha256", buffer), "hex")),
    }),
    define({
      names: ["encode"],
      usage: "encode(bytea, format)",
      means: "Bytes as `'hex'` or `'base64'`.",
      example: ["encode('abc', 'base64')", '"YWJj"'],
      takes: [ENCODABLE, FORMAT],
      returns: "text",
      apply: (bytes, format) => {
        budget.spendWork(format === "hex" ? bytes.length * 1.5 : 1000 + bytes.length * 7);
        const text = format === "hex" ? bytes.toString("hex") : formatBase64(bytes);
        requireRoom(text.length);
        return text;
      },
    }),
    define({
      names: ["decode"],
      usage: "decode(text, format)",
      means: "The reverse of `encode`.",
      example: ["decode('YWJj', 'base64')", '"\\\\x616263"'],
      takes: [TEXT, FORMAT],
      returns: "bytea",
      apply: (text, format) => new Bytes(format === "hex" ? parseHex(text) : parseBase64(text)),
    }),
    define({
      names: ["convert_to"],
      usage: "convert_to(text, 'UTF8')",
      means: "The text's bytes.",
      example: ["convert_to('é', 'UTF8')", '"\\\\xc3a9"'],
      takes: [TEXT, UTF8],
      returns: "bytea",
      apply: (...[text]) => (spendOnEncoding(text, 0.1), new Bytes(Buffer.from(text))),
    }),
    define({
      names: ["convert_from"],
      usage: "convert_from(bytea, 'UTF8')",
      means: "Bytes as text.",
      example: ["convert_from(decode('w6k=', 'base64'), 'UTF8')", '"é"'],
      takes: [BYTES, UTF8],
      returns: "text",
      apply: (...[{ buffer }]) => decodeText(buffer),
    }),
    define({
      names: ["octet_length", "length"],
      usage: "octet_length(bytea)",
      means: "The number of bytes.",
      example: ["octet_length('é'::bytea)", "2"],
      takes: [BYTES],
      returns: "integer",
      apply: ({ buffer }) => buffer.length,
    }),
    define({
      names: ["get_byte"],
      usage: "get_byte(bytea, index)",
      means: "One byte as a number. The first is 0.",
      example: ["get_byte(decode(md5('abc'), 'hex'), 0)", "144"],
      takes: [BYTES, INTEGER],
      returns: "integer",
      apply: ({ buffer }, index) => {
        const byte = buffer[index];
        if (byte === undefined)
          throw new EvaluationError("the index is outside the bytes; check it with length()");
        return byte;
      },
    }),
  ],
};
