/** The types that Avro, Kafka Connect and Debezium lay over integers and bytes, and the JSON that stands for each. */
import { Decimal, MAX_DIGITS, ten } from "../runtime/decimal.ts";
import { DAY_MS, MAX_INSTANT_MS, parseInstant } from "../runtime/time.ts";
import { budget } from "../sql/budget.ts";
import { damaged, Decoding, type Integer } from "./decoding.ts";
import { decimalIn, kindOf, Misfit, textIn, unitsIn } from "./encoding.ts";
import { SchemaError } from "./schema.ts";

export const MIN_INSTANT_MS = Date.parse("0001-01-01T00:00:00Z");
/** Room for `MAX_DIGITS` on either side of the point. */
const MAX_DECIMAL_BYTES = MAX_DIGITS;
const WORK_PER_VALUE = 1000;
/** What Debezium makes of PostgreSQL's infinite timestamps. */
const INFINITIES = new Map([
  [9223372036825200000n, '"infinity"'],
  [-9223372036832400000n, '"-infinity"'],
]);

export interface OverInteger {
  toJson(value: Integer): string;
  fromText(text: string): bigint;
}

export interface OverBytes {
  /** Of a decimal. */
  scale?: number;
  toJson(bytes: Buffer, start: number, end: number): string;
  fromJson(json: Buffer): Buffer;
}

/** A number is taken as it is. So a time outside the years 1 to 9999, which stays one, can be written back. */
export const integerIn = (json: Buffer, type: OverInteger | undefined): bigint =>
  type && kindOf(json) !== "a number" ? type.fromText(textIn(json)) : unitsIn(json, 0);

function split(value: Integer, digits: number): [seconds: number, fraction: string] {
  budget.spendWork(WORK_PER_VALUE);
  if (typeof value === "number" && value >= 0) {
    const fraction = value % 10 ** digits;
    return [(value - fraction) / 10 ** digits, `.${String(fraction).padStart(digits, "0")}`];
  }
  const unit = ten(digits);
  const fraction = ((BigInt(value) % unit) + unit) % unit;
  return [Number((BigInt(value) - fraction) / unit), `.${String(fraction).padStart(digits, "0")}`];
}

const TWO_DIGITS = Array.from({ length: 60 }, (_, it) => String(it).padStart(2, "0"));
const padded = (value: number): string => TWO_DIGITS[Math.floor(value)] ?? String(Math.floor(value));
const clockOf = (seconds: number): string =>
  `${padded(seconds / 3600)}:${padded((seconds / 60) % 60)}:${padded(seconds % 60)}`;

/** `toISOString` takes several times as long. */
function dayOf(days: number): string {
  const date = new Date(days * DAY_MS);
  const year = String(date.getUTCFullYear()).padStart(4, "0");
  return `${year}-${padded(date.getUTCMonth() + 1)}-${padded(date.getUTCDate())}`;
}

function fractionIn(text: string, digits: number): bigint {
  const fraction = /\.(\d+)/.exec(text)?.[1] ?? "";
  if (/[1-9]/.test(fraction.slice(digits)))
    throw new Misfit(`it has more than ${digits} decimal places of a second`);
  return BigInt(fraction.slice(0, digits).padEnd(digits, "0"));
}

const isWritable = (ms: number): boolean => ms >= MIN_INSTANT_MS && ms <= MAX_INSTANT_MS;

function instantIn(text: string, digits: number, needed: string): bigint {
  budget.spendWork(2 * WORK_PER_VALUE);
  const ms = parseInstant(text);
  if (ms === undefined) throw new Misfit(`it is not ${needed}`);
  return BigInt(Math.floor(ms / 1000)) * ten(digits) + fractionIn(text, digits);
}

export const DATE: OverInteger = {
  toJson(days) {
    budget.spendWork(WORK_PER_VALUE);
    return isWritable(Number(days) * DAY_MS) ? `"${dayOf(Number(days))}"` : String(days);
  },
  fromText: (text) =>
    instantIn(text.length === 10 ? text : "", 0, "a date such as 2026-03-15; cast it with ::date") / 86_400n,
};

export const timestamp = (digits: number, zone = "Z"): OverInteger => ({
  toJson(value) {
    const [seconds, fraction] = split(value, digits);
    if (!isWritable(seconds * 1000)) return (digits < 9 && INFINITIES.get(BigInt(value))) || String(value);
    const days = Math.floor(seconds / 86_400);
    return `"${dayOf(days)}T${clockOf(seconds - days * 86_400)}${fraction}${zone}"`;
  },
  fromText: (text) =>
    INFINITIES.entries().find(([, json]) => digits < 9 && json === `"${text}"`)?.[0] ??
    instantIn(text, digits, "an RFC 3339 time"),
});

/** Its hours may pass 23, as in MySQL. */
export const time = (digits: number): OverInteger => ({
  toJson(value) {
    const [seconds, fraction] = split(value < 0 ? -value : value, digits);
    return `"${value < 0 ? "-" : ""}${clockOf(seconds)}${fraction}"`;
  },
  fromText(text) {
    const [, sign, hours, minutes, seconds] =
      /^(-?)(\d{2,12}):([0-5]\d):([0-5]\d)(?:\.\d+)?$/.exec(text) ?? [];
    if (hours === undefined) throw new Misfit("it is not a time of day such as 09:30:00");
    const whole = BigInt(hours) * 3600n + BigInt(Number(minutes) * 60 + Number(seconds));
    return (sign ? -1n : 1n) * (whole * ten(digits) + fractionIn(text, digits));
  },
});

/** In the spelling of ISO 8601, which `::interval` reads. */
export const duration = (digits: number): OverInteger => ({
  toJson(value) {
    budget.spendWork(WORK_PER_VALUE);
    return `"PT${new Decimal(BigInt(value), digits).toString()}S"`;
  },
  fromText(text) {
    const [, sign, whole] = /^PT(-?)(\d{1,20})(?:\.\d+)?S$/.exec(text) ?? [];
    if (whole === undefined) throw new Misfit("it is not a number of seconds such as PT1.5S");
    return (sign ? -1n : 1n) * (BigInt(whole) * ten(digits) + fractionIn(text, digits));
  },
});

/** From two's complement, the high byte first. */
export function decimalJson(bytes: Buffer, start: number, end: number, scale: number): string {
  const length = end - start;
  if (!Number.isInteger(scale)) throw damaged("a decimal's scale is no whole number");
  if (length > MAX_DECIMAL_BYTES || Math.abs(scale) > MAX_DIGITS)
    throw damaged(`a decimal has more than the limit of ${MAX_DIGITS} digits`);
  budget.spendWork(300 + length * length);
  const units =
    length > 6
      ? BigInt.asIntN(8 * length, BigInt(`0x${bytes.toString("hex", start, end)}`))
      : length && bytes.readIntBE(start, length);
  if (scale <= 0) return String(scale === 0 ? units : BigInt(units) * ten(-scale));
  const digits = String(units < 0 ? -units : units).padStart(scale + 1, "0");
  return `${units < 0 ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** In `size` bytes, or as few as will do. */
export function twosComplement(units: bigint, size?: number): Buffer {
  const least = ((units < 0n ? ~units : units).toString(2).length >> 3) + 1;
  if (size !== undefined && least > size) throw new Misfit(`it takes more than ${size} bytes`);
  const digits = BigInt.asUintN(8 * least, units).toString(16);
  const bytes = Buffer.alloc(size ?? least, units < 0n ? 255 : 0);
  bytes.write(digits.padStart(2 * least, "0"), bytes.length - least, "hex");
  return bytes;
}

/** Kafka Connect's parameters are all text. */
const numberOf = (given: unknown): number =>
  typeof given === "number" || typeof given === "string" ? Number(given) : NaN;

export function decimal(scale: unknown, precision: unknown, size?: number): OverBytes {
  const [places, most] = [numberOf(scale ?? 0), numberOf(precision)];
  if (!Number.isInteger(places) || Math.abs(places) > MAX_DIGITS)
    throw new SchemaError(`a decimal's scale is no whole number up to ${MAX_DIGITS}`);
  return {
    scale: places,
    toJson: (bytes, start, end) => decimalJson(bytes, start, end, places),
    fromJson(json) {
      const units = unitsIn(json, places);
      if (String(units < 0n ? -units : units).length > most)
        throw new Misfit(`it has more than ${most} digits`);
      return twosComplement(units, size);
    },
  };
}

/** Avro's `big-decimal`: the units as bytes of their own, and then the scale. */
export const BIG_DECIMAL: OverBytes = {
  toJson(bytes, start, end) {
    budget.spendWork(WORK_PER_VALUE);
    const io = new Decoding().open(bytes, start, end);
    return decimalJson(bytes, io.take(io.zigzag()), io.at, Number(io.zigzag()));
  },
  fromJson(json) {
    const [{ units, scale }, { out }] = [decimalIn(json), new Decoding()];
    const bytes = twosComplement(units);
    out.varint(bytes.length);
    out.copy(bytes);
    out.varint(scale);
    return out.view();
  },
};

export const UUID: OverBytes = {
  toJson: (bytes, start, end) =>
    `"${bytes.toString("hex", start, end).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-")}"`,
  fromJson(json) {
    const text = textIn(json);
    if (!/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text)) throw new Misfit("it is not a UUID");
    return Buffer.from(text.replaceAll("-", ""), "hex");
  },
};

/** Avro's `duration`: months, days and milliseconds. */
export const CALENDAR_DURATION: OverBytes = {
  toJson(bytes, start) {
    const [months = 0, days = 0, ms = 0] = [0, 4, 8].map((at) => bytes.readUInt32LE(start + at));
    return `"P${months}M${days}DT${ms / 1000}S"`;
  },
  fromJson(json) {
    const [, months, days = "", rest] = /^P(\d{1,10})M(\d{1,10})D(T.*)$/.exec(textIn(json)) ?? [];
    if (months === undefined) throw new Misfit("it is not a duration such as P1M2DT3.5S");
    const parts = [BigInt(months), BigInt(days), duration(3).fromText(`P${rest ?? ""}`)];
    if (parts.some((part) => BigInt.asUintN(32, part) !== part)) throw new Misfit("it is out of range");
    return Buffer.from(Uint32Array.from(parts, Number).buffer);
  },
};

const CONNECT = "org.apache.kafka.connect.data.";
export const CONNECT_DECIMAL = `${CONNECT}Decimal`;
export const JSON_COLUMN = "io.debezium.data.Json";
/** A struct of `scale` and `value`. */
export const VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal";

/** By Avro's `logicalType`, or by the name of a Connect schema. */
export const OVER_INTEGERS: ReadonlyMap<unknown, OverInteger> = new Map(
  Object.entries({
    date: DATE,
    "time-millis": time(3),
    "time-micros": time(6),
    "timestamp-millis": timestamp(3),
    "timestamp-micros": timestamp(6),
    "timestamp-nanos": timestamp(9),
    "local-timestamp-millis": timestamp(3, ""),
    "local-timestamp-micros": timestamp(6, ""),
    "local-timestamp-nanos": timestamp(9, ""),
    [`${CONNECT}Date`]: DATE,
    [`${CONNECT}Time`]: time(3),
    [`${CONNECT}Timestamp`]: timestamp(3),
    "io.debezium.time.Date": DATE,
    "io.debezium.time.Time": time(3),
    "io.debezium.time.MicroTime": time(6),
    "io.debezium.time.NanoTime": time(9),
    "io.debezium.time.Timestamp": timestamp(3),
    "io.debezium.time.MicroTimestamp": timestamp(6),
    "io.debezium.time.NanoTimestamp": timestamp(9),
    "io.debezium.time.MicroDuration": duration(6),
    "io.debezium.time.NanoDuration": duration(9),
  }),
);
