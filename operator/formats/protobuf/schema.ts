/** A Protobuf schema in Confluent's framing, where each record says which of the file's messages it is. */
import { damaged, MAX_DECODED, type Decoding } from "../decoding.ts";
import { SchemaError, type Schema, type Shape } from "../schema.ts";
import { messageDecoders } from "./decoder.ts";
import { parseDescriptor } from "./descriptor.ts";
import { compileMessageEncoder } from "./encoder.ts";
import { link } from "./link.ts";
import { parseProtoText } from "./text.ts";
import { isMap, isMessage, messagesIn, type Field, type File, type Message } from "./types.ts";
import { FOLDINGS, WELL_KNOWN_FILES } from "./well-known.ts";

/** No .proto file is without a space or a semicolon. */
const isDescriptor = (text: string): boolean => /^[A-Za-z0-9+/]+=*$/.test(text.trim());

const parseFile = (text: string): File =>
  isDescriptor(text) ? parseDescriptor(Buffer.from(text, "base64")) : parseProtoText(text);

let wellKnown: File[] | undefined;

export function protobufSchema(text: string, references: readonly string[] = []): Schema {
  if (wellKnown === undefined) {
    wellKnown = WELL_KNOWN_FILES.map(parseProtoText);
    // Linked by themselves, so that no tenant's types become part of them.
    for (const file of wellKnown) link([file]);
  }
  const file = parseFile(text);
  link([...wellKnown, ...references.map(parseFile), file]);
  const [first] = file.nested;
  if (first === undefined || first.isMapEntry) throw new SchemaError("it has no message");
  return {
    shape: shapeOf(messagesIn(file).filter((it) => !it.isMapEntry)),
    decoder(selection) {
      const decoderOf = messageDecoders(selection);
      const decodeFirst = decoderOf(first);
      return (io) => {
        const count = Number(io.zigzag());
        if (count === 0) decodeFirst(io);
        else decoderOf(messageAt(io, count, file))(io);
      };
    },
    encoder() {
      const encode = compileMessageEncoder(first);
      return (json, out) => {
        out.byte(0);
        encode(json, out);
      };
    },
  };
}

/** Python's serializer counts the entries of maps among the nested messages, and Java's does not. */
function messageAt(io: Decoding, count: number, file: File): Message {
  if (count < 0 || count > MAX_DECODED.depth) throw damaged("it does not say which message it is");
  const indexes = Array.from({ length: count }, () => Number(io.zigzag()));
  const follow = (countsEntries: boolean): Message | undefined =>
    indexes.reduce<File | undefined>((parent, index) => {
      io.count(parent?.nested.length ?? 0);
      return parent?.nested.filter((it) => countsEntries || !it.isMapEntry)[index];
    }, file) as Message | undefined;
  const [found, rival] = new Set([follow(true), follow(false)].filter((it) => it?.isMapEntry === false));
  if (found === undefined) throw damaged("its schema has no such message");
  if (rival === undefined) return found;
  throw damaged(
    `it is ${found.name} if Python wrote it, and ${rival.name} if Java did; declare nested messages before maps`,
  );
}

/** That of a value which is any of the messages. */
const shapeOf =
  (messages: Message[]): Shape =>
  () => {
    if (messages.some(({ name, isMapEntry }) => isMapEntry || FOLDINGS.has(name))) return undefined;
    const fields = [...new Set(messages)].flatMap((it) => it.fields);
    const messagesOf = (field: Field): Message[] =>
      isMessage(field.type) && (isMap(field) || !field.isRepeated) ? [field.type] : [];
    const byName = Map.groupBy(fields, ({ name }) => name);
    return new Map(byName.entries().map(([name, all]) => [name, shapeOf(all.flatMap(messagesOf))]));
  };
