import { budget } from "../budget.ts";
import { castNamed, type Cast } from "../casts.ts";
import { EvaluationError, QueryError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { formatText } from "../format.ts";
import { toText } from "../json/encode.ts";
import { formatNumber } from "../number/format.ts";
import { readNumber, requireReadableNumber } from "../number/read.ts";
import { parseNumberTemplate } from "../number/template.ts";
import { toDecimal } from "../numbers.ts";
import { asPrinted, asText, strict, total } from "../operators.ts";
import type { Value } from "../value.ts";
import { define, type Family } from "./definition.ts";
import { ANY, INTEGER, many, NUMBER, optional, TEXT, textAs } from "./parameters.ts";

/** Units of work. An error is dear for its stack trace. */
const FAILURE_COST = 6000;

export const formatting: Family = {
  title: "Formatting and checking",
  notes: `A number's template has \`9\` and \`0\` for digits, \`.\` or \`D\` for the point, \`,\` or \`G\` between groups, and \`S\`, \`MI\`, \`PL\`, \`SG\` or
\`PR\` for the sign. \`FM\` drops the padding, \`TH\` adds an ordinal's ending, \`V\` shifts the digits and \`EEEE\` writes an exponent.
There is no locale, so \`L\` writes a space, and reads one symbol. Text in double quotes is plain.

To cast without dead letters, write \`CASE WHEN pg_input_is_valid(n, 'integer') THEN n::integer END\`.`,
  definitions: [
    define({
      names: ["format"],
      usage: "format(template, value, …)",
      means:
        "With each `%s` replaced by a value. `%L` quotes it as SQL text and `%I` as a name. `%2$-8s` gives a place and a width.",
      example: ["format('%s has %3s', 'ann', 7)", '"ann has   7"'],
      takes: [TEXT, many(optional(ANY))],
      build: (operands, label) =>
        total("text", label, operands.map(asPrinted), (template, ...values) =>
          template === null ? null : formatText(asText(template), values),
        ),
    }),
    define({
      names: ["to_char"],
      usage: "to_char(number, template)",
      means: "Writes a number. One that does not fit is written as `#`.",
      example: ["to_char(1234.5, 'FM9,990.00')", '"1,234.50"'],
      takes: [NUMBER, textAs(parseNumberTemplate)],
      returns: "text",
      apply: (value, template) => formatNumber(toDecimal(value), template),
    }),
    define({
      names: ["to_number"],
      usage: "to_number(text, template)",
      means: "Reads a number. As in PostgreSQL, digits past the template's end are ignored.",
      example: ["to_number('$1,234.50', 'L9,999.99')", "1234.50"],
      takes: [TEXT, textAs((text) => requireReadableNumber(parseNumberTemplate(text)))],
      returns: "numeric",
      apply: readNumber,
    }),
    define({
      names: ["chr"],
      usage: "chr(code)",
      means: "The character with this code point.",
      example: ["chr(233)", '"é"'],
      takes: [INTEGER],
      returns: "text",
      apply: (code) => {
        if (code > 0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff))
          return String.fromCodePoint(code);
        throw new EvaluationError("no character has this code point");
      },
    }),
    define({
      names: ["ascii"],
      usage: "ascii(text)",
      means: "The code point of the first character, or 0.",
      example: ["ascii('é')", "233"],
      takes: [TEXT],
      returns: "integer",
      apply: (text) => text.codePointAt(0) ?? 0,
    }),
    define({
      names: ["pg_input_is_valid"],
      usage: "pg_input_is_valid(text, 'type')",
      means: "Whether the text can be cast to the type. A field that is not text is judged by its text.",
      example: ["pg_input_is_valid('12x', 'integer')", "false"],
      takes: [TEXT, TEXT],
      build: inputIsValid,
    }),
  ],
};

function inputIsValid([text, type]: Expression[], label: string): Expression {
  if (text === undefined || type?.kind !== "literal" || typeof type.value !== "string")
    throw new QueryError("name the type in single quotes, as in pg_input_is_valid(n, 'integer')");
  const cast = castNamed(type.value);
  return strict("boolean", label, [text], (value) => isValid(value, cast));
}

function isValid(value: NonNullable<Value>, { apply, fitsWhole }: Cast): boolean {
  const fits = unlessInvalid(() => {
    const text = toText(value);
    apply(text);
    // The cast that follows gets the value, and not its text.
    if (value !== text) apply(value);
    return fitsWhole?.(text) ?? true;
  });
  return fits ?? false;
}

/** Nothing if `read` refuses its input. A spent budget says nothing of the input, and is thrown on. */
export function unlessInvalid<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof EvaluationError) || error.reason === "TooCostly") throw error;
    budget.spendWork(FAILURE_COST);
    return undefined;
  }
}
