import type { DeclaredTopic } from "../../catalog/declared-topic.ts";
import type { Installation } from "../../catalog/installation.ts";
import type { TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { putRelease, remove } from "../../ledger/changes.ts";
import type { TopicEntry } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { unreadablePipeline } from "../../ledger/unreadable.ts";
import { topicKey } from "../../plan/definition.ts";
import { namedAfter } from "../decisions/grants.ts";
import type { Pipelines } from "../pipelines/pipelines.ts";

/** Ends the claims on retained topics. It never touches such a topic itself. */
export class Claims {
  readonly #admin: TopicAdmin;
  readonly #installation: Installation;
  readonly #pipelines: Pipelines;

  constructor(admin: TopicAdmin, installation: Installation, pipelines: Pipelines) {
    this.#admin = admin;
    this.#installation = installation;
    this.#pipelines = pipelines;
  }

  /** Does nothing unless the topic is retained. A derived one loses its offsets and its state. */
  async release(session: LedgerSession, ref: TopicEntry, isInKafka = true): Promise<void> {
    const { state } = session;
    const topic = state.topic(ref);
    if (topic?.state !== "retained" || unreadablePipeline(state, topic)) return;
    const erasures = await this.#pipelines.forget(state.pipeline(topic));
    if (state.topic(topic) !== topic) return;
    const { kafkaName, id } = topic;
    const isReserved = namedAfter(kafkaName, "_", this.#installation, state) !== undefined;
    const offer = isInKafka && isReserved && id !== undefined ? [putRelease(kafkaName, id)] : [];
    await session.commit(
      [remove("pipeline", topicKey(topic)), remove("topic", topicKey(topic)), ...offer],
      erasures,
    );
  }

  /** The platform may adopt what a tenant that is gone has retained, since nobody else can give it up. */
  async inherit(
    session: LedgerSession,
    { adopt, owner, kafkaName, namespace }: DeclaredTopic,
  ): Promise<void> {
    const holder = session.state.holderOf(kafkaName);
    if (!adopt || owner.kubernetesNamespace !== this.#installation.kubernetesNamespace) return;
    if (holder?.kafkaName !== kafkaName || holder.namespace === namespace) return;
    if (session.state.namespace(holder.namespace)?.state !== "active") await this.release(session, holder);
  }

  /** Lets the claims on topics that Kafka no longer has lapse. */
  async sweep(session: LedgerSession): Promise<void> {
    const { state } = session;
    const retained = [...state.table("topic").values()].filter((it) => it.state === "retained");
    const lapsing = retained.map(async (topic) => {
      // A crash may have come between retaining it and releasing it.
      if (topic.deletionPolicy === "Release") await this.release(session, topic);
      else if ((await this.#isGone(topic)) && state.topic(topic) === topic)
        await this.release(session, topic, false);
    });
    const withdrawing = Array.from(state.table("release"), async ([kafkaName, offer]) => {
      if ((await this.#isGone({ kafkaName, ...offer })) && state.table("release").get(kafkaName) === offer)
        await session.commit([remove("release", kafkaName)]);
    });
    await Promise.all([...lapsing, ...withdrawing]);
  }

  /** One broker may be behind, so only the controller can say that a name is free. */
  async #isGone({ kafkaName: name, id }: Pick<TopicEntry, "kafkaName" | "id">): Promise<boolean> {
    try {
      const found = await this.#admin.describe(name);
      if (found !== undefined) return found.id !== id;
      const verdict = await this.#admin.validate({ name, partitions: 1, config: {} });
      return !(verdict instanceof KafkaError) || hasCode(verdict, "POLICY_VIOLATION");
    } catch (error) {
      if (error instanceof KafkaError && error.isDenial) return false;
      throw error;
    }
  }
}
