/** Acts on a group from outside it. */
import { deleteGroupsV2, describeGroupsV5, listGroupsV4, offsetCommitV8 } from "@platformatic/kafka";
import { byTopic, type Cluster, type TopicPartition } from "../cluster.ts";
import { checked, errorIn } from "../errors.ts";

export interface GroupState {
  /** False during a rebalance, when the assignments say nothing. */
  settled: boolean;
  /** One for each member. */
  assignments: Buffer[];
}

export function describeGroup(cluster: Cluster, group: string): Promise<GroupState> {
  return cluster.withCoordinator("group", group, async (broker) => {
    const { groups } = await cluster.connections.call(broker, "quick", describeGroupsV5.api, [group], false);
    const { groupState, members } = checked(groups[0]);
    return {
      settled: ["Stable", "Empty", "Dead"].includes(groupState),
      assignments: members.map((member) => member.memberAssignment),
    };
  });
}

/** The groups that this login may describe, from every broker that is up. */
export async function listGroups(cluster: Cluster): Promise<string[]> {
  const replies = await Promise.all(
    cluster.brokers.map((broker) => cluster.connections.call(broker, "admin", listGroupsV4.api, [], [])),
  );
  return replies.flatMap((reply) => checked(reply).groups.map(({ groupId }) => groupId));
}

/** Sets the offsets of a group that has no members. */
export function setGroupOffsets(
  cluster: Cluster,
  group: string,
  offsets: (TopicPartition & { offset: number })[],
): Promise<void> {
  const topics = byTopic(offsets, ({ partition, offset }) => ({
    partitionIndex: partition,
    committedOffset: BigInt(offset),
    committedLeaderEpoch: -1,
  }));
  return cluster.withCoordinator("group", group, async (broker) => {
    const reply = await cluster.connections.call(
      broker,
      "admin",
      offsetCommitV8.api,
      group,
      -1,
      "",
      null,
      topics,
    );
    for (const { name, partitions } of reply.topics) partitions.forEach((it) => checked(it, name));
  });
}

/** Deletes a group, unless it is gone already or somebody is using it. */
export function deleteGroup(cluster: Cluster, group: string): Promise<void> {
  return cluster.withCoordinator("group", group, async (broker) => {
    const error = errorIn(
      (await cluster.connections.call(broker, "admin", deleteGroupsV2.api, [group])).results[0],
    );
    if (error !== undefined && !["GROUP_ID_NOT_FOUND", "NON_EMPTY_GROUP"].includes(error.code)) throw error;
  });
}
