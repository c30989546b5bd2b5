import type { Cluster } from "../../kafka/cluster.ts";
import { GroupMember, isGenerationOver, type Membership } from "../../kafka/consumer/group.ts";
import type { TransactionalProducer } from "../../kafka/producer/transactional-producer.ts";
import { assignments, claims, type Assignment, type Claim } from "../../protocol/assignment.ts";
import type { CatalogPipeline } from "../../protocol/catalog.ts";
import { FEATURES } from "../../protocol/features.ts";
import type { InternalNames } from "../../protocol/internal-names.ts";
import type { Log } from "../../runtime/log.ts";
import { supervise } from "../../runtime/supervise.ts";
import { sleep } from "../../runtime/time.ts";
import { rebalance } from "./rebalance.ts";

/** Meanwhile the transaction is open in the checkpoint topic, and whoever starts a pipeline waits for it. */
const MAX_FENCE_WAIT_MS = 5000;
/** A member that has not got its assignment when the next rebalance begins must drop its uncommitted work. */
const MIN_GENERATION_MS = 100;

/** Uncommitted work on tasks that another worker may have had since. */
export class TasksLost extends Error {
  constructor() {
    super("The group has given some of the tasks to another worker.");
  }
}

export interface GroupMembershipDeps {
  cluster: Cluster;
  names: InternalNames;
  log: Log;
  sessionTimeoutMs: number;
  pipelines: () => CatalogPipeline[];
  claim: () => Promise<Pick<Claim, "held" | "running">>;
  /** `isContinuous`: it follows this member's last assignment directly, so nobody else had its tasks in between. */
  onAssigned: (assignment: Assignment, isContinuous: boolean) => void;
}

/** This worker's place in the group. The work goes on through a rebalance, and each commit is fenced. */
export class GroupMembership {
  /** False until it has joined, and while joining fails. */
  isSeated = false;

  readonly #deps: GroupMembershipDeps;
  readonly #member: GroupMember;
  /** Aborts when there is a reason to join again. */
  #generation = new AbortController();
  #membership: Membership | undefined;
  /** Aborts when there is a later membership. */
  #superseded = new AbortController();
  #isJoining = false;
  #attempts = 0;

  constructor(deps: GroupMembershipDeps) {
    this.#deps = deps;
    this.#member = new GroupMember(deps.cluster, deps.names.workerGroup, deps.sessionTimeoutMs);
  }

  /** Asks for a new generation, after the one that is being joined if there is one. */
  rejoin(): void {
    this.#generation.abort();
  }

  run(signal: AbortSignal): Promise<void> {
    return supervise("Joining the group", this.#deps.log, signal, async () => {
      const membership = await this.#join(signal);
      const ending = AbortSignal.any([signal, this.#generation.signal]);
      await Promise.all([
        this.#member.beat(membership, ending, () => this.#onOver(membership)),
        sleep(MIN_GENERATION_MS, signal),
      ]);
    });
  }

  /** Hands the tasks over now, rather than after the session's timeout. */
  leave(): Promise<void> {
    return this.#member.leave();
  }

  /** Ties a transaction to a generation in which this worker has all the tasks in it, or throws. */
  async fence(producer: TransactionalProducer, isLost: () => boolean): Promise<void> {
    const deadline = performance.now() + MAX_FENCE_WAIT_MS;
    for (;;) {
      // A new membership and the loss of tasks come in one step, so these two agree.
      const [membership, { signal }] = [this.#membership, this.#superseded];
      if (membership === undefined || isLost()) throw new TasksLost();
      try {
        await producer.fence(membership, { topic: this.#deps.names.checkpoints, partition: 0 });
        return;
      } catch (error) {
        if (!isGenerationOver(error)) throw error;
        this.#onOver(membership);
        await sleep(Math.max(0, deadline - performance.now()), signal);
        if (!signal.aborted) throw error;
      }
    }
  }

  #onOver(membership: Membership): void {
    if (membership === this.#membership && !this.#isJoining) this.rejoin();
  }

  async #join(signal: AbortSignal): Promise<Membership> {
    const { cluster, log, pipelines, onAssigned } = this.#deps;
    const hangUp = (): void => cluster.connections.hangUp("group");
    signal.addEventListener("abort", hangUp);
    this.#isJoining = true;
    try {
      const claim = { ...(await this.#deps.claim()), features: [...FEATURES], attempt: this.#attempts++ };
      this.#generation = new AbortController();
      const joined = await this.#member.join(claims.encode(claim), (members) => {
        const claimed = new Map(members.entries().map(([id, bytes]) => [id, claims.decode(bytes)]));
        const byMember = rebalance(pipelines(), claimed);
        return new Map(byMember.entries().map(([id, it]) => [id, assignments.encode(it)]));
      });
      const [last, { membership }] = [this.#membership, joined];
      const assignment = assignments.decode(joined.assignment);
      const isContinuous =
        last?.memberId === membership.memberId && membership.generation - last.generation <= 1;
      onAssigned(assignment, isContinuous);
      this.#membership = membership;
      this.#superseded.abort();
      this.#superseded = new AbortController();
      this.isSeated = true;
      const tasks = assignment.pipelines.reduce((sum, { partitions }) => sum + partitions.flat().length, 0);
      log.info(
        { generation: membership.generation, pipelines: assignment.pipelines.length, tasks },
        "Joined the workers' group",
      );
      return membership;
    } catch (error) {
      this.isSeated = false;
      throw error;
    } finally {
      this.#isJoining = false;
      signal.removeEventListener("abort", hangUp);
    }
  }
}
