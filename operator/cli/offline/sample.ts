/** What some rows have in common, from which a schema is proposed. */
import { decimalIn, itemsIn, kindOf, membersIn, textIn } from "../../formats/encoding.ts";
import { MIN_INSTANT_MS } from "../../formats/logical-types.ts";
import { Decimal } from "../../runtime/decimal.ts";
import { MAX_INSTANT_MS, parseInstant } from "../../runtime/time.ts";

const MAX_NANOS_MS = 2 ** 63 / 1e6 - 1;

export type Kind = "boolean" | "long" | "decimal" | "date" | "timestamp" | "string" | "array" | "object";

export class Sample {
  readonly #kinds = new Set<Kind>();
  readonly members = new Map<string, Sample>();
  items: Sample | undefined;
  /** The most digits that a number has had before and after its point, and a time after its seconds. */
  readonly digits = { whole: 0, scale: 0, fraction: 0 };
  /** Whether there has been a null, a number that a double would round, or a time too far off to count in nanoseconds. */
  readonly has = { null: false, longNumber: false, farTime: false };

  add(json: Buffer): void {
    const kind = kindOf(json);
    if (kind === "null") this.has.null = true;
    else if (kind === "a boolean") this.#kinds.add("boolean");
    else if (kind === "a number") this.#addNumber(json);
    else if (kind === "text") this.#addText(textIn(json));
    else if (kind === "an array") {
      this.#kinds.add("array");
      this.items ??= new Sample();
      for (const item of itemsIn(json)) this.items.add(item);
    } else {
      this.#kinds.add("object");
      for (const [name, member] of membersIn(json)) {
        const sample = this.members.get(name) ?? new Sample();
        this.members.set(name, sample);
        sample.add(member);
      }
    }
  }

  /** The fewest that take every value. Where there has been only null, text is as good a guess as any. */
  get kinds(): Kind[] {
    const kinds = new Set(this.#kinds);
    if (kinds.has("decimal")) kinds.delete("long");
    if (kinds.size === 0 || (kinds.has("date") && kinds.has("timestamp"))) kinds.add("string");
    if (kinds.has("string")) for (const time of ["date", "timestamp"] as const) kinds.delete(time);
    return [...kinds].sort();
  }

  #addNumber(json: Buffer): void {
    const number = decimalIn(json);
    const { units, scale, wholeDigits } = number;
    const nearest = Decimal.parse(String(Number(json.toString())));
    this.has.longNumber ||= typeof nearest === "string" || nearest.compare(number) !== 0;
    this.#kinds.add(scale === 0 && BigInt.asIntN(64, units) === units ? "long" : "decimal");
    this.digits.whole = Math.max(this.digits.whole, wholeDigits);
    this.digits.scale = Math.max(this.digits.scale, scale);
  }

  #addText(text: string): void {
    const [, time, fraction = ""] =
      /^\d{4}-\d\d-\d\d(T[\d:]{8}(?:\.(\d{1,9}))?(?:Z|[+-]\d\d:\d\d))?$/.exec(text) ?? [];
    const ms = time !== undefined || text.length === 10 ? parseInstant(text) : undefined;
    // A leap second, or a time outside the years 1 to 9999, would not come back as it was.
    const isInstant =
      ms !== undefined && ms >= MIN_INSTANT_MS && ms <= MAX_INSTANT_MS && !text.includes(":60");
    this.has.farTime ||= isInstant && Math.abs(ms) > MAX_NANOS_MS;
    this.#kinds.add(!isInstant ? "string" : time === undefined ? "date" : "timestamp");
    this.digits.fraction = Math.max(this.digits.fraction, fraction.length);
  }
}
