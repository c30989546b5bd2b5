/** The forms of the random expressions, by the type of their result. */
import { pick, type Random } from "../../support/random.ts";
import { form, literals, quoted, several, words, type Form, type Type } from "./terms.ts";
import * as values from "./values.ts";

const [T, N, I, C, F, B, J] = ["text", "number", "integer", "count", "float", "boolean", "json"];
const [TIME, SPAN, DATE, BYTES, TEXTS] = ["time", "interval", "date", "bytes", "texts"];
const { pattern, zone } = values;

const comparison = words("= <> < <= > >=");
const not = ["", "NOT"];
const quantifier = words("ANY ALL SOME");
const place = words("1 1 1 2 3 9 0");
const flags = literals("  i n p w c q x");
const part = literals("a b , ab 😀 ");
const key = values.KEYS.map(quoted);
const path = (random: Random) => `'{${several([...values.KEYS, "-1", "-9", "9"], 2, ",")(random)}}'`;
const similar = several(words("a b % _ (a|b) [a-c] b* . é"), 3);
const like = literals("% a% %b _ a_b a\\%b %_%_ a%b% %É% %σ_% %\\ ");
const units =
  "microseconds milliseconds second minute hour day week month quarter year decade century millennium";
const fields = `${units} epoch dow isodow doy isoyear`;
const dateParts = (random: Random) =>
  ["2026 2024 1969 1 9999 2026 0 -44 10000", "1 2 3 10 12 2 13", "1 15 25 28 29 31 0"]
    .map((it) => pick(random, words(it)))
    .join();
const clockParts = (random: Random) =>
  ["0 2 12 23 24", "0 0 30 59 59 60", "0 0 1.5 59.999 60 60.5 0.0001 -1"]
    .map((it) => pick(random, words(it)))
    .join();
const formatTemplate = (random: Random) =>
  quoted(several(words("%s %s %L %I %% a é %5s %-5s %2$s %1$3L %*s %*1$s %3$s %0s % %d"), 3)(random));
const timeAndTemplate = [
  ["2026-03-14", "YYYY-MM-DD"],
  ["19691231235958", "YYYYMMDDHH24MISS"],
  ["14/03/26 12:09 AM", "DD/MM/YY HH12:MI AM"],
  ["2026-03-14T15:09:26.5+05:30", 'YYYY-MM-DD"T"HH24:MI:SS.MSOF'],
  ["Sat, 1st March 0099", "Dy, FMDDth FMMonth YYYY"],
  ["2024 366", "YYYY DDD"],
  ["2026 366", "YYYY DDD"],
  ["Feb 29 2024 23:00:00.250000 -08:30", "Mon DD YYYY HH24:MI:SS.US TZH:TZM"],
  ["2026-02-30", "YYYY-MM-DD"],
  ["2026/3", "YYYY-MM-DD"],
  ["10000-01-01", "YYYY-MM-DD"],
  ["10:30", "HH24:MI"],
  ["", "YYYY"],
].map((pair) => pair.map(quoted).join());
const readable = [
  "YYYY-MM-DD",
  "YYYYMMDDHH24MISS",
  "DD/MM/YY HH12:MI AM",
  'YYYY-MM-DD"T"HH24:MI:SS.MSOF',
  "Dy, FMDDth FMMonth YYYY",
  "YYYY DDD",
  "Mon DD YYYY HH24:MI:SS.US TZH:TZM",
].map(quoted);
const keys = (random: Random) => (random(2) ? path(random) : `ARRAY[${several(key, 2, ", ")(random)}]`);
/** Rows are gathered into an array, which only PostgreSQL has to be told. */
const rowsOf = [{ ours: "", theirs: "SELECT coalesce(jsonb_agg(e), '[]') FROM " }];
const asRows = [{ ours: "", theirs: " e" }];

/** What every type can do. */
const common = (it: string): Form[] => [
  form`CASE WHEN ${B} THEN ${it} ELSE ${it} END`,
  form`${words("COALESCE NULLIF GREATEST LEAST")}(${it}, ${it})`,
];

const typed = (name: string, value: (random: Random) => string, forms: Form[]): Type => ({
  name,
  constant: (random) => `${quoted(value(random))}::${name}`,
  forms,
});

const textOf = (value: (random: Random) => string, forms: Form[] = []): Type => ({
  ...typed("text", value, forms),
  field: (random) => {
    const text = value(random);
    return [JSON.stringify(text), text];
  },
});

const bare = (name: string, value: (random: Random) => string, forms: Form[]): Type => ({
  ...typed(name, value, forms),
  field: (random) => {
    const text = value(random);
    return [text, text];
  },
});

/** Each type's names, and the text that is cast to it. */
const INPUTS = Object.entries({
  numberText: "smallint,int,bigint,numeric,numeric(5),decimal(4 2),float8,double precision",
  booleanText: "boolean",
  timeText: "timestamptz,timestamp,date",
  intervalText: "interval",
  uuidText: "uuid",
  bytesText: "bytea",
  arrayText: "text[]",
  jsonText: "jsonb,json",
  text: "text,varchar,varchar(2)",
}).map(([input, names]) => [input, names.split(",").map((it) => it.replace("4 2", "4, 2"))] as const);

const SCALARS = [T, N, I, F, B, TIME, DATE, SPAN, BYTES, "uuid"];

export const TYPES: Record<string, Type> = {
  ...Object.fromEntries(INPUTS.map(([input]) => [input, textOf(values[input])])),
  formattedNumber: textOf(values.formattedNumber),
  count: bare("int", values.count, []),
  bigint: typed("bigint", values.bigint, [
    form`${"bigint"} ${words("& | # + - * / %")} ${"bigint"}`,
    form`${"bigint"} ${words("<< >>")} ${words("0 1 5 31 32 63 64 (-1)")}`,
    form`~ ${"bigint"}`,
    form`${N}::bigint`,
    form`${F}::bigint`,
  ]),
  integer: typed("int", values.integer, [
    ...common(I),
    form`${I} ${words("+ - * / % & | #")} ${I}`,
    form`${I} ${words("<< >>")} ${words("0 1 8 31 32")}`,
    form`${words("- + ~ abs")}(${I})`,
    form`${words("length char_length character_length octet_length ascii")}(${T})`,
    form`${words("length octet_length")}(${BYTES})`,
    form`get_byte(${BYTES}, ${C})`,
    form`strpos(${T}, ${part})`,
    form`position(${part} IN ${T})`,
    form`regexp_count(${T}, ${pattern}, ${place}, ${flags})`,
    form`regexp_instr(${T}, ${pattern}, ${place}, ${words("1 2")}, ${words("0 1")})`,
    form`width_bucket(${N}, ${N}, ${N}, ${C})`,
    form`width_bucket(${N}, ARRAY[${words("-1,0,2.5,100 1.0 1,1.0,1 3,2.0,1 1.0,NULL")}])`,
    form`${DATE} - ${DATE}`,
    form`jsonb_array_length(${J})`,
    form`cardinality(${TEXTS})`,
    form`array_length(${TEXTS}, ${words("1 1 2 0")})`,
    form`${N}::${words("int smallint")}::int`,
    form`${F}::int`,
  ]),
  number: bare("numeric", values.number, [
    ...common(N),
    form`CASE ${N} WHEN ${N} THEN ${N} WHEN ${words("0 1 (-1) 2.5")} THEN ${N} ${["", "ELSE 7"]} END`,
    form`${"numberText"}::numeric`,
    form`power(1.0001, ${words("3000 (-20000) 2500.5")})`,
    form`${N} ${words("+ - * / %")} ${N}`,
    form`${N} ${words("+ - * / %")} ${I}`,
    form`${words("- + abs sign round trunc floor ceil ceiling trim_scale sqrt ln log log10 exp")}(${N})`,
    form`${words("ln log exp")}(${N} / 1000)`,
    form`${words("round trunc")}(${N}, ${C})`,
    form`${words("mod div log")}(${N}, ${N})`,
    form`${N} ^ ${words("0 1 2 3 (-1) (-2) 2.00 0.5 (-0.5) 0.333")}`,
    form`${words("power pow")}(${N}, ${N} / 100)`,
    form`${N}::numeric(${words("30,0 30,2 4,1")})`,
    form`${F}::numeric`,
    form`to_number(${"formattedNumber"}, ${values.numberTemplate})`,
    form`extract(${words(fields)} FROM ${TIME})`,
    form`extract(${words(fields)} FROM ${DATE})`,
    form`extract(${words(fields)} FROM ${SPAN})`,
  ]),
  float: typed("float8", values.float, [
    ...common(F),
    form`${F} ${words("+ - * /")} ${F}`,
    form`${N} ${words("+ - * /")} ${F}`,
    form`${words("COALESCE NULLIF GREATEST")}(${N}, ${F})`,
    form`${words("- + abs sign round trunc floor ceil ceiling sqrt ln log log10 exp")}(${F})`,
    form`${words("ln log exp")}(${I})`,
    form`${F} ^ ${words("0 2 3 (-1) 0.5 70 (-2.25)")}`,
    form`${words("power pow")}(${F}, ${F} / 100)`,
    form`${N}::float8`,
  ]),
  text: textOf(values.text, [
    ...common(T),
    form`${T} || ${T}`,
    ...[N, F, B, "uuid"].map((it) => form`${T} || ${it}`),
    form`${words("lower upper initcap reverse md5 btrim ltrim rtrim")}(${T})`,
    form`trim(${words("BOTH LEADING TRAILING")} ${T} FROM ${T})`,
    form`${words("left right substr substring")}(${T}, ${C})`,
    form`${words("repeat lpad rpad")}(${T}, ${C} % 1000)`,
    form`substring(${T} FROM ${C} FOR ${C})`,
    form`substring(${T} FOR ${C})`,
    form`${words("lpad rpad")}(${T}, ${C} % 1000, ${T})`,
    form`${words("replace translate")}(${T}, ${part}, ${T})`,
    form`split_part(${T}, ${part}, ${C})`,
    ...[N, F, B, TEXTS].map((it) => form`${words("concat concat_ws")}(${T}, ${it}, ${T})`),
    ...[T, F, B].map((it) => form`format(${formatTemplate}, ${C} % 1000, ${it}, ${T})`),
    form`format(${literals("%I %L")}, ${T})`,
    form`chr(${I})`,
    form`md5(${BYTES})`,
    form`${[{ ours: "sha256(", theirs: "encode(sha256(convert_to(" }]}${T}${[{ ours: ")", theirs: ", 'UTF8')), 'hex')" }]}`,
    form`encode(${BYTES}, ${literals("hex base64 HEX escape")})`,
    // convert_from gives its result the C collation, in which PostgreSQL would map the case of ASCII only.
    form`convert_from(${BYTES}, 'UTF8')${[{ ours: "", theirs: ' COLLATE "default"' }]}`,
    form`regexp_replace(${T}, ${pattern}, ${literals("- <\\&> \\1\\1 \\\\ \\x$1 ")}, ${literals(" g gi gn")})`,
    form`regexp_replace(${T}, ${pattern}, '#', ${place}, ${words("0 1 2")})`,
    form`regexp_substr(${T}, ${pattern}, ${place}, ${words("1 2")}, ${flags}, ${words("0 1 2")})`,
    form`substring(${T} FROM ${pattern})`,
    form`substring(${T} SIMILAR '%#"${similar}#"%' ESCAPE '#')`,
    form`to_char(${TIME}, '${values.timeTemplate}')`,
    form`to_char(${N}, ${values.numberTemplate})`,
    form`to_char(${I}, ${values.numberTemplate})`,
    form`array_to_string(${TEXTS}, ${T}${["", ", '*'", ", NULL"]})`,
    form`${TEXTS}[${C}]`,
    form`jsonb_typeof(${J})`,
    form`${J} ->> ${[...key, ...words("0 1 -1")]}`,
    form`${J} #>> ${path}`,
    form`jsonb_extract_path_text(${J}, ${key})`,
    ...[N, F, B, SPAN, DATE, BYTES, "uuid", TEXTS].map(
      (it) => form`${it}::${words("text varchar(3)")}::text`,
    ),
    form`${[{ ours: "header('h')", theirs: "'é'::text" }]}`,
  ]),
  boolean: bare("boolean", (random) => pick(random, ["true", "false"]), [
    ...SCALARS.map((it) => form`${it} ${[...comparison, "IS DISTINCT FROM"]} ${it}`),
    form`${N} ${comparison} ${F}`,
    form`${DATE} ${comparison} ${TIME}`,
    form`${"timeField"} ${comparison} ${TIME}`,
    form`${J} ${words("= <>")} ${J}`,
    form`${TEXTS} ${words("= <>")} ${TEXTS}`,
    form`${B} ${words("AND OR")} ${B}`,
    form`NOT ${B}`,
    form`${B} IS ${not} ${words("TRUE FALSE UNKNOWN NULL")}`,
    form`${N} ${not} BETWEEN ${["", "SYMMETRIC"]} ${N} AND ${N}`,
    form`${N} ${not} IN (${N}, ${N})`,
    form`${T} ${not} IN ('', 'a', 'abab', 'é', '😀')`,
    form`${T} ${comparison} ${part}`,
    ...[N, F].map((it) => form`${it} ${not} IN (0, 1, -1, 0.5, ${words("100 NULL")}, 10)`),
    form`${T} ${not} ${words("LIKE ILIKE")} ${like}`,
    form`${T} ${words("~ ~* !~ !~*")} ${pattern}`,
    form`regexp_like(${T}, ${pattern}, ${flags})`,
    form`${T} ${not} SIMILAR TO '${similar}'`,
    form`starts_with(${T}, ${part})`,
    ...[N, T, TIME].map((it) => form`${it} ${comparison} ${quantifier} (ARRAY[${it}, ${it}])`),
    form`${N} ${comparison} ${quantifier} (${literals("{} {1,NULL} {0,1,2,3,4,100}")}::${words("int numeric")}[])`,
    form`${T} ${[...comparison, "LIKE", "NOT ILIKE"]} ${quantifier} (${literals("{} {a,NULL} {a%,abab}")})`,
    form`${T} ${comparison} ${quantifier} (${TEXTS})`,
    form`${N} ${comparison} ${quantifier} (${"numbers"})`,
    form`${J} ? ${key}`,
    form`${J} ${words("?| ?&")} ${keys}`,
    form`${J} ${words("@> <@")} ${J}`,
    form`${J} ${words("@> <@")} ${literals('1 "a" [] {} [{"a":1}] {"a":{"b":[2.5]}}')}`,
    ...INPUTS.map(([input, names]) => form`pg_input_is_valid(${input}, ${names.map(quoted)})`),
  ]),
  numbers: {
    ...typed("numeric[]", () => "", []),
    nothing: "ARRAY[NULL::numeric]",
    constant: () => "ARRAY[1, 2.5, NULL]",
    field: (random) => {
      const items = Array.from({ length: random(4) }, () => (random(6) ? values.number(random) : "null"));
      return [`[${items}]`, `{${items}}`];
    },
  },
  time: typed("timestamptz", values.instant, [
    ...common(TIME),
    form`${TIME} ${words("+ -")} ${SPAN}`,
    form`${SPAN} + ${TIME}`,
    form`${"timeField"} ${words("+ -")} ${SPAN}`,
    form`date_trunc(${literals(units)}, ${"timeField"})`,
    form`(${DATE} + ${SPAN})::timestamptz`,
    form`date_trunc(${literals(units)}, ${TIME})`,
    form`date_trunc(${literals(units)}, ${TIME}, ${zone})`,
    form`date_bin(${SPAN}, ${TIME}, ${TIME})`,
    form`${TIME}::timestamp AT TIME ZONE ${zone}`,
    form`(${TIME} AT TIME ZONE ${zone})::timestamptz`,
    form`to_timestamp(${N})`,
    form`to_timestamp(${timeAndTemplate})`,
    ...readable.map((it) => form`to_timestamp(to_char(${TIME}, ${[it]}), ${[it]})`),
    form`make_timestamp(${dateParts}, ${clockParts})::timestamptz`,
    form`make_timestamptz(${dateParts}, ${clockParts}${["", ", 'Europe/Berlin'", ", 'PST'", ", '+05:30'", ", 'x'"]})`,
  ]),
  /** A field's text, where only a time can stand. */
  timeField: { ...textOf(values.instant), ...typed("timestamptz", values.instant, []), isImplied: true },
  date: typed("date", values.instant, [
    ...common(DATE),
    form`${DATE} ${words("+ -")} ${I}`,
    form`${I} + ${DATE}`,
    form`date(${TIME})`,
    form`to_date(${timeAndTemplate})`,
    form`make_date(${dateParts})`,
  ]),
  interval: typed("interval", values.interval, [
    ...common(SPAN),
    form`${TIME} - ${TIME}`,
    form`${SPAN} ${words("+ -")} ${SPAN}`,
    form`- ${SPAN}`,
    form`${SPAN} ${words("* /")} ${words("2 0.5 (-1.25) 8 0 7 (2::float8)")}`,
    form`${N} * ${SPAN}`,
    form`interval '${words("7 -2 0 7 1.5")}' ${words("year month day hour minute second")}`,
    form`make_interval(${words("years months weeks days hours mins secs")} => ${C})`,
  ]),
  bytes: typed("bytea", values.bytesText, [
    form`${BYTES} || ${BYTES}`,
    form`sha256(${BYTES})`,
    form`${T}::bytea || 'z'`,
    form`decode(encode(${BYTES}, 'base64'), 'base64')`,
    // PGlite stops for good at a real encoding that is not UTF-8.
    form`convert_to(repeat(${T}, ${words("1 19")}), ${literals("UTF8 utf-8 none")})`,
    form`decode(${literals("00ff 0 zz YWJj YQ== YQ w6k= ")}, ${literals("hex base64")})`,
    form`${"uuid"}::bytea`,
  ]),
  uuid: typed("uuid", values.uuid, [...common("uuid"), form`md5(${T})::uuid`]),
  texts: {
    name: "text[]",
    nothing: "string_to_array(NULL, ',')",
    constant: (random) => `string_to_array(${quoted(values.text(random))}, ',')`,
    forms: [
      form`string_to_array(${T}, ${[...part, "NULL"]}${["", ", ''", ", 'a'", ", NULL"]})`,
      form`regexp_match(${T}, ${pattern}, ${flags})`,
      form`COALESCE(${TEXTS}, '{a,NULL}')`,
    ],
  },
  scalar: typed("jsonb", values.scalar, []),
  json: bare("jsonb", values.container, [
    form`${J} - ${[...key, ...words("0 1 (-1) 5 ARRAY['a','b'] '{a,c}'::text[]")]}`,
    form`${J} #- ${keys}`,
    form`${J} || ${J}`,
    form`${J} || ${literals('[] {} {"a":1.0} [[2]]')}`,
    form`${"scalar"} || ${"scalar"}`,
    form`${J} -> ${[...key, ...words("0 1 -1")]}`,
    form`(${J})[${[...key, ...words("0 1 -1 '-1'")]}]`,
    form`(${J})[${C}]`,
    form`${J} #> ${keys}`,
    form`jsonb_extract_path(${J}, ${key}, ${key})`,
    form`jsonb_strip_nulls(${J})`,
    ...[J, "scalar"].map(
      (it) => form`${words("jsonb_set jsonb_insert")}(${J}, ${path}, ${it}${["", ", true", ", false"]})`,
    ),
    ...[T, F].map((it) => form`jsonb_build_object(${key}, ${J}, ${it}, ${N})`),
    form`jsonb_build_array(${J}, ${T}, ${F}, ${B})`,
    ...[J, T, N, F, "uuid", TEXTS].map((it) => form`to_jsonb(${it})`),
  ]),
  /** No other form takes these, since their type in PostgreSQL is not the one that it is here. */
  last: typed("text", () => "", [
    ...INPUTS.map(([input, names]) => form`${input}::${names}`),
    ...[...SCALARS, J, "scalar"].map((it) => form`${it}::${INPUTS.flatMap(([, names]) => names)}`),
    form`date_part(${literals(fields)}, ${TIME})`,
    form`date_part(${literals(fields)}, ${SPAN})`,
    form`json_build_object(${key}, json_build_array(${J}, ${N}), 'z', to_json(${T}))`,
    form`${words("lower upper initcap")}('ß' || ${T})`,
    form`${words("sqrt round floor sign")}(${I})`,
    form`${I} ^ ${words("2 3 (-1)")}`,
    form`(ARRAY[${T}, ${words("'b' 'b' 'c'")}, 'b'])[${words("0 1 2 3")}]`,
  ]),
  rows: typed("jsonb", () => "", [
    form`${rowsOf}${words("jsonb_each jsonb_each_text jsonb_object_keys jsonb_array_elements jsonb_array_elements_text")}(${J})${asRows}`,
    form`${rowsOf}regexp_matches(${T}, ${pattern}, ${literals(" g gi")})${asRows}`,
    form`${rowsOf}unnest(${TEXTS})${asRows}`,
    form`${rowsOf}unnest(${"numbers"})${asRows}`,
  ]),
};
