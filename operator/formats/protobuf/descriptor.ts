/** Reads a serialized FileDescriptorProto, which is how some clients register a schema. */
import { budget } from "../../sql/budget.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { Decoding } from "../decoding.ts";
import { SchemaError, type Decode } from "../schema.ts";
import { compileMessageDecoder } from "./decoder.ts";
import { parseProtoText } from "./text.ts";
import { link, qualified, SCALARS, typeNamed, type Enum, type File, type Message } from "./types.ts";

/** As much of descriptor.proto as is needed. */
const DESCRIPTOR = `syntax = "proto3";
  message File {
    string package = 2; repeated Message messages = 4; repeated Enum enums = 5; FileOptions options = 8; string syntax = 12;
  }
  message Message {
    string name = 1; repeated Field fields = 2; repeated Message messages = 3; repeated Enum enums = 4; MessageOptions options = 7;
  }
  message Field {
    string name = 1; int32 number = 3; int32 label = 4; int32 type = 5; string typeName = 6; FieldOptions options = 8;
    optional int32 oneof = 9;
  }
  message Enum { string name = 1; repeated Value values = 2; }
  message Value { string name = 1; int32 number = 2; }
  message FileOptions { Features features = 50; }
  message MessageOptions { bool isMapEntry = 7; }
  message FieldOptions { Features features = 21; }
  message Features { int32 presence = 1; }`;

const LABEL = { required: 2, repeated: 3 };
const IMPLICIT = 2;

interface Described {
  options: { features?: { presence: number } | null; isMapEntry?: boolean } | null;
}

interface Scope extends Described {
  messages: (Scope & { name: string; fields: DescribedField[] })[];
  enums: { name: string; values: { name: string; number: number }[] }[];
}

type DescribedField = Described &
  Record<"number" | "label" | "type", number> & { name: string; typeName: string; oneof: number | null };

let decodeFile: Decode | undefined;

function describe(bytes: Buffer): Scope & { package: string; syntax: string } {
  if (decodeFile === undefined) {
    const file = parseProtoText(DESCRIPTOR);
    link([file]);
    decodeFile = compileMessageDecoder(file.nested[0] as Message, undefined);
  }
  const io = new Decoding().open(bytes, 0, bytes.length);
  try {
    budget.waived(() => decodeFile?.(io));
  } catch (error) {
    throw error instanceof EvaluationError ? new SchemaError(`it is no descriptor: ${error.message}`) : error;
  }
  return JSON.parse(io.out.view().toString()) as ReturnType<typeof describe>;
}

export function parseDescriptor(bytes: Buffer): File {
  const file = describe(bytes);
  return partsOf(file, file.package, isImplicitIn(file, file.syntax === "proto3"));
}

const isImplicitIn = ({ options }: Described, outer: boolean): boolean =>
  options?.features?.presence ? options.features.presence === IMPLICIT : outer;

function partsOf({ messages, enums }: Scope, scope: string, isImplicit: boolean): File {
  return {
    enums: enums.map(({ name, values }): Enum => ({
      name: qualified(scope, name),
      values: values.map(({ name, number }) => [name, number]),
    })),
    nested: messages.map((message): Message => {
      const [name, isMapEntry] = [qualified(scope, message.name), message.options?.isMapEntry === true];
      const fields = message.fields.map((field) => {
        const { number, label, type, typeName, oneof } = field;
        if (SCALARS[type - 1] === "group")
          throw new SchemaError(`${name}.${field.name} is a group, which Millrace does not read`);
        return {
          ...{ name: field.name, number, oneof: oneof?.toString() },
          type: typeName === "" ? typeNamed(SCALARS[type - 1] ?? "") : { unresolved: typeName },
          isRepeated: label === LABEL.repeated,
          isRequired: label === LABEL.required,
          hasPresence: oneof !== null || !(isMapEntry || isImplicitIn(field, isImplicit)),
        };
      });
      return { name, fields, isMapEntry, ...partsOf(message, name, isImplicit) };
    }),
  };
}
