/**
 * Keeps the first record of each id to arrive.
 *
 * State: by id, the times of the records that were kept, as doubles; and a timer for each.
 * A record: it is dropped if it is within `withinMs` of one that was kept, and passed on otherwise.
 * Time: a kept time is forgotten once the watermark is `withinMs` past it.
 */
import type { DeduplicateOperator } from "../../sql/relational/relation.ts";
import { Span } from "../../runtime/bytes.ts";
import type { Frame } from "../../sql/row.ts";
import type { Collector } from "../collector.ts";
import { compileIdentity } from "../ids.ts";
import type { Message } from "../message.ts";
import { Key } from "../state/keys.ts";
import { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import { Side } from "./join/side.ts";
import type { Step, StepType } from "./step.ts";

const KEPT = "k";
const TIME_BYTES = 8;

export const deduplicate: StepType<DeduplicateOperator> = {
  holdsRows: false,
  stampsEventTime: false,
  retentionMs: (timing) => timing.deduplicate?.withinMs ?? Infinity,
  route: (plan, _side, frame) => ({ rows: sideOf(plan, frame).rows, id: compileIdentity(plan.by, frame) }),
  compile(plan, { frame, collector }) {
    const compiled = { withinMs: plan.withinMs, side: sideOf(plan, frame), collector: collector() };
    return (task) => new Deduplicate(compiled, task);
  },
};

/** A linear query sends its whole frame. */
const sideOf = ({ rows }: DeduplicateOperator, frame: Frame): Side =>
  new Side({ rows: rows ?? frame.rows.map((_, input) => ({ input, source: 0 })) }, frame);

interface DeduplicatePlan {
  withinMs: number;
  side: Side;
  collector: Collector;
}

class Deduplicate implements Step {
  readonly held = Infinity;
  readonly timers: [expiry: TimerQueue];
  readonly #plan: DeduplicatePlan;
  readonly #task: StepTask;
  readonly #key = new Key();

  constructor(plan: DeduplicatePlan, task: StepTask) {
    this.#plan = plan;
    this.#task = task;
    this.timers = [new TimerQueue(task.store, "K")];
  }

  accept({ id, time, body }: Message): void {
    const { withinMs, side, collector } = this.#plan;
    const task = this.#task;
    const { record } = side;
    const key = this.#key.group(KEPT, id ?? undefined);
    side.load(body);
    const isRemembered = id !== null && !record.value.isNull;
    // One partition's backlog may be far behind another's, so an id can have several times at once.
    const kept = isRemembered ? this.#read(key) : [];
    if (kept.some((it) => Math.abs(it - time) <= withinMs)) {
      task.counters.dropped++;
      return;
    }
    task.time = time;
    const fault = collector.collect(task);
    // A record that failed was not kept, and must not shut out its corrected repeat.
    if (fault !== undefined) {
      task.rejectWhole(fault, side.source, record);
      return;
    }
    if (id === null) task.count("nullKey");
    if (!isRemembered) return;
    if (kept.length === 0) task.store.insert(key, encode([time]));
    else task.store.update(key, encode([...kept, time]));
    this.timers[0].add(time, key);
  }

  advance(): boolean {
    const { store } = this.#task;
    return this.timers[0].fire(this.#task.watermark(0) - this.#plan.withinMs, (key, time) => {
      const rest = this.#read(key).filter((it) => it !== time);
      if (rest.length === 0) store.delete(key);
      else store.update(key, encode(rest));
    });
  }

  #read(key: Span): number[] {
    const times: number[] = [];
    const stored = this.#task.store.get(key);
    for (let at = 0; stored !== undefined && at < stored.length; at += TIME_BYTES)
      times.push(stored.bytes.readDoubleBE(stored.start + at));
    return times;
  }
}

function encode(times: number[]): Span {
  const bytes = Buffer.allocUnsafe(times.length * TIME_BYTES);
  times.forEach((time, index) => bytes.writeDoubleBE(time, index * TIME_BYTES));
  return Span.of(bytes);
}
