/**
 * Checks a row against a JSON Schema. The libraries that do so generate code, or round numbers and run patterns that can
 * take for ever. A keyword that is not checked here is refused.
 */
import { Decimal, ten } from "../../runtime/decimal.ts";
import { isObject } from "../../runtime/json.ts";
import { budget } from "../../sql/budget.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { canonicalJson } from "../../sql/json/canonical.ts";
import { decodeValue } from "../../sql/json/decode.ts";
import { Pattern } from "../../sql/regex/pattern.ts";
import { MAX_DECODED } from "../decoding.ts";
import * as json from "../encoding.ts";
import { kindOf, Misfit, within, type JsonKind } from "../encoding.ts";
import { SchemaError } from "../schema.ts";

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

export function compileValidator(root: unknown): Check {
  const compiled = new Map<unknown, Check[]>();
  const pending: Keywords[] = [];
  let depth = 0;
  const compile = (schema: unknown): Check => {
    if (typeof schema === "boolean") return holding("its schema, which is false", () => schema);
    if (!isObject(schema) || Array.isArray(schema)) throw new SchemaError("a part of it is no schema");
    const checks = compiled.get(schema) ?? (pending.push(schema), []);
    compiled.set(schema, checks);
    return (value) => {
      budget.spendWork(WORK_PER_SCHEMA * (checks.length + 1));
      try {
        if (++depth > 2 * MAX_DECODED.depth)
          throw new EvaluationError("its schema nests too deep", "TooCostly");
        for (const check of checks) check(value);
      } finally {
        depth--;
      }
    };
  };
  const check = compile(root);
  for (const schema of pending)
    for (const keyword of Object.keys(schema)) {
      const own = keyword === "$ref" ? compile(target(root, schema.$ref)) : checkOf(keyword, schema, compile);
      if (own !== undefined) compiled.get(schema)?.push(own);
    }
  return check;
}

function target(root: unknown, reference: unknown): unknown {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference))
    throw new SchemaError("a $ref leads out of the schema, and none is fetched; put its target under $defs");
  const steps = reference.split("/").slice(1);
  return steps
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"))
    .reduce((it, step) => (isObject(it) && Object.hasOwn(it, step) ? it[step] : undefined), root);
}

/** It applies to values of one kind, or to all. */
function holding(what: string, holds: (value: Buffer) => boolean, kind?: JsonKind): Check {
  return (value) => {
    if ((kind ?? kindOf(value)) === kindOf(value) && !holds(value)) throw new Misfit(`it breaks ${what}`);
  };
}

function passes(check: Check, value: Buffer): boolean {
  try {
    check(value);
    return true;
  } catch (error) {
    if (error instanceof Misfit) return false;
    throw error;
  }
}

const identityOf = (value: Buffer): string => canonicalJson(decodeValue(value));
const listOf = (given: unknown): unknown[] => (Array.isArray(given) ? given : [given]);

function checkOf(keyword: string, schema: Keywords, compile: (schema: unknown) => Check): Check | undefined {
  const given = schema[keyword];
  if (UNCHECKED.test(keyword))
    throw new SchemaError(`Millrace does not check the keyword ${keyword}; remove it`);
  switch (keyword) {
    case "type": {
      const types = listOf(given);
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

function patternOf(given: unknown): Pattern {
  try {
    // In PostgreSQL's dialect, which this runs in, \b is a backspace.
    const pattern = new Pattern(
      String(given).replace(/\\(.)/gs, (all, letter) => (letter === "b" ? "\\y" : all)),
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
    case "required":
      return (value) => {
        const members = kindOf(value) === "an object" ? json.membersIn(value) : undefined;
        const absent = listOf(given).find((name) => members?.has(String(name)) === false);
        if (typeof absent === "string") json.refuseMember(absent, "it is required, and absent");
      };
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
const isMultiple = (a: Decimal, b: Decimal): boolean =>
  b.units !== 0n && (a.units * ten(b.scale)) % (b.units * ten(a.scale)) === 0n;

const SIZES: Record<string, [JsonKind, (value: Buffer) => number]> = {
  Length: ["text", (value) => json.utf8In(value).reduce((sum, byte) => sum + Number(byte >> 6 !== 2), 0)],
  Items: ["an array", (value) => json.itemsIn(value).length],
  Properties: ["an object", (value) => json.membersIn(value).size],
};

function boundCheck(keyword: string, schema: Keywords): Check | undefined {
  const [, exclusive, side = "", measure = ""] =
    /^(exclusive)?(min|max|multipleOf)(imum|Length|Items|Properties)?$/i.exec(keyword) ?? [];
  const bound = typeof schema[keyword] === "number" ? Decimal.parse(String(schema[keyword])) : "";
  if (typeof bound === "string" || (side === "multipleOf") !== (measure === "")) return undefined;
  if (side === "multipleOf")
    return holding(keyword, (it) => isMultiple(json.decimalIn(it), bound), "a number");
  const sign = side.toLowerCase() === "min" ? 1 : -1;
  // In draft 4, a flag beside the bound says so.
  const isStrict = exclusive ?? (measure === "imum" && schema[`exclusiveM${keyword.slice(1)}`] === true);
  const [kind, sizeOf] = SIZES[measure] ?? ["a number", undefined];
  const numberOf = (value: Buffer): Decimal => {
    budget.spendWork(value.length);
    return sizeOf ? new Decimal(BigInt(sizeOf(value))) : json.decimalIn(value);
  };
  return holding(keyword, (value) => sign * numberOf(value).compare(bound) >= (isStrict ? 1 : 0), kind);
}
