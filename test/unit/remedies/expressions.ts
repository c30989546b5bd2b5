/** Expressions that fail: the mistake, the advice that it gets, the advice followed, and the JSON that then comes. */
export const RECORD = JSON.stringify({
  ...{ id: 1, n: 7, half: 1.5, digits: "12", yes: "true", s: "ab", words: "a b b", slash: "a\\z" },
  ...{ o: { a: 1 }, items: [10, 20], json: '{"a":1}', csv: "a,b", span: "1 hour", price: "€5" },
  ...{ at: "2026-03-15T10:00:00Z", seconds: 1773568800, hex: "\\x61", long: "a".repeat(100_000) },
  ...{ user: "u", default: "d", end: "e", current_date: "c", order: "o", all: "l", é: "é" },
});

const AT = '"2026-03-15T10:00:00.000Z"';
const NOW = '"2026-01-01T00:00:00.000Z"';
const LATER = '"2026-01-01T00:00:07.000Z"';

type Remedy = [mistake: string, advice: string, followed: string, result: string];

const TYPES: Remedy[] = [
  ["digits > 5", "cast the text with ::numeric", "digits::numeric > 5", "true"],
  ["yes = true", "cast the text with ::boolean", "yes::boolean = true", "true"],
  ["span > interval '1 min'", "cast the text with ::interval", "span::interval > interval '1 min'", "true"],
  ["hex = 'a'::bytea", "cast the text with ::bytea", "hex::bytea = 'a'::bytea", "true"],
  ["abs(digits)", "cast it with ::numeric", "abs(digits::numeric)", "12"],
  ["lower(n)", "cast it with ::text", "lower(n::text)", '"7"'],
  ["lower(_offset)", "cast it with ::text", "lower(_offset::text)", '"0"'],
  ["_offset LIKE '0'", "cast it with ::text", "_offset::text LIKE '0'", "true"],
  ["round(half::float8, 0)", "cast it with ::numeric", "round(half::float8::numeric, 0)", "2"],
  ["abs(n > 1)", "cast it with ::integer", "abs((n > 1)::integer)", "1"],
  ["encode(s, 'hex')", "cast it with ::bytea", "encode(s::bytea, 'hex')", '"6162"'],
  ["_time + span", "cast it with ::interval", "_time + span::interval", '"2026-01-01T01:00:00.000Z"'],
  [
    "_time + 7",
    "multiply it by a unit, as in n * interval '1 second'",
    "_time + 7 * interval '1 second'",
    LATER,
  ],
  ["_time + n::interval", "multiply it by a unit", "_time + n * interval '1 second'", LATER],
  [
    "abs(_time)",
    "take its seconds with extract(epoch FROM …)",
    "abs(extract(epoch FROM _time))",
    "1767225600.000000",
  ],
  ["seconds::timestamptz", "with to_timestamp()", "to_timestamp(seconds)", AT],
  ["date(seconds::bigint)", "with to_timestamp()", "date(to_timestamp(seconds::bigint))", '"2026-03-15"'],
  ["NOT (half + 1)", "compare it with a value", "NOT (half + 1 = 0)", "true"],
  ["NOT yes", "compare it, or cast it with ::boolean", "NOT yes::boolean", "false"],
  ["_offset = lower(digits)", "cast one of them", "_offset = lower(digits)::numeric", "false"],
  ["o || s", "cast them with ::text", "o::text || s::text", '"{\\"a\\":1}ab"'],
  ["json - 'a'", "cast it with ::jsonb", "json::jsonb - 'a'", "{}"],
  ["at - '1 day'", "from a time subtract interval '…'", "at - interval '0 days'", AT],
  ["(lower(json)).a", "cast it with ::jsonb first", "(lower(json)::jsonb).a", "1"],
  ["n::real", "cast to that, or to numeric", "n::float8", "7"],
  ["n::money", "cast to text, numeric", "n::numeric", "7"],
  ["n::numeric(2, 3)", "write numeric(precision, scale) with 0 <= scale", "n::numeric(4, 3)", "7.000"],
  ["1e200::float8 * 1e200 > n", "calculate with ::numeric", "1e200::numeric * 1e200 > n", "true"],
  ["B'101'", "write a number or text", "0b101", "5"],
  ["slash::bytea", "use convert_to(…, 'UTF8')", "convert_to(slash, 'UTF8')", '"\\\\x615c7a"'],
  [
    "TRY_CAST(s AS int)",
    "write CASE WHEN pg_input_is_valid(n, 'integer') THEN n::integer END",
    "CASE WHEN pg_input_is_valid(s, 'integer') THEN s::integer END",
    "null",
  ],
  [
    "pg_input_is_valid(n, integer)",
    "name the type in single quotes",
    "pg_input_is_valid(n, 'integer')",
    "true",
  ],
];

const ARRAYS: Remedy[] = [
  ["items[0:1]", "take one member or item at a time", "items[0]", "10"],
  ["items[half]", "round it with floor()", "items[floor(half)]", "20"],
  ["(string_to_array(csv, ',')).first", "take an item with [1]", "(string_to_array(csv, ','))[1]", '"a"'],
  [
    "(string_to_array(csv, ','))[digits]",
    "cast it with ::integer",
    "(string_to_array(csv, ','))[digits::integer - 10]",
    '"b"',
  ],
  [
    "string_to_array(csv, ',') || items",
    "wrap it in to_jsonb()",
    "to_jsonb(string_to_array(csv, ',')) || items",
    '["a","b",10,20]',
  ],
  ["'a' = ANY (lower(csv))", "use string_to_array", "'a' = ANY (string_to_array(lower(csv), ','))", "true"],
  ["o #> 'a'", "write '{a,b}' or ARRAY['a', 'b']", "ARRAY[o #> '{a}', o #> ARRAY['a']]", "[1,1]"],
  ["jsonb_insert(o, '{a}', '2')", "use jsonb_set", "jsonb_set(o, '{a}', '2')", '{"a":2}'],
  [
    "jsonb_build_object('a')",
    "write jsonb_build_object(key, value, …)",
    "jsonb_build_object('a', n)",
    '{"a":7}',
  ],
  [
    "jsonb_object_keys(items)",
    "test for one with jsonb_typeof",
    "jsonb_object_keys(CASE jsonb_typeof(items) WHEN 'object' THEN items ELSE o END)",
    '"a"',
  ],
  [
    "get_byte(s::bytea, n)",
    "check it with length()",
    "CASE WHEN n < length(s::bytea) THEN get_byte(s::bytea, n) END",
    "null",
  ],
];

const ARGUMENTS: Remedy[] = [
  ["left(s)", "write left(text, count)", "left(s, 1)", '"a"'],
  ["lower(s => s)", "takes its arguments in order", "lower(s)", '"ab"'],
  [
    "make_interval(day => 1)",
    "takes each of years, months, weeks, days",
    "make_interval(days => 1)",
    '"1 day"',
  ],
  ["concat(VARIADIC items)", "list the arguments", "concat(items[0], items[1])", '"1020"'],
  ["lower(DISTINCT s)", "remove *, DISTINCT", "lower(s)", '"ab"'],
  ["header(type)", "as in header('type')", "header('type')", '"paid"'],
  ["s LIKE 'a%' ESCAPE '!!'", "one character in quotes", "s LIKE 'a%' ESCAPE '!'", "true"],
  ["encode(s::bytea, 'escape')", "write 'hex' or 'base64'", "encode(s::bytea, 'base64')", '"YWI="'],
  ["convert_to(s, 'LATIN1')", "write 'UTF8'", "convert_to(s, 'UTF8')", '"\\\\x6162"'],
  ["format('%s%', n)", "write %% for a percent sign", "format('%s%%', n)", '"7%"'],
  ["format('%I', missing)", "use COALESCE", "format('%I', COALESCE(missing, s))", '"ab"'],
  ["ln(n - 7)", "test for that with CASE", "CASE WHEN n - 7 > 0 THEN ln(n - 7) END", "null"],
  ["to_number('1e2', '9EEEE')", "cast the text with ::numeric", "'1e2'::numeric", "100"],
  ["to_number('123.4', '99.9')", "add a 9 for each", "to_number('123.4', '999.9')", "123.4"],
  ["to_number(price, '99')", "write L in its place", "to_number(price, 'L9')", "5"],
  ["to_char(n, '9 B')", "put plain text in double quotes", `to_char(n, '9 "B"')`, '" 7 B"'],
  [
    "to_char(seconds, 'YYYY')",
    "use to_timestamp() first",
    "to_char(to_timestamp(seconds), 'YYYY')",
    '"2026"',
  ],
  ["to_char(n, '990.')", "as in 990.99", "to_char(n, '990.99')", '"   7.00"'],
  ["to_char(n, 'S999MI')", "as in S999", "to_char(n, 'S999')", '"  +7"'],
  ["to_char(n, 'FM9.99EEEE')", "as in 9.99EEEE", "to_char(n, '9.99EEEE')", '" 7.00e+00"'],
  ["regexp_like(s, 'A', 'z')", "a flag is unknown; use ", "regexp_like(s, 'A', 'i')", "true"],
  [
    "regexp_substr(s, 'a(?=b)')",
    "use a group, or a second condition",
    "regexp_substr(s, '(a)b', 1, 1, '', 1)",
    '"a"',
  ],
  [
    "words ~ '(b) \\1'",
    "compare the parts with regexp_substr",
    "regexp_substr(words, 'b') = regexp_substr(words, 'b', 1, 2)",
    "true",
  ],
  ["words ~ '\\mb\\M'", "write \\y for either end", "words ~ '\\yb\\y'", "true"],
  ["long ~ 'a{900}a{900}a{900}'", "lower its counts", "long ~ 'a{200}a{200}a{200}'", "true"],
  [
    "regexp_count(long, 'a.*b|a')",
    "shorten it with left()",
    "regexp_count(left(long, 100), 'a.*b|a')",
    "100",
  ],
];

const TIMES: Remedy[] = [
  [
    "interval '1 2' day to hour",
    "as in interval '1 day 2 hours'",
    "interval '1 day 2 hours'",
    '"1 day 02:00:00"',
  ],
  ["INTERVAL 1 HOUR", "write interval '1 hour'", "interval '1 hour'", '"01:00:00"'],
  ["date_trunc('fortnight', at)", "write one of microsecond, ", "date_trunc('hour', at)", AT],
  [
    "date_bin('1 month', at, _time)",
    "use date_trunc",
    "date_trunc('month', at)",
    '"2026-03-01T00:00:00.000Z"',
  ],
  [
    "date_bin('1 month', at, _time)",
    "or a stride in days",
    "date_bin('30 days', at, _time)",
    '"2026-03-02T00:00:00.000Z"',
  ],
  [
    "at AT TIME ZONE 'CET'",
    "such as Europe/Berlin",
    "at AT TIME ZONE 'Europe/Berlin'",
    '"2026-03-15T11:00:00.000"',
  ],
  ["to_char(at, 'YYYY RM')", "put plain text in double quotes", `to_char(at, 'YYYY "RM"')`, '"2026 RM"'],
  ["'now'::timestamptz", "use _time", "_time", NOW],
  ["now()", "use _time or a field", "_time", NOW],
  ["current_date", "use _time, or, to read a field", "_time::date", '"2026-01-01"'],
  ["age(at)", "subtract the time from _time", "_time - at", '"-73 days -10:00:00"'],
];

const OTHER_DIALECTS: Remedy[] = [
  ["ifnull(missing, n)", "use COALESCE", "COALESCE(missing, n)", "7"],
  ["iif(n > 1, s, csv)", "use CASE", "CASE WHEN n > 1 THEN s ELSE csv END", '"ab"'],
  ["len(s)", "use length", "length(s)", "2"],
  ["lenght(s)", "the nearest is length()", "length(s)", "2"],
  ["instr(s, 'b')", "use strpos", "strpos(s, 'b')", "2"],
  [
    "regexp_extract(s, 'a(.)', 1)",
    "whose sixth argument picks a group",
    "regexp_substr(s, 'a(.)', 1, 1, '', 1)",
    '"b"',
  ],
  [
    "split(csv, ',')",
    "use string_to_array or split_part",
    "ARRAY[string_to_array(csv, ','), split_part(csv, ',', 2)]",
    '[["a","b"],"b"]',
  ],
  [
    "overlay(csv PLACING '-' FROM 2)",
    "use concat, left and substr",
    "concat(left(csv, 1), '-', substr(csv, 3))",
    '"a-b"',
  ],
  ["sha2('abc', 256)", "use sha256", "left(sha256('abc'), 8)", '"ba7816bf"'],
  ["datediff(at, _time)", "subtract one time from another", "at - _time", '"73 days 10:00:00"'],
  ["dateadd(second, 7, _time)", "add or subtract an interval", "_time + interval '7 seconds'", LATER],
  ["from_unixtime(seconds)", "use to_timestamp", "to_timestamp(seconds)", AT],
  ["date_format(at, '%Y')", "use to_char", "to_char(at, 'YYYY')", '"2026"'],
  [
    "make_time(1, 2, 3)",
    "use make_interval or make_timestamp",
    "make_interval(hours => 1, mins => 2, secs => 3)",
    '"01:02:03"',
  ],
  ["explode(items - 1)", "use jsonb_array_elements", "jsonb_array_elements(items - 1)", "10"],
  ["array_contains(items, 20)", "write value = ANY (array)", "20 = ANY (items)", "true"],
  ["json_extract(o, '$.a')", "use -> or #>", "o -> 'a'", "1"],
  ["ucase(s)", "use upper", "upper(s)", '"AB"'],
  ["lcase('AB')", "use lower", "lower('AB')", '"ab"'],
  ["n == 7", "write =", "n = 7", "true"],
  ["true && false", "write AND", "true AND false", "false"],
  ["! (n = 7)", "write NOT", "NOT (n = 7)", "false"],
  ["2 ** 3", "write ^", "2 ^ 3", "8"],
  ["`order`", 'as in "order", and not with backticks', '"order"', '"o"'],
];

const SPELLING: Remedy[] = [
  ["user", 'write "user"', '"user"', '"u"'],
  ["default", 'write "default"', '"default"', '"d"'],
  ["lower(end)", 'as a name it is quoted: "end"', 'lower("end")', '"e"'],
  ['U&"\\00e9"', "without U&", '"é"', '"é"'],
  ["s = ‘ab’", "type it again", "s = 'ab'", "true"],
  ["n\0", "remove it", "n", "7"],
  ["n + $1", "write the value itself", "n + 1", "8"],
  ["(n, id) = (7, 1)", "list them without parentheses", "n = 7 AND id = 1", "true"],
  ["(n, id)", "wrap them in jsonb_build_array()", "jsonb_build_array(n, id)", "[7,1]"],
  ["xmlconcat(n, id)", "use fields, literals, operators, CASE and casts", "n::text || id", '"71"'],
  [`${"1 + ".repeat(300)}n`, "simplify it", "300 + n", "307"],
  [
    Array(8)
      .fill(`greatest(${Array(100).fill("(2 + 1e-990) ^ 0.5")})`)
      .join(" + "),
    "write the values out",
    "8 * 1.4142",
    "11.3136",
  ],
];

export const EXPRESSIONS = [...TYPES, ...ARRAYS, ...ARGUMENTS, ...TIMES, ...OTHER_DIALECTS, ...SPELLING];
