/**
 * Joins two streams.
 *
 * State: each side's records, by id and then by time, partition and offset, or for a derived side the message's; and timers to close each left record, and
 * to settle and then expire each right one. An inner join with `All` adds a byte to a left record until it has a partner.
 * A record: with `All`, a pair is emitted when the later of its records arrives. With `First`, a left record waits until
 * the right watermark has passed a partner, since until then an earlier one may come.
 * Time: a left record closes once no partner can come, and a right one expires once no left one can want it.
 */
import type { JoinOperator } from "../../sql/relational/relation.ts";
import { isSame, Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import { budget } from "../../sql/budget.ts";
import { compileCondition, type Condition } from "../../sql/evaluate.ts";
import type { Frame } from "../../sql/row.ts";
import type { Fault } from "../admission.ts";
import { asFault, type Collector } from "../collector.ts";
import type { Message } from "../message.ts";
import { idIn, Key, timeIn } from "../state/keys.ts";
import { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import { PAUSE } from "../task.ts";
import { rejectPair, route, Side } from "./join/side.ts";
import { countUnmatched, markedAlone, noteNearMiss } from "./join/unmatched.ts";
import { late, type Step, type StepType } from "./step.ts";

const [LEFTS, RIGHTS] = ["l", "r"];
const [ownKey, fromKey, toKey] = [new Key(), new Key(), new Key()];
const WORK_PER_PAIR = 700;
/** A record with fewer partners than come to this is finished in the slice that it began in. */
const LEAST_WORK_TO_PAUSE = 500_000;
const LEFTS_PER_SCAN = 256;

/** Whether work that began when the slice had spent `since` should stop for now. */
const mustPause = (since: number): boolean => slice.isOver && slice.spent - since >= LEAST_WORK_TO_PAUSE;

export const join: StepType<JoinOperator> = {
  holdsRows: true,
  stampsEventTime: false,
  route,
  compile(plan, { frame, collector }) {
    const compiled = { ...plan, frame, on: compileCondition(plan.on, frame), collector: collector() };
    return (task) => new Join(compiled, task);
  },
};

type JoinPlan = Omit<JoinOperator, "on"> & { frame: Frame; on: Condition; collector: Collector };

/** A pair that meets ON, or that ON fails on and so is a dead letter in its place. */
type Verdict = true | Fault;

class Join implements Step {
  readonly timers: [lefts: TimerQueue, unsettledRights: TimerQueue, rights: TimerQueue];
  readonly #plan: JoinPlan;
  readonly #task: StepTask;
  readonly #left: Side;
  readonly #right: Side;
  /** Whether a left record searches once more when it closes, so that its partners must outlast it. */
  readonly #searchesAtClose: boolean;
  /**
   * By id, the time of a right record whose every left one this `advance` has decided. They stay on disk until the
   * next flush, and each further right record would step over them all.
   */
  readonly #cleared = new Map<string, number>();
  /** Where a search for a first partner paused, and where the settling of a right record did. Neither need be stored. */
  #searching: { left: Span; after: Span } | undefined;
  /** Whether the record in hand has had a partner. After a restart among its candidates, it is taken to. */
  #isPaired = true;
  #settling: { key: Span; after: Span | undefined; undecided: number } | undefined;

  constructor(plan: JoinPlan, task: StepTask) {
    this.#plan = plan;
    this.#task = task;
    this.#left = new Side(plan.sides[0], plan.frame);
    this.#right = new Side(plan.sides[1], plan.frame);
    this.#searchesAtClose = plan.keepsUnmatched || plan.match === "First";
    if (plan.keepsUnmatched) task.notes.keepsUnmatched = 1;
    this.timers = [
      new TimerQueue(task.store, "L"),
      new TimerQueue(task.store, "U"),
      new TimerQueue(task.store, "R"),
    ];
  }

  get held(): number {
    return this.timers[0].earliest;
  }

  accept(message: Message): void {
    const { id, side, time, body } = message;
    const task = this.#task;
    const row = side === 0 ? this.#left : this.#right;
    row.load(body);
    if (id === null) {
      this.#emitAlone(time);
      return;
    }
    if (time < task.watermark(side) && !task.isMidRecord) {
      task.reject(late(task.watermark(side) - time, "its partners may be gone"), row.source, row.record);
      return;
    }

    const first = this.#plan.match === "First";
    if (task.notes.paired === undefined) noteNearMiss(task, this.#plan, message, side === 0 ? RIGHTS : LEFTS);
    const isPaired = first ? side === 0 && this.#emitFirst(id, time) : this.#emitAll(id, side, time);
    if (first && isPaired) return;

    const { isDerived } = this.#plan.sides[side === 0 ? 0 : 1];
    const { partition, offset } = isDerived ? { partition: 0, offset: task.position } : row.record;
    ownKey.group(side === 0 ? LEFTS : RIGHTS, id).number(time);
    ownKey
      .byte(partition >>> 16)
      .byte(partition >>> 8)
      .byte(partition)
      .number(offset);
    task.store.insert(ownKey, side === 0 && !isPaired && !this.#searchesAtClose ? markedAlone(body) : body);
    if (side === 1) this.#searching = undefined;
    this.timers[side === 0 ? 0 : first ? 1 : 2].add(time, ownKey);
    if (side === 0 && time <= task.now) task.lead = Math.max(task.lead, time - row.record.timestamp);
  }

  advance(): boolean {
    const [lefts, unsettledRights, rights] = this.timers;
    const { beforeMs, afterMs } = this.#plan;
    const task = this.#task;
    this.#cleared.clear();
    const settled = unsettledRights.fire(task.watermark(1), this.#settle);
    const closed = lefts.fire(task.watermark(1) - afterMs, this.#close);
    const oldestSearcher = this.#searchesAtClose ? task.outputWatermark : task.watermark(0);
    const expired = rights.fire(oldestSearcher - beforeMs, (key) => task.store.delete(key));
    return settled || closed || expired;
  }

  /** No right record before this one can come any more, so the left records that it matches can be decided. */
  readonly #settle = (key: Span, time: number): void => {
    const { store } = this.#task;
    const id = idIn(key);
    const name = id.bytes.toString("latin1", id.start, id.end);
    const cleared = this.#cleared.get(name) ?? Infinity;
    const earliest = cleared <= time ? cleared + this.#plan.beforeMs + 1 : -Infinity;
    if (this.#settling === undefined || !isSame(this.#settling.key, key))
      this.#settling = { key: new Span().set(key.bytes, key.start, key.end), after: undefined, undecided: 0 };
    const [settling, since] = [this.#settling, slice.spent];
    for (let more = true; more;) {
      const waiting: [key: Span, body: Span][] = [];
      const collect = (key: Span, body: Span): boolean => waiting.push([key, body]) < LEFTS_PER_SCAN;
      this.#candidates(id, 1, time, collect, settling.after, earliest);
      const right = waiting.length > 0 ? store.get(key) : undefined;
      if (right === undefined) settling.undecided += waiting.length;
      for (const [leftKey, left] of right === undefined ? [] : waiting) {
        if (mustPause(since)) throw PAUSE;
        this.#left.load(left);
        this.#right.load(right as Span);
        if (this.#judge() && this.#emitFirst(id, timeIn(leftKey))) store.delete(leftKey);
        else settling.undecided++;
        settling.after = leftKey;
      }
      more = right !== undefined && waiting.length === LEFTS_PER_SCAN;
    }
    if (settling.undecided === 0) this.#cleared.set(name, time);
    this.#settling = undefined;
    this.timers[2].add(time, key);
  };

  /** No partner of this left record can come any more. */
  readonly #close = (key: Span, time: number): void => {
    const { match } = this.#plan;
    const { store } = this.#task;
    const left = store.get(key);
    if (left === undefined) return;
    const isAlone = this.#left.load(left) < left.end;
    if (isAlone) countUnmatched(this.#task, false);
    if (this.#searchesAtClose) {
      const partner = this.#firstPartner(idIn(key), time);
      if (partner === undefined) this.#emitAlone(time);
      else if (match === "First") this.#emit(partner.verdict, time);
    }
    store.delete(key);
  };

  /** Returns whether it has had a partner. */
  #emitAll(id: Span, side: number, time: number): boolean {
    const task = this.#task;
    const since = slice.spent;
    /** The last partner of this slice, if there are more. The first pass finds it. */
    let last: Span | undefined;
    const wereAlone: [key: Span, body: Span][] = [];
    const eachPair = (mayPause: boolean, visit: (verdict: Verdict, leftTime: number) => void): void => {
      let previous: Span | undefined;
      wereAlone.length = 0;
      const pair = (key: Span, value: Span): boolean => {
        if (mayPause && mustPause(since)) last = previous;
        if (last !== undefined && previous !== undefined && isSame(previous, last)) return false;
        previous = key;
        const end = (side === 0 ? this.#right : this.#left).load(value);
        const verdict = this.#judge();
        if (!verdict) return true;
        visit(verdict, side === 0 ? time : timeIn(key));
        this.#isPaired = true;
        if (end < value.end) wereAlone.push([key, new Span().set(value.bytes, value.start, end)]);
        return true;
      };
      this.#candidates(id, side, time, pair, task.resumeAfter);
    };
    // A record that halts the pipeline comes again, so it must not leave behind rows that `resumeAfter` does not cover.
    const { onError, splitsRecords } = task.context;
    if (task.resumeAfter === undefined) this.#isPaired = false;
    if (onError === "Halt") {
      eachPair(splitsRecords, (verdict, leftTime) => {
        task.time = leftTime;
        this.#rejectIf(verdict === true ? this.#plan.collector.check(task) : verdict);
        slice.spend(WORK_PER_PAIR + budget.work);
      });
    }
    eachPair(splitsRecords && onError !== "Halt", (verdict, leftTime) => this.#emit(verdict, leftTime));
    for (const [key, body] of wereAlone) task.store.update(key, body);
    task.resumeAfter = last;
    if (last !== undefined) throw PAUSE;
    return this.#isPaired;
  }

  /** Emits the left row with its first partner, if that is certain by now. */
  #emitFirst(id: Span, time: number): boolean {
    const partner = this.#firstPartner(id, time);
    if (partner === undefined || partner.time >= this.#task.watermark(1)) return false;
    this.#emit(partner.verdict, time);
    return true;
  }

  /** Leaves the partner in the right row. */
  #firstPartner(id: Span, time: number): { time: number; verdict: Verdict } | undefined {
    const { body } = this.#left;
    const [paused, since] = [this.#searching, slice.spent];
    const isResumed = paused !== undefined && isSame(paused.left, body);
    let partner: { time: number; verdict: Verdict } | undefined;
    const search = (key: Span, value: Span): boolean => {
      this.#right.load(value);
      const verdict = this.#judge();
      if (verdict) partner = { time: timeIn(key), verdict };
      if (verdict || !mustPause(since)) return !verdict;
      this.#searching = { left: Span.of(Buffer.from(body.view() as Buffer)), after: key };
      throw PAUSE;
    };
    this.#candidates(id, 0, time, search, isResumed ? paused.after : undefined);
    return partner;
  }

  /** Scans the other side's records within the bounds of one at `time`, or those of them past the key `after`. */
  #candidates(
    id: Span,
    side: number,
    time: number,
    visit: (key: Span, body: Span) => boolean,
    after: Span | undefined,
    earliest = -Infinity,
  ): void {
    const { beforeMs, afterMs } = this.#plan;
    const others = side === 0 ? RIGHTS : LEFTS;
    fromKey.group(others, id).number(Math.max(earliest, time - (side === 0 ? beforeMs : afterMs)));
    if (after !== undefined) {
      fromKey.end = 0;
      fromKey.append(after).byte(0);
    }
    toKey.group(others, id).number(time + (side === 0 ? afterMs : beforeMs) + 1);
    this.#task.store.scan(fromKey, toKey, visit);
  }

  #judge(): Verdict | false {
    budget.renew();
    try {
      const holds = this.#plan.on() === true;
      this.#task.notes[holds ? "paired" : "failedOn"] = 1;
      return holds;
    } catch (error) {
      return asFault(error);
    } finally {
      slice.spend(WORK_PER_PAIR + budget.work);
    }
  }

  #emitAlone(time: number): void {
    this.#right.clear();
    if (this.#plan.keepsUnmatched) this.#emit(true, time);
    else this.#task.counters.dropped++;
    countUnmatched(this.#task, !this.#plan.keepsUnmatched);
  }

  #emit(verdict: Verdict, leftTime: number): void {
    budget.renew();
    this.#task.time = leftTime;
    this.#rejectIf(verdict === true ? this.#plan.collector.collect(this.#task) : verdict);
    slice.spend(
      WORK_PER_PAIR + budget.work + this.#left.record.value.length + this.#right.record.value.length,
    );
  }

  #rejectIf(fault: Fault | undefined): void {
    if (fault !== undefined) rejectPair(this.#task, fault, this.#left, this.#right);
  }
}
