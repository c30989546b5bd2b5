/**
 * Topic configs under which no transaction can work. The broker holds a transaction's marker to the topic's limits
 * like any record, and a transaction whose marker is refused can neither commit nor abort.
 */
import { DEAD_LETTERS } from "./namespace.ts";

/** A marker takes 78 bytes, and a batch of one record about 70 before its key and value. */
const MIN_OUTPUT_BYTES = 128;
/** The headers that say where a dead letter is from, and why, take several hundred. */
const MIN_DEAD_LETTER_BYTES = 512;
/** The broker stamps a marker, and reads its clock again to check it. So a marker can be old, but never ahead. */
const MIN_AGE_MS = 100;

const SIZES = ["max.message.bytes", "segment.bytes"];
const AGES = ["message.timestamp.before.max.ms", "message.timestamp.difference.max.ms"];
const TIMESTAMP_TYPE = "message.timestamp.type";

/** The configs that `refusesTransactions` reads. */
export const MARKER_CONFIGS = [...SIZES, ...AGES, TIMESTAMP_TYPE];

/** Why workers must not write to a topic with this config, and the remedy. A config that is not given sets no limit. */
export function refusesTransactions(topicName: string, config: Record<string, string>): string | undefined {
  const minBytes = topicName.endsWith(DEAD_LETTERS) ? MIN_DEAD_LETTER_BYTES : MIN_OUTPUT_BYTES;
  const ages = config[TIMESTAMP_TYPE] === "LogAppendTime" ? [] : AGES;
  const floors = [
    ...SIZES.map((name) => ({ name, least: minBytes })),
    ...ages.map((name) => ({ name, least: MIN_AGE_MS })),
  ];
  const broken = floors.find(({ name, least }) => Number.parseFloat(config[name] ?? "") < least);
  return (
    broken &&
    `With ${broken.name} at ${config[broken.name] ?? ""}, Kafka would refuse Millrace's records or transaction markers ` +
      `on ${topicName}; set it to ${broken.least} or more.`
  );
}
