/** The pipelines under test, each with the batch query that it must equal. */
import { materializedTopic, namespace, subscription } from "../../support/resources.ts";

export const shop = (orders: number, payments: number) =>
  namespace("shop", {
    ingest: { enabled: false },
    topics: [
      { name: "orders", partitions: orders },
      { name: "payments", partitions: payments },
    ],
  });

const common = { namespace: "shop", topic: { partitions: 3 } };
const stateful = { ...common, idleAfter: "Never" };
const joined = { ...stateful, eventTime: { o: "at", p: "at" } };
const ON = "p.order_id = o.id AND p.at BETWEEN o.at AND o.at + 2000";
const WINDOW = "at / 10000 * 10000";
const START = "(extract(epoch FROM window_start) * 1000)::bigint";

/** A key's row is its last record in the partition where it was seen last. */
const latest = (topic: string) => `(SELECT DISTINCT ON (key) * FROM ${topic}
  ORDER BY key, max(stamp) OVER (PARTITION BY key, partition) DESC, partition DESC, place DESC)`;
const standing = (
  payments: string,
) => `SELECT p.amount % 7 AS kind, count(*), sum(p.order_id), min(p.id), max(p.id)
  FROM ${payments} p WHERE p.id % 3 > 0 GROUP BY 1`;
const payers = (payments: string, orders: string) => `SELECT p.id, o.id AS latest, o.total
  FROM ${payments} p LEFT JOIN ${orders} o ON o.who = 'c' || (p.amount % 50)::text WHERE p.id IS NOT NULL`;

/** `edits` are other ways to spell the same thing. `ordered` rows must keep the order of the orders. */
export const STEADY = {
  big: {
    manifest: subscription("big", {
      ...common,
      source: { topic: "orders" },
      filter: "total > 50",
      select: "id, total",
      key: "who",
    }),
    edits: [{ filter: "NOT total <= 50" }, { filter: "total * 2 > 100" }],
    batch: "SELECT id, total FROM orders WHERE total > 50",
    ordered: true,
  },
  paid: {
    manifest: materializedTopic("paid", {
      ...joined,
      query: "SELECT o.id, p.id AS payment, p.amount FROM orders o JOIN payments p ON p.order_id = o.id",
      join: { after: "2s" },
    }),
    edits: [{ grace: "11s" }, { grace: "12s" }],
    batch: `SELECT o.id, p.id AS payment, p.amount FROM orders o JOIN payments p ON ${ON}`,
  },
  totals: {
    manifest: materializedTopic("totals", {
      ...stateful,
      query: `SELECT who, ${START} AS start, count(*), sum(total), max(at) FROM orders WHERE id IS NOT NULL GROUP BY who`,
      window: { size: "10s" },
      eventTime: { orders: "at" },
    }),
    edits: [{ onError: "Halt" }, { onError: "DeadLetter" }],
    batch: `SELECT who, ${WINDOW} AS start, count(*), sum(total), max(at) FROM orders WHERE id IS NOT NULL GROUP BY 1, 2`,
    updates: true,
  },
  standing: {
    manifest: materializedTopic("standing", { ...common, query: standing("payments"), read: { p: "Table" } }),
    edits: [{ onError: "Halt" }, { onError: "DeadLetter" }],
    batch: standing(latest("payments")),
    updates: true,
  },
};

/** These are also suspended, rebuilt and deleted, so they say nothing about the time to recover. */
export const CHURNED = {
  copy: {
    manifest: subscription("copy", { ...common, source: { topic: "orders" } }),
    batch: "SELECT id, who, total, at FROM orders",
    ordered: true,
  },
  first: {
    manifest: materializedTopic("first", {
      ...joined,
      query: "SELECT o.id, p.id AS payment FROM orders o LEFT JOIN payments p ON p.order_id = o.id",
      join: { after: "2s", match: "First" },
    }),
    batch: `SELECT DISTINCT ON (o.partition, o.place) o.id, p.id AS payment FROM orders o LEFT JOIN payments p ON ${ON}
      ORDER BY o.partition, o.place, p.at, p.partition, p.place`,
  },
  payers: {
    manifest: materializedTopic("payers", {
      ...common,
      query: payers("payments", "orders"),
      read: { p: "Table", o: "Table" },
      key: "p._key",
    }),
    batch: payers(latest("payments"), latest("orders")),
    updates: true,
  },
  takings: {
    manifest: materializedTopic("takings", {
      ...stateful,
      query: `SELECT amount % 5 AS kind, ${START} AS start, count(*), sum(amount) FROM payments WHERE id IS NOT NULL GROUP BY 1`,
      deduplicate: { by: ["id"], within: "5s" },
      window: { size: "10s", emit: "Final" },
      eventTime: { payments: "at" },
    }),
    batch: `SELECT amount % 5 AS kind, ${WINDOW} AS start, count(*), sum(amount)
      FROM (SELECT DISTINCT id, amount, at FROM payments WHERE id IS NOT NULL) p GROUP BY 1, 2`,
  },
};

const grouped = (payments: string, groups: number) =>
  `SELECT p.amount % ${groups} AS kind, count(*), sum(p.order_id) FROM ${payments} p WHERE p.id IS NOT NULL GROUP BY 1`;

/** Each has other keys and rows than the others. */
export const REGROUPINGS = new Map(
  [3, 5, 11].map((groups) => [grouped("payments", groups), grouped(latest("payments"), groups)]),
);
/** Under the first, one order in five is a dead letter. */
export const FILTERS = { strict: "1 / (id % 5) >= 0", lenient: "id >= 0" };

export const SUBJECTS = {
  ...STEADY,
  ...CHURNED,
  replaced: {
    manifest: materializedTopic("replaced", {
      ...common,
      query: grouped("payments", 3),
      read: { p: "Table" },
      updateStrategy: "Replace",
    }),
    batch: ({ query }) => REGROUPINGS.get(query),
    updates: true,
  },
  replayed: {
    manifest: subscription("replayed", { ...common, source: { topic: "orders" }, filter: FILTERS.strict }),
    batch: "SELECT id, who, total, at FROM orders WHERE id IS NOT NULL",
  },
};
