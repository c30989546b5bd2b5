/** Topics as the roles tell each other of them. */
import * as z from "zod";

export const kafkaTopic = z.object({ kafkaName: z.string(), id: z.string(), partitions: z.int() });

/** What a record must meet for the topic to take it. */
export const topicLimits = z.object({
  maxMessageBytes: z.number(),
  compacted: z.boolean(),
  maxAheadMs: z.number().optional(),
  maxBehindMs: z.number().optional(),
});

/** The topics of one stateful step. They have the same partitions. */
export const stepTopics = z.object({ shuffle: kafkaTopic, changelog: kafkaTopic });

export type KafkaTopic = z.infer<typeof kafkaTopic>;
export type TopicLimits = z.infer<typeof topicLimits>;
export type StepTopics = z.infer<typeof stepTopics>;

/** The largest row that a stateful step takes. */
export const MAX_SHUFFLED_BYTES = 8 * 1024 * 1024;
/** How long a changelog keeps its tombstones. Local state that is older cannot catch up from it. */
export const TOMBSTONE_RETENTION_MS = 86_400_000;
