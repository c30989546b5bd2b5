/** Decodes the keys or the values of one topic to JSON. */
import { FIELDS_OF, isFramed, type Format, type Part } from "../api/formats.ts";
import { Span } from "../runtime/bytes.ts";
import { EvaluationError } from "../sql/errors.ts";
import { copyCompact } from "../sql/json/text.ts";
import { ConnectDecoder } from "./connect/envelope.ts";
import { jsonIn } from "./data-type.ts";
import { damaged, Decoding } from "./decoding.ts";
import { describeId, hasPrefix, idAt, idInHeaders, PREFIX_BYTES, type SchemaId } from "./framing.ts";
import type { Decode, Schema, Selection } from "./schema.ts";

/** The writers' schemas. */
export interface SchemaSource {
  /**
   * Gives the schema, or why there is none, or else a promise that resolves when it is worth asking again. The record was
   * there at the time `since`, by `performance.now()`, so what the registry denied before then does not count.
   */
  find(id: SchemaId, since: number): Schema | string | Promise<void>;
}

/** Unwinds to before a record whose schema is on its way. */
export class SchemaPending extends Error {
  readonly arrival: Promise<void>;

  constructor(arrival: Promise<void>) {
    super("A schema is not at hand yet.");
    this.arrival = arrival;
  }
}

export class PartDecoder {
  /** Whether the last record had its schema's id in a header. */
  usedHeader = false;
  readonly #part: Part;
  readonly #format: Format;
  readonly #isFramed: boolean;
  readonly #selection: Selection;
  readonly #schemas: SchemaSource;
  readonly #io = new Decoding();
  readonly #json = new Span();
  readonly #connect: ConnectDecoder;
  readonly #decoders = new WeakMap<Schema, Decode>();
  #last: { id: SchemaId; decode: Decode } | undefined;

  constructor(part: Part, format: Format, selection: Selection, schemas: SchemaSource) {
    this.#part = part;
    this.#format = format;
    this.#isFramed = isFramed(format);
    this.#selection = selection;
    this.#schemas = schemas;
    this.#connect = new ConnectDecoder(selection);
  }

  /** How many values the last record had. */
  get count(): number {
    return this.#io.values;
  }

  /**
   * The result is valid until the next call, and is null for JSON's null. `since` is asked only for a schema that is not at
   * hand. Throws `EvaluationError` or `SchemaPending`.
   */
  decode(given: Span, headers: Span, since: () => number): Span {
    const io = this.#io.open(given.bytes, given.start, given.end);
    const decode = this.#isFramed ? this.#decoderOf(given, headers, since) : undefined;
    try {
      if (decode === undefined) this.#decodePlain(io);
      else decode(io);
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      const what = decode ? `what its schema, ${describeId(this.#last?.id ?? 0)}, says` : this.#format;
      const fact = error.reason === "InvalidJson" ? "is not JSON" : `is not ${what}`;
      const message = `the ${this.#part} ${error.reason === "TooCostly" ? "is too large" : fact}: ${error.message}`;
      throw new EvaluationError(message, error.reason);
    }
    const { bytes, length } = io.out;
    return bytes[0] === 0x6e ? this.#json.wrap(null) : this.#json.set(bytes, 0, length);
  }

  #decodePlain(io: Decoding): void {
    const [format, length] = [this.#format, io.end - io.at];
    if (format === "Bytes") return io.base64(length);
    if (format === "Connect") return this.#connect.decode(io);
    if (format === "Json") {
      const json = jsonIn(io.bytes.subarray(io.at, io.end));
      if (json === undefined) throw new EvaluationError("remove keyFormat if it is text", "InvalidJson");
      return copyCompact(io.out, json);
    }
    const size = format === "Int32" ? 4 : 8;
    if (length !== size) {
      const other = length === 12 - size ? `; set keyFormat: Int${8 * length}` : "";
      throw damaged(`it has ${length} bytes, and not ${size}${other}`);
    }
    io.integer(size === 4 ? io.bytes.readInt32BE(io.at) : io.bytes.readBigInt64BE(io.at));
  }

  /** Leaves `io` at what follows the id. */
  #decoderOf(given: Span, headers: Span, since: () => number): Decode {
    const io = this.#io;
    const named = headers.length > 1 ? idInHeaders(headers, this.#part) : undefined;
    this.usedHeader = named !== undefined;
    if (named === undefined && !hasPrefix(given)) throw this.#unframed(given);
    const id = named?.id ?? idAt(io.bytes, io.take(PREFIX_BYTES));
    if (named !== undefined && named.rest.length > 0) {
      const joined = Buffer.concat([named.rest, given.view() as Buffer]);
      io.open(joined, 0, joined.length);
    }
    if (this.#last?.id === id) return this.#last.decode;

    const schema = this.#schemas.find(id, since());
    if (schema instanceof Promise) throw new SchemaPending(schema);
    if (typeof schema === "string")
      throw new EvaluationError(`the ${this.#part}'s schema, ${describeId(id)}, ${schema}`, "UnknownSchema");
    const decode = this.#decoders.get(schema) ?? schema.decoder(this.#selection);
    this.#decoders.set(schema, decode);
    this.#last = { id, decode };
    return decode;
  }

  #unframed(given: Span): EvaluationError {
    const field = FIELDS_OF[this.#part].format;
    const guess = jsonIn(given.view() as Buffer)
      ? `it is plain JSON, so set ${field}: Json or Connect on the topic`
      : `check the topic's ${field}, and that its writer uses a schema registry`;
    return damaged(`the ${this.#part} has no schema id, as ${field}: ${this.#format} needs; ${guess}`);
  }
}
