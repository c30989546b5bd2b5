/** Every kind of step of a relational query goes on from what version 1 stored in the middle of its work. */
import { expect, test } from "vitest";
import { isStep } from "../../operator/plan/graph.ts";
import { planDefinition } from "../../operator/plan/planner.ts";
import { STEP_KINDS } from "../../operator/plan/steps.ts";
import { Simulation } from "../support/simulation.ts";
import { tableOf } from "../support/tables.ts";
import v1 from "./formats/v1-tables.json" with { type: "json" };

const CASES = Object.entries(v1.pipelines);

test.each(CASES)("the definition of %s gives the stages that were stored", (_, { definition, stages }) => {
  expect(planDefinition(definition).stages).toMatchObject(stages);
});

// formats.test.ts has the other two.
test("the sample has each kind of step that only a relational query has", () => {
  const kinds = CASES.flatMap(([, { stages }]) => stages.filter(isStep).map(({ kind }) => kind));
  expect(new Set(STEP_KINDS).difference(new Set(kinds))).toEqual(new Set(["window", "difference"]));
});

test("the results are those of a run that has stored nothing", () => {
  const resultsOf = (isResumed: boolean) => {
    const simulation = new Simulation(1);
    const { topics, checkpoints } = v1.stored;
    const sources = Object.fromEntries(Object.keys(v1.sources).map((name) => [name, topics[name]]));
    simulation.load(isResumed ? { topics, checkpoints } : { topics: sources, checkpoints: {} });
    for (const [name, { kind, more }] of Object.entries(v1.sources))
      simulation.addTopic(name, [more], true, kind);
    const kinds = CASES.map(([name, { spec }]) => simulation.addPipeline(name, spec));
    simulation.settle();
    expect(simulation.deadLetters).toEqual([]);
    return CASES.map(([name], at) => {
      const records = simulation.recordsOf(name);
      const rows =
        kinds[at] === "stream" ? records.map(({ key, value }) => [key, value]) : [...tableOf(records)];
      expect(rows, name).not.toEqual([]);
      return [name, rows.sort()];
    });
  };
  expect(resultsOf(true)).toEqual(resultsOf(false));
});
