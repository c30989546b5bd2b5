import { ByteWriter, Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import { budget } from "../../sql/budget.ts";
import { Key, NUMBER_BYTES, numberAt, timeIn } from "./keys.ts";
import type { Store } from "./store.ts";

const PAGE_ITEMS = 256;
const PAGES_PER_CALL = 16;
const WORK_PER_VISIT = 1500;

/**
 * Keys to come back to once the watermark has passed their times. They are stored many to a page, under the first
 * one's time, since an entry for each would double the writes of a join. No key may be listed twice at one time.
 */
export class TimerQueue {
  /** The earliest time listed, or Infinity. */
  earliest: number;
  readonly #store: Store;
  readonly #table: string;
  readonly #inOrder: boolean;
  /** The items that are in no page yet, each a time, a length and a key; and for each, its time and where it starts. */
  #unsealed = new ByteWriter();
  #times: number[] = [];
  #starts: number[] = [];

  /** `inOrder` keeps each time to its own pages, so that keys come due strictly by time. It suits few distinct times. */
  constructor(store: Store, table: string, inOrder = false) {
    this.#store = store;
    this.#table = table;
    this.#inOrder = inOrder;
    this.earliest = this.#firstFrom(-Infinity);
  }

  add(time: number, key: Span): void {
    this.#times.push(time);
    this.#starts.push(this.#unsealed.length);
    scratch.end = 0;
    this.#unsealed.copy(scratch.number(time).byte(key.length).bytes, 0, scratch.end);
    this.#unsealed.copy(key.bytes, key.start, key.end);
    if (time < this.earliest) this.earliest = time;
  }

  /** Puts what was added into the store. */
  seal(): void {
    const [{ bytes }, times, starts] = [this.#unsealed, this.#times, this.#starts];
    if (times.length === 0) return;
    [this.#unsealed, this.#times, this.#starts] = [new ByteWriter(), [], []];
    const timeOf = (item: number | undefined): number => times[item ?? 0] ?? 0;
    const order = times.map((_, item) => item).sort((a, b) => timeOf(a) - timeOf(b));
    const page = new ByteWriter();
    for (let at = 0; at < order.length;) {
      const [first, end] = [timeOf(order[at]), Math.min(order.length, at + PAGE_ITEMS)];
      for (page.length = 0; at < end && !(this.#inOrder && timeOf(order[at]) !== first); at++) {
        const start = starts[order[at] ?? 0] ?? 0;
        page.copy(bytes, start, endOfItem(bytes, start));
      }
      this.#putPage(page.bytes, 0, page.length);
    }
  }

  /**
   * Visits and removes some of the keys whose times are before `limit`, and returns whether there were any. If `visit`
   * throws, that key stays listed.
   */
  fire(limit: number, visit: (key: Span, time: number) => void): boolean {
    if (this.earliest >= limit) return false;
    this.seal();
    const pages: [key: Span, items: Span][] = [];
    this.#scan(this.earliest, limit, (key, items) => pages.push([key, items]) < PAGES_PER_CALL);
    try {
      for (const [key, items] of pages) {
        this.#firePage(key, items, limit, visit);
        if (slice.isOver) break;
      }
    } finally {
      // A visit may have added a key.
      this.earliest = this.#times.reduce((a, b) => Math.min(a, b), this.#firstFrom(this.earliest));
    }
    return true;
  }

  #firePage(
    key: Span,
    { bytes, start, end }: Span,
    limit: number,
    visit: (key: Span, time: number) => void,
  ): void {
    const item = new Span();
    let at = start;
    try {
      for (let time; at < end && (time = numberAt(bytes, at)) < limit;) {
        visit(item.set(bytes, at + NUMBER_BYTES + 1, endOfItem(bytes, at)), time);
        at = item.end;
        if (slice.spend(WORK_PER_VISIT + budget.work)) break;
      }
    } finally {
      this.#store.delete(key);
      if (at < end) this.#putPage(bytes, at, end);
    }
  }

  /** A page is filed under its first item. */
  #putPage(bytes: Buffer, start: number, end: number): void {
    const key = scratch.group(this.#table).append(new Span().set(bytes, start, endOfItem(bytes, start)));
    this.#store.insert(key, new Span().set(bytes, start, end));
  }

  #firstFrom(time: number): number {
    let first = Infinity;
    this.#scan(time, Infinity, (key) => {
      first = timeIn(key);
      return false;
    });
    return first;
  }

  #scan(from: number, to: number, visit: (key: Span, items: Span) => boolean): void {
    this.#store.scan(scratch.group(this.#table).number(from), limitKey.group(this.#table).number(to), visit);
  }
}

const [scratch, limitKey] = [new Key(), new Key()];

const endOfItem = (bytes: Buffer, at: number): number =>
  at + NUMBER_BYTES + 1 + (bytes[at + NUMBER_BYTES] ?? 0);
