/** The manifests of examples/nexmark/, under a random order of events, against PostgreSQL. */
import { PGlite } from "@electric-sql/pglite";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { kindGivenBy } from "../../operator/plan/definition.ts";
import { declareOrThrow } from "../support/offline.ts";
import { seededRandom } from "../support/random.ts";
import { answerOf, normalized, tableOf } from "../support/tables.ts";
import { auctionSite, SCHEMA } from "./suites/auctions.ts";
import { load, manifestsIn, send, simulationOf } from "./suites/examples.ts";
import { ANSWERS } from "./suites/nexmark-answers.ts";

const SEED = Number(process.env.TABLE_SEED ?? 1);
/** A lookup meets the table as it stands, so it equals a batch's join only if the table is there first. */
const LOOKED_UP = { q13: "labels", q20: "auctions" };

const { topics, specs } = manifestsIn("nexmark");
const site = auctionSite(seededRandom(SEED));
const kindOf = ({ name }) => (topics.find((topic) => topic.name === name).table ? "table" : "stream");

let postgres: PGlite;

beforeAll(async () => {
  postgres = await PGlite.create();
  await postgres.exec(`SET TimeZone = 'UTC'; ${SCHEMA}`);
  for (const { name } of topics) {
    const rows = site[name].map(({ row, time }) => ({ ...row, arrived: new Date(time) }));
    await load(postgres, name, rows);
  }
});

afterAll(() => postgres.close());

test("q0 to q22 each have a manifest and an answer, and there is no other", () => {
  const all = Array.from({ length: 23 }, (_, number) => `q${number}`).sort();
  expect([Object.keys(specs).sort(), Object.keys(ANSWERS).sort()]).toEqual([all, all]);
});

test.each(Object.keys(ANSWERS))("%s gives PostgreSQL's answer", async (name) => {
  const simulation = simulationOf(topics, SEED + Number(name.slice(1)));
  onTestFinished(() => simulation.close());
  const { sources, definition } = declareOrThrow(specs[name], kindOf);
  for (const topic of new Set<string>(sources.map((source) => source.name)))
    send(simulation, topic, site[topic], LOOKED_UP[name] === topic);
  simulation.addPipeline("out", specs[name]);
  simulation.settle();

  const records = simulation.recordsOf("out");
  const rows =
    kindGivenBy(definition) === "stream" ? records.map(({ value }) => value) : tableOf(records).values();
  const expected = await answerOf(postgres, ANSWERS[name]);
  expect(expected.length).toBeGreaterThan(1);
  expect(simulation.deadLetters).toEqual([]);
  expect(normalized(rows)).toEqual(expected);
});
