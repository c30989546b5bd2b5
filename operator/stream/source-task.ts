import type { SourceRecord, WholeBatch } from "../runtime/record.ts";
import type { Guard } from "../sql/guard.ts";
import type { Fault } from "./admission.ts";
import type { Collector } from "./collector.ts";
import type { DecodedRow } from "./decoded-row.ts";
import { FieldWatch, type WatchedFields } from "./field-watch.ts";
import type { Combiner } from "./steps/step.ts";
import { PAUSE, placeholder, PROVENANCE, Task, type PipelineContext, type Progress } from "./task.ts";
import { Horizon } from "./time/horizon.ts";
import { Newest } from "./time/newest.ts";

const TRUNCATION =
  "the table was truncated in its database, and Kafka still has its old rows. " +
  "Stop the connector, delete this topic and the connector's offsets, and resume it, so that it takes a snapshot. " +
  "Then raise spec.rebuild.";

/** The compiled stage that reads one of a query's topics. */
export interface SourceStage {
  /** The topic's place in the query. */
  source: number;
  record: SourceRecord;
  /** The record's row, if it is decoded. */
  decoded?: DecodedRow;
  collector: Collector;
  fields: WatchedFields;
  /** The records that it rules out may be left to `drop`. */
  guard?: Guard;
  /** Of a pipeline that changes nothing. Returns false, and writes nothing, if a record needs a closer look. */
  copy?: (partition: number, batch: WholeBatch, now: number) => boolean;
  /** Of one whose next step can add rows up before they are shuffled. */
  combiner?: (task: Task) => Combiner;
  /** Absent in a stateless pipeline. */
  eventTime?: () => number | Fault;
  isTable: boolean;
  mayLose: boolean;
  /** Whether the event time is other than the record's timestamp. */
  hasOwnTime: boolean;
  /** Infinity for a derived topic, whose order only its producer can vouch for. */
  graceMs: number;
}

export class SourceTask extends Task {
  readonly stage: number;
  readonly #stage: SourceStage;
  /** Kept by every pipeline, since a stateful one downstream follows them. */
  readonly #timestamps: Newest;
  readonly #eventTimes: Newest | undefined;
  readonly #fields: FieldWatch;
  readonly #combiner: Combiner | undefined;
  readonly #horizon: Horizon;

  constructor(context: PipelineContext, stage: SourceStage, partition: number, progress: Progress) {
    super(context, partition, progress);
    this.stage = stage.source;
    this.#stage = stage;
    this.#fields = new FieldWatch(stage.fields, progress.fields);
    this.#timestamps = new Newest(progress.timestamps);
    this.#eventTimes = stage.hasOwnTime ? new Newest(progress.eventTimes) : undefined;
    const combiner = (this.#combiner = stage.combiner?.(this));
    this.#horizon = new Horizon(progress.horizon);
    this.combine =
      combiner &&
      ((id, time) => context.combines && combiner.take(id, time, Math.max(this.newest, this.#horizon.time)));
  }

  /** The newest event time that it has read. */
  get newest(): number {
    return (this.#eventTimes ?? this.#timestamps).time;
  }

  get outputWatermark(): number {
    return Math.min(this.newest - this.#stage.graceMs, (this.#combiner?.needsUntil ?? Infinity) - 1);
  }

  get unsealedBytes(): number {
    return this.#combiner?.bytes ?? 0;
  }

  seal(now: number): boolean {
    this.now = now;
    return this.#combiner?.send(Infinity) ?? true;
  }

  get isTable(): boolean {
    return this.#stage.isTable;
  }

  get guard(): Guard | undefined {
    // A misspelt field would have every record ruled out unseen.
    return this.#fields.wantsEveryRecord ? undefined : this.#stage.guard;
  }

  /** Accounts for records that its guard has ruled out, up to `position`. `newest` must not be in the future. */
  drop(count: number, position: number, newest: number): void {
    this.counters.in += count;
    this.counters.dropped += count;
    this.position = position;
    this.#timestamps.observe(newest, newest);
  }

  get copies(): boolean {
    return this.#stage.copy !== undefined;
  }

  /** Whether it runs, and has had no record from `offset` on. */
  isBefore(offset: number): boolean {
    return this.position <= offset && this.context.halt === undefined;
  }

  /** Moves past the batch, if that has the same effect as processing each of its records. */
  copy(batch: WholeBatch, now: number): void {
    const { firstOffset, count, newest } = batch;
    // A time in the future needs each record's own attention.
    if (!this.isBefore(firstOffset) || newest > now) return;
    if (!this.#stage.copy?.(this.partition, batch, now)) return;
    this.counters.in += count;
    this.now = now;
    this.wrote(count, batch.oldest);
    this.position = firstOffset + count;
    this.#timestamps.observe(newest, now);
  }

  protected handle(): void {
    const { record, decoded, eventTime, graceMs } = this.#stage;
    if (this.#combiner !== undefined) {
      // What it holds must not keep a window open for a record that is late.
      if (!this.#combiner.send(this.newest - graceMs)) throw PAUSE;
      this.#horizon.observe(this.now, (this.#eventTimes ?? this.#timestamps).ahead);
    }
    this.#timestamps.observe(record.timestamp, this.now);
    if (decoded?.obstacle === undefined) {
      if (!this.#fields.isDone)
        this.#fields.look(record.value, this.now, decoded && (() => decoded.wholeValue()));
      if (eventTime !== undefined) {
        this.time = eventTime();
        if (typeof this.time === "number") this.#eventTimes?.observe(this.time, this.now);
      }
    }
    passOn(this, this.#stage);
  }

  override save(): Progress {
    const times = { timestamps: this.#timestamps.save(), eventTimes: this.#eventTimes?.save() };
    if (this.unsealedBytes > 0) throw new Error("A task that holds rows back cannot be saved.");
    const horizon = this.#combiner && this.#horizon.save(this.position >= this.sourceEnd);
    return { ...super.save(), ...times, horizon, fields: this.#fields.save() };
  }

  skipLost(logStart: number): void {
    const { position, partition } = this;
    if (this.#stage.mayLose) return void (this.position = logStart);
    const count = logStart - position;
    const message = `the source dropped ${count} ${count === 1 ? "record" : "records"}, offsets ${position} to ${logStart - 1}, before they were read`;
    this.unlessHalted(() => {
      this.reject(
        { reason: "SourceTruncated", message },
        this.#stage.source,
        placeholder(partition, position),
      );
      this.counters.lost += count;
      this.position = logStart;
    });
  }
}

/** Takes the stage's record through it. The task's `time` must be the record's. */
export function passOn(task: Task, stage: SourceStage): void {
  const { source, record, decoded, collector } = stage;
  if (decoded?.obstacle !== undefined) return passOver(task, stage, decoded.obstacle);
  const fault = collector.collect(task);
  if (fault !== undefined) task.rejectWhole(fault, source, record);
  task.counters.in++;
}

function passOver(task: Task, stage: SourceStage, obstacle: NonNullable<DecodedRow["obstacle"]>): void {
  const { source, record, collector, isTable } = stage;
  if (obstacle === "truncation") task.stop(source, record, "SourceTruncated", TRUNCATION);
  if (obstacle === "no change") task.counters.dropped++;
  else task.rejectWhole(obstacle, source, record);
  task.counters.in++;
  if (obstacle === "no change" || !isTable || !obstacle.hasKey || task.provenance === PROVENANCE.replayed)
    return;
  // A row that cannot be read counts as absent. Others may share the record, and find it as it is left here.
  record.value.wrap(null);
  task.provenance = PROVENANCE.failed;
  try {
    collector.collect(task);
  } finally {
    task.provenance = PROVENANCE.usual;
  }
}
