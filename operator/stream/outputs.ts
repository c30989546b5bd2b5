/** The two ways out of a stage. */
import type { RecordEncoder } from "../formats/record-encoder.ts";
import { MAX_SHUFFLED_BYTES, type TopicLimits } from "../protocol/topics.ts";
import type { ByteWriter, Span } from "../runtime/bytes.ts";
import { RecordContent } from "../runtime/record.ts";
import type { Row } from "../sql/row.ts";
import type { Fault } from "./admission.ts";
import { COMBINED, type Destination } from "./collector.ts";
import { MessageWriter, writeRows } from "./message.ts";
import { partitionForKey } from "./murmur2.ts";
import { PROVENANCE, type Task } from "./task.ts";

/** A topic to write to. A record is valid only during the call. */
export interface Outlet {
  partitions: number;
  /** Of a shuffle that takes less than most. */
  maxRowBytes?: number;
  write(partition: number, record: RecordContent, compresses?: boolean): void;
}

export interface Output extends Outlet {
  limits: TopicLimits;
  /** Whether a record stays in the partition that it came from, whatever its key. */
  keepsPartition: boolean;
  /** Absent for JSON. A record must go through it before it is checked against the limits. */
  encode?: RecordEncoder;
}

export function toOutput(build: Destination["build"], { record: origin }: Row, output: Output): Destination {
  const { partitions, limits, keepsPartition, encode } = output;
  const encoded: Destination["build"] = (task) => {
    const built = build(task);
    return encode && built instanceof RecordContent ? encode(built) : built;
  };
  return {
    limits,
    build: encode ? encoded : build,
    write(task, record) {
      // Records without a key stay together by input partition, which keeps their order.
      const byKey = !keepsPartition && !record.key.isNull;
      output.write(byKey ? partitionForKey(record.key, partitions) : origin.partition % partitions, record);
      task.wrote(1, record.timestamp);
    },
  };
}

export interface Route {
  /** The rows that travel. */
  rows: readonly Row[];
  /** The id under which the row meets others: null for none, or nothing to drop the row. */
  id: (task: Task) => Span | null | undefined;
  /** Writes what travels before the rows, or says why the row cannot. It must make no id. */
  write?: (out: ByteWriter, time: number) => Fault | undefined;
  /** Whether a table's row is taken back by sending it again, rather than by its id. */
  retractsByValue?: boolean;
  /** Whether the step finds the event time itself. */
  isTimeless?: boolean;
  /** Whether a byte after the rows gives the task's `provenance`, unless that is the usual one. */
  tellsProvenance?: boolean;
}

export function toShuffle(
  passes: () => boolean,
  { rows, id: findId, write, isTimeless, tellsProvenance }: Route,
  side: number,
  shuffle: Outlet,
): Destination {
  const writer = new MessageWriter();
  const envelope = { side, sender: 0, time: 0, watermark: 0 };
  const { partitions, maxRowBytes = MAX_SHUFFLED_BYTES } = shuffle;
  return {
    limits: { maxMessageBytes: maxRowBytes, compacted: false },
    tooLarge: (bytes) =>
      `it takes ${bytes} bytes, and a stateful step takes ${maxRowBytes} at most, whatever its topics allow; ` +
      "select the fields that the query needs in a Subscription, and read that",
    build(task) {
      const id = passes() ? findId(task) : undefined;
      if (id === undefined) return undefined;
      // A tombstone has no time field, and is never held.
      const time = isTimeless || rows[0]?.record.value.isNull ? 0 : task.time;
      if (typeof time !== "number") return time;
      if (id !== null && task.combine?.(id, time)) return COMBINED;
      envelope.sender = task.partition;
      envelope.time = time;
      envelope.watermark = task.outputWatermark;
      const out = writer.begin(envelope);
      const fault = write?.(out, time);
      writeRows(out, rows);
      if (tellsProvenance && task.provenance !== PROVENANCE.usual) out.byte(task.provenance);
      return fault ?? writer.finish(id, task.now);
    },
    write: ({ partition }, record) =>
      shuffle.write(
        record.key.isNull ? partition % partitions : partitionForKey(record.key, partitions),
        record,
      ),
  };
}
