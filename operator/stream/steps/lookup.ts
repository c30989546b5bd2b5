/**
 * Joins a stream with the latest rows of a table.
 *
 * State: the table's rows, by id and row id. A queue of the stream's rows, by offset. Those that have found no partner, by
 * id and offset, with a timer each.
 * A stream's row: it joins the queue until the table has been loaded, and while others are ahead of it. Then it meets
 * every partner that there is, or else waits for one.
 * A table's row: it replaces the one before, and meets the rows that wait.
 * Time: a row stops waiting once the stream's watermark has passed it.
 */
import type { Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import type { LookupOperator } from "../../sql/relational/relation.ts";
import { Change, NONE } from "../flow/change.ts";
import type { Message } from "../message.ts";
import { Key, timeIn } from "../state/keys.ts";
import { members, membersAfter, type Member } from "../state/members.ts";
import { Summary } from "../state/summary.ts";
import { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import { PAUSE } from "../task.ts";
import { decodeProbe, encodeProbe, Lookups, type Probe } from "./join/pairs.ts";
import { route } from "./join/side.ts";
import type { Step, StepType } from "./step.ts";

const [ROWS, WAITING] = ["r", "w"];
const QUEUE = new Key().group("q");
const WORK_PER_ROW = 2000;

export const lookup: StepType<LookupOperator> = {
  holdsRows: true,
  stampsEventTime: true,
  loadedSide: 1,
  route,
  compile(plan, { frame, collector }) {
    const pairs = new Lookups(plan, frame, collector());
    return (task) => new Lookup(pairs, task);
  },
};

class Lookup implements Step {
  readonly timers: [waiting: TimerQueue];
  readonly #pairs: Lookups;
  readonly #task: StepTask;
  /** Of the queue: its length, an offset that none of its rows is before, and a time likewise. */
  readonly #summary: Summary<{ isLoaded: boolean; queued: number; head: number; earliest: number }>;
  readonly #change = new Change();
  readonly #key = new Key();
  readonly #group = new Key();

  constructor(pairs: Lookups, task: StepTask) {
    this.#pairs = pairs;
    this.#task = task;
    this.#summary = new Summary(task.store, { isLoaded: false, queued: 0, head: 0, earliest: 0 });
    this.timers = [new TimerQueue(task.store, "W")];
  }

  get held(): number {
    const { queued, earliest } = this.#summary.value;
    return Math.min(this.timers[0].earliest, queued > 0 ? earliest : Infinity);
  }

  get owed(): number {
    return this.#summary.value.queued;
  }

  get wantsBarrier(): boolean {
    return !this.#summary.value.isLoaded;
  }

  accept(message: Message): void {
    const { id, side, time, body } = message;
    if (side === 1) this.#acceptChange(id ?? NONE, this.#change.read(message, true));
    else this.#acceptRow({ id: id ?? NONE, time, after: NONE, hasMet: false, body });
  }

  #acceptRow(probe: Probe): void {
    const [task, summary] = [this.#task, this.#summary.value];
    const candidates = summary.isLoaded && summary.queued === 0 ? this.#firstCandidates(probe.id) : undefined;
    // Only in the queue can a row stop among its partners and go on later.
    if (candidates !== undefined && candidates.length < 2) {
      this.#decide(NONE, probe, candidates, task.position);
      return;
    }
    task.store.insert(this.#key.from(QUEUE).number(task.position), encodeProbe(probe));
    summary.earliest = summary.queued++ === 0 ? probe.time : Math.min(summary.earliest, probe.time);
  }

  #acceptChange(id: Span, { rowId, after }: Change): void {
    const [task, pairs, { store }] = [this.#task, this.#pairs, this.#task];
    if (!after.isNull && this.timers[0].earliest < Infinity) {
      pairs.right.load(after);
      for (const [key, body] of membersAfter(store, this.#group.group(WAITING, id), task.resumeAfter)) {
        const probe = decodeProbe(body);
        pairs.left.load(probe.body);
        if (pairs.meet(task)) {
          pairs.emit(task, probe.time);
          store.delete(key);
        }
        task.resumeAfter = key;
        if (slice.isOver) throw PAUSE;
      }
      task.resumeAfter = undefined;
    }
    const key = this.#key.group(ROWS, id).append(rowId);
    store.put(key, after.isNull ? null : after, store.get(key) !== undefined);
  }

  /** Two at most. */
  #firstCandidates(id: Span): Member[] {
    const found: Member[] = [];
    if (id.isNull) return found;
    const [from, to] = [this.#group.group(ROWS, id), this.#key.group(ROWS, id).byte(255)];
    this.#task.store.scan(from, to, (key, row) => found.push([key, row]) < 2);
    return found;
  }

  #candidatesOf({ id, after }: Probe): IteratorObject<[Span, Span]> {
    return id.isNull ? [].values() : membersAfter(this.#task.store, this.#group.group(ROWS, id), after);
  }

  #decide(key: Span, probe: Probe, candidates: Iterable<[Span, Span]>, offset: number): void {
    const task = this.#task;
    this.#pairs.probe(task, key, probe, candidates);
    if (probe.hasMet) return;
    if (probe.id.isNull || probe.time < task.watermark(0)) {
      this.#pairs.emitAlone(task, probe.time);
      return;
    }
    task.store.insert(this.#key.group(WAITING, probe.id).number(offset), encodeProbe(probe));
    this.timers[0].add(probe.time, this.#key);
  }

  advance(): boolean {
    const [task, summary] = [this.#task, this.#summary.value];
    const hasLoaded = !summary.isLoaded && task.hasPassedBarrier;
    summary.isLoaded ||= hasLoaded;
    if (summary.isLoaded && summary.queued > 0) return this.#drain();
    return this.timers[0].fire(task.watermark(0), this.#giveUp) || hasLoaded;
  }

  #drain(): true {
    const [{ store }, summary] = [this.#task, this.#summary.value];
    for (const [key, stored] of members(store, QUEUE, this.#key.from(QUEUE).number(summary.head))) {
      const [probe, offset] = [decodeProbe(stored), timeIn(key)];
      this.#decide(key, probe, this.#candidatesOf(probe), offset);
      store.delete(key);
      summary.queued--;
      summary.head = offset;
      if (slice.spend(WORK_PER_ROW)) break;
    }
    return true;
  }

  readonly #giveUp = (key: Span, time: number): void => {
    const stored = this.#task.store.get(key);
    if (stored === undefined) return;
    this.#pairs.left.load(decodeProbe(stored).body);
    this.#pairs.emitAlone(this.#task, time);
    this.#task.store.delete(key);
  };

  seal(): boolean {
    this.#summary.save();
    return true;
  }
}
