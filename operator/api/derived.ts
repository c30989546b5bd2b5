/** The two kinds that fill a topic from another: MaterializedTopic and Subscription. */
import * as z from "zod";
import { DURATION } from "./duration.ts";
import {
  deletionPolicy,
  duration,
  immutable,
  label,
  ownedTopicFields,
  partitions,
  rules,
  sql,
  topicName,
} from "./fields.ts";
import { encodingFields } from "./formats.ts";
import { ignoreWarnings } from "./warnings.ts";

const DEFAULT_PATIENCE = "10s";

const START =
  /^(Earliest|Latest|[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?([Zz]|[+-][0-9]{2}:[0-9]{2}))$/;

export const tombstones = z.enum(["Drop", "Forward"]);
export const match = z.enum(["All", "First"]);
export const emit = z.enum(["Updates", "Final"]);
export const lookup = z.enum(["Latest", "AsOf"]);
export const calendar = z.enum(["Day", "Week", "Month", "Quarter", "Year"]);
export const onError = z.enum(["DeadLetter", "Halt"]);

const namespace = label
  .meta(rules(["self == oldSelf", "namespace is immutable"]))
  .describe("The Millrace Namespace that owns the result. Immutable.");

const join = z.object({
  before: duration.optional().describe("How much earlier than the left record a right one may be."),
  after: duration.optional().describe("How much later than the left record a right one may be."),
  match: match.default("All").describe("Every partner, or only the earliest."),
  table: lookup
    .optional()
    .describe("Which version of a table's row a stream's row meets. Defaults to Latest."),
});

const commonFields = {
  read: z
    .record(z.string(), z.enum(["Stream", "Table"]))
    .optional()
    .describe("For a source, by alias or topic, how to read it. Defaults to what its topic is."),
  key: sql.optional().describe("An SQL expression for the output's key. Defaults to the input's key."),
  deleteWhen: sql
    .optional()
    .describe(
      "An SQL condition. Where it holds, a tombstone is written under the key. Judged before the filter.",
    ),
  tombstones: tombstones
    .optional()
    .describe(
      "What to do with a tombstone. By default it passes unless the filter or the key reads the value.",
    ),
  topic: z
    .object({
      name: topicName.optional().describe("Defaults to the resource's name, with _ for each -. Immutable."),
      partitions: partitions.describe("Defaults to the source's count at creation. It can only grow."),
      ...ownedTopicFields,
      ...encodingFields,
      table: z
        .boolean()
        .optional()
        .describe("Whether its readers take it for a table, though the query gives a stream."),
    })
    .meta(rules(immutable("name"), immutable("kafkaName")))
    .prefault({})
    .describe("The topic to fill."),
  startFrom: z
    .string()
    .max(64)
    .regex(START)
    .default("Earliest")
    .describe("Where a new run starts reading: Earliest, Latest, or an RFC 3339 time."),
  onError: onError
    .default("DeadLetter")
    .describe(
      "Whether a record that cannot be handled goes to dead_letters, or stops the pipeline before it.",
    ),
  rebuild: z.int().min(0).default(0).describe("Raise it to compute the topic again."),
  updateStrategy: z
    .enum(["Recreate", "Replace"])
    .optional()
    .describe(
      "Recreate, the default, empties the topic when rebuild is raised. Replace computes a new run beside the old, and never empties it.",
    ),
  followRebuilds: z.boolean().optional().describe("Rebuild by itself after a source has."),
  replay: z
    .int()
    .min(0)
    .optional()
    .describe("Raise it to put this run's dead letters through the pipeline again."),
  deletionPolicy: deletionPolicy.describe(
    "What deleting this resource does. Release keeps the topic, and gives up the claim, the offsets and the state.",
  ),
  suspend: z.boolean().default(false).describe("Stop the pipeline. It resumes where it stopped."),
  ignoreWarnings,
};

export const materializedTopicSpec = z
  .object({
    namespace,
    query: sql.describe("A PostgreSQL SELECT over topics of this Namespace, or namespace.topic of another."),
    join: join
      .optional()
      .describe("How each JOIN treats time. Two streams need before, after or both; the other is 0s."),
    joins: z
      .record(z.string(), join)
      .optional()
      .describe("In place of join, for the JOIN that brings in this alias."),
    window: z
      .object({
        size: duration.optional().describe("The length of each window. Give size, gap or calendar."),
        advance: duration.optional().describe("How far apart windows start. Defaults to size."),
        gap: duration.optional().describe("For sessions: the longest silence within one."),
        calendar: calendar
          .optional()
          .describe("For windows that follow the calendar. A week starts on Monday."),
        timeZone: z
          .string()
          .max(64)
          .optional()
          .describe("The calendar's, such as Europe/Berlin. Defaults to UTC."),
        emit: emit.default("Updates").describe("Every change, or one row at the close."),
        retain: duration
          .optional()
          .describe(
            "Over a table: for how long after its end a window follows changes. Defaults to for ever.",
          ),
      })
      .optional()
      .describe("The windows of a GROUP BY."),
    deduplicate: z
      .object({
        by: z.array(sql).min(1).max(32).describe("The SQL expressions that identify a record."),
        within: duration.describe("How long a repeat is recognised."),
      })
      .optional()
      .describe("Keep only the first of each record. It runs after WHERE and before any window."),
    eventTime: z
      .record(z.string(), sql)
      .optional()
      .describe(
        "For each source, by alias or topic, an SQL expression for its time: RFC 3339 or epoch milliseconds. Defaults to the record's timestamp.",
      ),
    grace: duration
      .default(DEFAULT_PATIENCE)
      .describe("How far out of order a record may come within its partition."),
    idleAfter: z
      .string()
      .max(64)
      .regex(new RegExp(`^Never$|${DURATION.source}`))
      .default(DEFAULT_PATIENCE)
      .describe("How long a silent partition holds time back, or Never."),
    ...commonFields,
  })
  .describe("The query, and the topic that it fills.");

export const subscriptionSpec = z
  .object({
    namespace,
    source: z
      .object({
        namespace: label
          .optional()
          .describe("The Namespace that owns the topic. Defaults to the subscriber's."),
        topic: topicName.describe("The topic's name in that Namespace."),
      })
      .describe("The topic to read."),
    filter: sql.optional().describe("An SQL condition that a record must meet."),
    select: sql.optional().describe("An SQL select list. Without it, the value's bytes pass unchanged."),
    ...commonFields,
  })
  .describe("The slice of a topic to deliver, and the topic to deliver it to.");

export type MaterializedTopicSpec = z.infer<typeof materializedTopicSpec>;
export type SubscriptionSpec = z.infer<typeof subscriptionSpec>;
export type DerivedSpec = MaterializedTopicSpec | SubscriptionSpec;
