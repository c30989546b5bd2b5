import { Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import { JournalIndex, NONE } from "./journal-index.ts";
import { Journal } from "./journal.ts";
import { inKeyOrder } from "./key-order.ts";

/** Where state lies once it is committed. Keys are as in keys.ts. */
export interface Disk {
  get(key: Span): Span | undefined;
  /** The entries from `from` up to, but without, `to`, in order. Both are of one group. */
  range(from: Span, to: Span): Iterator<{ key: Span; value: Span }> | undefined;
}

/** An entry to store, or with a null value to remove. Both are valid only during the call. */
export type Write = (key: Span, value: Span) => void;

export const NO_DISK: Disk = { get: () => undefined, range: () => undefined };

const DELETION = new Span();
/** What an entry costs in memory besides its bytes, roughly. */
const ENTRY_BYTES = 64;
const WORK_PER_WRITE = 2000;
const SLACK_BYTES = 256 * 1024;

/** What is noted of a change. The first two say where its key may have had a value when it was made. */
const ON_DISK = 1;
const IN_CHANGELOG = 2;
/** A later change has the same key, and has gone to the changelog or, if this one has not, will go in its place. */
const OBSOLETE = 4;

/**
 * One task's state: what is on disk, under a journal of the changes since. They go to the changelog with `log`, and
 * only after the commit to disk with `flush`, so the disk never holds anything that could be rolled back.
 */
export class Store {
  /** Roughly the memory that the changes still in force take. As much again may be waiting to be dropped. */
  bytes = 0;
  readonly #disk: Disk;
  #journal = new Journal();
  /** The latest change of each key, except a deletion that hides nothing on disk. */
  #index = new JournalIndex(this.#journal);
  /** The changes before this one have gone to the changelog. */
  #logged = 0;
  /** What a flush that is not finished has yet to write. */
  #unflushed: Uint32Array | undefined;
  /** The logged changes that a change since has replaced. A flush still needs them. */
  #replaced: number[] = [];
  #journalBytes = 0;

  constructor(disk: Disk) {
    this.#disk = disk;
  }

  get(key: Span): Span | undefined {
    const entry = this.#index.find(key);
    if (entry === NONE) return this.#disk.get(key);
    return this.#journal.isDeletion(entry) ? undefined : this.#journal.value(entry);
  }

  /** For a key that is known to be absent. If it is deleted again before `log`, it costs no write at all. */
  insert(key: Span, value: Span): void {
    this.#change(key, value, 0);
  }

  /** This and `delete` are for a key that is known to be present. */
  update(key: Span, value: Span): void {
    this.#change(key, value, ON_DISK | IN_CHANGELOG);
  }

  delete(key: Span): void {
    this.#change(key, DELETION, ON_DISK | IN_CHANGELOG);
  }

  /** Stores the value, or with null removes it. `isPresent` says whether the key has one now. */
  put(key: Span, value: Span | null, isPresent: boolean): void {
    if (isPresent) this.#change(key, value ?? DELETION, ON_DISK | IN_CHANGELOG);
    else if (value !== null) this.insert(key, value);
  }

  /** Visits a range as `Disk.range` defines it, until `visit` returns false. It must not change the store. */
  scan(from: Span, to: Span, visit: (key: Span, value: Span) => boolean): void {
    const journal = this.#journal;
    const visitChange = (entry: number): boolean =>
      journal.isDeletion(entry) || visit(journal.key(entry), journal.value(entry));
    const stored = this.#disk.range(from, to);
    if (stored === undefined) {
      this.#index.scan(from, to, visitChange);
      return;
    }
    let next = stored.next();
    const visitStoredBefore = (entry: number): boolean => {
      for (; !next.done; next = stored.next()) {
        const order = entry === NONE ? 1 : journal.compare(entry, next.value.key);
        if (order < 0) break;
        if (order > 0 && !visit(next.value.key, next.value.value)) return false;
      }
      return true;
    };
    try {
      if (this.#index.scan(from, to, (entry) => visitStoredBefore(entry) && visitChange(entry)))
        visitStoredBefore(NONE);
    } finally {
      if (!next.done) stored.return?.();
    }
  }

  /** Hands over the changes since the last call, and returns their number. */
  log(write: Write): number {
    const [journal, key, value] = [this.#journal, new Span(), new Span()];
    const entries = this.#owedTo(IN_CHANGELOG, this.#logged, journal.length);
    for (const entry of entries) write(journal.key(entry, key), journal.value(entry, value));
    this.#logged = this.#journal.length;
    for (const entry of this.#replaced.splice(0)) this.#journal.note(entry, OBSOLETE);
    if (this.#journalBytes > 2 * this.bytes + SLACK_BYTES) this.#dropWhatIsObsolete();
    return entries.length;
  }

  /**
   * Writes a slice of the logged changes, which must all be committed, and returns whether that was all, as `changes`
   * does. Until then the store must not be used otherwise. If `transact` throws, nothing here has changed.
   */
  flush(transact: (changes: (write: Write) => boolean) => void): boolean {
    const [journal, key, value] = [this.#journal, new Span(), new Span()];
    const entries = this.#unflushed ?? inKeyOrder(journal, this.#owedTo(ON_DISK, 0, this.#logged));
    let written = 0;
    transact((write) => {
      for (const entry of entries) {
        write(journal.key(entry, key), journal.value(entry, value));
        written++;
        if (slice.spend(WORK_PER_WRITE + value.length)) break;
      }
      return written === entries.length;
    });
    this.#unflushed = entries.subarray(written);
    if (written < entries.length) return false;
    // The disk now has just what the changelog has.
    this.#startAgain(this.#logged, (key, value, notes) =>
      this.#change(key, value, notes & IN_CHANGELOG ? ON_DISK | IN_CHANGELOG : 0),
    );
    return true;
  }

  /** `unknown` is what to note if the journal has nothing on the key. */
  #change(key: Span, value: Span, unknown: number): void {
    const journal = this.#journal;
    const last = this.#index.find(key);
    let notes = unknown;
    if (last !== NONE) {
      notes = journal.notes(last);
      this.bytes -= ENTRY_BYTES + journal.sizeOf(last);
      if (last >= this.#logged) journal.note(last, OBSOLETE);
      else {
        notes = (notes & ON_DISK) | (journal.isDeletion(last) ? 0 : IN_CHANGELOG);
        this.#replaced.push(last);
      }
    }
    this.#append(key, value, notes);
  }

  /** The index must just have looked for the key. */
  #append(key: Span, value: Span, notes: number): void {
    const entry = this.#journal.append(key, value, notes);
    const size = ENTRY_BYTES + this.#journal.sizeOf(entry);
    this.#journalBytes += size;
    if (value.isNull && !(notes & ON_DISK)) return this.#index.remove();
    this.#index.set(key, entry);
    this.bytes += size;
  }

  /** Leaves out the deletion of a key that the destination never had. */
  #owedTo(destination: number, first: number, end: number): number[] {
    const [journal, entries] = [this.#journal, [] as number[]];
    for (let entry = first; entry < end; entry++) {
      const notes = journal.notes(entry);
      if (!(notes & OBSOLETE) && (notes & destination || !journal.isDeletion(entry))) entries.push(entry);
    }
    return entries;
  }

  #dropWhatIsObsolete(): void {
    this.#startAgain(0, (key, value, notes) => {
      if (!value.isNull || notes & ON_DISK) this.#change(key, value, notes);
    });
    this.#logged = this.#journal.length;
  }

  /** Begins an empty journal, and offers `keep` the old one's changes from `first` on. */
  #startAgain(first: number, keep: (key: Span, value: Span, notes: number) => void): void {
    const [old, key, value] = [this.#journal, new Span(), new Span()];
    this.#journal = new Journal();
    this.#index = new JournalIndex(this.#journal);
    this.#replaced = [];
    this.#unflushed = undefined;
    this.#logged = this.#journalBytes = this.bytes = 0;
    for (let entry = first; entry < old.length; entry++)
      if (!(old.notes(entry) & OBSOLETE))
        keep(old.key(entry, key), old.value(entry, value), old.notes(entry));
  }
}
