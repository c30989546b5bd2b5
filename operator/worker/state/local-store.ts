import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { open, type Key, type RootDatabase } from "lmdb";
import * as z from "zod";
import { copyBytes, Span } from "../../runtime/bytes.ts";
import { Format } from "../../runtime/format.ts";
import type { Disk, Write } from "../../stream/state/store.ts";

/** How much of its changelog a store holds. It is written with the entries, in one transaction. */
const mark = z.object({
  /** As a checkpoint counts them, or -1 in the middle of a restore or a flush. */
  changes: z.int(),
  offset: z.int(),
  savedAt: z.int(),
});

export type Mark = z.infer<typeof mark>;

const markFormat = new Format("local state", 1, mark);
const EMPTY: Mark = { changes: 0, offset: 0, savedAt: 0 };
/** No table has this letter. */
const MARK_KEY = Span.of(Buffer.of(0)) as Span & Key;
/** A file is copied into a smaller one when it is this much larger than its content. */
const SPARSE = { factor: 4, bytes: 1024 * 1024 };

const OPTIONS = {
  // The library's own binary encoding allocates outside Node's pool for each value that it reads.
  encoder: {
    encode: (value: Span) => value.view(),
    decode: (bytes: Buffer) => copyOf(bytes, 0, bytes.length),
  },
  // The changelog is the durable copy. The state folder knows whether the machine has crashed since.
  noSync: true,
  overlappingSync: false,
  keyEncoder: {
    writeKey({ bytes, start, end }: Span, target: Buffer, at: number): number {
      // The library's sign that it needs a larger buffer.
      if (at + end - start > target.length) throw new RangeError("The key does not fit.");
      copyBytes(bytes, start, end, target, at);
      return at + end - start;
    },
    readKey: (source: Buffer, start: number, end: number) => copyOf(source, start, end),
  },
} as const;

/** The library takes any key that its encoder does, whatever its types say. */
type Database = RootDatabase<Span, Span & Key>;
const asKey = (key: Span): Span & Key => key as Span & Key;

/** The library reads into buffers that it uses again. */
function copyOf(source: Buffer, start: number, end: number): Span {
  const copy = Buffer.allocUnsafe(end - start);
  copyBytes(source, start, end, copy, 0);
  return Span.of(copy);
}

function putMark(db: Database, mark: Mark): void {
  db.putSync(MARK_KEY, Span.of(Buffer.from(JSON.stringify(markFormat.stamp(mark)))));
}

/** A failure to write local state. */
export class DiskError extends Error {}

/** One task's committed state, in LMDB. A task without any has no file. */
export class LocalStore implements Disk {
  mark = EMPTY;
  /** While it is set, a write would spoil the copy that is being made. */
  shrinking: Promise<void> | undefined;
  readonly #folder: string;
  #db: Database | undefined;
  /** The last that has had a write since it was opened. */
  #written: Database | undefined;
  /** The file's name is a number that rises, so that a copy can take over before its original is closed. */
  #generation = 0;
  #measured: { used: number; file: number } | undefined;

  /** What it cannot read it discards, since the changelog has it all. */
  constructor(folder: string) {
    this.#folder = folder;
    const files = existsSync(folder) ? readdirSync(folder) : [];
    this.#generation = Math.max(0, ...files.map((file) => Number(/^(\d+)\.mdb$/.exec(file)?.[1] ?? 0)));
    if (this.#generation === 0) return;
    try {
      this.#db = open(this.#path(), OPTIONS);
      this.mark = markFormat.parse(String(this.#db.getBinary(MARK_KEY)));
    } catch {
      this.clear();
    }
  }

  get(key: Span): Span | undefined {
    return this.#db?.get(asKey(key));
  }

  range(from: Span, to: Span): Iterator<{ key: Span; value: Span }> | undefined {
    return this.#db?.getRange({ start: asKey(from), end: asKey(to) })[Symbol.iterator]();
  }

  /** The size of the pages in use. */
  get bytes(): number {
    return this.#sizes().used;
  }

  write(changes: (write: Write) => void, mark: Mark): void {
    this.writeUpTo((write) => {
      changes(write);
      return mark;
    });
  }

  /** `changes` returns the mark that they bring the store to. */
  writeUpTo(changes: (write: Write) => Mark): void {
    try {
      if (this.#db === undefined) {
        mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
        this.#generation++;
      }
      const db = (this.#db ??= open(this.#path(), OPTIONS));
      // A copy has no list of free pages, and lmdb 3.5 aborts the process if the first list is longer than a page.
      if (this.#written !== db) putMark(db, this.mark);
      this.#written = db;
      this.mark = db.transactionSync(() => {
        const mark = changes((key, value) => {
          if (value.isNull) db.removeSync(asKey(key));
          else db.putSync(asKey(key), value);
        });
        putMark(db, mark);
        return mark;
      });
      this.#measured = undefined;
    } catch (cause) {
      throw new DiskError(`Cannot write to ${this.#folder}`, { cause });
    }
  }

  /** LMDB reuses the pages of expired state and never returns them, so a file that is mostly free is copied. */
  shrinkIfSparse(): void {
    if (this.#db === undefined || this.shrinking !== undefined) return;
    const { used, file } = this.#sizes();
    if (file - used * SPARSE.factor < SPARSE.bytes) return;
    this.shrinking = this.#shrink(this.#db).finally(() => (this.shrinking = this.#measured = undefined));
  }

  #sizes(): { used: number; file: number } {
    if (this.#measured !== undefined || this.#db === undefined) return this.#measured ?? { used: 0, file: 0 };
    const stats = this.#db.getStats() as Record<
      "pageSize" | "treeBranchPageCount" | "treeLeafPageCount" | "overflowPages" | "lastPageNumber",
      number
    >;
    const pages = stats.treeBranchPageCount + stats.treeLeafPageCount + stats.overflowPages;
    return (this.#measured = { used: pages * stats.pageSize, file: stats.lastPageNumber * stats.pageSize });
  }

  async #shrink(db: Database): Promise<void> {
    const { mark } = this;
    const copy = join(this.#folder, "copy");
    try {
      rmSync(copy, { force: true });
      await db.backup(copy, true);
      if (this.mark !== mark || this.#db !== db) return;
      const original = this.#path();
      renameSync(copy, this.#path(this.#generation + 1));
      this.#db = open(this.#path(++this.#generation), OPTIONS);
      await db.close();
      for (const file of [original, `${original}-lock`]) rmSync(file);
    } catch {
      // The original still serves. If the disk is full, the next write says so.
    } finally {
      rmSync(copy, { force: true });
    }
  }

  clear(): void {
    void this.close();
    this.mark = EMPTY;
    this.#measured = undefined;
    rmSync(this.#folder, { recursive: true, force: true });
  }

  async close(): Promise<void> {
    const db = this.#db;
    this.#db = undefined;
    await this.shrinking;
    await db?.close().catch(() => undefined);
  }

  #path(generation = this.#generation): string {
    return join(this.#folder, `${generation}.mdb`);
  }
}
