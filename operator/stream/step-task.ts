import { Span } from "../runtime/bytes.ts";
import type { SourceRecord } from "../runtime/record.ts";
import { budget } from "../sql/budget.ts";
import { Message } from "./message.ts";
import type { Store } from "./state/store.ts";
import type { Step, StepType } from "./steps/step.ts";
import { Task, type PipelineContext, type Progress } from "./task.ts";
import { finite } from "./time/newest.ts";
import type { Barrier } from "./time/tracker.ts";
import { Watermark } from "./time/watermark.ts";

const MAX_BARRIERS = 256;

/** The compiled stage of a stateful step. */
export interface StepStage {
  number: number;
  /** The shuffle topic's. */
  record: SourceRecord;
  /** For each side, the number of tasks that write to the shuffle. */
  senders: number[];
  type: Pick<StepType<never>, "mergesSides" | "loadedSide" | "compresses">;
  start(task: StepTask): Step;
}

export class StepTask extends Task {
  readonly stage: number;
  readonly store: Store;
  /** By side. */
  readonly watermarks: Watermark[];
  /** The most that a held row's event time is ahead of its timestamp. */
  lead: number;
  /** The number of changelog records that this task has ever written. */
  changes: number;
  /** While it is set the watermarks stand still: some partition upstream has no task yet to speak for it. */
  paused = false;
  /** The key of the last partner with which the record at `position` has given its rows, if it has given some. */
  resumeAfter: Span | undefined;
  /** For the status, whatever the step finds worth telling. */
  readonly notes: Record<string, number>;
  /** By side. */
  readonly received: number[];
  /** Whether it has read up to a barrier since it started. */
  hasPassedBarrier = false;
  /** For each message before this offset, it has had all the others that the same change has caused. */
  settledBefore = -Infinity;
  /** The last barrier's. The cut of the next one began after that offset had been written. */
  #barrierOffset = -Infinity;
  #lateInARow: number;
  readonly #type: StepStage["type"];
  #heldBy: string | undefined;
  readonly #record: SourceRecord;
  readonly #message = new Message();
  readonly #step: Step;
  readonly #barriers: (Omit<Barrier, "offsets"> & { offset: number })[] = [];

  constructor(
    context: PipelineContext,
    stage: StepStage,
    partition: number,
    progress: Progress,
    store: Store,
  ) {
    super(context, partition, progress);
    const { watermarks = [], lead = -Infinity, changes = 0, resumeAfter } = progress.state ?? {};
    this.resumeAfter = resumeAfter === undefined ? undefined : Span.of(Buffer.from(resumeAfter, "base64"));
    this.isMidRecord = resumeAfter !== undefined;
    this.stage = stage.number;
    this.store = store;
    this.watermarks = stage.senders.map((count, side) => new Watermark(count, watermarks[side] ?? -Infinity));
    const { notes, received = [], lateInARow = 0, heldBy } = progress.state ?? {};
    this.notes = { ...notes };
    this.received = stage.senders.map((_, side) => received[side] ?? 0);
    this.#lateInARow = lateInARow;
    this.#heldBy = heldBy;
    this.lead = lead;
    this.changes = changes;
    this.#record = stage.record;
    this.#type = stage.type;
    this.#step = stage.start(this);
  }

  get outputWatermark(): number {
    const own = Math.min(this.watermark(0), this.#step.held);
    return this.#type.mergesSides
      ? this.watermarks.reduce((least, { time }) => Math.min(least, time), own)
      : own;
  }

  get compresses(): boolean {
    return this.#type.compresses === true;
  }

  /** Whether anything in its state waits for time to pass. */
  get isWaiting(): boolean {
    return this.#step.wantsBarrier === true || this.#step.timers.some(({ earliest }) => earliest < Infinity);
  }

  /** Whether its checkpoint should say other than `said` of what holds its watermarks back. */
  hasMovedFrom(said: Progress["state"]): boolean {
    const heldBy = this.isWaiting ? this.#heldBy : undefined;
    const hasRisen = this.watermarks.some(({ time }, side) => time > (said?.watermarks[side] ?? -Infinity));
    return said?.heldBy !== heldBy || (heldBy !== undefined && hasRisen);
  }

  get unsealedBytes(): number {
    return this.#step.unsealedBytes ?? 0;
  }

  watermark(side: number): number {
    return (this.watermarks[side] as Watermark).time;
  }

  protected handle(): void {
    const message = this.#message;
    message.decode(this.#record);
    if (!this.paused && !this.#type.loadedSide)
      this.watermarks[message.side]?.observe(message.sender, message.watermark);
    const { late } = this.counters;
    this.#step.accept(message);
    this.received[message.side] = (this.received[message.side] ?? 0) + (message.combined || 1);
    this.#lateInARow = this.counters.late === late ? 0 : this.#lateInARow + 1;
  }

  /** Its watermarks will hold once the task has read up to its offset. */
  expect({ offsets, ...barrier }: Barrier): void {
    this.#barriers.length = Math.min(this.#barriers.length, MAX_BARRIERS);
    this.#barriers.push({ ...barrier, offset: offsets[this.partition] ?? Infinity });
  }

  /** Does a slice of the work that the watermarks have made due. Returns whether there was any. */
  advance(now: number): boolean {
    // The rest of the record's partners must not expire under it.
    if (this.isMidRecord) return false;
    this.now = now;
    budget.renew();
    if (this.paused) this.#barriers.length = 0;
    while (this.#barriers[0] !== undefined && this.#barriers[0].offset <= this.position) {
      this.#heldBy = this.#barriers[0].heldBy;
      this.hasPassedBarrier = true;
      this.settledBefore = this.#barrierOffset;
      this.#barrierOffset = this.#barriers[0].offset;
      this.#barriers.shift()?.watermarks.forEach((time, side) => this.watermarks[side]?.raise(time));
    }
    return this.context.halt === undefined && (this.unlessHalted(() => this.#step.advance()) ?? true);
  }

  /** Puts what the step keeps in memory into the store. */
  seal(now: number): boolean {
    this.now = now;
    budget.renew();
    if (this.#step.seal?.((work) => this.unlessHalted(work)) === false) return false;
    for (const queue of this.#step.timers) queue.seal();
    if (this.#step.held === Infinity) this.lead = -Infinity;
    return true;
  }

  override save(): Progress {
    const watermarks = this.watermarks.map(({ time }) => finite(time) ?? null);
    const state = {
      changes: this.changes,
      watermarks,
      held: finite(this.#step.held),
      lead: finite(this.lead),
      resumeAfter: this.resumeAfter?.view()?.toString("base64"),
      owed: this.#step.owed || undefined,
      received: [...this.received],
      lateInARow: this.#lateInARow || undefined,
      heldBy: this.isWaiting ? this.#heldBy : undefined,
      notes: Object.keys(this.notes).length > 0 ? { ...this.notes } : undefined,
    };
    return { ...super.save(), state };
  }

  skipLost(): void {
    const message =
      "Records were deleted from one of the pipeline's shuffle topics before they were read; raise spec.rebuild.";
    this.context.halt = { task: this, reason: "SourceTruncated", message };
  }
}
