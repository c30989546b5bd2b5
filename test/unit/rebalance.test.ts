import { expect, test } from "vitest";
import { FEATURES } from "../../operator/protocol/features.ts";
import { coverage, rebalance, unitsOf } from "../../operator/worker/group/rebalance.ts";
import { seededRandom } from "../support/random.ts";

const pipeline = (id, source, partitions, requires?) => ({
  id,
  run: "r",
  revision: `${id}1`,
  plan: { sources: [{ id: source, partitions }], requires },
});
const stopped = ({ id, run }) => ({ id, run, revision: `${id}2`, stopped: "suspended" });

const assignedIn = (pipelines, assignment) =>
  assignment.pipelines
    .map(({ id, partitions: [partitions] }) => ({
      ...pipelines.find((it) => it.id === id),
      tasks: partitions.map((partition) => ({ stage: 0, partition })),
    }))
    .filter(({ tasks }) => tasks.length > 0);

const claimOf = (allAssigned) => ({
  held: [...new Set(allAssigned.flatMap(unitsOf))],
  running: allAssigned.map(({ id }) => id),
  features: [...FEATURES],
  attempt: 0,
});
const RELEASED_CLAIM = { held: [], attempt: 0 };

test("whatever joins, leaves or is edited, running work stays covered, no task has two owners, and the group settles", () => {
  let revocations = 0;
  for (let seed = 0; seed < 100; seed++) {
    const random = seededRandom(seed);
    const members = new Map([["m", []]]);
    let pipelines = [];
    for (let change = 0; change < 25; change++) {
      const [roll, source, at] = [random(10), random(5), random(pipelines.length || 1)];
      if (roll < 2) members.set(`m${change}`, []);
      else if (roll < 3 && members.size > 1) members.delete([...members.keys()][random(members.size)]);
      else if (roll < 5) pipelines = pipelines.map((it, index) => (index === at ? stopped(it) : it));
      else pipelines.push(pipeline(`p${change}`, `s${source}`, source + 1));

      for (let generation = 1, isSettled = false; !isSettled; generation++) {
        expect(generation).toBeLessThanOrEqual(4);
        const assigned = rebalance(
          pipelines,
          new Map(members.entries().map(([id, it]) => [id, claimOf(it)])),
        );
        const heldBefore = new Map(
          members.entries().flatMap(([id, it]) => it.flatMap(unitsOf).map((unit) => [unit, id])),
        );
        const stillRunning = new Set(
          members.values().flatMap((allAssigned) => allAssigned.map(({ id }) => `${id}2`)),
        );
        isSettled = true;
        for (const [id, assignment] of assigned) {
          expect(members.get(id).every(coverage(assignment))).toBe(true);
          expect(assignment.stopped.filter((revision) => stillRunning.has(revision))).toEqual([]);
          members.set(id, assignedIn(pipelines, assignment));
          for (const unit of members.get(id).flatMap(unitsOf)) expect(heldBefore.get(unit) ?? id).toBe(id);
          revocations += assignment.revoked.units.length;
          isSettled &&= assignment.revoked.units.length + assignment.revoked.pipelines.length === 0;
        }
      }
      const tasks = [...members.values()]
        .flat()
        .flatMap(({ id, tasks }) => tasks.map((it) => `${id} ${it.partition}`));
      const wanted = pipelines.flatMap(({ id, plan }) =>
        Array.from({ length: plan?.sources[0].partitions ?? 0 }, (_, at) => `${id} ${at}`),
      );
      expect(tasks.sort()).toEqual(wanted.sort());
    }
  }
  expect(revocations).toBeGreaterThan(500);
});

test("work is not covered once its tasks, or its run, have gone to another", () => {
  const pipelines = [pipeline("a", "s", 2)];
  const [assigned] = assignedIn(pipelines, rebalance(pipelines, new Map([["m", claimOf([])]])).get("m"));
  const given = (run, partitions) => ({
    pipelines: [{ id: "a", run, revision: "later", partitions: [partitions] }],
    stopped: [],
  });
  const assignments = [
    given("r", [0, 1]),
    given("r", [1]),
    given("other", [0, 1]),
    { pipelines: [], stopped: ["a2"] },
  ];
  expect(assignments.map((it) => coverage(it)(assigned))).toEqual([true, false, false, false]);
});

test("a plan goes to nobody while any member lacks what it requires", () => {
  const pipelines = [
    pipeline("old", "s", 2),
    pipeline("new", "s", 2, FEATURES),
    pipeline("newer", "s", 2, ["teleports"]),
  ];
  const assigned = (...claims) =>
    new Set(
      rebalance(pipelines, new Map(claims.entries()))
        .values()
        .flatMap((it) => it.pipelines.map(({ id }) => id)),
    );
  expect(assigned(claimOf([]), claimOf([]))).toEqual(new Set(["old", "new"]));
  expect(assigned(claimOf([]), RELEASED_CLAIM)).toEqual(new Set(["old"]));
});
