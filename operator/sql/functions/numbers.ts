import { Decimal, MAX_DIGITS } from "../../runtime/decimal.ts";
import { budget } from "../budget.ts";
import { mismatch } from "../compare.ts";
import type { EvaluationError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import {
  add,
  compareNumbers,
  divide,
  divideIntegers,
  multiply,
  narrowed,
  remainder,
  subtract,
  toDecimal,
  tooManyDigits,
  trimmed,
  withinLimit,
} from "../numbers.ts";
import { strict } from "../operators.ts";
import { power, squareRoot } from "../number/powers.ts";
import type { Numeric, SqlType, Value } from "../value.ts";
import { define, type Family } from "./definition.ts";
import { INTEGER, NUMBER, optional } from "./parameters.ts";

const allIntegers = (operands: Expression[]): boolean => operands.every((it) => it.type === "integer");
const widestType = (operands: Expression[]): SqlType => (allIntegers(operands) ? "integer" : "numeric");
const refuse = ([a = null, b = null]: Value[]): EvaluationError => mismatch("calculate with", a, b);

export const numbers: Family = {
  title: "Numbers",
  notes: `Numbers are exact, and results have the scale that PostgreSQL's \`numeric\` gives them. A field is \`numeric\` even when it is whole.
Where PostgreSQL would turn integers into floating point, as in \`2 ^ 10\` and \`sqrt(4)\`, the result is the \`numeric\` one without its
trailing zeros.`,
  definitions: [
    define({
      names: ["+"],
      usage: "a + b",
      means: "The sum.",
      example: ["0.1 + 0.2", "0.3"],
      takes: [NUMBER, NUMBER],
      returns: widestType,
      apply: add,
      refuse,
    }),
    define({
      names: ["-"],
      usage: "a - b",
      means: "The difference.",
      example: ["1 - 0.10", "0.90"],
      takes: [NUMBER, NUMBER],
      returns: widestType,
      apply: subtract,
      refuse,
    }),
    define({
      names: ["*"],
      usage: "a * b",
      means: "The product.",
      example: ["1.5 * 1.5", "2.25"],
      takes: [NUMBER, NUMBER],
      returns: widestType,
      apply: multiply,
      refuse,
    }),
    define({
      names: ["/"],
      usage: "a / b",
      means: "The quotient to at least 16 digits. Of two integers, its whole part.",
      example: ["7.0 / 2", "3.5000000000000000"],
      takes: [NUMBER, NUMBER],
      returns: "numeric",
      apply: divide,
      refuse,
      shortcut: onIntegers("integer", divideIntegers),
    }),
    define({
      names: ["%", "mod"],
      usage: "a % b",
      means: "The remainder, with the sign of `a`. As a function, `mod(a, b)`.",
      example: ["mod(-7, 2)", "-1"],
      takes: [NUMBER, NUMBER],
      returns: widestType,
      apply: remainder,
      refuse,
    }),
    define({
      names: ["div"],
      usage: "div(a, b)",
      means: "The quotient's whole part.",
      example: ["div(7.5, 2)", "3"],
      takes: [NUMBER, NUMBER],
      returns: "numeric",
      apply: (a, b) => {
        const scale = Math.max(toDecimal(a).scale, toDecimal(b).scale);
        const units = (value: Numeric): Decimal => new Decimal(toDecimal(value).rounded(scale).units);
        return divideIntegers(units(a), units(b));
      },
    }),
    define({
      names: ["-"],
      usage: "-a",
      means: "The opposite.",
      example: ["-(1 + 1)", "-2"],
      takes: [NUMBER],
      returns: widestType,
      apply: (value) => subtract(0, value),
    }),
    define({
      names: ["+"],
      usage: "+a",
      means: "The number itself.",
      example: ["+(1 + 1)", "2"],
      takes: [NUMBER],
      returns: widestType,
      apply: (value) => value,
    }),
    define({
      names: ["abs"],
      usage: "abs(number)",
      means: "Without its sign.",
      example: ["abs(-1.50)", "1.50"],
      takes: [NUMBER],
      returns: widestType,
      apply: (value) => (compareNumbers(value, 0) < 0 ? subtract(0, value) : value),
    }),
    define({
      names: ["sign"],
      usage: "sign(number)",
      means: "-1, 0 or 1.",
      example: ["sign(-1.5)", "-1"],
      takes: [NUMBER],
      returns: "numeric",
      apply: (value) => Math.sign(compareNumbers(value, 0)),
    }),
    define({
      names: ["round"],
      usage: "round(number [, places])",
      means: "Rounded half away from zero. Negative places round to tens, hundreds and so on.",
      example: ["round(2.345, 2)", "2.35"],
      takes: [NUMBER, optional(INTEGER)],
      returns: "numeric",
      apply: (value, places) => result(toDecimal(value).rounded(scaleOf(places))),
    }),
    define({
      names: ["trunc"],
      usage: "trunc(number [, places])",
      means: "Rounded towards zero.",
      example: ["trunc(-2.345, 1)", "-2.3"],
      takes: [NUMBER, optional(INTEGER)],
      returns: "numeric",
      apply: (value, places) => result(toDecimal(value).truncated(scaleOf(places))),
    }),
    define({
      names: ["floor"],
      usage: "floor(number)",
      means: "Rounded down.",
      example: ["floor(-2.5)", "-3"],
      takes: [NUMBER],
      returns: "numeric",
      apply: (value) => result(toDecimal(value).floor()),
    }),
    define({
      names: ["ceil", "ceiling"],
      usage: "ceil(number)",
      means: "Rounded up.",
      example: ["ceil(2.1)", "3"],
      takes: [NUMBER],
      returns: "numeric",
      apply: (value) => result(toDecimal(value).negated().floor().negated()),
    }),
    define({
      names: ["^", "power", "pow"],
      usage: "a ^ b",
      means: "`a` to the power of `b`. As a function, `power(a, b)`.",
      example: ["power(1.5, 2)", "2.2500000000000000"],
      takes: [NUMBER, NUMBER],
      returns: "numeric",
      apply: (a, b) => power(toDecimal(a), toDecimal(b)),
      shortcut: onIntegers("numeric", (a, b) => narrowed(trimmed(power(toDecimal(a), toDecimal(b))))),
    }),
    define({
      names: ["sqrt"],
      usage: "sqrt(number)",
      means: "The square root.",
      example: ["sqrt(2.0)", "1.414213562373095"],
      takes: [NUMBER],
      returns: "numeric",
      apply: (value) => squareRoot(toDecimal(value)),
      shortcut: onIntegers("numeric", (value) => narrowed(trimmed(squareRoot(toDecimal(value))))),
    }),
    define({
      names: ["trim_scale"],
      usage: "trim_scale(number)",
      means: "Without trailing zeros.",
      example: ["trim_scale(7.0 / 2)", "3.5"],
      takes: [NUMBER],
      returns: "numeric",
      apply: (value) => narrowed(trimmed(value)),
    }),
  ],
};

function onIntegers(
  type: SqlType,
  apply: (...values: Numeric[]) => Numeric,
): (operands: Expression[], label: string) => Expression | undefined {
  return (operands, label) =>
    allIntegers(operands)
      ? strict(type, label, operands, (...values) => apply(...values.map(NUMBER.read)))
      : undefined;
}

function result(value: Decimal): Numeric {
  return narrowed(withinLimit(value));
}

/** Checked first, since a power of ten this large would take long to build. */
function scaleOf(places = 0): number {
  if (places > MAX_DIGITS) throw tooManyDigits();
  budget.spendWork(Math.min(Math.abs(places), MAX_DIGITS) * 3);
  return Math.max(places, -MAX_DIGITS - 1);
}
