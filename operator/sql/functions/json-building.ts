import { EvaluationError, QueryError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { decodeValue } from "../json/decode.ts";
import {
  arrayFrom,
  jsonOf,
  nestedJsonOf,
  objectFrom,
  withoutKeys,
  withoutNulls,
  withoutPath,
  withPath,
} from "../json/edit.ts";
import { toText } from "../json/encode.ts";
import { asPrinted, total } from "../operators.ts";
import { Composite, describeType, type Value } from "../value.ts";
import { define, type Family } from "./definition.ts";
import {
  ANY,
  ARRAY,
  BOOLEAN,
  CONTAINER,
  INTEGER,
  JSONB,
  many,
  nullable,
  optional,
  TEXT,
  TEXTS,
} from "./parameters.ts";

const NEW_VALUE = nullable({ ...JSONB, fits: ANY.fits });

export const jsonBuilding: Family = {
  title: "Building JSON",
  notes: `Members keep their order, where PostgreSQL sorts them, and the numbers among them keep their exact text. \`||\`, which merges objects
and joins arrays, is under [General](#general).`,
  definitions: [
    define({
      names: ["-"],
      usage: "jsonb - key",
      means: "Without an object's member, or an array's equal strings.",
      example: ['\'{"id":1,"email":"a"}\'::jsonb - \'email\'', '{"id":1}'],
      takes: [CONTAINER, TEXT],
      returns: "any",
      apply: (json, key) => withoutKeys(json, [key]),
      refuse: ([json = null, key = null]) => {
        const remedy =
          typeof json === "string" ? "; cast it with ::jsonb, or from a time subtract interval '…'" : "";
        return json instanceof Composite
          ? new EvaluationError(`${describeType(key)} is not a key`)
          : new EvaluationError(`${describeType(json)} is not an object or array${remedy}`);
      },
    }),
    define({
      names: ["-"],
      usage: "jsonb - keys",
      means: "Without any of them.",
      example: ["'{\"a\":1,\"b\":2,\"c\":3}'::jsonb - ARRAY['a', 'c']", '{"b":2}'],
      takes: [CONTAINER, TEXTS],
      returns: "any",
      apply: withoutKeys,
    }),
    define({
      names: ["-"],
      usage: "jsonb - index",
      means: "Without an array's item.",
      example: ["'[1,2,3]'::jsonb - -1", "[1,2]"],
      takes: [ARRAY, INTEGER],
      returns: "any",
      apply: (json, index) => withoutPath(json, [String(index)]),
    }),
    define({
      names: ["#-"],
      usage: "jsonb #- path",
      means: "Without the value at a path.",
      example: ["'{\"a\":{\"b\":[1,2]}}'::jsonb #- '{a,b,0}'", '{"a":{"b":[2]}}'],
      takes: [CONTAINER, TEXTS],
      returns: "any",
      apply: withoutPath,
    }),
    define({
      names: ["jsonb_set"],
      usage: "jsonb_set(jsonb, path, value [, add])",
      means:
        "With the value at the path. A missing last step is added, unless `add` is false. A NULL value sets `null`.",
      example: ["jsonb_set('{\"a\":{\"b\":1}}', '{a,b}', '\"x\"')", '{"a":{"b":"x"}}'],
      takes: [CONTAINER, TEXTS, NEW_VALUE, optional(BOOLEAN)],
      returns: "any",
      apply: (json, path, value, add = true) =>
        withPath(json, path, jsonOf(value), add ? "replace or add" : "replace"),
    }),
    define({
      names: ["jsonb_insert"],
      usage: "jsonb_insert(jsonb, path, value [, after])",
      means: "With the value before an array's item, or after it, or as an object's new member.",
      example: ["jsonb_insert('[1,3]', '{1}', '2')", "[1,2,3]"],
      takes: [CONTAINER, TEXTS, NEW_VALUE, optional(BOOLEAN)],
      returns: "any",
      apply: (json, path, value, after) =>
        withPath(json, path, jsonOf(value), after ? "insert after" : "insert before"),
    }),
    define({
      names: ["jsonb_strip_nulls"],
      usage: "jsonb_strip_nulls(jsonb)",
      means: "Without the members that are null, at any depth.",
      example: ['jsonb_strip_nulls(\'{"a":null,"b":[null]}\')', '{"b":[null]}'],
      takes: [JSONB],
      returns: "any",
      apply: (json) => (json instanceof Composite ? withoutNulls(json) : json),
    }),
    define({
      names: ["jsonb_build_object", "json_build_object"],
      usage: "jsonb_build_object(key, value, …)",
      means: "An object. Of a repeated key the last wins.",
      example: ["jsonb_build_object('id', 7, 'note', NULL)", '{"id":7,"note":null}'],
      takes: [many(optional(ANY))],
      build: (operands, label) => {
        if (operands.length % 2 !== 0)
          throw new QueryError("a key has no value; write jsonb_build_object(key, value, …)");
        const given = operands.map((it, at) => (at % 2 === 0 ? asPrinted(it) : it));
        return total("any", label, given, buildObject);
      },
    }),
    define({
      names: ["jsonb_build_array", "json_build_array"],
      usage: "jsonb_build_array(value, …)",
      means: "An array. `ARRAY[value, …]` is the same.",
      example: ["jsonb_build_array(1, 'a', NULL)", '[1,"a",null]'],
      takes: [many(optional(ANY))],
      build: arrayOf,
    }),
    define({
      names: ["to_jsonb", "to_json"],
      usage: "to_jsonb(value)",
      means: "The value as JSON. Text becomes a string, and is not parsed.",
      example: ["to_jsonb('[1]'::text)", '"[1]"'],
      takes: [ANY],
      returns: "any",
      apply: (value) => decodeValue(jsonOf(value)),
    }),
  ],
};

export function arrayOf(
  operands: Expression[],
  label = `ARRAY[${operands.map((it) => it.label).join(", ")}]`,
): Expression {
  return total("any", label, operands, (...values) => arrayFrom(values.values().map(nestedJsonOf)));
}

function buildObject(...values: Value[]): Composite {
  const members = new Map<string, Buffer>();
  for (let at = 0; at < values.length; at += 2) {
    const key = values[at] ?? null;
    if (key === null || key instanceof Composite)
      throw new EvaluationError(`a key cannot be ${describeType(key)}`);
    members.set(toText(key), nestedJsonOf(values[at + 1] ?? null));
  }
  return objectFrom(members);
}
