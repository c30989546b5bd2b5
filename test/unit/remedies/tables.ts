/** As queries.ts, for joins and subqueries over the tables a, b and c and the stream e of tables/fixture.ts. */
import { each, type Remedy } from "./queries.ts";

/** A spec that reads as tables those of a, b and c that the query names. */
export const tables = (query: string, more = {}) => ({
  query,
  read: Object.fromEntries((query.match(/\b[abc]\b/g) ?? []).map((name) => [name, "Table"])),
  ...more,
});
export const ids = (...values: unknown[]) => each("id", ...values);
export const list = (count: number, item: (at: number) => string, separator = ", ") =>
  Array.from({ length: count }, (_, at) => item(at)).join(separator);

/** Of a query that is mended by another. */
export const rewritten = (mistake: string, advice: string, followed: string, values: object[]): Remedy => [
  tables(mistake),
  advice,
  tables(followed),
  values,
];

const BOUNDS = { join: { before: "1s", after: "1s" } };
const AS_OF = { join: { table: "AsOf" } };
const LOOKUP = "SELECT e.id FROM e JOIN c ON c.id = e.id";
const PAIRS = "SELECT a.id FROM a JOIN b ON b.x = a.x";
const TOTALS = "SELECT x, sum(z) AS total FROM b GROUP BY x";
const copies = (count: number) => list(count, (at) => `JOIN c c${at} USING (id)`, " ");

const JOINS: Remedy[] = [
  ...[
    "SELECT e.id FROM e JOIN c FOR SYSTEM_TIME AS OF e.t ON c.id = e.id",
    "SELECT e.id FROM e ASOF JOIN c ON c.id = e.id",
    "SELECT s.id FROM e s ASOF JOIN c ON c.id = s.id",
  ].map((query): Remedy => [tables(query), "set spec.join to {table: AsOf}", tables(LOOKUP, AS_OF), ids(1)]),
  [tables(LOOKUP, BOUNDS), "a table's rows have no end; remove them", tables(LOOKUP), ids(1)],
  [
    tables(LOOKUP, BOUNDS),
    "read the topic as a Stream with spec.read",
    { query: LOOKUP, read: { c: "Stream" }, eventTime: { c: "id" }, ...BOUNDS },
    ids(1),
  ],
  [
    tables(PAIRS, AS_OF),
    "say which is which in spec.read",
    tables(PAIRS, { ...AS_OF, read: { b: "Table" } }),
    ids(3, 3),
  ],
  [tables(PAIRS, AS_OF), "or remove it", tables(PAIRS), ids(3, 3)],
  [
    tables(`SELECT t.total FROM e JOIN (${TOTALS}) t USING (x)`, AS_OF),
    "make this side a MaterializedTopic, and join that",
    [
      tables(`${TOTALS} HAVING x = 2`),
      { query: "SELECT t.x FROM e JOIN step t USING (x)", read: { step: "Table" }, ...AS_OF },
    ],
    each("x", 2, 2),
  ],
  rewritten(
    LOOKUP.replace("JOIN", "FULL JOIN"),
    "as in stream LEFT JOIN table",
    LOOKUP.replace("JOIN", "LEFT JOIN"),
    ids(1, 2, 3, 4),
  ),
  [
    "SELECT e.id FROM e JOIN (SELECT v FROM e) f ON f.v = e.id",
    "add spec.join, such as {before: 0s, after: 10m}",
    {
      query: "SELECT e.id FROM e JOIN (SELECT v FROM e) f ON f.v = e.id",
      join: { before: "0s", after: "10m" },
    },
    ids(1, 2),
  ],
  [
    tables("SELECT id FROM c", BOUNDS),
    "no JOIN for it; add one, or remove it",
    tables("SELECT id FROM c"),
    ids(1, 5, 9),
  ],
  [
    tables(`SELECT id FROM c ${copies(8)}`),
    "FROM joins 8 topics at most; make a part of it a MaterializedTopic, and read that",
    [
      tables(`SELECT id FROM c ${copies(7)}`),
      { query: "SELECT id FROM step JOIN c USING (id)", read: { step: "Table", c: "Table" } },
    ],
    ids(1, 5, 9),
  ],
  rewritten(
    "SELECT a.id FROM a, LATERAL (SELECT z FROM b WHERE b.x = a.x) t",
    "write its condition in ON",
    "SELECT a.id FROM a JOIN (SELECT x, z FROM b) t ON t.x = a.x",
    ids(3, 3),
  ),
  rewritten(
    `${PAIRS} JOIN c USING (z)`,
    "write ON in place of USING",
    `${PAIRS} JOIN c ON c.z = b.z`,
    ids(3),
  ),
  rewritten(
    "SELECT a.id FROM a, b JOIN c ON c.z = b.z AND c.id < a.id WHERE a.x = b.x",
    "move that part to WHERE",
    "SELECT a.id FROM a, b JOIN c ON c.z = b.z WHERE a.x = b.x AND c.id < a.id",
    ids(3),
  ),
  rewritten(
    "SELECT a.id FROM a CROSS JOIN c JOIN b ON b.x = a.x AND b.z = c.z",
    "put each topic after one that it joins",
    `${PAIRS} JOIN c ON b.z = c.z`,
    ids(3),
  ),
  rewritten(
    "SELECT a.id FROM a, b WHERE (abs(a.x) = b.x + 0 AND b.z = 5) OR (abs(a.x) = b.x + 0 AND b.z = 7)",
    "move it out of the OR",
    "SELECT a.id FROM a, b WHERE abs(a.x) = b.x + 0 AND (b.z = 5 OR b.z = 7)",
    ids(3),
  ),
  rewritten(
    `${PAIRS} OR b.id = a.id`,
    "write a join for each branch",
    `${PAIRS} UNION ALL SELECT a.id FROM a JOIN b ON b.id = a.id WHERE b.x IS DISTINCT FROM a.x`,
    ids(1, 2, 3, 3),
  ),
  rewritten(
    "SELECT a.id FROM c, a JOIN unnest(a.l) item ON true RIGHT JOIN b ON b.x = item WHERE c.z = b.z",
    "unnest it in a subquery",
    "SELECT t.id FROM c, (SELECT id, item FROM a, unnest(l) item) t RIGHT JOIN b ON b.x = t.item WHERE c.z = b.z",
    ids(3, 1),
  ),
  rewritten(
    "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b, unnest(a.l) item WHERE b.x = item)",
    "unnest it in the FROM that has its topic",
    "SELECT DISTINCT id FROM a, unnest(a.l) item WHERE EXISTS (SELECT 1 FROM b WHERE b.x = item)",
    ids(1, 3),
  ),
  rewritten(
    "SELECT * FROM (SELECT id FROM b) l JOIN (SELECT id FROM c) r ON l.id = r.id",
    "list the columns, or join with USING (id)",
    "SELECT * FROM (SELECT id FROM b) l JOIN (SELECT id FROM c) r USING (id)",
    ids(1, 5),
  ),
];

const ONE_ROW =
  "FROM (SELECT *, 1 AS one FROM a) o LEFT JOIN (SELECT avg(y) AS mean, 1 AS one FROM a) m USING (one)";
const CONSTANT = "if it has only one row, on a constant that both sides select";
const HAS_B = "EXISTS (SELECT 1 FROM b WHERE b.id = a.id)";

const SUBQUERIES: Remedy[] = [
  rewritten(
    "SELECT id FROM a WHERE y > (SELECT avg(y) FROM a)",
    CONSTANT,
    `SELECT id ${ONE_ROW} WHERE y > mean`,
    ids(3),
  ),
  rewritten(
    "SELECT id, y > (SELECT avg(y) FROM a) AS high FROM a",
    CONSTANT,
    `SELECT id, y > mean AS high ${ONE_ROW}`,
    [false, false, true, null].map((high, at) => ({ id: at + 1, high })),
  ),
  rewritten(
    "SELECT (SELECT sum(z) FROM b WHERE b.x = a.x) AS total FROM a",
    "join it in FROM, on the fields that match their rows",
    `SELECT total FROM a LEFT JOIN (${TOTALS}) t USING (x)`,
    each("total", null, null, 11, null),
  ),
  rewritten(
    "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.x = a.x HAVING sum(z) > 9)",
    "move that condition out, and join the subquery in FROM",
    `SELECT id FROM a JOIN (${TOTALS} HAVING sum(z) > 9) t ON t.x = a.x`,
    ids(3),
  ),
  rewritten(
    "SELECT id FROM a WHERE id NOT IN (SELECT id FROM b)",
    `write NOT ${HAS_B}`,
    `SELECT id FROM a WHERE NOT ${HAS_B}`,
    ids(3, 4),
  ),
  rewritten(
    "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.x = a.x AND EXISTS (SELECT 1 FROM c WHERE c.id = a.id))",
    "move it out to the query whose topic it reads",
    `SELECT id FROM a WHERE ${HAS_B} AND EXISTS (SELECT 1 FROM c WHERE c.id = a.id)`,
    ids(1),
  ),
  rewritten(
    "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE id = id)",
    "as in WHERE p.order_id = o.id",
    `SELECT id FROM a WHERE ${HAS_B}`,
    ids(1, 2),
  ),
  [
    { query: `SELECT id FROM a WHERE ${HAS_B}` },
    "read both as a Table with spec.read",
    tables(`SELECT id FROM a WHERE ${HAS_B}`),
    ids(1, 2),
  ],
  rewritten(
    "SELECT id FROM a EXCEPT SELECT id FROM b",
    "write WHERE NOT EXISTS (…)",
    `SELECT id FROM a WHERE NOT ${HAS_B}`,
    ids(3, 4),
  ),
  rewritten(
    "SELECT id FROM a INTERSECT SELECT id FROM b",
    "write WHERE EXISTS (…)",
    `SELECT id FROM a WHERE ${HAS_B}`,
    ids(1, 2),
  ),
  rewritten(
    "SELECT z FROM (SELECT id FROM c) t",
    "write one of id",
    "SELECT id FROM (SELECT id FROM c) t",
    ids(1, 5, 9),
  ),
  rewritten(
    "SELECT n FROM (SELECT * FROM c) t(n)",
    "name them in its select list, with AS",
    "SELECT n FROM (SELECT id AS n FROM c) t",
    each("n", 1, 5, 9),
  ),
  rewritten(
    `SELECT id FROM (SELECT id, ${list(1664, (at) => `z AS z${at}`)} FROM c) t`,
    "select fewer",
    `SELECT id FROM (SELECT id, ${list(1663, (at) => `z AS z${at}`)} FROM c) t`,
    ids(1, 5, 9),
  ),
  rewritten(
    "WITH RECURSIVE up AS (SELECT id, x FROM a UNION SELECT up.id, a.x FROM up JOIN a ON a.id = up.x) SELECT x FROM up",
    "write out each level as a join",
    "SELECT top.id FROM a JOIN a up ON up.id = a.x JOIN a top ON top.id = up.x",
    ids(1, 1, 1),
  ),
  rewritten(
    `WITH ${list(101, (at) => `w${at} AS (SELECT id FROM c)`)} SELECT id FROM w0`,
    "remove those that are not read",
    "WITH w0 AS (SELECT id FROM c) SELECT id FROM w0",
    ids(1, 5, 9),
  ),
  rewritten(
    "WITH w AS (SELECT id FROM c), w AS (SELECT id FROM w) SELECT id FROM w",
    "rename one",
    "WITH v AS (SELECT id FROM c), w AS (SELECT id FROM v) SELECT id FROM w",
    ids(1, 5, 9),
  ),
];

export const OVER_TABLES = [...JOINS, ...SUBQUERIES];
