import type { Broker } from "../../kafka/cluster.ts";

/**
 * New replicas for the partitions that do not have `factor` of them, or nothing if there are too few brokers.
 * Each keeps its first replica, the preferred leader. New ones go to an unused rack if there is one, and
 * then to the broker that has the fewest.
 */
export function planReplicas(
  current: number[][],
  factor: number,
  brokers: Broker[],
): Map<number, number[]> | undefined {
  const loads = new Map(
    brokers.map(({ nodeId }) => [nodeId, current.filter((it) => it.includes(nodeId)).length]),
  );
  const loadOf = ({ nodeId }: Broker): number => loads.get(nodeId) ?? 0;
  const plan = new Map<number, number[]>();
  for (const [partition, existing] of current.entries()) {
    if (existing.length === factor) continue;
    const replicas = existing.slice(0, factor);
    while (replicas.length < factor) {
      const racks = brokers.filter(({ nodeId }) => replicas.includes(nodeId)).map(({ rack }) => rack);
      const crowded = ({ rack }: Broker): number => Number(racks.includes(rack));
      const [best] = brokers
        .filter(({ nodeId }) => !replicas.includes(nodeId))
        .sort((a, b) => crowded(a) - crowded(b) || loadOf(a) - loadOf(b));
      if (best === undefined) return undefined;
      replicas.push(best.nodeId);
      loads.set(best.nodeId, loadOf(best) + 1);
    }
    plan.set(partition, replicas);
  }
  return plan;
}
