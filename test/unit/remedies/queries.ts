/** Specs that fail: the mistake, the advice that it gets, the advice followed, and the values that then come. */
export const TOPICS: Record<string, object[]> = {
  orders: [
    { id: 1, k: "a", n: 4, digits: "4", items: [1, 2], at: "2026-03-15T10:00:00Z", all: 0 },
    { id: 1, k: "a", n: 3, digits: "3", items: [], at: "2026-03-15T10:00:30Z", all: 0 },
  ],
  payments: [
    { order_id: 1, fee: 9 },
    { order_id: 2, fee: 8 },
  ],
  ...Object.fromEntries(["user", "a.b", "eu-orders"].map((name) => [name, [{ n: 5 }]])),
};

/** A query, or a whole spec. */
export type Spec = string | object;
/** Of several specs, each reads the one before as `step`. */
export type Remedy = [mistake: Spec, advice: string, followed: Spec | Spec[], values: object[]];

const windowed = (query: string, more = {}) => ({ query, window: { size: "1m" }, ...more });
const joined = (query: string) => ({ query, join: { before: "1h", after: "1h" } });
const subscribed = (parts: object) => ({ source: { topic: "orders" }, ...parts });
export const each = (name: string, ...values: unknown[]) => values.map((value) => ({ [name]: value }));

const N = "SELECT n FROM orders";
const BOTH = each("n", 4, 3);
const SUM = "SELECT sum(n) AS revenue FROM orders";
const REVENUE = each("revenue", 7);
const ON = "ON p.order_id = o.id";
const FEES = `SELECT p.fee FROM orders o JOIN payments p ${ON}`;
const PAID = each("fee", 9, 9);
const ITEMS = "SELECT item FROM orders, jsonb_array_elements(items) item";
const ONE_TWO = each("item", 1, 2);
const START = "2026-01-01T00:00:00.000Z";
const arrays = (count: number) => Array.from({ length: count }, (_, at) => `unnest(ARRAY[n]) a${at}`).join();

const USE_WINDOW = "set spec.window, such as {size: 1m}";
const USE_JOIN = "bound the times with spec.join, such as {before: 1h, after: 1h}";
const USE_DEDUPLICATE = "set spec.deduplicate, such as {by: [id], within: 1h}";
const FIRST = { query: N, deduplicate: { by: ["id"], within: "1h" } };

const OTHER_DIALECTS: Remedy[] = [
  [
    `${SUM} WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY k EMIT CHANGES`,
    USE_WINDOW,
    windowed(`${SUM} GROUP BY k`),
    REVENUE,
  ],
  [
    `${SUM} WINDOW HOPPING (SIZE 1 HOUR, ADVANCE BY 5 MINUTES)`,
    "{size: 1h, advance: 5m}",
    { query: SUM, window: { size: "1h", advance: "5m" } },
    Array(12).fill(REVENUE[0]),
  ],
  [`${SUM} WINDOW SESSION (1 MINUTE)`, "such as {gap: 30m}", { query: SUM, window: { gap: "30m" } }, REVENUE],
  [
    "SELECT sum(n) FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(at), INTERVAL '1' MINUTE))",
    "name the topic itself in FROM",
    windowed(SUM),
    REVENUE,
  ],
  [
    windowed(`${SUM} GROUP BY k, TUMBLE(at, INTERVAL '1' MINUTE)`),
    USE_WINDOW,
    windowed(`${SUM} GROUP BY k`),
    REVENUE,
  ],
  [
    `${SUM} GROUP BY k, TUMBLE(at, INTERVAL '1' MINUTE)`,
    "spec.window, such as {size: 1m}",
    windowed(`${SUM} GROUP BY k`),
    REVENUE,
  ],
  [
    "SELECT tumble_start(at, '1 min') FROM orders",
    "write window_start or window_end",
    windowed("SELECT window_start FROM orders"),
    each("window_start", START),
  ],
  [
    windowed("SELECT WINDOWSTART FROM orders"),
    "write window_start",
    windowed("SELECT window_start FROM orders"),
    each("window_start", START),
  ],
  [
    "SELECT sum(n) FROM TUMBLE(orders, at, INTERVAL '1 minute')",
    "name the topic itself in FROM",
    windowed(SUM),
    REVENUE,
  ],
  [`${N} EMIT CHANGES`, "remove it", N, BOTH],
  [
    windowed(`${SUM} GROUP BY k EMIT FINAL`),
    "set spec.window.emit to Final",
    { query: `${SUM} GROUP BY k`, window: { size: "1m", emit: "Final" } },
    REVENUE,
  ],
  [
    windowed(`${SUM} GRACE PERIOD 30 SECONDS`),
    "set spec.grace, such as 30s",
    windowed(SUM, { grace: "30s" }),
    REVENUE,
  ],
  [
    windowed(`${SUM} WATERMARK FOR at AS at`),
    "set spec.eventTime, such as {orders: created_at}",
    windowed("SELECT window_start FROM orders", { eventTime: { orders: "at" }, grace: "30s" }),
    each("window_start", "2026-03-15T10:00:00.000Z"),
  ],
  [FEES.replace(ON, `WITHIN 1 HOUR ${ON}`), USE_JOIN, joined(FEES), PAID],
  [`${N} MATCH_RECOGNIZE (PATTERN (A B))`, USE_JOIN, joined(FEES), PAID],
  [`${N} QUALIFY row_number() OVER (PARTITION BY id) = 1`, USE_DEDUPLICATE, FIRST, each("n", 4)],
  [
    `${N} PARTITION BY k`,
    "set spec.key to the expression",
    [{ query: N, key: "k" }, "SELECT _key FROM step"],
    each("_key", "a", "a"),
  ],
  [
    `CREATE STREAM big AS ${N}`,
    "name the output in spec.topic.name",
    { query: N, topic: { name: "big" } },
    BOTH,
  ],
  [
    "SELECT item FROM orders LATERAL VIEW explode(items) AS item",
    "write FROM orders, jsonb_array_elements(items) item",
    ITEMS,
    ONE_TWO,
  ],
  ["SELECT n FROM `orders`", "double quotes", 'SELECT n FROM "orders"', BOTH],
];

const GROUPS: Remedy[] = [
  [
    windowed(`${SUM} HAVING revenue > 5`),
    "revenue is a name from the select list, which HAVING cannot see; write sum(n) in its place",
    windowed(`${SUM} HAVING sum(n) > 5`),
    REVENUE,
  ],
  [
    joined(`SELECT p.fee * 2 AS twice FROM orders o JOIN payments p ${ON} WHERE twice > 5`),
    "write p.fee * 2 in its place",
    joined(`${FEES} WHERE p.fee * 2 > 5`),
    PAID,
  ],
  [
    {
      ...joined(`SELECT sum(p.fee) fees FROM orders o JOIN payments p ${ON} WHERE fees > 5`),
      window: { size: "1m" },
    },
    "write sum(p.fee) in HAVING",
    {
      ...joined(`SELECT sum(p.fee) fees FROM orders o JOIN payments p ${ON} HAVING sum(p.fee) > 5`),
      window: { size: "1m" },
    },
    each("fees", 18),
  ],
  [
    windowed(SUM, { key: "revenue" }),
    "write sum(n) in its place",
    [windowed(SUM, { key: "sum(n)" }), "SELECT _key FROM step"],
    each("_key", "7"),
  ],
  [
    `${SUM} HAVING window_end > '2026-01-01'`,
    "add spec.window, such as {size: 1m}",
    windowed(`${SUM} HAVING window_end > '2026-01-01'`),
    REVENUE,
  ],
  [`${SUM} WHERE sum(n) > 5`, "only in the select list or HAVING", `${SUM} HAVING sum(n) > 5`, REVENUE],
  [windowed(N), "must stand in GROUP BY", windowed(`${N} GROUP BY n`), each("n", 3, 4)],
  [windowed(N), "inside an aggregate such as max()", windowed("SELECT max(n) FROM orders"), each("max", 4)],
  [windowed("SELECT sum(n, id) FROM orders"), "as in sum(total)", windowed(SUM), REVENUE],
  [
    windowed("SELECT sum(digits) FROM orders"),
    "cast it with ::numeric",
    windowed("SELECT sum(digits::numeric) FROM orders"),
    each("sum", 7),
  ],
  [
    windowed(SUM, { eventTime: { order: "at" } }),
    "write orders",
    windowed(SUM, { eventTime: { orders: "at" } }),
    REVENUE,
  ],
];

const FROM: Remedy[] = [
  ["SELECT n", "name the topic to read with FROM", N, BOTH],
  ["SELECT n FROM user", "in double quotes", 'SELECT n FROM "user"', each("n", 5)],
  ["SELECT n FROM shop.a.b", 'shop."a.b"', 'SELECT n FROM shop."a.b"', each("n", 5)],
  ["SELECT n FROM eu-orders", 'quoted: "eu-orders"', 'SELECT n FROM "eu-orders"', each("n", 5)],
  [
    "SELECT m FROM orders o(m)",
    "rename fields in the select list",
    "SELECT n AS m FROM orders",
    each("m", 4, 3),
  ],
  [
    joined("SELECT * FROM (orders JOIN payments USING (id)) j"),
    "give the aliases to the topics",
    joined(FEES),
    PAID,
  ],
  [
    joined('SELECT * FROM "a.b" JOIN "a.b" USING (n)'),
    "give each an alias of its own",
    joined('SELECT x.n FROM "a.b" x JOIN "a.b" y USING (n)'),
    each("n", 5),
  ],
  [
    joined("SELECT p.fee FROM orders o, payments p"),
    "JOIN payments p ON p.order_id = o.id",
    joined(FEES),
    PAID,
  ],
  [
    joined(FEES.replace(ON, "ON p.fee > o.n")),
    "any further condition after AND",
    joined(`${FEES} AND p.fee > o.n`),
    PAID,
  ],
  [joined(FEES.replace("p.fee", "fee")), "write o.fee or p.fee", joined(FEES), PAID],
  [
    joined(FEES.replace("JOIN", "RIGHT JOIN")),
    "swap the topics, and write LEFT JOIN",
    joined(`SELECT p.fee FROM payments p LEFT JOIN orders o ${ON}`),
    each("fee", 9, 9, 8),
  ],
  [
    joined(FEES.replace("JOIN", "FULL JOIN")),
    "write a LEFT JOIN for each direction",
    joined(`SELECT p.fee FROM payments p LEFT JOIN orders o ${ON} WHERE o.id IS NULL`),
    each("fee", 8),
  ],
  [
    "SELECT item FROM jsonb_array_elements(items) item",
    "write FROM orders, jsonb_array_elements(items) item",
    ITEMS,
    ONE_TWO,
  ],
  [
    `${N}, ${arrays(9)}`,
    "make the first step a MaterializedTopic",
    [`${N}, ${arrays(8)}`, `SELECT n FROM step, ${arrays(1)}`],
    BOTH,
  ],
  [
    "SELECT item FROM orders JOIN jsonb_array_elements(items) item ON item > 1",
    "and filter them in WHERE",
    `${ITEMS} WHERE item > 1`,
    each("item", 2),
  ],
  ["SELECT item FROM orders, generate_series(1, 2) item", "such as jsonb_array_elements", ITEMS, ONE_TWO],
  [
    "SELECT unnest(items) a, unnest(ARRAY[n]) b FROM orders",
    "move the calls to FROM",
    "SELECT a + b AS n FROM orders, unnest(items) a, unnest(ARRAY[n]) b",
    each("n", 5, 6),
  ],
  [
    `${N} WHERE jsonb_array_elements(items) > 1`,
    "stands only in FROM",
    `${ITEMS} WHERE item > 1`,
    each("item", 2),
  ],
];

const CLAUSES: Remedy[] = [
  [
    joined(`${N} WHERE id IN (SELECT order_id FROM payments)`),
    "write a LEFT JOIN and test its right side for NULL",
    joined(`SELECT o.n FROM orders o LEFT JOIN payments p ${ON} WHERE p.order_id IS NOT NULL`),
    BOTH,
  ],
  [
    "SELECT n INTO big FROM orders",
    "name the output in spec.topic.name",
    { query: N, topic: { name: "big" } },
    BOTH,
  ],
  [`${N} ORDER BY n`, "remove ORDER BY", N, BOTH],
  [`${N} LIMIT 1`, "remove LIMIT", N, BOTH],
  [`${N} OFFSET 1`, "use spec.startFrom", { query: N, startFrom: "2025-12-31T00:00:00Z" }, BOTH],
  [`${N} FOR UPDATE`, "remove FOR", N, BOTH],
  ["VALUES (1)", "select from a topic", N, BOTH],
  [`${N}; ${N}`, "write one statement only", N, BOTH],
  ["DELETE FROM orders", "write a SELECT", N, BOTH],
  ["SELECT all FROM orders", 'a field called all is "all"', 'SELECT "all" FROM orders', each("all", 0, 0)],
  ["SELECT n + 1 FROM orders", "give n + 1 a name with AS", "SELECT n + 1 AS m FROM orders", each("m", 5, 4)],
  ['SELECT n, n FROM "user"', "rename one with AS", 'SELECT n, n AS m FROM "user"', [{ n: 5, m: 5 }]],
  [
    subscribed({ select: "n FROM orders" }),
    "write only the list of fields here",
    subscribed({ select: "n" }),
    BOTH,
  ],
  [
    subscribed({ filter: "n > 3, id = 1" }),
    "write one condition here",
    subscribed({ select: "n", filter: "n > 3 AND id = 1" }),
    each("n", 4),
  ],
];

export const QUERIES = [...OTHER_DIALECTS, ...GROUPS, ...FROM, ...CLAUSES];
