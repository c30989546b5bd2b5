/**
 * GROUP BY over a stream's sessions.
 *
 * State: a cell for each open session, by group and start, as groups.ts keeps it; an index of their ends, the latest
 * first; and a timer for each.
 * A row: it joins the sessions that are within a gap of it, which become one. Those whose starts are gone are retracted.
 * Time: a session closes once the watermark has passed its end.
 */
import { Span } from "../../runtime/bytes.ts";
import type { AggregateOperator } from "../../sql/relational/relation.ts";
import { GroupRow } from "../aggregates/group-row.ts";
import { compileGroups, Groups, routeToGroup, type Group, type GroupsPlan } from "../aggregates/groups.ts";
import type { Tallied } from "../aggregates/tallies.ts";
import type { Message } from "../message.ts";
import { idIn, Key, NUMBER_BYTES, numberAt, timeIn } from "../state/keys.ts";
import { members } from "../state/members.ts";
import { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import { late, type Attempt, type Step, type StepType } from "./step.ts";

const [CELLS, ENDS] = ["c", "e"];
const MERGING = Span.of(Buffer.of(0));

/** The larger first, or else the earlier. */
const bySize = ([a, b]: [Group, Group]): [Group, Group] =>
  (a.rows - b.rows || (b.window?.[0] ?? 0) - (a.window?.[0] ?? 0)) >= 0 ? [a, b] : [b, a];

export const session: StepType<AggregateOperator> = {
  holdsRows: true,
  stampsEventTime: true,
  route: routeToGroup,
  compile(plan, context) {
    const compiled = compileGroups(plan, context);
    return (task) => new Sessions(compiled, task);
  },
};

class Sessions implements Step {
  readonly timers: [open: TimerQueue, ...TimerQueue[]];
  readonly #gapMs: number;
  readonly #task: StepTask;
  readonly #groups: Groups;
  readonly #row: GroupRow;
  readonly #key = new Key();
  readonly #ends = new Key();

  constructor(plan: GroupsPlan, task: StepTask) {
    this.#gapMs = (plan.window as { gapMs: number }).gapMs;
    this.#task = task;
    this.#row = new GroupRow(plan);
    const groups = (this.#groups = new Groups(plan, task, false));
    this.timers = [new TimerQueue(task.store, "C"), groups.cells.unsent, groups.tallies.discarded];
  }

  get held(): number {
    return this.timers[0].earliest - this.#gapMs;
  }

  get unsealedBytes(): number {
    return this.#groups.cells.bytes;
  }

  accept(message: Message): void {
    const [{ time, body }, id, groups] = [message, message.id ?? new Span(), this.#groups];
    const starts = this.#startsNear(id, time);
    const watermark = this.#task.watermark(0);
    // Only a row inside an open session is sure to have no closed one beside it.
    if (time < watermark && !starts.some((start) => start <= time && this.#endOf(id, start) >= watermark)) {
      groups.reject(late(watermark - time, "its session may have closed"), body);
      return;
    }

    const row = this.#row.load(body);
    const near = starts.map((start) => groups.cells.find(this.#cellKey(id, start)) as Group);
    if (near.length > 1) this.#moveSets(...bySize(near as [Group, Group]));
    const start = Math.min(time, ...starts);
    const end = Math.max(time + this.#gapMs, ...near.map(({ window }) => window?.[1] ?? 0));
    const kept = near[starts.indexOf(start)];
    const merged =
      kept ?? groups.cells.add(this.#cellKey(id, start), groups.begin(row.keys, null), body.length);
    if (kept === undefined) this.timers[0].add(end, this.#key);
    for (const other of near) if (other !== kept) this.#absorb(id, merged, other);
    merged.window = [start, end];
    this.#task.store.put(this.#endKey(id, start), new Key(NUMBER_BYTES).number(end), kept !== undefined);
    groups.change(merged, row, 1, time);
  }

  /** Those of the sessions that a row at this time belongs to. There are two at most. */
  #startsNear(id: Span, time: number): number[] {
    const starts: number[] = [];
    const from = this.#endKey(id, time + this.#gapMs);
    for (const [key, end] of members(this.#task.store, this.#ends.group(ENDS, id), from, 3)) {
      if (numberAt(end.bytes, end.start) < time) break;
      starts.push(-timeIn(key) + 0);
    }
    return starts;
  }

  /** It may pause. The row then comes again, and no session closes before that. */
  #moveSets(into: Group, from: Group): void {
    this.#task.resumeAfter = MERGING;
    this.#groups.tallies.moveSets(into, from);
    this.#task.resumeAfter = undefined;
  }

  /** The larger of the two has all the sets by now. */
  #absorb(id: Span, into: Group, other: Group): void {
    const { tallies } = this.#groups;
    const [large, small] = bySize([into, other]).map(({ serial, tallies }) => ({ serial, tallies })) as [
      Tallied,
      Tallied,
    ];
    tallies.mergeMoments(large, small);
    Object.assign(into, large, { rows: into.rows + other.rows, time: Math.max(into.time, other.time) });
    Object.assign(other, tallies.begin(small.serial), { rows: 0 });
    this.#task.store.delete(this.#endKey(id, other.window?.[0] ?? 0));
  }

  advance(): boolean {
    const groups = this.#groups;
    return (
      groups.cells.resume() ||
      groups.tallies.sweep() ||
      this.timers[0].fire(this.#task.watermark(0), this.#close)
    );
  }

  /** A timer is not moved when its session grows. */
  readonly #close = (key: Span): void => {
    const [id, start] = [idIn(key), timeIn(key)];
    const end = this.#endOf(id, start);
    const isOpen = end >= this.#task.watermark(0);
    if (isOpen) this.timers[0].add(end, key);
    if (isOpen || end === -Infinity) return;
    this.#groups.close(key);
    this.#task.store.delete(this.#endKey(id, start));
  };

  seal(attempt: Attempt): boolean {
    return this.#groups.cells.seal(attempt);
  }

  /** -Infinity if no session starts then. */
  #endOf(id: Span, start: number): number {
    const end = this.#task.store.get(this.#endKey(id, start));
    return end ? numberAt(end.bytes, end.start) : -Infinity;
  }

  #cellKey(id: Span, start: number): Span {
    return this.#key.group(CELLS, id).number(start);
  }

  #endKey(id: Span, start: number): Span {
    return this.#key.group(ENDS, id).number(-start);
  }
}
