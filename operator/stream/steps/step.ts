import type { Timing } from "../../plan/definition.ts";
import type { Projection } from "../../plan/graph.ts";
import type { Span } from "../../runtime/bytes.ts";
import type { Frame } from "../../sql/row.ts";
import type { Fault } from "../admission.ts";
import type { Collector } from "../collector.ts";
import type { Emitter } from "../flow/emitter.ts";
import type { Message } from "../message.ts";
import type { Outlet, Output, Route } from "../outputs.ts";
import type { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import type { Task } from "../task.ts";

/** A stateful operator, on one task's store. */
export interface Step {
  readonly timers: readonly TimerQueue[];
  /** The earliest event time of any row that its state may still give, or Infinity. */
  readonly held: number;
  readonly unsealedBytes?: number;
  /** The rows that it has yet to write and that wait for no event time. They count as lag. */
  readonly owed?: number;
  /** Whether it waits for a barrier, though no timer does. */
  readonly wantsBarrier?: boolean;
  accept(message: Message): void;
  /** Does a slice of the work that the watermarks have made due. Returns whether there was any. */
  advance(): boolean;
  /**
   * Stores a slice of what it keeps in memory, and returns whether that was all. It must happen even if the pipeline
   * halts, so it emits through `attempt`.
   */
  seal?(attempt: Attempt): boolean;
}

/** Gives nothing if the work halts the pipeline. */
export type Attempt = <Result>(emit: () => Result) => Result | undefined;

/** The part of a step that runs in a source's task, and holds rows back to send many as one. */
export interface Combiner {
  /** Roughly the memory of what it holds. */
  readonly bytes: number;
  /** The watermark that would make some of that late, or Infinity. */
  readonly needsUntil: number;
  /** Returns false if the frame's row must be sent as it is. */
  take(id: Span, time: number, watermarkAtMost: number): boolean;
  /** Sends a slice of what `watermark` would make late, and returns whether that was all. */
  send(watermark: number): boolean;
}

/** A kind of step. `Plan` is what the planner says of one. */
export interface StepType<Plan> {
  /** Whether some of its rows wait for the watermark. */
  holdsRows: boolean;
  /** Whether its rows are stamped with event times, rather than with their records' timestamps. */
  stampsEventTime: boolean;
  /** Whether its rows have the event times of every side, and not only of the first. */
  mergesSides?: boolean;
  /**
   * The side that a barrier follows to the ends of its first topics, however far behind that is. If it is not the first,
   * its times count for nothing, and only barriers move the watermark.
   */
  loadedSide?: number;
  /** Whether its entries are so few and so alike that compressing its changelog costs next to nothing. */
  compresses?: boolean;
  /** Of one that holds no rows, for how long it remembers. It needs a watermark only that often. */
  retentionMs?(timing: Timing): number;
  /** Runs in the stage before it, on that stage's frame: which rows are sent to this side, and under which id. */
  route(plan: Plan, side: number, frame: Frame, output: Output): Route;
  /** Runs on a source's frame. */
  combiner?(plan: Plan, frame: Frame, shuffle: Outlet): ((task: Task) => Combiner) | undefined;
  compile(plan: Plan, context: StepContext): (task: StepTask) => Step;
}

export interface StepContext {
  /** What the step loads its rows into. */
  frame: Frame;
  /** Compiles the way on for the frame's row. */
  collector: () => Collector;
  /** The same for a step that gives a table. */
  emitter: () => Emitter;
  /** Its shuffle's. */
  partitions: number;
  /** For a last step whose rows are not the frame's, and which writes them itself. */
  projection: Projection;
  output: Output;
}

export function late(behindMs: number, consequence: string): Fault {
  return {
    reason: "Late",
    message: `its event time is ${behindMs} ms behind the watermark, so ${consequence}; a longer spec.grace would wait for it`,
  };
}
