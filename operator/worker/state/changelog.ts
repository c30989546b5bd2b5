/** A task's state in Kafka. A record's key is the format's version and then the entry's key; its value is the entry's. */
import type { TopicWriter } from "../../kafka/records/outbox.ts";
import { ByteWriter, Span } from "../../runtime/bytes.ts";
import { NewerFormatError } from "../../runtime/format.ts";
import { RecordContent } from "../../runtime/record.ts";
import type { Write } from "../../stream/state/store.ts";

const VERSION = 1;
/** No table has this letter, so every release takes the proof of the log's end for the deletion of nothing. */
export const PROOF_KEY = Buffer.of(VERSION, 1);

export function changelogWriter(
  topic: Pick<TopicWriter, "write">,
  partition: number,
  now: number,
  compresses = false,
): Write {
  const key = new ByteWriter();
  const record = new RecordContent();
  record.timestamp = now;
  return ({ bytes, start, end }, value) => {
    key.length = 0;
    key.byte(VERSION);
    key.copy(bytes, start, end);
    key.span(record.key);
    record.value = value;
    topic.write(partition, record, compresses);
  };
}

export function replay({ key, value }: RecordContent, write: Write): void {
  const version = key.bytes[key.start] ?? 0;
  if (version !== VERSION) throw new NewerFormatError("changelog", version, VERSION);
  write(new Span().set(key.bytes, key.start + 1, key.end), value);
}
