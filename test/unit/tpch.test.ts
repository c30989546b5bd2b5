/** The manifests of examples/tpch/ over changing tables, against PostgreSQL's answer to the same SQL. */
import { PGlite } from "@electric-sql/pglite";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { declareOrThrow } from "../support/offline.ts";
import { seededRandom } from "../support/random.ts";
import { answerOf, expectNetChanges, normalized, tableOf } from "../support/tables.ts";
import { load, manifestsIn, send, simulationOf } from "./suites/examples.ts";
import { SCHEMA, wholesaler } from "./suites/wholesaler.ts";

const SEED = Number(process.env.TABLE_SEED ?? 1);
const QUERIES = ["q1", "q3", "q5", "q6", "q10", "q12", "q14"];
const QUIET_POINTS = 4;

const { topics, specs } = manifestsIn("tpch");
const rounds = wholesaler(seededRandom(SEED), QUIET_POINTS);

let postgres: PGlite;

/** Each round has a schema, with the tables as they stand after it. */
beforeAll(async () => {
  postgres = await PGlite.create();
  for (const [at, round] of rounds.entries()) {
    await postgres.exec(`CREATE SCHEMA round${at}; SET search_path = round${at}; ${SCHEMA}`);
    for (const { name } of topics) await load(postgres, name, round[name].rows);
  }
});

afterAll(() => postgres.close());

test("the folder has these queries, and no other", () => {
  expect(Object.keys(specs).sort()).toEqual(QUERIES.toSorted());
});

test.each(QUERIES)("%s gives PostgreSQL's answer after each round of changes", async (name) => {
  const simulation = simulationOf(topics, SEED + Number(name.slice(1)));
  onTestFinished(() => simulation.close());
  const { sources } = declareOrThrow(specs[name], () => "table");
  simulation.addPipeline("out", specs[name]);

  const unlimited = specs[name].query.replace(/LIMIT \d+/, "");
  const answers = new Set();
  for (const [at, round] of rounds.entries()) {
    for (const source of sources) send(simulation, source.name, round[source.name].changes);
    simulation.settle();
    await postgres.exec(`SET search_path = round${at}`);
    const expected = await answerOf(postgres, specs[name].query);
    expect(expected.length).toBeGreaterThan(0);
    // An aggregate alone has a row even when nothing passes WHERE.
    expect(expected.join()).not.toContain("null");
    expect(normalized(tableOf(simulation.recordsOf("out")).values()), `round ${at}`).toEqual(expected);
    if (unlimited !== specs[name].query)
      expect((await answerOf(postgres, unlimited)).length, "LIMIT leaves rows out").toBeGreaterThan(
        expected.length,
      );
    answers.add(expected.join());
  }
  expect(answers.size, "each round changes the answer").toBe(QUIET_POINTS);
  expect(simulation.deadLetters).toEqual([]);
  expectNetChanges(simulation.recordsOf("out"));
});
