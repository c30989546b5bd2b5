/** Expressions, evaluated by Millrace over JSON and by PostgreSQL over typed values. */
import { readFileSync } from "node:fs";
import type { PGlite } from "@electric-sql/pglite";
import { afterAll, beforeAll, expect, test } from "vitest";
import { FAMILIES } from "../../operator/sql/functions/table.ts";
import { runOffline } from "../support/offline.ts";
import { agree, ourAnswer, startPostgres, theirAnswers } from "./postgres/answers.ts";
import { Comparison, describeCase } from "./postgres/comparison.ts";
import { Coverage } from "./postgres/coverage.ts";
import { DIFFERENCES } from "./postgres/differences.ts";

const SEED = Number(process.env.ORACLE_SEED ?? 7);
const RUNS = Number(process.env.ORACLE_RUNS ?? 15_000);

let postgres: PGlite;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres.close());

const sum = (counts: Iterable<number>) => [...counts].reduce((total, count) => total + count, 0);

test(
  `${RUNS} random expressions, of every function and cast, differ from PostgreSQL only as listed`,
  { timeout: 120_000 + RUNS * 5 },
  async () => {
    const coverage = new Coverage();
    const comparison = new Comparison(postgres, coverage.answer);
    await comparison.run(SEED, RUNS, coverage.confirm);
    const { counts, failures, listed, unlisted, unproven } = comparison;
    console.info({ ...counts, listed: Object.fromEntries(listed), unlisted: unlisted.length, ...failures });

    expect(unlisted.slice(0, 50).map(describeCase)).toEqual([]);
    expect(sum(Object.values(counts)) + sum(listed.values())).toBe(RUNS);
    // NULLs and failures agree too easily to be most of the evidence.
    expect(counts.equal).toBeGreaterThan(0.65 * RUNS);
    expect(sum(listed.values())).toBeLessThan(0.06 * RUNS);
    expect([...coverage.missing], "these need a form in postgres/grammar.ts").toEqual([]);
    expect(Array.from(unproven, ({ strings }) => strings.join("?"))).toEqual([]);
    expect([...listed.keys()].sort(), "a listed difference is gone").toEqual(Object.keys(DIFFERENCES).sort());
  },
);

test.each([
  ["a wrong digit", ({ json, error }) => ({ json: json?.replace(/^(\d+)1$/, "$12"), error })],
  ["a lost scale", ({ json, error }) => ({ json: json?.replace(/^(\d+\.\d+)0$/, "$1"), error })],
  ["NULL in place of an error", ({ json = "null" }) => ({ json, error: "" })],
  ["an error in place of false", (it) => (it.json === "false" ? { error: "it failed" } : it)],
])("the list of differences does not excuse %s", async (_, spoil) => {
  const comparison = new Comparison(postgres, (term) => spoil(ourAnswer(term)));
  await comparison.run(SEED, 500);
  expect(comparison.unlisted.length).toBeGreaterThan(0);
});

test("the differences that are tolerated are those in docs/sql.md", () => {
  const page = readFileSync(new URL("../../docs/sql.md", import.meta.url), "utf8");
  const section = page.split(/^## /m).find((it) => it.startsWith("Differences from PostgreSQL"));
  const names = Array.from(section.matchAll(/^- \*\*(.+?)\.\*\*/gm), ([, name]) => name);
  expect(names.sort()).toEqual(Object.keys(DIFFERENCES).sort());
});

test.each(FAMILIES.flatMap(({ definitions }) => definitions.map(({ example }) => example)))(
  "the reference's %s is %s",
  async (sql, result, differs) => {
    const { values } = runOffline({ query: `SELECT ${sql} AS r FROM t` }, ["{}"]);
    expect(values).toEqual([`{"r":${result}}`]);
    const [theirs] = await theirAnswers(postgres, [sql]);
    expect(agree({ json: result, error: "" }, theirs)).toBe(differs === undefined);
  },
);
