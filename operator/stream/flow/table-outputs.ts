/** The two ways out for a table's changes. */
import { ByteReader, ByteWriter, Span } from "../../runtime/bytes.ts";
import { RecordContent, type SourceRecord } from "../../runtime/record.ts";
import type { Row } from "../../sql/row.ts";
import { refusalOf, type Fault } from "../admission.ts";
import { idOf } from "../ids.ts";
import { MessageWriter } from "../message.ts";
import { partitionForKey } from "../murmur2.ts";
import type { Outlet, Output, Route } from "../outputs.ts";
import type { Task } from "../task.ts";
import { NONE, rowIdOf, writeChange } from "./change.ts";
import type { Send } from "./emitter.ts";

export const NULL_KEY: Fault = { reason: "NullKey", message: "the key is null, and a table's row needs one" };
/** No id that ids.ts makes begins with it. */
const ALONE = 0xfe;
/** A record may wait this long for its commit. */
const AGE_MARGIN_MS = 60_000;

export function toNextStep(side: number, shuffle: Outlet): Send {
  const [writer, rowIds, ownId] = [new MessageWriter(), new ByteWriter(), new ByteWriter()];
  return (task, { owner, index, isFirst, id, before, after, time }) => {
    const rowId = rowIdOf(rowIds, index, owner);
    if (id.isNull) {
      // A row that meets no other still needs a place where its changes find it.
      ownId.reset();
      ownId.byte(ALONE);
      ownId.copy(rowId.bytes, rowId.start, rowId.end);
      id = Span.of(ownId.view());
    }
    writeChange(
      writer.begin({ side, sender: task.partition, time, watermark: -Infinity }),
      isFirst,
      rowId,
      before,
      after,
    );
    shuffle.write(partitionForKey(id, shuffle.partitions), writer.finish(id, task.now));
  };
}

/** Sends the key and the value of a record of the derived topic, under that key. One that Kafka would refuse fails here. */
export function recordRoute({ record: { key, value } }: Row, { limits, encode }: Output): Route {
  const row = Object.assign(new RecordContent(), { key, value });
  let record: RecordContent = row;
  return {
    rows: [],
    retractsByValue: true,
    id() {
      record = encode?.(row) ?? row;
      return key.isNull ? null : idOf(record.key);
    },
    write(out) {
      out.sized(record.key);
      out.sized(record.value);
      return key.isNull ? NULL_KEY : refusalOf(record, limits, 0);
    },
  };
}

export function recordIn({ bytes, start }: Span): { key: Span; value: Span } {
  const reader = new ByteReader(bytes, start);
  return { key: reader.sized(new Span()), value: reader.sized(new Span()) };
}

export function toTopic(output: Output): Send {
  return (task, { before, after, latest }) => {
    const { key, value } = recordIn(after.isNull ? before : after);
    writeRow(task, output, key, after.isNull ? NONE : value, latest);
  };
}

/** Whether a record yields to its key's last. Added partitions move a key, and between two the later timestamp decides. */
export function isOlder(record: Stamped, last: Stamped): boolean {
  return (
    record.partition !== last.partition &&
    (record.timestamp - last.timestamp || record.partition - last.partition) < 0
  );
}

type Stamped = Pick<SourceRecord, "partition" | "timestamp">;

const written = new RecordContent();

/** A refusal would leave a stale row standing, so a time that the topic does not take gives way to the clock's. */
export function acceptedTime(time: number, { limits }: Output, now: number): number {
  return now - time > (limits.maxBehindMs ?? Infinity) - AGE_MARGIN_MS ? now : Math.min(time, now);
}

export function writeRow(task: Task, output: Output, key: Span, value: Span, time: number): void {
  written.key = key;
  written.value = value;
  written.timestamp = acceptedTime(time, output, task.now);
  output.write(partitionForKey(key, output.partitions), written);
  task.wrote(1, written.timestamp);
}
