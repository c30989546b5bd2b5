/**
 * Checks a row against a JSON Schema. The libraries that do so generate code, or round numbers and run patterns that can
 * take for ever. A keyword that is not checked here is refused.
 */
import { Decimal, MAX_DIGITS, ten } from "../../runtime/decimal.ts";
import { isObject } from "../../runtime/json.ts";
import { budget } from "../../sql/budget.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { canonicalJson } from "../../sql/json/canonical.ts";
import { decodeValue } from "../../sql/json/decode.ts";
import { Pattern } from "../../sql/regex/pattern.ts";
import { MAX_DECODED } from "../decoding.ts";
import * as json from "../encoding.ts";
import { kindOf, Misfit, within, type JsonKind } from "../encoding.ts";
import { hasMembers, SchemaError } from "../schema.ts";

type Check = (value: Buffer) => void;
type Keywords = Record<string, unknown>;

const UNCHECKED =
  /^(dependen(cies|tRequired|tSchemas)|contains|propertyNames|patternProperties|prefixItems|unevaluated\w+|\$(dynamic|recursive)Ref|if)$/;
const TYPES: Record<JsonKind, string> = {
  null: "null",
  "a boolean": "boolean",
  "a number": "number",
  text: "string",
  "an array": "array",
  "an object": "object",
};
const WORK_PER_SCHEMA = 100;

/** Whoever catches an error sets it back. A `finally` at each level would make a failure dear. */
let depth = 0;

export function compileValidator(root: unknown): Check {
  const compiled = new Map<unknown, Check[]>();
  const pending: Keywords[] = [];
  const compile = (schema: unknown): Check => {
    if (typeof schema === "boolean") return holding("its schema, which is false", () => schema);
    if (!hasMembers(schema)) throw new SchemaError("a part of it is no schema");
    const checks = compiled.get(schema) ?? (pending.push(schema), []);
    compiled.set(schema, checks);
    return (value) => {
      budget.spendWork(WORK_PER_SCHEMA * (checks.length + 1));
      if (++depth > 2 * MAX_DECODED.depth)
        throw new EvaluationError("its schema nests too deep", "TooCostly");
      for (const check of checks) check(value);
      depth--;
    };
  };
  const check = compile(root);
  try {
    for (const schema of pending)
      for (const keyword of Object.keys(schema)) {
        const own =
          keyword === "$ref" ? compile(target(root, schema.$ref)) : checkOf(keyword, schema, compile);
        if (own !== undefined) compiled.get(schema)?.push(own);
      }
  } catch (error) {
    if (error instanceof URIError) throw new SchemaError("a $ref has a % that is no escape");
    throw error instanceof EvaluationError
      ? new SchemaError(`a keyword cannot be checked: ${error.message}`)
      : error;
  }
  return (value) => {
    depth = 0;
    check(value);
  };
}

function target(root: unknown, reference: unknown): unknown {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference))
    throw new SchemaError("a $ref leads out of the schema, and none is fetched; put its target under $defs");
  const steps = decodeURIComponent(reference).split("/").slice(1);
  return steps
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"))
    .reduce((it, step) => (isObject(it) && Object.hasOwn(it, step) ? it[step] : undefined), root);
}

/** It applies to values of one kind, or to all. */
function holding(what: string, holds: (value: Buffer) => boolean, kind?: JsonKind): Check {
  return (value) => {
    budget.spendWork(WORK_PER_SCHEMA);
    if ((kind ?? kindOf(value)) === kindOf(value) && !holds(value)) throw new Misfit(`it breaks ${what}`);
  };
}

function passes(check: Check, value: Buffer): boolean {
  const before = depth;
  try {
    check(value);
    return true;
  } catch (error) {
    depth = before;
    if (error instanceof Misfit) return false;
    throw error;
  }
}

const identityOf = (value: Buffer): string => canonicalJson(decodeValue(value));
const listOf = (given: unknown): unknown[] => (Array.isArray(given) ? given : [given]);

function namesIn(keyword: string, given: unknown): string[] {
  const names = listOf(given);
  if (names.every((it) => typeof it === "string")) return [...new Set(names)];
  throw new SchemaError(`${keyword} has something other than names`);
}

function checkOf(keyword: string, schema: Keywords, compile: (schema: unknown) => Check): Check | undefined {
  const given = schema[keyword];
  if (UNCHECKED.test(keyword))
    throw new SchemaError(`Millrace does not check the keyword ${keyword}; remove it`);
  switch (keyword) {
    case "type": {
      const types = namesIn(keyword, given);
      const odd = types.find((it) => it !== "integer" && !Object.values(TYPES).includes(it));
      if (odd !== undefined) throw new SchemaError(`there is no type ${odd}`);
      const isWhole = (value: Buffer): boolean =>
        kindOf(value) === "a number" && isMultiple(json.decimalIn(value), ONE);
      return (value) => {
        if (types.includes(TYPES[kindOf(value)]) || (types.includes("integer") && isWhole(value))) return;
        throw new Misfit(`it is ${kindOf(value)}, where ${types.join(" or ")} is needed`);
      };
    }
    case "enum":
    case "const": {
      const values = keyword === "enum" ? listOf(given) : [given];
      const allowed = new Set(values.map((it) => identityOf(Buffer.from(JSON.stringify(it)))));
      return holding(keyword, (value) => allowed.has(identityOf(value)));
    }
    case "allOf": {
      const checks = listOf(given).map(compile);
      return (value) => checks.forEach((check) => check(value));
    }
    case "anyOf":
    case "oneOf":
    case "not": {
      const checks = listOf(given).map(compile);
      return holding(keyword, (value) => {
        const { length } = checks.filter((check) => passes(check, value));
        return keyword === "anyOf" ? length > 0 : length === Number(keyword === "oneOf");
      });
    }
    case "pattern": {
      const pattern = patternOf(given);
      return holding(keyword, (value) => pattern.test(json.textIn(value)), "text");
    }
    default:
      return partsCheck(keyword, schema, compile) ?? boundCheck(keyword, schema);
  }
}

/** Where PostgreSQL's dialect, which a pattern runs in, differs from JavaScript's. */
const RESPELT = new Map(Object.entries({ "\\b": "\\y", "\\B": "\\Y", ".": "[^\\n\\r]" }));

function patternOf(given: unknown): Pattern {
  if (typeof given !== "string") throw new SchemaError("a pattern is not text");
  try {
    const pattern = new Pattern(
      given.replace(/\[(?:\\.|[^\\\]])*\]?|\\.|\./gs, (it) => RESPELT.get(it) ?? it),
    );
    pattern.precompile("");
    return pattern;
  } catch (error) {
    throw error instanceof EvaluationError
      ? new SchemaError(`a pattern cannot run: ${error.message}`)
      : error;
  }
}

function partsCheck(
  keyword: string,
  schema: Keywords,
  compile: (schema: unknown) => Check,
): Check | undefined {
  const given = schema[keyword];
  const listed = isObject(schema.properties) ? schema.properties : {};
  const eachMember =
    (checkFor: (name: string) => Check | undefined): Check =>
    (value) => {
      for (const [name, member] of kindOf(value) === "an object" ? json.membersIn(value) : [])
        within(name, () => checkFor(name)?.(member));
    };
  switch (keyword) {
    case "properties": {
      const checks = new Map(Object.entries(listed).map(([name, it]) => [name, compile(it)]));
      return eachMember((name) => checks.get(name));
    }
    case "additionalProperties": {
      const check = given === false ? holding(keyword, () => false) : compile(given);
      return eachMember((name) => (Object.hasOwn(listed, name) ? undefined : check));
    }
    case "required": {
      const names = namesIn(keyword, given);
      return (value) => {
        const members = kindOf(value) === "an object" ? json.membersIn(value) : undefined;
        const absent = members && names.find((name) => !members.has(name));
        if (absent !== undefined) json.refuseMember(absent, "it is required, and absent");
      };
    }
    case "items": {
      const check = compile(given);
      return (value) => {
        for (const [at, item] of kindOf(value) === "an array" ? json.itemsIn(value).entries() : [])
          within(String(at), () => check(item));
      };
    }
    case "uniqueItems": {
      const differ = (items: Buffer[]): boolean => new Set(items.map(identityOf)).size === items.length;
      return given === true
        ? holding(keyword, (value) => differ(json.itemsIn(value)), "an array")
        : undefined;
    }
    default:
      return undefined;
  }
}

const ONE = new Decimal(1n);

function isMultiple(a: Decimal, b: Decimal): boolean {
  return b.units !== 0n && (a.units * ten(b.scale)) % (b.units * ten(a.scale)) === 0n;
}

const SIZES: Record<string, [JsonKind, (value: Buffer) => number]> = {
  Length: ["text", (value) => json.utf8In(value).reduce((sum, byte) => sum + Number(byte >> 6 !== 2), 0)],
  Items: ["an array", (value) => json.itemsIn(value).length],
  Properties: ["an object", (value) => json.membersIn(value).size],
};

const BOUND = /^(exclusiveM(in|ax)imum|m(in|ax)(imum|Length|Items|Properties)|multipleOf)$/;

function boundCheck(keyword: string, schema: Keywords): Check | undefined {
  if (!BOUND.test(keyword)) return undefined;
  const [isExclusive, given] = [keyword.startsWith("exclusive"), schema[keyword]];
  // In draft 4, a flag beside the bound says that it is exclusive.
  if (isExclusive && typeof given === "boolean") return undefined;
  const isStrict =
    isExclusive || (keyword.endsWith("imum") && schema[`exclusiveM${keyword.slice(1)}`] === true);
  const bound = Decimal.parse(JSON.stringify(given));
  if (typeof bound === "string")
    throw new SchemaError(`${keyword} is no number of up to ${MAX_DIGITS} digits`);
  const [sign, digits] = [/^(exclusiveM|m)in/.test(keyword) ? 1 : -1, bound.toString().length];
  const [kind, sizeOf] = SIZES[keyword.slice(3)] ?? ["a number", undefined];
  const holds = (value: Buffer): boolean => {
    budget.spendWork(10 * value.length);
    json.spendOnDigits(digits);
    const number = sizeOf ? new Decimal(BigInt(sizeOf(value))) : json.decimalIn(value);
    return keyword === "multipleOf"
      ? isMultiple(number, bound)
      : sign * number.compare(bound) >= Number(isStrict);
  };
  return holding(keyword, holds, kind);
}
