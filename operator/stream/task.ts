import type { Definition } from "../plan/definition.ts";
import { noCounts, type Checkpoint, type Counters, type TaskError } from "../protocol/checkpoint.ts";
import type { Span } from "../runtime/bytes.ts";
import { SourceRecord } from "../runtime/record.ts";
import { budget } from "../sql/budget.ts";
import type { Fault } from "./admission.ts";
import type { Rejection } from "./dead-letter.ts";

/** What the tasks of one pipeline share. */
export interface PipelineContext {
  /** Once set, none of them takes another record. */
  halt: (TaskError & { task: Task; topic?: string; offset?: number }) | undefined;
  readonly onError: Definition["onError"];
  /** Whether a commit may fall among the rows of one record. The first release cannot go on from there. */
  splitsRecords: boolean;
  /** Whether a source's tasks may send partials, which the first release cannot read. */
  combines: boolean;
  /** `source` is the place of the record's topic in the query. */
  topicOf(source: number): string;
  /** What to add to a fault's message. */
  hintFor(fault: Fault, source: number, record: SourceRecord): string;
  reject(rejection: Omit<Rejection, "resource">): void;
  /** Whether all that a record of `source` does in `stage` would be done by reading it again. */
  isReplayable(stage: number, source: number, record: SourceRecord): boolean;
}

/** What a task restores from its checkpoint. */
export type Progress = Omit<Checkpoint, "revision" | "sourceId" | "halt" | "trouble" | "unreadable">;

export const PROVENANCE = { usual: 0, failed: 1, replayed: 2 } as const;
type Provenance = (typeof PROVENANCE)[keyof typeof PROVENANCE];

/** Unwinds a task to before the record that halts it. So a task changes its state only after it has emitted. */
class Halt extends Error {}

/** Unwinds work that has outlasted its slice, and has noted how far it came. */
export const PAUSE = new Error("The slice is over.");

/** One stage of a pipeline on one partition of that stage's topic. */
export abstract class Task {
  readonly context: PipelineContext;
  /** The stage's number. */
  abstract readonly stage: number;
  readonly partition: number;
  /** The next offset to process. */
  position: number;
  readonly counters: Counters;
  now = 0;
  /** The event time of the row that is being passed on, or why it has none. */
  time: number | Fault = 0;
  /** Whether it has begun the record at `position`, which it must be given again. */
  isMidRecord = false;
  /** What a table is told of the record that is being passed on: that it stands for a dead letter, or is one replayed. */
  provenance: Provenance = PROVENANCE.usual;
  /** What its costly records have taken since this was last reset, in the budget's units. */
  work = 0;
  /** The end of the partition that it reads, as far as is known. */
  sourceEnd: number;
  /** Offered each row on its way to a shuffle. Returns whether the row will go there as part of a partial. */
  combine: ((id: Span, time: number) => boolean) | undefined;
  #outputAgeMs: number;

  constructor(context: PipelineContext, partition: number, { position, counters, outputAgeMs }: Progress) {
    this.#outputAgeMs = outputAgeMs ?? 0;
    this.context = context;
    this.partition = partition;
    this.position = this.sourceEnd = position;
    this.counters = { ...noCounts(), ...counters };
  }

  /** No row with an earlier event time will leave this task. */
  abstract get outputWatermark(): number;

  /** Roughly the memory that `seal` would free. */
  abstract readonly unsealedBytes: number;

  /** Gives up a slice of what it keeps in memory. Before each commit, call it until it returns true. */
  abstract seal(now: number): boolean;

  protected abstract handle(): void;

  /** Handles the current record of the stage's row, and moves past it unless it pauses or the pipeline halts. */
  process(offset: number, now: number): void {
    this.now = now;
    this.position = offset;
    budget.renew();
    try {
      this.handle();
      this.position = offset + 1;
      this.isMidRecord = false;
    } catch (error) {
      if (error === PAUSE) this.isMidRecord = true;
      else if (!(error instanceof Halt)) throw error;
    }
  }

  save(): Progress {
    return {
      position: this.position,
      counters: { ...this.counters },
      outputAgeMs: this.#outputAgeMs || undefined,
    };
  }

  /** Accounts for records written to the derived topic, of which the oldest has this timestamp. */
  wrote(count: number, timestamp: number): void {
    this.counters.out += count;
    if (this.now - timestamp > this.#outputAgeMs && timestamp >= 0) this.#outputAgeMs = this.now - timestamp;
  }

  /** For a record that has had no effect here, and so may be replayed. */
  rejectWhole(fault: Fault, source: number, record: SourceRecord): void {
    this.reject(fault, source, record, this.context.isReplayable(this.stage, source, record));
  }

  /** Writes a dead letter, or halts the pipeline and does not return. */
  reject(fault: Fault, source: number, record: SourceRecord, isReplayable = false): void {
    const [{ reason }, topic] = [fault, this.context.topicOf(source)];
    const message = fault.message + this.context.hintFor(fault, source, record);
    if (this.context.onError === "DeadLetter") {
      this.context.reject({ reason, message, topic, record, replaysInto: isReplayable ? source : undefined });
      this.counters.dead++;
      if (reason === "Late") this.count("late");
      return;
    }
    const truncated = reason === "SourceTruncated";
    const remedy = truncated ? "To accept the loss and go on, set" : "Change the spec to handle it, or set";
    this.stop(source, record, truncated ? reason : "Halted", `${message}. ${remedy} onError: DeadLetter.`);
  }

  /** Halts the pipeline before the record. */
  stop(source: number, { offset, partition }: SourceRecord, reason: TaskError["reason"], why: string): never {
    const topic = this.context.topicOf(source);
    const message = `Stopped before offset ${offset} of ${topic}, partition ${partition}: ${why}`;
    this.context.halt ??= { task: this, topic, offset, reason, message };
    throw new Halt();
  }

  count(name: "late" | "nullKey" | "unmatched" | "unmatchedDropped" | "skipped"): void {
    this.counters[name] = (this.counters[name] ?? 0) + 1;
  }

  /** Accounts for the offsets from the task's position up to `logStart`, which its topic no longer has. */
  abstract skipLost(logStart: number): void;

  /** Runs work that may reject a record. Returns nothing if it pauses or the pipeline halts. */
  protected unlessHalted<Result>(work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      if (error instanceof Halt || error === PAUSE) return undefined;
      throw error;
    }
  }
}

export function placeholder(partition: number, offset: number): SourceRecord {
  return Object.assign(new SourceRecord(), { partition, offset });
}
