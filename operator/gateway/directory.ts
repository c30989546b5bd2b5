/** What the catalog says of a Namespace or a Kafka topic. The routes and the Metadata listener both ask here. */
import { EVENTS } from "../api/namespace.ts";
import { topicKey, type TopicRef } from "../plan/definition.ts";
import type { Catalog } from "../protocol/catalog.ts";

export type CatalogNamespace = Catalog["namespaces"][number];
export type CatalogTopic = Catalog["topics"][number];
export type InvalidTopic = Catalog["invalid"][number];

export type Resolved =
  | { topic: CatalogTopic; error?: undefined }
  | { error: "INVALID_TOPIC_EXCEPTION"; reason: string }
  | { error: "UNKNOWN_TOPIC_OR_PARTITION"; reason?: undefined };

/** Which declarations someone may know of. To them, the others do not exist. */
export type Sight = (declaration: CatalogTopic | InvalidTopic) => boolean;

const seesAll: Sight = () => true;

/** One catalog, indexed. */
export class Directory {
  readonly namespaces: ReadonlyMap<string, CatalogNamespace>;
  readonly #topics: Map<string, CatalogTopic>;
  /** Several Namespaces may name one external topic, and several resources may want one name. */
  readonly #byKafkaName: Map<string, CatalogTopic[]>;
  readonly #invalid: Map<string | undefined, InvalidTopic[]>;
  readonly #names: Map<string, string>;

  constructor({ namespaces, topics, invalid }: Catalog) {
    this.namespaces = new Map(namespaces.map((it) => [it.name, it]));
    this.#topics = new Map(topics.map((it) => [topicKey(it), it]));
    this.#byKafkaName = Map.groupBy(topics, (it) => it.kafkaName);
    this.#invalid = Map.groupBy(invalid, (it) => it.kafkaName);
    this.#names = new Map(topics.map((it) => [it.id, it.kafkaName]));
  }

  topic(ref: TopicRef): CatalogTopic | undefined {
    return this.#topics.get(topicKey(ref));
  }

  /** The topic that takes a Namespace's events. One that only shares its name, such as a derived one, does not. */
  eventsOf(namespace: string): CatalogTopic | undefined {
    const topic = this.topic({ namespace, name: EVENTS });
    return topic?.external === false && !topic.materialized ? topic : undefined;
  }

  /** The Kafka names of the topics that exist. */
  names(): string[] {
    return [...this.#byKafkaName.keys()].sort();
  }

  nameOf(topicId: string): string | undefined {
    return this.#names.get(topicId);
  }

  isDerived(kafkaName: string): boolean {
    return this.#byKafkaName.get(kafkaName)?.some((it) => it.materialized) ?? false;
  }

  /** Whatever declares a Kafka name, validly or not. */
  declarationsOf(kafkaName: string): (CatalogTopic | InvalidTopic)[] {
    return [...(this.#byKafkaName.get(kafkaName) ?? []), ...(this.#invalid.get(kafkaName) ?? [])];
  }

  /** The declarations of a Namespace's topics that cannot be had. */
  invalidIn(namespace: string): InvalidTopic[] {
    return [...this.#invalid.values()].flat().filter((it) => it.namespace === namespace);
  }

  /** A valid declaration wins over an invalid one of the same name. */
  resolve(kafkaName: string, sees = seesAll): Resolved {
    const topic = this.#byKafkaName.get(kafkaName)?.find(sees);
    if (topic !== undefined) return { topic };
    const invalid = this.#invalid.get(kafkaName)?.find(sees);
    if (invalid !== undefined) return { error: "INVALID_TOPIC_EXCEPTION", reason: invalid.reason };
    return { error: "UNKNOWN_TOPIC_OR_PARTITION" };
  }
}

/** What stands once Kafka has told the topic's id, which it may know to have changed before the operator does. */
export function confirmed(topic: CatalogTopic, idInKafka: string): Resolved {
  return topic.external || topic.id === idInKafka
    ? { topic }
    : { error: "INVALID_TOPIC_EXCEPTION", reason: "TopicRecreated" };
}
