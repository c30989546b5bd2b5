/** From Avro's binary encoding to JSON. What is not selected is passed over, and only its lengths are checked. */
import { CLOSE_ARRAY, CLOSE_OBJECT, COLON, COMMA, OPEN_ARRAY, OPEN_OBJECT } from "../../sql/json/tokens.ts";
import { foldDecimal, jsonIn, type DataType, type RecordType } from "../data-type.ts";
import { damaged, type Decoding } from "../decoding.ts";
import { lazily, type Decode, type Selection } from "../schema.ts";

const NOTHING: Decode = () => undefined;
const SKIP_VARINT: Decode = (io) => io.skipVarint();
const SKIP_SIZED: Decode = (io) => void io.take(io.zigzag());
const BOOLEANS = ["false", "true"];

export function compileAvroDecoder(root: DataType, selection: Selection): Decode {
  const decode = new Compiler().reader(root, selection);
  return (io) => {
    decode(io);
    io.count(0);
    if (io.at < io.end) throw damaged("there are bytes after its end");
  };
}

class Compiler {
  readonly #whole = lazily((type: RecordType) => this.#record(type, undefined));
  readonly #skipped = lazily(({ fields }: RecordType): Decode => {
    const skippers = fields.map(({ type }) => this.#skipper(type));
    return (io) => {
      io.enter(skippers.length);
      for (const skip of skippers) skip(io);
      io.leave();
    };
  });
  readonly #parts = new Map<Selection, (type: RecordType) => Decode>();

  reader(type: DataType, selection: Selection): Decode {
    switch (type.kind) {
      case "null":
        return (io) => io.ascii("null");
      case "boolean":
        return (io) => io.ascii(choose(BOOLEANS, io.bytes[io.take(1)] ?? 0, "a boolean"));
      case "int":
      case "long": {
        const { logical } = type;
        return logical ? (io) => io.ascii(logical.toJson(io.zigzag())) : (io) => io.integer(io.zigzag());
      }
      case "float":
        return (io) => io.float(io.bytes.readFloatLE(io.take(4)));
      case "double":
        return (io) => io.double(io.bytes.readDoubleLE(io.take(8)));
      case "bytes": {
        const { size, logical } = type;
        if (!logical) return (io) => io.base64(size ?? io.zigzag());
        const { scale = 0 } = logical;
        return (io) => {
          const length = size ?? io.zigzag();
          if (!io.smallDecimal(length, scale)) io.ascii(logical.toJson(io.bytes, io.take(length), io.at));
        };
      }
      case "string":
        return type.isJson ? readJsonColumn : (io) => io.string(io.zigzag());
      case "enum": {
        const symbols = namesOf(type.symbols);
        return (io) => io.constant(choose(symbols, io.zigzag(), "an enum"));
      }
      case "array":
      case "map":
        return collection(type.kind, this.reader(type.items, undefined));
      case "union":
        return union(type.branches.map((it) => this.reader(it, selection)));
      case "record":
        return selection === undefined || type.isDecimal ? this.#whole(type) : this.#part(selection)(type);
    }
  }

  #part(selection: Selection): (type: RecordType) => Decode {
    const part = this.#parts.get(selection) ?? lazily((type: RecordType) => this.#record(type, selection));
    this.#parts.set(selection, part);
    return part;
  }

  #record({ fields, isDecimal }: RecordType, selection: Selection): Decode {
    let count = 0;
    const steps = fields.map(({ name, type }) =>
      selection?.has(name) === false
        ? { prefix: undefined, run: this.#skipper(type) }
        : {
            prefix: Buffer.from(`${count++ === 0 ? "" : ","}${JSON.stringify(name)}:`),
            run: this.reader(type, selection?.get(name)),
          },
    );
    return (io) => {
      const start = io.out.length;
      io.enter(steps.length);
      io.out.byte(OPEN_OBJECT);
      for (const { prefix, run } of steps) {
        if (prefix !== undefined) io.out.copy(prefix);
        run(io);
      }
      io.out.byte(CLOSE_OBJECT);
      io.count(0);
      io.leave();
      if (isDecimal) foldDecimal(io, start);
    };
  }

  #skipper(type: DataType): Decode {
    switch (type.kind) {
      case "null":
        return NOTHING;
      case "boolean":
      case "float":
      case "double": {
        const size = { boolean: 1, float: 4, double: 8 }[type.kind];
        return (io) => void io.take(size);
      }
      case "int":
      case "long":
      case "enum":
        return SKIP_VARINT;
      case "bytes":
      case "string": {
        const size = "size" in type ? type.size : undefined;
        return size === undefined ? SKIP_SIZED : (io) => void io.take(size);
      }
      case "array":
      case "map": {
        const skip = this.#skipper(type.items);
        const entry: Decode = (io) => {
          io.take(io.zigzag());
          skip(io);
        };
        const item = type.kind === "map" ? entry : skip;
        return (io) => eachItem(io, item);
      }
      case "union":
        return union(type.branches.map((it) => this.#skipper(it)));
      case "record":
        return this.#skipped(type);
    }
  }
}

/** An enum that many fields name is spelt out once. */
const spelt = new WeakMap<string[], Buffer[]>();

function namesOf(symbols: string[]): Buffer[] {
  const names = spelt.get(symbols) ?? symbols.map((it) => Buffer.from(JSON.stringify(it)));
  spelt.set(symbols, names);
  return names;
}

function choose<Choice>(choices: readonly Choice[], index: number | bigint, what: string): Choice {
  const choice = choices[Number(index)];
  if (choice === undefined) throw damaged(`${what} has none of its values`);
  return choice;
}

const union =
  (branches: Decode[]): Decode =>
  (io) =>
    choose(branches, io.zigzag(), "a union")(io);

function collection(kind: "array" | "map", read: Decode): Decode {
  const [open, close] = kind === "map" ? [OPEN_OBJECT, CLOSE_OBJECT] : [OPEN_ARRAY, CLOSE_ARRAY];
  const item: Decode = (io) => {
    if (kind === "map") io.string(io.zigzag());
    if (kind === "map") io.out.byte(COLON);
    read(io);
    io.out.byte(COMMA);
    io.count(0);
  };
  return (io) => {
    io.out.byte(open);
    const start = io.out.length;
    eachItem(io, item);
    if (io.out.length > start) io.out.length--;
    io.out.byte(close);
  };
}

/** Items come in blocks. One with a negative count has its size in bytes too. */
function eachItem(io: Decoding, visit: Decode): void {
  io.enter(0);
  for (let count; (count = Number(io.zigzag())) !== 0;) {
    if (count < 0) io.varint();
    io.count(Math.abs(count));
    for (let left = Math.abs(count); left > 0; left--) visit(io);
  }
  io.leave();
}

function readJsonColumn(io: Decoding): void {
  const length = io.zigzag();
  const start = io.take(length);
  const json = jsonIn(io.bytes.subarray(start, io.at));
  if (json !== undefined) return io.out.copy(json);
  io.at = start;
  io.string(length);
}
