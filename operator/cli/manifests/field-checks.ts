/** Checks a value against a schema as the API server would, and says what was probably meant. */
import * as z from "zod";
import { isObject } from "../../runtime/json.ts";
import { either, nearest } from "../../runtime/suggest.ts";
import type { Path } from "./yaml-file.ts";

export interface FieldFault {
  path: Path;
  message: string;
}

/** The part of JSON Schema that says which fields there are. */
interface Shape {
  properties?: Record<string, Shape>;
  items?: Shape;
}

const TYPES: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a map of fields",
  record: "a map",
};

/** What the patterns of the API ask for, each known by a text that only it takes of those that follow. */
const PATTERNS: [sample: string, means: string, words?: string[]][] = [
  ["User:a", "a principal, such as User:shop-app"],
  ["A_b", "letters, digits, . _ and - only"],
  ["*", 'lower-case letters, digits and hyphens, or "*"'],
  ["a.b", "lower-case letters, digits, hyphens and dots, with a letter or digit at each end"],
  ["a", "lower-case letters, digits and hyphens, with no hyphen at either end"],
  ["Earliest", "Earliest, Latest, or a time such as 2026-01-01T00:00:00Z", ["Earliest", "Latest"]],
  ["Never", "Never, or a duration such as 30s", ["Never"]],
  ["1s", "a duration such as 500ms, 30s, 10m, 1h30m or 32d"],
];

const shapes = new WeakMap<z.ZodType, Shape>();

function shapeOf(schema: z.ZodType): Shape {
  const shape = shapes.get(schema) ?? (z.toJSONSchema(schema, { io: "input" }) as Shape);
  shapes.set(schema, shape);
  return shape;
}

function describePath(path: Path): string {
  return path
    .map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`))
    .join("")
    .slice(1);
}

/** The value with its defaults, or else all that is wrong with it. */
export function checkFields<Value>(
  schema: z.ZodType<Value>,
  given: unknown,
): { value: Value } | { faults: FieldFault[] } {
  const root = shapeOf(schema);
  const strays = [...straysIn(given, root, [])].map((stray) => explainStray(stray, root));
  const parsed = schema.safeParse(withoutNulls(given), { reportInput: true });
  if (parsed.success && strays.length === 0) return { value: parsed.data };
  // A required field that is misspelt is one mistake, not two.
  const meant = new Set(strays.map((it) => it.meant));
  const issues = (parsed.error?.issues ?? []).filter(({ path }) => !meant.has(describePath(path)));
  const wrong = issues.map((issue) => ({
    path: issue.path,
    message: `${describePath(issue.path)} ${explainIssue(issue)}`,
  }));
  return { faults: [...strays, ...wrong] };
}

interface Stray {
  path: Path;
  siblings: string[];
}

function* straysIn(value: unknown, { properties, items }: Shape, path: Path): Generator<Stray> {
  if (Array.isArray(value)) {
    if (items) for (const [index, item] of value.entries()) yield* straysIn(item, items, [...path, index]);
  } else if (isObject(value) && properties) {
    for (const [name, field] of Object.entries(value)) {
      if (Object.hasOwn(properties, name)) yield* straysIn(field, properties[name] ?? {}, [...path, name]);
      else yield { path: [...path, name], siblings: Object.keys(properties) };
    }
  }
}

/** A field is misspelt, or else indented to the wrong level. */
function explainStray({ path, siblings }: Stray, root: Shape): FieldFault & { meant: string | undefined } {
  const name = String(path.at(-1));
  const sibling = nearest(name, siblings);
  const elsewhere = [...fieldsOf(root, "")].filter((it) => it.endsWith(`.${name}`)).map((it) => it.slice(1));
  const guesses = sibling === undefined ? elsewhere : [describePath([...path.slice(0, -1), sibling])];
  if (name.includes("\u00A0")) {
    const message = `${describePath(path)} has a no-break space (U+00A0); type a plain one.`;
    return { path, message, meant: guesses[0] };
  }
  const remedy = guesses.length > 0 ? `did you mean ${either(guesses)}?` : `write ${either(siblings)} here.`;
  return { path, message: `There is no field ${describePath(path)}; ${remedy}`, meant: guesses[0] };
}

function* fieldsOf({ properties = {}, items }: Shape, parent: string): Generator<string> {
  if (items) yield* fieldsOf(items, `${parent}[]`);
  for (const [name, field] of Object.entries(properties)) {
    yield `${parent}.${name}`;
    yield* fieldsOf(field, `${parent}.${name}`);
  }
}

function explainIssue(issue: z.core.$ZodIssue): string {
  const input: unknown = issue.input;
  if (input === undefined) return "is missing; add it.";
  const shown = isObject(input)
    ? Array.isArray(input)
      ? "a list"
      : "a map"
    : JSON.stringify(input).slice(0, 80);
  const expecting = (what: string, words: string[] = []): string => {
    const guess = typeof input === "string" ? nearest(input, words) : undefined;
    return `is ${shown}; ${guess === undefined ? `write ${what}.` : `did you mean ${guess}?`}`;
  };
  switch (issue.code) {
    case "invalid_value":
      return expecting(either(issue.values.map(String)), issue.values.map(String));
    case "invalid_type": {
      const type = TYPES[issue.expected] ?? issue.expected;
      if (issue.expected === "string" && typeof input === "boolean")
        return `is ${shown} to YAML, as are y, n, yes, no, on and off; put it in quotes.`;
      if (issue.expected === "string" && typeof input === "number")
        return `is the number ${shown}; put it in quotes, or if it is a duration add a unit, as in 30s.`;
      return expecting(
        typeof input === "string" && /^(number|int|boolean)$/.test(issue.expected)
          ? `${type}, without quotes`
          : type,
      );
    }
    case "invalid_format": {
      const pattern = new RegExp(issue.pattern?.slice(1, -1) ?? "");
      const [, means = `text that matches ${issue.pattern ?? ""}`, words] =
        PATTERNS.find(([sample]) => pattern.test(sample)) ?? [];
      return expecting(means, words);
    }
    case "too_big":
      return typeof input === "number"
        ? expecting(`${issue.maximum} or less`)
        : `is longer than the limit of ${issue.maximum}; shorten it.`;
    case "too_small":
      return typeof input === "number"
        ? expecting(`${issue.minimum} or more`)
        : "is empty; fill it in, or remove it.";
    default:
      return `is not valid: ${issue.message}.`;
  }
}

/** The API server takes a field with no value, such as `filter:`, for an absent one. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, it]) => (it === null ? [] : [[key, withoutNulls(it)]])),
  );
}
