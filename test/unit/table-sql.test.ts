/** Where a composed query could mean something else than it does in PostgreSQL, it means the same or is refused. */
import { PGlite } from "@electric-sql/pglite";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { declare } from "../support/offline.ts";
import { answerOf } from "../support/tables.ts";
import { outcomeOf, refusalOf, SCHEMA } from "./tables/fixture.ts";

let postgres: PGlite;

beforeAll(async () => {
  postgres = await PGlite.create();
  await postgres.exec(SCHEMA);
});

afterAll(() => postgres.close());

const RANKED = "(SELECT id, row_number() OVER (ORDER BY z) AS n FROM b) r";
const BY_T = { eventTime: { e: "t" } };

const QUERIES: Record<string, (string | [query: string, more: object])[]> = {
  "GROUP BY": [
    "SELECT x % 1 AS x, count(*) FROM a GROUP BY x",
    "SELECT left(day, 7) AS day, count(*) FROM a GROUP BY day",
    "SELECT left(day, 7) AS month, count(*) FROM a GROUP BY month",
    "SELECT 0 AS x, count(*) FROM (SELECT x FROM a) t GROUP BY x",
    "SELECT window_start, count(*) FROM a GROUP BY window_start",
  ],
  "ORDER BY and LIMIT": [
    "SELECT -y AS y FROM a ORDER BY y LIMIT 1",
    "SELECT -y AS y FROM a ORDER BY a.y LIMIT 1",
    "SELECT id, y * 2 AS twice FROM a ORDER BY 2 LIMIT 2",
    'SELECT id, -y AS "Y" FROM a ORDER BY y LIMIT 1',
    "SELECT id FROM (SELECT id, -y AS Down FROM a ORDER BY down LIMIT 1) t",
    "SELECT DISTINCT a.x + 1 AS n FROM a ORDER BY x + 1 LIMIT 1",
    "SELECT DISTINCT * FROM c ORDER BY c.z DESC LIMIT 1",
    "SELECT DISTINCT t.* FROM c t ORDER BY t.z DESC LIMIT 1",
    "SELECT id FROM b UNION SELECT id FROM c ORDER BY 1 DESC LIMIT 2",
    "SELECT id FROM c LIMIT ALL",
    "SELECT id FROM c ORDER BY id LIMIT 2 OFFSET NULL",
    "SELECT DISTINCT ON (x) id FROM b ORDER BY x, z DESC LIMIT ALL",
  ],
  "a rank's bound": [
    `SELECT id FROM ${RANKED} WHERE n = 1 OR n = 3`,
    `SELECT id FROM ${RANKED} WHERE n IN (2, 4)`,
    `SELECT id FROM ${RANKED} WHERE n BETWEEN 2 AND 3`,
    `SELECT id FROM ${RANKED} WHERE 3 > n`,
    `SELECT c.id, r.n FROM c LEFT JOIN ${RANKED} ON r.id = c.id AND r.n <= 2`,
    `SELECT c.id, r.n FROM ${RANKED} RIGHT JOIN c ON r.id = c.id AND r.n <= 2`,
    `SELECT id FROM ${RANKED} WHERE n <= 4 AND NOT EXISTS (SELECT 1 FROM c WHERE c.id = r.id AND r.n <= 2)`,
  ],
  "a subquery's columns": [
    'SELECT "N", n FROM (SELECT id AS "N", z AS n FROM c) t',
    "SELECT TOTAL AS n FROM (SELECT z AS Total FROM c) t",
    "SELECT n, m FROM (SELECT id + 1, id + 2 FROM c) t(n, m)",
    "WITH t(n, m) AS (SELECT max(id), max(z) FROM b) SELECT n, m FROM t",
    "SELECT * FROM (SELECT id, x FROM a) l LEFT JOIN (SELECT id, w FROM c) r USING (id)",
    "SELECT * FROM (SELECT id, x FROM a) l FULL JOIN (SELECT id, w FROM c) r USING (id)",
    "SELECT * FROM b LEFT JOIN (SELECT id AS n, w FROM c) r ON r.n = b.id",
    "SELECT id FROM (SELECT * FROM (SELECT id FROM b) l RIGHT JOIN (SELECT id FROM c) r USING (id)) t",
    "SELECT DISTINCT * FROM (SELECT x FROM a) l LEFT JOIN (SELECT x, z FROM b) r USING (x)",
  ],
  arrays: [
    "SELECT (coalesce(array_agg(id ORDER BY id), NULL))[1] AS n FROM c",
    "SELECT (CASE WHEN count(*) > 0 THEN array_agg(id ORDER BY id) END)[1] AS n FROM c",
    "SELECT l[1] AS n FROM (SELECT array_agg(id ORDER BY id) AS l FROM c) t GROUP BY l",
    [
      "SELECT (lag(l) OVER (ORDER BY t))[1] AS n FROM (SELECT array_agg(v) OVER (PARTITION BY id ORDER BY t) AS l, t FROM e WHERE id <> 3) s",
      BY_T,
    ],
  ],
  USING: [
    "SELECT id FROM a FULL JOIN b USING (id) FULL JOIN c USING (id)",
    "SELECT id FROM a LEFT JOIN (b FULL JOIN c USING (id)) USING (id)",
    "SELECT id FROM a RIGHT JOIN (b JOIN c USING (id)) USING (id)",
    "SELECT c.w FROM a JOIN (SELECT x, z FROM b) t ON t.x = a.x JOIN c USING (z)",
  ],
  "EXISTS and IN": [
    "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.x = a.x LIMIT 1)",
    "SELECT id FROM a WHERE EXISTS (SELECT * FROM b WHERE b.x = a.x)",
    "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM (SELECT x AS n FROM b) t WHERE n = id)",
    "SELECT id FROM a WHERE id IN (SELECT * FROM (SELECT x FROM b) t)",
    "SELECT id FROM b WHERE z IN (SELECT max(z) - 2 FROM c)",
    "SELECT id FROM b WHERE id::text IN (SELECT jsonb_array_elements_text(l) FROM a)",
  ],
  UNION: [
    "SELECT id FROM b UNION ALL SELECT id + 1 FROM c",
    "SELECT id, x FROM b UNION ALL SELECT id, id FROM c",
    "SELECT count(*) AS n FROM b UNION SELECT '4' FROM c",
    "SELECT n + 1 AS n FROM (SELECT NULL AS n FROM c UNION ALL SELECT count(*) FROM b) u",
    "SELECT n FROM (SELECT id + 1 FROM b UNION SELECT id + 2 FROM c) u(n)",
    "SELECT id FROM a UNION ALL SELECT id FROM b UNION SELECT id FROM c UNION ALL SELECT id FROM c",
  ],
  OVER: [
    ["SELECT id, sum(v) OVER w FROM e WINDOW w AS (ORDER BY t RANGE 10 PRECEDING)", BY_T],
    ["SELECT id, sum(v) OVER (w ORDER BY t) FROM e WINDOW w AS (PARTITION BY x)", BY_T],
    ["SELECT id, sum(twice) OVER (ORDER BY t) FROM (SELECT *, v * 2 AS twice FROM e) s", BY_T],
    ["SELECT id, sum(v) OVER (ORDER BY at) FROM (SELECT id, v, t AS at FROM e) s", BY_T],
  ],
  "a comma join in another order than its equalities": [
    "SELECT a.id, c.w FROM a, c, b WHERE a.x = b.x AND b.z = c.z",
    "SELECT a.id, c.w FROM a CROSS JOIN c CROSS JOIN b WHERE a.x = b.x AND b.z = c.z AND c.w <> 'v'",
    "SELECT a.id, d.id AS n FROM a, c d, c, b WHERE d.id = c.z AND c.z = b.z AND b.x = a.x",
    "SELECT a.id, c.w, d.w AS v FROM a LEFT JOIN c d ON d.id = a.id, c, b WHERE a.x = b.x AND b.z = c.z",
    "SELECT * FROM (SELECT x FROM a) l, (SELECT w, z FROM c) r, (SELECT x AS n, z AS m FROM b) t WHERE x = n AND m = z",
    "SELECT e.id, c.w FROM e, c, b WHERE e.x = b.x AND b.z = c.z",
    "SELECT e.id, c.w FROM c, e, b WHERE e.x = b.x AND b.z = c.z",
  ],
  "an equality in every branch of an OR": [
    "SELECT a.id, b.z FROM a, b WHERE (a.id = b.id AND b.z = 5) OR (b.id = a.id AND a.s = 'p')",
    "SELECT a.id, b.z FROM a JOIN b ON (a.id = b.id AND a.x = b.x) OR (a.id = b.id AND (a.y < 0 OR b.z > 6))",
    "SELECT a.id, b.z FROM a FULL JOIN b ON (a.x = b.x AND b.z = 5) OR (a.x = b.x AND a.y < 0)",
    "SELECT a.id FROM a, (SELECT count(*) AS n FROM c) t WHERE (a.id = n AND x = 2) OR (a.id = n AND x = 1)",
    "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE (b.id = a.id AND b.z = 6) OR (b.id = a.id AND a.y > 9))",
    [
      "SELECT e.id FROM e JOIN e f ON (e.v = f.id AND f.x = 1) OR (e.v = f.id AND f.t > 50)",
      { join: { before: "1s", after: "1s" } },
    ],
  ],
  "streams in several steps": [
    [
      "SELECT e.id, g.v FROM e JOIN e f ON f.id = e.v JOIN e g ON g.id = f.v",
      { join: { before: "1s", after: "1s" } },
    ],
    "SELECT x, sum(v) FROM e GROUP BY x",
    "SELECT DISTINCT x FROM e",
    "SELECT x FROM e UNION SELECT v FROM e",
    "SELECT v FROM e WINDOW w AS ()",
    "WITH s AS (SELECT v FROM e) SELECT v FROM s",
    "SELECT b.id FROM a, jsonb_array_elements_text(l) item JOIN b ON b.x = item::numeric",
  ],
};

describe.each(Object.entries(QUERIES))("%s", (_, queries) => {
  test.each(queries.map((it) => [it].flat()))(
    "%s gives PostgreSQL's answer",
    async (query: string, more = {}) => {
      const expected = await answerOf(postgres, query);
      expect(expected).not.toEqual([]);
      expect(outcomeOf(query, more)).toMatchObject({ rows: expected, faults: [] });
    },
  );
});

test("a subquery's rows keep their timestamps", async () => {
  const query = "SELECT id, sum(v) OVER (ORDER BY _time) FROM (SELECT id, v FROM e) s";
  expect(outcomeOf(query).rows).toEqual(
    await answerOf(postgres, "SELECT id, sum(v) OVER (ORDER BY t) FROM e"),
  );
});

test("a windowed query of one table groups by the select list's column, as it does over a stream", () => {
  const { rows } = outcomeOf("SELECT x % 1 AS x, count(*) FROM a WHERE x > 0 GROUP BY x", {
    window: { size: "1m" },
  });
  expect(rows.map((it) => JSON.parse(it))).toEqual([{ x: 0, count: 3 }]);
});

describe("a comma join that is taken in another order", () => {
  const WHERE = "WHERE a.x = b.x AND b.z = c.z";

  test("has its key in written order", () => {
    const [key] = outcomeOf(`SELECT a.s FROM a, c, b WHERE a.x = b.x AND b.z + 1 = c.z`).keys;
    expect(JSON.parse(key).map(Number)).toEqual([3, 5, 2]);
  });

  test("has the fields of * in written order, so that the last topic's win", () => {
    const { rows } = outcomeOf("SELECT * FROM a, c, b WHERE a.x = b.x AND b.z + 1 = c.z");
    expect(rows.map((it) => JSON.parse(it))).toMatchObject([{ id: 2, z: 6, w: "v" }]);
  });

  test("is refused if one stream would overtake another", () => {
    const spec = { query: `SELECT a.id FROM a, c, b ${WHERE}`, join: { after: "1s" } };
    expect(declare(spec).message).toContain("put each topic after one that it joins");
  });
});

test("a join that has an equality outside an OR takes no key from inside it", () => {
  const query = "SELECT a.x FROM a JOIN b ON a.k = b.k AND ((a.x = b.x AND a.p) OR (a.x = b.x AND a.q))";
  const { stages } = declare({ query, join: { after: "1s" } }).graph;
  expect(stages.at(-1).sides[0].keys.map(({ label }) => label)).toEqual(["a.k"]);
});

test.each([
  ["SELECT array_agg(id)::text AS r FROM c", "is an array"],
  ["SELECT coalesce(array_agg(id), NULL)::text AS r FROM c", "is an array"],
  ["SELECT item FROM unnest(ARRAY[1]) item", "an array is read beside its topic"],
  ["SELECT x, count(*) FROM a GROUP BY CUBE (x)", "grouping sets"],
  ["SELECT grouping(x) AS g FROM a GROUP BY x", "grouping sets"],
  ["SELECT count(DISTINCT (x, s)) FROM a", "a row of values"],
  ["SELECT *, id AS n FROM c ORDER BY 2 LIMIT 1", "the place of a named column"],
  ["SELECT id FROM b UNION SELECT id FROM c ORDER BY 2 LIMIT 1", "the place of a named column"],
  ["SELECT id FROM c ORDER BY id LIMIT -1", "whole numbers"],
  ['SELECT n FROM (SELECT id AS "N" FROM c) t', "t has no column n"],
  ["SELECT n FROM (SELECT id, z FROM c) t(n, n)", "these names do not fit"],
  ["SELECT z FROM (SELECT id, z FROM c) t(z)", "these names do not fit"],
  ["SELECT j.id FROM b JOIN c USING (id) AS j", "not to the join"],
  ["WITH w AS (DELETE FROM c RETURNING id) SELECT id FROM b", "write a SELECT"],
  [`SELECT id FROM ${RANKED} WHERE n = 1 OR id = 5`, "a rank needs a bound"],
  [`SELECT id FROM ${RANKED} WHERE n::text < '2'`, "a rank needs a bound"],
  [`SELECT r.id FROM ${RANKED} LEFT JOIN c ON c.id = r.id AND r.n <= 2`, "a rank needs a bound"],
  ["SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.x = a.x LIMIT 0)", "a topic has no first rows"],
  [
    "SELECT id FROM b WHERE EXISTS (SELECT unnest(l) FROM a WHERE a.id = b.id)",
    "cannot read the query around it",
  ],
  ["SELECT id FROM a WHERE id IN (SELECT * FROM b)", "must name one column"],
  [
    "SELECT sum(v) OVER (w) FROM e WINDOW w AS (ORDER BY _time ROWS 1 PRECEDING)",
    "cannot be taken from WINDOW",
  ],
  ["SELECT sum(v) OVER (ORDER BY _time ROWS interval '1 s' PRECEDING) FROM e", "a frame ends"],
  ["SELECT sum(v) OVER (ORDER BY _time RANGE 10 PRECEDING) FROM e", "a frame ends"],
  ["SELECT a.id FROM a, b, c WHERE a.x = b.x", "say which records belong together"],
  ["SELECT a.id FROM a JOIN b ON a.x = b.x OR a.x = b.z", "every branch of this OR"],
  ["SELECT a.id FROM a JOIN b ON a.x = b.x OR b.z = 5", "every branch of this OR"],
  ["SELECT a.id FROM a JOIN b ON floor(a.y) = b.x OR ceil(a.y) = b.x", "every branch of this OR"],
  ["SELECT a.id FROM a JOIN b ON a.x + 1 = b.x OR a.x + 2 = b.x", "every branch of this OR"],
])("%s is refused", (query, message) => expect(refusalOf(query)).toContain(message));

test("a field that a subquery replaces is no longer the event time", () => {
  const query = "SELECT sum(v) OVER (ORDER BY t) FROM (SELECT *, -t AS t FROM e) s";
  expect(declare({ query, ...BY_T }).message).toContain("the order of its event time");
});
