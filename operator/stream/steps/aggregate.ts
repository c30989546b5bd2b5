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
import { GroupRow } from "../aggregates/group-row.ts";
import {
  closes,
  compileGroups,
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
const NO_CELLS: Group["window"][] = [];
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

const misses = (windows: Group["window"][], firstOpen: number): boolean =>
  (windows.at(0)?.[0] ?? Infinity) < firstOpen;

class Aggregation implements Step {
  readonly timers: [open: TimerQueue, ...TimerQueue[]];
  readonly #plan: AggregatePlan;
  readonly #task: StepTask;
  readonly #groups: Groups;
  readonly #closes: boolean;
  readonly #change = new Change();
  readonly #before: GroupRow;
  readonly #after: GroupRow;
  readonly #key = new Key();
  #owesFirstRow: boolean;

  constructor(plan: AggregatePlan, task: StepTask) {
    this.#plan = plan;
    this.#task = task;
    this.#before = new GroupRow(plan);
    this.#after = new GroupRow(plan);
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
    const change = this.#change.read(message, this.#plan.overTable);
    const [after, before] = [this.#after.load(change.after), this.#before.load(change.before)];
    const [entered, left] = [this.#windowsOf(after), this.#windowsOf(before)];
    const firstOpen = this.#firstOpen();
    if (misses(entered, firstOpen))
      this.#groups.reject(this.#late(after.time, entered, firstOpen), after.body);
    else if (misses(left, firstOpen))
      this.#groups.reject(this.#late(before.time, left, firstOpen), before.body);
    this.#changeCells(message, after, entered, firstOpen, 1);
    this.#changeCells(message, before, left, firstOpen, -1);
  }

  #windowsOf(row: GroupRow): Group["window"][] {
    return row.body.isNull ? NO_CELLS : (this.#plan.windows?.around(row.time) ?? NO_WINDOW);
  }

  #changeCells(
    { id, time }: Message,
    row: GroupRow,
    windows: Group["window"][],
    firstOpen: number,
    weight: number,
  ): void {
    windows.forEach((window, nth) => {
      if (window === null || window[0] >= firstOpen)
        this.#groups.change(this.#groupOf(id ?? NO_TERMS, row, window, nth), row, weight, time);
    });
    slice.spend(WORK_PER_CELL * windows.length);
  }

  #groupOf(id: Span, row: Pick<GroupRow, "keys" | "body">, window: Group["window"], nth: number): Group {
    const { cells } = this.#groups;
    const key = this.#key.group(CELLS);
    if (window !== null) key.number(window[0]);
    const found = cells.find(key.append(id).endGroup());
    if (found !== undefined) return found;
    if (window !== null && this.#closes) this.timers[0].add(window[0], key);
    return cells.add(key, this.#groups.begin(row.keys, window, nth), row.body.length);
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
      this.#groupOf(NO_TERMS, { keys: [], body: NO_TERMS }, null, 0);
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
