import { heartbeatV4, joinGroupV7, leaveGroupV5, syncGroupV5, type API } from "@platformatic/kafka";
import { every } from "../../runtime/time.ts";
import type { Cluster } from "../cluster.ts";
import { checked, hasCode, KafkaError } from "../errors.ts";

const PROTOCOL = "millrace";
const HEARTBEAT_INTERVAL_MS = 500;
const REBALANCE_TIMEOUT_MS = 60_000;
const MEMBER_ID_REQUIRED = 79;
const GENERATION_OVER = ["REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID"];

export interface Membership {
  group: string;
  memberId: string;
  generation: number;
}

/** Run by the member that leads a rebalance: from each member's metadata to each member's assignment. */
export type Assignor = (members: Map<string, Buffer>) => Map<string, Buffer>;

export function isGenerationOver(error: unknown): boolean {
  return hasCode(error, ...GENERATION_OVER);
}

/** A member of a Kafka group, by the classic protocol, in which a member computes the assignment. */
export class GroupMember {
  readonly #cluster: Cluster;
  readonly #group: string;
  readonly #sessionTimeoutMs: number;
  #memberId = "";

  constructor(cluster: Cluster, group: string, sessionTimeoutMs: number) {
    this.#cluster = cluster;
    this.#group = group;
    this.#sessionTimeoutMs = sessionTimeoutMs;
  }

  /** Joins the next generation. Kafka starts one only if `metadata` has changed or the leader asks. */
  async join(metadata: Buffer, assign: Assignor): Promise<{ membership: Membership; assignment: Buffer }> {
    for (;;) {
      try {
        return await this.#joinOnce(metadata, assign);
      } catch (error) {
        if (hasCode(error, "UNKNOWN_MEMBER_ID")) this.#memberId = "";
        if (!hasCode(error, "MEMBER_ID_REQUIRED", ...GENERATION_OVER)) throw error;
      }
    }
  }

  /** Sends heartbeats until `signal` aborts, and calls `onOver` from the moment that the generation is over. */
  async beat({ generation, memberId }: Membership, signal: AbortSignal, onOver: () => void): Promise<void> {
    await every(HEARTBEAT_INTERVAL_MS, signal, async () => {
      try {
        await this.#ask(heartbeatV4.api, this.#group, generation, memberId, null);
      } catch (error) {
        if (!(error instanceof KafkaError)) throw error;
        // A coordinator out of reach proves nothing. The fence on each commit keeps it safe to go on.
        if (isGenerationOver(error)) onOver();
      }
    });
  }

  /** Hands the tasks over now, rather than after the session's timeout. */
  async leave(): Promise<void> {
    if (this.#memberId !== "") await this.#ask(leaveGroupV5.api, this.#group, [{ memberId: this.#memberId }]);
  }

  async #joinOnce(metadata: Buffer, assign: Assignor): ReturnType<GroupMember["join"]> {
    const group = this.#group;
    const timeouts = [this.#sessionTimeoutMs, REBALANCE_TIMEOUT_MS] as const;
    const protocols = [{ name: PROTOCOL, metadata }];
    const joined = await this.#ask(
      joinGroupV7.api,
      group,
      ...timeouts,
      this.#memberId,
      null,
      PROTOCOL,
      protocols,
    );
    this.#memberId = joined.memberId || this.#memberId;
    const { generationId: generation, memberId, leader, members } = checked(joined);

    const shares =
      leader === memberId ? assign(new Map(members.map((it) => [it.memberId, it.metadata]))) : [];
    const assignments = Array.from(shares, ([memberId, assignment]) => ({ memberId, assignment }));
    const synced = await this.#ask(
      syncGroupV5.api,
      group,
      generation,
      memberId,
      null,
      PROTOCOL,
      PROTOCOL,
      assignments,
    );
    return { membership: { group, memberId, generation }, assignment: synced.assignment };
  }

  /** Throws on an error code, except the one whose reply carries a new member's id. */
  #ask<Args extends unknown[], Reply extends { errorCode: number }>(
    api: API<Args, Reply>,
    ...args: Args
  ): Promise<Reply> {
    return this.#cluster.withCoordinator("group", this.#group, async (broker) => {
      const reply = await this.#cluster.connections.call(broker, "group", api, ...args);
      return reply.errorCode === MEMBER_ID_REQUIRED ? reply : checked(reply);
    });
  }
}
