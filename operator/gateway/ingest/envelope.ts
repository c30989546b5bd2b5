import { sameBytes } from "../../runtime/bytes.ts";
import { Field } from "../../sql/json/fields.ts";
import { decodeString } from "../../sql/json/text.ts";
import { CLOSE_OBJECT, COLON, COMMA, QUOTE, skipPlain, skipSpace } from "../../sql/json/tokens.ts";
import { EXTENSION_NAME, isTime, MEMBERS, SPEC_VERSION, type Member } from "./cloud-event.ts";
import { FORMATS } from "./conformance.ts";
import { skipMark, skipString, skipValue } from "./json-walk.ts";

const ROOT = new Field(-1, "");
for (const [slot, name] of MEMBERS.entries()) ROOT.add(name, slot);

const slotOf = (name: Member): number => MEMBERS.indexOf(name);
const bitsOf = (...names: Member[]): number => names.reduce((bits, name) => bits | (1 << slotOf(name)), 0);

export const SUBJECT = slotOf("subject");
export const TIME = slotOf("time");
const VERSION = slotOf("specversion");
const DATA = slotOf("data");
const REQUIRED = bitsOf("specversion", "id", "source", "type");
const NEEDS_A_CLOSER_LOOK = bitsOf("data_base64");
const VERSION_TEXT = Buffer.from(JSON.stringify(SPEC_VERSION));
/** Nearly every event has the values of the one before, so the last that held is kept. */
const FORMATTED = (["source", "dataschema", "datacontenttype"] as const).map((name) => ({
  slot: slotOf(name),
  holds: FORMATS[name].holds,
  last: Buffer.alloc(0),
}));
const MAX_KEPT_BYTES = 1024;

/** One event's members, found in one pass that also checks its JSON. It is used again for each event. */
export class Envelope {
  /** By slot: where the member's value is. Of a repeated member the last counts, as it does in queries. */
  readonly starts = new Int32Array(MEMBERS.length);
  readonly ends = new Int32Array(MEMBERS.length);
  /** Whether the event is plainly valid: most are, and need no object made. The schema judges the others. */
  isPlain = true;
  /** The member whose value is being read, by the place of its name. -1 between members. */
  reading = -1;
  #present = 0;

  has(slot: number): boolean {
    return (this.#present & (1 << slot)) !== 0;
  }

  /** Reads the object that starts at `start`, and returns the position after it. */
  read(bytes: Buffer, start: number): number {
    this.#present = 0;
    this.isPlain = true;
    let at = skipSpace(bytes, start + 1);
    if (bytes[at] !== CLOSE_OBJECT) {
      while (bytes[(at = skipSpace(bytes, this.#member(bytes, at)))] !== CLOSE_OBJECT)
        at = skipMark(bytes, at, COMMA);
    }
    this.isPlain &&= this.#hasPlainAttributes(bytes);
    return at + 1;
  }

  #member(bytes: Buffer, nameStart: number): number {
    const nameEnd = skipString(bytes, nameStart);
    const slot =
      ROOT.named(bytes, nameStart + 1, nameEnd - 1)?.slot ?? this.#otherName(bytes, nameStart, nameEnd);
    const start = skipMark(bytes, nameEnd, COLON);
    let end = bytes[start] === QUOTE ? skipPlain(bytes, start + 1) + 1 : start;
    // Anything but a non-empty string of ASCII without escapes.
    if (end <= start + 2 || bytes[end - 1] !== QUOTE) {
      this.reading = nameStart;
      end = skipValue(bytes, start, 1);
      this.reading = -1;
      if (slot !== DATA) this.isPlain = false;
    }
    if (slot >= 0) {
      this.#present |= 1 << slot;
      this.starts[slot] = start;
      this.ends[slot] = end;
    }
    return end;
  }

  /** The slot of a known name that is written with escapes, or -1 for an extension. */
  #otherName(bytes: Buffer, start: number, end: number): number {
    const name = decodeString(bytes, start, end);
    if (!EXTENSION_NAME.test(name)) this.isPlain = false;
    return ROOT.children.get(name)?.slot ?? -1;
  }

  #hasPlainAttributes(bytes: Buffer): boolean {
    const { starts, ends } = this;
    return (
      (this.#present & (REQUIRED | NEEDS_A_CLOSER_LOOK)) === REQUIRED &&
      sameBytes(bytes, starts[VERSION] ?? 0, ends[VERSION] ?? 0, VERSION_TEXT) &&
      (!this.has(TIME) || isTime(bytes.toString("latin1", (starts[TIME] ?? 0) + 1, (ends[TIME] ?? 0) - 1))) &&
      this.#meetsFormats(bytes)
    );
  }

  #meetsFormats(bytes: Buffer): boolean {
    for (const format of FORMATTED) {
      const [start, end] = [(this.starts[format.slot] ?? 0) + 1, (this.ends[format.slot] ?? 0) - 1];
      if (!this.has(format.slot) || sameBytes(bytes, start, end, format.last)) continue;
      if (!format.holds(bytes.toString("latin1", start, end))) return false;
      if (end - start <= MAX_KEPT_BYTES) format.last = Buffer.from(bytes.subarray(start, end));
    }
    return true;
  }
}
