/** The differences from PostgreSQL that are tolerated. Each name stands in bold in docs/sql.md. */
import { agree, comparable, type Answer } from "./answers.ts";
import type { Term } from "./terms.ts";

export interface Case {
  term: Term;
  outline: string;
  ours: Answer;
  theirs: Answer;
  differs: boolean;
  /** When a case is judged, each of these is the same in both. */
  operands: Case[];
}

type Test = (it: Case) => boolean;

const any =
  (...tests: Test[]): Test =>
  (it) =>
    tests.some((test) => test(it));
const all =
  (...tests: Test[]): Test =>
  (it) =>
    tests.every((test) => test(it));
const weFail =
  (message: RegExp): Test =>
  (it) =>
    message.test(it.ours.error);
const theyFail =
  (message: RegExp): Test =>
  (it) =>
    message.test(it.theirs.error);
const theyGive =
  (json: RegExp): Test =>
  (it) =>
    json.test(it.theirs.json ?? "");
const weGive =
  (json: RegExp): Test =>
  (it) =>
    json.test(it.ours.json ?? "");
const written =
  (outline: RegExp): Test =>
  (it) =>
    outline.test(it.outline);
const operand =
  (test: Test): Test =>
  (it) =>
    it.operands.some(test);
const typed =
  (...types: string[]): Test =>
  (it) =>
    types.includes(it.term.type);
const within =
  (test: Test): Test =>
  (it) =>
    test(it) || it.operands.some(within(test));
const values =
  (test: (ours: never, theirs: never) => boolean): Test =>
  ({ ours, theirs }) =>
    !ours.error &&
    !theirs.error &&
    theirs.json !== "NULL" &&
    test(JSON.parse(ours.json), JSON.parse(theirs.json));
const near = (share: number): Test =>
  values((a: number, b: number) => typeof a === "number" && Math.abs(a - b) <= Math.abs(b) * share);

const isNull = theyGive(/^NULL$/);
const isScalar = all(typed("json", "scalar"), theyGive(/^[^[{N]/));
/** A cast of text, or the question whether it would work, where only one of the two reads the text. */
const reading = (types: string, text: RegExp, byUs: boolean): Test =>
  all(
    written(new RegExp(`::(${types})\\b|pg_input_is_valid.*'(${types})`)),
    any(
      operand(theyGive(text)),
      (it) => it.operands.length === 0 && text.test(`"${/'(.*)'/.exec(it.outline)?.[1]}"`),
    ),
    byUs
      ? any(theyFail(/^22/), all(written(/^pg_/), weGive(/^true$/)))
      : any(weFail(/not a (valid|number)/), all(written(/^pg_/), weGive(/^false$/))),
  );
const invalidFor = (json: RegExp): Test =>
  all(written(/^pg_input_is_valid/), weGive(/^false$/), operand(theyGive(json)));

function sameJsonText(ours: unknown, theirs: unknown): boolean {
  if (typeof ours === "string" && typeof theirs === "string" && /^[[{]/.test(ours))
    return ours === theirs || comparable(ours) === comparable(theirs);
  if (typeof ours !== "object" || ours === null || typeof theirs !== "object" || theirs === null)
    return ours === theirs;
  const keys = Object.keys(ours);
  return (
    keys.length === Object.keys(theirs).length && keys.every((key) => sameJsonText(ours[key], theirs[key]))
  );
}

/** Of a time, or of an interval's clock, with whatever stands before it. */
function closeInTime(ours: string, theirs: string): boolean {
  const split = (text: string) => /^(.*?)[+-]?(?:(\d+):(\d\d):([\d.]+))?(?:Z|\+00:00)?$/.exec(text) ?? [];
  const ms = ([, , hours = 0, minutes = 0, seconds = 0]) => ((+hours * 60 + +minutes) * 60 + +seconds) * 1000;
  const [a, b] = [split(ours), split(theirs)];
  return a[1].trim() === b[1].trim() && Math.abs(ms(a) - ms(b)) < 1.01;
}

export const DIFFERENCES: Record<string, Test> = {
  "Types are not guessed": any(
    all(weFail(/cannot compare|cannot join an? \w+ and|cannot join text and an object/), operand(isScalar)),
    all(weFail(/is not an (object or )?array/), operand(isScalar)),
  ),
  "JSON's null is NULL": any(
    operand(all(typed("json", "scalar"), theyGive(/^null$/))),
    all(written(/^jsonb_(set|insert)/), isNull, (it) => isNull(it.operands[1])),
  ),
  "JSON's scalars are SQL's values": all(operand(isScalar), written(/::|^\? (->>? (0|-1)$|- |\|\| )/)),
  "Text keeps its spelling": any(
    ({ ours, theirs }) =>
      agree({ ...ours, json: ours.json?.replace(/(?<=^|[:,[])-(?=0(\.0+)?([,\]}]|$))/g, "") }, theirs),
    all(written(/>>|_text\(|::(text|varchar)/), values(sameJsonText)),
    all(
      written(/::varchar\(2\)/),
      operand(typed("json")),
      values((a: string, b: string) => a[0] === b[0]),
    ),
    all(
      written(/::(text|varchar)$/),
      operand(typed("time")),
      values((a: string, b: string) => Date.parse(a) === Date.parse(`${b.replace(" ", "T")}:00`)),
    ),
  ),
  Subscripts: any(
    written(/^\(ARRAY\[.*\]\)\[/),
    all(
      written(/^\(\?\)\[(-?\d|\?)/),
      weGive(/^null$/),
      operand(theyGive(/^\{/)),
      (it) => !/\[f\d+\]\)$/.test(it.term.ours),
    ),
  ),
  Integers: any(
    all(
      theyFail(/^22003 (integer|bigint) out of range/),
      written(/^(\? [-+*/] \?|(-|abs)\(\?\)|width_bucket.*)$/),
    ),
    all(
      written(/^to_char.*EEEE/),
      operand(typed("integer")),
      values((a: string, b: string) => Math.abs(a / b - 1) <= 0.5),
    ),
    weFail(/a shift is by/),
    all(theyFail(/^22003 integer out of range/), written(/^to_char.*V/)),
    all(
      typed("integer"),
      any(
        written(/(<<|>>) 32/),
        all(
          written(/<</),
          values((a: number, b: number) => (a | 0) === b),
        ),
      ),
    ),
    all(written(/^(sqrt\(|\? \^|date_part)/), typed("last"), near(1e-15)),
  ),
  Floats: any(
    reading("float8|double|numeric|decimal", /^"(NaN|-?inf(inity)?)"$/i, false),
    all(
      operand(all(typed("float"), weGive(/^0$/))),
      written(/^(concat|format|json)|::(text|varchar)|\|\|/),
      theyGive(/-0/),
    ),
    all(typed("float"), written(/^(ln|log|exp|pow|\? \^)/), near(4e-16)),
  ),
  Times: any(
    reading("timestamp|timestamptz|date|interval", /^"infinity"$/, false),
    all(theyGive(/:\d\d\.\d{4}/), values(closeInTime)),
    all(written(/^make_timestamp.*0\.0001/), theyFail(/^22008/)),
    all(weFail(/outside the years 1 to 9999/), theyGive(/ BC"|^"(\d{5}|0001-01-0|9999-12-3)/)),
    invalidFor(/^"9999-12-31|^"0001-01-01/),
  ),
  "Text has no language": any(
    all(
      written(/^(upper|initcap)/),
      values((a: string, b: string) => a === b.replaceAll("ẞ", "ß")),
    ),
    all(written(/\\y/), operand(theyGive(/[\u00c0-\u1e9e][aA]/))),
  ),
  "Less is accepted": any(
    reading("timestamp|timestamptz|date", /GMT\+1|IST|^"(10000-|03\/04|2026-074)|BC"/, false),
    reading("interval", /^"(1-2|P0001-|1:2\.5|-?\d+[^\w\s.]+"|[^\w\s.+-]+\d+")/, false),
    reading("text", /\{\{|\[0:1|\\\\,/, false),
    reading("float8|double", /^"0x/, false),
    weFail(/time zone is unknown|write the units inside the quotes/),
    weFail(/a number's template|EEEE|a symbol stands|back-reference|look-ahead|the format is unknown/),
    weFail(/cannot cast (bytea to (smallint|integer|bigint)|a number to bytea)/),
  ),
  "More is accepted": any(
    all(theyFail(/^42846/), written(/^\?::/)),
    all(theyFail(/^0A000 unit/), written(/^extract/), operand(typed("date")), weGive(/^0(\.0+)?$/)),
    all(theyFail(/^22P02 path element/), written(/#-/), operand(theyGive(/\[\]/))),
    all(theyFail(/^22021 .* 0x00$/), written(/^convert_from/)),
    all(theyFail(/^22003 "-?0\.0{300}/), any(typed("interval"), written(/^to_timestamp/))),
    reading("timestamp|timestamptz|date", /\+16"/, true),
    reading("bytea", /x4 1/, true),
    reading("json|jsonb", /\uFEFF|\\u0000|\\ud83d\\"/, true),
    reading("smallint|int|bigint|numeric|decimal|float8|double", /\u00a0/, true),
    reading("interval", /quarter|^"PT"/, true),
    reading("timestamp|timestamptz|date", /^"(Sun,|Monday) \d+-/, true),
  ),
  Limits: any(weFail(/the limit of|interval is out of range/), invalidFor(/^"1e1001"/)),
  "Errors count at other times": any(
    all(written(/^CASE|^COALESCE|\b(AND|OR|IN|ANY|ALL|SOME)\b/), theyFail(/./), operand(theyFail(/./))),
    all(operand(all(weFail(/./), theyFail(/./))), weFail(/./), within(isNull)),
    all(
      weFail(/^spec\.query/),
      any(
        all(theyGive(/^(NULL|\[\])$/), operand(isNull)),
        operand(all(weFail(/^spec\.query/), theyFail(/./))),
      ),
    ),
    weFail(/LIKE pattern must not end/),
  ),
};
