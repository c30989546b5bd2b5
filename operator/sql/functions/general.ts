import { toJson } from "../casts.ts";
import { order } from "../compare.ts";
import { EvaluationError, QueryError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { merge } from "../json/edit.ts";
import { toText } from "../json/encode.ts";
import { asPrinted, expression, quotedText, strict, total, unify } from "../operators.ts";
import { makeRoom, requireRoom } from "../size.ts";
import { Bytes, Composite, describeType, type Value } from "../value.ts";
import { define, type Family } from "./definition.ts";
import { ANY, BYTES, many } from "./parameters.ts";

export const general: Family = {
  title: "General",
  notes: `\`COALESCE\`, \`NULLIF\`, \`CASE\`, \`LIKE\` and the comparisons are in [SQL](sql.md#expressions).`,
  definitions: [
    define({
      names: ["greatest"],
      usage: "GREATEST(value, …)",
      means: "The largest value. NULL is skipped.",
      example: ["GREATEST(1, NULL, 2.5)", "2.5"],
      takes: [many(ANY)],
      build: extreme(1),
    }),
    define({
      names: ["least"],
      usage: "LEAST(value, …)",
      means: "The smallest value. NULL is skipped.",
      example: ["LEAST('b', 'a')", '"a"'],
      takes: [many(ANY)],
      build: extreme(-1),
    }),
    define({
      names: ["||"],
      usage: "a || b",
      means:
        "Joins text to any scalar, or bytea to bytea. Merges two objects, where the right one wins. Joins an array to an array or an item.",
      example: ['\'{"a":1,"b":2}\'::jsonb || \'{"a":3}\'', '{"a":3,"b":2}'],
      takes: [ANY, ANY],
      build: concatenate,
    }),
    define({
      names: ["header"],
      usage: "header('name')",
      means: "The record's last header of that name, as text.",
      example: ["header('absent')", "null", "differs"],
      takes: [ANY],
      build: header,
    }),
  ],
};

function extreme(sign: 1 | -1): (operands: Expression[], label: string) => Expression {
  const better = (best: Value, value: Value): Value =>
    best === null || (value !== null && sign * order(value, best) > 0) ? value : best;
  return (given, label) => {
    const { type, operands } = unify(given);
    return total(type, label, operands, (...values) => values.reduce(better, null));
  };
}

function header([name]: Expression[], label: string): Expression {
  if (name?.kind !== "literal" || typeof name.value !== "string") {
    throw new QueryError("header takes one name in single quotes, as in header('type')");
  }
  return expression({ kind: "header", input: 0, name: name.value }, "text", label);
}

function concatenate(given: Expression[], label: string): Expression {
  const array = given.find((it) => it.type === "text[]");
  if (array !== undefined)
    throw new QueryError(`${array.label} is text[]; to join it, wrap it in to_jsonb()`);
  const operands = given.map(asPrinted);
  const quoted = operands.map(quotedText);
  const types = operands.map((it, at) => (quoted[at] === undefined ? it.type : "quoted"));
  if (types.includes("bytea") && !types.includes("text")) {
    const bytes = (value: NonNullable<Value>, at: number): Buffer =>
      BYTES.read(quoted[at] === undefined ? value : (BYTES.parse?.(quoted[at]) ?? value)).buffer;
    return strict("bytea", label, operands, (...values) => {
      const parts = values.map(bytes);
      makeRoom(parts.reduce((sum, part) => sum + part.length, 0));
      return new Bytes(Buffer.concat(parts));
    });
  }
  if (operands.some((it) => it.isJsonb) && operands.every(isJsonbOrQuoted)) {
    const parsed = quoted.map((text) => (text === undefined ? undefined : jsonIn(text)));
    return strict("any", label, operands, (a, b) => merge(parsed[0] ?? a, parsed[1] ?? b));
  }
  // A quoted literal is JSON beside an object or array, and text beside anything else.
  const json = quoted.map((text) => (text === undefined ? undefined : jsonIn(text)));
  const mayBeJson =
    types.includes("any") && types.every((type, at) => type === "any" || json[at] !== undefined);
  if (!mayBeJson) return strict("text", label, operands, joinText);
  return strict("any", label, operands, (a, b) =>
    a instanceof Composite || b instanceof Composite ? joinJson(json[0] ?? a, json[1] ?? b) : joinText(a, b),
  );
}

function isJsonbOrQuoted(operand: Expression): boolean {
  const text = quotedText(operand);
  return text === undefined ? operand.isJsonb === true : jsonIn(text) !== undefined;
}

function jsonIn(text: string): NonNullable<Value> | undefined {
  try {
    return toJson(text) ?? undefined;
  } catch (error) {
    if (error instanceof EvaluationError) return undefined;
    throw error;
  }
}

function joinText(a: NonNullable<Value>, b: NonNullable<Value>): string {
  const textual = typeof a === "string" || typeof b === "string";
  if (!textual || a instanceof Composite || b instanceof Composite) throw cannotJoin(a, b);
  const [left, right] = [toText(a), toText(b)];
  requireRoom(left.length + right.length);
  return left + right;
}

/** PostgreSQL would make an array of an object and a scalar, which is seldom what was meant. */
function joinJson(a: NonNullable<Value>, b: NonNullable<Value>): Composite {
  const containers = [a, b].filter((it) => it instanceof Composite);
  if (containers.length === 1 && !containers[0]?.isArray) throw cannotJoin(a, b);
  return merge(a, b);
}

function cannotJoin(a: Value, b: Value): EvaluationError {
  return new EvaluationError(`cannot join ${describeType(a)} and ${describeType(b)}; cast them with ::text`);
}
