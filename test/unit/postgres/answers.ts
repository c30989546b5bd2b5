/** What Millrace and PostgreSQL each make of an expression. */
import { PGlite } from "@electric-sql/pglite";
import { runOffline } from "../../support/offline.ts";
import type { Term } from "./terms.ts";

export interface Answer {
  /** Absent if it failed. SQL's NULL is `NULL`, which only PostgreSQL tells from JSON's `null`. */
  json?: string;
  /** Empty if it did not fail. PostgreSQL's starts with its SQLSTATE. */
  error: string;
}

/** `run` may be another release's. */
export function ourAnswer({ type, ours, members }: Term, run = runOffline): Answer {
  const query =
    type === "rows" ? `SELECT e AS r FROM t, ${ours.slice(1, -1)} e` : `SELECT ${ours} AS r FROM t`;
  const value = `{${members.join()}}`;
  try {
    const { values, rejected } = run({ query }, [{ value, headers: [["h", "é"]] }]);
    if (rejected.length > 0) return { error: rejected[0].message };
    const rows = values.map((it) => it.slice('{"r":'.length, -1)).join();
    return { json: type === "rows" ? `[${rows}]` : rows, error: "" };
  } catch (error) {
    const [, refusal] = /^InvalidQuery: (.*)/s.exec(error.message) ?? [];
    if (refusal !== undefined) return { error: refusal };
    throw new Error(`${query} of ${value}`, { cause: error });
  }
}

export async function startPostgres(): Promise<PGlite> {
  const postgres = await PGlite.create();
  await postgres.exec(`
    SET timezone = 'UTC';
    CREATE FUNCTION attempt(expression text) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE answer text;
    BEGIN
      EXECUTE 'SELECT to_jsonb(' || expression || ')::text' INTO answer;
      RETURN coalesce(answer, 'NULL');
    EXCEPTION WHEN others THEN RETURN '!' || SQLSTATE || ' ' || SQLERRM;
    END $$`);
  return postgres;
}

export async function theirAnswers(postgres: PGlite, expressions: string[]): Promise<Answer[]> {
  const { rows } = await postgres.query<{ answer: string }>(
    "SELECT attempt(sql) AS answer FROM json_array_elements_text($1::text::json) WITH ORDINALITY e(sql, n) ORDER BY n",
    [JSON.stringify(expressions)],
  );
  if (rows.length < expressions.length)
    throw new Error("PGlite stopped without an error. Run the batch one by one to find the cause.");
  return rows.map(({ answer }) =>
    answer.startsWith("!") ? { error: answer.slice(1) } : { json: answer, error: "" },
  );
}

const TIME = /^(\d{4}-.{5}T.{8})(\.\d{1,3})?(Z|\+00:00)?$/;

/** JSON with each number's scale, and without the ways in which the two write a time, an exponent or an object. */
export function comparable(json: string): string {
  const value = JSON.parse(json === "NULL" ? "null" : json, (_, value, { source }) => {
    if (typeof value === "number") return `#${/e/i.test(source) ? plain(source) : source}`;
    if (typeof value === "string") {
      const time = TIME.exec(value);
      return time ? `@${time[1]}${(time[2] ?? ".").padEnd(4, "0")}${time[3] ? "Z" : ""}` : `'${value}`;
    }
    if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
  return JSON.stringify(value);
}

/** A copied number keeps its exponent here. The random ones have one digit before it. */
function plain(number: string): string {
  const [, sign, digit, exponent] = /^(-?)(\d)e(-?\d+)$/.exec(number) ?? [];
  const zeros = Number(exponent);
  return zeros < 0 ? `${sign}0.${"0".repeat(-zeros - 1)}${digit}` : `${sign}${digit}${"0".repeat(zeros)}`;
}

export function agree(ours: Answer, theirs: Answer): boolean {
  if (ours.json === undefined || theirs.json === undefined) return ours.json === theirs.json;
  return ours.json === theirs.json || comparable(ours.json) === comparable(theirs.json);
}
