/** The values that the random expressions start from: ordinary ones, and the edges of each type. */
import { pick, type Random } from "../../support/random.ts";
import { quoted, several, words } from "./terms.ts";

const digits = (most: number) => several(words("0 0 1 2 3 4 5 5 6 7 8 9 9"), most);
const mostly =
  (usual: (random: Random) => string, edges: readonly string[], oneIn = 4) =>
  (random: Random): string =>
    random(oneIn) === 0 ? pick(random, edges) : usual(random);
const among = (items: readonly string[]) => (random: Random) => pick(random, items);
const two = (random: Random, below: number, from = 0) => String(from + random(below)).padStart(2, "0");

export const count = mostly(
  among(words("0 1 1 2 2 3 5 -1 -2 12")),
  words("2147483647 -2147483647 300 -300"),
  25,
);

export const integer = mostly(
  (random) => String(random(300) - 60),
  words("0 1 -1 255 32767 32768 -32768 55296 65536 128512 1114111 1114112 2147483647 -2147483647"),
);

export const bigint = mostly(
  integer,
  words("9007199254740993 9223372036854775807 -9223372036854775808 4294967296"),
);

export const number = mostly(
  (random) =>
    `${pick(random, ["", "", "-"])}${Number(digits(4)(random))}${random(2) ? `.${digits(5)(random)}` : ""}`,
  words(
    "0 0.0 1 -1 0.5 1.5 2.5 -2.5 10.0 -0.005 0.9 1.1 0.999 1.0001 100 1e2 1e-7 1e20 1e300 1e-300 9007199254740993 " +
      "123456789.123456789 32767.5 2147483647.5 -2147483648.4 9223372036854775807.4 1234567890123445",
  ),
  3,
);

export const float = mostly(
  number,
  words(
    "1e15 1e-5 0.0001 1e23 4.9e-324 2.2250738585072014e-308 1.7976931348623157e308 1e309 1e-400 NaN Infinity -inf -0",
  ),
  8,
);

const LETTERS = [
  ...words("a a b b A B c , , . - _ % 1 2 é É ß 😀 😀 \uFFFD ΑΣ İ ǆ \\ ' \" { }"),
  " ",
  " ",
  "\n",
  "\t",
];
export const text = mostly(several(LETTERS, 6), [
  "",
  "",
  " ",
  "a",
  "abab",
  "a,b,,c",
  "null",
  "select",
  "name",
  "\u{10FFFF}",
]);

export const numberText = mostly(
  number,
  [
    ...[
      "",
      " 12 ",
      "+7",
      ".5",
      "5.",
      ".",
      "1e",
      "1e+2",
      "1 2",
      "--1",
      "1,000",
      "\u00a012",
      "1e1001",
      "\n1\t",
    ],
    ...words(
      "NaN Infinity -inf 0x1F -0b101 0o17 0x 0x_f 1_000 1__0 _1 1_.5 1.0_1 1e1_0 -0 007 32768 2147483648 9223372036854775808",
    ),
  ],
  2,
);

export const booleanText = among([...words("t TRUE yes y on 1 f fals NO of off 0 o 2 truee"), "", " true "]);

const ZONE_NAMES = words(
  "UTC Europe/Berlin America/New_York Asia/Kathmandu Australia/Lord_Howe america/sao_paulo",
);
export const zone = (random: Random) =>
  quoted(mostly(among(ZONE_NAMES), words("CET +02 Mars/Base"), 30)(random));

export const instant = mostly(
  (random) =>
    `${1900 + random(200)}-${two(random, 12, 1)}-${two(random, 28, 1)}T${two(random, 24)}:${two(random, 60)}:${two(random, 60)}` +
    pick(random, ["Z", ".5Z", ".123Z", "+05:30", "-08:00"]),
  words(
    "2026-01-31T23:59:59.999Z 2024-02-29T12:00:00+05:30 2026-03-29T01:30:00Z 2026-03-29T02:30:00Z 2026-10-25T00:30:00Z " +
      "2026-10-25T02:30:00Z 2021-01-03T00:00:00.5-08:00 1969-12-31T23:59:58.25Z 2000-12-31T11:11:11Z 1970-01-01T00:00:00Z " +
      "1582-10-10T00:00:00Z 0099-03-01T00:00:00Z 0001-01-01T00:00:00Z 9999-12-31T23:59:59.999Z",
  ),
  2,
);

export function timeText(random: Random): string {
  const [year, day] = [
    pick(random, words("2026 2024 1969 0099 9999")),
    pick(random, words("1 05 15 15 25 29 31")),
  ];
  const [month, name] = [
    pick(random, words("3 03 02 10 12 13")),
    pick(random, words("Mar march FEB Oct Sept")),
  ];
  const clock = pick(random, [
    ...words("10:00 10:00:00 9:05:07 02:30:00 23:59:59.999 23:59:60 24:00:00 24:00:01 10:60 00:00:00.123456"),
    ...["12:30 AM", "12:30:00 pm", "3:09PM", "13:00 PM"],
  ]);
  const offset = pick(random, [
    ...["", "", "Z", "+02", "-0800", "+5:30", " +0000", " -03:30", "+16", " GMT+1", " IST", " Mars/Base"],
    ...[...ZONE_NAMES, ...words("UT gmt WET CET CEST EET EEST JST EST EDT CST CDT MST MDT PST PDT")].map(
      (it) => ` ${it}`,
    ),
  ]);
  const weekday = pick(random, ["", "Sun, ", "Monday "]);
  return pick(random, [
    instant(random),
    `${year}-${month}-${day}`,
    `${year}-${month}-${day}${pick(random, [" ", "T"])}${clock}${offset}`,
    `${year}/${month}/${day} ${clock}${offset}`,
    `${year}.${month}.${day}`,
    `${year}${month.padStart(2, "0")}${day.padStart(2, "0")}${pick(random, ["", `T100000${offset}`])}`,
    `${weekday}${day} ${name} ${year} ${clock}${offset}`,
    `${weekday}${day}-${name}-${year}`,
    `${weekday}${name} ${day}, ${year}${pick(random, ["", ` ${clock}${offset}`])}`,
    `${weekday}${name} ${day} ${clock}${offset} ${year}`,
    pick(random, [
      "",
      "epoch",
      "infinity",
      "10000-01-01",
      "0000-01-01",
      "0044-03-15 BC",
      "03/04/2026",
      "2026-074",
      "soon",
    ]),
  ]);
}

export const interval = mostly(
  (random) => `${random(40) - 10} ${pick(random, words("seconds min hours days weeks mons years"))}`,
  [
    ...[
      "1 year 2 months",
      "1.5 days",
      "2 weeks ago",
      "1 02:03:04.5",
      "-1 day +2 hours",
      "P1Y2M3DT4H5M6.5S",
      "1.5 months",
    ],
    ...[
      "-00:30",
      "1h 30m",
      "250 ms",
      "1.5 years",
      "30",
      "720 hours",
      "0",
      "-14 mons 3 days",
      "@ 1 decade",
      "9000 years",
    ],
  ],
  2,
);

export const intervalText = mostly(
  interval,
  [
    ...[
      "",
      "1-2",
      "1 day 1 day",
      "1 us",
      "2147483647 days",
      "2147483648 days",
      "178956971 years",
      "infinity",
      "P",
      "PT",
    ],
    ...[
      "P0001-02-03",
      "1:2",
      "1:2.5",
      "1:60",
      "100:00:00",
      "1 quarter",
      "1 day, 2 hours",
      "-1 2:03:04",
      "1e2 days",
      ".5 h",
    ],
  ],
  2,
);

const UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
export const uuid = among([
  UUID,
  UUID.toUpperCase(),
  `{${UUID}}`,
  "0".repeat(32),
  "ffff-".repeat(7) + "ffff",
]);
export const uuidText = mostly(
  uuid,
  ["", ` ${UUID}`, `{${UUID}`, `${UUID}-`, UUID.slice(1), UUID.replace("a", "g")],
  2,
);

export const bytesText = among([
  ...words("\\x \\x00ff \\x4 \\xzz abc é \\\\ \\001 \\9 a\\b"),
  "",
  "\\x41 42",
  "\\x4 1",
  `\\x${"ab".repeat(16)}`,
]);

export const arrayText = among([
  ...words('{} {a} {a,b} {NULL,"NULL"} {"a,b",""} {"\\"\\\\"} {a,} {a\\,b} {{a},{b}} [0:1]={a,b} a {é,😀}'),
  "{ a b , c }",
  "",
]);

export const KEYS = words("a a b b c é 0 1 aa");

function json(random: Random, depth: number): string {
  if (depth < 2 && (depth === 0 || random(2) === 0))
    return pick(random, words('1 1.0 2.50 -3 1e2 "a" "b" "1" "" "é\\n" true false null'));
  const parts = Array.from({ length: random(4) }, () => json(random, depth - 1));
  if (random(2) === 0) return `[${parts.join(pick(random, [",", " , "]))}]`;
  return `{${parts.map((part) => `"${pick(random, KEYS)}":${part}`).join(",")}}`;
}

export const container = (random: Random) => json(random, 2);
export const scalar = (random: Random) => json(random, 0);
export const jsonText = mostly(
  container,
  ["", "1", " null ", '"a"', "{", "[1,]", "01", '"\\u0000"', '"\\ud83d\\ude00"', '"\\ud83d"', "\uFEFF1"],
  2,
);

const ATOMS = words(
  String.raw`a b . \w \d \s \W \S [ab] [^a] [[:alpha:]] [a-c\d] []a] [%-] \. é 😀 A \u0061 (?:a|ab) (a) (b|,) (\w)`,
);
const PIECES = ATOMS.flatMap((atom) => words("   * + ? {2} {1,2}").map((times) => atom + times));
export const pattern = mostly(
  (random) =>
    quoted(
      pick(random, words("    ^ (?i) \\A")) +
        several(PIECES, 3)(random) +
        pick(random, ["", "", "", `|${pick(random, PIECES)}`, "$", "\\Z"]),
    ),
  words("'' '(' '[a' 'a**' '(a)\\1' 'a(?=b)' 'a{2,1}' '\\' '\\ya' '.*?b'"),
  30,
);

export const timeTemplate = several(
  words(
    `YYYY YYY YY Y IYYY IYY IY I IW IDDD MM DD DDD D ID Q WW W J CC HH HH24 HH12 MI SS MS US FF1 FF2 FF6 SSSS AM p.m. Month MON mon Day Dy FMMonth FMDD FMYYYY DDth TZ OF TZH:TZM "at"`,
  ),
  4,
  " ",
);

export function numberTemplate(random: Random): string {
  const body =
    pick(random, [
      "9",
      "999",
      "9999",
      "990",
      "0000",
      "909",
      "9,999",
      "9G999G990",
      "99 99",
      "999999999999999999999",
      "",
    ]) + pick(random, ["", "", "", ".9", ".99", ".00", "D099", ".909", ".9,9", "V99"]);
  const [before, after] = [words('      S MI PL SG L $ "x"'), words("      S MI PL SG PR th TH L %")];
  const usual = pick(random, ["", "FM"]) + pick(random, before) + body + pick(random, after);
  return quoted(
    random(12) > 0 ? usual : pick(random, words("9.99EEEE 9EEEE FM9.9EEEE RN 9. 9.9.9 9S9 99FM ")),
  );
}

export const formattedNumber = mostly(
  number,
  [...words("$1,234.50 1,234 12- <12> +5 12th €5 1.2.3 abc"), "", " 12", "- 12", "12 34"],
  2,
);
