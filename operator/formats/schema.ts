/** What every kind of schema offers. Each is compiled into closures, so its text can only ever be data. */
import type { ByteWriter } from "../runtime/bytes.ts";
import { isObject } from "../runtime/json.ts";
import { JsonScanner } from "../sql/json/scanner.ts";
import type { Decoding } from "./decoding.ts";

/** Of a schema together with its references. */
export const MAX_SCHEMA_BYTES = 1024 * 1024;
const MAX_NAME_LENGTH = 1000;
const MAX_MESSAGE_LENGTH = 300;

/** A schema as a registry has it. Its references come before any that need them. */
export interface SchemaText {
  type: "AVRO" | "PROTOBUF" | "JSON";
  text: string;
  references?: string[];
}

/** The members that are wanted of an object. Nothing stands for all of them. */
export type Selection = ReadonlyMap<string, Selection> | undefined;

/** Gives the members that a value can have, or nothing if it can have any. */
export type Shape = () => ReadonlyMap<string, Shape> | undefined;

/** These two throw `EvaluationError`. */
export type Decode = (io: Decoding) => void;
export type Encode = (json: Buffer, out: ByteWriter) => void;

export interface Schema {
  shape: Shape;
  decoder(selection: Selection): Decode;
  /** Throws `SchemaError` if Millrace can read by the schema and not write by it. */
  encoder(): Encode;
}

/** Its message may quote a schema, and reaches a status. */
export class SchemaError extends Error {
  constructor(fact: string) {
    super(fact.slice(0, MAX_MESSAGE_LENGTH).toWellFormed());
  }
}

/** Each type's full name repeats its scope's, so a long one would take the square of the schema's size. */
export function qualified(scope: string, name: string): string {
  if (scope.length + name.length > MAX_NAME_LENGTH)
    throw new SchemaError(`a type's full name is longer than ${MAX_NAME_LENGTH} characters`);
  return scope === "" ? name : `${scope}.${name}`;
}

export const ANY_SHAPE: Shape = () => undefined;

export function selectionOf(paths: readonly (readonly string[])[] | undefined): Selection {
  if (paths === undefined || paths.some((path) => path.length === 0)) return undefined;
  const byName = Map.groupBy(paths, ([name = ""]) => name);
  return new Map(byName.entries().map(([name, own]) => [name, selectionOf(own.map((it) => it.slice(1)))]));
}

const RAW = JSON as unknown as { rawJSON(text: string): object; isRawJSON(value: unknown): boolean };

/** Whether it is a JSON object, and so neither an array nor a long number of `parseSchemaJson`. */
export const hasMembers = (value: unknown): value is Record<string, unknown> =>
  isObject(value) && !Array.isArray(value) && !RAW.isRawJSON(value);

const keepDigits = (_name: string, value: unknown, { source = "" }: { source?: string } = {}): unknown =>
  typeof value === "number" && /.{16}|e[+-]?\d{3}/i.test(source) ? RAW.rawJSON(source) : value;

/** Its depth is checked, so it is safe to walk. A number that a double might round is kept for `JSON.stringify`. */
export function parseSchemaJson(text: string): unknown {
  const bytes = Buffer.from(text.trim());
  const fault = new JsonScanner().scan(bytes, 0, bytes.length);
  if (fault !== undefined) throw new SchemaError(`it cannot be read as JSON: ${fault}`);
  return JSON.parse(bytes.toString(), /[\d.]{12}|e[+-]?\d{3}/i.test(text) ? keepDigits : undefined);
}

/** Compiles each type when it is first needed, and once. So types may refer to themselves, or form a chain of any length. */
export function lazily<Type, Args extends unknown[]>(
  compile: (type: Type) => (...args: Args) => void,
): (type: Type) => (...args: Args) => void {
  const known = new Map<Type, (...args: Args) => void>();
  return (type) => {
    let compiled: ((...args: Args) => void) | undefined;
    const run = known.get(type) ?? ((...args: Args): void => (compiled ??= compile(type))(...args));
    known.set(type, run);
    return run;
  };
}
