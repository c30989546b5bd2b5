/** Nexmark's queries as batches over typed tables. Each takes another way to its answer than the manifest does. */

const iso = (time: string): string => `to_char(${time}, 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;
const tenSecondsOf = (time: string): string => `date_bin('10 s', ${time}, 'epoch')`;
const TIME = `${iso("b.time")} AS time`;

const WINNERS = `(
  SELECT a.id, a.item, a.seller, a.category, a.expires, best.*
  FROM auctions a, LATERAL (
    SELECT bidder, price, time FROM bids
    WHERE auction = a.id AND time BETWEEN a.time AND a.expires ORDER BY price DESC, time LIMIT 1) best)`;

const BANDED = `(SELECT *, time::date AS day, width_bucket(price, '{10000,1000000}'::bigint[]) AS band FROM bids)`;
const inBands = (name: string, counted: string, distinct = ""): string =>
  ["low", "middle", "high"]
    .map((band, at) => `count(${distinct} CASE band WHEN ${at} THEN ${counted} END) AS ${band}_${name}`)
    .concat(`count(${distinct} ${counted}) AS ${name}`)
    .join();
const FIGURES = [
  inBands("bids", "1"),
  inBands("bidders", "bidder", "DISTINCT"),
  inBands("auctions", "auction", "DISTINCT"),
].join();

export const ANSWERS = {
  q0: `SELECT auction, bidder, price, ${TIME}, extra FROM bids b`,
  q1: `SELECT auction, bidder, price * 908 / 1000.0 AS euros, ${TIME}, extra FROM bids b`,
  q2: "SELECT auction, price FROM bids WHERE auction / 123 * 123 = auction",
  q3: `SELECT name, city, state, a.id AS auction FROM people p, auctions a
    WHERE seller = p.id AND category = 10 AND state = ANY ('{CA,ID,OR}')`,
  q4: `SELECT category, avg(price) AS mean_price FROM ${WINNERS} w GROUP BY 1`,
  q5: `WITH counts AS (
      SELECT date_bin('2 s', time, 'epoch') - back * interval '2 s' AS start, auction, count(*) AS bids
      FROM bids, generate_series(0, 4) back GROUP BY 1, 2)
    SELECT ${iso("start")} AS window_start, auction, bids FROM counts c
    WHERE bids >= ALL (SELECT bids FROM counts WHERE start = c.start)`,
  q6: `SELECT seller, avg(price) AS mean_price FROM ${WINNERS} w
    WHERE 10 > (SELECT count(*) FROM ${WINNERS} l WHERE l.seller = w.seller AND (l.expires, l.id) > (w.expires, w.id))
    GROUP BY 1`,
  q7: `SELECT auction, bidder, price, ${TIME}
    FROM (SELECT *, max(price) OVER (PARTITION BY ${tenSecondsOf("time")}) AS most FROM bids) b
    WHERE price = most`,
  q8: `SELECT id, name, ${iso(tenSecondsOf("time"))} AS window_start FROM people p
    WHERE EXISTS (SELECT FROM auctions a WHERE seller = p.id AND ${tenSecondsOf("a.time")} = ${tenSecondsOf("p.time")})`,
  q9: `SELECT id, item, seller, category, ${iso("expires")} AS expires, bidder, price, ${TIME} FROM ${WINNERS} b`,
  q10: `SELECT auction, bidder, price, ${TIME}, extra, left(time::text, 10) AS day, substr(time::text, 12, 5) AS minute
    FROM bids b`,
  q11: `WITH marked AS (
      SELECT bidder, time, time - lag(time) OVER (PARTITION BY bidder ORDER BY time) > '10 s' AS starts FROM bids),
    numbered AS (
      SELECT *, count(*) FILTER (WHERE starts) OVER (PARTITION BY bidder ORDER BY time) AS session FROM marked)
    SELECT bidder, ${iso("min(time)")} AS window_start, ${iso("max(time) + '10 s'")} AS window_end, count(*) AS bids
    FROM numbered GROUP BY bidder, session`,
  q12: `SELECT bidder, ${iso("start")} AS window_start, ${iso("start + '10 s'")} AS window_end, count(*) AS bids
    FROM bids, ${tenSecondsOf("arrived")} start GROUP BY bidder, start`,
  q13: `SELECT auction, bidder, price, ${TIME}, label FROM bids b, labels WHERE id = right(auction::text, 4)::int`,
  q14: `SELECT auction, bidder, price * 908 / 1000.0 AS euros, ${TIME}, extra, regexp_count(extra, 'c') AS letters_c,
      CASE WHEN time::time < '07:00' OR time::time >= '20:00' THEN 'night'
        WHEN time::time >= '08:00' AND time::time < '19:00' THEN 'day' ELSE 'other' END AS part_of_day
    FROM bids b WHERE price * 908 BETWEEN 1e9 + 1 AND 5e10 - 1`,
  q15: `SELECT day, ${FIGURES} FROM ${BANDED} b GROUP BY day`,
  q16: `SELECT channel, day, max(substr(time::text, 12, 5)) AS last_minute, ${FIGURES}
    FROM ${BANDED} b GROUP BY channel, day`,
  q17: `SELECT auction, day, ${inBands("bids", "1")},
      min(price) AS lowest, max(price) AS highest, sum(price) / count(*) AS mean, sum(price) AS total
    FROM ${BANDED} b GROUP BY auction, day`,
  q18: `SELECT auction, bidder, price, channel, url, ${TIME}, extra FROM bids b
    WHERE NOT EXISTS (SELECT FROM bids WHERE (auction, bidder) = (b.auction, b.bidder) AND time > b.time)`,
  q19: `SELECT auction, bidder, price, ${TIME}, place FROM bids b, LATERAL (
      SELECT count(*) AS place FROM bids WHERE auction = b.auction AND (-price, time) <= (-b.price, b.time)) ahead
    WHERE place <= 10`,
  q20: `SELECT auction, bidder, price, ${TIME}, item, seller, reserve, ${iso("expires")} AS expires
    FROM (SELECT * FROM auctions WHERE category = 10) a, bids b WHERE auction = id`,
  q21: `SELECT auction, bidder, price, channel, coalesce((known - 1)::text, split_part(rest, '&', 1)) AS channel_id
    FROM bids, array_position('{apple,google,facebook,baidu}', lower(channel)) known,
      split_part(url, '&channel_id=', 2) rest
    WHERE known > 0 OR rest <> ''`,
  q22: `SELECT auction, bidder, price, channel, parts[1] AS folder1, parts[2] AS folder2, parts[3] AS folder3
    FROM bids, regexp_match(url, 'example/(.+)/(.+)/(.+)/item') parts`,
};
