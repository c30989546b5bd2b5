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
