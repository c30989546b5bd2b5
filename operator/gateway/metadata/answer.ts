/** What a Kafka client is told of topics: a broker's facts, for the catalog's topics only. */
import {
  topicError,
  type AskedTopic,
  type MetadataReply,
  type TopicReply,
} from "../../kafka/relay/metadata.ts";
import { confirmed, type Directory } from "../directory.ts";

const nameOf = (directory: Directory, { name, id }: AskedTopic): string | undefined =>
  name ?? directory.nameOf(id);

/** Which topics to ask a broker about. Null, for all, leaves it to omit those that the client may not see. */
export function namesToRelay(directory: Directory, asked: AskedTopic[] | null): string[] | null {
  const names = asked?.flatMap((topic) => nameOf(directory, topic) ?? []);
  return names ? [...new Set(names)].filter((name) => directory.resolve(name).error === undefined) : null;
}

export function answerFrom(
  directory: Directory,
  asked: AskedTopic[] | null,
  broker: MetadataReply,
): MetadataReply {
  const found = new Map(broker.topics.map((topic) => [topic.name, topic]));
  const answer = (topic: AskedTopic): TopicReply => {
    const name = nameOf(directory, topic);
    if (name === undefined) return topicError(topic, "UNKNOWN_TOPIC_ID");
    const [declared, inKafka] = [directory.resolve(name), found.get(name)];
    if (declared.error !== undefined) return topicError(topic, declared.error);
    if (inKafka === undefined) return topicError(topic, "UNKNOWN_TOPIC_OR_PARTITION");
    // Whoever asks by id, and may not see the topic, must not learn its name.
    if (inKafka.errorCode !== 0) return topic.name === null ? { ...inKafka, ...topic } : inKafka;
    if (topic.name === null) return inKafka.id === topic.id ? inKafka : topicError(topic, "UNKNOWN_TOPIC_ID");
    const { error } = confirmed(declared.topic, inKafka.id);
    return error === undefined ? inKafka : topicError(topic, error);
  };
  const distinct = asked && new Map(asked.map((topic) => [topic.name ?? `id ${topic.id}`, topic]));
  const topics = distinct
    ? Array.from(distinct.values(), answer)
    : broker.topics.map(answer).filter(({ errorCode }) => errorCode === 0);
  return { ...broker, topics };
}
