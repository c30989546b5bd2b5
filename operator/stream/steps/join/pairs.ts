import { ByteReader, ByteWriter, Span } from "../../../runtime/bytes.ts";
import { slice } from "../../../runtime/slice.ts";
import { budget } from "../../../sql/budget.ts";
import { compileCondition, type Condition } from "../../../sql/evaluate.ts";
import type { Expression } from "../../../sql/expression.ts";
import type { JoinSide, LookupOperator } from "../../../sql/relational/relation.ts";
import type { Frame } from "../../../sql/row.ts";
import { asFault, type Collector } from "../../collector.ts";
import type { StepTask } from "../../step-task.ts";
import { PAUSE } from "../../task.ts";
import { rejectPair, Side } from "./side.ts";
import { countUnmatched } from "./unmatched.ts";

const WORK_PER_PAIR = 1000;

/** The two rows that a join with a table has in its frame. */
export class Pairs {
  readonly left: Side;
  readonly right: Side;
  readonly #on: Condition;

  constructor({ sides, on }: { sides: [JoinSide, JoinSide]; on: Expression }, frame: Frame) {
    this.left = new Side(sides[0], frame);
    this.right = new Side(sides[1], frame);
    this.#on = compileCondition(on, frame);
  }

  /** Whether they meet ON. If that fails they are a dead letter, and do not. */
  meet(task: StepTask): boolean {
    budget.renew();
    try {
      const holds = this.#on() === true;
      if (holds) task.notes.paired = 1;
      return holds;
    } catch (error) {
      rejectPair(task, asFault(error), this.left, this.right);
      return false;
    } finally {
      slice.spend(WORK_PER_PAIR + budget.work);
    }
  }
}

/** Those of a stream and a table, and their way on. */
export class Lookups extends Pairs {
  readonly #collector: Collector;
  readonly #keepsUnmatched: boolean;

  constructor(plan: LookupOperator, frame: Frame, collector: Collector) {
    super(plan, frame);
    this.#collector = collector;
    this.#keepsUnmatched = plan.keepsUnmatched;
  }

  emit(task: StepTask, time: number): void {
    budget.renew();
    task.time = time;
    const fault = this.#collector.collect(task);
    if (fault !== undefined) rejectPair(task, fault, this.left, this.right);
    slice.spend(WORK_PER_PAIR + budget.work + this.left.body.length + this.right.body.length);
  }

  /**
   * Emits the probe that is stored under `key` with each candidate that it meets. If that pauses or halts, the probe is
   * stored with how far it came. A candidate without a body is passed over.
   */
  probe(
    task: StepTask,
    key: Span,
    probe: Probe,
    candidates: Iterable<[key: Span, body: Span | undefined]>,
  ): void {
    let hasBegun = false;
    this.left.load(probe.body);
    try {
      for (const [candidate, body] of candidates) {
        if (hasBegun && slice.spend(WORK_PER_PAIR)) throw PAUSE;
        if (body !== undefined) this.right.load(body);
        if (body !== undefined && this.meet(task)) {
          this.emit(task, probe.time);
          probe.hasMet = true;
        }
        probe.after = candidate;
        hasBegun = true;
      }
    } catch (error) {
      if (hasBegun) task.store.update(key, encodeProbe(probe));
      throw error;
    }
  }

  emitAlone(task: StepTask, time: number): void {
    this.right.clear();
    if (this.#keepsUnmatched) this.emit(task, time);
    else task.counters.dropped++;
    countUnmatched(task, !this.#keepsUnmatched);
  }
}

/** A stream's row as it waits in the store. */
export interface Probe {
  id: Span;
  time: number;
  /** The key of the last candidate that it has been through, or null. */
  after: Span;
  hasMet: boolean;
  body: Span;
}

const out = new ByteWriter();

/** Valid until the next call. */
export function encodeProbe({ id, time, after, hasMet, body }: Probe): Span {
  out.reset();
  out.sized(id);
  out.varint(time);
  out.sized(after);
  out.varint(Number(hasMet));
  out.sized(body);
  return out.span();
}

export function decodeProbe({ bytes, start }: Span): Probe {
  const reader = new ByteReader(bytes, start);
  const span = (): Span => reader.sized(new Span());
  return { id: span(), time: reader.varint(), after: span(), hasMet: reader.varint() === 1, body: span() };
}
