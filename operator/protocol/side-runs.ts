/**
 * The catalog lists further runs beside the one that fills a topic. Each has the topic's name and its role for an id,
 * and workers assign, fence and stop it like any other.
 *
 * `next` computes a table's new query into a staging topic. `difference` compares that with the table, and in the end
 * writes what differs. `replay` reads dead letters, and feeds them to the stages of the topic's own run.
 */
export type SideRole = "next" | "difference" | "replay";

/** No topic's name has it. */
const SEPARATOR = "@";

export const sideRunId = (kafkaName: string, role: SideRole): string => kafkaName + SEPARATOR + role;

export const isSideRun = (id: string): boolean => id.includes(SEPARATOR);

/** The Kafka name of the topic that a pipeline, or a side run, is for. */
export const topicOfRun = (id: string): string => id.split(SEPARATOR, 1)[0] ?? id;
