import { Cluster } from "../../kafka/cluster.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import type { KafkaSettings } from "../../kafka/settings.ts";
import { addresses } from "../flag-values.ts";
import { settingsOf } from "../settings.ts";
import { complain } from "../terminal.ts";
import { TopicReader } from "./topic-reader.ts";

/** Gives a reader of a topic, or why Kafka shows none of that name. */
export type OpenTopic = (kafkaName: string) => Promise<TopicReader | Error>;

/** From the roles' own `--kafka-*` settings. */
export function kafkaSettingsOf(flags: object): KafkaSettings {
  const { KAFKA_BOOTSTRAP } = process.env;
  const fallback =
    !("kafkaBootstrap" in flags) && KAFKA_BOOTSTRAP ? { kafkaBootstrap: addresses(KAFKA_BOOTSTRAP) } : {};
  return settingsOf({ ...flags, ...fallback }).kafka;
}

/** Connects for as long as `use` runs. */
export async function withKafka(flags: object, use: (open: OpenTopic) => Promise<void>): Promise<void> {
  const cluster = new Cluster(kafkaSettingsOf(flags));
  const open: OpenTopic = async (kafkaName) => {
    const [found] = await cluster.describe([kafkaName]);
    if (found !== undefined && !(found instanceof KafkaError))
      return new TopicReader(cluster, kafkaName, found, complain);
    if (found?.isDenial) return denial(kafkaName);
    if (found && !hasCode(found, "UNKNOWN_TOPIC_OR_PARTITION", "INVALID_TOPIC_EXCEPTION")) throw found;
    return new Error(`Kafka has no topic ${kafkaName}.`);
  };
  try {
    await use(open);
  } catch (error) {
    throw error instanceof KafkaError && error.isDenial && error.topic !== undefined
      ? denial(error.topic)
      : error;
  } finally {
    cluster.connections.close();
  }
}

function denial(kafkaName: string): Error {
  return new Error(
    `Kafka does not let this login read ${kafkaName}; use a principal from the Namespace's access.`,
  );
}
