/** What is timed. Records.java writes the data sets, and Streams.java and flink/queries.ts have the queries under the same names. */

export interface DataSet {
  name: string;
  /** Records in each topic. */
  size: number;
  topics: string[];
  /** The program that writes it, if not Records.java. */
  writer?: string;
  /** More of each topic's declaration. */
  topic?: object;
}

export interface Workload {
  data: DataSet;
  /** One for each output: a MaterializedTopic's if it has a query, or else a Subscription's. */
  specs: object[];
  /** What must be equal in the two engines' outputs; see Digest.java. */
  compared: "values" | "records" | "logs";
  /** Times the rate of Kafka Streams. */
  target?: number;
}

const ORDERS = { name: "orders", size: 2_000_000, topics: ["orders"] };
const BIDS = { name: "bids", size: 1_500_000, topics: ["bids"] };
export const PAYMENTS = { name: "payments", size: 500_000, topics: ["orders", "payments"] };

export const JOIN =
  "SELECT o.id, o.customer.id AS customer, p.amount FROM orders o JOIN payments p ON p.order_id = o.id";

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
  join: { data: PAYMENTS, specs: [{ query: JOIN, join: { after: "1m" } }], compared: "records", target: 4 },
  window: {
    data: { name: "customers", size: 1_000_000, topics: ["orders"] },
    specs: [
      {
        query: "SELECT customer.id AS customer, sum(total) AS total FROM orders GROUP BY 1",
        window: { size: "1m", emit: "Final" },
      },
    ],
    compared: "values",
    target: 4,
  },
  deduplicate: {
    data: { name: "repeats", size: 800_000, topics: ["orders"] },
    specs: [{ query: "SELECT * FROM orders", deduplicate: { by: ["_key"], within: "10m" } }],
    compared: "records",
    target: 4,
  },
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
  },
};
