/**
 * The queries of examples/nexmark/ in Flink SQL. Event time is the record's timestamp, which equals its `time`, and times
 * are compared as text, so Flink parses none.
 */
import { MINI_BATCHES, ROW_KEY, TIMED, type FlinkQuery } from "./queries.ts";

export interface NexmarkQuery extends FlinkQuery {
  /** Those of its inputs. */
  topics: string[];
  isStateful?: boolean;
}

const TEXTS = new Set(
  "name city state item time expires channel url extra label day minute last_minute part_of_day channel_id folder1 folder2 folder3 window_start window_end".split(
    " ",
  ),
);
const SPECIAL = { ts: TIMED, key: ROW_KEY, euros: "euros DECIMAL(23, 3)" };

function columnOf(name: string): string {
  const type = TEXTS.has(name) ? "STRING" : name.startsWith("mean") ? "DOUBLE" : "BIGINT";
  return SPECIAL[name] ?? `\`${name}\` ${type}`;
}

const columnsOf = (names: string): string => names.split(/\s+/).map(columnOf).join(", ");

/** `inputs` has the fields that it reads, by topic. */
const stateless = (inputs: Record<string, string>, output: string, query: string): NexmarkQuery => ({
  topics: Object.keys(inputs),
  inputs: Object.values(inputs).map(columnsOf),
  output: columnsOf(output),
  query,
  settings: { "table.local-time-zone": "UTC" },
});

const stateful: typeof stateless = (...args) => ({ ...stateless(...args), isStateful: true });

/** Its output is a table by `key`. */
function updating(key: string, ...args: Parameters<typeof stateless>): NexmarkQuery {
  const query = stateful(...args);
  return {
    ...query,
    output: `${query.output}, PRIMARY KEY (${key}) NOT ENFORCED`,
    settings: { ...query.settings, ...MINI_BATCHES },
  };
}

const TIME = "`time`";
const DAY = `substr(${TIME}, 1, 10)`;
const MINUTE = `substr(${TIME}, 12, 5)`;
const iso = (time: string): string => `date_format(${time}, 'yyyy-MM-dd''T''HH:mm:ss.SSS''Z''')`;
const tumble = (table: string): string => `TUMBLE(TABLE ${table}, DESCRIPTOR(ts), INTERVAL '10' SECOND)`;
const WINDOW = "window_start, window_end";
const SAME_WINDOW = "l.window_start = r.window_start AND l.window_end = r.window_end";
const SESSION_COLUMNS = `bidder, ${iso("window_start")}, ${iso("window_end")}, count(*)`;

const OPEN = `a JOIN b ON b.auction = a.id AND b.${TIME} BETWEEN a.${TIME} AND a.expires`;
const MEAN = "avg(CAST(price AS DOUBLE))";
const COUNTED = `(SELECT auction, ${WINDOW}, count(*) AS bids
  FROM HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND) GROUP BY auction, ${WINDOW})`;

const BANDS = ["price < 10000", "price >= 10000 AND price < 1000000", "price >= 1000000"];
const inBands = (count: string): string =>
  [count, ...BANDS.map((it) => `${count} FILTER (WHERE ${it})`)].join();
const bandsOf = (name: string): string => `${name} low_${name} middle_${name} high_${name}`;
const FIGURES = ["count(*)", "count(DISTINCT bidder)", "count(DISTINCT auction)"].map(inBands).join();
const FIGURE_NAMES = ["bids", "bidders", "auctions"].map(bandsOf).join(" ");

const BID = "auction bidder price time";
const WHOLE_BID = "auction bidder price channel url time extra";

export const NEXMARK_QUERIES: Record<string, NexmarkQuery> = {
  q0: stateless({ bids: `${BID} extra` }, `${BID} extra`, "SELECT * FROM a"),
  q1: stateless(
    { bids: `${BID} extra` },
    "auction bidder euros time extra",
    `SELECT auction, bidder, price * 0.908, ${TIME}, extra FROM a`,
  ),
  q2: stateless({ bids: "auction price" }, "auction price", "SELECT * FROM a WHERE MOD(auction, 123) = 0"),
  q3: stateful(
    { auctions: "id seller category", people: "id name city state" },
    "name city state auction",
    `SELECT name, city, state, a.id FROM a JOIN b ON b.id = seller WHERE category = 10 AND state IN ('OR', 'ID', 'CA')`,
  ),
  q4: updating(
    "category",
    { auctions: "id category time expires", bids: "auction price time" },
    "category mean_price",
    `SELECT category, ${MEAN} FROM (SELECT category, max(price) AS price FROM ${OPEN} GROUP BY id, category) GROUP BY category`,
  ),
  q5: stateful(
    { bids: "auction ts" },
    "window_start auction bids",
    `SELECT ${iso("l.window_start")}, auction, l.bids FROM ${COUNTED} l
     JOIN (SELECT ${WINDOW}, max(bids) AS bids FROM ${COUNTED} GROUP BY ${WINDOW}) r ON ${SAME_WINDOW} AND l.bids = r.bids`,
  ),
  q6: updating(
    "seller",
    { auctions: "id seller time expires", bids: "auction price time" },
    "seller mean_price",
    `SELECT seller, ${MEAN} FROM (
       SELECT *, row_number() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) AS place
       FROM (SELECT id, seller, expires, max(price) AS price FROM ${OPEN} GROUP BY id, seller, expires))
     WHERE place <= 10 GROUP BY seller`,
  ),
  q7: stateful(
    { bids: `${BID} ts` },
    BID,
    `SELECT auction, bidder, l.price, ${TIME} FROM (SELECT * FROM ${tumble("a")}) l
     JOIN (SELECT ${WINDOW}, max(price) AS price FROM ${tumble("a")} GROUP BY ${WINDOW}) r
     ON ${SAME_WINDOW} AND l.price = r.price`,
  ),
  q8: stateful(
    { people: "id name ts", auctions: "seller ts" },
    "id name window_start",
    `SELECT id, name, ${iso("l.window_start")} FROM (SELECT id, name, ${WINDOW} FROM ${tumble("a")} GROUP BY id, name, ${WINDOW}) l
     JOIN (SELECT seller, ${WINDOW} FROM ${tumble("b")} GROUP BY seller, ${WINDOW}) r ON ${SAME_WINDOW} AND seller = id`,
  ),
  q9: updating(
    "id",
    { auctions: "id item seller category time expires", bids: BID },
    "id item seller category expires bidder price time",
    `SELECT id, item, seller, category, expires, bidder, price, bid_time FROM (
       SELECT id, item, seller, category, expires, bidder, price, b.${TIME} AS bid_time,
              row_number() OVER (PARTITION BY id ORDER BY price DESC, b.${TIME}) AS place FROM ${OPEN})
     WHERE place = 1`,
  ),
  q10: stateless({ bids: `${BID} extra` }, `${BID} extra day minute`, `SELECT *, ${DAY}, ${MINUTE} FROM a`),
  q11: stateful(
    { bids: "bidder ts" },
    "bidder window_start window_end bids",
    `SELECT ${SESSION_COLUMNS} FROM SESSION(TABLE a PARTITION BY bidder, DESCRIPTOR(ts), INTERVAL '10' SECOND)
     GROUP BY bidder, ${WINDOW}`,
  ),
  q12: stateful(
    { bids: "bidder ts" },
    "bidder window_start window_end bids",
    `SELECT ${SESSION_COLUMNS} FROM ${tumble("a")} GROUP BY bidder, ${WINDOW}`,
  ),
  q13: stateful(
    { bids: `${BID} ts`, labels: "label key ts" },
    `${BID} label`,
    `SELECT auction, bidder, price, ${TIME}, label FROM (SELECT *, CAST(MOD(auction, 10000) AS STRING) AS id FROM a) l
     JOIN b FOR SYSTEM_TIME AS OF l.ts ON record_key = id`,
  ),
  q14: stateless(
    { bids: `${BID} extra` },
    "auction bidder euros time extra part_of_day letters_c",
    `SELECT auction, bidder, price * 0.908, ${TIME}, extra,
            CASE WHEN h BETWEEN '08' AND '18' THEN 'day' WHEN h IN ('07', '19') THEN 'other' ELSE 'night' END,
            char_length(extra) - char_length(replace(extra, 'c', ''))
     FROM (SELECT *, substr(${TIME}, 12, 2) AS h FROM a) WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000`,
  ),
  q15: updating(
    "`day`",
    { bids: BID },
    `day ${FIGURE_NAMES}`,
    `SELECT ${DAY}, ${FIGURES} FROM a GROUP BY ${DAY}`,
  ),
  q16: updating(
    "channel, `day`",
    { bids: `${BID} channel` },
    `channel day last_minute ${FIGURE_NAMES}`,
    `SELECT channel, ${DAY}, max(${MINUTE}), ${FIGURES} FROM a GROUP BY channel, ${DAY}`,
  ),
  q17: updating(
    "auction, `day`",
    { bids: "auction price time" },
    `auction day ${bandsOf("bids")} lowest highest mean total`,
    `SELECT auction, ${DAY}, ${inBands("count(*)")}, min(price), max(price), ${MEAN}, sum(price) FROM a GROUP BY auction, ${DAY}`,
  ),
  q18: updating(
    "bidder, auction",
    { bids: `${WHOLE_BID} ts` },
    WHOLE_BID,
    `SELECT auction, bidder, price, channel, url, ${TIME}, extra
     FROM (SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY ts DESC) AS place FROM a) WHERE place = 1`,
  ),
  q19: updating(
    "auction, place",
    { bids: BID },
    `${BID} place`,
    `SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, ${TIME}) AS place FROM a)
     WHERE place <= 10`,
  ),
  q20: stateful(
    { bids: BID, auctions: "id item seller category reserve expires" },
    `${BID} item seller reserve expires`,
    `SELECT a.*, item, seller, reserve, expires FROM a JOIN b ON id = auction WHERE category = 10`,
  ),
  q21: stateless(
    { bids: "auction bidder price channel url" },
    "auction bidder price channel channel_id",
    `SELECT * FROM (
       SELECT auction, bidder, price, channel,
              CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
                ELSE regexp_extract(url, '[?&]channel_id=([^&]*)', 1) END AS channel_id FROM a)
     WHERE channel_id IS NOT NULL`,
  ),
  q22: stateless(
    { bids: "auction bidder price channel url" },
    "auction bidder price channel folder1 folder2 folder3",
    `SELECT auction, bidder, price, channel, ${[3, 4, 5].map((at) => `split_index(url, '/', ${at})`).join()} FROM a`,
  ),
};
