import { Decimal } from "../../runtime/decimal.ts";
import { budget } from "../budget.ts";
import { order } from "../compare.ts";
import { EvaluationError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { decodeValue } from "../json/decode.ts";
import { itemsOf } from "../json/text.ts";
import { exp, floatExp, floatLogarithm, logarithmTo, naturalLogarithm, TEN } from "../number/logarithms.ts";
import { compareNumbers, multiply, narrowed, subtract, toDecimal, trimmed } from "../numbers.ts";
import { strict } from "../operators.ts";
import type { Composite, Numeric, Value } from "../value.ts";
import { define, type Definition, type Example, type Family } from "./definition.ts";
import { ARRAY, FLOAT, INTEGER, NUMBER, REAL, type Parameter } from "./parameters.ts";

const BIGINT: Parameter<bigint> = {
  ...NUMBER,
  type: INTEGER.type,
  read: (value) => {
    const { units, scale } = trimmed(NUMBER.read(value));
    if (scale === 0 && BigInt.asIntN(64, units) === units) return units;
    throw new EvaluationError("the number is not whole, or does not fit bigint");
  },
};

const SHIFT: Parameter<bigint> = {
  ...BIGINT,
  read: (value) => {
    const count = BIGINT.read(value);
    if (count >= 0n && count < 64n) return count;
    throw new EvaluationError("a shift is by 0 to 63 bits");
  },
};

function whole(value: bigint): Numeric {
  budget.spendWork(150);
  return narrowed(new Decimal(BigInt.asIntN(64, value)));
}

function bits(
  sign: string,
  means: string,
  example: Example,
  apply: (a: bigint, b: bigint) => bigint,
): Definition {
  return define({
    names: [sign],
    usage: `a ${sign} b`,
    means,
    example,
    takes: [BIGINT, sign.length === 2 ? SHIFT : BIGINT],
    returns: "integer",
    apply: (a, b) => whole(apply(a, b)),
  });
}

export const mathematics: Family = {
  title: "Logarithms, buckets and bits",
  notes: `As in PostgreSQL, \`ln\`, \`log\` and \`exp\` of an integer give a [float](#floating-point). The bit operators work on 64 bits.`,
  definitions: [
    define({
      names: ["ln"],
      usage: "ln(number)",
      means: "The natural logarithm.",
      example: ["ln(2.0)", "0.6931471805599453"],
      takes: [NUMBER],
      returns: "numeric",
      apply: (value) => naturalLogarithm(toDecimal(value)),
      shortcut: onInteger(floatLogarithm),
    }),
    define({
      names: ["log", "log10"],
      usage: "log(number)",
      means: "The logarithm to base 10.",
      example: ["log(1000.0)", "3.0000000000000000"],
      takes: [NUMBER],
      returns: "numeric",
      apply: (value) => logarithmTo(TEN, toDecimal(value)),
      shortcut: onInteger((value) => floatLogarithm(value, TEN)),
    }),
    define({
      names: ["log"],
      usage: "log(base, number)",
      means: "The logarithm to this base.",
      example: ["log(2, 8)", "3.0000000000000000"],
      takes: [NUMBER, NUMBER],
      returns: "numeric",
      apply: (base, value) => logarithmTo(toDecimal(base), toDecimal(value)),
    }),
    define({
      names: ["exp"],
      usage: "exp(number)",
      means: "e to this power.",
      example: ["exp(1.0)", "2.7182818284590452"],
      takes: [NUMBER],
      returns: "numeric",
      apply: (value) => exp(toDecimal(value)),
      shortcut: onInteger(floatExp),
    }),
    define({
      names: ["width_bucket"],
      usage: "width_bucket(number, low, high, count)",
      means: "Which of `count` equal buckets holds the number, from 1. Outside them, 0 or `count` + 1.",
      example: ["width_bucket(42, 0, 100, 10)", "5"],
      takes: [NUMBER, NUMBER, NUMBER, INTEGER],
      returns: "integer",
      apply: equalBucket,
    }),
    define({
      names: ["width_bucket"],
      usage: "width_bucket(number, bounds)",
      means: "How many of the bounds, which must rise, the number has reached.",
      example: ["width_bucket(42, ARRAY[10, 40, 100])", "2"],
      takes: [REAL, ARRAY],
      returns: "integer",
      apply: boundedBucket,
    }),
    bits("&", "The bits that both have.", ["12 & 10", "8"], (a, b) => a & b),
    bits("|", "The bits that either has.", ["12 | 10", "14"], (a, b) => a | b),
    bits("#", "The bits that only one has.", ["12 # 10", "6"], (a, b) => a ^ b),
    bits("<<", "Shifted left, by 0 to 63 bits.", ["1 << 4", "16"], (a, b) => a << b),
    bits(">>", "Shifted right, keeping the sign.", ["-16 >> 2", "-4"], (a, b) => a >> b),
    define({
      names: ["~"],
      usage: "~a",
      means: "With every bit flipped.",
      example: ["~5", "-6"],
      takes: [BIGINT],
      returns: "integer",
      apply: (a) => whole(~a),
    }),
  ],
};

function onInteger(
  apply: (value: number) => Numeric,
): (operands: Expression[], label: string) => Expression | undefined {
  return (operands, label) =>
    operands[0]?.type === "integer"
      ? strict("float8", label, operands, (value) => apply(FLOAT.read(value)))
      : undefined;
}

function equalBucket(value: Numeric, low: Numeric, high: Numeric, count: number): number {
  const direction = Math.sign(compareNumbers(high, low));
  if (count <= 0 || direction === 0)
    throw new EvaluationError("the buckets need a count above zero, and bounds that differ");
  if (direction * compareNumbers(value, low) < 0) return 0;
  if (direction * compareNumbers(value, high) >= 0) return count + 1;
  const [part, width] = [toDecimal(multiply(subtract(value, low), count)), toDecimal(subtract(high, low))];
  const scale = Math.max(part.scale, width.scale);
  return Number(part.rounded(scale).units / width.rounded(scale).units) + 1;
}

function boundedBucket(value: NonNullable<Value>, { json }: Composite): number {
  const bounds = itemsOf(json).map((item) => decodeValue(item));
  if (bounds.includes(null)) throw new EvaluationError("a bound is NULL");
  let [low, high] = [0, bounds.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (order(value, bounds[middle] as NonNullable<Value>) < 0) high = middle;
    else low = middle + 1;
  }
  return low;
}
