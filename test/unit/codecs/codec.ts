/** Short ways to run one codec on one value. */
import { compileSchema, declaredSchema } from "../../../operator/formats/compile.ts";
import { Decoding } from "../../../operator/formats/decoding.ts";
import { Misfit } from "../../../operator/formats/encoding.ts";
import { PartDecoder } from "../../../operator/formats/part-decoder.ts";
import { selectionOf, type Schema } from "../../../operator/formats/schema.ts";
import { ByteWriter, Span } from "../../../operator/runtime/bytes.ts";
import { budget } from "../../../operator/sql/budget.ts";

export const hex = (digits: string): Buffer => Buffer.from(digits.replaceAll(" ", ""), "hex");

export const avro = (schema: unknown, ...references: unknown[]): Schema =>
  compileSchema({
    type: "AVRO",
    text: JSON.stringify(schema),
    references: references.map((it) => JSON.stringify(it)),
  });

export const proto = (text: string, ...references: string[]): Schema =>
  compileSchema({ type: "PROTOBUF", text, references });

export const proto3 = (text: string, ...references: string[]): Schema =>
  proto(`syntax = "proto3"; ${text}`, ...references);

export const jsonSchema = (schema: unknown): Schema =>
  compileSchema({ type: "JSON", text: typeof schema === "string" ? schema : JSON.stringify(schema) });

export const connect = (schema: unknown) => declaredSchema("Connect", JSON.stringify(schema));

/** An Avro record, from its fields' types. */
export const record = (name: string, fields: Record<string, unknown>) => ({
  type: "record",
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});

const selecting = (paths: string[]) =>
  paths.length > 0 ? selectionOf(paths.map((it) => it.split("."))) : undefined;

/** The JSON of some bytes or their hex. `paths` are the fields that are wanted, with dots. */
export function read(schema: Schema, given: Buffer | string, ...paths: string[]): string {
  const bytes = typeof given === "string" ? hex(given) : given;
  const io = new Decoding().open(bytes, 0, bytes.length);
  budget.renew();
  schema.decoder(selecting(paths))(io);
  return io.out.view().toString();
}

export function readConnect(text: string | Buffer, ...paths: string[]): string {
  const decoder = new PartDecoder("value", "Connect", selecting(paths), { find: () => "is not known" });
  budget.renew();
  return String(decoder.decode(Span.of(Buffer.from(text)), new Span(), () => 0).view());
}

export function write(schema: Pick<Schema, "encoder">, json: string): Buffer {
  const out = new ByteWriter();
  budget.renew();
  schema.encoder()(Buffer.from(json), out);
  return out.view();
}

/** The field's path and why the row does not fit, or nothing if it does. */
export function misfitOf(schema: Pick<Schema, "encoder">, json: string): string | undefined {
  try {
    write(schema, json);
    return undefined;
  } catch (error) {
    if (!(error instanceof Misfit)) throw error;
    return `${error.path.join(".")}: ${error.message}`;
  }
}

/** The reason and the message of what `work` throws, or else its class and message. */
export function faultOf(work: () => unknown): string {
  try {
    work();
    return "no fault";
  } catch (error) {
    return `${error.reason ?? error.constructor.name}: ${error.message}`;
  }
}

/** The names that a value can have at a path, or nothing if it can have any. */
export function namesAt({ shape }: Pick<Schema, "shape">, ...path: string[]): string[] | undefined {
  const members = path.reduce((it, name) => it?.get(name)?.(), shape());
  return members && [...members.keys()];
}
