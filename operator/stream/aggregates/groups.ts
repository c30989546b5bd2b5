/** The groups of an aggregate or of sessions: how a row reaches them, how they are stored, and the rows that they give. */
import { ByteReader, Span, type ByteWriter } from "../../runtime/bytes.ts";
import { budget } from "../../sql/budget.ts";
import { canonicalJson } from "../../sql/json/canonical.ts";
import { fromStored } from "../../sql/json/stored.ts";
import type { AggregateOperator, Origin } from "../../sql/relational/relation.ts";
import type { Frame } from "../../sql/row.ts";
import { Instant, type Value } from "../../sql/value.ts";
import type { Fault } from "../admission.ts";
import { asFault, type Collector } from "../collector.ts";
import { NONE } from "../flow/change.ts";
import { Emitter } from "../flow/emitter.ts";
import { readJson, writeJson } from "../flow/json.ts";
import { arrayKey } from "../flow/row-key.ts";
import { compileGroupId } from "../ids.ts";
import { clearRow, loadRow } from "../message.ts";
import type { Route } from "../outputs.ts";
import { CellCache } from "../state/cell-cache.ts";
import type { StepTask } from "../step-task.ts";
import type { StepContext } from "../steps/step.ts";
import { compileGroupRow, type GroupRow } from "./group-row.ts";
import { decodeTally, encodeTally, Tallies, type Tallied } from "./tallies.ts";

export interface Group extends Tallied {
  /** The values of the GROUP BY terms, as `toStored` gives them. */
  keys: unknown[];
  rows: number;
  /** The latest event time that any of its rows has had. */
  time: number;
  window: [start: number, end: number] | null;
  receipt: Span;
}

/** Whether its windows close, so that a row can be late and must be at hand for a dead letter. */
export const closes = ({ window, overTable }: AggregateOperator): boolean =>
  window !== undefined && (!overTable || window.retainMs !== undefined);

export function routeToGroup(plan: AggregateOperator, _side: number, frame: Frame): Route {
  return {
    rows: closes(plan) ? [frame.row((plan.from[0] as Origin).input)] : [],
    retractsByValue: true,
    id: compileGroupId(plan.grouping.keys, frame),
    write: compileGroupRow(plan, frame),
  };
}

export type GroupsPlan = AggregateOperator & { frame: Frame; onward: Emitter | Collector };

export function compileGroups(
  plan: AggregateOperator,
  { frame, collector, emitter }: StepContext,
): GroupsPlan {
  return { ...plan, frame, onward: plan.window?.emit === "Final" ? collector() : emitter() };
}

export class Groups {
  readonly cells: CellCache<Group>;
  readonly tallies: Tallies;
  /** An aggregate without GROUP BY or a window has its one row even over none. */
  readonly isAlone: boolean;
  readonly #plan: GroupsPlan;
  readonly #task: StepTask;

  /** `keepsEmpty`: a group that loses its last row is stored all the same, since it has a timer. */
  constructor(plan: GroupsPlan, task: StepTask, keepsEmpty: boolean) {
    this.#plan = plan;
    this.#task = task;
    this.isAlone = plan.grouping.keys.length === 0 && plan.window === undefined;
    this.tallies = new Tallies(plan.grouping.aggregates, task.store);
    this.cells = new CellCache(task, {
      decode,
      encode: (out, group) => {
        if (group.rows > 0 || !group.receipt.isNull || this.isAlone || keepsEmpty) encode(out, group);
      },
      emit: plan.onward instanceof Emitter ? (key, group) => this.#emit(key, group) : undefined,
    });
  }

  /** `nth` tells apart the groups that one message begins. */
  begin(keys: unknown[], window: Group["window"], nth = 0): Group {
    const { serial, tallies } = this.tallies.begin([this.#task.position, nth]);
    return { serial, tallies, keys, rows: 0, time: 0, window, receipt: NONE };
  }

  change(group: Group, row: GroupRow, weight: number, time: number): void {
    group.rows += weight;
    group.time = Math.max(group.time, time);
    this.tallies.changeAll(group, row, weight, !this.#plan.overTable);
  }

  /** `body` is what `routeToGroup` has written. */
  reject(fault: Fault, body: Span): void {
    const { input, source } = this.#plan.from[0] as Origin;
    const [row, reader] = [this.#plan.frame.row(input), new ByteReader(body.bytes, body.start)];
    loadRow(row, body, reader.sized(new Span()).end);
    this.#task.reject(fault, source, row.record);
  }

  /** Emits what it still owes, and forgets it without retracting that. */
  close(key: Span): void {
    const isOwed = this.cells.hasChanged(key) || !(this.#plan.onward instanceof Emitter);
    const group = this.cells.find(key);
    if (group === undefined) return;
    if (isOwed) this.#emit(key, group);
    this.cells.delete(key);
    this.tallies.discard(group);
  }

  #emit(key: Span, group: Group): true {
    const [{ onward }, task] = [this.#plan, this.#task];
    budget.renew();
    task.time = group.time;
    if (group.rows > 0 || this.isAlone) {
      const fault =
        this.#load(group) ??
        (onward instanceof Emitter ? onward.gather(task, group.time) : onward.collect(task));
      if (fault !== undefined) this.#rejectGroup(fault);
    }
    if (onward instanceof Emitter) group.receipt = onward.replace(task, key, group.receipt, group.time);
    return true;
  }

  /** Puts the group's values in the frame, and its key in its row. */
  #load(group: Group): Fault | undefined {
    const { frame, input, grouping } = this.#plan;
    const row = frame.row(input);
    const keys = group.keys.map(fromStored);
    const [start = null, end = null] = group.window?.map((ms) => new Instant(ms)) ?? [];
    clearRow(row);
    const key = budget.waived(() => arrayKey([...keys, ...(start ? [start] : [])].map(canonicalJson)));
    row.record.key.point(key);
    row.record.value.point(key);
    row.record.partition = this.#task.partition;
    row.record.timestamp = group.time;
    const cells: Value[] = (frame.cells = [start, end, ...keys]);
    try {
      for (const index of grouping.aggregates.keys()) cells.push(this.tallies.result(group, index));
      return undefined;
    } catch (error) {
      return asFault(error);
    }
  }

  /** No one record is at fault, so the dead letter is the group itself: its key, and as many of its values as it has. */
  #rejectGroup(fault: Fault): void {
    const { frame, input, from } = this.#plan;
    const { record } = frame.row(input);
    record.value.point(budget.waived(() => arrayKey(frame.cells.map(canonicalJson))));
    this.#task.reject(fault, (from[0] as Origin).source, record);
  }
}

function encode(out: ByteWriter, { keys, serial, tallies, rows, time, window, receipt }: Group): void {
  writeJson(out, [keys, serial, tallies.map(encodeTally), rows, time, window]);
  out.sized(receipt);
}

function decode({ bytes, start }: Span): Group {
  const reader = new ByteReader(bytes, start);
  const [keys, serial, tallies, rows, time, window] = readJson(reader) as [
    unknown[],
    Group["serial"],
    unknown[][],
    number,
    number,
    Group["window"],
  ];
  return {
    serial,
    tallies: tallies.map(decodeTally),
    keys,
    rows,
    time,
    window,
    receipt: reader.sized(new Span()),
  };
}
