/**
 * From Protobuf's binary encoding to JSON. A field may come anywhere and many times, so one pass notes where each of the
 * selected ones first and last stands, and a second writes them in the order of the schema.
 */
import { budget } from "../../sql/budget.ts";
import { membersOf } from "../../sql/json/text.ts";
import {
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
} from "../../sql/json/tokens.ts";
import { damaged, type Decoding, type Integer } from "../decoding.ts";
import { NULL } from "../encoding.ts";
import { lazily, type Decode, type Selection } from "../schema.ts";
import {
  isMap,
  isMessage,
  WIRE,
  wireTypeOf,
  type Enum,
  type Field,
  type Message,
  type Scalar,
} from "./types.ts";
import { FOLDINGS } from "./well-known.ts";

const ABSENT = -1;
/** A field is found in a list, unless its number is so many times the count of the fields. */
const SPARSENESS = 8;
const WORK_PER_FOLDING = 2000;

/** `first` and `last` are where its tags stand, or `ABSENT`. */
type Write = (io: Decoding, first: number, last: number) => void;

/** A message ends where `io` does. */
export function messageDecoders(selection: Selection): (message: Message) => Decode {
  const compiler = new Compiler();
  return (message) => compiler.message(message, selection);
}

class Compiler {
  readonly #bySelection = new Map<Selection, (type: Message) => Decode>();
  readonly #enums = lazily(enumeration);

  message(type: Message, given: Selection): Decode {
    const selection = FOLDINGS.has(type.name) || type.isMapEntry ? undefined : given;
    const compile = this.#bySelection.get(selection) ?? lazily((it: Message) => this.#fields(it, selection));
    this.#bySelection.set(selection, compile);
    return compile(type);
  }

  #fields({ name, fields, isMapEntry }: Message, selection: Selection): Decode {
    const wanted = fields.filter((it) => selection?.has(it.name) !== false);
    const locate = compileLocator(fields, wanted);
    const steps = wanted.map((field, at) => ({
      prefix: Buffer.from(`${at === 0 ? "" : ","}${JSON.stringify(field.name)}:`),
      write: this.#writer(field, selection?.get(field.name), isMapEntry),
    }));
    const folding = FOLDINGS.get(name);
    return (io) => {
      const { out, end } = io;
      const start = out.length;
      io.enter(steps.length);
      const places = locate(io);
      if (!isMapEntry) out.byte(OPEN_OBJECT);
      for (let at = 0; at < steps.length; at++) {
        const { prefix, write } = steps[at] as (typeof steps)[number];
        if (!isMapEntry) out.copy(prefix);
        write(io, places[2 * at] ?? ABSENT, places[2 * at + 1] ?? ABSENT);
        if (isMapEntry && at === 0) endKey(io, start);
      }
      if (!isMapEntry) out.byte(CLOSE_OBJECT);
      io.at = end;
      io.count(0);
      io.leave();
      if (folding === undefined) return;
      budget.spendWork(WORK_PER_FOLDING);
      const folded = Buffer.from(folding.fold(membersOf(out.bytes.subarray(start, out.length))));
      out.length = start;
      out.copy(folded);
    };
  }

  #writer(field: Field, selection: Selection, isInMap: boolean): Write {
    const { type, isRepeated, hasPresence } = field;
    if (isMessage(type)) {
      const decode = this.message(type, isRepeated ? undefined : selection);
      return isRepeated ? repeated(field, (io) => sized(io, decode)) : merged(field, decode, isInMap);
    }
    const read = typeof type === "string" ? SCALAR_READERS[type] : this.#enums(type as Enum);
    if (isRepeated) return repeated(field, read);
    const absent = hasPresence ? NULL : defaultOf(type as Scalar | Enum);
    return (io, _first, last) => {
      if (last === ABSENT) return io.constant(absent);
      io.at = last;
      io.varint();
      read(io);
    };
  }
}

/** Gives two places for each wanted field. Of a `oneof`, only the member that came last has any. */
function compileLocator(fields: Field[], wanted: Field[]): (io: Decoding) => number[] {
  const slots = new Map(wanted.map((field, slot) => [field, slot]));
  const oneofs = new Map([...new Set(fields.flatMap(({ oneof }) => oneof ?? []))].map((it, at) => [it, at]));
  const entries = fields.map((field) => ({
    number: field.number,
    wire: wireTypeOf(field.type),
    mayBePacked: field.isRepeated,
    slot: slots.get(field) ?? ABSENT,
    chosenAt: field.oneof === undefined ? ABSENT : 2 * wanted.length + (oneofs.get(field.oneof) ?? 0),
  }));
  const byNumber = new Map(entries.map((entry) => [entry.number, entry]));
  const highest = entries.reduce((most, { number }) => Math.max(most, number), 0);
  const dense = Array.from({ length: Math.min(highest, SPARSENESS * fields.length) + 1 }, (_, it) =>
    byNumber.get(it),
  );
  const blank = new Array<number>(2 * wanted.length + oneofs.size).fill(ABSENT);
  return (io) => {
    const places = blank.slice();
    io.count(oneofs.size);
    while (io.at < io.end) {
      const { at } = io;
      const tag = tagIn(io);
      const entry = tag >>> 3 < dense.length ? dense[tag >>> 3] : byNumber.get(tag >>> 3);
      skip(io, tag);
      if (entry === undefined) continue;
      const { wire, mayBePacked, slot, chosenAt } = entry;
      // The schema is the writer's own, so this is no field of another version.
      if ((tag & 7) !== wire && !(mayBePacked && (tag & 7) === WIRE.sized))
        throw damaged(`the field ${entry.number} is not of its type`);
      if (chosenAt !== ABSENT) {
        const rival = places[chosenAt] ?? ABSENT;
        if (rival !== ABSENT && rival !== slot) places[2 * rival] = places[2 * rival + 1] = ABSENT;
        places[chosenAt] = slot;
      }
      if (slot === ABSENT) continue;
      if (places[2 * slot] === ABSENT) places[2 * slot] = at;
      places[2 * slot + 1] = at;
    }
    return places;
  };
}

function tagIn(io: Decoding): number {
  const tag = io.varint();
  if (tag < 8 || tag >= 2 ** 32) throw damaged("a field has no valid number");
  return Number(tag);
}

function skip(io: Decoding, tag: number): void {
  const wire = tag & 7;
  io.count(1);
  if (wire === WIRE.varint) io.skipVarint();
  else if (wire === WIRE.sized) io.take(io.varint());
  else if (wire === WIRE.fixed32 || wire === WIRE.fixed64) io.take(wire === WIRE.fixed32 ? 4 : 8);
  else throw damaged("a field has no valid type");
}

/** Runs `decode` on the bytes whose length comes next. */
function sized(io: Decoding, decode: Decode): void {
  const { end } = io;
  const start = io.take(io.varint());
  io.end = io.at;
  io.at = start;
  decode(io);
  io.end = end;
}

function eachOccurrence(
  io: Decoding,
  { number }: Field,
  first: number,
  last: number,
  visit: (wire: number) => void,
): void {
  for (io.at = first; first !== ABSENT && io.at <= last;) {
    const tag = tagIn(io);
    if (tag >>> 3 === number) visit(tag & 7);
    else skip(io, tag);
  }
}

function repeated(field: Field, read: Decode): Write {
  const [open, close] = isMap(field) ? [OPEN_OBJECT, CLOSE_OBJECT] : [OPEN_ARRAY, CLOSE_ARRAY];
  const own = wireTypeOf(field.type);
  const item: Decode = (io) => {
    read(io);
    io.out.byte(COMMA);
    io.count(1);
  };
  const packed: Decode = (io) => {
    while (io.at < io.end) item(io);
  };
  return (io, first, last) => {
    io.out.byte(open);
    const start = io.out.length;
    eachOccurrence(io, field, first, last, (wire) => (wire === own ? item(io) : sized(io, packed)));
    if (io.out.length > start) io.out.length--;
    io.out.byte(close);
  };
}

/** A message that comes several times is the merger of them, which is their concatenation. */
function merged(field: Field, decode: Decode, isInMap: boolean): Write {
  return (io, first, last) => {
    if (first === ABSENT && !isInMap) return io.ascii("null");
    if (first === last && first !== ABSENT) {
      io.at = first;
      io.varint();
      return sized(io, decode);
    }
    const [{ bytes, end }, parts] = [io, [] as Buffer[]];
    eachOccurrence(io, field, first, last, () => parts.push(bytes.subarray(io.take(io.varint()), io.at)));
    io.bytes = Buffer.concat(parts);
    [io.at, io.end] = [0, io.bytes.length];
    io.count(io.end >> 4);
    decode(io);
    [io.bytes, io.end] = [bytes, end];
  };
}

/** A map's key that is a number or a boolean becomes text. */
function endKey(io: Decoding, start: number): void {
  const { out } = io;
  if (out.bytes[start] !== QUOTE) {
    const key = JSON.stringify(out.bytes.toString("utf8", start, out.length));
    out.length = start;
    out.text(key);
  }
  out.byte(COLON);
}

const signed = (bits: number, value: Integer): Integer =>
  typeof value === "number" ? (bits === 32 ? value | 0 : value) : BigInt.asIntN(bits, value);

/** A number that the enum does not name stays a number. Of several names for one, the first counts. */
function enumeration({ values }: Enum): Decode {
  const names = new Map(
    values.toReversed().map(([name, number]) => [number, Buffer.from(JSON.stringify(name))]),
  );
  return (io) => {
    const number = Number(signed(32, io.varint()));
    const name = names.get(number);
    if (name === undefined) io.integer(number);
    else io.constant(name);
  };
}

/** An enum that many fields name has its default spelt out once. */
const defaults = new WeakMap<Enum, Buffer>();

function defaultOf(type: Scalar | Enum): Buffer {
  if (typeof type === "string")
    return Buffer.from(type === "bool" ? "false" : type === "string" || type === "bytes" ? '""' : "0");
  const json = defaults.get(type) ?? Buffer.from(JSON.stringify(type.values[0]?.[0] ?? 0));
  defaults.set(type, json);
  return json;
}

const SCALAR_READERS: Record<Scalar, Decode> = {
  double: (io) => io.double(io.bytes.readDoubleLE(io.take(8))),
  float: (io) => io.float(io.bytes.readFloatLE(io.take(4))),
  int32: (io) => io.integer(signed(32, io.varint())),
  int64: (io) => io.integer(signed(64, io.varint())),
  uint32: (io) => io.integer(Number(signed(32, io.varint())) >>> 0),
  uint64: (io) => io.integer(io.varint()),
  sint32: (io) => io.integer(io.zigzag()),
  sint64: (io) => io.integer(io.zigzag()),
  fixed32: (io) => io.integer(io.bytes.readUInt32LE(io.take(4))),
  fixed64: (io) => io.integer(io.bytes.readBigUInt64LE(io.take(8))),
  sfixed32: (io) => io.integer(io.bytes.readInt32LE(io.take(4))),
  sfixed64: (io) => io.integer(io.bytes.readBigInt64LE(io.take(8))),
  bool: (io) => io.ascii(io.varint() > 0 ? "true" : "false"),
  string: (io) => io.string(io.varint()),
  bytes: (io) => io.base64(io.varint()),
};
