/** Random expressions, evaluated by Millrace over JSON and by PostgreSQL over typed columns. */
import { PGlite } from "@electric-sql/pglite";
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { declare, runOffline } from "../support/offline.ts";

const NUMBERS = [
  "0",
  "1",
  "-1",
  "7",
  "2.5",
  "0.1",
  "10.0",
  "-0.005",
  "100",
  "1e2",
  "99999",
  "9007199254740993",
  "123456789.123456789",
];
const TEXTS = ["", "a", "ab", "aXb", "A", "a%b", "a_b", "é", "😀", "\uFFFD", "12", " 1.5 ", "true"];
const PATTERNS = ["%", "a%", "%b", "_", "a_b", "a\\%b", "%_%_", "a%b%", "%X%", ""];

const quoted = (text) => `'${text}'`;
const oneOf = (list) => fc.constantFrom(...list);
const form = (strings, ...parts) => fc.tuple(...parts).map((values) => `(${String.raw(strings, ...values)})`);

const { number, text, truth } = fc.letrec((tie) => {
  const [n, t, b] = [tie("number"), tie("text"), tie("truth")];
  const kind = (leaves, ...forms) => fc.oneof({ maxDepth: 3, depthIdentifier: "all" }, leaves, ...forms);
  const [comparison, not] = [oneOf(["=", "<>", "<", "<=", ">", ">="]), oneOf(["", "NOT"])];
  const constant = oneOf(NUMBERS).map((it) => `(${it})`);
  return {
    number: kind(
      fc.oneof(oneOf(["x", "y"]), constant),
      form`${n}::numeric ${oneOf(["+", "-", "*", "/", "%"])} ${n}`,
      form`- ${n}`,
      form`${n}::bigint ${oneOf(["/", "%"])} ${oneOf(["2", "3", "(-7)"])}`,
      form`${n}::numeric(30, ${oneOf(["0", "2"])})`,
      form`${oneOf(["s", "u"])}::numeric`,
      form`CASE WHEN ${b} THEN ${n} ELSE ${n}::numeric END`,
      form`CASE ${n} WHEN ${n} THEN ${n} END`,
      form`COALESCE(x, ${n})`,
      form`NULLIF(${n}::numeric, ${n})`,
    ),
    text: kind(
      fc.oneof(
        oneOf(["s", "u"]),
        oneOf(TEXTS).map((it) => `${quoted(it)}::text`),
      ),
      form`${t} || ${t}`,
      form`${n}::text`,
      form`${b}::text`,
    ),
    truth: kind(
      fc.oneof(
        oneOf(["p", "true", "false", "NULL::boolean"]),
        form`x ${comparison} ${constant}`,
        form`s ${comparison} ${oneOf(TEXTS).map(quoted)}`,
      ),
      form`${n} ${comparison} ${n}`,
      form`${t} ${comparison} ${t}`,
      form`${b} ${oneOf(["AND", "OR", "=", "IS DISTINCT FROM"])} ${b}`,
      form`NOT ${b}`,
      form`${b} IS ${not} ${oneOf(["TRUE", "FALSE", "UNKNOWN", "NULL"])}`,
      form`${n} ${not} BETWEEN ${oneOf(["", "SYMMETRIC"])} ${n} AND ${n}`,
      form`${n} ${not} IN (${fc.array(fc.oneof(constant, n), { minLength: 1, maxLength: 3 }).map(String)})`,
      form`${n} ${not} IN (${fc.array(constant, { minLength: 5, maxLength: 7 }).map(String)})`,
      form`${t} ${not} LIKE ${oneOf(PATTERNS).map(quoted)}`,
    ),
  };
});

const cells = (list) => fc.option(oneOf(list), { freq: 5 });
const rows = await fc.sample(
  fc.tuple(cells(NUMBERS), cells(NUMBERS), cells(TEXTS), cells(TEXTS), cells([true, false])),
  { seed: 1, numRuns: 8 },
);
const asJson = ([x, y, s, u, p]) =>
  `{"x":${x},"y":${y},"s":${JSON.stringify(s)},"u":${JSON.stringify(u)},"p":${p}}`;

let postgres: PGlite;

beforeAll(async () => {
  postgres = await PGlite.create();
  await postgres.exec(
    'CREATE TABLE t (id int, x numeric, y numeric, s text COLLATE "C", u text COLLATE "C", p boolean)',
  );
  for (const [id, row] of rows.entries())
    await postgres.query("INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6)", [id, ...row]);
});

afterAll(() => postgres.close());

/** PostgreSQL's answer for each row as text, or nothing where it fails. */
async function oracle(expression) {
  const answers = [];
  for (const id of rows.keys()) {
    const result = await postgres
      .query(`SELECT (${expression})::text AS r FROM t WHERE id = ${id}`)
      .catch((error) => {
        // Only a fault of the data may excuse a row, and never one of the expression's form.
        if (!error.code?.startsWith("22")) throw error;
      });
    answers.push(result?.rows[0].r);
  }
  return answers;
}

test.each(Object.entries({ number, text, truth }))(
  "a random %s equals PostgreSQL's",
  async (_, expressions) => {
    let compared = 0;
    for (const expression of await fc.sample(expressions, { seed: 7, numRuns: 300 })) {
      const spec = { select: `(${expression})::text AS r` };
      const expected = await oracle(expression);
      // A part with no field in it that must fail is refused with the query. PostgreSQL may never reach it.
      if (/division by zero|does not fit/.test(declare(spec).message ?? "")) continue;
      for (const [id, row] of rows.entries()) {
        if (expected[id] === undefined) continue;
        const { values, rejected } = runOffline(spec, [asJson(row)]);
        expect({ expression, row, result: rejected[0] ?? JSON.parse(values[0]).r }).toEqual({
          expression,
          row,
          result: expected[id],
        });
        compared++;
      }
    }
    expect(compared).toBeGreaterThan(1500);
  },
);
