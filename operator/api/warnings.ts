import * as z from "zod";

/** Every reason that a warning can carry. The reference in docs/ is generated from this table. */
export const WARNINGS = {
  FieldNeverSeen: {
    means: "The query reads a field that no record has had, so it is NULL in every row.",
    remedy: "Correct the name. The warning goes by itself once a record has the field.",
  },
  EventTimeInSeconds: {
    means: "`eventTime` gives times in early 1970, which look like seconds and are read as milliseconds.",
    remedy: "Multiply it by 1000, and raise `rebuild`.",
  },
  RetentionTooShort: {
    means: "The topic was given records older than its `retention.ms`, which Kafka may delete at once.",
    remedy: "Raise `retention.ms`, and then `rebuild`.",
  },
  WindowOutlastsSource: {
    means: "A window is longer than its source's retention, so a new run cannot see the whole of one.",
    remedy: "Raise the source's `retention.ms` to the window's size or more.",
  },
  CompactedSource: {
    means:
      "The query aggregates or joins a compacted topic as a stream, so each version of a key counts until Kafka removes it. Or `AsOf` needs versions that compaction removes.",
    remedy:
      "Set `table: true` on the topic, or say in `read` what is meant. For `AsOf`, use a topic that is not compacted.",
  },
  RevisionsAsRows: {
    means:
      "The query reads a topic with `emit: Updates` as a stream, so each revision of a row counts as another row.",
    remedy: "Do as the message says: raise `rebuild`, or give the source `emit: Final`.",
  },
  DuplicateKey: {
    means: "Two live rows of a table have one key, so the topic shows only the greater by bytes.",
    remedy: "Set `key` to what tells the rows apart, or remove it, and raise `rebuild`.",
  },
  UnknownTopic: {
    means:
      "An entry in `access` names a topic that the Namespace neither has nor may read, so it grants nothing there.",
    remedy: "Correct the name. The warning goes by itself once the topic is declared, or shared.",
  },
} as const satisfies Record<string, { means: string; remedy: string }>;

export type WarningReason = keyof typeof WARNINGS;

/** What is allowed and probably a mistake. Its message holds no figure that moves, since each new text is an Event. */
export interface Warning {
  reason: WarningReason;
  message: string;
}

const REASONS = Object.keys(WARNINGS) as WarningReason[];

export const ignoreWarnings = z
  .array(z.enum(REASONS))
  .max(64)
  .optional()
  .describe("The reasons of warnings that are no mistake here.");
