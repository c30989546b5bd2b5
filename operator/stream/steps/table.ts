/**
 * Reads a topic as a table.
 *
 * State: by key, the partition of its last record, the newest timestamp that it has had there, the offset of the message
 * that deleted it or -1, a receipt, the row if a change may leave out a column, and the record's offset if it is a dead
 * letter. A timer for each deletion.
 * A record: it replaces its key's row, unless it `isOlder`. A replayed one does so only while it is still the key's last.
 * Time: a deletion is forgotten once every partition has been read to where it ended when the deletion came.
 */
import { requireValues, withEarlierValues } from "../../formats/debezium.ts";
import { ByteReader, ByteWriter, Span } from "../../runtime/bytes.ts";
import { sizeOf } from "../../runtime/record.ts";
import { MAX_INSTANT_MS } from "../../runtime/time.ts";
import type { TableOperator } from "../../sql/relational/relation.ts";
import { Row } from "../../sql/row.ts";
import type { Fault } from "../admission.ts";
import { asFault } from "../collector.ts";
import { NONE } from "../flow/change.ts";
import { MAX_ROW_BYTES, type Emitter } from "../flow/emitter.ts";
import { isOlder, NULL_KEY } from "../flow/table-outputs.ts";
import { idOf } from "../ids.ts";
import { loadRow, NO_HEADERS, type Message } from "../message.ts";
import { Key } from "../state/keys.ts";
import { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import { PROVENANCE } from "../task.ts";
import { compileEventTime } from "../time/event-time.ts";
import type { Step, StepType } from "./step.ts";

const ROWS = "r";
const MAX_RECORD_BYTES = 3 * MAX_ROW_BYTES;
const TOO_LARGE: Fault = {
  reason: "RecordTooLarge",
  message: `a table's record may take ${MAX_RECORD_BYTES} bytes; select fewer fields in a Subscription that reads it as a Stream, and read that`,
};

export const table: StepType<TableOperator> = {
  holdsRows: false,
  stampsEventTime: true,
  loadedSide: 0,
  route({ input, source }, _side, frame) {
    const [{ record }, sent] = [frame.row(input), new Row()];
    return {
      rows: [sent],
      isTimeless: true,
      tellsProvenance: true,
      id(task) {
        // A record that is too large must still take its key's row away.
        const size = sizeOf(record) + record.envelope.length;
        const isTooLarge =
          size > MAX_RECORD_BYTES && record.key.length <= MAX_RECORD_BYTES && !record.key.isNull;
        if (isTooLarge) task.reject(TOO_LARGE, source, record);
        sent.record.key.point(record.key);
        sent.record.value.point(isTooLarge ? NONE : record.value);
        sent.record.headers.point(isTooLarge ? Span.of(NO_HEADERS) : record.headers);
        sent.record.envelope.point(isTooLarge ? NONE : record.envelope);
        sent.record.hasOriginal = record.hasOriginal && size + sizeOf(record.original) <= MAX_RECORD_BYTES;
        if (sent.record.hasOriginal) Object.assign(sent.record.original, record.original);
        sent.record.partition = record.partition;
        sent.record.offset = record.offset;
        sent.record.timestamp = record.timestamp;
        return record.key.isNull ? null : idOf(record.key);
      },
      write: () => (record.key.isNull ? NULL_KEY : undefined),
    };
  },
  compile({ input, source, eventTime, placeholders }, { frame, emitter }) {
    // Later steps store their rows, and would store each twice.
    frame.row(input).keepsOriginal = false;
    const compiled = {
      source,
      placeholders,
      row: frame.row(input),
      emitter: emitter(),
      eventTime: eventTime && compileEventTime(eventTime, frame, input),
    };
    return (task) => new Table(compiled, task);
  },
};

interface TablePlan extends Pick<TableOperator, "source" | "placeholders"> {
  row: Row;
  emitter: Emitter;
  eventTime: (() => number | Fault) | undefined;
}

interface Entry {
  partition: number;
  newest: number;
  deletedAt: number;
  receipt: Span;
  row: Span;
  failedAt: number;
}

class Table implements Step {
  readonly held = Infinity;
  readonly timers: [deletions: TimerQueue];
  readonly #plan: TablePlan;
  readonly #task: StepTask;
  readonly #key = new Key();
  readonly #out = new ByteWriter();

  constructor(plan: TablePlan, task: StepTask) {
    this.#plan = plan;
    this.#task = task;
    this.timers = [new TimerQueue(task.store, "D")];
  }

  accept({ id, body }: Message): void {
    const [{ row, source, emitter, eventTime, placeholders }, task, out] = [
      this.#plan,
      this.#task,
      this.#out,
    ];
    const end = loadRow(row, body);
    const provenance = end < body.end ? body.bytes[end] : PROVENANCE.usual;
    const { partition, offset, timestamp, value } = row.record;
    const key = this.#key.group(ROWS, id ?? undefined);
    const last = this.#read(key);
    if (provenance === PROVENANCE.replayed && !(last?.partition === partition && last.failedAt === offset))
      return task.count("skipped");
    if (last && isOlder(row.record, { partition: last.partition, timestamp: last.newest })) {
      task.counters.dropped++;
      return;
    }

    const stamped = Math.min(Math.max(0, timestamp), MAX_INSTANT_MS);
    const lack = placeholders && !value.isNull ? fill(row, last?.row ?? NONE, placeholders.in) : undefined;
    const own = lack ?? (value.isNull || !eventTime ? stamped : eventTime());
    const time = typeof own === "number" ? own : stamped;
    const fault = typeof own !== "number" ? own : value.isNull ? undefined : emitter.gather(task, time);
    if (fault !== undefined) task.rejectWhole(fault, source, row.record);
    const receipt = emitter.replace(task, id ?? NONE, last?.receipt ?? NONE, time, last === undefined);
    // Were a dead letter forgotten like a deletion, its replay could bring back a row that has been deleted since.
    const hasFailed = fault !== undefined || provenance === PROVENANCE.failed;
    const isDeleted = value.isNull && !hasFailed;
    if (isDeleted) this.timers[0].add(task.position, key);
    out.reset();
    out.varint(partition);
    out.varint(last?.partition === partition ? Math.max(last.newest, timestamp) : timestamp);
    out.varint(isDeleted ? task.position : -1);
    out.sized(receipt);
    if (placeholders) out.sized(value);
    if (hasFailed) out.varint(offset);
    task.store.put(key, out.span(), last !== undefined);
  }

  advance(): boolean {
    return this.timers[0].fire(this.#task.settledBefore, (key, offset) => {
      if (this.#read(key)?.deletedAt === offset) this.#task.store.delete(key);
    });
  }

  #read(key: Span): Entry | undefined {
    const stored = this.#task.store.get(key);
    if (stored === undefined) return undefined;
    const reader = new ByteReader(stored.bytes, stored.start);
    return {
      partition: reader.varint(),
      newest: reader.varint(),
      deletedAt: reader.varint(),
      receipt: reader.sized(new Span()),
      row: this.#plan.placeholders ? reader.sized(new Span()) : NONE,
      failedAt: reader.position < stored.end ? reader.varint() : -1,
    };
  }
}

/** Gives the row the columns that its change has left out. */
function fill(row: Row, earlier: Span, needed: string[] | undefined): Fault | undefined {
  const { value } = row.record;
  try {
    const filled = withEarlierValues(value.view() as Buffer, earlier.view());
    if (filled.length > MAX_RECORD_BYTES) return TOO_LARGE;
    value.wrap(filled);
    row.reset();
    // Only now, so that a row that lacks one column still keeps the others for its next change.
    requireValues(filled, needed);
    return undefined;
  } catch (error) {
    return asFault(error);
  }
}
