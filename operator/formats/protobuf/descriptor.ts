/** Reads a serialized FileDescriptorProto, which is how some clients register a schema. */
import { budget } from "../../sql/budget.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { Decoding } from "../decoding.ts";
import { qualified, SchemaError, type Decode } from "../schema.ts";
import { messageDecoders } from "./decoder.ts";
import { link } from "./link.ts";
import { parseProtoText } from "./text.ts";
import { refuseGroup, SCALARS, typeNamed, type Enum, type File, type Message } from "./types.ts";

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
  message Features { int32 presence = 1; int32 encoding = 5; }`;

const LABEL = { required: 2, repeated: 3 };
const PRESENCE = { implicit: 2, required: 3 };
const DELIMITED = 2;

/** Zero is one that is not set. */
type Features = Record<"presence" | "encoding", number>;

interface Described {
  options: { features?: Features | null; isMapEntry?: boolean } | null;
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
    decodeFile = messageDecoders(undefined)(file.nested[0] as Message);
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
  const presence = file.syntax === "proto3" ? PRESENCE.implicit : 0;
  return partsOf(file, qualified("", file.package), featuresOf(file, { presence, encoding: 0 }));
}

function featuresOf({ options }: Described, outer: Features): Features {
  const { presence = 0, encoding = 0 } = options?.features ?? {};
  return { presence: presence || outer.presence, encoding: encoding || outer.encoding };
}

function partsOf({ messages, enums }: Scope, scope: string, features: Features): File {
  return {
    name: scope,
    enums: enums.map(({ name, values }): Enum => ({
      name: qualified(scope, name),
      values: values.map(({ name, number }) => [name, number]),
    })),
    nested: messages.map((message): Message => {
      const [name, isMapEntry] = [qualified(scope, message.name), message.options?.isMapEntry === true];
      const fields = message.fields.map((field) => {
        const { number, label, type, typeName, oneof } = field;
        if (SCALARS[type - 1] === "group") throw refuseGroup({ name }, field.name);
        const { presence, encoding } = featuresOf(field, features);
        return {
          name: field.name,
          number,
          oneof: oneof?.toString(),
          type: typeName === "" ? typeNamed(SCALARS[type - 1] ?? "") : { unresolved: typeName },
          isRepeated: label === LABEL.repeated,
          isRequired: label === LABEL.required || presence === PRESENCE.required,
          isDelimited: encoding === DELIMITED,
          hasPresence: oneof !== null || presence !== PRESENCE.implicit,
        };
      });
      return { ...partsOf(message, name, features), fields, isMapEntry };
    }),
  };
}
