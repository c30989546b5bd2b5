/** Answers a meter query from the stored windows, exactly or not at all. */
import { setImmediate } from "node:timers/promises";
import { SUBJECT_COLUMN, VALUE_COLUMN, type Meter } from "../../plan/meter.ts";
import { budget } from "../../sql/budget.ts";
import { add, compareNumbers } from "../../sql/numbers.ts";
import { zoneNamed } from "../../sql/time/zones.ts";
import type { Numeric } from "../../sql/value.ts";
import { windowsOf, type Windows } from "../../stream/time/windows.ts";
import { abridged, Refusal } from "../http/refusal.ts";
import { MAX_METER_ROWS, MAX_REPLY_BYTES, MAX_WINDOWS_READ } from "../limits.ts";
import type { Copy } from "../rows/copy.ts";
import { hasUnfitRows, windowsIn, type StoredWindow } from "./meter-index.ts";

const SLICE_MS = 5;
const UNITS = { MINUTE: "minute", HOUR: "hour", DAY: "Day", MONTH: "Month" } as const;
const LENGTH_MS = { minute: 60_000, hour: 3_600_000 };

export type WindowSize = keyof typeof UNITS;

export interface MeterQuery {
  from: number | undefined;
  to: number | undefined;
  windowSize: WindowSize | undefined;
  timeZone: string;
  subjects: string[] | undefined;
  /** Columns. With `subjects`, the subject is among them. */
  groupBy: string[];
  filters: [column: string, value: string][];
}

export interface MeterRow {
  windowStart: number;
  windowEnd: number;
  /** As `groupBy` lists them. */
  group: (string | null)[];
  value: Numeric;
}

const COMBINE: Record<Meter["aggregate"], (a: Numeric, b: Numeric) => Numeric> = {
  sum: add,
  count: add,
  min: (a, b) => (compareNumbers(a, b) <= 0 ? a : b),
  max: (a, b) => (compareNumbers(a, b) >= 0 ? a : b),
};

const inexact = (field: string, detail: string): Refusal => new Refusal(400, detail, { field });
const iso = (ms: number): string => new Date(ms).toISOString();

/** By window, and then by group. Other requests get turns meanwhile. */
export function rollUp(copy: Copy, meter: Meter, query: MeterQuery): Promise<MeterRow[]> {
  const { from = -Infinity, to = Infinity, subjects } = query;
  const totals = new Totals(meter, query, copy.topic.name);
  if (from < copy.horizon())
    throw inexact(
      "from",
      `Kafka deletes old records of ${copy.topic.name}, so windows may be missing; ask within its retention.ms, or set cleanup.policy: compact.`,
    );
  return copy.store.withSnapshot(async (transaction) => {
    const { db } = copy.store;
    if (hasUnfitRows(db, transaction))
      throw new Refusal(
        409,
        `Some rows of ${copy.topic.name} have no number as their ${VALUE_COLUMN}, or a key of another query; correct the query, and raise spec.rebuild.`,
      );
    let [read, pauseAt] = [0, performance.now() + SLICE_MS];
    for (const window of windowsIn(db, transaction, { subjects, from, to })) {
      if (window !== undefined) budget.waived(() => totals.add(window));
      if (++read > MAX_WINDOWS_READ)
        throw inexact(
          "from",
          `The query would read over ${MAX_WINDOWS_READ} stored windows; ask for less time, or name subjects.`,
        );
      if (read % 64 !== 0 || performance.now() < pauseAt) continue;
      await setImmediate();
      pauseAt = performance.now() + SLICE_MS;
    }
    return totals.rows;
  });
}

class Totals {
  readonly #meter: Meter;
  readonly #query: MeterQuery;
  readonly #stored: Windows;
  readonly #asked: Windows["around"] | undefined;
  /** Places among the GROUP BY terms. */
  readonly #groupBy: number[];
  readonly #filters: [term: number, value: string][];
  readonly #rows = new Map<string, MeterRow>();
  #bytes = 0;

  /** Throws for what can be refused without reading a window. */
  constructor(meter: Meter, query: MeterQuery, topic: string) {
    const { window, terms } = (this.#meter = meter);
    const { windowSize, timeZone, subjects, groupBy, filters } = (this.#query = query);
    const termOf = (field: string, column: string): number => {
      if (terms.includes(column)) return terms.indexOf(column);
      const known = terms.filter((it) => it !== null).join(", ") || "none";
      throw inexact(field, `${topic} is not grouped by a column ${abridged(column)}; it has ${known}.`);
    };
    if (subjects !== undefined) termOf("subject", SUBJECT_COLUMN);
    this.#groupBy = groupBy.map((column) => termOf("groupBy", column));
    this.#filters = filters.map(([column, value]) => [termOf("filterGroupBy", column), value]);
    this.#stored = windowsOf({
      emit: "Updates",
      ...("sizeMs" in window ? { ...window, advanceMs: window.sizeMs } : window),
    });
    this.#asked = windowSize && windowsAround(windowSize, timeZone);
    for (const field of ["from", "to"] as const) {
      const time = query[field];
      const [[start, end] = []] = time === undefined ? [] : this.#stored.around(time);
      if (start !== undefined && end !== undefined && start !== time)
        throw inexact(
          field,
          `${field} falls inside a stored window, which cannot be split; give ${iso(start)} or ${iso(end)}.`,
        );
    }
    if (query.from !== undefined) this.#boundsFor(query.from);
  }

  get rows(): MeterRow[] {
    const byKey = ([a]: [string, MeterRow], [b]: [string, MeterRow]): number => (a < b ? -1 : 1);
    const rows = [...this.#rows].sort(byKey).map(([, row]) => row);
    return this.#asked ? rows.sort((a, b) => a.windowStart - b.windowStart) : rows;
  }

  add({ start, terms, value }: StoredWindow): void {
    if (!this.#filters.every(([term, wanted]) => terms[term] === wanted)) return;
    const [windowStart, windowEnd] = this.#boundsFor(start);
    const group = this.#groupBy.map((term) => terms[term] ?? null);
    const key = JSON.stringify([group, this.#asked && windowStart]);
    const row = this.#rows.get(key);
    if (row !== undefined) {
      row.value = COMBINE[this.#meter.aggregate](row.value, value);
      row.windowStart = Math.min(row.windowStart, windowStart);
      row.windowEnd = Math.max(row.windowEnd, windowEnd);
    } else if (this.#rows.size < MAX_METER_ROWS && (this.#bytes += key.length) <= MAX_REPLY_BYTES) {
      this.#rows.set(key, { windowStart, windowEnd, group, value });
    } else {
      throw inexact(
        "windowSize",
        `The answer would have over ${MAX_METER_ROWS} rows or ${MAX_REPLY_BYTES} bytes; ask for less time, fewer groups or longer windows.`,
      );
    }
  }

  /** Of the row that the stored window with this start counts in. */
  #boundsFor(start: number): [number, number] {
    const { from, to, windowSize = "", timeZone } = this.#query;
    const [[, end]] = this.#stored.around(start) as [[number, number]];
    if (this.#asked === undefined) return [from ?? start, to ?? end];
    const [bounds] = this.#asked(start) as [[number, number]];
    if (end <= bounds[1]) return bounds;
    throw inexact(
      "windowSize",
      `The stored window from ${iso(start)} to ${iso(end)} lies in no single ${windowSize} of ${timeZone}; ask for another windowSize or windowTimeZone.`,
    );
  }
}

function windowsAround(size: WindowSize, timeZone: string): Windows["around"] {
  const unit = UNITS[size];
  if (unit === "Day" || unit === "Month") {
    const calendar = windowsOf({ emit: "Updates", calendar: unit, timeZone });
    return (time) => calendar.around(time);
  }
  return (time) => {
    const start = budget.waived(() => zoneNamed(timeZone).truncate(time, unit));
    return [[start, start + LENGTH_MS[unit]]];
  };
}
