/**
 * Passes on the changes of a table. Each piece of a step's state keeps a receipt of the rows that it has given: a time,
 * and for each row the id that it was sent under and, if the next step needs that to retract it, its bytes. So what is
 * retracted is what was sent, and nothing is computed a second time.
 */
import { ByteReader, ByteWriter, isSame, Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import { budget } from "../../sql/budget.ts";
import type { Row } from "../../sql/row.ts";
import type { Fault } from "../admission.ts";
import { asFault, MAX_UNNESTED, type Expansion } from "../collector.ts";
import { writeRows } from "../message.ts";
import type { Route } from "../outputs.ts";
import type { Task } from "../task.ts";
import { NONE } from "./change.ts";

/** Of one row, and of a receipt. A changelog's record holds a few of them. */
export const MAX_ROW_BYTES = 2 * 1024 * 1024;
const WORK_PER_ROW = 1000;

export const ROW_TOO_LARGE: Fault = {
  reason: "RecordTooLarge",
  message: `a table's row may take ${MAX_ROW_BYTES} bytes, with all the items of its arrays; select fewer fields in a subquery`,
};

/** One change of the `index`th row that the state under the key `owner` gives. */
export interface Sending {
  owner: Span;
  index: number;
  isFirst: boolean;
  id: Span;
  before: Span;
  /** Null if the row goes. */
  after: Span;
  /** The row's event time, and the latest that any row of its owner has had. */
  time: number;
  latest: number;
}

/** The next step's shuffle, or the derived topic. */
export type Send = (task: Task, sending: Sending) => void;

/** Walks the rows of a receipt, or those that have been gathered. */
class Rows {
  readonly id = new Span();
  readonly body = new Span();
  readonly #reader = new ByteReader();
  #end = 0;

  open(bytes: Buffer, start: number, end: number): void {
    this.#reader.bytes = bytes;
    this.#reader.position = start;
    this.#end = end;
  }

  next(): boolean {
    if (this.#reader.position >= this.#end) return false;
    this.#reader.sized(this.id);
    this.#reader.sized(this.body);
    return true;
  }
}

export class Emitter {
  /** Finds the record that a dead letter is made of. */
  readonly origin: () => { row: Row; source: number };
  readonly #expand: Expansion;
  readonly #route: Route;
  readonly #send: Send;
  /** The id and the body of each row that has been gathered. */
  readonly #gathered = new ByteWriter();
  readonly #body = new ByteWriter();
  readonly #receipt = new ByteWriter();
  readonly #before = new Rows();
  readonly #after = new Rows();

  constructor(expand: Expansion, route: Route, send: Send, origin: Emitter["origin"]) {
    this.origin = origin;
    this.#expand = expand;
    this.#route = route;
    this.#send = send;
  }

  /**
   * Makes the rows that `owner` gives those of the frame's row, or none. A row that fails is a dead letter, and counts
   * as absent. Returns the new receipt, which is null without rows, and valid until the next call.
   */
  update(task: Task, owner: Span, receipt: Span, time: number, isPresent: boolean, isFirst = false): Span {
    const fault = isPresent ? this.gather(task, time) : undefined;
    if (fault !== undefined) this.reject(task, fault);
    return this.replace(task, owner, receipt, time, isFirst);
  }

  reject(task: Task, fault: Fault): void {
    const { row, source } = this.origin();
    task.reject(fault, source, row.record);
  }

  /** The first half of `update`. It sends nothing. */
  gather(task: Task, time: number): Fault | undefined {
    const [gathered, body, route] = [this.#gathered, this.#body, this.#route];
    let [rows, kept] = [0, 0];
    let fault: Fault | undefined;
    gathered.reset();
    try {
      this.#expand(() => {
        const id = route.id(task);
        if (id === undefined) return true;
        body.reset();
        fault = route.write?.(body, time);
        writeRows(body, route.rows);
        gathered.sized(id ?? NONE);
        gathered.sized(body.span());
        kept += (id?.length ?? 0) + (route.retractsByValue ? body.length : 0);
        const isWithin = ++rows <= MAX_UNNESTED.rows && gathered.length <= MAX_UNNESTED.bytes;
        if (!isWithin || Math.max(kept, body.length) > MAX_ROW_BYTES) fault ??= ROW_TOO_LARGE;
        return fault === undefined;
      });
    } catch (error) {
      fault = asFault(error);
    }
    slice.spend(WORK_PER_ROW * (rows + 1) + budget.work + gathered.length);
    if (fault !== undefined) gathered.reset();
    else if (rows === 0) task.counters.dropped++;
    return fault;
  }

  /** The second half, which without the first leaves no rows. Insertions go first, so that a row which only moves leaves no gap. */
  replace(task: Task, owner: Span, receipt: Span, time: number, isFirst = false): Span {
    const reader = new ByteReader(receipt.bytes, receipt.start);
    const latest = receipt.isNull ? time : Math.max(time, reader.varint());
    const gathered = this.#gathered;
    const before = this.#before;
    const after = this.#after;

    before.open(receipt.bytes, reader.position, receipt.end);
    after.open(gathered.bytes, 0, gathered.length);
    for (let index = 0; after.next(); index++) {
      const { id, body } = after;
      const replaced = before.next() && isSame(id, before.id) ? before.body : NONE;
      if (!isSame(replaced, body))
        this.#send(task, { owner, index, isFirst, id, before: replaced, after: body, time, latest });
    }

    before.open(receipt.bytes, reader.position, receipt.end);
    after.open(gathered.bytes, 0, gathered.length);
    for (let index = 0; before.next(); index++) {
      const { id, body } = before;
      if (!after.next() || !isSame(id, after.id))
        this.#send(task, { owner, index, isFirst, id, before: body, after: NONE, time: latest, latest });
    }
    return gathered.length === 0 ? NONE : this.#takeReceipt(latest);
  }

  #takeReceipt(latest: number): Span {
    const out = this.#receipt;
    const rows = this.#after;
    out.reset();
    out.varint(latest);
    rows.open(this.#gathered.bytes, 0, this.#gathered.length);
    while (rows.next()) {
      out.sized(rows.id);
      out.sized(this.#route.retractsByValue ? rows.body : NONE);
    }
    this.#gathered.reset();
    return out.span();
  }
}
