/** The checkpoint topic: where each task stands, and which run of each pipeline is the current one. */
import { z } from "zod";
import { Format } from "../runtime/format.ts";
import { jsonRecord, type RecordContent } from "../runtime/record.ts";

const counters = z.object({ in: z.int(), out: z.int(), dropped: z.int(), dead: z.int(), lost: z.int() });

const setback = z.object({
  reason: z.enum([
    "Halted",
    "SourceTruncated",
    "SourceUnreadable",
    "KafkaUnavailable",
    "KafkaDenied",
    "InvalidQuery",
    "InternalError",
  ]),
  message: z.string(),
});

const checkpoint = z.object({
  /** The revision of the pipeline that the task last ran. */
  revision: z.string(),
  sourceId: z.string(),
  /** The next offset to read. */
  position: z.int(),
  counters,
  /** Stops the whole pipeline until its revision changes. */
  halt: setback.optional(),
  /** Why the task is set aside, to be tried again. */
  trouble: setback.optional(),
});

export type Counters = z.infer<typeof counters>;
export type Setback = z.infer<typeof setback>;
export type Checkpoint = z.infer<typeof checkpoint>;

const checkpointFormat = new Format("checkpoint", 1, checkpoint);
const runFormat = new Format("checkpoint", 1, z.object({ run: z.string() }));

export const noCounts = (): Counters => ({ in: 0, out: 0, dropped: 0, dead: 0, lost: 0 });

/** A stateless pipeline has one stage. */
const STAGE = 0;

interface RunRef {
  /** The pipeline's. */
  id: string;
  run: string;
}

export function checkpointRecord(
  { id, run }: RunRef,
  partition: number,
  value: Checkpoint | null,
  now: number,
): RecordContent {
  return jsonRecord(`${id}/${run}/${STAGE}/${partition}`, value && checkpointFormat.stamp(value), now);
}

/** Names the current run, or none. A worker whose catalog is out of date learns from this not to revive an old one. */
export function currentRunRecord(pipeline: string, run: string | null, now: number): RecordContent {
  return jsonRecord(pipeline, run === null ? null : runFormat.stamp({ run }), now);
}

/** The checkpoint topic's latest values. */
export class CheckpointTable {
  readonly #runs = new Map<string, Map<number, Checkpoint>>();
  readonly #currentRuns = new Map<string, string>();

  isCurrent({ id, run }: RunRef): boolean {
    return this.#currentRuns.get(id) === run;
  }

  /** By partition. */
  of(run: string): ReadonlyMap<number, Checkpoint> {
    return this.#runs.get(run) ?? new Map();
  }

  /** Takes in one record. Returns the pipeline's id if more than a position or a count has changed. */
  apply(key: string, text: string | null): string | undefined {
    const [pipeline = "", run, , partition] = key.split("/");
    if (run === undefined) {
      if (text === null) this.#currentRuns.delete(pipeline);
      else this.#currentRuns.set(pipeline, runFormat.parse(text).run);
      return undefined;
    }
    const tasks = this.#runs.get(run) ?? new Map<number, Checkpoint>();
    const before = tasks.get(Number(partition));
    const after = text === null ? undefined : checkpointFormat.parse(text);
    if (after === undefined) tasks.delete(Number(partition));
    else tasks.set(Number(partition), after);
    if (tasks.size === 0) this.#runs.delete(run);
    else this.#runs.set(run, tasks);
    return standingOf(before) === standingOf(after) ? undefined : pipeline;
  }
}

function standingOf(checkpoint: Checkpoint | undefined): string {
  return [checkpoint?.revision, checkpoint?.halt?.message, checkpoint?.trouble?.message].join();
}
