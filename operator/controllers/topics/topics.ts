import { describeRef, sameRef } from "../../api/kinds.ts";
import { MARKER_CONFIGS } from "../../api/marker-config.ts";
import { Problem } from "../../api/reasons.ts";
import { COMPACTED, type TopicConfig } from "../../api/topic-config.ts";
import { isWrittenByWorkers, whyUnwritable, type DeclaredTopic } from "../../catalog/declared-topic.ts";
import type { Installation } from "../../catalog/installation.ts";
import type { NewTopic, TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { putTopic, remove } from "../../ledger/changes.ts";
import type { TopicEntry } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { topicKey } from "../../plan/definition.ts";
import { InternalNames } from "../../protocol/internal-names.ts";
import { limitsOf, retentionOf } from "../../protocol/topics.ts";
import { sameJson } from "../../runtime/json.ts";
import type { Observed } from "../decisions/decision.ts";
import { mayErase } from "../decisions/grants.ts";
import {
  decideTopic,
  demandOf,
  newDemandOf,
  partitionsToCreate,
  refusalOfTopic,
  topicExists,
} from "../decisions/topic.ts";
import { refusedByKafka } from "../explain.ts";
import { Quotas, type Demand } from "../quotas.ts";
import { externalCleanup, requestWithRetention, type Prepared } from "./retention.ts";
import { repairDrift, type Drift } from "./topic-drift.ts";

const METADATA_LAG_MS = 200;

/** Claims, creates, adopts and deletes topics, for every kind. */
export class Topics {
  readonly #admin: TopicAdmin;
  readonly #installation: Installation;
  readonly #quotas: Quotas;
  readonly #probeName: string;

  constructor(admin: TopicAdmin, installation: Installation, quotas = new Quotas()) {
    this.#admin = admin;
    this.#installation = installation;
    this.#quotas = quotas;
    this.#probeName = new InternalNames(installation.name).probe;
  }

  /** Makes Kafka and the ledger match the declaration. Returns what stands in the way, if anything. */
  async ensure(session: LedgerSession, topic: DeclaredTopic): Promise<Problem | undefined> {
    await this.share(session, topic);
    const refused = refusalOfTopic(topic, this.#observed(session));
    if (refused !== undefined) {
      await session.commit(refused.changes);
      await this.#inspect(session, topic);
      return refused.problem;
    }

    const { kafkaName: name, replicationFactor } = topic;
    const config = topic.config as TopicConfig;
    // Compacting a topic that is in use would erase its history, so only a new table gets that unasked.
    const initial = topic.table ? { ...COMPACTED, ...config } : config;
    const asked = { name, partitions: partitionsToCreate(topic), replicationFactor, config: initial };
    const observed = await this.#admin.describe(name);
    const existing = observed && { id: observed.id, partitions: observed.partitions.length };
    const demand = newDemandOf(topic, existing, session.state);
    if (demand !== undefined) await this.#discountDeleted(session, demand);
    const isToCreate = observed === undefined && topic.role !== "external";
    const prepared = isToCreate
      ? await requestWithRetention(this.#admin, asked, topic.leastRetentionMs)
      : { request: asked };
    const obstacle = isToCreate ? await this.#askFirst(session, topic, prepared) : undefined;
    if (obstacle !== undefined) return obstacle;
    const cleanup = observed && topic.role === "external" ? await externalCleanup(this.#admin, name) : {};

    // Another resource may have claimed the name during any await, so the decision comes last.
    const decision = decideTopic(topic, existing, this.#observed(session));
    if (decision.action === "refuse") {
      await session.commit(decision.changes);
      return decision.problem;
    }
    const { action, entry } = decision;
    if (observed === undefined) return this.#create(session, topic, entry, prepared.request);
    const taken = action === "take" ? [remove("release", name)] : [];
    await session.commit([putTopic(action === "follow" ? { ...entry, ...cleanup } : entry), ...taken]);
    return action === "take"
      ? this.#repair(session, {
          admin: this.#admin,
          topic,
          config,
          observed,
          entry,
          mayErase: mayErase(entry, this.#installation),
          probeName: this.#probeName,
        })
      : undefined;
  }

  #observed({ state }: LedgerSession): Observed {
    return { installation: this.#installation, ledger: state, quotas: this.#quotas };
  }

  /** Partitions that the quota has no room for hold up nothing else. */
  async #repair(session: LedgerSession, drift: Drift): Promise<Problem | undefined> {
    const { topic, entry } = drift;
    const growTo = async (partitions: number | undefined): Promise<{ problem: Problem | undefined }> => {
      const repaired = await repairDrift({ ...drift, topic: { ...topic, partitions } });
      await session.commit([putTopic(repaired.entry)]);
      return repaired;
    };
    const { partitions } = topic;
    if (partitions === undefined || partitions <= entry.partitions) return (await growTo(partitions)).problem;
    const demand = demandOf(topic, partitions);
    await this.#discountDeleted(session, demand);
    const result = await this.#quotas.reserve(session.state, demand, () => growTo(partitions));
    if (!(result instanceof Problem)) return result.problem;
    return (await growTo(undefined)).problem ?? result;
  }

  #discountDeleted({ state }: LedgerSession, demand: Demand): Promise<void> {
    const exists = async ({ kafkaName, id }: TopicEntry): Promise<boolean> =>
      (await this.#admin.describe(kafkaName))?.id === id;
    return this.#quotas.discountDeleted(state, demand, exists);
  }

  /** Applies `shareWith`, `serve` and `deletionPolicy` alone. Whatever else is wrong with a spec, withdrawing one must not wait for it. */
  async share(
    session: LedgerSession,
    topic: Pick<DeclaredTopic, "namespace" | "name" | "owner" | "shareWith" | "serve" | "deletionPolicy">,
  ): Promise<void> {
    const recorded = session.state.topic(topic);
    if (!recorded || !sameRef(recorded.owner, topic.owner)) return;
    const { shareWith, serve, deletionPolicy } = topic;
    const switched = { ...recorded, shareWith, serve, deletionPolicy };
    if (!sameJson(recorded, switched)) await session.commit([putTopic(switched)]);
  }

  /** Stops managing the topic, and leaves it in Kafka. */
  async retain(session: LedgerSession, entry: TopicEntry): Promise<void> {
    const { id, role, kafkaName } = entry;
    // A claim with no id has a topic only if a crash came between making it and recording it.
    const keptId = role === "external" ? undefined : (id ?? (await this.#admin.describe(kafkaName))?.id);
    await session.commit([
      keptId ? putTopic({ ...entry, id: keptId, state: "retained" }) : remove("topic", topicKey(entry)),
    ]);
  }

  /** Deletes the topic by its recorded id, so never one that has taken its name since. */
  async destroy(session: LedgerSession, entry: TopicEntry): Promise<Problem | undefined> {
    const { id, role, kafkaName } = entry;
    if (role !== "external" && id !== undefined) {
      // The intent goes first: it stops the topic's readers, and a deposed leader cannot write it.
      await session.commit([putTopic({ ...entry, state: "deleting" })]);
      const refusal = await this.#admin.delete(id);
      if (refusal !== undefined) return refusedByKafka(kafkaName, refusal);
      if ((await this.#admin.describe(kafkaName))?.id === id) {
        return new Problem("Pending", `Kafka is deleting ${kafkaName}.`, METADATA_LAG_MS);
      }
    }
    await session.commit([remove("topic", topicKey(entry))]);
    return undefined;
  }

  /** Workers go on writing while a spec is refused, and an earlier release may have applied the very config at fault. */
  async #inspect(session: LedgerSession, topic: DeclaredTopic): Promise<void> {
    const recorded = session.state.topic(topic);
    if (
      recorded?.state !== "active" ||
      !sameRef(recorded.owner, topic.owner) ||
      !isWrittenByWorkers(recorded)
    )
      return;
    const configs = await this.#admin.configs({ name: recorded.kafkaName, keys: MARKER_CONFIGS });
    if (configs instanceof KafkaError || session.state.topic(topic) !== recorded) return;
    await session.commit([putTopic({ ...recorded, unwritable: whyUnwritable(topic, configs.effective) })]);
  }

  async #create(
    session: LedgerSession,
    topic: DeclaredTopic,
    claim: TopicEntry,
    request: NewTopic,
  ): Promise<Problem | undefined> {
    const { name, replicationFactor, config } = request;
    const before = session.state.topic(topic);
    await session.commit([putTopic(claim)]);
    const created = await this.#admin.create(request);
    if (created instanceof KafkaError) {
      if (created.isPassing) throw created;
      // Kafka made nothing for us. Were the claim to stay, it would pass someone else's new topic off as ours.
      await session.commit([before ? putTopic(before) : remove("topic", topicKey(topic))]);
      return hasCode(created, "TOPIC_ALREADY_EXISTS")
        ? topicExists(name, METADATA_LAG_MS)
        : refusedByKafka(name, created);
    }
    await this.#admin.awaitOpen(name);
    const effective = { ...created.configs.effective, ...config };
    const [limits, unwritable] = [limitsOf(effective), whyUnwritable(topic, effective)];
    const facts = {
      id: created.id,
      replicationFactor,
      limits,
      retention: retentionOf(effective),
      unwritable,
    };
    await session.commit([putTopic({ ...claim, state: "active", ...facts })]);
    return unwritable === undefined ? undefined : new Problem("InvalidConfig", unwritable);
  }

  /**
   * Asks the controller before claiming, unless this is a first attempt. A spec that Kafka refuses then costs no
   * write at each resync, and a recorded topic is not taken for deleted because one broker is behind.
   */
  async #askFirst(
    { state }: LedgerSession,
    topic: DeclaredTopic,
    { request, verdict: known }: Prepared,
  ): Promise<Problem | undefined> {
    if (state.topic(topic) === undefined && !state.table("refusal").has(describeRef(topic.owner)))
      return undefined;
    const verdict = known ?? (await this.#admin.validate(request));
    if (hasCode(verdict, "TOPIC_ALREADY_EXISTS")) {
      return new Problem("Pending", `Waiting for the brokers to agree on ${request.name}.`, METADATA_LAG_MS);
    }
    return verdict instanceof KafkaError ? refusedByKafka(request.name, verdict) : undefined;
  }
}
