/** The workloads in Flink SQL. Each table declares only the fields that its query reads, so Flink parses no others. */

export interface FlinkQuery {
  /** The columns of each input, which are `a` and `b` in the query. With a watermark, its time is `ts`. */
  inputs: string[];
  /** A table with a primary key holds changes by that key. */
  output: string;
  query: string;
  /** JSON, unless it is given. */
  format?: string;
  settings?: Record<string, string>;
}

export const TIMED =
  "ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts - INTERVAL '10' SECOND";
const MONEY = "DECIMAL(18, 2)";
const CUSTOMER = "customer ROW<id STRING>";

const bidsWith = (price: string, type: string): FlinkQuery => ({
  inputs: ["auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` BIGINT, extra STRING"],
  output: `auction BIGINT, bidder BIGINT, price ${type}, \`dateTime\` BIGINT, extra STRING`,
  query: `SELECT auction, bidder, ${price}, \`dateTime\`, extra FROM a WHERE auction IS NOT NULL`,
});

export const ROW_KEY = "record_key STRING, PRIMARY KEY (record_key) NOT ENFORCED";
const NAMED = `id BIGINT, total ${MONEY}, name STRING`;
/** With a parallelism of one, changes stay in order. */
const UNMATERIALIZED = { "table.exec.sink.upsert-materialize": "NONE" };
export const MINI_BATCHES = {
  "table.exec.mini-batch.enabled": "true",
  "table.exec.mini-batch.allow-latency": "1 s",
  "table.exec.mini-batch.size": "20000",
  "table.optimizer.agg-phase-strategy": "TWO_PHASE",
  ...UNMATERIALIZED,
};

const join = (bound: string): FlinkQuery => ({
  inputs: [`id BIGINT, ${CUSTOMER}, ${TIMED}`, `order_id BIGINT, amount ${MONEY}, ${TIMED}`],
  output: `id BIGINT, customer STRING, amount ${MONEY}`,
  query: `SELECT a.id, a.customer.id, b.amount FROM a JOIN b
          ON b.order_id = a.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL ${bound}`,
});

const window = (size: string): FlinkQuery => ({
  inputs: [`${CUSTOMER}, total ${MONEY}, ${TIMED}`],
  output: `customer STRING, total ${MONEY}`,
  query: `SELECT customer.id, sum(total) FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL ${size})
          GROUP BY customer.id, window_start, window_end`,
});

const deduplicate = (ttl: string): FlinkQuery => ({
  inputs: ["record_key STRING, content BYTES, pt AS PROCTIME()"],
  output: "content BYTES",
  query: `SELECT content FROM (SELECT *, row_number() OVER (PARTITION BY record_key ORDER BY pt) AS n FROM a) WHERE n = 1`,
  format: "raw",
  // With mini-batches, the planner would make updates of it.
  settings: { "table.exec.state.ttl": ttl },
});

const OVER_TABLES: Record<string, FlinkQuery> = {
  lookup: {
    inputs: [`id BIGINT, ${CUSTOMER}, total ${MONEY}, ${TIMED}`, `name STRING, ${ROW_KEY}, ${TIMED}`],
    output: NAMED,
    query: `SELECT o.id, o.total, b.name FROM (SELECT *, customer.id AS customer_id FROM a) o
            JOIN b FOR SYSTEM_TIME AS OF o.ts ON b.record_key = o.customer_id`,
  },
  "table-aggregate": {
    inputs: [`${CUSTOMER}, total ${MONEY}, ${ROW_KEY}`],
    output: `customer STRING, \`count\` BIGINT, \`sum\` ${MONEY}, PRIMARY KEY (customer) NOT ENFORCED`,
    query: "SELECT customer.id, count(*), sum(total) FROM a GROUP BY customer.id",
    settings: MINI_BATCHES,
  },
  "foreign-key": {
    inputs: [`id BIGINT, ${CUSTOMER}, total ${MONEY}, ${ROW_KEY}`, `name STRING, ${ROW_KEY}`],
    output: `${NAMED}, ${ROW_KEY}`,
    query: "SELECT a.id, a.total, b.name, a.record_key FROM a JOIN b ON b.record_key = a.customer.id",
    // A mini-batch can put a row's deletion after its next insertion. With the materializer that mends it, the join is no faster.
    settings: UNMATERIALIZED,
  },
};

export const FLINK_QUERIES: Record<string, FlinkQuery> = {
  filter: {
    inputs: [`id BIGINT, ${CUSTOMER}, country STRING, total ${MONEY}`],
    output: `id BIGINT, total ${MONEY}, customer STRING`,
    query: "SELECT id, total, customer.id FROM a WHERE country = 'DE' AND total > 100",
  },
  join: join("'1' MINUTE"),
  "join-large": join("'1' DAY"),
  window: window("'1' MINUTE"),
  "window-large": window("'1' DAY"),
  deduplicate: deduplicate("10 min"),
  "deduplicate-large": deduplicate("1 d"),
  ...OVER_TABLES,
  ...Object.fromEntries(Object.entries(OVER_TABLES).map(([name, query]) => [`${name}-large`, query])),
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
  },
};
