/** The checkpoint topic: where each task stands, and which run of each pipeline is the current one. */
import * as z from "zod";
import { Format } from "../runtime/format.ts";
import { describeError } from "../runtime/log.ts";
import { jsonRecord, type RecordContent } from "../runtime/record.ts";
import { CRASHES_PREFIX, CRASHES_TO_QUARANTINE, crashesFormat, type Crashes } from "./crashes.ts";
import { topicOfRun } from "./side-runs.ts";

export const counters = z.object({
  in: z.int(),
  out: z.int(),
  dropped: z.int(),
  dead: z.int(),
  lost: z.int(),
  late: z.int().optional(),
  nullKey: z.int().optional(),
  /** Records for which a join had no partner, and those among them that `dropped` counts too. */
  unmatched: z.int().optional(),
  unmatchedDropped: z.int().optional(),
  /** Dead letters that a replay has passed over. */
  skipped: z.int().optional(),
});

/** Which of the fields that the query reads no record has had so far. */
const fields = z.object({
  /** A digest of all that it reads. */
  of: z.string(),
  missing: z.array(z.object({ name: z.string(), records: z.int(), hint: z.string().optional() })).optional(),
});

/** The newest time in a partition so far, and the earliest one that was in the future. */
const seen = z.object({
  newest: z.int().optional(),
  // The first release stored any timestamp here. No clock will reach one so large, so nothing goes with it.
  ahead: z
    .number()
    .transform((time) => (Number.isSafeInteger(time) ? time : undefined))
    .optional(),
});

const state = z.object({
  /** The number of records that the task has written to its changelog. Local state with as many is current. */
  changes: z.int(),
  /** By side. */
  watermarks: z.array(z.int().nullable()),
  /** The earliest event time of a row that the state may still give, and how far before that its timestamp may be. */
  held: z.int().optional(),
  lead: z.int().optional(),
  /** Roughly the size of its keys and values, for the quota. */
  bytes: z.int().optional(),
  /** In base64, the key of the last partner with which the record at `position` has given its rows. */
  resumeAfter: z.string().optional(),
  /** The rest is for the status. The rows that it has yet to write, which count as lag. */
  owed: z.int().optional(),
  /** By side, the rows that it has been sent. */
  received: z.array(z.int()).optional(),
  /** How many of the last of those were late. */
  lateInARow: z.int().optional(),
  /** The partition or the derived topic that holds the least watermark back, while the state waits for it. */
  heldBy: z.string().optional(),
  /** What the step has noticed. The status shows each name's greatest value. */
  notes: z.record(z.string(), z.int()).optional(),
});

const taskError = z.object({
  reason: z.enum([
    "Halted",
    "SourceTruncated",
    "SourceUnreadable",
    "KafkaUnavailable",
    "KafkaDenied",
    "InvalidQuery",
    "StateUnavailable",
    "InternalError",
  ]),
  message: z.string(),
  /** Shown in place of `reason`, to whose list nothing can be added: the first release would refuse the checkpoint. */
  shownAs: z.string().optional(),
});

const checkpoint = z.object({
  /** The revision of the pipeline that the task last ran. */
  revision: z.string(),
  sourceId: z.string(),
  /** The next offset to read. */
  position: z.int(),
  counters,
  /** Of a task that reads a source. It has `eventTimes` only if they are not the timestamps. */
  timestamps: seen.optional(),
  eventTimes: seen.optional(),
  /** Of one that sends partials, how far its silence may have let time run. Without it, up to the clock. */
  horizon: z.int().optional(),
  fields: fields.optional(),
  /** How old, by its timestamp, the oldest record was when the task wrote it to the derived topic. */
  outputAgeMs: z.int().optional(),
  /** Of a task that reads a shuffle. */
  state: state.optional(),
  /** Stops the whole pipeline until its revision changes. */
  halt: taskError.optional(),
  /** Why the task is set aside, to be tried again. */
  trouble: taskError.optional(),
});

export type Counters = z.infer<typeof counters>;
export type Seen = z.infer<typeof seen>;
export type FieldsSeen = z.infer<typeof fields>;
export type TaskError = z.infer<typeof taskError>;
/** One that cannot be read is listed with the cause, so that nobody takes it for a task that has never run. */
export type Checkpoint = z.infer<typeof checkpoint> & { unreadable?: string };

const checkpointFormat = new Format("checkpoint", 1, checkpoint);
const runFormat = new Format("checkpoint", 1, z.object({ run: z.string() }));

/** The first release would give all of the record's rows again. It knows no `resumeAfter`, but it stops at a halt. */
const NOT_FOR_OLD_WORKERS: TaskError = {
  reason: "InternalError",
  shownAs: "WorkerTooOld",
  message:
    "A newer worker stopped among the rows of one record, and only such a worker can go on; upgrade all.",
};

function stamp(value: Checkpoint): object {
  const isSplit = value.state?.resumeAfter !== undefined;
  return checkpointFormat.stamp(isSplit ? { ...value, halt: value.halt ?? NOT_FOR_OLD_WORKERS } : value);
}

function parse(text: string): Checkpoint {
  const value = checkpointFormat.parse(text);
  return value.halt?.shownAs === NOT_FOR_OLD_WORKERS.shownAs ? { ...value, halt: undefined } : value;
}

export const noCounts = (): Counters => ({ in: 0, out: 0, dropped: 0, dead: 0, lost: 0 });

export function sumOfCounters(all: (Counters | undefined)[]): Counters {
  const sum: Counters = noCounts();
  for (const each of all)
    for (const name of Object.keys(each ?? {}) as (keyof Counters)[])
      sum[name] = (sum[name] ?? 0) + (each?.[name] ?? 0);
  return sum;
}

/** A task of a run. The stages are the query's sources, and then its stateful steps. */
export interface TaskRef {
  stage: number;
  partition: number;
}

interface RunRef {
  /** The pipeline's. */
  id: string;
  run: string;
}

/** A side run's are filed under its topic, so that they keep their keys if it comes to fill that. */
export function checkpointRecord(
  { id, run }: RunRef,
  { stage, partition }: TaskRef,
  value: Checkpoint | null,
  now: number,
): RecordContent {
  return jsonRecord(`${topicOfRun(id)}/${run}/${stage}/${partition}`, value && stamp(value), now);
}

/** Names the current run, or none. A worker whose catalog is out of date learns from this not to revive an old one. */
export function currentRunRecord(pipeline: string, run: string | null, now: number): RecordContent {
  return jsonRecord(pipeline, run === null ? null : runFormat.stamp({ run }), now);
}

/** The checkpoint topic's latest values. */
export class CheckpointTable {
  /** By run, then stage, then partition. */
  readonly #runs = new Map<string, Map<number, Checkpoint>[]>();
  readonly #currentRuns = new Map<string, string>();
  readonly #crashes = new Map<string, Crashes>();

  isCurrent({ id, run }: RunRef): boolean {
    return this.#currentRuns.get(id) === run;
  }

  /** The workers that have died under any revision of the pipeline. */
  crashesOf(pipeline: string): Crashes | undefined {
    return this.#crashes.get(pipeline);
  }

  isQuarantined({ id, revision }: { id: string; revision: string }): boolean {
    const crashes = this.#crashes.get(id);
    return crashes?.revision === revision && crashes.count >= CRASHES_TO_QUARANTINE;
  }

  /** By partition. */
  of(run: string, stage = 0): ReadonlyMap<number, Checkpoint> {
    return this.#runs.get(run)?.[stage] ?? new Map();
  }

  /** Every task of the run that has a checkpoint, in order. */
  tasksOf(run: string): (TaskRef & Checkpoint)[] {
    return (this.#runs.get(run) ?? []).flatMap((tasks, stage) =>
      [...tasks]
        .sort(([a], [b]) => a - b)
        .map(([partition, checkpoint]) => ({ ...checkpoint, stage, partition })),
    );
  }

  /** Takes in one record. Returns the pipeline's id if more than a position or a count has changed. */
  apply(key: string, text: string | null): string | undefined {
    const [pipeline = "", run, stage, partition] = key.split("/");
    if (key.startsWith(CRASHES_PREFIX)) {
      const id = key.slice(CRASHES_PREFIX.length);
      setOrDelete(this.#crashes, id, text, (text) => crashesFormat.parse(text));
      return topicOfRun(id);
    }
    if (run === undefined) {
      setOrDelete(this.#currentRuns, pipeline, text, (text) => runFormat.parse(text).run);
      return undefined;
    }
    const stages = this.#runs.get(run) ?? [];
    const tasks = (stages[Number(stage)] ??= new Map<number, Checkpoint>());
    const before = tasks.get(Number(partition));
    const after = text === null ? undefined : readOrExplain(text);
    if (after === undefined) tasks.delete(Number(partition));
    else tasks.set(Number(partition), after);
    if (stages.every(({ size }) => size === 0)) this.#runs.delete(run);
    else this.#runs.set(run, stages);
    return statusOf(before) === statusOf(after) ? undefined : pipeline;
  }
}

/** What cannot be read counts as absent, which concerns one pipeline alone. */
function setOrDelete<Value>(
  map: Map<string, Value>,
  key: string,
  text: string | null,
  read: (text: string) => Value,
): void {
  map.delete(key);
  try {
    if (text !== null) map.set(key, read(text));
  } catch {
    // It stays absent.
  }
}

function readOrExplain(text: string): Checkpoint {
  try {
    return parse(text);
  } catch (error) {
    const unreadable = describeError(error).replace(/\s+/g, " ").slice(0, 300);
    return { revision: "", sourceId: "", position: 0, counters: noCounts(), unreadable };
  }
}

function statusOf({ revision, halt, trouble, unreadable }: Partial<Checkpoint> = {}): string {
  return [revision, halt?.message, trouble?.message, unreadable].join();
}
