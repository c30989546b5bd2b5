import type { Assignment } from "../../protocol/assignment.ts";
import { inputsOf, type CatalogPipeline } from "../../protocol/catalog.ts";

/** Names a source partition. The tasks that read one go to one member, and share its fetch and parse. */
export const unitName = (sourceId: string, partition: number): string => `${sourceId}/${partition}`;

interface Member {
  id: string;
  held: Set<string>;
  /** In tasks. */
  load: number;
  /** The partitions given to it, by source. */
  partitions: Map<string, number[]>;
}

export interface Terms {
  /** Whether a partition may be taken from the member that holds it. */
  moves: boolean;
}

/**
 * Spreads each source's partitions evenly over the members, and all tasks as evenly as that allows. A
 * partition stays with the member that held it unless that member has more than its share.
 */
export function assign(
  pipelines: CatalogPipeline[],
  held: Map<string, string[]>,
  { moves }: Terms = { moves: true },
): Map<string, Assignment> {
  const members = Array.from(held, ([id, units]): Member => ({
    id,
    held: new Set(units),
    load: 0,
    partitions: new Map(),
  }));
  const running = pipelines.flatMap(({ plan, ...rest }) =>
    plan ? [{ ...rest, inputs: inputsOf(plan) }] : [],
  );
  const units = Array.from(
    Map.groupBy(
      running.flatMap(({ inputs }) => inputs),
      ({ id }) => id,
    ),
  ).flatMap(([sourceId, readers]) => {
    const count = readers[0]?.partitions ?? 0;
    return Array.from({ length: count }, (_, partition) => ({
      sourceId,
      partition,
      count,
      tasks: readers.length,
    }));
  });
  units.sort((a, b) => b.tasks - a.tasks);

  const share = Math.ceil(units.reduce((sum, unit) => sum + unit.tasks, 0) / members.length);
  const countOf = (member: Member, sourceId: string): number => member.partitions.get(sourceId)?.length ?? 0;
  const give = (member: Member, { sourceId, partition, tasks }: (typeof units)[number]): void => {
    member.load += tasks;
    member.partitions.set(sourceId, [...(member.partitions.get(sourceId) ?? []), partition]);
  };

  const moving = units.filter((unit) => {
    const owner = members.find((member) => member.held.has(unitName(unit.sourceId, unit.partition)));
    const stays =
      owner &&
      (!moves || (countOf(owner, unit.sourceId) < unit.count / members.length && owner.load < share));
    if (stays) give(owner, unit);
    return !stays;
  });
  for (const unit of moving) {
    const [least] = members.toSorted(
      (a, b) => countOf(a, unit.sourceId) - countOf(b, unit.sourceId) || a.load - b.load,
    );
    if (least !== undefined) give(least, unit);
  }

  const stopped = pipelines.filter(({ plan }) => plan === undefined).map(({ revision }) => revision);
  return new Map(
    members.map((member, index) => {
      const own = running.flatMap(({ id, run, revision, inputs }) => {
        const partitions = inputs.map((input) => member.partitions.get(input.id) ?? []);
        return partitions.some(({ length }) => length > 0) ? [{ id, run, revision, partitions }] : [];
      });
      return [member.id, { pipelines: own, stopped: index === 0 ? stopped : [] }];
    }),
  );
}
