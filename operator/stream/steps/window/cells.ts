import { Span } from "../../../runtime/bytes.ts";
import { slice } from "../../../runtime/slice.ts";
import { budget } from "../../../sql/budget.ts";
import { hashOf } from "../../state/hash.ts";
import { idIn, Key, NUMBER_BYTES, numberAt, textOf } from "../../state/keys.ts";
import type { Store } from "../../state/store.ts";
import { decodeCell, encodeCell, type Cell } from "./cell.ts";

/** By window and group. */
export const CELLS = "c";
/** Cells stay decoded from one commit to the next while they come to less than this in the store. */
const MAX_KEPT_BYTES = 1024 * 1024;
/** What a decoded cell takes besides its values, and what storing one costs. */
const EACH_CELL = { bytes: 400, work: 3000 };

export interface HeldCell {
  /** Its window's. */
  readonly start: number;
  /** Its group's, as `textOf` gives it. Making one for every record would cost more than the rest of a lookup. */
  readonly id: string;
  /** What it is filed under in its window: the id's hash, or the id itself if another had that hash. */
  readonly name: number | string;
  readonly cell: Cell;
  /** The size of the store's version of it, or 0 if there is none. */
  storedBytes: number;
  changed: boolean;
}

/** A task's cells, decoded. Changes reach the store at `seal`, so a busy cell is encoded once a commit. */
export class Cells {
  /** Roughly the memory of the cells that have changed. */
  unsealedBytes = 0;
  readonly #store: Store;
  readonly #key = new Key();
  readonly #windows = new Map<number, Map<number | string, HeldCell>>();
  #changed: HeldCell[] = [];
  /** The changed cells before this one have been stored. */
  #sealed = 0;
  #keptBytes = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  find(start: number, id: Span): HeldCell | undefined {
    const window = this.#windows.get(start);
    const likely = window?.get(nameOf(id));
    if (likely !== undefined && spells(likely.id, id)) return likely;
    const text = textOf(id);
    const held = window?.get(text);
    if (held !== undefined) return held;
    const stored = this.#store.get(this.keyOf({ start, id: text }));
    return stored && this.add(start, id, decodeCell(stored), stored.length);
  }

  findByKey(key: Span): HeldCell | undefined {
    const { bytes, start, end } = idIn(key);
    return this.find(numberAt(bytes, start), new Span().set(bytes, start + NUMBER_BYTES, end));
  }

  add(start: number, id: Span, cell: Cell, storedBytes = 0): HeldCell {
    const window = this.#windows.get(start) ?? new Map<number | string, HeldCell>();
    const [hash, text] = [nameOf(id), textOf(id)];
    const held = { start, id: text, name: window.has(hash) ? text : hash, cell, storedBytes, changed: false };
    this.#windows.set(start, window.set(held.name, held));
    this.#keptBytes += storedBytes;
    return held;
  }

  /** `bytes` is the size of the values that it is being given. */
  markChanged(held: HeldCell, bytes = 0): void {
    if (held.changed) return;
    this.#changed.push(held);
    this.unsealedBytes += EACH_CELL.bytes + held.storedBytes + bytes;
    held.changed = true;
  }

  delete(held: HeldCell): void {
    if (held.storedBytes > 0) this.#store.delete(this.keyOf(held));
    this.#keptBytes -= held.storedBytes;
    held.changed = false;
    const window = this.#windows.get(held.start);
    window?.delete(held.name);
    if (window?.size === 0) this.#windows.delete(held.start);
  }

  /** Stores a slice of the changed cells, each as `finish` leaves it. Returns whether that was all. */
  seal(finish: (held: HeldCell) => void): boolean {
    while (this.#sealed < this.#changed.length) {
      const held = this.#changed[this.#sealed++] as HeldCell;
      if (!held.changed) continue;
      finish(held);
      const [key, value] = [this.keyOf(held), encodeCell(held.cell)];
      if (held.storedBytes > 0) this.#store.update(key, value);
      else this.#store.insert(key, value);
      this.#keptBytes += value.length - held.storedBytes;
      held.storedBytes = value.length;
      held.changed = false;
      if (slice.spend(EACH_CELL.work + value.length + budget.work)) return false;
    }
    this.#changed = [];
    this.#sealed = this.unsealedBytes = 0;
    if (this.#keptBytes > MAX_KEPT_BYTES) {
      this.#windows.clear();
      this.#keptBytes = 0;
    }
    return true;
  }

  /** Valid until the next call. */
  keyOf({ start, id }: Pick<HeldCell, "start" | "id">): Span {
    const key = this.#key.group(CELLS).number(start);
    for (let at = 0; at < id.length; at++) key.byte(id.charCodeAt(at));
    return key.endGroup();
  }
}

/** Thirty bits, which V8 keeps without an object. */
const nameOf = ({ bytes, start, end }: Span): number => hashOf(bytes, start, end) >> 2;

function spells(text: string, { bytes, start, end }: Span): boolean {
  if (text.length !== end - start) return false;
  for (let at = start; at < end; at++) if (text.charCodeAt(at - start) !== bytes[at]) return false;
  return true;
}
