/** What each Kubernetes namespace holds, and whether it may have more. Only growth is ever refused. */
import { limitOf, type QuotaName, type QuotaSettings } from "../api/quotas.ts";
import { Problem } from "../api/reasons.ts";
import type { PipelineEntry, TopicEntry } from "../ledger/entries.ts";
import type { LedgerState } from "../ledger/state.ts";
import type { CheckpointTable } from "../protocol/checkpoint.ts";

const COUNTED = ["namespaces", "pipelines", "topics", "partitions"] as const;
type Counted = (typeof COUNTED)[number];

const RESERVATION_POLL_MS = 200;
/** Nothing announces that state has expired. */
const STATE_POLL_MS = 5000;

const DELETE_TOPICS = "delete topics, with deletionPolicy: Delete or, if they are retained, in Kafka";
const REMEDIES: Record<QuotaName, string> = {
  namespaces: "delete a Namespace",
  pipelines: "delete a MaterializedTopic or a Subscription",
  topics: DELETE_TOPICS,
  partitions: `ask for fewer, ${DELETE_TOPICS}`,
  acls: "remove principals from spec.access, or users",
  stateBytes: "delete a stateful resource with deletionPolicy: Delete",
  users: "remove one from spec.users",
  producerByteRate: "ask for less",
  consumerByteRate: "ask for less",
};

/** All that one ledger entry is to hold, whatever it holds now. */
export interface Demand extends Partial<Record<Counted, number>> {
  kubernetesNamespace: string;
  key: string;
}

export function quotaExceeded(
  kubernetesNamespace: string,
  name: QuotaName,
  limit: number,
  fact: string,
  retryAfterMs?: number,
): Problem {
  return new Problem(
    "QuotaExceeded",
    `The quota of ${name} for the Kubernetes namespace ${kubernetesNamespace} is ${limit}, and ${fact}; ` +
      `${REMEDIES[name]}, or have the quota raised.`,
    retryAfterMs,
  );
}

/** A rebuild that has begun keeps its state when its resource goes, and only its topic says that it is retained. */
export const isDeclared = (ledger: LedgerState, pipeline: PipelineEntry): boolean =>
  pipeline.state !== "retained" && ledger.topic(pipeline)?.state !== "retained";

export class Quotas {
  readonly #settings: QuotaSettings;
  readonly #reserved = new Set<Demand>();
  /** The ids of retained topics that Kafka no longer has. */
  readonly #deleted = new Set<string | undefined>();

  constructor(settings: QuotaSettings = {}) {
    this.#settings = settings;
  }

  limitOf(kubernetesNamespace: string, name: QuotaName): number {
    return limitOf(this.#settings, kubernetesNamespace, name);
  }

  countsAnything(kubernetesNamespace: string): boolean {
    return [...COUNTED, "users" as const].some((name) => this.limitOf(kubernetesNamespace, name) < Infinity);
  }

  /** The answer holds only until the next await, so commit or `reserve` at once. */
  refusalOf(ledger: LedgerState, demand: Demand): Problem | undefined {
    const { kubernetesNamespace, key } = demand;
    for (const name of COUNTED) {
      const [wanted, limit] = [demand[name], this.limitOf(kubernetesNamespace, name)];
      if (wanted === undefined || limit === Infinity) continue;
      const held = this.#holdings(ledger, kubernetesNamespace, name);
      if (wanted <= (held.get(key) ?? 0)) continue;
      held.set(key, wanted);
      const total = sum(held.values());
      if (total > limit) return quotaExceeded(kubernetesNamespace, name, limit, `this would make ${total}`);

      for (const other of this.#reserved)
        if (other.kubernetesNamespace === kubernetesNamespace)
          held.set(other.key, Math.max(held.get(other.key) ?? 0, other[name] ?? 0));
      // The one that holds the room may yet fail.
      if (sum(held.values()) > limit)
        return new Problem(
          "Pending",
          `Waiting for others that need the quota of ${name}.`,
          RESERVATION_POLL_MS,
        );
    }
    return undefined;
  }

  /** Holds the room while `step` runs, for a step that reaches the ledger only after an await. */
  async reserve<Result>(
    ledger: LedgerState,
    demand: Demand,
    step: () => Promise<Result>,
  ): Promise<Result | Problem> {
    const refused = this.refusalOf(ledger, demand);
    if (refused !== undefined) return refused;
    this.#reserved.add(demand);
    return step().finally(() => this.#reserved.delete(demand));
  }

  /** A claim outlasts a retained topic that someone has deleted in Kafka. That frees its room all the same. */
  async discountDeleted(
    ledger: LedgerState,
    demand: Demand,
    exists: (topic: TopicEntry) => Promise<boolean>,
  ): Promise<void> {
    if (this.refusalOf(ledger, demand)?.reason !== "QuotaExceeded") return;
    const checking = this.#topicsOf(ledger, demand.kubernetesNamespace)
      .filter(([, { state }]) => state === "retained")
      .map(async ([, topic]) => (await exists(topic)) || this.#deleted.add(topic.id));
    await Promise.all(checking);
  }

  /** Why one more stateful pipeline may not start. A retained pipeline keeps its state, so it counts. */
  refusalOfState(
    ledger: LedgerState,
    checkpoints: CheckpointTable,
    kubernetesNamespace: string,
  ): Problem | undefined {
    const limit = this.limitOf(kubernetesNamespace, "stateBytes");
    const sizes = ledger
      .table("pipeline")
      .values()
      .filter(({ owner }) => owner.kubernetesNamespace === kubernetesNamespace)
      .flatMap(({ run, replacement }) => [run.id, replacement?.run.id, replacement?.difference?.run])
      .flatMap((run = "") => checkpoints.tasksOf(run).map(({ state }) => state?.bytes ?? 0));
    // The figure is left out, or every poll would write a status.
    return sum(sizes) < limit
      ? undefined
      : quotaExceeded(
          kubernetesNamespace,
          "stateBytes",
          limit,
          "its pipelines hold that much",
          STATE_POLL_MS,
        );
  }

  /** By the entry's key. */
  #holdings(ledger: LedgerState, kubernetesNamespace: string, name: Counted): Map<string, number> {
    if (name === "topics" || name === "partitions") {
      const topics = this.#topicsOf(ledger, kubernetesNamespace);
      return new Map(topics.map(([key, { partitions }]) => [key, name === "topics" ? 1 : partitions]));
    }
    const held = new Map<string, number>();
    for (const [key, entry] of ledger.table(name === "namespaces" ? "namespace" : "pipeline")) {
      const home = "owner" in entry ? entry.owner : entry;
      if (home.kubernetesNamespace !== kubernetesNamespace) continue;
      if ("owner" in entry ? isDeclared(ledger, entry) : entry.state !== "retained") held.set(key, 1);
    }
    return held;
  }

  /** Retained topics count, or deleting a resource and making another would get round the quota. */
  #topicsOf(ledger: LedgerState, kubernetesNamespace: string): [string, TopicEntry][] {
    const counts = ({ owner, role, state, id }: TopicEntry): boolean =>
      owner.kubernetesNamespace === kubernetesNamespace &&
      role !== "external" &&
      !(state === "retained" && this.#deleted.has(id));
    return ledger
      .table("topic")
      .entries()
      .filter(([, topic]) => counts(topic))
      .toArray();
  }
}

const sum = (amounts: IteratorObject<number>): number => amounts.reduce((a, b) => a + b, 0);
