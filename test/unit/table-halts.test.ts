/** A halt may come in the middle of any step's work. Once it is lifted, the result is that of a run that never halted. */
import { expect, test } from "vitest";
import { pick, seededRandom } from "../support/random.ts";
import { Simulation } from "../support/simulation.ts";
import { expectNetChanges, tableOf } from "../support/tables.ts";

const SEEDS = Number(process.env.HALT_SEEDS ?? 5);
const WINDOW = { size: "20ms", advance: "10ms" };
const ALONG = "PARTITION BY g ORDER BY _time";

/** `t` and `u` are tables, and `e` is a stream. A `v` of 0 fails, as does a sum of 0. */
const CASES: [query: string, more?: object][] = [
  ["SELECT 6 / v AS n FROM t"],
  ["SELECT 6 / v AS n FROM t", { key: "g" }],
  ["SELECT 6 / (v + i::int) AS n FROM t, jsonb_array_elements('[1, 0]') i"],
  ["SELECT g, 6 / sum(v) AS n, max(6 / v) FROM t GROUP BY g"],
  ["SELECT 6 / sum(v) AS n FROM e GROUP BY g"],
  ["SELECT 6 / sum(v) AS n FROM t GROUP BY g", { window: WINDOW }],
  ["SELECT 6 / sum(v) AS n FROM e GROUP BY g", { window: { gap: "5ms" } }],
  ["SELECT 6 / sum(v) AS n FROM e GROUP BY g", { window: { gap: "5ms", emit: "Final" } }],
  ["SELECT 6 / sum(v) AS n FROM e GROUP BY g", { window: { calendar: "Day" } }],
  ["SELECT 6 / (t.v + u.v) AS n FROM t JOIN u ON t.g = u.g"],
  ["SELECT 6 / coalesce(t.v, u.v) AS n FROM t FULL JOIN u ON t.g = u.g AND 6 / (t.v + u.v) > 0"],
  ["SELECT 6 / v AS n FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE u.g = t.g AND u.v > t.v)"],
  ["SELECT 6 / (e.v + coalesce(t.v, 0)) AS n FROM e LEFT JOIN t ON t.g = e.g"],
  ["SELECT 6 / (e.v + coalesce(t.v, 0)) AS n FROM e LEFT JOIN t ON t.g = e.g", { join: { table: "AsOf" } }],
  ["SELECT 6 / v AS n FROM (SELECT v, rank() OVER (PARTITION BY g ORDER BY v) AS r FROM t) q WHERE r <= 3"],
  ["SELECT 6 / v AS n FROM (SELECT v FROM t UNION ALL SELECT v FROM u) q"],
  ["SELECT 6 / v AS n FROM (SELECT v FROM e UNION ALL SELECT v + 1 AS v FROM e) q"],
  [`SELECT 6 / sum(v) OVER (${ALONG} ROWS 2 PRECEDING) AS n, lag(v) OVER (${ALONG}) FROM e`],
];

function run(seed: number, spec) {
  const [random, simulation] = [seededRandom(seed), new Simulation(seed)];
  for (const name of ["t", "u", "e"]) {
    const records = Array.from({ length: 60 }, (_, at) => ({
      key: name === "e" ? `e${at}` : `k${random(12)}`,
      value:
        name !== "e" && random(5) === 0 ? null : `{"g":${random(4)},"v":${pick(random, [-1, 0, 0, 1, 2])}}`,
      time: 1000 + 2 * at,
    }));
    const halves = [0, 1].map((half) => records.filter(({ key }) => Number(key.slice(1)) % 2 === half));
    simulation.addTopic(name, halves, true, name === "e" ? "stream" : "table");
  }
  const kind = simulation.addPipeline("out", spec);
  for (let round = 0; round < 30; round++) {
    simulation.proceed();
    simulation.crash();
  }
  simulation.settle();
  const records = simulation.recordsOf("out");
  if (kind !== "stream") expectNetChanges(records);
  const rows = kind === "stream" ? records.map(({ key, value }) => [key, value]) : [...tableOf(records)];
  return { rows: rows.sort(), halts: simulation.halts };
}

test.each(CASES)("%s %j", (query, more) => {
  let [halts, rows] = [0, 0];
  for (let seed = 1; seed <= SEEDS; seed++) {
    const halting = run(seed, { query, ...more, onError: "Halt" });
    expect(halting.rows, `seed ${seed}`).toEqual(run(seed, { query, ...more }).rows);
    halts += halting.halts;
    rows += halting.rows.length;
  }
  expect([halts, rows]).not.toContain(0);
});
