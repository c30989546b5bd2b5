/**
 * GROUP BY, over a stream or a table, with no window or with fixed or calendar ones.
 *
 * State: a cell for each window and group, with the sets that tallies.ts keeps. A timer for each cell whose window closes.
 * A change: its row is added to, or retracted from, the cell of each of its open windows. Changed cells are emitted at
 * each commit, unless the windows are final. A cell that has lost its last row is retracted.
 * Time: a stream's window closes once the watermark reaches its end, and a table's `retainMs` after that, if ever.
 */
import { Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import type { AggregateOperator } from "../../sql/relational/relation.ts";
import type { Fault } from "../admission.ts";
import {
  closes,
  compileGroups,
  groupRowIn,
  Groups,
  routeToGroup,
  type Group,
  type GroupsPlan,
} from "../aggregates/groups.ts";
import { Change } from "../flow/change.ts";
import type { Message } from "../message.ts";
import { partitionForKey } from "../murmur2.ts";
import { Key } from "../state/keys.ts";
import { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import { windowsOf, type Windows } from "../time/windows.ts";
import { late, type Attempt, type Step, type StepType } from "./step.ts";

const CELLS = "c";
const NO_TERMS = Span.of(Buffer.alloc(0));
const NO_WINDOW = [null];
const WORK_PER_CELL = 1500;

export const aggregate: StepType<AggregateOperator> = {
  holdsRows: true,
  stampsEventTime: true,
  route: routeToGroup,
  compile(plan, context) {
    const { window } = plan;
    const compiled = {
      ...compileGroups(plan, context),
      windows: window && !("gapMs" in window) ? windowsOf(window) : undefined,
      homeOfAll: partitionForKey(NO_TERMS, context.partitions),
    };
    return (task) => new Aggregation(compiled, task);
  },
};

/** `homeOfAll` is the partition of the one group that a query without terms has. */
type AggregatePlan = GroupsPlan & { windows: Windows | undefined; homeOfAll: number };

class Aggregation implements Step {
  readonly timers: [open: TimerQueue, ...TimerQueue[]];
  readonly #plan: AggregatePlan;
  readonly #task: StepTask;
  readonly #groups: Groups;
  readonly #closes: boolean;
  readonly #change = new Change();
  readonly #key = new Key();
  #owesFirstRow: boolean;

  constructor(plan: AggregatePlan, task: StepTask) {
    this.#plan = plan;
    this.#task = task;
    this.#closes = closes(plan);
    const groups = (this.#groups = new Groups(plan, task, this.#closes));
    this.timers = [new TimerQueue(task.store, "C", true), groups.cells.unsent, groups.tallies.discarded];
    this.#owesFirstRow = groups.isAlone && task.partition === plan.homeOfAll && task.changes === 0;
  }

  get held(): number {
    return this.#plan.overTable ? Infinity : this.timers[0].earliest;
  }

  get unsealedBytes(): number {
    return this.#groups.cells.bytes;
  }

  accept(message: Message): void {
    const { before, after } = this.#change.read(message, this.#plan.overTable);
    const firstOpen = this.#firstOpen();
    const rows = [after, before].flatMap((body) => {
      if (body.isNull) return [];
      const [keys, inputs, time = message.time] = groupRowIn(body);
      return { body, keys, inputs, time, windows: this.#plan.windows?.around(time) ?? NO_WINDOW };
    });
    const missed = rows.find(({ windows: [first] }) => first && first[0] < firstOpen);
    if (missed) this.#groups.reject(this.#late(missed.time, missed.windows, firstOpen), missed.body);

    for (const { body, keys, inputs, windows } of rows) {
      for (const [nth, window] of windows.entries()) {
        if (window !== null && window[0] < firstOpen) continue;
        const group = this.#groupOf(message.id ?? NO_TERMS, keys, window, nth, body.length);
        this.#groups.change(group, inputs, body === after ? 1 : -1, message.time);
      }
      slice.spend(WORK_PER_CELL * windows.length);
    }
  }

  #groupOf(id: Span, keys: unknown[], window: Group["window"], nth: number, bytes: number): Group {
    const { cells } = this.#groups;
    const key = this.#key.group(CELLS);
    if (window !== null) key.number(window[0]);
    const found = cells.find(key.append(id).endGroup());
    if (found !== undefined) return found;
    if (window !== null && this.#closes) this.timers[0].add(window[0], key);
    return cells.add(key, this.#groups.begin(keys, window, nth), bytes);
  }

  /** The start of the earliest window that is open. */
  #firstOpen(): number {
    const { windows, window } = this.#plan;
    return this.#closes && windows
      ? windows.firstStart(this.#task.watermark(0) - (window?.retainMs ?? 0))
      : -Infinity;
  }

  #late(time: number, windows: Group["window"][], firstOpen: number): Fault {
    const open = windows.filter((it) => it && it[0] >= firstOpen).length;
    if (this.#plan.overTable)
      return {
        reason: "Late",
        message: "its window has been forgotten; a longer spec.window.retain would keep it",
      };
    const consequence =
      open === 0 ? "its window has closed" : `it counts in only ${open} of its ${windows.length} windows`;
    return late(this.#task.watermark(0) - time, consequence);
  }

  advance(): boolean {
    const groups = this.#groups;
    if (this.#owesFirstRow) {
      this.#owesFirstRow = false;
      this.#groupOf(NO_TERMS, [], null, 0, 0);
      return true;
    }
    return (
      groups.cells.resume() ||
      groups.tallies.sweep() ||
      this.timers[0].fire(this.#firstOpen(), (key) => groups.close(key))
    );
  }

  seal(attempt: Attempt): boolean {
    return this.#groups.cells.seal(attempt);
  }
}
