/** Encodes the records of a derived topic. */
import { isUtf8 } from "node:buffer";
import { FIELDS_OF, isFramed, PARTS, type Encoding, type Format, type Part } from "../api/formats.ts";
import { ByteWriter, Span } from "../runtime/bytes.ts";
import { RecordContent } from "../runtime/record.ts";
import { EvaluationError } from "../sql/errors.ts";
import { declaredSchema } from "./compile.ts";
import { jsonIn } from "./data-type.ts";
import { bytesIn, Misfit, unitsIn, withinBits } from "./encoding.ts";
import { PREFIX_BYTES, withoutIdOf } from "./framing.ts";
import { SchemaError, type Encode } from "./schema.ts";

export type SchemaIds = Partial<Record<Part, number>>;

/** The result is valid until the next call. Throws `EvaluationError`. */
export type RecordEncoder = (record: RecordContent) => RecordContent;

/** Why nothing can be written or registered as the fields say. `field` is where they stand in their spec. */
export function faultInEncoding(encoding: Encoding, field: string, isWritten: boolean): string | undefined {
  for (const names of Object.values(FIELDS_OF)) {
    const [format = "Json", text] = [encoding[names.format], encoding[names.schema]];
    if (text === undefined && isWritten && isFramed(format))
      return `${field}.${names.format} is ${format}, which needs ${names.schema}; millrace schema proposes one.`;
    if (text === undefined) continue;
    if (!isFramed(format) && format !== "Connect")
      return `${field}.${names.schema} is given; set ${names.format} to Avro, Protobuf, JsonSchema or Connect.`;
    try {
      const schema = declaredSchema(format, text);
      if (isWritten) schema.encoder();
    } catch (error) {
      if (!(error instanceof SchemaError)) throw error;
      return `${field}.${names.schema} cannot be used as ${format}: ${error.message}.`;
    }
  }
  return undefined;
}

/** The encoding must have no fault. */
export function compileRecordEncoder(encoding: Encoding, ids: SchemaIds): RecordEncoder {
  const [value, key] = PARTS.map((part) => compilePart(part, encoding, ids[part] ?? 0));
  const framed = PARTS.filter((part) => isFramed(encoding[FIELDS_OF[part].format]));
  const encoded = new RecordContent();
  return (record) => {
    encoded.key = key && !record.key.isNull ? key(record.key.view() as Buffer) : record.key;
    encoded.value = value && !record.value.isNull ? value(record.value.view() as Buffer) : record.value;
    encoded.headers = record.headers.length > 1 ? framed.reduce(withoutIdOf, record.headers) : record.headers;
    encoded.timestamp = record.timestamp;
    return encoded;
  };
}

function compilePart(part: Part, encoding: Encoding, id: number): ((given: Buffer) => Span) | undefined {
  const names = FIELDS_OF[part];
  const [format, text] = [encoding[names.format], encoding[names.schema]];
  if (format === undefined || (part === "value" && text === undefined)) return undefined;
  const encode = text === undefined ? plainKey(format) : declaredSchema(format, text).encoder();
  const prefix = Buffer.alloc(isFramed(format) ? PREFIX_BYTES : 0);
  if (prefix.length > 0) prefix.writeUInt32BE(id, 1);
  const [out, span] = [new ByteWriter(), new Span()];
  return (given) => {
    let first: Misfit | undefined;
    for (const json of readingsOf(part, given)) {
      try {
        out.reset();
        out.copy(prefix);
        encode(json, out);
        return out.span(span);
      } catch (error) {
        if (!(error instanceof Misfit)) throw error;
        first ??= error;
      }
    }
    const field = `spec.topic.${text === undefined ? names.format : names.schema}`;
    if (part === "key") first ??= new Misfit("it is not UTF-8; give its source a keyFormat");
    throw first?.toFault(part, field) ?? new EvaluationError("the value is not JSON", "InvalidJson");
  };
}

/** A key that is a string has no quotes, so `7` may be a number or text. */
function* readingsOf(part: Part, given: Buffer): Generator<Buffer> {
  const json = jsonIn(given);
  if (
    json !== undefined &&
    (part === "value" || (json.equals(given) && !/^[n"]/.test(json.toString("latin1", 0, 1))))
  )
    yield json;
  if (part === "key" && isUtf8(given)) yield Buffer.from(JSON.stringify(given.toString()));
}

function plainKey(format: Format): Encode {
  if (format === "Bytes") return (json, out) => out.copy(bytesIn(json));
  if (format !== "Int32" && format !== "Int64") return (json, out) => out.copy(json);
  const [bits, bytes] = [format === "Int32" ? 32 : 64, Buffer.alloc(8)];
  return (json, out) => {
    bytes.writeBigInt64BE(withinBits(unitsIn(json, 0), bits));
    out.copy(bytes, 8 - bits / 8);
  };
}
