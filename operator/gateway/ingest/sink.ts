import { TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import type { Cluster } from "../../kafka/cluster.ts";
import { KafkaError } from "../../kafka/errors.ts";
import { Leaders } from "../../kafka/leaders.ts";
import { Appender, mayPass } from "../../kafka/producer/appender.ts";
import { LIMIT_CONFIGS, limitsOf, type TopicLimits } from "../../protocol/topics.ts";
import { retry } from "../../runtime/backoff.ts";
import type { RecordContent } from "../../runtime/record.ts";
import type { Clock } from "../../runtime/time.ts";
import { partitionForKey } from "../../stream/murmur2.ts";
import { inKafkaTime } from "../deadline.ts";
import type { CatalogTopic } from "../directory.ts";
import { unavailable } from "../http/refusal.ts";
import type { Admission } from "./read-events.ts";

const LIMITS_MAX_AGE_MS = 10_000;
const LOOKUP_RETRY_MS = 2000;

/** Writes events to the topics that take them. */
export class EventSink {
  readonly #admin: TopicAdmin;
  readonly #leaders: Leaders;
  readonly #appender: Appender;
  readonly #clock: Clock;
  /** By the catalog's entry, so a new catalog, which an edited config brings, has them read again. */
  readonly #limits = new WeakMap<CatalogTopic, { limits: Promise<TopicLimits>; askedAt: number }>();
  #turn = 0;

  constructor(cluster: Cluster, clock: Clock) {
    this.#admin = new TopicAdmin(cluster);
    this.#leaders = new Leaders(cluster);
    this.#appender = new Appender(this.#leaders);
    this.#clock = clock;
  }

  /** What a record must meet. One that does not would fail the whole batch, and other requests with it. */
  limitsOf(topic: CatalogTopic): Promise<TopicLimits> {
    const known = this.#limits.get(topic);
    if (known !== undefined && performance.now() - known.askedAt < LIMITS_MAX_AGE_MS) return known.limits;
    const limits = inKafkaTime(retry(LOOKUP_RETRY_MS, mayPass, () => this.#lookUp(topic)));
    this.#limits.set(topic, { limits, askedAt: performance.now() });
    limits.catch(() => this.#limits.delete(topic));
    return limits;
  }

  /** Resolves, with their number, once Kafka has acknowledged the records that `read` returns. */
  async write(topic: CatalogTopic, read: (admission: Admission) => RecordContent[]): Promise<number> {
    const limits = await this.limitsOf(topic);
    if (this.#appender.isBacklogged(topic))
      throw unavailable(
        `Too many batches are waiting for ${topic.kafkaName}, whose max.message.bytes may be too low`,
      );
    const records = read({ limits, now: this.#clock() });
    const [{ partitions }, count] = [topic, records.length];
    if (count === 0) return count;
    const forKeyless = this.#turn++ % partitions;
    const partitionOf = ({ key }: RecordContent): number =>
      key.isNull ? forKeyless : partitionForKey(key, partitions);
    // Not awaited: the records would outlive the wait for Kafka, and collecting them then costs more than parsing.
    return this.#appender.append(topic, records, partitionOf, limits.maxMessageBytes).then(() => count);
  }

  async #lookUp({ kafkaName: name, id }: CatalogTopic): Promise<TopicLimits> {
    await this.#leaders.confirm(name, id);
    const configs = await this.#admin.configs({ name, keys: LIMIT_CONFIGS });
    if (configs instanceof KafkaError) throw configs;
    return limitsOf(configs.effective);
  }
}
