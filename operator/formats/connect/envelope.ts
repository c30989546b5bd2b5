/** Kafka Connect's JSON: a payload, with or without its schema beside it. */
import { EvaluationError } from "../../sql/errors.ts";
import { JsonScanner, MISSING } from "../../sql/json/scanner.ts";
import { membersOf } from "../../sql/json/text.ts";
import { shapeOf, type DataType } from "../data-type.ts";
import { damaged, type Decoding } from "../decoding.ts";
import { MAX_SCHEMA_BYTES, parseSchemaJson, SchemaError, type Schema, type Selection } from "../schema.ts";
import { decodePayload, encodePayload } from "./payload.ts";
import { connectType, UNTYPED } from "./types.ts";

const scanner = new JsonScanner();
const [SCHEMA, PAYLOAD] = [scanner.want(["schema"]), scanner.want(["payload"])];

export class ConnectDecoder {
  /** That of the last record, which is most often the next one's too. */
  type = UNTYPED;
  #text: Buffer = Buffer.alloc(0);
  readonly #selection: Selection;

  constructor(selection: Selection) {
    this.#selection = selection;
  }

  decode(io: Decoding): void {
    const { bytes, at, end } = io;
    const fault = scanner.scan(bytes, at, end);
    if (fault !== undefined) throw new EvaluationError(fault, "InvalidJson");
    const [whole, schema, payload] = [0, SCHEMA, PAYLOAD].map((slot) =>
      scanner.found[slot] === MISSING ? undefined : bytes.subarray(scanner.starts[slot], scanner.ends[slot]),
    ) as [Buffer, Buffer?, Buffer?];
    // A row of its own may have columns of those names too.
    const isWrapped = schema && payload && /^(\{|null)/.test(schema.toString("latin1", 0, 4));
    if (!isWrapped || (whole.length > schema.length + payload.length + 22 && membersOf(whole).size > 2))
      return io.out.copy(whole);
    if (!schema.equals(this.#text)) {
      this.type = typeOf(schema);
      this.#text = Buffer.from(schema);
    }
    decodePayload(io, payload, this.type, this.#selection);
  }
}

function typeOf(schema: Buffer): DataType {
  try {
    if (schema.length > MAX_SCHEMA_BYTES)
      throw new SchemaError(`it is larger than ${MAX_SCHEMA_BYTES} bytes`);
    const parsed: unknown = JSON.parse(schema.toString());
    return parsed === null ? UNTYPED : connectType(parsed);
  } catch (error) {
    throw error instanceof SchemaError ? damaged(`its schema cannot be used: ${error.message}`) : error;
  }
}

/** For writing. The schema goes into each record. */
export function connectSchema(text: string): Omit<Schema, "decoder"> {
  const parsed = parseSchemaJson(text);
  const [type, head] = [connectType(parsed), `{"schema":${JSON.stringify(parsed)},"payload":`];
  return {
    shape: shapeOf(type),
    encoder: () => (json, out) => {
      out.text(head);
      encodePayload(json, out, type);
      out.text("}");
    },
  };
}
