/** The messages that a schema may import without a reference, and those of them that stand for one value. */
import { Decimal, ten } from "../../runtime/decimal.ts";
import { MAX_INSTANT_MS } from "../../runtime/time.ts";
import { decimalOfMembers } from "../data-type.ts";
import { damaged } from "../decoding.ts";
import { decimalIn, kindOf, Misfit, NULL, textIn, unitsIn, type JsonKind } from "../encoding.ts";
import * as logical from "../logical-types.ts";

const FIRST_NANOS = BigInt(logical.MIN_INSTANT_MS) * ten(6);
const END_NANOS = BigInt(MAX_INSTANT_MS + 1) * ten(6);

const WRAPPERS = Object.entries({
  ...{ Double: "double", Float: "float", Int64: "int64", UInt64: "uint64", Int32: "int32", UInt32: "uint32" },
  ...{ Bool: "bool", String: "string", Bytes: "bytes" },
});

export const WELL_KNOWN_FILES = [
  `syntax = "proto3"; package google.protobuf;
    message Timestamp { int64 seconds = 1; int32 nanos = 2; }
    message Duration { int64 seconds = 1; int32 nanos = 2; }
    message Any { string type_url = 1; bytes value = 2; }
    message Empty {}
    message FieldMask { repeated string paths = 1; }
    message Struct { map<string, Value> fields = 1; }
    message ListValue { repeated Value values = 1; }
    enum NullValue { NULL_VALUE = 0; }
    message Value {
      oneof kind {
        NullValue null_value = 1; double number_value = 2; string string_value = 3; bool bool_value = 4;
        Struct struct_value = 5; ListValue list_value = 6;
      }
    }
    ${WRAPPERS.map(([name, type]) => `message ${name}Value { ${type} value = 1; }`).join("\n")}`,
  `syntax = "proto3"; package google.type;
    message Date { int32 year = 1; int32 month = 2; int32 day = 3; }
    message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }
    message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }
    message LatLng { double latitude = 1; double longitude = 2; }`,
  `syntax = "proto3"; package confluent.type;
    message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
];

/** Between the members of a message and the one value. */
export interface Folding {
  fold(members: Map<string, Buffer>): Buffer | string;
  unfold(json: Buffer): Record<string, Buffer | string | number | bigint>;
}

const only = (name: string): Folding => ({
  fold: (members) => members.get(name) ?? NULL,
  unfold: (json) => ({ [name]: json }),
});

function wholeIn(members: Map<string, Buffer>, name: string): bigint {
  const text = String(members.get(name));
  if (!/^-?\d+$/.test(text)) throw damaged(`its schema has a well-known type without a whole number ${name}`);
  return BigInt(text);
}

/** With three, six or nine digits, as Protobuf's own JSON has them. A time that has no text is its number of seconds. */
function nanosJson(type: (digits: number) => logical.OverInteger, seconds: bigint, nanos: bigint): string {
  const digits = [3, 6].find((it) => nanos % ten(9 - it) === 0n) ?? 9;
  const units = seconds * ten(digits) + nanos / ten(9 - digits);
  const json = type(digits).toJson(units);
  return /^"[-P\d]/.test(json) ? json : new Decimal(units, digits).toString();
}

const nanosIn = (json: Buffer, type: (digits: number) => logical.OverInteger): bigint =>
  kindOf(json) === "a number" ? unitsIn(json, 9) : type(9).fromText(textIn(json));

const inSeconds = (type: (digits: number) => logical.OverInteger, isSigned: boolean): Folding => ({
  fold: (members) => nanosJson(type, wholeIn(members, "seconds"), wholeIn(members, "nanos")),
  unfold(json) {
    const all = nanosIn(json, type);
    // Readers refuse such a Timestamp. Most likely the number counts milliseconds.
    if (!isSigned && (all < FIRST_NANOS || all >= END_NANOS))
      throw new Misfit("it is outside the years 1 to 9999; a number counts seconds");
    const nanos = isSigned ? all % ten(9) : ((all % ten(9)) + ten(9)) % ten(9);
    return { seconds: (all - nanos) / ten(9), nanos };
  },
});

const VALUES: Record<JsonKind, string> = {
  null: "null_value",
  "a boolean": "bool_value",
  "a number": "number_value",
  text: "string_value",
  "an array": "list_value",
  "an object": "struct_value",
};

export const FOLDINGS: ReadonlyMap<string, Folding> = new Map(
  Object.entries<Folding>({
    ...Object.fromEntries(WRAPPERS.map(([name]) => [`google.protobuf.${name}Value`, only("value")])),
    "google.protobuf.Struct": only("fields"),
    "google.protobuf.ListValue": only("values"),
    "google.protobuf.Value": {
      fold: (members) =>
        [...members].find(([name, it]) => name !== VALUES.null && !it.equals(NULL))?.[1] ?? NULL,
      unfold: (json) => ({ [VALUES[kindOf(json)]]: kindOf(json) === "null" ? 0 : json }),
    },
    "google.protobuf.Timestamp": inSeconds(logical.timestamp, false),
    "google.protobuf.Duration": inSeconds(logical.duration, true),
    "google.type.Date": {
      fold(members) {
        const parts = ["year", "month", "day"].map((it) => String(wholeIn(members, it)));
        return `"${parts.map((it, at) => it.padStart(at === 0 ? 4 : 2, "0")).join("-")}"`;
      },
      unfold(json) {
        const text = textIn(json);
        // A zero stands for a part that is left out, as the year of a birthday may be.
        logical.DATE.fromText(text.replaceAll("-00", "-01"));
        const [year = 0, month = 0, day = 0] = text.split("-").map(Number);
        return { year, month, day };
      },
    },
    "google.type.TimeOfDay": {
      fold(members) {
        const minutes = wholeIn(members, "hours") * 60n + wholeIn(members, "minutes");
        return nanosJson(
          logical.time,
          minutes * 60n + wholeIn(members, "seconds"),
          wholeIn(members, "nanos"),
        );
      },
      unfold(json) {
        const all = nanosIn(json, logical.time);
        if (all < 0n || all > 86_400n * ten(9)) throw new Misfit("it is not a time of day such as 09:30:00");
        const whole = all / ten(9);
        return {
          hours: whole / 3600n,
          minutes: (whole / 60n) % 60n,
          seconds: whole % 60n,
          nanos: all % ten(9),
        };
      },
    },
    "confluent.type.Decimal": {
      fold: decimalOfMembers,
      unfold(json) {
        const { units, scale } = decimalIn(json);
        return { value: `"${logical.twosComplement(units).toString("base64")}"`, scale };
      },
    },
  }),
);
