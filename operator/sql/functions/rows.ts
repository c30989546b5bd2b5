/** The functions that give rows. Each gives them as a JSON array, whose items then fill a row of the frame. */
import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { textArray } from "../json/array-literal.ts";
import { decodeValue } from "../json/decode.ts";
import { arrayFrom, jsonOf, objectFrom } from "../json/edit.ts";
import { toText } from "../json/encode.ts";
import { membersOf } from "../json/text.ts";
import { groupsOf } from "../regex/pattern.ts";
import { Composite, describeType, type SqlType } from "../value.ts";
import { define, type Definition, type Family } from "./definition.ts";
import { CONTAINER, ITEMS, optional, TEXT, type Parameter } from "./parameters.ts";
import { compiles, PATTERN } from "./regex.ts";

export interface RowFunction {
  definition: Definition;
  /** The type of an item, or of each member if an item is several columns. */
  gives: (first: Expression) => SqlType | Record<string, SqlType>;
}

/** In the order of `jsonb`: shorter names first, then by their bytes. */
const MEMBERS: Parameter<[string, Buffer][]> = {
  ...CONTAINER,
  read: (value) => {
    if (!(value instanceof Composite) || value.isArray)
      throw new EvaluationError(`${describeType(value)} is not an object; test for one with jsonb_typeof`);
    const members = Array.from(membersOf(value.json), (member) => ({ member, name: Buffer.from(member[0]) }));
    budget.spendWork(members.length * (100 + 40 * Math.log2(members.length + 1)));
    members.sort((a, b) => a.name.length - b.name.length || a.name.compare(b.name));
    return members.map(({ member }) => member);
  },
};

function pairs(members: [string, Buffer][], convert: (json: Buffer) => Buffer): Composite {
  const pair = ([key, json]: [string, Buffer]): Buffer =>
    objectFrom(Object.entries({ key: jsonOf(key), value: convert(json) })).json;
  return arrayFrom(members.values().map(pair));
}

function asText(json: Buffer): Buffer {
  const value = decodeValue(json);
  return value === null ? json : jsonOf(toText(value));
}

export const ROW_FUNCTIONS: readonly RowFunction[] = [
  {
    gives: () => ({ key: "text", value: "any" }),
    definition: define({
      names: ["jsonb_each"],
      usage: "jsonb_each(jsonb)",
      means: "The `key` and `value` of each member, shorter keys first.",
      example: ["jsonb_each('{\"a\":1}')", '{"key":"a","value":1}'],
      takes: [MEMBERS],
      returns: "any",
      apply: (members) => pairs(members, (json) => json),
    }),
  },
  {
    gives: () => ({ key: "text", value: "text" }),
    definition: define({
      names: ["jsonb_each_text"],
      usage: "jsonb_each_text(jsonb)",
      means: "The same, with `value` as text.",
      example: ["jsonb_each_text('{\"a\":1}')", '{"key":"a","value":"1"}'],
      takes: [MEMBERS],
      returns: "any",
      apply: (members) => pairs(members, asText),
    }),
  },
  {
    gives: () => "text",
    definition: define({
      names: ["jsonb_object_keys"],
      usage: "jsonb_object_keys(jsonb)",
      means: "Each key, in the same order.",
      example: ["jsonb_object_keys('{\"a\":1}')", '"a"'],
      takes: [MEMBERS],
      returns: "any",
      apply: (members) => textArray(members.map(([key]) => key)),
    }),
  },
  {
    gives: () => "text[]",
    definition: define({
      names: ["regexp_matches"],
      usage: "regexp_matches(text, pattern [, flags])",
      means: "The groups of the first match, or with the flag `g` of each match.",
      example: ["regexp_matches('a=1', '(\\w)=(\\d)', 'g')", '["a","1"]'],
      takes: [TEXT, PATTERN, optional(TEXT)],
      returns: "any",
      apply: (text, pattern, flags = "") => {
        const matches = pattern.matches(text, flags.replaceAll("g", ""));
        return arrayFrom(
          matches.take(flags.includes("g") ? Infinity : 1).map((it) => textArray(groupsOf(it)).json),
        );
      },
      check: compiles(2, "g"),
    }),
  },
  {
    gives: ({ type }) => (type === "text[]" ? "text" : "any"),
    definition: define({
      names: ["unnest"],
      usage: "unnest(array)",
      means: "Each item of a `text[]` or of a JSON array.",
      example: ["unnest(string_to_array('a', ','))", '"a"'],
      takes: [ITEMS],
      returns: "any",
      apply: (array) => array,
    }),
  },
];

export const rows: Family = {
  title: "Rows",
  notes: `Like \`jsonb_array_elements\`, these stand in FROM or in the select list, and give [a row for each item](sql.md#one-row-for-each-item).`,
  definitions: ROW_FUNCTIONS.map(({ definition }) => definition),
};

export const ARRAY_ELEMENTS = /^jsonb?_array_elements(_text)?$/;

export const rowFunctionNamed = (name: string): RowFunction | undefined =>
  ROW_FUNCTIONS.find(({ definition }) => definition.names.includes(name));

export const givesRows = (name: string): boolean =>
  ARRAY_ELEMENTS.test(name) || rowFunctionNamed(name) !== undefined;
