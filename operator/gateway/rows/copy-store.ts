/**
 * One copy of a table, in LMDB. A key's first byte names its part:
 *
 * - `#`: the mark, which says how much of the topic the rest holds. It is written in the same transaction.
 * - `r`, and a record's key: its row.
 * - `t`, and a record's key: its tombstone, kept while an older record may yet come from another partition.
 * - `m` and `u`: a meter's index, and the rows that do not fit it. See meters/meter-index.ts.
 */
import { hash } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { open, type RootDatabase, type Transaction } from "lmdb";
import * as z from "zod";
import { ByteReader, ByteWriter, Span } from "../../runtime/bytes.ts";
import { Format } from "../../runtime/format.ts";

const mark = z.object({
  /** By partition, the next offset to read, and where the log started when the copy began. */
  offsets: z.array(z.int()),
  starts: z.array(z.int()),
  /** When it last had all that the topic did, or else when it began. */
  currentAt: z.int(),
});

export type Mark = z.infer<typeof mark>;

const markFormat = new Format("copy", 1, mark);
const MARK_KEY = Buffer.from("#");
export const [ROWS, TOMBSTONES] = [Buffer.from("r"), Buffer.from("t")] as const;

/** A longer key is filed under this much of it, and its digest. */
export const MAX_PLAIN_KEY_BYTES = 512;

export function idOfKey(key: Buffer): Buffer {
  if (key.length <= MAX_PLAIN_KEY_BYTES) return key;
  return Buffer.concat([key.subarray(0, MAX_PLAIN_KEY_BYTES), hash("sha256", key, "buffer")]);
}

export interface StoredRow {
  partition: number;
  timestamp: number;
  key: Buffer;
  /** JSON. Null in a tombstone, and where `error` says why the record cannot be read. */
  value: Buffer | null;
  error: string | undefined;
  /** Of a tombstone, when the copy got it. */
  readAt?: number;
}

/** From `start` up to, but without, `end`. */
export interface KeyRange {
  start: Buffer;
  end: Buffer;
}

/** All the keys that begin with these bytes, of which the first is a part's. */
export function rangeOf(...prefix: Buffer[]): KeyRange {
  const start = Buffer.concat(prefix);
  const end = Buffer.from(start.subarray(0, start.findLastIndex((byte) => byte < 0xff) + 1));
  end[end.length - 1] = (end.at(-1) ?? 0) + 1;
  return { start, end };
}

const out = new ByteWriter();

export function encodeRow({ partition, timestamp, key, value, error, readAt = 0 }: StoredRow): Buffer {
  out.reset();
  out.varint(partition);
  out.varint(timestamp);
  for (const part of [key, value, error === undefined ? null : Buffer.from(error)]) out.sized(Span.of(part));
  out.varint(readAt);
  return out.view();
}

export function decodeRow(bytes: Buffer): StoredRow {
  const [reader, span] = [new ByteReader(bytes), new Span()];
  const [partition, timestamp] = [reader.varint(), reader.varint()];
  const [key, value] = [reader.sized(span).view() as Buffer, reader.sized(span).view()];
  return {
    partition,
    timestamp,
    key,
    value,
    error: reader.sized(span).view()?.toString(),
    readAt: reader.varint(),
  };
}

export class CopyStore {
  readonly folder: string;
  readonly db: RootDatabase<Buffer, Buffer>;
  readonly #snapshots = new Set<Promise<unknown>>();

  constructor(folder: string) {
    this.folder = folder;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    // Kafka has the durable copy. The cache folder knows whether the machine has crashed since.
    const options = {
      encoding: "binary",
      keyEncoding: "binary",
      noSync: true,
      overlappingSync: false,
    } as const;
    this.db = open(join(folder, "rows.mdb"), options);
  }

  /** Nothing for a new store. Throws for one of a newer format. */
  readMark(): Mark | undefined {
    const stored = this.db.get(MARK_KEY);
    return stored && markFormat.parse(stored.toString());
  }

  /** `changes` returns the mark that they bring the store to. */
  write(changes: () => Mark): void {
    this.db.transactionSync(() => {
      this.db.putSync(MARK_KEY, Buffer.from(JSON.stringify(markFormat.stamp(changes()))));
    });
  }

  /** The size of its file. */
  get bytes(): number {
    const { pageSize, lastPageNumber } = this.db.getStats() as Record<"pageSize" | "lastPageNumber", number>;
    return pageSize * (lastPageNumber + 1);
  }

  /** For a read that takes several turns, while the copy goes on changing. */
  async withSnapshot<Result>(read: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    const transaction = this.db.useReadTransaction();
    const reading = read(transaction);
    this.#snapshots.add(reading);
    try {
      return await reading;
    } finally {
      transaction.done();
      this.#snapshots.delete(reading);
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#snapshots);
    await this.db.close();
  }
}
