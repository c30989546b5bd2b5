/** Expressions, evaluated by Millrace over JSON and by PostgreSQL over typed columns. */
import { PGlite } from "@electric-sql/pglite";
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { FAMILIES } from "../../operator/sql/functions/table.ts";
import { declare, runOffline } from "../support/offline.ts";
import { DOCUMENTS, functions, TIMES } from "./sql-functions.grammar.ts";
import { NUMBERS, oneOf, operators, TEXTS } from "./sql-operators.grammar.ts";

const SEED = Number(process.env.ORACLE_SEED ?? 7);
const RUNS = Number(process.env.ORACLE_RUNS ?? 300);

const COLUMNS = {
  x: NUMBERS,
  y: NUMBERS,
  s: TEXTS,
  u: TEXTS,
  p: [true, false],
  a: TIMES,
  b: TIMES,
  j: DOCUMENTS,
  k: DOCUMENTS,
};
const rows = await fc.sample(
  fc.tuple(...Object.values(COLUMNS).map((list) => fc.option(oneOf(list), { freq: 5 }))),
  {
    seed: 1,
    numRuns: 8,
  },
);
const records = rows.map((row) => {
  const members = Object.keys(COLUMNS).map(
    (name, at) => `"${name}":${"suab".includes(name) ? JSON.stringify(row[at]) : row[at]}`,
  );
  return `{${members.join(",")}}`;
});

let postgres: PGlite;

beforeAll(async () => {
  postgres = await PGlite.create();
  // Only a fault of the data may excuse a row, and never one of the expression's form.
  await postgres.exec(`
    SET timezone = 'UTC';
    CREATE TABLE t (id int, x numeric, y numeric, s text, u text, p boolean, a timestamptz, b timestamptz, j jsonb, k jsonb);
    CREATE FUNCTION attempt(expression text, id int) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE answer text;
    BEGIN
      EXECUTE format('SELECT jsonb_build_object(''r'', %s) FROM t WHERE id = %s', expression, id) INTO answer;
      RETURN answer;
    EXCEPTION WHEN data_exception THEN RETURN NULL;
    END $$`);
  for (const [id, row] of rows.entries()) {
    await postgres.query(
      "INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7::text::timestamptz, $8::text::timestamptz, $9::text::jsonb, $10::text::jsonb)",
      [id, ...row],
    );
  }
});

afterAll(() => postgres.close());

/** PostgreSQL's answer for each row, or null where it fails. */
async function oracle(expression) {
  const { rows } = await postgres.query("SELECT attempt($1, id) AS answer FROM t ORDER BY id", [expression]);
  return rows.map(({ answer }) => answer);
}

/** JSON with each number's scale, and without the ways in which the two write a time or an exponent. */
function comparable(json) {
  return JSON.parse(json, (_, value, { source }) => {
    if (typeof value === "number") return { digits: source.includes("e") ? String(value) : source };
    const time = typeof value === "string" && /^(\d{4}-.{5}T.{8})(\.\d{1,3})?(Z|\+00:00)?$/.exec(value);
    return time ? `${time[1]}${(time[2] ?? ".").padEnd(4, "0")}${time[3] ? "Z" : ""}` : value;
  });
}

test.each(Object.entries({ ...operators, ...functions }))(
  "a random %s equals PostgreSQL's",
  async (_, expressions) => {
    const cases = { compared: 0, refused: 0, failedInPostgres: 0 };
    for (const expression of await fc.sample(expressions, { seed: SEED, numRuns: RUNS })) {
      const spec = { select: `${expression} AS r` };
      const expected = await oracle(expression);
      const { reason, message } = declare(spec);
      if (reason !== undefined) {
        // A part with no field in it that must fail is refused with the query. PostgreSQL may never reach it.
        const excused =
          /division by zero|does not fit|is negative|negative power|count from 1|not an array|an object, where|into an array/;
        if (expected.some((it) => it !== null)) expect.soft(`${expression}: ${message}`).toMatch(excused);
        cases.refused += records.length;
        continue;
      }
      const { values, rejected } = runOffline(spec, records);
      for (const [id, record] of records.entries()) {
        const failure = rejected.find(({ offset }) => offset === id);
        const result = failure?.message ?? comparable(values.shift());
        cases[expected[id] === null ? "failedInPostgres" : "compared"]++;
        if (expected[id] !== null)
          expect.soft(result, `${expression} of ${record}`).toEqual(comparable(expected[id]));
      }
    }
    const all = RUNS * records.length;
    expect(cases.compared, JSON.stringify(cases)).toBeGreaterThan(0.8 * all);
    expect(cases.refused, JSON.stringify(cases)).toBeLessThan(0.1 * all);
    expect(cases.failedInPostgres, JSON.stringify(cases)).toBeLessThan(0.2 * all);
  },
);

test.each(FAMILIES.flatMap(({ definitions }) => definitions.map(({ example }) => example)))(
  "the reference's %s is %s",
  async (sql, result, differs) => {
    const { values } = runOffline({ select: `${sql} AS r` }, ["{}"]);
    expect(values).toEqual([`{"r":${result}}`]);
    const [answer] = await oracle(sql).catch(() => [null]);
    if (differs === "differs") expect(answer && comparable(answer)).not.toEqual(comparable(values[0]));
    else expect(answer && comparable(answer)).toEqual(comparable(values[0]));
  },
);
