/** What the leader of a rebalance decides, and what an assignment means to a member. */
import type { Assignment, Claim } from "../../protocol/assignment.ts";
import { inputsOf, type CatalogPipeline } from "../../protocol/catalog.ts";
import { FEATURES, missingFeatures } from "../../protocol/features.ts";
import type { AssignedPipeline } from "../task.ts";
import { assign, unitName } from "./assignor.ts";

/**
 * Members go on working while they join. So what one must give up is first `revoked`, and goes to another only in the
 * next generation, once its work is committed. Else that work would be aborted, with its neighbours'.
 */
export function rebalance(pipelines: CatalogPipeline[], claims: Map<string, Claim>): Map<string, Assignment> {
  const all = [...claims.values()];
  const features = FEATURES.filter((feature) => all.every((claim) => claim.features?.includes(feature)));
  const runnable = pipelines.filter(({ plan }) => missingFeatures(plan?.requires, features).length === 0);
  const held = new Map(claims.entries().map(([id, claim]) => [id, claim.held]));
  // An edit must not move other pipelines, so only a member without work is a reason to move any.
  const wanted = assign(runnable, held, { moves: all.some(({ held }) => held.length === 0) });

  const plans = new Map(runnable.flatMap(({ id, plan }) => (plan ? [[id, plan] as const] : [])));
  const owners = new Map(
    wanted
      .entries()
      .flatMap(([member, { pipelines }]) =>
        pipelines.flatMap(({ id, partitions }) =>
          inputsOf(plans.get(id) as AssignedPipeline["plan"]).flatMap((input, stage) =>
            (partitions[stage] ?? []).map((partition) => [unitName(input.id, partition), member] as const),
          ),
        ),
      ),
  );
  const revokedOf = (member: string): NonNullable<Assignment["revoked"]> => {
    const { held, running } = claims.get(member) as Claim;
    return {
      units: running === undefined ? [] : held.filter((unit) => (owners.get(unit) ?? member) !== member),
      pipelines: (running ?? []).filter((id) => !plans.has(id)),
    };
  };
  const revoked = new Map(claims.keys().map((member) => [member, revokedOf(member)]));
  const withheld = new Set(revoked.values().flatMap(({ units }) => units));
  const draining = new Set(revoked.values().flatMap(({ pipelines }) => pipelines));
  const stopping = new Set(pipelines.filter(({ id }) => draining.has(id)).map(({ revision }) => revision));

  return new Map(
    wanted.entries().map(([member, assignment]) => {
      const own = assignment.pipelines.map((pipeline) => {
        const inputs = inputsOf(plans.get(pipeline.id) as AssignedPipeline["plan"]);
        const partitions = pipeline.partitions.map((list, stage) =>
          list.filter((partition) => !withheld.has(unitName(inputs[stage]?.id ?? "", partition))),
        );
        return { ...pipeline, partitions };
      });
      const stopped = assignment.stopped.filter((revision) => !stopping.has(revision));
      return [member, { pipelines: own, stopped, features, revoked: revoked.get(member) }];
    }),
  );
}

export const unitsOf = ({ plan, tasks }: AssignedPipeline): string[] => {
  const inputs = inputsOf(plan);
  return tasks.map(({ stage, partition }) => unitName(inputs[stage]?.id ?? "", partition));
};

/**
 * Whether work on tasks that were assigned in the previous generation may be committed in this one. Its revision may
 * be out of date: the edit then takes effect one commit later.
 */
export function coverage({ pipelines, revoked }: Assignment): (assigned: AssignedPipeline) => boolean {
  const byId = new Map(pipelines.map((it) => [it.id, it]));
  const [units, draining] = [new Set(revoked?.units), new Set(revoked?.pipelines)];
  return (assigned) => {
    if (draining.has(assigned.id)) return true;
    const { run = assigned.run, partitions = [] } = byId.get(assigned.id) ?? {};
    const own = unitsOf(assigned);
    const isCovered = assigned.tasks.every(
      ({ stage, partition }, index) => partitions[stage]?.includes(partition) || units.has(own[index] ?? ""),
    );
    return run === assigned.run && isCovered;
  };
}
