/** Random joins, windows and chains, under random orders of events, against the batch query in PostgreSQL. */
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { afterAll, beforeAll, expect, test } from "vitest";
import { seededRandom } from "../support/random.ts";
import { Simulation } from "../support/simulation.ts";

const SEEDS = Number(process.env.FAULT_ROUNDS ?? 1) * 40;
const GRACE_MS = 20;

let postgres: PGlite;

beforeAll(async () => {
  postgres = await PGlite.create();
  for (const table of ["a", "b"])
    await postgres.exec(
      `CREATE TABLE ${table} (p int, o int, id int, t bigint, k numeric, v numeric, s text COLLATE "C")`,
    );
});

afterAll(() => postgres.close());

/** Partitions whose records are up to the grace out of order, and whose times drift far apart. */
function randomTopic(random, ownTime) {
  let id = 0;
  return Array.from({ length: 1 + random(3) }, (_, p) => {
    let clock = 1000;
    const pace = 2 + random(20);
    return Array.from({ length: random(6) === 0 ? 0 : random(40) }, (_, o) => {
      clock += random(pace);
      const maybe = (value) => (random(8) === 0 ? null : value);
      const row = {
        p,
        o,
        id: id++,
        t: clock - random(GRACE_MS + 1),
        k: maybe(["1", "1.0", "2", "3"][random(4)]),
        v: maybe(["0.1", "0.2", "5", "-7", "10.50"][random(5)]),
        s: maybe(["x", "y", "é"][random(3)]),
      };
      const value = `{"id":${row.id},"t":${row.t},"k":${row.k},"v":${row.v},"s":${JSON.stringify(row.s)}}`;
      // With a time of its own, a record is stamped as if its partition had been loaded after the one before.
      return { row, value, time: ownTime ? 5_000_000 + row.id : row.t };
    });
  });
}

const TIMING = { grace: `${GRACE_MS}ms`, idleAfter: "1h" };

function randomJoin({ pick, random, ownTime }, left = "a") {
  const [before, after, match, kind] = [
    random(40),
    random(40),
    pick("All", "First"),
    pick("JOIN", "LEFT JOIN"),
  ];
  const right = left === "a" ? pick("b", "b", "a") : "b";
  const on = `l.k = r.k ${pick("", "", "AND l.v <= r.v", "AND r.s <> 'x'", "AND l.s = r.s", "AND l.v > 0")}`;
  const where = pick("true", "true", "l.s IS DISTINCT FROM 'y'", "r.id IS NULL OR r.v > 0", "r.v < 6");
  const partners = `SELECT * FROM ${right} r WHERE ${on} AND r.t BETWEEN l.t - ${before} AND l.t + ${after} ${match === "First" ? "ORDER BY t, p, o LIMIT 1" : ""}`;
  return {
    from: `${left} l ${kind} ${right} r ON ${on} WHERE ${where}`,
    spec: {
      ...TIMING,
      join: { before: `${before}ms`, after: `${after}ms`, match },
      eventTime: ownTime ? { l: "t", r: "t" } : undefined,
    },
    batch: `a l ${kind} LATERAL (${partners}) r ON true WHERE ${where}`,
  };
}

const USUAL =
  "count(*) AS n, count(l.v) AS c, sum(l.v)::text AS total, avg(l.v)::text AS mean, max(l.v) AS most";
const ANY = `${USUAL}, count(DISTINCT l.k) AS d, min(l.s) AS least, sum(DISTINCT l.v) FILTER (WHERE l.id % 2 = 0) AS even`;
/** Most records go into partials, and those that give a text travel whole among them. */
const COMBINABLE = `${USUAL}, min(l.s) FILTER (WHERE l.id % 5 = 0) AS least`;

/** Windows over the rows `l` of a FROM clause that ends in WHERE. */
function randomWindow({ pick, random }, from, batch, aggregates = ANY) {
  const advance = 10 + random(50);
  const size = advance + pick(0, 0, advance, 1 + random(100));
  const group = pick("l.s", "l.k", "l.s, l.k > 1");
  const columns = `${group.split(",")[0]} AS g, ${aggregates}`;
  const having = pick("true", "count(*) > 1", "sum(l.v) > 0");
  const starts = `generate_series(0, 3000, ${advance}) w`;
  return {
    spec: {
      query: `SELECT ${columns}, window_start AS w FROM ${from} GROUP BY ${group} HAVING ${having}`,
      window: { size: `${size}ms`, advance: `${advance}ms`, emit: pick("Final", "Updates") },
    },
    batch: `SELECT ${columns}, w FROM ${starts}, ${batch.replace(/WHERE (?!.*WHERE)(.*)$/s, "WHERE ($1)")} AND l.t >= w AND l.t < w + ${size} GROUP BY w, ${group} HAVING ${having}`,
  };
}

const JOINED = "l.id, r.id AS partner";
const timeOf = ({ ownTime }, alias) => ({ ...TIMING, eventTime: ownTime ? { [alias]: "t" } : undefined });
/** Each record of `a` twice, since a repeat with other fields would make the first to arrive matter. */
const DEDUPLICATED = { deduplicate: { by: ["id"], within: "1ms" } };

const SCENARIOS = {
  "a join"(dice) {
    const { from, spec, batch } = randomJoin(dice);
    return {
      pipelines: { out: { ...spec, query: `SELECT ${JOINED} FROM ${from}` } },
      batch: `SELECT ${JOINED} FROM ${batch}`,
    };
  },
  "a window"(dice) {
    const from = `a l WHERE ${dice.pick("true", "l.id % 3 > 0")}`;
    const { spec, batch } = randomWindow(dice, from, from);
    return { pipelines: { out: { ...spec, ...timeOf(dice, "l") } }, batch };
  },
  "a window of partials"(dice) {
    const from = `a l WHERE ${dice.pick("true", "l.id % 3 > 0")}`;
    const { spec, batch } = randomWindow(dice, from, from, COMBINABLE);
    return { pipelines: { out: { ...spec, ...timeOf(dice, "l") } }, batch, sendsPartials: true };
  },
  "a window over a join"(dice) {
    const joined = randomJoin(dice);
    const { spec, batch } = randomWindow(dice, joined.from, joined.batch);
    return { pipelines: { out: { ...joined.spec, ...spec } }, batch };
  },
  "a window after deduplication"(dice) {
    const { spec, batch } = randomWindow(dice, "a l WHERE true", "a l WHERE true");
    return { repeats: true, pipelines: { out: { ...spec, ...DEDUPLICATED, ...timeOf(dice, "l") } }, batch };
  },
  "a window over a deduplicated topic"(dice) {
    const { spec, batch } = randomWindow(dice, "clean l WHERE true", "a l WHERE true");
    const clean = { query: "SELECT * FROM a", ...DEDUPLICATED, ...timeOf(dice, "a") };
    return { repeats: true, pipelines: { clean, out: { ...spec, ...timeOf(dice, "l") } }, batch };
  },
  "a join of a topic that two stateless steps have reshuffled"(dice) {
    const { from, spec, batch } = randomJoin(dice, "again");
    const pipelines = {
      rekeyed: { query: "SELECT * FROM a", key: "id" },
      again: { query: "SELECT * FROM rekeyed", key: "s" },
      out: { ...spec, query: `SELECT ${JOINED} FROM ${from}` },
    };
    return { pipelines, batch: `SELECT ${JOINED} FROM ${batch}` };
  },
  "a window over a joined topic"(dice) {
    const joined = randomJoin(dice);
    const { spec, batch } = randomWindow(dice, "joined l WHERE true", joined.batch);
    const pipelines = {
      joined: { ...joined.spec, query: `SELECT l.* FROM ${joined.from}` },
      out: { ...spec, ...timeOf(dice, "l") },
    };
    return { pipelines, batch };
  },
  "a window over the rows of a window"(dice) {
    const fine = {
      query: "SELECT s, window_start AS t, count(*) AS n FROM a GROUP BY s",
      window: { size: "10ms", emit: "Final" },
      ...timeOf(dice, "a"),
    };
    const out = {
      query: "SELECT window_start AS w, sum(n) AS n FROM fine",
      window: { size: "100ms" },
      ...timeOf(dice, "fine"),
      grace: "0s",
    };
    return { pipelines: { fine, out }, batch: "SELECT t - t % 100 AS w, count(*) AS n FROM a GROUP BY 1" };
  },
};

/** What a reader of the topic ends up with: for updates, each key's last row. */
function rowsOf(partitions, { window }) {
  const records = partitions.flat();
  const latest =
    window && window.emit !== "Final"
      ? [...new Map(records.map((it) => [String(it.key), it])).values()]
      : records;
  return latest
    .flatMap(({ value }) => (value === null ? [] : JSON.parse(value)))
    .map((row) => (row.w ? { ...row, w: Date.parse(row.w) } : row));
}

const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

test.each(Object.entries(SCENARIOS))("%s equals the batch query", async (_, scenario) => {
  let [compared, partials, wantedPartials] = [0, 0, 0];
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = seededRandom(seed);
    const dice = { random, pick: (...list) => list[random(list.length)], ownTime: random(2) === 0 };
    const { pipelines, batch, repeats, sendsPartials } = scenario(dice);
    // Along a chain, a time field is covered only as far as it follows the timestamps, or the backlog is there.
    const backlog = random(2) === 0 || (dice.ownTime && Object.keys(pipelines).length > 1);
    const simulation = new Simulation(seed, mkdtempSync(join(tmpdir(), "millrace-state-")));
    for (const name of ["a", "b"]) {
      const partitions = randomTopic(random, dice.ownTime);
      const rows = JSON.stringify(partitions.flat().map(({ row }) => row));
      await postgres.exec(`TRUNCATE ${name}`);
      await postgres.query(`INSERT INTO ${name} SELECT * FROM json_populate_recordset(NULL::${name}, $1)`, [
        rows,
      ]);
      simulation.addTopic(name, repeats ? [...partitions, ...partitions] : partitions, backlog);
    }
    for (const [name, spec] of Object.entries(pipelines)) simulation.addPipeline(name, spec);
    await simulation.run();

    const expected = (await postgres.query(`SELECT to_json(q) AS row FROM (${batch}) q`)).rows.map(
      ({ row }) => row,
    );
    const { deadLetters, leftovers, topics } = simulation;
    expect({
      seed,
      pipelines,
      deadLetters,
      leftovers,
      rows: sorted(rowsOf(topics.get("out"), pipelines.out)),
    }).toEqual({
      seed,
      pipelines,
      deadLetters: [],
      leftovers: [],
      rows: sorted(expected),
    });
    compared += expected.length;
    if (!sendsPartials) continue;
    wantedPartials += 2;
    partials += topics
      .get("out-window1")
      .flat()
      .filter(({ value }) => value[0] === 2).length;
  }
  expect(partials).toBeGreaterThanOrEqual(wantedPartials);
  expect(compared).toBeGreaterThan(SEEDS * 2);
});
