/**
 * Reads a .proto file, as far as it says how messages are encoded. The parser of protobufjs takes time by the square of a
 * message's fields, which is seconds for a file of 100 kB.
 */
import { MAX_DECODED } from "../decoding.ts";
import { qualified, SchemaError } from "../schema.ts";
import { Tokens } from "./tokens.ts";
import { refuseGroup, typeNamed, type Enum, type Field, type File, type Message } from "./types.ts";

const LABELS = new Set(["optional", "required", "repeated"]);
const [OPENERS, CLOSERS] = [new Set("{[("), new Set("}])")];
const VALUE_PART = /^[-+."'\w]/;
const SYNTAXES = /^(["'])(proto[23]|20\d\d)\1$/;

/** An edition's options that bear on the encoding. A field inherits its file's. */
interface Features {
  presence?: string;
  encoding?: string;
}

export function parseProtoText(text: string): File {
  return new Parser(text).file();
}

class Parser {
  readonly #tokens: Tokens;
  /** The package and the file's options may come last, so what depends on them waits here. */
  readonly #finishers: (() => void)[] = [];
  readonly #features: Features = {};
  #syntax = "proto2";

  constructor(text: string) {
    this.#tokens = new Tokens(text);
  }

  file(): File {
    const tokens = this.#tokens;
    const file: File = { name: "", nested: [], enums: [] };
    while (tokens.ahead !== "") {
      if (tokens.skip(";")) continue;
      if (tokens.skip("syntax") || tokens.skip("edition")) this.#readSyntax();
      else if (tokens.skip("package")) {
        file.name = qualified("", tokens.path());
        tokens.expect(";");
      } else if (tokens.skip("option")) this.#option(this.#features);
      else if (tokens.skip("import")) this.#import();
      else if (tokens.skip("service") || tokens.skip("extend")) this.#passBlock();
      else if (!this.#type(file, 0)) throw tokens.unexpected("a message or an enum");
    }
    for (const finish of this.#finishers) finish();
    return file;
  }

  #readSyntax(): void {
    const tokens = this.#tokens;
    tokens.expect("=");
    const syntax = SYNTAXES.exec(tokens.ahead)?.[2];
    if (syntax === undefined) throw tokens.unexpected("proto2, proto3 or an edition");
    this.#syntax = syntax;
    if (syntax === "proto3") this.#features.presence = "IMPLICIT";
    tokens.next();
    tokens.expect(";");
  }

  /** Its file comes as a reference, or is a well-known one. */
  #import(): void {
    const tokens = this.#tokens;
    if (/^(public|weak|option)$/.test(tokens.ahead)) tokens.next();
    if (!/^["']/.test(tokens.ahead)) throw tokens.unexpected("the name of a file");
    while (/^["']/.test(tokens.ahead)) tokens.next();
    tokens.expect(";");
  }

  /** Whether a message or an enum came next. */
  #type(parent: File, depth: number): boolean {
    const tokens = this.#tokens;
    if (/^20(?!23)/.test(this.#syntax) && !tokens.skip("export")) tokens.skip("local");
    if (tokens.skip("message")) parent.nested.push(this.#message(parent, depth + 1));
    else if (tokens.skip("enum")) parent.enums.push(this.#enum(parent));
    else return false;
    return true;
  }

  #named<Type extends { name: string }>(parent: File, type: Type): Type {
    this.#finishers.push(() => (type.name = qualified(parent.name, type.name)));
    return type;
  }

  /** Calls `statement` at the start of each one in a pair of braces, other than an option. */
  #block(statement: () => void): Map<string, string> {
    const [tokens, options] = [this.#tokens, new Map<string, string>()];
    tokens.expect("{");
    while (!tokens.skip("}")) {
      if (tokens.skip("option")) options.set(...this.#option({}));
      else if (!tokens.skip(";")) statement();
    }
    return options;
  }

  #message(parent: File, depth: number): Message {
    if (depth > MAX_DECODED.depth) throw new SchemaError(`it nests deeper than ${MAX_DECODED.depth} levels`);
    const tokens = this.#tokens;
    const message = this.#named(parent, emptyMessage(tokens.name()));
    const options = this.#block(() => {
      if (tokens.skip("reserved") || tokens.skip("extensions")) this.#passUntil(";");
      else if (tokens.skip("extend")) this.#passBlock();
      else if (tokens.skip("oneof")) {
        const oneof = tokens.name();
        this.#block(() => this.#field(message, oneof));
      } else if (!this.#type(message, depth)) this.#field(message, undefined);
    });
    message.isMapEntry = options.get("map_entry") === "true";
    return message;
  }

  #field(message: Message, oneof: string | undefined): void {
    const tokens = this.#tokens;
    const label = LABELS.has(tokens.ahead) ? tokens.next() : "";
    const typeName = tokens.path();
    const entry = typeName === "map" && tokens.skip("<") ? this.#entry() : undefined;
    const field = plainField(tokens.name(), this.#number(), entry ?? typeNamed(typeName));
    if (typeName === "group" && tokens.ahead !== ";") throw refuseGroup(message, field.name);
    const own = this.#endOfStatement();
    message.fields.push(field);
    if (entry !== undefined) {
      entry.name = `${field.name} entry`;
      message.nested.push(this.#named(message, entry));
    }
    this.#finishers.push(() => {
      const { presence, encoding } = { ...this.#features, ...own };
      field.oneof = oneof;
      field.isRepeated = label === "repeated" || entry !== undefined;
      field.isRequired = label === "required" || presence === "LEGACY_REQUIRED";
      field.hasPresence = label === "optional" || oneof !== undefined || presence !== "IMPLICIT";
      field.isDelimited = encoding === "DELIMITED";
    });
  }

  #entry(): Message {
    const tokens = this.#tokens;
    const key = plainField("key", 1, typeNamed(tokens.path()));
    tokens.expect(",");
    const value = plainField("value", 2, typeNamed(tokens.path()));
    tokens.expect(">");
    return { ...emptyMessage(""), fields: [key, value], isMapEntry: true };
  }

  #enum(parent: File): Enum {
    const tokens = this.#tokens;
    const type = this.#named<Enum>(parent, { name: tokens.name(), values: [] });
    this.#block(() => {
      if (tokens.skip("reserved")) return void this.#passUntil(";");
      type.values.push([tokens.name(), this.#number()]);
      this.#endOfStatement();
    });
    return type;
  }

  #number(): number {
    this.#tokens.expect("=");
    return this.#tokens.integer();
  }

  /** Reads the options in brackets, if there are any, and the semicolon. */
  #endOfStatement(): Features {
    const tokens = this.#tokens;
    const features: Features = {};
    if (tokens.skip("[")) {
      do this.#option(features);
      while (tokens.skip(","));
      tokens.expect("]");
    }
    tokens.expect(";");
    return features;
  }

  /** Gives its name and the text of its value, and leaves what ends it. */
  #option(features: Features): [name: string, value: string] {
    const name = this.#passUntil("=");
    this.#tokens.expect("=");
    const value = this.#value();
    const settings = `${name}:${value}`;
    const isFeature = /^features\b/.test(name) && !name.includes("(");
    const presence = isFeature && /field_presence:(IMPLICIT|EXPLICIT|LEGACY_REQUIRED)/.exec(settings)?.[1];
    const encoding = isFeature && /message_encoding:(DELIMITED|LENGTH_PREFIXED)/.exec(settings)?.[1];
    if (presence) features.presence = presence;
    if (encoding) features.encoding = encoding;
    return [name, value];
  }

  /** A word, a number, strings in a row, or a message in braces. */
  #value(): string {
    const tokens = this.#tokens;
    if (tokens.ahead === "{") return this.#passBlock();
    let text = "";
    // Two words in a row are a semicolon that is missing.
    for (let wasWord = false; VALUE_PART.test(tokens.ahead); text += tokens.next()) {
      const isWord = /^\w/.test(tokens.ahead);
      if (isWord && wasWord) throw tokens.unexpected(";");
      wasWord = isWord;
    }
    if (text === "") throw tokens.unexpected("a value");
    return text;
  }

  /** Gives the text in its braces. */
  #passBlock(): string {
    this.#passUntil("{");
    this.#tokens.expect("{");
    const text = this.#passUntil("}");
    this.#tokens.expect("}");
    return text;
  }

  /** Gives the text up to one of `ends` that stands in no brackets. */
  #passUntil(...ends: string[]): string {
    const tokens = this.#tokens;
    let text = "";
    for (let depth = 0; depth > 0 || !ends.includes(tokens.ahead); text += tokens.next()) {
      depth += Number(OPENERS.has(tokens.ahead)) - Number(CLOSERS.has(tokens.ahead));
      if (depth < 0 || tokens.ahead === "") throw tokens.unexpected(ends.join(" or "));
    }
    return text;
  }
}

const emptyMessage = (name: string): Message => ({
  name,
  fields: [],
  nested: [],
  enums: [],
  isMapEntry: false,
});

const plainField = (name: string, number: number, type: Field["type"]): Field => ({
  name,
  number,
  type,
  isRepeated: false,
  isRequired: false,
  isDelimited: false,
  hasPresence: false,
  oneof: undefined,
});
