/** The reference page of SQL's functions, from their table. */
import { MAX_DIGITS } from "../operator/runtime/decimal.ts";
import { MAX_ARGUMENTS } from "../operator/sql/functions/call.ts";
import type { Definition } from "../operator/sql/functions/definition.ts";
import { FAMILIES } from "../operator/sql/functions/table.ts";
import { MAX_TEXT_ARRAY_LENGTH } from "../operator/sql/json/array-literal.ts";
import { MAX_JSON_DEPTH } from "../operator/sql/json/scanner.ts";
import { MAX_CONTAINMENT_BYTES } from "../operator/sql/json/search.ts";
import {
  MAX_PATTERN_LENGTH,
  MAX_PROGRAM_SIZE,
  MAX_SEARCHED_CHARACTERS,
} from "../operator/sql/regex/pattern.ts";
import { MAX_RESULT_LENGTH } from "../operator/sql/size.ts";
import { MAX_TEMPLATE_LENGTH } from "../operator/sql/time/template.ts";

const code = (text: string): string => `\`${text}\``;
const count = (value: number): string => value.toLocaleString("en-US");

function row({ names: [, ...others], usage, means, example: [sql, result] }: Definition): string[] {
  const aliases = others.filter((name) => !means.includes(`\`${name}(`));
  const also = aliases.length === 0 ? "" : ` Also called ${aliases.map(code).join(" or ")}.`;
  return [code(usage), means + also, code(sql), code(result)];
}

export function functionsPage(table: (head: string[], rows: string[][]) => string): string {
  const sections = FAMILIES.map(
    ({ title, notes, definitions }) =>
      `## ${title}\n\n${notes}\n\n${table(["write", "meaning", "example", "result"], definitions.map(row))}`,
  );
  const limits = [
    ["a result that is built", `${count(MAX_RESULT_LENGTH)} UTF-16 units of text, or bytes of JSON or bytea`],
    ["nesting of JSON that is built", `${MAX_JSON_DEPTH} levels`],
    ["a number", `${count(MAX_DIGITS)} digits on either side of the point`],
    ["a function's arguments", count(MAX_ARGUMENTS)],
    [
      "a regular expression",
      `${count(MAX_PATTERN_LENGTH)} characters, and ${count(MAX_PROGRAM_SIZE)} steps with its counts written out`,
    ],
    [
      "many matches of a pattern that has `*` or `+` on a group or before its end",
      `${count(MAX_SEARCHED_CHARACTERS)} characters, summing the text that is left after each match`,
    ],
    [
      "one `@>` or `<@`",
      `${count(MAX_CONTAINMENT_BYTES)} bytes compared, at 256 more for each pair of values`,
    ],
    ["text that is read as `text[]`", `${count(MAX_TEXT_ARRAY_LENGTH)} characters`],
    ["a template for times", `${MAX_TEMPLATE_LENGTH} characters`],
  ];
  return `# Functions and operators

These work as in PostgreSQL, except where this page says otherwise. A NULL argument gives NULL, except in \`GREATEST\`, \`LEAST\`,
\`concat\`, \`concat_ws\`, \`format\`, the \`jsonb_build\` functions and where a row says what NULL means. Results are shown as the JSON that a query writes. The aggregates and
\`jsonb_array_elements\` are in [SQL](sql.md).

A mistake that shows in the query, such as an unknown function or a bad pattern, is \`InvalidQuery\`. A field of the wrong type
makes its record a dead letter. Whatever would give another result on replay is refused: \`now()\`, \`current_date\`,
\`'now'::timestamptz\`, \`age(t)\`, \`random()\`, \`gen_random_uuid()\` and the like. Use \`_time\` or a field.

${sections.join("\n\n")}

## Limits

Past a limit the query is refused if its literals show it, and otherwise the record is a dead letter.

${table(["what", "limit"], limits)}
`;
}
