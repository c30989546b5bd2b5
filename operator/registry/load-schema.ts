import { compileSchema } from "../formats/compile.ts";
import { MAX_SCHEMA_BYTES, SchemaError, type Schema, type SchemaText } from "../formats/schema.ts";
import type { RegistryClient, StoredSchema } from "./client.ts";
import type { SubjectFilter } from "./subjects.ts";

const MAX_REFERENCES = 100;
/** Serializers may register these, and Millrace has its own. */
const WELL_KNOWN = /^(google|confluent)\/[\w/]+\.proto$/;

export interface Loaded {
  /** Or why it cannot be used. That follows the schema's name in a sentence. */
  schema: Schema | string;
  /** Of its text. */
  bytes: number;
  /** For how long compiling it had the thread. */
  ms: number;
}

/** Fetches a schema's references, and compiles it. No `$ref` is followed, so a JSON Schema needs none. */
export async function loadSchema(
  root: StoredSchema,
  fetch: RegistryClient["version"],
  mayUse: SubjectFilter,
): Promise<Loaded> {
  const type = root.schemaType ?? "AVRO";
  const [references, seen] = [[] as string[], new Set<string>()];
  let bytes = root.schema.length;
  let startedAt: number | undefined;
  const ms = (): number => (startedAt === undefined ? 0 : performance.now() - startedAt);
  const gather = async (stored: StoredSchema): Promise<void> => {
    for (const { name, subject, version } of stored.references ?? []) {
      if (!mayUse(subject) && type === "PROTOBUF" && WELL_KNOWN.test(name)) continue;
      if (!mayUse(subject))
        throw new SchemaError(
          "it refers to a subject that is not the topic's own; have the platform list that in sharedSubjects",
        );
      if (seen.size === seen.add(`${version} ${subject}`).size) continue;
      if (seen.size > MAX_REFERENCES) throw new SchemaError(`it has more than ${MAX_REFERENCES} references`);
      const found = await fetch(subject, version);
      if (found === undefined) throw new SchemaError("the registry has lost one of its references");
      if ((bytes += found.schema.length) > MAX_SCHEMA_BYTES)
        throw new SchemaError(`with its references it is larger than the limit of ${MAX_SCHEMA_BYTES} bytes`);
      await gather(found);
      references.push(found.schema);
    }
  };
  try {
    if (!["AVRO", "PROTOBUF", "JSON"].includes(type))
      throw new SchemaError("it is of a type that Millrace does not read");
    if (type !== "JSON") await gather(root);
    startedAt = performance.now();
    const schema = compileSchema({ type: type as SchemaText["type"], text: root.schema, references });
    return { schema, bytes, ms: ms() };
  } catch (error) {
    if (!(error instanceof SchemaError)) throw error;
    return { schema: `cannot be used: ${error.message.slice(0, 300).toWellFormed()}`, bytes: 0, ms: ms() };
  }
}
