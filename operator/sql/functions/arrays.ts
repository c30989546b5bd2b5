import { budget } from "../budget.ts";
import { split } from "../find.ts";
import { textArray } from "../json/array-literal.ts";
import { countItems } from "../json/text.ts";
import { spendOnCharacters } from "../letters.ts";
import { joinWithinLimit } from "../size.ts";
import type { Composite } from "../value.ts";
import { define, type Family } from "./definition.ts";
import { INTEGER, ITEMS, nullable, optional, TEXT, TEXTS } from "./parameters.ts";

export const arrays: Family = {
  title: "Arrays of text",
  notes: `\`string_to_array\` and \`regexp_match\` give a \`text[]\`, whose items count from 1: \`(string_to_array(path, '/'))[1]\`. It is written as
a JSON array. A field's JSON array can stand wherever one is needed.`,
  definitions: [
    define({
      names: ["string_to_array"],
      usage: "string_to_array(text, delimiter [, null_text])",
      means: "The parts, or for a NULL delimiter the characters. A part that equals `null_text` is NULL.",
      example: ["string_to_array('a,b,,c', ',', '')", '["a","b",null,"c"]'],
      takes: [TEXT, nullable(TEXT), optional(nullable(TEXT))],
      returns: "text[]",
      apply: splitText,
    }),
    define({
      names: ["array_to_string"],
      usage: "array_to_string(array, delimiter [, null_text])",
      means: "The items as one text. NULL is skipped, or written as `null_text`.",
      example: ["array_to_string(ARRAY['a', NULL, 'b'], '-')", '"a-b"'],
      takes: [TEXTS, TEXT, optional(nullable(TEXT))],
      returns: "text",
      apply: (items, delimiter, nullText) =>
        joinWithinLimit(
          items.flatMap((item) => item ?? nullText ?? []),
          delimiter,
        ),
    }),
    define({
      names: ["cardinality"],
      usage: "cardinality(array)",
      means: "The number of items.",
      example: ["cardinality(string_to_array('a,b', ','))", "2"],
      takes: [ITEMS],
      returns: "integer",
      apply: ({ json }) => countItems(json),
    }),
    define({
      names: ["array_length"],
      usage: "array_length(array, 1)",
      means: "The same, but NULL for none.",
      example: ["array_length(string_to_array('', ','), 1)", "null"],
      takes: [ITEMS, INTEGER],
      returns: "integer",
      apply: ({ json }, dimension) => (dimension === 1 && countItems(json)) || null,
    }),
  ],
};

function splitText(text: string, delimiter: string | null, nullText?: string | null): Composite {
  if (text === "") return textArray([]);
  if (delimiter === null) spendOnCharacters(text);
  const parts = delimiter === null ? Array.from(text) : delimiter === "" ? [text] : split(text, delimiter);
  budget.spendWork(parts.length * 10);
  return textArray(parts.map((part) => (part === nullText ? null : part)));
}
