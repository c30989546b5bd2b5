import { ByteWriter, Span } from "../../../runtime/bytes.ts";
import type { Tally } from "../../../sql/aggregates.ts";
import { fromStored, toStored } from "../../../sql/json/stored.ts";
import type { Value } from "../../../sql/value.ts";

/** One group in one window. */
export interface Cell {
  /** The values of the GROUP BY terms, as `toStored` gives them. */
  readonly keys: unknown[];
  readonly tallies: Tally[];
  /** The latest event time among its records, and where the last one came from. */
  time: number;
  partition: number;
  offset: number;
  /** Whether the topic lacks its latest row. */
  unsent: boolean;
  /** Whether the topic has a row of it, which a tombstone must take back if HAVING stops holding. */
  shown: boolean;
}

type Stored = [
  keys: unknown[],
  tallies: [number, unknown][],
  time: number,
  partition: number,
  offset: number,
  unsent: boolean,
  shown: boolean,
];

export function newCell(keys: Cell["keys"], aggregates: readonly unknown[]): Cell {
  const tallies = aggregates.map(() => ({ count: 0, value: null }));
  return { keys, tallies, time: 0, partition: 0, offset: 0, unsent: true, shown: false };
}

/** `values` has each tally's next value, or nothing if it stays. `added` has their counts, if those are not one. */
export function addTo(
  cell: Cell,
  values: (Value | undefined)[],
  time: number,
  { partition, offset }: Pick<Cell, "partition" | "offset">,
  added?: Tally[],
): void {
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (value === undefined) continue;
    const tally = cell.tallies[index] as Tally;
    tally.count += added?.[index]?.count ?? 1;
    tally.value = value;
  }
  cell.time = Math.max(cell.time, time);
  cell.partition = partition;
  cell.offset = offset;
  cell.unsent = true;
}

const out = new ByteWriter();

/** Valid until the next call. */
export function encodeCell({ keys, tallies, time, partition, offset, unsent, shown }: Cell): Span {
  const stored: Stored = [
    keys,
    tallies.map(({ count, value }) => [count, toStored(value)]),
    time,
    partition,
    offset,
    unsent,
    shown,
  ];
  out.reset();
  out.text(JSON.stringify(stored));
  return out.span();
}

export function decodeCell({ bytes, start, end }: Span): Cell {
  const [keys, stored, time, partition, offset, unsent, shown] = JSON.parse(
    bytes.toString("utf8", start, end),
  ) as Stored;
  const tallies = stored.map(([count, value]): Tally => ({ count, value: fromStored(value) }));
  return { keys, tallies, time, partition, offset, unsent, shown };
}

export const keysOf = (cell: Cell): Value[] => cell.keys.map(fromStored);
