/** Schemas and records that are made to cost the most, each with how it must end. The time of each goes to stderr. */
import { ByteWriter } from "../../../operator/runtime/bytes.ts";
import { writeVarint } from "../../../operator/formats/encoding.ts";
import {
  avro,
  connect,
  faultOf,
  hex,
  jsonSchema,
  namesAt,
  proto,
  proto3,
  read,
  readConnect,
  record,
  write,
} from "../../unit/codecs/codec.ts";

const each = <Item>(length: number, make: (at: number) => Item): Item[] =>
  Array.from({ length }, (_, at) => make(at));
const lines = (length: number, make: (at: number) => string): string => each(length, make).join("");
const fields = (length: number, type: unknown) => Object.fromEntries(each(length, (at) => [`f${at}`, type]));
const list = (length: number, item: string): string => `[${each(length, () => item)}]`;
const array = (items: unknown) => ({ type: "array", items });
const LONG = "a".repeat(400_000);
const [TAKEN, COSTLY, REFUSED] = ["no fault", "TooCostly", "SchemaError"];

function varint(value: number): Buffer {
  const out = new ByteWriter();
  writeVarint(out, value);
  return out.view();
}

const repeated = (count: number, item: string): Buffer => Buffer.alloc(count * hex(item).length, hex(item));
const avroItems = (count: number, item: string): Buffer =>
  Buffer.concat([varint(2 * count), repeated(count, item), hex("00")]);
const sized = (tag: string, body: Buffer): Buffer => Buffer.concat([hex(tag), varint(body.length), body]);
const first = (body: Buffer): Buffer => Buffer.concat([hex("00"), body]);

/** Each level has the one below twice. */
const doubling = (levels: number): unknown =>
  levels === 0 ? record("R0", {}) : record(`R${levels}`, { a: doubling(levels - 1), b: `R${levels - 1}` });

const refs = (keyword: string, last: unknown) => ({
  $ref: "#/$defs/0",
  $defs: [...each(60, (at) => ({ [keyword]: each(2, () => ({ $ref: `#/$defs/${at + 1}` })) })), last],
});

const TWINS = record("A", { x: ["A", record("B", { x: ["A", "B"] })] });

const BOMBS: Record<string, [outcome: string, work: () => unknown]> = {
  "Avro records that double": [COSTLY, () => read(avro(doubling(60)), "")],
  "Avro records that double, unread": [COSTLY, () => read(avro(doubling(60)), "", "other")],
  "a record that is its own field": [COSTLY, () => read(avro(record("R", { r: "R" })), "")],
  "a long symbol in many fields": [
    COSTLY,
    () =>
      read(
        avro(record("R", { e: { type: "enum", name: "E", symbols: [LONG] }, ...fields(20_000, "E") })),
        repeated(20_001, "00"),
      ),
  ],
  "a long name in many items": [
    COSTLY,
    () => read(avro(array(record("R", { [LONG]: "null" }))), "80897a 00"),
  ],
  "a long namespace": [REFUSED, () => avro({ ...record("R", fields(20_000, "R")), namespace: LONG })],
  "many long numbers": [
    COSTLY,
    () => read(avro(array("long")), avroItems(3_000_000, "ffffffffffffffffff01")),
  ],
  "many floats": [COSTLY, () => read(avro(array("float")), avroItems(3_000_000, "ffffff7e"))],
  "many days": [
    COSTLY,
    () =>
      read(
        avro(array(record("R", fields(2, { type: "long", logicalType: "timestamp-millis" })))),
        avroItems(1_000_000, "01 02"),
      ),
  ],
  "many wide decimals": [
    COSTLY,
    () =>
      read(
        avro(array({ type: "bytes", logicalType: "decimal", scale: -1000 })),
        avroItems(1_000_000, "0201"),
      ),
  ],
  "many big decimals": [
    COSTLY,
    () => read(avro(array({ type: "bytes", logicalType: "big-decimal" })), avroItems(3_000_000, "06020100")),
  ],
  "a long path through unions": [TAKEN, () => namesAt(avro(TWINS), ...each(200, () => "x"))],
  "a row that each branch refuses last": [
    COSTLY,
    () => write(avro(TWINS), `${'{"x":'.repeat(250)}1${"}".repeat(250)}`),
  ],
  "long text for many enums": [
    COSTLY,
    () =>
      write(
        avro(each(1400, (at) => ({ type: "enum", name: `E${at}`, symbols: [] }))),
        `"${"\\n".repeat(2_000_000)}"`,
      ),
  ],
  "a long default in many items": [
    COSTLY,
    () =>
      write(
        avro(array({ type: "record", name: "R", fields: [{ name: "a", type: "string", default: LONG }] })),
        list(300_000, "{}"),
      ),
  ],
  "many nulls in many items": [
    COSTLY,
    () => write(avro(array(record("R", fields(2000, ["null"])))), list(300_000, "{}")),
  ],

  "many Protobuf fields": [
    TAKEN,
    () => read(proto3(`message M { oneof o { ${lines(50_000, (at) => `M f${at}=${at + 1};`)} } }`), "00"),
  ],
  "many options": [TAKEN, () => proto3(`option (a) = { ${"a:1 ".repeat(250_000)} }; message M {}`)],
  "many brackets": [REFUSED, () => proto3(`option (a) = ${"{".repeat(1_000_000)}`)],
  "many comments": [REFUSED, () => proto3("/* ".repeat(300_000))],
  "names from far out": [
    REFUSED,
    () => {
      const inner = `${lines(40_000, (at) => `a.a.T f${at}=${at + 1};`)} Nope n=99999;`;
      const path = each(100, () => "a").join(".");
      return proto3(
        `package ${path}; ${"message a {".repeat(199)} ${inner} ${"}".repeat(199)}`,
        "package a.a; message T {}",
      );
    },
  ],
  "long paths from far out": [
    TAKEN,
    () => {
      const path = each(150, () => "a").join(".");
      const inner = lines(3000, (at) => `${path}.T f${at}=${at + 1};`);
      return proto3(
        `${"message a {".repeat(150)} message T {} ${"message a {".repeat(49)} ${inner} ${"}".repeat(199)}`,
      );
    },
  ],
  "a descriptor of empty fields": [
    REFUSED,
    () => proto(sized("22", repeated(390_000, "1200")).toString("base64")),
  ],
  "a long default in many fields": [
    COSTLY,
    () =>
      read(
        proto3(`message M { ${lines(30_000, (at) => `E f${at}=${at + 1};`)} } enum E { ${LONG} = 0; }`),
        "00",
      ),
  ],
  "lists that overlap": [
    COSTLY,
    () => {
      const once = Buffer.concat(each(10_000, (at) => Buffer.concat([varint(8 * (at + 1)), hex("00")])));
      return read(
        proto3(`message M { ${lines(10_000, (at) => `repeated int32 f${at}=${at + 1};`)} }`),
        first(Buffer.concat([once, once])),
      );
    },
  ],
  "messages in parts, in parts": [
    COSTLY,
    () => {
      const body = each(190, () => 0).reduce(
        (it) => Buffer.concat([hex("0a00"), sized("0a", it)]),
        sized("12", Buffer.alloc(1e6)),
      );
      return read(proto3("message M { M m = 1; }"), first(body));
    },
  ],
  "many timestamps": [
    COSTLY,
    () =>
      read(proto3("message M { repeated google.protobuf.Timestamp t = 1; }"), first(repeated(1e6, "0a00"))),
  ],
  "a deep Value": [
    "Misfit",
    () =>
      write(
        proto3("message M { google.protobuf.Value v = 1; }"),
        `${'{"v":'.repeat(255)}1${"}".repeat(255)}`,
      ),
  ],
  "many Values": [
    COSTLY,
    () => write(proto3("message M { google.protobuf.Value v = 1; }"), `{"v":${list(600_000, "[1]")}}`),
  ],

  "references that double": [COSTLY, () => write(jsonSchema(refs("allOf", true)), "1")],
  "references that double and fail": [COSTLY, () => write(jsonSchema(refs("anyOf", false)), "1")],
  "arithmetic that doubles": [
    COSTLY,
    () => write(jsonSchema(refs("allOf", { multipleOf: 1e-300, type: "integer" })), "1e999"),
  ],
  "a long Connect name in many items": [
    COSTLY,
    () =>
      write(
        connect(array({ type: "struct", fields: [{ field: LONG, type: "int8", optional: true }] })),
        list(300_000, "{}"),
      ),
  ],
  "many Connect decimals": [
    COSTLY,
    () => {
      const schema = array({
        type: "bytes",
        name: "org.apache.kafka.connect.data.Decimal",
        parameters: { scale: "1000" },
      });
      return readConnect(`{"schema":${JSON.stringify(schema)},"payload":${list(200_000, '""')}}`);
    },
  ],
};

const unexpected = {};
for (const [name, [outcome, work]] of Object.entries(BOMBS)) {
  const before = process.cpuUsage();
  const fault = faultOf(work);
  console.error(`${Math.round(process.cpuUsage(before).user / 1000)} ms: ${name}`);
  if (!fault.startsWith(outcome)) unexpected[name] = fault;
}
console.log(JSON.stringify({ ran: Object.keys(BOMBS).length, unexpected }));
