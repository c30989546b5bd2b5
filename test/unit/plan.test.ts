import { expect, test } from "vitest";
import { featuresFor } from "../../operator/protocol/features.ts";
import { planDefinition } from "../../operator/plan/planner.ts";
import { verticesOf } from "../../operator/plan/graph.ts";
import { stagesOf } from "../../operator/protocol/stages.ts";
import { declareOrThrow } from "../support/offline.ts";
import stored from "./formats/v1-stages.json" with { type: "json" };
import { decodeChange } from "../../operator/ledger/changes.ts";

function specWith(steps: string[]) {
  const [join, deduplicate, window] = ["join", "deduplicate", "window"].map((it) => steps.includes(it));
  const from = join ? "a JOIN b ON a.k = b.k" : "a";
  return {
    query: window ? `SELECT a.g, sum(a.n) FROM ${from} GROUP BY a.g` : `SELECT a.g FROM ${from}`,
    ...(join && { join: { after: "1m" } }),
    ...(deduplicate && { deduplicate: { by: ["a.id"], within: "1h" } }),
    ...(window && { window: { size: "1m" } }),
  };
}

test.each([
  [[], []],
  [["join"], [[0, 1]]],
  [["deduplicate"], [[0]]],
  [["window"], [[0]]],
  [
    ["join", "deduplicate"],
    [[0, 1], [2]],
  ],
  [
    ["join", "window"],
    [[0, 1], [2]],
  ],
  [
    ["deduplicate", "window"],
    [[0], [1]],
  ],
  [
    ["join", "deduplicate", "window"],
    [[0, 1], [2], [3]],
  ],
])("a run of the first release with the steps %j keeps its stage numbers and topics", (steps, inputs) => {
  const { definition, graph, sources } = declareOrThrow(specWith(steps));
  const expected = [
    ...sources.map(() => ({ kind: "source", inputs: [] })),
    ...steps.map((kind, step) => ({ kind, inputs: inputs[step] })),
  ];
  const stages = stagesOf({ definition, sources, steps: steps.map((shuffle) => ({ shuffle })) });
  expect(verticesOf(stages)).toEqual(expected);
  expect(stages.flatMap(({ shuffle }) => shuffle ?? [])).toEqual(steps);
  expect(verticesOf(graph.stages)).toEqual(expected);
  expect(featuresFor(expected.map(({ kind }) => kind))).toEqual([]);
});

test("stored stages overrule the definition, and a newer kind is a feature that workers must have", () => {
  const { definition, sources } = declareOrThrow(specWith(["window"]));
  const stages = [
    { kind: "source", inputs: [] },
    { kind: "session", inputs: [0] },
  ];
  expect(verticesOf(stagesOf({ definition, sources, stages, steps: [{}] }))).toEqual(stages);
  expect(featuresFor(stages.map(({ kind }) => kind))).toEqual(["session-step"]);
});

// If this fails, every stateful pipeline would refuse every edit. Raise the fingerprints' version instead.
test("a stored run opens whole, and its definition still gives its fingerprints", () => {
  const { value } = decodeChange(stored.key, JSON.stringify(stored.value));
  expect({ version: 1, ...value }).toEqual(stored.value);
  expect(planDefinition(value.definition).stages).toMatchObject(value.run.stages);
  expect(value.run.stages.map(({ kind }) => kind)).toEqual([
    "source",
    "source",
    "join",
    "deduplicate",
    "window",
  ]);
});
