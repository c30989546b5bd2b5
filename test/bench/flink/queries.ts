/** The workloads in Flink SQL. Each table declares only the fields that its query reads, so Flink parses no others. */

export interface FlinkQuery {
  /** The columns of each input, which are `a` and `b` in the query. With a watermark, its time is `ts`. */
  inputs: string[];
  output: string;
  query: string;
  /** JSON, unless it is given. */
  format?: string;
  isStateful?: boolean;
  settings?: Record<string, string>;
}

const TIMED = "ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts - INTERVAL '10' SECOND";
const MONEY = "DECIMAL(18, 2)";
const CUSTOMER = "customer ROW<id STRING>";

const bidsWith = (price: string, type: string): FlinkQuery => ({
  inputs: ["auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` BIGINT, extra STRING"],
  output: `auction BIGINT, bidder BIGINT, price ${type}, \`dateTime\` BIGINT, extra STRING`,
  query: `SELECT auction, bidder, ${price}, \`dateTime\`, extra FROM a WHERE auction IS NOT NULL`,
});

export const FLINK_QUERIES: Record<string, FlinkQuery> = {
  filter: {
    inputs: [`id BIGINT, ${CUSTOMER}, country STRING, total ${MONEY}`],
    output: `id BIGINT, total ${MONEY}, customer STRING`,
    query: "SELECT id, total, customer.id FROM a WHERE country = 'DE' AND total > 100",
  },
  join: {
    inputs: [`id BIGINT, ${CUSTOMER}, ${TIMED}`, `order_id BIGINT, amount ${MONEY}, ${TIMED}`],
    output: `id BIGINT, customer STRING, amount ${MONEY}`,
    query: `SELECT a.id, a.customer.id, b.amount FROM a JOIN b
            ON b.order_id = a.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' MINUTE`,
    isStateful: true,
  },
  window: {
    inputs: [`${CUSTOMER}, total ${MONEY}, ${TIMED}`],
    output: `customer STRING, total ${MONEY}`,
    query: `SELECT customer.id, sum(total) FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
            GROUP BY customer.id, window_start, window_end`,
    isStateful: true,
  },
  deduplicate: {
    inputs: ["record_key STRING, content BYTES, pt AS PROCTIME()"],
    output: "content BYTES",
    query: `SELECT content FROM (SELECT *, row_number() OVER (PARTITION BY record_key ORDER BY pt) AS n FROM a) WHERE n = 1`,
    format: "raw",
    isStateful: true,
    // With mini-batches, the planner would make updates of it.
    settings: { "table.exec.state.ttl": "10 min" },
  },
  q0: bidsWith("price", "BIGINT"),
  q1: bidsWith("0.908 * price", "DECIMAL(23, 3)"),
  q2: {
    inputs: ["auction BIGINT, price BIGINT"],
    output: "auction BIGINT, price BIGINT",
    query: "SELECT auction, price FROM a WHERE MOD(auction, 123) = 0",
  },
  q5: {
    inputs: [`auction BIGINT, ${TIMED}`],
    output: "auction BIGINT, bids BIGINT",
    query: `SELECT auction, count(*) FROM HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
            GROUP BY auction, window_start, window_end`,
    isStateful: true,
  },
};
