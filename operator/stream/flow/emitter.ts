/**
 * Passes on the changes of a table. Each piece of a step's state keeps a receipt of the rows that it has given: a time,
 * and for each row the id that it was sent under and, if the next step needs that to retract it, its bytes. So what is
 * retracted is what was sent, and nothing is computed a second time.
 */
import { ByteReader, ByteWriter, Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import { budget } from "../../sql/budget.ts";
import type { Row } from "../../sql/row.ts";
import type { Fault } from "../admission.ts";
import { asFault, MAX_UNNESTED, type Expansion } from "../collector.ts";
import { writeRows } from "../message.ts";
import type { Route } from "../outputs.ts";
import type { Task } from "../task.ts";
import { isSame, NONE } from "./change.ts";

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

type Sent = [id: Span, body: Span];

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
        gathered.sized(new Span().set(body.bytes, 0, body.length));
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
    const before = receipt.isNull ? [] : rowsIn(reader, receipt.end);
    const after = rowsIn(new ByteReader(this.#gathered.bytes), this.#gathered.length);
    const byValue = this.#route.retractsByValue === true;
    const out = this.#receipt;
    const send = (index: number, id: Span, before: Span, after: Span): void =>
      this.#send(task, {
        owner,
        index,
        isFirst,
        id,
        before,
        after,
        time: after.isNull ? latest : time,
        latest,
      });

    after.forEach(([id, body], index) => {
      const [oldId = NONE, oldBody = NONE] = before[index] ?? [];
      const replaced = isSame(id, oldId) ? oldBody : NONE;
      if (!isSame(replaced, body)) send(index, id, replaced, body);
    });
    before.forEach(([id, body], index) => {
      const [newId] = after[index] ?? [];
      if (newId === undefined || !isSame(id, newId)) send(index, id, body, NONE);
    });

    out.reset();
    out.varint(latest);
    for (const [id, body] of after) {
      out.sized(id);
      out.sized(byValue ? body : NONE);
    }
    this.#gathered.reset();
    return after.length === 0 ? NONE : new Span().set(out.bytes, 0, out.length);
  }
}

function rowsIn(reader: ByteReader, end: number): Sent[] {
  const rows: Sent[] = [];
  while (reader.position < end) rows.push([reader.sized(new Span()), reader.sized(new Span())]);
  return rows;
}
