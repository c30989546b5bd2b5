/**
 * Makes a table's topic hold just the rows of a new run, and writes only what differs.
 *
 * State: by key, the last record of the topic, with a digest for its content, and the new run's last record, whole. The
 * keys under which the two differ are listed apart.
 * A record: it replaces its side's. Between two partitions the later timestamp decides, as in any table.
 * Time: once the plan says that it `writes`, it works the list off. The old run has stopped by then, and the topic's
 * further records are its own.
 */
import { hash } from "node:crypto";
import type { PlannedDifference } from "../../plan/difference.ts";
import { ByteReader, ByteWriter, isSame, Span } from "../../runtime/bytes.ts";
import { RecordContent } from "../../runtime/record.ts";
import { slice } from "../../runtime/slice.ts";
import type { Row } from "../../sql/row.ts";
import { NONE } from "../flow/change.ts";
import { acceptedTime, isOlder } from "../flow/table-outputs.ts";
import { idOf, MAX_ID_BYTES } from "../ids.ts";
import { loadRow, NO_HEADERS, type Message } from "../message.ts";
import type { Output } from "../outputs.ts";
import { Key, memberOf } from "../state/keys.ts";
import { Summary } from "../state/summary.ts";
import type { StepTask } from "../step-task.ts";
import type { Step, StepType } from "./step.ts";

const [KEYS, DIFFERING] = ["k", "d"];
const TOPIC = 0;
const PRESENT = Span.of(Buffer.of(1));
const KEYS_PER_CALL = 256;
const WORK_PER_KEY = 3000;
const PAST_ALL_IDS = Span.of(Buffer.alloc(MAX_ID_BYTES + 1, 0xff));

export const difference: StepType<PlannedDifference> = {
  holdsRows: false,
  stampsEventTime: false,
  route({ writes }, side, frame) {
    const row = frame.row(side);
    const { key } = row.record;
    const isIgnored = writes && side === TOPIC;
    return {
      rows: [row],
      isTimeless: true,
      id: () => (isIgnored || key.isNull ? undefined : idOf(key)),
    };
  },
  compile:
    ({ writes }, { frame, output }) =>
    (task) =>
      new Difference({ writes, row: frame.row(0), output }, task),
};

interface DifferencePlan {
  writes: boolean;
  row: Row;
  output: Output;
}

/** One side's last record under a key. Without one, its partition is -1. */
interface Version {
  partition: number;
  timestamp: number;
  /** Null for a tombstone. */
  digest: Span;
}

interface Cell {
  key: Span;
  shown: Version;
  wanted: Version;
  /** Those of `wanted`. */
  value: Span;
  headers: Span;
}

const ABSENT: Version = { partition: -1, timestamp: -1, digest: NONE };
const differs = ({ shown, wanted }: Cell): boolean => !isSame(shown.digest, wanted.digest);

class Difference implements Step {
  readonly held = Infinity;
  readonly timers = [];
  readonly #plan: DifferencePlan;
  readonly #task: StepTask;
  readonly #counts: Summary<{ differing: number }>;
  readonly #key = new Key();
  readonly #listed = new Key();
  /** The list is empty before this key. A scan from its start would pass every deletion again. */
  readonly #next = new Key().group(DIFFERING);
  readonly #end = new Key().group(DIFFERING).append(PAST_ALL_IDS);
  readonly #out = new ByteWriter();
  readonly #record = new RecordContent();

  constructor(plan: DifferencePlan, task: StepTask) {
    this.#plan = plan;
    this.#task = task;
    this.#counts = new Summary(task.store, { differing: 0 });
  }

  get owed(): number {
    return this.#plan.writes ? this.#counts.value.differing : 0;
  }

  accept({ id, side, body }: Message): void {
    const { row, writes } = this.#plan;
    loadRow(row, body);
    const { key, value, headers, partition, timestamp } = row.record;
    const stored = this.#read(id ?? NONE);
    const before = stored ?? { key, shown: ABSENT, wanted: ABSENT, value: NONE, headers: NONE };
    const last = side === TOPIC ? before.shown : before.wanted;
    if (last.partition >= 0 && isOlder({ partition, timestamp }, last)) return;

    const version = { partition, timestamp, digest: value.isNull ? NONE : this.#digestOf(row.record) };
    const after =
      side === TOPIC ? { ...before, shown: version } : { ...before, wanted: version, value, headers };
    this.#write(id ?? NONE, stored, writes && differs(after) ? this.#show(after) : after);
  }

  advance(): boolean {
    if (this.owed === 0) return false;
    const ids: Span[] = [];
    this.#task.store.scan(this.#next, this.#end, (key) => {
      return ids.push(Span.of(Buffer.from(memberOf(key).view() as Buffer))) < KEYS_PER_CALL;
    });
    for (const id of ids) {
      const cell = this.#read(id) as Cell;
      this.#write(id, cell, this.#show(cell));
      this.#next.group(DIFFERING).append(id);
      if (slice.spend(WORK_PER_KEY + cell.value.length)) break;
    }
    return ids.length > 0;
  }

  seal(): boolean {
    this.#counts.save();
    this.#task.notes.differing = this.#counts.value.differing;
    return true;
  }

  /** Writes the wanted record, or a tombstone where the shown one is. */
  #show(cell: Cell): Cell {
    const [{ shown, wanted, value }, { output }, record] = [cell, this.#plan, this.#record];
    const partition = value.isNull ? shown.partition : wanted.partition;
    // In another partition, only a later timestamp replaces the shown record.
    const time = Math.max(wanted.timestamp, shown.timestamp + Number(partition !== shown.partition));
    record.key = cell.key;
    record.value = value;
    record.headers = value.isNull ? Span.of(NO_HEADERS) : cell.headers;
    record.timestamp = acceptedTime(time, output, this.#task.now);
    output.write(partition, record);
    this.#task.wrote(1, record.timestamp);
    return { ...cell, shown: { partition, timestamp: record.timestamp, digest: wanted.digest } };
  }

  /** A header may name the value's schema. */
  #digestOf({ value, headers }: RecordContent): Span {
    this.#out.reset();
    this.#out.sized(value);
    this.#out.sized(headers);
    return Span.of(hash("sha256", this.#out.view(), "buffer").subarray(0, 16));
  }

  #read(id: Span): Cell | undefined {
    const stored = this.#task.store.get(this.#key.group(KEYS, id));
    if (stored === undefined) return undefined;
    const reader = new ByteReader(stored.bytes, stored.start);
    const span = (): Span => reader.sized(new Span());
    const version = (): Version => ({
      partition: reader.varint(),
      timestamp: reader.varint(),
      digest: span(),
    });
    return { shown: version(), wanted: version(), key: span(), value: span(), headers: span() };
  }

  #write(id: Span, stored: Cell | undefined, cell: Cell): void {
    const [{ store }, out] = [this.#task, this.#out];
    const [did, does] = [stored !== undefined && differs(stored), differs(cell)];
    out.reset();
    for (const { partition, timestamp, digest } of [cell.shown, cell.wanted]) {
      out.varint(partition);
      out.varint(timestamp);
      out.sized(digest);
    }
    for (const part of [cell.key, cell.value, cell.headers]) out.sized(part);
    store.put(this.#key.group(KEYS, id), out.span(), stored !== undefined);
    if (did === does) return;
    store.put(this.#listed.group(DIFFERING).append(id), does ? PRESENT : null, did);
    this.#counts.value.differing += does ? 1 : -1;
  }
}
