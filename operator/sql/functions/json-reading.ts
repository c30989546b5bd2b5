import { MAX_NESTING } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { indexIn } from "../json/edit.ts";
import { toText } from "../json/encode.ts";
import { contains, keysOf, valueAt } from "../json/search.ts";
import { countItems, membersOf } from "../json/text.ts";
import { member } from "../members.ts";
import { expression, literal, strict } from "../operators.ts";
import { Composite, isNumeric, type Value } from "../value.ts";
import { define, type Family } from "./definition.ts";
import { ANY, ARRAY, JSONB, many, TEXT, TEXTS } from "./parameters.ts";

type Pair = [Expression, Expression];

export const jsonReading: Family = {
  title: "Reading JSON",
  notes: `A field is \`jsonb\` with no cast, and so are \`_value\` and \`_key\`. A quoted literal is parsed where JSON is needed. A list of keys or
a path is \`'{a,b}'\`, \`ARRAY['a', 'b']\` or a JSON array. Indexes count from 0, or from -1 at the end. JSON's \`null\` is read as NULL,
and an object or array as text has no spaces.`,
  definitions: [
    define({
      names: ["->"],
      usage: "jsonb -> key",
      means: "A member by name, or an item by index.",
      example: ["'{\"a\":{\"b\":[1,2]}}'::jsonb -> 'a'", '{"b":[1,2]}'],
      takes: [JSONB, ANY],
      build: (operands) => member(...(operands as Pair)),
    }),
    define({
      names: ["->>"],
      usage: "jsonb ->> key",
      means: "The same, as text.",
      example: ["'[1,2]'::jsonb ->> -1", '"2"'],
      takes: [JSONB, ANY],
      build: (operands) => textOf(member(...(operands as Pair))),
    }),
    define({
      names: ["#>"],
      usage: "jsonb #> path",
      means: "The value at a path.",
      example: ["'{\"a\":{\"b\":[1,2]}}'::jsonb #> '{a,b,0}'", "1"],
      takes: [JSONB, TEXTS],
      returns: "any",
      apply: valueAt,
      shortcut: fieldAtPath,
    }),
    define({
      names: ["#>>"],
      usage: "jsonb #>> path",
      means: "The same, as text.",
      example: ["'{\"a\":{\"b\":[1,2]}}'::jsonb #>> '{a,b,1}'", '"2"'],
      takes: [JSONB, TEXTS],
      returns: "text",
      apply: textAt,
      shortcut: (operands) => {
        const field = fieldAtPath(operands);
        return field && textOf(field);
      },
    }),
    define({
      names: ["jsonb_extract_path"],
      usage: "jsonb_extract_path(jsonb, step, …)",
      means: "As `#>`.",
      example: ["jsonb_extract_path('{\"a\":{\"b\":[1,2]}}'::jsonb, 'a', 'b')", "[1,2]"],
      takes: [JSONB, many(TEXT)],
      returns: "any",
      apply: valueAt,
    }),
    define({
      names: ["jsonb_extract_path_text"],
      usage: "jsonb_extract_path_text(jsonb, step, …)",
      means: "As `#>>`.",
      example: ["jsonb_extract_path_text('{\"a\":{\"b\":[1,2]}}'::jsonb, 'a', 'b', '0')", '"1"'],
      takes: [JSONB, many(TEXT)],
      returns: "text",
      apply: textAt,
    }),
    define({
      names: ["?"],
      usage: "jsonb ? key",
      means: "Whether an object has the member, even a null one, or an array the string.",
      example: ["'{\"a\":null}'::jsonb ? 'a'", "true"],
      takes: [JSONB, TEXT],
      returns: "boolean",
      apply: (json, key) => keysOf(json).has(key),
    }),
    define({
      names: ["?|"],
      usage: "jsonb ?| keys",
      means: "Whether it has any of them.",
      example: ["'[\"a\",\"b\"]'::jsonb ?| ARRAY['b', 'c']", "true"],
      takes: [JSONB, TEXTS],
      returns: "boolean",
      apply: (json, keys) => found(json, keys).includes(true),
    }),
    define({
      names: ["?&"],
      usage: "jsonb ?& keys",
      means: "Whether it has all of them.",
      example: ["'[\"a\",\"b\"]'::jsonb ?& '{b,c}'", "false"],
      takes: [JSONB, TEXTS],
      returns: "boolean",
      apply: (json, keys) => !found(json, keys).includes(false),
    }),
    define({
      names: ["@>"],
      usage: "jsonb @> jsonb",
      means: "Whether the left contains the right, at any depth and in any order.",
      example: ['\'{"a":{"b":[1,2]}}\'::jsonb @> \'{"a":{"b":[2]}}\'', "true"],
      takes: [JSONB, JSONB],
      returns: "boolean",
      apply: contains,
    }),
    define({
      names: ["<@"],
      usage: "jsonb <@ jsonb",
      means: "Whether the right contains the left.",
      example: ["'[2]'::jsonb <@ '[1,2]'", "true"],
      takes: [JSONB, JSONB],
      returns: "boolean",
      apply: (part, whole) => contains(whole, part),
    }),
    define({
      names: ["jsonb_array_length"],
      usage: "jsonb_array_length(jsonb)",
      means: "The number of items.",
      example: ["jsonb_array_length('[1,[2,3]]')", "2"],
      takes: [ARRAY],
      returns: "integer",
      apply: ({ json }) => countItems(json),
    }),
    define({
      names: ["jsonb_typeof"],
      usage: "jsonb_typeof(jsonb)",
      means:
        "`object`, `array`, `string`, `number` or `boolean`. For a field that is there and null, `null`.",
      example: ["jsonb_typeof('1.5')", '"number"'],
      takes: [JSONB],
      returns: "text",
      apply: typeOf,
      shortcut: typeOfField,
    }),
  ],
};

function textOf(operand: Expression): Expression {
  return strict("text", operand.label, [operand], toText);
}

function textAt(json: NonNullable<Value>, path: (string | null)[]): string | null {
  const value = valueAt(json, path);
  return value === null ? null : toText(value);
}

/** A fixed path of names is left to the scanner. A step such as `0` may be a name or an index. */
function fieldAtPath([json, path]: Expression[]): Expression | undefined {
  if (json?.kind !== "field" || path?.kind !== "literal" || path.value === null) return undefined;
  const steps = TEXTS.read(path.value);
  if (steps.length > MAX_NESTING || !steps.every((step) => step !== null && Number.isNaN(indexIn(step))))
    return undefined;
  return steps.reduce<Expression>((field, step) => member(field, literal(step, "text")), json);
}

function found(json: NonNullable<Value>, keys: (string | null)[]): boolean[] {
  const present = keysOf(json);
  return keys.filter((key) => key !== null).map((key) => present.has(key));
}

function typeOf(value: NonNullable<Value>): string {
  if (value instanceof Composite) return value.isArray ? "array" : "object";
  return isNumeric(value) ? "number" : typeof value === "boolean" ? "boolean" : "string";
}

/** A field that is null and one that is missing read alike, so only their parent can tell them apart. */
function typeOfField([field]: Expression[], label: string): Expression | undefined {
  const step = field?.kind === "field" ? field.path.at(-1) : undefined;
  if (field?.kind !== "field" || step === undefined) return undefined;
  const whenNull = strict("text", label, [{ ...field, path: field.path.slice(0, -1) }], (parent) => {
    if (!(parent instanceof Composite) || parent.isArray !== (typeof step === "number")) return null;
    const present =
      typeof step === "number" ? step < countItems(parent.json) : membersOf(parent.json).has(step);
    return present ? "null" : null;
  });
  return expression(
    { kind: "coalesce", operands: [strict("text", label, [field], typeOf), whenNull] },
    "text",
    label,
  );
}
