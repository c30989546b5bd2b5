/** As tables.ts, for groups, top rows, OVER and UNION. */
import { each, type Remedy } from "./queries.ts";
import { ids, list, rewritten, tables } from "./tables.ts";

const AS_STREAM = "read the topic as a Stream with spec.read";
const COUNT = "SELECT count(*) FROM c";
const THREE = each("count", 3);
const ONCE = { deduplicate: { by: ["x"], within: "1h" } };
const ofA = (mistake: string, advice: string, followed: string, value: unknown): Remedy =>
  rewritten(`SELECT ${mistake} AS r FROM a`, advice, `SELECT ${followed} AS r FROM a`, each("r", value));
const manySums = (count: number) =>
  `SELECT r0 FROM (SELECT ${list(count, (at) => `sum(z + ${at}) AS r${at}`)} FROM c) t`;

const GROUPS: Remedy[] = [
  ofA(
    "string_agg(DISTINCT s, '' ORDER BY id)",
    "remove one or the other",
    "string_agg(s, '' ORDER BY id)",
    "pqp",
  ),
  ofA(
    "string_agg(DISTINCT s, '' ORDER BY id)",
    "remove one or the other",
    "string_agg(DISTINCT s, '')",
    "pq",
  ),
  ofA(
    "string_agg(s, '' ORDER BY id USING >)",
    "write ASC or DESC",
    "string_agg(s, '' ORDER BY s DESC)",
    "qpp",
  ),
  ofA("string_agg(s)", "as in string_agg(name, ', ')", "string_agg(s, ', ' ORDER BY s)", "p, p, q"),
  ofA(
    "percentile_cont(y, 50)",
    "as in percentile_cont(0.5) WITHIN GROUP (ORDER BY total)",
    "percentile_cont(0.5) WITHIN GROUP (ORDER BY y)",
    2.5,
  ),
  ofA(
    "array_agg(id ORDER BY id)::text",
    "with array_to_string(…, ',')",
    "array_to_string(array_agg(id ORDER BY id), ',')",
    "1,2,3,4",
  ),
  rewritten(manySums(201), "aggregates; use fewer", manySums(200), each("r0", 21)),
  rewritten(
    "SELECT s, count(*) FROM a WHERE id < 4 GROUP BY ROLLUP (s)",
    "write a SELECT for each set, with UNION ALL between them",
    "SELECT s, count(*) FROM a WHERE id < 4 GROUP BY s UNION ALL SELECT NULL, count(*) FROM a WHERE id < 4",
    [
      { s: "p", count: 2 },
      { s: "q", count: 1 },
      { s: null, count: 3 },
    ],
  ),
  [
    tables(COUNT, { window: { size: "1m", emit: "Final" } }),
    "remove spec.window.emit",
    tables(COUNT, { window: { size: "1m" } }),
    THREE,
  ],
  [
    tables(COUNT, { window: { gap: "1m" } }),
    "give spec.window a size",
    tables(COUNT, { window: { size: "1m" } }),
    THREE,
  ],
  ...[{ gap: "1m" }, { size: "1m", emit: "Final" }].map((window): Remedy => [
    tables(COUNT, { window }),
    AS_STREAM,
    { query: COUNT, window, read: { c: "Stream" } },
    THREE,
  ]),
  [
    { query: COUNT, window: { size: "1m", retain: "1d" } },
    "remove spec.window.retain",
    { query: COUNT, window: { size: "1m" } },
    THREE,
  ],
  [
    { query: "SELECT id FROM (SELECT id FROM c) t", window: { size: "1m" } },
    "no GROUP BY for it; add one, or remove it",
    { query: "SELECT id FROM (SELECT id FROM c) t GROUP BY id", window: { size: "1m" } },
    ids(1, 5, 9),
  ],
  [
    tables("SELECT x FROM b", ONCE),
    "write DISTINCT ON",
    tables("SELECT DISTINCT ON (x) x FROM b"),
    each("x", 2, 3, null),
  ],
  [
    tables("SELECT x FROM a WHERE x > 0", ONCE),
    AS_STREAM,
    { query: "SELECT x FROM a WHERE x > 0", ...ONCE, read: { a: "Stream" } },
    each("x", 1, 2),
  ],
  [
    tables("SELECT id FROM b JOIN c USING (id)", { deleteWhen: "id = 1" }),
    "move it to a Subscription to this topic",
    [
      tables("SELECT id FROM b JOIN c USING (id)"),
      { source: { topic: "step" }, read: { step: "Table" }, deleteWhen: "id = 1" },
    ],
    ids(5),
  ],
];

const RANKED = "SELECT id, row_number() OVER (ORDER BY z DESC) AS n FROM c";
const BEST = `SELECT id FROM (${RANKED}) t WHERE n <= 2`;

const TOP_ROWS: Remedy[] = [
  rewritten(RANKED, "t WHERE n <= 3", BEST, ids(9, 5)),
  rewritten(
    "SELECT id FROM c WHERE row_number() OVER (ORDER BY z DESC) <= 2",
    "move it to a subquery",
    BEST,
    ids(9, 5),
  ),
  rewritten(
    "SELECT id FROM c QUALIFY row_number() OVER (ORDER BY z DESC) <= 2",
    "write SELECT * FROM (SELECT *, row_number()",
    BEST,
    ids(9, 5),
  ),
  rewritten(BEST.replace("row_number()", "row_number(id)"), "takes nothing; remove it", BEST, ids(9, 5)),
  rewritten(
    BEST.replace("row_number", "dense_rank"),
    "use lag, row_number, rank or an aggregate",
    BEST.replace("row_number", "rank"),
    ids(9, 5),
  ),
  rewritten(
    `${RANKED} ORDER BY id LIMIT 1`,
    "move those to the query around it",
    `${BEST} ORDER BY id LIMIT 1`,
    ids(5),
  ),
  rewritten(
    RANKED.replace(" AS n", " - 1 AS n"),
    "do the rest in the query around it",
    `SELECT n - 1 AS n FROM (${RANKED}) t WHERE n <= 2`,
    each("n", 0, 1),
  ),
  rewritten("SELECT * FROM c ORDER BY 2 LIMIT 1", "write its name", "SELECT * FROM c ORDER BY z LIMIT 1", [
    { id: 1, z: 5, w: "u" },
  ]),
  rewritten(
    "SELECT id FROM c ORDER BY id",
    "or add a LIMIT",
    "SELECT id FROM c ORDER BY id LIMIT 2",
    ids(1, 5),
  ),
  rewritten(
    "SELECT id FROM c LIMIT 2",
    "or add an ORDER BY",
    "SELECT id FROM c ORDER BY id LIMIT 2",
    ids(1, 5),
  ),
  rewritten(
    "SELECT id FROM c ORDER BY id LIMIT 10001",
    "write such as LIMIT 10",
    "SELECT id FROM c ORDER BY id LIMIT 10",
    ids(1, 5, 9),
  ),
  rewritten(
    "SELECT DISTINCT ON (x) id FROM b ORDER BY x, z DESC LIMIT 1",
    "move it to a query around this one",
    "SELECT id FROM (SELECT DISTINCT ON (x) id, x FROM b ORDER BY x, z DESC) t ORDER BY x LIMIT 1",
    ids(2),
  ),
];

const along = (call: string, rest = "") => `SELECT ${call} AS r FROM e ${rest}`;
const ofE = (mistake: string, advice: string, followed: string, ...values: unknown[]): Remedy => [
  along(mistake),
  advice,
  along(followed),
  each("r", ...values),
];
const TOTAL = "SELECT sum(v) AS v FROM e";
const FINAL = { window: { size: "50ms", emit: "Final" } };
const BY_X = "OVER (PARTITION BY x ORDER BY _time)";
const lags = (count: number) =>
  `SELECT r0 FROM (SELECT ${list(count, (at) => `lag(v, ${at + 1}) ${BY_X} AS r${at}`)} FROM e) t`;

const OVER: Remedy[] = [
  ofE("sum(v) OVER ()", "write ORDER BY _time", "sum(v) OVER (ORDER BY _time)", 1, 7, 7, 15),
  [
    {
      query: "SELECT sum(v) OVER (ORDER BY id) AS r FROM (SELECT v, v AS id FROM e) s",
      eventTime: { e: "id" },
    },
    "the expression in spec.eventTime, which a subquery must pass on",
    { query: "SELECT sum(v) OVER (ORDER BY id) AS r FROM (SELECT v, id FROM e) s", eventTime: { e: "id" } },
    each("r", 1, 3, 7, 15),
  ],
  ofE(`count(DISTINCT v) ${BY_X}`, "of its own; remove it", `count(v) ${BY_X}`, 1, 1, 2, 2),
  ofE(`lag(v, id) ${BY_X}`, "as in lag(price, 1, 0)", `lag(v, 1, 0) ${BY_X}`, 0, 0, 1, 2),
  ofE(
    "sum(v) OVER (ORDER BY _time ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)",
    "write such as ROWS 9 PRECEDING",
    "sum(v) OVER (ORDER BY _time ROWS 9 PRECEDING)",
    ...[1, 3, 7, 15],
  ),
  ofE(
    "sum(v) OVER (ORDER BY _time RANGE 3600000 PRECEDING)",
    "RANGE interval '1 hour' PRECEDING",
    "sum(v) OVER (ORDER BY _time RANGE interval '1 hour' PRECEDING)",
    ...[1, 7, 7, 15],
  ),
  [
    along("sum(v) OVER w", "WINDOW p AS (PARTITION BY x), w AS (p ORDER BY _time)"),
    "write OVER (PARTITION BY … ORDER BY …)",
    along(`sum(v) ${BY_X}`),
    each("r", 1, 2, 5, 10),
  ],
  [lags(101), "functions with OVER; use fewer", lags(100), each("r0", null, null, 1, 2)],
  [
    along(`sum(v) ${BY_X} - sum(v) OVER (ORDER BY _time)`),
    "move this one to a subquery",
    `SELECT sum(v) ${BY_X} - total AS r FROM (SELECT x, v, sum(v) OVER (ORDER BY _time) AS total FROM e) s`,
    each("r", 0, -5, -2, -5),
  ],
  [
    tables("SELECT count(*) OVER (ORDER BY _time) FROM c"),
    AS_STREAM,
    { query: "SELECT count(*) OVER (ORDER BY _time) FROM c", read: { c: "Stream" } },
    each("count", 3, 3, 3),
  ],
  rewritten(
    "SELECT sum(z) OVER (PARTITION BY x) AS r FROM b WHERE x > 0",
    "join a subquery that has GROUP BY",
    "SELECT r FROM b JOIN (SELECT x, sum(z) AS r FROM b GROUP BY x) t USING (x)",
    each("r", 11, 11, 7),
  ),
  ...[
    along("lag(sum(v)) OVER (ORDER BY window_start)"),
    `SELECT lag(v) OVER (ORDER BY _time) AS r FROM (${TOTAL}) s`,
  ].map((query): Remedy => [
    { query, ...FINAL },
    "make the groups a MaterializedTopic with spec.window.emit: Final, and read that",
    [{ query: TOTAL, ...FINAL }, "SELECT lag(v) OVER (ORDER BY _time) AS r FROM step"],
    each("r", null, 7),
  ]),
];

const BOTH = "SELECT x FROM e UNION ALL SELECT id FROM c";

const UNIONS: Remedy[] = [
  rewritten(
    "SELECT id FROM b UNION SELECT * FROM c",
    "list the columns",
    "SELECT id FROM b UNION SELECT id FROM c",
    ids(1, 2, 5, 6, 9),
  ),
  rewritten(BOTH, "group the stream", BOTH.replace("FROM e", "FROM e GROUP BY x"), each("x", 1, 2, 1, 5, 9)),
  [
    tables(BOTH),
    "read the table as a Stream with spec.read",
    { query: BOTH, read: { c: "Stream" } },
    each("x", 1, 2, 1, 2, 1, 5, 9),
  ],
  [
    { query: "SELECT x FROM e UNION ALL SELECT x + 1 FROM e", ...ONCE },
    "write SELECT * FROM (…) u around the UNION",
    { query: "SELECT * FROM (SELECT x FROM e UNION ALL SELECT x + 1 FROM e) u", ...ONCE },
    each("x", 1, 2, 3),
  ],
  [
    tables("SELECT id FROM b UNION SELECT id FROM c", { deleteWhen: "id = 1" }),
    "move it to a Subscription to this topic",
    [
      tables("SELECT id FROM b UNION SELECT id FROM c"),
      { source: { topic: "step" }, read: { step: "Table" }, deleteWhen: "id = 1" },
    ],
    ids(2, 5, 6, 9),
  ],
];

export const COMPOSED = [...GROUPS, ...TOP_ROWS, ...OVER, ...UNIONS];
