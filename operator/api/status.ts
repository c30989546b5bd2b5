import * as z from "zod";
import { topicFormats } from "./formats.ts";
import { runFingerprint } from "./run-fingerprint.ts";

const count = z.int().meta({ format: "int64" });

const condition = z.object({
  type: z.string().describe("Ready, Reconciling, Stalled or WriteProtected."),
  status: z.enum(["True", "False", "Unknown"]).describe("Whether the condition holds."),
  reason: z.string().describe("One word from a closed set, for programs."),
  message: z.string().describe("The fact and the remedy, for people."),
  observedGeneration: count.optional().describe("The generation that this condition describes."),
  lastTransitionTime: z.string().meta({ format: "date-time" }).describe("When the status last changed."),
});

const commonFields = {
  // With no such default, Helm would take a resource that the operator has not yet seen for ready.
  observedGeneration: count
    .default(-1)
    .describe("The generation that this status describes; -1 before the first."),
  conditions: z
    .array(condition)
    .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] })
    .optional()
    .describe(
      "Ready carries the reason in every case. Reconciling clears by itself; Stalled needs a person.",
    ),
  lastHandledReconcileAt: z
    .string()
    .optional()
    .describe("The value of the annotation millrace.dev/reconcile-at that was last acted on."),
};

const warnings = z
  .array(
    z.object({
      reason: z.string().describe("One word from a closed set, which spec.ignoreWarnings can name."),
      message: z.string().describe("The fact and the remedy, for people."),
    }),
  )
  .optional()
  .describe("What is allowed and probably a mistake. It never affects Ready.");

const time = z.string().meta({ format: "date-time" });

const records = z.object({
  in: count.describe("Records read."),
  out: count.describe("Records written."),
  filtered: count.describe("Records left out by a condition, as repeats or as tombstones."),
  unmatched: count.describe(
    "Left records for which a join had no partner, and records whose join key is NULL.",
  ),
  late: count.describe("Dead letters for records that came after their watermark."),
});

const watermark = z.object({
  time: time.optional().describe("As of the last change of another figure. Absent until time has begun."),
  heldBy: z.string().optional().describe("The partition, or the derived topic, that holds it back."),
});

const stage = z.object({
  kind: z.string().describe("source, or a kind of step."),
  inputs: z.array(z.int()).optional().describe("The stages whose rows it gets, by their place in this list."),
  topic: z.string().describe("The Kafka topic that it reads: a source, or a shuffle."),
  lag: count
    .optional()
    .describe("Offsets of that topic that are not yet processed, and rows that the step has yet to write."),
  records: records.describe("Its own rows. What it passes on counts once the next stage has it."),
  deadLetters: count.describe("Its dead letters."),
  lateInARow: count.optional().describe("How many of its last rows were late."),
  stateBytes: count.optional().describe("Roughly the size of its state on the workers' disks."),
  watermark: watermark.optional().describe("How far event time has come for it."),
  oldestWaiting: time
    .optional()
    .describe("The start of its first open window, or its oldest open left record's time."),
  notes: z.record(z.string(), count).optional().describe("What the step has noticed, for millrace explain."),
});

const topicFields = {
  kafkaName: z.string().describe("The topic's name in Kafka."),
  id: z.string().describe("Kafka's id of the topic."),
  partitions: z.int().describe("The number of partitions."),
  holds: z
    .enum(["Table", "Updates"])
    .optional()
    .describe("Table, or Updates for a window's revised rows. Absent for a stream."),
  format: topicFormats.shape.format.describe("How its values are encoded. Absent for JSON."),
  keyFormat: topicFormats.shape.keyFormat.describe("How its keys are encoded. Absent for text."),
  envelope: topicFormats.shape.envelope.describe("What its rows are wrapped in."),
  schemaId: z
    .int()
    .optional()
    .describe("The registry's id of the schema that was last registered for its values."),
  keySchemaId: z.int().optional().describe("The same for its keys."),
};

const pinnedSource = z.object({
  namespace: z.string().describe("The Namespace that owns it."),
  name: z.string().describe("Its name there."),
  holds: topicFields.holds,
  format: topicFields.format,
  keyFormat: topicFields.keyFormat,
  envelope: topicFields.envelope,
  since: z.enum(["Rebuilt", "Recreated"]).optional().describe("What has befallen it since the run began."),
});

const fingerprint = runFingerprint.extend({
  generation: count.describe("The generation that it runs."),
  rebuild: z.int().describe("The value of spec.rebuild that it began with."),
  replay: z.int().describe("The last value of spec.replay that it has taken up."),
  state: z
    .enum(["Rebuilding", "Void"])
    .optional()
    .describe("Void if its topic or its checkpoints were lost. Absent while it is whole."),
  sources: z.array(pinnedSource).describe("The topics that it reads."),
});

export const namespaceStatus = z.object({
  ...commonFields,
  warnings,
  prefix: z.string().optional().describe("What the Kafka names of this Namespace's topics start with."),
  topics: z
    .array(z.object({ name: z.string().describe("The topic's name in this Namespace."), ...topicFields }))
    .optional()
    .describe("The topics that this Namespace declares and that exist."),
  retainedTopics: z
    .array(
      z.object({ name: z.string().describe("The name that it had here."), kafkaName: topicFields.kafkaName }),
    )
    .optional()
    .describe("The topics that nothing declares any more, and that this Namespace still holds."),
  users: z
    .array(
      z.object({
        name: z.string().describe("The user's name in this Namespace."),
        principal: z.string().describe("What ACLs call it."),
        secretName: z.string().describe("The Secret with its login."),
      }),
    )
    .optional()
    .describe("The users that have a login."),
  fingerprint: fingerprint
    .optional()
    .describe("That of the run which fills detected_events. millrace diff reads it."),
});

const replacement = z.object({
  run: z.string().describe("The new run. Its dead letters have this in the header millrace-run."),
  phase: z.enum(["CatchingUp", "HandingOver"]).describe("Until HandingOver, undoing the edit discards it."),
  lag: count.optional().describe("Offsets that it has yet to process."),
  records: records.optional().describe("What has become of the records that it has read."),
  deadLetters: count.optional().describe("Its dead letters."),
  differences: count.optional().describe("The keys under which the topic differs from its rows so far."),
});

const replay = z.object({
  completed: z.int().describe("The last value of spec.replay that has been carried out."),
  remaining: count.optional().describe("While one is under way, the offsets of dead_letters yet to be read."),
  replayed: count.describe("This run's dead letters that went through the pipeline again."),
  skipped: count.describe(
    "Those that hold no whole record without effect, or that a newer row has overtaken.",
  ),
});

export const derivedStatus = z.object({
  ...commonFields,
  warnings,
  run: z
    .string()
    .optional()
    .describe("The present run. Its dead letters have this in the header millrace-run."),
  topic: z.object(topicFields).optional().describe("The topic that the pipeline fills."),
  lag: count.optional().describe("Offsets of the sources, and of any shuffles, that are not yet processed."),
  deadLetters: count.optional().describe("Records sent to the Namespace's dead_letters topic in this run."),
  lostRecords: count
    .optional()
    .describe("Offsets that the source dropped before they were read. Absent if none."),
  records: records.optional().describe("What has become of the records in this run."),
  watermark: watermark.optional().describe("How far event time has come, where the query keeps time."),
  stages: z
    .array(stage)
    .optional()
    .describe("The sources, and then the stateful steps. millrace explain shows them."),
  replacement: replacement.optional().describe("The run that is computed beside the present one."),
  replay: replay.optional().describe("What spec.replay has done in this run."),
  fingerprint: fingerprint
    .optional()
    .describe("What the next edit is compared with. millrace diff reads it."),
});

export type Condition = z.infer<typeof condition>;
export type StageStatus = z.infer<typeof stage>;
export type Status = z.infer<typeof namespaceStatus> & z.infer<typeof derivedStatus>;

/** The part of a status that a kind provides. The reconcile loop writes the rest. */
export type StatusFields = Omit<Status, keyof typeof commonFields>;
