/** Random streams through lookups, OVER, sessions and composed queries, under random orders of events, against PostgreSQL. */
import { PGlite } from "@electric-sql/pglite";
import { afterAll, beforeAll, expect, test } from "vitest";
import { pick, seededRandom } from "../support/random.ts";
import { Simulation } from "../support/simulation.ts";
import { answerOf, normalized, tableOf } from "../support/tables.ts";

const SEEDS = Number(process.env.FAULT_ROUNDS ?? 1) * 25;
const GRACE_MS = 20;
const COLUMNS = "id int, t bigint, k int, v numeric";

let postgres: PGlite;

beforeAll(async () => {
  postgres = await PGlite.create();
  for (const name of ["a", "b", "versions"])
    await postgres.exec(`CREATE TABLE ${name} (${COLUMNS}, p int, o int, key text)`);
  await postgres.exec(
    "CREATE VIEW r AS SELECT * FROM (SELECT DISTINCT ON (key) * FROM versions ORDER BY key, o DESC) last WHERE id IS NOT NULL",
  );
});

afterAll(() => postgres.close());

const fieldsOf = (random, id, t) => ({
  id,
  t,
  k: random(8) === 0 ? null : random(3),
  v: random(8) === 0 ? null : pick(random, [0.5, 2, 5, -7, 10.25]),
});

/** Partitions whose records are up to the grace out of order. */
function randomStream(random) {
  let id = 0;
  return Array.from({ length: 1 + random(3) }, (_, p) => {
    let clock = 1000;
    return Array.from({ length: random(20) }, (_, o) => {
      const fields = fieldsOf(random, id++, (clock += 5 * random(8)) - 5 * random(GRACE_MS / 5 + 1));
      return { row: { ...fields, p, o }, value: JSON.stringify(fields), time: fields.t };
    });
  });
}

/** Every key has its first version before the streams begin. */
function randomTable(random) {
  let clock = 1000;
  const records = Array.from({ length: 20 }, (_, o) => {
    const [key, t] = o < 4 ? [`k${o}`, 0] : [`k${random(4)}`, (clock += 5 + 5 * random(5))];
    const fields = o >= 4 && random(4) === 0 ? null : fieldsOf(random, o, t);
    return { row: { ...fields, t, o, key }, key, value: fields && JSON.stringify(fields), time: t };
  });
  return [records];
}

const within = (l, r, ms) => `${r}.k = ${l}.k AND ${r}.t BETWEEN ${l}.t - ${ms} AND ${l}.t + ${ms}`;
const bounds = (ms, match = "All") => ({ before: `${ms}ms`, after: `${ms}ms`, match });
const START = "(extract(epoch FROM window_start) * 1000)::int";
const TALLIES =
  "count(*) AS n, sum(v) AS total, max(v) AS most, count(DISTINCT v) AS kinds, array_agg(id ORDER BY id) AS ids";

/** Each gives a spec, and the batch query if that is another text. */
const SHAPES = {
  "a lookup": (one) => ({
    query: `SELECT a.id, r.id AS partner FROM a ${one("JOIN", "LEFT JOIN")} r ON r.k = a.k ${one("", "AND r.v > a.v", "AND a.v > 0")} WHERE ${one("true", "r.v IS DISTINCT FROM 5")}`,
  }),
  "a lookup with the table first, and a table of groups": (one) => ({
    query: `SELECT a.id, g.n, b.id AS partner FROM (SELECT k, count(*) AS n FROM r GROUP BY k) g ${one("JOIN", "RIGHT JOIN")} a ON g.k = a.k LEFT JOIN r b ON b.v = a.v`,
  }),
  "groups of a lookup": () => ({
    query: "SELECT r.v, count(*), min(a.v) FROM a JOIN r ON r.k = a.k GROUP BY r.v",
  }),
  "a join as of": (one) => {
    const query = (r) => `SELECT a.id, r.id AS partner FROM a ${kind} ${r} ON r.k = a.k ${rest}`;
    const [kind, rest] = [one("JOIN", "LEFT JOIN"), one("", "AND r.v > 0")];
    const inForce =
      "LATERAL (SELECT DISTINCT ON (key) * FROM versions WHERE t <= a.t ORDER BY key, t DESC) r";
    return { query: query("r"), join: { table: "AsOf" }, batch: query(inForce) };
  },
  "functions with OVER": (one) => {
    const [partition, n] = [one("PARTITION BY k", ""), one(0, 1, 3)];
    const query = (time, tie, span) => `SELECT id, lag(v) OVER w AS last, lag(id, 2, -1) OVER w AS earlier,
      sum(v) OVER (w ROWS ${n} PRECEDING) AS recent, min(v) OVER (w ROWS UNBOUNDED PRECEDING) AS least,
      array_agg(id) OVER (w ROWS 2 PRECEDING) AS ids, count(*) OVER (${partition} ORDER BY ${time}) AS so_far,
      max(v) FILTER (WHERE v < 6) OVER (${partition} ORDER BY ${time} RANGE ${span} PRECEDING) AS most
      FROM a WHERE id % 7 > 0 WINDOW w AS (${partition} ORDER BY ${time}${tie})`;
    return { query: query("_time", "", "interval '30 ms'"), batch: query("t", ", p, o", "30") };
  },
  sessions: (one) => {
    const gap = one(5, 20, 45);
    const begins = `CASE WHEN t - lag(t) OVER (PARTITION BY k ORDER BY t) <= ${gap} THEN 0 ELSE 1 END`;
    const numbered = `SELECT *, sum(begins) OVER (PARTITION BY k ORDER BY t) AS session FROM (SELECT *, ${begins} AS begins FROM a) marked`;
    return {
      query: `SELECT k, ${START} AS since, ${START.replace("start", "end")} AS until, ${TALLIES} FROM a GROUP BY k`,
      window: { gap: `${gap}ms`, emit: one("Updates", "Final") },
      batch: `SELECT k, min(t) AS since, max(t) + ${gap} AS until, ${TALLIES} FROM (${numbered}) numbered GROUP BY k, session`,
    };
  },
  "windows over a union": (one) => {
    const from = "(SELECT * FROM a UNION ALL SELECT * FROM b WHERE v > 0) u";
    return {
      query: `SELECT k, ${START} AS w, ${TALLIES} FROM ${from} GROUP BY k`,
      window: { size: "60ms", advance: "20ms", emit: one("Updates", "Final") },
      batch: `SELECT k, w, ${TALLIES} FROM ${from}, generate_series(900, 2000, 20) w WHERE t >= w AND t < w + 60 GROUP BY k, w`,
    };
  },
  "the top groups of each window": (one) => {
    const over = (groups) =>
      `SELECT * FROM (SELECT *, rank() OVER (PARTITION BY w ORDER BY n DESC) AS place FROM (${groups}) g) ranked WHERE place = 1`;
    return {
      query: over(`SELECT k, ${START} AS w, count(*) AS n FROM a GROUP BY k`),
      window: { size: "50ms", emit: one("Updates", "Final") },
      batch: over("SELECT k, t / 50 * 50 AS w, count(*) AS n FROM a GROUP BY 1, 2"),
    };
  },
  "a join of three streams": (one) => {
    const [first, second, match] = [one("JOIN", "LEFT JOIN"), one("JOIN", "LEFT JOIN"), one("All", "First")];
    const partners = `SELECT * FROM a c WHERE ${within("a", "c", 10)} ${match === "First" ? "ORDER BY t, p, o LIMIT 1" : ""}`;
    const select = "SELECT a.id, b.id AS second, c.id AS third FROM a";
    return {
      query: `${select} ${first} b ON b.k = a.k ${second} a c ON c.k = a.k`,
      join: bounds(25),
      joins: { c: bounds(10, match) },
      batch: `${select} ${first} b ON ${within("a", "b", 25)} ${second} LATERAL (${partners}) c ON true`,
    };
  },
  "a window over a join and a lookup": () => {
    const rest = (on) => `count(*), sum(r.v) FROM a JOIN b ON ${on} JOIN r ON r.k = b.k`;
    return {
      query: `SELECT ${START} AS w, ${rest("b.k = a.k")}`,
      joins: { b: bounds(15) },
      window: { size: "50ms", emit: "Final" },
      batch: `SELECT a.t / 50 * 50 AS w, ${rest(within("a", "b", 15))} GROUP BY 1`,
    };
  },
  "groups after deduplication": () => ({
    query: "SELECT k, count(*) FROM (SELECT k, v FROM a) q WHERE v IS NOT NULL GROUP BY k",
    deduplicate: { by: ["k", "v"], within: "1h" },
    batch: "SELECT k, count(DISTINCT v) FROM a WHERE v IS NOT NULL GROUP BY k",
  }),
};

test.each(Object.keys(SHAPES))(
  "%s equals the batch query",
  { timeout: 120_000 + 1000 * SEEDS },
  async (shape) => {
    let compared = 0;
    for (let seed = 1; seed <= SEEDS; seed++) {
      const random = seededRandom(seed);
      const simulation = new Simulation(seed);
      const topics = { a: randomStream(random), b: randomStream(random), r: randomTable(random) };
      for (const [name, partitions] of Object.entries(topics)) {
        simulation.addTopic(
          name,
          partitions,
          name === "r" || random(2) === 0,
          name === "r" ? "table" : "stream",
        );
        const [table, rows] = [
          name === "r" ? "versions" : name,
          JSON.stringify(partitions.flat().map(({ row }) => row)),
        ];
        await postgres.exec(
          `DELETE FROM ${table}; INSERT INTO ${table} SELECT * FROM jsonb_populate_recordset(NULL::${table}, '${rows}')`,
        );
      }
      const { batch, ...spec } = SHAPES[shape]((...choices) => pick(random, choices));
      const isTable =
        simulation.addPipeline("out", { grace: `${GRACE_MS}ms`, idleAfter: "1h", ...spec }) !== "stream";
      await simulation.run();

      const records = simulation.recordsOf("out");
      const expected = await answerOf(postgres, batch ?? spec.query);
      const values = isTable ? tableOf(records).values() : records.map(({ value }) => value);
      expect({ seed, spec, rows: normalized(values), letters: simulation.deadLetters }).toEqual({
        seed,
        spec,
        rows: expected,
        letters: [],
      });
      if (shape === "sessions" || shape === "windows over a union") expect(simulation.leftovers).toEqual([]);
      compared += expected.length;
    }
    expect(compared).toBeGreaterThan(2 * SEEDS);
  },
);
