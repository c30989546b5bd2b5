/** What is timed. Records.java writes the data sets, and Streams.java and flink/queries.ts have the queries under the same names. */

export interface DataSet {
  name: string;
  /** Records in its first topic. */
  size: number;
  /** Of its table. */
  liveRows?: number;
  topics: string[];
  /** Those of its topics that are declared as tables. */
  tables?: string[];
  /** The program that writes it, if not Records.java. */
  writer?: string;
  /** More of each topic's declaration. */
  topic?: object;
}

export interface Workload {
  data: DataSet;
  /** One for each output: a MaterializedTopic's if it has a query, or else a Subscription's. */
  specs: object[];
  /** What must be equal in the engines' outputs; see Digest.java and Await.java. */
  compared: "values" | "records" | "logs" | "table";
  isStateful?: boolean;
  /** Times the rate of Kafka Streams. */
  target?: number;
}

const ORDERS = { name: "orders", size: 2_000_000, topics: ["orders"] };
const BIDS = { name: "bids", size: 1_500_000, topics: ["bids"] };
export const PAYMENTS = { name: "payments", size: 500_000, topics: ["orders", "payments"] };

export const JOIN =
  "SELECT o.id, o.customer.id AS customer, p.amount FROM orders o JOIN payments p ON p.order_id = o.id";

const NAMED = "SELECT o.id, o.total, c.name FROM orders o JOIN customers c ON c._key = o.customer.id";
export const FOREIGN_KEY = { query: NAMED, read: { o: "Table", c: "Table" } };
export const overOrders = (query: string) => ({ query, read: { orders: "Table" } });
export const changes = (name: string, size: number, liveRows: number, topics = ["orders", "customers"]) => ({
  name,
  size,
  liveRows,
  topics,
  writer: "Changes",
});

/** The entries of large state. */
const LARGE = 4_000_000;

const stateful = (data: DataSet, spec: object, compared: Workload["compared"]): Workload => ({
  data,
  specs: [spec],
  compared,
  isStateful: true,
  target: 4,
});
const orders = (name: string, size: number) => ({ name, size, topics: ["orders"] });
const join = (size: number, after: string) =>
  stateful({ ...PAYMENTS, size }, { query: JOIN, join: { after } }, "records");
const window = (data: DataSet, size: string) =>
  stateful(
    data,
    {
      query: "SELECT customer.id AS customer, sum(total) AS total FROM orders GROUP BY 1",
      window: { size, emit: "Final" },
    },
    "values",
  );
const deduplicate = (size: number, within: string) =>
  stateful(
    orders("repeats", size),
    { query: "SELECT * FROM orders", deduplicate: { by: ["_key"], within } },
    "records",
  );
const lookup = (liveRows: number) =>
  stateful(changes("lookups", 1_000_000, liveRows), { query: NAMED, read: { c: "Table" } }, "values");
const tableAggregate = (size: number, liveRows: number) =>
  stateful(
    changes("changes", size, liveRows, ["orders"]),
    overOrders("SELECT customer.id AS customer, count(*), sum(total) FROM orders GROUP BY 1"),
    "table",
  );
const foreignKey = (size: number, liveRows: number) =>
  stateful(changes("changes", size, liveRows), FOREIGN_KEY, "table");

/** The query that a workload shares with its other size. */
export const queryOf = (name: string): string => name.replace(/-large$/, "");

const source = { topic: "orders" };
const bidsWith = (price: string) =>
  `SELECT auction, bidder, ${price}, dateTime, extra FROM bids WHERE auction IS NOT NULL`;

export const WORKLOADS: Record<string, Workload> = {
  copy: { data: ORDERS, specs: [{ source }], compared: "logs", target: 5 },
  filter: {
    data: ORDERS,
    specs: [
      { query: "SELECT id, total, customer.id AS customer FROM orders WHERE country = 'DE' AND total > 100" },
    ],
    compared: "logs",
    target: 4,
  },
  "fan-out": {
    data: { ...ORDERS, size: 600_000 },
    specs: Array.from({ length: 50 }, (_, store) => ({ source, filter: `store = ${store} AND total > 100` })),
    compared: "logs",
    target: 3,
  },
  join: join(PAYMENTS.size, "1m"),
  "join-large": join(LARGE / 2, "1d"),
  window: window(orders("customers", 1_000_000), "1m"),
  "window-large": window(orders("visitors", LARGE), "1d"),
  deduplicate: deduplicate(800_000, "10m"),
  "deduplicate-large": deduplicate(Math.round(LARGE / 0.9), "1d"),
  lookup: lookup(10_000),
  "lookup-large": lookup(LARGE),
  "table-aggregate": tableAggregate(800_000, 50_000),
  "table-aggregate-large": tableAggregate(LARGE + 400_000, LARGE),
  "foreign-key": foreignKey(400_000, 50_000),
  "foreign-key-large": foreignKey(LARGE + 400_000, LARGE),
  q0: { data: BIDS, specs: [{ query: bidsWith("price") }], compared: "logs", target: 4 },
  q1: { data: BIDS, specs: [{ query: bidsWith("0.908 * price AS price") }], compared: "logs", target: 4 },
  q2: {
    data: BIDS,
    specs: [{ query: "SELECT auction, price FROM bids WHERE auction % 123 = 0" }],
    compared: "logs",
    target: 4,
  },
  q5: {
    data: BIDS,
    specs: [
      {
        query: "SELECT auction, count(*) AS bids FROM bids GROUP BY auction",
        window: { size: "10s", advance: "2s", emit: "Final" },
      },
    ],
    compared: "values",
    isStateful: true,
  },
};
