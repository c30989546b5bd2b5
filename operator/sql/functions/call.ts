/** Picks the definition that a call means, by its operands' types where they are known and else by their values. */
import { conversionAdvice } from "../advice.ts";
import { EvaluationError, QueryError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import {
  asJson,
  expression,
  keepingJsonb,
  literal,
  markedJsonb,
  quotedText,
  strict,
  total,
} from "../operators.ts";
import { describeType, type SqlType, type Value } from "../value.ts";
import type { Definition } from "./definition.ts";
import { ANY, JSONB, type Parameter } from "./parameters.ts";
import { definitionsOf } from "./table.ts";

export const MAX_ARGUMENTS = 100;

export interface Argument {
  name?: string;
  operand: Expression;
}

type Applied = Extract<Definition, { apply: unknown }>;
type Values = NonNullable<Value>[];

export function call(name: string, definitions: readonly Definition[], given: Argument[]): Expression {
  if (given.length > MAX_ARGUMENTS)
    throw new QueryError(`a function takes at most ${MAX_ARGUMENTS} arguments`);
  const operands = inOrder(name, definitions, given);
  const label = labelOf(name, operands);
  let candidates = fitting(name, definitions, operands);
  for (const [at, operand] of operands.entries())
    [candidates, operands[at]] = settle(candidates, at, operand);

  const result = applied(candidates, operands, label);
  return name.includes("json") ? markedJsonb(result) : keepingJsonb(result, operands.slice(0, 1));
}

export function invoke(name: string, operands: Expression[]): Expression {
  return call(
    name,
    definitionsOf(name),
    operands.map((operand) => ({ operand })),
  );
}

function applied(candidates: Definition[], operands: Expression[], label: string): Expression {
  const [first] = candidates as [Definition];
  if ("build" in first) return first.build(operands, label);
  const shortcut = first.shortcut?.(operands, label);
  if (shortcut !== undefined) return shortcut;
  const isOpen =
    first.when === undefined && operands.some((it) => it.type === "any" && it.kind !== "literal");
  const contenders = isOpen ? candidates.filter((it) => "apply" in it) : [first];
  const types = new Set(
    contenders.map(({ returns }) => (typeof returns === "string" ? returns : returns(operands))),
  );
  const [type = "any"] = types.size === 1 ? types : [];
  const run = dispatch(contenders, operands);
  if (!first.takes.some((it) => it.nullable)) return strict(type, label, operands, run);
  const isNull = (value: Value, at: number): boolean => value === null && !parameterAt(first, at).nullable;
  return total(type, label, operands, (...values) =>
    values.some(isNull) ? null : run(...(values as Values)),
  );
}

function labelOf(name: string, operands: Expression[]): string {
  const labels = operands.map((it) => it.label);
  if (/^[a-z]/.test(name)) return `${name}(${labels.join(", ")})`;
  return labels.length === 1 ? name + labels.join("") : labels.slice(0, 2).join(` ${name} `);
}

function inOrder(name: string, [definition]: readonly Definition[], given: Argument[]): Expression[] {
  if (given.every((it) => it.name === undefined)) return given.map((it) => it.operand);
  const keywords = definition !== undefined && "apply" in definition ? definition.keywords : undefined;
  if (keywords === undefined) throw new QueryError(`${name}() takes its arguments in order, without names`);
  const byName = new Map(given.map((it, at) => [it.name ?? keywords[at], it.operand]));
  if (keywords.filter((keyword) => byName.has(keyword)).length < given.length) {
    throw new QueryError(`${name}() takes each of ${keywords.join(", ")} at most once, and nothing else`);
  }
  return keywords.map((keyword) => byName.get(keyword) ?? literal(0, "integer"));
}

function parameterAt({ takes }: Definition, at: number): Parameter {
  return takes[Math.min(at, takes.length - 1)] ?? ANY;
}

function fitting(name: string, definitions: readonly Definition[], operands: Expression[]): Definition[] {
  const usage = (list: readonly Definition[]): string =>
    [...new Set(list.map((it) => it.usage))].join(" or ");
  const offered = definitions.filter(({ when }) => when?.(operands) ?? true);
  let candidates = offered.filter(({ takes }) => {
    const required = takes.filter((it) => !it.optional).length;
    return operands.length >= required && (operands.length <= takes.length || takes.at(-1)?.many);
  });
  if (candidates.length === 0) {
    const count = `${operands.length} argument${operands.length === 1 ? "" : "s"}`;
    throw new QueryError(`${name} does not take ${count}; write ${usage(offered)}`);
  }
  for (const [at, operand] of operands.entries()) {
    if (quotedText(operand) !== undefined) continue;
    const left = candidates.filter((it) => fits(parameterAt(it, at), operand));
    if (left.length === 0) {
      // No cast makes an array of an object, so JSON of the wrong kind is refused as a record's would be.
      const parameter = parameterAt(candidates[0] as Definition, at);
      if (operand.kind === "literal" && operand.value !== null && parameter.fits(operand))
        parameter.read(operand.value);
      const wanted = [...new Set(candidates.map((it) => parameterAt(it, at).type))].join(" or ");
      const type =
        operand.type !== "any"
          ? operand.type
          : operand.kind === "literal"
            ? describeType(operand.value)
            : "JSON";
      throw new QueryError(
        `${operand.label} is ${type}, where ${wanted} is needed${conversionAdvice(operand.type, castFor(candidates, at))}`,
      );
    }
    candidates = left;
  }
  return candidates;
}

/** A constant of JSON has no type, but its value is known. */
function fits(parameter: Parameter, operand: Expression): boolean {
  const known = operand.kind === "literal" && operand.type === "any" ? operand.value : null;
  return parameter.fits(operand) && (known === null || parameter.accepts(known));
}

function castFor([first]: Definition[], at: number): string {
  const type = first === undefined ? "text" : parameterAt(first, at).type;
  return (
    { "a number": "numeric", "a whole number": "integer", "a time": "timestamptz" }[type] ??
    type.replace(/^an? /, "")
  );
}

/** Gives a quoted literal its type: text if any candidate takes text, or else the first that can read it. */
function settle(candidates: Definition[], at: number, operand: Expression): [Definition[], Expression] {
  const text = quotedText(operand);
  const parameters = candidates.map((it) => parameterAt(it, at));
  if (text === undefined)
    return [candidates, parameters.every((it) => it.type === JSONB.type) ? asJson(operand) : operand];
  const taking = (parse: Parameter["parse"]): Definition[] =>
    candidates.filter((it) => parameterAt(it, at).parse === parse);
  if (taking(undefined).length > 0) return [taking(undefined), operand];
  let failure: unknown;
  for (const { parse } of parameters) {
    try {
      const value = parse?.(text) ?? null;
      const type: SqlType = typeof value === "number" ? "integer" : "any";
      return [taking(parse), expression({ kind: "literal", value }, type, operand.label)];
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      failure ??= error;
    }
  }
  throw failure;
}

function dispatch(candidates: Applied[], operands: Expression[]): (...values: Values) => Value {
  const [first] = candidates as [Applied];
  const calls = candidates.map((definition) => ({
    parameters: operands.map((_, at) => parameterAt(definition, at)),
    apply: bind(definition, operands, definition === first),
  }));
  const [{ apply: applyFirst }] = calls as [(typeof calls)[number]];
  if (calls.length === 1 && first.refuse === undefined) return applyFirst;
  return (...values) => {
    for (const { parameters, apply } of calls) if (acceptsAll(parameters, values)) return apply(...values);
    if (first.refuse !== undefined) throw first.refuse(values);
    return applyFirst(...values);
  };
}

function acceptsAll(parameters: Parameter[], values: Values): boolean {
  for (let at = 0; at < values.length; at++) {
    if (!parameters[at]?.accepts(values[at] as NonNullable<Value>)) return false;
  }
  return true;
}

/** The first candidate reads its literals once, so that a bad pattern, unit or zone is refused with the query. */
function bind(
  definition: Applied,
  operands: Expression[],
  readsLiterals: boolean,
): (...values: Values) => Value {
  const { apply, takes } = definition;
  const literals = operands.map((operand, at) => {
    const { read, readLiteral = read } = parameterAt(definition, at);
    const isRead = operand.kind === "literal" && readsLiterals;
    return isRead && operand.value !== null ? readLiteral(operand.value) : undefined;
  });
  definition.check?.(literals, operands);
  const readers = literals.map((value, at) =>
    value === undefined ? parameterAt(definition, at).read : () => value,
  );
  const readAll = (values: Values): unknown[] => values.map((value, at) => readers[at]?.(value));
  if (takes.at(-1)?.many) {
    return (...values) => {
      const read = readAll(values);
      return apply(...read.slice(0, takes.length - 1), read.slice(takes.length - 1));
    };
  }
  const [readA, readB] = readers;
  if (readA && readers.length === 1) return (a) => apply(readA(a));
  if (readA && readB && readers.length === 2) return (a, b) => apply(readA(a), readB(b));
  return (...values) => apply(...readAll(values));
}
