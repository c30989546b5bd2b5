/**
 * What a group's aggregates remember: each a tally in the group's cell, and some a sorted set of their values, under the
 * group's serial. So a cell stays small, and a change costs the same however large its group is.
 */
import { Span } from "../../runtime/bytes.ts";
import { Decimal } from "../../runtime/decimal.ts";
import { slice } from "../../runtime/slice.ts";
import { isList, isPercentile } from "../../sql/aggregate-call.ts";
import { budget } from "../../sql/budget.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { fromStored, toStored } from "../../sql/json/stored.ts";
import type { Aggregate } from "../../sql/query.ts";
import { Instant, isNumeric, type Numeric, type Value } from "../../sql/value.ts";
import { Key } from "../state/keys.ts";
import { members } from "../state/members.ts";
import { headOf, isWhole, SortedSet } from "../state/sorted-set.ts";
import type { Store } from "../state/store.ts";
import { TimerQueue } from "../state/timer-queue.ts";
import { PAUSE } from "../task.ts";
import type { GroupRow } from "./group-row.ts";
import type { Input } from "./inputs.ts";
import { changeMoments, mergeMoments, resultOfMoments, type Moments } from "./moments.ts";
import { inputIn, listOf, percentileOf, sortOf, valueIn } from "./ordered.ts";

const SETS = "m";
const WORK_PER_ITEM = 3000;
const MAX_REMEMBERED_LENGTH = 64;

export interface Tally extends Moments {
  /** Of `min` or `max`: the head of a sort key that none of its values is before. */
  floor: string | undefined;
  /** These two spare a stream's row the search of a set, and are not stored. Of an extreme, the best value seen. */
  best: Value;
  /** Of a DISTINCT aggregate, some of the values that have come again. */
  repeated: Set<Value> | undefined;
}

export interface Tallied {
  /** The offset of the message that began it, and which of that message's groups it is. */
  serial: [number, number];
  tallies: Tally[];
}

const isExtreme = ({ name }: Aggregate): boolean => name === "min" || name === "max";
const isOrdered = (it: Aggregate): boolean => isExtreme(it) || isList(it.name) || isPercentile(it.name);
const hasSet = (it: Aggregate): boolean => it.distinct || isOrdered(it);

const isShort = (value: Value): boolean =>
  typeof value === "number" || (typeof value === "string" && value.length <= MAX_REMEMBERED_LENGTH);

/** Whether it is plain, without a look at the set, that a row which is never retracted changes nothing. */
function isKnownIdle(aggregate: Aggregate, tally: Tally, row: GroupRow, index: number): boolean {
  if (!isExtreme(aggregate)) return tally.repeated?.has(row.value(index)) === true;
  const { best } = tally;
  const value = row.value(index);
  let sign = NaN;
  if (typeof value === "number" && typeof best === "number") sign = value - best;
  else if (value instanceof Decimal && best instanceof Decimal) sign = value.compare(best);
  else if (value instanceof Instant && best instanceof Instant) sign = value.ms - best.ms;
  if (aggregate.name === "max" ? sign < 0 : sign > 0) return true;
  if (isNumeric(value) || value instanceof Instant) tally.best = value;
  return false;
}

export const encodeTally = ({ count, sum, squares, scales, floor }: Tally): unknown[] =>
  (scales ?? floor) === undefined && squares === 0
    ? [count, toStored(sum)]
    : [count, toStored(sum), toStored(squares), scales, floor];

export function decodeTally(stored: unknown[]): Tally {
  const [count, sum, squares = 0, scales, floor] = stored as [
    number,
    unknown,
    unknown?,
    (Moments["scales"] | null)?,
    (string | null)?,
  ];
  return {
    count,
    sum: fromStored(sum) as Numeric,
    squares: fromStored(squares) as Numeric,
    scales: scales ?? undefined,
    floor: floor ?? undefined,
    best: null,
    repeated: undefined,
  };
}

export class Tallies {
  /** The groups whose sets are yet to be deleted. */
  readonly discarded: TimerQueue;
  readonly #aggregates: Aggregate[];
  readonly #haveSets: boolean[];
  readonly #store: Store;

  constructor(aggregates: Aggregate[], store: Store) {
    this.#aggregates = aggregates;
    this.#haveSets = aggregates.map(hasSet);
    this.#store = store;
    this.discarded = new TimerQueue(store, "M");
  }

  begin(serial: Tallied["serial"]): Tallied {
    return { serial, tallies: this.#aggregates.map(() => decodeTally([0, 0])) };
  }

  changeAll(group: Tallied, row: GroupRow, weight: number, isForGood: boolean): void {
    for (let index = 0; index < this.#aggregates.length; index++) {
      if (!row.has(index)) continue;
      const aggregate = this.#aggregates[index] as Aggregate;
      const tally = group.tallies[index] as Tally;
      if (!this.#haveSets[index])
        changeMoments(tally, aggregate.name, aggregate.name === "count" ? null : row.value(index), weight);
      else if (!isForGood || !isKnownIdle(aggregate, tally, row, index))
        this.change(group, index, row.input(index), weight, isForGood);
    }
  }

  /** `isForGood`: no value of this aggregate is ever retracted, so an extreme need not keep the others. */
  change(group: Tallied, index: number, input: Input, weight: number, isForGood: boolean): void {
    if (input === null) return;
    const [aggregate, tally] = [this.#aggregates[index] as Aggregate, group.tallies[index] as Tally];
    if (!hasSet(aggregate)) {
      changeMoments(tally, aggregate.name, fromStored(input[0]), weight);
      return;
    }
    slice.spend(WORK_PER_ITEM);
    const set = this.#setOf(group, index);
    const sort = budget.waived(() => sortOf(aggregate, input));
    if (isExtreme(aggregate) && weight > 0) {
      const [{ floor }, head] = [tally, headOf(sort)];
      const isBetter = floor === undefined || head < floor;
      if (isForGood && !isBetter && (head !== floor || isWhole(head))) return;
      if (isForGood && floor !== undefined && isWhole(floor)) set.remove({ sort: floor });
      if (isBetter) tally.floor = head;
    }
    if (isForGood && !isOrdered(aggregate) && set.get(sort) !== undefined) {
      const value = fromStored(input[0]);
      if (isShort(value)) (tally.repeated ??= new Set()).add(value);
      return;
    }
    const before = set.change(sort, weight, Span.of(Buffer.from(JSON.stringify(input))));
    if (isOrdered(aggregate)) tally.count += weight;
    else if (before === undefined) changeMoments(tally, aggregate.name, fromStored(input[0]), 1);
    else if (before.count + weight === 0) changeMoments(tally, aggregate.name, valueIn(before), -1);
  }

  /** The first half of merging two groups that retract nothing. It may pause, and goes on where it was. */
  moveSets(into: Tallied, from: Tallied): void {
    for (const [index, aggregate] of this.#aggregates.entries()) {
      for (const { payload, count } of hasSet(aggregate) ? this.#setOf(from, index).items() : []) {
        this.change(into, index, inputIn(payload), count, true);
        this.change(from, index, inputIn(payload), -count, false);
        if (slice.isOver) throw PAUSE;
      }
    }
  }

  /** The second half. */
  mergeMoments(into: Tallied, from: Tallied): void {
    for (const [index, aggregate] of this.#aggregates.entries())
      if (!hasSet(aggregate)) mergeMoments(into.tallies[index] as Tally, from.tallies[index] as Tally);
  }

  /** May throw `EvaluationError`. */
  result(group: Tallied, index: number): Value {
    const [aggregate, tally] = [this.#aggregates[index] as Aggregate, group.tallies[index] as Tally];
    try {
      if (!isOrdered(aggregate)) return resultOfMoments(aggregate.name, tally);
      const set = this.#setOf(group, index);
      if (isList(aggregate.name)) return listOf(aggregate, set.items());
      if (isPercentile(aggregate.name)) return percentileOf(aggregate, set.items(), tally.count);
      const { floor } = tally;
      const best =
        floor === undefined
          ? undefined
          : ((isWhole(floor) ? set.get(floor) : undefined) ?? set.items(floor).next().value);
      tally.floor = best && headOf(best.sort);
      return best ? valueIn(best) : null;
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      throw new EvaluationError(`${aggregate.label}: ${error.message}`, error.reason);
    }
  }

  /** For a group that is forgotten with values in it. */
  discard({ serial }: Tallied): void {
    if (this.#aggregates.some(hasSet)) this.discarded.add(0, prefixOf(serial));
  }

  /** Deletes a slice of what has been discarded. Returns whether there was any. */
  sweep(): boolean {
    return this.discarded.fire(Infinity, (prefix) => {
      for (const [key] of members(this.#store, prefix)) {
        this.#store.delete(key);
        if (slice.spend(WORK_PER_ITEM)) throw PAUSE;
      }
    });
  }

  #setOf({ serial }: Tallied, index: number): SortedSet {
    return new SortedSet(this.#store, prefixOf(serial).byte(index));
  }
}

const PREFIX_BYTES = 20;

const prefixOf = ([offset, nth]: Tallied["serial"]): Key =>
  new Key(PREFIX_BYTES)
    .group(SETS)
    .number(offset)
    .byte(nth >> 8)
    .byte(nth)
    .endGroup();
