/** Schemas for the rows of a sample. Every field may be null, since a sample cannot show that one never is. */
import type { Kind, Sample } from "./sample.ts";

const LEAST_PRECISION = 38;

const isName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);
const hasNames = ({ members }: Sample): boolean => members.keys().every(isName);
const capitalized = (name: string): string =>
  name
    .replace(/(?:^|[^A-Za-z0-9]+)([A-Za-z0-9]?)/g, (_, letter: string) => letter.toUpperCase())
    .replace(/^(?=\d|$)/, "Row");
const alone = (types: unknown[]): unknown => (types.length === 1 ? types[0] : types);
const indented = (json: unknown): string => JSON.stringify(json, undefined, 2);

function requireNames({ members }: Sample, format: string): void {
  const odd = members.keys().find((name) => !isName(name));
  if (odd !== undefined)
    throw new Error(
      `${format} has no field such as ${JSON.stringify(odd)}; give it a name of letters, digits and _ in the query.`,
    );
}

/** Gives each record or message a name of its own. */
function namer(): (name: string) => string {
  const taken = new Set<string>();
  return (given) => {
    let name = capitalized(given);
    for (let count = 2; taken.has(name); count++) name = `${capitalized(given)}${count}`;
    taken.add(name);
    return name;
  };
}

function avro(root: Sample, rootName: string): string {
  const nameFor = namer();
  const typeOf = (sample: Sample, kind: Kind, name: string): unknown => {
    const { whole, scale, fraction } = sample.digits;
    switch (kind) {
      case "decimal":
        return {
          type: "bytes",
          logicalType: kind,
          precision: Math.max(LEAST_PRECISION, whole + scale),
          scale,
        };
      case "date":
        return { type: "int", logicalType: kind };
      case "timestamp":
        // A union has each type once, whatever lies over it.
        return sample.kinds.includes("long") || (fraction > 6 && sample.has.farTime)
          ? "string"
          : { type: "long", logicalType: `timestamp-${fraction > 6 ? "nanos" : "micros"}` };
      case "array":
        return { type: kind, items: nullable(sample.items as Sample, name) };
      case "object":
        requireNames(sample, "Avro");
        return {
          type: "record",
          name: nameFor(name),
          fields: Array.from(sample.members, ([name, it]) => ({
            name,
            type: nullable(it, name),
            default: null,
          })),
        };
      default:
        return kind;
    }
  };
  const nullable = (sample: Sample, name: string): unknown[] => [
    "null",
    ...sample.kinds.map((kind) => typeOf(sample, kind, name)),
  ];
  return indented(alone(nullable(root, rootName).slice(1)));
}

const PROTOBUF_TYPES: Partial<Record<Kind, string>> = {
  boolean: "bool",
  long: "int64",
  decimal: "double",
  date: "string",
  string: "string",
};

function protobuf(root: Sample, rootName: string): string {
  if (String(root.kinds) !== "object")
    throw new Error("A Protobuf message has fields, and the rows are no objects; select named columns.");
  requireNames(root, "Protobuf");
  const [nameFor, imports] = [namer(), new Set<string>()];
  const pending: [Sample, string][] = [[root, nameFor(rootName)]];
  const wellKnown = (file: string, name: string): string => (
    imports.add(`google/protobuf/${file}`),
    `google.protobuf.${name}`
  );
  const typeOf = (sample: Sample, name: string): string => {
    const [kind = "string", other] = sample.kinds;
    if (other !== undefined || kind === "array" || !hasNames(sample)) return wellKnown("struct", "Value");
    if (kind === "timestamp") return wellKnown("timestamp", "Timestamp");
    if (kind === "decimal" && sample.has.longNumber) {
      imports.add("confluent/type/decimal");
      return "confluent.type.Decimal";
    }
    if (kind !== "object") return PROTOBUF_TYPES[kind] as string;
    pending.push([sample, nameFor(name)]);
    return pending.at(-1)?.[1] as string;
  };
  const messages: string[] = [];
  for (const [{ members }, name] of pending) {
    const fields = Array.from(members, ([field, sample], at) => {
      // A repeated field can neither be null nor hold one.
      const isList = String(sample.kinds) === "array" && !sample.has.null && !sample.items?.has.null;
      const type = typeOf(isList ? (sample.items as Sample) : sample, field);
      return `  ${isList ? "repeated " : /^[a-z\d]+$/.test(type) ? "optional " : ""}${type} ${field} = ${at + 1};\n`;
    });
    messages.push(`message ${name} {\n${fields.join("")}}`);
  }
  const lines = Array.from(imports, (file) => `import "${file}.proto";`).sort();
  return ['syntax = "proto3";', ...(lines.length > 0 ? [lines.join("\n")] : []), ...messages].join("\n\n");
}

const JSON_TYPES: Partial<Record<Kind, string>> = {
  long: "integer",
  decimal: "number",
  date: "string",
  timestamp: "string",
};

function jsonSchema(root: Sample, name: string): string {
  const schemaOf = (sample: Sample, isNullable = true): object => ({
    type: alone([...sample.kinds.map((kind) => JSON_TYPES[kind] ?? kind), ...(isNullable ? ["null"] : [])]),
    items: sample.items && schemaOf(sample.items),
    ...(sample.kinds.includes("object") && {
      properties: Object.fromEntries(Array.from(sample.members, ([name, it]) => [name, schemaOf(it)])),
      // A registry takes a field that is added to an open object for a breaking change.
      additionalProperties: false,
    }),
  });
  return indented({
    $schema: "http://json-schema.org/draft-07/schema#",
    title: capitalized(name),
    ...schemaOf(root, false),
  });
}

function connect(root: Sample, rootName: string): string {
  const logical = (type: string, name: string): object => ({
    type,
    name: `org.apache.kafka.connect.data.${name}`,
    version: 1,
  });
  const typeOf = (sample: Sample, name: string): object => {
    const [kind = "string", other] = sample.kinds;
    if (other !== undefined)
      throw new Error(`Kafka Connect has no type for the mixed values of ${name}; cast them to one type.`);
    if (kind === "array")
      return { type: kind, items: { ...typeOf(sample.items as Sample, name), optional: true } };
    if (kind === "object")
      return {
        type: "struct",
        fields: Array.from(sample.members, ([field, it]) => ({
          field,
          ...typeOf(it, field),
          optional: true,
        })),
      };
    if (kind === "decimal")
      return { ...logical("bytes", "Decimal"), parameters: { scale: String(sample.digits.scale) } };
    if (kind === "date") return logical("int32", "Date");
    if (kind === "timestamp")
      return sample.digits.fraction > 3 ? { type: "string" } : logical("int64", "Timestamp");
    return { type: kind === "long" ? "int64" : kind };
  };
  return indented({ ...typeOf(root, rootName), optional: false });
}

/** By the name that `-o` takes. */
export const PROPOSALS = { avro, protobuf, "json-schema": jsonSchema, connect };
