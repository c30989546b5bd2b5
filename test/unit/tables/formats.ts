/** The rows of grammar.ts in each format. */
import { encodedAs } from "../../support/encoded.ts";

const nullable = (types) => Object.entries(types).map(([name, type]) => ({ name, type: ["null", type] }));
const optional = (types) =>
  Object.entries(types).map(([field, type]) => ({ field, optional: true, ...(type as object) }));

const AVRO = {
  type: "record",
  name: "Row",
  fields: nullable({
    x: "int",
    y: { type: "bytes", logicalType: "big-decimal" },
    s: "string",
    l: { type: "array", items: "int" },
    t: "long",
  }),
};
const PROTOBUF = `syntax = "proto3"; import "confluent/type/decimal.proto";
  message Row { optional int32 x = 1; confluent.type.Decimal y = 2; optional string s = 3; repeated int32 l = 4; int64 t = 5; }`;
const CONNECT = {
  type: "struct",
  fields: optional({
    ...{ x: { type: "int32" }, s: { type: "string" }, t: { type: "int64" } },
    l: { type: "array", items: { type: "int32" } },
    y: {
      type: "struct",
      name: "io.debezium.data.VariableScaleDecimal",
      fields: optional({ scale: { type: "int32" }, value: { type: "bytes" } }),
    },
  }),
};

export const FORMATS = [
  { format: "Avro", schema: JSON.stringify(AVRO), keyFormat: "Avro", keySchema: '"string"' },
  { format: "Protobuf", schema: PROTOBUF },
  { format: "JsonSchema", schema: "{}" },
  {
    format: "Connect",
    schema: JSON.stringify(CONNECT),
    keyFormat: "Connect",
    keySchema: '{"type":"string"}',
  },
].map(encodedAs);
