/** Builds checked expressions. A mistake that no record could mend is refused here, before any is read. */
import { conversionAdvice } from "./advice.ts";
import { budget } from "./budget.ts";
import { castTo, CONVERSIONS, type Cast } from "./casts.ts";
import { compare, mismatch, type Comparison } from "./compare.ts";
import { EvaluationError, QueryError } from "./errors.ts";
import { isWholeValue, type Expression, type Form } from "./expression.ts";
import { eagerly, fold } from "./folding.ts";
import { toText } from "./json/encode.ts";
import { lower } from "./letters.ts";
import { compileLike } from "./like.ts";
import { printed, trimmed } from "./numbers.ts";
import { lengthOf } from "./size.ts";
import { describeType, isNumeric, type SqlType, type Value } from "./value.ts";

const MAX_LABEL_LENGTH = 80;
/** A longer constant is built again for each record, so that a short query cannot hold much memory. */
const MAX_FOLDED_LENGTH = 64 * 1024;
const LITERAL_CASTS = {
  boolean: "bool",
  integer: "int8",
  numeric: "numeric",
  timestamp: "timestamptz",
  date: "date",
  interval: "interval",
  bytea: "bytea",
  float8: "float8",
  uuid: "uuid",
  "text[]": "text[]",
};

export function expression(form: Form, type: SqlType, label: string): Expression {
  const short =
    label.length > MAX_LABEL_LENGTH ? `${label.slice(0, MAX_LABEL_LENGTH).toWellFormed()}…` : label;
  return { ...form, type, label: short };
}

export function literal(value: Value, type: SqlType): Expression {
  const label = value === null ? "NULL" : toText(value);
  return expression({ kind: "literal", value }, type, typeof value === "string" ? `'${label}'` : label);
}

export function quotedLiteral(text: string): Expression {
  return { ...literal(text, "text"), kind: "literal", value: text, untyped: true };
}

/** A strict function. On literals it is applied now, so that `1 / 0` is refused with the query. */
export function strict(
  type: SqlType,
  label: string,
  operands: Expression[],
  apply: (...values: NonNullable<Value>[]) => Value,
): Expression {
  const values = operands.flatMap((it) => (it.kind === "literal" && it.value !== null ? [it.value] : []));
  const value = values.length < operands.length ? undefined : fold(() => apply(...values));
  const folded = value !== undefined && keeps(value);
  return expression(folded ? { kind: "literal", value } : { kind: "strict", apply, operands }, type, label);
}

/** A function that sees NULL operands too. On literals it is applied now. */
export function total(
  type: SqlType,
  label: string,
  operands: Expression[],
  apply: (...values: Value[]) => Value,
): Expression {
  const values = operands.flatMap((it) => (it.kind === "literal" ? [it.value] : []));
  const value = values.length < operands.length ? undefined : fold(() => apply(...values));
  const folded = value !== undefined && keeps(value);
  return expression(folded ? { kind: "literal", value } : { kind: "total", apply, operands }, type, label);
}

/** Whether a constant is small enough to be kept with the query. */
function keeps(value: Value): boolean {
  if (lengthOf(value) > MAX_FOLDED_LENGTH) return false;
  budget.holdBytes(lengthOf(value));
  return true;
}

const family = (type: SqlType): SqlType =>
  type === "integer" || type === "float8" ? "numeric" : type === "date" ? "timestamp" : type;

/** The text of a quoted literal that has no type yet. */
export function quotedText(operand: Expression): string | undefined {
  return operand.kind === "literal" && operand.untyped && typeof operand.value === "string"
    ? operand.value
    : undefined;
}

/** Gives a quoted literal the type that it meets, as in `_time > '2026-01-01'`. Beside a field it stays text. */
function adapt(operand: Expression, type: SqlType): Expression {
  if (operand.kind !== "literal" || !operand.untyped || type === "any" || type === "text") return operand;
  return cast(operand, castTo(LITERAL_CASTS[type], []), LITERAL_CASTS[type]);
}

export function expect(type: SqlType, operand: Expression): Expression {
  return requireType(type, adapt(operand, type));
}

function requireType(type: SqlType, operand: Expression): Expression {
  if (operand.type === "any" || family(operand.type) === type) return operand;
  throw new QueryError(
    `${operand.label} is ${operand.type}, where ${type} is needed${conversionAdvice(operand.type, type)}`,
  );
}

/** The operands of `=`, CASE or COALESCE, which must have one type. */
export function unify(given: Expression[]): { type: SqlType; operands: Expression[] } {
  const known = given.filter((it) => it.type !== "any" && !(it.kind === "literal" && it.untyped));
  const type = known.find((it) => it.type === family(it.type))?.type ?? known[0]?.type ?? "any";
  const other = known.find((it) => family(it.type) !== family(type));
  if (other !== undefined) {
    throw new QueryError(
      `${type} and ${other.type} do not mix; cast one of them, such as with ::numeric or ::text`,
    );
  }
  const unseen = known.find((it) => it.type in CONVERSIONS)?.type;
  if (unseen !== undefined) return { type: unseen, operands: given.map((it) => convert(it, unseen)) };
  const open = given.some((it) => it.type === "any" && it.kind !== "literal");
  if (type === "timestamp" || (type === "date" && open))
    return { type: "timestamp", operands: given.map(asTime) };
  return { type: open ? "any" : type, operands: given.map((it) => adapt(it, type)) };
}

/** Beside a type that no value shows, every operand has to be given it. A field's text is still no float. */
function convert(operand: Expression, type: SqlType): Expression {
  if (operand.type === type) return operand;
  const { apply } = castTo(type, []);
  const needsNumber = type === "float8" && quotedText(operand) === undefined;
  return strict(type, operand.label, [operand], (value) => {
    if (needsNumber && !isNumeric(value)) throw mismatch("compare", value, 0);
    return apply(value);
  });
}

/** JSON has no times, so beside a time a field's text is read as one. */
function asTime(operand: Expression): Expression {
  if (operand.type === "timestamp") return operand;
  return { ...cast(operand, castTo("timestamptz", []), "timestamptz"), label: operand.label };
}

export function comparison(operator: Comparison, left: Expression, right: Expression): Expression {
  const operands = unify([left, right]).operands as [Expression, Expression];
  return expression(
    { kind: "compare", operator, operands },
    "boolean",
    `${left.label} ${operator} ${right.label}`,
  );
}

export function logical(kind: "and" | "or", given: Expression[]): Expression {
  const operands = given.map((it) => expect("boolean", it));
  return expression(
    { kind, operands },
    "boolean",
    given.map((it) => it.label).join(` ${kind.toUpperCase()} `),
  );
}

export function asBoolean(value: Value): boolean | null {
  if (value === null || typeof value === "boolean") return value;
  throw new EvaluationError(
    `${describeType(value)} is not a condition; compare it, or cast it with ::boolean`,
  );
}

export function not(operand: Expression): Expression {
  return strict(
    "boolean",
    `NOT ${operand.label}`,
    [expect("boolean", operand)],
    (value) => !asBoolean(value),
  );
}

export function isNull(operand: Expression): Expression {
  const label = `${operand.label} IS NULL`;
  if (operand.kind === "text" || (operand.kind === "field" && isWholeValue(operand)))
    return expression({ kind: "absent", input: operand.input, part: operand.part }, "boolean", label);
  return expression(
    { kind: "total", apply: (value) => value === null, operands: [operand] },
    "boolean",
    label,
  );
}

/** IS TRUE, IS FALSE and IS UNKNOWN. */
export function isTruth(operand: Expression, truth: boolean | null): Expression {
  const apply = (value: Value): boolean => asBoolean(value) === truth;
  return expression(
    { kind: "total", apply, operands: [expect("boolean", operand)] },
    "boolean",
    operand.label,
  );
}

export function isDistinct(left: Expression, right: Expression): Expression {
  const apply = (a: Value, b: Value): boolean => (a === null || b === null ? a !== b : compare("<>", a, b));
  const label = `${left.label} IS DISTINCT FROM ${right.label}`;
  return expression({ kind: "total", apply, operands: unify([left, right]).operands }, "boolean", label);
}

/** A list of literals of one type becomes a set, so that its length costs nothing per record. */
export function inList(operand: Expression, items: Expression[]): Expression {
  const comparisons = items.map((item) => comparison("=", operand, item));
  const values = items
    .map((item) => adapt(item, operand.type))
    .map((it) => (it.kind === "literal" ? it.value : null));
  const [sample = null] = values;
  const textual = values.every((value) => typeof value === "string");
  const converts = [operand, ...items].some((it) => it.type in CONVERSIONS);
  if (items.length < 5 || converts || operand.kind === "literal" || !(textual || values.every(isNumeric))) {
    return logical("or", comparisons);
  }
  const keyOf = (value: Value): Value => (isNumeric(value) ? printed(trimmed(value)) : value);
  const set = new Set(values.map(keyOf));
  return strict("boolean", `${operand.label} IN (…)`, [operand], (value) => {
    if (textual ? typeof value !== "string" : !isNumeric(value)) throw mismatch("compare", value, sample);
    return set.has(keyOf(value));
  });
}

export function asText(value: Value): string {
  if (typeof value === "string") return value;
  throw new EvaluationError(`${describeType(value)} is not text; cast it with ::text`);
}

export function like(
  operand: Expression,
  pattern: Expression,
  escape: string,
  ignoreCase: boolean,
): Expression {
  const cased = (text: string): string => (ignoreCase ? lower(text) : text);
  const compile = (value: Value): ((text: string) => boolean) =>
    compileLike(cased(asText(value)), cased(escape));
  const operands = [expect("text", operand), expect("text", pattern)];
  const fixed = pattern.kind === "literal" && pattern.value !== null ? compile(pattern.value) : undefined;
  return strict("boolean", `${operand.label} LIKE ${pattern.label}`, operands, (text, given) =>
    (fixed ?? compile(given))(cased(asText(text))),
  );
}

export function cast(operand: Expression, { type, apply }: Cast, typeName: string): Expression {
  const label = `${operand.label}::${typeName}`;
  // The value's own text, so that a query can read values that are not JSON.
  const isRaw = (type === "text" || type === "bytea") && operand.kind === "field" && isWholeValue(operand);
  const source = isRaw ? wholeText(operand.input, "value") : operand;
  if (operand.type === "text[]" && typeName === "text[]") return operand;
  if (operand.isArray && type === "text")
    throw new QueryError(`${operand.label} is an array; write it as text with array_to_string(…, ',')`);
  const before = CONVERSIONS[operand.type]?.[type];
  const build = (): Expression =>
    strict(type, label, [source], before ? (value) => apply(before(value) ?? value) : apply);
  const result = quotedText(operand) === undefined ? build() : eagerly(build);
  return typeName.startsWith("json") ? markedJsonb(result) : result;
}

/** For a function that writes any value as text. */
export function asPrinted(operand: Expression): Expression {
  return operand.type in CONVERSIONS ? cast(operand, castTo("text", []), "text") : operand;
}

export function wholeText(input: number, part: "key" | "value"): Expression {
  return expression({ kind: "text", input, part }, "text", `_${part}`);
}

/** `_key` is text, except where only JSON can stand. */
export function asJson(operand: Expression): Expression {
  return operand.kind === "text"
    ? expression({ ...operand, kind: "field", path: [] }, "any", operand.label)
    : operand;
}

export function markedJsonb(result: Expression): Expression {
  return result.type === "any" && result.kind !== "field" ? { ...result, isJsonb: true } : result;
}

/** For a result that is one of its sources, or is made of them. */
export function keepingJsonb(result: Expression, sources: Expression[]): Expression {
  const telling = sources.filter((it) => it.kind !== "literal" || it.isJsonb);
  return telling.length > 0 && telling.every((it) => it.isJsonb) ? markedJsonb(result) : result;
}

/** For a result that is one of its sources. */
export function keepingForm(result: Expression, sources: Expression[]): Expression {
  return sources.some((it) => it.isArray) ? { ...result, isArray: true } : keepingJsonb(result, sources);
}
