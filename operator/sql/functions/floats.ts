import { EvaluationError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { fromDouble, roundHalfEven } from "../number/float.ts";
import { floatExp, floatLogarithm, floatPower, TEN } from "../number/logarithms.ts";
import type { Numeric } from "../value.ts";
import { define, type Definition, type Example, type Family } from "./definition.ts";
import { FLOAT } from "./parameters.ts";

const when = (operands: Expression[]): boolean => operands.some((it) => it.type === "float8");

function float(
  names: string[],
  usage: string,
  means: string,
  example: Example,
  apply: (a: number, b: number) => Numeric,
): Definition {
  const entry = { names, usage, means, example, when, returns: "float8" } as const;
  return apply.length === 2
    ? define({ ...entry, takes: [FLOAT, FLOAT], apply })
    : define({ ...entry, takes: [FLOAT], apply: apply as (a: number) => Numeric });
}

function divide(a: number, b: number): Numeric {
  if (b === 0) throw new EvaluationError("division by zero");
  return fromDouble(a / b, a === 0);
}

function squareRoot(a: number): Numeric {
  if (a < 0) throw new EvaluationError("a negative number has no square root");
  return fromDouble(Math.sqrt(a));
}

const by =
  (operation: (a: number) => number) =>
  (a: number): Numeric =>
    fromDouble(operation(a));

export const floats: Family = {
  title: "Floating point",
  notes: `\`::float8\`, or \`::double precision\`, makes a number a float, and then so is whatever is calculated or compared with it. Other
functions need it cast back with \`::numeric\`, which keeps 15 digits. There is no NaN, infinity or -0. Results are the same on every machine.`,
  definitions: [
    float(["+"], "float + b", "The sum.", ["0.1::float8 + 0.2", "0.30000000000000004"], (a, b) =>
      fromDouble(a + b),
    ),
    float(["-"], "float - b", "The difference.", ["1::float8 - 0.10", "0.9"], (a, b) => fromDouble(a - b)),
    float(["*"], "float * b", "The product.", ["1.5::float8 * 2", "3"], (a, b) =>
      fromDouble(a * b, a === 0 || b === 0),
    ),
    float(["/"], "float / b", "The quotient.", ["7::float8 / 2", "3.5"], divide),
    float(["-"], "-float", "The opposite.", ["-(2::float8)", "-2"], (a) => fromDouble(-a)),
    float(["+"], "+float", "The float itself.", ["+(2::float8)", "2"], (a) => fromDouble(a)),
    float(["abs"], "abs(float)", "Without its sign.", ["abs(-1.50::float8)", "1.5"], by(Math.abs)),
    float(["sign"], "sign(float)", "-1, 0 or 1.", ["sign(-1.5::float8)", "-1"], by(Math.sign)),
    float(["round"], "round(float)", "Rounded half to even.", ["round(2.5::float8)", "2"], by(roundHalfEven)),
    float(["trunc"], "trunc(float)", "Rounded towards zero.", ["trunc(-2.5::float8)", "-2"], by(Math.trunc)),
    float(["floor"], "floor(float)", "Rounded down.", ["floor(-2.5::float8)", "-3"], by(Math.floor)),
    float(["ceil", "ceiling"], "ceil(float)", "Rounded up.", ["ceil(2.1::float8)", "3"], by(Math.ceil)),
    float(["^", "power", "pow"], "float ^ b", "The power.", ["1.5::float8 ^ 2", "2.25"], floatPower),
    float(["sqrt"], "sqrt(float)", "The square root.", ["sqrt(2::float8)", "1.4142135623730951"], squareRoot),
    float(["ln"], "ln(float)", "The natural logarithm.", ["ln(2::float8)", "0.6931471805599453"], (a) =>
      floatLogarithm(a),
    ),
    float(["log", "log10"], "log(float)", "The logarithm to base 10.", ["log(1000::float8)", "3"], (a) =>
      floatLogarithm(a, TEN),
    ),
    float(["exp"], "exp(float)", "e to this power.", ["exp(1::float8)", "2.718281828459045"], floatExp),
  ],
};
