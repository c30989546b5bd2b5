import { Span } from "../../runtime/bytes.ts";
import { SourceRecord, type RecordContent, type RecordCursor } from "../../runtime/record.ts";

/** A record that outlives the call in which it was given. */
export function copyOf({ key, value, headers, timestamp }: RecordContent, offset: number): SourceRecord {
  const copy = (span: Span): Span => Span.of(span.isNull ? null : Buffer.from(span.view() as Buffer));
  return Object.assign(new SourceRecord(), {
    key: copy(key),
    value: copy(value),
    headers: copy(headers),
    timestamp,
    offset,
  });
}

export function cursorOver(records: SourceRecord[]): RecordCursor {
  let index = 0;
  return {
    nextOffset: (records.at(-1)?.offset ?? -1) + 1,
    unread() {
      index--;
    },
    next(record) {
      const next = records[index++];
      if (next === undefined) return false;
      for (const part of ["key", "value", "headers"] as const) record[part].wrap(next[part].view());
      record.timestamp = next.timestamp;
      record.offset = next.offset;
      return true;
    },
  };
}
