/** Today's SQL beside the released one's, both run from their source. */
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseQuery } from "../../operator/sql/parse.ts";
import { ROOT } from "../stack/tools.ts";
import { seededRandom } from "../support/random.ts";
import { checkOutRelease } from "../support/released.ts";
import { agree, ourAnswer, startPostgres, theirAnswers } from "../unit/postgres/answers.ts";
import { describeCase, FORMS } from "../unit/postgres/comparison.ts";
import { TYPES } from "../unit/postgres/grammar.ts";
import { Terms } from "../unit/postgres/terms.ts";

const RUNS = 15_000;

const folder = mkdtempSync(join(tmpdir(), "millrace-released-"));
let released;

beforeAll(async () => {
  await checkOutRelease(folder);
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  released = {
    ...(await import(join(folder, "test/support/offline.ts"))),
    ...(await import(join(folder, "operator/sql/parse.ts"))),
  };
});

afterAll(() => rmSync(folder, { recursive: true }));

function* randomTerms(count: number) {
  const terms = new Terms(seededRandom(1), TYPES);
  for (let at = 0; at < count; at++) {
    const { type, form } = FORMS[at % FORMS.length];
    yield terms.of(type, form, 2);
  }
}

test("an expression keeps its released answer, unless PostgreSQL gives today's and not that one", async () => {
  const changed = [];
  let kept = 0;
  for (const term of randomTerms(RUNS)) {
    const before = ourAnswer(term, released.runOffline);
    if (before.json === undefined) continue;
    const ours = ourAnswer(term);
    if (ours.json === before.json) kept++;
    else changed.push({ term, before, ours });
  }
  const postgres = await startPostgres();
  const answers = await theirAnswers(
    postgres,
    changed.map(({ term }) => term.theirs),
  );
  await postgres.close();
  const cases = changed.map((it, at) => ({ ...it, theirs: answers[at] }));
  const unjust = cases.filter(({ before, ours, theirs }) => agree(before, theirs) || !agree(ours, theirs));
  expect(unjust.map((it) => `${describeCase(it)}; released ${it.before.json}`)).toEqual([]);
  expect(kept).toBeGreaterThan(0.45 * RUNS);
});

// A stage's fingerprint is a digest of the shape, so another shape would refuse a running pipeline's next edit.
test("a query keeps the shape that its state depends on", () => {
  const written = [
    "SELECT k, count(*), max(a.b[1]), sum(items['1'].n) FILTER (WHERE _key = 'a') FROM t GROUP BY 1, _key.id",
    "SELECT count(DISTINCT i.sku), max(i.value) FROM t, jsonb_array_elements(items) i GROUP BY i.size.w",
    "SELECT max(n), min(e) FROM t LEFT JOIN jsonb_array_elements_text(a) WITH ORDINALITY e(e, n) ON true",
    "SELECT max(value), min(ordinality) FROM t, json_array_elements(a) WITH ORDINALITY",
    "SELECT count(*) FROM t, jsonb_array_elements(a) x, jsonb_array_elements(x.b) y GROUP BY x, y.c",
    "SELECT sum(t.n) FROM t JOIN u USING (k) GROUP BY k, u._time",
    "SELECT avg(u.n) FROM t LEFT JOIN u ON t.k = u._value.k AND u._offset > 1",
  ];
  const random = Array.from(
    randomTerms(1000),
    ({ ours }) => `SELECT count(${ours}) FROM t GROUP BY ${ours} IS NULL`,
  );
  let compared = 0;
  for (const query of [...written, ...random]) {
    const text = { query, identity: ["t.id", "t._key"], eventTime: { t: "to_timestamp(at)" } };
    const [before, now] = [released.parseQuery, parseQuery].map((parse) => parse(text, true));
    if (written.includes(query)) expect(before.error, query).toBeUndefined();
    if (before.error !== undefined) continue;
    expect(now.query?.shape ?? now.error, query).toEqual(before.query.shape);
    compared++;
  }
  expect(compared).toBeGreaterThan(500);
});
