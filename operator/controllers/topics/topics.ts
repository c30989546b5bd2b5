import { describeRef, sameRef } from "../../api/kinds.ts";
import { MARKER_CONFIGS } from "../../api/marker-config.ts";
import { Problem } from "../../api/reasons.ts";
import type { TopicConfig } from "../../api/topic-config.ts";
import { isWrittenByWorkers, whyUnwritable, type DeclaredTopic } from "../../catalog/declared-topic.ts";
import { mayReach, type Installation } from "../../catalog/installation.ts";
import type { NewTopic, TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import type { TopicMetadata } from "../../kafka/cluster.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { putTopic, remove } from "../../ledger/changes.ts";
import type { TopicEntry } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { topicKey } from "../../plan/definition.ts";
import { limitsOf } from "../../protocol/topics.ts";
import { sameJson } from "../../runtime/json.ts";
import { refusedByKafka } from "../explain.ts";
import { Quotas, type Demand } from "../quotas.ts";
import { foreignTopicRefusal, refusalOfClaim } from "./claim-checks.ts";
import { repairDrift, type Drift } from "./topic-drift.ts";

/** Nothing announces the creation of someone else's topic. */
const EXTERNAL_POLL_MS = 3000;
const METADATA_LAG_MS = 200;

/** Claims, creates, adopts and deletes topics, for every kind. */
export class Topics {
  readonly #admin: TopicAdmin;
  readonly #installation: Installation;
  readonly #quotas: Quotas;

  constructor(admin: TopicAdmin, installation: Installation, quotas = new Quotas()) {
    this.#admin = admin;
    this.#installation = installation;
    this.#quotas = quotas;
  }

  /** Makes Kafka and the ledger match the declaration. Returns what stands in the way, if anything. */
  async ensure(session: LedgerSession, topic: DeclaredTopic): Promise<Problem | undefined> {
    await this.share(session, topic);
    const refused = topic.config instanceof Problem ? topic.config : this.#refusal(session, topic);
    if (refused !== undefined) await this.#inspect(session, topic);
    if (topic.config instanceof Problem) return topic.config;
    if (refused !== undefined) return this.#withdraw(session, topic, refused);

    const observed = await this.#admin.describe(topic.kafkaName);
    if (topic.role === "external") return this.#follow(session, topic, observed);
    if (observed === undefined) return this.#create(session, topic, topic.config);

    const entry = await this.#take(session, topic, observed);
    if (entry instanceof Problem) return entry;
    return this.#repair(session, { admin: this.#admin, topic, config: topic.config, observed, entry });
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
    const demand = await this.#demandFor(session, topic, partitions);
    const result = await this.#quotas.reserve(session.state, demand, () => growTo(partitions));
    if (!(result instanceof Problem)) return result.problem;
    return (await growTo(undefined)).problem ?? result;
  }

  async #demandFor({ state }: LedgerSession, topic: DeclaredTopic, partitions: number): Promise<Demand> {
    const { kubernetesNamespace } = topic.owner;
    const demand = { kubernetesNamespace, key: topicKey(topic), topics: 1, partitions };
    const exists = async ({ kafkaName, id }: TopicEntry): Promise<boolean> =>
      (await this.#admin.describe(kafkaName))?.id === id;
    await this.#quotas.discountDeleted(state, demand, exists);
    return demand;
  }

  /** Applies `shareWith` alone. Whatever else is wrong with a spec, withdrawing access must not wait for it. */
  async share(
    session: LedgerSession,
    topic: Pick<DeclaredTopic, "namespace" | "name" | "owner" | "shareWith">,
  ): Promise<void> {
    const recorded = session.state.topic(topic);
    if (!recorded || !sameRef(recorded.owner, topic.owner) || sameJson(recorded.shareWith, topic.shareWith))
      return;
    await session.commit([putTopic({ ...recorded, shareWith: topic.shareWith })]);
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

  /** Another resource may claim the name during any await, so this is asked again just before each claim. */
  #refusal({ state }: LedgerSession, topic: DeclaredTopic): Problem | undefined {
    return refusalOfClaim({ topic, ledger: state, installation: this.#installation });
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

  /** An external topic that may no longer be reached stops being a source. */
  async #withdraw(session: LedgerSession, topic: DeclaredTopic, problem: Problem): Promise<Problem> {
    const recorded = session.state.topic(topic);
    if (recorded?.role === "external" && sameRef(recorded.owner, topic.owner))
      await this.retain(session, recorded);
    return problem;
  }

  async #follow(
    session: LedgerSession,
    topic: DeclaredTopic,
    observed: TopicMetadata | undefined,
  ): Promise<Problem | undefined> {
    const message = `The external topic ${topic.kafkaName} is not in Kafka; create it, or correct the name.`;
    const problem = this.#refusal(session, topic);
    if (problem !== undefined || observed === undefined) {
      return this.#withdraw(
        session,
        topic,
        problem ?? new Problem("SourceNotFound", message, EXTERNAL_POLL_MS),
      );
    }
    await session.commit([putTopic(entryFor(topic, session.state.topic(topic), observed))]);
    return undefined;
  }

  async #create(
    session: LedgerSession,
    topic: DeclaredTopic,
    config: TopicConfig,
  ): Promise<Problem | undefined> {
    const { kafkaName: name, replicationFactor } = topic;
    const request = {
      name,
      partitions: topic.partitions ?? topic.initialPartitions,
      replicationFactor,
      config,
    };
    const demand = await this.#demandFor(session, topic, request.partitions);
    const refused =
      (await this.#askFirst(session, topic, request)) ??
      this.#refusal(session, topic) ??
      this.#quotas.refusalOf(session.state, demand);
    if (refused !== undefined) return refused;

    const before = session.state.topic(topic);
    const claim = {
      ...entryFor(topic, before),
      partitions: request.partitions,
      configNames: Object.keys(config).sort(),
    };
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
    await this.#admin.awaitVisible(name);
    const effective = { ...created.configs.effective, ...config };
    const [limits, unwritable] = [limitsOf(effective), whyUnwritable(topic, effective)];
    await session.commit([
      putTopic({ ...claim, state: "active", id: created.id, replicationFactor, limits, unwritable }),
    ]);
    return unwritable === undefined ? undefined : new Problem("InvalidConfig", unwritable);
  }

  /**
   * Asks the controller before claiming, unless this is a first attempt. A spec that Kafka refuses then costs no
   * write at each resync, and a recorded topic is not taken for deleted because one broker is behind.
   */
  async #askFirst(
    { state }: LedgerSession,
    topic: DeclaredTopic,
    request: NewTopic,
  ): Promise<Problem | undefined> {
    if (state.topic(topic) === undefined && !state.table("refusal").has(describeRef(topic.owner)))
      return undefined;
    const verdict = await this.#admin.validate(request);
    if (hasCode(verdict, "TOPIC_ALREADY_EXISTS")) {
      return new Problem("Pending", `Waiting for the brokers to agree on ${request.name}.`, METADATA_LAG_MS);
    }
    return verdict instanceof KafkaError ? refusedByKafka(request.name, verdict) : undefined;
  }

  /** Records a topic that exists as this resource's, if it is the one recorded or the resource may adopt it. */
  async #take(
    session: LedgerSession,
    topic: DeclaredTopic,
    observed: TopicMetadata,
  ): Promise<TopicEntry | Problem> {
    const { kafkaName, owner, adopt } = topic;
    const known = session.state.topic(topic);
    const isCounted =
      known?.id === observed.id &&
      known.role !== "external" &&
      known.owner.kubernetesNamespace === owner.kubernetesNamespace;
    const demand = isCounted ? undefined : await this.#demandFor(session, topic, observed.partitions.length);
    const refused = this.#refusal(session, topic);
    if (refused !== undefined) return refused;
    const found = session.state.topic(topic);
    const recorded = found?.role === "external" ? undefined : found;
    const isOurs = recorded !== undefined && (recorded.id === undefined || recorded.id === observed.id);
    if (isOurs || (adopt && mayReach(this.#installation, owner.kubernetesNamespace, kafkaName))) {
      const overQuota = demand && this.#quotas.refusalOf(session.state, demand);
      if (overQuota !== undefined) return overQuota;
      const entry = entryFor(topic, recorded, observed);
      await session.commit([putTopic(entry)]);
      return entry;
    }
    if (recorded === undefined) return topicExists(kafkaName);

    await session.commit([putTopic({ ...recorded, owner, state: "recreated" })]);
    if (adopt) return foreignTopicRefusal("adopt", kafkaName, owner.kubernetesNamespace);
    return new Problem(
      "TopicRecreated",
      `${kafkaName} was deleted and made again outside Millrace; set adopt: true to take over the new topic, ` +
        "or delete it and Millrace makes another. Then raise rebuild on what reads or fills it.",
    );
  }
}

function topicExists(kafkaName: string, retryAfterMs?: number): Problem {
  const message = `${kafkaName} exists, and Millrace did not make it; set adopt: true to take it over, or choose another name.`;
  return new Problem("TopicExists", message, retryAfterMs);
}

/** The entry for a topic that exists or, without `observed`, for one that is about to. */
function entryFor(
  topic: DeclaredTopic,
  recorded: TopicEntry | undefined,
  observed?: TopicMetadata,
): TopicEntry {
  const { namespace, name, kafkaName, owner, role, shareWith } = topic;
  const same = observed !== undefined && (recorded?.id ?? observed.id) === observed.id ? recorded : undefined;
  return {
    ...same,
    ...{ namespace, name, kafkaName, owner, role, shareWith },
    state: observed ? "active" : "claimed",
    id: observed?.id,
    // A broker may not have heard yet of partitions that were just added.
    partitions: Math.max(observed?.partitions.length ?? 0, same?.id === undefined ? 0 : same.partitions),
    configNames: same?.configNames ?? [],
    epoch: recorded?.epoch ?? 0,
  };
}
